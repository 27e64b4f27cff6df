"""What is asked of a solver for the quadratic model of one Newton step."""

import numpy as np

from fastreg._solver.proximal_newton.iterate import QuadraticModel


cdef class ModelSolver:
    """A subclass in Python writes `_minimise` and `_exact_work`, which the defaults here call."""

    def __init__(self, ScaledLoss loss):
        self.loss = loss

    cdef follow(self, SlotPenalty penalty, slots):
        """Take the penalty of a working set that has new features in these slots."""
        self.penalty = penalty

    cdef int minimise(self, Model* model, double* best) except -1 nogil:
        """Write the coefficients that minimise the model."""
        cdef Py_ssize_t n_classes = self.loss.n_classes, size = self.loss.size
        with gil:
            np.asarray(<double[:n_classes, :size]> best)[:] = self._minimise(QuadraticModel(
                self.loss.view(model.point),
                np.asarray(<double[:n_classes, :size]> <double*> model.gradient),
                self.penalty.table, model.alpha, model.forcing, model.noise,
            ))
        return 0

    cdef void drop_hessian(self) noexcept nogil:
        """The next Hessian will be of another kind."""

    cdef void forget_hessian(self) noexcept nogil:
        """Take the curvature at the next point, and not that of an earlier one."""

    cdef double exact_work(self, Point* point) except? -1 nogil:
        """Return the work of minimising a fresh model to full precision."""
        with gil:
            return self._exact_work()
