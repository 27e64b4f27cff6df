from fastreg._solver.working_set cimport WorkingSet


cdef class RidgeCorrection:
    cdef WorkingSet working
    cdef object solve  # It multiplies by (Z'Z + D)^-1. It is None until a correction needs it.
    cdef object slots  # The support when that was factored.
    cdef double[::1] ridges
    cdef double most_features, most_entries
    cdef readonly Py_ssize_t n_taken
    cdef bint is_stale

    cdef bint is_wide(self) noexcept nogil
    cdef double factor_work(self) noexcept nogil
    cdef double work(self) noexcept nogil
    cdef int take(self) except -1 nogil
    cdef factor(self)
    cdef write_trial(self)
