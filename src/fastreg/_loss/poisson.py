"""The Poisson loss with a log link: mu - y - y log(mu / y), for mu = exp(predictor)."""

import numpy as np
from scipy import special

from fastreg._loss.loops import LossLoops
from fastreg._loss.loss import CompiledRows, Evaluation, Family, RowLoss, log_of_mean
from fastreg._loss.margins import Margins, SignedMargins
from fastreg._loss.poisson_loops import PoissonLoops
from fastreg._loss.saturated import Fixed, LogLikelihood, Weights
from fastreg._types import Floats


class Poisson(Family):
    may_lack_minimum = True
    ratio_name = "rate ratio"

    def link(self, mean: Floats) -> Floats:
        return log_of_mean(mean)

    def mean(self, predictors: Floats) -> Floats:
        return capped_exp(predictors)

    def check_targets(self, y: Floats) -> None:
        if y.min() < 0:
            raise ValueError(
                "Some value(s) of y are out of the valid range of the loss 'HalfPoissonLoss'. "
                f"Counts cannot be negative, but one is {y.min():g}."
            )

    def half_deviances(self, y: Floats, predictors: Floats) -> Floats:
        """This form does not cancel where mu is near y."""
        excess = self.mean(predictors) - y
        log_ratios = predictors - np.log(y, out=np.zeros(len(y)), where=y > 0)
        is_close = np.abs(excess) < y / 2
        log_ratios[is_close] = np.log1p(excess[is_close] / y[is_close])
        return excess - y * log_ratios

    def magnitude(self, mean: float) -> float:
        return mean

    def saturated(self, rows: RowLoss, weights: Weights) -> LogLikelihood:
        y = rows.y[0]
        terms = special.xlogy(y, y) - y - special.gammaln(y + 1)
        return Fixed(float(terms @ (weights.repeats * weights.precisions)))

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


def capped_exp(predictors: Floats) -> Floats:
    """Return exp(predictors), capped below overflow."""
    largest = np.floor(np.log(np.finfo(predictors.dtype).max))
    return np.exp(np.minimum(predictors, largest))
