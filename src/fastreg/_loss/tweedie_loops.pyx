"""The Tweedie losses for compiled solvers. `tweedie.py` has the formula.

`constants` holds the part of each row's loss that does not depend on its mean.
"""

from libc.math cimport INFINITY, log, pow

from fastreg._loss.loops cimport LossLoops
from fastreg._native.dispatch cimport kernels

import numpy as np

cdef enum:
    STRETCH = 256  # This many rows have their temporaries on the stack at once.

# Where the loss is not convex, a row's curvature is raised to this share of its expectation.
cdef double LEAST_CURVATURE = 0.05
# The identity link's barrier starts at this share of a typical y. It pushes as a y of this share
# would, which raises the loss by far less than the default tol.
cdef double BARRIER_START = 0.01, BARRIER_WEIGHT = 1e-5


cdef class TweedieLoops(LossLoops):
    cdef const double[::1] y, constants
    cdef double power

    def __init__(self, y, weights, constants, double power):
        super().__init__(weights)
        self.y = y
        self.constants = constants
        self.power = power

    cdef double evaluate(
        self, Py_ssize_t start, Py_ssize_t count, const double* predictors, double* residuals,
        double* curvatures,
    ) except? -1 nogil:
        cdef double losses[STRETCH]
        cdef double total = 0.0
        cdef Py_ssize_t first = 0, length
        while (length := min(<Py_ssize_t> STRETCH, count - first)):
            self.write_stretch(
                &self.y[start + first], length, predictors + first, losses, residuals + first,
                curvatures + first,
            )
            kernels.axpy(length, 1.0, &self.constants[start + first], losses)
            total += kernels.dot(length, losses, &self.weights[start + first])
            first += length
        return max(total, 0.0) if -INFINITY < total < INFINITY else INFINITY

    cdef void write_stretch(
        self, const double* y, Py_ssize_t count, const double* predictors, double* losses,
        double* residuals, double* curvatures,
    ) noexcept nogil:
        """Write the derivatives of some rows, and their losses without the constants."""


cdef class LogLinkLoops(TweedieLoops):
    """The Tweedie loss with the log link, for any power but 1 and 2."""

    cdef void write_stretch(
        self, const double* y, Py_ssize_t count, const double* predictors, double* losses,
        double* residuals, double* curvatures,
    ) noexcept nogil:
        cdef double p = self.power, per_rising = 1 / (2 - p), per_falling = 1 / (p - 1)
        cdef double rising, falling
        cdef double least_share = 0.0 if self.is_convex() else LEAST_CURVATURE
        cdef Py_ssize_t i
        kernels.exponentials(count, predictors, 2 - p, curvatures)
        kernels.exponentials(count, predictors, 1 - p, residuals)
        for i in range(count):
            rising = curvatures[i]
            falling = y[i] * residuals[i]
            losses[i] = per_rising * rising + per_falling * falling
            residuals[i] = falling - rising
            curvatures[i] = max((2 - p) * rising + (p - 1) * falling, least_share * rising)

    cdef double dual_curvature(
        self, const double* residuals, const double* curvatures
    ) except? -1 nogil:
        """As a residual shrinks by the factor s, its curvature shrinks by no more than that."""
        return self.twice_pearson(residuals, curvatures) if self.is_convex() else INFINITY

    cdef inline bint is_convex(self) noexcept nogil:
        return 1 <= self.power <= 2


cdef class GammaLoops(LogLinkLoops):
    cdef void write_stretch(
        self, const double* y, Py_ssize_t count, const double* predictors, double* losses,
        double* residuals, double* curvatures,
    ) noexcept nogil:
        cdef Py_ssize_t i
        kernels.exponentials(count, predictors, -1.0, curvatures)
        for i in range(count):
            curvatures[i] *= y[i]
            losses[i] = predictors[i] + curvatures[i]
            residuals[i] = curvatures[i] - 1


cdef class IdentityLinkLoops(TweedieLoops):
    """The Tweedie loss with the identity link, for any power but 0. The means must be positive.

    The loss of a y of zero or less falls all the way to that limit, where Newton's steps would
    stall. So close to it such a row gets a slight barrier, as in an interior-point method.
    """

    cdef double barrier_start, barrier_weight, barrier_power

    def __init__(self, y, weights, constants, double power):
        super().__init__(y, weights, constants, power)
        cdef double typical = np.average(np.abs(y), weights=weights)
        self.barrier_power = max(power, 1.0)
        self.barrier_start = BARRIER_START * typical
        self.barrier_weight = BARRIER_WEIGHT * pow(typical, 1 + self.barrier_power - power)

    cdef void write_stretch(
        self, const double* y, Py_ssize_t count, const double* predictors, double* losses,
        double* residuals, double* curvatures,
    ) noexcept nogil:
        cdef double p = self.power, mean
        cdef Py_ssize_t i
        for i in range(count):
            mean = predictors[i]
            if mean > 0:
                losses[i] = primitive(mean, 2 - p) - y[i] * primitive(mean, 1 - p)
                curvatures[i] = pow(mean, -p)
            else:
                losses[i] = INFINITY
                curvatures[i] = 1.0
            residuals[i] = (y[i] - mean) * curvatures[i]
            if mean > 0:
                curvatures[i] *= max(1 + p * (y[i] - mean) / mean, LEAST_CURVATURE)
            if y[i] <= 0 < mean < self.barrier_start:
                self.add_barrier(mean, &losses[i], &residuals[i], &curvatures[i])

    cdef inline void add_barrier(
        self, double mean, double* loss, double* residual, double* curvature
    ) noexcept nogil:
        """Add a barrier whose value and slope are zero where it starts."""
        cdef double q = self.barrier_power, start = self.barrier_start, weight = self.barrier_weight
        cdef double slope = pow(mean, -q), first_slope = pow(start, -q)
        loss[0] += weight * (primitive(start, 1 - q) - primitive(mean, 1 - q))
        loss[0] += weight * first_slope * (mean - start)
        residual[0] += weight * (slope - first_slope)
        curvature[0] += weight * q * slope / mean


cdef class NormalLoops(TweedieLoops):
    """The squared loss, which is the Tweedie loss of power 0 with the identity link."""

    cdef void write_stretch(
        self, const double* y, Py_ssize_t count, const double* predictors, double* losses,
        double* residuals, double* curvatures,
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            residuals[i] = y[i] - predictors[i]
            losses[i] = residuals[i] * residuals[i] / 2
            curvatures[i] = 1.0

    cdef double dual_curvature(
        self, const double* residuals, const double* curvatures
    ) except? -1 nogil:
        return self.twice_pearson(residuals, curvatures) / 4


cdef inline double primitive(double mean, double exponent) noexcept nogil:
    return pow(mean, exponent) / exponent if exponent else log(mean)
