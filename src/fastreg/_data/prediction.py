"""The linear predictors of a fitted model, on any kind of X."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted, validate_data

from fastreg._data.column_blocks import match_columns
from fastreg._data.frames import is_frame
from fastreg._data.hstack import as_lazy
from fastreg._data.lazy_matrix import LazyMatrix
from fastreg._data.new_frames import encoding_of, read_dummies, read_new_frame
from fastreg._data.reading import paired_in_memory
from fastreg._data.validation import (
    dense_coef,
    is_dask,
    is_plain,
    is_small_integers,
    read_features,
    read_weights,
    refuse_masked,
)
from fastreg._native.threads import blocks, own_threads
from fastreg._types import Data, Floats, Response

# This many values of a lazy X are made real at a time.
PREDICTED_VALUES = 2**20


def _unchanged(predictors: Floats) -> Floats:
    return predictors


def predict_linear(model: Any, X: Data, respond: Response = _unchanged) -> Any:
    """Return `respond(X @ coef_.T + intercept_)`, which is lazy if X is a Dask collection."""
    if not hasattr(model, "coef_"):
        check_is_fitted(model)
    if is_dask(X) and not encoding_of(model).levels:
        from fastreg._data.dask.prediction import predict_lazily

        return predict_lazily(model, X, respond)
    products = _products(model, X)
    if getattr(model.intercept_, "dtype", None) == np.float64:  # NumPy 1 would round it.
        products = products.astype(float, copy=False)
    return respond(products + model.intercept_)


def mean_terms(
    model: Any, X: Data, y: Data, weights: Data | None, terms: Callable[[Floats, Any], Floats]
) -> Floats:
    """Return the weighted mean of each row of `terms(predictors, y)`."""
    if is_dask(X):
        from fastreg._data.dask import prediction

        check_is_fitted(model)
        return prediction.mean_terms(model, X, y, weights, terms)
    y, weights = paired_in_memory(X, y, weights)
    predictors = predict_linear(model, X)
    refuse_masked(y=y)
    y = np.asarray(y)
    if len(y) != len(predictors):
        lengths = [len(predictors), len(y)]
        raise ValueError(f"Found input variables with inconsistent numbers of samples: {lengths}")
    return np.average(terms(predictors, y), axis=1, weights=read_weights(weights, len(y)))


def _products(model: Any, X: Data) -> Floats:
    coef = dense_coef(model)
    # An array needs no further checks if it has this width, and the model knows no names.
    width = None if hasattr(model, "feature_names_in_") else getattr(model, "n_features_in_", None)
    if encoding_of(model).levels and not is_frame(X):
        return read_dummies(model, X) @ coef.T
    if is_plain(X, 2) and X.shape[1] == width:
        with np.errstate(all="ignore"):  # BLAS sums faster than NumPy does.
            if not np.isfinite(np.add.reduce(X @ np.ones(X.shape[1], X.dtype))):
                assert_all_finite(X, input_name="X")
        return X @ coef.T
    if isinstance(X, LazyMatrix) or (is_small_integers(X) and X.shape[1] == width):
        return _products_of_used_columns(model, X)
    if is_frame(X) and hasattr(model, "_column_blocks"):  # The fit was to stacked frames or files.
        return _products_of_used_columns(model, X)
    if is_frame(X):
        return read_new_frame(model, X) @ coef.T
    refuse_masked(X=X)
    return validate_data(model, X, accept_sparse=("csr", "csc", "coo"), reset=False) @ coef.T


def _products_of_used_columns(model: Any, X: Data) -> Floats:
    X = as_lazy(X)
    read_features(X)  # This refuses a matrix without rows.
    coef = np.atleast_2d(dense_coef(model))
    features = np.flatnonzero(coef.any(axis=0))
    columns = match_columns(model, X, features)

    rows = np.arange(len(X))
    products = np.zeros((len(rows), len(coef)))
    with own_threads():
        for at in blocks(slice(0, len(features)), max(PREDICTED_VALUES // len(rows), 1)):
            products += columns.gather(rows, at).T @ coef[:, features[at]].T
    return products if model.coef_.ndim == 2 else products[:, 0]
