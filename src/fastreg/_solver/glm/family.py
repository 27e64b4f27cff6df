"""Losses with a canonical link. Arrays have a row for each linear predictor.

Minus the derivative of such a loss is the residual y - mean, as for the squared one. Each loss is
half the deviance, so it is never negative. See McCullagh and Nelder (1989).
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.storage.storage import as_slice
from fastreg._solver.glm.margins import ClassMargins, Margins, SignedMargins
from fastreg._solver.glm.pointwise import log_odds_against, settle_odds
from fastreg._types import Floats

ABSENT = 1e-15  # stands in for a mean of zero, whose link is infinite
LARGEST_LOG = 700.0  # exp overflows soon after


class Fit(NamedTuple):
    loss: float  # the weighted mean
    residuals: Floats
    variances: Floats  # for several classes their probabilities, which give the covariances


class Family(ABC):
    """Bound to some rows, whose weights sum to one."""

    has_classes = True
    size = 0.0  # of the terms that cancel in the loss

    def __init__(self, y: Floats, weights: Floats) -> None:
        self.y, self.weights = y, weights

    @classmethod
    def on(cls, data: Dataset) -> Self:
        rows = data.targets[as_slice(data.sample.rows)]
        return cls(np.multiply(rows.T, data.y_unit, order="C"), data.sample.weights)

    @staticmethod
    @abstractmethod
    def link(mean: Floats) -> Floats:
        """The constant predictors that give this mean."""

    @abstractmethod
    def fit(self, predictors: Floats) -> Fit: ...

    @abstractmethod
    def margins(self, fit: Fit) -> Margins:
        """Which way each row's predictors may go without end, with the multipliers at this fit."""

    @staticmethod
    def free_coefficients(coef: Floats) -> Floats:
        """The same model, in terms of the predictors that `margins` leaves free."""
        return coef

    def covary(self, variances: Floats, changes: Floats) -> Floats:
        """What small changes of the predictors do to the means."""
        return variances * changes

    def covariance(self, variances: Floats, first: int, second: int) -> Floats:
        """Of two classes, in each row."""
        return variances[first]

    def mean_covariance(self, variances: Floats) -> Floats:
        return (variances @ self.weights)[None]

    def damped(self, variances: Floats, damping: float) -> Floats:
        """Each row gets the curvature of a barrier at its distance from the largest variance."""
        distances = np.log(np.maximum(variances / variances.max(), np.finfo(float).tiny))
        return variances + damping / (1 + distances**2)


class Binomial(Family):
    def __init__(self, y: Floats, weights: Floats) -> None:
        super().__init__(y, weights)
        self._signs = 2 * y[0] - 1

    @staticmethod
    def link(mean: Floats) -> Floats:
        return np.log(_present(mean) / _present(1 - mean))

    def fit(self, predictors: Floats) -> Fit:
        # The odds against the true class keep their digits at both ends.
        odds, beyond = log_odds_against(predictors, self._signs, self.weights, LARGEST_LOG)
        losses = np.log1p(np.exp(odds, out=odds))
        return Fit(beyond + settle_odds(odds, losses, self._signs, self.weights), odds, losses)

    def margins(self, fit: Fit) -> Margins:
        return SignedMargins(self._signs[None], np.abs(fit.residuals))


class Multinomial(Family):
    """y has a row of indicators for each class."""

    size = 1.0

    def __init__(self, y: Floats, weights: Floats) -> None:
        super().__init__(y, weights)
        self._true = y.argmax(axis=0) * y.shape[1] + np.arange(y.shape[1])

    @staticmethod
    def link(mean: Floats) -> Floats:
        return np.log(_present(mean))

    def fit(self, predictors: Floats) -> Fit:
        logs = predictors - predictors.max(axis=0)
        true = logs.take(self._true)
        probabilities = np.exp(logs, out=logs)
        probabilities /= (totals := probabilities.sum(axis=0))
        loss = float((np.log(totals) - true) @ self.weights)
        return Fit(loss, self.y - probabilities, probabilities)

    def margins(self, fit: Fit) -> Margins:
        return ClassMargins(self.y, fit.variances)

    @staticmethod
    def free_coefficients(coef: Floats) -> Floats:
        return coef[:-1] - coef[-1]

    def covary(self, variances: Floats, changes: Floats) -> Floats:
        return variances * (changes - np.einsum("ij,ij->j", variances, changes))

    def covariance(self, variances: Floats, first: int, second: int) -> Floats:
        if first != second:
            return -variances[first] * variances[second]
        return variances[first] * np.delete(variances, first, axis=0).sum(axis=0)

    def mean_covariance(self, variances: Floats) -> Floats:
        products = (variances * self.weights) @ variances.T
        np.fill_diagonal(products, 0.0)  # its rows sum to zero, which does not cancel
        return np.diag(products.sum(axis=1)) - products

    def damped(self, variances: Floats, damping: float) -> Floats:
        more = super().damped(variances, damping)
        return more / more.sum(axis=0)


class Poisson(Family):
    has_classes = False

    def __init__(self, y: Floats, weights: Floats) -> None:
        super().__init__(y, weights)
        self._weighted, self._logs = y[0] * weights, np.log(np.where(y[0] > 0, y[0], 1.0))
        self.size = float(self._weighted.sum())

    @staticmethod
    def link(mean: Floats) -> Floats:
        return np.log(_present(mean))

    def fit(self, predictors: Floats) -> Fit:
        is_huge = predictors.max() > LARGEST_LOG
        means = np.exp(np.minimum(predictors, LARGEST_LOG) if is_huge else predictors)
        residuals = self.y - means
        loss = (self._logs - predictors[0]) @ self._weighted - residuals[0] @ self.weights
        return Fit(np.inf if is_huge else max(float(loss), 0.0), residuals, means)

    def margins(self, fit: Fit) -> Margins:
        """No predictor may rise without end, and only that of a zero count may fall."""
        signs = np.vstack([np.full(self.y.shape, -1.0), np.sign(self.y)])
        return SignedMargins(signs, np.vstack([fit.variances, self.y]))


def _present(mean: Floats) -> Floats:
    return np.where(mean > 0, mean, ABSENT)
