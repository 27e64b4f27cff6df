"""Centres and weights y. Each of these loops would be several passes in NumPy."""

from libc.math cimport fabs

from fastreg._native.dispatch cimport kernels

import numpy as np


def sum_of_squares(values):
    """Return the sum of the squares, which overflows in silence."""
    cdef const double[::1] flat = values.ravel("K")
    return kernels.dot(flat.shape[0], &flat[0], &flat[0]) if flat.shape[0] else 0.0


def largest_magnitude(const double[:, :] values):
    """Return the largest absolute value, or NaN if there is one."""
    cdef double largest = 0.0, poison = 0.0
    cdef Py_ssize_t i, k
    if values.strides[0] < values.strides[1] or values.shape[1] == 1:
        values = values.T
    with nogil:
        for i in range(values.shape[0]):
            for k in range(values.shape[1]):
                if not fabs(values[i, k]) <= largest:
                    largest = fabs(values[i, k])
                    poison += 0.0 if largest == largest else largest
    return largest + poison


def centred(
    const double[:, :] targets, const Py_ssize_t[::1] rows, const double[::1] weights,
    Py_ssize_t pilot, Py_ssize_t n_ones=0,
):
    """Return the weighted mean of these rows, and their deviations, with a row for each target.

    A constant y leaves exact zeros. `n_ones` rows of ones follow the deviations.
    """
    cdef Py_ssize_t n_rows = rows.shape[0], n_targets = targets.shape[1], i, k
    cdef double[::1] means = np.empty(n_targets)
    cdef double[:, ::1] out = np.empty((n_targets + n_ones, n_rows))
    cdef double* line
    cdef double origin, offset
    with nogil:
        for k in range(n_targets):
            means[k] = targets[pilot, k]
        write_deviations(targets, rows, &means[0], out)
        for k in range(n_targets):
            line = &out[k, 0]
            origin = means[k]
            means[k] += kernels.dot(n_rows, &weights[0], line)
            offset = means[k] - origin
            for i in range(n_rows):
                line[i] -= offset
        out[n_targets:, :] = 1.0
    return means.base, out.base


cdef void write_deviations(
    const double[:, :] targets, const Py_ssize_t[::1] rows, const double* origins,
    double[:, ::1] out,
) noexcept nogil:
    cdef Py_ssize_t first = 0, stop, k, i
    while first < rows.shape[0]:
        stop = min(first + 256, rows.shape[0])  # So many rows of y stay in cache.
        for k in range(targets.shape[1]):
            for i in range(first, stop):
                out[k, i] = targets[rows[i], k] - origins[k]
        first = stop


def weigh(
    double[:, ::1] deviations, const double[::1] means, const double[::1] weights,
    const double[::1] roots, bint is_centred,
):
    """Multiply the deviations by the roots, in place. Unless `is_centred`, add the means first.

    Return each target's sum of squares, and the first target before it was weighted.
    """
    cdef Py_ssize_t n_rows = roots.shape[0], k, i
    cdef double[::1] squares = np.empty(deviations.shape[0]), first = np.empty(n_rows)
    cdef double* line
    cdef double offset
    with nogil:
        for k in range(deviations.shape[0]):
            line = &deviations[k, 0]
            # Centre a second time, because a large mean is rounded coarsely.
            offset = -kernels.dot(n_rows, &weights[0], line) if is_centred else means[k]
            if k == 0:
                for i in range(n_rows):
                    first[i] = line[i] + offset
            for i in range(n_rows):
                line[i] = (line[i] + offset) * roots[i]
            squares[k] = kernels.dot(n_rows, line, line)
    return squares.base, first.base
