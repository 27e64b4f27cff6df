"""Decides which preconditioner the smooth solver has, and when it gets a new one.

It starts with the best one that costs only a few passes, and buys a better one once the iterations
have cost as much.
"""

from libc.math cimport INFINITY, fabs

import numpy as np

from fastreg._solver.smooth.feature_curvature import Diagonal, Full, LowRank
from fastreg._solver.smooth.preconditioner import Kronecker

KINDS = (Diagonal, LowRank, Full)
# The first preconditioner may cost the first number of passes. One that replaces a poor fit to the
# Hessian may cost the second.
cdef double FIRST_PRICE = 5.0, REMEDY_PRICE = 20.0
# A preconditioner is rebuilt sooner once the curvature has fallen by this factor.
cdef double COLLAPSE = 5.0
# An exact preconditioner that costs at most this many passes is rebuilt at every step.
cdef double NEWTON_PRICE = 2.0
# A preconditioner is out of date once this share of the rows' curvature has moved.
cdef double STALE_SHARE = 0.3, NEWTON_STALE_SHARE = 0.03

cdef enum:  # These are the places in `KINDS`.
    DIAGONAL = 0
    LOW_RANK = 1
    FULL = 2

cdef enum:
    COMPARED_ROWS = 2000  # The change of the curvature is judged by about this many rows.


cdef class Preconditioning:
    """In every method, `n_passes` counts the passes of the whole path."""

    def __init__(self, SmoothObjective objective):
        self.objective = objective
        for kind in range(len(KINDS)):
            self.prices[kind] = KINDS[kind].price(objective) + Kronecker.price(objective)
        self.allowed_price = FIRST_PRICE
        self.stride = 1 + objective.rows.n_rows // COMPARED_ROWS

    cdef int affordable_kind(self, Py_ssize_t n_passes) noexcept nogil:
        cdef double budget = max(self.allowed_price, n_passes / 2.0)
        budget *= self.objective.iteration_cost()
        if self.prices[FULL] <= budget:
            return FULL
        return max(self.kind, LOW_RANK if self.prices[LOW_RANK] <= budget else DIAGONAL)

    cdef bint is_due(self, Py_ssize_t n_passes, Py_ssize_t n_at_alpha) noexcept nogil:
        """Whether to rebuild at the point of the last pass."""
        if self.solver is None or self.affordable_kind(n_passes) > self.kind:
            return True
        cdef double price = self.prices[self.kind] / self.objective.iteration_cost()
        cdef bint is_newton = self.is_exact and price <= NEWTON_PRICE
        cdef double least_age = max(n_at_alpha / 2.0, price, 2.0), moved = 0.0, total = 0.0
        if COLLAPSE * self.objective.total_curvature < self.built_total:
            least_age /= 3
        if not is_newton and n_passes - self.built_at < least_age:
            return False
        cdef Py_ssize_t i
        cdef double curvature
        for i in range(self.built_curvatures.shape[0]):
            curvature = self.objective.curvature_values[i * self.stride]
            moved += fabs(curvature - self.built_curvatures[i])
            total += curvature
        return moved > (NEWTON_STALE_SHARE if is_newton else STALE_SHARE) * total

    cdef void note_poor_fit(self) noexcept nogil:
        if self.kind == DIAGONAL:
            self.allowed_price = REMEDY_PRICE

    cdef rebuild(self, parameters, Py_ssize_t n_passes):
        """The last pass must have been at these parameters."""
        cdef double total = self.objective.total_curvature
        if not 0 < total < INFINITY:
            raise np.linalg.LinAlgError("The rows have no curvature to build on.")
        self.solver = self.built = None  # Their memory is free for the next ones.
        self.kind = max(self.kind, self.affordable_kind(n_passes))
        self.built = Kronecker(self.objective, parameters, total, KINDS[self.kind])
        self.is_exact = self.built.is_exact
        self.built_at = n_passes
        self.built_total = total
        self.built_curvatures = self.objective.curvatures[::self.stride].copy()
        self.follow_ridge()

    cdef follow_ridge(self):
        self.solver = None
        self.solver = self.built.solver(self.objective.ridge)
