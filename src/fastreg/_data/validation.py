"""Turns what users hold into arrays. The values of X are checked later, by the first pass."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, TypeGuard

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from fastreg._data.encoding import read_frame
from fastreg._data.frames import is_frame, read_plain_series
from fastreg._data.lazy_matrix import LazyMatrix
from fastreg._design.storage.coded import IntegerStorage
from fastreg._design.storage.dense import DenseStorage
from fastreg._design.storage.sparse_rows import read_sparse
from fastreg._design.storage.storage import Storage
from fastreg._types import Data, Floats, Indices, Labels, Names

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
SMALL_INTEGERS: tuple[np.dtype, ...] = tuple(map(np.dtype, (np.int8, np.uint8, np.int16, bool)))
X_FORM = {"accept_sparse": ("csc", "csr", "coo"), "dtype": FLOATS, "ensure_all_finite": False}
Y_FORM = {"dtype": FLOATS, "ensure_2d": False, "ensure_all_finite": False, "input_name": "y"}
NO_TARGET = "This estimator requires y to be passed, but the target y is None."


def is_plain(array: object, *ndims: int) -> TypeGuard[Floats]:
    """Whether `check_array` would return this as it is, after costing more than a small fit."""
    return (
        type(array) is np.ndarray
        and array.ndim in ndims
        and array.dtype in FLOATS
        and array.size > 0
    )


def is_plain_sparse(X: Any) -> bool:
    """Whether `check_array` would return this sparse matrix as it is."""
    if not sparse.issparse(X) or X.format not in ("csr", "csc"):
        return False
    return X.ndim == 2 and X.dtype in FLOATS and 0 not in X.shape


def is_small_integers(array: object) -> TypeGuard[np.ndarray]:
    if type(array) is not np.ndarray and type(array) is not np.memmap:
        return False
    return array.dtype in SMALL_INTEGERS and array.ndim == 2 and array.size > 0


def is_dask(values: object) -> bool:
    """Whether this is a Dask collection, found without importing Dask."""
    return type(values) is not np.ndarray and type(values).__module__.startswith("dask.")


def in_memory(values: Any) -> Any:
    """Compute a lazy y or lazy weights. Their X is in memory, and is larger than they are."""
    return values.compute() if is_dask(values) else values


def labels_of(values: Data) -> Labels | None:
    """Return the column labels of a frame or the name of a series, as plain Python values."""
    # The class is asked, because pandas also offers a column or a row as an attribute.
    if hasattr(type(values), "column_names"):  # Arrow's `columns` are the values.
        labels = values.column_names
    elif hasattr(type(values), "columns"):
        labels = values.columns
    else:
        name = getattr(values, "name", None) if getattr(values, "shape", ())[1:] == () else None
        if name is None or name == "":
            return None
        labels = [name]
    return tuple(map(_plain_label, labels))


def _plain_label(label: object) -> str | int | float:
    """Numbers stay numbers, so that 1.0 equals 1. NaN becomes text, so that it equals itself."""
    if isinstance(label, float) and label == label:
        return float(label)
    return int(label) if isinstance(label, Integral) else str(label)


def refuse_masked(**arrays: object) -> None:
    for name, values in arrays.items():
        if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
            raise ValueError(
                f"{name} has {np.ma.count_masked(values)} masked value(s), which a linear model "
                "cannot leave out. Drop their rows, or fill them in."
            )


def refuse_sparse_tensor(X: object) -> None:
    """Refuse a sparse array of three dimensions or more, which `check_array` lets through."""
    if isinstance(X, sparse.sparray) and X.ndim > 2:
        raise ValueError(f"X has shape {X.shape}, but must have only rows and columns.")


def read_features(X: Data) -> tuple[Floats | sparse.sparray | Storage, Names | None]:
    """Return X as a float array, a sparse matrix or a storage, and its column names or None."""
    if is_plain(X, 2) or isinstance(X, Storage) or is_plain_sparse(X):
        return X, None
    if is_small_integers(X):
        return IntegerStorage(np.asarray(X)), None
    if isinstance(X, LazyMatrix):
        if not len(X):
            raise ValueError(f"Found a LazyMatrix with 0 sample(s) (shape={X.shape}).")
        return X._storage, X._names
    frame = read_frame(X)
    if frame:
        return frame.values, frame.feature_names
    if is_dask(X):
        raise TypeError(
            "X is a Dask collection, but gradient descent and the path functions need it in "
            "memory. Pass X.compute(), or use Ridge, or LassoCV or ElasticNetCV with "
            "store_path=True, which fit from Dask."
        )
    refuse_masked(X=X)
    refuse_sparse_tensor(X)
    return check_array(X, input_name="X", **X_FORM), None


def storage_of(matrix: Floats | sparse.sparray | Storage) -> Storage:
    if isinstance(matrix, Storage):
        return matrix
    return read_sparse(matrix) if sparse.issparse(matrix) else DenseStorage(matrix)


def read_target(y: Data | None, n_samples: int) -> Floats:
    if y is None:
        raise ValueError(NO_TARGET)
    y = in_memory(y)
    refuse_masked(y=y)
    values = y if is_plain(y, 1, 2) else read_plain_series(y)
    if values is None:
        values = check_array(read_features(y)[0] if is_frame(y) else y, **Y_FORM)
    if len(values) != n_samples:
        raise unequal_lengths([n_samples, len(values)])
    return values


def unequal_lengths(lengths: list[int]) -> ValueError:
    return ValueError(f"Found input variables with inconsistent numbers of samples: {lengths}")


def read_weights(given: Data | None, n_samples: int) -> Floats | None:
    if given is None:
        return None
    given = np.full(n_samples, given) if isinstance(given, Real) else in_memory(given)
    refuse_masked(sample_weight=given)
    if is_plain(given, 1) and np.isfinite(given).all():
        weights = given.astype(float, copy=False)
    else:
        weights = check_array(given, dtype=float, ensure_2d=False, input_name="sample_weight")
    if weights.ndim != 1:
        raise ValueError(f"Sample weights must be 1D array or scalar, got shape {weights.shape}.")
    if len(weights) != n_samples:
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_samples,)}!")
    if weights.min() < 0:
        row = weights.argmin()
        raise ValueError(
            f"Negative values in data passed to `sample_weight`: entry {row} is {weights[row]}."
        )
    if weights.max() > np.finfo(float).max / n_samples:
        raise ValueError("sample_weight is so large that its sum overflows. Scale it down.")
    return weights


def take_rows(values: Any, rows: Indices) -> Data:
    """Take rows by position, in the caller's own kind of container, which a scorer may rely on."""
    if isinstance(values, Sequence):
        return [values[row] for row in rows]
    takes_rows = hasattr(values, "take") and not isinstance(values, np.ndarray | LazyMatrix)
    return values.take(rows) if takes_rows else values[rows]


def dense_coef(model: Any) -> Floats:
    """Return the model's coefficients as an array, even after `sparsify`."""
    coef = model.coef_
    return coef if type(coef) is np.ndarray or not sparse.issparse(coef) else coef.toarray()


def as_matrix(X: Data) -> Floats | sparse.sparray:
    """Return X as an array or a sparse matrix. A lazy one is expanded."""
    matrix = read_features(X)[0]
    return np.asarray(X, float) if isinstance(matrix, Storage) else matrix
