"""A compiled loss, with a known offset added to each linear predictor."""

from fastreg._loss.loops cimport LossLoops, RowBlock
from fastreg._native.dispatch cimport Lines

import numpy as np


cdef class OffsetLoops(LossLoops):
    """`offset` has a row for each linear predictor. Only one thread at a time may `evaluate`."""

    cdef LossLoops inner
    cdef const double[:, ::1] offset
    cdef double[::1] sums

    def __init__(self, LossLoops inner, offset):
        super().__init__(inner.weights, inner.n_predictors)
        self.inner = inner
        self.needs_gil = inner.needs_gil
        self.offset = offset
        self.sums = np.empty(offset.size)

    def null_hessian(self, intercepts):
        return self.inner.null_hessian(intercepts + np.mean(self.offset, axis=1))

    cdef double evaluate(
        self, Py_ssize_t start, Py_ssize_t count, const double* predictors, double* residuals,
        double* curvatures,
    ) except? -1 nogil:
        cdef double* sums = &self.sums[0]
        cdef const double* offset
        cdef Py_ssize_t k, i
        for k in range(self.n_predictors):
            offset = &self.offset[k, start]
            for i in range(count):
                sums[k * count + i] = predictors[k * count + i] + offset[i]
        return self.inner.evaluate(start, count, sums, residuals, curvatures)

    cdef double to_gradient(self, RowBlock* block) except? -1 nogil:
        self.add_offset(block.start, block.table)
        return self.inner.to_gradient(block)

    cdef void to_variances(self, RowBlock* block, void* couplings) noexcept nogil:
        self.add_offset(block.start, block.table)
        self.inner.to_variances(block, couplings)

    cdef void add_offset(self, Py_ssize_t start, Lines table) noexcept nogil:
        cdef const double* offset
        cdef Py_ssize_t k, i
        for k in range(self.n_predictors):
            offset = &self.offset[k, start]
            if table.is_float32:
                for i in range(table.length):
                    (<float*> table.first)[k * table.stride + i] += offset[i]
            else:
                for i in range(table.length):
                    (<double*> table.first)[k * table.stride + i] += offset[i]

    cdef int times_hessian(self, const double* curvatures, double* changes) except -1 nogil:
        return self.inner.times_hessian(curvatures, changes)

    cdef int write_mean_hessian(self, const double* curvatures, double* out) except -1 nogil:
        return self.inner.write_mean_hessian(curvatures, out)

    cdef double dual_curvature(
        self, const double* residuals, const double* curvatures
    ) except? -1 nogil:
        return self.inner.dual_curvature(residuals, curvatures)
