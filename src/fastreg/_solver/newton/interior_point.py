"""An interior-point method for several tasks, for when Z'Z has lost the answer.

As in group.py, the penalty is a ridge D = l1 / s + l2 whose sizes s >= 0 are to be chosen. Each
ridge is solved by a QR factorisation of [Z D^-1/2, I]', which is accurate however D is graded, and
gives the residual without the product Z w. A barrier keeps the sizes positive, so the number of
steps hardly depends on the conditioning or the support. See Nocedal and Wright (2006), chapter 19.
"""

import numpy as np
from scipy import linalg

from fastreg._linalg.conditioning import DEPENDENT
from fastreg._linalg.rank_revealing import graded_qr
from fastreg._native.threads import checkpoint
from fastreg._solver.newton.active_set import NOISE
from fastreg._solver.newton.support import GramHessian, PenaltyTerms, norms
from fastreg._types import Flags, Floats

LEAST_RIDGE = 1e-60  # This stands in for no ridge. It is far below the square of DEPENDENT.
GAP = 1e-13  # The method ends once the gap is this share of the objective.
TO_BOUNDARY = 0.95  # A step may go this share of the way to the boundary.
MOST_STEPS = 150


def interior_point(
    columns: Floats, terms: PenaltyTerms, target: Floats
) -> tuple[Floats, Floats, bool]:
    """Return the coefficients, their residual, and whether they are the minimum.

    `columns` is Z.T.
    """
    # A smaller L1 term is below the gradient's rounding, which is tiny if the fit interpolates.
    unseen = NOISE if len(columns) < target.shape[1] else NOISE**2
    used = np.flatnonzero(_are_needed(columns, terms, unseen))
    span = np.linalg.qr(columns[used].T)[0]  # If Z is tall, the basis of its span has fewer rows.
    small = columns[used] @ span
    y = target @ span
    l1 = terms.l1[used]
    l2 = terms.l2[used]
    l1 = np.where(l1 > unseen, l1, 0.0)
    floor = np.vdot(target, target) - np.vdot(y, y)
    sized = np.flatnonzero(l1)
    sizes = np.ones(len(used))
    duals = np.full(len(sized), 0.5)
    share = 0.0
    sizes[sized] = 0.1 / len(used) / l1[sized]  # Each feature starts with a similar penalty.
    has_arrived = not len(sized)
    objective = 1.0
    for _ in range(MOST_STEPS if len(sized) else 0):
        ridge = l1 / sizes + l2 + LEAST_RIDGE
        coef, residual, basis = _ridge(small, ridge, y)
        # Steps are relative to the sizes, and duals to l1, so that all features weigh alike.
        penalties = (l1 * sizes)[sized]
        directions = (coef / sizes)[:, sized]
        slopes = (1 - norms(directions) ** 2) / 2
        objective = (np.vdot(residual, residual) + max(floor, 0.0)) / 2 + penalties.sum()
        gap = penalties @ duals
        has_arrived = max(gap, penalties @ np.abs(slopes - duals) / 100) <= GAP * objective
        if has_arrived:
            break
        barrier = gap / len(sized) * (0.1 if share > 0.7 else 0.7)
        parts = (l1 / sizes / ridge)[sized]
        scaled = basis[sized] * np.sqrt(parts * penalties)[:, None]
        leverages = scaled @ scaled.T
        leverages[np.diag_indices_from(leverages)] += penalties * (1 - parts)
        leverages *= directions.T @ directions
        diagonal = penalties * duals + GAP * leverages.diagonal()
        step = GramHessian(leverages).factor(diagonal)((barrier - penalties * slopes)[None])[0]
        dual_step = barrier / penalties / duals - 1 - step
        share = TO_BOUNDARY / max(TO_BOUNDARY, -step.min())
        sizes[sized] *= 1 + share * step
        duals *= 1 + dual_step * TO_BOUNDARY / max(TO_BOUNDARY, -dual_step.min())

    # A large coefficient matters to the fit, however little it adds to the penalty.
    kept = (l1 == 0) | (sizes**2 > objective)
    kept[sized] |= duals < (l1 * sizes)[sized] / objective
    coef = np.zeros((len(target), len(columns)))
    coef[:, used[kept]], residual, _ = _ridge(small[kept], (l1 / sizes + l2)[kept] + LEAST_RIDGE, y)
    outside = target - y @ span.T if len(used) < len(span) else 0.0
    return coef, outside + residual @ span.T, bool(has_arrived)


def _are_needed(columns: Floats, terms: PenaltyTerms, unseen: float) -> Flags:
    """Mark the features that the method must solve for.

    It can do without those that no gradient can move, and unpenalised ones that others span.
    """
    is_needed = terms.l1 < 1
    free = np.flatnonzero((terms.l1 <= unseen) & (terms.l2 <= DEPENDENT**2))
    if len(free):
        triangle, order = linalg.qr(columns[free].T, mode="r", pivoting=True)
        is_needed[free[order[np.count_nonzero(np.abs(triangle.diagonal()) > DEPENDENT) :]]] = False
    return is_needed


def _ridge(columns: Floats, ridge: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """Solve one ridge problem.

    Return the coefficients, their residual, and the features' rows of Q.
    """
    checkpoint()
    roots = np.sqrt(ridge)
    q = graded_qr(np.vstack([columns / roots[:, None], np.eye(y.shape[1])]))[0]
    basis = q[: len(ridge)]
    inverse = q[len(ridge) :]
    return y @ inverse @ basis.T / roots, y @ inverse @ inverse.T, basis
