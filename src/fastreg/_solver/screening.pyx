"""Reads a scan: which features outside the working set want to enter, and how badly."""

from libc.math cimport sqrt

import numpy as np


cdef class Screen:
    """A feature's urgency is its gradient over its L1 term, so that it enters above 1.

    `reach` holds one over each L1 weight, for a positive and for a negative gradient, and 0 where
    a bound blocks the way.
    """

    cdef const double[::1] reach_up, reach_down
    cdef const unsigned char[::1] is_inside
    cdef double[::1] pulls

    def __init__(self, reach, is_inside, n_tasks):
        self.reach_up, self.reach_down = reach
        self.is_inside = is_inside.view(np.uint8)
        self.pulls = np.empty(len(is_inside) if n_tasks > 1 else 0)

    def count_clear(
        self, const double[:, :, :] gradients, const double[::1] alphas, const double[::1] slack
    ):
        """How many leading gradients, each less its slack, let no outside feature enter."""
        cdef Py_ssize_t i = 0, j
        cdef const double* pulls
        cdef double alpha, spare
        cdef bint is_clear = True
        with nogil:
            while i < alphas.shape[0] and is_clear:
                pulls = self.pulls_of(&gradients[i, 0, 0], gradients.shape[1])
                alpha, spare = alphas[i], slack[i]
                for j in range(self.is_inside.shape[0]):
                    if self.pressure(j, pulls[j], spare) > alpha and not self.is_inside[j]:
                        is_clear = False
                        break
                i += is_clear
        return i

    def raise_urgency(self, const double[:, ::1] gradient, double alpha, double[::1] urgency):
        """urgency = max(urgency, what this gradient gives)."""
        cdef Py_ssize_t j
        cdef const double* pulls
        cdef double inverse = 1.0 / max(alpha, 1e-300)
        with nogil:
            pulls = self.pulls_of(&gradient[0, 0], gradient.shape[0])
            for j in range(urgency.shape[0]):
                urgency[j] = max(urgency[j], self.pressure(j, pulls[j], 0.0) * inverse)

    cdef inline double pressure(self, Py_ssize_t j, double pull, double slack) noexcept nogil:
        return max((pull - slack) * self.reach_up[j], (-pull - slack) * self.reach_down[j])

    cdef const double* pulls_of(self, const double* gradient, Py_ssize_t n_tasks) noexcept nogil:
        """The gradient itself for one task, and its norms across tasks for several."""
        if n_tasks == 1:
            return gradient
        cdef Py_ssize_t size = self.pulls.shape[0], task, j
        cdef double* pulls = &self.pulls[0]
        for j in range(size):
            pulls[j] = 0.0
        for task in range(n_tasks):
            for j in range(size):
                pulls[j] += gradient[task * size + j] ** 2
        for j in range(size):
            pulls[j] = sqrt(pulls[j])
        return pulls
