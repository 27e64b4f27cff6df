"""Chooses the alpha of ridge regression by its exact leave-one-out errors."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastreg._data.source import Source
from fastreg._design.dataset import Dataset
from fastreg._native.threads import blocks
from fastreg._path.held_out import HeldOutFit
from fastreg._ridge.forms import RidgeOptions
from fastreg._ridge.leave_one_out import LeaveOneOut, leave_one_out_in_chunks, predictions
from fastreg._ridge.system import penalties_at_once
from fastreg._selection.quadratic_scores import QUADRATIC_SCORES, SQUARED_ERROR
from fastreg._selection.result import CVResult
from fastreg._selection.ridge_search import RidgeSearch, ridge_result, within_one_se
from fastreg._selection.rules import AlphaRule
from fastreg._selection.scoring import Scoring
from fastreg._types import Floats

# A scorer is given predictions for so few alphas at once that X is this many times their number.
X_PER_PREDICTION = 4


class LeaveOneOutOptions(NamedTuple):
    scoring: Scoring | None  # None means the negative mean squared error.
    per_target: bool
    keeps_rows: bool  # Whether to hand over a result for every row.
    rule: AlphaRule
    keeps_predictions: bool  # Whether to hand over each row's prediction at the chosen alpha.


def leave_one_out_ridge(
    source: Source, alphas: Floats, ridge: RidgeOptions, options: LeaveOneOutOptions
) -> RidgeSearch:
    data = source.rows
    if options.rule == "1se" and (data is None or options.scoring is not None):
        raise ValueError(
            'With leave-one-out, alpha_rule="1se" needs the squared error of each row, and so X in '
            "memory and the default scoring. Otherwise set cv=5."
        )
    if data is None:
        return _search_in_chunks(source, alphas, ridge, options)
    left_out = LeaveOneOut(source, alphas, ridge.centred, ridge.scaling)
    errors = left_out.errors(slice(0, len(alphas))) if options.keeps_rows else None
    if options.scoring is None:
        if options.rule == "1se":
            squares, standard_errors = _squares_and_their_errors(left_out, options.per_target)
        elif errors is None:
            squares = left_out.mean_squares(options.per_target)
        else:
            squares = np.einsum("i,ijk,ijk->jk", data.sample.weights, errors, errors)
        mean_weight = data.sample.total_weight / data.sample.n_rows
        result = _by_squared_errors(alphas, squares * mean_weight, data.y_unit, options)
        if options.rule == "1se":
            result = within_one_se(result, standard_errors * mean_weight * data.y_unit**2)
    else:
        pieces = _error_pieces(left_out) if errors is None else [errors]
        scorer = options.scoring.for_fold(source, has_estimators=False)
        scores = []
        for piece in pieces:
            fits = [_LeftOutFit(data, piece, targets) for targets in _target_sets(source, options)]
            scores.append([scorer(fit, ()) for fit in fits])
        result = _by_scores(alphas, np.concatenate(scores, axis=1), options)
    rows = None if errors is None else _row_results(left_out, errors, options.scoring is not None)
    chosen = _chosen_predictions(left_out, result) if options.keeps_predictions else None
    return RidgeSearch(result, left_out.system, rows, chosen)


def _squares_and_their_errors(left_out: LeaveOneOut, per_target: bool) -> tuple[Floats, Floats]:
    """Return the mean squares by target and alpha, and the standard error of each search's."""
    sample = left_out.data.sample
    means = []
    variances = []
    for errors in _error_pieces(left_out):
        squares = errors**2
        means.append(np.tensordot(sample.weights, squares, 1))
        losses = squares if per_target else squares.mean(axis=1)
        deviations = losses - np.tensordot(sample.weights, losses, 1)
        variances.append(np.tensordot(sample.weights, deviations**2, 1))
    variance = np.concatenate(variances, axis=-1) / max(sample.effective_rows - 1, 1)
    return np.concatenate(means, axis=-1), np.sqrt(variance)


def _chosen_predictions(left_out: LeaveOneOut, result: CVResult) -> Floats:
    """Return each row's prediction at the chosen alpha. A row without weight gets NaN."""
    data = left_out.data
    rows = data.sample.rows
    y = data.outcomes(rows)
    chosen = np.broadcast_to(result.chosen_index, y.shape[1])
    for place in np.unique(chosen).tolist():
        errors = left_out.errors(slice(place, place + 1))[..., 0]
        y -= np.where(chosen == place, errors * data.y_unit, 0.0)
    out = np.full(data.targets.shape, np.nan)
    out[rows] = y
    return out


class _LeftOutFit(HeldOutFit):
    """The predictions of each row by the fit to all the others, given y minus those predictions."""

    def __init__(self, data: Dataset, errors: Floats, targets: slice) -> None:
        self.targets = targets
        self._data = data
        self._errors = errors[:, targets]  # (n_rows, n_targets, n_alphas)

    def predictors(self) -> Iterator[Floats]:
        y = self._data.targets[self._data.sample.rows, self.targets]
        yield (y.T - self._errors.T) * self._data.y_unit

    def squared_errors(self) -> Floats:
        return np.einsum("i,ijk,ijk->kj", self._data.sample.weights, self._errors, self._errors)


def _search_in_chunks(
    source: Any, alphas: Floats, ridge: RidgeOptions, options: LeaveOneOutOptions
) -> RidgeSearch:
    if options.keeps_rows:
        raise ValueError(
            "store_cv_results=True would collect a result for every row of the Dask "
            "collection. Leave it off, or pass X.compute()."
        )
    system, test, mean_weight = leave_one_out_in_chunks(
        source, alphas, ridge.centred, ridge.scaling
    )
    if options.scoring is None:
        result = _by_squared_errors(alphas, test.errors * mean_weight, test.y_unit, options)
        return RidgeSearch(result, system)
    score = QUADRATIC_SCORES[str(options.scoring.name)]
    tests = map(test.for_target, range(len(test.errors))) if options.per_target else [test]
    return RidgeSearch(_by_scores(alphas, np.array(list(map(score, tests))), options), system)


def _by_squared_errors(
    alphas: Floats, squares: Floats, y_unit: float, options: LeaveOneOutOptions
) -> CVResult:
    """Choose by the mean squared errors, which are by target and alpha."""
    scores = -squares if options.per_target else -squares.mean(axis=0)
    return ridge_result(alphas, scores[..., None], SQUARED_ERROR, is_default=True, unit=y_unit**2)


def _by_scores(alphas: Floats, scores: Floats, options: LeaveOneOutOptions) -> CVResult:
    """Choose by the scores, which have a row for each target, or one row for them all."""
    assert options.scoring is not None
    scores = scores if options.per_target else scores[0]
    return ridge_result(alphas, scores[..., None], options.scoring.name, is_default=False)


def _target_sets(source: Source, options: LeaveOneOutOptions) -> list[slice]:
    if options.per_target:
        return [slice(target, target + 1) for target in range(source.schema.n_targets)]
    return [slice(None)]


def _error_pieces(left_out: LeaveOneOut) -> Iterator[Floats]:
    data = left_out.data
    step = penalties_at_once(data.targets.size, int(data.storage.pass_work) // X_PER_PREDICTION)
    return map(left_out.errors, blocks(slice(0, len(left_out.alphas)), step))


def _row_results(left_out: LeaveOneOut, errors: Floats, wants_predictions: bool) -> Floats:
    """Return the predictions or the weighted squared errors of all rows, in the user's units."""
    data = left_out.data
    rows = data.sample.rows
    results = np.zeros((data.sample.n_rows, *errors.shape[1:]))
    if wants_predictions:
        results[rows] = data.targets[rows, :, None] - errors
        unused = np.setdiff1d(np.arange(data.sample.n_rows), rows)
        if len(unused):
            with np.errstate(all="ignore"):  # Rows without weight may hold anything.
                results[unused] = predictions(data, unused, left_out.system, left_out.alphas)
        results *= data.y_unit
        return results if data.offset is None else results + data.offset[..., None]
    np.square(errors, out=errors)
    if data.weights is not None:
        errors *= data.weights[rows, None, None]
    results[rows] = errors
    results *= data.y_unit**2
    return results
