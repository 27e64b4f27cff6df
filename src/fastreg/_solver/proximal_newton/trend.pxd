from fastreg._solver.proximal_newton.scaled_loss cimport Point


cdef class Trend:
    cdef Py_ssize_t count  # So many solutions are held, and the latest is the second.
    cdef double alphas[2]
    cdef double[:, :, ::1] coefs
    cdef double[:, ::1] intercepts

    cdef resize(self, Py_ssize_t size, slots, nearest_zero)
    cdef void add(self, double alpha, const double* coef, const double* intercept) noexcept nogil
    cdef bint write(self, double alpha, bint keeps_signs, Point* out) noexcept nogil
