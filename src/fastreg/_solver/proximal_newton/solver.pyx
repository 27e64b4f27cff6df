"""Solves a working set by proximal Newton steps with a line search (Lee, Sun and Saunders, 2014).

Each step minimises the penalty plus a quadratic model of the loss, but only as closely as progress
warrants (Dembo, Eisenstat and Steihaug, 1982).
"""

from libc.math cimport INFINITY
from libc.string cimport memcmp, memcpy

from fastreg._native.runtime cimport Meter, spend
from fastreg._solver.batch cimport CONVERGED, OUT_OF_SWEEPS, ROUGH, Batch, Outcome
from fastreg._solver.proximal_newton.continuation cimport Continuation
from fastreg._solver.proximal_newton.convergence cimport ConvergenceCheck, Optimality
from fastreg._solver.proximal_newton.line_search cimport FAR_CHANGE, LineSearch, Step
from fastreg._solver.proximal_newton.loss_on_rows cimport LossOnRows
from fastreg._solver.proximal_newton.model_solver cimport Model, ModelSolver
from fastreg._solver.proximal_newton.scaled_loss cimport Point, ScaledLoss
from fastreg._solver.proximal_newton.slot_penalty cimport SlotPenalty
from fastreg._solver.proximal_newton.trend cimport Trend
from fastreg._solver.working_set cimport WorkingSet

import numpy as np

# These forcing terms are the shares of the KKT violation that a step may leave.
cdef double LOOSE_FORCING = 0.25, TIGHT_FORCING = 0.05, EXACT_FORCING = 1e-8
# If a step leaves a larger share of the violation, its Hessian is out of date.
cdef double SLOW_RATE = 0.3
# While a predictor changes by less than this, its curvature hardly changes.
cdef double NEAR_CHANGE = 0.3
# While the working set is still growing, a solve is rough: it stops early. Here it may leave this
# many times the violation that it would for the squared loss, since the next model differs anyway.
cdef double ROUGHER = 10.0
# A step shorter than this share of the full one calls for damping.
cdef double SHORT_STEP = 0.4
# Damping ends once it is below this share of a step's gain.
cdef double LEAST_DAMPING = 1e-3
cdef double LEAST_RIDGE = 1e-10

cdef enum:
    MAX_LOOSE_STEPS = 15  # After this many steps, loose ones have proved too slow.
    # Making a solution exact usually takes the first number of steps, and at most the second.
    USUAL_POLISH_STEPS = 3
    MAX_POLISH_STEPS = 5
    MAX_INTERCEPT_STEPS = 5  # A warm start gets this many steps of the intercepts alone.


cdef class ProximalNewton:
    """`polish_work` is the work that may go into making each solution exact, beyond `tol`."""

    cdef readonly bint needs_all_features
    cdef WorkingSet working
    cdef ScaledLoss loss
    cdef ModelSolver model_solver
    cdef object separation
    cdef ConvergenceCheck check
    cdef LineSearch search
    cdef Continuation continuation
    cdef Trend trend
    cdef Meter meter
    cdef double[::1] best, intercept
    cdef double polish_work, damping, ridge
    cdef bint is_penalised
    cdef bint was_diverging  # This describes the last step that went far.
    cdef Py_ssize_t n_steps

    def __init__(
        self, WorkingSet working, ScaledLoss loss, ModelSolver model_solver, separation,
        double tol, double polish_work,
    ):
        self.needs_all_features = loss.entry_share == 0
        self.working = working
        self.loss = loss
        self.model_solver = model_solver
        self.separation = separation
        self.polish_work = polish_work
        self.check = ConvergenceCheck()
        self.search = LineSearch(loss, self.check)
        self.intercept = loss.null_intercept.astype(float)
        memcpy(self.search.point.intercept, &self.intercept[0], 8 * loss.n_classes)
        with nogil:
            loss.evaluate(self.search.point)
        self.check.begin(loss, self.search.point, tol, model_solver.is_smooth)
        self.continuation = Continuation(loss.may_interpolate and not model_solver.is_smooth)
        self.trend = Trend(loss.n_classes)
        cdef Py_ssize_t j
        for j in range(working.penalty.size):
            self.is_penalised |= working.penalty.terms[j].l1 > 0 or working.penalty.terms[j].l2 > 0

    def counts(self):
        return {"newton_steps": self.n_steps, "newton_work": int(min(self.work(), 1e18))}

    def admit(self, slots, features):
        cdef const Py_ssize_t[::1] places = slots
        cdef Py_ssize_t k, i, at
        cdef bint has_moved = False
        self.working.admit(slots, features)
        cdef Py_ssize_t size = self.working.at.size
        self.check.penalty = SlotPenalty(
            self.working.penalty, self.working.features, self.loss.n_classes
        )
        self.separation.follow(self.working.features, self.check.penalty.table)
        self.search.resize(size)
        self.best = np.empty(self.loss.n_classes * size)
        self.model_solver.follow(self.check.penalty, slots)
        self.trend.resize(size, slots, self.working.coef[:, slots])
        for k in range(self.loss.n_classes):
            for i in range(places.shape[0]):
                at = k * size + places[i]
                self.search.point.coef[at] = self.working.at.coef[at]
                has_moved |= self.working.at.coef[at] != 0.0
        if has_moved:  # Their bounds keep some of the new coefficients from zero.
            self.loss.evaluate(self.search.point)

    def start_from(self, coef, double alpha):
        """Move to these coefficients with intercepts that suit them, unless that is worse."""
        if not np.isfinite(coef).all():
            return
        table = self.check.penalty.table
        coef = np.minimum(np.maximum(coef, table[:, 2]), table[:, 3])
        if self.model_solver.is_smooth and len(coef) > 1:  # Its steps keep the sum over classes.
            coef -= coef.mean(axis=0)
        cdef const double[::1] start = coef.ravel()
        memcpy(self.search.trial.coef, &start[0], 8 * start.shape[0])
        memcpy(self.search.trial.intercept, self.search.point.intercept, 8 * self.loss.n_classes)
        with np.errstate(all="ignore"):  # A start from other data can be anywhere.
            with nogil:
                self.loss.evaluate(self.search.trial)
                if self.search.trial.loss < INFINITY:
                    self.fit_intercepts_of_trial()
                self.move_if_better(alpha)

    def solve(self, Batch batch, double rough_change, double rough_work):
        cdef Py_ssize_t i = 0
        batch.expect_intercepts()
        with nogil:
            while i < batch.size:
                self.solve_one(batch, i, ROUGHER * rough_change, rough_work)
                i += 1
        memcpy(self.working.at.coef, self.search.point.coef, 8 * self.best.shape[0])

    cdef int solve_one(
        self, Batch batch, Py_ssize_t i, double rough_violation, double rough_work
    ) except -1 nogil:
        cdef double alpha = batch.alphas[i] if self.is_penalised else 0.0
        cdef size_t n_bytes = 8 * self.best.shape[0]
        cdef Point* point = self.search.point
        cdef Py_ssize_t k
        if i >= batch.n_guesses:
            self.follow_trend(alpha)
        elif batch.n_guesses > 1 or memcmp(&batch.coefs[0, 0, 0], point.coef, n_bytes):
            memcpy(point.coef, &batch.coefs[i, 0, 0], n_bytes)
            memcpy(point.intercept, &batch.intercepts[i, 0], 8 * self.loss.n_classes)
            self.loss.evaluate(point)
        cdef Outcome outcome = self.minimise(
            alpha, batch.sweeps_left[i], rough_violation, rough_work
        )
        # Steps may shrink, or run out, before they show that there is no minimum.
        if not alpha and outcome.status != ROUGH and self.is_separated(outcome.gap == INFINITY):
            outcome.status = OUT_OF_SWEEPS
            outcome.gap = INFINITY
        point = self.search.point
        for k in range(self.loss.n_classes):
            self.intercept[k] = point.intercept[k]
            if outcome.status == CONVERGED:
                self.intercept[k] += self.loss.intercept_step(point).change[k]
        self.trend.add(alpha, point.coef, &self.intercept[0])
        if batch.residuals.shape[2]:
            memcpy(
                &batch.residuals[i, 0, 0], (<LossOnRows> self.loss).residuals_at(point),
                8 * batch.residuals.shape[1] * batch.residuals.shape[2],
            )
        return batch.record(i, point.coef, &self.intercept[0], outcome)

    cdef Outcome minimise(
        self, double alpha, Py_ssize_t max_steps, double rough_violation, double rough_work
    ) except * nogil:
        cdef double may_be_rough_from = self.work() + rough_work
        cdef double gain = INFINITY, previous_change = 0.0, stage, forcing
        cdef Py_ssize_t n_steps = 0, n_stalls = 0, n_slow_steps = 0
        cdef Optimality now = self.optimality(alpha, INFINITY), before
        cdef bint is_far = not self.trend.count or (rough_violation > 0 and self.went_far())
        cdef bint is_slow, is_near
        self.damping = 0.0
        while now.distance > 1:
            if not alpha and self.check.is_diverging(self.search.point, gain, previous_change):
                if self.is_separated(True):
                    return Outcome(OUT_OF_SWEEPS, INFINITY, now.noise, n_steps)
            if self.check.is_stuck(now, n_stalls):
                return Outcome(CONVERGED, now.gap, now.violation, n_steps)
            if n_steps == max_steps:
                return Outcome(OUT_OF_SWEEPS, now.gap, now.noise, n_steps)
            if n_steps and now.violation < rough_violation and self.work() >= may_be_rough_from:
                return Outcome(ROUGH, now.gap, now.noise, n_steps)

            stage = self.continuation.next_stage(
                alpha, self.search.point.gradient, self.check.penalty
            )
            if stage:
                self.take_step(stage, self.optimality(stage, INFINITY), TIGHT_FORCING)
                self.model_solver.forget_hessian()
                now = self.optimality(alpha, INFINITY)
                n_steps += 1
                continue

            before = now
            previous_change = self.search.point.predictor_change
            forcing = self.forcing(alpha, now, is_far, n_steps)
            gain = self.take_step(alpha, now, forcing).gain
            n_steps += 1
            now = self.optimality(alpha, gain)
            is_far = self.went_far()
            is_slow = now.violation > max(SLOW_RATE, 1.5 * forcing) * before.violation
            n_slow_steps = n_slow_steps + 1 if is_slow else 0
            if (is_slow or is_far) and now.distance > 1:
                self.model_solver.forget_hessian()
            is_near = self.search.point.predictor_change < NEAR_CHANGE
            if n_slow_steps > 1 and (is_near or self.damping):
                self.use_exact_hessians()
            if gain > now.rounding:
                n_stalls = 0
            elif now.violation > before.violation / 2:
                n_stalls += 1

        # Diverging steps may go so far that rounding hides the rest of the way.
        if not alpha and self.was_diverging and self.is_separated(True):
            return Outcome(OUT_OF_SWEEPS, INFINITY, now.noise, n_steps)
        if max_steps and not rough_violation and now.violation > now.noise and self.may_polish():
            now = self.polish(alpha, now)
        return Outcome(CONVERGED, now.gap, now.noise, n_steps)

    cdef Step take_step(self, double alpha, Optimality now, double forcing) except * nogil:
        cdef Point* point = self.search.point
        cdef Model model = Model(
            point, point.gradient, alpha, forcing, self.ridge, now.objective, now.noise
        )
        if self.damping:
            model.point = self.loss.damped(point, self.damping)
            self.loss.intercept_step(model.point)
        self.model_solver.minimise(&model, &self.best[0])
        self.n_steps += 1
        spend(&self.meter, min(self.loss.step_cost(), 1e15))
        cdef Step step = self.search.towards(model.point, &self.best[0], alpha, now)
        if step.length and self.went_far():
            self.was_diverging = self.check.is_diverging_step(
                self.search.point, step.length, step.gain
            )
        self.adapt_next_model(step, now)
        return step

    cdef void adapt_next_model(self, Step step, Optimality before) noexcept nogil:
        """Damp after a short step, as Levenberg and Marquardt do. Add a ridge after a failure."""
        cdef bint is_short = step.length < 1, has_no_gain = step.gain <= before.rounding
        if is_short:
            self.model_solver.forget_hessian()
        self.damping *= 5.0 if is_short else 0.1
        if 0 < step.length < SHORT_STEP:
            self.damping = max(self.damping, step.gain / step.length)
        if self.damping < LEAST_DAMPING * step.gain or has_no_gain:
            self.damping = 0.0
        if is_short and has_no_gain and not self.check.may_be_rounding(before):
            self.ridge = min(max(100 * self.ridge, LEAST_RIDGE), 1.0)
        elif self.ridge > LEAST_RIDGE:
            self.ridge /= 3
        else:
            self.ridge = 0.0

    cdef double forcing(
        self, double alpha, Optimality now, bint is_far, Py_ssize_t n_steps
    ) noexcept nogil:
        # At an alpha of zero no duality gap measures what is left, so each model is solved closely.
        if not alpha or n_steps > MAX_LOOSE_STEPS:
            return min(max(now.violation / self.check.unit, EXACT_FORCING), TIGHT_FORCING)
        if is_far and not self.model_solver.is_smooth:
            return LOOSE_FORCING
        return min(max(0.3 / now.distance, TIGHT_FORCING), LOOSE_FORCING)

    cdef int may_polish(self) except -1 nogil:
        cdef double spare = self.polish_work - USUAL_POLISH_STEPS * self.loss.step_cost()
        return spare > 0 and self.model_solver.exact_work(self.search.point) <= spare

    cdef Optimality polish(self, double alpha, Optimality now) except * nogil:
        """Make a converged solution exact."""
        cdef Optimality before
        cdef Step step
        self.model_solver.forget_hessian()
        self.use_exact_hessians()
        for _ in range(MAX_POLISH_STEPS):
            before = now
            step = self.take_step(alpha, before, EXACT_FORCING)
            now = self.optimality(alpha, step.gain)
            if now.violation >= before.violation:
                if step.length:
                    self.search.swap()
                return before
            if now.violation <= now.noise or now.violation > before.violation / 2:
                break
        return now

    cdef int follow_trend(self, double alpha) except -1 nogil:
        """Extrapolate the last two solutions, but not through zero or a bound."""
        cdef Point* trial = self.search.trial
        if not self.trend.write(alpha, not self.model_solver.is_smooth, trial):
            return 0
        self.check.penalty.clip_to_bounds(trial.coef)
        self.loss.evaluate(trial)
        self.move_if_better(alpha)
        return 0

    cdef int fit_intercepts_of_trial(self) except -1 nogil:
        cdef double largest = self.check.tol * self.check.unit, length
        cdef Point* start
        for _ in range(MAX_INTERCEPT_STEPS):
            start = self.search.trial
            if not self.loss.intercept_step(start).violation > largest:
                break
            self.search.begin(start, start.coef)
            length = 1.0
            while length > 0.01:
                self.search.write_point(start, start.coef, length, self.search.further)
                if self.search.further.loss <= start.loss:
                    self.search.trial = self.search.further
                    self.search.further = start
                    break
                length /= 7
        return 0

    cdef void move_if_better(self, double alpha) noexcept nogil:
        cdef double present = self.check.objective(self.search.point, alpha)
        if self.check.objective(self.search.trial, alpha) < present:
            self.search.swap()

    cdef inline Optimality optimality(self, double alpha, double gain) except * nogil:
        return self.check.optimality(self.search.point, alpha, gain)

    cdef inline bint went_far(self) noexcept nogil:
        return self.search.point.predictor_change > FAR_CHANGE

    cdef inline double work(self) noexcept nogil:
        return self.meter.total + self.model_solver.work

    cdef int is_separated(self, bint is_diverging) except -1 nogil:
        with gil:
            return self.separation.finds_separation(self.loss.view(self.search.point), is_diverging)

    cdef int use_exact_hessians(self) except -1 nogil:
        if self.loss.is_approximate:
            with gil:
                if self.loss.use_exact_hessians():
                    self.model_solver.drop_hessian()
        return 0
