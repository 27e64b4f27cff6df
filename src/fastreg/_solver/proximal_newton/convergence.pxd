from fastreg._solver.proximal_newton.scaled_loss cimport Point, ScaledLoss
from fastreg._solver.proximal_newton.slot_penalty cimport SlotPenalty


cdef struct Optimality:
    double objective
    double violation  # The largest violation of the KKT conditions.
    double gap
    double noise  # The rounding error of the gradient.
    double rounding  # The rounding error of the objective.
    double distance  # How many times too large the violation or the gap is. At most 1 is converged.


cdef class ConvergenceCheck:
    cdef ScaledLoss loss
    cdef SlotPenalty penalty
    cdef double tol, null_loss, gap_power
    cdef double unit  # Violations are measured against this norm of the null model's residual.

    cdef begin(self, ScaledLoss loss, Point* null, double tol, bint is_smooth)
    cdef double objective(self, Point* point, double alpha) noexcept nogil
    cdef Optimality optimality(self, Point* point, double alpha, double gain) except * nogil
    cdef bint may_be_rounding(self, Optimality now) noexcept nogil
    cdef bint is_stuck(self, Optimality now, Py_ssize_t n_stalls) noexcept nogil
    cdef bint is_diverging(self, Point* point, double gain, double previous_change) noexcept nogil
    cdef bint is_diverging_step(self, Point* point, double length, double gain) noexcept nogil
    cdef int need_gradient(self, Point* point) except -1 nogil
    cdef double gradient_noise(self, Point* point, double coef_norm) noexcept nogil
