"""Products with a `CentredOperator` A, for a few targets at once.

Coefficients have a line of `step` values for each column, of which the first `count` are in use.
Residuals and images have a line for each target.
"""

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t
from libc.string cimport memset

from fastreg._native.dispatch cimport SparseRows, kernels, lines
from fastreg._native.runtime cimport aligned_rows, count_tasks, run_split

import numpy as np

from fastreg._design.storage.sparse import SparseStorage
from fastreg._native import cost

cdef enum:
    BLOCK_ROWS = 128  # This many rows are still in cache for their second product.
    MOST_TASKS = 16


def normal_operator(design, count):
    is_sparse = isinstance(design.storage, SparseStorage) and design.storage.column_counts().any()
    return (SparseOperator if is_sparse else NormalOperator)(design, count)


cdef class NormalOperator:
    """The design's own products, for any storage."""

    def __init__(self, design, Py_ssize_t count):
        self.design = design
        self.n_rows = len(design.sample.rows)
        self.n_columns = len(design.norms)
        self.count = count
        self.step = 1 if count == 1 else (count + 3) // 4 * 4
        self.work = design.storage.pass_work * (1.5 + self.step / 2.0)

    cdef int multiply(self, const double* directions, double* images, double* out) except -1 nogil:
        """Write A d and A'A d."""
        with gil:
            coefs = np.asarray(<double[:self.n_columns, :self.step]> <double*> directions)
            np.asarray(<double[:self.count, :self.n_rows]> images)[:] = self.design.apply(
                coefs.T[:self.count].copy()
            )
        return self.correlate(images, out)

    cdef int correlate(self, const double* residuals, double* out) except -1 nogil:
        """Write A'r."""
        with gil:
            vectors = np.asarray(<double[:self.count, :self.n_rows]> <double*> residuals)
            table = np.asarray(<double[:self.n_columns, :self.step]> out)
            table[:, :self.count] = self.design.correlate(vectors).T
        return 0


cdef class SparseOperator(NormalOperator):
    """Takes both products in one pass, while each row is in cache."""

    cdef const double[::1] values, weights, roots, factors, offsets
    cdef const int32_t[::1] columns
    cdef const Py_ssize_t[::1] starts, rows
    cdef bint is_centred
    cdef Py_ssize_t n_tasks
    cdef double[::1] scaled
    cdef double[:, ::1] sums, tables, means
    # These describe the pass in progress. Without `images`, it has only the second product.
    cdef const double* residuals
    cdef double* images
    cdef double* out

    def __init__(self, design, Py_ssize_t count):
        super().__init__(design, count)
        self.values, self.columns, self.starts = design.storage.shifted_row_arrays(design.shift)
        self.rows = design.sample.rows
        self.weights = design.sample.weights
        self.roots = design.sample.roots
        self.factors = design.factors
        self.is_centred = design.centred
        if self.is_centred:  # The shift is only near the mean, and leaves this much.
            self.offsets = np.ascontiguousarray(design.sums.first)
        else:
            self.offsets = np.zeros(self.n_columns)
        # Each task has its own sum for every column, which must not outweigh its entries.
        cdef double most = max(self.values.shape[0] / (16.0 * self.n_columns), 2.0)
        self.n_tasks = count_tasks(min(most, self.work / 2 / cost.SHARE_WORK, MOST_TASKS))
        self.scaled = aligned_rows(1, self.n_columns * self.step)[0]
        self.sums = aligned_rows(self.n_tasks, self.n_columns * self.step)
        self.tables = aligned_rows(self.n_tasks, count * BLOCK_ROWS)
        self.means = aligned_rows(self.n_tasks, self.step)

    cdef int multiply(self, const double* directions, double* images, double* out) except -1 nogil:
        cdef Py_ssize_t step = self.step, j, k, i
        cdef double* scaled = &self.scaled[0]
        cdef const double* factors = &self.factors[0]
        cdef double mean
        if step == 1:
            for j in range(self.n_columns):
                scaled[j] = directions[j] * factors[j]
        else:
            for j in range(self.n_columns):
                for k in range(j * step, (j + 1) * step):
                    scaled[k] = directions[k] * factors[j]
        self.images = images
        self.make_pass(out)
        for k in range(self.count):
            mean = self.means[0, k] if self.is_centred else 0.0
            for i in range(self.n_rows):
                images[k * self.n_rows + i] = (images[k * self.n_rows + i] - mean) * self.roots[i]
        return 0

    cdef int correlate(self, const double* residuals, double* out) except -1 nogil:
        self.residuals = residuals
        self.images = NULL
        return self.make_pass(out)

    cdef int make_pass(self, double* out) except -1 nogil:
        cdef Py_ssize_t task
        self.out = out
        run_split(run_tasks, <void*> self, self.n_tasks, 1, self.work)
        for task in range(1, self.n_tasks):
            kernels.axpy(self.count, 1.0, &self.means[task, 0], &self.means[0, 0])
        cdef double work = 2.0 * self.n_tasks * self.n_columns * self.step
        return run_split(add_tasks, <void*> self, self.n_columns, 64, work)

    cdef void run_task(self, Py_ssize_t number) noexcept nogil:
        cdef Py_ssize_t n = self.n_rows, first = n * number // self.n_tasks, length, k, i
        cdef Py_ssize_t stop = n * (number + 1) // self.n_tasks
        cdef double* table = &self.tables[number, 0]
        cdef const double* given = self.images if self.images else self.residuals
        cdef const double* factors = &self.weights[0] if self.images else &self.roots[0]
        cdef SparseRows block
        memset(&self.sums[number, 0], 0, 8 * self.n_columns * self.step)
        memset(&self.means[number, 0], 0, 8 * self.step)
        while (length := min(<Py_ssize_t> BLOCK_ROWS, stop - first)):
            block = SparseRows(
                &self.values[0], &self.columns[0], <const ptrdiff_t*> &self.starts[0],
                <const ptrdiff_t*> &self.rows[first], length,
            )
            if self.images:
                for k in range(self.count):
                    memset(self.images + k * n + first, 0, 8 * length)
                kernels.rows_times(
                    block, &self.scaled[0], self.step,
                    lines(self.images + first, n, self.count, length, NULL),
                )
            for k in range(self.count):
                self.means[number, k] += kernels.dot(length, given + k * n + first, factors + first)
                for i in range(length):
                    table[k * BLOCK_ROWS + i] = given[k * n + first + i] * factors[first + i]
            kernels.rows_add(
                block, lines(table, BLOCK_ROWS, self.count, length, NULL), False,
                &self.sums[number, 0], self.step,
            )
            first += length

    cdef void add_columns(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t step = self.step, task, j, k
        cdef double* sums = &self.sums[0, 0]
        cdef const double* means = &self.means[0, 0]
        cdef const double* offsets = &self.offsets[0]
        cdef const double* factors = &self.factors[0]
        cdef double* out = self.out
        for task in range(1, self.n_tasks):
            kernels.axpy(
                (stop - start) * step, 1.0, &self.sums[task, start * step], sums + start * step
            )
        if step == 1:
            for j in range(start, stop):
                out[j] = (sums[j] - means[0] * offsets[j]) * factors[j]
            return
        for j in range(start, stop):
            for k in range(step):
                out[j * step + k] = (sums[j * step + k] - means[k] * offsets[j]) * factors[j]


cdef void run_tasks(void* operator, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t number
    for number in range(start, stop):
        (<SparseOperator> operator).run_task(number)


cdef void add_tasks(void* operator, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    (<SparseOperator> operator).add_columns(start, stop)
