"""Finds the few residuals of a batch that must be scanned to bound the gradients of all.

The gradient is linear in the residual. If a residual is a mix of scanned ones plus a remainder,
its gradient is the same mix of theirs, give or take the remainder's norm: columns have norm one.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt

from fastreg._native.dispatch cimport kernels

import numpy as np

cdef double DEPENDENT = 1e-7  # a known residual this near the others would only amplify rounding


cdef class Span:
    """Writes residuals as mixes of the known ones and of those picked to be scanned."""

    cdef double[:, ::1] remainders, mixes
    cdef double[::1] norms
    cdef Py_ssize_t n_known
    cdef unsigned char[::1] is_basis

    def __init__(self, known, residuals):
        cdef Py_ssize_t count = len(known) + len(residuals), i
        self.n_known = len(known)
        self.remainders = np.concatenate([*known, *residuals], axis=None).reshape(count, -1)
        self.mixes, self.norms = np.zeros((count, count)), np.empty(count)
        self.is_basis = np.zeros(count, np.uint8)
        with nogil:
            for i in range(count):
                self.measure(i)
            for i in range(self.n_known - 1, -1, -1):
                if self.norms[i] > DEPENDENT:
                    self.eliminate(i, 0)

    def pick(self, Py_ssize_t first, double limit, bint needs_first):
        """Choose, from `first` on, enough residuals that no remainder exceeds the limit.

        The last is always among them. Returns their indices, in order.
        """
        cdef Py_ssize_t count = self.norms.shape[0], start = self.n_known + first, i
        cdef Py_ssize_t worst = count - 1
        with nogil:
            while worst >= 0:
                self.eliminate(worst, start)
                worst = -1
                for i in range(start, count):
                    if not self.is_basis[i] and self.norms[i] > limit:
                        worst = i if worst < 0 or self.norms[i] > self.norms[worst] else worst
                if needs_first and not self.is_basis[start]:
                    worst = start
        return [i - self.n_known for i in range(start, count) if self.is_basis[i]]

    def weights(self, Py_ssize_t first, list picked):
        """For each residual from `first` on: its mix of known and picked ones, and its error."""
        cdef Py_ssize_t start = self.n_known + first, count = self.norms.shape[0], i, k, source
        cdef double[:, ::1] weights = np.empty((count - start, self.n_known + len(picked)))
        cdef double[::1] errors = np.zeros(count - start)
        for k in range(weights.shape[1]):
            source = k if k < self.n_known else self.n_known + picked[k - self.n_known]
            for i in range(start, count):
                if self.is_basis[i]:
                    weights[i - start, k] = i == source
                else:
                    weights[i - start, k] = self.mixes[i, source]
                    errors[i - start] += 16 * DBL_EPSILON * fabs(self.mixes[i, source])
        for i in range(start, count):
            errors[i - start] += 0.0 if self.is_basis[i] else self.norms[i]
        return weights.base, errors.base

    cdef inline void measure(self, Py_ssize_t i) noexcept nogil:
        cdef const double* row = &self.remainders[i, 0]
        self.norms[i] = sqrt(kernels.dot(self.remainders.shape[1], row, row))

    cdef void eliminate(self, Py_ssize_t pivot, Py_ssize_t start) noexcept nogil:
        """A step of Gram-Schmidt. Throughout, residual = mix of residuals + remainder."""
        cdef Py_ssize_t length = self.remainders.shape[1], count = self.norms.shape[0], i
        cdef const double* direction = &self.remainders[pivot, 0]
        cdef double share
        self.is_basis[pivot] = True
        if not self.norms[pivot] > DEPENDENT:
            return
        for i in range(start, count):
            if not self.is_basis[i]:
                share = kernels.dot(length, direction, &self.remainders[i, 0])
                share /= self.norms[pivot] ** 2
                kernels.axpy(length, -share, direction, &self.remainders[i, 0])
                kernels.axpy(count, -share, &self.mixes[pivot, 0], &self.mixes[i, 0])
                self.mixes[i, pivot] += share
                self.measure(i)
