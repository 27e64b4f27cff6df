"""The squared loss, (y - predictor)^2 / 2."""

from fastreg._loss.loss import Loss, RowLoss
from fastreg._loss.saturated import LogLikelihood, NormalPeak, Weights
from fastreg._types import Floats


class Squared(Loss):
    is_quadratic = True
    couples_targets = False
    has_dispersion = True
    deviance_name = "squared error"

    def link(self, mean: Floats) -> Floats:
        return mean

    def mean(self, predictors: Floats) -> Floats:
        return predictors

    def bind(self, y: Floats, weights: Floats) -> RowLoss:
        return SquaredRows(y, weights)

    def saturated(self, rows: RowLoss, weights: Weights) -> LogLikelihood:
        return NormalPeak.of(*weights)

    def likeliest_dispersion(self, mean_deviance: float, by_pearson: float) -> float:
        return mean_deviance


class SquaredRows(RowLoss):
    def evaluate(self, predictors: Floats, residuals: Floats, curvatures: Floats) -> float:
        residuals[:] = self.y - predictors
        curvatures[:] = 1.0
        return float((residuals**2 @ self.weights).sum()) / 2
