"""The Poisson loss for compiled solvers."""

from libc.math cimport INFINITY

from fastreg._loss.loops cimport LossLoops
from fastreg._native.dispatch cimport LARGEST_LOG, kernels

import numpy as np


cdef class PoissonLoops(LossLoops):
    cdef const double[::1] y, log_counts

    def __init__(self, y, weights):
        super().__init__(weights)
        self.y = y
        self.log_counts = np.log(y + (y == 0))  # A count of zero gets a logarithm of zero.

    cdef double evaluate(
        self, Py_ssize_t start, Py_ssize_t count, const double* predictors, double* residuals,
        double* curvatures,
    ) except? -1 nogil:
        cdef const double* y = &self.y[start]
        cdef const double* log_counts = &self.log_counts[start]
        cdef double loss
        cdef Py_ssize_t i
        kernels.exponentials(count, predictors, 1.0, curvatures)
        for i in range(count):  # The residuals hold the rows' losses for a moment.
            loss = y[i] * (log_counts[i] - predictors[i]) - (y[i] - curvatures[i])
            residuals[i] = loss + (INFINITY if predictors[i] > LARGEST_LOG else 0.0)
        loss = kernels.dot(count, residuals, &self.weights[start])
        for i in range(count):
            residuals[i] = y[i] - curvatures[i]
        return 0.0 if loss < 0.0 else loss

    cdef double dual_curvature(
        self, const double* residuals, const double* curvatures
    ) except? -1 nogil:
        return self.twice_pearson(residuals, curvatures)
