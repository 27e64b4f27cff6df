"""A copy of a dense matrix in 16-bit fixed point, whose products are inexact but quick.

It has a quarter of the bytes of float64, and is multiplied in float32, at twice the rate. Each line
has a unit of its own, so a few large values cost only their own lines any digits.
"""

from libc.float cimport FLT_EPSILON, FLT_MIN
from libc.stdint cimport int16_t
from libc.string cimport memset

from fastreg._design.storage.dense_view cimport View, has_contiguous_rows, lines_of, view_of
from fastreg._native.dispatch cimport LARGEST_FIXED, Lines, advanced, kernels, typed_lines
from fastreg._native.runtime cimport PRODUCT_WORK, aligned_rows, run_split

import numpy as np

cdef enum:
    # A thread multiplies a multiple of this many columns, which fills whole tiles of the kernels.
    COLUMN_GRAIN = 192
    SUMMED_ROWS = 512  # This many rows are summed in float32, before the sum goes on in float64.


cdef struct Copying:  # Each line of the copy is (line of the source - shift) * factors.
    Lines source
    const double* shift  # It has an entry for each column.
    const double* factors
    bint has_rows
    Lines copy
    double* units


cdef struct Scanning:
    Lines copy
    bint has_rows
    Lines vectors
    Py_ssize_t n_columns
    float* partial_sums
    double* out


cdef class FixedPointMatrix:
    """Z = (X - shift) * factors, held in the order of X."""

    cdef object memory
    cdef Lines copy
    cdef bint has_rows  # Whether the lines are the rows, and not the columns.
    cdef object units  # What the integer one stands for, in each line.

    def __init__(self, X, const double[::1] shift, const double[::1] factors):
        cdef View view = view_of(X)
        cdef Lines source = lines_of(view)
        cdef int16_t[:, ::1] memory = (
            aligned_rows(source.count, (source.length + 3) // 4).view(np.int16)
        )
        cdef double[::1] units = np.empty(source.count)
        self.memory = memory
        self.has_rows = has_contiguous_rows(view)
        self.copy = typed_lines(&memory[0, 0], memory.shape[1], source.count, source.length, False)
        cdef const double[::1] along = factors if self.has_rows else np.ones(source.length)
        cdef Copying job = Copying(
            source, &shift[0], &along[0], self.has_rows, self.copy, &units[0]
        )
        with nogil:
            run_split(copy_lines, &job, source.count, 8, 3.0 * source.count * source.length)
        self.units = units.base if self.has_rows else units.base * factors

    def scan(self, vectors):
        """Return vectors @ Z, and for each vector a bound on the error of any of its products."""
        if self.has_rows:
            vectors = vectors * self.units
        products = self.multiply(vectors.astype(np.float32, "C"))
        # An integer is off by up to a half. A float32 sum is off by an ulp for each of its terms.
        # Both are at their worst if every integer is as large as can be.
        per_value = 0.5 + LARGEST_FIXED * (SUMMED_ROWS + 2) * FLT_EPSILON / 2
        errors = (np.abs(vectors) * per_value + LARGEST_FIXED * FLT_MIN).sum(axis=1)
        if self.has_rows:
            return products, errors
        products *= self.units
        return products, errors * self.units.max()

    cdef multiply(self, const float[:, ::1] vectors):
        """Return the products of the vectors with the columns of integers."""
        cdef Py_ssize_t count = vectors.shape[0], n_rows = vectors.shape[1]
        cdef Py_ssize_t n_columns = self.copy.length if self.has_rows else self.copy.count
        cdef float[:, ::1] partial_sums = np.empty((count, n_columns), np.float32)
        cdef double[:, ::1] out = np.empty((count, n_columns))
        cdef Scanning job = Scanning(
            self.copy, self.has_rows, typed_lines(&vectors[0, 0], n_rows, count, n_rows, True),
            n_columns, &partial_sums[0, 0], &out[0, 0],
        )
        cdef double work = (1 + PRODUCT_WORK * count) * n_rows * n_columns / 2
        with nogil:
            run_split(scan_columns, &job, n_columns, COLUMN_GRAIN, work)
        return out.base


cdef void copy_lines(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Copying* job = <Copying*> context
    cdef Lines part = job.source
    part.first = advanced(part, start * part.stride)
    part.count = stop - start
    kernels.to_fixed(
        part, job.shift + (0 if job.has_rows else start), job.has_rows, job.factors,
        <int16_t*> job.copy.first + start * job.copy.stride, job.copy.stride, job.units + start,
    )


cdef void scan_columns(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Scanning* job = <Scanning*> context
    cdef Py_ssize_t width = stop - start, row = 0, n_rows, v, at
    for v in range(job.vectors.count):
        memset(job.out + v * job.n_columns + start, 0, sizeof(double) * width)
    while (n_rows := min(<Py_ssize_t> SUMMED_ROWS, job.vectors.length - row)):
        write_partial_sums(job, row, n_rows, start, width)
        for v in range(job.vectors.count):
            at = v * job.n_columns + start
            kernels.narrow_axpy(width, 1.0, job.partial_sums + at, job.out + at)
        row += n_rows


cdef void write_partial_sums(
    Scanning* job, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column, Py_ssize_t n_columns
) noexcept nogil:
    cdef const int16_t* first = <const int16_t*> job.copy.first
    cdef Py_ssize_t stride = job.copy.stride, v
    cdef float* sums = job.partial_sums + column
    cdef Lines vectors = job.vectors
    vectors.first = advanced(vectors, row)
    vectors.length = n_rows
    for v in range(vectors.count):
        memset(sums + v * job.n_columns, 0, sizeof(float) * n_columns)
    if job.has_rows:
        kernels.fixed_combine(
            typed_lines(first + row * stride + column, stride, n_rows, n_columns, False), vectors,
            sums, job.n_columns,
        )
    else:
        kernels.fixed_dots(
            typed_lines(first + column * stride + row, stride, n_columns, n_rows, False), vectors,
            sums, job.n_columns,
        )
