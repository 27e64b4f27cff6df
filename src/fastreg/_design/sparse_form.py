"""Brings any sparse format to CSC with sorted rows and no duplicates, as a new object."""

from typing import Any

import numpy as np
from scipy import sparse

from fastreg._design import sparse_layout
from fastreg._native.threads import parallel_map, split
from fastreg._types import Indices

SCATTER_WORK = 20.0  # of moving one stored value to its column
MOST_PARTS = 4  # each needs a cursor per column


def canonical_columns(array: Any) -> Any:
    columns = _transposed(array) if array.format == "csr" else sparse.csc_array(array)
    rows = np.ascontiguousarray(columns.indices)
    if not sparse_layout.is_canonical(rows, _starts(columns), columns.shape[0]):
        columns = columns.copy()
        columns.sum_duplicates()
    columns.has_canonical_format = True
    return columns


def _transposed(array: Any) -> Any:
    """A counting sort, which unlike SciPy's runs on threads and checks the indices."""
    n_rows, n_columns = array.shape
    starts = _starts(array)
    values, indices = np.ascontiguousarray(array.data), np.ascontiguousarray(array.indices)
    parts = split(n_rows, SCATTER_WORK * array.nnz, most=MOST_PARTS)
    counts = np.zeros((len(parts), n_columns), np.intp)

    def count(i: int) -> None:
        entries = slice(starts[parts[i].start], starts[parts[i].stop])
        sparse_layout.count_columns(indices[entries], counts[i])

    parallel_map(count, range(len(parts)))
    column_starts = np.concatenate([[0], np.cumsum(counts.sum(axis=0))])
    cursors = np.cumsum(counts, axis=0) - counts + column_starts[:-1]
    column_values, rows = np.empty(array.nnz), np.empty(array.nnz, np.int32)

    def scatter(i: int) -> None:
        first, stop = parts[i].start, parts[i].stop
        sparse_layout.scatter_rows(
            values, indices, starts, first, stop, cursors[i], column_values, rows
        )

    parallel_map(scatter, range(len(parts)))
    if array.nnz <= np.iinfo(np.int32).max:  # else SciPy would widen the rows to match
        column_starts = column_starts.astype(np.int32)
    return sparse.csc_array((column_values, rows, column_starts), shape=array.shape)


def _starts(array: Any) -> Indices:
    starts = np.ascontiguousarray(array.indptr, np.intp)
    n_entries = min(len(array.data), len(array.indices))
    if starts[0] != 0 or starts[-1] > n_entries or (starts[1:] < starts[:-1]).any():
        raise ValueError("Sparse X is corrupt: its index pointers do not rise from 0 to nnz.")
    return starts
