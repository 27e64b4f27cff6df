cdef class Cholesky:
    cdef double[:, ::1] upper
    cdef double[::1] inverse_diagonal
    cdef Py_ssize_t size, capacity

    cdef reserve(self, Py_ssize_t size)
    cdef void forward(self, double* vectors, Py_ssize_t stride, Py_ssize_t count) noexcept nogil
    cdef void backward(self, double* vector) noexcept nogil
    cdef int append(
        self, double* rows, Py_ssize_t stride, Py_ssize_t count, double floor
    ) except -1 nogil
    cdef void blank(self, Py_ssize_t position, double* forwarded) noexcept nogil
    cdef void keep(self, const Py_ssize_t* positions, Py_ssize_t count) noexcept nogil
