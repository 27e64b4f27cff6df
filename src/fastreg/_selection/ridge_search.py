"""Chooses the alpha of ridge regression on folds. One decomposition of each serves all alphas."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from fastreg._data.folds import CountedFolds
from fastreg._data.source import Fold, Folds, Source
from fastreg._design.dataset import Dataset
from fastreg._design.linear_fit import LinearFit
from fastreg._design.squared_errors import SquaredErrors
from fastreg._path.held_out import HeldOutFit, HeldOutLeastSquares, ScaledCoefs
from fastreg._ridge.forms import RidgeOptions, is_factorable
from fastreg._ridge.standardized import ColumnScaling, deviations_of
from fastreg._ridge.system import RidgeSystem
from fastreg._selection.fold_batch import in_batches
from fastreg._selection.out_of_fold import FoldPredictors, by_row, fold_predictors
from fastreg._selection.quadratic_scores import QUADRATIC_SCORES, SQUARED_ERROR, target_variances
from fastreg._selection.result import CVResult
from fastreg._selection.rules import (
    SINGLE_SPLIT,
    AlphaRule,
    first_best,
    refuse_pooled_one_se,
    standard_error,
)
from fastreg._selection.scoring import Scoring
from fastreg._types import Floats, Indices

# Where a fold is solved by iteration, it is to the default tol of `Ridge`.
FOLD_TOL = 1e-4
# An automatic grid runs from this share of the least column's squares, to this share of all theirs.
LEAST_SHARE = 1e-8
LARGEST_SHARE = 100.0
ALPHAS_PER_DECADE = 5
MOST_ALPHAS = 100

# This turns a fit and its alpha into an estimator, for a scorer of the user's own.
AsEstimator = Callable[[LinearFit, float], BaseEstimator]


class RidgeSearch(NamedTuple):
    result: CVResult
    system: RidgeSystem  # The system of all the rows, for the refit.
    # What leave-one-out found for each row, target and alpha, if that was asked for.
    row_results: Floats | None = None
    # Each row's predictions at the chosen alpha from the fits without it, if those were asked for.
    predictions: Floats | None = None


class FoldOptions(NamedTuple):
    scoring: Scoring | None  # None means R², or the squared error if a fold has one test row.
    as_estimator: AsEstimator
    rule: AlphaRule
    keeps_predictions: bool
    # This gives the scaling for a fold's training rows, if its factors depend on the data.
    scaling_for: Callable[[Dataset], ColumnScaling] | None


def automatic_alphas(source: Source, scaling: ColumnScaling) -> Floats:
    """Return rising alphas, from one that shrinks nothing to one that shrinks everything.

    Alpha halves a direction whose sum of squares equals it. The largest of those sums is at most
    that of all the columns, and the smallest may lie far below that of any one column.
    """
    deviations, _ = deviations_of(source)
    variances = scaling.of_penalised(deviations / scaling.scale(deviations)) ** 2
    variances = variances[variances > 0]
    if not len(variances):
        return np.ones(1)
    weight = source.rows.sample.total_weight if source.rows else source.moments().weight
    ends = weight * np.array([LEAST_SHARE * variances.min(), LARGEST_SHARE * variances.sum()])
    count = 1 + round(ALPHAS_PER_DECADE * np.log10(ends[1] / ends[0]))
    return np.geomspace(ends[0], ends[1], min(count, MOST_ALPHAS))


def cross_validate_ridge(
    folds: Folds, alphas: Floats, ridge: RidgeOptions, options: FoldOptions
) -> RidgeSearch:
    """Score each alpha on each fold, and choose by the rule."""
    scoring = options.scoring
    data = folds.whole.rows
    is_pooled = scoring is not None and scoring.needs_pooling(folds)
    counted = CountedFolds(_summarised_if_tall(folds))
    system = ridge.system(counted.whole)  # This comes first, because it checks the values of X.
    each_fold = (fold for (fold,) in in_batches(counted, 1))
    fits = _FoldFits(alphas, replace(ridge, tol=FOLD_TOL), options, is_pooled)
    name: str | None
    if scoring is None:
        name, by_fold = _default_scores(each_fold, fits)
        scores = np.array(by_fold).T
    elif is_pooled:
        refuse_pooled_one_se(options.rule)
        assert data is not None
        for fold in each_fold:
            fits.predict(fold)
        n_folds = len(fits.predictors[0])
        name = scoring.name
        scores = scoring.pooled_scores(data, fits.predictors, slice(None)).T.repeat(n_folds, axis=1)
    else:
        name = scoring.name
        by_fold = [_scores(fold, fits, scoring, options.as_estimator) for fold in each_fold]
        scores = np.array(by_fold).T
    result = ridge_result(alphas, scores, name, is_default=scoring is None)
    result = result._replace(coverage=counted.coverage)
    if options.rule == "1se":
        if scores.shape[1] == 1:
            raise ValueError(SINGLE_SPLIT)
        result = within_one_se(result, standard_error(scores, counted.coverage))
    predictions = None
    if options.keeps_predictions:
        assert data is not None
        predictions = by_row(fits.predictors[result.chosen_index], 0, data.sample.n_rows)
    return RidgeSearch(result, system, predictions=predictions)


def within_one_se(result: CVResult, standard_errors: Floats) -> CVResult:
    """Choose the largest alpha within a standard error of the best, given one for each alpha."""
    means = result.losses[..., 0, 0, :, :].mean(axis=-1)
    limits = np.take_along_axis(means + standard_errors, result.best_index[..., None], axis=-1)
    chosen = np.where(means <= limits, result.alphas[..., 0, :], -np.inf).argmax(axis=-1)
    return result._replace(one_se_index=chosen, chosen_index=chosen)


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


class _FoldFits:
    """Fits each fold at every alpha, and keeps what the fits predict if that is needed."""

    def __init__(
        self, alphas: Floats, ridge: RidgeOptions, options: FoldOptions, is_pooled: bool
    ) -> None:
        self.alphas = alphas
        self._ridge = ridge
        self._scaling_for = options.scaling_for
        self._keeps_predictors = is_pooled or options.keeps_predictions
        self.predictors: list[list[FoldPredictors]] = [[] for _ in alphas]  # By alpha and fold.

    def on(self, fold: Fold) -> Iterator[tuple[Indices, HeldOutFit, Iterator[LinearFit]]]:
        """Yield the places of a few alphas at a time, with their fits in two forms."""
        ridge = self._ridge
        if self._scaling_for:
            assert fold.train.rows is not None
            ridge = replace(ridge, scaling=self._scaling_for(fold.train.rows))
        system = ridge.system(fold.train)
        for places, fit, coefs in held_out_fits(fold, system, self.alphas, ridge.centred):
            if self._keeps_predictors:
                assert fold.test.rows is not None
                for place, each in zip(places, fold_predictors(fit, fold.test.rows), strict=True):
                    self.predictors[place].append(each)
            yield places, fit, map(system.model, coefs)

    def predict(self, fold: Fold) -> None:
        """Fit this fold only to add to `predictors`."""
        for _ in self.on(fold):
            pass


def _summarised_if_tall(folds: Folds) -> Folds:
    """Moments pay if those of all folds together are no larger than X."""
    data = folds.whole.rows
    if data and is_factorable(data) and folds.count * len(data.x_unit) <= len(data.sample.rows):
        return folds.summarised()
    return folds


def _scores(fold: Fold, fits: _FoldFits, scoring: Scoring, as_estimator: AsEstimator) -> Floats:
    scorer = scoring.for_fold(fold.test)
    scores = np.empty(len(fits.alphas))
    for places, fit, models in fits.on(fold):
        scores[places] = scorer(fit, map(as_estimator, models, fits.alphas[places]))
    return scores


def _default_scores(folds: Iterator[Fold], fits: _FoldFits) -> tuple[str, list[Floats]]:
    """Return the name of the score, and its values by fold and alpha."""
    squared_errors = []
    r2_scores = []
    for fold in folds:
        errors = np.empty((len(fits.alphas), fold.test.schema.n_targets))
        for places, fit, _ in fits.on(fold):
            errors[places] = fit.squared_errors()
        test = SquaredErrors(errors.T, *target_variances(fold.test), fold.test.y_unit)
        squared_errors.append(QUADRATIC_SCORES[SQUARED_ERROR](test))
        if test.n_rows > 1:
            r2_scores.append(QUADRATIC_SCORES["r2"](test))
    if len(r2_scores) < len(squared_errors):
        return SQUARED_ERROR, squared_errors
    return "r2", r2_scores
