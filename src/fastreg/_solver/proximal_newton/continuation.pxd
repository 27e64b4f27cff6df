from fastreg._solver.proximal_newton.slot_penalty cimport SlotPenalty


cdef class Continuation:
    cdef double stage

    cdef double next_stage(
        self, double alpha, const double* gradient, SlotPenalty penalty
    ) noexcept nogil
