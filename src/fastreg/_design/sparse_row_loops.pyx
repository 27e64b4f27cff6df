"""Passes over some rows of a CSR matrix.

Sums start from np.full: fresh pages from np.zeros would fault twice, when read and when written.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t

import numpy as np


cdef class RowRange:
    """Rows `first` to `stop`. `survey` must pass before anything else is called."""

    cdef const double[::1] values
    cdef const int32_t[::1] columns
    cdef const Py_ssize_t[::1] starts
    cdef Py_ssize_t first, stop, n_columns
    cdef readonly object counts  # of stored values, per column
    cdef readonly double smallest  # magnitude, other than zero
    cdef readonly bint has_duplicates

    def __init__(self, values, columns, starts, rows, n_columns):
        self.values, self.columns, self.starts = values, columns, starts
        self.first, self.stop, self.n_columns = rows.start, rows.stop, n_columns

    def survey(self):
        cdef int32_t[:, ::1] seen = np.full((self.n_columns, 2), 0, np.int32)  # count, last row + 1
        cdef Py_ssize_t row, e, j
        cdef bint is_outside = False, is_repeated = False
        cdef double smallest = INFINITY
        with nogil:
            for row in range(self.first, self.stop):
                for e in range(self.starts[row], self.starts[row + 1]):
                    j = self.columns[e]
                    if not 0 <= j < self.n_columns:
                        is_outside = True
                        break
                    is_repeated |= seen[j, 1] > row
                    seen[j, 0], seen[j, 1] = seen[j, 0] + 1, row + 1
                    if fabs(self.values[e]) < smallest and self.values[e] != 0.0:
                        smallest = fabs(self.values[e])
        if is_outside:
            raise ValueError(f"Sparse X is corrupt: its indices must be under {self.n_columns}.")
        self.counts, self.smallest, self.has_duplicates = seen.base[:, 0], smallest, is_repeated

    def summarise(self, const double[::1] weights, const double[::1] target):
        """For each column, the weighted sums of X, X ** 2 and X * target."""
        cdef double[:, ::1] out = np.full((self.n_columns, 3), 0.0)
        cdef Py_ssize_t row, e
        cdef double* sums
        cdef double weight, y, value
        with nogil:
            for row in range(self.first, self.stop):
                weight, y = weights[row], target[row]
                for e in range(self.starts[row], self.starts[row + 1]):
                    sums, value = &out[self.columns[e], 0], self.values[e]
                    sums[0] += weight * value
                    sums[1] += weight * value * value
                    sums[2] += weight * value * y
        return out.base

    def scan(self, const double[:, ::1] vectors):
        """vectors @ X."""
        cdef double[:, ::1] out = np.full((vectors.shape[0], self.n_columns), 0.0)
        cdef Py_ssize_t v, row, e
        cdef double* sums
        cdef double factor
        with nogil:
            for v in range(vectors.shape[0]):
                sums = &out[v, 0]
                for row in range(self.first, self.stop):
                    factor = vectors[v, row]
                    for e in range(self.starts[row], self.starts[row + 1]):
                        sums[self.columns[e]] += factor * self.values[e]
        return out.base

    def scatter(
        self, const int32_t[::1] places, Py_ssize_t[::1] cursors, double[::1] values,
        int32_t[::1] rows,
    ):
        """Copy each entry of a column with a place to that place's cursor, and advance it."""
        cdef Py_ssize_t row, e, place, at
        with nogil:
            for row in range(self.first, self.stop):
                for e in range(self.starts[row], self.starts[row + 1]):
                    place = places[self.columns[e]]
                    if place >= 0:
                        at = cursors[place]
                        cursors[place] = at + 1
                        values[at], rows[at] = self.values[e], row
