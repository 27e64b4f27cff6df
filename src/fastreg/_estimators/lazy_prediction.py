"""Predictions on a matrix that is never expanded."""

import numpy as np
from sklearn.base import BaseEstimator

from fastreg._data.column_blocks import match_columns
from fastreg._data.hstack import as_lazy
from fastreg._data.validation import read_features
from fastreg._native.threads import blocks, own_threads
from fastreg._types import Data, Floats

PREDICTED_VALUES = 2**20  # of a lazy X, made real at a time


def multiply_used_columns(model: BaseEstimator, X: Data) -> Floats:
    """X @ coef_.T, from only the columns in use."""
    X = as_lazy(X)
    read_features(X)  # for its refusal of a matrix without rows
    coef = np.atleast_2d(model.coef_)
    features = np.flatnonzero(coef.any(axis=0))
    columns = match_columns(model, X, features)

    rows = np.arange(len(X))
    products = np.zeros((len(rows), len(coef)))
    with own_threads():
        for at in blocks(slice(0, len(features)), max(PREDICTED_VALUES // len(rows), 1)):
            products += columns.gather(rows, at).T @ coef[:, features[at]].T
    return products if model.coef_.ndim == 2 else products[:, 0]
