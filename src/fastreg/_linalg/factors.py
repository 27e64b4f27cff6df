"""Triangular factors: of cross-products where those are accurate enough, else of the rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

import fastreg._linalg.cholesky_loops as cholesky_loops
from fastreg._linalg import decompositions, tiled
from fastreg._native import cost
from fastreg._native.threads import blocks, parallel_map, split
from fastreg._types import Floats

TRUSTED_RCOND = 1e-7  # Cross-products this well conditioned keep nine digits of the answer.
REFINABLE_RCOND = 1e-10  # Six digits are left, which one step of refinement doubles.
EXACT_RCOND = 1e-4  # Twelve digits are left, and refinement is not worth two passes over X.
QR_ROWS = 2048  # This many rows are added to a triangle at a time, and stay in cache.


class ScaledCholesky(NamedTuple):
    """A positive definite matrix, as `(upper * scale).T @ (upper * scale)`."""

    upper: Floats
    scale: Floats
    # The reciprocal condition number at a unit diagonal, where the units of columns do not matter.
    rcond: float

    def solve(self, vectors: Floats) -> Floats:
        """Multiply the vectors by the inverse matrix."""
        solved = np.divide(vectors, self.scale, order="C")
        if len(self.upper) <= cost.LARGEST_OWN_SOLVE or len(solved) == 1:
            cholesky_loops.solve(self.upper, solved)
        else:
            tiled.divide(tiled.divide(solved.T, self.upper, transposed=True), self.upper)
        return np.divide(solved, self.scale, out=solved)

    def whitener(self) -> Floats:
        """Return W such that W @ W.T is the inverse matrix."""
        inverse = tiled.inverse(self.upper)
        return np.divide(inverse, self.scale[:, None], out=inverse)


def exact_rcond(dtype: np.dtype) -> float:
    """Return the conditioning from which an answer in this dtype gains nothing by refinement."""
    return TRUSTED_RCOND if dtype == np.float32 else EXACT_RCOND


def cholesky(
    products: Floats, least_rcond: float, penalty: float = 0.0, unit: Floats | None = None
) -> ScaledCholesky | None:
    """Factor `products * outer(unit, unit) + penalty * I`, unless it is too badly conditioned.

    A column of zeros is given a diagonal of one, which keeps it out of every solution.
    """
    units = np.ones(len(products)) if unit is None else unit
    upper, scale, norm = cholesky_loops.equilibrated(products, penalty, units)
    rcond = 0.0
    if tiled.factor(upper):
        rcond = 1 / (norm * cholesky_loops.inverse_norm(upper)) if len(upper) else 1.0
    return ScaledCholesky(upper, scale, rcond) if rcond >= least_rcond else None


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
