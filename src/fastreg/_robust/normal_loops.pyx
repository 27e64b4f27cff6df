"""The loops of `normal_equations.py` that would take NumPy several calls."""

from libc.math cimport sqrt

import numpy as np


def jittered_system(const double[:, :] gram, const double[::1] ridge, double jitter):
    """Return gram + diag(ridge), scaled to a diagonal of 1 + jitter, and its diagonal's roots.

    Unlike `cholesky_loops.equilibrated`, it takes a ridge for each column, and finds no norm.
    """
    cdef Py_ssize_t size = ridge.shape[0], i, j
    cdef double[:, ::1] out = np.empty((size, size))
    cdef double[::1] roots = np.empty(size), scales = np.empty(size)
    for i in range(size):
        roots[i] = sqrt(gram[i, i] + ridge[i]) if gram[i, i] + ridge[i] > 0 else 1.0
        scales[i] = 1 / roots[i]
    for i in range(size):
        for j in range(size):
            out[i, j] = gram[i, j] * scales[i] * scales[j]
        out[i, i] = 1 + jitter
    return out.base, roots.base


def weighted_rows(const double[:, :] matrix, const Py_ssize_t[::1] rows, const double[::1] weights):
    """Return these rows of the matrix, each times the root of its weight."""
    cdef double[:, ::1] out = np.empty((rows.shape[0], matrix.shape[1]))
    cdef Py_ssize_t i, j
    cdef double root
    with nogil:
        for i in range(rows.shape[0]):
            root = sqrt(weights[i])
            for j in range(matrix.shape[1]):
                out[i, j] = root * matrix[rows[i], j]
    return out.base
