"""A loss as compiled solvers call it: without the GIL, and on a block of rows at a time."""

from cython cimport floating
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY

from fastreg._native.dispatch cimport kernels

import numpy as np


cdef class LossLoops:
    """A loss with one predictor needs only `evaluate`. `RowLoss` says what the methods mean."""

    def __init__(self, const double[::1] weights, Py_ssize_t n_predictors=1):
        self.weights = weights
        self.n_rows = weights.shape[0]
        self.n_predictors = n_predictors

    def evaluate_all(
        self, const double[:, ::1] predictors, double[:, ::1] residuals, double[:, ::1] curvatures
    ):
        """Write the derivatives of all rows, and return their weighted sum of losses."""
        cdef double value
        with nogil:
            value = self.evaluate(
                0, self.n_rows, &predictors[0, 0], &residuals[0, 0], &curvatures[0, 0]
            )
        return value

    def hessian_product(self, const double[:, ::1] curvatures, changes):
        cdef double[:, ::1] out = np.array(changes, float, order="C")
        with nogil:
            self.times_hessian(&curvatures[0, 0], &out[0, 0])
        return out.base

    def mean_hessian(self, const double[:, ::1] curvatures):
        cdef double[:, ::1] out = np.empty((self.n_predictors, self.n_predictors))
        self.write_mean_hessian(&curvatures[0, 0], &out[0, 0])
        return out.base

    cdef double evaluate(
        self, Py_ssize_t start, Py_ssize_t count, const double* predictors, double* residuals,
        double* curvatures,
    ) except? -1 nogil:
        """Return these rows' weighted sum of losses, and write their unweighted derivatives.

        Each array has a line of `count` values for each predictor.
        """

    cdef double to_gradient(self, RowBlock* block) except? -1 nogil:
        """Return the weighted sum of losses, and turn the predictors into its derivatives."""
        if block.table.is_float32:
            return one_gradient(self, block, <float*> block.table.first)
        return one_gradient(self, block, <double*> block.table.first)

    cdef void to_variances(self, RowBlock* block, void* couplings) noexcept nogil:
        """Turn several predictors into the weighted diagonal of each row's Hessian.

        Unless `couplings` is NULL, add to it minus the weighted sum of the Hessians, apart from its
        diagonal, which is left undefined. It has the type of the table.
        """

    cdef int times_hessian(self, const double* curvatures, double* changes) except -1 nogil:
        """Overwrite the changes of all rows with their `hessian_product`."""
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            changes[i] *= curvatures[i]
        return 0

    cdef int write_mean_hessian(self, const double* curvatures, double* out) except -1 nogil:
        out[0] = kernels.dot(self.n_rows, curvatures, &self.weights[0])
        return 0

    cdef double dual_curvature(
        self, const double* residuals, const double* curvatures
    ) except? -1 nogil:
        """Return a c such that the loss adds at most c (1 - s)^2 to the duality gap.

        Here s is the factor by which the residuals are shrunk. (1 - s) times the loss is always a
        bound too, so a loss that knows no better one only takes longer to be certified.
        """
        return INFINITY

    cdef double twice_pearson(
        self, const double* residuals, const double* curvatures
    ) noexcept nogil:
        """Return twice Pearson's statistic: the `dual_curvature` of counts and of classes."""
        cdef double total = 0.0
        cdef Py_ssize_t i
        for _ in range(self.n_predictors):
            for i in range(self.n_rows):
                total += self.weights[i] * residuals[i] / max(curvatures[i], DBL_MIN) * residuals[i]
            residuals += self.n_rows
            curvatures += self.n_rows
        return 2 * total


cdef double one_gradient(LossLoops loss, RowBlock* block, floating* table) except? -1 nogil:
    cdef Py_ssize_t count = block.table.length, i
    cdef const double* weights = &loss.weights[block.start]
    cdef double* residuals = block.spare
    cdef double* curvatures = block.curvatures
    cdef double* predictors
    if floating is float:
        predictors = block.spare + count
        for i in range(count):
            predictors[i] = table[i]
    else:
        predictors = table
    cdef double value = loss.evaluate(block.start, count, predictors, residuals, curvatures)
    for i in range(count):
        table[i] = -weights[i] * residuals[i]
        curvatures[i] *= weights[i]
    return value


cdef class PythonLoops(LossLoops):
    """A loss that is written in Python. `rows_at(slice)` returns the `RowLoss` of some rows."""

    cdef object rows_at
    cdef dict by_block

    def __init__(self, rows_at, weights, Py_ssize_t n_predictors):
        super().__init__(weights, n_predictors)
        self.needs_gil = True
        self.rows_at = rows_at
        self.by_block = {}

    cdef double evaluate(
        self, Py_ssize_t start, Py_ssize_t count, const double* predictors, double* residuals,
        double* curvatures,
    ) except? -1 nogil:
        with gil:
            row_loss, total = self.part(start, count)
            with np.errstate(all="ignore"):  # A trial step can go anywhere.
                return total * row_loss.evaluate(
                    self.table(predictors, count), self.table(residuals, count),
                    self.table(curvatures, count),
                )

    cdef int times_hessian(self, const double* curvatures, double* changes) except -1 nogil:
        with gil:
            table = self.table(changes, self.n_rows)
            row_loss = self.part(0, self.n_rows)[0]
            table[:] = row_loss.hessian_product(self.table(curvatures, self.n_rows), table)
        return 0

    cdef int write_mean_hessian(self, const double* curvatures, double* out) except -1 nogil:
        with gil:
            hessian = self.part(0, self.n_rows)[0].mean_hessian(self.table(curvatures, self.n_rows))
            self.table(out, self.n_predictors)[:] = hessian
        return 0

    cdef tuple part(self, Py_ssize_t start, Py_ssize_t count):
        """Return the loss of some rows, and their weight."""
        if (start, count) not in self.by_block:
            at = slice(start, start + count)
            self.by_block[start, count] = self.rows_at(at), np.asarray(self.weights)[at].sum()
        return self.by_block[start, count]

    cdef table(self, const double* values, Py_ssize_t length):
        return np.asarray(<double[:self.n_predictors, :length]> <double*> values)
