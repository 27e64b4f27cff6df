"""Solves the problem on a working set: sweeps find the support, and a Newton step finishes.

A costly method is bought once the cheap one has cost as much, or is forecast to. `distance` is the
stopping rule.
"""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, log
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from fastreg._cd cimport Movement
from fastreg._solver.batch cimport CONVERGED, OUT_OF_SWEEPS, ROUGH, Batch
from fastreg._solver.subproblem.certificate cimport (
    OBJECTIVE_SHARE, PenaltySums, add_penalty_sums, certify, empty_sums, gap_by_rounding,
)
from fastreg._solver.subproblem.warm_start cimport AT_GUESS, BEFORE_STEP, ON_LINE
from fastreg._solver.newton.step cimport is_overfull
from fastreg._solver.stack cimport Stack

import numpy as np

from fastreg._native import cost

# A step whose factor is only a preconditioner is solved to this share of tol.
cdef double STEP_ACCURACY = 0.2
cdef double FOLLOW_UP_SWEEPS = 12.0  # Once a factor exists, a step is worth this many sweeps.
cdef double NEWTON_STEPS = 4.0  # Polishing several tasks takes this many Newton steps.
# Where an exact step costs too much, this share of `polish_work` goes into sweeps.
cdef double SWEEP_SHARE = 0.1
# A step of more work than this is not repeated for violators within tol.
cdef double SMALL_STEP = 1e6
# After a step that failed at this many times its expected work, sweeps get another turn.
cdef double OVERRUN = 4.0
cdef double NOISIEST = 1e-12  # A gradient larger than this is never put down to rounding.
# The rounding of float32 columns may take up this share of the gap that `tol` allows.
cdef double ROUNDING_SHARE = 0.4
LEAST_ROUNDED_TOL = 1e-5  # Under this tol, that rounding would nearly always take more.

cdef enum:
    FIRST_REVIEW = 8  # The rate of progress is first measured after this many sweeps.
    LATE_REVIEW = 64  # From this many, that rate is trusted to say that the sweeps will run out.
    # Each of the last so many sweeps is followed by an exact step, whatever the estimates say.
    LAST_SWEEPS = 100
    MANY_SLOTS = 10000  # From this many slots, sweeps go in the order of memory.
    MOST_POLISHES = 8  # A converged solution gets at most this many exact steps.
    SWEEPS_PER_DEAR_STEP = 25  # A costly step that fails counts as up to this many sweeps.
    SHUFFLE_INTERVAL = 12  # One random order lasts this many sweeps, as extrapolation needs it to.
    POLISH_SWEEPS = 100  # Polishing by sweeps takes at most this many.
    CORRECTED_SWEEPS = 15  # With ridge corrections, an alpha usually takes this many sweeps.
    CORRECTED_ALPHAS = 10  # After this many alphas with them, sweeps are tried alone again.


cdef class CoordinateDescent:
    """`polish_work` is the work that may go into polishing each solution beyond `tol`.

    With a `seed`, sweeps visit the features in random order.
    """

    def __init__(self, working, tol, polish_work, seed):
        self.working = working
        self.tol = tol
        self.polish_work = polish_work
        self.step = CheapestStep(working)
        self.extrapolation = AndersonExtrapolation(working)
        self.correction = RidgeCorrection(working)
        self.choice = MethodChoice(working, polish_work)
        self.warm_start = WarmStart(working, self.choice)
        self.random_state = 0 if seed is None else 2 * seed + 1
        self.dear_step = cost.DEAR_STEP
        self.may_round = (
            tol >= LEAST_ROUNDED_TOL and polish_work > 0 and self.working.columns is not None
        )

    @property
    def needs_all_features(self):
        return False

    def start_from(self, coef, alpha):
        self.working.try_start(coef, alpha)

    def counts(self):
        return {
            "sweeps": self.total_sweeps,
            "extrapolations": self.extrapolation.n_jumps,
            "ridge corrections": self.correction.n_taken,
            "rounded panels": int(self.working.rounding() > 0),
            **self.step.counts(),
        }

    def admit(self, slots, features):
        if self.may_round and len(slots):
            self.round_if_large(max(self.working.at.size, slots.max() + 1))
        self.working.admit(slots, features)
        self.step.resize(slots)
        self.warm_start.resize(slots)
        # Beyond the cache, the order of the slots is the order of memory.
        features = self.working.features
        is_small = self.step.is_separable and len(features) < MANY_SLOTS
        self.order = features.argsort() if is_small else np.arange(len(features), dtype=np.intp)
        self.entering = np.empty(self.working.at.size, np.intp)
        self.shuffle()

    cdef round_if_large(self, Py_ssize_t size):
        """Go to float32 columns once they outgrow the cache, and are too many to be polished."""
        columns = self.working.columns
        if (
            self.working.panel is columns and not self.step.n_negligible
            and size * columns.n_samples > cost.FEWEST_ROUNDED
            and columns.product_work * size * size / 2 > self.polish_work
        ):
            self.may_round = False
            if columns.round_columns():
                self.step.forget()

    cdef int restore_if_coarse(self) except -1 nogil:
        """Go back to float64 columns if their rounding matters. Return whether it did."""
        if not self.working.rounding():
            return False
        cdef double objective = self.working.objective()
        cdef double gap = self.working.rounding() * gap_by_rounding(self.working, objective)
        if gap <= ROUNDING_SHARE * self.allowed_gap(objective):
            return False
        self.forget_columns()
        with gil:
            self.working.columns.restore_columns(self.working.features)
        self.working.restart()
        self.extrapolation.reset()
        self.is_exact = False
        return True

    cdef double allowed_gap(self, double objective) noexcept nogil:
        return self.tol * min(1.0, OBJECTIVE_SHARE * objective)

    def solve(self, Batch batch, double rough_change, double rough_work):
        """Fill in the batch, one alpha after another.

        A solve may end ROUGH once it has done `rough_work` and no sweep moves anything by more
        than `rough_change`.
        """
        cdef Py_ssize_t n_residuals = 0, i
        with nogil:
            for i in range(batch.size):
                self.solve_one(batch, i, rough_change, rough_work)
                if batch.residuals.shape[2] and n_residuals == i and (
                    self.working.panel is self.working.columns
                ):
                    self.working.columns.copy_residual(&batch.residuals[i, 0, 0])
                    n_residuals += 1
                if self.working.n_support > batch.largest_support:
                    with gil:
                        batch.shorten(i + 1)
                    break
        # A Gram matrix keeps no residuals.
        if batch.residuals.shape[2] and n_residuals < batch.size:
            slots, coefs = batch.packed(n_residuals, batch.size)
            self.working.columns.write_residuals(slots, coefs, batch.residuals[n_residuals:])

    def solve_each(self, Stack stack):
        """Solve the problems of a stack, each with a fresh factor."""
        cdef double noise_level = self.working.noise_level
        cdef Py_ssize_t i
        with nogil:
            while stack.load_next(self.working):
                self.step.forget()
                self.credit = 0.0
                self.choice.trusts_line = True
                self.working.noise_level = noise_level
                for i in range(stack.batch.size):
                    stack.anticipate(self.working, i)
                    self.solve_one(stack.batch, i, 0.0, 0.0)
                stack.store()

    cdef int reduce_violation(
        self, double share, double least_l1, Py_ssize_t max_sweeps
    ) except -1 nogil:
        """Descend at an alpha of one, until only this share of the KKT violation is left.

        The gradient must be up to date, as it is after `match_gradient`.
        """
        cdef double started = self.working.meter.total
        cdef PenaltySums sums = empty_sums()
        self.sweeps_left = &max_sweeps
        self.is_exact = self.has_stepped = self.has_jumped = False
        self.working.set_alpha(1.0)
        self.working.update_support()
        add_penalty_sums(
            self.working.penalty, &self.working.at, &self.working.gradient[0, 0],
            &self.working.norms[0], &sums, NULL,
        )
        self.goal = max(share * sums.violation, DBL_MIN)
        self.tol = self.goal / max(least_l1, sums.violation, self.goal)
        if self.is_stepping():
            self.take_step()
        if self.descend(0.0, 0.0) == CONVERGED:
            self.compare_methods(self.working.meter.total - started)
        return 0

    cdef int forget_columns(self) except -1 nogil:
        """Drop every product of the columns, which are about to change."""
        self.step.forget()
        self.warm_start.line.forget_state()
        self.credit = 0.0
        return self.working.forget_gram()

    cdef int solve_one(
        self, Batch batch, Py_ssize_t i, double rough_change, double rough_work
    ) except -1 nogil:
        cdef size_t n_bytes = 8 * self.working.at.n_tasks * self.working.at.size
        cdef double started = self.working.meter.total
        self.has_stepped = False
        self.sweeps_left = &batch.sweeps_left[i]
        self.working.set_alpha(batch.alphas[i])
        self.begin(batch, i)
        batch.statuses[i] = self.descend(rough_change, rough_work)
        if batch.statuses[i] == CONVERGED and batch.start + i > 0:
            self.compare_methods(self.working.meter.total - started)
        batch.gaps[i] = self.certificate.gap
        batch.noises[i] = min(self.working.at.noise, self.working.residual_noise)
        memcpy(&batch.coefs[i, 0, 0], self.working.at.coef, n_bytes)
        return 0

    cdef bint is_stepping(self) noexcept nogil:
        return self.choice.prefers_steps and self.step.is_ready()

    cdef void compare_methods(self, double work) noexcept nogil:
        """Decide how to take the next alpha, given the work that this one took."""
        if not (self.has_stepped and self.choice.prefers_steps):
            self.choice.note_sweeps(self.n_sweeps, self.has_stepped)
            # Only what sweeps cost beyond steps counts towards bringing the factor up to date.
            self.credit = max(self.credit - self.choice.work_by_steps(), 0.0)
        elif self.n_sweeps < FIRST_REVIEW and self.step.is_ready():
            self.choice.note_steps(work)

    cdef int begin(self, Batch batch, Py_ssize_t i) except -1 nogil:
        """Go to the warm start of this alpha, and take the Newton step that it may ask for."""
        self.is_exact = False
        cdef int start = self.warm_start.move(
            batch, i, self.is_stepping(), self.n_sweeps > 0, &self.order[0]
        )
        cdef double started = self.working.meter.total
        if start == BEFORE_STEP:
            self.take_step()
            if self.warm_start.n_entrants:
                self.warm_start.review_entrants(
                    (self.working.meter.total - started) / self.step.work()
                )
        elif start != AT_GUESS and not self.step.is_separable:
            self.credit = 0.0  # Newton's step leaves nothing for the next alpha to use.
        if start == ON_LINE:
            self.has_jumped = True
        return 0

    cdef int descend(self, double rough_change, double rough_work) except -1 nogil:
        cdef double rough_from = self.working.meter.total + rough_work
        cdef bint may_move = self.sweeps_left[0] > 0 and not self.goal, is_follow_up
        cdef bint should_certify = self.is_exact or not self.goal
        cdef Movement movement
        self.reset()
        while True:
            if should_certify or self.n_sweeps == self.next_review or not self.sweeps_left[0]:
                if self.is_finished(may_move):
                    return CONVERGED
                if not self.sweeps_left[0]:
                    return CONVERGED if self.distance() <= 1.0 else OUT_OF_SWEEPS
                self.review()
            is_follow_up = self.is_exact
            self.sweep_once(&movement, not is_follow_up)
            self.n_sweeps += 1
            self.sweeps_left[0] -= 1
            if movement.largest < rough_change and self.working.meter.total >= rough_from:
                if not is_overfull(self.working):
                    return ROUGH
            should_certify = self.accelerate(movement, is_follow_up)

    cdef int reset(self) except -1 nogil:
        self.n_sweeps = self.n_polishes = 0
        self.is_slow = False
        self.next_review = FIRST_REVIEW
        self.reviewed_distance = INFINITY
        self.certify_below = self.last_movement = INFINITY
        self.n_corrected = max(self.n_corrected - 1, 0)
        self.correction.is_stale = True
        self.extrapolation.reset()
        self.restore_if_coarse()
        return self.step.examine()

    cdef int is_finished(self, bint may_move) except -1 nogil:
        """Certify, and polish a converged solution for as long as that is cheap."""
        while True:
            if self.has_jumped:
                self.working.restart()
                self.has_jumped = False
            self.restore_if_coarse()
            certify(self.working, &self.certificate, &self.entering[0])
            if not self.distance() <= 1.0:
                return False
            if not may_move or self.n_polishes == MOST_POLISHES:
                return True
            if self.needs_exact_step():
                if self.is_exact:  # A sweep must first let the violators in.
                    return False
                self.n_polishes += 1
                self.take_step()
            elif self.n_polishes or not self.polish_by_sweeps():
                return True
            else:
                self.n_polishes = MOST_POLISHES

    cdef int accelerate(self, Movement movement, bint is_follow_up) except -1 nogil:
        """After a sweep, take a Newton step or extrapolate. Return whether to certify."""
        if self.n_sweeps >= FIRST_REVIEW and self.sweeps_left[0] < LAST_SWEEPS:
            self.is_slow = True
        if self.sweeps_left[0] and self.step_pays(is_follow_up):
            self.take_step()
            return True
        if movement.largest <= min(self.converged_move(), self.certify_below):
            return True
        if self.n_sweeps != self.next_review and self.sweeps_left[0]:
            if self.extrapolation.jump():
                self.has_jumped = True
        if self.random_state and self.n_sweeps % SHUFFLE_INTERVAL == 0:
            self.shuffle()
            self.extrapolation.reset()
        return False

    cdef int sweep_once(self, Movement* movement, bint is_remembered) except -1 nogil:
        # After an exact step the support has nowhere to go, and only newcomers need a visit.
        cdef bint only_entering = self.is_exact and self.certificate.n_entering
        cdef Py_ssize_t count = (
            self.certificate.n_entering if only_entering else self.working.at.size
        )
        cdef double before = self.working.meter.total
        self.working.choose_panel()
        if is_remembered:
            self.extrapolation.before_sweep()
        self.working.penalty.sweep_slots(
            self.working.panel, self.working.at,
            &self.entering[0] if only_entering else &self.order[0], count, movement,
            &self.working.meter,
        )
        if self.n_corrected and self.n_sweeps and not self.is_slow:
            self.correction.take()
        if is_remembered:
            self.extrapolation.after_sweep()
        self.last_movement = movement.largest
        self.working.residual_noise = INFINITY
        self.working.record_use(count, movement.n_changed, 0)
        self.working.update_support()
        self.credit += self.working.meter.total - before
        self.total_sweeps += 1
        self.is_exact = False
        return 0

    cdef int take_step(self) except -1 nogil:
        if self.has_jumped:
            self.working.restart()
        cdef double started = self.working.meter.total
        self.is_exact = self.step.take(STEP_ACCURACY * self.tol)
        cdef double work = self.working.meter.total - started
        cdef int charge
        if not self.is_exact:
            charge = <int> (SWEEPS_PER_DEAR_STEP * min(work / self.dear_step, 1.0))
            self.sweeps_left[0] -= min(charge, self.sweeps_left[0])
        self.credit = 0.0
        self.has_stepped = True
        self.has_jumped = False
        if not self.step.is_separable:  # For several tasks, a step only begins the job.
            self.is_slow = True
        if not self.is_exact and work > OVERRUN * self.step.expected_work:
            self.is_slow = False
        self.extrapolation.reset()
        return 0

    cdef double converged_move(self) noexcept nogil:
        """Return the largest move of a sweep after which the solution may have converged."""
        return self.goal if self.goal else self.tol * self.working.largest

    cdef double distance(self) noexcept nogil:
        """Return how many times too large the gap or the next move is.

        At most 1 means converged.
        """
        if self.tol == 0.0:
            return INFINITY
        if self.certificate.violation <= self.working.at.noise:
            return 0.0
        if self.goal:
            return self.certificate.violation / self.goal
        return max(
            self.certificate.violation / self.working.largest / self.tol,
            self.certificate.gap / self.allowed_gap(self.certificate.objective),
        )

    cdef bint needs_exact_step(self) noexcept nogil:
        """Whether a converged solution should still be made exact."""
        if self.is_exact:
            return self.certificate.n_entering > 0 and (
                self.step.n_negligible or self.step.work() <= max(self.polish_work, SMALL_STEP)
            )
        if not self.working.n_support:
            return False
        cdef double work = self.step.work()
        # Only the step can certify features that have next to no penalty.
        if self.step.n_negligible:
            return work < INFINITY
        if not self.step.is_separable:
            return NEWTON_STEPS * work <= self.polish_work or (self.is_slow and work < INFINITY)
        return work <= self.polish_work or self.step_pays(False)

    cdef int polish_by_sweeps(self) except -1 nogil:
        """Spend a little on sweeps beyond `tol`, which are not counted. Return whether any fit."""
        cdef Py_ssize_t count = <Py_ssize_t> min(
            SWEEP_SHARE * self.polish_work / self.working.sweep_work(), <double> POLISH_SWEEPS
        )
        cdef Movement movement = Movement(0.0, 1)
        if self.is_exact or count < 2 or self.certificate.violation <= self.working.at.noise:
            return False
        self.has_jumped = True  # Even a jump that is rejected brings back an older residual.
        while count and movement.n_changed:
            self.extrapolation.jump()
            self.sweep_once(&movement, True)
            count -= 1
        return True

    cdef bint step_pays(self, bint is_follow_up) noexcept nogil:
        # A step is bought only once sweeps have cost as much, so it at most doubles the work.
        cdef double work = self.step.work() + self.choice.work_by_steps(), budget = self.credit
        if self.is_slow or is_follow_up:
            return work < INFINITY
        if self.is_stepping():
            budget += FOLLOW_UP_SWEEPS * self.working.sweep_work()
        return work <= budget

    cdef void review(self) noexcept nogil:
        """Learn from a failed certificate how noisy the gradient is, and how slow the sweeps."""
        if self.is_exact and not self.certificate.n_entering and self.tol > 0.0:
            self.working.noise_level = min(2 * self.working.noise_level, NOISIEST)
        # The gap falls about as the moves do. Aim a little short, but look again soon if it is far.
        self.certify_below = self.last_movement * min(max(1.1 / self.distance(), 0.03), 0.9)
        if self.n_sweeps != self.next_review:
            return
        cdef double before = self.reviewed_distance, now = self.distance()
        self.next_review = 2 * self.n_sweeps
        self.reviewed_distance = now
        if before == INFINITY:
            return
        # The rate of progress over the latter half of the sweeps so far gives the number to come.
        cdef double multiple = log(now) / log(before / now) / 2 if now < before else 8
        cdef double needed = multiple * self.n_sweeps
        cdef double by_steps = self.step.work() + self.choice.work_by_steps()
        cdef double sweep_work = self.working.sweep_work()
        self.correction.is_stale = True
        if self.n_corrected:
            sweep_work += self.correction.work()
        elif self.correction_pays(needed):
            self.n_corrected = CORRECTED_ALPHAS
            self.reviewed_distance = INFINITY
            self.extrapolation.reset()
            return
        cdef bint may_run_out = self.n_sweeps >= LATE_REVIEW and 2 * needed > self.sweeps_left[0]
        if may_run_out or needed * sweep_work > 2 * by_steps:
            self.is_slow = True

    cdef bint correction_pays(self, double n_sweeps) noexcept nogil:
        """Whether ridge corrections would beat both so many plain sweeps and Newton's steps."""
        if self.step.is_separable or self.step.n_negligible or self.is_slow:
            return False
        cdef double sweep_work = self.working.sweep_work()
        cdef double work = self.correction.factor_work() + CORRECTED_SWEEPS * (
            sweep_work + self.correction.work()
        )
        # A first forecast is not trusted until the sweeps have cost half as much.
        if not self.correction.n_taken and self.n_sweeps * sweep_work < work / 2:
            return False
        return work < min(n_sweeps * sweep_work, NEWTON_STEPS * self.step.work())

    cdef void shuffle(self) noexcept nogil:
        """Draw a new random order of the features, if a seed was given."""
        cdef Py_ssize_t i, j
        if self.random_state:
            for i in range(self.order.shape[0] - 1, 0, -1):
                self.random_state ^= self.random_state << 13
                self.random_state ^= self.random_state >> 7
                self.random_state ^= self.random_state << 17
                j = self.random_state % <uint64_t> (i + 1)
                self.order[i], self.order[j] = self.order[j], self.order[i]
