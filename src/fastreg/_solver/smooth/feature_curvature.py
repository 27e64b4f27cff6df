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

from fastreg._linalg import tiled
from fastreg._native.threads import checkpoint
from fastreg._solver.smooth.objective import SmoothObjective
from fastreg._solver.smooth.rows import GEMM_WORK, DenseRows, SparseRows
from fastreg._types import Floats, Indices

# A full matrix is made from this many rows for each column, and from no fewer than the second.
ROWS_PER_COLUMN = 8
FEWEST_ROWS = 2000
# It has more rows while they cost only this share of a pass.
CHEAP_SHARE = 0.1
# A diagonal, or the leading directions, are made from this many rows.
DIAGONAL_ROWS = 500
LOW_RANK_ROWS = 2000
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
# The work of the Python calls in one approximation.
CALL_WORK = 1e5

Solve = Callable[[Floats], Floats]


def sample_by_curvature(curvatures: Floats, count: int) -> tuple[Indices, Floats]:
    """Return about `count` rows at even steps of the total curvature, with what each stands for."""
    if count >= len(curvatures) / 2:
        return np.arange(len(curvatures)), curvatures
    totals = np.cumsum(curvatures)
    step = totals[-1] / count
    drawn = totals.searchsorted((np.arange(count) + 0.5) * step)
    positions, repeats = np.unique(drawn, return_counts=True)
    return positions, repeats * step


class FeatureCurvature(ABC):
    means: Floats  # The columns' means, weighted by curvature. They are zero with no intercept.
    is_exact = False
    by_class: Floats | None = None  # Each class's own diagonal, where that has been measured.

    @abstractmethod
    def solver(self, shares: Floats, ridge: Floats) -> Solve:
        """Return the function that solves for a table with a column for each of the shares."""


class Diagonal(FeatureCurvature):
    def __init__(self, objective: SmoothObjective, curvatures: Floats) -> None:
        rows = objective.rows
        if isinstance(rows, SparseRows):
            total = curvatures.sum()
            sums, squares = rows.moments(curvatures)
            self.means = sums / total if objective.has_intercept else np.zeros(len(sums))
            self.diagonal = np.maximum(squares - sums * self.means, 0.0)
        else:
            sample = _weighted_sample(objective, curvatures, DIAGONAL_ROWS)
            self.means = sample.means
            self.diagonal = sample.diagonal()
        self._is_wide = rows.shape[0] < rows.shape[1]

    @staticmethod
    def price(objective: SmoothObjective) -> float:
        rows = objective.rows
        if isinstance(rows, SparseRows):
            return CALL_WORK + rows.moments_work
        return CALL_WORK + 8.0 * min(rows.shape[0], 2 * DIAGONAL_ROWS) * rows.shape[1]

    def solver(self, shares: Floats, ridge: Floats) -> Solve:
        diagonal = _following_penalty(self.diagonal, ridge) if self._is_wide else self.diagonal
        dtype = np.float32 if len(shares) > 1 else np.float64
        inverse: Floats = np.multiply(diagonal[:, None], shares, dtype=dtype)
        if self.by_class is not None:
            inverse *= COMMON_SHARE
            inverse += (1 - COMMON_SHARE) * self.by_class
        inverse += ridge[:, None]
        np.reciprocal(inverse, out=inverse)
        return lambda gradient: gradient * inverse


class LowRank(FeatureCurvature):
    """A randomised Nyström approximation (Frangella, Tropp and Udell, 2023), and a diagonal."""

    def __init__(self, objective: SmoothObjective, curvatures: Floats) -> None:
        rows = objective.rows
        sample = _weighted_sample(objective, curvatures, LOW_RANK_ROWS)
        self.means = sample.means
        diagonal = sample.diagonal()
        self._is_wide = rows.shape[0] < rows.shape[1]
        # The directions lead where G is measured against what the diagonal alone would be.
        metric = _following_penalty(diagonal, objective.ridge) if self._is_wide else diagonal
        metric = metric / objective.n_classes + objective.ridge
        dtype = rows.quickest_dtype
        rank = min(RANK, sample.length // 2)
        mixes = np.random.default_rng(0).standard_normal((sample.length, rank)).astype(dtype)
        directions = tiled.product(sample.values.T, mixes)
        directions *= (metric.mean() / metric).astype(dtype)[:, None]
        images = tiled.product(sample.values, directions)
        basis = linalg.qr(images, mode="economic", check_finite=False)[0]
        self._factor = tiled.product(sample.values.T, basis)
        explained = np.einsum("ij,ij->i", self._factor, self._factor)
        self._diagonal = np.maximum(diagonal - explained, LEAST_REMAINDER * diagonal)

    @staticmethod
    def price(objective: SmoothObjective) -> float:
        rows = objective.rows
        n_rows, n_columns = rows.shape
        if isinstance(rows, SparseRows) or min(n_rows, n_columns) < 2 * RANK:
            return np.inf
        products = n_columns * min(n_rows, LOW_RANK_ROWS) * (8 + 3 * GEMM_WORK * RANK)
        return 10 * CALL_WORK + products + n_columns * RANK * (30 + GEMM_WORK * 4 * RANK)

    def solver(self, shares: Floats, ridge: Floats) -> Solve:
        diagonal = _following_penalty(self._diagonal, ridge) if self._is_wide else self._diagonal

        def for_share(share: float) -> Solve:
            """Apply Woodbury's identity."""
            inverse = (1 / (share * diagonal + ridge)).astype(self._factor.dtype)[:, None]
            scaled = self._factor * inverse
            core = self._factor.T @ scaled + np.eye(scaled.shape[1]) / share
            lower = np.linalg.cholesky(core)
            correction = scaled @ lapack.dtrtri(lower, lower=True)[0].T.astype(scaled.dtype)
            return lambda gradient: gradient * inverse - correction @ (correction.T @ gradient)

        return _by_bands(shares, for_share)


class Full(FeatureCurvature):
    def __init__(self, objective: SmoothObjective, curvatures: Floats) -> None:
        rows = objective.rows
        if isinstance(rows, SparseRows):
            total = curvatures.sum()
            sums = rows.moments(curvatures)[0]
            self.means = sums / total if objective.has_intercept else np.zeros(len(sums))
            self._gram = rows.gram(curvatures) - np.outer(sums, self.means)
            self._damping = 1e-12
            self.is_exact = True
        else:
            sample = _weighted_sample(objective, curvatures, _rows_for_full(objective))
            self.means = sample.means
            self._gram = sample.gram()
            is_float32 = sample.values.dtype == np.float32
            self._damping = 1e-6 if is_float32 else 1e-13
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
            return work + rows.gram_work + rows.moments_work
        n_values = min(n_rows, _rows_for_full(objective)) * n_columns
        width = np.dtype(rows.quickest_dtype).itemsize / 8
        return work + n_values * (8 + GEMM_WORK * n_columns * 0.7) * width

    def solver(self, shares: Floats, ridge: Floats) -> Solve:
        def for_share(share: float) -> Solve:
            return cholesky_solver(share * self._gram, ridge, self._damping)

        return _by_bands(shares, for_share)


def cholesky_solver(matrix: Floats, ridge: Floats, damping: float) -> Solve:
    """Factor matrix + diag(ridge) in place, with its diagonal raised by the share `damping`."""
    checkpoint()
    diagonal = matrix.ravel()[:: len(matrix) + 1]
    diagonal *= 1 + damping
    diagonal += ridge
    upper = matrix.T
    if not tiled.factor(upper):
        raise np.linalg.LinAlgError("Rounding has left the preconditioner indefinite.")
    return lambda gradient: lapack.dpotrs(upper, gradient)[0]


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


def _weighted_sample(objective: SmoothObjective, curvatures: Floats, count: int) -> _WeightedSample:
    rows = objective.rows
    assert isinstance(rows, DenseRows)
    positions, weights = sample_by_curvature(curvatures, count)
    values = rows.dense(positions, rows.quickest_dtype)
    total = weights.sum()
    means = np.zeros(rows.shape[1])
    if objective.has_intercept:
        means = (weights / total).astype(values.dtype) @ values
        values -= means
    values *= np.sqrt(weights).astype(values.dtype)[:, None]
    if weights is curvatures:
        return _WeightedSample(values, means, None)
    return _WeightedSample(values, means, LEAST_VARIANCE * total * rows.scales**2)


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
    multiple = np.median(diagonal[::step] / ridge[::step])
    return np.clip(
        multiple * ridge, diagonal / WIDEST_DIAGONAL_RATIO, diagonal * WIDEST_DIAGONAL_RATIO
    )


def _by_bands(shares: Floats, for_share: Callable[[float], Solve]) -> Solve:
    """Let all shares within a factor of eight use one solver, made for their geometric mean."""
    if len(shares) == 1:
        return for_share(shares[0])
    logs = np.log(shares)
    numbers = ((logs.max() - logs) / np.log(8)).astype(int)
    bands = [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
    solvers = [for_share(np.exp(logs[band].mean())) for band in bands]
    if len(bands) == 1:
        return solvers[0]

    def solve(gradient: Floats) -> Floats:
        solution = np.empty_like(gradient)
        for band, solver in zip(bands, solvers, strict=True):
            solution[:, band] = solver(gradient[:, band])
        return solution

    return solve
