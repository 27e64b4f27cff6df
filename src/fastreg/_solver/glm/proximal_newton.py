"""Solves a working set by proximal Newton steps with a line search (Lee, Sun and Saunders, 2014).

Each step minimises the penalty plus a quadratic model of the loss, but only as closely as progress
warrants (Dembo, Eisenstat and Steihaug, 1982).
"""

from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from fastreg._native.threads import checkpoint
from fastreg._solver.batch import Batch, Status
from fastreg._solver.glm.continuation import Continuation
from fastreg._solver.glm.fenchel import penalty_value
from fastreg._solver.glm.line_search import FAR, search
from fastreg._solver.glm.model import QuadraticModel, Task
from fastreg._solver.glm.optimality import Judge, Verdict
from fastreg._solver.glm.separation import SeparationCheck
from fastreg._solver.glm.surface import Point, RowPoint, RowSurface, Surface
from fastreg._solver.working_set import WorkingSet
from fastreg._types import Floats, Indices

TIGHT, LOOSE, EXACT = 0.05, 0.25, 1e-8  # shares of the violation that a step may leave
SLOW = 0.3  # if a step leaves more, its Hessian is out of date
NEAR = 0.3  # a change of a predictor within which its curvature hardly changes
ROUGHER = 10.0  # than for the squared loss, since the next model will differ anyway
SHORT_STEP, LEAST_DAMPING = 0.4, 1e-3  # of the full step, and of the gain
LEAST_RIDGE = 1e-10
PATIENCE = 15  # steps, after which loose ones have proved too slow
POLISH_STEPS, MOST_POLISHES, MOST_INTERCEPT_STEPS = 3, 5, 5


class Outcome(NamedTuple):
    status: Status
    gap: float  # infinite if there is no minimum
    noise: float
    n_steps: int


class Solved(NamedTuple):
    alpha: float
    coef: Floats
    intercept: Floats


class ProximalNewton:
    """`allowance` is the work that may go into polishing each solution beyond `tol`."""

    def __init__(
        self,
        working: WorkingSet,
        surface: Surface[Any],
        model: QuadraticModel,
        separation: SeparationCheck,
        tol: float,
        allowance: float,
    ) -> None:
        _refuse_bounds(working.penalty.table)
        self.working, self.surface, self.model, self.allowance = working, surface, model, allowance
        self.needs_all_features, null = not surface.entry_share, surface.null_intercept
        self.point: Point = surface.at(np.zeros((len(null), 0)), null)
        self.judge = Judge(surface, self.point, tol, model.is_smooth)
        self._is_penalised = bool(working.penalty.table[:, :2].any())
        self._has_fled = False  # whether the last long step was a flight
        self._separation = separation
        self._continuation = Continuation(surface.may_interpolate and not model.is_smooth)
        self._solved: list[Solved] = []  # the last two, for their trend
        self._n_steps, self._step_work, self._damping, self._ridge = 0, 0.0, 0.0, 0.0

    @property
    def _work(self) -> float:
        return self._step_work + self.model.work

    def counts(self) -> dict[str, int]:
        return {"newton_steps": self._n_steps, "newton_work": int(min(self._work, 1e18))}

    def admit(self, slots: Indices, features: Indices) -> None:
        self.working.admit(slots, features)
        self.judge.follow(self.working.penalty.table[self.working.features])
        self._separation.follow(self.working.features, self.judge.is_open)
        self.model.follow(slots, len(self.working.features))

        def widened(coef: Floats) -> Floats:
            wider = np.zeros(self.working.coef.shape)
            wider[:, : coef.shape[1]] = coef
            wider[:, slots] = 0.0
            return wider

        self.point = replace(self.point, coef=widened(self.point.coef))
        self._solved = [each._replace(coef=widened(each.coef)) for each in self._solved]

    def start_from(self, coef: Floats, alpha: float) -> None:
        """The intercepts are found anew."""
        if not np.isfinite(coef).all():
            return
        coef, surface = np.multiply(coef, self.judge.is_open, order="C"), self.surface
        if self.model.is_smooth and len(coef) > 1:  # its steps keep the sum over classes
            coef -= coef.mean(axis=0)
        with np.errstate(all="ignore"):  # a start from other data can be anywhere
            trial = surface.at(coef, self.point.intercept)
            for _ in range(MOST_INTERCEPT_STEPS if np.isfinite(trial.loss) else 0):
                if not surface.intercept_step(trial).violation > self.judge.tol * self.judge.unit:
                    break
                points = map(surface.line(trial, 0 * coef), (1.0, 0.2, 0.02))
                trial = next((each for each in points if each.loss <= trial.loss), trial)
        self._try(trial, alpha)

    def solve(self, batch: Batch, rough_change: float, rough_work: float) -> None:
        for i in count():
            alpha, most_steps = batch.problem(i)
            alpha *= self._is_penalised
            if i >= batch.n_guesses:
                self._follow_trend(alpha)
            elif batch.n_guesses > 1 or (batch.guess(0)[0] != self.point.coef).any():
                self.point = self.surface.at(*batch.guess(i))
            outcome = self._minimise(alpha, most_steps, ROUGHER * rough_change, rough_work)
            if not alpha and outcome.status != Status.ROUGH:
                outcome = self._checked_for_separation(outcome)
            coef, intercept = self.point.coef, self.point.intercept
            if outcome.status == Status.CONVERGED:
                intercept = intercept + self.surface.intercept_step(self.point).change
            earlier = [each for each in self._solved if each.alpha > alpha]
            self._solved = [*earlier[-1:], Solved(alpha, coef, intercept)]
            if not batch.record(i, coef, intercept, self._residuals, outcome):
                break
        self.working.coef[:] = self.point.coef

    def _residuals(self) -> Floats:
        assert isinstance(self.surface, RowSurface)
        assert isinstance(self.point, RowPoint)
        return self.surface.residuals(self.point)

    def _try(self, trial: Point, alpha: float) -> None:
        if self.judge.objective(trial, alpha) < self.judge.objective(self.point, alpha):
            self.point = trial

    def _follow_trend(self, alpha: float) -> None:
        """Go straight on in log(alpha), but not through zero."""
        if len(self._solved) == 2 and 0 < alpha < self._solved[1].alpha:
            old, new = self._solved
            share = min(np.log(new.alpha / alpha) / np.log(old.alpha / new.alpha), 2.0)
            coef = new.coef + share * (new.coef - old.coef)
            if not self.model.is_smooth:
                coef[coef * new.coef <= 0] = 0.0
            intercept = new.intercept + share * (new.intercept - old.intercept)
            self._try(self.surface.at(coef, intercept), alpha)

    def _minimise(
        self, alpha: float, most_steps: int, rough_violation: float, rough_work: float
    ) -> Outcome:
        rough_from, n_steps, n_stalls, n_slow = self._work + rough_work, 0, 0, 0
        now, gain, reach, self._damping = self.judge.verdict(self.point, alpha), np.inf, 0.0, 0.0
        is_far = not self._solved or (rough_violation > 0 and self.point.reach > FAR)
        while now.distance > 1:
            is_diverging = not alpha and self.judge.is_diverging(self.point, gain, reach)
            if is_diverging and self._separation.finds_separation(self.point, is_diverging=True):
                return Outcome(Status.OUT_OF_SWEEPS, np.inf, now.noise, n_steps)
            if self.judge.is_stuck(now, n_stalls):
                return Outcome(Status.CONVERGED, now.gap, now.violation, n_steps)
            if n_steps == most_steps:
                return Outcome(Status.OUT_OF_SWEEPS, now.gap, now.noise, n_steps)
            if n_steps and now.violation < rough_violation and self._work >= rough_from:
                return Outcome(Status.ROUGH, now.gap, now.noise, n_steps)
            stage = self._continuation.next_stage(alpha, now.gradient, self.judge.table[:, 0])
            if stage is not None:
                self._step(stage, self.judge.verdict(self.point, stage), TIGHT)
                self.model.refresh()
                now = self.judge.verdict(self.point, alpha)
                n_steps += 1
                continue
            before, reach = now, self.point.reach
            forcing = self._forcing(alpha, now, is_far, n_steps)
            gain, n_steps = self._step(alpha, now, forcing), n_steps + 1
            now, is_far = self.judge.verdict(self.point, alpha, gain), self.point.reach > FAR
            n_slow = (n_slow + 1) * (now.violation > max(SLOW, 1.5 * forcing) * before.violation)
            if (n_slow or is_far) and now.distance > 1:
                self.model.refresh()
            if n_slow > 1 and (self.point.reach < NEAR or self._damping):
                self.surface.use_all_rows()
            n_stalls = (n_stalls + (now.violation > before.violation / 2)) * (gain <= now.rounding)
        # A flight may go so far that rounding hides the rest of the way.
        has_fled = not alpha and self._has_fled
        if has_fled and self._separation.finds_separation(self.point, is_diverging=True):
            return Outcome(Status.OUT_OF_SWEEPS, np.inf, now.noise, n_steps)
        if most_steps and not rough_violation and now.violation > now.noise and self._may_polish():
            now = self._polish(alpha, now)
        return Outcome(Status.CONVERGED, now.gap, now.noise, n_steps)

    def _checked_for_separation(self, outcome: Outcome) -> Outcome:
        """Steps may shrink, or run out, before they show that there is no minimum."""
        if self._separation.finds_separation(self.point, is_diverging=outcome.gap == np.inf):
            return outcome._replace(status=Status.OUT_OF_SWEEPS, gap=np.inf)
        return outcome

    def _forcing(self, alpha: float, now: Verdict, is_far: bool, n_steps: int) -> float:
        if not alpha or n_steps > PATIENCE:  # with no gap, nothing shows what a loose step leaves
            return min(max(now.violation / self.judge.unit, EXACT), TIGHT)
        if is_far and not self.model.is_smooth:
            return LOOSE
        return min(max(0.3 / now.distance, TIGHT), LOOSE)

    def _may_polish(self) -> bool:
        spare = self.allowance - POLISH_STEPS * self.surface.step_work
        return spare > 0 and self.model.exact_work(self.point) <= spare

    def _polish(self, alpha: float, now: Verdict) -> Verdict:
        """Make a converged solution exact."""
        self.model.refresh()
        self.surface.use_all_rows()
        for _ in range(MOST_POLISHES):
            point, before, gain = self.point, now, self._step(alpha, now, EXACT)
            now = self.judge.verdict(self.point, alpha, gain)
            if now.violation >= before.violation:
                self.point, now = point, before
            if now.violation <= now.noise or now.violation > before.violation / 2:
                break
        return now

    def _step(self, alpha: float, now: Verdict, forcing: float) -> float:
        """Return its gain."""
        checkpoint()
        surface, table = self.surface, self.judge.table
        point = surface.damped(self.point, self._damping) if self._damping else self.point
        task = Task(
            point, now.gradient, table, alpha, forcing, self._ridge, now.objective, now.noise
        )
        change = self.model.minimise(task)
        self._n_steps, self._step_work = self._n_steps + 1, self._step_work + surface.step_work
        slope = float(np.vdot(now.gradient, change)) + surface.intercept_step(point).decrement
        slope += now.objective - point.loss - penalty_value(point.coef + change, table, alpha)

        def gain_at(trial: Point) -> float:
            return now.objective - self.judge.objective(trial, alpha)

        move = search(surface.line(point, change), gain_at, slope, now.rounding)
        self.point, length, gain = move or (self.point, 0.0, 0.0)
        if move and self.point.reach > FAR:
            self._has_fled = self.judge.is_flight(move)
        if length < 1:
            self.model.refresh()
        self._damping *= 0.1 if length >= 1 else 5.0  # as Levenberg and Marquardt do
        if 0 < length < SHORT_STEP:
            self._damping = max(self._damping, gain / length)
        if self._damping < LEAST_DAMPING * gain or gain <= now.rounding:
            self._damping = 0.0
        if gain <= now.rounding and not self.judge.may_be_rounding(now) and length < 1:
            self._ridge = min(max(100 * self._ridge, LEAST_RIDGE), 1.0)
        else:
            self._ridge = self._ridge / 3 * (self._ridge > LEAST_RIDGE)
        return gain


def _refuse_bounds(table: Floats) -> None:
    """Each coefficient must be free, or held at zero."""
    lower, upper = table[:, 2], table[:, 3]
    is_free = (lower == -np.inf) & (upper == np.inf)
    if not (is_free | ((lower == 0) & (upper == 0))).all():
        raise ValueError(
            "bounds and positive=True work only with the squared loss, not with logistic or "
            "Poisson regression. Leave bounds at None and positive at False."
        )
