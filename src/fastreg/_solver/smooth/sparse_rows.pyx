"""The rows of a sparse X, for the smooth solver."""

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t

from fastreg._native cimport dispatch
from fastreg._native.dispatch cimport kernels
from fastreg._solver.smooth.rows cimport Pass, Rows

import numpy as np

from fastreg._native import cost

# A block has this many predictors, but no fewer rows than the second number.
BLOCK_PREDICTORS = 2**12
SHORTEST_BLOCK = 128


cdef class SparseRows(Rows):
    cdef object storage, sample, square
    cdef const double[::1] values
    cdef const int32_t[::1] columns
    cdef const Py_ssize_t[::1] starts, rows
    cdef double n_entries

    def __init__(self, design, Py_ssize_t n_classes):
        self.storage = design.storage
        self.sample = design.sample
        self.values, self.columns, self.starts = self.storage.row_arrays
        self.rows = self.sample.rows
        self.n_rows = self.rows.shape[0]
        self.n_columns = self.storage.shape[1]
        self.n_classes = n_classes
        self.class_step = 1
        self.column_step = padded_width(n_classes)
        self.coef_values = self.column_step * self.n_columns
        self.means = design.x.mean
        self.scales = design.x.scale
        n_all_rows = self.starts.shape[0] - 1
        self.n_entries = <double> self.starts[n_all_rows] * self.n_rows / n_all_rows
        is_large = (self.n_entries + self.n_columns) * n_classes > cost.LARGEST_FLOAT64_PASS
        self.prefers_float32 = is_large and n_classes > 1
        self.pass_work = self.n_entries * (cost.ENTRY_WORK + 2 * min(n_classes, 4) + n_classes / 2)
        self.block_length = min(max(BLOCK_PREDICTORS // n_classes, SHORTEST_BLOCK), self.n_rows)

    @property
    def moments_work(self):
        return cost.ENTRY_WORK * self.n_entries

    def moments(self, const double[::1] weights):
        cdef double[:, ::1] sums = np.zeros((self.n_columns, 2))
        cdef Py_ssize_t i, entry
        cdef double weighted
        with nogil:
            for i in range(self.n_rows):
                for entry in range(self.starts[self.rows[i]], self.starts[self.rows[i] + 1]):
                    weighted = weights[i] * self.values[entry]
                    sums[self.columns[entry], 0] += weighted
                    sums[self.columns[entry], 1] += weighted * self.values[entry]
        return sums.base.T

    @property
    def gram_work(self):
        cdef double n_products = 0.0, length
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            length = self.starts[self.rows[i] + 1] - self.starts[self.rows[i]] + 2.0
            n_products += length * length / 2
        return cost.ENTRY_WORK * n_products

    def gram(self, weights):
        """Return the weighted cross-products of A's columns."""
        if self.square is None:
            self.square = self.storage.sparse_squarer(self.sample, np.zeros(self.n_columns))[0]
        return self.square(weights / self.sample.weights)[1][:self.n_columns, :self.n_columns]

    cdef inline dispatch.SparseRows block(self, Pass* task) noexcept nogil:
        return dispatch.SparseRows(
            &self.values[0], &self.columns[0], <const ptrdiff_t*> &self.starts[0],
            <const ptrdiff_t*> &self.rows[task.start], task.table.length,
        )

    cdef void add_products(self, Pass* task) noexcept nogil:
        kernels.rows_times(self.block(task), task.coef, self.column_step, task.table)

    cdef void add_transposed(self, Pass* task, bint of_squares) noexcept nogil:
        kernels.rows_add(self.block(task), task.table, of_squares, task.sums, self.column_step)


cdef Py_ssize_t padded_width(Py_ssize_t n_classes) noexcept:
    """Return the length of a column's line of classes, which fills whole vectors."""
    cdef Py_ssize_t unit = 1 if n_classes == 1 else 4 if n_classes <= 4 else 8
    if n_classes > 24:
        unit = 16
    return (n_classes + unit - 1) // unit * unit
