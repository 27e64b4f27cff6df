"""All features, held as the sparse E'E of their stored entries:

    Z'Z = E'E - offsets offsets'

Centring would fill the matrix, so it stays a rank-one term. Like any Gram panel, this one tracks
the gradient Z'R in place of the residual.
"""

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from fastreg._design.panels.panel cimport GramBlock, Combination, Panel
from fastreg._native.dispatch cimport kernels
from fastreg._native.runtime cimport CALL_WORK, ENTRY_WORK

import numpy as np


cdef class SparseGramPanel(Panel):
    """A panel built from E'E as CSR, the offsets, y'Z and y'y.

    The gradient is Z'R[task] = state + lifts[task] * offsets.
    """

    cdef const double[::1] values, offsets
    cdef const int32_t[::1] columns
    cdef const Py_ssize_t[::1] starts
    cdef double[::1] lifts, row
    cdef double squared_target

    def __init__(self, products, offsets, correlations, squared_target):
        self.values = products.data
        self.columns = products.indices.astype(np.int32, copy=False)
        self.starts = products.indptr.astype(np.intp)
        self.offsets = offsets
        self.squared_target = squared_target
        self.n_tasks, self.size = correlations.shape
        self.has_residual = False
        self.target = np.ascontiguousarray(correlations)
        self.state = correlations.copy()
        self.lifts = np.zeros(self.n_tasks)
        self.row = np.zeros(self.size)
        # Features with long rows tend to enter first, so costs use the root mean square length.
        cdef double length = np.sqrt(np.mean(np.diff(products.indptr) ** 2.0))
        self.read_work = 2 * self.n_tasks
        self.write_work = self.n_tasks * (ENTRY_WORK * length + CALL_WORK)
        self.product_work = 2 * ENTRY_WORK

    cdef inline void add_row(self, Py_ssize_t slot, double factor, double* to) noexcept nogil:
        cdef Py_ssize_t start = self.starts[slot], count = self.starts[slot + 1] - start
        if count:
            kernels.sparse_axpy(count, &self.values[start], &self.columns[start], factor, to)

    cdef inline void task_apply(
        self, Py_ssize_t slot, Py_ssize_t task, double change
    ) noexcept nogil:
        self.add_row(slot, -change, &self.state[task, 0])
        self.lifts[task] += change * self.offsets[slot]

    cdef void gradient(self, Py_ssize_t slot, double* out) noexcept nogil:
        cdef Py_ssize_t task
        for task in range(self.n_tasks):
            out[task] = self.state[task, slot] + self.lifts[task] * self.offsets[slot]

    cdef void apply(self, Py_ssize_t slot, const double* change) noexcept nogil:
        cdef Py_ssize_t task
        for task in range(self.n_tasks):
            self.task_apply(slot, task, change[task])

    cdef void settle(self) noexcept nogil:
        """Add the centring terms, `lifts`, into the state."""
        cdef Py_ssize_t task
        for task in range(self.n_tasks):
            kernels.axpy(self.size, self.lifts[task], &self.offsets[0], &self.state[task, 0])
            self.lifts[task] = 0.0

    cdef int gradients(
        self, const Py_ssize_t* slots, Py_ssize_t count, double* out, Py_ssize_t stride
    ) except -1 nogil:
        cdef Py_ssize_t task, i
        for task in range(self.n_tasks):
            for i in range(count):
                out[task * stride + i] = (
                    self.state[task, slots[i]] + self.lifts[task] * self.offsets[slots[i]]
                )
        return 0

    cdef int restart(self, Combination combination) except -1 nogil:
        cdef const double* values
        cdef Py_ssize_t task, i
        memcpy(&self.state[0, 0], &self.target[0, 0], 8 * self.n_tasks * self.size)
        for task in range(self.n_tasks):
            values = <const double*> combination.values.first + task * combination.values.stride
            for i in range(combination.values.length):
                self.task_apply(combination.slots[i], task, values[i])
        self.settle()
        return 0

    cdef double squared_residual(self, Combination combination) noexcept nogil:
        cdef const double* values
        cdef Py_ssize_t task, i, slot
        cdef double total = self.squared_target
        for task in range(self.n_tasks):
            values = <const double*> combination.values.first + task * combination.values.stride
            for i in range(combination.values.length):
                slot = combination.slots[i]
                total -= values[i] * (self.target[task, slot] + self.state[task, slot])
        return max(total, 0.0)

    cdef int products(self, GramBlock block) except -1 nogil:
        cdef Py_ssize_t r, c, slot, other
        for r in range(block.n_rows):
            slot = block.rows[r]
            self.add_row(slot, 1.0, &self.row[0])
            for c in range(block.n_columns):
                other = block.columns[c]
                block.out[r * block.stride + c] = (
                    self.row[other] - self.offsets[slot] * self.offsets[other]
                )
            self.add_row(slot, -1.0, &self.row[0])  # This leaves exact zeros in the row again.
        return 0
