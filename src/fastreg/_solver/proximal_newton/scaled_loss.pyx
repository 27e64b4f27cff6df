"""The loss as a function of the working set's coefficients, in the solver's units.

With s the spread of y, the predictors are b + s Z w / roots, and the objective is the mean loss
over s^2. Minus its gradient is Z'R, for R = roots * residuals / s: the squared loss's own formula.

The intercepts b are eliminated from each quadratic model. So R is the residual after their own
Newton step, which leaves it centred.
"""

from libc.math cimport INFINITY, fabs, hypot, sqrt
from libc.string cimport memset

import numpy as np

from fastreg._solver.proximal_newton.iterate import DAMPING, Iterate

cdef double LEAST_CURVATURE = 1e-150, INTERCEPT_DAMPING = DAMPING


cdef class ScaledLoss:
    """Holds the points of a solver, and evaluates them.

    A compiled subclass overrides the methods from `write_gradient` on. One in Python writes the
    methods that those call, such as `_gradient`.
    """

    def __init__(self, loss, design, bint fit_intercept, data=None):
        """`data` is the rows, if they are in memory."""
        mean = design.user_y_mean
        self.n_classes = len(mean)
        self.y_spread = design.y_spread
        self.predictor_unit = loss.predictor_unit(mean)
        self.fit_intercept = fit_intercept
        self.may_interpolate = len(design.x.mean) > design.n_samples
        self.null_intercept = np.zeros(len(mean))
        if fit_intercept:
            self.null_intercept = loss.null_intercept(mean, data)
        self.fixed_work = INFINITY
        # Each point has its intercepts, their step and their whitener. A spare one follows them.
        self.of_intercepts = np.zeros((N_POINTS + 1, 2 + self.n_classes, self.n_classes))
        self.shift = &self.of_intercepts[N_POINTS, 0, 0]
        cdef Py_ssize_t i
        for i in range(N_POINTS):
            self.points[i].number = i
            self.points[i].intercept = &self.of_intercepts[i, 0, 0]
            self.points[i].step.change = &self.of_intercepts[i, 1, 0]
            self.points[i].step.whitener = &self.of_intercepts[i, 2, 0]

    def hessian(self, point, classes, slots, capacity):
        """Return these coefficients' Hessian as a panel, scaled to a unit diagonal.

        With it come the roots of the diagonal that it had before.
        """
        raise NotImplementedError

    def use_exact_hessians(self):
        """Take no more Hessians from a sample of the rows, or from curvatures that are bounds.

        Return whether the present Hessian must be built anew, and not just reweighted.
        """
        return False

    cdef resize(self, Py_ssize_t size, Point* kept):
        """Make room for so many slots. One point keeps its coefficients, with zeros beside them."""
        cdef double[:, :, :, ::1] wider = np.zeros((N_POINTS, 2, self.n_classes, size))
        cdef Py_ssize_t k, j, i
        for k in range(self.n_classes):
            for j in range(self.size):
                wider[kept.number, 0, k, j] = kept.coef[k * self.size + j]
        self.coefs_and_gradients = wider
        self.size = size
        for i in range(N_POINTS):
            self.points[i].coef = &wider[i, 0, 0, 0]
            self.points[i].gradient = &wider[i, 1, 0, 0]
            self.points[i].has_gradient = False

    cdef object view(self, Point* point):
        """Return the point for Python code. Its arrays hold only until the point is overwritten."""
        of_intercepts = self.of_intercepts.base[point.number]
        coef = np.empty((self.n_classes, 0))
        if self.size:
            coef = self.coefs_and_gradients.base[point.number, 0]
        return Iterate(
            point.number, coef, of_intercepts[0], of_intercepts[1], of_intercepts[2:],
            point.step.curvature,
        )

    cdef double step_cost(self) noexcept nogil:
        return self.fixed_work + self.size * self.slot_work

    cdef int evaluate(self, Point* point) except -1 nogil:
        """Evaluate the loss at the coefficients and intercepts that the point has been given."""
        point.has_step = point.has_gradient = False
        point.predictor_change = INFINITY
        return self.evaluate_loss(point)

    cdef int begin_line(self, Point* start, const double* change) except -1 nogil:
        """Prepare for points at multiples of this change, with the intercepts' answer to it."""
        cdef InterceptStep* step = self.intercept_step(start)
        cdef double* coupling = self.shift + self.n_classes
        cdef Py_ssize_t k
        self.write_coupling(start, change, coupling)
        solve_whitened(step.whitener, self.n_classes, coupling, self.shift)
        for k in range(self.n_classes):
            self.shift[k] = step.change[k] - self.shift[k]
        return 0

    cdef int move(self, Point* start, double length, Point* out) except -1 nogil:
        """Evaluate a point of the line, whose coefficients have been written."""
        cdef Py_ssize_t k
        for k in range(self.n_classes):
            out.intercept[k] = start.intercept[k] + length * self.shift[k]
        out.has_step = out.has_gradient = False
        return self.evaluate_on_line(start, length, out)

    cdef InterceptStep* intercept_step(self, Point* point) except NULL nogil:
        cdef InterceptStep* step = &point.step
        if point.has_step:
            return step
        cdef Py_ssize_t count = self.n_classes, k, other
        cdef double* mean_residual = self.shift + count
        cdef double trace = 0.0
        self.write_intercept_derivatives(point, mean_residual, step.whitener)
        for k in range(count):
            trace += step.whitener[k * count + k]
        step.curvature = max(trace / count, LEAST_CURVATURE)
        step.violation = step.decrement = 0.0
        point.has_step = True
        if not self.fit_intercept:
            memset(step.whitener, 0, 8 * count * count)
            return step
        if count == 1:
            step.whitener[0] = step.curvature
        else:  # Only the differences of the classes matter, so their sum is given a curvature.
            for k in range(count):
                step.whitener[k * count + k] += INTERCEPT_DAMPING * step.curvature
                for other in range(count):
                    step.whitener[k * count + other] += step.curvature / count
        invert_factor(step.whitener, count, INTERCEPT_DAMPING * step.curvature)
        step.decrement = solve_whitened(step.whitener, count, mean_residual, step.change)
        step.decrement = (step.decrement / self.y_spread) ** 2
        for k in range(count):
            step.violation = max(step.violation, fabs(mean_residual[k]) / self.y_spread)
        return step

    cdef int write_gradient(self, Point* point) except -1 nogil:
        """Write Z'R, which is minus the gradient."""
        self.intercept_step(point)
        with gil:
            self.coefs_and_gradients.base[point.number, 1] = self._gradient(self.view(point))
        return 0

    cdef double residual_norm(self, Point* point) except? -1 nogil:
        """Return |R|."""
        with gil:
            return self._residual_norm(self.view(point))

    cdef double dual_curvature(self, Point* point) except? -1 nogil:
        """Return `LossLoops.dual_curvature`, in the solver's units."""
        return INFINITY

    cdef Point* damped(self, Point* point, double damping) except NULL nogil:
        """Give far rows more curvature, so that a step does not throw them to the other side."""
        return point

    cdef int evaluate_loss(self, Point* point) except -1 nogil:
        with gil:
            point.loss = self._evaluate(self.view(point), None)[0]
        return 0

    cdef int evaluate_on_line(self, Point* start, double length, Point* out) except -1 nogil:
        with gil:
            out.loss, out.predictor_change = self._evaluate(self.view(out), self.view(start))
        out.predictor_change /= self.predictor_unit
        return 0

    cdef int write_coupling(self, Point* start, const double* change, double* out) except -1 nogil:
        """Write how much this change of the coefficients takes off the mean residuals."""
        with gil:
            np.asarray(<double[:self.n_classes]> out)[:] = self._coupling(
                self.view(start),
                np.asarray(<double[:self.n_classes, :self.size]> <double*> change),
            )
        return 0

    cdef int write_intercept_derivatives(
        self, Point* point, double* mean_residual, double* hessian
    ) except -1 nogil:
        with gil:
            (
                np.asarray(<double[:self.n_classes]> mean_residual)[:],
                np.asarray(<double[:self.n_classes, :self.n_classes]> hessian)[:],
            ) = self._intercept_derivatives(self.view(point))
        return 0


cdef void invert_factor(double* matrix, Py_ssize_t order, double least_pivot) noexcept nogil:
    """Overwrite a small positive definite matrix with the inverse of its lower Cholesky factor."""
    cdef double* row
    cdef double total
    cdef Py_ssize_t i, j, k
    for i in range(order):
        row = matrix + i * order
        for j in range(i + 1):
            total = row[j]
            for k in range(j):
                total -= row[k] * matrix[j * order + k]
            row[j] = total / matrix[j * order + j] if j < i else sqrt(max(total, least_pivot))
        memset(row + i + 1, 0, 8 * (order - i - 1))
    for i in range(order):
        row = matrix + i * order
        for j in range(i):
            total = 0.0
            for k in range(j, i):
                total -= row[k] * matrix[k * order + j]
            row[j] = total / row[i]
        row[i] = 1 / row[i]


cdef double solve_whitened(
    const double* whitener, Py_ssize_t order, const double* vector, double* out
) noexcept nogil:
    """Write W'W vector, and return |W vector|."""
    cdef double norm = 0.0, whitened
    cdef Py_ssize_t i, j
    memset(out, 0, 8 * order)
    for i in range(order):
        whitened = 0.0
        for j in range(i + 1):
            whitened += whitener[i * order + j] * vector[j]
        for j in range(i + 1):
            out[j] += whitener[i * order + j] * whitened
        norm = hypot(norm, whitened)
    return norm
