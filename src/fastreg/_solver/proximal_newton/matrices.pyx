"""The matrices of a Newton step, without the temporaries of NumPy."""

from libc.math cimport sqrt

from fastreg._native.dispatch cimport lines
from fastreg._native.products cimport write_dots

import numpy as np

cdef enum:
    BAND = 8  # This many rows of a symmetric product are computed at once.


def weighted_square(const double[:, ::1] rows, const double[::1] weights):
    """Return (rows * weights) @ rows.T. With few rows, BLAS takes twice as long."""
    cdef Py_ssize_t size = rows.shape[0], length = rows.shape[1], start = 0, count, i, j
    cdef double[:, ::1] out = np.empty((size, size)), band = np.empty((BAND, length))
    with nogil:
        while (count := min(<Py_ssize_t> BAND, size - start)):
            for i in range(count):
                for j in range(length):
                    band[i, j] = rows[start + i, j] * weights[j]
            write_dots(
                lines(&rows[0, 0], length, start + count, length, NULL),
                lines(&band[0, 0], length, count, length, NULL), &out[start, 0], size,
            )
            start += count
        for i in range(size):
            for j in range(i):
                out[j, i] = out[i, j]
    return out.base


def scaled_complement(
    const double[:, :] block, const double[:, :] loadings, const double[::1] ridge,
    const double[::1] can_move, double least, double diagonal,
):
    """Return block - loadings.T @ loadings + ridge, scaled to this diagonal, and the scales.

    That is the Schur complement which is left once the intercepts are eliminated.
    No column's curvature counts as less than `least`. `ridge` and `can_move` repeat for each class.
    """
    cdef Py_ssize_t size = block.shape[0], width = ridge.shape[0], i, j, k
    cdef double[:, ::1] out = np.empty((size, size))
    cdef double[::1] scales = np.empty(size)
    for i in range(size):
        for j in range(size):
            out[i, j] = block[i, j]
        for k in range(loadings.shape[0]):
            for j in range(size):
                out[i, j] -= loadings[k, i] * loadings[k, j]
        scales[i] = can_move[i % width] / sqrt(max(out[i, i], least) + ridge[i % width])
    for i in range(size):
        for j in range(size):
            out[i, j] *= scales[i] * scales[j]
        out[i, i] = diagonal
    return out.base, scales.base
