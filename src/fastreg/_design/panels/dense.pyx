"""A working set held as a Fortran-ordered copy of its columns.

With several tasks, or far beyond the cache, it is swept in blocks B. One product gives the
gradients Z_B'R, the small Gram matrix Z_B'Z_B corrects them for each change, and one more product
takes all the changes off R. The result is that of a plain sweep.
"""

from libc.string cimport memcmp, memcpy, memset

from fastreg._design.panels.panel cimport GramBlock, Combination, Panel
from fastreg._native.dispatch cimport CODED_FLOAT64, Coded, Lines, kernels, lines
from fastreg._native.products cimport add_mixes, subtract_mixes, write_dots
from fastreg._native.runtime cimport CALL_WORK, PRODUCT_WORK, aligned_rows, run_split

import numpy as np

from fastreg._native import cost

cdef enum:
    BLOCK = 16  # The columns in a block, which match the depth of the kernels' tiles.
    FEW_TASKS = 3  # Up to this many tasks are swept faster one column at a time.
    LONG_COLUMN = 2500  # With this many rows, a block's products are worth sharing among threads.
    WEIGHTED_COLUMNS = 12  # This many columns are weighted at a time, over a stretch of samples.
    STRETCH_SAMPLES = 400


cdef struct WeightedProduct:
    void* panel
    GramBlock block
    const double* weights


cdef void weighted_part(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef WeightedProduct* job = <WeightedProduct*> context
    (<DensePanel> job.panel).write_weighted(job.block, job.weights, start, stop)


cdef class DensePanel(Panel):
    """`gather(features, slots, out)` writes columns of the design into rows of `out`."""

    cdef object gather, storage
    cdef double[:, ::1] data
    cdef const double* pending  # The column whose `change` has yet to reach the residual.
    cdef double[::1] change
    cdef bint has_blocks
    cdef Py_ssize_t[:, ::1] block_slots  # The slots of each block of a sweep.
    cdef double[:, :, ::1] block_grams
    cdef const double* block_gram  # The Gram matrix of the block in progress, if there is one.
    cdef double[:, ::1] block_gradients, changes
    cdef Py_ssize_t waiting[BLOCK]
    cdef Py_ssize_t n_block, n_visited, n_waiting

    def __init__(self, gather, target):
        self.gather = gather
        self.n_tasks, self.n_samples = target.shape
        self.change = np.empty(self.n_tasks)
        self.target = self.padded(target)
        self.state = self.padded(target)
        self.data = self.storage = aligned_rows(0, self.n_samples)
        self.read_work = self.write_work = CALL_WORK / 2 + self.n_tasks * (
            self.n_samples if self.n_tasks <= FEW_TASKS else PRODUCT_WORK * self.n_samples + 12
        )
        self.product_work = PRODUCT_WORK * (self.n_samples + 24)

    cdef padded(self, rows):
        copy = aligned_rows(self.n_tasks, self.n_samples)
        copy[:, :self.n_samples] = rows
        return copy

    def fill(self, slots, features, Py_ssize_t size):
        if size > self.data.shape[0]:
            # Pages cost only once they are touched, and copying a large panel touches many.
            is_large = self.size * self.n_samples > cost.CACHE_VALUES / 4
            spare = min(30 * self.size, 2 * self.n_samples - size) if is_large else 0
            larger = aligned_rows(size + max(2 * self.size, spare), self.n_samples)
            larger[:self.size] = self.storage[:self.size]
            self.data = self.storage = larger
        self.size = size
        self.gather(features, slots, self.storage[:, :self.n_samples])
        # `settle` cannot raise, so its product must be too short to look for Ctrl-C.
        self.has_blocks = BLOCK * self.n_tasks * self.n_samples < cost.LONGEST_TASK
        self.has_blocks &= self.n_tasks > FEW_TASKS or (
            self.n_samples >= LONG_COLUMN and size * self.n_samples > cost.CACHE_VALUES
        )
        if self.has_blocks:
            self.block_slots = np.full((size // BLOCK + 1, BLOCK), -1, np.intp)
            self.block_grams = np.empty((size // BLOCK + 1, BLOCK, BLOCK))
            self.block_gradients = np.empty((BLOCK, self.n_tasks))
            self.changes = np.empty((self.n_tasks, BLOCK))

    def to_array(self, slots):
        return self.storage[np.asarray(slots), :self.n_samples]

    cdef inline Lines picked(self, const Py_ssize_t* slots, Py_ssize_t count) noexcept nogil:
        return lines(&self.data[0, 0], self.data.shape[1], count, self.n_samples, slots)

    cdef inline Lines residuals(self) noexcept nogil:
        return lines(&self.state[0, 0], self.state.shape[1], self.n_tasks, self.n_samples, NULL)

    cdef Py_ssize_t expect(self, const Py_ssize_t* slots, Py_ssize_t count) except -1 nogil:
        if not self.has_blocks:
            return count
        # A block has the same index in every full sweep.
        cdef Py_ssize_t index = (count - 1) // BLOCK
        count = min(count, <Py_ssize_t> BLOCK)
        cdef Lines columns = self.picked(slots, count)
        if self.n_tasks == 1:
            write_dots(columns, self.residuals(), &self.block_gradients[0, 0], 0)
        else:
            write_dots(self.residuals(), columns, &self.block_gradients[0, 0], self.n_tasks)
        if memcmp(&self.block_slots[index, 0], slots, count * sizeof(Py_ssize_t)):
            self.block_slots[index, :] = -1
            memcpy(&self.block_slots[index, 0], slots, count * sizeof(Py_ssize_t))
            write_dots(columns, columns, &self.block_grams[index, 0, 0], BLOCK)
        self.block_gram = &self.block_grams[index, 0, 0]
        self.n_block = count
        self.n_visited = 0
        return count

    cdef void gradient(self, Py_ssize_t slot, double* out) noexcept nogil:
        cdef const double* column = &self.data[slot, 0]
        cdef Py_ssize_t task
        if self.block_gram:
            memcpy(out, &self.block_gradients[self.n_visited, 0], 8 * self.n_tasks)
            self.n_visited += 1
        elif self.pending:  # One pass over the residual updates it and takes the product.
            for task in range(self.n_tasks):
                out[task] = kernels.axpy_dot(
                    self.n_samples, -self.change[task], self.pending, &self.state[task, 0], column
                )
            self.pending = NULL
        elif self.n_tasks == 1:
            out[0] = kernels.dot(self.n_samples, column, &self.state[0, 0])
        else:
            memset(out, 0, 8 * self.n_tasks)
            kernels.dots(self.residuals(), NULL, self.picked(&slot, 1), out, 0)

    cdef void apply(self, Py_ssize_t slot, const double* change) noexcept nogil:
        cdef Py_ssize_t task, later
        if not self.block_gram:
            self.settle()
            self.pending = &self.data[slot, 0]
            memcpy(&self.change[0], change, 8 * self.n_tasks)
            return
        cdef const double* products = self.block_gram + (self.n_visited - 1) * BLOCK
        for later in range(self.n_visited, self.n_block):
            kernels.axpy(self.n_tasks, -products[later], change, &self.block_gradients[later, 0])
        for task in range(self.n_tasks):
            self.changes[task, self.n_waiting] = change[task]
        self.waiting[self.n_waiting] = slot
        self.n_waiting += 1

    cdef int apply_many(
        self, const Py_ssize_t* slots, Py_ssize_t count, const double* changes
    ) except -1 nogil:
        return subtract_mixes(
            self.picked(slots, count), lines(changes, 0, 1, count, NULL), &self.state[0, 0], 0
        )

    cdef void settle(self) noexcept nogil:
        cdef Py_ssize_t task
        if self.pending:
            for task in range(self.n_tasks):
                kernels.axpy(self.n_samples, -self.change[task], self.pending, &self.state[task, 0])
        if self.n_waiting:
            subtract_mixes(
                self.picked(self.waiting, self.n_waiting),
                lines(&self.changes[0, 0], BLOCK, self.n_tasks, self.n_waiting, NULL),
                &self.state[0, 0], self.state.shape[1],
            )
        self.pending = NULL
        self.block_gram = NULL
        self.n_waiting = 0

    cdef int gradients(
        self, const Py_ssize_t* slots, Py_ssize_t count, double* out, Py_ssize_t stride
    ) except -1 nogil:
        self.settle()
        return write_dots(self.picked(slots, count), self.residuals(), out, stride)

    cdef int restart(self, Combination combination) except -1 nogil:
        cdef Py_ssize_t stride = self.state.shape[1]
        memcpy(&self.state[0, 0], &self.target[0, 0], 8 * self.n_tasks * stride)
        return subtract_mixes(
            self.picked(combination.slots, combination.values.length), combination.values,
            &self.state[0, 0], stride,
        )

    cdef write_residuals(
        self, const Py_ssize_t[::1] slots, const double[:, :, ::1] coefs, double[:, :, ::1] out
    ):
        """Compute all the residuals in one matrix product, which reads each column once."""
        cdef Py_ssize_t count = slots.shape[0], i, task
        with nogil:
            for i in range(out.shape[0]):
                for task in range(self.n_tasks):
                    memcpy(&out[i, task, 0], &self.target[task, 0], 8 * self.n_samples)
            if count:
                subtract_mixes(
                    self.picked(&slots[0], count),
                    lines(&coefs[0, 0, 0], count, out.shape[0] * self.n_tasks, count, NULL),
                    &out[0, 0, 0], self.n_samples,
                )

    cdef int products(self, GramBlock block) except -1 nogil:
        return write_dots(
            self.picked(block.columns, block.n_columns), self.picked(block.rows, block.n_rows),
            block.out, block.stride,
        )

    cdef inline Coded weighted(self, Py_ssize_t slot, const double* weights) noexcept nogil:
        return Coded(&self.data[slot, 0], CODED_FLOAT64, 0.0, 0.0, weights)

    cdef double dot_entries(
        self, Py_ssize_t slot, const double* weights, const double* vector
    ) noexcept nogil:
        return kernels.coded_dot(self.n_samples, self.weighted(slot, weights), vector)

    cdef void add_entries(
        self, Py_ssize_t slot, double factor, const double* weights, double* to
    ) noexcept nogil:
        kernels.coded_axpy(self.n_samples, factor, self.weighted(slot, weights), to)

    cdef double square_entries(self, Py_ssize_t slot, const double* weights) noexcept nogil:
        return self.dot_entries(slot, weights, &self.data[slot, 0])

    cdef int entry_dots(
        self, const Py_ssize_t* slots, Py_ssize_t count, Lines vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        return write_dots(self.picked(slots, count), vectors, out, stride)

    cdef int weighted_products(self, GramBlock block, const double* weights) except -1 nogil:
        cdef WeightedProduct job = WeightedProduct(<void*> self, block, weights)
        cdef double work = self.product_work * block.n_rows * block.n_columns
        return run_split(weighted_part, &job, block.n_rows, WEIGHTED_COLUMNS, work)

    cdef void write_weighted(
        self, GramBlock block, const double* weights, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        """Take the samples in stretches, each of which stays in cache for these rows of the block.
        """
        cdef double[WEIGHTED_COLUMNS * STRETCH_SAMPLES + 8] memory
        cdef double* weighted = <double*> ((<size_t> &memory[0] + 63) & ~(<size_t> 63))
        cdef Lines columns = self.picked(block.columns, block.n_columns)
        cdef const double* column
        cdef Py_ssize_t first = 0, r, count, k, i
        for r in range(start, stop):
            memset(block.out + r * block.stride, 0, 8 * block.n_columns)
        while first < self.n_samples:
            columns.first, r = &self.data[0, first], start
            columns.length = min(<Py_ssize_t> STRETCH_SAMPLES, self.n_samples - first)
            while (count := min(<Py_ssize_t> WEIGHTED_COLUMNS, stop - r)):
                for k in range(count):
                    column = &self.data[block.rows[r + k], first]
                    for i in range(columns.length):
                        weighted[k * STRETCH_SAMPLES + i] = column[i] * weights[first + i]
                kernels.dots(
                    columns, NULL, lines(weighted, STRETCH_SAMPLES, count, columns.length, NULL),
                    block.out + r * block.stride, block.stride,
                )
                r += count
            first += STRETCH_SAMPLES

    cdef int mix_entries(self, Combination combination, double* to) except -1 nogil:
        cdef Lines columns = self.picked(combination.slots, combination.values.length)
        return add_mixes(columns, combination.values, 1.0, to, 0)
