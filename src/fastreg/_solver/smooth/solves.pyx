"""Multiplies by a preconditioner that has been built. Tables have a row for each class."""

from libc.string cimport memcpy, memset

from fastreg._linalg.cholesky_loops cimport solve_with_factor
from fastreg._linalg.lines_blas cimport add_mixes_by_blas
from fastreg._native.dispatch cimport Lines, kernels, lines, typed_lines

import numpy as np

cdef enum:
    COLUMN_GRAIN = 512  # This many columns stay in cache while their mean over classes is taken.


cdef class FeatureSolve:
    cdef void solve(self, double* table, Py_ssize_t count, Py_ssize_t stride) noexcept nogil:
        """Overwrite `count` gradients, which are `stride` apart, with their solutions."""


cdef class DiagonalSolve(FeatureSolve):
    """`inverse` has a row for each class."""

    cdef const float[:, ::1] inverse

    def __init__(self, inverse):
        self.inverse = inverse

    cdef void solve(self, double* table, Py_ssize_t count, Py_ssize_t stride) noexcept nogil:
        cdef const float* inverse
        cdef Py_ssize_t k, j
        for k in range(count):
            inverse = &self.inverse[k, 0]
            for j in range(self.inverse.shape[1]):
                table[k * stride + j] *= inverse[j]


cdef class LowRankSolve(FeatureSolve):
    """Multiplies by diag(inverse) - correction.T @ correction."""

    cdef const double[::1] inverse
    cdef const float[:, ::1] correction
    cdef double[:, ::1] mixes

    def __init__(self, inverse, correction, Py_ssize_t most_classes):
        self.inverse = inverse
        self.correction = correction
        self.mixes = np.empty((most_classes, len(correction)))

    cdef void solve(self, double* table, Py_ssize_t count, Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t rank = self.correction.shape[0], width = self.inverse.shape[0], k, j
        cdef Lines correction = typed_lines(&self.correction[0, 0], width, rank, width, True)
        cdef double* mixes = &self.mixes[0, 0]
        memset(mixes, 0, 8 * count * rank)
        kernels.dots(correction, NULL, lines(table, stride, count, width, NULL), mixes, rank)
        for k in range(count):
            for j in range(width):
                table[k * stride + j] *= self.inverse[j]
        kernels.combine(
            correction, NULL, lines(mixes, rank, count, rank, NULL), -1.0, table, stride
        )


cdef class CholeskySolve(FeatureSolve):
    cdef const double[:, ::1] upper

    def __init__(self, upper):
        self.upper = upper

    cdef void solve(self, double* table, Py_ssize_t count, Py_ssize_t stride) noexcept nogil:
        solve_with_factor(&self.upper[0, 0], self.upper.shape[0], table, count, stride)


cdef class BandSolve(FeatureSolve):
    """Solves for some classes with one solve, and for all the others with another.

    Those classes are moved to the front meanwhile, by swapping each with the row at its position.
    """

    cdef const Py_ssize_t[::1] classes
    cdef FeatureSolve own, others

    def __init__(self, classes, FeatureSolve own, FeatureSolve others):
        self.classes = classes
        self.own = own
        self.others = others

    cdef void solve(self, double* table, Py_ssize_t count, Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t n_own = self.classes.shape[0], i
        for i in range(n_own):
            swap(table + i * stride, table + self.classes[i] * stride, stride)
        self.own.solve(table, n_own, stride)
        self.others.solve(table + n_own * stride, count - n_own, stride)
        for i in range(n_own - 1, -1, -1):
            swap(table + i * stride, table + self.classes[i] * stride, stride)


cdef void swap(double* first, double* second, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t j
    if first != second:
        for j in range(length):
            first[j], second[j] = second[j], first[j]


cdef class KroneckerSolve:
    """Centres the columns, solves in a basis of the classes, and undoes both.

    `means` has one row, or one for each class. `rotation` has a row for each direction of the
    basis. If it is None, the basis is the classes themselves.
    """

    def __init__(self, objective, features, means, rotation, intercept_curvatures):
        self.objective = objective
        self.features = features
        self.means = means
        self.intercept_curvatures = intercept_curvatures
        self.rotation = rotation
        if rotation is not None:
            self.rotation_back = rotation.T.copy()
            self.rotated = np.empty(len(rotation) * objective.width)

    cdef void solve(self, const double* gradient, double* out) noexcept nogil:
        cdef Py_ssize_t n_classes = self.objective.n_classes, width = self.objective.width, k, j
        cdef Py_ssize_t last = width - 1, n_rotated
        cdef Py_ssize_t means_step = last if self.means.shape[0] > 1 else 0
        cdef const float* means
        cdef const double* line
        cdef double* to
        cdef double shift
        # Centring the columns at their weighted means uncouples them from the intercepts.
        for k in range(n_classes):
            line = gradient + k * width
            means = &self.means[0, 0] + k * means_step
            to = out + k * width
            shift = to[last] = line[last]
            for j in range(last):
                to[j] = line[j] - means[j] * shift
        if self.rotation is None:
            subtract_mean_over_classes(out, n_classes, width)
            self.solve_each_class(out)
            subtract_mean_over_classes(out, n_classes, width)
        else:
            n_rotated = self.rotation.shape[0]
            mix(out, &self.rotation[0, 0], n_classes, n_rotated, width, &self.rotated[0])
            self.solve_each_class(&self.rotated[0])
            mix(&self.rotated[0], &self.rotation_back[0, 0], n_rotated, n_classes, width, out)
        self.objective.clear_fixed(out)
        if not self.objective.has_intercept:
            return
        for k in range(n_classes):
            to = out + k * width
            shift = 0.0
            kernels.dots(
                typed_lines(&self.means[0, 0] + k * means_step, 0, 1, last, True), NULL,
                lines(to, 0, 1, last, NULL), &shift, 0,
            )
            to[last] -= shift

    cdef void solve_each_class(self, double* table) noexcept nogil:
        cdef Py_ssize_t count = self.intercept_curvatures.shape[0], width = self.objective.width, k
        self.features.solve(table, count, width)
        for k in range(count):
            table[(k + 1) * width - 1] /= self.intercept_curvatures[k]


cdef void mix(
    const double* table, const double* weights, Py_ssize_t n_given, Py_ssize_t n_mixed,
    Py_ssize_t width, double* out,
) noexcept nogil:
    """Write weights @ table to `out`."""
    memset(out, 0, 8 * n_mixed * width)
    add_mixes_by_blas(
        lines(table, width, n_given, width, NULL), lines(weights, n_given, n_mixed, n_given, NULL),
        out, width,
    )


cdef void subtract_mean_over_classes(
    double* table, Py_ssize_t n_classes, Py_ssize_t width
) noexcept nogil:
    """Take out what all classes share, along which the loss is flat."""
    cdef double sums[COLUMN_GRAIN]
    cdef Py_ssize_t first = 0, count, k
    while n_classes > 1 and (count := min(<Py_ssize_t> COLUMN_GRAIN, width - first)):
        memcpy(sums, table + first, 8 * count)
        for k in range(1, n_classes):
            kernels.axpy(count, 1.0, table + k * width + first, sums)
        for k in range(n_classes):
            kernels.axpy(count, -1.0 / n_classes, sums, table + k * width + first)
        first += count
