from fastreg._solver.working_set cimport WorkingSet


cdef class MethodChoice:
    cdef WorkingSet working
    cdef bint prefers_steps
    cdef bint trusts_line  # The features that enter on the path's line may join the first step.
    cdef double sweeps_per_alpha  # The sweeps that one alpha takes without Newton steps.
    # The work of one alpha by Newton steps, divided by the square of its support's size.
    cdef double stepping_work
    cdef double last_work  # The work of the last alpha that went by Newton steps.
    cdef double cheap_work

    cdef double work_by_steps(self) noexcept nogil
    cdef void note_sweeps(self, Py_ssize_t n_sweeps, bint needed_step) noexcept nogil
    cdef void note_steps(self, double work) noexcept nogil
    cdef void note_entrants(self, double share_kept, double work_in_steps) noexcept nogil
