"""L-BFGS (Liu and Nocedal, 1989) on a preconditioner, which is Newton's method where that is cheap.

It starts with the preconditioner that costs only a few passes, and buys a better one once the
iterations have cost as much. Steps are taken in float32 where that is quicker, but only an
evaluation in float64 can end them. With g the gradient, the duality gap is sum(g^2 / ridge) / 2.
"""

from enum import Enum
from typing import NamedTuple

import numpy as np

from fastreg._solver.proximal_newton.convergence import OBJECTIVE_SHARE
from fastreg._solver.smooth.feature_curvature import Diagonal, Full, LowRank
from fastreg._solver.smooth.history import History
from fastreg._solver.smooth.objective import Point, SmoothObjective
from fastreg._solver.smooth.preconditioners import ExactForClasses, Kronecker, Preconditioner
from fastreg._types import Floats

# The history has from the first to the second number of steps. Between those, it holds at most the
# third number of values, and reading it costs no more than a pass.
SHORTEST_HISTORY = 5
LONGEST_HISTORY = 20
LARGEST_HISTORY = 2**23
# So many passes with one preconditioner count as one iteration, as a Newton step's would.
PASSES_PER_ITERATION = 10
# After this many passes at one alpha, Newton's method takes over.
MOST_PASSES = 400
# The first preconditioner may cost the first number of passes. One that replaces a poor fit to the
# Hessian may cost the second.
FIRST_PRICE = 5.0
REMEDY_PRICE = 20.0
# A preconditioner fits poorly if a step on it must be shortened to this share.
POOR_SCALE = 0.25
# A preconditioner is rebuilt sooner once the curvature has fallen by this factor.
COLLAPSE = 5.0
# The change of the curvature is judged by about this many rows.
COMPARED_ROWS = 10_000
# An exact preconditioner that costs at most this many passes is rebuilt at every step.
NEWTON_PRICE = 2.0
# A preconditioner is out of date once this share of the rows' curvature has moved.
STALE_SHARE = 0.3
NEWTON_STALE_SHARE = 0.03
# Progress is measured against the objective, but against no less than this share of the null one.
LEAST_OBJECTIVE = 0.1
# Float32 cannot resolve a gain below this share of the objective.
FLOAT32_GAIN = 1e-11
# Polishing ends at a decrement of this share of the objective, with and without the exact Hessian.
EXACT_DECREMENT = 1e-23
POLISHED_DECREMENT = 1e-12
MOST_TRIALS = 20
MOST_INTERCEPT_STEPS = 5


class Status(Enum):
    CONVERGED = 0
    OUT_OF_ITERATIONS = 1
    STALLED = 2


class Outcome(NamedTuple):
    status: Status
    gap: float
    n_iter: int


class Accuracy(NamedTuple):
    tol: float
    residual_scale: float  # The root mean square residual of the null model.
    polish_work: float  # The work that may go into each solution beyond tol.


class QuasiNewton:
    """Minimises a smooth objective at one alpha after another.

    `null` has the parameters of the best model without coefficients.
    """

    def __init__(self, objective: SmoothObjective, null: Floats, accuracy: Accuracy) -> None:
        self.parameters = null
        self.n_passes = 0
        self._objective = objective
        self._accuracy = accuracy
        self._tol = accuracy.tol
        self._largest_gradient = accuracy.tol * accuracy.residual_scale * objective.rows.shape[0]
        self._null_value: float | None = None
        self._solved: list[tuple[float, Floats]] = []  # The last two alphas, with their solutions.
        self._prices = {kind: kind.price(objective) for kind in (Diagonal, LowRank, Full)}
        self._exact_price = ExactForClasses.price(objective)
        self._kind: type[Diagonal | LowRank | Full] = Diagonal
        self._preconditioner: Preconditioner | None = None
        self._allowed_price = FIRST_PRICE
        self._last_point: Point | None = None
        self._built_at = 0  # The number of passes when the preconditioner was built.
        self._built_curvatures = np.empty(0)
        affordable = min(LARGEST_HISTORY / 2, objective.iteration_work / 6) // null.size
        length = int(min(max(affordable, SHORTEST_HISTORY), LONGEST_HISTORY))
        self._history = History(length, null.size, objective.rows.quickest_dtype)

    def minimise(
        self, alpha: float, unit_ridge: Floats, max_iter: int, guess: Floats | None = None
    ) -> Outcome:
        """Solve with the L2 terms `alpha * unit_ridge`, and leave the solution in `parameters`.

        It starts from the best of the guess, the last solution, and the trend of the last two.
        """
        self._objective.set_ridge(alpha * unit_ridge)
        with np.errstate(all="ignore"):
            try:
                outcome = self._descend(self._best_start(alpha, guess), max_iter)
            except np.linalg.LinAlgError:
                return Outcome(Status.STALLED, np.inf, 0)
        self._solved = [*self._solved[-1:], (alpha, self.parameters)]
        return outcome

    def certify(self, alpha: float, unit_ridge: Floats, solution: Floats) -> float | None:
        """Take a solution that was found elsewhere, and return its gap if that is within tol."""
        self._objective.set_ridge(alpha * unit_ridge)
        if self._null_value is None:
            self._null_value = self._evaluate(self.parameters).value
        point = self._evaluate(solution)
        gap = self._gap_if_converged(point, decrement=0.0, gain=0.0)
        if gap is not None:
            self.parameters = solution
        return gap

    def _best_start(self, alpha: float, guess: Floats | None) -> Point:
        dtype = self._objective.rows.quickest_dtype
        last_point = self._last_point
        if last_point and last_point.parameters is self.parameters:
            best = self._objective.with_present_ridge(last_point, dtype)
        else:
            best = self._evaluate(self.parameters.astype(dtype, copy=False))
        if self._null_value is None:
            self._null_value = best.value
        if guess is not None:
            other = self._with_fitted_intercept(self._evaluate(guess.astype(dtype)))
            return other if other.value < best.value else best
        if len(self._solved) == 2:
            (earlier_alpha, earlier), (last_alpha, last) = self._solved
            if earlier_alpha > last_alpha > alpha:
                share = np.log(last_alpha / alpha) / np.log(earlier_alpha / last_alpha)
                trend = last + min(share, 1.0) * (last - earlier)
                other = self._evaluate(trend.astype(dtype))
                return other if other.value < best.value else best
        return best

    def _with_fitted_intercept(self, point: Point) -> Point:
        """Take Newton steps in a single intercept, which a warm start does not supply."""
        for _ in range(MOST_INTERCEPT_STEPS if self._objective.n_classes == 1 else 0):
            slope = point.gradient[-1, 0]
            if not abs(slope) > self._largest_gradient:
                break
            parameters = point.parameters.copy()
            parameters[-1] -= slope / point.curvatures.sum()
            following = self._evaluate(parameters)
            if not following.value < point.value:
                break
            point = following
        return point

    def _descend(self, point: Point, max_iter: int) -> Outcome:
        history = self._history
        history.clear()
        first_pass = self.n_passes
        n_iter = 0
        n_uncounted = PASSES_PER_ITERATION
        gain = np.inf
        if self._preconditioner is None or self._should_rebuild(point, 1):
            self._rebuild(point)
        else:
            self._preconditioner.set_ridge(self._objective.ridge)
        preconditioned = self._solve(point)
        while self.n_passes - first_pass < MOST_PASSES:
            self._last_point = point
            self.parameters = point.parameters
            direction = history.inverse_hessian_times(point.gradient, preconditioned)
            decrement = float(np.vdot(point.gradient, direction))
            is_float32 = point.parameters.dtype == np.float32
            gap = self._gap_if_converged(point, decrement, gain)
            if gap is not None and not is_float32:
                return Outcome(Status.CONVERGED, self._polish(point, preconditioned, gap), n_iter)
            following = None
            if not is_float32 or (gap is None and decrement > FLOAT32_GAIN * point.value):
                if n_uncounted >= PASSES_PER_ITERATION:
                    if n_iter == max_iter:
                        return Outcome(Status.OUT_OF_ITERATIONS, np.inf, n_iter)
                    n_iter += 1
                    n_uncounted = 0
                n_uncounted += 1
                following = self._line_search(point, direction, decrement)
            if following is None and not is_float32:
                break
            if following is None:
                point = self._evaluate(point.parameters.astype(float))
                preconditioned = self._solve(point)
                continue
            gain = point.value - following.value
            if self._should_rebuild(following, self.n_passes - first_pass):
                self._rebuild(following)
                n_uncounted = PASSES_PER_ITERATION
                preconditioned = self._solve(following)
            else:
                preconditioned = self._remember(point, following, preconditioned)
            point = following
        return Outcome(Status.STALLED, np.inf, n_iter)

    def _evaluate(self, parameters: Floats) -> Point:
        self.n_passes += 1
        return self._objective.at(parameters)

    def _solve(self, point: Point) -> Floats:
        assert self._preconditioner is not None
        return self._preconditioner.solve(point.gradient)

    def _remember(self, point: Point, following: Point, preconditioned: Floats) -> Floats:
        """Add a step to the history, and return the new preconditioned gradient."""
        solved = self._solve(following)
        self._history.add(
            following.parameters - point.parameters,
            following.gradient - point.gradient,
            solved - preconditioned,
        )
        return solved

    def _line_search(self, point: Point, direction: Floats, decrement: float) -> Point | None:
        """Backtrack along minus the direction. Where values are only rounding, slopes decide."""
        if not decrement > 0:
            return None
        rounding = 30 * float(np.finfo(direction.dtype).eps) * (self._null_value or point.value)
        length = 1.0
        for _ in range(MOST_TRIALS):
            step = direction if length == 1 else length * direction
            trial = self._evaluate(point.parameters - step)
            gain = point.value - trial.value
            if gain >= 1e-3 * length * decrement + rounding:
                return trial
            if gain >= -rounding and np.vdot(trial.gradient, direction) >= -0.9 * decrement:
                return trial
            share = length * decrement / (2 * (length * decrement - gain))
            length *= min(float(share), 0.5) if share > 0.1 else 0.1
            if length <= POOR_SCALE and self._kind is Diagonal:
                self._allowed_price = REMEDY_PRICE
        return None

    def _gap_if_converged(self, point: Point, decrement: float, gain: float) -> float | None:
        """Return the duality gap if it, the gradient and the progress are all within tol."""
        assert self._null_value is not None
        allowed_gap = self._tol * min(2 * self._null_value, OBJECTIVE_SHARE * point.value)
        allowed_gain = self._tol**1.5 * max(point.value, LEAST_OBJECTIVE * self._null_value)
        if not decrement <= 2 * allowed_gain:
            return None
        gap, violation = self._optimality(point)
        is_settled = min(gap, max(gain, decrement)) <= allowed_gain
        is_optimal = gap <= allowed_gap and violation <= self._largest_gradient
        return gap if is_optimal and is_settled else None

    def _optimality(self, point: Point) -> tuple[float, float]:
        """Return the duality gap, and the largest gradient of a standardised column."""
        objective = self._objective
        rows = objective.rows
        of_intercepts = point.gradient[-1]
        centred = rows.means.astype(of_intercepts.dtype)[:, None] * of_intercepts
        np.subtract(point.gradient[:-1], centred, out=centred)
        centred[objective.fixed[objective.fixed < len(centred)]] = 0.0
        gap = float(np.einsum("ij,ij->i", centred, centred) @ (0.5 / objective.ridge))
        gap += float(of_intercepts @ of_intercepts) * objective.n_classes / point.curvatures.sum()
        np.abs(centred, out=centred)
        centred /= rows.scales[:, None]
        return gap, max(float(centred.max()), float(np.abs(of_intercepts).max()))

    def _polish(self, point: Point, preconditioned: Floats, gap: float) -> float:
        """Take a small problem on to its exact solution, and return the gap there."""
        assert self._preconditioner is not None
        least = EXACT_DECREMENT if self._preconditioner.is_exact else POLISHED_DECREMENT
        converged = point
        for _ in range(int(self._accuracy.polish_work / self._objective.iteration_work)):
            direction = self._history.inverse_hessian_times(point.gradient, preconditioned)
            decrement = float(np.vdot(point.gradient, direction))
            if decrement <= least * point.value:
                break
            following = self._line_search(point, direction, decrement)
            if following is None:
                break
            preconditioned = self._remember(point, following, preconditioned)
            point = following
        polished_gap = gap if point is converged else self._optimality(point)[0]
        if polished_gap < gap:
            self._last_point = point
            self.parameters = point.parameters
        return min(gap, polished_gap)

    def _affordable_kind(self) -> type[Diagonal | LowRank | Full]:
        n_passes = max(self._allowed_price, self.n_passes / 2)
        budget = n_passes * self._objective.iteration_work
        if self._prices[Full] <= budget:
            return Full
        return LowRank if self._prices[LowRank] <= budget else Diagonal

    def _should_rebuild(self, point: Point, n_passes: int) -> bool:
        """`n_passes` have been made at this alpha."""
        assert self._preconditioner is not None
        pass_work = self._objective.iteration_work
        price = self._prices[self._kind]
        is_cheap = min(price, self._exact_price) <= NEWTON_PRICE * pass_work
        is_newton = self._exact_price < np.inf or (self._preconditioner.is_exact and is_cheap)
        if not is_newton:
            if self._affordable_kind() is not self._kind:
                return True
            age = self.n_passes - self._built_at
            least_age = max(n_passes / 2, price / pass_work, 2)
            has_collapsed = COLLAPSE * point.curvatures.sum() < self._built_curvatures.sum()
            if age < (least_age / 3 if has_collapsed else least_age):
                return False
        stride = 1 + len(point.curvatures) // COMPARED_ROWS
        curvatures = point.curvatures[::stride]
        moved = np.abs(curvatures - self._built_curvatures[::stride]).sum()
        return bool(moved > (NEWTON_STALE_SHARE if is_newton else STALE_SHARE) * curvatures.sum())

    def _rebuild(self, point: Point) -> None:
        objective = self._objective
        if not 0 < point.curvatures.sum() < np.inf:
            raise np.linalg.LinAlgError("The rows have no curvature to build on.")
        self._preconditioner = None  # Its memory is free for the next one.
        if self._exact_price < np.inf:
            self._preconditioner = ExactForClasses(objective, point)
        else:
            self._kind = self._affordable_kind()
            features = self._kind(objective, point.curvatures)
            self._preconditioner = Kronecker(objective, point, features)
        self._preconditioner.set_ridge(objective.ridge)
        self._built_at = self.n_passes
        self._built_curvatures = point.curvatures
        self._history.clear()
