"""The interface of a Newton step: a move to the minimum over the coefficients that are free."""

from fastreg._cd cimport Term

cdef double WIDE = 2.0  # Above this many features per sample, the n x n form is the cheaper one.


cdef class NewtonStep:
    def __init__(self, working):
        self.working = working

    cdef resize(self, slots):
        """Follow the working set, which has put new features into these slots."""

    cdef double work(self) noexcept nogil:
        """Return the work that a step would take now, or infinity if this kind does not apply."""

    cdef int take(self, double accuracy) except -1 nogil:
        """Return whether the step arrived, to `accuracy` relative to each L1 term."""

    cdef bint is_ready(self) noexcept nogil:
        """Whether an earlier step left something that makes the next one cheap."""
        return False

    cdef void forget(self) noexcept nogil:
        """Drop what earlier steps left, because another kind of step has taken over."""


cdef bint is_wide(WorkingSet working) noexcept nogil:
    return working.columns is not None and working.n_support > WIDE * working.columns.n_samples


cdef bint is_overfull(WorkingSet working) noexcept nogil:
    """Whether the support is far larger than any that a lasso can end with."""
    cdef const Term* term
    if is_wide(working) and (
        working.n_support > WIDE * working.columns.n_samples * working.at.n_tasks
    ):
        for i in range(working.n_support):
            term = &working.at.terms[working.support[i]]
            if term.l2 == 0.0 < term.l1:
                return True
    return False
