"""A wide problem in the space of its rows, where a pass costs n^2 and not n p.

With D the L2 terms at an alpha of one, the minimum is D^-1 A' c for some c (Kimeldorf and Wahba,
1971). So if L L' = A D^-1 A', it is that of the same loss on the features L with the penalty
|u|^2 / 2, for u = L'c. One factor serves every alpha and every class.
"""

import numpy as np
from scipy.linalg import lapack

from fastreg._design.design import RowDesign
from fastreg._design.sample import Sample
from fastreg._linalg import tiled
from fastreg._native.cost import GEMM_WORK
from fastreg._solver.batch import Status
from fastreg._solver.results import Accuracy
from fastreg._solver.smooth.dense_rows import DenseRows
from fastreg._solver.smooth.objective import SmoothObjective
from fastreg._solver.smooth.quasi_newton import QuasiNewton
from fastreg._solver.smooth.terms import SmoothTerms
from fastreg._types import Floats

# X must have this many columns for each row, and at most the second number of rows.
LEAST_WIDTH = 2.0
MOST_ROWS = 3000
# The factor may cost as much as this many passes for each alpha.
PASSES_SAVED = 25
# The work of the Python calls that set the problem up.
CALL_WORK = 1.5e6
# The rows are multiplied in float32 from this much work, unless some column outweighs the median
# one by more than the second number.
FLOAT32_WORK = 1e7
HEAVIEST_COLUMN = 100.0
# This share of the mean diagonal lets dependent rows be factored.
JITTERS = {np.float64: 1e-10, np.float32: 3e-7}
# The solution must still pass the tests on X itself, so it is found to this share of tol.
TOL_SHARE = 0.5


def suits_row_space(objective: SmoothObjective, n_alphas: int) -> bool:
    rows = objective.rows
    n_rows, n_columns = rows.shape
    if not isinstance(rows, DenseRows) or n_columns < LEAST_WIDTH * n_rows or n_rows > MOST_ROWS:
        return False
    price = CALL_WORK + n_rows * n_columns * (6 + GEMM_WORK * n_rows / 4)
    return bool(price <= PASSES_SAVED * n_alphas * objective.iteration_work)


class RowSpace:
    """Building it raises `LinAlgError` if rounding leaves the rows' products indefinite."""

    def __init__(
        self,
        design: RowDesign,
        wide: SmoothObjective,
        terms: SmoothTerms,
        intercepts: Floats,
        accuracy: Accuracy,
    ) -> None:
        self._design = design
        self._means = wide.rows.means
        self._inverse_ridge = np.zeros(wide.rows.n_columns)
        self._inverse_ridge[terms.features] = 1 / terms.ridge[terms.features]
        self._n_rows = n_rows = design.n_samples
        kernel = self._kernel()
        scales = np.full(n_rows, np.sqrt(kernel.trace()) / n_rows)
        if not tiled.factor(kernel):
            raise np.linalg.LinAlgError("Rounding has left the products of the rows indefinite.")
        self._lower = kernel.T
        every_row = np.arange(n_rows, dtype=np.intp)
        square = DenseRows(self._lower, every_row, np.zeros(n_rows), scales, wide.n_classes)
        fixed = np.array([] if wide.has_intercept else [n_rows], np.intp)
        start = np.column_stack([np.zeros((wide.n_classes, n_rows)), intercepts])
        closer = accuracy._replace(tol=TOL_SHARE * accuracy.tol)
        self._method = QuasiNewton(SmoothObjective(square, wide.loss, fixed), start, closer)

    def solve(self, alpha: float, max_iter: int, is_last: bool) -> tuple[Floats | None, int]:
        """Return the parameters of the wide problem, or None on failure, and the iterations."""
        design = self._design
        method = self._method
        status, _, n_iter = method.minimise(alpha, np.ones(self._n_rows), max_iter, None, is_last)
        if status != Status.CONVERGED:
            return None, n_iter
        solution = method.parameters
        duals = lapack.dtrtrs(self._lower, solution[:, :-1].T, lower=True, trans=1)[0].T
        coef = design.storage.scan(design.sample.spread(duals), design.x.mean)
        coef *= self._inverse_ridge
        return np.column_stack([coef, solution[:, -1] - coef @ self._means]), n_iter

    def _kernel(self) -> Floats:
        """Return A D^-1 A', with its jitter."""
        design = self._design
        n_columns = len(self._means)
        sizes = self._inverse_ridge * design.x.scale**2
        is_large = GEMM_WORK * self._n_rows**2 * n_columns / 2 > FLOAT32_WORK
        is_even = sizes.max() <= HEAVIEST_COLUMN * np.median(sizes) if is_large else False
        dtype = np.float32 if is_even else np.float64
        unweighted = Sample(design.sample.n_rows, design.sample.rows)
        factors = np.sqrt(self._n_rows * self._inverse_ridge)
        kernel = design.storage.dense_row_products(
            unweighted, np.arange(n_columns, dtype=np.intp), design.x.mean, factors, dtype
        )
        kernel.ravel()[:: self._n_rows + 1] += JITTERS[dtype] * kernel.trace() / self._n_rows
        return kernel
