"""The default score of each kind of fitted model, on data in memory or on Dask."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted

from fastreg._data.outcomes import labels_for, read_counts
from fastreg._data.prediction import mean_terms
from fastreg._data.reading import paired_in_memory
from fastreg._data.validation import is_dask, refuse_masked
from fastreg._design.squared_errors import SquaredErrors
from fastreg._loss.poisson import Poisson
from fastreg._selection.quadratic_scores import QUADRATIC_SCORES
from fastreg._types import Data, Floats

# Counts are constant, and have no D², if their half-deviance is below this share of their mean.
CONSTANT_COUNTS = 1e-28
# Constant counts score 1 if the predictions' half-deviance is below this share, and otherwise 0.
EXACT_PREDICTIONS = 1e-14


def r2_of(model: Any, X: Data, y: Data, sample_weight: Data | None) -> float:
    if is_dask(X):
        from fastreg._data.dask.prediction import residual_squares

        check_is_fitted(model)
        errors = SquaredErrors(*residual_squares(model, X, y, sample_weight), y_unit=1.0)
        return float(QUADRATIC_SCORES["r2"](errors)[0])
    y, sample_weight = paired_in_memory(X, y, sample_weight)
    refuse_masked(y=y, sample_weight=sample_weight)
    return float(r2_score(y, model.predict(X), sample_weight=sample_weight))


def accuracy_of(model: Any, X: Data, y: Data, sample_weight: Data | None) -> float:
    check_is_fitted(model)
    if is_dask(X):
        return float(mean_terms(model, X, y, sample_weight, partial(_are_right, model.classes_))[0])
    y, sample_weight = paired_in_memory(X, y, sample_weight)
    return float(accuracy_score(y, model.predict(X), sample_weight=sample_weight))


def poisson_d2_of(model: Any, X: Data, y: Data, sample_weight: Data | None) -> float:
    deviance, mean = mean_terms(model, X, y, sample_weight, _deviances_and_counts)
    (null_deviance,) = mean_terms(model, X, y, sample_weight, partial(_null_deviances, mean))
    if null_deviance > CONSTANT_COUNTS * mean:
        return float(1 - deviance / null_deviance)
    return 1.0 if deviance <= EXACT_PREDICTIONS * mean else 0.0


def _are_right(classes: np.ndarray, predictors: Floats, y: np.ndarray) -> Floats:
    return (labels_for(classes, predictors) == y)[None].astype(float)


def _deviances_and_counts(predictors: Floats, y: np.ndarray) -> Floats:
    counts = _finite_counts(y)
    expected = Poisson().mean(predictors.astype(float))
    return np.array([_half_deviances(counts, expected, predictors), counts])


def _null_deviances(mean: float, predictors: Floats, y: np.ndarray) -> Floats:
    counts = _finite_counts(y)
    if not mean:
        return np.zeros((1, len(counts)))
    expected = np.full(len(counts), mean)
    return _half_deviances(counts, expected, np.log(expected))[None]


def _finite_counts(y: np.ndarray) -> Floats:
    counts = read_counts(y)[0].astype(float)
    assert_all_finite(counts, input_name="y")
    return counts


def _half_deviances(counts: Floats, expected: Floats, log_expected: Floats) -> Floats:
    """Return mu - y - y log(mu / y) for each row, without the cancellation where mu is near y."""
    excess = expected - counts
    log_ratios = log_expected - np.log(counts, out=np.zeros(len(counts)), where=counts > 0)
    is_close = np.abs(excess) < counts / 2
    log_ratios[is_close] = np.log1p(excess[is_close] / counts[is_close])
    return excess - counts * log_ratios
