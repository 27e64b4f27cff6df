"""A source with one more column, which has the same value in every row."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from fastreg._data.chunk_source import ChunkSource
from fastreg._data.memory import RowSource
from fastreg._data.source import Source
from fastreg._data.validation import read_features, storage_of
from fastreg._design.schema import Schema
from fastreg._design.storage.dense import DenseStorage
from fastreg._design.storage.joined import JoinedStorage
from fastreg._design.storage.lazy import LazyStorage
from fastreg._design.storage.sparse_rows import SparseRows
from fastreg._design.storage.storage import Storage
from fastreg._types import Floats


def with_constant_column(source: Source, value: float) -> Source:
    """Append a constant column.

    An array is copied, sparse X stays sparse, and lazy X stays lazy.
    """
    if not isinstance(source, RowSource):
        assert isinstance(source, ChunkSource)
        return ChunksWithConstant(source, value)
    data = source.data
    storage: Storage
    if isinstance(data.storage, LazyStorage):
        column = np.full((data.storage.shape[0], 1), value)
        storage = JoinedStorage([data.storage, DenseStorage(column)])
    elif isinstance(data.storage, SparseRows):
        storage = data.storage.beside_constant(value)
    else:
        storage = storage_of(_beside_constant(data.storage.as_array(), value))
    units = appended(data.x_unit, 1.0)
    wider = replace(data, schema=_one_wider(data.schema), storage=storage, x_unit=units)
    return RowSource(wider, source.given)


def appended(values: Floats, last: float) -> Floats:
    """Append a value to an array. A repeat that takes no memory stays so, as lazy X can be vast."""
    if values.strides == (0,) and values[0] == last:
        return np.broadcast_to(last, len(values) + 1)
    return np.append(values, last)


class ChunksWithConstant(ChunkSource):
    """Rows that Dask holds. Each chunk gets its column where it lies, in every pass."""

    def __init__(self, chunks: ChunkSource, value: float) -> None:
        super().__init__()
        self._chunks = chunks
        self._value = value
        self.schema = _one_wider(chunks.schema)

    def reduce(
        self, function: Callable[..., Any], merge: Any, *shared: object, each: Any = None
    ) -> Any:
        on_chunk = partial(_on_wider_chunk, self._value, function)
        return self._chunks.reduce(on_chunk, merge, *shared, each=each)


def _one_wider(schema: Schema) -> Schema:
    return replace(schema, n_features=schema.n_features + 1, feature_names=None)


def _beside_constant(matrix: Any, value: float) -> Floats | sparse.sparray:
    column = np.full((matrix.shape[0], 1), value, matrix.dtype)
    if sparse.issparse(matrix):
        constant = sparse.csr_array(column).asformat(matrix.format)
        return sparse.hstack([matrix, constant], format=matrix.format)
    return np.hstack([matrix, column])


def _on_wider_chunk(value: float, function: Callable[..., Any], chunk: Any, *rest: object) -> Any:
    matrix = read_features(chunk.X)[0] if chunk.X.shape[0] else np.empty(chunk.X.shape)
    if isinstance(matrix, Storage):  # It holds small integers, and so could not hold the constant.
        matrix = np.asarray(chunk.X, float)
    return function(chunk._replace(X=_beside_constant(matrix, value)), *rest)
