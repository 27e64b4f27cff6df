from fastreg._design.panels.panel cimport Panel
from fastreg._loss.loops cimport LossLoops
from fastreg._solver.proximal_newton.scaled_loss cimport Point, ScaledLoss


cdef class LossOnRows(ScaledLoss):
    cdef readonly object columns, row_loss, roots
    cdef Panel panel  # These are the columns, if they are compiled.
    cdef LossLoops loops
    cdef Py_ssize_t n_rows
    cdef bint couples_rows
    cdef const double[::1] to_predictors, to_scaled_residuals
    # For each point there are predictors, residuals and curvatures, by class and row.
    cdef double[:, :, :, ::1] by_point
    cdef double[:, ::1] moves, scaled_residuals
    cdef double largest_move
    cdef Py_ssize_t residuals_of  # The point whose R is held, or -1.

    cdef double* curvatures_at(self, Point* point) noexcept nogil
    cdef const double* residuals_at(self, Point* point) except NULL nogil
    cdef int write_moves(self, const double* coef, double* out) except -1 nogil
    cdef int evaluate_predictors(self, Point* point) except -1 nogil
