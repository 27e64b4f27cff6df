"""Reads a fitted estimator, and the data of its fit, as a problem for inference."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fastreg._data.encoding import widths_of
from fastreg._data.frame_columns import Column, declared_levels
from fastreg._data.frames import Frame, is_frame
from fastreg._data.levels import match_levels
from fastreg._data.new_frames import encoding_of
from fastreg._data.reading import paired_in_memory
from fastreg._data.row_groups import read_row_groups
from fastreg._data.survival import read_survival
from fastreg._data.validation import dense_coef, is_dask
from fastreg._design.schema import Level, Schema
from fastreg._estimators.base import LinearModel
from fastreg._estimators.cox import SurvivalMixin
from fastreg._estimators.feature_options import positions_by_name
from fastreg._estimators.pipelines import feature_names, last_step
from fastreg._estimators.polynomial_features import PolynomialFeatures
from fastreg._estimators.ridge_classifier import SignClassifier
from fastreg._estimators.robust import HuberRegressor, QuantileRegressor
from fastreg._inference.problem import FittedProblem
from fastreg._types import Data, Indices

USUAL_TOL = 1e-4  # This stands for the `tol` of a class that has none.


class TrainingData(NamedTuple):
    X: Data
    y: Data
    sample_weight: Data | None
    offset: Data | None
    strata: Data | None
    entry: Data | None


def without_searches(model: Any) -> Any:
    """Put its best model in the place of each search, around a pipeline or at the end of one."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        model = copy(model)
        model.steps = [*model.steps[:-1], (name, without_searches(last))]
        return model
    if hasattr(model, "best_estimator_"):
        return without_searches(model.best_estimator_)
    if hasattr(model, "estimator") and hasattr(model, "refit"):
        raise ValueError(
            f"This {type(model).__name__} holds no fitted model. Fit it first, with refit=True."
        )
    return model


def require_method(model: Any) -> None:
    """Refuse a model for which no valid method is offered."""
    if not isinstance(model, LinearModel):
        raise TypeError(
            "summary takes one of fastreg's models, or a pipeline or search that ends in one. Got "
            f"{type(model).__module__}.{type(model).__name__}."
        )
    check_is_fitted(model)
    reason = None
    if isinstance(model, SignClassifier):
        reason = "it has no likelihood. Use LogisticRegression."
    elif isinstance(model, HuberRegressor | QuantileRegressor):
        reason = "its errors depend on the density of the noise. Use a bootstrap."
    elif getattr(model, "gamma_", 1.0) < 1:
        reason = "a relaxed fit is a refit on selected features. Fit with relax=False."
    elif not getattr(model, "refit", True):
        reason = "it is a mean of fits to folds. Fit with refit=True."
    elif getattr(model, "_is_one_vs_rest", False):
        reason = "liblinear fitted each class against the rest. Use solver='auto'."
    if reason:
        raise ValueError(f"No valid interval is offered for this {type(model).__name__}: {reason}")


def read_problem(model: Any, data: TrainingData, target: int | None) -> FittedProblem:
    X, y, sample_weight, offset, strata, entry = data
    stored = np.atleast_2d(dense_coef(model))
    intercept = np.broadcast_to(model.intercept_, len(stored)).astype(float)
    outputs = slice(None)
    if len(stored) > 1 and not hasattr(model, "classes_"):
        if target is None or target >= len(stored):
            raise ValueError(
                f"The model has {len(stored)} targets. Choose one, from target=0 to "
                f"target={len(stored) - 1}."
            )
        outputs = slice(target, target + 1)
        y, offset = (_column_of(values, target) for values in (y, offset))
    elif target:
        raise ValueError(f"target={target} is for a model of several targets. This one has one.")
    if isinstance(model, SurvivalMixin):
        y, sample_weight = paired_in_memory(X, y, sample_weight)
        y = read_survival(y, strata, entry)
    elif strata is not None or entry is not None:
        raise ValueError(f"strata and entry are for Cox's model, not {type(model).__name__}.")
    if offset is None and hasattr(model, "_has_offset"):
        raise ValueError("The model was fitted with an offset. Give summary the same offset=.")
    source = model._training_source(X, y, sample_weight, offset)
    _require_same_columns(model, source.schema)
    if source.schema.n_targets != len(intercept[outputs]):
        raise ValueError(f"y has {source.schema.n_targets} columns, but the fit's y had one.")
    objective, alpha = model._fitted_model(source, target or 0)
    is_liblinear = getattr(model, "solver", None) == "liblinear"
    return FittedProblem(
        source,
        objective,
        alpha,
        stored.astype(float),
        outputs,
        intercept[outputs],
        has_intercept=bool(model.fit_intercept),
        is_intercept_free=not (is_liblinear and alpha > 0),
        tol=getattr(model, "tol", USUAL_TOL),
        epsilon=float(np.finfo(stored.dtype).eps),
        categories=_categories(model, X),
    )


def read_clusters(clusters: Data, X: Data, source: Any) -> Indices:
    """Return the number of each row's cluster."""
    clusters = paired_in_memory(X, clusters)[0]
    if np.shape(clusters)[1:] not in ((), (1,)):
        raise ValueError("clusters must be one column. Clustering in two ways is not offered.")
    data = source.rows
    n_rows = sum(source.count_rows()) if data is None else data.sample.n_rows
    codes = read_row_groups(clusters, n_rows, "clusters")[0]
    if not np.ptp(codes if data is None else codes[data.sample.rows]):
        raise ValueError("All rows are in one cluster. Clustered errors need at least two.")
    return codes


def read_features(given: Any, outer: Any, schema: Schema) -> Indices:
    """Read names, positions or a mask. The name of a category stands for all its levels."""
    n_features = schema.n_features
    if given is None:
        return np.arange(n_features)
    entries: list[Any] = [given] if isinstance(given, str | Integral) else list(given)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != n_features:
            raise ValueError(
                f"features is a mask of {len(entries)} entries, but the model has {n_features}."
            )
        return np.flatnonzero(entries)
    locate: Any = None
    if any(isinstance(entry, str) for entry in entries):
        locate = _locator(outer, schema)
    features = []
    for entry in entries:
        found = None
        if isinstance(entry, str):
            found = locate(entry)
        elif isinstance(entry, Integral) and 0 <= int(entry) < n_features:
            found = [int(entry)]
        if not found:
            raise ValueError(
                f"features has {entry!r}, which is not the name or the position of any of the "
                f"model's {n_features} features."
            )
        features += found
    return np.array(list(dict.fromkeys(features)), np.intp)


def _locator(outer: Any, schema: Schema) -> Callable[[str], list[int] | None]:
    """Return a function that finds features by the names that the table gives them."""
    if schema.locate is None:
        model = last_step(outer)
        names = feature_names(outer, np.arange(schema.n_features), schema.namer)
        places: dict[Any, Any] = positions_by_name(names)
        if hasattr(model, "feature_names_in_"):
            for column, levels in _levels_by_column(model).items():
                places[model.feature_names_in_[column]] = levels.tolist()
        return places.get
    if isinstance(outer, Pipeline) and len(outer) > 2 and isinstance(outer[-2], PolynomialFeatures):
        with suppress(AttributeError):  # Some step may not name its output.
            return partial(outer[-2]._terms().locate, columns=outer[:-2].get_feature_names_out())
    return schema.locate


def _column_of(values: Data | None, target: int) -> Data | None:
    if values is None or np.isscalar(values):
        return values
    if not (is_dask(values) or hasattr(values, "iloc")):
        values = np.asarray(values)
    if values.ndim != 2 or values.shape[1] <= target:
        raise ValueError("y and any offset need a column for each target, as in the fit.")
    return getattr(values, "iloc", values)[:, target]


def _levels_by_column(model: Any) -> dict[int, Indices]:
    encoding = encoding_of(model)
    if not encoding.levels:
        return {}
    ends = np.cumsum(widths_of(encoding, model.n_features_in_))
    levels = sorted(encoding.levels.items())
    return {j: np.arange(ends[j] - len(each), ends[j]) for j, each in levels}


def _categories(model: Any, X: Data) -> list[Indices]:
    """Return the features of each category, in the order in which they serve as its reference."""
    by_column = _levels_by_column(model)
    columns = Frame(X).columns() if by_column and is_frame(X) else None
    levels = encoding_of(model).levels
    return [
        features[_order_of_levels(levels[j], None if columns is None else columns[j])]
        for j, features in by_column.items()
    ]


def _order_of_levels(levels: list[Level], column: Column | None) -> list[int]:
    """Order levels as their column declares, or else numbers by value and text by name.

    The level of missing values comes last.
    """
    declared = [] if column is None else match_levels(declared_levels(column), levels, column.name)
    ranks = {place: rank for rank, place in enumerate(declared)}

    def key(place: int) -> tuple[bool, int, float]:
        level = levels[place]
        value = float(level) if isinstance(level, Real) else np.inf
        return level is None, ranks.get(place, len(ranks)), value

    return sorted(range(len(levels)), key=key)


def _require_same_columns(model: Any, schema: Schema) -> None:
    count, names = schema.input_columns()
    fitted_names = getattr(model, "feature_names_in_", None)
    levels = {} if schema.frame is None else schema.frame.encoding.levels
    difference = None
    if count != model.n_features_in_:
        difference = f"it has {count} columns, and that had {model.n_features_in_}"
    elif names is not None and fitted_names is not None and list(names) != list(fitted_names):
        difference = "its columns have other names, or another order"
    elif schema.n_features != model.coef_.shape[-1] or (
        list(map(len, levels.values())) != list(map(len, encoding_of(model).levels.values()))
    ):
        difference = "its categories have other levels"
    if difference:
        raise ValueError(f"X is not the X of the fit: {difference}.")
