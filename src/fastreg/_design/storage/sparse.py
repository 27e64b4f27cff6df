"""A sparse X, held as canonical float64 CSC and centred only implicitly."""

from collections.abc import Callable
from copy import copy
from functools import cache, cached_property, partial

import numpy as np
from scipy import sparse

from fastreg._design.panels.panel import Panel
from fastreg._design.panels.sparse import SparsePanel
from fastreg._design.sample import Sample
from fastreg._design.storage.dense import DenseStorage
from fastreg._design.storage.sparse_loops import SparseColumns
from fastreg._design.storage.storage import (
    TINY,
    ColumnSums,
    RoundTrip,
    Squarer,
    Storage,
    total,
    units_of,
)
from fastreg._native import cost
from fastreg._native.cost import ENTRY_WORK, GEMM_WORK
from fastreg._native.threads import blocks, parallel_map, split
from fastreg._types import Flags, Floats, Indices

TABLE_WIDTHS = (1, 4, 8, 16)  # the batch sizes that the kernel has
MOST_ROWS = 2**31 - 1  # row numbers are 32-bit
DENSE_FILL = 0.1  # above this share of stored values, BLAS multiplies blocks of rows faster
DENSE_ROWS = 1024  # Each of those blocks has this many rows.
# A column whose mean square is this many times its variance is centred before it is multiplied.
CROWDED = 16.0
LARGEST_DENSIFIED = 2**20  # X is made dense whole only if it has at most this many values.
# Up to this many values, the products of dense rows take less than the calls around sparse ones.
SMALL_ROW_PRODUCTS = 2**17

CompressedArrays = tuple[Floats, Indices, Indices]


class SparseStorage(Storage):
    is_sparse = True

    def __init__(self, array: sparse.sparray) -> None:
        if array.shape[0] > MOST_ROWS:
            raise ValueError(f"Sparse X has {array.shape[0]} rows; the limit is {MOST_ROWS}.")
        # SciPy's `astype` would also sort the entries, and trust indices that are not checked yet.
        self._given = copy(array)
        self._given.data = array.data.astype(float, copy=False)
        self.shape = array.shape
        self.dtype = array.dtype
        self.pass_work = ENTRY_WORK * (array.nnz + 4 * self.shape[1])

    @cached_property
    def array(self) -> sparse.sparray:
        """X as CSC with sorted rows and no duplicates. The caller's object is not touched."""
        columns = sparse.csc_array(self._given)
        checked_starts(columns)
        if columns.nnz and not 0 <= columns.indices.min() <= columns.indices.max() < self.shape[0]:
            raise ValueError(f"Sparse X is corrupt: its indices must be under {self.shape[0]}.")
        if not columns.has_canonical_format:
            columns = columns.copy()
            columns.sum_duplicates()
        return columns

    @cached_property
    def _columns(self) -> SparseColumns:
        return lines_of(self.array)

    def prepare_for_many_passes(self) -> None:
        self._columns = lines_of(self.array)

    @cached_property
    def by_rows(self) -> sparse.sparray:
        """X as CSR, with no duplicates but in any order."""
        return self.array.tocsr()

    @cached_property
    def row_arrays(self) -> CompressedArrays:
        """The values, columns and starts of `by_rows`, as compiled loops take them."""
        return arrays_of(self.by_rows)

    def shifted_row_arrays(self, shift: Floats) -> CompressedArrays:
        """Return the `row_arrays` with each stored value less its column's shift."""
        values, columns, starts = self.row_arrays
        if shift.any():
            values = values[: starts[-1]] - shift[columns[: starts[-1]]]
        return values, columns, starts

    def column_sums(self, sample: Sample, target: Floats) -> ColumnSums:
        weights = sample.spread(sample.weights)
        target = sample.spread(target)
        shift = np.empty(self.shape[1])
        out = np.empty((3, self.shape[1]))

        def fill(part: slice) -> None:
            n_weighted = len(sample.rows)
            self._columns.summarise(weights, target, n_weighted, part.start, part.stop, shift, out)

        parallel_map(fill, split(self.shape[1], self.pass_work))
        return ColumnSums(shift, *out)

    def scan(self, vectors: Floats, shift: Floats) -> Floats:
        return _scan(self._columns, vectors, shift, self.pass_work)

    def gather(self, rows: Indices, features: Indices) -> Floats:
        return self.array[:, features][rows].toarray().T

    def as_array(self) -> sparse.sparray:
        return self.array

    def take_rows(self, rows: Indices) -> Storage:
        return SparseStorage(self.by_rows[rows])

    def take_columns(self, features: Indices) -> Storage:
        return SparseStorage(self.array[:, features])

    def __reduce__(self) -> tuple[type, tuple[sparse.sparray]]:
        return type(self), (self._given,)

    def panel(
        self, sample: Sample, mean: Floats, factors: Floats, target: Floats, centred: bool
    ) -> Panel:
        def gather(features: Indices) -> tuple[Floats, Indices, Indices]:
            return self.entries(sample, features, mean, factors)[:3]

        return SparsePanel(gather, target, sample.roots, centred)

    def entries(
        self, sample: Sample, features: Indices, shift: Floats, factors: Floats
    ) -> tuple[Floats, Indices, Indices, Floats]:
        """Return scaled, weighted columns as CSC arrays, and their offsets.

        Each column stands for its entries less its offset times `sample.roots`.
        """
        return self._columns.gather(positions_in(sample), sample.roots, features, shift, factors)

    def cross_products(self, sample: Sample, extra: Floats) -> tuple[Floats, Floats]:
        n_rows = len(sample.rows)
        n_features = self.shape[1]
        by_entries, work = self.sparse_squarer(sample, np.zeros(n_features))
        n_values = self.shape[0] * n_features
        if n_values <= LARGEST_DENSIFIED and n_values * (4 + GEMM_WORK * n_features / 2) < work:
            return DenseStorage(self._given.toarray()).cross_products(sample, extra)
        sums = self.column_sums(sample, np.zeros(n_rows))
        is_thin = work < n_rows * n_features * (30 + GEMM_WORK * n_features / 2)
        if is_thin and not (sums.shift.any() or is_crowded(sums).any()):
            return sums.shift, self._beside(by_entries(np.ones(n_rows))[1], sample, extra)
        # Columns over half full are centred outright. The others cannot cancel by much.
        with np.errstate(all="ignore"):
            crowded = (sums.shift != 0) | (2 * sums.first**2 > sums.second)
            shift = np.where(crowded, sums.shift + sums.first, 0.0)
        units = np.where(shift != 0, np.ldexp(1.0, np.frexp(shift)[1] - 2), 1.0)
        *arrays, _ = self.entries(sample, np.arange(n_features), shift, 1 / units)
        columns = sparse.csc_array(tuple(arrays), shape=(n_rows, n_features))
        columns.data *= np.repeat(units, np.diff(columns.indptr))
        rows = sparse.hstack([columns, sparse.csc_array(extra * sample.roots[:, None])]).tocsr()
        with np.errstate(all="ignore"):  # the caller names the cause
            if rows.nnz < DENSE_FILL * np.prod(rows.shape):
                return shift, (rows.T @ rows).toarray()
            dense = (rows[at].toarray() for at in blocks(slice(0, n_rows), DENSE_ROWS))
            return shift, np.asarray(sum(block.T @ block for block in dense))

    def _beside(self, own: Floats, sample: Sample, extra: Floats) -> Floats:
        """Return the `cross_products` with no shift, given those of X with itself."""
        p = self.shape[1]
        weighted = extra.T * sample.weights
        products = np.empty((p + len(weighted), p + len(weighted)))
        products[:p, :p] = own[:p, :p]
        products[p:, :p] = self.scan(sample.spread(weighted), np.zeros(p))
        products[:p, p:] = products[p:, :p].T
        products[p:, p:] = weighted @ extra
        return products

    def centred_rows(self, rows: Indices, factors: Floats, shift: Floats, out: Floats) -> None:
        np.multiply(self.by_rows[rows].toarray() - shift, factors[:, None], out=out)

    def project(
        self, sample: Sample, features: Indices, shift: Floats, factors: Floats, coefs: Floats
    ) -> Floats:
        *arrays, offsets = self.entries(sample, features, shift, factors)
        columns = sparse.csc_array(tuple(arrays), shape=(len(sample.rows), len(features)))
        return (columns @ coefs.T).T - np.outer(coefs @ offsets, sample.roots)

    def multiplier(self, sample: Sample, shift: Floats) -> Callable[[Floats], Floats]:
        lines = self._shifted_rows(sample, shift)
        unshifted = np.zeros(len(sample.rows))
        return lambda coefs: _scan(lines, coefs, unshifted, self.pass_work)

    def round_trip(self, sample: Sample, shift: Floats) -> RoundTrip:
        """Return a function that takes both products in one pass, while each row is in cache."""
        rows = self._shifted(sample, shift)
        lines = lines_of(rows)
        n_rows, n_features = rows.shape
        # Each part has its own sum for every column, which must not outweigh its entries.
        parts = split(n_rows, 2 * ENTRY_WORK * rows.nnz, most=2 + rows.nnz // (32 * n_features) * 2)
        sums = np.empty((len(parts), n_features))

        def multiply(coef: Floats) -> tuple[Floats, Floats]:
            fitted = np.empty(n_rows)

            def run(i: int) -> None:
                lines.round_trip(
                    coef, sample.weights, parts[i].start, parts[i].stop, fitted, sums[i]
                )

            parallel_map(run, range(len(parts)))
            return fitted, sums.sum(axis=0)

        return multiply

    def weighted_squarer(self, sample: Sample, shift: Floats) -> tuple[Squarer, float]:
        dense, dense_work = super().weighted_squarer(sample, shift)
        by_entries, work = self.sparse_squarer(sample, shift)
        return (dense, dense_work) if dense_work < work else (by_entries, work)

    def sparse_squarer(self, sample: Sample, shift: Floats) -> tuple[Squarer, float]:
        """Return a `weighted_squarer` that multiplies only stored values, and keeps this shift."""
        lengths = self.row_counts()[sample.rows] + 2.0
        order = self.shape[1] + 1
        work = ENTRY_WORK * float(lengths @ lengths) / 2
        parts = split(
            len(sample.rows), work, most=2 + 2 * int(work / (100 * ENTRY_WORK * order**2))
        )
        lines = cache(partial(self._shifted_rows, sample, shift))

        def add(weights: Floats, part: slice) -> Floats:
            half = np.zeros((order, order))
            step = cost.LONGEST_TASK * len(weights) / work
            for at in blocks(part, int(step) + 1):
                lines().add_squares(weights, at.start, at.stop, half)
            return half

        def square(weights: Floats) -> tuple[Floats, Floats]:
            lines()  # The rows are made once, before the threads ask for them.
            half = total(parallel_map(partial(add, weights * sample.weights), parts))
            return shift, half + half.T

        return square, work

    def row_products(
        self, sample: Sample, features: Indices, shift: Floats, factors: Floats
    ) -> Floats:
        if self.shape[0] * self.shape[1] <= SMALL_ROW_PRODUCTS:
            dense = DenseStorage(self._given.toarray())
            return dense.row_products(sample, features, shift, factors)
        rows = self._shifted(sample, shift)[:, features]
        if rows.nnz >= DENSE_FILL * np.prod(rows.shape):
            return super().row_products(sample, features, shift, factors)
        rows.data *= np.repeat(sample.roots, np.diff(rows.indptr))
        rows.data *= factors[features][rows.indices]
        return (rows @ rows.T).toarray()

    def fill(self) -> Floats:
        return self.column_counts() / self.shape[0]

    def column_counts(self) -> Indices:
        return np.diff(self.array.indptr)

    def row_counts(self) -> Indices:
        return np.bincount(self.array.indices[: self.array.nnz], minlength=self.shape[0])

    def only(self, features: Indices) -> "SparseStorage":
        """Return a storage of these increasing columns. The others must have no stored values."""
        columns = self.array
        starts = np.append(columns.indptr[features], columns.indptr[-1:])
        shape = self.shape[0], len(features)
        return SparseStorage(sparse.csc_array((columns.data, columns.indices, starts), shape))

    def _shifted_rows(self, sample: Sample, shift: Floats) -> SparseColumns:
        if len(sample.rows) == sample.n_rows:
            return SparseColumns(*self.shifted_row_arrays(shift))
        return lines_of(self._shifted(sample, shift))

    def _shifted(self, sample: Sample, shift: Floats) -> sparse.sparray:
        """Return the sampled rows less the shift, as CSR.

        A column has a shift only if it is full on these rows.
        """
        rows = self.by_rows if len(sample.rows) == sample.n_rows else self.by_rows[sample.rows]
        if not shift.any():
            return rows
        values = rows.data - shift[rows.indices]
        return sparse.csr_array((values, rows.indices, rows.indptr), shape=rows.shape)

    def in_range(self, sample: Sample) -> tuple[Storage, Floats]:
        if not self._may_have_tiny_columns():
            return super().in_range(sample)
        units = units_of(abs(self.array[sample.rows]).max(axis=0).toarray().ravel())
        if (units == 1).all():
            return self, units
        scaled = self.array.copy()
        scaled.data /= np.repeat(units, np.diff(scaled.indptr))
        return SparseStorage(scaled), units

    def _may_have_tiny_columns(self) -> bool:
        starts = self.array.indptr
        return bool((np.abs(self.array.data[starts[:-1][starts[:-1] < starts[1:]]]) < TINY).any())


def checked_starts(array: sparse.sparray) -> Indices:
    starts = np.ascontiguousarray(array.indptr, np.intp)
    n_entries = min(len(array.data), len(array.indices))
    if starts[0] != 0 or starts[-1] > n_entries or (starts[1:] < starts[:-1]).any():
        raise ValueError("Sparse X is corrupt: its index pointers do not rise from 0 to nnz.")
    return starts


def positions_in(sample: Sample) -> Indices:
    """Return each row's position among the sampled ones, or -1."""
    positions = np.full(sample.n_rows, -1, np.int32)
    positions[sample.rows] = np.arange(len(sample.rows))
    return positions


def lines_of(array: sparse.sparray) -> SparseColumns:
    """Wrap the columns of a CSC array, or the rows of a CSR one, for the compiled loops."""
    return SparseColumns(*arrays_of(array))


def arrays_of(array: sparse.sparray) -> CompressedArrays:
    return (
        np.ascontiguousarray(array.data),
        np.ascontiguousarray(array.indices, np.int32),
        np.ascontiguousarray(array.indptr, np.intp),
    )


def is_crowded(sums: ColumnSums) -> Flags:
    """Mark the columns whose variance would cancel, were it taken about their shift."""
    with np.errstate(all="ignore"):
        return sums.second > CROWDED * (sums.second - sums.first**2)


def _scan(lines: SparseColumns, vectors: Floats, shift: Floats, pass_work: float) -> Floats:
    def scan_batch(batch: Floats, out: Floats) -> None:
        width = next(width for width in TABLE_WIDTHS if width >= len(batch))
        table = np.zeros((batch.shape[1], width))
        table[:, : len(batch)] = batch.T
        parallel_map(
            lambda part: lines.scan(shift, table, part.start, part.stop, out),
            split(len(shift), pass_work * (1 + width / 8)),
        )

    out = np.zeros((len(vectors), len(shift)))
    widest = TABLE_WIDTHS[-1]
    for start in range(0, len(vectors), widest):
        scan_batch(vectors[start : start + widest], out[start : start + widest])
    return out
