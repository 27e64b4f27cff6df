"""Watches the solves of one call: shows their progress, and warns once of any that fell short."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import NamedTuple

from sklearn.exceptions import ConvergenceWarning

from fastreg._design.design import Design
from fastreg._path.progress import Progress, progress_bar
from fastreg._solver.results import Segment, SolverOptions
from fastreg._solver.stack_solver import StackSolutions
from fastreg._warnings import warn

NO_MINIMUM = (
    "The rows are separable, wholly or in part: features that have no penalty tell the classes "
    "apart, or some zeros from the other counts, or some events from the rest of their risk sets. "
    "So there is no best fit: some coefficients would grow for ever, and their sizes mean nothing. "
    "Use a penalty."
)


class Monitor(NamedTuple):
    progress: Progress | None
    # The duality gap of each solve that ran out of iterations, relative to the mean square of y.
    # It is infinite if there is no minimum.
    unconverged_gaps: list[float]

    def without_progress(self) -> "Monitor":
        """Return a monitor for a solve that lies on none of the paths whose progress is shown."""
        return self._replace(progress=None)

    def expect(self, design: Design, n_alphas: int, n_paths: int) -> None:
        if self.progress:
            self.progress.expect(design, n_alphas, n_paths)

    def record(self, segment: Segment) -> None:
        """Take note of the next solutions of one path."""
        self.unconverged_gaps.extend(segment.gaps[~segment.is_converged].tolist())
        if self.progress:
            self.progress.record(segment.positions.start, segment.support_sizes()[None])

    def record_no_minimum(self) -> None:
        self.unconverged_gaps.append(inf)

    def record_stack(self, stack: StackSolutions, position: int) -> None:
        """Take note of the solutions of many small problems, from this position of their grid."""
        self.unconverged_gaps.extend(stack.gaps[~stack.is_converged].tolist())
        if self.progress:
            self.progress.record(position, stack.support_sizes())


@contextmanager
def monitoring(options: SolverOptions) -> Iterator[Monitor]:
    gaps: list[float] = []
    if options.verbose:
        with progress_bar() as progress:
            yield Monitor(progress, gaps)
    else:
        yield Monitor(None, gaps)
    if inf in gaps:
        warn(NO_MINIMUM, ConvergenceWarning)
    finite_gaps = [gap for gap in gaps if gap != inf]
    if finite_gaps:
        _warn_of_unconverged(finite_gaps, options)


def _warn_of_unconverged(gaps: list[float], options: SolverOptions) -> None:
    subject = "The duality gap"
    if len(gaps) > 1:
        subject = f"{len(gaps)} solves fell short. The worst gap"
    warn(
        "Objective did not converge. You might want to increase the number of iterations "
        f"(max_iter={options.max_iter}), tol or alpha. {subject} is {max(gaps):.1e} of the "
        f"mean square of y, and tol={options.tol:g} also asks for coefficients that have "
        "stopped moving.",
        ConvergenceWarning,
    )
