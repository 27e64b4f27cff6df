from fastreg._solver.working_set cimport WorkingSet


cdef enum:
    DEPTH = 6  # This many sweeps are remembered. Longer histories are too collinear to add much.


cdef class AndersonExtrapolation:
    cdef WorkingSet working
    cdef double[:, ::1] ends, moves, states
    cdef double products[DEPTH][DEPTH]  # The inner products of the moves.
    cdef const double* state  # The panel's state, of which `states` is the history.
    cdef Py_ssize_t count, n_jumps

    cdef void reset(self) noexcept nogil
    cdef reserve(self, Py_ssize_t length, Py_ssize_t n_state)
    cdef int before_sweep(self) except -1 nogil
    cdef int after_sweep(self) except -1 nogil
    cdef int jump(self) except -1 nogil
