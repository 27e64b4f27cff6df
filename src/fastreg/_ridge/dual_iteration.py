"""Wide ridge without float64 products of the rows: conjugate gradients on (K + penalty) c = y.

Where K is well conditioned, plain steps finish before its products would have been made. Otherwise
products in float32, which take half the time, precondition a few steps. Either way the steps use
the true A in float64, and end on a small residual, whose square is the duality gap of coef = A'c.
"""

from collections.abc import Callable

import numpy as np

from fastreg._design.centred import CentredOperator
from fastreg._native import cost
from fastreg._native.threads import checkpoint
from fastreg._types import Floats, Indices

FLOAT32_RCOND = 1e-6  # of float32 products: below it their rounding may hide a direction
RESIDUALS = {4: 1e-10, 8: 1e-12}  # that may be left, of y, by the bytes in a value of X
ROWS_PER_STEP = {4: 32, 8: 48}  # float32 products cost one step for so many rows, likewise
FEWEST_PLAIN_STEPS = 16  # only a nearly orthogonal A would finish in fewer
PRECONDITIONED_STEPS = 12  # each gains a digit at the very least
GRACE = 2  # steps, after which their rate must promise to finish within the budget
WIDEST_RANGE = 1e12  # of the norms about 1, so that float32 products stay within range
ROWS_PER_TARGET = 32  # the products that a target's preconditioned steps cost as much as


def repays_iteration(design: CentredOperator, features: Indices, n_targets: int) -> bool:
    n_rows, norms = len(design.sample.rows), design.norms[features]
    norms = norms[norms > 0]
    return bool(
        n_rows >= cost.FEWEST_ITERATED_ROWS + ROWS_PER_TARGET * (n_targets - 1)
        and len(norms) >= 1.5 * n_rows  # nearly square data is seldom conditioned well enough
        and not design.storage.is_sparse
        and 1 / WIDEST_RANGE < norms.min() <= norms.max() < WIDEST_RANGE
    )


def solve_plainly(
    design: CentredOperator, features: Indices, ys: Floats, penalty: float
) -> Floats | None:
    """The dual solutions for these features alone, or None if products would be quicker."""
    budget = ys.shape[1] // (ROWS_PER_STEP[design.storage.dtype.itemsize] * len(ys))
    if budget < FEWEST_PLAIN_STEPS:
        return None
    return solve(design, features, ys, penalty, lambda residuals: residuals, budget)


def solve(
    design: CentredOperator,
    features: Indices,
    ys: Floats,
    penalty: float,
    precondition: Callable[[Floats], Floats],
    budget: int = PRECONDITIONED_STEPS,
) -> Floats | None:
    """The dual solutions for these features alone, or None once the steps fall behind."""
    is_used = np.zeros(len(design.norms))
    is_used[features] = 1.0
    lengths, goal = (
        np.linalg.norm(ys, axis=1, keepdims=True),
        RESIDUALS[design.storage.dtype.itemsize],
    )
    residuals = _ratio(ys, lengths)
    duals, directions, previous = np.zeros_like(ys), np.zeros_like(ys), np.zeros_like(lengths)
    n_steps = 0
    while (size := np.linalg.norm(residuals, axis=1).max()) > goal:
        checkpoint()
        allowed = min(budget, 2 * budget - n_steps)  # steps from here: those taken are sunk
        if n_steps >= GRACE and size > goal ** (n_steps / (n_steps + allowed)):
            return None
        preconditioned = precondition(residuals)
        energies = _dots(residuals, preconditioned)
        directions = preconditioned + _ratio(energies, previous) * directions
        images = design.apply(design.correlate(directions) * is_used) + penalty * directions
        steps = _ratio(energies, _dots(directions, images))
        duals += steps * directions
        residuals, previous, n_steps = residuals - steps * images, energies, n_steps + 1
    return duals * lengths if size <= goal else None


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->i", left, right)[:, None]


def _ratio(above: Floats, below: Floats) -> Floats:
    """Zero for a target that is solved already."""
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)
