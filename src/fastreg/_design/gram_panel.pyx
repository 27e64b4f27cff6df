"""A working set held as Z'Z. It tracks the gradient Z'R in place of the residual."""

from libc.string cimport memcpy

from fastreg._design.panel cimport Block, Combination, Panel
from fastreg._native.dispatch cimport kernels, lines
from fastreg._native.runtime cimport CALL_WORK, aligned_rows

import numpy as np


cdef class GramPanel(Panel):
    """Built from Z'Z, y'Z and y'y. `source`, if given, supplies columns that join later."""

    cdef Panel source
    cdef object storage
    cdef double[:, ::1] data
    cdef double squared_target

    def __init__(self, gram, correlations, squared_target, source=None):
        self.source, self.squared_target = source, squared_target
        self.data = self.storage = gram
        self.n_tasks = len(correlations)
        self.resize(correlations)

    cdef resize(self, correlations):
        self.size = correlations.shape[1]
        self.target = np.ascontiguousarray(correlations)
        self.state = aligned_rows(self.n_tasks, self.size)
        self.read_work = self.n_tasks
        self.write_work = self.n_tasks * (self.size + CALL_WORK / 2)
        self.product_work = 4.0

    def follow(self, slots, correlations):
        """Catch up with `fill` on the source. The residual must be restarted afterwards."""
        cdef Py_ssize_t size = self.source.size, old = self.size
        if size > self.data.shape[0]:
            larger = aligned_rows(size + size // 2, size + size // 2)
            larger[:old, :old] = self.storage[:old, :old]
            self.data = self.storage = larger
        self.resize(correlations)
        is_kept = np.ones(size, bool)
        is_kept[slots] = False
        cdef const Py_ssize_t[::1] order = np.concatenate([np.flatnonzero(is_kept), slots])
        cdef Py_ssize_t first = size - len(slots), r, c
        cdef const double[:, ::1] fresh = self.source.gram(order, first)
        with nogil:
            for r in range(first, size):
                for c in range(size):
                    self.data[order[r], order[c]] = fresh[r - first, c]
            for c in range(first):
                for r in range(first, size):
                    self.data[order[c], order[r]] = fresh[r - first, c]

    cdef void gradient(self, Py_ssize_t slot, double* out) noexcept nogil:
        cdef Py_ssize_t task
        for task in range(self.n_tasks):
            out[task] = self.state[task, slot]

    cdef void apply(self, Py_ssize_t slot, const double* change) noexcept nogil:
        cdef Py_ssize_t task
        for task in range(self.n_tasks):
            kernels.axpy(self.size, -change[task], &self.data[slot, 0], &self.state[task, 0])

    cdef int gradients(
        self, const Py_ssize_t* slots, Py_ssize_t count, double* out, Py_ssize_t stride
    ) except -1 nogil:
        cdef Py_ssize_t task, i
        for task in range(self.n_tasks):
            for i in range(count):
                out[task * stride + i] = self.state[task, slots[i]]
        return 0

    cdef int restart(self, Combination combination) except -1 nogil:
        cdef Py_ssize_t task, count = combination.values.length
        for task in range(self.n_tasks):
            memcpy(&self.state[task, 0], &self.target[task, 0], 8 * self.size)
        kernels.combine(
            lines(&self.data[0, 0], self.data.shape[1], count, self.size, combination.slots), NULL,
            combination.values, -1.0, &self.state[0, 0], self.state.shape[1],
        )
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

    cdef int products(self, Block block) except -1 nogil:
        cdef Py_ssize_t r, c
        cdef const double* row
        for r in range(block.n_rows):
            row = &self.data[block.rows[r], 0]
            for c in range(block.n_columns):
                block.out[r * block.stride + c] = row[block.columns[c]]
        return 0
