"""Huber's loss at its best scale, and its derivatives. `huber.py` has the formula."""

from libc.math cimport INFINITY, fabs, sqrt

import numpy as np


cdef struct Split:  # These are weighted sums over the rows, on either side of a limit.
    double inlying_squares
    double outlying_sizes
    double outlying_weight


cdef class HuberLoss:
    cdef const double[::1] weights
    cdef double epsilon, total

    def __init__(self, weights, double epsilon):
        self.weights = weights
        self.epsilon = epsilon
        self.total = weights.sum()

    def at(self, const double[::1] residuals, double guess=INFINITY):
        """Return the best scale and its loss. There the mean of min(z^2, epsilon^2) is one.

        That mean is concave in 1 / scale^2. So Newton's method gives a scale that is too large
        after one step from any guess, and then falls to the best.
        """
        cdef Split split, finer
        cdef double scale
        with nogil:
            split = self.split_at(residuals, guess)
            if self.inlier_total(split) <= 0:
                split = self.split_at(residuals, INFINITY)
            scale = self.scale_of(split)
            while True:
                finer = self.split_at(residuals, scale)
                if self.inlier_total(finer) <= 0 or not self.scale_of(finer) < scale:
                    break
                split = finer
                scale = self.scale_of(split)
        return scale, scale * self.inlier_total(split) + self.epsilon * split.outlying_sizes

    def derivatives(self, const double[::1] residuals, double scale, double damping):
        """Return the rows' curvatures, two vectors for the rows, and the curvature in the scale.

        The vectors are the slopes, and the curvatures times z. Every curvature is multiplied by
        the scale. An outlier's is the `damping` times what reweighted least squares would give it.
        """
        cdef Py_ssize_t size = residuals.shape[0], i
        cdef double[::1] curvatures = np.empty(size)
        cdef double[:, ::1] vectors = np.empty((2, size))
        cdef double per_scale = 1 / scale, of_scale = 0.0, z, clipped, share
        with nogil:
            for i in range(size):
                z = residuals[i] * per_scale
                clipped = max(min(z, self.epsilon), -self.epsilon)
                share = 1.0 if clipped == z else 0.0
                if damping and clipped != z:
                    share = damping * clipped / z
                curvatures[i] = self.weights[i] * share
                vectors[0, i] = self.weights[i] * clipped
                vectors[1, i] = curvatures[i] * z
                of_scale += vectors[1, i] * z
        return curvatures.base, vectors.base, of_scale

    cdef Split split_at(self, const double[::1] residuals, double scale) noexcept nogil:
        cdef Split split = Split(0.0, 0.0, 0.0)
        cdef double limit = self.epsilon * scale, size, outlying
        cdef Py_ssize_t i
        for i in range(residuals.shape[0]):
            size = fabs(residuals[i])
            outlying = self.weights[i] * (size > limit)  # A branch here would be mispredicted.
            split.inlying_squares += (self.weights[i] - outlying) * size * size
            split.outlying_sizes += outlying * size
            split.outlying_weight += outlying
        return split

    cdef inline double inlier_total(self, Split split) noexcept nogil:
        """Return what the inliers' weighted z^2 must sum to."""
        return self.total - self.epsilon * self.epsilon * split.outlying_weight

    cdef inline double scale_of(self, Split split) noexcept nogil:
        return sqrt(split.inlying_squares / self.inlier_total(split))
