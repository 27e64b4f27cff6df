"""Errors for values that are not finite, which name the column where it has a label."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from fastreg._types import Names

ColumnLabels: TypeAlias = Sequence[Hashable] | Names | None


def require_finite(values: Any, labels: ColumnLabels, name: str = "X") -> None:
    """Refuse NaN and infinity in an array or a sparse matrix."""
    try:
        assert_all_finite(values, input_name=name)
    except ValueError as error:
        if labels is None:
            raise
        sizes = _largest_by_column(values)
        is_nan = np.isnan(sizes)
        if is_nan.any():
            column = is_nan.argmax()
            problem = "a missing value"
        else:
            column = sizes.argmax()
            problem = "an infinite value"
        raise ValueError(
            f"Column {labels[int(column)]!r} has {problem}. Drop such rows, or fill them in. "
            f"{error}"
        ) from None


def largest_column(values: Any, labels: ColumnLabels, name: str) -> str:
    """Name the column with the largest value, or the whole input if it has no labels."""
    if labels is None:
        return name
    return f"Column {labels[int(_largest_by_column(values).argmax())]!r} of {name}"


def _largest_by_column(values: Any) -> np.ndarray:
    """Return the largest absolute value in each column, or NaN for a column that holds NaN."""
    with np.errstate(invalid="ignore"):
        if sparse.issparse(values):
            entries = values.tocoo()
            sizes = np.zeros(values.shape[1])
            np.maximum.at(sizes, entries.col, np.abs(entries.data))
            return sizes
        values = values.reshape(len(values), -1)
        return np.maximum(values.max(axis=0), -values.min(axis=0))
