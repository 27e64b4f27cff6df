cpdef enum Status:
    CONVERGED = 0
    ROUGH = 1  # The solve stopped early, because the working set is about to change.
    OUT_OF_SWEEPS = 2
    STALLED = 3  # The method can get no further, and another must take over.


cdef struct Outcome:
    Status status
    double gap  # It is infinite if there is no minimum.
    double noise  # The KKT violation that rounding explains, or that was reached in a stall.
    Py_ssize_t n_steps


cdef class Batch:
    cdef readonly Py_ssize_t size, n_accepted
    # The batch ends with the first solution that has more features than this.
    cdef public Py_ssize_t largest_support
    cdef readonly Py_ssize_t n_guesses
    cdef Py_ssize_t start
    # This is None for the squared loss, where centring stands in for intercepts.
    cdef double[:, ::1] intercepts
    cdef const double[::1] alphas
    cdef Py_ssize_t[::1] sweeps_left, statuses
    cdef double[::1] gaps
    cdef double[::1] noises  # For each solution, the KKT violation that rounding can explain.
    cdef double[:, :, ::1] coefs, residuals

    cdef expect_intercepts(self)
    cdef int record(
        self, Py_ssize_t i, const double* coef, const double* intercept, Outcome outcome
    ) except -1 nogil
    cdef shorten(self, Py_ssize_t size)
    cdef tuple packed(self, Py_ssize_t start, Py_ssize_t stop)
    cdef bint uses(self, Py_ssize_t slot, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
