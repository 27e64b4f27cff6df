"""A working set held as Z'Z. It tracks the gradient Z'R in place of the residual."""

from libc.string cimport memcpy

from fastreg._design.panels.panel cimport GramBlock, Combination, Panel, gram_row_work
from fastreg._native.dispatch cimport Lines, kernels, lines
from fastreg._native.products cimport subtract_mixes
from fastreg._native.runtime cimport aligned_rows

import numpy as np

cdef enum:
    MOST_WAITING = 12


cdef class GramPanel(Panel):
    """A panel built from Z'Z, y'Z and y'y. `source`, if given, supplies columns that join later."""

    cdef Panel source
    cdef object storage
    cdef double[:, ::1] data
    cdef double squared_target
    cdef Py_ssize_t waiting[MOST_WAITING]
    cdef Py_ssize_t n_waiting
    cdef double[:, ::1] changes, by_task  # The changes of the waiting slots, and their transpose.

    def __init__(self, gram, correlations, squared_target, source=None):
        self.source = source
        self.squared_target = squared_target
        self.data = self.storage = gram
        self.has_residual = False
        self.n_tasks = len(correlations)
        if self.n_tasks > 1:
            self.changes = np.empty((MOST_WAITING, self.n_tasks))
            self.by_task = np.empty((self.n_tasks, MOST_WAITING))
        self.resize(correlations)

    cdef resize(self, correlations):
        self.size = correlations.shape[1]
        self.target = np.ascontiguousarray(correlations)
        self.state = aligned_rows(self.n_tasks, self.size)
        self.read_work = self.n_tasks
        self.write_work = gram_row_work(self.size, self.n_tasks)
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
        cdef const double* row = &self.data[slot, 0]
        cdef Py_ssize_t task, k
        cdef double product
        for task in range(self.n_tasks):
            out[task] = self.state[task, slot]
        for k in range(self.n_waiting):
            product = row[self.waiting[k]]
            for task in range(self.n_tasks):
                out[task] -= product * self.changes[k, task]

    cdef void apply(self, Py_ssize_t slot, const double* change) noexcept nogil:
        if self.n_tasks == 1:
            kernels.axpy(self.size, -change[0], &self.data[slot, 0], &self.state[0, 0])
            return
        # Several tasks outgrow the cache, so changes wait, and go in as one matrix product.
        cdef Py_ssize_t task
        self.waiting[self.n_waiting] = slot
        for task in range(self.n_tasks):
            self.changes[self.n_waiting, task] = self.by_task[task, self.n_waiting] = change[task]
        self.n_waiting += 1
        if self.n_waiting == MOST_WAITING:
            self.settle()

    cdef int apply_many(
        self, const Py_ssize_t* slots, Py_ssize_t count, const double* changes
    ) except -1 nogil:
        return subtract_mixes(
            self.picked(slots, count), lines(changes, 0, 1, count, NULL), &self.state[0, 0], 0
        )

    cdef void settle(self) noexcept nogil:
        if self.n_waiting:
            kernels.combine(
                self.picked(self.waiting, self.n_waiting), NULL,
                lines(&self.by_task[0, 0], MOST_WAITING, self.n_tasks, self.n_waiting, NULL), -1.0,
                &self.state[0, 0], self.state.shape[1],
            )
            self.n_waiting = 0

    cdef inline Lines picked(self, const Py_ssize_t* slots, Py_ssize_t count) noexcept nogil:
        return lines(&self.data[0, 0], self.data.shape[1], count, self.size, slots)

    cdef int gradients(
        self, const Py_ssize_t* slots, Py_ssize_t count, double* out, Py_ssize_t stride
    ) except -1 nogil:
        cdef Py_ssize_t task, i
        for task in range(self.n_tasks):
            for i in range(count):
                out[task * stride + i] = self.state[task, slots[i]]
        return 0

    cdef int restart(self, Combination combination) except -1 nogil:
        cdef Py_ssize_t task
        for task in range(self.n_tasks):
            memcpy(&self.state[task, 0], &self.target[task, 0], 8 * self.size)
        return subtract_mixes(
            self.picked(combination.slots, combination.values.length), combination.values,
            &self.state[0, 0], self.state.shape[1],
        )

    cdef double squared_residual(self, Combination combination) noexcept nogil:
        cdef const double* values
        cdef Py_ssize_t task, i, slot
        cdef double total = self.squared_target
        for task in range(self.n_tasks):
            values = <const double*> combination.values.first + task * combination.values.stride
            for i in range(combination.values.length):
                slot = combination.slots[i]
                total -= values[i] * (self.target[task, slot] + self.state[task, slot])
        # The quadratic model of a Newton step lacks the constant y'y, and so may be negative.
        return max(total, 0.0) if self.squared_target else total

    cdef int products(self, GramBlock block) except -1 nogil:
        cdef Py_ssize_t r, c
        cdef const double* row
        for r in range(block.n_rows):
            row = &self.data[block.rows[r], 0]
            for c in range(block.n_columns):
                block.out[r * block.stride + c] = row[block.columns[c]]
        return 0
