from fastreg._solver.working_set cimport WorkingSet


cdef class PathLine:
    cdef WorkingSet working
    cdef double[:, ::1] earlier
    cdef double earlier_alpha, alpha  # The present coefficients are those of `alpha`.

    cdef resize(self, slots)
    cdef bint write_trial(self, double alpha) noexcept nogil


cdef class MethodChoice:
    cdef WorkingSet working
    cdef bint prefers_steps
    cdef double sweeps_per_alpha  # The sweeps that one alpha takes without Newton steps.
    # The work of one alpha by Newton steps, divided by the square of its support's size.
    cdef double stepping_work
    cdef double cheap_work

    cdef double work_by_steps(self) noexcept nogil
    cdef void note_sweeps(self, Py_ssize_t n_sweeps, bint needed_step) noexcept nogil
    cdef void note_steps(self, double work) noexcept nogil
