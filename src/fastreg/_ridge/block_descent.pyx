"""Conjugate gradients on (A'A + penalty) w = A'y, for a few targets that share each pass over X.

Each target has its own iteration. It stops once its objective has settled, and its gradient is
small in every column's unit.
"""

from libc.math cimport INFINITY
from libc.string cimport memset

from fastreg._native.dispatch cimport kernels
from fastreg._native.runtime cimport Meter, spend
from fastreg._ridge.normal_operator cimport NormalOperator

import numpy as np

from fastreg._solver import counters

LEAST_TOL = 1e-15  # Below this, further steps only stir rounding errors.
FLAT = 1e-8  # Where no gap can be shown, the gradient need fall only to this share of the first.

cdef enum:
    WIDEST = 16  # The most targets in a block.
    RECENT_SHARE = 8  # The objective falls by more in the last eighth of the steps than ever after.
    # After this many steps the gradient is taken from the residual, which clears its rounding.
    REFRESH_STEPS = 32
    STRETCH = 512  # This many values of each vector stay in cache through the parts of an update.

WIDEST_BLOCK = WIDEST


cdef struct Squares:  # Three squared norms of each target's gradient.
    double plain[WIDEST]
    double scaled[WIDEST]  # This is in the units of the columns.
    double preconditioned[WIDEST]


cdef class BlockDescent:
    """The iterations of one block of targets.

    `inverse` is the preconditioner, and `inverse_diagonal` is one over the system's diagonal. Both
    are zero for a column that is left out. Unless it `needs_gap`, a target may also stop at a
    gradient that is too small to hide one.
    """

    cdef NormalOperator operator
    cdef const double[::1] inverse, inverse_diagonal, plain_weights
    cdef double penalty, tol, flat, least_tol
    cdef bint needs_gap
    cdef Py_ssize_t count, step, size
    cdef double[:, ::1] vectors, residuals, images
    cdef double[:, ::1] decreases  # How much each step lowered the objective of each target.
    cdef double* solution
    cdef double* gradient
    cdef double* direction
    cdef double* product
    cdef Squares squares
    cdef double first_slopes[WIDEST]
    cdef double last_squares[WIDEST]
    cdef bint is_done[WIDEST]

    def __init__(self, NormalOperator operator, penalty, inverse, inverse_diagonal, tol, needs_gap):
        self.operator = operator
        self.penalty = penalty
        self.inverse = inverse
        self.inverse_diagonal = inverse_diagonal
        # The plain norm gives a weight of 1 to each column, and 0 to one that is left out.
        self.plain_weights = np.sign(inverse_diagonal)
        self.tol = tol
        self.flat = max(tol * tol, FLAT)
        self.least_tol = LEAST_TOL
        self.needs_gap = needs_gap
        self.count = operator.count
        self.step = operator.step
        self.size = operator.n_columns * operator.step
        self.vectors = np.empty((4, self.size))
        self.solution = &self.vectors[0, 0]
        self.gradient = &self.vectors[1, 0]
        self.direction = &self.vectors[2, 0]
        self.product = &self.vectors[3, 0]
        self.images = np.empty((self.count, operator.n_rows))

    def run(self, ys, Py_ssize_t max_iter):
        """Return a view of the solutions, and whether all converged. Each y has length 1 or 0."""
        cdef Py_ssize_t n_steps = 0, k
        cdef Meter meter = Meter(0.0, 0.0)
        self.residuals = ys
        self.decreases = np.zeros((min(max_iter, 64) + 1, self.count))
        with nogil:
            memset(self.solution, 0, 8 * 4 * self.size)
            self.refresh()
            for k in range(WIDEST):
                self.first_slopes[k] = self.squares.scaled[k]
                self.last_squares[k] = INFINITY
                self.is_done[k] = k >= self.count
            while not self.is_finished() and n_steps < max_iter:
                if n_steps + 1 == self.decreases.shape[0]:
                    with gil:
                        self.decreases = np.resize(self.decreases, (2 * n_steps, self.count))
                n_steps += 1
                self.take_step(n_steps)
                spend(&meter, self.operator.work)
                if n_steps % REFRESH_STEPS == 0 or self.have_settled(n_steps):
                    self.refresh()
                    for k in range(self.count):
                        self.is_done[k] |= self.has_settled(k, n_steps)
        if counters.reports is not None:
            counters.reports.append({"ridge_steps": n_steps})
        return self.vectors.base[0].reshape(-1, self.step).T[:self.count], self.is_finished()

    cdef bint is_finished(self) noexcept nogil:
        cdef bint is_finished = True
        cdef Py_ssize_t k
        for k in range(self.count):
            self.is_done[k] |= self.squares.preconditioned[k] == 0
            is_finished &= self.is_done[k]
        return is_finished

    cdef int take_step(self, Py_ssize_t number) except -1 nogil:
        cdef double shares[WIDEST]
        cdef double lengths[WIDEST]
        cdef double own[WIDEST]
        cdef Py_ssize_t n = self.operator.n_rows, k
        cdef double square, curvature
        for k in range(self.step):
            square = self.squares.preconditioned[k]
            shares[k] = 0.0 if self.is_done[k] else square / self.last_squares[k]
            self.last_squares[k] = square
        self.turn_direction(shares, own)
        self.operator.multiply(self.direction, &self.images[0, 0], self.product)
        memset(lengths, 0, sizeof(lengths))
        for k in range(self.count):
            square = self.squares.preconditioned[k]
            curvature = kernels.dot(n, &self.images[k, 0], &self.images[k, 0])
            curvature += self.penalty * own[k]
            self.is_done[k] |= curvature == 0
            if not self.is_done[k]:
                lengths[k] = square / curvature
                kernels.axpy(n, -lengths[k], &self.images[k, 0], &self.residuals[k, 0])
            self.decreases[number, k] = lengths[k] * square
        self.move(lengths)
        return 0

    cdef void turn_direction(self, const double* shares, double* squares) noexcept nogil:
        """Make the next directions, and write their squared lengths."""
        cdef const double* inverse = &self.inverse[0]
        cdef const double* gradient = self.gradient
        cdef double* direction = self.direction
        cdef Py_ssize_t step = self.step, j, k
        cdef double sums[WIDEST]
        cdef double share = shares[0], value
        if step == 1:
            for j in range(self.size):
                direction[j] = share * direction[j] + inverse[j] * gradient[j]
            squares[0] = kernels.dot(self.size, direction, direction)
            return
        memset(sums, 0, sizeof(sums))
        for j in range(self.operator.n_columns):
            for k in range(step):
                value = shares[k] * direction[j * step + k] + inverse[j] * gradient[j * step + k]
                direction[j * step + k] = value
                sums[k] += value * value
        for k in range(step):
            squares[k] = sums[k]

    cdef void move(self, const double* lengths) noexcept nogil:
        """Go so far along the directions, and measure the new gradients."""
        cdef Py_ssize_t step = self.step, first = 0, length, at, k
        cdef double* solution = self.solution
        cdef double* gradient = self.gradient
        cdef const double* direction = self.direction
        cdef const double* product = self.product
        cdef double penalty = self.penalty
        memset(&self.squares, 0, sizeof(Squares))
        while (length := min(STRETCH // step, self.operator.n_columns - first)):
            if step == 1:
                kernels.axpy(length, lengths[0], direction + first, solution + first)
                kernels.axpy(length, -lengths[0], product + first, gradient + first)
                kernels.axpy(length, -lengths[0] * penalty, direction + first, gradient + first)
            else:
                for at in range(first, first + length):
                    for k in range(step):
                        solution[at * step + k] += lengths[k] * direction[at * step + k]
                        gradient[at * step + k] -= lengths[k] * (
                            product[at * step + k] + penalty * direction[at * step + k]
                        )
            self.measure(first, length)
            first += length

    cdef int refresh(self) except -1 nogil:
        cdef Py_ssize_t first = 0, length
        self.operator.correlate(&self.residuals[0, 0], self.gradient)
        kernels.axpy(self.size, -self.penalty, self.solution, self.gradient)
        memset(&self.squares, 0, sizeof(Squares))
        while (length := min(STRETCH // self.step, self.operator.n_columns - first)):
            self.measure(first, length)
            first += length
        return 0

    cdef void measure(self, Py_ssize_t first, Py_ssize_t length) noexcept nogil:
        """Add these columns to the `squares`."""
        cdef double own[STRETCH]
        cdef const double* gradient = self.gradient + first * self.step
        cdef const double* inverse = &self.inverse[first]
        cdef const double* scales = &self.inverse_diagonal[first]
        cdef Py_ssize_t step = self.step, j, k
        cdef const double* plain_weights = &self.plain_weights[first]
        cdef Squares sums = self.squares
        cdef double square
        if step == 1:
            for j in range(length):
                own[j] = gradient[j] * gradient[j]
            sums.preconditioned[0] += kernels.dot(length, own, inverse)
            sums.scaled[0] += kernels.dot(length, own, scales)
            sums.plain[0] += kernels.dot(length, own, plain_weights)
        else:
            for j in range(length):
                for k in range(step if scales[j] else 0):
                    square = gradient[j * step + k] * gradient[j * step + k]
                    sums.plain[k] += square
                    sums.scaled[k] += square * scales[j]
                    sums.preconditioned[k] += square * inverse[j]
        self.squares = sums

    cdef bint have_settled(self, Py_ssize_t n_steps) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.count):
            if not (self.is_done[k] or self.has_settled(k, n_steps)):
                return False
        return True

    cdef bint has_settled(self, Py_ssize_t k, Py_ssize_t n_steps) noexcept nogil:
        cdef double slope = self.squares.scaled[k] / self.first_slopes[k], recent = 0.0
        cdef double allowed = self.tol * self.tol
        cdef Py_ssize_t i
        if self.needs_gap and not self.penalty:  # Only a fit through every row shows its gap.
            return self.squared_residual(k) <= allowed
        if not slope <= max(allowed, self.least_tol ** 2):
            return False
        # Progress can pause before the difference of two nearly equal columns is found. So the
        # duality gap must certify the rest, or the gradient be too small to hide one.
        if self.squares.plain[k] <= self.penalty * allowed:
            return True
        if self.needs_gap:
            return False
        for i in range(max(n_steps - 1 - n_steps // RECENT_SHARE, 1), n_steps + 1):
            recent += self.decreases[i, k]
        return slope <= self.least_tol ** 2 or (recent <= allowed and slope <= self.flat ** 2)

    cdef double squared_residual(self, Py_ssize_t k) noexcept nogil:
        return kernels.dot(self.operator.n_rows, &self.residuals[k, 0], &self.residuals[k, 0])
