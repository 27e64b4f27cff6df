"""Approximations G to the covariance of the rows, when each row is weighted by its curvature.

They differ in price: a diagonal, a few leading directions beside a diagonal, and the full matrix.
Each solves (share * G + ridge) x = g, where `share` is the part of the curvature that some classes
have.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from fastreg._design.sampling import systematic_sample
from fastreg._linalg import tiled
from fastreg._native.cost import GEMM_WORK
from fastreg._native.threads import checkpoint
from fastreg._solver.smooth.dense_rows import DenseRows
from fastreg._solver.smooth.objective import SmoothObjective
from fastreg._solver.smooth.solves import (
    BandSolve,
    CholeskySolve,
    DiagonalSolve,
    FeatureSolve,
    LowRankSolve,
)
from fastreg._solver.smooth.sparse_rows import SparseRows
from fastreg._types import Floats

# A full matrix is made from this many rows for each column, and from no fewer than the second.
ROWS_PER_COLUMN = 8
FEWEST_ROWS = 1000
# It has more rows while they cost only this share of a pass.
CHEAP_SHARE = 0.1
# The leading directions are made from this many rows. With very many columns, they take no more
# than the second number of values, but at least the third number of rows.
LOW_RANK_ROWS = 2000
LOW_RANK_VALUES = 2**22
FEWEST_LOW_RANK_ROWS = 300
RANK = 48
# Leading directions leave this share of the diagonal, to keep Woodbury's identity from cancelling.
LEAST_REMAINDER = 1e-2
# The most columns in a full matrix, which then takes 50 MB.
LARGEST_FULL = 2500
# A sample may miss a rare level, so no column gets less than this share of its plain variance.
LEAST_VARIANCE = 0.2
# On wide data, the diagonal follows the penalty to within this factor of the Hessian's own.
WIDEST_DIAGONAL_RATIO = 16.0
# A class's own diagonal is blended with this share of the common one, as it soon goes out of date.
COMMON_SHARE = 0.1
# A full matrix pools the classes, and so misses this share of the crowding of each.
CLASS_CROWDING = 0.15
# The work of the Python calls in one approximation.
CALL_WORK = 1.5e5


class FeatureCurvature(ABC):
    means: Floats  # The columns' means, weighted by curvature. They are zero with no intercept.
    is_exact = False
    by_class: Floats | None = None  # Each class's own diagonal, where that has been measured.

    @abstractmethod
    def __init__(self, objective: SmoothObjective, total: float, is_null: bool) -> None:
        """Measure G at the objective's last pass, whose rows' curvatures sum to `total`.

        If that pass `is_null`, with no coefficients, the curvatures follow the rows' weights.
        """

    @abstractmethod
    def solver(self, shares: Floats, ridge: Floats) -> FeatureSolve:
        """Return the solve for a table with a row for each of the shares."""


class Diagonal(FeatureCurvature):
    def __init__(self, objective: SmoothObjective, total: float, is_null: bool) -> None:
        rows = objective.rows
        if is_null:
            self.means = rows.means
            self.diagonal = total * rows.scales**2
        else:
            sums, squares = rows.moments(objective.curvatures)
            self.means = sums / total if objective.has_intercept else np.zeros(len(sums))
            self.diagonal = np.maximum(squares - sums * self.means, 0.0)
        if isinstance(rows, DenseRows):
            self.diagonal *= 1 + _crowding(objective, total)
        self._is_wide = rows.n_rows < rows.n_columns

    @staticmethod
    def price(objective: SmoothObjective) -> float:
        return float(CALL_WORK + objective.rows.moments_work)

    def solver(self, shares: Floats, ridge: Floats) -> FeatureSolve:
        diagonal = _following_penalty(self.diagonal, ridge) if self._is_wide else self.diagonal
        inverse = np.multiply(shares[:, None], diagonal, dtype=np.float32)
        if self.by_class is not None:
            inverse *= COMMON_SHARE / (1 - COMMON_SHARE)
            inverse += self.by_class
            inverse *= 1 - COMMON_SHARE
        inverse += ridge.astype(np.float32)
        return DiagonalSolve(np.reciprocal(inverse, out=inverse))


class LowRank(FeatureCurvature):
    """A randomised Nyström approximation (Frangella, Tropp and Udell, 2023), and a diagonal."""

    def __init__(self, objective: SmoothObjective, total: float, is_null: bool) -> None:
        rows = objective.rows
        sample = _weighted_sample(objective, total, _rows_for_low_rank(objective), in_float32=True)
        self.means = sample.means
        diagonal = sample.diagonal()
        self._is_wide = rows.shape[0] < rows.shape[1]
        # The directions lead where G is measured against what the diagonal alone would be.
        metric = _following_penalty(diagonal, objective.ridge) if self._is_wide else diagonal
        metric = metric / objective.n_classes + objective.ridge
        dtype = sample.values.dtype
        rank = min(RANK, sample.length // 2)
        mixes = np.random.default_rng(0).standard_normal((sample.length, rank)).astype(dtype)
        directions = tiled.product(sample.values.T, mixes)
        directions *= (metric.mean() / metric).astype(dtype)[:, None]
        images = tiled.product(sample.values, directions)
        basis = linalg.qr(images, mode="economic", check_finite=False)[0]
        self._factor = tiled.product(sample.values.T, basis)
        explained = np.einsum("ij,ij->i", self._factor, self._factor)
        self._diagonal = np.maximum(diagonal - explained, LEAST_REMAINDER * diagonal)
        self._diagonal *= 1 + _crowding(objective, total)

    @staticmethod
    def price(objective: SmoothObjective) -> float:
        rows = objective.rows
        n_rows, n_columns = rows.shape
        if isinstance(rows, SparseRows) or min(n_rows, n_columns) < 2 * RANK:
            return np.inf
        products = (
            n_columns * min(n_rows, _rows_for_low_rank(objective)) * (8 + 3 * GEMM_WORK * RANK)
        )
        return float(10 * CALL_WORK + products + n_columns * RANK * (30 + GEMM_WORK * 4 * RANK))

    def solver(self, shares: Floats, ridge: Floats) -> FeatureSolve:
        diagonal = _following_penalty(self._diagonal, ridge) if self._is_wide else self._diagonal

        def for_share(share: float) -> FeatureSolve:
            """Apply Woodbury's identity."""
            inverse = 1 / (share * diagonal + ridge)
            scaled = self._factor * inverse.astype(np.float32)[:, None]
            core = self._factor.T @ scaled + np.eye(scaled.shape[1]) / share
            whitener = lapack.dtrtri(np.linalg.cholesky(core), lower=True)[0]
            return LowRankSolve(inverse, whitener.astype(np.float32) @ scaled.T, len(shares))

        return _by_bands(shares, for_share)


class Full(FeatureCurvature):
    def __init__(self, objective: SmoothObjective, total: float, is_null: bool) -> None:
        rows = objective.rows
        if isinstance(rows, SparseRows):
            curvatures = objective.curvatures
            sums = rows.moments(curvatures)[0]
            self.means = sums / total if objective.has_intercept else np.zeros(len(sums))
            self._gram = rows.gram(curvatures) - np.outer(sums, self.means)
            self._damping = 1e-12
            self.is_exact = True
        else:
            sample = _weighted_sample(
                objective, total, _rows_for_full(objective), rows.prefers_float32
            )
            self.means = sample.means
            self._gram = sample.gram()
            is_float32 = sample.values.dtype == np.float32
            self._damping = 1e-6 if is_float32 else 1e-13
            if objective.n_classes > 2:
                self._damping += CLASS_CROWDING * _crowding(objective, total)
            self.is_exact = sample.least_diagonal is None and not is_float32
        fixed = objective.fixed[objective.fixed < rows.shape[1]]
        if len(fixed):
            self._gram[fixed] = 0.0
            self._gram[:, fixed] = 0.0

    @staticmethod
    def price(objective: SmoothObjective) -> float:
        rows = objective.rows
        n_rows, n_columns = rows.shape
        if n_columns > LARGEST_FULL:
            return np.inf
        n_bands = 1 if objective.n_classes == 1 else 2
        work = CALL_WORK + n_bands * n_columns**2 * (20 + GEMM_WORK * n_columns / 2)
        if isinstance(rows, SparseRows):
            work += CALL_WORK + rows.gram_work + rows.moments_work
            # Each class's own diagonal is most often better, so several classes buy it late.
            return float(objective.n_classes**2 * work)
        n_values = min(n_rows, _rows_for_full(objective)) * n_columns
        width = 0.5 if rows.prefers_float32 else 1.0
        return float(work + n_values * (8 + GEMM_WORK * n_columns * 0.7) * width)

    def solver(self, shares: Floats, ridge: Floats) -> FeatureSolve:
        def for_share(share: float) -> FeatureSolve:
            return _cholesky_solve(share * self._gram, ridge, self._damping)

        return _by_bands(shares, for_share)


def _cholesky_solve(matrix: Floats, ridge: Floats, damping: float) -> FeatureSolve:
    """Factor matrix + diag(ridge) in place, with its diagonal raised by the share `damping`."""
    checkpoint()
    diagonal = matrix.ravel()[:: len(matrix) + 1]
    diagonal *= 1 + damping
    diagonal += ridge
    if not tiled.factor(matrix):
        raise np.linalg.LinAlgError("Rounding has left the preconditioner indefinite.")
    return CholeskySolve(matrix)


class _WeightedSample(NamedTuple):
    values: Floats  # Some rows, less the means, times the roots of their weights.
    means: Floats
    least_diagonal: Floats | None  # It is None if the sample has every row.

    @property
    def length(self) -> int:
        return len(self.values)

    def diagonal(self) -> Floats:
        squares = np.einsum("ij,ij->j", self.values, self.values).astype(float)
        return squares if self.least_diagonal is None else np.maximum(squares, self.least_diagonal)

    def gram(self) -> Floats:
        gram = tiled.square(self.values).astype(float, copy=False)
        if self.least_diagonal is not None:
            diagonal = np.maximum(gram.diagonal(), self.least_diagonal)
            # Correlations that are mostly the sample's noise are shrunk (Ledoit and Wolf, 2004).
            total = (1 / diagonal) @ np.square(gram) @ (1 / diagonal) - len(gram)
            noise = len(gram) * (len(gram) - 1) / self.length
            if total < 2 * noise:
                gram *= 1 - noise / max(total, noise, 1e-300)
            np.fill_diagonal(gram, diagonal)
        return np.ascontiguousarray(gram)


def _weighted_sample(
    objective: SmoothObjective, total: float, count: int, in_float32: bool
) -> _WeightedSample:
    rows = objective.rows
    assert isinstance(rows, DenseRows)
    positions = None
    weights = objective.curvatures
    if 2 * count < rows.n_rows:  # Rows are drawn by their curvature (Xu et al., 2016).
        positions, repeats = systematic_sample(weights, total, count)
        weights = repeats * (total / count)
    values = rows.dense(positions, in_float32)
    means = np.zeros(rows.shape[1])
    if objective.has_intercept:
        means = (weights / weights.sum()).astype(values.dtype) @ values
        values -= means
    values *= np.sqrt(weights).astype(values.dtype)[:, None]
    if positions is None:
        return _WeightedSample(values, means, None)
    return _WeightedSample(values, means, LEAST_VARIANCE * total * rows.scales**2)


def _crowding(objective: SmoothObjective, total: float) -> float:
    """Return the columns for each row that gives a class its curvature.

    A gradient lies in the span of those rows. So the eigenvalue that it meets exceeds the mean one
    by this share, as in the law of Marchenko and Pastur (1967).
    """
    n_effective = total**2 / float(objective.curvatures @ objective.curvatures)
    return float(objective.rows.n_columns * max(objective.n_classes / 2, 1) / n_effective)


def _rows_for_low_rank(objective: SmoothObjective) -> int:
    affordable = LOW_RANK_VALUES // objective.rows.n_columns
    return int(min(max(affordable, FEWEST_LOW_RANK_ROWS), LOW_RANK_ROWS))


def _rows_for_full(objective: SmoothObjective) -> int:
    n_columns = objective.rows.shape[1]
    row_work = 100 + n_columns * (8 + GEMM_WORK * n_columns)
    affordable = int(CHEAP_SHARE * objective.iteration_work / row_work)
    return max(ROWS_PER_COLUMN * n_columns, FEWEST_ROWS, affordable)


def _following_penalty(diagonal: Floats, ridge: Floats) -> Floats:
    """Return a diagonal that is mostly a multiple of the ridge.

    On wide data most eigenvalues are the penalty's own. A diagonal of another shape would spread
    that cluster out.
    """
    step = 1 + len(ridge) // 1000
    ratios = diagonal[::step] / ridge[::step]
    ratios.partition(len(ratios) // 2)
    raised = np.maximum(ratios[len(ratios) // 2] * ridge, diagonal / WIDEST_DIAGONAL_RATIO)
    return np.minimum(raised, diagonal * WIDEST_DIAGONAL_RATIO)


def _by_bands(shares: Floats, for_share: Callable[[float], FeatureSolve]) -> FeatureSolve:
    """Let all shares within a factor of eight use one solve, made for their geometric mean."""
    if len(shares) == 1:
        return for_share(shares[0])
    band = np.flatnonzero(shares >= shares.max() / 8)
    own = for_share(np.exp(np.log(shares[band]).sum() / len(band)))
    if len(band) == len(shares):
        return own
    shares = shares.copy()
    for position, index in enumerate(band):  # This is how `BandSolve` moves the classes.
        shares[index] = shares[position]
    return BandSolve(band, own, _by_bands(shares[len(band) :], for_share))
