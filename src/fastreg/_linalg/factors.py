"""Triangular factors: of cross-products where those are accurate enough, else of the rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fastreg._linalg import decompositions, tiled
from fastreg._native import cost
from fastreg._native.threads import blocks, parallel_map, split
from fastreg._types import Floats

TRUSTED_RCOND = 1e-7  # cross-products this well conditioned keep nine digits of the answer
REFINABLE_RCOND = 1e-10  # six digits are left, which one step of refinement doubles
EXACT_RCOND = 1e-3  # thirteen digits are left, and refinement is not worth two passes over X
CONDITION_ROUNDS = 2  # Hager's estimate seldom gains from more rounds than this.
QR_ROWS = 2048  # This many rows are added to a triangle at a time, and stay in cache.


class ScaledCholesky(NamedTuple):
    """A positive definite matrix, as `(upper * scale).T @ (upper * scale)`."""

    upper: Floats
    scale: Floats
    # This is for the matrix with a unit diagonal, so the units of columns do not matter.
    rcond: float

    def solve(self, vectors: Floats) -> Floats:
        """Multiply the vectors by the inverse matrix."""
        solved = _solve(self.upper, (vectors / self.scale).T).T
        return np.divide(solved, self.scale, out=solved)

    def whitener(self) -> Floats:
        """Return W such that W @ W.T is the inverse matrix."""
        inverse = tiled.inverse(self.upper)
        return np.divide(inverse, self.scale[:, None], out=inverse)


def cholesky(
    products: Floats, least_rcond: float, penalty: float = 0.0, unit: Floats | float = 1.0
) -> ScaledCholesky | None:
    """Factor `products * outer(unit, unit) + penalty * I`, unless it is too badly conditioned.

    A column of zeros is given a diagonal of one, which keeps it out of every solution.
    """
    diagonal = products.diagonal()
    scale = np.hypot(np.sqrt(np.maximum(diagonal, 0.0)) * unit, np.sqrt(penalty))
    scale[scale == 0] = 1.0
    factors = unit / scale
    lower = np.zeros(products.shape)

    def fill(at: slice) -> float:
        rows = products[at] * factors
        rows *= factors[at, None]
        np.fill_diagonal(rows[:, at], 1.0)
        lower[at, : at.stop] = rows[:, : at.stop]
        if len(lower) > cost.LARGEST_UNTILED:  # LAPACK clears only the tiles on the diagonal
            lower[at, at] = np.tril(rows[:, at])
        return float(np.abs(rows, out=rows).sum(axis=1).max())

    norm = max(tiled.by_rows(fill, len(lower), len(lower)))
    upper = lower.T
    rcond = 0.0
    if tiled.factor(upper):
        rcond = _reciprocal_condition(upper, norm)
    return ScaledCholesky(upper, scale, rcond) if rcond >= least_rcond else None


def _solve(upper: Floats, columns: Floats) -> Floats:
    """Return inverse(upper.T @ upper) @ columns. The columns may be overwritten."""
    if max(columns.shape) <= cost.LARGEST_UNTILED:
        return lapack.dpotrs(upper, columns)[0]
    return tiled.divide(tiled.divide(columns, upper, transposed=True), upper)


def _reciprocal_condition(upper: Floats, norm: float) -> float:
    """Estimate the reciprocal condition number as Hager (1984) does.

    LAPACK cannot be interrupted.
    """
    if len(upper) <= cost.LARGEST_UNTILED:
        return float(lapack.dpocon(upper, norm)[0])
    # Structured null vectors, such as that of twin columns, are orthogonal to a constant start.
    signs = np.random.default_rng(0).standard_normal((len(upper), 1))
    largest = 0.0
    with np.errstate(all="ignore"):
        for _ in range(CONDITION_ROUNDS):
            unit = np.zeros_like(signs)
            unit[np.abs(_solve(upper, signs)).argmax()] = 1.0
            column = _solve(upper, unit)
            signs = np.sign(column)
            largest = np.maximum(largest, np.abs(column).sum())
    return float(1 / (norm * largest)) if np.isfinite(largest) else 0.0


def triangle(parts: Sequence[Floats]) -> Floats:
    """Return an upper trapezoid with the same cross-products as these blocks of rows."""
    return decompositions.qr_triangle(np.vstack(parts))


def streamed_triangle(n_rows: int, width: int, read: Callable[[slice], Floats]) -> Floats:
    """Return the `triangle` of rows that `read` supplies a block at a time."""
    step = max(QR_ROWS, 2 * width)

    def reduce(part: slice) -> Floats:
        result: Floats = np.empty((0, width))
        for at in blocks(part, step):
            result = triangle([result, read(at)])
        return result

    most = 2 * max(1, min(8, n_rows // (16 * step)))
    parts = parallel_map(reduce, split(n_rows, n_rows * width**2, step, most))
    return parts[0] if len(parts) == 1 else triangle(parts)
