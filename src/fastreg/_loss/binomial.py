"""The logistic loss of two classes, log(1 + exp(-sign * predictor)), for a y of 0 or 1."""

import numpy as np
from scipy import special

from fastreg._loss.binomial_loops import finish_binomial, write_log_odds
from fastreg._loss.loss import LARGEST_LOG, Evaluation, Loss, RowLoss, log_of_mean, twice_pearson
from fastreg._loss.margins import Margins, SignedMargins
from fastreg._types import Floats


class Binomial(Loss):
    has_classes = True
    may_lack_minimum = True

    def link(self, mean: Floats) -> Floats:
        return log_of_mean(mean) - log_of_mean(1 - mean)

    def mean(self, predictors: Floats) -> Floats:
        return special.expit(predictors)

    def bind(self, y: Floats, weights: Floats) -> RowLoss:
        return BinomialRows(y, weights)


class BinomialRows(RowLoss):
    def __init__(self, y: Floats, weights: Floats) -> None:
        super().__init__(y, weights)
        self._signs = 2 * y[0] - 1

    def evaluate(self, predictors: Floats, residuals: Floats, curvatures: Floats) -> float:
        # The odds against a row's own class keep their digits at both ends.
        excess = write_log_odds(predictors, self._signs, self.weights, LARGEST_LOG, residuals)
        odds = np.exp(residuals, out=residuals)
        losses = np.log1p(odds, out=curvatures)
        return excess + finish_binomial(odds, losses, self._signs, self.weights)

    def dual_curvature(self, at: Evaluation) -> float:
        return twice_pearson(at, self.weights)

    def margins(self, at: Evaluation) -> Margins:
        return SignedMargins(self._signs[None], np.abs(at.residuals))
