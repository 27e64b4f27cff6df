"""Finds the best of many penalties for many targets, without the errors of most of them.

On wide data a penalty's leave-one-out score is c'Wc, with c the dual solution and W the inverse
square of the diagonal of (K + penalty)^-1. Each c costs a matrix product, but the spectrum gives
all inner products among them almost free. So split c = b u + e, where u is a solution in hand and
e is orthogonal to it. With m = u'Wu / u'u, Cauchy and Schwarz give

    c'Wc >= b^2 u'Wu - 2 |b| |e| |(W - m) u| + min(W) |e|^2.

A penalty whose bound exceeds a known score cannot win. Usually all but one or two are ruled out.
"""

import numpy as np

from fastreg._linalg import tiled
from fastreg._native import cost
from fastreg._native.threads import blocks, parallel_map
from fastreg._ridge.spectrum import Spectrum
from fastreg._types import Floats, Indices

# A bound errs by this share of max(W) c'c, since |e| is the root of a difference.
ROUNDING = 1e-7


def contending_scores(band: Spectrum, squares: Floats, per_target: bool) -> Floats:
    """Return scores by target and penalty, exact or else infinite where they cannot be the best.

    The basis has orthogonal columns, and `squares` are their squared lengths. Unless `per_target`,
    the targets are to share a penalty.
    """
    basis, _, targets = band.whitening
    filters = band.filters
    weights = tiled.product(basis**2, filters) ** -2
    least = weights.min(axis=0)
    most = weights.max(axis=0)
    lengths = np.vstack(
        tiled.by_rows(lambda at: targets.T[at] ** 2 * squares @ filters**2, *targets.T.shape)
    )
    scores = np.full(lengths.shape, np.inf)
    bounds = lengths * least
    picks = np.empty(len(scores), np.intp)

    def evaluate(some: Indices) -> None:
        mixes = targets.T[some] * filters.T[picks[some]]
        inner = (mixes * targets.T[some] * squares) @ filters
        duals = np.square(mixes @ basis.T)
        own = lengths[some, picks[some], None]
        own = np.where(own > 0, own, 1.0)
        weighted = duals @ weights
        share = inner / own
        spread = np.sqrt((duals @ weights**2 - weighted**2 / own).clip(0))
        rest = (lengths[some] - share * inner).clip(0)
        bound = share**2 * weighted - 2 * np.abs(share) * np.sqrt(rest) * spread + least * rest
        bounds[some] = np.maximum(bounds[some], bound)
        scores[some, picks[some]] = weighted[np.arange(len(some)), picks[some]]

    def pooled(values: Floats) -> Floats:
        return values if per_target else np.broadcast_to(values.sum(axis=0), values.shape)

    guesses = pooled(lengths * weights.mean(axis=0))
    margins = ROUNDING * most * lengths
    while True:
        best = pooled(scores).min(axis=1, keepdims=True)
        is_open = np.isinf(scores) & (pooled(bounds - margins) <= best)
        if not len(left := np.flatnonzero(is_open.any(axis=1))):
            return scores
        picks[:] = np.where(is_open, guesses, np.inf).argmin(axis=1)
        parts = blocks(slice(0, len(left)), cost.SMALLEST_TILE)
        parallel_map(evaluate, [left[at] for at in parts])
