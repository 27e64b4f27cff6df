"""A wide problem in the space of its rows, where a pass costs n^2 and not n p.

With D the L2 terms at an alpha of one, the minimum is D^-1 A' c for some c (Kimeldorf and Wahba,
1971). So if L L' = A D^-1 A', it is that of the same loss on the features L with the penalty
|u|^2 / 2, for u = L'c. One factor serves every alpha and every class.
"""

import numpy as np
from scipy import linalg

from fastreg._linalg import tiled
from fastreg._solver.smooth.objective import SmoothObjective
from fastreg._solver.smooth.quasi_newton import Accuracy, QuasiNewton, Status
from fastreg._solver.smooth.rows import GEMM_WORK, DenseRows
from fastreg._types import Floats

# X must have this many columns for each row, and at most the second number of values to copy.
LEAST_WIDTH = 2.0
LARGEST_COPY = 2**23
# The factor may cost as much as this many passes for each alpha.
PASSES_SAVED = 15
# This share of the mean diagonal lets dependent rows be factored.
JITTER = 1e-10
# The solution must still pass the tests on X itself, so it is found to this share of tol.
TOL_SHARE = 0.5


def suits_row_space(objective: SmoothObjective, n_alphas: int) -> bool:
    n_rows, n_columns = objective.rows.shape
    if not isinstance(objective.rows, DenseRows) or n_columns < LEAST_WIDTH * n_rows:
        return False
    price = n_rows * n_columns * (10 + GEMM_WORK * n_rows / 2)
    is_worthwhile = price <= PASSES_SAVED * n_alphas * objective.rows.pass_work
    return is_worthwhile and n_rows * n_columns <= LARGEST_COPY


class RowSpace:
    def __init__(
        self, wide: SmoothObjective, ridge: Floats, null: Floats, accuracy: Accuracy
    ) -> None:
        rows = wide.rows
        assert isinstance(rows, DenseRows)
        n_rows, n_columns = rows.shape
        self._means = rows.means
        self._factors = 1 / np.sqrt(ridge)
        self._factors[wide.fixed[wide.fixed < n_columns]] = 0.0
        self._scaled = rows.dense(np.arange(n_rows), np.float64)
        self._scaled -= rows.means
        self._scaled *= self._factors
        kernel = tiled.square(self._scaled.T)
        kernel[np.diag_indices(n_rows)] += JITTER * kernel.trace() / n_rows
        self._lower = np.linalg.cholesky(kernel)
        scales = np.full(n_rows, np.sqrt(kernel.trace()) / n_rows)
        square = DenseRows(self._lower, np.arange(n_rows), np.zeros(n_rows), scales, wide.n_classes)
        fixed = np.arange(n_rows + wide.has_intercept, n_rows + 1)
        objective = SmoothObjective(square, wide.loss, wide.weights, wide.n_classes, fixed)
        start = np.vstack([np.zeros((n_rows, wide.n_classes)), null[-1]])
        closer = accuracy._replace(tol=TOL_SHARE * accuracy.tol)
        self._method = QuasiNewton(objective, start, closer)
        self._n_rows = n_rows

    def solve(self, alpha: float, max_iter: int) -> tuple[Floats | None, int]:
        """Return the parameters of the wide problem, or None on failure, and the iterations."""
        method = self._method
        outcome = method.minimise(alpha, np.ones(self._n_rows), max_iter)
        if outcome.status is not Status.CONVERGED:
            return None, outcome.n_iter
        solution = method.parameters
        duals = linalg.solve_triangular(self._lower, solution[:-1], trans="T", lower=True)
        coef = self._scaled.T @ duals * self._factors[:, None]
        return np.vstack([coef, solution[-1] - self._means @ coef]), outcome.n_iter
