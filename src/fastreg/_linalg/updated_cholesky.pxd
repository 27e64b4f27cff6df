from fastreg._native.runtime cimport Meter


cdef enum:
    MOST_APPENDED = 64  # One call of `append` takes at most this many columns.
    MOST_CACHED = 48  # A ratio test keeps at most this many columns of the inverse.


cdef struct RatioTest:  # Each array has one value per position.
    double* rhs  # The right-hand side, which is overwritten.
    const double* lowest  # How far down each coordinate may move, which is at most zero.
    const double* highest
    double* moved  # The move that results.
    double* stops  # This is -1 or 1 where a coordinate reached a limit, and else 0.
    double* direction  # This is scratch space.


cdef class UpdatedCholesky:
    cdef double[:, ::1] upper
    cdef double[::1] inverse_diagonal
    cdef Py_ssize_t size, capacity
    cdef double[:, ::1] inverse  # Some columns of A's inverse, during a ratio test.
    cdef Py_ssize_t cached[MOST_CACHED]  # The position of each column, or -1 once it is deleted.
    cdef double first_pivots[MOST_CACHED]
    cdef Py_ssize_t n_cached

    cdef reserve(self, Py_ssize_t size)
    cdef double entry_work(self) noexcept nogil
    cdef void forward(
        self, double* vectors, Py_ssize_t stride, Py_ssize_t count, Py_ssize_t start
    ) noexcept nogil
    cdef void forward_single(self, double* vector, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
    cdef void forward_batch(
        self, double* vectors, Py_ssize_t stride, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil
    cdef int backward(self, double* vectors, Py_ssize_t stride, Py_ssize_t count) except -1 nogil
    cdef int append(
        self, double* rows, Py_ssize_t stride, Py_ssize_t count, double floor
    ) except -1 nogil
    cdef void delete_column(self, Py_ssize_t position, double* forwarded) noexcept nogil
    cdef int ratio_test(self, RatioTest test, Meter* meter) except -1 nogil
    cdef int redirect(self, RatioTest* test, Py_ssize_t blocker, Meter* meter) except -1 nogil
    cdef Py_ssize_t fill_cache(
        self, RatioTest* test, Py_ssize_t blocker, Meter* meter
    ) except -2 nogil
    cdef void keep(self, const Py_ssize_t* positions, Py_ssize_t count) noexcept nogil
