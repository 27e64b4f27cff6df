"""Reads the options that are given per feature: as a number, an array or a dict by name."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import indexable

from fastreg._data.encoding import widths_of
from fastreg._data.source import Source
from fastreg._data.validation import take_rows
from fastreg._design.schema import Schema
from fastreg._penalty.spec import PenaltySpec
from fastreg._types import Bounds, Factors, Flags, Floats, Indices, PerFeature


class FeatureOptions(NamedTuple):
    penalty_factor: PerFeature
    bounds: Bounds
    positive: bool


def factors_on(given: Factors, source: Source, rows: Indices | None = None) -> PerFeature:
    """Return the factors. A function of X and y is called on these of the rows, or on all."""
    if not callable(given):
        return given
    if source.given is None or source.rows is None:
        raise ValueError(
            "A penalty_factor that is a function needs the rows in memory. With Moments or Dask, "
            "give its values."
        )
    if rows is None:  # The function gets copies here too, so that it cannot change the fit's data.
        rows = np.arange(source.rows.sample.n_rows)
    factors = given(*(take_rows(values, rows) for values in indexable(*source.given)))
    if factors is None:
        raise ValueError("The penalty_factor function returned None, and not the factors.")
    return factors


def read_factors(given: PerFeature, schema: Schema) -> Floats:
    """Return a factor for each feature, or one for them all. Infinity excludes a feature."""
    factors = _per_feature(given, 1.0, "penalty_factor", schema)
    if given is not None and not (factors >= 0).all():
        j = int(np.argmin(factors >= 0))
        raise ValueError(
            f"penalty_factor must be 0 or more, but is {factors[j]} for {_label(schema, j)}."
        )
    return factors


def read_penalty(
    penalty_type: type[PenaltySpec], schema: Schema, options: FeatureOptions, l1_ratio: float
) -> PenaltySpec:
    given_factors, bounds, positive = options
    given_lower, given_upper = (None, None) if bounds is None else bounds
    factors = read_factors(given_factors, schema)
    lower = _per_feature(given_lower, -np.inf, "The lower bound", schema)
    upper = _per_feature(given_upper, np.inf, "The upper bound", schema)

    def refuse(is_wrong: Flags, problem: str) -> None:
        if is_wrong.any():
            j = int(is_wrong.argmax())
            named = {"lower": lower, "upper": upper}
            details = {name: values[j % len(values)] for name, values in named.items()}
            raise ValueError(problem.format(feature=_label(schema, j), **details))

    if bounds is not None:
        refuse(
            ~(lower <= upper) | (lower == np.inf) | (upper == -np.inf),
            "The bounds of {feature} leave no value: lower is {lower} and upper is {upper}.",
        )
    if positive:
        refuse(upper < 0, "positive=True contradicts the upper bound {upper} of {feature}.")
        lower = np.maximum(lower, 0.0)
    if given_factors is not None:
        excluded = factors == np.inf
        refuse(
            excluded & ((lower > 0) | (upper < 0)),
            "penalty_factor excludes {feature}, but its bounds [{lower}, {upper}] do not allow 0.",
        )
        if excluded.any():
            factors = np.where(excluded, 1.0, factors)
            lower = np.where(excluded, 0.0, lower)
            upper = np.where(excluded, 0.0, upper)
    return penalty_type(l1_ratio=float(l1_ratio), factors=factors, lower=lower, upper=upper)


def _per_feature(given: PerFeature, default: float, option: str, schema: Schema) -> Floats:
    """Return a value for each feature, or a single one that holds for them all."""
    n_features = schema.n_features
    if given is None:
        return np.array([default])
    if _is_by_name(given, schema):
        return _by_name(given, default, option, schema)
    values = _numbers(given, option)
    if values.ndim == 0:
        return values.reshape(1)
    if schema.frame is not None and values.shape == (len(schema.frame.labels),):
        return values.repeat(widths_of(schema.frame.encoding, len(values)))
    if values.shape != (n_features,):
        size = f"{len(values)} entries" if values.ndim == 1 else f"shape {values.shape}"
        raise ValueError(
            f"{option} has {size}, but X has {n_features} features. "
            "Give one per column, or a dict by column name."
        )
    return values


def positions_by_name(names: Iterable[Hashable] | None) -> dict[Hashable, list[int]]:
    """Return every position of each name, since several columns may share one."""
    positions: dict[Hashable, list[int]] = {}
    for position, name in enumerate(() if names is None else names):
        positions.setdefault(name, []).append(position)
    return positions


def read_by_name(given: Any, option: str) -> dict[Hashable, Any]:
    """Return a dict or a Series as a dict. A Series may repeat a name only with the same value."""
    by_name: dict[Hashable, Any] = {}
    for name, value in given.items():
        if name in by_name and str(by_name[name]) != str(value):  # As text, NaN equals itself.
            raise ValueError(
                f"{option} gives {name!r} both {by_name[name]} and {value}. A name stands for all "
                "the columns that share it. To tell them apart, give one entry per column."
            )
        by_name[name] = value
    return by_name


def _is_by_name(given: Any, schema: Schema) -> bool:
    """Whether this is a dict, or a Series of names in another order than the columns'."""
    if isinstance(given, Mapping):
        return True
    names = schema.feature_names
    if not hasattr(given, "items") or (names is None and schema.locate is None):
        return False
    labels = [label for label, _ in given.items()]
    if names is not None and labels == names.tolist():
        return False
    return all(isinstance(label, str) for label in labels)


def _by_name(given: Any, default: float, option: str, schema: Schema) -> Floats:
    locate: Callable[[str], list[int] | None] | None = schema.locate
    if schema.feature_names is not None:
        locate = (positions_by_name(schema.feature_names) | _dummies_by_column(schema)).get
    if locate is None:
        raise ValueError(
            f"{option} is a dict by column name, but X has no column names. "
            "Pass a data frame with string column names, or give one entry per column."
        )
    values = np.full(schema.n_features, default)
    for name, value in read_by_name(given, option).items():
        positions = locate(name) if isinstance(name, str) else None
        if not positions:
            raise ValueError(f"{option} names {name!r}, which is not a column of X.")
        if value is not None:
            values[positions] = _numbers(value, f"{option} for {name!r}")
    return values


def _dummies_by_column(schema: Schema) -> dict[Hashable, list[int]]:
    """Return the features of each column of a frame that has categories, by the column's name."""
    if schema.frame is None or schema.frame.names is None or not schema.has_categories:
        return {}
    names = schema.frame.names
    return positions_by_name(names.repeat(widths_of(schema.frame.encoding, len(names))))


def _numbers(given: object, option: str) -> Floats:
    try:
        return np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{option} must hold numbers: {error}") from error


def _label(schema: Schema, feature: int) -> str:
    names = schema.feature_names
    return f"feature {feature}" if names is None else f"column {names[feature]!r}"
