"""The penalty of a working set, at coefficients that a Newton solver holds.

Each class has its own row of coefficients, and the same penalty applies to every row.

The penalty's checks assume a loss whose curvature is one. For a curvature c, they are given c w,
with the L2 terms divided by c and the bounds multiplied by it. That multiplies the gap by c.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs

from fastreg._cd cimport Coordinates, Term
from fastreg._penalty.penalty cimport PROHIBITIVE, Penalty, scaled_term, value_of
from fastreg._solver.subproblem.certificate cimport (
    PenaltySums, add_penalty_sums, duality_gap, empty_sums,
)

import numpy as np


cdef class SlotPenalty:
    cdef readonly Penalty penalty
    cdef readonly object table  # The penalty's terms and bounds, for each slot.
    cdef const double[:, ::1] rows
    cdef double[:, ::1] terms
    cdef double[::1] scaled_coef, norms
    cdef Coordinates at

    def __init__(self, Penalty penalty, features):
        """`penalty` is that of the working set, whose slots hold these features."""
        self.penalty = penalty
        self.rows = self.table = penalty.table[features]
        self.terms = np.empty((len(features), 4))
        self.scaled_coef = np.empty(len(features))
        self.norms = np.empty(len(features))
        self.at.size = len(features)
        self.at.n_tasks = 1
        self.at.terms = <const Term*> &self.terms[0, 0]
        self.at.coef = &self.scaled_coef[0]

    def value(self, const double[:, ::1] coef, double alpha):
        """Return the penalty, which is infinite beyond the bounds."""
        cdef double total = 0.0, w, slack
        cdef const Term* term
        cdef Py_ssize_t row, slot
        self.set_terms(alpha, 1.0)
        for row in range(coef.shape[0]):
            for slot in range(coef.shape[1]):
                term = &self.at.terms[slot]
                w = self.scaled_coef[slot] = coef[row, slot]
                slack = 4 * DBL_EPSILON * fabs(w)
                if w + slack < term.lower or w - slack > term.upper:
                    return INFINITY
                if w:
                    total += value_of(fabs(w), term)
            total -= self.penalty.group_discount(&self.at)
        return total

    def check(
        self, const double[:, ::1] coef, const double[:, ::1] gradient, double alpha,
        double curvature, double noise,
    ):
        """Return the largest KKT violation, the shrink s, and the gap without the loss's part."""
        cdef PenaltySums sums = empty_sums()
        cdef double l2_total = 0.0, conjugates = 0.0
        cdef Py_ssize_t row, slot
        self.at.noise = noise
        self.set_terms(alpha, curvature)
        for row in range(coef.shape[0]):
            self.load(&coef[row, 0], curvature)
            add_penalty_sums(self.penalty, &self.at, &gradient[row, 0], &self.norms[0], &sums, NULL)
            for slot in range(self.at.size):
                l2_total += self.at.terms[slot].l2 * self.norms[slot] * self.norms[slot] / 2
        for row in range(coef.shape[0]):
            self.load(&coef[row, 0], curvature)
            conjugates += self.penalty.conjugates(&self.at, &gradient[row, 0], sums.shrink)
        cdef double gap = duality_gap(&sums, (1.0 - sums.shrink) ** 2 * l2_total, conjugates)
        return sums.violation, sums.shrink, max(gap / curvature, 0.0)

    def entering(
        self, const double[:, ::1] coef, const double[:, ::1] gradient, double alpha,
        const Py_ssize_t[:, ::1] places,
    ):
        """Return the classes and slots that have no place yet, and are not zero or may move."""
        cdef Py_ssize_t[:, ::1] found = np.empty((2, coef.size), np.intp)
        cdef Py_ssize_t count = 0, row, slot
        cdef const Term* term
        for row in range(coef.shape[0]):
            for slot in range(coef.shape[1]):
                term = <const Term*> &self.rows[slot, 0]
                if places[row, slot] >= 0 or term.lower == term.upper:
                    continue
                if coef[row, slot] or fabs(gradient[row, slot]) >= alpha * term.l1:
                    found[0, count] = row
                    found[1, count] = slot
                    count += 1
        return found.base[:, :count]

    cdef void set_terms(self, double alpha, double curvature) noexcept:
        cdef Term* terms = <Term*> &self.terms[0, 0]
        for slot in range(self.at.size):
            terms[slot] = scaled_term(<const Term*> &self.rows[slot, 0], alpha)
            terms[slot].l2 = min(terms[slot].l2 / curvature, PROHIBITIVE)
            terms[slot].lower *= curvature
            terms[slot].upper *= curvature

    cdef void load(self, const double* coef, double curvature) noexcept:
        for slot in range(self.at.size):
            self.scaled_coef[slot] = curvature * coef[slot]
            self.norms[slot] = fabs(self.scaled_coef[slot])
