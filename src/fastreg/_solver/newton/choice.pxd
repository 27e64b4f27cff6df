from fastreg._solver.newton.step cimport NewtonStep


cdef enum:
    MOST_STEPS = 6


cdef class CheapestStep(NewtonStep):
    cdef list steps
    # These point to the steps, so that they can be called without the GIL.
    cdef void* pointers[MOST_STEPS]
    cdef Py_ssize_t n_taken[MOST_STEPS]
    cdef Py_ssize_t first, stop  # Only the steps in this range may be chosen.
    cdef Py_ssize_t n_negligible
    cdef double expected_work  # What `work` had said of the last step.
    cdef bint is_separable

    cdef int examine(self) except -1 nogil
    cdef int choose_kinds(self) except -1
