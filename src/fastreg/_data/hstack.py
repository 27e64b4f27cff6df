"""`hstack`: matrices of any kind side by side."""

from collections.abc import Sequence

import numpy as np

from fastreg._data.encoding import read_frame
from fastreg._data.lazy_matrix import LazyMatrix, RowLabels
from fastreg._data.row_labels import in_one_order
from fastreg._data.terms import lazy_if_terms
from fastreg._data.validation import is_dask, read_features, storage_of
from fastreg._design.finite import require_finite
from fastreg._design.schema import TimeUnit
from fastreg._design.storage.joined import JoinedStorage
from fastreg._design.storage.storage import Storage
from fastreg._types import Data, Indices, Names


def hstack(blocks: Sequence[Data]) -> LazyMatrix:
    """Join matrices side by side, without a copy.

    Parameters
    ----------
    blocks : sequence of arrays, frames, sparse matrices or LazyMatrix
        The rows of pandas frames are paired by index, in the order of the first frame. All other
        rows are paired by position.

    Returns
    -------
    LazyMatrix
        Columns keep their names. If all have one, a model gets them as `feature_names_in_`.

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import hstack
    >>> hstack([np.ones((3, 1)), np.eye(3, dtype=np.int8)])[0].tolist()
    [1.0, 1.0, 0.0, 0.0]
    """
    if not isinstance(blocks, Sequence) or not blocks:
        raise ValueError("hstack takes a list of one or more matrices.")
    if any(map(is_dask, blocks)):
        raise TypeError("hstack does not take Dask collections. Use dask.array.hstack.")
    ordered, row_labels = in_one_order(blocks)
    parts = [as_lazy(block) for block in ordered]
    lengths = [len(part) for part in parts]
    if len(set(lengths)) > 1:
        raise ValueError(
            f"The matrices given to hstack differ in their numbers of rows: {lengths}."
        )
    return _JoinedMatrix(parts, row_labels)


hstack.__module__ = "fastreg"


def as_lazy(block: Data) -> LazyMatrix:
    """Return any matrix in memory as a lazy one, once its values are known to be finite."""
    block = lazy_if_terms(block)
    if isinstance(block, LazyMatrix):
        return block
    frame = read_frame(block)
    storage = storage_of(read_features(block if frame is None else frame)[0])
    if not storage.is_coded:
        require_finite(storage.as_array(), None if frame is None else frame.columns.labels)
    if frame is None:
        return LazyMatrix(storage)
    return _FrameMatrix(storage, frame.columns.names, frame.columns.encoding.time_units)


class _FrameMatrix(LazyMatrix):
    def __init__(
        self, storage: Storage, names: Names | None, time_units: dict[int, TimeUnit] | None
    ) -> None:
        super().__init__(storage, names)
        self._time_units = time_units

    def _with_rows(self, rows: Indices) -> LazyMatrix:
        return _FrameMatrix(self._storage.take_rows(rows), self._names, self._time_units)


class _JoinedMatrix(LazyMatrix):
    def __init__(self, parts: Sequence[LazyMatrix], row_labels: RowLabels | None) -> None:
        self._row_labels = row_labels
        self._parts = parts
        self._joined = JoinedStorage([part._storage for part in parts])
        names = [part._names for part in parts if part._names is not None]
        if len(names) == len(parts):
            super().__init__(self._joined, np.concatenate(names))
        else:
            super().__init__(self._joined, None, self._name)

    def _name(self, features: Indices) -> list[str]:
        names = np.array([f"x{j}" for j in features], object)
        for part, start in zip(self._parts, self._joined.edges, strict=False):
            is_own = (start <= features) & (features < start + part.shape[1])
            if part._names is not None:
                names[is_own] = part._names[features[is_own] - start]
            elif part._namer:
                names[is_own] = part._namer(features[is_own] - start)
        return names.tolist()

    def _leaves(self) -> list[LazyMatrix]:
        return [leaf for part in self._parts for leaf in part._leaves()]

    def _locate(self, name: str) -> list[int]:
        starts = zip(self._parts, self._joined.edges.tolist(), strict=False)
        return [start + j for part, start in starts for j in part._locate(name)]

    def _with_rows(self, rows: Indices) -> LazyMatrix:
        row_labels = self._row_labels
        if row_labels is not None:
            row_labels = row_labels._replace(labels=row_labels.labels[rows])
        return _JoinedMatrix([part[rows] for part in self._parts], row_labels)

    def __reduce__(self) -> tuple[object, ...]:
        return _JoinedMatrix, (self._parts, self._row_labels)
