"""Products of some rows of a CSR matrix with all classes at once, which read each entry once."""

from cython cimport floating
from libc.stdint cimport int32_t


cdef class CompressedRows:
    """Row i of this matrix is row `rows[i]` of the CSR arrays, which must have been checked."""

    cdef const double[::1] values
    cdef const int32_t[::1] columns
    cdef const Py_ssize_t[::1] starts, rows

    def __init__(self, values, columns, starts, rows):
        self.values = values
        self.columns = columns
        self.starts = starts
        self.rows = rows

    def times(self, Py_ssize_t first, const floating[:, ::1] coef, floating[:, ::1] out):
        """Write X[first : first + len(out)] @ coef."""
        cdef Py_ssize_t width = coef.shape[1], i, entry, stop, k
        cdef const double* values = &self.values[0]
        cdef const int32_t* columns = &self.columns[0]
        cdef const floating* table = &coef[0, 0]
        cdef const floating* one
        cdef const floating* two
        cdef floating* row
        cdef floating a, b
        cdef double total
        with nogil:
            for i in range(out.shape[0]):
                entry = self.starts[self.rows[first + i]]
                stop = self.starts[self.rows[first + i] + 1]
                row = &out[i, 0]
                if width == 1:
                    total = 0.0
                    for k in range(entry, stop):
                        total += values[k] * table[columns[k]]
                    row[0] = total
                    continue
                for k in range(width):
                    row[k] = 0.0
                while entry < stop:  # Two entries at a time halve the updates of the row.
                    a = values[entry]
                    one = two = table + columns[entry] * width
                    b = 0.0
                    if entry + 1 < stop:
                        b = values[entry + 1]
                        two = table + columns[entry + 1] * width
                    for k in range(width):
                        row[k] += a * one[k] + b * two[k]
                    entry += 2

    def add_transposed(
        self, Py_ssize_t first, const floating[:, ::1] slopes, floating[:, ::1] out,
        bint of_squares=False,
    ):
        """Add X[first : first + len(slopes)].T @ slopes to `out`, or the same for X's squares."""
        cdef Py_ssize_t width = slopes.shape[1], i, entry, start, stop, k
        cdef const double* values = &self.values[0]
        cdef const int32_t* columns = &self.columns[0]
        cdef floating* table = &out[0, 0]
        cdef const floating* row
        cdef floating* sums
        cdef floating value
        with nogil:
            for i in range(slopes.shape[0]):
                start = self.starts[self.rows[first + i]]
                stop = self.starts[self.rows[first + i] + 1]
                row = &slopes[i, 0]
                if width == 1 and not of_squares:
                    value = row[0]
                    for entry in range(start, stop):
                        table[columns[entry]] += value * values[entry]
                    continue
                for entry in range(start, stop):
                    value = values[entry] * values[entry] if of_squares else values[entry]
                    sums = table + columns[entry] * width
                    for k in range(width):
                        sums[k] += value * row[k]

    def add_moments(self, Py_ssize_t first, const double[::1] weights, double[:, ::1] out):
        """Add to each row of `out` its column's weighted sums of values and of squares."""
        cdef Py_ssize_t i, entry, row
        cdef double weighted
        with nogil:
            for i in range(weights.shape[0]):
                row = self.rows[first + i]
                for entry in range(self.starts[row], self.starts[row + 1]):
                    weighted = weights[i] * self.values[entry]
                    out[self.columns[entry], 0] += weighted
                    out[self.columns[entry], 1] += weighted * self.values[entry]
