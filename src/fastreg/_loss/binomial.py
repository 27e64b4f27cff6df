"""The logistic loss of two classes, log(1 + exp(-sign * predictor)), for a y of 0 or 1."""

import numpy as np
from scipy import special

from fastreg._loss.binomial_loops import BinomialLoops
from fastreg._loss.loops import LossLoops
from fastreg._loss.loss import CompiledRows, Evaluation, Loss, RowLoss, log_of_mean
from fastreg._loss.margins import Margins, SignedMargins
from fastreg._types import Floats


class Binomial(Loss):
    has_classes = True
    may_lack_minimum = True
    ratio_name = "odds ratio"

    def link(self, mean: Floats) -> Floats:
        return log_of_mean(mean) - log_of_mean(1 - mean)

    def mean(self, predictors: Floats) -> Floats:
        return special.expit(predictors)

    def bind(self, y: Floats, weights: Floats) -> RowLoss:
        return BinomialRows(y, weights)

    def loops_for(self, y: Floats, weights: Floats) -> LossLoops:
        return BinomialLoops(y, weights)


class BinomialRows(CompiledRows):
    def __init__(self, y: Floats, weights: Floats) -> None:
        super().__init__(y, weights, BinomialLoops(y[0], weights))

    def margins(self, at: Evaluation) -> Margins:
        return SignedMargins(2 * self.y - 1, np.abs(at.residuals))
