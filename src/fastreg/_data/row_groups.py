"""Reads labels that sort the rows into groups, such as strata or clusters."""

from collections.abc import Hashable

import numpy as np

from fastreg._data.categories import is_missing_value
from fastreg._data.frames import Frame, is_frame
from fastreg._data.validation import in_memory, refuse_masked
from fastreg._types import Data, Indices


def read_row_groups(given: Data, n_rows: int, name: str) -> tuple[Indices, list[Hashable]]:
    """Return each row's place among the labels, and those labels, in the order of first use.

    With several columns, each distinct row of them is a group.
    """
    refuse_masked(**{name: given})
    given = in_memory(given)
    if is_frame(given):  # One array for all its columns would round large integers to floats.
        by_column = [np.asarray(each.to_native(), dtype=object) for each in Frame(given).columns()]
        values = np.column_stack(by_column)
    else:
        values = np.asarray(given, dtype=object)
    if values.ndim not in (1, 2) or len(values) != n_rows:
        raise ValueError(f"{name} has shape {values.shape}, but there are {n_rows} rows.")
    columns = values.reshape(n_rows, -1).T.tolist()
    if any(map(is_missing_value, {value for column in columns for value in column})):
        raise ValueError(f"{name} has missing values. Give those rows a label of their own.")
    rows = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
    places = {label: place for place, label in enumerate(dict.fromkeys(rows))}
    return np.fromiter(map(places.__getitem__, rows), np.intp, n_rows), list(places)
