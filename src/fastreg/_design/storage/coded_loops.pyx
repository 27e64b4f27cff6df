"""Passes over lines of small integers or of PLINK's calls.

One vector meets a column in registers. For anything else, a few thousand values at a time are
decoded into the first-level cache, where the kernels for float64 serve every vector.
"""

from libc.stdint cimport uint8_t
from libc.string cimport memset

from fastreg._native.dispatch cimport (
    CODED_FLOAT64, CODED_INT8, CODED_INT16, CODED_PLINK, CODED_UINT8, Coded, Lines, kernels, lines,
)

import numpy as np

TYPES = {
    np.dtype(np.float64): CODED_FLOAT64,
    np.dtype(np.int8): CODED_INT8,
    np.dtype(np.uint8): CODED_UINT8,
    np.dtype(np.int16): CODED_INT16,
    np.dtype(bool): CODED_UINT8,
}
PLINK = CODED_PLINK

cdef enum:
    BAND = 8  # This many lines are decoded together.
    CHUNK = 768  # This many values of each line are decoded at a time.


cdef class CodedLines:
    """The rows of `codes`, which are contiguous and hold `length` values each."""

    cdef object codes
    cdef const double[::1] missing
    cdef const char* first
    cdef Py_ssize_t stride, count, length, bits
    cdef int type

    def __init__(self, codes, int type, Py_ssize_t length, missing=None):
        self.codes = codes
        self.type = type
        self.length = length
        self.missing = missing
        self.first = <const char*> <size_t> codes.__array_interface__["data"][0]
        self.stride = codes.strides[0]
        self.count = len(codes)
        self.bits = 2 if type == CODED_PLINK else 8 * codes.itemsize

    cdef inline Coded line(self, Py_ssize_t i, Py_ssize_t start, double shift) noexcept nogil:
        cdef double missing = self.missing[i] if self.type == CODED_PLINK else 0.0
        return Coded(
            self.first + i * self.stride + start * self.bits // 8, self.type, missing, shift, NULL
        )

    cdef Lines decoded(self, Py_ssize_t first, Py_ssize_t start, double* buffer) noexcept nogil:
        cdef Py_ssize_t count = min(self.count - first, <Py_ssize_t> BAND), i
        cdef Py_ssize_t length = min(self.length - start, <Py_ssize_t> CHUNK)
        for i in range(count):
            kernels.decode(length, 1.0, self.line(first + i, start, 0.0), buffer + i * CHUNK)
        return lines(buffer, CHUNK, count, length, NULL)

    def scan(
        self, bint are_columns, const double[::1] shift, const double[:, ::1] vectors,
        double[:, :] out,
    ):
        """Add vectors @ (X - shift) to `out`, whose rows are contiguous."""
        cdef double[::1] buffer = np.empty(BAND * CHUNK)
        cdef Py_ssize_t stride = out.strides[0] // 8, band, chunk, first, start
        cdef Lines block, part = lines(NULL, vectors.shape[1], vectors.shape[0], 0, NULL)
        with nogil:
            if are_columns and part.count == 1:
                for first in range(self.count):
                    out[0, first] += kernels.coded_dot(
                        self.length, self.line(first, 0, shift[first]), &vectors[0, 0]
                    )
            else:
                for band in range((self.count + BAND - 1) // BAND):
                    for chunk in range((self.length + CHUNK - 1) // CHUNK):
                        first = band * BAND
                        start = chunk * CHUNK
                        block = self.decoded(first, start, &buffer[0])
                        part.first = &vectors[0, start if are_columns else first]
                        part.length = block.length if are_columns else block.count
                        if are_columns:
                            kernels.dots(block, &shift[first], part, &out[0, first], stride)
                        else:
                            kernels.combine(block, &shift[start], part, 1.0, &out[0, start], stride)

    def summarise(
        self, bint are_columns, const double[::1] shift, const double[::1] weights,
        const double[::1] target, double[:, :] out,
    ):
        """With D = X - shift, add the weighted column sums of D, D ** 2 and D * target to `out`."""
        cdef double[::1] buffer = np.empty(BAND * CHUNK)
        cdef Py_ssize_t band, chunk, row, column
        kernel = kernels.summarise_columns if are_columns else kernels.summarise_rows
        with nogil:
            for band in range((self.count + BAND - 1) // BAND):
                for chunk in range((self.length + CHUNK - 1) // CHUNK):
                    row = chunk * CHUNK if are_columns else band * BAND
                    column = band * BAND if are_columns else chunk * CHUNK
                    kernel(
                        self.decoded(band * BAND, chunk * CHUNK, &buffer[0]), &shift[column],
                        &weights[row], &target[row], &out[0, column], out.strides[0] // 8,
                    )

    def to_array(self):
        cdef double[:, ::1] out = np.empty((self.count, self.length))
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.count if self.length else 0):
                kernels.decode(self.length, 1.0, self.line(i, 0, 0.0), &out[i, 0])
        return out.base


def mean_calls(const uint8_t[:, ::1] calls, Py_ssize_t length, double[::1] out):
    cdef Py_ssize_t j
    with nogil:
        for j in range(calls.shape[0]):
            out[j] = kernels.mean_call(length, &calls[j, 0])


def pick_calls(
    const uint8_t[:, ::1] calls, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] features
):
    """Return the calls of these samples and variants, packed as in the file."""
    cdef uint8_t[:, ::1] out = np.empty((len(features), (len(rows) + 3) // 4), np.uint8)
    cdef const uint8_t* source
    cdef uint8_t* packed
    cdef Py_ssize_t i, j
    with nogil:
        for j in range(out.shape[0] if out.shape[1] else 0):
            source = &calls[features[j], 0]
            packed = &out[j, 0]
            memset(packed, 0, out.shape[1])
            for i in range(rows.shape[0]):
                packed[i >> 2] |= (source[rows[i] >> 2] >> 2 * (rows[i] & 3) & 3) << 2 * (i & 3)
    return out.base
