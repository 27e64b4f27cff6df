"""The multinomial loss: minus the log of the softmax probability of each row's own class.

y has a row of indicators for each class. A row's Hessian is diag(p) - p p', so the `curvatures` are
its probabilities p.
"""

import numpy as np
from scipy import special

from fastreg._design.dataset import Dataset
from fastreg._loss.block_loss import BlockLoss
from fastreg._loss.loss import Evaluation, Loss, RowLoss, log_of_mean, twice_pearson
from fastreg._loss.margins import ClassMargins, Margins
from fastreg._loss.softmax_loops import finish_gradient, subtract_row_maxima
from fastreg._types import Floats, Indices

# By the bytes in a value: the log of the least probability that stays clear of subnormal numbers.
LEAST_LOGS = {4: -50.0, 8: -500.0}


class Multinomial(Loss):
    has_classes = True
    may_lack_minimum = True

    def link(self, mean: Floats) -> Floats:
        return log_of_mean(mean)

    def mean(self, predictors: Floats) -> Floats:
        return special.softmax(predictors, axis=-2)

    def bind(self, y: Floats, weights: Floats) -> RowLoss:
        return MultinomialRows(y, weights)

    def in_blocks(self, data: Dataset, weights: Floats) -> BlockLoss:
        return MultinomialBlocks(data.targets.argmax(axis=1)[data.sample.rows], weights)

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


class MultinomialBlocks(BlockLoss):
    def __init__(self, classes: Indices, weights: Floats) -> None:
        self._classes = classes
        self._weights = weights

    def to_gradient(
        self, at: slice, products: Floats, intercepts: Floats, curvatures: Floats
    ) -> float:
        least_log = LEAST_LOGS[products.itemsize]
        classes = self._classes[at]
        weights = self._weights[at]
        excess = subtract_row_maxima(products, intercepts, least_log, classes, weights)
        np.exp(products, out=products)
        return float(excess + finish_gradient(products, classes, weights, curvatures))

    def mean_hessian(self, predictors: Floats, shares: Floats, in_full: bool) -> Floats:
        probabilities = softmax(predictors.astype(float), LEAST_LOGS[4])
        variances = probabilities * (1 - probabilities)
        factors = shares / np.maximum(variances.sum(axis=1), 1e-12)
        if not in_full:
            return factors @ variances
        products = (probabilities * factors[:, None]).T @ probabilities
        np.fill_diagonal(products, 0.0)
        return np.diag(products.sum(axis=1)) - products

    def to_variances(self, at: slice, products: Floats, intercepts: Floats) -> None:
        products += intercepts
        probabilities = softmax(products, LEAST_LOGS[4])
        weights = self._weights[at, None].astype(products.dtype)
        np.multiply(probabilities * weights, 1 - probabilities, out=products)

    def row_hessians(self, predictors: Floats) -> Floats:
        probabilities = softmax(predictors, LEAST_LOGS[4])
        n_classes = probabilities.shape[1]
        return probabilities[:, :, None] * (np.eye(n_classes) - probabilities[:, None, :])


def softmax(predictors: Floats, least_log: float = -np.inf) -> Floats:
    """Return the probabilities for a row of predictors per sample, which may be overwritten."""
    logits = np.ascontiguousarray(predictors)
    ones = np.ones(logits.shape[1], logits.dtype)
    subtract_row_maxima(logits, 0 * ones, least_log)
    np.exp(logits, out=logits)
    logits /= (logits @ ones)[:, None]
    return logits
