from fastreg._solver.smooth.objective cimport SmoothObjective


cdef class FeatureSolve:
    cdef void solve(self, double* table, Py_ssize_t count, Py_ssize_t stride) noexcept nogil


cdef class KroneckerSolve:
    cdef SmoothObjective objective
    cdef FeatureSolve features
    cdef const float[:, ::1] means
    cdef const double[:, ::1] rotation, rotation_back
    cdef const double[::1] intercept_curvatures
    cdef double[::1] rotated

    cdef void solve(self, const double* gradient, double* out) noexcept nogil
    cdef void solve_each_class(self, double* table) noexcept nogil


cdef void subtract_mean_over_classes(
    double* table, Py_ssize_t n_classes, Py_ssize_t width
) noexcept nogil
