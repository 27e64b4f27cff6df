"""Solutions, as seen from the test rows of a fold.

From the moments of the test rows, the squared error of slopes w is a quadratic form, which takes no
pass over X:

    var(y) - 2 w'cov(X, y) + w'cov(X) w + (the difference of the means of y - Xw)^2.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastreg._data.source import Fold
from fastreg._design.dataset import Dataset
from fastreg._design.sample import Sample
from fastreg._design.sparse_moments import SparseMomentDesign
from fastreg._loss.loss import Loss
from fastreg._native import cost
from fastreg._types import Floats, Indices


class HeldOutFit(ABC):
    """Some solutions on a fold's training rows, with what they predict for its test rows."""

    targets: slice  # The targets of the data that the solutions predict.

    @abstractmethod
    def predictors(self) -> Iterator[Floats]:
        """Yield the linear predictors by solution, target and row, a few solutions at a time.

        They leave out any offset.
        """

    @abstractmethod
    def squared_errors(self) -> Floats:
        """Return the mean squared errors by solution and target, in units of `y_unit` squared."""

    def deviances(self) -> Floats:
        """Return each solution's mean deviance, which for the squared loss is the squared error."""
        return self.squared_errors().mean(axis=1)


class ScaledCoefs(NamedTuple):
    """Solutions for centred, scaled columns. They predict the centred y, in units of `y_unit`."""

    features: Indices  # In increasing order, as a storage needs them.
    values: Floats  # (n_solutions, n_targets, len(features))
    x_mean: Floats  # The training means and scales of all the columns.
    x_scale: Floats

    def weighted_products(self, test: Dataset, values: Floats) -> Floats:
        """Multiply the test rows by some of the `values`, and each row by its weight's root."""
        n_solutions, n_targets, _ = values.shape
        flat = values.reshape(n_solutions * n_targets, -1)
        products = test.storage.project(
            test.sample, self.features, self.x_mean, 1 / self.x_scale, flat
        )
        return products.reshape(n_solutions, n_targets, -1)


@dataclass
class HeldOutLeastSquares(HeldOutFit):
    """Fits of the squared loss. Their errors come from moments wherever those are at hand."""

    fold: Fold
    coefs: ScaledCoefs
    y_mean: Floats  # The training mean of each target, or 0 without an intercept.
    fit_intercept: bool
    # Whether the columns are so nearly dependent that cross-products would spoil the errors.
    is_ill_conditioned: bool
    targets: slice
    # The sparse cross-products of the test rows, if the training rows are known by theirs.
    sparse_test: SparseMomentDesign | None = None

    def predictors(self) -> Iterator[Floats]:
        test = self.fold.test.rows
        assert test is not None
        y = test.targets[test.sample.rows, self.targets].T * test.y_unit
        for errors in self._weighted_errors(test):
            errors *= test.y_unit / test.sample.roots
            yield np.add(errors, y, out=errors)

    def squared_errors(self) -> Floats:
        return self._squared_errors

    @cached_property
    def _squared_errors(self) -> Floats:
        test = self.fold.test
        if self.sparse_test is not None:
            return self._from_sparse_moments(self.sparse_test)
        if test.rows and (self.is_ill_conditioned or not test.is_summarised):
            parts = [np.einsum("ijk,ijk->ij", e, e) for e in self._weighted_errors(test.rows)]
            return np.vstack(parts)
        return self._from_moments()

    def _weighted_errors(self, test: Dataset) -> Iterator[Floats]:
        """Yield (prediction - y) * sample.roots, a few solutions at a time."""
        sample = test.sample
        y = (test.targets[sample.rows, self.targets] - self.y_mean).T * sample.roots
        step = max(cost.MOST_RESIDUALS // y.size, 1)
        for first in range(0, len(self.coefs.values), step):
            fitted = self.coefs.weighted_products(test, self.coefs.values[first : first + step])
            yield np.subtract(fitted, y, out=fitted)

    def _from_moments(self) -> Floats:
        train = self.fold.train.moments()
        test = self.fold.test.moments(with_factor=self.is_ill_conditioned)
        features = self.coefs.features
        slopes = self.coefs.values / self.coefs.x_scale[features]
        n_solutions, n_targets, _ = slopes.shape
        flat = slopes.reshape(n_solutions * n_targets, -1)
        y = np.arange(test.n_features, len(test.unit))[self.targets]  # The places of the targets.
        if self.is_ill_conditioned:
            root = test.root().T
            residuals = root[y] - (flat @ root[features]).reshape(n_solutions, n_targets, -1)
            variances = np.einsum("ijk,ijk->ij", residuals, residuals)
        else:
            covariance = test.covariance[features]
            products = (flat @ covariance[:, features]).reshape(slopes.shape)
            products -= 2 * covariance[:, y].T
            variances = np.einsum("ijk,ijk->ij", slopes, products) + test.covariance[y, y]
        shift: Floats = test.mean
        if self.fit_intercept:
            shift = (test.origin - train.origin) + (test.offset - train.offset)
        return np.maximum(variances, 0.0) + (shift[y] - slopes @ shift[features]) ** 2

    def _from_sparse_moments(self, test: SparseMomentDesign) -> Floats:
        if self.targets.start is not None:
            test = test.task(self.targets.start)
        features = self.coefs.features
        slopes = self.coefs.values / self.coefs.x_scale[features]
        in_test_units = slopes * (test.x.scale[features] / test.y_scale)
        variances = test.squared_residuals(features, in_test_units) * test.y_scale**2
        means = test.y_mean - self.y_mean - slopes @ (test.x.mean - self.coefs.x_mean)[features]
        return variances + means**2


class HeldOutPredictors(HeldOutFit):
    """Fits of any loss, known by their linear predictors on the test rows."""

    targets = slice(None)

    def __init__(self, test: Dataset, loss: Loss, coefs: ScaledCoefs, intercepts: Floats) -> None:
        self._test = test
        self._loss = loss
        products = coefs.weighted_products(test, coefs.values * test.y_unit)
        self._predictors = products / test.sample.roots + intercepts[..., None]

    def predictors(self) -> Iterator[Floats]:
        yield self._predictors

    def squared_errors(self) -> Floats:
        test = self._test
        y = test.targets[test.sample.rows].T
        offset = 0.0 if test.offset is None else test.offset[test.sample.rows].T
        errors = self._loss.mean(self._predictors + offset) / test.y_unit - y
        return errors**2 @ test.sample.weights

    def deviances(self) -> Floats:
        loss = self._loss.on(self._test)
        return np.array([loss.deviance(predictors) for predictors in self._predictors])


class HeldOutCoupled(HeldOutPredictors):
    """Fits of a loss whose rows depend on each other, so that a few test rows have no loss alone.

    Their deviance is that of all the fold's rows, less that of its training rows (Verweij and van
    Houwelingen, 1993).
    """

    def __init__(self, train: Sample, test: Dataset, loss: Loss, coefs: ScaledCoefs) -> None:
        self._train = train
        weights = [each.spread(each.weights * each.total_weight) for each in (train, test.sample)]
        self._both = Sample.from_weights(weights[0] + weights[1])
        # Such a loss has no use for an intercept, so the mean training row gets a predictor of 0.
        intercepts = np.zeros(coefs.values.shape[:2])
        super().__init__(replace(test, sample=self._both), loss, coefs, intercepts)
        self._of_both = self._predictors
        self._test = test
        self._predictors = self._on(test.sample)

    def deviances(self) -> Floats:
        added = self._total_deviances(self._both) - self._total_deviances(self._train)
        return added / self._test.sample.total_weight

    def _total_deviances(self, sample: Sample) -> Floats:
        loss = self._loss.on(replace(self._test, sample=sample))
        return sample.total_weight * np.array([loss.deviance(each) for each in self._on(sample)])

    def _on(self, sample: Sample) -> Floats:
        return self._of_both.take(self._both.rows.searchsorted(sample.rows), axis=2)
