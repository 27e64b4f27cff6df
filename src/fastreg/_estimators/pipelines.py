"""The model at the end of a pipeline, and the names that the earlier steps give its features."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from fastreg._estimators.polynomial_features import PolynomialFeatures
from fastreg._types import Data, Indices, Namer, Names


def last_step(model: BaseEstimator) -> Any:
    while isinstance(model, Pipeline):
        model = model[-1]
    return model


def transformed(model: BaseEstimator, X: Data) -> Data:
    """Return X as the last step gets it."""
    while isinstance(model, Pipeline):
        if len(model) > 1:
            X = model[:-1].transform(X)
        model = model[-1]
    return X


def feature_names(outer: BaseEstimator, features: Indices, namer: Namer | None = None) -> list[str]:
    """Return the names that a pipeline's earlier steps make, or else the last step's own.

    A model remembers only the names in use of a lazy X, whose `namer` has the others.
    """
    model = last_step(outer)
    if hasattr(model, "feature_names_in_"):
        return model._names_of(features)
    if not hasattr(model, "_used_names"):
        names = _names_made(outer, None)
        if names is not None and len(names) == model.coef_.shape[-1]:
            return list(map(str, names[features]))
    elif (
        isinstance(outer, Pipeline) and len(outer) > 2 and isinstance(outer[-2], PolynomialFeatures)
    ):
        return outer[-2]._terms().names(features, _names_made(outer[:-1], None))
    return model._names_of(features) if namer is None else namer(features)


def _names_made(model: BaseEstimator, names: Names | None) -> Names | None:
    if not isinstance(model, Pipeline):
        return names
    if len(model) > 1:
        try:
            names = model[:-1].get_feature_names_out(names)
        except AttributeError:  # Some step does not name its output.
            return None
    return _names_made(model[-1], names)
