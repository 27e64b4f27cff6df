"""A Cholesky factor A = U'U that gains and loses columns without being rebuilt.

A new column costs one triangular solve, and a deleted one a Givens rotation for each later row.
See Golub and Van Loan (2013), section 6.5.
"""

from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memset

from fastreg._linalg.cholesky_loops cimport factor_panel
from fastreg._native.dispatch cimport Lines, kernels, lines
from fastreg._native.products cimport write_dots
from fastreg._native.runtime cimport (
    CALL_WORK, PRODUCT_WORK, aligned_rows, run_split, spend, stream_work,
)

import numpy as np

cdef enum:
    FORWARD_BLOCK = 16  # One call of the kernels takes this many rows of U, to match their tiles.
    BACKWARD_BLOCK = 24
    BATCH = 8  # This many vectors are substituted side by side.
    # The columns of the inverse are solved for at once for this many likely blockers.
    CACHED_AT_ONCE = 12
    LARGE = 250  # From this size on, that is quicker than a solve after each blocker.

# A coordinate is a likely blocker if its limit lies within this many steps.
cdef double LIKELY_STEPS = 1.5
cdef double CANCELLED = 1e-9  # What is left of a pivot below this share is mostly rounding.


cdef struct RightHandSides:
    void* factor
    double* vectors
    Py_ssize_t stride


cdef void forward_part(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef RightHandSides* sides = <RightHandSides*> context
    (<UpdatedCholesky> sides.factor).forward(
        sides.vectors + start * sides.stride, sides.stride, stop - start, 0
    )


cdef inline double distance_to_limit(const RatioTest* test, Py_ssize_t i) noexcept nogil:
    return (test.highest[i] if test.direction[i] > 0 else test.lowest[i]) - test.moved[i]


cdef class UpdatedCholesky:
    """The rows of U are contiguous. What lies below the diagonal is never read."""

    cdef reserve(self, Py_ssize_t size):
        self.capacity = size + size // 2 + 8
        cdef double[:, ::1] upper = aligned_rows(self.capacity, self.capacity)
        cdef double[::1] inverse_diagonal = np.empty(self.capacity)
        if self.size:
            upper[:self.size, :self.size] = self.upper[:self.size, :self.size]
            inverse_diagonal[:self.size] = self.inverse_diagonal[:self.size]
        self.upper = upper
        self.inverse_diagonal = inverse_diagonal
        if self.capacity >= LARGE:
            self.inverse = aligned_rows(MOST_CACHED, self.capacity)

    cdef double entry_work(self) noexcept nogil:
        return stream_work(self.size * self.size / 2.0)

    cdef void forward(
        self, double* vectors, Py_ssize_t stride, Py_ssize_t count, Py_ssize_t start
    ) noexcept nogil:
        """Replace each vector b, which is zero before `start`, by the x with U'x = b."""
        cdef Py_ssize_t stop, v
        while start < self.size:
            stop = min(start + FORWARD_BLOCK, self.size)
            for v in range(count // BATCH):
                self.forward_batch(vectors + v * BATCH * stride, stride, start, stop)
            for v in range(count - count % BATCH, count):
                self.forward_single(vectors + v * stride, start, stop)
            kernels.combine(
                lines(
                    &self.upper[start, 0] + stop, self.upper.shape[1], stop - start,
                    self.size - stop, NULL,
                ),
                NULL, lines(vectors + start, stride, count, stop - start, NULL), -1.0,
                vectors + stop, stride,
            )
            start = stop

    cdef void forward_single(
        self, double* vector, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef const double* row
        cdef double value
        for i in range(start, stop):
            row = &self.upper[i, 0]
            value = vector[i] = vector[i] * self.inverse_diagonal[i]
            for j in range(i + 1, stop):
                vector[j] -= value * row[j]

    cdef void forward_batch(
        self, double* vectors, Py_ssize_t stride, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        """Substitute forward in a batch of vectors, side by side so that it can be vectorised."""
        cdef double solved[FORWARD_BLOCK][BATCH]
        cdef double values[BATCH]
        cdef const double* corner = &self.upper[start, start]
        cdef Py_ssize_t step = self.upper.shape[1], i, j, v
        for i in range(stop - start):
            for v in range(BATCH):
                values[v] = vectors[v * stride + start + i]
            for j in range(i):
                for v in range(BATCH):
                    values[v] -= corner[j * step + i] * solved[j][v]
            for v in range(BATCH):
                solved[i][v] = values[v] * self.inverse_diagonal[start + i]
            for v in range(BATCH):
                vectors[v * stride + start + i] = solved[i][v]

    cdef int backward(self, double* vectors, Py_ssize_t stride, Py_ssize_t count) except -1 nogil:
        """Replace each vector b by the x with U x = b. There are at most CACHED_AT_ONCE."""
        cdef double known[CACHED_AT_ONCE][BACKWARD_BLOCK]
        cdef Py_ssize_t stop = self.size, start, i, j, v
        cdef Py_ssize_t block = BACKWARD_BLOCK if count > 1 or self.size > 4 * LARGE else 8
        cdef double* vector
        cdef double value
        while stop > 0:
            start = max(stop - block, 0)
            write_dots(
                lines(
                    &self.upper[start, 0] + stop, self.upper.shape[1], stop - start,
                    self.size - stop, NULL,
                ),
                lines(vectors + stop, stride, count, self.size - stop, NULL), &known[0][0],
                BACKWARD_BLOCK,
            )
            for i in range(stop - 1, start - 1, -1):
                for v in range(count):
                    vector = vectors + v * stride
                    value = vector[i] - known[v][i - start]
                    for j in range(stop - 1, i, -1):
                        value -= self.upper[i, j] * vector[j]
                    vector[i] = value * self.inverse_diagonal[i]
            stop = start
        return 0

    cdef int append(
        self, double* rows, Py_ssize_t stride, Py_ssize_t count, double floor
    ) except -1 nogil:
        """Extend A by rows given up to their diagonal. No squared pivot falls below `floor`.

        The rows are overwritten, and there must be capacity for them.
        """
        cdef Py_ssize_t old = self.size, step = self.upper.shape[1], i
        cdef RightHandSides sides = RightHandSides(<void*> self, rows, stride)
        cdef double* corner = &self.upper[old, old]
        cdef Lines above = lines(&self.upper[0, old], step, old, count, NULL)
        run_split(forward_part, &sides, count, 16, PRODUCT_WORK * count * old * old / 2)
        for i in range(count):  # What lies beyond the diagonal may be anything.
            memset(rows + i * stride + old + i + 1, 0, 8 * (count - i - 1))
        kernels.turn(lines(rows, stride, count, old + count, NULL), &self.upper[0, old], step)
        kernels.outer_products(above, above, -1.0, True, corner, step)
        factor_panel(corner, count, count, step, floor)
        self.size += count
        for i in range(old, self.size):
            self.inverse_diagonal[i] = 1.0 / self.upper[i, i]
        return 0

    cdef void delete_column(self, Py_ssize_t position, double* forwarded) noexcept nogil:
        """Turn a row and column of A into those of the identity, so that nothing has to move.

        `forwarded`, a result of `forward`, is kept valid for the remaining columns.
        """
        cdef double* spare = &self.upper[position, 0]
        cdef double carried = forwarded[position], pivot, inverse, cosine, sine
        cdef Py_ssize_t i
        for i in range(position + 1, self.size):
            if spare[i] != 0.0:
                pivot = self.upper[i, i]
                inverse = self.inverse_diagonal[i] = 1.0 / sqrt(pivot ** 2 + spare[i] ** 2)
                cosine = pivot * inverse
                sine = spare[i] * inverse
                kernels.rotate(self.size - i, cosine, sine, &self.upper[i, i], spare + i)
                forwarded[i], carried = (
                    cosine * forwarded[i] + sine * carried, cosine * carried - sine * forwarded[i]
                )
                spare[i] = 0.0
        for i in range(position):
            self.upper[i, position] = 0.0
        spare[position] = self.inverse_diagonal[position] = 1.0
        forwarded[position] = 0.0

    cdef int ratio_test(self, RatioTest test, Meter* meter) except -1 nogil:
        """Move towards the x with A x = rhs, and delete each coordinate that reaches a limit.

        The others then go on, with what is left of the rhs.
        """
        cdef Py_ssize_t size = self.size, i, blocker
        cdef double share, distance
        cdef bint is_current = False  # Whether the direction has followed the last deletion.
        memset(test.moved, 0, 8 * size)
        memset(test.stops, 0, 8 * size)
        self.forward(test.rhs, size, 1, 0)
        spend(meter, size * size * self.entry_work() / 2)
        self.n_cached = 0
        while True:
            if not is_current:
                memcpy(test.direction, test.rhs, 8 * size)
                self.backward(test.direction, size, 1)
                spend(meter, size * (size * self.entry_work() / 2 + 2 * CALL_WORK))
            share = 1.0
            blocker = -1
            for i in range(size):
                distance = distance_to_limit(&test, i)
                if fabs(distance) < share * fabs(test.direction[i]):
                    share = max(distance / test.direction[i], 0.0)
                    blocker = i
            for i in range(size):
                test.moved[i] += share * test.direction[i]
                test.rhs[i] *= 1.0 - share
            if blocker < 0:
                return 0
            test.stops[blocker] = 1.0 if test.direction[blocker] > 0 else -1.0
            if size >= LARGE:
                for i in range(size):
                    test.direction[i] *= 1.0 - share
                is_current = self.redirect(&test, blocker, meter)
            self.delete_column(blocker, test.rhs)
            spend(meter, (size - blocker) * (size - blocker + 2 * CALL_WORK))

    cdef int redirect(self, RatioTest* test, Py_ssize_t blocker, Meter* meter) except -1 nogil:
        """Make the direction that of A without the blocker, if that can be done without a solve.

        With h its column of the inverse, the Schur complement takes h * d[blocker] / h[blocker] off
        any solution d. Return False where that would cancel too many digits.
        """
        cdef Py_ssize_t size = self.size, row = 0, other
        while row < self.n_cached and self.cached[row] != blocker:
            row += 1
        if row == self.n_cached:
            row = self.fill_cache(test, blocker, meter)
        if row < 0 or not self.inverse[row, blocker] > CANCELLED * self.first_pivots[row]:
            self.n_cached = 0
            return False
        cdef const double* column = &self.inverse[row, 0]
        cdef double* solution
        cdef double before = kernels.dot(size, test.direction, test.direction)
        for other in range(self.n_cached):
            solution = test.direction if other == row else &self.inverse[other, 0]
            if self.cached[other] >= 0:
                kernels.axpy(size, -solution[blocker] / column[blocker], column, solution)
                solution[blocker] = 0.0
        self.cached[row] = -1
        spend(meter, (self.n_cached + 10.0) * size)
        if kernels.dot(size, test.direction, test.direction) < CANCELLED * before:
            self.n_cached = 0  # The blocker has ended a linear dependence.
        return self.n_cached > 0

    cdef Py_ssize_t fill_cache(
        self, RatioTest* test, Py_ssize_t blocker, Meter* meter
    ) except -2 nogil:
        """Solve for the inverse's columns of this blocker and the likely next ones.

        Return the blocker's row among them, or -1 if no others are likely.
        """
        cdef Py_ssize_t size = self.size, count = 1, i, k
        if self.n_cached + CACHED_AT_ONCE > MOST_CACHED:
            self.n_cached = 0
        cdef Py_ssize_t first = self.n_cached, start = blocker
        cdef Py_ssize_t* chosen = &self.cached[first]
        cdef double shares[CACHED_AT_ONCE]
        cdef double share, distance
        chosen[0] = blocker
        shares[0] = -1.0
        for i in range(size):
            distance = fabs(distance_to_limit(test, i))
            if i == blocker or not distance < LIKELY_STEPS * fabs(test.direction[i]):
                continue
            share = distance / fabs(test.direction[i])
            k = 0
            while k < first and self.cached[k] != i:
                k += 1
            if k == first and (count < CACHED_AT_ONCE or share < shares[count - 1]):
                count = min(count + 1, <Py_ssize_t> CACHED_AT_ONCE)
                k = count - 1
                while shares[k - 1] > share:
                    chosen[k] = chosen[k - 1]
                    shares[k] = shares[k - 1]
                    k -= 1
                chosen[k] = i
                shares[k] = share
        if count == 1:
            return -1
        for k in range(count):
            memset(&self.inverse[first + k, 0], 0, 8 * size)
            self.inverse[first + k, chosen[k]] = 1.0
            start = min(start, chosen[k])
        self.forward(&self.inverse[first, 0], self.inverse.shape[1], count, start)
        self.backward(&self.inverse[first, 0], self.inverse.shape[1], count)
        for k in range(count):
            self.first_pivots[first + k] = self.inverse[first + k, chosen[k]]
        self.n_cached += count
        cdef double n_entries = (size ** 2 + (size - start) ** 2) / 2
        spend(meter, n_entries * (self.entry_work() + PRODUCT_WORK * count))
        return first

    cdef void keep(self, const Py_ssize_t* positions, Py_ssize_t count) noexcept nogil:
        """Close up around these increasing positions. All the others must be deleted."""
        cdef Py_ssize_t i, j
        cdef const double* source
        cdef double* row
        for i in range(count):
            row = &self.upper[i, 0]
            source = &self.upper[positions[i], 0]
            for j in range(i, count):
                row[j] = source[positions[j]]
            self.inverse_diagonal[i] = self.inverse_diagonal[positions[i]]
        self.size = count


def ratio_test_above(upper, rhs, const double[::1] lowest):
    """Return the move of `ratio_test` with lower limits only, for a factor from elsewhere."""
    cdef UpdatedCholesky factor = UpdatedCholesky()
    factor.upper = np.array(upper, order="C")
    factor.inverse_diagonal = 1 / upper.diagonal()
    factor.size = len(rhs)
    factor.inverse = np.empty((MOST_CACHED, len(rhs)))
    cdef double[:, ::1] rows = np.full((5, factor.size), np.inf)
    rows.base[0] = rhs
    cdef RatioTest test = RatioTest(
        &rows[0, 0], &lowest[0], &rows[1, 0], &rows[2, 0], &rows[3, 0], &rows[4, 0]
    )
    cdef Meter meter = Meter(0.0, 0.0)
    with nogil:
        factor.ratio_test(test, &meter)
    return np.where(rows.base[3], lowest, rows.base[2])
