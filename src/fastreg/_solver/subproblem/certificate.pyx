"""The duality gap and the optimality conditions on a working set, for every loss and penalty.

The L2 term counts as part of the loss, as in scikit-learn. The dual point is the residual, shrunk
by s until it is feasible. With v = Z'R - l2 w, the gap is

    (the smooth part)  +  sum of h(w) - s v w + h*(s v),

where h is a feature's L1 term within its bounds. For the squared loss, the smooth part is
(1 - s)^2 (|R|^2 + sum l2 w^2) / 2. No shrinking makes a feature without an L1 term feasible. It
adds its own exact term if it has an L2 term, and else its squared gradient.

See Fercoq, Gramfort and Salmon (2015).
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt

from fastreg._cd cimport Term
from fastreg._penalty.penalty cimport SlotOptimality


cdef void add_penalty_sums(
    Penalty penalty, Coordinates* at, const double* gradient, const double* norms,
    PenaltySums* sums, Py_ssize_t* entering,
) noexcept nogil:
    """Add these slots to the sums, and list those that would enter unless `entering` is NULL."""
    cdef const Term* term
    cdef SlotOptimality kkt
    sums.l1_total -= penalty.group_discount(at)
    penalty.examine(at, gradient)
    for slot in range(at.size):
        term = &at.terms[slot]
        kkt = penalty.optimality(at, gradient, slot)
        sums.violation = max(sums.violation, kkt.violation)
        if entering and kkt.is_resting and kkt.violation > at.noise:
            entering[sums.n_entering] = slot
            sums.n_entering += 1
        if term.l1 > 0.0:
            sums.l1_total += term.l1 * norms[slot]
            sums.alignment += kkt.alignment
            if sums.shrink * (kkt.dual_norm - at.noise) > term.l1:
                sums.shrink = term.l1 / (kkt.dual_norm - at.noise)
        elif kkt.violation > at.noise:
            sums.without_l1 += kkt.violation ** 2 / (2 * term.l2 if term.l2 > 0.0 else 1.0)


cdef double duality_gap(PenaltySums* sums, double smooth_part, double conjugates) noexcept nogil:
    cdef double with_l1 = smooth_part + sums.l1_total - sums.shrink * sums.alignment
    return sums.without_l1 + with_l1 + conjugates


cdef double gap_by_rounding(WorkingSet working, double objective) noexcept nogil:
    """Bound what the gap may gain for each unit of distance between stored and true columns.

    The fit moves by at most sum |w|. A gradient moves by at most |R|, and by |y| = 1 more in a Gram
    matrix, whose Z'y is the true one. Shrinking the dual point to allow for that costs at most the
    same share of the objective, times the root of a group's size.

    `update_support` must have been called.
    """
    cdef double least_l1 = INFINITY, total = 0.0
    for slot in range(working.at.size):
        least_l1 = min(least_l1, working.at.terms[slot].l1)
        total += working.norms[slot]
    if not least_l1 > 0.0:
        return INFINITY
    cdef double gradient_move = sqrt(2 * objective) + (0.0 if working.panel.has_residual else 1.0)
    return gradient_move * (total + objective * sqrt(working.penalty.largest_group()) / least_l1)


cdef int certify(WorkingSet working, Certificate* out, Py_ssize_t* entering) except -1 nogil:
    """Check the present coefficients of the squared loss, and list the slots that would enter."""
    working.measure_gradient()
    cdef double objective = working.objective()
    cdef const double* gradient = &working.gradient[0, 0]
    cdef PenaltySums sums = empty_sums()
    add_penalty_sums(working.penalty, &working.at, gradient, &working.norms[0], &sums, entering)
    cdef double gap = duality_gap(
        &sums,
        (1.0 - sums.shrink) ** 2 * (objective - sums.l1_total),
        working.penalty.conjugates(&working.at, gradient, sums.shrink),
    )
    if working.rounding():
        gap += working.rounding() * gap_by_rounding(working, objective)
    out[0] = Certificate(max(gap, DBL_EPSILON), objective, sums.violation, sums.n_entering)
    return 0
