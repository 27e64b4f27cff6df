"""Passes over a sparse X, by columns or by rows.

Sums are cleared by hand: fresh pages from np.zeros would fault twice, when read and when written.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t
from libc.string cimport memset

from fastreg._native.dispatch cimport kernels

import numpy as np


cdef class SparseColumns:
    """The arrays of a CSC matrix with sorted rows and no duplicates."""

    cdef const double[::1] values
    cdef const int32_t[::1] rows
    cdef const Py_ssize_t[::1] starts

    def __init__(self, values, rows, starts):
        self.values = values
        self.rows = rows
        self.starts = starts

    def summarise(
        self, const double[::1] weights, const double[::1] target, Py_ssize_t n_weighted,
        Py_ssize_t first, Py_ssize_t stop, double[::1] shift, double[:, ::1] out,
    ):
        """With D = X - shift, out = the weighted column sums of D, D ** 2 and D * target.

        This chooses the shift. A column with a value in every row that has weight is shifted by
        one of them. Any other holds a zero, which keeps its mean from dwarfing its spread.
        """
        cdef Py_ssize_t j, e, covered
        cdef double total, squares, products, deviation, weighted, heaviest
        with nogil:
            for j in range(first, stop):
                shift[j] = 0.0
                if self.starts[j + 1] - self.starts[j] >= n_weighted:
                    covered = 0
                    heaviest = 0.0
                    for e in range(self.starts[j], self.starts[j + 1]):
                        covered += weights[self.rows[e]] > 0.0
                        if weights[self.rows[e]] > heaviest:
                            heaviest = weights[self.rows[e]]
                            shift[j] = self.values[e]
                    if covered < n_weighted:
                        shift[j] = 0.0
                total = squares = products = 0.0
                for e in range(self.starts[j], self.starts[j + 1]):
                    deviation = self.values[e] - shift[j]
                    weighted = weights[self.rows[e]] * deviation
                    total += weighted
                    squares += weighted * deviation
                    products += weighted * target[self.rows[e]]
                out[0, j] = total
                out[1, j] = squares
                out[2, j] = products

    def scan(
        self, const double[::1] shift, const double[:, ::1] table, Py_ssize_t first,
        Py_ssize_t stop, double[:, ::1] out,
    ):
        """out = table.T @ X, with stored values shifted. The table is 1, 4, 8 or 16 wide."""
        cdef double sums[16]
        cdef Py_ssize_t j, v, start
        if not self.values.shape[0]:
            return
        cdef const double* values = &self.values[0]
        cdef const int32_t* rows = &self.rows[0]
        with nogil:
            for j in range(first, stop):
                start = self.starts[j]
                kernels.sparse_dots(
                    self.starts[j + 1] - start, values + start, rows + start, shift[j],
                    &table[0, 0], table.shape[1], sums,
                )
                for v in range(out.shape[0]):
                    out[v, j] = sums[v]

    def round_trip(
        self, const double[::1] vector, const double[::1] weights, Py_ssize_t first,
        Py_ssize_t stop, double[::1] products, double[::1] out,
    ):
        """For these columns, products = vector @ X and out = X @ (weights * products)."""
        cdef Py_ssize_t j, start, count
        with nogil:
            memset(&out[0], 0, sizeof(double) * out.shape[0])
            for j in range(first, stop):
                start = self.starts[j]
                count = self.starts[j + 1] - self.starts[j]
                products[j] = 0.0
                if count:
                    kernels.sparse_dots(
                        count, &self.values[start], &self.rows[start], 0.0, &vector[0], 1,
                        &products[j],
                    )
                    kernels.sparse_axpy(
                        count, &self.values[start], &self.rows[start], weights[j] * products[j],
                        &out[0],
                    )

    def add_squares(
        self, const double[::1] weights, Py_ssize_t first, Py_ssize_t stop, double[:, ::1] out
    ):
        """Add to out + out.T the weighted outer product of each column, extended by a 1."""
        cdef Py_ssize_t j, e, other, last = out.shape[0] - 1
        cdef const double* values = &self.values[0] if self.values.shape[0] else NULL
        cdef const int32_t* rows = &self.rows[0] if values else NULL
        cdef double* line
        cdef double weighted
        with nogil:
            for j in range(first, stop):
                out[last, last] += weights[j] / 2
                for e in range(self.starts[j], self.starts[j + 1]):
                    line = &out[rows[e], 0]
                    weighted = weights[j] * values[e]
                    for other in range(self.starts[j], e):
                        line[rows[other]] += weighted * values[other]
                    line[rows[e]] += weighted * values[e] / 2
                    line[last] += weighted

    def gather(
        self, const int32_t[::1] positions, const double[::1] row_factors,
        const Py_ssize_t[::1] columns, const double[::1] shift, const double[::1] column_factors,
    ):
        """Return scaled columns as CSC arrays and offsets, on rows whose position is not negative.

        Column k stands for its entries minus offsets[k] * row_factors. Where that subtraction
        would cancel, it is done here, and the column is stored in full.
        """
        cdef Py_ssize_t n_kept = row_factors.shape[0], size = 0, k, j, e, i
        cdef double[::1] offsets = np.empty(columns.shape[0])
        for k in range(columns.shape[0]):
            j = columns[k]
            offsets[k] = shift[j] * column_factors[j]
            size += n_kept if is_off_centre(offsets[k]) else self.starts[j + 1] - self.starts[j]
        cdef double[::1] values = np.empty(size)
        cdef int32_t[::1] rows = np.empty(size, np.int32)
        cdef Py_ssize_t[::1] starts = np.zeros(columns.shape[0] + 1, np.intp)
        with nogil:
            size = 0
            for k in range(columns.shape[0]):
                j = columns[k]
                if is_off_centre(offsets[k]):
                    for i in range(n_kept):
                        rows[size + i] = i
                        values[size + i] = -offsets[k] * row_factors[i]
                    for e in range(self.starts[j], self.starts[j + 1]):
                        i = positions[self.rows[e]]
                        if i >= 0:
                            values[size + i] = (
                                (self.values[e] - shift[j]) * row_factors[i] * column_factors[j]
                            )
                    size += n_kept
                    offsets[k] = 0.0
                else:
                    for e in range(self.starts[j], self.starts[j + 1]):
                        i = positions[self.rows[e]]
                        if i >= 0:
                            rows[size] = i
                            values[size] = self.values[e] * row_factors[i] * column_factors[j]
                            size += 1
                starts[k + 1] = size
        return values.base[:size], rows.base[:size], starts.base, offsets.base


cdef inline bint is_off_centre(double mean_over_spread) noexcept nogil:
    # Only a column that is more than half full can have a mean larger than its spread.
    return mean_over_spread * mean_over_spread > 1.0


cdef class RowRange:
    """Rows `first` to `stop` of CSR. `survey` must pass before anything else is called."""

    cdef const double[::1] values
    cdef const int32_t[::1] columns
    cdef const Py_ssize_t[::1] starts
    cdef Py_ssize_t first, stop, n_columns
    cdef readonly object counts  # The number of stored values in each column.
    cdef readonly double smallest  # The least magnitude other than zero.
    cdef readonly bint has_duplicates

    def __init__(self, values, columns, starts, rows, n_columns):
        self.values = values
        self.columns = columns
        self.starts = starts
        self.first = rows.start
        self.stop = rows.stop
        self.n_columns = n_columns

    def survey(self):
        # Each column has its count of values, and its last row + 1.
        cdef int32_t[:, ::1] seen = np.empty((self.n_columns, 2), np.int32)
        cdef Py_ssize_t row, e, j
        cdef bint is_outside = False, is_repeated = False
        cdef double smallest = INFINITY
        with nogil:
            memset(&seen[0, 0], 0, 2 * sizeof(int32_t) * self.n_columns)
            for row in range(self.first, self.stop):
                for e in range(self.starts[row], self.starts[row + 1]):
                    j = self.columns[e]
                    if not 0 <= j < self.n_columns:
                        is_outside = True
                        break
                    is_repeated |= seen[j, 1] > row
                    seen[j, 0] = seen[j, 0] + 1
                    seen[j, 1] = row + 1
                    if fabs(self.values[e]) < smallest and self.values[e] != 0.0:
                        smallest = fabs(self.values[e])
        if is_outside:
            raise ValueError(f"Sparse X is corrupt: its indices must be under {self.n_columns}.")
        self.counts = seen.base[:, 0]
        self.smallest = smallest
        self.has_duplicates = is_repeated

    def summarise(
        self, const double[::1] weights, const double[::1] target, const double[::1] shift
    ):
        """Return for each column the weighted sums of D, D ** 2 and D * target.

        D is X with its stored values less the shift, which may be None.
        """
        cdef bint is_shifted = shift is not None
        cdef double[:, ::1] out = np.empty((self.n_columns, 3))
        cdef Py_ssize_t row, e
        cdef double* sums
        cdef double weight, y, value
        with nogil:
            memset(&out[0, 0], 0, 3 * sizeof(double) * self.n_columns)
            for row in range(self.first, self.stop):
                weight = weights[row]
                y = target[row]
                for e in range(self.starts[row], self.starts[row + 1]):
                    sums = &out[self.columns[e], 0]
                    value = self.values[e]
                    if is_shifted:
                        value -= shift[self.columns[e]]
                    sums[0] += weight * value
                    sums[1] += weight * value * value
                    sums[2] += weight * value * y
        return out.base

    def scan(self, const double[:, ::1] vectors):
        """Return vectors @ X."""
        cdef double[:, ::1] out = np.empty((vectors.shape[0], self.n_columns))
        cdef Py_ssize_t v, row, start
        cdef double* sums
        with nogil:
            for v in range(vectors.shape[0]):
                sums = &out[v, 0]
                memset(sums, 0, sizeof(double) * self.n_columns)
                for row in range(self.first, self.stop):
                    start = self.starts[row]
                    if start < self.starts[row + 1]:
                        kernels.sparse_axpy(
                            self.starts[row + 1] - start, &self.values[start], &self.columns[start],
                            vectors[v, row], sums,
                        )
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
                        values[at] = self.values[e]
                        rows[at] = row


def beside_constant(
    const double[::1] values, const int32_t[::1] columns, const Py_ssize_t[::1] starts,
    int32_t column, double constant,
):
    """Return the arrays of a CSR matrix, with one more entry at the end of each row."""
    cdef Py_ssize_t n_rows = starts.shape[0] - 1, row, e
    cdef double[::1] new_values = np.empty(starts[n_rows] + n_rows)
    cdef int32_t[::1] new_columns = np.empty(starts[n_rows] + n_rows, np.int32)
    with nogil:
        for row in range(n_rows):
            for e in range(starts[row], starts[row + 1]):
                new_values[e + row] = values[e]
                new_columns[e + row] = columns[e]
            new_values[starts[row + 1] + row] = constant
            new_columns[starts[row + 1] + row] = column
    return new_values.base, new_columns.base, np.add(starts, np.arange(n_rows + 1))
