"""Wald inference for the squared loss, whose one Newton step ends exactly at least squares."""

import numpy as np

from fastreg._inference.basis import Factored, factor_columns
from fastreg._inference.optimality import check_optimality
from fastreg._inference.problem import Statistics
from fastreg._inference.wald import Point, Wald
from fastreg._loss.loss import Loss
from fastreg._types import Flags, Floats


class LeastSquaresWald(Wald):
    unpenalised_method = "least squares"

    def _factor(self) -> Factored:
        """Use every row, so that the basis is orthonormal and the information is known."""
        return factor_columns(self.problem)

    def _first_point(self, fitted: Floats) -> Point:
        """The first pass gave the end of the step, and a robust covariance needs its residuals."""
        basis = self.basis
        in_basis = np.append(self._target_products, self.scales.y_mean)[: basis.size]
        coefs = basis.to_columns(in_basis[None], self.n_features)
        at = self._derivatives(coefs)
        step = coefs - fitted
        gradient = at.gradient / self.scales.total_weight
        of_kept = step[:, basis.kept] @ basis.triangle.T @ basis.triangle
        gradient[:, basis.kept] += of_kept
        gradient[:, basis.aliased] += of_kept @ basis.mixes
        gradient[:, -1] += step[:, -1]
        check_optimality(self.problem, self.scales, gradient, curvature=1.0)
        return self._point(coefs, at)

    def _needs_more_steps(self, point: Point) -> bool:
        return False

    def _optimum(self, point: Point) -> tuple[Point, Flags]:
        return point, self._is_uninformed(point)

    def _statistics(self, point: Point) -> Statistics:
        statistics = super()._statistics(point)
        if not self.scales.y_spread:
            return statistics
        unexplained = statistics.deviance / self.scales.total_weight / self.scales.y_spread**2
        return statistics._replace(r_squared=1 - unexplained)


def wald_type(loss: Loss) -> type[Wald]:
    return LeastSquaresWald if loss.is_quadratic else Wald
