"""Reads an offset: a known term in each row's linear predictor."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_array

from fastreg._data.memory import RowSource
from fastreg._data.source import Source
from fastreg._data.validation import in_memory, is_dask, refuse_masked
from fastreg._types import Data, Floats


def refuse_offset_on_dask(X: Data, offset: Data | None) -> None:
    if offset is not None and is_dask(X):
        raise ValueError(
            "offset needs X in memory, and not on Dask. Under the squared loss, subtract it from "
            "y. For counts, fit y / exposure with sample_weight=exposure."
        )


def read_offset(offset: Data, n_rows: int, n_outputs: int) -> Floats:
    """Return the offset with a column for each linear predictor. One number holds for all rows."""
    refuse_masked(offset=offset)
    offset = in_memory(offset)
    if np.isscalar(offset):
        offset = np.full((n_rows, n_outputs), offset)
    values = check_array(offset, dtype=float, ensure_2d=False, ensure_all_finite=False)
    if values.shape != (n_rows, n_outputs) and (n_outputs, values.shape) != (1, (n_rows,)):
        expected = (n_rows,) if n_outputs == 1 else (n_rows, n_outputs)
        raise ValueError(
            f"offset has shape {values.shape}, but must have {expected}: a value for each row, and "
            "with several targets or over two classes a column for each."
        )
    values = values.reshape(n_rows, n_outputs)
    is_finite = np.isfinite(values).all(axis=1)
    if not is_finite.all():
        row = is_finite.argmin()
        raise ValueError(
            f"offset must be finite, but row {row} has {values[row].squeeze()}. If it is the "
            "logarithm of an exposure, drop the rows that have none."
        )
    return values


def with_offset(source: Source, offset: Data | None, is_subtracted: bool) -> Source:
    """Return the same rows with this offset. If it `is_subtracted`, their targets are y less it."""
    if offset is None:
        return source
    assert isinstance(source, RowSource)
    data = source.data
    values = read_offset(offset, *data.targets.shape)
    data = replace(data, offset=values, is_offset_subtracted=is_subtracted)
    if is_subtracted:
        data = replace(data, targets=data.targets - values / data.y_unit)
    shifted = RowSource(data, source.given)
    shifted.schema = replace(source.schema, has_offset=True)
    return shifted


def offset_for_prediction(model: Any, X: Data, offset: Data | None) -> Data | None:
    """Return the offset to predict with. A model that was fitted with one must have one."""
    refuse_offset_on_dask(X, offset)
    if offset is None:  # The models that a search hands to a scorer know that of their test rows.
        offset = getattr(model, "_test_offset", None)
    if offset is None and getattr(model, "_has_offset", False):
        raise ValueError(
            f"This {type(model).__name__} was fitted with an offset, and needs one for these rows "
            "too. Pass offset=, which may be 0."
        )
    return offset
