"""The linear predictors of a fitted model, on any kind of X."""

from collections.abc import Callable
from math import isfinite
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from fastreg._data.column_blocks import match_columns
from fastreg._data.frames import Frame, is_frame
from fastreg._data.hstack import as_lazy
from fastreg._data.lazy_matrix import LazyMatrix
from fastreg._data.new_frames import encode_as_fitted, encoding_of, read_dummies
from fastreg._data.offsets import offset_for_prediction, read_offset
from fastreg._data.reading import paired_in_memory
from fastreg._data.validation import (
    dense_coef,
    is_dask,
    is_plain,
    is_plain_sparse,
    is_small_integers,
    read_features,
    read_weights,
    refuse_masked,
    refuse_sparse_tensor,
    unequal_lengths,
)
from fastreg._design.finite import ColumnLabels, require_finite
from fastreg._native.threads import blocks, own_threads
from fastreg._types import Data, Floats, Response

# This many values of a lazy X are made real at a time.
PREDICTED_VALUES = 2**20


def _unchanged(predictors: Floats) -> Floats:
    return predictors


def predict_linear(
    model: Any, X: Data, respond: Response = _unchanged, offset: Data | None = None
) -> Any:
    """Return `respond(X @ coef_.T + intercept_ + offset)`, which is lazy if X is on Dask."""
    if not hasattr(model, "coef_"):
        check_is_fitted(model)
    offset = offset_for_prediction(model, X, offset)
    if is_dask(X) and not encoding_of(model).levels:
        from fastreg._data.dask.prediction import predict_lazily

        return predict_lazily(model, X, respond)
    products = _products(model, X)
    if offset is not None:
        n_outputs = products.size // len(products)
        products = products + read_offset(offset, len(products), n_outputs).reshape(products.shape)
    if getattr(model.intercept_, "dtype", None) == np.float64:  # NumPy 1 would round it.
        products = products.astype(float, copy=False)
    if products.size > PREDICTED_VALUES:  # Fresh memory would cost more than the sum.
        products = np.asarray(products, np.result_type(products, model.intercept_))
        return respond(np.add(products, model.intercept_, out=products))
    return respond(products + model.intercept_)


def mean_terms(
    model: Any,
    X: Data,
    y: Data,
    weights: Data | None,
    terms: Callable[[Floats, Any], Floats],
    offset: Data | None = None,
) -> Floats:
    """Return the weighted mean of each row of `terms(predictors, y)`."""
    if is_dask(X):
        from fastreg._data.dask import prediction

        check_is_fitted(model)
        offset_for_prediction(model, X, offset)
        return prediction.mean_terms(model, X, y, weights, terms)
    y, weights = paired_in_memory(X, y, weights)
    predictors = predict_linear(model, X, offset=offset)
    refuse_masked(y=y)
    y = np.asarray(y)
    if len(y) != len(predictors):
        raise unequal_lengths([len(predictors), len(y)])
    return np.average(terms(predictors, y), axis=1, weights=read_weights(weights, len(y)))


def _products(model: Any, X: Data) -> Floats:
    coef = dense_coef(model)
    # An array needs no further checks if it has this width, and the model knows no names.
    width = None if hasattr(model, "feature_names_in_") else getattr(model, "n_features_in_", None)
    if encoding_of(model).levels and not is_frame(X):
        return read_dummies(model, X) @ coef.T
    if (is_plain(X, 2) or is_plain_sparse(X)) and X.shape[1] == width:
        return _finite_products(X, coef, labels=None)
    if isinstance(X, LazyMatrix) or (is_small_integers(X) and X.shape[1] == width):
        return _products_of_used_columns(model, X)
    if is_frame(X) and hasattr(model, "_column_blocks"):  # The fit was to stacked frames or files.
        return _products_of_used_columns(model, X)
    if is_frame(X):
        frame = Frame(X)
        return _finite_products(encode_as_fitted(model, frame), coef, frame.labels)
    refuse_masked(X=X)
    refuse_sparse_tensor(X)
    return validate_data(model, X, accept_sparse=("csr", "csc", "coo"), reset=False) @ coef.T


def _finite_products(X: Any, coef: Floats, labels: ColumnLabels) -> Floats:
    """Return X @ coef.T, or raise an error if X has NaN or infinity.

    Such a value spoils its row's products, so those show it without another pass. Only BLAS may
    skip a column whose coefficients are zero, and then the rows are summed too.
    """
    with np.errstate(invalid="ignore"):
        products = X @ coef.T
    with np.errstate(all="ignore"):
        total = np.add.reduce(products, axis=None)
        if type(X) is np.ndarray and not (coef if coef.ndim == 1 else coef.any(axis=0)).all():
            total += np.add.reduce(X @ np.ones(X.shape[1], X.dtype))
    if not isfinite(total):
        require_finite(X, labels)
    return products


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
