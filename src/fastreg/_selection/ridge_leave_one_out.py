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
from fastreg._selection.ridge_search import RidgeSearch, ridge_result
from fastreg._selection.scoring import Scoring
from fastreg._types import Floats

# A scorer is given predictions for so few alphas at once that X is this many times their number.
X_PER_PREDICTION = 4


class LeaveOneOutOptions(NamedTuple):
    scoring: Scoring | None  # None means the negative mean squared error.
    per_target: bool
    keeps_rows: bool  # Whether to hand over a result for every row.


def leave_one_out_ridge(
    source: Source, alphas: Floats, ridge: RidgeOptions, options: LeaveOneOutOptions
) -> RidgeSearch:
    data = source.rows
    if data is None:
        return _search_in_chunks(source, alphas, ridge, options)
    left_out = LeaveOneOut(source, alphas, ridge.centred, ridge.standardize)
    errors = left_out.errors(slice(0, len(alphas))) if options.keeps_rows else None
    if options.scoring is None:
        if errors is None:
            squares = left_out.mean_squares(options.per_target)
        else:
            squares = np.einsum("i,ijk,ijk->jk", data.sample.weights, errors, errors)
        mean_weight = data.sample.total_weight / data.sample.n_rows
        result = _by_squared_errors(alphas, squares * mean_weight, data.y_unit, options)
    else:
        pieces = _error_pieces(left_out) if errors is None else [errors]
        scorer = options.scoring.for_fold(source, has_estimators=False)
        scores = []
        for piece in pieces:
            fits = [_LeftOutFit(data, piece, targets) for targets in _target_sets(source, options)]
            scores.append([scorer(fit, ()) for fit in fits])
        result = _by_scores(alphas, np.concatenate(scores, axis=1), options)
    rows = None if errors is None else _row_results(left_out, errors, options.scoring is not None)
    return RidgeSearch(result, left_out.system, rows)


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
        source, alphas, ridge.centred, ridge.standardize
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
    """`squares` are by target and alpha."""
    scores = -squares if options.per_target else -squares.mean(axis=0)
    return ridge_result(alphas, scores[..., None], SQUARED_ERROR, is_default=True, unit=y_unit**2)


def _by_scores(alphas: Floats, scores: Floats, options: LeaveOneOutOptions) -> CVResult:
    """`scores` have a row for each target, or one row for them all."""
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
        return results
    np.square(errors, out=errors)
    if data.weights is not None:
        errors *= data.weights[rows, None, None]
    results[rows] = errors
    results *= data.y_unit**2
    return results
