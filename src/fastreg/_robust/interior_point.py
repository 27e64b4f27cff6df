"""The interior-point method of Portnoy and Koenker (1997), with Mehrotra's (1992) corrector.

Each row's loss is the most of v r for a v between two bounds, where r = y - A w. So the method
seeks a saddle point of

    v'(y - A w) + sum(ridge w^2) / 2 + scale (sum(s) - sum(v^2 / s)) / 2.

An L1 term is one more row, with a 1 in its column and a y of 0. The last term makes Huber's loss of
the absolute one, for row weights s (Owen, 2007). Without it, the scale is zero.
"""

from typing import NamedTuple

import numpy as np

from fastreg._robust.barrier import Barrier
from fastreg._robust.normal_equations import NormalEquations, Solve
from fastreg._types import Flags, Floats, Indices

# The method ends once its gap is this share of the objective.
TOLERANCE = 1e-11
# An objective below this, for each row, is zero but for rounding.
EXACT_FIT = 1e-4
# A step goes this share of the way to the nearest bound.
STEP_SHARE = 0.9995
# After a step shorter than this, the next aims only at this share of the gap.
SHORT_STEP = 0.3
CAUTIOUS_SHRINKAGE = 0.5
NO_COLUMNS = np.empty(0, np.intp)


class BoxProblem(NamedTuple):
    equations: NormalEquations
    y: Floats
    # The bounds of v, on either side of zero: first for the rows, and then for the L1 terms.
    lower: Floats
    upper: Floats
    ridge: Floats
    penalised: Indices = NO_COLUMNS  # The columns that have L1 terms.

    def residuals(self, coef: Floats) -> Floats:
        residuals = np.negative(self.fitted(coef))
        residuals[: len(self.y)] += self.y
        return residuals

    def fitted(self, coef: Floats) -> Floats:
        fitted = self.equations.matrix @ coef
        return np.concatenate([fitted, coef[self.penalised]]) if len(self.penalised) else fitted

    def correlate(self, vector: Floats) -> Floats:
        products = self.equations.correlate(vector[: len(self.y)])
        if len(self.penalised):
            products[self.penalised] += vector[len(self.y) :]
        return products

    def solver(self, weights: Floats) -> Solve:
        diagonal = self.ridge
        if len(self.penalised):
            diagonal = diagonal.copy()
            diagonal[self.penalised] += weights[len(self.y) :]
        return self.equations.factored(weights[: len(self.y)], diagonal)

    def absolute_loss(self, coef: Floats) -> float:
        residuals = self.residuals(coef)
        return float(np.maximum(self.lower * residuals, self.upper * residuals).sum())


class Step(NamedTuple):
    """The step of all but the rows, which the barrier holds."""

    coef: Floats
    fitted: Floats
    # A whole step would use up a slack, and a multiplier, so many times over.
    of_slack: float
    of_multiplier: float
    scale: float = 0.0
    scale_slack: float = 0.0


class InteriorPoint:
    """The method for a problem with no scale."""

    def __init__(self, problem: BoxProblem) -> None:
        self._problem = problem
        self._widths = widths = problem.upper - problem.lower
        self._y = np.concatenate([problem.y, np.zeros(len(problem.penalised))])
        self.coef = problem.solver(widths)(problem.correlate(widths * self._y)[None])[0]
        self._residuals = residuals = problem.residuals(self.coef)
        self._typical = max(float(np.abs(residuals) @ widths) / len(widths), 0.1)
        multipliers = np.maximum([-residuals, residuals], 0) + self._typical / widths
        self._barrier = Barrier(problem.lower, problem.upper, multipliers)
        self.dual: Floats = self._barrier.dual
        self._n_pairs = 2.0 * len(widths)  # This counts the products of slack and multiplier.
        self._is_linear = not problem.ridge.any()
        self.n_iter = 0

    def run(self, max_iter: int) -> bool:
        """Return whether the method converged."""
        n_rows = len(self._problem.y)
        # This share is left of what the start lacked to be feasible.
        infeasibility = 0.0 if self._is_linear else 1.0
        gap = self._gap_after(Step(self.coef, self._y, 0.0, 0.0), 0.0, 0.0)
        dual = 1.0
        while True:
            size = min(max(abs(self._y @ self.dual), EXACT_FIT * n_rows), n_rows)
            if gap <= TOLERANCE * size and infeasibility <= TOLERANCE**0.5:
                return True
            if self.n_iter == max_iter:
                return False
            self._linearise()
            if self._is_linear or dual > SHORT_STEP:
                guess = self._step(0.0, None)
                shrinkage = self._gap_after(guess, *self._lengths(guess, 1.0)) / gap
                step = self._step(shrinkage**3 * gap / self._n_pairs, guess)
            else:  # The point is far from the central path, where the corrector can go in circles.
                step = self._step(CAUTIOUS_SHRINKAGE * gap / self._n_pairs, None)
            primal, dual = self._lengths(step, STEP_SHARE)
            gap = self._gap_after(step, primal, dual)
            self._advance(step, primal, dual)
            infeasibility *= 1 - dual
            self.n_iter += 1

    def is_interpolated(self) -> Flags:
        """Whether each row's residual, or each L1 term's coefficient, is zero at the optimum."""
        return np.abs(self._residuals) < self._barrier.slacks.min(axis=0) / self._widths

    def _linearise(self) -> None:
        self._solve = self._problem.solver(self._barrier.linearise(None))

    def _step(self, target: float, guess: Step | None) -> Step:
        """Return Newton's step to this product of slack and multiplier, corrected by any guess."""
        coef = self._coef_step(self._barrier.aim(self._residuals, target, guess is not None))
        fitted = self._problem.fitted(coef)
        return Step(coef, fitted, *self._barrier.complete(fitted)[1:])

    def _coef_step(self, dual: Floats) -> Floats:
        gradient = self._problem.correlate(dual)
        if not self._is_linear:
            gradient -= self._problem.ridge * self.coef
        return self._solve(gradient[None])[0]

    def _lengths(self, step: Step, share: float) -> tuple[float, float]:
        """Return the lengths for v and for the rest. They differ only in a linear program."""
        primal = share / max(step.of_slack, share)
        dual = share / max(step.of_multiplier, share)
        if self._is_linear:
            return primal, dual
        shorter = min(primal, dual)
        return shorter, shorter

    def _gap_after(self, step: Step, primal: float, dual: float) -> float:
        return float(self._barrier.gap_after(primal, dual))

    def _advance(self, step: Step, primal: float, dual: float) -> None:
        self._barrier.advance(primal, dual)
        self.coef += dual * step.coef
        self._residuals -= dual * step.fitted


class ScaledInteriorPoint(InteriorPoint):
    """The method with a scale, the multiplier of one more bound: sum(v^2 / s) <= sum(s)."""

    def __init__(self, problem: BoxProblem, weights: Floats) -> None:
        super().__init__(problem)
        self._is_linear = False
        self._row_weights = weights
        self._scale = self._typical
        # The scale's bound stands for all the rows, and counts as this many of theirs.
        self._scale_count = self._scale_slack = float(weights.sum()) / 2
        self._n_pairs += self._scale_count

    def _linearise(self) -> None:
        """The scale acts as one more column, which is eliminated last."""
        weights = self._barrier.linearise(self._scale / self._row_weights)
        self._solve = self._problem.solver(weights)
        self._slopes = slopes = self.dual / self._row_weights
        self._true_slack = self._scale_count - self.dual @ slopes / 2
        self._border = self._problem.correlate(weights * slopes)
        self._border_solved = self._solve(self._border[None])[0]
        pivot = max(weights @ slopes**2 - self._border @ self._border_solved, 0.0)
        self._pivot = pivot + self._scale_slack / self._scale

    def _step(self, target: float, guess: Step | None) -> Step:
        slopes = self._slopes
        dual = self._barrier.aim(self._residuals - self._scale * slopes, target, guess is not None)
        coef = self._coef_step(dual)
        scale_target = target * self._scale_count
        if guess is not None:
            scale_target -= guess.scale * guess.scale_slack
        excess = (dual - self.dual) @ slopes - self._border @ coef - self._true_slack
        scale = (excess + scale_target / self._scale) / self._pivot
        coef -= scale * self._border_solved
        fitted = self._problem.fitted(coef)
        dual_step, of_slack, of_multiplier = self._barrier.complete(fitted + scale * slopes)
        scale_slack = self._true_slack - slopes @ dual_step - self._scale_slack
        of_slack = max(of_slack, -scale_slack / self._scale_slack)
        of_multiplier = max(of_multiplier, -scale / self._scale)
        return Step(coef, fitted, of_slack, of_multiplier, scale, scale_slack)

    def _gap_after(self, step: Step, primal: float, dual: float) -> float:
        own = (self._scale + dual * step.scale) * (self._scale_slack + primal * step.scale_slack)
        return super()._gap_after(step, primal, dual) + own

    def _advance(self, step: Step, primal: float, dual: float) -> None:
        super()._advance(step, primal, dual)
        self._scale += dual * step.scale
        self._scale_slack += primal * step.scale_slack
