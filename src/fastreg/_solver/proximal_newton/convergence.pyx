"""Decides from the KKT conditions and the gap whether Newton steps have converged, or diverge.

The gap is that of `certificate`, whose dual point is shrunk by s. The loss's part of it is at most
(1 - s) times the loss, and at most (1 - s)^2 times its `dual_curvature`.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, pow, sqrt

from fastreg._solver.proximal_newton.scaled_loss cimport InterceptStep
from fastreg._solver.proximal_newton.slot_penalty cimport PenaltyCheck
from fastreg._solver.subproblem.certificate cimport OBJECTIVE_SHARE

cdef double TINY = 1e-100
# A KKT violation above this multiple of the estimated rounding error is never put down to rounding.
cdef double MAX_NOISE_MULTIPLE = 1e3
# A long step that gains less than this share of the null loss suggests separation.
cdef double VANISHING_GAIN = 1e-13
# A step is long if it changes some predictor by this much.
cdef double LONG_STEP = 0.05
# Along a lengthened step, a curvature below this share of the null loss shows no minimum ahead.
cdef double FLAT_CURVATURE = 1e-9
# A step shorter than this share of the last one is converging, even if it still moves an outlier's
# predictor far.
cdef double SLOWING = 0.03


cdef class ConvergenceCheck:
    """In every method, `gain` is that of the last step, and is infinite before the first."""

    cdef begin(self, ScaledLoss loss, Point* null, double tol, bint is_smooth):
        self.loss = loss
        self.tol = max(tol, TINY)
        self.unit = loss.residual_norm(null) or 1.0
        self.null_loss = null.loss
        # A smooth problem's gap goes as the square of its violation.
        self.gap_power = 0.5 if is_smooth else 1.0

    cdef double objective(self, Point* point, double alpha) noexcept nogil:
        return point.loss + self.penalty.value(point.coef, alpha)

    cdef Optimality optimality(self, Point* point, double alpha, double gain) except * nogil:
        cdef InterceptStep* step = self.loss.intercept_step(point)
        cdef double objective = self.objective(point, alpha), coef_norm = 0.0
        cdef Py_ssize_t i
        self.need_gradient(point)
        for i in range(self.loss.n_classes * self.loss.size):
            coef_norm += fabs(point.coef[i])
        cdef double noise = self.gradient_noise(point, coef_norm)
        cdef PenaltyCheck kkt = self.penalty.check(
            point.coef, point.gradient, alpha, step.curvature, noise
        )
        cdef double violation = max(kkt.violation, step.violation)

        cdef double scale = max(min(2 * self.null_loss, OBJECTIVE_SHARE * objective), TINY)
        cdef double loss_gap = (1 - kkt.shrink) * point.loss
        cdef bint needs_better_bound = kkt.shrink < 1 and kkt.gap + loss_gap > self.tol * scale
        if needs_better_bound and violation <= self.tol * self.unit:
            loss_gap = min(loss_gap, (1 - kkt.shrink) ** 2 * self.loss.dual_curvature(point))
        cdef double gap = kkt.gap + loss_gap + 2 * step.decrement

        # Newton steps converge so fast that the last gain bounds what is left, and more closely.
        cdef double left = min(gap, gain) / max(pow(self.tol, 1.5) * objective, DBL_EPSILON * scale)
        cdef double violation_distance = violation / self.unit / self.tol
        cdef double distance = pow(max(gap / scale / self.tol, left), self.gap_power)
        distance = max(distance, violation_distance)
        if self.penalty.has_unpenalised or not alpha:  # The gap is no bound, so steps must shrink.
            distance = max(
                distance, point.predictor_change / sqrt(self.tol) if gain < INFINITY else INFINITY
            )
        cdef bint has_stopped_gaining = gain <= min(VANISHING_GAIN, self.tol ** 2) * self.null_loss
        if self.penalty.has_unpenalised and alpha and has_stopped_gaining:
            distance = violation_distance  # The unpenalised features may be diverging.
        if violation <= noise and (alpha or not took_long_step(point, gain)):
            distance = 0.0
        cdef double rounding = 8 * DBL_EPSILON * (objective + self.loss.magnitude)
        rounding += min(noise * coef_norm, 1e-9 * objective)
        return Optimality(objective, violation, gap, noise, rounding, distance)

    cdef bint may_be_rounding(self, Optimality now) noexcept nogil:
        return now.violation <= MAX_NOISE_MULTIPLE * max(now.noise, DBL_EPSILON * self.unit)

    cdef bint is_stuck(self, Optimality now, Py_ssize_t n_stalls) noexcept nogil:
        """A stall is a step that gained no more than rounding, and hardly cut the violation."""
        if n_stalls > 1 and self.may_be_rounding(now):
            return True
        return n_stalls > 4 and now.violation <= self.tol ** 2 * self.unit

    cdef bint is_diverging(self, Point* point, double gain, double previous_change) noexcept nogil:
        """Whether the classes are separated, or predictors grow while the loss stays level."""
        if point.loss < min(self.loss.separating_loss, self.tol * self.null_loss):
            return True
        cdef bint is_slowing = point.predictor_change <= SLOWING * previous_change
        cdef bint has_no_gain = gain <= VANISHING_GAIN * self.null_loss
        return took_long_step(point, gain) and has_no_gain and not is_slowing

    cdef bint is_diverging_step(self, Point* point, double length, double gain) noexcept nogil:
        """Whether the line search lengthened the step to here, although the loss barely fell."""
        return length > 1 and gain <= FLAT_CURVATURE * self.null_loss * point.predictor_change ** 2

    cdef int need_gradient(self, Point* point) except -1 nogil:
        """Give the point its gradient, which is zero for coefficients that cannot move."""
        cdef Py_ssize_t size = self.loss.size, slot, k
        if point.has_gradient:
            return 0
        self.loss.write_gradient(point)
        for slot in range(size):
            if not self.penalty.given[slot].lower < self.penalty.given[slot].upper:
                for k in range(self.loss.n_classes):
                    point.gradient[k * size + slot] = 0.0
        point.has_gradient = True
        return 0

    cdef double gradient_noise(self, Point* point, double coef_norm) noexcept nogil:
        cdef double curvature = point.step.curvature, largest_intercept = 0.0
        cdef Py_ssize_t k
        for k in range(self.loss.n_classes):
            largest_intercept = max(largest_intercept, fabs(point.intercept[k]))
        cdef double predictor_size = coef_norm + (1 + largest_intercept) / self.loss.y_spread
        cdef double residual_size = min(self.unit, sqrt(point.loss * curvature))
        return 4 * DBL_EPSILON * (residual_size + curvature * predictor_size)


cdef inline bint took_long_step(Point* point, double gain) noexcept nogil:
    return gain < INFINITY and LONG_STEP < point.predictor_change < INFINITY
