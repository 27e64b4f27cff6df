"""Reads gradients over all features: which of them would enter, and how badly."""

from libc.float cimport DBL_MIN
from libc.math cimport sqrt
from libc.string cimport memset

from fastreg._native.dispatch cimport kernels, lines

import numpy as np


cdef class Screen:
    """Takes gradients of shape (n_tasks, n_features) as rows of a mix, with one weight each.

    `barriers` holds the L1 weights that a positive and a negative gradient must overcome, infinite
    where a bound blocks the way. `outside` is the same, and infinite in the working set too.
    """

    cdef const double[::1] barrier_up, barrier_down, outside_up, outside_down
    cdef double[::1] mixed
    cdef Py_ssize_t n_tasks, size

    def __init__(self, barriers, outside, n_tasks):
        self.barrier_up, self.barrier_down = barriers
        self.outside_up, self.outside_down = outside
        self.n_tasks, self.size = n_tasks, self.barrier_up.shape[0]
        self.mixed = np.empty(n_tasks * self.size)

    def count_clear(
        self, const double[:, :, ::1] gradients, const double[:, ::1] weights,
        const double[::1] alphas, const double[::1] errors,
    ):
        """How many leading mixes let no outside feature enter, whatever their errors hide."""
        cdef Py_ssize_t i = 0
        with nogil:
            while i < alphas.shape[0]:
                if not self.room_of(gradients, &weights[i, 0], alphas[i]) >= errors[i]:
                    break
                i += 1
        return i

    def room(self, const double[:, :, ::1] gradients, const double[::1] weights, double alpha):
        """The least that the gradient of an outside feature must grow for it to enter."""
        return self.room_of(gradients, &weights[0], alpha)

    def raise_urgency(
        self, const double[:, :, ::1] gradients, const double[:, ::1] weights,
        const double[::1] alphas, double[::1] urgency,
    ):
        """Raise each feature's urgency to its gradient over its L1 term. It enters above 1."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(alphas.shape[0]):
                kernels.raise_ratios(
                    self.size, self.pulls(gradients, &weights[i, 0]), max(alphas[i], DBL_MIN),
                    &self.barrier_up[0], &self.barrier_down[0], &urgency[0],
                )

    cdef double room_of(
        self, const double[:, :, ::1] gradients, const double* weights, double alpha
    ) noexcept nogil:
        return kernels.least_room(
            self.size, self.pulls(gradients, weights), max(alpha, DBL_MIN), &self.outside_up[0],
            &self.outside_down[0],
        )

    cdef const double* pulls(
        self, const double[:, :, ::1] gradients, const double* weights
    ) noexcept nogil:
        """The mixed gradient for one task, and its norms across tasks for several."""
        cdef Py_ssize_t length = self.mixed.shape[0], count = gradients.shape[0], n_used = 0
        cdef Py_ssize_t used = 0, k, task, j
        cdef double* mixed = &self.mixed[0]
        cdef const double* source = mixed
        for k in range(count):
            if weights[k] != 0.0:
                n_used, used = n_used + 1, k
        if n_used == 1 and weights[used] == 1.0:
            source = &gradients[used, 0, 0]
        else:
            memset(mixed, 0, 8 * length)
            kernels.combine(
                lines(&gradients[0, 0, 0], length, count, length, NULL), NULL,
                lines(weights, 0, 1, count, NULL), 1.0, mixed, 0,
            )
        if self.n_tasks == 1:
            return source
        for j in range(self.size):
            mixed[j] = source[j] ** 2
        for task in range(1, self.n_tasks):
            for j in range(self.size):
                mixed[j] += source[task * self.size + j] ** 2
        for j in range(self.size):
            mixed[j] = sqrt(mixed[j])
        return mixed
