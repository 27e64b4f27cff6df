"""A working set held as sparse columns, whose centring is one number beside the residual."""

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from fastreg._design.panels.panel cimport GramBlock, Combination, Panel
from fastreg._native.dispatch cimport kernels, prefetch
from fastreg._native.runtime cimport CALL_WORK, ENTRY_WORK, run_split

import numpy as np

cdef enum:
    # This many columns are multiplied at once, which fills one cache line per sample.
    TABLE_WIDTH = 8
    AHEAD = 2  # A sweep prefetches the column that it will visit after this many more.
    PREFETCHED = 32  # It asks for this many entries. The processor follows a longer column itself.


cdef struct TableProduct:
    void* panel
    GramBlock block
    Py_ssize_t width


cdef void multiply_table(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef TableProduct* product = <TableProduct*> context
    (<SparsePanel> product.panel).table_products(product.block, product.width, start, stop)


cdef void multiply_residuals(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef TableProduct* product = <TableProduct*> context
    (<SparsePanel> product.panel).residual_products(product.block, start, stop)


cdef address_of(array):
    return array.__array_interface__["data"][0]


cdef lengthened(array, size):
    longer = np.empty(size, array.dtype)
    longer[:len(array)] = array
    return longer


cdef class SparsePanel(Panel):
    """Z[:, slot] = entries - offsets[slot] * roots, and R[task] = state + lifts[task] * roots.

    `roots` holds the square roots of the weights. If `centred`, Z and R are orthogonal to it, and
    otherwise the offsets are zero. `gather(features)` returns the entries as CSC arrays.
    """

    cdef object gather
    cdef const double[::1] roots
    # The arrays that `gather` returned. `values` and `rows` are addresses in them.
    cdef list buffers
    cdef double[::1] offsets, lifts, table
    cdef Py_ssize_t[::1] values, rows, counts, features
    cdef Py_ssize_t n_buffered
    cdef bint centred
    cdef const Py_ssize_t* upcoming  # The slots that a sweep has yet to visit.
    cdef Py_ssize_t n_upcoming

    def __init__(self, gather, target, roots, centred):
        self.gather = gather
        self.roots = roots
        self.centred = centred
        self.n_tasks, self.n_samples = target.shape
        self.target = target.copy()
        self.state = target.copy()
        self.lifts = np.zeros(self.n_tasks)
        self.table = np.zeros(self.n_samples * TABLE_WIDTH)
        self.buffers = []
        self.offsets = np.empty(0)
        # This guess stands until columns arrive.
        self.read_work = self.n_tasks * ENTRY_WORK * self.n_samples / 10
        self.values = self.rows = self.counts = self.features = np.empty(0, np.intp)

    def usual_sweeps(self):
        return 12  # Columns that share few rows are less correlated than dense ones.

    def fill(self, slots, features, size):
        self.size = size
        self.offsets = lengthened(self.offsets.base, size)
        self.values = lengthened(self.values.base, size)
        self.rows = lengthened(self.rows.base, size)
        self.counts = lengthened(self.counts.base, size)
        self.features = lengthened(self.features.base, size)
        self.features.base[slots] = features
        self.counts.base[slots] = 0
        # Most buffered values belong to columns that were replaced.
        if self.n_buffered > 3 * self.counts.base.sum():
            slots = np.arange(size)
            features = self.features.base
            self.buffers = []
            self.n_buffered = 0
        values, rows, starts = self.gather(features)
        self.buffers += values, rows
        self.n_buffered += len(values)
        self.counts.base[slots] = np.diff(starts)
        self.values.base[slots] = address_of(values) + values.itemsize * starts[:len(slots)]
        self.rows.base[slots] = address_of(rows) + rows.itemsize * starts[:len(slots)]
        cdef const Py_ssize_t[::1] filled = slots
        cdef Py_ssize_t i
        with nogil:
            for i in range(filled.shape[0]):
                self.offsets[filled[i]] = 0.0
                if self.centred:
                    self.multiply(filled[i], &self.roots[0], 1, &self.offsets[filled[i]])

        cdef double column_work = ENTRY_WORK * self.counts.base.sum() / self.size + CALL_WORK
        self.read_work = self.write_work = column_work * self.n_tasks
        self.product_work = 2 * column_work / TABLE_WIDTH

    def to_array(self, slots):
        cdef double[:, ::1] out = -np.outer(self.offsets.base[np.asarray(slots)], self.roots)
        cdef Py_ssize_t i
        for i in range(out.shape[0]):
            self.add_plain(slots[i], 1.0, &out[i, 0])
        return out.base

    cdef int add_times(self, const double* coef, Py_ssize_t count, double* out) except -1 nogil:
        cdef Py_ssize_t row
        cdef double lift
        for row in range(count):
            lift = -kernels.dot(self.size, coef + row * self.size, &self.offsets[0])
            kernels.axpy(self.n_samples, lift, &self.roots[0], out + row * self.n_samples)
        return Panel.add_times(self, coef, count, out)

    cdef inline void add_plain(self, Py_ssize_t slot, double factor, double* to) noexcept nogil:
        kernels.sparse_axpy(
            self.counts[slot], <double*> self.values[slot], <int32_t*> self.rows[slot], factor, to
        )

    cdef inline void multiply(
        self, Py_ssize_t slot, const double* table, Py_ssize_t width, double* out
    ) noexcept nogil:
        kernels.sparse_dots(
            self.counts[slot], <double*> self.values[slot], <int32_t*> self.rows[slot], 0.0, table,
            width, out,
        )

    cdef inline double task_gradient(self, Py_ssize_t slot, Py_ssize_t task) noexcept nogil:
        cdef double product
        self.multiply(slot, &self.state[task, 0], 1, &product)
        return product + self.lifts[task] * self.offsets[slot]

    cdef inline void task_apply(
        self, Py_ssize_t slot, Py_ssize_t task, double change
    ) noexcept nogil:
        self.add_plain(slot, -change, &self.state[task, 0])
        self.lifts[task] += change * self.offsets[slot]

    cdef void settle(self) noexcept nogil:
        """Add the centring terms, `lifts`, into the state."""
        cdef Py_ssize_t task
        self.n_upcoming = 0
        for task in range(self.n_tasks):
            kernels.axpy(self.n_samples, self.lifts[task], &self.roots[0], &self.state[task, 0])
            self.lifts[task] = 0.0

    cdef inline void prefetch_column(self, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t line
        for line in range(PREFETCHED // 8):
            prefetch(<double*> self.values[slot] + 8 * line)
        for line in range(PREFETCHED // 16):
            prefetch(<int32_t*> self.rows[slot] + 16 * line)

    cdef Py_ssize_t expect(self, const Py_ssize_t* slots, Py_ssize_t count) except -1 nogil:
        self.upcoming = slots
        self.n_upcoming = count
        return count

    cdef void gradient(self, Py_ssize_t slot, double* out) noexcept nogil:
        cdef Py_ssize_t task
        if self.n_upcoming > AHEAD:
            self.prefetch_column(self.upcoming[AHEAD])
            self.upcoming += 1
            self.n_upcoming -= 1
        for task in range(self.n_tasks):
            out[task] = self.task_gradient(slot, task)

    cdef void apply(self, Py_ssize_t slot, const double* change) noexcept nogil:
        cdef Py_ssize_t task
        for task in range(self.n_tasks):
            self.task_apply(slot, task, change[task])

    cdef int gradients(
        self, const Py_ssize_t* slots, Py_ssize_t count, double* out, Py_ssize_t stride
    ) except -1 nogil:
        cdef TableProduct product = TableProduct(
            <void*> self, GramBlock(NULL, self.n_tasks, slots, count, out, stride), 1
        )
        return run_split(multiply_residuals, &product, count, 1, count * self.read_work)

    cdef void residual_products(
        self, GramBlock block, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        cdef Py_ssize_t task, i
        for task in range(self.n_tasks):
            for i in range(start, stop):
                if i + AHEAD < stop:
                    self.prefetch_column(block.columns[i + AHEAD])
                block.out[task * block.stride + i] = self.task_gradient(block.columns[i], task)

    cdef int restart(self, Combination combination) except -1 nogil:
        cdef const double* values
        cdef Py_ssize_t task, i
        memcpy(&self.state[0, 0], &self.target[0, 0], 8 * self.n_tasks * self.n_samples)
        for task in range(self.n_tasks):
            values = <const double*> combination.values.first + task * combination.values.stride
            self.lifts[task] = 0.0
            for i in range(combination.values.length):
                self.task_apply(combination.slots[i], task, values[i])
        self.settle()
        return 0

    cdef int products(self, GramBlock block) except -1 nogil:
        cdef Py_ssize_t r, c
        self.weighted_products(block, NULL)
        for r in range(block.n_rows):
            for c in range(block.n_columns):
                block.out[r * block.stride + c] -= (
                    self.offsets[block.rows[r]] * self.offsets[block.columns[c]]
                )
        return 0

    cdef int weighted_products(self, GramBlock block, const double* weights) except -1 nogil:
        cdef TableProduct product = TableProduct(<void*> self, block, 0)
        cdef Py_ssize_t first = 0, count
        cdef double work = self.product_work * TABLE_WIDTH * block.n_columns
        while first < block.n_rows:
            count = min(<Py_ssize_t> TABLE_WIDTH, block.n_rows - first)
            product.width = 1 if count == 1 else 4 if count <= 4 else TABLE_WIDTH
            product.block.rows = block.rows + first
            product.block.n_rows = count
            product.block.out = block.out + first * block.stride
            self.write_table(product.block, product.width, 1.0, weights)
            run_split(multiply_table, &product, block.n_columns, 1, work)
            self.write_table(product.block, product.width, 0.0, NULL)
            first += count
        return 0

    cdef void write_table(
        self, GramBlock block, Py_ssize_t width, double factor, const double* weights
    ) noexcept nogil:
        cdef Py_ssize_t r, e
        cdef const double* values
        cdef const int32_t* rows
        for r in range(block.n_rows):
            values, rows = <double*> self.values[block.rows[r]], <int32_t*> self.rows[block.rows[r]]
            for e in range(self.counts[block.rows[r]]):
                self.table[rows[e] * width + r] = (
                    values[e] * (weights[rows[e]] if weights else factor)
                )

    cdef void table_products(
        self, GramBlock block, Py_ssize_t width, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        cdef double sums[TABLE_WIDTH]
        cdef Py_ssize_t r, c
        for c in range(start, stop):
            self.multiply(block.columns[c], &self.table[0], width, sums)
            for r in range(block.n_rows):
                block.out[r * block.stride + c] = sums[r]

    cdef double dot_entries(
        self, Py_ssize_t slot, const double* weights, const double* vector
    ) noexcept nogil:
        cdef const double* values = <double*> self.values[slot]
        cdef const int32_t* rows = <int32_t*> self.rows[slot]
        cdef Py_ssize_t count = self.counts[slot], e
        cdef double even = 0.0, odd = 0.0  # two sums, so that neither waits for the other
        if not weights:
            self.multiply(slot, vector, 1, &even)
            return even
        for e in range(0, count - 1, 2):
            even += values[e] * weights[rows[e]] * vector[rows[e]]
            odd += values[e + 1] * weights[rows[e + 1]] * vector[rows[e + 1]]
        if count % 2:
            even += values[count - 1] * weights[rows[count - 1]] * vector[rows[count - 1]]
        return even + odd

    cdef void add_entries(
        self, Py_ssize_t slot, double factor, const double* weights, double* to
    ) noexcept nogil:
        cdef const double* values = <double*> self.values[slot]
        cdef const int32_t* rows = <int32_t*> self.rows[slot]
        if not weights:
            self.add_plain(slot, factor, to)
            return
        for e in range(self.counts[slot]):
            to[rows[e]] += factor * values[e] * weights[rows[e]]

    cdef double square_entries(self, Py_ssize_t slot, const double* weights) noexcept nogil:
        cdef const double* values = <double*> self.values[slot]
        cdef const int32_t* rows = <int32_t*> self.rows[slot]
        cdef double total = 0.0
        for e in range(self.counts[slot]):
            total += values[e] * values[e] * weights[rows[e]]
        return total
