"""Wide ridge without float64 products of the rows: conjugate gradients on (K + penalty) c = y.

Where K is well conditioned, plain steps finish before its products would have been made. Otherwise
products in float32, which take half the time, precondition a few steps. Either way the steps use
the true A in float64, and end on a small residual, whose square is the duality gap of coef = A'c.
"""

import numpy as np

from fastreg._design.centred import CentredOperator
from fastreg._linalg.conjugate_gradients import ConjugateGradients, Operator, identity
from fastreg._native import cost
from fastreg._types import Floats, Indices

# Below this reciprocal condition number, the rounding of float32 products may hide a direction.
FLOAT32_RCOND = 1e-6
# The share of y that may be left as residual, by the bytes in a value of X.
RESIDUALS = {4: 1e-10, 8: 1e-12}
# Float32 products cost one step for so many rows, by the bytes in a value of X.
ROWS_PER_STEP = {4: 32, 8: 48}
FEWEST_PLAIN_STEPS = 16  # Only a nearly orthogonal A would finish in fewer steps.
PRECONDITIONED_STEPS = 12  # Each preconditioned step gains a digit at the very least.
# After this many steps, their rate must be enough to finish within the budget.
UNTESTED_STEPS = 2
WIDEST_RANGE = 1e12  # Norms within this factor of 1 keep float32 products within range.
# A target's preconditioned steps cost as much as the products of this many rows.
ROWS_PER_TARGET = 32


def repays_iteration(design: CentredOperator, features: Indices, n_targets: int) -> bool:
    n_rows = len(design.sample.rows)
    norms = design.norms[features]
    norms = norms[norms > 0]
    return bool(
        n_rows >= cost.FEWEST_ITERATED_ROWS + ROWS_PER_TARGET * (n_targets - 1)
        and len(norms) >= 1.5 * n_rows  # Nearly square data is seldom conditioned well enough.
        and not design.storage.is_sparse
        and 1 / WIDEST_RANGE < norms.min() <= norms.max() < WIDEST_RANGE
    )


def solve_plainly(
    design: CentredOperator, features: Indices, ys: Floats, penalty: float
) -> Floats | None:
    """Return the dual solutions for these features alone, or None if products would be quicker."""
    budget = ys.shape[1] // (ROWS_PER_STEP[design.storage.dtype.itemsize] * len(ys))
    if budget < FEWEST_PLAIN_STEPS:
        return None
    return solve(design, features, ys, penalty, identity, budget)


def solve(
    design: CentredOperator,
    features: Indices,
    ys: Floats,
    penalty: float,
    precondition: Operator,
    budget: int = PRECONDITIONED_STEPS,
) -> Floats | None:
    """Return the dual solutions for these features alone, or None once the steps fall behind."""
    other_features = np.delete(np.arange(len(design.norms)), features)
    goal = RESIDUALS[design.storage.dtype.itemsize]
    lengths = np.linalg.norm(ys, axis=1, keepdims=True)
    lengths[lengths == 0] = 1.0

    def multiply(duals: Floats) -> Floats:
        coefs = design.correlate(duals)
        coefs[:, other_features] = 0.0
        return design.apply(coefs) + penalty * duals

    iteration = ConjugateGradients(multiply, ys / lengths, precondition)
    n_steps = 0
    while True:
        size = np.linalg.norm(iteration.residual, axis=1).max()
        if size <= goal:
            return iteration.solution * lengths
        # The steps already taken are a sunk cost, so only part of them counts against the budget.
        steps_left = min(budget, 2 * budget - n_steps)
        is_behind = n_steps >= UNTESTED_STEPS and size > goal ** (n_steps / (n_steps + steps_left))
        if is_behind or not iteration.step():
            return None
        n_steps += 1
