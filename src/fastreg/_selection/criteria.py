"""Chooses an alpha of a path by an information criterion, as scikit-learn's `LassoLarsIC` has them:

    n log(2 pi s^2) + RSS / s^2 + c df,    with c = 2 for AIC and log(n) for BIC.

See Zou, Hastie and Tibshirani (2007).
"""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fastreg._data.source import Source
from fastreg._path.fit import solve_path
from fastreg._path.grid import Grid
from fastreg._path.memory_limit import require_memory
from fastreg._path.model import Model
from fastreg._path.monitor import Monitor, monitoring
from fastreg._path.path import Path
from fastreg._path.prepare import prepare
from fastreg._path.scaled_problem import ScaledProblem
from fastreg._path.units_warning import check_solution_units
from fastreg._selection import noise_variance
from fastreg._selection.grid_warning import check_end_of_path
from fastreg._selection.noise_variance import LEAST_VARIANCE, VARIANCE_GRID, PathSummary
from fastreg._selection.result import ChosenFits, CVResult
from fastreg._solver.results import SolverOptions
from fastreg._types import Floats

Criterion: TypeAlias = Literal["aic", "bic"]


class CriterionOptions(NamedTuple):
    criterion: Criterion
    noise_variance: float | None  # None means that it is estimated.
    frequency_weights: bool  # Whether each weight is a number of repeats of its row.


class CriterionChoice(NamedTuple):
    result: CVResult
    degrees_of_freedom: Floats
    noise_variance: float


def choose_by_criterion(
    source: Source, model: Model, grid: Grid, options: SolverOptions, settings: CriterionOptions
) -> CriterionChoice:
    require_memory(grid.size, source.schema.n_dense_coefs)
    with monitoring(options) as monitor:
        prepared = prepare(source, model, grid, options.max_features, gram=None)
        problem = prepared.problem
        path = solve_path(prepared, options, monitor)
        summary = PathSummary.of(path)
        n_rows = _count_rows(source, settings.frequency_weights)
        y_unit = problem.design.y_unit
        if settings.noise_variance is None:
            is_usual_lasso = model.penalty.l1_ratio == 1 and grid == VARIANCE_GRID
            solved_lasso = (path, summary) if is_usual_lasso else None
            variance, n_rows = _estimate_variance(problem, n_rows, options, monitor, solved_lasso)
        else:
            variance = settings.noise_variance / y_unit / y_unit

    variance = max(variance, LEAST_VARIANCE * problem.design.y_scale**2)
    misfit = n_rows * (np.log(2 * np.pi * variance) + summary.errors / variance)
    values = misfit + price_of_parameter(settings.criterion, n_rows) * summary.degrees_of_freedom
    best = int(values.argmin())
    solutions = path.solutions()
    chosen = solutions.only(best)
    check_solution_units(problem, chosen)
    if grid.given is None and len(solutions.alphas) == grid.size:
        errors = np.maximum(summary.errors, variance)
        check_end_of_path(problem, solutions.alphas, errors, options, solutions.start(-1))
    in_users_units = values + 2 * n_rows * np.log(y_unit)
    result = criterion_result(
        settings.criterion, in_users_units, solutions.alphas, model.penalty.l1_ratio, best
    )
    result = result._replace(n_planned=grid.size, fits=[ChosenFits(chosen, solutions)])
    return CriterionChoice(result, summary.degrees_of_freedom, variance * y_unit**2)


def price_of_parameter(criterion: Criterion, n_observations: float) -> float:
    """Return what each degree of freedom adds to the criterion."""
    return 2.0 if criterion == "aic" else np.log(n_observations)


def criterion_result(
    criterion: Criterion, values: Floats, alphas: Floats, l1_ratio: float, best: int
) -> CVResult:
    """Lay out a criterion's value at each alpha as the result of a search with a single fold."""
    return CVResult(
        alphas=alphas[None],
        errors=values[None, None, :, None],
        error_name=criterion,
        l1_ratios=np.array([l1_ratio]),
        best_index=best,
        chosen_index=best,
        best_name=criterion,
    )


def _estimate_variance(
    problem: ScaledProblem,
    n_rows: float,
    options: SolverOptions,
    monitor: Monitor,
    solved_lasso: tuple[Path, PathSummary] | None,
) -> tuple[float, float]:
    """Return the variance, and the number of rows for which that estimate holds."""
    source = problem.source
    assert source is not None
    variance = noise_variance.least_squares_variance(problem, source, n_rows)
    if variance is not None:
        return variance, n_rows
    n_rows = min(n_rows, _count_distinct_rows(source))
    if solved_lasso is None:
        lasso = noise_variance.lasso_for_variance(problem, n_rows, options, monitor)
        solved_lasso = lasso, PathSummary.of(lasso)
    n_features = len(problem.objective.full_penalty.factors)
    return noise_variance.variance_from_lasso(*solved_lasso, n_rows, n_features), n_rows


def _count_rows(source: Source, frequency_weights: bool) -> float:
    """Return the n of a criterion: the effective number of rows, or the sum of the repeats."""
    if source.rows:
        sample = source.rows.sample
        n_rows = len(sample.rows)
        n_effective = sample.effective_rows
        total = sample.total_weight
    else:
        moments = source.moments()
        n_rows = moments.n_samples
        n_effective = moments.effective_rows
        total = moments.weight
    if not frequency_weights:
        return n_effective
    if total < n_rows:
        raise ValueError(
            f"frequency_weights=True reads each weight as a number of repeats, but the {n_rows} "
            f"weights sum to only {total:g}. Pass the counts, or set frequency_weights=False."
        )
    return total


def _count_distinct_rows(source: Source) -> int:
    """Copies of a row say nothing of the noise. They are found by a projection of X."""
    data = source.rows
    if data is None:
        return source.moments().n_samples
    width = data.storage.shape[1]
    project = data.storage.multiplier(data.sample, np.zeros(width))
    mantissas, exponents = np.frexp(project(np.cos(np.arange(width))[None])[0])
    rows = np.column_stack([mantissas.round(10), exponents, data.targets[data.sample.rows]])
    return len(np.unique(rows, axis=0))
