"""Which way each row's predictors may go without end, and its loss never rise.

A margin is a linear function of a row's predictors that must not fall along such a way. Minus the
gradient of the row's loss is a sum of the slopes of its margins, with multipliers that are positive
at every finite point. Arrays have a row for each margin or predictor, and a column for each row
of X.
"""

from abc import ABC, abstractmethod

import numpy as np

from fastreg._types import Floats, Indices


class Margins(ABC):
    n_free: int  # The number of free predictors. Others can be held at zero, with the same margins.
    multipliers: Floats

    @abstractmethod
    def of(self, predictors: Floats) -> Floats:
        """Return the margins, given the free predictors."""

    @abstractmethod
    def summed_slopes(self, multipliers: Floats) -> Floats:
        """Apply the transpose of `of`: add up each row's slopes with these multipliers."""

    @abstractmethod
    def summed_products(self, weights: Floats, first: int, second: int) -> Floats:
        """Return each row's weighted sum, over its margins, of the product of two slopes."""

    @abstractmethod
    def slopes(self, margins: Indices, rows: Indices) -> Floats:
        """Return the slopes of one margin of each of these rows, with a column per predictor."""


class SignedMargins(Margins):
    """Each margin is the only predictor times 1 or -1, or times 0 in a row that lacks it."""

    n_free = 1

    def __init__(self, signs: Floats, multipliers: Floats) -> None:
        self._signs = signs
        self.multipliers = multipliers

    def of(self, predictors: Floats) -> Floats:
        return self._signs * predictors

    def summed_slopes(self, multipliers: Floats) -> Floats:
        return (self._signs * multipliers).sum(axis=0, keepdims=True)

    def summed_products(self, weights: Floats, first: int, second: int) -> Floats:
        return (self._signs**2 * weights).sum(axis=0)

    def slopes(self, margins: Indices, rows: Indices) -> Floats:
        return self._signs[margins, rows, None]


class ClassMargins(Margins):
    """Margin k is the lead of a row's own class over class k. The last class is held at zero."""

    def __init__(self, indicators: Floats, probabilities: Floats) -> None:
        self._indicators = indicators
        self.n_free = len(indicators) - 1
        self.multipliers = probabilities * (1 - indicators)

    def of(self, predictors: Floats) -> Floats:
        predictors = np.vstack([predictors, np.zeros(predictors.shape[1])])
        return (self._indicators * predictors).sum(axis=0) - predictors

    def summed_slopes(self, multipliers: Floats) -> Floats:
        return (self._indicators * multipliers.sum(axis=0) - multipliers)[:-1]

    def summed_products(self, weights: Floats, first: int, second: int) -> Floats:
        own = self._indicators
        if first != second:
            return -(own[first] * weights[second] + own[second] * weights[first])
        return np.where(own[first], np.delete(weights, first, axis=0).sum(axis=0), weights[first])

    def slopes(self, margins: Indices, rows: Indices) -> Floats:
        return (self._indicators[:, rows].T - np.eye(len(self._indicators))[margins])[:, :-1]
