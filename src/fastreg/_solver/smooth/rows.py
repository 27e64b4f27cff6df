"""X as a matrix A that is multiplied a block of rows at a time, in float32 or in float64.

A is X itself where that is accurate, and otherwise X less its means.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from fastreg._design.design import RowDesign
from fastreg._design.storage.dense import DenseStorage
from fastreg._design.storage.in_place import LARGEST_SHIFT
from fastreg._design.storage.sparse import SparseStorage
from fastreg._design.storage.storage import Squarer, as_slice
from fastreg._linalg import tiled
from fastreg._native import cost
from fastreg._native.threads import parallel_map, split
from fastreg._solver.smooth.sparse_products import CompressedRows
from fastreg._types import Floats, Indices

# A block of X with this many bytes is still in cache when it is read the second time.
BLOCK_BYTES = 2**20
# A block has at most this many predictors, so that the loss's own arrays stay in cache.
BLOCK_PREDICTORS = 2**17
LONGEST_BLOCK = 2**14
# A matrix product is slow on fewer rows than this.
SHORTEST_BLOCK = 256
# BLAS multiplies matrices without packing them up to this many multiply-adds, which is twice as
# quick for a few classes. A block is cut into such strips, if they have the second number of rows.
LARGEST_UNPACKED = 1_000_000
SHORTEST_STRIP = 48
# A converted X is kept if it takes at most this many bytes. A larger one is converted in each pass.
LARGEST_COPY = 2**26
# From this many classes, products are bound by arithmetic, and repay converting X to float32.
MANY_CLASSES = 4
# The work of a multiply-add in a float64 matrix product that is large in every direction.
GEMM_WORK = 0.1

# This changes a block of products in place, for example into the derivatives of the loss.
Transform = Callable[[slice, Floats], None]


class Rows(ABC):
    shape: tuple[int, int]
    means: Floats  # The means of A's columns. They are zero if there is no intercept.
    scales: Floats  # The root mean squares of A's columns about those means.
    quickest_dtype: type[np.floating]
    pass_work: float  # The work of both products with all of A.
    block_length: int

    @abstractmethod
    def add_products(self, at: slice, coef: Floats, transform: Transform, out: Floats) -> None:
        """Add A[at].T @ T to `out`, where T is what `transform` makes of A[at] @ coef."""

    @abstractmethod
    def times(self, positions: Indices, coef: Floats) -> Floats:
        """Return A[positions] @ coef."""


class DenseRows(Rows):
    def __init__(
        self, array: Floats, rows: Indices, means: Floats, scales: Floats, n_classes: int
    ) -> None:
        self._array = array
        self._rows = rows
        self.shape = (len(rows), array.shape[1])
        self.scales = scales
        n_values = len(rows) * array.shape[1]
        is_small = n_values * n_classes <= cost.LARGEST_FLOAT64_PASS
        is_shifted = is_small or bool((np.abs(means) > LARGEST_SHIFT * scales).any())
        self._shift = means if is_shifted else None
        self.means = np.zeros(len(means)) if is_shifted else means
        is_float32 = not is_small and (array.dtype == np.float32 or n_classes >= MANY_CLASSES)
        self.quickest_dtype = np.float32 if is_float32 else np.float64
        itemsize = np.dtype(self.quickest_dtype).itemsize
        self.pass_work = n_values * (2 + 2 * GEMM_WORK * n_classes) * itemsize / 8
        shortest = SHORTEST_BLOCK if n_classes > 1 or not array.flags.c_contiguous else 16
        in_cache = min(BLOCK_BYTES // (itemsize * array.shape[1]), BLOCK_PREDICTORS // n_classes)
        self.block_length = min(max(in_cache, shortest), LONGEST_BLOCK)
        self._strip_length = LARGEST_UNPACKED // (array.shape[1] * n_classes)
        if n_classes == 1 or not SHORTEST_STRIP <= self._strip_length < self.block_length:
            self._strip_length = 0
        else:
            self.block_length -= self.block_length % self._strip_length
        self._copy: Floats | None = None
        is_in_place = (
            not is_shifted and array.dtype == self.quickest_dtype and len(rows) == len(array)
        )
        if not is_in_place and n_values * itemsize <= LARGEST_COPY:
            self._copy = self._converted()

    def add_products(self, at: slice, coef: Floats, transform: Transform, out: Floats) -> None:
        block = self._block(at, coef.dtype.type)
        n_strips = len(block) // self._strip_length if self._strip_length else 0
        if not n_strips:
            products = block @ coef
            transform(at, products)
            out += block.T @ products
            return
        cut = n_strips * self._strip_length
        strips = block[:cut].reshape(n_strips, self._strip_length, -1)
        products = np.empty((len(block), coef.shape[1]), coef.dtype)
        by_strip = products[:cut].reshape(n_strips, self._strip_length, -1)
        np.matmul(strips, coef, out=by_strip)
        np.matmul(block[cut:], coef, out=products[cut:])
        transform(at, products)
        out += (strips.transpose(0, 2, 1) @ by_strip).sum(axis=0)
        if cut < len(block):
            out += block[cut:].T @ products[cut:]

    def dense(self, positions: Indices, dtype: type[np.floating]) -> Floats:
        """Return a copy of these increasing rows."""
        block = self._block(as_slice(positions), dtype)
        return block if block.flags.owndata else block.copy(order="K")

    def times(self, positions: Indices, coef: Floats) -> Floats:
        return tiled.product(self._block(as_slice(positions), coef.dtype.type), coef)

    def _block(self, at: slice | Indices, dtype: type[np.floating]) -> Floats:
        if self._copy is not None and self._copy.dtype == dtype:
            return self._copy[at]
        values = self._array[as_slice(self._rows[at])]
        if self._shift is None:
            return values.astype(dtype, copy=False)
        out = np.empty_like(values, dtype)
        return np.subtract(values, self._shift, out=out, casting="same_kind")

    def _converted(self) -> Floats:
        if self.shape[0] <= self.block_length:
            return self._block(slice(None), self.quickest_dtype)
        out = np.empty_like(self._array, self.quickest_dtype, shape=self.shape)

        def write(at: slice) -> None:
            out[at] = self._block(at, self.quickest_dtype)

        tiled.by_rows(write, *self.shape)
        return out


class SparseRows(Rows):
    def __init__(self, design: RowDesign, storage: SparseStorage, n_classes: int) -> None:
        self._storage = storage
        self._sample = design.sample
        self._matrix = storage.by_rows
        self._arrays = (
            np.ascontiguousarray(self._matrix.data),
            np.ascontiguousarray(self._matrix.indices, np.int32),
            self._matrix.indptr.astype(np.intp),
        )
        self._rows = CompressedRows(*self._arrays, design.sample.rows)
        self.shape = (design.n_samples, storage.shape[1])
        self.means = design.x.mean
        self.scales = design.x.scale
        self._n_entries = self._matrix.nnz * design.n_samples / storage.shape[0]
        is_large = (self._n_entries + self.shape[1]) * n_classes > cost.LARGEST_FLOAT64_PASS
        self.quickest_dtype = np.float32 if is_large and n_classes > 1 else np.float64
        self.pass_work = self._n_entries * (cost.ENTRY_WORK + n_classes)
        self.block_length = min(max(BLOCK_PREDICTORS // n_classes, 1), LONGEST_BLOCK)

    def add_products(self, at: slice, coef: Floats, transform: Transform, out: Floats) -> None:
        products = np.empty((at.stop - at.start, coef.shape[1]), coef.dtype)
        self._rows.times(at.start, coef, products)
        transform(at, products)
        self._rows.add_transposed(at.start, products, out)

    def add_squares(self, at: slice, coef: Floats, transform: Transform, out: Floats) -> None:
        """Do as `add_products` does, but multiply T by the squares of A[at]."""
        products = np.empty((at.stop - at.start, coef.shape[1]), coef.dtype)
        self._rows.times(at.start, coef, products)
        transform(at, products)
        self._rows.add_transposed(at.start, products, out, of_squares=True)

    def times(self, positions: Indices, coef: Floats) -> Floats:
        products = np.empty((len(positions), coef.shape[1]), coef.dtype)
        CompressedRows(*self._arrays, self._sample.rows[positions]).times(0, coef, products)
        return products

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return each column's weighted sum of values, and of squares."""

        def add(part: slice) -> Floats:
            sums = np.zeros((self.shape[1], 2))
            self._rows.add_moments(part.start, weights[part], sums)
            return sums

        sums = tiled.total(parallel_map(add, split(len(weights), self.moments_work, most=2)))
        return sums[:, 0], sums[:, 1]

    @property
    def moments_work(self) -> float:
        return cost.ENTRY_WORK * self._n_entries

    @property
    def gram_work(self) -> float:
        lengths = np.diff(self._arrays[2]) + 2.0
        return cost.ENTRY_WORK * float(lengths @ lengths) / 2

    def gram(self, weights: Floats) -> Floats:
        """Return the weighted cross-products of A's columns."""
        return self._square(weights / self._sample.weights)[1][:-1, :-1]

    @cached_property
    def _square(self) -> Squarer:
        return self._storage.sparse_squarer(self._sample, np.zeros(self.shape[1]))[0]


def rows_of(design: RowDesign) -> Rows | None:
    """Return the design's rows, or None if its storage is not one that can be read in blocks."""
    storage = design.storage
    x = design.x
    n_classes = len(design.y_mean)
    if type(storage) is DenseStorage:
        return DenseRows(storage.array, design.sample.rows, x.mean, x.scale, n_classes)
    if not isinstance(storage, SparseStorage) or not storage.by_rows.nnz:
        return None
    if storage.shape[0] * storage.shape[1] * n_classes <= cost.LARGEST_FLOAT64_PASS / 4:
        return DenseRows(storage.by_rows.toarray(), design.sample.rows, x.mean, x.scale, n_classes)
    has_large_mean = (np.abs(x.mean) * x.factors > LARGEST_SHIFT).any()
    if has_large_mean or storage.shape[1] > np.iinfo(np.int32).max:
        return None
    return SparseRows(design, storage, n_classes)
