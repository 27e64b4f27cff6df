"""Recognises data frames, and opens those of every library through narwhals.

Frames of plain numbers have a shortcut, since narwhals' look at each column would show in a small
fit, and reading them one by one would copy a frame that can be read in place.
"""

import sys
from collections.abc import Hashable
from math import prod
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from scipy import sparse

from fastreg._types import Floats, Names

POLARS_NUMBERS = ("Float64", "Float32", "Int64", "Int32", "Int16", "Int8", "UInt32", "UInt8")


class Frame:
    """A frame in memory, of any library. Its columns go by position, since labels may repeat."""

    def __init__(self, X: Any) -> None:
        self.labels: list[Hashable]
        if _is_a(X, "pandas", "DataFrame"):
            self.library = "pandas"
            self.labels = X.columns.tolist()
        elif _is_a(X, "polars", "DataFrame"):
            self.library = "polars"
            self.labels = X.columns
        elif _is_a(X, "pyarrow", "Table") or _is_a(X, "pyarrow", "RecordBatch"):
            self.library = "pyarrow"
            self.labels = X.schema.names
            X = sys.modules["pyarrow"].table(X)  # narwhals takes no batches
        else:
            wrapped = nw.from_native(X, eager_only=True)
            self.library = str(wrapped.implementation)
            self.labels = wrapped.columns
            X = wrapped.to_native()
        self.native = X
        self.names = _names_among(self.labels)

    def plain_values(self) -> Floats | None:
        """Return the values in one step, if pandas or polars holds them all as plain numbers."""
        X = self.native
        if self.library == "pandas":
            dtype = common_float(set(X.dtypes.tolist()))
            return None if dtype is None else X.to_numpy(dtype)
        if self.library == "polars" and _are_polars_numbers(set(X.dtypes)):
            return X.to_numpy().astype(float, copy=False)
        return None

    def is_sparse(self) -> bool:
        """Whether this is a pandas frame with only sparse columns."""
        return self.library == "pandas" and hasattr(self.native, "sparse")

    def columns(self) -> list[nw.Series[Any]]:
        X = self.native
        positions = [str(j) for j in range(len(self.labels))]  # narwhals wants distinct names
        if self.library == "pandas":
            X = X.copy(deep=False)
            X.columns = positions
        elif self.library == "pyarrow":
            X = X.rename_columns(positions)
        return list(nw.from_native(X, eager_only=True).iter_columns())


def is_frame(X: object) -> bool:
    """Whether this is a data frame in memory."""
    if type(X) is np.ndarray or sparse.issparse(X):
        return False
    return (
        _is_a(X, "pandas", "DataFrame")
        or _is_a(X, "polars", "DataFrame")
        or _is_a(X, "pyarrow", "RecordBatch")
        or dependencies.is_into_dataframe(X)
    )


def read_plain_series(y: Any) -> Floats | None:
    """Return a pandas or polars series of plain numbers as floats, and any other y as None."""
    dtype = None
    if _is_a(y, "pandas", "Series"):
        dtype = common_float({y.dtype})
    elif _is_a(y, "polars", "Series") and _are_polars_numbers({y.dtype}):
        dtype = np.float64
    return None if dtype is None or not len(y) else y.to_numpy().astype(dtype, copy=False)


def count_values(values: Any) -> float:
    """Return the size of a matrix, or of a pandas or polars frame or series. Otherwise infinity."""
    if type(values) is np.ndarray:
        return values.size
    if sparse.issparse(values):
        return values.nnz + min(values.shape) ** 2  # A factor is dense.
    kind = type(values).__name__
    if kind not in ("DataFrame", "Series"):
        return np.inf
    is_known = _is_a(values, "pandas", kind) or _is_a(values, "polars", kind)
    return prod(values.shape) if is_known else np.inf


def _is_a(values: object, library: str, kind: str) -> bool:
    """`isinstance`, without importing the library."""
    return isinstance(values, getattr(sys.modules.get(library), kind, ()))


def _names_among(labels: list[Hashable]) -> Names | None:
    """As in scikit-learn, labels count as feature names only if they are all strings."""
    types = set(map(type, labels))
    if types == {str}:
        return np.array(labels, dtype=object)
    if str in types:
        raise TypeError(
            "The column labels of X mix strings with other types: "
            f"{sorted(each.__name__ for each in types)}. Feature names are only supported if all "
            "input features have string names. Use X.columns = X.columns.astype(str)."
        )
    return None


def common_float(dtypes: set[object]) -> type[np.floating] | None:
    """Return the float type that holds all of these, or None unless all are NumPy's numbers."""
    plain = [dtype for dtype in dtypes if isinstance(dtype, np.dtype) and dtype.kind in "fiub"]
    if not plain or len(plain) < len(dtypes):
        return None
    return np.float32 if np.result_type(*plain) == np.float32 else np.float64


def _are_polars_numbers(dtypes: set[object]) -> bool:
    return all(type(dtype).__name__ in POLARS_NUMBERS for dtype in dtypes)
