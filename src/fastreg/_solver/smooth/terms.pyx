"""Carries a penalty and coefficients between the solver's units and those of the smooth solver."""

from libc.math cimport INFINITY, sqrt

from fastreg._cd cimport Term

import numpy as np

# Spreads of the columns and of y must be within this factor of 1, and L2 terms within its square,
# so that no product leaves the range of float32.
cdef double WIDEST_SCALE = 1e8


def is_smooth(
    const double[:, ::1] table, const double[::1] scales, double y_spread, double least_alpha,
    double largest_alpha,
):
    """Whether every coefficient that may move has an L2 term within range, and nothing else."""
    cdef const Term* term
    cdef double least_l2 = INFINITY, largest_l2 = 0.0, least = y_spread, largest = y_spread
    cdef Py_ssize_t j
    for j in range(table.shape[0]):
        term = <const Term*> &table[j, 0]
        least = min(least, scales[j])
        largest = max(largest, scales[j])
        if term.lower == 0.0 == term.upper:
            continue
        if term.l1 or term.lower > -INFINITY or term.upper < INFINITY:
            return False
        least_l2 = min(least_l2, term.l2)
        largest_l2 = max(largest_l2, term.l2)
    least = min(least, sqrt(least_l2 * least_alpha))
    largest = max(largest, sqrt(largest_l2 * largest_alpha))
    return least_l2 < INFINITY and least > 1 / WIDEST_SCALE and largest < WIDEST_SCALE


cdef class SmoothTerms:
    """`table` has a row for each feature: its L1 term, its L2 term, and its two bounds."""

    cdef readonly object ridge  # The L2 term of each column of the rows, at an alpha of one.
    cdef readonly object features  # The columns that may move.
    cdef readonly object fixed  # The other columns, and the intercept's if there is none.
    cdef const double[::1] means, scales
    cdef double y_spread

    def __init__(self, const double[:, ::1] table, rows, double y_spread, bint has_intercept):
        cdef Py_ssize_t n_columns = table.shape[0], n_free = 0, n_fixed = 0, j
        cdef double n_rows = rows.n_rows
        cdef double[::1] ridge = np.empty(n_columns)
        cdef Py_ssize_t[:, ::1] places = np.empty((2, n_columns + 1), np.intp)
        self.means = rows.means
        self.scales = rows.scales
        self.y_spread = y_spread
        for j in range(n_columns):
            if table[j, 2] == table[j, 3]:
                ridge[j] = n_rows
                places[1, n_fixed] = j
                n_fixed += 1
            else:
                ridge[j] = n_rows * table[j, 1] * self.scales[j] * self.scales[j]
                places[0, n_free] = j
                n_free += 1
        if not has_intercept:
            places[1, n_fixed] = n_columns
            n_fixed += 1
        self.ridge = ridge.base
        self.features = places.base[0, :n_free]
        self.fixed = places.base[1, :n_fixed]

    def to_parameters(self, coef, intercepts):
        """`coef` has every column, and `intercepts` are the predictors at the columns' means."""
        slopes = np.zeros(coef.shape)
        slopes[:, self.features] = (coef * self.y_spread / self.scales)[:, self.features]
        if len(slopes) > 1:  # Steps keep the sum over classes, which must end at zero.
            slopes -= slopes.mean(axis=0)
        return np.column_stack([slopes, intercepts - slopes @ self.means])

    def from_parameters(self, const double[:, ::1] parameters):
        """Return the coefficients of `features` and the intercepts, each as a path of one."""
        cdef const Py_ssize_t[::1] features = self.features
        cdef Py_ssize_t n_classes = parameters.shape[0], k, i, j
        cdef double[:, :, ::1] coef = np.empty((1, n_classes, features.shape[0]))
        cdef double[:, ::1] intercepts = np.empty((1, n_classes))
        cdef double per_y = 1 / self.y_spread, at_means
        for k in range(n_classes):
            at_means = 0.0
            for i in range(features.shape[0]):
                j = features[i]
                coef[0, k, i] = parameters[k, j] * self.scales[j] * per_y
                at_means += parameters[k, j] * self.means[j]
            intercepts[0, k] = parameters[k, parameters.shape[1] - 1] + at_means
        return coef.base, intercepts.base
