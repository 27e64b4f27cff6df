"""The penalty of a working set, at coefficients that a Newton solver holds.

Each class has its own row of coefficients, and the same penalty applies to every row.

The penalty's checks assume a loss whose curvature is one. For a curvature c, they are given c w,
with the L2 terms divided by c and the bounds multiplied by it. That multiplies the gap by c.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs

from fastreg._cd cimport clip
from fastreg._penalty.penalty cimport PROHIBITIVE, scaled_term, value_of
from fastreg._solver.subproblem.certificate cimport (
    PenaltySums, add_penalty_sums, duality_gap, empty_sums,
)

import numpy as np


cdef class SlotPenalty:
    def __init__(self, Penalty penalty, features, Py_ssize_t n_classes):
        """`penalty` is that of the working set, whose slots hold these features."""
        cdef Py_ssize_t size = len(features), slot
        cdef const double[:, ::1] table
        self.penalty = penalty
        table = self.table = penalty.table.take(features, axis=0)
        self.given = <const Term*> &table[0, 0]
        self.n_classes = n_classes
        self.memory = np.empty(6 * size)
        self.at.size = size
        self.at.n_tasks = 1
        self.at.terms = <const Term*> &self.memory[0]
        self.at.coef = &self.memory[4 * size]
        self.norms = &self.memory[5 * size]
        for slot in range(size):
            if self.given[slot].lower < self.given[slot].upper:
                self.has_unpenalised |= max(self.given[slot].l1, self.given[slot].l2) == 0.0

    cdef double value(self, const double* coef, double alpha) noexcept nogil:
        """Return the penalty, which is infinite beyond the bounds."""
        cdef double total = 0.0, w, slack
        cdef const Term* term
        cdef Py_ssize_t row, slot
        self.set_terms(alpha, 1.0)
        for row in range(self.n_classes):
            for slot in range(self.at.size):
                term = &self.at.terms[slot]
                w = self.at.coef[slot] = coef[row * self.at.size + slot]
                slack = 4 * DBL_EPSILON * fabs(w)
                if w + slack < term.lower or w - slack > term.upper:
                    return INFINITY
                if w:
                    total += value_of(fabs(w), term)
            total -= self.penalty.group_discount(&self.at)
        return total

    cdef PenaltyCheck check(
        self, const double* coef, const double* gradient, double alpha, double curvature,
        double noise,
    ) noexcept nogil:
        cdef PenaltySums sums = empty_sums()
        cdef double l2_total = 0.0, conjugates = 0.0
        cdef Py_ssize_t size = self.at.size, row, slot
        self.at.noise = noise
        self.set_terms(alpha, curvature)
        for row in range(self.n_classes):
            self.load(coef + row * size, curvature)
            add_penalty_sums(self.penalty, &self.at, gradient + row * size, self.norms, &sums, NULL)
            for slot in range(size):
                l2_total += self.at.terms[slot].l2 * self.norms[slot] * self.norms[slot] / 2
        for row in range(self.n_classes):
            self.load(coef + row * size, curvature)
            conjugates += self.penalty.conjugates(&self.at, gradient + row * size, sums.shrink)
        cdef double gap = duality_gap(&sums, (1.0 - sums.shrink) ** 2 * l2_total, conjugates)
        return PenaltyCheck(sums.violation, sums.shrink, max(gap / curvature, 0.0))

    cdef void clip_to_bounds(self, double* coef) noexcept nogil:
        cdef Py_ssize_t slot
        for _ in range(self.n_classes):
            for slot in range(self.at.size):
                coef[slot] = clip(coef[slot], self.given[slot].lower, self.given[slot].upper)
            coef += self.at.size

    cdef void set_terms(self, double alpha, double curvature) noexcept nogil:
        cdef Term* terms = <Term*> self.at.terms
        for slot in range(self.at.size):
            terms[slot] = scaled_term(&self.given[slot], alpha)
            terms[slot].l2 = min(terms[slot].l2 / curvature, PROHIBITIVE)
            terms[slot].lower *= curvature
            terms[slot].upper *= curvature

    cdef void load(self, const double* coef, double curvature) noexcept nogil:
        for slot in range(self.at.size):
            self.at.coef[slot] = curvature * coef[slot]
            self.norms[slot] = fabs(self.at.coef[slot])
