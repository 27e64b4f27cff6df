"""Quantile regression with an L1 penalty (Koenker and Bassett, 1978), as a linear program.

The interior-point method sees only a working set of the columns. On tall data it also sees only the
rows that lie near the fit: the others are merged into one above it and one below (Portnoy and
Koenker, 1997). A large working set of wide sparse data suits the simplex method better.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from fastreg._linalg.decompositions import abandonable
from fastreg._robust.bases import Basis, conditioned_basis, spanning
from fastreg._robust.far_targets import solve_drawn_in
from fastreg._robust.interior_point import TOLERANCE, BoxProblem, InteriorPoint
from fastreg._robust.normal_equations import NormalEquations
from fastreg._robust.problem import RobustFit, RobustProblem
from fastreg._types import Flags, Floats, Indices, Matrix

MOST_INTERIOR_STEPS = 100
# A round adds at least this many columns to the working set, if so many would enter.
LEAST_ADDED = 100
# A working set with more columns for each row sheds its idle ones, but only in so many rounds.
COLUMNS_PER_ROW = 3
MOST_PRUNING_ROUNDS = 12
# A column enters if its gradient exceeds its L1 term by this share.
ENTRY_MARGIN = 1e-7
# Rows are merged if there are this many times as many as would be kept, and at least this many.
LEAST_MERGING_GAIN = 4
FEWEST_MERGED_ROWS = 5000
# On wide sparse data, the simplex method takes over once the working set has this many columns.
FEWEST_SIMPLEX_COLUMNS = 400


class Solution(NamedTuple):
    coef: Floats
    dual: Floats  # Each row's slope of its loss.
    n_iter: int
    is_converged: bool
    threshold: float = 0.0  # The loss is linear on either side of zero.


def fit_quantile(problem: RobustProblem, quantile: float, alpha: float, max_iter: int) -> RobustFit:
    weights = problem.weights
    l1_terms = alpha * len(weights) * problem.factors * problem.penalty_units
    solution = _null_solution(problem, quantile)
    is_outside = problem.is_eligible.copy()
    columns = problem.no_columns()
    features = columns.features
    is_wide_and_sparse = problem.data.storage.is_sparse and is_outside.sum() > len(weights)
    n_iter = 0
    n_rounds = 0
    most_kept = COLUMNS_PER_ROW * len(weights)
    while solution.is_converged:
        entering = _entering(problem, solution.dual, l1_terms, is_outside)
        if not len(entering):
            break
        n_rounds += 1
        if len(features) + len(entering) > most_kept and n_rounds <= MOST_PRUNING_ROUNDS:
            is_idle = (solution.coef[: len(features)] == 0) & (l1_terms[features] > 0)
            is_outside[features[is_idle]] = True
            features = features[~is_idle]
        is_outside[entering] = False
        features = np.union1d(features, entering)
        needs_simplex = is_wide_and_sparse and len(features) >= FEWEST_SIMPLEX_COLUMNS
        if needs_simplex:
            is_outside[:] = False
            features = np.flatnonzero(problem.is_eligible)
        program = _Program(quantile, l1_terms[features], max_iter)
        columns = problem.columns(features)
        method = program.solve_by_simplex if needs_simplex else program.solve
        solve = partial(method, columns.matrix, weights=weights)
        solution = solve_drawn_in(columns.matrix, problem.y, solve)
        n_iter += solution.n_iter
    return problem.result(columns, solution.coef, n_iter, solution.is_converged)


def _null_solution(problem: RobustProblem, quantile: float) -> Solution:
    """Return the fit with no features, whose intercept is a quantile of y.

    The rows that lie on it take the dual values that make all of them sum to zero.
    """
    y = problem.y
    weights = problem.weights
    coef = np.empty(0)
    if problem.fit_intercept:
        order = y.argsort()
        place = weights[order].cumsum().searchsorted(quantile * len(y))
        coef = y[order[[min(place, len(y) - 1)]]]
    residuals = y - coef.sum()
    dual = weights * np.where(residuals < 0, quantile - 1, quantile)
    is_on = residuals == 0
    dual[is_on] = 0.0
    if problem.fit_intercept:
        dual[is_on] = -dual.sum() * weights[is_on] / weights[is_on].sum()
    return Solution(coef, dual, 0, True)


def _entering(problem: RobustProblem, dual: Floats, l1_terms: Floats, is_outside: Flags) -> Indices:
    """Return the columns to add to the working set. There are none if the solution is optimal."""
    outside = np.flatnonzero(is_outside)
    if not len(outside):
        return outside
    with np.errstate(all="ignore"):
        ratios = np.abs(problem.correlations(dual)[outside]) / l1_terms[outside]
    ratios[l1_terms[outside] == 0] = np.inf
    n_violating = np.count_nonzero(ratios > 1 + ENTRY_MARGIN)
    if not n_violating:
        return outside[:0]
    n_inside = np.count_nonzero(problem.is_eligible) - len(outside)
    # Some columns that are about to violate come too, which saves a round.
    n_wanted = 2 * n_violating + 10
    # The working set may double, but a vertex has no more non-zero coefficients than rows.
    n_allowed = min(max(LEAST_ADDED, n_inside, len(dual) // 4), len(dual) + 10)
    n_unpenalised = np.count_nonzero(ratios == np.inf)
    count = max(min(n_wanted, n_allowed), n_unpenalised)
    return outside[np.argsort(-ratios, kind="stable")[:count]]


class _Program(NamedTuple):
    quantile: float
    l1_terms: Floats  # The intercept, which is the last column, has no entry.
    max_iter: int

    def solve(self, matrix: Matrix, y: Floats, weights: Floats) -> Solution:
        n_rows, width = matrix.shape
        n_kept = int((n_rows * width) ** (2 / 3))
        is_tall = n_rows >= max(LEAST_MERGING_GAIN * n_kept, FEWEST_MERGED_ROWS)
        if is_tall and not sparse.issparse(matrix):
            solution = self._solve_merged(matrix, y, weights, n_kept)
        else:
            solution = self._solve_whole(matrix, y, weights)
        if not solution.is_converged and self.max_iter >= MOST_INTERIOR_STEPS:
            return self.solve_by_simplex(matrix, y, weights)  # Rounding stalled the other method.
        return solution

    def solve_by_simplex(self, matrix: Matrix, y: Floats, weights: Floats) -> Solution:
        """SciPy solves the dual program, in which each column's gradient is a bounded variable."""
        width = matrix.shape[1]
        limits = np.pad(self.l1_terms, (0, width - len(self.l1_terms)))
        program = partial(
            optimize.linprog,
            np.append(-y, np.zeros(width)),
            A_eq=sparse.hstack([sparse.csc_array(matrix.T), -sparse.identity(width)]),
            b_eq=np.zeros(width),
            bounds=np.column_stack(self._dual_bounds(weights, limits)),
            method="highs-ds",
        )
        result = abandonable(program, work=np.inf)
        if not result.success:
            return self._solve_whole(matrix, y, weights)
        coef = 0.0 - result.eqlin.marginals  # Plain negation would turn zeros into -0.0.
        return Solution(coef, result.x[: len(y)], result.nit, True)

    def _dual_bounds(self, weights: Floats, l1_terms: Floats) -> tuple[Floats, Floats]:
        """Return the lower and upper bounds of the rows' dual values, and then the L1 terms'."""
        lower = np.append((self.quantile - 1) * weights, -l1_terms)
        upper = np.append(self.quantile * weights, l1_terms)
        return lower, upper

    def _solve_whole(self, matrix: Matrix, y: Floats, weights: Floats) -> Solution:
        penalised = np.flatnonzero(self.l1_terms)
        basis = Basis(NormalEquations(matrix), np.zeros(matrix.shape[1]))
        if not len(penalised) and matrix.shape[1] > len(y) and not sparse.issparse(matrix):
            basis = spanning(matrix)
        elif not len(penalised):
            basis = conditioned_basis(basis.equations, weights, basis.ridge)
        lower, upper = self._dual_bounds(weights, self.l1_terms[penalised])
        box = BoxProblem(basis.equations, y, lower, upper, basis.ridge, penalised)
        point = InteriorPoint(box)
        is_converged = point.run(self.max_iter)
        coef = _on_its_face(box, point) if is_converged else point.coef
        return Solution(basis.to_columns(coef), point.dual[: len(y)], point.n_iter, is_converged)

    def _solve_merged(self, matrix: Floats, y: Floats, weights: Floats, n_kept: int) -> Solution:
        """Merge the rows that a fit to a sample puts far off. Free any that prove to be near."""
        sample = np.sort(np.random.default_rng(0).choice(len(y), n_kept, replace=False))
        pilot = self._solve_whole(matrix[sample], y[sample], weights[sample] * len(y) / n_kept)
        residuals = y - matrix @ pilot.coef
        row_norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
        distances = np.abs(residuals) / np.maximum(row_norms, np.finfo(float).eps)
        order = distances.argsort()
        sides = np.where(residuals > 0, 1.0, -1.0)
        n_iter = pilot.n_iter
        while 2 * n_kept < len(y):
            sides[order[:n_kept]] = 0.0
            kept = np.flatnonzero(sides == 0)
            shares = np.array([np.where(sides == side, weights, 0.0) for side in (1, -1)])
            totals = shares.sum(axis=1)
            shares = shares[totals > 0] / totals[totals > 0, None]
            solution = self._solve_whole(
                np.vstack([matrix[kept], shares @ matrix]),
                np.append(y[kept], shares @ y),
                np.append(weights[kept], totals[totals > 0]),
            )
            n_iter += solution.n_iter
            is_misjudged = sides * (y - matrix @ solution.coef) < TOLERANCE
            is_misjudged[kept] = False
            n_misjudged = np.count_nonzero(is_misjudged)
            if not n_misjudged:
                dual = weights * np.where(sides > 0, self.quantile, self.quantile - 1)
                dual[kept] = solution.dual[: len(kept)]
                return solution._replace(dual=dual, n_iter=n_iter)
            if 10 * n_misjudged < n_kept:
                sides[is_misjudged] = 0.0
                n_kept += n_kept // 10
            else:
                n_kept *= 2
        return self._solve_whole(matrix, y, weights)


def _on_its_face(box: BoxProblem, point: InteriorPoint) -> Floats:
    """Return the nearest coefficients at which what is nearly zero is exactly so."""
    is_zero = point.is_interpolated()
    solve = box.solver(is_zero.astype(float))
    coef = point.coef.copy()
    for _ in range(2):
        coef += solve(box.correlate(np.where(is_zero, box.residuals(coef), 0.0))[None])[0]
    dropped = box.penalised[is_zero[len(box.y) :]]
    rounded = point.coef.copy()
    rounded[dropped] = 0.0
    coef[dropped] = 0.0
    limit = box.absolute_loss(point.coef) + 100 * TOLERANCE * len(box.y)
    return next(each for each in (coef, rounded, point.coef) if box.absolute_loss(each) <= limit)
