cdef void solve_with_factor(
    const double* upper, Py_ssize_t order, double* vectors, Py_ssize_t count, Py_ssize_t stride
) noexcept nogil
cdef bint factor_panel(
    double* corner, Py_ssize_t n_rows, Py_ssize_t length, Py_ssize_t stride, double floor
) noexcept nogil
