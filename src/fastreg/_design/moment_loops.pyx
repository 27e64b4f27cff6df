"""Small steps on means and cross-products, each of which would be several calls of NumPy."""

from libc.math cimport fabs, sqrt

import numpy as np

# Rounding is at most this share of a column's spread or mean. Any more counts as signal.
MOST_ROUNDING = 1e-4


def may_be_flat(const double[:] means, const double[:] variances):
    """Mark the columns whose spread may be rounding. Return None if there are none."""
    cdef double most = MOST_ROUNDING
    cdef Py_ssize_t j
    is_suspect = None
    for j in range(means.shape[0]):
        if variances[j] > 0 and sqrt(variances[j]) <= most * fabs(means[j]):
            if is_suspect is None:
                is_suspect = np.zeros(means.shape[0], bool)
            is_suspect[j] = True
    return is_suspect


def about_means(const double[:, ::1] products):
    """Return the means and the covariance, from mean cross-products that end with the ones."""
    cdef Py_ssize_t size = products.shape[0] - 1, i, j
    cdef double[:, ::1] out = np.empty((size + 1, size))
    cdef const double* means = &products[size, 0]
    with nogil:
        out[size, :] = products[size, :size]
        for i in range(size):
            for j in range(size):
                out[i, j] = products[i, j] - means[i] * means[j]
    return out.base[size].copy(), out.base[:size]
