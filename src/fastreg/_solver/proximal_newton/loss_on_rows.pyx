"""The scaled loss of rows that are in memory."""

from libc.math cimport INFINITY, fabs, log, sqrt
from libc.string cimport memcpy, memset

from fastreg._native.dispatch cimport kernels, lines
from fastreg._solver.proximal_newton.scaled_loss cimport DAMPED, N_POINTS

import numpy as np

from fastreg._design.panels.hessian import HessianPanel
from fastreg._native import cost
from fastreg._solver.proximal_newton.hessians import coupled_panel

# The work of the loss of one row with its derivatives, and of the calls around one step.
cdef double LOSS_WORK = 40.0, STEP_WORK = 5e4
# Up to this many multiply-adds, coupled rows have their true Hessian from the first step.
cdef double SMALL_HESSIAN = 1e8

cdef enum:
    PREDICTORS = 0
    RESIDUALS = 1
    CURVATURES = 2


cdef class LossOnRows(ScaledLoss):
    """`columns` is the working set's panel, or else has `times`, `correlate` and `read_work`."""

    def __init__(self, loss, design, columns):
        super().__init__(loss, design, design.centred, design.data)
        self.entry_share = 0.9
        self.columns = columns
        self.panel = columns if isinstance(columns, Panel) else None
        self.row_loss = loss.on(design.data)
        self.loops = self.row_loss.as_loops()
        self.roots = design.sample.roots
        self.n_rows = len(self.roots)
        self.to_predictors = self.y_spread / self.roots
        self.to_scaled_residuals = self.roots / self.y_spread
        self.magnitude = scaled(self, self.row_loss.magnitude)
        if loss.has_classes:
            self.separating_loss = scaled(self, log(2) * design.sample.weights.min())
        elif loss.may_lack_minimum and not loss.has_margins:  # It is zero only at infinity.
            self.separating_loss = INFINITY
        self.fixed_work = STEP_WORK + LOSS_WORK * self.n_classes * self.n_rows
        self.by_point = np.empty((N_POINTS, 3, self.n_classes, self.n_rows))
        self.moves = np.empty((self.n_classes, self.n_rows))
        self.scaled_residuals = np.empty((self.n_classes, self.n_rows))
        self.residuals_of = -1
        self.is_approximate = self.couples_rows = loss.couples_rows

    def at_fitted(self, intercept, fitted):
        """Return the loss and R, given `fitted`, which is coef @ Z.T. No solver may be running."""
        cdef Point* point = &self.points[0]
        self.by_point.base[0, PREDICTORS] = fitted * self.to_predictors.base + intercept[:, None]
        point.has_step = False
        with nogil:
            self.evaluate_predictors(point)
            self.residuals_at(point)
        return point.loss, self.scaled_residuals.base.copy()

    def curvatures(self, point):
        return self.by_point.base[point.number, CURVATURES]

    def exact_hessian(self, point):
        return self.row_loss.exact_hessian(self.by_point.base[point.number, PREDICTORS])

    def curvature_parts(self, point):
        return self.row_loss.curvature_parts(self.by_point.base[point.number, PREDICTORS])

    def use_exact_hessians(self):
        self.is_approximate = False
        return self.couples_rows

    def curvatures_give_true_hessian(self):
        """Whether `hessian_from_curvatures` is the true Hessian, and not a bound or an estimate."""
        return not self.couples_rows

    def hessian(self, point, classes, slots, capacity):
        """Rows that depend on each other get their true Hessian, if it is cheap or is needed."""
        cdef double size = len(slots)
        if self.couples_rows and size <= cost.LARGEST_DENSE_STEP:
            if not self.is_approximate or size * size * self.n_rows <= SMALL_HESSIAN:
                product = self.exact_hessian(point)
                return coupled_panel(self.columns, self.roots, product, point, slots)
        return self.hessian_from_curvatures(point, classes, slots, capacity)

    def hessian_from_curvatures(self, point, classes, slots, capacity):
        panel = HessianPanel(self.panel, self.roots, self.n_classes, capacity)
        return panel, panel.begin(self.curvatures(point), point.whitener, classes, slots)

    cdef resize(self, Py_ssize_t size, Point* kept):
        ScaledLoss.resize(self, size, kept)
        self.slot_work = 2 * self.columns.read_work

    cdef double* curvatures_at(self, Point* point) noexcept nogil:
        return &self.by_point[point.number, CURVATURES, 0, 0]

    cdef const double* residuals_at(self, Point* point) except NULL nogil:
        """Return R: the scaled residuals after the intercepts' step, to first order."""
        cdef double* out = &self.scaled_residuals[0, 0]
        if self.residuals_of == point.number:
            return out
        cdef const double* change = self.intercept_step(point).change
        cdef const double* residuals = &self.by_point[point.number, RESIDUALS, 0, 0]
        cdef const double* factors = &self.to_scaled_residuals[0]
        cdef Py_ssize_t n = self.n_rows, k, i
        cdef double shift
        for k in range(self.n_classes):
            shift = change[k]
            for i in range(k * n, (k + 1) * n):
                out[i] = shift
        self.loops.times_hessian(self.curvatures_at(point), out)
        for k in range(self.n_classes):
            for i in range(n):
                out[k * n + i] = (residuals[k * n + i] - out[k * n + i]) * factors[i]
        self.residuals_of = point.number
        return out

    cdef int write_moves(self, const double* coef, double* out) except -1 nogil:
        """Write what these coefficients add to the predictors."""
        cdef const double* factors = &self.to_predictors[0]
        cdef Py_ssize_t n = self.n_rows, k, i
        memset(out, 0, 8 * self.n_classes * n)
        if not any_nonzero(coef, self.n_classes * self.size):
            return 0
        if self.panel is not None:
            self.panel.add_times(coef, self.n_classes, out)
        else:
            with gil:
                np.asarray(<double[:self.n_classes, :n]> out)[:] = self.columns.times(
                    np.asarray(<double[:self.n_classes, :self.size]> <double*> coef)
                )
        for k in range(self.n_classes):
            for i in range(n):
                out[k * n + i] *= factors[i]
        return 0

    cdef int evaluate_predictors(self, Point* point) except -1 nogil:
        if self.residuals_of == point.number:
            self.residuals_of = -1
        point.loss = scaled(self, self.loops.evaluate(
            0, self.n_rows, &self.by_point[point.number, PREDICTORS, 0, 0],
            &self.by_point[point.number, RESIDUALS, 0, 0], self.curvatures_at(point),
        ))
        return 0

    cdef int evaluate_loss(self, Point* point) except -1 nogil:
        cdef double* predictors = &self.by_point[point.number, PREDICTORS, 0, 0]
        cdef Py_ssize_t k, i
        cdef double intercept
        self.write_moves(point.coef, predictors)
        for k in range(self.n_classes):
            intercept = point.intercept[k]
            for i in range(k * self.n_rows, (k + 1) * self.n_rows):
                predictors[i] += intercept
        return self.evaluate_predictors(point)

    cdef int write_coupling(self, Point* start, const double* change, double* out) except -1 nogil:
        cdef double* products = &self.scaled_residuals[0, 0]
        cdef Py_ssize_t k
        self.write_moves(change, &self.moves[0, 0])
        self.residuals_of = -1
        memcpy(products, &self.moves[0, 0], 8 * self.n_classes * self.n_rows)
        self.loops.times_hessian(self.curvatures_at(start), products)
        for k in range(self.n_classes):
            out[k] = kernels.dot(self.n_rows, products + k * self.n_rows, &self.loops.weights[0])
        return 0

    cdef int begin_line(self, Point* start, const double* change) except -1 nogil:
        ScaledLoss.begin_line(self, start, change)
        cdef double* moves = &self.moves[0, 0]
        cdef double largest = 0.0, shift
        cdef Py_ssize_t k, i
        for k in range(self.n_classes):
            shift = self.shift[k]
            for i in range(k * self.n_rows, (k + 1) * self.n_rows):
                moves[i] += shift
                if fabs(moves[i]) > largest:
                    largest = fabs(moves[i])
        self.largest_move = largest
        return 0

    cdef int evaluate_on_line(self, Point* start, double length, Point* out) except -1 nogil:
        cdef double* predictors = &self.by_point[out.number, PREDICTORS, 0, 0]
        cdef Py_ssize_t count = self.n_classes * self.n_rows
        memcpy(predictors, &self.by_point[start.number, PREDICTORS, 0, 0], 8 * count)
        kernels.axpy(count, length, &self.moves[0, 0], predictors)
        out.predictor_change = length * self.largest_move / self.predictor_unit
        return self.evaluate_predictors(out)

    cdef int write_gradient(self, Point* point) except -1 nogil:
        cdef const double* residuals = self.residuals_at(point)
        if self.panel is not None:
            return self.panel.write_correlations(
                lines(residuals, self.n_rows, self.n_classes, self.n_rows, NULL), point.gradient
            )
        with gil:
            self.coefs_and_gradients.base[point.number, 1] = self.columns.correlate(
                self.scaled_residuals.base
            )
        return 0

    cdef int write_intercept_derivatives(
        self, Point* point, double* mean_residual, double* hessian
    ) except -1 nogil:
        cdef Py_ssize_t k
        for k in range(self.n_classes):
            mean_residual[k] = kernels.dot(
                self.n_rows, &self.by_point[point.number, RESIDUALS, k, 0], &self.loops.weights[0]
            )
        return self.loops.write_mean_hessian(self.curvatures_at(point), hessian)

    cdef double residual_norm(self, Point* point) except? -1 nogil:
        cdef const double* residuals = self.residuals_at(point)
        return sqrt(kernels.dot(self.n_classes * self.n_rows, residuals, residuals))

    cdef double dual_curvature(self, Point* point) except? -1 nogil:
        return scaled(self, self.loops.dual_curvature(
            &self.by_point[point.number, RESIDUALS, 0, 0], self.curvatures_at(point)
        ))

    cdef Point* damped(self, Point* point, double damping) except NULL nogil:
        cdef Point* out = &self.points[DAMPED]
        memcpy(out.coef, point.coef, 8 * self.n_classes * self.size)
        memcpy(out.intercept, point.intercept, 8 * self.n_classes)
        out.loss = point.loss
        out.has_step = False
        with gil:
            self.by_point[DAMPED, :CURVATURES] = self.by_point[point.number, :CURVATURES]
            self.by_point.base[DAMPED, CURVATURES] = self.row_loss.damped(
                self.by_point.base[point.number, CURVATURES],
                damping * (self.y_spread / self.predictor_unit) ** 2,
            )
        return out


cdef inline double scaled(LossOnRows self, double loss) noexcept nogil:
    return loss / self.y_spread / self.y_spread  # The square of the spread might underflow.


cdef bint any_nonzero(const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if values[i] != 0.0:
            return True
    return False
