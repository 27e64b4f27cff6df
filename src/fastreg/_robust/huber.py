"""Huber regression with a scale that is fitted too (Huber, 1981; Owen, 2007).

With z = r / scale, it minimises half of

    sum(s * scale * (1 + H(z))) + sum(ridge w^2),    H(z) = z^2 up to epsilon, and linear beyond,

which is convex in w and the scale together. Newton's method solves it, with the best scale at each
w. With over half as many columns as rows, that scale may be zero and the loss absolute. The
interior-point method then takes over.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastreg._robust.bases import Basis, conditioned_basis, in_row_space
from fastreg._robust.far_targets import solve_drawn_in
from fastreg._robust.huber_loops import HuberLoss
from fastreg._robust.interior_point import BoxProblem, ScaledInteriorPoint
from fastreg._robust.normal_equations import WIDEST_DENSE_FACTOR, NormalEquations, Solve
from fastreg._robust.problem import RobustFit, RobustProblem
from fastreg._types import Floats, Matrix

# Below this scale, Newton's method sees an absolute loss, on which it stalls.
COLLAPSED_SCALE = 1e-7
# The interior-point method takes over after this many Newton steps.
MOST_NEWTON_STEPS = 30
MOST_INTERIOR_STEPS = 40  # After this many of its own steps, it hands back to Newton's method.
# With more columns for each row than this, the interior-point method is quicker from the start.
WIDEST_FOR_NEWTON = 0.35
# With this many rows for each dense column, the inliers alone give enough curvature.
ROWS_FOR_NO_DAMPING = 10
# The damping is the share of its reweighted curvature that an outlier gets. It starts at the
# first value, and is dropped once it falls below the second.
FIRST_DAMPING = 0.1
LEAST_DAMPING = 1e-6
# Conjugate gradients beat a factor once the cube of the width is this many times the entries.
FACTOR_WORK_PER_ENTRY = 2000
LARGEST_RIDGE_ROOT = 1e100  # This already holds a coefficient at zero, and cannot overflow.
WILD_Y = 5.0  # For the start, y is clipped at this many times its typical size.
MOST_HALVINGS = 40  # A step that is halved this often moves only the last digits.
ARMIJO_SHARE = 1e-4  # A step must gain this share of what its slope predicts.


class HuberOptions(NamedTuple):
    epsilon: float
    alpha: float
    max_iter: int
    tol: float


class HuberFit(NamedTuple):
    result: RobustFit
    scale: float


class _Solution(NamedTuple):
    coef: Floats
    threshold: float  # This is epsilon times the scale.
    n_iter: int
    is_converged: bool


def fit_huber(
    problem: RobustProblem, options: HuberOptions, start: tuple[Floats, float] | None
) -> HuberFit:
    """Minimise the objective. `start` holds the coefficients and the intercept of a model."""
    features = np.flatnonzero(problem.is_eligible)
    columns = problem.columns(features)
    matrix = columns.matrix
    strength = options.alpha * problem.y_unit * len(problem.y) / problem.data.sample.total_weight
    ridge = np.zeros(matrix.shape[1])
    roots = np.sqrt(strength * problem.factors) * problem.penalty_units
    ridge[: len(features)] = np.minimum(roots[features], LARGEST_RIDGE_ROOT) ** 2
    coef = None if start is None else problem.from_user(columns, *start)
    solve = partial(
        _solve, matrix, weights=problem.weights, ridge=ridge, options=options, start=coef
    )
    solution = solve_drawn_in(matrix, problem.y, solve)
    result = problem.result(columns, solution.coef, solution.n_iter, solution.is_converged)
    return HuberFit(result, solution.threshold / options.epsilon * problem.y_unit)


def _solve(
    matrix: Matrix,
    y: Floats,
    weights: Floats,
    ridge: Floats,
    options: HuberOptions,
    start: Floats | None,
) -> _Solution:
    n_rows, width = matrix.shape
    if not width:
        scale, _ = HuberLoss(weights, options.epsilon).at(y)
        return _Solution(ridge, options.epsilon * scale, 0, True)
    equations = NormalEquations(matrix)
    is_wide = np.count_nonzero(ridge) > n_rows
    order = n_rows if is_wide else width
    has_factor = not equations.is_sparse or order <= WIDEST_DENSE_FACTOR
    if is_wide and has_factor:
        basis = in_row_space(matrix, ridge)
    else:
        basis = conditioned_basis(equations, weights, ridge)

    def by_newton(start: Floats | None, max_iter: int) -> _Solution:
        solution = _Newton(basis, y, weights, options.epsilon, start).run(options.tol, max_iter)
        return solution._replace(coef=basis.to_columns(solution.coef))

    n_iter = 0
    if basis.equations is not equations:
        start = None
    if width <= WIDEST_FOR_NEWTON * n_rows or start is not None or not has_factor:
        limit = min(options.max_iter, MOST_NEWTON_STEPS) if has_factor else options.max_iter
        solution = by_newton(start, limit)
        n_iter = solution.n_iter
        if solution.is_converged or n_iter == options.max_iter or not has_factor:
            return solution
    bounds = options.epsilon * weights
    box = BoxProblem(basis.equations, y, -bounds, bounds, basis.ridge)
    point = ScaledInteriorPoint(box, weights)
    is_converged = point.run(min(options.max_iter - n_iter, MOST_INTERIOR_STEPS))
    n_iter += point.n_iter
    if is_converged:
        scale, _ = HuberLoss(weights, options.epsilon).at(box.residuals(point.coef))
        return _Solution(basis.to_columns(point.coef), options.epsilon * scale, n_iter, True)
    # The interior-point method can circle round a scale well above zero, where Newton's converges.
    solution = by_newton(point.coef, options.max_iter - n_iter)
    return solution._replace(n_iter=n_iter + solution.n_iter)


class _Point(NamedTuple):
    residuals: Floats
    scale: float
    loss: float


class _Newton:
    """Newton's method on Huber's loss, from a start or else from least squares.

    Outliers have no curvature. If steps overshoot, they get some of what reweighting gives.
    """

    def __init__(
        self, basis: Basis, y: Floats, weights: Floats, epsilon: float, start: Floats | None
    ) -> None:
        self._equations = equations = basis.equations
        self._ridge = basis.ridge
        self._y = y
        self._weights = weights
        self._epsilon = epsilon
        self._loss = HuberLoss(weights, epsilon)
        n_rows, width = equations.matrix.shape
        is_well_filled = not equations.is_sparse and n_rows >= ROWS_FOR_NO_DAMPING * width
        self._damping = 0.0 if is_well_filled else FIRST_DAMPING
        self._is_iterative = (
            equations.is_sparse and width**3 > FACTOR_WORK_PER_ENTRY * equations.matrix.nnz
        )
        self._coef = self._least_squares() if start is None else start
        self._point = self._point_at(y - equations.matrix @ self._coef, np.inf)

    def run(self, tol: float, max_iter: int) -> _Solution:
        n_iter = 0
        is_converged = False
        while self._point.scale > COLLAPSED_SCALE:
            step, decrease = self._step()
            size = self._point.scale * len(self._y)
            is_converged = decrease <= max(tol**2, 1e-15) * size
            if is_converged:
                self._search(step, decrease, n_halvings=0)
            if is_converged or n_iter == max_iter:
                break
            n_iter += 1
            if not self._search(step, decrease, MOST_HALVINGS):
                break
        return _Solution(self._coef, self._epsilon * self._point.scale, n_iter, is_converged)

    def _least_squares(self) -> Floats:
        products = self._equations.correlate(self._weights * self._y.clip(-WILD_Y, WILD_Y))
        return self._solver(self._weights, self._ridge)(products[None])[0]

    def _point_at(self, residuals: Floats, guess: float) -> _Point:
        return _Point(residuals, *self._loss.at(residuals, guess))

    def _solver(self, weights: Floats, ridge: Floats) -> Solve:
        if self._is_iterative:
            return self._equations.iterative(weights, ridge)
        return self._equations.factored(weights, ridge)

    def _step(self) -> tuple[Floats, float]:
        """Return Newton's step, and its product with minus the gradient."""
        residuals, scale, _ = self._point
        curvatures, vectors, scale_curvature = self._loss.derivatives(
            residuals, scale, self._damping
        )
        products = self._equations.correlate(vectors)
        gradient, border = products
        gradient -= self._ridge * self._coef
        solve = self._solver(curvatures, scale * self._ridge)
        if self._is_iterative:  # A second solve would cost more than the steps that it saves.
            step = solve(gradient[None])[0]
        else:
            step, border_solved = solve(products)
            # The scale moves with the coefficients, which takes a term of rank one off the Hessian.
            pivot = scale_curvature - border @ border_solved
            if pivot > 1e-6 * scale_curvature:
                step += border_solved * (border @ step / pivot)
        step *= scale
        return step, float(gradient @ step)

    def _search(self, step: Floats, decrease: float, n_halvings: int) -> bool:
        """Move along the step, and return whether the objective fell."""
        point = self._point
        change = self._equations.matrix @ step
        value = self._value(point, self._coef)
        rounding = 1e-14 * value
        for halvings in range(n_halvings + 1):
            length = 0.5**halvings
            trial = self._point_at(point.residuals - change, point.scale)
            coef = self._coef + length * step
            if self._value(trial, coef) <= value - ARMIJO_SHARE * length * decrease + rounding:
                self._point = trial
                self._coef = coef
                self._adapt_damping(halvings)
                return True
            change /= 2
        return False

    def _adapt_damping(self, n_halvings: int) -> None:
        if n_halvings:
            self._damping = min(max(self._damping, LEAST_DAMPING) * 4.0**n_halvings, 1.0)
        else:
            self._damping = self._damping / 5 if self._damping > LEAST_DAMPING else 0.0

    def _value(self, point: _Point, coef: Floats) -> float:
        return point.loss + float((self._ridge * coef) @ coef) / 2
