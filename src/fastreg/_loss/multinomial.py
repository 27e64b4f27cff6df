"""The multinomial loss: minus the log of the softmax probability of each row's own class.

y has a row of indicators for each class. A row's Hessian is diag(p) - p p', so the `curvatures` are
its probabilities p.
"""

import numpy as np
from scipy import special

from fastreg._loss.loss import Evaluation, Loss, RowLoss, log_of_mean, twice_pearson
from fastreg._loss.margins import ClassMargins, Margins
from fastreg._types import Floats


class Multinomial(Loss):
    has_classes = True
    may_lack_minimum = True

    def link(self, mean: Floats) -> Floats:
        return log_of_mean(mean)

    def mean(self, predictors: Floats) -> Floats:
        return special.softmax(predictors, axis=-2)

    def bind(self, y: Floats, weights: Floats) -> RowLoss:
        return MultinomialRows(y, weights)

    def free_coefficients(self, coef: Floats) -> Floats:
        return coef[:-1] - coef[-1]


class MultinomialRows(RowLoss):
    magnitude = 1.0

    def __init__(self, y: Floats, weights: Floats) -> None:
        super().__init__(y, weights)
        # The place of each row's own class, in a flattened array of predictors.
        self._own_places = y.argmax(axis=0) * y.shape[1] + np.arange(y.shape[1])

    def evaluate(self, predictors: Floats, residuals: Floats, curvatures: Floats) -> float:
        logs = np.subtract(predictors, predictors.max(axis=0), out=curvatures)
        own_logs = logs.take(self._own_places)
        probabilities = np.exp(logs, out=curvatures)
        totals = probabilities.sum(axis=0)
        probabilities /= totals
        np.subtract(self.y, probabilities, out=residuals)
        return float((np.log(totals) - own_logs) @ self.weights)

    def hessian_product(self, curvatures: Floats, changes: Floats) -> Floats:
        return curvatures * (changes - (curvatures * changes).sum(axis=0))

    def hessian_entries(self, curvatures: Floats, first: int, second: int) -> Floats:
        if first != second:
            return -curvatures[first] * curvatures[second]
        return curvatures[first] * np.delete(curvatures, first, axis=0).sum(axis=0)

    def mean_hessian(self, curvatures: Floats) -> Floats:
        # The rows of the Hessian sum to zero, which gives its diagonal without cancellation.
        products = (curvatures * self.weights) @ curvatures.T
        np.fill_diagonal(products, 0.0)
        return np.diag(products.sum(axis=1)) - products

    def damped(self, curvatures: Floats, damping: float) -> Floats:
        raised = super().damped(curvatures, damping)
        return raised / raised.sum(axis=0)

    def dual_curvature(self, at: Evaluation) -> float:
        return twice_pearson(at, self.weights)

    def margins(self, at: Evaluation) -> Margins:
        return ClassMargins(self.y, at.curvatures)
