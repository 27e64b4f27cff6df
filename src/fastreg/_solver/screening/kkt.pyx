"""The KKT conditions outside the working set: a feature stays at zero while |z'R| <= alpha * l1."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY
from libc.string cimport memset

from fastreg._native.dispatch cimport kernels, lines

import numpy as np

# This many values of a gradient are mixed at a time, and stay in cache.
cdef Py_ssize_t TILE_VALUES = 2**14


cdef class KKTScreen:
    """Compares gradients with the penalty's thresholds.

    `outside` has those, but is infinite within the working set.
    """

    def __init__(self, Penalty penalty, n_tasks):
        self.penalty = penalty
        self.n_tasks = n_tasks
        self.size = penalty.size
        self.thresholds = penalty.thresholds()
        self.outside = self.thresholds.base.copy()
        self.down = len(self.thresholds) - 1
        tile = self.size if penalty.is_grouped else max(TILE_VALUES // n_tasks, 256)
        self.mixed = np.empty((n_tasks + 1, min(tile, self.size)))

    cdef void mark(self, Py_ssize_t feature, bint is_inside) noexcept nogil:
        for side in range(self.down + 1):
            self.outside[side, feature] = INFINITY if is_inside else self.thresholds[side, feature]

    cdef double kkt_slack(self, Mix mix, double alpha) noexcept nogil:
        """Return the least that the gradient of an outside feature must grow for it to enter."""
        cdef Py_ssize_t start = 0, count
        cdef double slack = INFINITY
        while (count := min(self.mixed.shape[1], self.size - start)):
            slack = min(slack, kernels.least_slack(
                count, self.dual_norms(mix, start, count), max(alpha, DBL_MIN),
                &self.outside[0, start], &self.outside[self.down, start],
            ))
            start += count
        return slack

    cdef void raise_kkt_ratios(self, Mix mix, double alpha, double* ratios) noexcept nogil:
        """Raise each feature's ratio to its gradient over its L1 term. It enters above 1."""
        cdef Py_ssize_t start = 0, count
        while (count := min(self.mixed.shape[1], self.size - start)):
            kernels.raise_ratios(
                count, self.dual_norms(mix, start, count), max(alpha, DBL_MIN),
                &self.thresholds[0, start], &self.thresholds[self.down, start], ratios + start,
            )
            start += count

    cdef const double* dual_norms(self, Mix mix, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        """Return the dual norms of the mixed gradient, for a tile of features."""
        cdef const double* member = only_member(mix)
        cdef Lines tile = lines(member + start, self.size, self.n_tasks, count, NULL)
        cdef double* row
        cdef Py_ssize_t task
        if not member:
            tile.first = &self.mixed[0, 0]
            tile.stride = self.mixed.shape[1]
            for task in range(self.n_tasks):
                row = <double*> memset(&self.mixed[task, 0], 0, 8 * count)
                add_mix(mix.known, mix.weights, task * self.size + start, count, row)
                add_mix(
                    mix.scanned, mix.weights + mix.known.count, task * self.size + start, count, row
                )
        return self.penalty.dual_norms(tile, start, &self.mixed[self.n_tasks, 0])


cdef inline void add_mix(
    Lines gradients, const double* weights, Py_ssize_t start, Py_ssize_t length, double* out
) noexcept nogil:
    if gradients.count:
        gradients.first = <const double*> gradients.first + start
        gradients.length = length
        kernels.combine(gradients, NULL, lines(weights, 0, 1, gradients.count, NULL), 1.0, out, 0)


cdef const double* only_member(Mix mix) noexcept nogil:
    """Return the mix's only gradient if it is just one of them, and else NULL."""
    cdef Py_ssize_t k, member = -1
    for k in range(mix.known.count + mix.scanned.count):
        if mix.weights[k] != 0.0:
            if mix.weights[k] != 1.0 or member >= 0:
                return NULL
            member = k
    if member >= mix.known.count:
        return <const double*> mix.scanned.first + (member - mix.known.count) * mix.scanned.stride
    return <const double*> mix.known.first + member * mix.known.stride if member >= 0 else NULL
