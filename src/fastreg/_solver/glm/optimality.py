"""Judges a point: its violation of the KKT conditions, and its duality gap.

The dual point is the residual, shrunk by s until it is feasible. The loss's part of the gap is then
a Kullback-Leibler divergence. Both (1 - s) * loss and 2 (1 - s)^2 * Pearson's statistic bound it.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dasum

from fastreg._solver.glm.fenchel import examine, penalty_value
from fastreg._solver.glm.line_search import Move
from fastreg._solver.glm.surface import Point, Surface
from fastreg._types import Floats

EPSILON, TINY = float(np.finfo(float).eps), 1e-100
OBJECTIVE_SHARE = 20.0  # as for the squared loss
NOISIEST = 1e3  # times its estimate, the most of a gradient that is ever put down to rounding
VANISHING = 1e-13  # of the null loss: a gain this small from a long step suggests separation
LONG_STEP, FLAT = 0.05, 1e-9
SLOWING = 0.03  # of the step before: a shorter one is converging, however long it is for an outlier


class Verdict(NamedTuple):
    gradient: Floats
    objective: float
    violation: float
    gap: float
    noise: float  # of the gradient
    rounding: float  # of the objective
    distance: float  # how many times too large the violation or the gap is


class Judge:
    """`table` has the penalty of each slot. `gain` is always that of the last step, if any."""

    table: Floats

    def __init__(self, surface: Surface[Any], null: Point, tol: float, is_smooth: bool) -> None:
        self.surface, self.tol, self._null_loss = surface, max(tol, TINY), null.loss
        self.unit = surface.residual_norm(null) or 1.0  # of violations
        self._power = 0.5 if is_smooth else 1.0  # that makes a gap go as the violation does
        self._last: tuple[Point, Floats] | None = None

    def follow(self, table: Floats) -> None:
        self.table, self.is_open = table, (table[:, 2] < table[:, 3]) * 1.0
        self._has_free = bool(self.is_open @ (np.maximum(table[:, 0], table[:, 1]) == 0))

    def objective(self, point: Point, alpha: float) -> float:
        return point.loss + penalty_value(point.coef, self.table, alpha)

    def verdict(self, point: Point, alpha: float, gain: float = np.inf) -> Verdict:
        if self._last is None or self._last[0] is not point:
            self._last = point, self.surface.gradient(point) * self.is_open
        gradient, step = self._last[1], self.surface.intercept_step(point)
        norm, objective = float(dasum(point.coef.ravel())), self.objective(point, alpha)
        sizes = norm + (1 + max(map(abs, point.intercept.tolist()))) / self.surface.spread
        residual = min(self.unit, (point.loss * step.curvature) ** 0.5)
        noise = 4 * EPSILON * (residual + step.curvature * sizes)
        violation, shrinks = examine(point.coef, gradient, self.table, alpha, step.curvature, noise)
        violation, tol = max(violation, step.violation), self.tol

        scale = max(min(2 * self._null_loss, OBJECTIVE_SHARE * objective), TINY)
        gap = min(rest + (1 - s) * point.loss for s, rest in shrinks)
        if violation <= tol * self.unit and gap > tol * scale and shrinks[-1][0] < 1:
            s, rest = shrinks[-1]
            gap = min(gap, rest + 2 * (1 - s) ** 2 * self.surface.pearson(point))
        gap += 2 * step.decrement

        # Newton steps converge so fast that the last gain bounds what is left, and more closely.
        left = min(gap, gain) / max(tol**1.5 * objective, EPSILON * scale)
        distance = max(max(gap / scale / tol, left) ** self._power, violation / self.unit / tol)
        if self._has_free or not alpha:  # then the gap is no bound, so the steps must shrink too
            distance = max(distance, point.reach / tol**0.5 if gain < np.inf else np.inf)
        if self._has_free and alpha and gain <= min(VANISHING, tol**2) * self._null_loss:
            distance = violation / self.unit / tol  # those features may be running away
        if violation <= noise and (alpha or not self._is_running(point, gain)):
            distance = 0.0
        rounding = 8 * EPSILON * (objective + self.surface.size) + min(
            noise * norm, 1e-9 * objective
        )
        return Verdict(gradient, objective, violation, gap, noise, rounding, distance)

    def may_be_rounding(self, verdict: Verdict) -> bool:
        return verdict.violation <= NOISIEST * max(verdict.noise, EPSILON * self.unit)

    def is_stuck(self, verdict: Verdict, n_stalls: int) -> bool:
        """After so many steps that gained no more than rounding, and hardly cut the violation."""
        is_tiny = verdict.violation <= self.tol**2 * self.unit
        return (n_stalls > 1 and self.may_be_rounding(verdict)) or (n_stalls > 4 and is_tiny)

    def is_diverging(self, point: Point, gain: float, reach_before: float) -> bool:
        """Whether every row is on its own side, or some go on while the rest stay.

        Without a penalty, this is the time to test for separation.
        """
        if point.loss < min(self.surface.separating_loss, self.tol * self._null_loss):
            return True
        is_steady = self._is_running(point, gain) and point.reach > SLOWING * reach_before
        return is_steady and gain <= VANISHING * self._null_loss

    def is_flight(self, move: Move) -> bool:
        """A step that paid to be longer, yet gained next to nothing: no minimum draws it."""
        return move.length > 1 and move.gain <= FLAT * self._null_loss * move.point.reach**2

    @staticmethod
    def _is_running(point: Point, gain: float) -> bool:
        return gain < np.inf and LONG_STEP < point.reach < np.inf
