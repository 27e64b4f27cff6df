"""The Poisson loss with a log link: mu - y - y log(mu / y), for mu = exp(predictor)."""

import numpy as np

from fastreg._loss.loss import LARGEST_LOG, Evaluation, Loss, RowLoss, log_of_mean, twice_pearson
from fastreg._loss.margins import Margins, SignedMargins
from fastreg._types import Floats


class Poisson(Loss):
    may_lack_minimum = True

    def link(self, mean: Floats) -> Floats:
        return log_of_mean(mean)

    def mean(self, predictors: Floats) -> Floats:
        """Return the expected counts, exp(predictors), capped below overflow."""
        largest = np.floor(np.log(np.finfo(predictors.dtype).max))
        return np.exp(np.minimum(predictors, largest))

    def bind(self, y: Floats, weights: Floats) -> RowLoss:
        return PoissonRows(y, weights)


class PoissonRows(RowLoss):
    def __init__(self, y: Floats, weights: Floats) -> None:
        super().__init__(y, weights)
        self._weighted_counts = y[0] * weights
        self._log_counts = np.log(np.where(y[0] > 0, y[0], 1.0))
        self.magnitude = float(self._weighted_counts.sum())

    def evaluate(self, predictors: Floats, residuals: Floats, curvatures: Floats) -> float:
        overflows = predictors.max() > LARGEST_LOG
        if overflows:
            predictors = np.minimum(predictors, LARGEST_LOG)
        means = np.exp(predictors, out=curvatures)
        np.subtract(self.y, means, out=residuals)
        if overflows:
            return np.inf
        log_ratios = self._log_counts - predictors[0]
        return max(float(log_ratios @ self._weighted_counts - residuals[0] @ self.weights), 0.0)

    def dual_curvature(self, at: Evaluation) -> float:
        return twice_pearson(at, self.weights)

    def margins(self, at: Evaluation) -> Margins:
        """No predictor may rise without end, and only that of a zero count may fall."""
        signs = np.vstack([np.full(self.y.shape, -1.0), np.sign(self.y)])
        return SignedMargins(signs, np.vstack([at.curvatures, self.y]))
