"""Reads one column of a frame: as numbers, as a count of some unit of time, or as plain values."""

from collections.abc import Hashable
from datetime import time
from numbers import Number
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from fastreg._design.schema import TimeUnit, describe_unit
from fastreg._types import Flags, Floats

Column: TypeAlias = nw.Series[Any]

CATEGORY_TYPES = (nw.String, nw.Categorical, nw.Enum)
TIME_TYPES = (nw.Date, nw.Datetime, nw.Duration, nw.Time)
WIDER_THAN_NUMPY = (nw.Int128, nw.UInt128)
NANOSECONDS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
DURATIONS = "durations"
TIMES_OF_DAY = "times of day"


class ColumnError(ValueError, TypeError):
    """A column cannot be read. NumPy raises either type for that, so this is caught as either."""


def declared_levels(column: Column) -> list[Any]:
    """Return the levels in the order that the column's type gives them, if it gives one."""
    if isinstance(column.dtype, nw.Enum):
        return list(column.dtype.categories)
    if column.dtype == nw.Categorical and column.implementation.is_pandas():
        return list(column.to_native().cat.categories)
    return []


def is_category(column: Column) -> bool:
    """Whether the column is categorical or text, or holds other objects than numbers."""
    if column.dtype in CATEGORY_TYPES:
        return True
    if column.dtype not in (nw.Object, nw.Unknown):
        return False
    values = column.drop_nulls().to_numpy()
    types = set(map(type, values)) if values.dtype == object else set()
    return any(each is bool or not issubclass(each, Number) for each in types)


def is_time(column: Column) -> bool:
    return column.dtype in TIME_TYPES


def read_numbers(column: Column, label: Hashable) -> Floats:
    """Return the column as floats, with NaN for missing values. Text must spell numbers."""
    dtype = column.dtype
    if dtype.is_float() or dtype == nw.Boolean:
        return column.cast(nw.Float64).to_numpy()
    if dtype.is_integer() and dtype not in WIDER_THAN_NUMPY and not column.null_count():
        return column.to_numpy().astype(float)  # Arrow would refuse to round long integers.
    is_missing, present = read_values(column)
    values = np.full(len(column), np.nan)
    try:
        values[~is_missing] = np.fromiter(map(float, present), float, len(present))
    except (TypeError, ValueError) as error:
        raise not_numbers(label, error) from None
    return values


def not_numbers(label: Hashable, error: Exception) -> ColumnError:
    return ColumnError(
        f"Column {label!r} does not hold numbers: {error}. Encode it first, or drop it. An "
        "estimator that is given the frame itself can take it among its categorical_features."
    )


def read_values(column: Column) -> tuple[Flags, list[Any]]:
    """Return a mask of the missing rows, and the other values as Python objects.

    The missing ones go first, because beside them pandas turns integers into floats.
    """
    native = column.to_native()
    arrow_type = getattr(native, "type", None) if column.implementation.is_pyarrow() else None
    if str(arrow_type) == "string_view":  # Arrow cannot filter these, or before 18 cast them.
        column = nw.new_series(column.name, native.to_pylist(), nw.String, backend="pyarrow")
    value_type: Any = getattr(arrow_type, "value_type", None)
    if getattr(value_type, "extension_name", "").startswith("pandas."):
        # Only pandas knows the meaning of the intervals and periods that it stores in Arrow.
        categories = native.combine_chunks()
        levels = value_type.to_pandas_dtype().__from_arrow__(categories.dictionary)
        codes = categories.indices
        return np.asarray(codes.is_null()), list(levels.take(codes.drop_null().to_numpy()))
    is_missing = column.is_null()
    return is_missing.to_numpy().astype(bool), column.filter(~is_missing).to_list()


def read_times(column: Column) -> tuple[Floats, TimeUnit]:
    """Return a column of times as counts of its own unit, and that unit.

    Dates count from 1970, in UTC if they have a time zone.
    """
    dtype = column.dtype
    if dtype == nw.Time:
        counts = [_since_midnight(value) for value in column.to_list()]
        return np.array(counts, float), (TIMES_OF_DAY, "ns")
    if dtype == nw.Duration:
        kind = DURATIONS
        base = "timedelta64"
    elif getattr(dtype, "time_zone", None) is None:
        kind = "dates"
        base = "datetime64"
    else:
        kind = "dates with a time zone"
        base = "datetime64"
    is_missing = column.is_null()
    present = column.filter(~is_missing).to_numpy()
    if present.dtype == object:  # as pandas gives some of Arrow's types
        present = present.astype(f"{base}[{getattr(dtype, 'time_unit', 'D')}]")
    values = np.full(len(column), np.nan)
    values[~is_missing.to_numpy().astype(bool)] = present.view(np.int64)
    return values, (kind, np.datetime_data(present.dtype)[0])


def unit_ratio(label: Hashable, given: TimeUnit | None, fitted: TimeUnit | None) -> float:
    """Return the factor that takes a column to its unit in the fit. None stands for numbers."""
    if given == fitted:
        return 1.0
    if given is None or fitted is None or given[0] != fitted[0]:
        raise ColumnError(
            f"Column {label!r} held {describe_unit(fitted)} in the fit, but not here"
            + ("" if given is None else f", where it holds {describe_unit(given)}")
            + ". Convert it to the type that it had."
        )
    return NANOSECONDS[given[1]] / NANOSECONDS[fitted[1]]


def _since_midnight(value: time | None) -> float:
    """Return the time of day in nanoseconds."""
    if not isinstance(value, time):
        return np.nan
    seconds = 3600 * value.hour + 60 * value.minute + value.second
    return 1e9 * seconds + 1e3 * value.microsecond
