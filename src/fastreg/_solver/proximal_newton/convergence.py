"""Decides from the KKT conditions and the gap whether Newton steps have converged, or diverge.

The gap is that of `certificate`, whose dual point is shrunk by s. The loss's part of it is at most
(1 - s) times the loss, and at most (1 - s)^2 times its `dual_curvature`.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dasum

from fastreg._solver.proximal_newton.line_search import Step
from fastreg._solver.proximal_newton.scaled_loss import Iterate, ScaledLoss
from fastreg._solver.proximal_newton.slot_penalty import SlotPenalty
from fastreg._types import Floats

EPSILON = float(np.finfo(float).eps)
TINY = 1e-100
# As for the squared loss, the gap must also be within this many times tol of the objective itself.
OBJECTIVE_SHARE = 20.0
# A KKT violation above this multiple of the estimated rounding error is never put down to rounding.
MAX_NOISE_MULTIPLE = 1e3
# A long step that gains less than this share of the null loss suggests separation.
VANISHING_GAIN = 1e-13
# A step is long if it changes some predictor by this much.
LONG_STEP = 0.05
# Along a lengthened step, a curvature below this share of the null loss shows no minimum ahead.
FLAT_CURVATURE = 1e-9
# A step shorter than this share of the last one is converging, even if it still moves an outlier's
# predictor far.
SLOWING = 0.03


class Optimality(NamedTuple):
    gradient: Floats
    objective: float
    violation: float  # The largest violation of the KKT conditions.
    gap: float
    noise: float  # The rounding error of the gradient.
    rounding: float  # The rounding error of the objective.
    # How many times too large the violation or the gap is. At most 1 means converged.
    distance: float


class ConvergenceCheck:
    """In every method, `gain` is that of the last step, and is infinite before the first."""

    penalty: SlotPenalty

    def __init__(self, loss: ScaledLoss[Any], null: Iterate, tol: float, is_smooth: bool) -> None:
        self.tol = max(tol, TINY)
        # Violations are measured against the norm of the null model's residual.
        self.unit = loss.residual_norm(null) or 1.0
        self._loss = loss
        self._null_loss = null.loss
        # A smooth problem's gap goes as the square of its violation.
        self._gap_power = 0.5 if is_smooth else 1.0
        self._last_gradient: tuple[Iterate, Floats] | None = None

    def follow(self, penalty: SlotPenalty) -> None:
        """Take the penalty of a working set that has changed."""
        self.penalty = penalty
        l1, l2, lower, upper = penalty.table.T
        self.can_move = lower < upper
        self._has_unpenalised = bool((self.can_move & (np.maximum(l1, l2) == 0)).any())

    def objective(self, point: Iterate, alpha: float) -> float:
        return float(point.loss + self.penalty.value(point.coef, alpha))

    def optimality(self, point: Iterate, alpha: float, gain: float = np.inf) -> Optimality:
        gradient = self._gradient(point)
        step = self._loss.intercept_step(point)
        objective = self.objective(point, alpha)
        coef_norm = float(dasum(point.coef.ravel()))
        noise = self._gradient_noise(point, coef_norm)
        violation, shrink, penalty_gap = self.penalty.check(
            point.coef, gradient, alpha, step.curvature, noise
        )
        violation = max(violation, step.violation)

        scale = max(min(2 * self._null_loss, OBJECTIVE_SHARE * objective), TINY)
        loss_gap = (1 - shrink) * point.loss
        needs_better_bound = shrink < 1 and penalty_gap + loss_gap > self.tol * scale
        if needs_better_bound and violation <= self.tol * self.unit:
            loss_gap = min(loss_gap, (1 - shrink) ** 2 * self._loss.dual_curvature(point))
        gap = penalty_gap + loss_gap + 2 * step.decrement

        # Newton steps converge so fast that the last gain bounds what is left, and more closely.
        left = min(gap, gain) / max(self.tol**1.5 * objective, EPSILON * scale)
        violation_distance = violation / self.unit / self.tol
        distance = max(max(gap / scale / self.tol, left) ** self._gap_power, violation_distance)
        if self._has_unpenalised or not alpha:  # The gap is no bound, so the steps must shrink too.
            step_size = point.predictor_change if gain < np.inf else np.inf
            distance = max(distance, step_size / self.tol**0.5)
        has_stopped_gaining = gain <= min(VANISHING_GAIN, self.tol**2) * self._null_loss
        if self._has_unpenalised and alpha and has_stopped_gaining:
            distance = violation_distance  # The unpenalised features may be diverging.
        if violation <= noise and (alpha or not _took_long_step(point, gain)):
            distance = 0.0
        rounding = 8 * EPSILON * (objective + self._loss.magnitude)
        rounding += min(noise * coef_norm, 1e-9 * objective)
        return Optimality(gradient, objective, violation, gap, noise, rounding, distance)

    def may_be_rounding(self, optimality: Optimality) -> bool:
        return optimality.violation <= MAX_NOISE_MULTIPLE * max(
            optimality.noise, EPSILON * self.unit
        )

    def is_stuck(self, optimality: Optimality, n_stalls: int) -> bool:
        """A stall is a step that gained no more than rounding, and hardly cut the violation."""
        if n_stalls > 1 and self.may_be_rounding(optimality):
            return True
        return n_stalls > 4 and optimality.violation <= self.tol**2 * self.unit

    def is_diverging(self, point: Iterate, gain: float, previous_change: float) -> bool:
        """Whether the classes are separated, or predictors grow while the loss stays level."""
        if point.loss < min(self._loss.separating_loss, self.tol * self._null_loss):
            return True
        is_slowing = point.predictor_change <= SLOWING * previous_change
        has_no_gain = gain <= VANISHING_GAIN * self._null_loss
        return _took_long_step(point, gain) and has_no_gain and not is_slowing

    def is_diverging_step(self, step: Step) -> bool:
        """Whether the line search lengthened this step, although the loss barely fell."""
        flat_gain = FLAT_CURVATURE * self._null_loss * step.point.predictor_change**2
        return step.length > 1 and step.gain <= flat_gain

    def _gradient(self, point: Iterate) -> Floats:
        if self._last_gradient is None or self._last_gradient[0] is not point:
            self._last_gradient = point, self._loss.gradient(point) * self.can_move
        return self._last_gradient[1]

    def _gradient_noise(self, point: Iterate, coef_norm: float) -> float:
        curvature = self._loss.intercept_step(point).curvature
        largest_intercept = max(map(abs, point.intercept.tolist()))
        predictor_size = coef_norm + (1 + largest_intercept) / self._loss.y_spread
        residual_size = min(self.unit, (point.loss * curvature) ** 0.5)
        return float(4 * EPSILON * (residual_size + curvature * predictor_size))


def _took_long_step(point: Iterate, gain: float) -> bool:
    return gain < np.inf and LONG_STEP < point.predictor_change < np.inf
