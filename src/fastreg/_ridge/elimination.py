"""Keeps a few nearly dependent columns, such as the powers of a year, out of an iteration.

No gradient can show that a fit is poor along a direction that the columns barely span. So those
columns are replaced by an orthonormal basis Q of their span. Conjugate gradients fit y, and each
column of Q, to the other columns S:

    y = S c + r,    Q = S C + R.

For coefficients z on Q, the best ones on S are then c - C z, and the residual is r - R z. That
leaves a small dense problem in z (Frisch and Waugh, 1933), which orthogonal factors solve.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastreg._design.centred import CentredOperator
from fastreg._linalg import decompositions, tiled
from fastreg._linalg.rank_revealing import graded_qr, rounding_noise
from fastreg._ridge.matrix_free import (
    PROBE_TOL,
    MatrixFreeSolver,
    Shortfall,
    fits_as_well,
    in_odd_units,
)
from fastreg._types import Flags, Floats, Indices

FULL = 0.25  # A column that is stored in this share of the rows is a measurement, and no dummy.
FEWEST_SHARED_ROWS = 3  # Rarer columns, such as the words of one document, share rows by chance.
MOST_SUSPECTS = 256  # The cross-products of at most this many columns are examined.
# This many columns may always be made dense. More must fit within the size of X.
FEWEST_ELIMINATED = 32
WEAK = 1e-7  # An iteration may overlook a smaller eigenvalue of the columns' correlations.
STRAY_PART = 1e-5  # A column with a smaller part in the weak directions has none.
# A unit vector's residual that is shorter than this may be only the error of its solve.
SPANNED = 1e-9
CHANCE = 25.0  # An unrelated column does not explain this many squared standard errors.
CANCELLATION = 1e-6  # A fit to such columns has this share of the sum of squares of y as rounding.


class _Directions(NamedTuple):
    """The singular vectors of some columns, scaled to norm one, as rows."""

    vectors: Floats
    lengths: Floats  # The lengths of their images.
    noise: Floats  # The length of an image that float64 arithmetic could have made.

    @classmethod
    def of(cls, design: CentredOperator, features: Indices) -> "_Directions":
        columns = design.columns(features).T / design.norms[features]
        _, values, vectors = decompositions.svd(decompositions.qr_triangle(columns))
        lengths = np.pad(values, (0, len(features) - len(values)))
        return cls(vectors, lengths, _noise_along(design, features, vectors, np.dtype(float)))


def _noise_along(
    design: CentredOperator, features: Indices, vectors: Floats, dtype: np.dtype
) -> Floats:
    norms = design.norms[features]
    noise = rounding_noise(norms, design.magnitudes[features], dtype) / norms
    return np.linalg.norm(vectors * noise, axis=1)


def suspects(design: CentredOperator) -> Indices:
    """Return the columns that might nearly depend on others: full ones, and any in odd units."""
    fill = design.storage.fill()
    return np.flatnonzero(in_odd_units(design.norms, fill) | ((fill >= FULL) & (design.norms > 0)))


def most_eliminated(design: CentredOperator) -> int:
    """How many columns can be made dense in about the memory of X."""
    return int(np.clip(design.storage.fill().sum(), FEWEST_ELIMINATED, MOST_SUSPECTS))


def _fullest(design: CentredOperator, features: Indices, count: int) -> Indices:
    """Pick the fullest columns, keeping together those on the same rows, which may be dependent."""
    order = np.lexsort((_first_rows(design, features), -design.storage.fill()[features]))
    return np.sort(features[order[:count]])


def on_shared_rows(design: CentredOperator) -> Indices:
    """Return the columns that seem to share their rows with another, as a level's trends do."""
    counts = np.rint(design.storage.fill() * design.storage.shape[0]).astype(np.int64)
    features = np.flatnonzero((counts >= FEWEST_SHARED_ROWS) & (design.norms > 0))
    keys = counts[features] * design.storage.shape[0] + _first_rows(design, features)
    _, labels, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return features[sizes[labels] > 1]


def _first_rows(design: CentredOperator, features: Indices) -> Indices:
    """Return the row of each column's first stored value. None of the columns may be empty."""
    if not design.storage.is_sparse:
        return np.zeros_like(features)
    columns = sparse.csc_array(design.storage.as_array())
    return columns.indices[columns.indptr[features]]


def nearly_dependent(design: CentredOperator, candidates: Indices) -> Indices:
    """Return the fullest candidates that have a part in a close, but not exact, dependence.

    There are no more than can be eliminated, so others may be left.
    """
    features = _fullest(design, candidates, MOST_SUSPECTS)
    if len(features) < 2:
        return features[:0]
    values, vectors = decompositions.eigh(_correlations(design, features))
    involved = features[_has_part(vectors.T[values < WEAK])]
    features = _fullest(design, involved, most_eliminated(design))
    if not len(features):
        return features
    # Cross-products cannot tell a close dependence from an exact one, but the columns can.
    vectors, lengths, noise = _Directions.of(design, features)
    return features[_has_part(vectors[(lengths > noise) & (lengths**2 < WEAK)])]


def _has_part(directions: Floats) -> Indices:
    return np.flatnonzero(np.linalg.norm(directions, axis=0) > STRAY_PART)


def _correlations(design: CentredOperator, features: Indices) -> Floats:
    """Return the correlations about the means, since dummies can stand in for an intercept."""
    ones = np.ones((len(design.sample.rows), 1))
    _, products = design.storage.take_columns(features).cross_products(design.sample, ones)
    means = products[-1, :-1]
    covariances = products[:-1, :-1] - np.outer(means, means)
    spreads = np.sqrt(covariances.diagonal().clip(0))
    spreads[spreads == 0] = 1.0
    return covariances / spreads / spreads[:, None]


def solve_by_elimination(
    others: MatrixFreeSolver, ys: Floats, penalty: float, tol: float
) -> Floats:
    """Return all the coefficients. Those that `others` excludes are solved for directly."""
    design = others.design
    coefs = others.solve(ys, penalty, tol)
    residuals = ys - design.apply(coefs)
    moves, images, rounding = _orthonormal_moves(design, others.excluded)
    for move, image in zip(moves, images, strict=True):
        if others.shortfall is Shortfall.OUT_OF_STEPS:  # Further solves would run out of steps too.
            break
        correction = others.solve(image[None], penalty, PROBE_TOL)
        move -= correction[0]
        image -= design.apply(correction)[0]

    # Turn the moves until their images are orthogonal. Those that S spans are left with none.
    turn, lengths, basis = decompositions.svd(images, full_matrices=False)
    moves = tiled.product(turn.T, moves)
    along = tiled.product(basis, residuals.T)
    may_be_noise = lengths < np.maximum(np.linalg.norm(turn.T * rounding, axis=1), SPANNED)
    lengths[may_be_noise & ~_explains(along, residuals, ys, tol)] = 0.0
    lengths[lengths < PROBE_TOL] = 0.0
    if penalty:
        q, r = graded_qr(np.vstack([np.diag(lengths), np.sqrt(penalty) * moves.T]))
        steps = tiled.divide(q.T @ np.vstack([along, -np.sqrt(penalty) * coefs.T]), r)
        return coefs + steps.T @ moves

    is_null = lengths == 0
    coefs += (along[~is_null].T / lengths[~is_null]) @ moves[~is_null]
    if not is_null.any():
        return coefs
    null = graded_qr(moves[is_null].T)[0]
    least = coefs - coefs @ null @ null.T
    if fits_as_well(design, ys, least, coefs, max(tol, CANCELLATION)):
        return least
    others.shortfall = others.shortfall or Shortfall.NOT_LEAST_NORM
    return coefs


def _orthonormal_moves(design: CentredOperator, features: Indices) -> tuple[Floats, Floats, Floats]:
    """Return a basis for these columns' coefficients, its images, and the rounding of each.

    The images are orthonormal, but for exact dependences, whose images are zero.
    """
    vectors, lengths, noise = _Directions.of(design, features)
    is_live = lengths > noise
    lengths = np.where(is_live, lengths, 1.0)
    moves = np.zeros((len(features), len(design.norms)))
    moves[:, features] = vectors / lengths[:, None] / design.norms[features]
    images = design.apply(moves)
    images[~is_live] = 0.0
    rounding = _noise_along(design, features, vectors, design.storage.dtype) / lengths
    return moves, images, rounding


def _explains(along: Floats, residuals: Floats, ys: Floats, tol: float) -> Flags:
    """Whether each direction takes more from a residual than chance, or an inexact solve, would."""
    by_chance = CHANCE * np.mean(residuals**2, axis=1)
    by_error = max(tol, SPANNED) ** 2 * np.sum(ys**2, axis=1)
    return np.any(along**2 > by_chance + by_error, axis=1)
