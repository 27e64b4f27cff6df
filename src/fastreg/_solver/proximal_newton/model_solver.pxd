from fastreg._solver.proximal_newton.scaled_loss cimport Point, ScaledLoss
from fastreg._solver.proximal_newton.slot_penalty cimport SlotPenalty


cdef struct Model:  # The loss to second order around a point, plus the real penalty.
    Point* point
    const double* gradient
    double alpha
    double forcing  # The share of the KKT violation that the step may leave.
    # A ridge on the change, as a share of the Hessian's diagonal, for when rounding spoils that.
    double ridge
    double objective
    double noise  # The rounding error of a gradient.


cdef class ModelSolver:
    cdef ScaledLoss loss
    cdef SlotPenalty penalty
    cdef public bint is_smooth  # Whether the penalty has no kinks and no bounds.
    cdef public double work  # The work that has been done so far.

    cdef follow(self, SlotPenalty penalty, slots)
    cdef int minimise(self, Model* model, double* best) except -1 nogil
    cdef void drop_hessian(self) noexcept nogil
    cdef void forget_hessian(self) noexcept nogil
    cdef double exact_work(self, Point* point) except? -1 nogil
