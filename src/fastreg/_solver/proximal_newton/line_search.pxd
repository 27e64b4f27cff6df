from fastreg._solver.proximal_newton.convergence cimport ConvergenceCheck, Optimality
from fastreg._solver.proximal_newton.scaled_loss cimport Point, ScaledLoss


cdef extern from *:
    # After a predictor has changed by this much, its curvature is quite another.
    const double FAR_CHANGE "0.9"


cdef struct Step:
    double length  # The full Newton step has the length 1, and a failure has 0.
    double gain


cdef class LineSearch:
    cdef ScaledLoss loss
    cdef ConvergenceCheck check
    cdef Point* point  # This is where the solver is.
    cdef Point* trial  # After a move, this is where it was.
    cdef Point* further
    cdef double[::1] change

    cdef resize(self, Py_ssize_t size)
    cdef void swap(self) noexcept nogil
    cdef Step towards(
        self, Point* start, const double* best, double alpha, Optimality now
    ) except * nogil
    cdef int begin(self, Point* start, const double* best) except -1 nogil
    cdef int write_point(
        self, Point* start, const double* best, double length, Point* out
    ) except -1 nogil
