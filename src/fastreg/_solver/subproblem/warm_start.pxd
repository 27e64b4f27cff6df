from fastreg._solver.batch cimport Batch
from fastreg._solver.subproblem.method_choice cimport MethodChoice
from fastreg._solver.working_set cimport WorkingSet


# Where the coefficients stand when the work on an alpha begins.
cdef enum Start:
    AT_GUESS
    AT_LAST_SOLUTION
    ON_LINE
    BEFORE_STEP  # The caller takes a Newton step next.


cdef class PathLine:
    cdef WorkingSet working
    cdef double[:, ::1] earlier
    cdef double earlier_alpha, alpha  # The present coefficients are those of `alpha`.
    cdef double[::1] earlier_state
    # The panel's state, of which `earlier_state` is a copy. It is NULL if there is no such copy.
    cdef const double* state

    cdef resize(self, slots)
    cdef void forget_state(self) noexcept nogil
    cdef void skip_to(self, double alpha) noexcept nogil
    cdef int follow_to(self, double alpha) except -1 nogil
    cdef int try_with_state(self, double share) except -1 nogil
    cdef int keep_state(self) except -1 nogil


cdef class WarmStart:
    cdef WorkingSet working
    cdef MethodChoice choice
    cdef PathLine line
    # The first `n_entrants` of these slots entered on the line, ahead of the last Newton step.
    cdef Py_ssize_t[::1] entrants
    cdef Py_ssize_t n_entrants

    cdef resize(self, slots)
    cdef int move(
        self, Batch batch, Py_ssize_t i, bint is_stepping, bint has_swept, const Py_ssize_t* order
    ) except -1 nogil
    cdef int admit_entrants(
        self, double alpha, bint has_swept, const Py_ssize_t* order
    ) except -1 nogil
    cdef void review_entrants(self, double work_in_steps) noexcept nogil
    cdef Py_ssize_t sweep_zeros(self, const Py_ssize_t* order) except -1 nogil
    cdef Py_ssize_t keep_nonzero(self, Py_ssize_t count) noexcept nogil
