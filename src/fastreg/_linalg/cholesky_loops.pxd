cdef void solve_with_factor(
    const double* upper, Py_ssize_t order, double* vectors, Py_ssize_t count, Py_ssize_t stride
) noexcept nogil
