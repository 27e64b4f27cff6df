"""Reaches a small alpha on wide data by stages: the continuation of Hale, Yin and Zhang (2008).

Beside gradients that dwarf them, L1 terms hold nothing back. With more features than rows every
feature would enter, and nearly all would have to leave again, one at a time. So each step aims at
an alpha that falls as the gradients do.
"""

from libc.math cimport INFINITY, fabs

# Both are shares of the alpha at which the present gradients would let no feature enter.
cdef double STAGE_SHARE = 0.1  # A step gains about a factor of ten.
cdef double DIRECT_SHARE = 1e-3  # Down to here the support stays small without any stages.


cdef class Continuation:
    def __init__(self, bint is_needed):
        self.stage = INFINITY if is_needed else 0.0

    cdef double next_stage(
        self, double alpha, const double* gradient, SlotPenalty penalty
    ) noexcept nogil:
        """Return the alpha for the next step, or 0 if that should be `alpha` itself."""
        cdef Py_ssize_t size = penalty.at.size, k, slot
        cdef double entry = 0.0
        if not 0 < alpha < self.stage:
            return 0.0
        for k in range(penalty.n_classes):
            for slot in range(size):
                if penalty.given[slot].l1 > 0:
                    entry = max(entry, fabs(gradient[k * size + slot]) / penalty.given[slot].l1)
        if self.stage == INFINITY and not alpha < DIRECT_SHARE * entry < INFINITY:
            return 0.0
        self.stage = min(STAGE_SHARE * entry, self.stage / 2)
        return self.stage if self.stage > alpha else 0.0
