"""The binomial loss for compiled solvers."""

from fastreg._loss.loops cimport LossLoops
from fastreg._native.dispatch cimport kernels


cdef class BinomialLoops(LossLoops):
    cdef const double[::1] y

    def __init__(self, const double[::1] y, weights):
        super().__init__(weights)
        self.y = y

    cdef double evaluate(
        self, Py_ssize_t start, Py_ssize_t count, const double* predictors, double* residuals,
        double* curvatures,
    ) except? -1 nogil:
        return kernels.binomial(
            count, predictors, &self.y[start], &self.weights[start], residuals, curvatures
        )

    cdef double dual_curvature(
        self, const double* residuals, const double* curvatures
    ) except? -1 nogil:
        return self.twice_pearson(residuals, curvatures)
