"""The memory of L-BFGS, in the compact form of Byrd, Nocedal and Schnabel (1994).

With steps S, changes Y of the gradient and a preconditioner P, it holds only S and P Y, in float32.
A product with a change is the difference of those with two gradients. So an iteration reads the
memory twice, and multiplies nothing by P but its gradient.
"""

from libc.string cimport memcpy, memset

from fastreg._native.dispatch cimport Lines, kernels, lines, typed_lines
from fastreg._native.products cimport add_mixes, write_dots

import numpy as np


cdef class History:
    def __init__(self, Py_ssize_t length, Py_ssize_t size):
        self.length = min(length, <Py_ssize_t> LONGEST_HISTORY)
        self.size = size
        self.vectors = np.empty((2 * self.length, 16 * ((size + 15) // 16 | 1)), np.float32)
        self.clear()

    def replay(self, const double[:, ::1] steps, const double[:, ::1] gradients, preconditioner):
        """Return the direction after these steps, which lead from each gradient to the next."""
        cdef double[:, ::1] solved = np.asarray(gradients) @ preconditioner
        cdef double[::1] out = np.empty(self.size)
        cdef Py_ssize_t i
        self.set_gradient(&gradients[0, 0], &solved[0, 0])
        for i in range(steps.shape[0]):
            self.record_step(&steps[i, 0], 1.0)
            curvature = np.dot(steps[i], np.subtract(gradients[i + 1], gradients[i]))
            self.add(&gradients[i + 1, 0], &solved[i + 1, 0], &solved[i, 0], curvature)
        self.write_direction(&solved[steps.shape[0], 0], &out[0])
        return out.base

    cdef void clear(self) noexcept nogil:
        self.count = 0
        self.scale = 1.0

    cdef int set_gradient(
        self, const double* gradient, const double* preconditioned
    ) except -1 nogil:
        """Take this as the present gradient."""
        self.square = kernels.dot(self.size, gradient, preconditioned)
        return write_dots(held(self), lines(gradient, 0, 1, self.size, NULL), self.products, 0)

    cdef void record_step(self, const double* direction, double factor) noexcept nogil:
        """Put a step in the place of the oldest. A call of `add` must follow."""
        cdef float* step = &self.vectors[2 * (self.count % self.length), 0]
        cdef Py_ssize_t i
        for i in range(self.size):
            step[i] = factor * direction[i]

    cdef int add(
        self, const double* gradient, const double* preconditioned, const double* earlier,
        double curvature,
    ) except -1 nogil:
        """Take the gradient after the recorded step, whose s'y is `curvature`.

        `earlier` is the preconditioned gradient before it.
        """
        cdef Py_ssize_t place = self.count % self.length, i
        cdef float* change = &self.vectors[2 * place + 1, 0]
        cdef double before[2 * LONGEST_HISTORY]
        cdef double square_before = self.square
        memcpy(before, self.products, sizeof(before))
        for i in range(self.size):
            change[i] = preconditioned[i] - earlier[i]
        self.count += 1
        self.set_gradient(gradient, preconditioned)
        cdef double square = 2 * self.products[2 * place + 1] - self.square + square_before
        if not (curvature > 0 and square > 0):  # Rounding has hidden the curvature.
            self.clear()
            return 0
        for i in range(min(self.count, self.length)):
            self.step_products[i][place] = self.products[2 * i] - before[2 * i]
            self.change_products[i][place] = self.products[2 * i + 1] - before[2 * i + 1]
            self.change_products[place][i] = self.change_products[i][place]
        self.step_products[place][place] = curvature
        self.change_products[place][place] = square
        self.scale = curvature / square
        return 0

    cdef int write_direction(self, const double* preconditioned, double* out) except -1 nogil:
        """Multiply the present gradient by the approximate inverse Hessian."""
        cdef Py_ssize_t used = min(self.count, self.length), oldest = self.count - used, a, b, i, j
        cdef double first[LONGEST_HISTORY]
        cdef double weights[2 * LONGEST_HISTORY]
        cdef double total
        for a in range(used - 1, -1, -1):
            i = (oldest + a) % self.length
            total = self.products[2 * i]
            for b in range(a + 1, used):
                j = following(i, b - a, self.length)
                total -= self.step_products[i][j] * first[j]
            first[i] = total / self.step_products[i][i]
        for a in range(used):
            i = (oldest + a) % self.length
            total = kernels.dot(used, self.change_products[i], first) - self.products[2 * i + 1]
            total = self.step_products[i][i] * first[i] + self.scale * total
            for b in range(a):
                j = following(i, self.length - (a - b), self.length)
                total -= self.step_products[j][i] * weights[2 * j]
            weights[2 * i] = total / self.step_products[i][i]
            weights[2 * i + 1] = -self.scale * first[i]
        memset(out, 0, 8 * self.size)
        kernels.axpy(self.size, self.scale, preconditioned, out)
        return add_mixes(held(self), lines(weights, 0, 1, 2 * used, NULL), 1.0, out, 0)


cdef inline Lines held(History history) noexcept nogil:
    cdef Py_ssize_t count = 2 * min(history.count, history.length)
    return typed_lines(&history.vectors[0, 0], history.vectors.shape[1], count, history.size, True)


cdef inline Py_ssize_t following(
    Py_ssize_t place, Py_ssize_t steps, Py_ssize_t length
) noexcept nogil:
    return place + steps - length if place + steps >= length else place + steps
