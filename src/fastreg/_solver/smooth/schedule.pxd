from fastreg._solver.smooth.objective cimport SmoothObjective
from fastreg._solver.smooth.solves cimport KroneckerSolve


cdef class Preconditioning:
    cdef SmoothObjective objective
    cdef object built
    cdef KroneckerSolve solver
    cdef bint is_exact  # Whether it inverts the Hessian at the point where it was built.
    cdef double prices[3]
    cdef double allowed_price
    cdef int kind
    cdef Py_ssize_t built_at, stride
    cdef double built_total
    cdef double[::1] built_curvatures

    cdef int affordable_kind(self, Py_ssize_t n_passes) noexcept nogil
    cdef bint is_due(self, Py_ssize_t n_passes, Py_ssize_t n_at_alpha) noexcept nogil
    cdef void note_poor_fit(self) noexcept nogil
    cdef rebuild(self, parameters, Py_ssize_t n_passes)
    cdef follow_ridge(self)
