"""`LazyMatrix`: the public face of a storage that does not hold its values."""

from collections.abc import Iterator
from functools import cached_property
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike

from fastreg._design.schema import TimeUnit
from fastreg._design.storage.lazy import require_expandable
from fastreg._design.storage.storage import Storage
from fastreg._native.threads import own_threads
from fastreg._types import Floats, Indices, Namer, Names

KEEP_IT_LAZY = (
    "Give it straight to one of fastreg's estimators, with standardize=True in place of a "
    "StandardScaler."
)


class RowLabels(NamedTuple):
    """The pandas index that a lazy matrix has from its frames."""

    labels: Any
    is_reordered: bool  # whether the frames had their rows in different orders


class LazyMatrix(NDArrayOperatorsMixin):
    """A matrix whose values are made as they are needed.

    `PolynomialFeatures`, `read_bed` and `hstack` return one, and every estimator of fastreg takes
    it as X. Indexing rows gives another. Indexing columns, arithmetic, comparisons and
    `np.asarray` give what they would on the real array, which may take up to 2.1 GB.

    Attributes
    ----------
    shape : (int, int)
    dtype : numpy.dtype
        Always float64.

    Examples
    --------
    >>> from fastreg import PolynomialFeatures
    >>> terms = PolynomialFeatures(2).fit_transform([[1, 2], [3, 4], [5, 6]])
    >>> terms[1:]
    <LazyMatrix of 2 x 6>
    >>> terms[1:, -2:].tolist()
    [[12.0, 16.0], [30.0, 36.0]]
    """

    __module__ = "fastreg"
    dtype = np.dtype(np.float64)
    ndim = 2
    device = "cpu"
    _row_labels: RowLabels | None = None
    _time_units: dict[int, TimeUnit] | None = None  # The units of its dates, if it was a frame.

    def __init__(
        self, storage: Storage, names: Names | None = None, namer: Namer | None = None
    ) -> None:
        self._storage = storage
        self._names = names
        self._namer = namer
        self.shape = storage.shape

    def __repr__(self) -> str:
        return f"<LazyMatrix of {self.shape[0]:,} x {self.shape[1]:,}>"

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        raise ValueError("The truth value of a LazyMatrix is ambiguous. Use len(X) for its rows.")

    def __contains__(self, value: object) -> bool:
        return value in np.asarray(self)

    def __iter__(self) -> Iterator[Floats]:
        return iter(np.asarray(self))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        if copy is False:
            raise ValueError("A LazyMatrix cannot become an array without a copy.")
        require_expandable(*self.shape, KEEP_IT_LAZY)
        return self._values(*map(np.arange, self.shape)).astype(dtype or float, copy=False)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """Operators and NumPy's element-wise functions act on the real array."""
        arrays = [np.asarray(each) if isinstance(each, LazyMatrix) else each for each in inputs]
        if any(isinstance(each, LazyMatrix) for each in options.get("out", ())):
            raise TypeError("A LazyMatrix cannot be changed in place. Use np.asarray(X) first.")
        return getattr(ufunc, method)(*arrays, **options)

    def __array_namespace__(self, *, api_version: str | None = None) -> ModuleType:
        """NumPy's functions take a lazy matrix. scikit-learn asks under `array_api_dispatch`."""
        return np

    def take(
        self, indices: ArrayLike, axis: int | None = None, out: None = None, mode: Any = "raise"
    ) -> Any:
        """Select as `numpy.take` does, which calls this. Rows stay lazy."""
        if axis in (0, -2) and out is None and mode == "raise":
            return self[np.asarray(indices, np.intp)]
        if axis in (1, -1) and out is None and mode == "raise":
            return self[:, np.asarray(indices, np.intp)]
        return np.take(np.asarray(self), np.asarray(indices, np.intp), axis, out, mode)

    def __getitem__(self, key: Any) -> Any:
        """Index as NumPy does.

        Rows and columns are each a position, a slice, positions or a mask.
        """
        rows, columns = _both_axes(key)
        picked = _positions(rows, self.shape[0])
        if isinstance(columns, slice):
            if picked.ndim == 1 and columns == slice(None):
                return self._with_rows(picked)
            require_expandable(picked.size, len(range(self.shape[1])[columns]), KEEP_IT_LAZY)
        features = _positions(columns, self.shape[1])
        if isinstance(rows, slice) or isinstance(columns, slice):
            values = self._values(picked.ravel(), features.ravel())
            return values.reshape(picked.shape + features.shape)
        return self._paired_values(picked, features)

    def _paired_values(self, rows: Indices, features: Indices) -> Floats:
        """Return the entries at positions that are broadcast against each other."""
        distinct_rows = np.unique(rows)
        distinct_features = np.unique(features)
        values = self._values(distinct_rows, distinct_features)
        return values[distinct_rows.searchsorted(rows), distinct_features.searchsorted(features)]

    def _leaves(self) -> list["LazyMatrix"]:
        """Return the matrices that lie side by side in this one."""
        return [self]

    def _locate(self, name: str) -> list[int]:
        """Return the positions of all the columns that have this name."""
        return self._positions_by_name.get(name, [])

    @cached_property
    def _positions_by_name(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for j, name in enumerate([] if self._names is None else self._names):
            positions.setdefault(name, []).append(j)
        return positions

    def _with_rows(self, rows: Indices) -> "LazyMatrix":
        return LazyMatrix(self._storage.take_rows(rows), self._names, self._namer)

    def _values(self, rows: Indices, features: Indices) -> Floats:
        require_expandable(len(rows), len(features), KEEP_IT_LAZY)
        with own_threads():
            return self._storage.gather(rows, features).T


def _both_axes(key: Any) -> tuple[Any, Any]:
    """Split an index into its key for the rows and its key for the columns."""
    keys = list(key) if isinstance(key, tuple) else [key]
    if len(keys) > 2:
        raise IndexError(f"A LazyMatrix has two dimensions, but {len(keys)} were indexed.")
    keys += [...] * (2 - len(keys))
    rows, columns = (slice(None) if each is ... else each for each in keys)
    return rows, columns


def _positions(key: Any, length: int) -> Indices:
    if isinstance(key, slice):
        return np.arange(*key.indices(length))
    picks = np.asarray(key)
    if picks.dtype == bool and picks.shape == (length,):
        return np.flatnonzero(picks)
    if picks.size and picks.dtype.kind not in "iu":
        raise IndexError(
            f"Index a LazyMatrix by positions, a slice, or a mask of {length} entries."
        )
    if picks.size and not -length <= picks.min() <= picks.max() < length:
        raise IndexError(f"An index is out of bounds for an axis of {length}.")
    return np.asarray(picks.astype(np.intp) % max(length, 1))
