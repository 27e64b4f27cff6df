"""The Poisson loss with a log link: mu - y - y log(mu / y), for mu = exp(predictor)."""

import numpy as np

from fastreg._loss.loops import LossLoops
from fastreg._loss.loss import CompiledRows, Evaluation, Loss, RowLoss, log_of_mean
from fastreg._loss.margins import Margins, SignedMargins
from fastreg._loss.poisson_loops import PoissonLoops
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

    def loops_for(self, y: Floats, weights: Floats) -> LossLoops:
        return PoissonLoops(y, weights)


class PoissonRows(CompiledRows):
    def __init__(self, y: Floats, weights: Floats) -> None:
        super().__init__(y, weights, PoissonLoops(y[0], weights))
        self.magnitude = float(y[0] @ weights)

    def margins(self, at: Evaluation) -> Margins:
        """No predictor may rise without end, and only that of a zero count may fall."""
        signs = np.vstack([np.full(self.y.shape, -1.0), np.sign(self.y)])
        return SignedMargins(signs, np.vstack([at.curvatures, self.y]))
