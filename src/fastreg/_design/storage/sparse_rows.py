"""A CSR X, read in place for as long as that is cheaper than sorting it into columns."""

from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from fastreg._design.sample import Sample
from fastreg._design.storage.sparse import (
    CompressedArrays,
    SparseStorage,
    checked_starts,
    is_crowded,
    positions_in,
)
from fastreg._design.storage.sparse_loops import RowRange, SparseColumns, beside_constant
from fastreg._design.storage.storage import TINY, ColumnSums, total
from fastreg._native.cost import ENTRY_WORK
from fastreg._native.threads import parallel_map, split
from fastreg._types import Floats, Indices

SORTING_PASSES = 6  # Sorting into columns costs as much as this many passes over the rows.
# The rows are cut into at most this many ranges, as each keeps its own sums for every column.
MOST_RANGES = 4
MOST_COLUMNS = 2**31 - 1  # column numbers are 32-bit


def read_sparse(array: sparse.sparray) -> SparseStorage:
    if array.format != "csr" or array.shape[1] > MOST_COLUMNS:
        return SparseStorage(array)
    matrix = SparseRows(array)
    return SparseStorage(array) if matrix.has_duplicates else matrix


class SparseRows(SparseStorage):
    """Until X is sorted, gathering columns costs one pass, and a scan one pass for each vector."""

    def __init__(self, array: sparse.sparray) -> None:
        super().__init__(array)
        starts = checked_starts(self._given)
        values = np.ascontiguousarray(self._given.data)
        columns = self._given.indices
        # A number that does not fit in 32 bits is out of range, and must stay so.
        if columns.dtype != np.int32:
            columns = columns.clip(-1, MOST_COLUMNS)
        columns = np.ascontiguousarray(columns, np.int32)
        self.row_arrays = values, columns, starts
        self._ranges = [
            RowRange(values, columns, starts, rows, self.shape[1])
            for rows in split(
                self.shape[0], ENTRY_WORK * array.nnz - self.shape[1], most=MOST_RANGES
            )
        ]
        parallel_map(RowRange.survey, self._ranges)
        self.has_duplicates = any(part.has_duplicates for part in self._ranges)
        self._counts = reduce(np.add, [part.counts for part in self._ranges])
        self._spare_passes = SORTING_PASSES
        self._is_sorted = False

    @cached_property
    def by_rows(self) -> sparse.sparray:
        return sparse.csr_array(self._given)

    @cached_property
    def array(self) -> sparse.sparray:
        return sparse.csc_array(_for_scipy(self._column_arrays), self.shape)

    @cached_property
    def _column_arrays(self) -> CompressedArrays:
        return self._extract(np.arange(self.shape[1]))

    def prepare_for_many_passes(self) -> None:
        self._is_sorted = True
        self._columns = SparseColumns(*self._column_arrays)

    def column_sums(self, sample: Sample, target: Floats) -> ColumnSums:
        if self._is_sorted:
            return super().column_sums(sample, target)
        sums = self._sums_about(np.zeros(self.shape[1]), sample, target)
        if self._counts.max() < len(sample.rows):
            return sums
        # A column with no zeros may need to be shifted towards its mean.
        needs_shift = (self._counts >= len(sample.rows)) & is_crowded(sums)
        if not needs_shift.any():
            return sums
        if self._counts[needs_shift].min() < self.shape[0]:
            self.prepare_for_many_passes()
            return super().column_sums(sample, target)
        values, columns, starts = self.row_arrays
        heaviest = sample.rows[sample.weights.argmax()]
        entries = slice(starts[heaviest], starts[heaviest + 1])
        shift = np.zeros(self.shape[1])
        shift[columns[entries]] = values[entries]
        return self._sums_about(np.where(needs_shift, shift, 0.0), sample, target)

    def _sums_about(self, shift: Floats, sample: Sample, target: Floats) -> ColumnSums:
        weights = sample.spread(sample.weights)
        target = sample.spread(target)
        given = shift if shift.any() else None
        parts = parallel_map(lambda part: part.summarise(weights, target, given), self._ranges)
        return ColumnSums(shift, *total(parts).T)

    def scan(self, vectors: Floats, shift: Floats) -> Floats:
        self._spare_passes -= len(vectors) - 1
        if not self._is_sorted and (self._spare_passes < 0 or shift.any()):
            self.prepare_for_many_passes()
        if self._is_sorted:
            return super().scan(vectors, shift)
        vectors = np.ascontiguousarray(vectors)
        return total(parallel_map(lambda part: part.scan(vectors), self._ranges))

    def entries(
        self, sample: Sample, features: Indices, shift: Floats, factors: Floats
    ) -> tuple[Floats, Indices, Indices, Floats]:
        if not self._is_sorted:
            # Extracting columns costs a pass and a part of the sort, and will again each time.
            share = self._counts[features].sum() / max(self.row_arrays[2][-1], 1)
            self._spare_passes -= 1 + 2 * SORTING_PASSES * share
            if self._spare_passes < 0:
                self.prepare_for_many_passes()
        if self._is_sorted:
            return super().entries(sample, features, shift, factors)
        return SparseColumns(*self._extract(features)).gather(
            positions_in(sample),
            sample.roots,
            np.arange(len(features)),
            shift[features],
            factors[features],
        )

    def as_array(self) -> sparse.sparray:
        return self.by_rows

    def column_counts(self) -> Indices:
        return self._counts

    def row_counts(self) -> Indices:
        starts = self.row_arrays[2]
        return starts[1:] - starts[:-1]

    def only(self, features: Indices) -> SparseStorage:
        rows = self.by_rows
        places = np.empty(self.shape[1], np.int32)
        places[features] = np.arange(len(features))
        arrays = rows.data[: rows.nnz], places[rows.indices[: rows.nnz]], rows.indptr
        return SparseRows(sparse.csr_array(arrays, (self.shape[0], len(features))))

    def beside_constant(self, value: float) -> "SparseRows":
        """Return X with one more column, which has this value in every row."""
        arrays = _for_scipy(beside_constant(*self.row_arrays, self.shape[1], value))
        return SparseRows(sparse.csr_array(arrays, (self.shape[0], self.shape[1] + 1)))

    def _may_have_tiny_columns(self) -> bool:
        return any(part.smallest < TINY for part in self._ranges)

    def _extract(self, features: Indices) -> CompressedArrays:
        """Return the arrays of these distinct columns as CSC, by a counting sort."""
        places = np.full(self.shape[1], -1, np.int32)
        places[features] = np.arange(len(features))
        starts = np.zeros(len(features) + 1, np.intp)
        np.add.accumulate(self._counts[features], dtype=np.intp, out=starts[1:])
        cursors = [starts[:-1].copy()]
        for part in self._ranges[:-1]:
            cursors.append(cursors[-1] + part.counts[features])
        values = np.empty(starts[-1])
        rows = np.empty(starts[-1], np.int32)
        parallel_map(
            lambda i: self._ranges[i].scatter(places, cursors[i], values, rows), range(len(cursors))
        )
        return values, rows, starts


def _for_scipy(arrays: CompressedArrays) -> CompressedArrays:
    """Narrow the starts if they fit, or SciPy would widen the indices to match them."""
    values, indices, starts = arrays
    return values, indices, starts.astype(np.int32) if starts[-1] <= MOST_COLUMNS else starts
