"""The interface between a sweep and the columns that it works on."""

from libc.string cimport memcpy, memset

from fastreg._native.dispatch cimport kernels, lines
from fastreg._native.runtime cimport aligned_rows, check_interrupt, run_split

import numpy as np

cdef enum:
    # This many rows of a symmetric product are computed at once, with their corner in full.
    BAND = 72
    SLOT_BATCH = 1024  # This many slots are listed on the stack at once.
    WEIGHTED_BAND = 24  # This many columns are weighted at a time.


cdef struct EntryDots:
    void* panel
    const Py_ssize_t* slots
    Lines vectors
    double* out
    Py_ssize_t stride


cdef void entry_dots_part(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef EntryDots* job = <EntryDots*> context
    cdef Py_ssize_t i, v
    for i in range(start, stop):
        for v in range(job.vectors.count):
            job.out[v * job.stride + i] = (<Panel> job.panel).dot_entries(
                job.slots[i], NULL, <const double*> job.vectors.first + v * job.vectors.stride
            )


cdef class Panel:
    """Some centred, weighted, unit-norm columns Z, and the residual R = y - Z coef.

    Columns sit in numbered slots. Arrays have one row per task. The `_work` attributes give the
    cost per column of `gradient` and of `apply`, and the cost per entry of `products`.

    Other losses than the squared one use the methods on entries, with weights that may be NULL.
    A slot's entries are its column, plus any multiple of the roots of the weights if it is centred.
    """

    def __cinit__(self):
        self.band = None
        self.has_residual = True

    def fill(self, slots, features, size):
        """Put these features, in increasing order, into new slots or slots with coefficient 0.

        The panel then has `size` slots.
        """
        raise NotImplementedError

    def usual_sweeps(self):
        """Return the sweeps that one alpha of a path is taken to need, until some are counted."""
        return 25

    def round_columns(self):
        """Hold the columns in float32 from now on, if that is quicker. Return whether it was.

        All products are then those of the rounded columns, summed in float64. Only the squared loss
        may ask for this. The panel must then be restarted.
        """
        return False

    def restore_columns(self, features):
        """Undo `round_columns`, given the feature in each slot."""
        raise NotImplementedError

    def to_array(self, slots):
        """Return Z[:, slots].T as a dense array."""
        raise NotImplementedError

    def correlate(self, const double[:, ::1] vectors):
        """Return vectors @ Z, for vectors that are centred if Z is."""
        cdef double[:, ::1] out = np.empty((len(vectors), self.size))
        cdef Lines rows = lines(&vectors[0, 0], self.n_samples, len(vectors), self.n_samples, NULL)
        with nogil:
            self.write_correlations(rows, &out[0, 0])
        return out.base

    def gram(self, const Py_ssize_t[::1] slots, Py_ssize_t first=0):
        """Return Z[:, slots[first:]].T @ Z[:, slots]."""
        cdef Py_ssize_t count = slots.shape[0], i, j
        cdef double[:, ::1] out = np.empty((count - first, count))
        with nogil:
            self.lower_products(&slots[0], first, count, &out[0, 0], count)
            for i in range(count - first):
                for j in range(i + 1, count - first):
                    out[i, first + j] = out[j, first + i]
        return out.base

    cdef int add_times(self, const double* coef, Py_ssize_t count, double* out) except -1 nogil:
        """Add coef @ Z.T to `out`, for `count` rows of coefficients."""
        cdef Py_ssize_t slots[SLOT_BATCH]
        cdef double values[SLOT_BATCH]
        cdef Py_ssize_t n_held, row, slot
        for row in range(count):
            n_held = 0
            for slot in range(self.size):
                slots[n_held] = slot
                values[n_held] = coef[row * self.size + slot]
                n_held += values[n_held] != 0.0
                if n_held == SLOT_BATCH or (n_held and slot == self.size - 1):
                    self.mix_entries(
                        Combination(&slots[0], lines(values, 0, 1, n_held, NULL)),
                        out + row * self.n_samples,
                    )
                    n_held = 0
        return 0

    cdef int write_correlations(self, Lines vectors, double* out) except -1 nogil:
        """Write vectors @ Z, for vectors that are centred as Z is."""
        cdef Py_ssize_t slots[SLOT_BATCH]
        cdef Py_ssize_t first = 0, count, i
        while (count := min(<Py_ssize_t> SLOT_BATCH, self.size - first)):
            for i in range(count):
                slots[i] = first + i
            self.entry_dots(slots, count, vectors, out + first, self.size)
            first += count
        return 0

    cdef Py_ssize_t expect(self, const Py_ssize_t* slots, Py_ssize_t count) except -1 nogil:
        """Prepare to visit each of these in turn. Return how many to visit before `settle`."""
        return count

    cdef void gradient(self, Py_ssize_t slot, double* out) noexcept nogil:
        """out = Z[:, slot] @ R."""

    cdef void apply(self, Py_ssize_t slot, const double* change) noexcept nogil:
        """Account for a change in the coefficients of one slot. It may wait for `settle`."""

    cdef int apply_many(
        self, const Py_ssize_t* slots, Py_ssize_t count, const double* changes
    ) except -1 nogil:
        """Call `apply` for each of these slots. There must be only one task."""
        cdef Py_ssize_t i
        for i in range(count):
            if changes[i]:
                self.apply(slots[i], &changes[i])
        return 0

    cdef void settle(self) noexcept nogil:
        """End a series of calls to `gradient` and `apply`. Then `state` is linear in coef."""

    cdef int gradients(
        self, const Py_ssize_t* slots, Py_ssize_t count, double* out, Py_ssize_t stride
    ) except -1 nogil:
        """out[task][i] = Z[:, slots[i]] @ R[task]."""

    cdef int restart(self, Combination combination) except -1 nogil:
        """Compute the residual afresh, which also clears the rounding that `apply` left."""

    cdef void copy_residual(self, double* out) noexcept nogil:
        cdef Py_ssize_t task
        for task in range(self.n_tasks):
            memcpy(out + task * self.n_samples, &self.state[task, 0], 8 * self.n_samples)

    cdef write_residuals(
        self, const Py_ssize_t[::1] slots, const double[:, :, ::1] coefs, double[:, :, ::1] out
    ):
        """Write the residuals of several solutions on these slots.

        The panel must then be restarted.
        """
        cdef Py_ssize_t count = slots.shape[0], i
        cdef Combination combination = Combination(NULL, lines(NULL, 0, self.n_tasks, 0, NULL))
        with nogil:
            for i in range(coefs.shape[0]):
                if count:
                    combination = Combination(
                        &slots[0], lines(&coefs[i, 0, 0], count, self.n_tasks, count, NULL)
                    )
                self.restart(combination)
                self.copy_residual(&out[i, 0, 0])

    cdef double squared_residual(self, Combination combination) noexcept nogil:
        cdef Py_ssize_t task
        cdef double total = 0.0
        for task in range(self.n_tasks):
            total += kernels.dot(self.n_samples, &self.state[task, 0], &self.state[task, 0])
        return total

    cdef int products(self, GramBlock block) except -1 nogil:
        pass

    cdef int lower_products(
        self, const Py_ssize_t* slots, Py_ssize_t first, Py_ssize_t count, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        """Write rows `first` to `count` of these slots' Gram matrix, at least to the diagonal."""
        cdef Py_ssize_t start = first, stop
        while start < count:
            stop = min(start + BAND, count)
            self.products(GramBlock(slots + start, stop - start, slots, stop, out, stride))
            out += (stop - start) * stride
            start = stop
        return 0

    cdef double dot_entries(
        self, Py_ssize_t slot, const double* weights, const double* vector
    ) noexcept nogil:
        """Return (weights * entries) @ vector."""

    cdef void add_entries(
        self, Py_ssize_t slot, double factor, const double* weights, double* to
    ) noexcept nogil:
        """to += factor * weights * entries"""

    cdef double square_entries(self, Py_ssize_t slot, const double* weights) noexcept nogil:
        """Return weights @ entries ** 2."""

    cdef int entry_dots(
        self, const Py_ssize_t* slots, Py_ssize_t count, Lines vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        """out[v][i] = vectors[v] @ the entries of slots[i]."""
        cdef EntryDots job = EntryDots(<void*> self, slots, vectors, out, stride)
        cdef double work = count * vectors.count * self.read_work / self.n_tasks
        return run_split(entry_dots_part, &job, count, 1, work)

    cdef int mix_entries(self, Combination combination, double* to) except -1 nogil:
        """Add to `to` the slots' entries, each times its value in the combination."""
        cdef const double* values = <const double*> combination.values.first
        cdef Py_ssize_t i
        for i in range(combination.values.length):
            self.add_entries(combination.slots[i], values[i], NULL, to)
        return 0

    cdef int weighted_products(self, GramBlock block, const double* weights) except -1 nogil:
        """Write the products of the slots' entries as `products` does, with weighted samples."""
        cdef Py_ssize_t first = 0, count, r
        if self.band is None:
            with gil:
                self.band = aligned_rows(WEIGHTED_BAND, self.n_samples)
        while (count := min(<Py_ssize_t> WEIGHTED_BAND, block.n_rows - first)):
            for r in range(count):
                memset(&self.band[r, 0], 0, 8 * self.n_samples)
                self.add_entries(block.rows[first + r], 1.0, weights, &self.band[r, 0])
            self.entry_dots(
                block.columns, block.n_columns,
                lines(&self.band[0, 0], self.band.shape[1], count, self.n_samples, NULL),
                block.out + first * block.stride, block.stride,
            )
            first += count
            check_interrupt()
        return 0
