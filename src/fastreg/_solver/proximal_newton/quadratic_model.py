"""The quadratic model of one Newton step, and what is asked of a solver for it."""

from typing import NamedTuple, Protocol

from fastreg._solver.proximal_newton.scaled_loss import Iterate
from fastreg._solver.proximal_newton.slot_penalty import SlotPenalty
from fastreg._types import Floats, Indices


class QuadraticModel(NamedTuple):
    """The loss to second order around a point, plus the real penalty."""

    point: Iterate
    gradient: Floats
    penalty: SlotPenalty
    alpha: float
    forcing: float  # The share of the KKT violation that the step may leave.
    # A ridge on the change, as a share of the Hessian's diagonal, for when rounding spoils that.
    ridge: float
    objective: float
    noise: float  # The rounding error of a gradient.


class ModelSolver(Protocol):
    # Whether the penalty has no kinks and no bounds.
    is_smooth: bool
    # The work that has been done so far.
    work: float

    def minimise(self, model: QuadraticModel) -> Floats:
        """Return the coefficients that minimise the model."""

    def forget_hessian(self) -> None:
        """Take the curvature at the next point, and not that of an earlier one."""

    def follow(self, slots: Indices, size: int) -> None:
        """Take note that these slots of the working set, which has this size, have new features."""

    def exact_work(self, point: Iterate) -> float:
        """Return the work of minimising a fresh model to full precision."""
