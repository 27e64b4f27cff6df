"""The rows of a dense X, for the smooth solver."""

from libc.math cimport fabs

from fastreg._linalg.lines_blas cimport add_dots_by_blas, add_mixes_by_blas
from fastreg._native.dispatch cimport Lines, kernels, typed_lines
from fastreg._solver.smooth.block_reader cimport BlockReader
from fastreg._solver.smooth.rows cimport Pass, Rows

import numpy as np

from fastreg._design.storage.in_place import LARGEST_SHIFT
from fastreg._native import cost
from fastreg._native.dispatch import vector_width

# A block of X with this many bytes is still in cache when it is read the second time.
BLOCK_BYTES = 2**18
# A block has at most this many predictors, so that the loss's own arrays stay in cache.
BLOCK_PREDICTORS = 2**17
LONGEST_BLOCK = 1024
# Shorter columns are slow to stream, and a matrix product is slow on fewer rows.
SHORTEST_BLOCK = 256
# A converted X is kept if it takes at most this many bytes. A larger one is converted in each pass.
LARGEST_COPY = 2**26
# From this many classes, products are bound by arithmetic, and repay converting X in each pass.
MANY_CLASSES = 8
# From this many classes and columns, BLAS multiplies faster than the kernels do. The keys are the
# number of doubles in one of the kernels' vectors.
BLAS_WIDTHS = {8: 128, 4: 48, 2: 16}
# Rows with fewer values than this fill vectors poorly, so a copy of them is made by columns.
NARROW = 96


cdef class DenseRows(Rows):
    cdef BlockReader exact, single  # The first is for products in float64, the second in float32.
    cdef bint uses_blas

    def __init__(self, array, rows, means, scales, Py_ssize_t n_classes):
        self.n_rows = len(rows)
        self.n_columns = array.shape[1]
        self.n_classes = n_classes
        self.class_step = 16 * ((self.n_columns + 15) // 16 | 1)
        self.column_step = 1
        self.coef_values = n_classes * self.class_step
        self.uses_blas = min(n_classes, self.n_columns) >= BLAS_WIDTHS[vector_width()]
        cdef double n_values = self.n_rows * self.n_columns
        is_shifted = has_large_mean(means, scales)
        self.scales = scales
        self.means = np.zeros(self.n_columns) if is_shifted else means
        self.exact = BlockReader(array, rows, means if is_shifted else None, False, self.uses_blas)
        is_large = n_values * n_classes > cost.LARGEST_FLOAT64_PASS
        self.may_copy = is_large and 4 * n_values <= LARGEST_COPY
        self.pass_work = n_values * (1.2 + 2 * cost.GEMM_WORK * n_classes)
        if is_large and (self.reads_float32_in_place() or self.repays_float32()):
            self.switch_to_float32()
        elif not self.exact.is_in_place and 8 * n_values <= LARGEST_COPY:
            self.exact = self.reader_of_copy(False)

        is_streamed = n_classes == 1 and self.exact.is_by_rows and self.n_columns >= NARROW
        in_cache = min(BLOCK_BYTES // (8 * self.n_columns), BLOCK_PREDICTORS // n_classes)
        length = max(in_cache, 16 if is_streamed else SHORTEST_BLOCK) // 16 * 16
        self.block_length = min(length, LONGEST_BLOCK, self.n_rows)
        is_in_place = self.exact.is_in_place and (self.single is None or self.single.is_in_place)
        self.copy_values = 0 if is_in_place else self.block_length * self.n_columns

    cdef bint reads_float32_in_place(self):
        return self.exact.source.is_float32 and self.exact.shift is None

    cdef bint repays_float32(self):
        """Whether even a few passes repay a copy in float32, or a conversion in each."""
        return self.n_classes >= (2 if self.may_copy else MANY_CLASSES)

    cpdef switch_to_float32(self):
        exact = self.exact
        self.single = BlockReader(exact.array, exact.rows, exact.shift, True, self.uses_blas)
        has_short_lines = self.n_classes > 1 and self.single.is_by_rows and self.n_columns < NARROW
        if self.may_copy and (has_short_lines or not self.single.is_in_place):
            self.single = self.reader_of_copy(True)
        self.prefers_float32 = True
        self.may_copy = False
        self.pass_work /= 2

    cdef BlockReader reader_of_copy(self, bint is_float32):
        by_rows = self.exact.is_by_rows and self.n_columns >= NARROW
        copy = self.exact.copied(None, is_float32, by_rows)
        every_row = np.arange(self.n_rows, dtype=np.intp)
        return BlockReader(copy, every_row, None, is_float32, self.uses_blas)

    def dense(self, positions, bint is_float32):
        """Return a copy of the rows at these increasing positions. With None, return them all."""
        cdef BlockReader reader = self.single if is_float32 and self.single else self.exact
        return reader.copied(positions, is_float32, reader.is_by_rows)

    @property
    def moments_work(self):
        return 2.0 * self.n_rows * self.n_columns

    def moments(self, const double[::1] weights):
        cdef BlockReader reader = self.exact if self.single is None else self.single
        cdef double[:, ::1] sums = np.zeros((4, self.n_columns))  # The last row is a shift of zero.
        cdef double[::1] copy = np.empty(self.copy_values + 1)
        cdef Py_ssize_t start = 0, count
        kernel = kernels.summarise_rows if reader.is_by_rows else kernels.summarise_columns
        with nogil:
            while (count := min(self.block_length, self.n_rows - start)):
                kernel(
                    reader.read(start, count, &copy[0]), &sums[3, 0], &weights[start],
                    &weights[start], &sums[0, 0], self.n_columns,
                )
                start += count
        return sums.base[0], sums.base[1]

    cdef void add_products(self, Pass* task) noexcept nogil:
        cdef Lines table = task.table
        cdef Lines coef = typed_lines(
            task.coef, self.class_step, self.n_classes, self.n_columns, table.is_float32
        )
        if table.is_float32:
            task.block = self.single.read(task.start, table.length, task.copy)
        else:
            task.block = self.exact.read(task.start, table.length, task.copy)
        self.multiply(task.block, coef, self.is_by_rows(task), <void*> table.first, table.stride)

    cdef void add_transposed(self, Pass* task, bint of_squares) noexcept nogil:
        self.multiply(task.block, task.table, not self.is_by_rows(task), task.sums, self.class_step)

    cdef inline bint is_by_rows(self, Pass* task) noexcept nogil:
        return self.single.is_by_rows if task.table.is_float32 else self.exact.is_by_rows

    cdef void multiply(
        self, Lines block, Lines vectors, bint along_lines, void* out, Py_ssize_t stride
    ) noexcept nogil:
        """Add to `out` the vectors' products with the lines, or else their mixes of the lines."""
        if self.uses_blas and along_lines:
            add_dots_by_blas(block, vectors, out, stride)
        elif self.uses_blas:
            add_mixes_by_blas(block, vectors, out, stride)
        elif vectors.is_float32 and along_lines:
            kernels.single_dots(block, vectors, <float*> out, stride)
        elif vectors.is_float32:
            kernels.single_combine(block, vectors, <float*> out, stride)
        elif along_lines:
            kernels.dots(block, NULL, vectors, <double*> out, stride)
        else:
            kernels.combine(block, NULL, vectors, 1.0, <double*> out, stride)


cpdef bint has_large_mean(const double[::1] means, const double[::1] scales):
    """Whether products with some column would cancel, unless its mean is subtracted first."""
    cdef double largest = LARGEST_SHIFT
    cdef Py_ssize_t j
    for j in range(means.shape[0]):
        if fabs(means[j]) > largest * scales[j]:
            return True
    return False
