"""Rank decisions and orthogonal factors that do not depend on the units of the columns.

Rounding noise in a huge column can outweigh all of a tiny one. So columns are taken in tiers of
like size, largest first, and what a tier adds to the span below its own noise is set to exactly 0.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from fastreg._linalg import decompositions, tiled
from fastreg._types import Flags, Floats, Indices

EPSILON = np.finfo(float).eps
TIER_BITS = 8  # Columns within a factor of 256 can share a factorisation at little loss.
# This is a generous bound on the error that orthogonal reductions leave in a unit column.
ARITHMETIC_NOISE = 256 * EPSILON
# Noise is at most this share of a column's spread, so one with a large mean still counts.
MOST_FLOAT32_NOISE = 1e-3


class RankRevealingBasis(NamedTuple):
    """The columns are `span @ steps`. `steps` has full row rank; `rest` completes the basis."""

    span: Floats
    steps: Floats
    rest: Floats


def rounding_noise(norms: Floats, magnitudes: Floats, dtype: np.dtype) -> Floats:
    """Return the error to expect in centred columns that had these magnitudes as stored."""
    stored = np.minimum(2 * np.finfo(dtype).eps * magnitudes, MOST_FLOAT32_NOISE * norms)
    return np.maximum(stored, 2 * EPSILON * magnitudes) + ARITHMETIC_NOISE * norms


def above_noise(rcond: float, norms: Floats, noise: Floats) -> bool:
    """Whether every direction of a matrix with this conditioning is clear of the noise."""
    return bool((noise <= np.sqrt(rcond) * norms).all())


def tiers(norms: Floats) -> list[Indices]:
    """Return the non-zero columns, grouped by size, largest first."""
    exponents = np.frexp(norms)[1]
    live = norms > 0
    levels = (exponents.max(where=live, initial=-2000) - exponents) // TIER_BITS
    return [np.flatnonzero(live & (levels == level)) for level in np.unique(levels[live])]


def rank_revealing_basis(
    basis: Floats, blocks: Iterable[tuple[Floats, Floats]]
) -> RankRevealingBasis:
    """Reduce tiers of (columns, their noise) within the span of an orthonormal basis."""
    basis = basis.copy()
    rank = 0
    steps: Floats = np.empty((basis.shape[1], 0))
    noises: Floats = np.empty(0)
    for columns, noise in blocks:
        block = tiled.product(basis.T, columns)
        if rank < len(block):
            total_noise = noise
            if rank:  # A combination of earlier columns inherits their noise.
                triangle = decompositions.qr_triangle((steps[:rank] / noises).T)
                inherited = tiled.divide(block[:rank] / noise, triangle, transposed=True)
                total_noise = noise * np.hypot(1.0, np.linalg.norm(inherited, axis=0))
            fresh = block[rank:] / total_noise
            turn, values, _ = decompositions.svd(fresh, full_matrices=len(fresh) > fresh.shape[1])
            basis[:, rank:] = tiled.product(basis[:, rank:], turn)
            block[rank:] = tiled.product(turn.T, block[rank:])
            rank += int((values > 1).sum())
            block[rank:] = 0.0
        steps = np.hstack([steps, block])
        noises = np.concatenate([noises, noise])
    return RankRevealingBasis(basis[:, :rank], steps[:rank], basis[:, rank:])


def null_vectors(columns: Floats) -> Floats:
    """Return as rows the mixes of these columns, whose noise is 1, that are no more than noise."""
    _, values, right = decompositions.svd(columns, full_matrices=False)
    null = right[values < 1]
    # A column whose part is no larger than the noise has none in the dependence.
    return np.where(np.abs(null) * np.linalg.norm(columns, axis=0) > 1, null, 0.0)


def without_rounding(columns: Floats, noise: Floats, may_depend: Flags, rounding: Floats) -> Floats:
    """Make exact each dependence that holds but for rounding. See `Precision.rounding`."""
    if not rounding.any():
        return columns
    chosen = may_depend & (noise > 0)
    noise = (noise + rounding)[chosen]
    scaled = columns[:, chosen] / noise
    null = null_vectors(scaled)
    columns = columns.copy()
    columns[:, chosen] -= scaled @ null.T @ np.linalg.pinv(null @ null.T) @ null * noise
    return columns


def graded_qr(rows: Floats) -> tuple[Floats, Floats]:
    """Compute a QR factor that is accurate in rows of any size. The columns must be independent."""
    if not rows.size:
        return rows, np.empty((0, 0))
    # Elimination finds the row that each reflection should pivot on.
    order = np.arange(len(rows))
    pivots = decompositions.abandonable(
        lambda: linalg.lapack.dgetrf(rows)[1], rows.size * rows.shape[1]
    )
    for row, pivot in enumerate(pivots):
        order[row], order[pivot] = order[pivot], order[row]
    q, r = decompositions.qr(rows[order])
    return q[np.argsort(order)], r


def penalised_qr(rows: Floats, penalty: float) -> tuple[Floats, Floats]:
    """Return W with `W @ W.T = inverse(rows.T @ rows + penalty * I)`, and also `rows @ W`.

    The second is more accurate than that product would be.
    """
    identity = np.eye(rows.shape[1])
    q, r = graded_qr(np.vstack([rows, np.sqrt(penalty) * identity]) if penalty else rows)
    return tiled.inverse(r), q[: len(rows)]
