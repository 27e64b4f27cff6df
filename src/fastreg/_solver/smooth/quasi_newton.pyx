"""L-BFGS (Liu and Nocedal, 1989) on a preconditioner, which is Newton's method where that is cheap.

Passes are in float32 where that is quicker, but only one in float64 can end them. With g the
gradient, the duality gap is sum(g^2 / ridge) / 2.
"""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, fabs, log, sqrt

from fastreg._native.dispatch cimport kernels
from fastreg._native.runtime cimport Meter, spend
from fastreg._solver.batch cimport CONVERGED, OUT_OF_SWEEPS, STALLED, Outcome
from fastreg._solver.backtracking cimport shortened
from fastreg._solver.smooth.history cimport History
from fastreg._solver.smooth.objective cimport SmoothObjective
from fastreg._solver.smooth.schedule cimport Preconditioning
from fastreg._solver.smooth.solves cimport subtract_mean_over_classes
from fastreg._solver.subproblem.certificate cimport OBJECTIVE_SHARE

import numpy as np

# The history has at least this many steps. With more, it holds at most the second number of
# values, and reading it costs no more than a pass.
SHORTEST_HISTORY = 4
LARGEST_HISTORY = 2**23
# After this many passes at one alpha, Newton's method takes over.
MOST_PASSES = 1500
# A preconditioner fits poorly if a step on it must be shortened to this share.
cdef double POOR_SCALE = 0.25
# Progress is measured against the objective, but against no less than this share of the null one.
cdef double LEAST_OBJECTIVE = 0.1
# Float32 cannot resolve a gain below this share of the objective.
cdef double FLOAT32_GAIN = 1e-11
# A copy in float32 is made only while the decrement is still this many times too large.
cdef double FAR_OFF = 300.0
# Polishing ends at a decrement of this share of the objective.
cdef double POLISHED_DECREMENT = 1e-23

cdef enum:
    # So many passes with one preconditioner count as the first iteration, as a Newton step's would.
    # Each later one has a pass more, since Newton steps too grow dearer on a hard problem.
    PASSES_PER_ITERATION = 10
    PASSES_BEFORE_COPY = 6
    USUAL_POLISH_STEPS = 40
    MOST_TRIALS = 20
    MOST_INTERCEPT_STEPS = 5


cdef class QuasiNewton:
    """Minimises a smooth objective at one alpha after another.

    `null` has the parameters of the best model without coefficients.
    """

    cdef readonly object parameters
    cdef readonly Py_ssize_t n_passes
    cdef SmoothObjective objective
    cdef Preconditioning preconditioning
    cdef History history
    cdef Meter meter
    cdef double tol, largest_gradient, polish_work
    cdef Py_ssize_t size
    cdef double[:, ::1] vectors
    cdef double* x
    cdef double* gradient
    cdef double* preconditioned
    cdef double* direction
    cdef double value, null_value
    cdef bint in_float32  # Whether the next pass multiplies in float32.
    cdef bint is_evaluated  # Whether the value and the gradient are those of the parameters.
    cdef const double[::1] means, scales
    cdef list solved  # The last two alphas, with their solutions.

    def __init__(self, SmoothObjective objective, null, accuracy):
        self.objective = objective
        self.tol, residual_scale, self.polish_work = accuracy
        self.largest_gradient = self.tol * residual_scale * objective.rows.n_rows
        self.size = objective.size
        self.vectors = np.empty((4, self.size))
        self.x = &self.vectors[0, 0]
        self.gradient = &self.vectors[1, 0]
        self.preconditioned = &self.vectors[2, 0]
        self.direction = &self.vectors[3, 0]
        self.parameters = self.vectors.base[0].reshape(null.shape)
        self.parameters[...] = null
        self.null_value = -1.0
        self.means = objective.rows.means
        self.scales = objective.rows.scales
        self.solved = []
        self.preconditioning = Preconditioning(objective)
        affordable = min(LARGEST_HISTORY / 2, objective.iteration_cost() / 4) // self.size
        self.history = History(max(int(affordable), SHORTEST_HISTORY), self.size)

    def minimise(self, double alpha, unit_ridge, Py_ssize_t max_iter, guess=None, is_last=True):
        """Solve with the L2 terms `alpha * unit_ridge`, and leave the solution in `parameters`.

        It starts from the best of the guess, the last solution, and the trend of the last two.
        """
        cdef Py_ssize_t most_passes = MOST_PASSES
        cdef Outcome outcome
        self.set_ridge(alpha * unit_ridge)
        if guess is not None:
            self.try_start(guess, True)
        elif len(self.solved) == 2:
            (earlier_alpha, earlier), (last_alpha, last) = self.solved
            if earlier_alpha > last_alpha > alpha:
                share = min(log(last_alpha / alpha) / log(earlier_alpha / last_alpha), 1.0)
                self.try_start(last + share * (last - earlier), False)
        try:
            with np.errstate(all="ignore"):
                if self.preconditioning.is_due(self.n_passes, 1):
                    self.preconditioning.rebuild(self.parameters, self.n_passes)
                else:
                    self.preconditioning.follow_ridge()
                with nogil:
                    outcome = self.descend(max_iter, most_passes)
        except np.linalg.LinAlgError:
            return STALLED, INFINITY, 0
        if not is_last:
            self.solved = [*self.solved[-1:], (alpha, self.parameters.copy())]
        return outcome.status, outcome.gap, outcome.n_steps

    def certify(self, double alpha, unit_ridge, solution):
        """Move to a solution that was found elsewhere, and return its gap if that is within tol."""
        cdef double gap
        self.objective.set_ridge(alpha * unit_ridge)
        if self.null_value < 0:
            self.set_ridge(alpha * unit_ridge)
        self.move_to(solution)
        self.in_float32 = False
        with nogil:
            self.evaluate()
            gap = self.gap_if_converged(0.0, 0.0)
        return gap if gap < INFINITY else None

    def move_to(self, parameters):
        self.parameters[...] = parameters
        self.is_evaluated = False

    cdef set_ridge(self, const double[::1] ridge):
        """Change the penalty, and bring the value and the gradient up to date."""
        cdef SmoothObjective objective = self.objective
        self.in_float32 = objective.rows.prefers_float32
        if self.is_evaluated:
            self.value += objective.add_penalty(
                self.x, &objective.ridge_values[0], -1.0, self.gradient
            )
            self.value += objective.add_penalty(self.x, &ridge[0], 1.0, self.gradient)
        objective.set_ridge(ridge.base)
        if not self.is_evaluated:
            with nogil:
                self.evaluate()
        if self.null_value < 0:
            self.null_value = self.value

    cdef try_start(self, start, bint lacks_intercepts):
        """Move to these parameters, unless they are worse than the present ones."""
        cdef double present = self.value
        kept = self.parameters.copy()
        self.parameters[...] = start
        with nogil:
            self.evaluate()
        if lacks_intercepts:
            self.fit_intercepts()
        if not self.value < present:
            self.parameters[...] = kept
            with nogil:
                self.evaluate()

    cdef fit_intercepts(self):
        """Take Newton steps in the intercepts alone, each with its own class's curvature."""
        cdef SmoothObjective objective = self.objective
        cdef Py_ssize_t last = objective.width - 1
        cdef double before
        slopes = self.vectors.base[1].reshape(objective.n_classes, -1)[:, last]
        intercepts = self.parameters[:, last]
        for _ in range(MOST_INTERCEPT_STEPS):
            if not (np.abs(slopes).max() > self.largest_gradient and self.value < INFINITY):
                return
            curvatures = objective.total_curvature
            if objective.n_classes > 1:
                curvatures = 2 * objective.class_moments(self.parameters, False)[0][:, last]
            before = self.value
            kept = intercepts.copy()
            with np.errstate(all="ignore"):
                intercepts -= slopes / curvatures
            self.evaluate()
            if not self.value < before:
                intercepts[:] = kept
                self.evaluate()
                return

    cdef int evaluate(self) except -1 nogil:
        self.is_evaluated = False
        self.value = self.objective.evaluate(self.x, self.gradient, self.in_float32)
        self.is_evaluated = True
        self.n_passes += 1
        return spend(&self.meter, self.objective.iteration_cost())

    cdef Outcome descend(self, Py_ssize_t max_iter, Py_ssize_t most_passes) except * nogil:
        cdef Py_ssize_t first_pass = self.n_passes, n_uncounted = 0
        cdef Outcome outcome = Outcome(STALLED, INFINITY, 0.0, 0)
        cdef double gain = INFINITY, decrement, gap, length, before
        cdef bint may_use_float32 = True, may_polish = True, is_fresh = True
        self.history.clear()
        self.precondition()
        while self.n_passes - first_pass < most_passes:
            decrement = self.find_direction()
            gap = self.gap_if_converged(decrement, gain)
            if gap < INFINITY and not self.in_float32:
                outcome.gap = self.polish(gap, decrement) if may_polish else gap
                if outcome.gap < INFINITY:
                    outcome.status = CONVERGED
                    break
                may_polish = False
                continue
            if may_use_float32 and self.repays_copy(decrement):
                with gil:
                    self.objective.rows.switch_to_float32()
                self.in_float32 = True
            length = 0.0
            before = self.value
            if not self.in_float32 or (gap == INFINITY and decrement > FLOAT32_GAIN * self.value):
                if is_fresh or n_uncounted >= PASSES_PER_ITERATION + outcome.n_steps - 1:
                    if outcome.n_steps == max_iter:
                        outcome.status = OUT_OF_SWEEPS
                        break
                    outcome.n_steps += 1
                    n_uncounted = 0
                    is_fresh = False
                n_uncounted += 1
                length = self.line_search(decrement)
            if not length:
                if not self.in_float32:
                    break
                self.in_float32 = may_use_float32 = False
                self.evaluate()
                self.precondition()
                continue
            gain = before - self.value
            is_fresh = self.follow_step(length, decrement, self.n_passes - first_pass)
        return outcome

    cdef int follow_step(self, double length, double decrement, Py_ssize_t age) except -1 nogil:
        """Rebuild the preconditioner if that is due, and else remember the step. Return which."""
        if not self.preconditioning.is_due(self.n_passes, age):
            self.remember(length, decrement)
            return False
        with gil:
            self.preconditioning.rebuild(self.parameters, self.n_passes)
        self.history.clear()
        self.precondition()
        return True

    cdef bint repays_copy(self, double decrement) noexcept nogil:
        return (
            self.objective.rows.may_copy
            and self.n_passes >= PASSES_BEFORE_COPY
            and decrement > FAR_OFF * self.allowed_gain()
        )

    cdef int precondition(self) except -1 nogil:
        """Take note of a gradient that no step has led to."""
        self.preconditioning.solver.solve(self.gradient, self.preconditioned)
        return self.history.set_gradient(self.gradient, self.preconditioned)

    cdef int remember(self, double length, double decrement) except -1 nogil:
        """Add the step that was just taken to the history."""
        cdef double slope = kernels.dot(self.size, self.gradient, self.direction)
        self.history.record_step(self.direction, -length)
        self.preconditioned, self.direction = self.direction, self.preconditioned
        self.preconditioning.solver.solve(self.gradient, self.preconditioned)
        return self.history.add(
            self.gradient, self.preconditioned, self.direction, length * (decrement - slope)
        )

    cdef double find_direction(self) except? -1 nogil:
        """Write the direction, and return its product with the gradient: Newton's decrement."""
        self.history.write_direction(self.preconditioned, self.direction)
        # Nothing later would undo what the history's rounding adds to all classes alike.
        subtract_mean_over_classes(self.direction, self.objective.n_classes, self.objective.width)
        return kernels.dot(self.size, self.gradient, self.direction)

    cdef double line_search(self, double decrement) except -1 nogil:
        """Backtrack along minus the direction, and return the length, which is 0 after a failure.

        Where values are only rounding, slopes decide.
        """
        if not 0 < decrement < INFINITY:
            return 0.0
        cdef double epsilon = FLT_EPSILON if self.in_float32 else DBL_EPSILON
        cdef double rounding = 30 * epsilon * (self.null_value or self.value)
        cdef double before = self.value, length = 1.0, moved = 0.0, gain
        for _ in range(MOST_TRIALS):
            kernels.axpy(self.size, moved - length, self.direction, self.x)
            moved = length
            self.evaluate()
            gain = before - self.value
            if gain >= 1e-3 * length * decrement + rounding:
                return length
            if gain >= -rounding:
                if kernels.dot(self.size, self.gradient, self.direction) >= -0.9 * decrement:
                    return length
            length = shortened(length, decrement, gain)
            if length <= POOR_SCALE:
                self.preconditioning.note_poor_fit()
        kernels.axpy(self.size, moved, self.direction, self.x)
        self.evaluate()
        return 0.0

    cdef double allowed_gain(self) noexcept nogil:
        return self.tol * sqrt(self.tol) * max(self.value, LEAST_OBJECTIVE * self.null_value)

    cdef double gap_if_converged(self, double decrement, double gain) noexcept nogil:
        """Return the gap if it, the gradient and the progress are within tol, and else infinity."""
        cdef double allowed_gap = self.tol * min(2 * self.null_value, OBJECTIVE_SHARE * self.value)
        cdef double allowed_gain = self.allowed_gain(), violation
        if not decrement <= 2 * allowed_gain:
            return INFINITY
        cdef double gap = self.measure_gap(&violation)
        cdef bint is_settled = min(gap, max(gain, decrement)) <= allowed_gain
        cdef bint is_optimal = gap <= allowed_gap and violation <= self.largest_gradient
        return gap if is_optimal and is_settled else INFINITY

    cdef double measure_gap(self, double* violation) noexcept nogil:
        """Return the duality gap, and write the largest gradient of a standardised column."""
        cdef Py_ssize_t last = self.objective.width - 1, n_classes = self.objective.n_classes
        cdef Py_ssize_t n_fixed = self.objective.fixed_places.shape[0], n_passed, k, j
        cdef double gap = 0.0, largest = 0.0, of_intercept, centred
        cdef const double* line
        for k in range(n_classes):
            line = self.gradient + k * (last + 1)
            of_intercept = line[last]
            if of_intercept:
                gap += of_intercept * of_intercept * n_classes / self.objective.total_curvature
            largest = max(largest, fabs(of_intercept))
            n_passed = 0
            for j in range(last):
                if n_passed < n_fixed and j == self.objective.fixed_places[n_passed]:
                    n_passed += 1
                    continue
                centred = fabs(line[j] - self.means[j] * of_intercept)
                gap += centred * centred / (2 * self.objective.ridge_values[j])
                if centred > largest * self.scales[j]:
                    largest = centred / self.scales[j]
        violation[0] = largest
        return gap

    cdef double polish(self, double gap, double decrement) except? -1 nogil:
        """Take a small problem on to its exact solution, and return `gap_if_converged` there."""
        cdef Py_ssize_t n_steps = 0
        cdef double length
        cdef double affordable = self.polish_work / self.objective.iteration_cost()
        # Work that is too little to finish buys few digits, so it is spent only in part.
        while n_steps + 1 <= affordable * min(affordable / USUAL_POLISH_STEPS, 1.0):
            if decrement <= POLISHED_DECREMENT * self.value:
                break
            length = self.line_search(decrement)
            if not length:
                break
            self.follow_step(length, decrement, self.n_passes)
            decrement = self.find_direction()
            n_steps += 1
        return self.gap_if_converged(decrement, 0.0) if n_steps else gap
