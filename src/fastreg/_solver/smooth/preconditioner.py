"""An approximate inverse of the Hessian: of the sum over rows of x x' ⊗ H_row, plus the ridge.

The Kronecker approximation is G ⊗ H, where H is the mean of the rows' own Hessians, and G is the
covariance of the rows weighted by their curvature (Martens and Grosse, 2015). In the eigenvectors
of H, it is one system in G for each class. With one predictor and a full G it is the Hessian.
"""

import numpy as np
from scipy.linalg import lapack

from fastreg._native.cost import GEMM_WORK
from fastreg._solver.smooth.feature_curvature import Diagonal, FeatureCurvature
from fastreg._solver.smooth.objective import SmoothObjective
from fastreg._solver.smooth.solves import KroneckerSolve
from fastreg._solver.smooth.sparse_rows import SparseRows
from fastreg._types import Floats

# With more classes than this, only the diagonal of H is used.
MOST_COUPLED_CLASSES = 200
# No direction of H gets less than this share of the mean curvature.
LEAST_CLASS_SHARE = 0.1
# The work of the Python calls that measure the classes.
CLASSES_WORK = 3e5
ONE_SHARE = np.ones(1)


class Kronecker:
    """The preconditioner G ⊗ H at the objective's last pass.

    `total` is the sum of the rows' curvatures there.
    """

    def __init__(
        self,
        objective: SmoothObjective,
        parameters: Floats,
        total: float,
        kind: type[FeatureCurvature],
    ) -> None:
        is_null = not parameters[:, :-1].any()
        self._objective = objective
        self._features = kind(objective, total, is_null)
        self._total = total
        self._shares: Floats = ONE_SHARE
        self._rotation: Floats | None = None
        self._means = self._features.means.astype(np.float32)[None]
        self.is_exact = self._features.is_exact and objective.n_classes == 1
        if objective.n_classes > 1 and is_null:
            self._share_out(objective.loss.null_hessian(parameters[:, -1]))
        elif objective.n_classes > 1:
            self._measure_classes(parameters)

    @staticmethod
    def price(objective: SmoothObjective) -> float:
        """Return the work that comes on top of G's, apart from a pass."""
        return CLASSES_WORK if objective.n_classes > 1 else 0.0

    def solver(self, ridge: Floats) -> KroneckerSolve:
        features = self._features.solver(self._shares, ridge)
        of_intercepts = self._total * self._shares
        return KroneckerSolve(self._objective, features, self._means, self._rotation, of_intercepts)

    def _measure_classes(self, parameters: Floats) -> None:
        """Centre each class at the mean of the rows near its boundary, where its curvature is."""
        objective = self._objective
        features = self._features
        is_by_class = isinstance(features, Diagonal) and isinstance(objective.rows, SparseRows)
        sums, hessian = objective.class_moments(parameters, self._couples and not is_by_class)
        totals = sums[:, -1:]
        sums = sums[:, :-1]
        if objective.has_intercept:
            floor = 1e-6 * self._total / len(sums)  # A class with no curvature has the common mean.
            means = np.add(sums, np.float32(floor) * self._means, dtype=np.float32)
            means /= totals + floor
            self._means = means
        self._share_out(totals[:, 0] if hessian is None else hessian)
        if is_by_class:
            variances = np.multiply(sums, self._means, dtype=np.float32)
            del sums, totals  # On wide X, each such table is as large as the coefficients.
            squares = objective.class_squares(parameters)[:, :-1]
            np.subtract(squares, variances, out=variances, casting="same_kind")
            features.by_class = np.maximum(variances, 0.0, out=variances)

    @property
    def _couples(self) -> bool:
        """Whether to work in the eigenvectors of H, and not with its diagonal alone."""
        objective = self._objective
        rotation_work = 2 * GEMM_WORK * objective.size * objective.n_classes
        is_cheap = rotation_work < objective.iteration_work / 4
        return bool(objective.n_classes <= MOST_COUPLED_CLASSES and is_cheap)

    def _share_out(self, hessian: Floats) -> None:
        """Take any multiple of H, or of its diagonal."""
        n_classes = len(hessian)
        if hessian.ndim == 1:
            shares = hessian / hessian.sum()
        elif not self._couples:
            shares = hessian.diagonal() / hessian.trace()
        else:
            # The sum over the classes gets the largest eigenvalue, so as to be left out.
            values, vectors, _ = lapack.dsyev(hessian / hessian.trace() + 2 / n_classes)
            shares = values[:-1]
            self._rotation = np.ascontiguousarray(vectors.T[:-1])
        self._shares = np.maximum(shares, LEAST_CLASS_SHARE / n_classes)
