"""Carries a model's penalty into the solver's units, and its coefficients back."""

from libc.float cimport DBL_MAX, DBL_MIN
from libc.math cimport fabs, isinf

from fastreg._cd cimport Term, clip

import numpy as np

from fastreg._design.linear_fit import OVERFLOW


cdef class UnitConversion:
    """Converts for one design. A stack counts as one, with the features of each design in turn."""

    cdef readonly object penalty
    cdef const double[:] lower, upper
    cdef double[::1] coef_units  # The user's coefficients that are 1 to the solver.
    cdef double[:, ::1] table

    def __init__(self, model, design, double strength=1.0):
        """The model's penalty has an entry for each column, and `strength` multiplies it."""
        spec = model.penalty
        cdef const double[:] factors = spec.factors, l1_factors = spec.l1_factors
        cdef const double[::1] unit = design.x.unit, inverse = design.x.factors
        cdef const double[::1] scale = design.x.scale, deviation = design.x.deviation
        cdef const double[::1] y_scales = np.array(design.y_scale, ndmin=1)
        cdef double l1_ratio = spec.l1_share, y_unit = design.y_unit
        cdef double size, per_y, per_y_unit = strength / y_unit
        cdef double l2_share = strength * (1 - l1_ratio)
        cdef bint standardize = model.standardize
        cdef Py_ssize_t n_features = factors.shape[0], count = y_scales.shape[0], k, j, i, x
        cdef Term* term
        self.lower = spec.lower
        self.upper = spec.upper
        self.coef_units = np.empty(count * n_features)
        self.table = np.empty((count * n_features, 4))
        with nogil:
            for k in range(count):
                per_y = 1 / y_scales[k]
                for j in range(n_features):
                    i = k * n_features + j
                    x = i if scale.shape[0] > n_features else j  # Designs may share a scaling.
                    term = <Term*> &self.table[i, 0]
                    # This is the coefficient that the penalty sees, if the solver's is 1.
                    size = min(1 / scale[x] / unit[j], DBL_MAX)
                    self.coef_units[i] = clip(y_scales[k] * size * y_unit, DBL_MIN, DBL_MAX)
                    if standardize and deviation[x] > 0.0:
                        size = deviation[x] / scale[x]
                    term.l1 = min(l1_ratio * l1_factors[j] * size * per_y * per_y_unit, DBL_MAX)
                    term.l2 = min(l2_share * factors[j] * size * size, DBL_MAX)
                    term.lower = in_solver_units(self.lower[j], self.coef_units[i])
                    term.upper = in_solver_units(self.upper[j], self.coef_units[i])
                    if inverse[x] == 0.0:  # An empty column takes the value nearest zero.
                        term.lower = term.upper = clip(0.0, term.lower, term.upper)
        n_tasks = design.n_tasks
        self.penalty = spec.in_solver_units(self.table.base, n_tasks)

    def to_solver(self, coef):
        with np.errstate(over="ignore"):
            return coef / self.coef_units.base

    def to_user(self, const Py_ssize_t[::1] features, const double[:, :, ::1] coefs):
        """Return these features' coefficients in the user's units. One at a bound equals it."""
        out_array = np.empty((coefs.shape[0], coefs.shape[1], coefs.shape[2]))
        cdef double[:, :, ::1] out = out_array
        cdef Py_ssize_t i, task, k, j, given
        cdef double value
        cdef bint overflows = False
        with nogil:
            for i in range(coefs.shape[0]):
                for task in range(coefs.shape[1]):
                    for k in range(features.shape[0]):
                        j = features[k]
                        given = j if j < self.lower.shape[0] else j % self.lower.shape[0]
                        value = coefs[i, task, k] * self.coef_units[j]
                        if value and coefs[i, task, k] in (self.table[j, 2], self.table[j, 3]):
                            value = self.bound_near(given, value)
                        if value != 0.0 and max(self.coef_units[j], fabs(value)) >= DBL_MAX:
                            overflows = True
                        out[i, task, k] = clip(value, self.lower[given], self.upper[given])
        if overflows:
            raise ValueError(OVERFLOW)
        return out_array

    cdef inline double bound_near(self, Py_ssize_t j, double value) noexcept nogil:
        return self.lower[j] if value - self.lower[j] < self.upper[j] - value else self.upper[j]


cdef inline double in_solver_units(double bound, double coef_unit) noexcept nogil:
    return bound if isinf(bound) else bound / coef_unit  # Most bounds are spared the division.
