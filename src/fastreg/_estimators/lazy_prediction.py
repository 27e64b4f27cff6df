"""Predictions on a matrix that is never expanded."""

import numpy as np
from sklearn.base import BaseEstimator

from fastreg._data.validation import read_features, storage_of
from fastreg._native.threads import blocks, own_threads
from fastreg._types import Data, Floats

PREDICTED_VALUES = 2**20  # of a lazy X, made real at a time


def multiply_used_columns(model: BaseEstimator, X: Data) -> Floats:
    """X @ coef_.T, from only the columns in use."""
    (matrix, names), known = read_features(X), getattr(model, "feature_names_in_", None)
    storage, coef = storage_of(matrix), np.atleast_2d(model.coef_)
    if storage.shape[1] != model.n_features_in_:
        raise ValueError(
            f"X has {storage.shape[1]} features, but {type(model).__name__} is expecting "
            f"{model.n_features_in_} features as input."
        )
    if names is not None and known is not None and (differs := names != known).any():
        j = int(differs.argmax())
        raise ValueError(
            f"The feature names should match those that were passed during fit: column {j} is "
            f"{names[j]!r}, and was {known[j]!r}."
        )
    features, rows = np.flatnonzero(coef.any(axis=0)), np.arange(storage.shape[0])
    products = np.zeros((len(rows), len(coef)))
    with own_threads():
        for at in blocks(slice(0, len(features)), max(PREDICTED_VALUES // len(rows), 1)):
            products += storage.gather(rows, features[at]).T @ coef[:, features[at]].T
    return products if model.coef_.ndim == 2 else products[:, 0]
