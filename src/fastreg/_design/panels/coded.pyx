"""A working set that keeps each column in its narrow type, and decodes it in registers."""

from libc.string cimport memcpy

from fastreg._design.panels.panel cimport GramBlock, Combination, Panel
from fastreg._native.dispatch cimport CODED_FLOAT64, Coded, Lines, kernels, lines
from fastreg._native.products cimport write_dots
from fastreg._native.runtime cimport CALL_WORK, PRODUCT_WORK, aligned_rows, check_interrupt

import numpy as np

cdef enum:
    BAND = 24  # This many columns are decoded at once for a Gram matrix.
    FEW_VECTORS = 3  # Up to this many vectors are multiplied with no decoded copy.


cdef struct Column:
    Coded line
    double factor


cdef class CodedPanel(Panel):
    """Z[:, slot] = (its column - mean) * roots * factor.

    `gather(features)` yields the codes of each column on the sample, their type, and the value of
    a missing call.
    """

    cdef object gather, means, factors
    cdef list buffers
    cdef const double[::1] roots
    cdef bint is_uniform
    cdef unsigned char[:, ::1] table  # Each row holds the bytes of one Column.
    cdef double[:, ::1] decoded

    def __init__(self, gather, target, roots, means, factors):
        self.gather = gather
        self.roots = roots
        self.means = means
        self.factors = factors
        self.n_tasks, self.n_samples = target.shape
        self.is_uniform = roots.min() == roots.max()
        self.buffers = []
        self.target = aligned_rows(self.n_tasks, self.n_samples)
        self.state = aligned_rows(self.n_tasks, self.n_samples)
        self.target.base[:, :self.n_samples] = self.state.base[:, :self.n_samples] = target
        self.table = np.empty((0, sizeof(Column)), np.uint8)
        self.decoded = aligned_rows(2 * BAND, self.n_samples)
        self.read_work = self.write_work = CALL_WORK / 2 + self.n_tasks * self.n_samples
        self.product_work = (PRODUCT_WORK + 2.0 / BAND) * self.n_samples

    def fill(self, slots, features, Py_ssize_t size):
        self.table = np.pad(self.table.base, [(0, size - self.size), (0, 0)])
        self.buffers += [None] * (size - self.size)
        self.size = size
        cdef const double* weights = &self.roots[0]
        if self.is_uniform:
            weights = NULL
        cdef double root = self.roots[0] if self.is_uniform else 1.0
        cdef size_t address
        for slot, feature, (codes, kind, missing) in zip(slots, features, self.gather(features)):
            self.buffers[slot] = codes = codes.copy()  # A view would keep its whole batch alive.
            address = codes.__array_interface__["data"][0]
            self.column(slot)[0] = Column(
                Coded(<const void*> address, kind, missing, self.means[feature], weights),
                root * self.factors[feature],
            )

    def to_array(self, slots):
        cdef double[:, ::1] out = np.empty((len(slots), self.n_samples))
        cdef Column* column
        for i in range(len(slots)):
            column = self.column(slots[i])
            kernels.decode(self.n_samples, column.factor, column.line, &out[i, 0])
        return out.base

    cdef inline Column* column(self, Py_ssize_t slot) noexcept nogil:
        return <Column*> &self.table[slot, 0]

    cdef void gradient(self, Py_ssize_t slot, double* out) noexcept nogil:
        cdef Py_ssize_t task
        for task in range(self.n_tasks):
            out[task] = self.dot_entries(slot, NULL, &self.state[task, 0])

    cdef void apply(self, Py_ssize_t slot, const double* change) noexcept nogil:
        cdef Py_ssize_t task
        for task in range(self.n_tasks):
            self.add_entries(slot, -change[task], NULL, &self.state[task, 0])

    cdef int gradients(
        self, const Py_ssize_t* slots, Py_ssize_t count, double* out, Py_ssize_t stride
    ) except -1 nogil:
        cdef Lines residuals = lines(
            &self.state[0, 0], self.state.shape[1], self.n_tasks, self.n_samples, NULL
        )
        return Panel.entry_dots(self, slots, count, residuals, out, stride)

    cdef int restart(self, Combination combination) except -1 nogil:
        cdef const double* values
        cdef Py_ssize_t task, i
        memcpy(&self.state[0, 0], &self.target[0, 0], 8 * self.n_tasks * self.state.shape[1])
        for task in range(self.n_tasks):
            values = <const double*> combination.values.first + task * combination.values.stride
            for i in range(combination.values.length):
                self.add_entries(combination.slots[i], -values[i], NULL, &self.state[task, 0])
        return 0

    cdef Lines decode(
        self, const Py_ssize_t* slots, Py_ssize_t count, Py_ssize_t row
    ) noexcept nogil:
        """Decode up to BAND of these slots into the buffer, from this row on."""
        cdef Column* column
        cdef Py_ssize_t i
        count = min(count, <Py_ssize_t> BAND)
        for i in range(count):
            column = self.column(slots[i])
            kernels.decode(self.n_samples, column.factor, column.line, &self.decoded[row + i, 0])
        return lines(&self.decoded[row, 0], self.decoded.shape[1], count, self.n_samples, NULL)

    cdef int products(self, GramBlock block) except -1 nogil:
        cdef Py_ssize_t r = 0, c
        cdef Lines rows
        while r < block.n_rows:
            rows = self.decode(block.rows + r, block.n_rows - r, 0)
            c = 0
            while c < block.n_columns:
                write_dots(
                    self.decode(block.columns + c, block.n_columns - c, BAND), rows,
                    block.out + r * block.stride + c, block.stride,
                )
                c += BAND
            r += BAND
            check_interrupt()
        return 0

    cdef Column weighted(self, Py_ssize_t slot, const double* weights) noexcept nogil:
        cdef Column column = self.column(slot)[0]
        if weights and column.line.weights:  # the kernels take only one set of weights
            return Column(Coded(self.decode(&slot, 1, 0).first, CODED_FLOAT64, 0, 0, weights), 1)
        if weights:
            column.line.weights = weights
        return column

    cdef double dot_entries(
        self, Py_ssize_t slot, const double* weights, const double* vector
    ) noexcept nogil:
        cdef Column column = self.weighted(slot, weights)
        return column.factor * kernels.coded_dot(self.n_samples, column.line, vector)

    cdef void add_entries(
        self, Py_ssize_t slot, double factor, const double* weights, double* to
    ) noexcept nogil:
        cdef Column column = self.weighted(slot, weights)
        kernels.coded_axpy(self.n_samples, factor * column.factor, column.line, to)

    cdef double square_entries(self, Py_ssize_t slot, const double* weights) noexcept nogil:
        return self.dot_entries(slot, weights, <const double*> self.decode(&slot, 1, 1).first)

    cdef int entry_dots(
        self, const Py_ssize_t* slots, Py_ssize_t count, Lines vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        if vectors.count <= FEW_VECTORS:
            return Panel.entry_dots(self, slots, count, vectors, out, stride)
        cdef Py_ssize_t first = 0
        while first < count:
            write_dots(self.decode(slots + first, count - first, 0), vectors, out + first, stride)
            first += BAND
        return 0
