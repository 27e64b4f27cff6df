"""What the path solver asks of a solver for the working set."""

from collections.abc import Callable
from typing import Protocol

from fastreg._solver.batch import Batch
from fastreg._solver.working_set import WorkingSet
from fastreg._types import Floats, Indices


class SubproblemSolver(Protocol):
    needs_all_features: bool  # If this is true, there is nothing to screen.

    def admit(self, slots: Indices, features: Indices) -> None:
        """Put these features into the working set."""

    def start_from(self, coef: Floats, alpha: float) -> None:
        """Move to these coefficients for the slots, unless they are worse than the present ones."""

    def solve(self, batch: Batch, rough_change: float, rough_work: float) -> None:
        """Fill in the batch's solutions, with their gaps on the working set and their residuals."""

    def counts(self) -> dict[str, int]:
        """Return the counts of what the solver has done, by name."""


# It takes the working set, tol, the work allowed for polishing each solution, and a seed.
SubproblemFactory = Callable[[WorkingSet, float, float, int | None], SubproblemSolver]
