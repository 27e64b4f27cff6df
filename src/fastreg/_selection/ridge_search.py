"""Chooses the alpha of ridge regression on folds. One decomposition of each serves all alphas."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from fastreg._data.folds import CountedFolds
from fastreg._data.source import Fold, Folds
from fastreg._design.linear_fit import LinearFit
from fastreg._design.squared_errors import SquaredErrors
from fastreg._path.held_out import HeldOutFit, HeldOutLeastSquares, ScaledCoefs
from fastreg._ridge.forms import RidgeOptions, is_factorable
from fastreg._ridge.system import RidgeSystem
from fastreg._selection.fold_batch import in_batches
from fastreg._selection.quadratic_scores import QUADRATIC_SCORES, SQUARED_ERROR, target_variances
from fastreg._selection.result import CVResult
from fastreg._selection.rules import first_best
from fastreg._selection.scoring import Scoring
from fastreg._types import Floats, Indices

# Where a fold is solved by iteration, it is to the default tol of `Ridge`.
FOLD_TOL = 1e-4

# This turns a fit and its alpha into an estimator, for a scorer of the user's own.
AsEstimator = Callable[[LinearFit, float], BaseEstimator]


class RidgeSearch(NamedTuple):
    result: CVResult
    system: RidgeSystem  # The system of all the rows, for the refit.
    # What leave-one-out found for each row, target and alpha, if that was asked for.
    row_results: Floats | None = None


def cross_validate_ridge(
    folds: Folds,
    alphas: Floats,
    options: RidgeOptions,
    scoring: Scoring | None,
    as_estimator: AsEstimator,
) -> RidgeSearch:
    """Score each alpha on each fold, and choose the best.

    Without a scoring the score is R², or the squared error if a fold has one test row.
    """
    counted = CountedFolds(_summarised_if_tall(folds))
    system = options.system(counted.whole)  # This comes first, because it checks the values of X.
    each_fold = (fold for (fold,) in in_batches(counted, 1))
    options = replace(options, tol=FOLD_TOL)
    name: str | None
    if scoring is None:
        name, scores = _default_scores(each_fold, alphas, options)
    else:
        name = scoring.name
        scores = [_scores(fold, alphas, options, scoring, as_estimator) for fold in each_fold]
    result = ridge_result(alphas, np.array(scores).T, name, is_default=scoring is None)
    return RidgeSearch(result._replace(coverage=counted.coverage), system)


def ridge_result(
    alphas: Floats, scores: Floats, name: str | None, is_default: bool, unit: float = 1.0
) -> CVResult:
    """Choose by these scores, of shape ([n_targets,] n_alphas, n_folds), which are in this unit.

    An infinite score marks an alpha that a bound ruled out.
    """
    best = first_best(scores.mean(axis=-1))
    scores = np.where(np.isinf(scores), np.nan, scores * unit)[..., None, None, :, :]
    is_error = is_default and name == SQUARED_ERROR
    return CVResult(
        alphas=np.broadcast_to(alphas, (*best.shape, 1, len(alphas))),
        errors=-scores if is_error else None,
        error_name="squared error",
        scores=None if is_error else scores,
        score_name=name,
        n_planned=len(alphas),
        ratio_index=np.zeros_like(best),
        gamma_index=np.zeros_like(best),
        best_index=best,
        chosen_index=best,
        best_name="best",
    )


def held_out_fits(
    fold: Fold, system: RidgeSystem, alphas: Floats, fit_intercept: bool
) -> Iterator[tuple[Indices, HeldOutFit, Floats]]:
    """Yield the places of a few alphas at a time, with their fits and their coefficients."""
    features = np.arange(len(system.x_mean))
    x_scale = np.where(system.x_spread > 0, system.x_spread / system.x_unit, 1.0)
    for places, coefs in system.path(alphas / system.weight):
        scaled = ScaledCoefs(
            features, coefs * system.x_spread, system.x_mean / system.x_unit, x_scale
        )
        fit = HeldOutLeastSquares(
            fold, scaled, system.y_mean, fit_intercept, is_ill_conditioned=True, targets=slice(None)
        )
        yield places, fit, coefs


def _summarised_if_tall(folds: Folds) -> Folds:
    """Moments pay if those of all folds together are no larger than X."""
    data = folds.whole.rows
    if data and is_factorable(data) and folds.count * len(data.x_unit) <= len(data.sample.rows):
        return folds.summarised()
    return folds


def _scores(
    fold: Fold, alphas: Floats, options: RidgeOptions, scoring: Scoring, as_estimator: AsEstimator
) -> Floats:
    system = options.system(fold.train)
    scorer = scoring.for_fold(fold.test)
    scores = np.empty(len(alphas))
    for places, fit, coefs in held_out_fits(fold, system, alphas, options.centred):
        estimators = map(as_estimator, map(system.model, coefs), alphas[places])
        scores[places] = scorer(fit, estimators)
    return scores


def _default_scores(
    folds: Iterator[Fold], alphas: Floats, options: RidgeOptions
) -> tuple[str, list[Floats]]:
    """Return the name of the score, and its values by fold and alpha."""
    squared_errors = []
    r2_scores = []
    for fold in folds:
        system = options.system(fold.train)
        errors = np.empty((len(alphas), len(system.y_mean)))
        for places, fit, _ in held_out_fits(fold, system, alphas, options.centred):
            errors[places] = fit.squared_errors()
        test = SquaredErrors(errors.T, *target_variances(fold.test), system.y_unit)
        squared_errors.append(QUADRATIC_SCORES[SQUARED_ERROR](test))
        if test.n_rows > 1:
            r2_scores.append(QUADRATIC_SCORES["r2"](test))
    if len(r2_scores) < len(squared_errors):
        return SQUARED_ERROR, squared_errors
    return "r2", r2_scores
