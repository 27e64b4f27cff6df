"""Reads `categorical_features`, and makes dummies of those columns of a frame or of an array."""

from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fastreg._data.encoding import (
    EncodedFrame,
    read_frame,
    refuse_categories,
    to_codes,
    with_dummies,
)
from fastreg._data.frame_columns import is_category, not_numbers
from fastreg._data.frames import Frame, is_frame
from fastreg._data.validation import refuse_masked
from fastreg._design.schema import Encoding, FrameColumns, Level
from fastreg._types import Data, Indices

Categories: TypeAlias = Literal["from_dtype"] | ArrayLike | Sequence[Hashable] | None

ARRAYS = "numpy"  # This is the library of an encoding that was learnt from an array.


def with_categories(X: Data, given: Any) -> Data:
    """Return X with these columns as dummies. If it has none to encode, it stays as it is."""
    if is_frame(X):
        frame = Frame(X)
        if isinstance(given, str):
            positions = {j for j, column in enumerate(frame.columns()) if is_category(column)}
        else:
            positions = _positions(given, frame.labels)
        return read_frame(X, positions) if positions else X
    if isinstance(given, str):
        refuse_categories(X, "A Dask frame")
        return X
    if not is_table(X):
        raise TypeError(
            "categorical_features needs a frame or a dense array in memory. Got "
            f"{type(X).__module__}.{type(X).__name__}, whose categories must be dummies already."
        )
    table = as_table(X)
    positions = _positions(given, range(table.shape[1]))
    if not positions:
        return X
    levels = {j: _codes(table, j, None)[1] for j in sorted(positions)}
    encoding = Encoding(ARRAYS, {}, levels)
    columns = FrameColumns(range(table.shape[1]), None, encoding)
    return EncodedFrame(encode_table(table, encoding), columns)


def is_table(X: Data) -> bool:
    return isinstance(X, np.ndarray | list | tuple)


def as_table(X: Data) -> np.ndarray:
    """Lists become objects, so that numbers beside text stay numbers."""
    refuse_masked(X=X)
    table = np.asarray(X) if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if table.ndim != 2 or not table.size:
        raise ValueError(f"X must have rows and columns, but has the shape {table.shape}.")
    return table


def encode_table(table: np.ndarray, encoding: Encoding) -> sparse.sparray:
    values = np.empty(table.shape, order="F")
    for j in range(table.shape[1]):
        if j in encoding.levels:
            values[:, j] = _codes(table, j, encoding.levels[j])[0]
            continue
        try:
            values[:, j] = table[:, j]
        except (TypeError, ValueError) as error:
            raise not_numbers(j, error) from None
    return with_dummies(values, encoding, range(table.shape[1]))


def _codes(table: np.ndarray, j: int, levels: list[Level] | None) -> tuple[Indices, list[Level]]:
    column = table[:, j]
    is_missing = np.zeros(len(column), bool)
    if column.dtype.kind == "f":
        is_missing = np.isnan(column)
    elif column.dtype == object:
        is_missing = np.array([is_missing_value(value) for value in column])
    return to_codes(is_missing, column[~is_missing].tolist(), j, levels)


def is_missing_value(value: Any) -> bool:
    """Whether this is None, NaN or NaT, which differ from themselves, or pandas' NA."""
    is_itself = value == value
    return value is None or not (is_itself is True or is_itself is np.True_)


def _positions(given: Any, labels: Sequence[Hashable]) -> set[int]:
    """Read names, positions or a mask. Integers are positions, whatever the labels are."""
    entries = list(given)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != len(labels):
            raise ValueError(
                f"categorical_features is a mask of {len(entries)} entries, but X has "
                f"{len(labels)} columns."
            )
        return set(np.flatnonzero(entries).tolist())
    positions = set()
    for entry in entries:
        if isinstance(entry, Integral):
            found = [int(entry)] if 0 <= int(entry) < len(labels) else []
        else:
            found = [j for j, label in enumerate(labels) if label == entry]
        if not found:
            raise ValueError(
                f"categorical_features has {entry!r}, which is not the name or the position of "
                f"any of the {len(labels)} columns of X."
            )
        positions.update(found)
    return positions
