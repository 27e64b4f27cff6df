"""Newton's step for the sparse-group lasso. As in group.py, its unknowns are the norms' sizes.

Each norm |B w| is the least of (|B w|^2 / s + s) / 2 over its size s. Here a feature may lie under
two of them: its group's, and its own L1 term. B is diagonal, and holds the penalty's weights.

`labels` gives each feature's group, or -1. `shares` is the part of its weight on the group's norm.
"""

import numpy as np
from scipy import sparse

from fastreg._linalg.updated_cholesky import ratio_test_above
from fastreg._solver.newton.group import ROUNDING, backtrack, is_near
from fastreg._solver.newton.support import JITTER, Support, upper_factor
from fastreg._types import Floats, Indices

MOST_DROPS = 20  # In one solve, at most this many coefficients are dropped at a bound of zero.


def block_step(support: Support, labels: Indices, shares: Floats) -> tuple[Floats, bool]:
    """Return coefficients that are no worse, and whether they are the minimum on this support."""
    norms = _Norms(support.terms.l1, labels, shares)
    start = support.coef
    sizes = norms.of(start)
    coef = _ridge(support, norms, sizes)
    if not len(sizes):
        return coef, is_near(coef, start)

    # The step is in relative changes of the sizes. Each feature's ridge is the sum of two parts.
    parts = norms.ridges(sizes)
    w = coef[0]
    is_live = coef[0] != 0
    l2 = support.terms.l2
    diagonal = parts.sum(axis=0) + l2 + JITTER
    directions = norms.matrix(parts / diagonal * w).toarray()[:, is_live]
    gram = support.hessian.take(is_live)
    hessian = gram.factor(diagonal[is_live])(gram.times(directions))
    hessian = hessian @ (directions * diagonal[is_live]).T
    # This factors the term that links a feature's group norm to its own L1 norm.
    coupling = norms.matrix(np.sqrt(parts.prod(axis=0) / diagonal) * w * [[1], [-1]])
    hessian = (hessian + hessian.T) / 2 + (coupling @ coupling.T).toarray()
    hessian[np.diag_indices_from(hessian)] += norms.totals(parts * (l2 * w**2 / diagonal))
    # The jitter must stay above the rounding error of the Hessian's diagonal.
    floor = norms.totals(w**2 * parts / diagonal * (1 + ROUNDING * np.minimum(diagonal, 1.0)))
    hessian[np.diag_indices_from(hessian)] += JITTER * (hessian.diagonal() + floor + JITTER * sizes)
    rhs = (norms.of(coef) ** 2 / sizes - sizes) / 2
    step = ratio_test_above(upper_factor(hessian), rhs, -np.ones(len(sizes)))

    def gain(trial: Floats) -> float:
        move = trial - start
        growth = norms.totals(norms.squares * (trial + start) * move) / (norms.of(trial) + sizes)
        slopes = support.gradient - (support.hessian.times(move) + l2 * (trial + start)) / 2
        return float(np.vdot(slopes, move) - growth.sum())

    return backtrack(start, coef, gain, lambda t: _ridge(support, norms, sizes * (1 + t * step)))


class _Norms:
    """The norms in the penalty.

    Arrays have a row for each feature's group norm, and one for its own.
    """

    def __init__(self, l1: Floats, labels: Indices, shares: Floats) -> None:
        shares = np.where(labels >= 0, shares, 0.0)
        self.squares = (l1 * np.array([shares, 1 - shares])) ** 2
        self.is_used = self.squares > 0
        keys = np.array([labels, labels.max() + 1 + np.arange(len(labels))])
        distinct, self.numbers = np.unique(keys[self.is_used], return_inverse=True)
        self.count = len(distinct)

    def totals(self, values: Floats) -> Floats:
        return np.bincount(self.numbers, values[self.is_used], self.count).astype(float)

    def of(self, coef: Floats) -> Floats:
        return np.sqrt(self.totals(self.squares * coef**2))

    def ridges(self, sizes: Floats) -> Floats:
        """Return each feature's two ridge terms, which are infinite under a norm of size zero."""
        ridges = np.zeros_like(self.squares)
        with np.errstate(divide="ignore"):
            ridges[self.is_used] = self.squares[self.is_used] / sizes.clip(0)[self.numbers]
        return ridges

    def matrix(self, values: Floats) -> sparse.csr_array:
        """Lay the values out as a sparse matrix with a row for each norm."""
        entries = values[self.is_used], (self.numbers, np.nonzero(self.is_used)[1])
        return sparse.csr_array(entries, shape=(self.count, values.shape[1]))


def _ridge(support: Support, norms: _Norms, sizes: Floats) -> Floats:
    """Return the best coefficients for these sizes that keep to a lower bound of zero."""
    ridges = norms.ridges(sizes).sum(axis=0) + support.terms.l2
    lower = support.terms.lower
    kept = np.isfinite(ridges)
    coef = support.coef * kept
    for _ in range(MOST_DROPS):
        if not kept.any():
            break
        rhs = support.gradient_at(coef)[:, kept] - ridges[kept] * coef[:, kept]
        move = np.zeros_like(coef)
        move[:, kept] = support.hessian.take(kept).factor(ridges[kept] + JITTER)(rhs)
        crosses = (coef + move < lower)[0]
        if not crosses.any():
            return coef + move
        step_lengths = np.where(crosses, coef[0] / np.where(crosses, -move[0], 1.0), np.inf)
        kept &= step_lengths > step_lengths.min()
        coef = (coef + step_lengths.min() * move).clip(lower) * kept
    return coef
