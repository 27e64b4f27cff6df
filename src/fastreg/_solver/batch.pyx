"""Solutions for consecutive alphas, from descent until they are accepted."""

from libc.string cimport memcpy

import numpy as np

from fastreg._solver.results import Segment


cdef class Batch:
    """Space for the solutions at the path's `alphas` from `start` on.

    It overwrites `residuals`, whose length is the number of solutions.
    The solutions that `earlier` did not get accepted serve as guesses.
    """

    def __init__(
        self, const double[::1] alphas, Py_ssize_t[::1] sweeps_left, Py_ssize_t start,
        shape, residuals, Batch earlier,
    ):
        cdef Py_ssize_t size = len(residuals)
        self.intercepts = None
        self.start = start
        self.size = size
        self.largest_support = shape[1]
        self.alphas = alphas[start:start + size]
        self.sweeps_left = sweeps_left[start:start + size]
        self.coefs = np.zeros((size, *shape))
        self.residuals = residuals
        cdef double[:, ::1] figures = np.empty((2, size))
        self.gaps = figures[0]
        self.noises = figures[1]
        self.statuses = np.empty(size, np.intp)
        if earlier is not None:
            self.n_guesses = min(earlier.size - earlier.n_accepted, size)
        if self.n_guesses:
            self.coefs[:self.n_guesses, :, :earlier.coefs.shape[2]] = (
                earlier.coefs[earlier.n_accepted:earlier.n_accepted + self.n_guesses]
            )
            if earlier.intercepts is not None:
                self.expect_intercepts()
                self.intercepts[:self.n_guesses] = (
                    earlier.intercepts[earlier.n_accepted:earlier.n_accepted + self.n_guesses]
                )

    cdef expect_intercepts(self):
        if self.intercepts is None:
            self.intercepts = np.zeros((self.size, self.coefs.shape[1]))

    cdef int record(
        self, Py_ssize_t i, const double* coef, const double* intercept, Outcome outcome
    ) except -1 nogil:
        """Store a solution with its intercepts. One that has too many features is the last."""
        cdef Py_ssize_t n_used = 0, slot
        memcpy(&self.coefs[i, 0, 0], coef, 8 * self.coefs.shape[1] * self.coefs.shape[2])
        memcpy(&self.intercepts[i, 0], intercept, 8 * self.coefs.shape[1])
        self.statuses[i] = outcome.status
        self.gaps[i] = outcome.gap
        self.noises[i] = outcome.noise
        self.sweeps_left[i] -= outcome.n_steps
        if self.largest_support < self.coefs.shape[2]:
            for slot in range(self.coefs.shape[2]):
                n_used += self.uses(slot, i, i + 1)
        if n_used > self.largest_support:
            with gil:
                self.shorten(i + 1)
        return 0

    @property
    def ran_out(self):
        """Whether the first solve ran out of sweeps."""
        return self.statuses[0] == OUT_OF_SWEEPS

    def accept(self, Py_ssize_t count, features, Py_ssize_t max_sweeps):
        """Hand over the next solutions, without the features that none of them uses."""
        cdef Py_ssize_t first = self.n_accepted, i
        slots, coefs = self.packed(first, first + count)
        cdef double[::1] alphas = np.empty(count), gaps = np.empty(count)
        cdef Py_ssize_t[::1] n_sweeps = np.empty(count, np.intp)
        is_converged = np.empty(count, bool)
        for i in range(count):
            alphas[i] = self.alphas[first + i]
            gaps[i] = self.gaps[first + i]
            n_sweeps[i] = max_sweeps - self.sweeps_left[first + i]
            is_converged[i] = self.statuses[first + i] != OUT_OF_SWEEPS
        self.n_accepted += count
        positions = slice(self.start + first, self.start + first + count)
        intercepts = None if self.intercepts is None else self.intercepts.base[first:][:count]
        return Segment(
            positions, alphas.base, features[slots], coefs, gaps.base, n_sweeps.base, is_converged,
            intercepts,
        )

    cdef shorten(self, Py_ssize_t size):
        self.size = size
        self.residuals = self.residuals.base[:size]

    cdef tuple packed(self, Py_ssize_t start, Py_ssize_t stop):
        """Return the slots that these solutions use, and the coefficients in those slots."""
        cdef Py_ssize_t n_used = 0, i, task, k
        cdef Py_ssize_t[::1] used = np.empty(self.coefs.shape[2], np.intp)
        for k in range(self.coefs.shape[2]):
            used[n_used] = k
            n_used += self.uses(k, start, stop)
        cdef double[:, :, ::1] coefs = np.empty((stop - start, self.coefs.shape[1], n_used))
        for i in range(stop - start):
            for task in range(coefs.shape[1]):
                for k in range(n_used):
                    coefs[i, task, k] = self.coefs[start + i, task, used[k]]
        return used.base[:n_used], coefs.base

    cdef bint uses(self, Py_ssize_t slot, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t i, task
        for i in range(stop - 1, start - 1, -1):
            for task in range(self.coefs.shape[1]):
                if self.coefs[i, task, slot] != 0.0:
                    return True
        return False
