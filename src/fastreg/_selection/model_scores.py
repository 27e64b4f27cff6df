"""The default score of each kind of fitted model, on data in memory or on Dask."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted

from fastreg._data.datasets import read_dataset
from fastreg._data.offsets import offset_for_prediction, read_offset
from fastreg._data.outcomes import labels_for, read_amounts
from fastreg._data.prediction import mean_terms
from fastreg._data.reading import paired_in_memory
from fastreg._data.validation import is_dask, refuse_masked
from fastreg._design.squared_errors import SquaredErrors
from fastreg._loss.loss import Family
from fastreg._selection.quadratic_scores import QUADRATIC_SCORES
from fastreg._types import Data, Floats

# Amounts are constant, and have no D², if their loss is below this share of its magnitude.
CONSTANT_AMOUNTS = 1e-28
# Constant amounts score 1 if the predictions' loss is below this share, and otherwise 0.
EXACT_PREDICTIONS = 1e-14


def r2_of(model: Any, X: Data, y: Data, sample_weight: Data | None, offset: Data | None) -> float:
    if is_dask(X):
        from fastreg._data.dask.prediction import residual_squares

        check_is_fitted(model)
        offset_for_prediction(model, X, offset)
        errors = SquaredErrors(*residual_squares(model, X, y, sample_weight), y_unit=1.0)
        return float(QUADRATIC_SCORES["r2"](errors)[0])
    y, sample_weight = paired_in_memory(X, y, sample_weight)
    refuse_masked(y=y, sample_weight=sample_weight)
    return float(r2_score(y, predictions_of(model, X, offset), sample_weight=sample_weight))


def accuracy_of(
    model: Any, X: Data, y: Data, sample_weight: Data | None, offset: Data | None
) -> float:
    check_is_fitted(model)
    if is_dask(X):
        are_right = partial(_are_right, model.classes_)
        return float(mean_terms(model, X, y, sample_weight, are_right, offset)[0])
    return accuracy_in_memory(model, X, y, sample_weight, offset)


def accuracy_in_memory(
    model: Any, X: Data, y: Data, sample_weight: Data | None, offset: Data | None
) -> float:
    y, sample_weight = paired_in_memory(X, y, sample_weight)
    return float(accuracy_score(y, predictions_of(model, X, offset), sample_weight=sample_weight))


def predictions_of(model: Any, X: Data, offset: Data | None) -> Any:
    """The `predict` of a user's subclass need not take an offset, if it is given none."""
    return model.predict(X) if offset is None else model.predict(X, offset=offset)


def d2_of(
    model: Any, loss: Family, X: Data, y: Data, sample_weight: Data | None, offset: Data | None
) -> float:
    """Return the share of the null deviance that is explained. The null model keeps the offset."""
    terms = partial(_deviances_and_amounts, loss)
    deviance, mean = mean_terms(model, X, y, sample_weight, terms, offset)
    offset = offset_for_prediction(model, X, offset)
    if offset is None:
        null_terms = partial(_null_deviances, loss, mean)
        (null_deviance,) = mean_terms(model, X, y, sample_weight, null_terms)
    else:
        null_deviance = _null_deviance_beside(offset, loss, *paired_in_memory(X, y, sample_weight))
    size = loss.magnitude(mean)
    if null_deviance > CONSTANT_AMOUNTS * size:
        return float(1 - deviance / null_deviance)
    return 1.0 if deviance <= EXACT_PREDICTIONS * size else 0.0


def _are_right(classes: np.ndarray, predictors: Floats, y: np.ndarray) -> Floats:
    return (labels_for(classes, predictors) == y)[None].astype(float)


def _deviances_and_amounts(loss: Family, predictors: Floats, y: np.ndarray) -> Floats:
    amounts = _finite_amounts(loss, y)
    return np.array([loss.half_deviances(amounts, predictors.astype(float)), amounts])


def _null_deviances(loss: Family, mean: float, predictors: Floats, y: np.ndarray) -> Floats:
    amounts = _finite_amounts(loss, y)
    if not (mean or amounts.any()):
        return np.zeros((1, len(amounts)))
    constant = np.full(len(amounts), loss.link(np.array([mean])))
    return loss.half_deviances(amounts, constant)[None]


def _null_deviance_beside(offset: Data, loss: Family, y: Data, sample_weight: Data | None) -> float:
    amounts = _finite_amounts(loss, y)
    no_features = np.zeros((len(amounts), 1))
    data = read_dataset(no_features, amounts, sample_weight)
    data = replace(data, offset=read_offset(offset, len(amounts), 1))
    intercept = loss.null_intercept(data.centred_targets()[0] * data.y_unit, data)
    return loss.on(data).at(np.full((1, len(data.sample.rows)), intercept)).value


def _finite_amounts(loss: Family, y: Data) -> Floats:
    amounts = read_amounts(loss.check_targets, y)[0].astype(float)
    assert_all_finite(amounts, input_name="y")
    return amounts
