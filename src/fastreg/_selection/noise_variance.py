"""Estimates the variance of the noise, which an information criterion needs.

All variances and errors here are in units of `y_unit` squared.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastreg._data.source import Fold, Source
from fastreg._path.grid import USUAL_EPS, AutomaticGrid
from fastreg._path.monitor import Monitor
from fastreg._path.opening import open_path
from fastreg._path.path import Path, SolvedSegment
from fastreg._path.problem_types import scaled_problem
from fastreg._path.scaled_problem import ScaledProblem
from fastreg._path.support_gram import SupportGram
from fastreg._ridge.forms import RidgeOptions
from fastreg._selection.degrees_of_freedom import degrees_of_freedom
from fastreg._selection.quadratic_scores import target_variances
from fastreg._selection.relaxation import Relaxation
from fastreg._selection.ridge_search import held_out_fits
from fastreg._solver.results import SolverOptions
from fastreg._types import Floats

# Residuals with a smaller share of the variance of y are only rounding.
LEAST_VARIANCE = 1e-14
# With this many degrees of freedom, the variance of the residuals is within a factor of two.
FEWEST_FREE_RESIDUALS = 20
# If a fit spends a larger share of the rows as degrees of freedom, its residuals say too little.
LARGEST_SPENT_SHARE = 0.5
# A support cannot be the best one to refit if it has more than this share of the rows, or this many
# features.
LARGEST_REFIT_SHARE = 0.25
LARGEST_REFIT = 500
VARIANCE_GRID = AutomaticGrid(USUAL_EPS, 100)


class PathSummary(NamedTuple):
    errors: Floats  # The mean squared residual of each solution.
    degrees_of_freedom: Floats  # These do not count the intercept.

    @classmethod
    def of(cls, path: Path) -> "PathSummary":
        gram = SupportGram()
        errors = [_training_errors(solved) for solved in path.segments]
        counts = [degrees_of_freedom(solved, gram) for solved in path.segments]
        return cls(np.concatenate(errors), np.concatenate(counts))


def least_squares_variance(problem: ScaledProblem, source: Source, n_rows: float) -> float | None:
    """Return the usual estimate, or None if X is sieved or too few residuals would be free."""
    design = problem.design
    fit_intercept = problem.model.fit_intercept
    n_parameters = np.count_nonzero(design.x.factors)
    if fit_intercept:
        n_parameters += 1
    n_informative = min(n_rows, design.n_samples)  # Repeats of a row free no residual.
    n_needed = min(FEWEST_FREE_RESIDUALS, n_informative / 4)
    if design.is_sieved or n_informative - n_parameters < n_needed:
        return None
    system = RidgeOptions(fit_intercept).system(source)
    ((_, fit, _),) = held_out_fits(Fold(source, source), system, np.zeros(1), fit_intercept)
    error = fit.squared_errors().item()
    if error <= LEAST_VARIANCE * target_variances(source)[0].item():
        return None
    return float(error * n_rows / (n_rows - n_parameters))


def lasso_for_variance(
    problem: ScaledProblem, n_rows: float, options: SolverOptions, monitor: Monitor
) -> Path:
    """Solve a lasso path on the same data, as far as `variance_from_lasso` reads it."""
    objective = problem.objective.with_l1_ratio(1.0)
    penalty = objective.penalty
    allowing_zero = replace(
        penalty, lower=np.minimum(penalty.lower, 0.0), upper=np.maximum(penalty.upper, 0.0)
    )
    lasso = scaled_problem(problem.design, objective.with_penalty(allowing_zero))
    max_features = int(LARGEST_SPENT_SHARE * n_rows)
    if options.max_features is not None:
        max_features = min(options.max_features, max_features)
    path = open_path(
        lasso,
        VARIANCE_GRID.alphas_for(lasso),
        options.with_max_features(max_features),
        monitor.without_progress(),
    )
    path.extend(VARIANCE_GRID.size)
    return path


def variance_from_lasso(lasso: Path, summary: PathSummary, n_rows: float, n_features: int) -> float:
    """Return the lesser of two estimates that both err upwards.

    One suits a few strong features, and the other many weak ones.
    """
    counts = summary.degrees_of_freedom
    largest = max(min(LARGEST_REFIT_SHARE * n_rows, LARGEST_REFIT), counts[0])
    n_small = int(np.append(counts <= largest, False).argmin())
    least_squares = Relaxation(np.zeros(1))
    refit_errors = []
    for problem, segment in lasso.segments:
        count = min(n_small, segment.positions.stop) - segment.positions.start
        if count > 0:
            refitted = least_squares.relax(SolvedSegment(problem, segment.head(count)))
            refit_errors.append(_training_errors(refitted))
    sizes = counts + 1 if lasso.problem.model.fit_intercept else counts
    return min(
        _variance_of_best_refit(n_rows, np.concatenate(refit_errors), sizes[:n_small], n_features),
        _least_prediction_error(n_rows, summary.errors, sizes),
    )


def _training_errors(solved: SolvedSegment) -> Floats:
    design = solved.problem.design
    squares = design.squared_residuals(solved.segment.features, solved.segment.coefs)
    return squares[:, 0] * design.y_scale**2


def _variance_of_best_refit(n_rows: float, errors: Floats, sizes: Floats, n_features: int) -> float:
    """Return RSS / (n - size) for least squares on the best of some supports.

    A feature must earn the 2 log(p) that noise could (Foster and George, 1994). Weak ones are left
    in the residual.
    """
    with np.errstate(divide="ignore"):
        best = (n_rows * np.log(errors) + 2 * np.log(n_features + 1) * sizes).argmin()
    return float(errors[best] * n_rows / max(n_rows - sizes[best], 1))


def _least_prediction_error(n_rows: float, errors: Floats, sizes: Floats) -> float:
    """Return the least error by generalised cross-validation (Craven and Wahba, 1979)."""
    free_share = np.maximum(1 - sizes / n_rows, 1 / n_rows)
    is_informative = sizes <= max(LARGEST_SPENT_SHARE * n_rows, sizes.min())
    return float((errors / free_share**2)[is_informative].min())
