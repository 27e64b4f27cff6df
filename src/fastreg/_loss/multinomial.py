"""The multinomial loss: minus the log of the softmax probability of each row's own class.

y has a row of indicators for each class. A row's Hessian is diag(p) - p p', so the `curvatures` are
its probabilities p.
"""

import numpy as np
from scipy import special

from fastreg._design.dataset import Dataset
from fastreg._loss.loops import LossLoops
from fastreg._loss.loss import CompiledRows, Evaluation, Loss, RowLoss, log_of_mean
from fastreg._loss.margins import ClassMargins, Margins
from fastreg._loss.multinomial_loops import MultinomialLoops
from fastreg._loss.softmax_loops import subtract_row_maxima
from fastreg._types import Floats


class Multinomial(Loss):
    has_classes = True
    may_lack_minimum = True
    ratio_name = "odds ratio"

    def link(self, mean: Floats) -> Floats:
        return log_of_mean(mean)

    def mean(self, predictors: Floats) -> Floats:
        return special.softmax(predictors, axis=-2)

    def bind(self, y: Floats, weights: Floats) -> RowLoss:
        return MultinomialRows(y, weights)

    def _loops_on(self, data: Dataset, weights: Floats) -> LossLoops:
        classes = data.targets.argmax(axis=1)[data.sample.rows]
        return MultinomialLoops(classes, weights, data.targets.shape[1])

    def free_coefficients(self, coef: Floats) -> Floats:
        return coef[:-1] - coef[-1]


class MultinomialRows(CompiledRows):
    magnitude = 1.0

    def __init__(self, y: Floats, weights: Floats) -> None:
        super().__init__(y, weights, MultinomialLoops(y.argmax(axis=0), weights, len(y)))

    def hessian_entries(self, curvatures: Floats, first: int, second: int) -> Floats:
        if first != second:
            return -curvatures[first] * curvatures[second]
        return curvatures[first] * np.delete(curvatures, first, axis=0).sum(axis=0)

    def damped(self, curvatures: Floats, damping: float) -> Floats:
        raised = super().damped(curvatures, damping)
        return raised / raised.sum(axis=0)

    def margins(self, at: Evaluation) -> Margins:
        return ClassMargins(self.y, at.curvatures)


def softmax(predictors: Floats) -> Floats:
    """Return the probabilities for a row of predictors per sample, which may be overwritten."""
    logits = np.ascontiguousarray(predictors)
    subtract_row_maxima(logits)
    np.exp(logits, out=logits)
    logits /= (logits @ np.ones(logits.shape[1], logits.dtype))[:, None]
    return logits
