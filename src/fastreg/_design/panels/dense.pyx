"""A working set held as a Fortran-ordered copy of its columns.

With several tasks, or far beyond the cache, it is swept in blocks B. One product gives the
gradients Z_B'R, the small Gram matrix Z_B'Z_B corrects them for each change, and one more product
takes all the changes off R. The result is that of a plain sweep.

With one task, each thread keeps to its own stretches of the samples. It takes one block's changes
off them while that block is still in its cache, and goes straight on to the next block's gradients.

A sweep makes these calls for each block:

    expect     sums Z_B'R, and Z_B'Z_B unless an earlier sweep had the same block
    gradient   corrects the next entry of Z_B'R for the changes that are waiting
    apply      adds a change to those that are waiting
    settle     takes them off R. With one task the next `expect` does, if there is to be one

Without blocks, one change is pending at a time, and is taken off R by the next `gradient`.
"""

from libc.stddef cimport ptrdiff_t
from libc.string cimport memcmp, memcpy, memset

from fastreg._design.panels.panel cimport GramBlock, Combination, Panel
from fastreg._native.dispatch cimport (
    CODED_FLOAT64, Coded, Lines, advanced, kernels, lines, typed_lines,
)
from fastreg._native.products cimport add_mixes, subtract_mixes, write_dots
from fastreg._native.runtime cimport CALL_WORK, PRODUCT_WORK, aligned_rows, run_split

import numpy as np

from fastreg._native import cost

cdef enum:
    BLOCK = 16  # The columns in a block, which match the depth of the kernels' tiles.
    FEW_TASKS = 3  # Up to this many tasks are swept faster one column at a time.
    LONG_COLUMN = 2500  # With this many rows, a block's products are worth sharing among threads.
    WEIGHTED_COLUMNS = 12  # This many columns are weighted at a time, over a stretch of samples.
    STRETCH_SAMPLES = 400  # That stretch has this length, which keeps it in the first-level cache.
    STRIP = 4  # This many rows of a block's Gram matrix are summed at a time, from their diagonal.
    SWEPT_SAMPLES = 1024  # A block's gradients are summed over stretches of about this length.

cdef double FLOAT32_ROUNDING = 2.0 ** -24


cdef struct WeightedProduct:
    void* panel
    GramBlock block
    const double* weights


cdef void weighted_part(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef WeightedProduct* job = <WeightedProduct*> context
    (<DensePanel> job.panel).write_weighted(job.block, job.weights, start, stop)


cdef void sweep_stretches(void* panel, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    for stretch in range(start, stop):
        (<DensePanel> panel).sweep_stretch(stretch)


cdef inline Lines stretch_of(Lines columns, Py_ssize_t start, Py_ssize_t length) noexcept nogil:
    columns.first = advanced(columns, start)
    columns.length = length
    return columns


cdef inline void write_upper_gram(Lines block, double* gram) noexcept nogil:
    """Write the upper triangle of a block's Gram matrix: a change affects only later gradients."""
    cdef Lines later = block, strip
    cdef Py_ssize_t first = 0
    memset(gram, 0, 8 * BLOCK * BLOCK)
    while first < block.count:
        later.picks = block.picks + first
        later.count = block.count - first
        strip = later
        strip.count = min(later.count, <Py_ssize_t> STRIP)
        kernels.dots(later, NULL, strip, gram + first * (BLOCK + 1), BLOCK)
        first += STRIP


cdef class DensePanel(Panel):
    """`gather(features, slots, out)` writes columns of the design into rows of `out`."""

    cdef object gather, storage
    cdef Lines data
    cdef const void* pending  # The column whose `change` has yet to reach the residual.
    cdef double[::1] change

    # What is kept between sweeps in blocks.
    cdef bint has_blocks
    cdef Py_ssize_t[:, ::1] block_slots  # The slots that each of the Gram matrices was summed for.
    cdef double[:, :, ::1] block_grams

    # The block in progress.
    cdef const Py_ssize_t* block  # Its slots.
    cdef Py_ssize_t block_size, n_visited
    cdef const double* block_gram  # It is NULL if no block is in progress.
    cdef double[:, ::1] block_gradients  # These were taken before any change within the block.
    cdef bint needs_gram  # Whether the Gram matrix has yet to be summed.
    # For each stretch of the samples, its part of the Gram matrix and then a row of gradients.
    cdef double[:, :, ::1] partial_sums

    # The changes that have yet to reach the residual.
    cdef Py_ssize_t n_waiting
    cdef Py_ssize_t waiting[BLOCK]  # Their slots.
    cdef Py_ssize_t waiting_places[BLOCK]  # The place of each of those slots in its block.
    cdef double[:, ::1] changes, changes_by_slot  # A row for each task, and the transpose of that.
    cdef bint keeps_waiting  # Whether `settle` leaves them to the next block.

    def __init__(self, gather, target):
        self.gather = gather
        self.n_tasks, self.n_samples = target.shape
        self.change = np.empty(self.n_tasks)
        self.target = self.padded(target)
        self.state = self.padded(target)
        self.allocate(0)
        self.read_work = self.write_work = CALL_WORK / 2 + self.n_tasks * (
            self.n_samples if self.n_tasks <= FEW_TASKS else PRODUCT_WORK * self.n_samples + 12
        )
        self.product_work = PRODUCT_WORK * (self.n_samples + 24)

    cdef padded(self, rows):
        copy = aligned_rows(self.n_tasks, self.n_samples)
        copy[:, :self.n_samples] = rows
        return copy

    cdef allocate(self, Py_ssize_t capacity):
        """Make room for so many columns, of the type that `rounding` calls for."""
        cdef bint is_float32 = self.rounding > 0.0
        if is_float32:
            self.storage = aligned_rows(capacity, (self.n_samples + 1) // 2).view(np.float32)
        else:
            self.storage = aligned_rows(capacity, self.n_samples)
        cdef size_t address = self.storage.__array_interface__["data"][0]
        self.data = typed_lines(
            <const void*> address, self.storage.shape[1], capacity, self.n_samples, is_float32
        )

    cdef move_to(self, Py_ssize_t size):
        """Move the columns to new memory, with room for this many and more."""
        # Pages cost only once they are touched, and copying a large panel touches many.
        is_large = self.size * self.n_samples > cost.CACHE_VALUES / 4
        spare = min(30 * self.size, 2 * self.n_samples - size) if is_large else 0
        columns = self.storage[:self.size, :self.n_samples]
        self.allocate(size + max(2 * self.size, spare))
        self.storage[:self.size, :self.n_samples] = columns

    def round_columns(self):
        if self.n_tasks > 1:  # Their products are bound by arithmetic, and not by memory.
            return False
        self.rounding = FLOAT32_ROUNDING
        self.move_to(self.size)
        return True

    def restore_columns(self, features):
        self.rounding = 0.0
        self.size = 0
        self.allocate(0)
        slots = features.argsort()
        self.fill(slots, features[slots], len(features))

    def fill(self, slots, features, Py_ssize_t size):
        if size > self.data.count:
            self.move_to(size)
        self.size = size
        self.gather(features, slots, self.storage[:, :self.n_samples])
        self.has_blocks = self.blocks_pay()
        if self.has_blocks:
            self.allocate_blocks()

    cdef bint blocks_pay(self) except -1:
        # `settle` cannot raise, so its product must be too short to look for Ctrl-C.
        if BLOCK * self.n_tasks * self.n_samples >= cost.LONGEST_TASK:
            return False
        if self.n_tasks > FEW_TASKS:
            return True
        return self.n_samples >= LONG_COLUMN and self.size * self.n_samples > cost.CACHE_VALUES

    cdef allocate_blocks(self):
        """Make the buffers of a sweep in blocks, with no Gram matrix known."""
        cdef Py_ssize_t n_blocks = self.size // BLOCK + 1
        cdef Py_ssize_t n_stretches = 2 * max(self.n_samples // (2 * SWEPT_SAMPLES), 1)
        self.block_slots = np.full((n_blocks, BLOCK), -1, np.intp)
        self.block_grams = np.empty((n_blocks, BLOCK, BLOCK))
        self.block_gradients = np.empty((BLOCK, self.n_tasks))
        self.changes = np.empty((self.n_tasks, BLOCK))
        self.changes_by_slot = np.empty((BLOCK, self.n_tasks))
        self.partial_sums = np.empty((n_stretches, BLOCK + 1, BLOCK))

    def to_array(self, slots):
        return self.storage[np.asarray(slots), :self.n_samples].astype(float, copy=False)

    cdef inline Lines picked(self, const Py_ssize_t* slots, Py_ssize_t count) noexcept nogil:
        cdef Lines columns = self.data
        columns.count = count
        columns.picks = <const ptrdiff_t*> slots
        return columns

    cdef inline const void* column(self, Py_ssize_t slot) noexcept nogil:
        return advanced(self.data, slot * self.data.stride)

    cdef inline Lines residuals(self) noexcept nogil:
        return lines(&self.state[0, 0], self.state.shape[1], self.n_tasks, self.n_samples, NULL)

    cdef Py_ssize_t expect(self, const Py_ssize_t* slots, Py_ssize_t count) except -1 nogil:
        if not self.has_blocks:
            return count
        # Blocks are numbered by the slots that remain, which is the same in every full sweep.
        cdef Py_ssize_t number = (count - 1) // BLOCK
        cdef Py_ssize_t* known_slots = &self.block_slots[number, 0]
        cdef double* gram = &self.block_grams[number, 0, 0]
        self.block = slots
        self.block_size = min(count, <Py_ssize_t> BLOCK)
        self.n_visited = 0
        self.keeps_waiting = self.n_tasks == 1 and count > BLOCK
        self.needs_gram = memcmp(known_slots, slots, self.block_size * sizeof(Py_ssize_t)) != 0
        if self.n_tasks == 1:
            self.sum_block_by_stretches(gram)
        else:
            self.sum_block_of_tasks(gram)
        if self.needs_gram:
            self.block_slots[number, :] = -1
            memcpy(known_slots, slots, self.block_size * sizeof(Py_ssize_t))
        self.block_gram = gram
        return self.block_size

    cdef int sum_block_of_tasks(self, double* gram) except -1 nogil:
        """Write the block's gradients for several residuals, and its Gram matrix if need be."""
        cdef Lines columns = self.picked(self.block, self.block_size)
        write_dots(self.residuals(), columns, &self.block_gradients[0, 0], self.n_tasks)
        if self.needs_gram:
            write_dots(columns, columns, gram, BLOCK)
        return 0

    cdef int sum_block_by_stretches(self, double* gram) except -1 nogil:
        """Take the waiting changes off the one residual, and then sum the block's products.

        The stretches are added in order, so the result does not depend on the number of threads.
        """
        cdef Py_ssize_t n_stretches = self.partial_sums.shape[0], stretch
        cdef double* gradients = &self.block_gradients[0, 0]
        run_split(sweep_stretches, <void*> self, n_stretches, 1, 4.0 * BLOCK * self.n_samples)
        self.n_waiting = 0
        memset(gradients, 0, 8 * BLOCK)
        if self.needs_gram:
            memset(gram, 0, 8 * BLOCK * BLOCK)
        for stretch in range(n_stretches):
            kernels.axpy(BLOCK, 1.0, &self.partial_sums[stretch, BLOCK, 0], gradients)
            if self.needs_gram:
                kernels.axpy(BLOCK * BLOCK, 1.0, &self.partial_sums[stretch, 0, 0], gram)
        return 0

    cdef void sweep_stretch(self, Py_ssize_t stretch) noexcept nogil:
        """Update one stretch of the residual, and write its partial sums."""
        # Each stretch starts at a multiple of 16 samples, and so on a cache line.
        cdef Py_ssize_t step = 16 * (self.n_samples // (16 * self.partial_sums.shape[0]) + 1)
        cdef Py_ssize_t start = min(stretch * step, self.n_samples)
        cdef Py_ssize_t length = min(step, self.n_samples - start)
        cdef double* residual = &self.state[0, 0] + start
        cdef double* gradients = &self.partial_sums[stretch, BLOCK, 0]
        cdef Lines changed = stretch_of(self.picked(self.waiting, self.n_waiting), start, length)
        cdef Lines changes = lines(&self.changes[0, 0], 0, 1, self.n_waiting, NULL)
        cdef Lines block = stretch_of(self.picked(self.block, self.block_size), start, length)
        kernels.combine(changed, NULL, changes, -1.0, residual, 0)
        memset(gradients, 0, 8 * BLOCK)
        kernels.dots(block, NULL, lines(residual, 0, 1, length, NULL), gradients, 0)
        if self.needs_gram:
            write_upper_gram(block, &self.partial_sums[stretch, 0, 0])

    cdef void gradient(self, Py_ssize_t slot, double* out) noexcept nogil:
        cdef const void* column = self.column(slot)
        cdef Py_ssize_t task
        if self.block_gram:
            self.next_block_gradient(out)
        elif self.pending:
            for task in range(self.n_tasks):
                out[task] = self.dot_after_pending(task, column)
            self.pending = NULL
        elif self.data.is_float32:
            out[0] = kernels.narrow_dot(self.n_samples, <const float*> column, &self.state[0, 0])
        elif self.n_tasks == 1:
            out[0] = kernels.dot(self.n_samples, <const double*> column, &self.state[0, 0])
        else:
            memset(out, 0, 8 * self.n_tasks)
            kernels.dots(self.residuals(), NULL, self.picked(&slot, 1), out, 0)

    cdef inline void next_block_gradient(self, double* out) noexcept nogil:
        """Write the next gradient of the block, corrected for the changes before it."""
        cdef const double* changes = &self.changes_by_slot[0, 0]
        cdef double products[BLOCK]
        cdef Py_ssize_t k
        memcpy(out, &self.block_gradients[self.n_visited, 0], 8 * self.n_tasks)
        for k in range(self.n_waiting):
            products[k] = self.block_gram[self.waiting_places[k] * BLOCK + self.n_visited]
        self.n_visited += 1
        if self.n_tasks == 1:
            out[0] -= kernels.dot(self.n_waiting, products, changes)
        else:
            kernels.combine(
                lines(changes, self.n_tasks, self.n_waiting, self.n_tasks, NULL), NULL,
                lines(products, 0, 1, self.n_waiting, NULL), -1.0, out, 0,
            )

    cdef inline double dot_after_pending(self, Py_ssize_t task, const void* column) noexcept nogil:
        """Update a residual and take its product with the column, in one pass over it."""
        cdef double* residual = &self.state[task, 0]
        if self.data.is_float32:
            return kernels.narrow_axpy_dot(
                self.n_samples, -self.change[task], <const float*> self.pending, residual,
                <const float*> column,
            )
        return kernels.axpy_dot(
            self.n_samples, -self.change[task], <const double*> self.pending, residual,
            <const double*> column,
        )

    cdef inline void subtract_pending(self, Py_ssize_t task) noexcept nogil:
        cdef double* residual = &self.state[task, 0]
        cdef double factor = -self.change[task]
        if self.data.is_float32:
            kernels.narrow_axpy(self.n_samples, factor, <const float*> self.pending, residual)
        else:
            kernels.axpy(self.n_samples, factor, <const double*> self.pending, residual)

    cdef void apply(self, Py_ssize_t slot, const double* change) noexcept nogil:
        cdef Py_ssize_t task
        if not self.block_gram:
            self.settle()
            self.pending = self.column(slot)
            memcpy(&self.change[0], change, 8 * self.n_tasks)
            return
        memcpy(&self.changes_by_slot[self.n_waiting, 0], change, 8 * self.n_tasks)
        self.waiting_places[self.n_waiting] = self.n_visited - 1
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
                self.subtract_pending(task)
        if self.n_waiting and not self.keeps_waiting:
            subtract_mixes(
                self.picked(self.waiting, self.n_waiting),
                lines(&self.changes[0, 0], BLOCK, self.n_tasks, self.n_waiting, NULL),
                &self.state[0, 0], self.state.shape[1],
            )
            self.n_waiting = 0
        self.pending = NULL
        self.block_gram = NULL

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
        return Coded(self.column(slot), CODED_FLOAT64, 0.0, 0.0, weights)

    cdef double dot_entries(
        self, Py_ssize_t slot, const double* weights, const double* vector
    ) noexcept nogil:
        return kernels.coded_dot(self.n_samples, self.weighted(slot, weights), vector)

    cdef void add_entries(
        self, Py_ssize_t slot, double factor, const double* weights, double* to
    ) noexcept nogil:
        kernels.coded_axpy(self.n_samples, factor, self.weighted(slot, weights), to)

    cdef double square_entries(self, Py_ssize_t slot, const double* weights) noexcept nogil:
        return self.dot_entries(slot, weights, <const double*> self.column(slot))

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
        """Write some rows of a weighted product, from stretches of samples that stay in cache."""
        cdef double[WEIGHTED_COLUMNS * STRETCH_SAMPLES + 8] memory
        cdef double* weighted = <double*> ((<size_t> &memory[0] + 63) & ~(<size_t> 63))
        cdef Lines columns = self.picked(block.columns, block.n_columns)
        cdef const double* column
        cdef Py_ssize_t first = 0, r, count, k, i
        for r in range(start, stop):
            memset(block.out + r * block.stride, 0, 8 * block.n_columns)
        while first < self.n_samples:
            r = start
            columns.first = advanced(self.data, first)
            columns.length = min(<Py_ssize_t> STRETCH_SAMPLES, self.n_samples - first)
            while (count := min(<Py_ssize_t> WEIGHTED_COLUMNS, stop - r)):
                for k in range(count):
                    column = <const double*> self.column(block.rows[r + k]) + first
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
