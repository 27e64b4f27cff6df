"""The multinomial loss for compiled solvers."""

from cython cimport floating
from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from fastreg._loss.loops cimport LossLoops, RowBlock
from fastreg._native.dispatch cimport Lines, Softmax, kernels, typed_lines

import numpy as np

cdef enum:
    STRETCH = 256  # This many rows have their temporaries on the stack at once.


cdef class MultinomialLoops(LossLoops):
    cdef const int32_t[::1] classes

    def __init__(self, classes, weights, Py_ssize_t n_classes):
        super().__init__(weights, n_classes)
        self.classes = classes.astype(np.int32)

    def null_hessian(self, intercepts):
        """Return a multiple of the Hessian of a row that has these predictors."""
        odds = np.exp(intercepts - intercepts.max())
        return np.diag(odds * odds.sum()) - np.outer(odds, odds)

    cdef double softmax(
        self, Py_ssize_t start, Lines table, const double* factors, double* misses, double* traces
    ) noexcept nogil:
        return kernels.softmax(Softmax(
            <void*> table.first, table.is_float32, table.stride, table.count, table.length,
            &self.classes[start], &self.weights[start], factors, misses, traces,
        ))

    cdef double evaluate(
        self, Py_ssize_t start, Py_ssize_t count, const double* predictors, double* residuals,
        double* curvatures,
    ) except? -1 nogil:
        cdef double ones[STRETCH]
        cdef double misses[STRETCH]
        cdef double traces[STRETCH]
        cdef Py_ssize_t first = 0, length, i, k
        cdef double loss = 0.0
        memcpy(curvatures, predictors, 8 * count * self.n_predictors)
        for i in range(STRETCH):
            ones[i] = 1.0
        while (length := min(<Py_ssize_t> STRETCH, count - first)):
            loss += self.softmax(
                start + first,
                typed_lines(curvatures + first, count, self.n_predictors, length, False),
                ones, misses, traces,
            )
            for k in range(self.n_predictors):
                for i in range(k * count + first, k * count + first + length):
                    residuals[i] = -curvatures[i]
            for i in range(length):
                residuals[self.classes[start + first + i] * count + first + i] = misses[i]
            first += length
        return loss

    cdef double to_gradient(self, RowBlock* block) except? -1 nogil:
        cdef const double* weights = &self.weights[block.start]
        cdef double* misses = block.spare
        cdef double loss = self.softmax(block.start, block.table, weights, misses, block.curvatures)
        cdef Py_ssize_t i, own
        for i in range(block.table.length):
            own = self.classes[block.start + i] * block.table.stride + i
            if block.table.is_float32:
                (<float*> block.table.first)[own] = -weights[i] * misses[i]
            else:
                (<double*> block.table.first)[own] = -weights[i] * misses[i]
            block.curvatures[i] *= weights[i]
        return loss

    cdef void to_variances(self, RowBlock* block, void* couplings) noexcept nogil:
        cdef Lines table = block.table
        cdef double* roots = block.spare
        cdef Py_ssize_t i
        for i in range(table.length):
            roots[i] = sqrt(self.weights[block.start + i])
        self.softmax(block.start, table, roots, block.spare + table.length, block.curvatures)
        if table.is_float32:
            if couplings:
                kernels.single_dots(table, table, <float*> couplings, table.count)
            times_complements(<float*> table.first, table, roots)
        else:
            if couplings:
                kernels.dots(table, NULL, table, <double*> couplings, table.count)
            times_complements(<double*> table.first, table, roots)

    cdef int times_hessian(self, const double* curvatures, double* changes) except -1 nogil:
        cdef double means[STRETCH]
        cdef Py_ssize_t first = 0, length, at, k, i
        while (length := min(<Py_ssize_t> STRETCH, self.n_rows - first)):
            memset(means, 0, sizeof(means))
            for k in range(self.n_predictors):
                at = k * self.n_rows + first
                for i in range(length):
                    means[i] += curvatures[at + i] * changes[at + i]
            for k in range(self.n_predictors):
                at = k * self.n_rows + first
                for i in range(length):
                    changes[at + i] = curvatures[at + i] * (changes[at + i] - means[i])
            first += length
        return 0

    cdef int write_mean_hessian(self, const double* curvatures, double* out) except -1 nogil:
        cdef double weighted[STRETCH]
        cdef Py_ssize_t count = self.n_predictors, first = 0, length, k, other, i
        memset(out, 0, 8 * count * count)
        while (length := min(<Py_ssize_t> STRETCH, self.n_rows - first)):
            for k in range(1, count):
                for i in range(length):
                    weighted[i] = -self.weights[first + i] * curvatures[k * self.n_rows + first + i]
                kernels.dots(
                    typed_lines(curvatures + first, self.n_rows, k, length, False), NULL,
                    typed_lines(weighted, 0, 1, length, False), out + k * count, 0,
                )
            first += length
        # The rows of the Hessian sum to zero, which gives its diagonal without cancellation.
        for k in range(count):
            for other in range(k):
                out[other * count + k] = out[k * count + other]
                out[k * count + k] -= out[k * count + other]
                out[other * count + other] -= out[k * count + other]
        return 0

    cdef double dual_curvature(
        self, const double* residuals, const double* curvatures
    ) except? -1 nogil:
        return self.twice_pearson(residuals, curvatures)


cdef void times_complements(floating* values, Lines table, const double* roots) noexcept nogil:
    """Turn each root * p into weight * p * (1 - p)."""
    cdef Py_ssize_t k, i
    for k in range(table.count):
        for i in range(table.length):
            values[k * table.stride + i] *= <floating> roots[i] - values[k * table.stride + i]
