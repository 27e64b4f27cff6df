"""The line in log(alpha) through the last two solutions of a path."""

from libc.math cimport log
from libc.string cimport memcpy

import numpy as np

cdef double FURTHEST = 2.0  # The line is followed for at most this many times its own length.


cdef class Trend:
    def __init__(self, Py_ssize_t n_classes):
        self.coefs = np.empty((2, n_classes, 0))
        self.intercepts = np.empty((2, n_classes))

    cdef resize(self, Py_ssize_t size, slots, nearest_zero):
        """Follow a working set that has new features, with these coefficients, in these slots."""
        wider = np.zeros((2, self.coefs.shape[1], size))
        if self.count:
            wider[:, :, :self.coefs.shape[2]] = self.coefs
            wider[:, :, slots] = nearest_zero
        self.coefs = wider

    cdef void add(self, double alpha, const double* coef, const double* intercept) noexcept nogil:
        """Take a solution. It replaces any at an alpha that is no larger."""
        cdef size_t n_bytes = 8 * self.coefs.shape[1] * self.coefs.shape[2]
        if self.count and self.alphas[1] > alpha:
            self.alphas[0] = self.alphas[1]
            memcpy(&self.coefs[0, 0, 0], &self.coefs[1, 0, 0], n_bytes)
            memcpy(&self.intercepts[0, 0], &self.intercepts[1, 0], 8 * self.intercepts.shape[1])
            self.count = 2
        elif self.count < 2 or self.alphas[0] <= alpha:
            self.count = 1
        self.alphas[1] = alpha
        memcpy(&self.coefs[1, 0, 0], coef, n_bytes)
        memcpy(&self.intercepts[1, 0], intercept, 8 * self.intercepts.shape[1])

    cdef bint write(self, double alpha, bint keeps_signs, Point* out) noexcept nogil:
        """Write the line's coefficients and intercepts at this alpha. Return whether it has any."""
        if self.count < 2 or not 0 < alpha < self.alphas[1]:
            return False
        cdef const double* old = &self.coefs[0, 0, 0]
        cdef const double* latest = &self.coefs[1, 0, 0]
        cdef double share = log(self.alphas[1] / alpha) / log(self.alphas[0] / self.alphas[1])
        cdef Py_ssize_t i
        share = min(share, FURTHEST)
        for i in range(self.coefs.shape[1] * self.coefs.shape[2]):
            out.coef[i] = latest[i] + share * (latest[i] - old[i])
            if keeps_signs and out.coef[i] * latest[i] <= 0:
                out.coef[i] = 0.0
        for i in range(self.intercepts.shape[1]):
            out.intercept[i] = (1 + share) * self.intercepts[1, i] - share * self.intercepts[0, i]
        return True
