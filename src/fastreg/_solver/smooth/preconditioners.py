"""Approximate inverses of the Hessian, which is the sum over rows of x x' ⊗ H_row, plus the ridge.

The Kronecker approximation is G ⊗ H, where H is the mean of the rows' own Hessians, and G is the
covariance of the rows weighted by their curvature (Martens and Grosse, 2015). In the eigenvectors
of H, it is one system in G for each class. With one predictor and a full G it is the Hessian.
"""

from abc import ABC, abstractmethod

import numpy as np

from fastreg._solver.smooth.feature_curvature import (
    CALL_WORK,
    Diagonal,
    FeatureCurvature,
    cholesky_solver,
    sample_by_curvature,
)
from fastreg._solver.smooth.objective import Point, SmoothObjective
from fastreg._solver.smooth.rows import GEMM_WORK, DenseRows, SparseRows
from fastreg._types import Floats

# H is the mean over this many rows for each class, and over no fewer than the second.
ROWS_PER_CLASS = 10
FEWEST_ROWS = 500
# With more classes than this, only the diagonal of H is used.
MOST_COUPLED_CLASSES = 200
# No direction of H gets less than this share of the mean curvature.
LEAST_CLASS_SHARE = 0.02
# The exact Hessian of several classes is used if it takes no more work than this.
LARGEST_EXACT_WORK = 1e6


class Preconditioner(ABC):
    is_exact: bool  # Whether it inverts the Hessian at the point where it was built.

    @abstractmethod
    def set_ridge(self, ridge: Floats) -> None:
        """Prepare to solve with this L2 term. It must be called before `solve`."""

    @abstractmethod
    def solve(self, gradient: Floats) -> Floats:
        """Multiply a gradient by the approximate inverse."""


class Kronecker(Preconditioner):
    def __init__(
        self, objective: SmoothObjective, point: Point, features: FeatureCurvature
    ) -> None:
        self._objective = objective
        self._features = features
        self._total = point.curvatures.sum()
        self._shares: Floats = np.ones(1)
        self._rotation: Floats | None = None
        self.is_exact = features.is_exact and objective.n_classes == 1
        self._means = features.means[:, None]
        if objective.n_classes > 1:
            if point.parameters[:-1].any():
                self._measure_class_means(point)
            self._measure_classes(point)

    def set_ridge(self, ridge: Floats) -> None:
        self._solve_features = self._features.solver(self._shares, ridge)

    def solve(self, gradient: Floats) -> Floats:
        # Centring the columns at their weighted means uncouples them from the intercepts.
        means = self._means.astype(gradient.dtype, copy=False)
        centred = means * gradient[-1]
        np.subtract(gradient[:-1], centred, out=centred)
        solution = np.empty_like(gradient)
        solution[:-1] = self._from_class_basis(self._solve_features(self._to_class_basis(centred)))
        if len(self._objective.fixed):
            solution[self._objective.fixed] = 0.0
        if self._objective.has_intercept:
            change = self._to_class_basis(gradient[-1:].copy()) / (self._total * self._shares)
            solution[-1:] = self._from_class_basis(change)
            if means.shape[1] == 1:
                solution[-1] -= means[:, 0] @ solution[:-1]
            else:
                solution[-1] -= np.einsum("ij,ij->j", means, solution[:-1])
        return solution

    def _to_class_basis(self, table: Floats) -> Floats:
        if self._rotation is None:
            return _less_mean_over_classes(table)
        return table @ self._rotation.astype(table.dtype)

    def _from_class_basis(self, table: Floats) -> Floats:
        if self._rotation is None:
            return _less_mean_over_classes(table)
        return table @ self._rotation.T.astype(table.dtype)

    def _measure_class_means(self, point: Point) -> None:
        """Centre each class at the mean of the rows near its boundary, where its curvature is."""
        sums = self._objective.class_moments(point.parameters)
        floor = 1e-6 * self._total / len(sums.T)  # A class with no curvature takes the common mean.
        if self._objective.has_intercept:
            self._means = (sums[:-1] + floor * self._means) / (sums[-1] + floor)
            self._means = self._means.astype(sums.dtype)
        if isinstance(self._features, Diagonal) and isinstance(self._objective.rows, SparseRows):
            squares = self._objective.class_moments(point.parameters, of_squares=True)[:-1]
            self._features.by_class = np.maximum(squares - sums[:-1] * self._means, 0.0)

    def _measure_classes(self, point: Point) -> None:
        objective = self._objective
        n_classes = objective.n_classes
        count = max(ROWS_PER_CLASS * min(n_classes, MOST_COUPLED_CLASSES), FEWEST_ROWS)
        positions, weights = sample_by_curvature(point.curvatures, count)
        predictors = objective.rows.times(positions, point.parameters[:-1]) + point.parameters[-1]
        rotation_work = 2 * GEMM_WORK * point.gradient.size * n_classes
        in_full = n_classes <= MOST_COUPLED_CLASSES and rotation_work < objective.iteration_work / 4
        in_full = in_full and self._features.by_class is None
        hessian = objective.loss.mean_hessian(predictors, weights / weights.sum(), in_full)
        if in_full:
            # The sum over the classes gets the largest eigenvalue, so as to be left out.
            shares, vectors = np.linalg.eigh(hessian + 2 / n_classes)
            hessian = shares[:-1]
            self._rotation = vectors[:, :-1]
        self._shares = np.maximum(hessian, LEAST_CLASS_SHARE / n_classes)


class ExactForClasses(Preconditioner):
    """The Hessian of several classes on a small dense X."""

    is_exact = True

    def __init__(self, objective: SmoothObjective, point: Point) -> None:
        rows = objective.rows
        assert isinstance(rows, DenseRows)
        n_rows, n_columns = rows.shape
        values = np.ones((n_rows, n_columns + 1))
        values[:, :-1] = rows.dense(np.arange(n_rows), np.float64)
        values[:, objective.fixed] = 0.0
        hessians = objective.loss.row_hessians(values @ point.parameters)
        # The loss is flat along the sum over the classes, so that is given a curvature.
        hessians += hessians.trace(axis1=1, axis2=2).mean() / hessians[0].size
        weighted = values * objective.weights[:, None]
        outer = (weighted[:, :, None] * values[:, None, :]).reshape(n_rows, -1)
        products = outer.T @ hessians.reshape(n_rows, -1)
        by_column = products.reshape(n_columns + 1, n_columns + 1, *hessians.shape[1:])
        self._hessian = by_column.transpose(0, 2, 1, 3).reshape(point.gradient.size, -1)
        self._objective = objective

    @staticmethod
    def price(objective: SmoothObjective) -> float:
        n_rows, n_columns = objective.rows.shape
        n_classes = objective.n_classes
        order = (n_columns + 1) * n_classes
        work = n_rows * (4 * n_columns**2 + 8 * n_classes**2 + GEMM_WORK * order**2)
        work += order**2 * (20 + GEMM_WORK * order)
        is_used = n_classes > 1 and isinstance(objective.rows, DenseRows)
        return CALL_WORK + work if is_used and work <= LARGEST_EXACT_WORK else np.inf

    def set_ridge(self, ridge: Floats) -> None:
        objective = self._objective
        terms = np.append(ridge, 0.0 if objective.has_intercept else 1.0)
        self._solve = cholesky_solver(
            self._hessian.copy(), terms.repeat(objective.n_classes), 1e-13
        )

    def solve(self, gradient: Floats) -> Floats:
        return self._solve(gradient.ravel()).reshape(gradient.shape).astype(gradient.dtype)


def _less_mean_over_classes(table: Floats) -> Floats:
    """Subtract in place what all classes share, along which the loss is flat."""
    n_classes = table.shape[1]
    if n_classes > 1:
        table -= (table @ np.full(n_classes, 1 / n_classes, table.dtype))[:, None]
    return table
