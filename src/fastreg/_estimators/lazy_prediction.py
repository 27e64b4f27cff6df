"""Predictions on a matrix that is never expanded."""

import numpy as np
from sklearn.base import BaseEstimator

from fastreg._data.column_blocks import match_columns, plain_blocks
from fastreg._data.lazy_matrix import LazyMatrix
from fastreg._data.validation import read_features, storage_of
from fastreg._native.threads import blocks, own_threads
from fastreg._types import Data, Floats

PREDICTED_VALUES = 2**20  # of a lazy X, made real at a time


def multiply_used_columns(model: BaseEstimator, X: Data) -> Floats:
    """X @ coef_.T, from only the columns in use."""
    matrix, _ = read_features(X)
    if not isinstance(X, LazyMatrix):
        X = LazyMatrix(storage_of(matrix))
    fitted = getattr(model, "_column_blocks", None)
    if fitted is None:
        fitted = plain_blocks(model.n_features_in_, getattr(model, "feature_names_in_", None))
    coef = np.atleast_2d(model.coef_)
    features = np.flatnonzero(coef.any(axis=0))
    columns = match_columns(X, fitted, features, type(model).__name__)

    rows = np.arange(len(X))
    products = np.zeros((len(rows), len(coef)))
    with own_threads():
        for at in blocks(slice(0, len(features)), max(PREDICTED_VALUES // len(rows), 1)):
            products += columns.gather(rows, at).T @ coef[:, features[at]].T
    return products if model.coef_.ndim == 2 else products[:, 0]
