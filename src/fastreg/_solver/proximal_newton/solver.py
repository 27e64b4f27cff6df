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
from fastreg._solver.proximal_newton.continuation import Continuation
from fastreg._solver.proximal_newton.convergence import ConvergenceCheck, Optimality
from fastreg._solver.proximal_newton.line_search import FAR_CHANGE, Step, line_search
from fastreg._solver.proximal_newton.quadratic_model import ModelSolver, QuadraticModel
from fastreg._solver.proximal_newton.scaled_loss import Iterate, LossOnRows, RowIterate, ScaledLoss
from fastreg._solver.proximal_newton.separation import SeparationCheck
from fastreg._solver.proximal_newton.slot_penalty import SlotPenalty
from fastreg._solver.working_set import WorkingSet
from fastreg._types import Floats, Indices

# These forcing terms are the shares of the KKT violation that a step may leave.
LOOSE_FORCING = 0.25
TIGHT_FORCING = 0.05
EXACT_FORCING = 1e-8
# After this many steps, loose ones have proved too slow.
MAX_LOOSE_STEPS = 15
# If a step leaves a larger share of the violation, its Hessian is out of date.
SLOW_RATE = 0.3
# While a predictor changes by less than this, its curvature hardly changes.
NEAR_CHANGE = 0.3
# While the working set is still growing, a solve is rough: it stops early. Here it may leave this
# many times the violation that it would for the squared loss, since the next model differs anyway.
ROUGHER = 10.0
# A step shorter than this share of the full one calls for damping.
SHORT_STEP = 0.4
# Damping ends once it is below this share of a step's gain.
LEAST_DAMPING = 1e-3
LEAST_RIDGE = 1e-10
# Making a solution exact usually takes the first number of steps, and at most the second.
USUAL_POLISH_STEPS = 3
MAX_POLISH_STEPS = 5
# A warm start gets this many steps of the intercepts alone.
MAX_INTERCEPT_STEPS = 5


class Outcome(NamedTuple):
    status: Status
    gap: float  # It is infinite if there is no minimum.
    noise: float  # The KKT violation that rounding explains, or that was reached in a stall.
    n_steps: int


class Solved(NamedTuple):
    alpha: float
    coef: Floats
    intercept: Floats


class ProximalNewton:
    """`polish_work` is the work that may go into making each solution exact, beyond `tol`."""

    def __init__(
        self,
        working_set: WorkingSet,
        loss: ScaledLoss[Any],
        model_solver: ModelSolver,
        separation: SeparationCheck,
        tol: float,
        polish_work: float,
    ) -> None:
        self.needs_all_features = loss.entry_share == 0
        self._working_set = working_set
        self._loss = loss
        self._model_solver = model_solver
        self._separation = separation
        self._polish_work = polish_work
        self._point: Iterate = loss.null_point()
        self._check = ConvergenceCheck(loss, self._point, tol, model_solver.is_smooth)
        self._continuation = Continuation(loss.may_interpolate and not model_solver.is_smooth)
        self._is_penalised = bool(working_set.penalty.table[:, :2].any())
        self._was_diverging = False  # This describes the last step that went far.
        self._last_solved: list[Solved] = []  # The last two solutions give a trend.
        self._n_steps = 0
        self._step_work = 0.0
        self._damping = 0.0
        self._ridge = 0.0

    @property
    def _work(self) -> float:
        return self._step_work + self._model_solver.work

    def counts(self) -> dict[str, int]:
        return {"newton_steps": self._n_steps, "newton_work": int(min(self._work, 1e18))}

    def admit(self, slots: Indices, features: Indices) -> None:
        working_set = self._working_set
        working_set.admit(slots, features)
        penalty = SlotPenalty(working_set.penalty, working_set.features)
        self._check.follow(penalty)
        self._separation.follow(working_set.features, np.isinf(penalty.table[:, 2:]).all(axis=1))
        self._model_solver.follow(slots, len(working_set.features))
        nearest_zero = working_set.coef[:, slots]

        def widened(coef: Floats) -> Floats:
            wider = np.zeros(working_set.coef.shape)
            wider[:, : coef.shape[1]] = coef
            wider[:, slots] = nearest_zero
            return wider

        self._point = replace(self._point, coef=widened(self._point.coef))
        if nearest_zero.any():  # Their bounds keep some of the new coefficients from zero.
            self._point = self._loss.at(self._point.coef, self._point.intercept)
        self._last_solved = [each._replace(coef=widened(each.coef)) for each in self._last_solved]

    def start_from(self, coef: Floats, alpha: float) -> None:
        """The intercepts are found anew."""
        if not np.isfinite(coef).all():
            return
        coef = self._within_bounds(coef)
        if self._model_solver.is_smooth and len(coef) > 1:  # Its steps keep the sum over classes.
            coef -= coef.mean(axis=0)
        with np.errstate(all="ignore"):  # A start from other data can be anywhere.
            start = self._loss.at(coef, self._point.intercept)
            if np.isfinite(start.loss):
                start = self._with_fitted_intercepts(start)
        self._move_if_better(start, alpha)

    def solve(self, batch: Batch, rough_change: float, rough_work: float) -> None:
        for i in count():
            alpha, max_steps = batch.problem(i)
            if not self._is_penalised:
                alpha = 0.0
            if i >= batch.n_guesses:
                self._follow_trend(alpha)
            elif batch.n_guesses > 1 or (batch.guess(0)[0] != self._point.coef).any():
                self._point = self._loss.at(*batch.guess(i))
            outcome = self._minimise(alpha, max_steps, ROUGHER * rough_change, rough_work)
            if not alpha and outcome.status != Status.ROUGH:
                outcome = self._checked_for_separation(outcome)
            coef = self._point.coef
            intercept = self._point.intercept
            if outcome.status == Status.CONVERGED:
                intercept = intercept + self._loss.intercept_step(self._point).change
            earlier = [each for each in self._last_solved if each.alpha > alpha]
            self._last_solved = [*earlier[-1:], Solved(alpha, coef, intercept)]
            if not batch.record(i, coef, intercept, self._residuals, outcome):
                break
        self._working_set.coef[:] = self._point.coef

    def _minimise(
        self, alpha: float, max_steps: int, rough_violation: float, rough_work: float
    ) -> Outcome:
        check = self._check
        may_be_rough_from = self._work + rough_work
        n_steps = n_stalls = n_slow_steps = 0
        gain = np.inf
        previous_change = 0.0
        self._damping = 0.0
        now = check.optimality(self._point, alpha)
        is_far = not self._last_solved or (rough_violation > 0 and self._went_far())
        while now.distance > 1:
            is_diverging = not alpha and check.is_diverging(self._point, gain, previous_change)
            if is_diverging and self._separation.finds_separation(self._point, is_diverging=True):
                return Outcome(Status.OUT_OF_SWEEPS, np.inf, now.noise, n_steps)
            if check.is_stuck(now, n_stalls):
                return Outcome(Status.CONVERGED, now.gap, now.violation, n_steps)
            if n_steps == max_steps:
                return Outcome(Status.OUT_OF_SWEEPS, now.gap, now.noise, n_steps)
            if n_steps and now.violation < rough_violation and self._work >= may_be_rough_from:
                return Outcome(Status.ROUGH, now.gap, now.noise, n_steps)

            stage = self._continuation.next_stage(alpha, now.gradient, check.penalty.table[:, 0])
            if stage is not None:
                self._take_step(stage, check.optimality(self._point, stage), TIGHT_FORCING)
                self._model_solver.forget_hessian()
                now = check.optimality(self._point, alpha)
                n_steps += 1
                continue

            before = now
            previous_change = self._point.predictor_change
            forcing = self._forcing(alpha, now, is_far, n_steps)
            gain = self._take_step(alpha, now, forcing)
            n_steps += 1
            now = check.optimality(self._point, alpha, gain)
            is_far = self._went_far()
            is_slow = now.violation > max(SLOW_RATE, 1.5 * forcing) * before.violation
            n_slow_steps = n_slow_steps + 1 if is_slow else 0
            if (is_slow or is_far) and now.distance > 1:
                self._model_solver.forget_hessian()
            if n_slow_steps > 1 and (self._point.predictor_change < NEAR_CHANGE or self._damping):
                self._loss.use_all_rows()
            if gain > now.rounding:
                n_stalls = 0
            elif now.violation > before.violation / 2:
                n_stalls += 1

        # Diverging steps may go so far that rounding hides the rest of the way.
        was_diverging = not alpha and self._was_diverging
        if was_diverging and self._separation.finds_separation(self._point, is_diverging=True):
            return Outcome(Status.OUT_OF_SWEEPS, np.inf, now.noise, n_steps)
        if max_steps and not rough_violation and now.violation > now.noise and self._may_polish():
            now = self._polish(alpha, now)
        return Outcome(Status.CONVERGED, now.gap, now.noise, n_steps)

    def _take_step(self, alpha: float, now: Optimality, forcing: float) -> float:
        """Take one step with a line search, and return what it gained."""
        checkpoint()
        loss = self._loss
        penalty = self._check.penalty
        point = loss.damped(self._point, self._damping) if self._damping else self._point
        model = QuadraticModel(
            point, now.gradient, penalty, alpha, forcing, self._ridge, now.objective, now.noise
        )
        best = self._model_solver.minimise(model)
        self._n_steps += 1
        self._step_work += loss.step_work
        slope = float(np.vdot(now.gradient, best - point.coef))
        slope += loss.intercept_step(point).decrement
        slope += now.objective - point.loss - penalty.value(best, alpha)
        line = loss.line(point, best - point.coef)

        def point_at(length: float) -> Iterate:
            trial: Iterate = line(length)
            if length == 1:  # A sum would round the coefficients that are at a bound.
                trial.coef = best
            return trial

        def gain_at(trial: Iterate) -> float:
            return now.objective - self._check.objective(trial, alpha)

        step = line_search(point_at, gain_at, slope, now.rounding)
        if step is None:
            step = Step(self._point, length=0.0, gain=0.0)
        elif step.point.predictor_change > FAR_CHANGE:
            self._was_diverging = self._check.is_diverging_step(step)
        self._point = step.point
        self._adapt_next_model(step, now)
        return step.gain

    def _adapt_next_model(self, step: Step, before: Optimality) -> None:
        """Damp after a short step, as Levenberg and Marquardt do. Add a ridge after a failure."""
        is_short = step.length < 1
        has_no_gain = step.gain <= before.rounding
        if is_short:
            self._model_solver.forget_hessian()
        self._damping *= 5.0 if is_short else 0.1
        if 0 < step.length < SHORT_STEP:
            self._damping = max(self._damping, step.gain / step.length)
        if self._damping < LEAST_DAMPING * step.gain or has_no_gain:
            self._damping = 0.0
        if is_short and has_no_gain and not self._check.may_be_rounding(before):
            self._ridge = min(max(100 * self._ridge, LEAST_RIDGE), 1.0)
        elif self._ridge > LEAST_RIDGE:
            self._ridge /= 3
        else:
            self._ridge = 0.0

    def _forcing(self, alpha: float, now: Optimality, is_far: bool, n_steps: int) -> float:
        # At an alpha of zero no duality gap measures what is left, so each model is solved closely.
        if not alpha or n_steps > MAX_LOOSE_STEPS:
            return min(max(now.violation / self._check.unit, EXACT_FORCING), TIGHT_FORCING)
        if is_far and not self._model_solver.is_smooth:
            return LOOSE_FORCING
        return min(max(0.3 / now.distance, TIGHT_FORCING), LOOSE_FORCING)

    def _may_polish(self) -> bool:
        spare = self._polish_work - USUAL_POLISH_STEPS * self._loss.step_work
        return spare > 0 and self._model_solver.exact_work(self._point) <= spare

    def _polish(self, alpha: float, now: Optimality) -> Optimality:
        """Make a converged solution exact."""
        self._model_solver.forget_hessian()
        self._loss.use_all_rows()
        for _ in range(MAX_POLISH_STEPS):
            point = self._point
            before = now
            gain = self._take_step(alpha, before, EXACT_FORCING)
            now = self._check.optimality(self._point, alpha, gain)
            if now.violation >= before.violation:
                self._point = point
                return before
            if now.violation <= now.noise or now.violation > before.violation / 2:
                break
        return now

    def _checked_for_separation(self, outcome: Outcome) -> Outcome:
        """Steps may shrink, or run out, before they show that there is no minimum."""
        if self._separation.finds_separation(self._point, is_diverging=outcome.gap == np.inf):
            return outcome._replace(status=Status.OUT_OF_SWEEPS, gap=np.inf)
        return outcome

    def _follow_trend(self, alpha: float) -> None:
        """Extrapolate the last two solutions in log(alpha), but not through zero or a bound."""
        if len(self._last_solved) < 2 or not 0 < alpha < self._last_solved[1].alpha:
            return
        old, new = self._last_solved
        share = min(np.log(new.alpha / alpha) / np.log(old.alpha / new.alpha), 2.0)
        coef = new.coef + share * (new.coef - old.coef)
        if not self._model_solver.is_smooth:
            coef[coef * new.coef <= 0] = 0.0
            coef = self._within_bounds(coef)
        intercept = new.intercept + share * (new.intercept - old.intercept)
        self._move_if_better(self._loss.at(coef, intercept), alpha)

    def _with_fitted_intercepts(self, point: Iterate) -> Iterate:
        for _ in range(MAX_INTERCEPT_STEPS):
            if not self._loss.intercept_step(point).violation > self._check.tol * self._check.unit:
                break
            trials = map(self._loss.line(point, np.zeros(point.coef.shape)), (1.0, 0.2, 0.02))
            point = next((trial for trial in trials if trial.loss <= point.loss), point)
        return point

    def _move_if_better(self, trial: Iterate, alpha: float) -> None:
        if self._check.objective(trial, alpha) < self._check.objective(self._point, alpha):
            self._point = trial

    def _within_bounds(self, coef: Floats) -> Floats:
        table = self._check.penalty.table
        return np.ascontiguousarray(np.minimum(np.maximum(coef, table[:, 2]), table[:, 3]))

    def _went_far(self) -> bool:
        return self._point.predictor_change > FAR_CHANGE

    def _residuals(self) -> Floats:
        assert isinstance(self._loss, LossOnRows)
        assert isinstance(self._point, RowIterate)
        return self._loss.residuals(self._point)
