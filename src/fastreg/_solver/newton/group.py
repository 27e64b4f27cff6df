"""Newton's step for several tasks. It needs only k x k systems, whatever their number.

Since l1 |w| is the least of l1 (|w|^2 / s + s) / 2 over sizes s, the group penalty is a ridge
penalty l1 / s whose sizes are to be chosen. With the ridge solved exactly, what is left is smooth
and convex in one size per feature, for s >= 0. A size that reaches zero drops its feature, as a
sign change does for one task, and at the same small cost. See Bach, Jenatton, Mairal and
Obozinski (2012), on reweighted-L2 formulations.
"""

from collections.abc import Callable

import numpy as np

from fastreg._linalg import tiled
from fastreg._linalg.updated_cholesky import ratio_test_above
from fastreg._solver.newton.support import JITTER, Support, norms, upper_factor
from fastreg._types import Floats

ARRIVED = 1e-6  # A relative step this short leaves about its square to go.
ROUNDING = 1e-3  # Rounding can lower the Hessian by this share of JITTER, per unit of the diagonal.
SHARES = (1.0, 0.3, 0.05)  # These shares of the step are tried in turn.


def group_step(support: Support) -> tuple[Floats, bool]:
    """Return coefficients that are no worse, and whether they are the minimum on this support."""
    l1 = support.terms.l1
    is_sized = l1 > 0
    sizes = np.where(is_sized, norms(support.coef), 1.0)
    coef = _ridge(support, sizes)
    if not is_sized.any():
        return coef, is_near(coef, support.coef)

    diagonal = _diagonal(support, sizes)
    # With r = 1 - l2 / diagonal, the Hessian is (r r' * damped + diag(r l2)) * (V'V).
    shares = (l1 / sizes)[is_sized] / diagonal[is_sized]
    hessian = support.hessian.damped(diagonal)
    if not is_sized.all():
        hessian = hessian[np.ix_(is_sized, is_sized)]
    directions = (coef / sizes)[:, is_sized]
    shared = directions * shares
    hessian *= tiled.product(shared.T, shared)
    ridge_part = shares * (support.terms.l2 + JITTER)[is_sized]
    hessian[np.diag_indices_from(hessian)] += ridge_part * norms(directions) ** 2
    hessian[np.diag_indices_from(hessian)] += JITTER * (
        hessian.diagonal() + ROUNDING * np.minimum(diagonal[is_sized], 1.0)
    )
    rhs = l1[is_sized] * (norms(directions) ** 2 - 1) / 2
    step = np.zeros_like(sizes)
    step[is_sized] = ratio_test_above(upper_factor(hessian), rhs, -sizes[is_sized])
    return backtrack(support.coef, coef, support.gain, lambda t: _ridge(support, sizes + t * step))


def backtrack(
    start: Floats, safe: Floats, gain: Callable[[Floats], float], along: Callable[[float], Floats]
) -> tuple[Floats, bool]:
    """Return the first point along the step that beats `safe`.

    With it comes whether `start` was nearly optimal.
    """
    to_beat = gain(safe)
    for share in SHARES:
        trial = along(share)
        has_arrived = share == 1 and is_near(trial, start)
        if has_arrived or gain(trial) >= to_beat:
            return trial, has_arrived
    return safe, False


def _ridge(support: Support, sizes: Floats) -> Floats:
    """Return the best coefficients for these sizes."""
    kept = sizes > 0
    coef = support.coef * kept
    if kept.any():
        diagonal = _diagonal(support, np.where(kept, sizes, 1.0))
        rhs = support.gradient_at(coef) - (diagonal - JITTER) * coef
        coef[:, kept] += support.hessian.take(kept).factor(diagonal[kept])(rhs[:, kept])
    return coef


def _diagonal(support: Support, sizes: Floats) -> Floats:
    return support.terms.l1 / sizes + support.terms.l2 + JITTER


def is_near(coef: Floats, other: Floats) -> bool:
    return bool(np.abs(coef - other).max() <= ARRIVED * np.abs(other).max())
