"""Turns a frame into a matrix: `read_frame` learns how, and `encode` does the same to later rows.

Dates and durations count their unit of time. A category, if the model takes those, becomes one
sparse dummy for each level.
"""

from collections.abc import Collection, Hashable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from fastreg._data.frame_columns import (
    Column,
    ColumnError,
    is_category,
    is_time,
    read_numbers,
    read_times,
    read_values,
    unit_ratio,
)
from fastreg._data.frames import Frame, is_frame
from fastreg._data.levels import UNKNOWN, learn_levels, match_levels, name_of
from fastreg._design.finite import require_finite
from fastreg._design.schema import Encoding, FrameColumns, Level, TimeUnit
from fastreg._types import Flags, Floats, Indices, Names

LONG_IN_FLOAT32 = 2**24  # from here on, several integers round to the same float32


class EncodedFrame(NamedTuple):
    """A frame that has been read. It can stand for X wherever a source is read."""

    values: Floats | sparse.sparray
    columns: FrameColumns

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def feature_names(self) -> Names | None:
        """One name for each column of the values."""
        labels, names, encoding = self.columns
        return dummy_names(encoding, len(labels), names) if encoding.levels else names


def read_frame(X: Any, categories: Collection[int] = ()) -> EncodedFrame | None:
    """Learn the encoding of a frame in memory, and apply it. Any other X gives None.

    The columns at the positions `categories` become dummies.
    """
    if isinstance(X, EncodedFrame):
        return X
    if not is_frame(X):
        return None
    frame = Frame(X)
    values = None if categories else _read_whole(frame)
    if values is None:
        values, encoding = _learn_by_column(frame, categories)
    else:
        encoding = Encoding(frame.library, {}, {})
    return EncodedFrame(values, FrameColumns(frame.labels, frame.names, encoding))


def encode(frame: Frame, encoding: Encoding) -> Floats | sparse.sparray:
    """Return the frame's values. It must have as many columns as the frame of the fit."""
    if not encoding.levels and not encoding.time_units:
        whole = _read_whole(frame)
        if whole is not None:
            return whole
    values = _empty_values(frame)
    for j, (column, label) in enumerate(zip(frame.columns(), frame.labels, strict=True)):
        if j in encoding.levels:
            values[:, j], _ = _read_codes(column, label, encoding.levels[j])
        else:
            values[:, j] = _read_in_unit(column, label, j, encoding.time_units)
    return with_dummies(values, encoding, frame.labels)


def widths_of(encoding: Encoding, n_columns: int) -> Indices:
    """Return the number of features that each column of the frame becomes."""
    widths = np.ones(n_columns, np.intp)
    for j, levels in encoding.levels.items():
        widths[j] = len(levels)
    return widths


def dummy_names(encoding: Encoding, n_columns: int, names: Names | None) -> Names:
    """Return the name of each feature: a column's own, or for a dummy one such as "town_Leeds"."""
    features = []
    for j in range(n_columns):
        name = f"x{j}" if names is None else names[j]
        if j in encoding.levels:
            features += [f"{name}_{name_of(level)}" for level in encoding.levels[j]]
        else:
            features.append(name)
    return np.array(features, object)


def refuse_categories(X: Any, taker: str) -> None:
    """Refuse a frame, in memory or on Dask, whose categories would be read as numbers."""
    if is_frame(X):
        frame = Frame(X)
        refused = compress(frame.labels, map(is_category, frame.columns()))
    elif nw.dependencies.is_dask_dataframe(X):
        refused = compress(X.columns, [dtype.kind in "OSU" for dtype in X.dtypes])
    else:
        return
    labels = list(refused)
    if labels:
        raise ValueError(
            f"Column {labels[0]!r} is categorical or text. {taker} must hold numbers: encode it "
            "first, or give a frame in memory to an estimator, with categorical_features."
        )


def _read_whole(frame: Frame) -> Floats | sparse.sparray | None:
    """Return the values of a frame of numbers that need not be read column by column."""
    values = frame.plain_values()
    if values is None and frame.labels and frame.is_sparse():
        form = {"dtype": (np.float64, np.float32), "ensure_all_finite": False}
        matrix = check_array(frame.native, accept_sparse=True, **form)
        require_finite(matrix, frame.labels)  # a fit sets empty columns aside, and their labels
        return matrix
    return None if values is None or not values.size else values


def _empty_values(frame: Frame) -> Floats:
    values = np.empty((len(frame.native), len(frame.labels)), order="F")
    if not values.size:
        check_array(values)  # This raises the error that callers know from arrays.
    return values


def _learn_by_column(
    frame: Frame, categories: Collection[int]
) -> tuple[Floats | sparse.sparray, Encoding]:
    values = _empty_values(frame)
    columns = frame.columns()
    time_units: dict[int, TimeUnit] = {}
    levels: dict[int, list[Level]] = {}
    for j, (column, label) in enumerate(zip(columns, frame.labels, strict=True)):
        if j in categories:
            values[:, j], levels[j] = _read_codes(column, label)
        elif is_time(column):
            values[:, j], time_units[j] = read_times(column)
        else:
            values[:, j] = read_numbers(column, label)
    if frame.library == "pandas" and 0 < len(time_units) < len(columns):
        # scikit-learn refuses these too, and users rely on that to notice a forgotten column.
        raise ColumnError(
            f"Column {frame.labels[min(time_units)]!r} holds dates or times. Turn them into "
            "numbers, or drop it."
        )
    encoding = Encoding(frame.library, time_units, levels)
    return with_dummies(values, encoding, frame.labels), encoding


def _read_in_unit(
    column: Column, label: Hashable, position: int, time_units: dict[int, TimeUnit] | None
) -> Floats:
    """Return a column that is no category, in the unit that it had in the fit if that is known."""
    fitted = None if time_units is None else time_units.get(position)
    if not is_time(column):
        return unit_ratio(label, None, fitted) * read_numbers(column, label)
    values, unit = read_times(column)
    return values if time_units is None else unit_ratio(label, unit, fitted) * values


def _read_codes(
    column: Column, label: Hashable, levels: list[Level] | None = None
) -> tuple[Indices, list[Level]]:
    is_missing, present = read_values(column)
    is_narrow = levels is not None and column.dtype == nw.Float32
    if is_narrow and any(abs(value or 0) >= LONG_IN_FLOAT32 for value in set(present)):
        raise ColumnError(
            f"Column {label!r} holds float32, which has too few digits for its codes. Read it as "
            "integers, such as Int64, or as text."
        )
    return to_codes(is_missing, present, label, levels)


def to_codes(
    is_missing: Flags, present: list[Any], label: Hashable, levels: list[Level] | None
) -> tuple[Indices, list[Level]]:
    """Return each row's position among the levels, and the levels, learnt if not given."""
    try:
        distinct = list(dict.fromkeys(present))
    except TypeError as error:
        raise ColumnError(f"Column {label!r} cannot be a category: {error}.") from None
    if is_missing.any() and None not in distinct:
        distinct.append(None)
    if levels is None:
        levels = learn_levels(distinct)
    code_of = dict(zip(distinct, match_levels(distinct, levels, label), strict=True))
    codes = np.full(len(is_missing), code_of.get(None, UNKNOWN))
    codes[~is_missing] = np.fromiter(map(code_of.__getitem__, present), np.intp, len(present))
    return codes, levels


def with_dummies(
    values: Floats, encoding: Encoding, labels: Sequence[Hashable]
) -> Floats | sparse.sparray:
    """Expand the columns that hold the codes of categories. An unknown level has no dummy."""
    if not encoding.levels:
        return values
    require_finite(values, labels)
    n_rows, n_columns = values.shape
    widths = widths_of(encoding, n_columns)
    features = np.tile(np.cumsum(widths) - widths, (n_rows, 1))
    for j in encoding.levels:
        is_known = values[:, j] != UNKNOWN
        features[is_known, j] += values[is_known, j].astype(np.intp)
        values[:, j] = is_known
    row_starts = np.arange(n_rows + 1) * n_columns
    matrix = sparse.csr_array(
        (values.ravel(), features.ravel(), row_starts), shape=(n_rows, widths.sum())
    )
    matrix.eliminate_zeros()
    return matrix
