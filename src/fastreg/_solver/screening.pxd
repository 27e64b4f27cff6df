from fastreg._native.dispatch cimport Lines


cdef struct Mix:  # of gradients, each of shape (n_tasks, n_features)
    Lines known
    Lines scanned
    const double* weights  # for the known ones, and then for the scanned ones


cdef class Screen:
    cdef double[::1] barrier_up, barrier_down, outside_up, outside_down, mixed, norms
    cdef Py_ssize_t n_tasks, size

    cdef void mark(self, Py_ssize_t feature, bint is_inside) noexcept nogil
    cdef double room(self, Mix mix, double alpha) noexcept nogil
    cdef void raise_urgency(self, Mix mix, double alpha, double* urgency) noexcept nogil
    cdef const double* pulls(self, Mix mix) noexcept nogil
    cdef const double* task_gradient(self, Mix mix, Py_ssize_t task) noexcept nogil
