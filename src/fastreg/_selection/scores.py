"""Turns held-out errors, or predictions, into scores."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, NoReturn

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import UndefinedMetricWarning

from fastreg._design.dataset import Dataset
from fastreg._types import Data, Floats, Indices, Metadata, Scorer
from fastreg._warnings import warn

SQUARED_ERROR = "neg_mean_squared_error"


class HeldOut(NamedTuple):
    """Weighted means over the test rows of a fold, in units of y that are `unit`."""

    squared_errors: Floats  # (n_targets, n_alphas)
    variances: Floats  # of each target
    n_samples: int
    unit: float

    def target(self, index: int) -> "HeldOut":
        errors, variances = self.squared_errors[[index]], self.variances[[index]]
        return self._replace(squared_errors=errors, variances=variances)


def _r2(held_out: HeldOut) -> Floats:
    errors, variances = held_out.squared_errors, held_out.variances[:, None]
    if held_out.n_samples < 2:
        message = "R^2 score is not well-defined with less than two samples."
        warn(message, UndefinedMetricWarning)
        return np.full(errors.shape[1], np.nan)
    unexplained = np.divide(errors, variances, out=(errors > 0).astype(float), where=variances > 0)
    return 1 - unexplained.mean(axis=0)


# The scores that follow from second moments alone.
QUADRATIC_SCORES: dict[str | None, Callable[[HeldOut], Floats]] = {
    None: _r2,
    "r2": _r2,
    SQUARED_ERROR: lambda fold: -fold.squared_errors.mean(axis=0) * fold.unit**2,
    "neg_root_mean_squared_error": lambda fold: -np.sqrt(fold.squared_errors).mean(0) * fold.unit,
}


def fold_scores(scoring: str | None, folds: Iterable[HeldOut]) -> tuple[str, Floats]:
    """The name of the score, and its values by fold and alpha.

    By default it is R², or the squared error if a fold of one row leaves R² undefined.
    """
    scores, squared_errors = [], []  # by alpha alone, so that the folds need not be kept
    for fold in folds:
        if scoring is None:
            squared_errors.append(QUADRATIC_SCORES[SQUARED_ERROR](fold))
        if scoring is not None or fold.n_samples >= 2:
            scores.append(QUADRATIC_SCORES[scoring](fold))
    if len(scores) < len(squared_errors):
        return SQUARED_ERROR, np.array(squared_errors)
    return scoring or "r2", np.array(scores)


def refuse_row_score(scoring: object) -> NoReturn:
    raise ValueError(
        f"scoring={scoring!r} needs the rows themselves. With moments or Dask, use "
        f"one of {list(QUADRATIC_SCORES)}."
    )


class Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are already made."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions


def repeats_of(test: Dataset) -> Indices:
    """How often the split holds each of these rows, as a bootstrap holds some more than once."""
    sample = test.sample
    counts = sample.weights * sample.total_weight
    if test.weights is not None:
        counts = counts / test.weights[sample.rows]
    return np.rint(counts).astype(np.intp)


def scored_rows(test: Dataset) -> Indices:
    """The rows that a scorer is given: each as often as the split holds it."""
    return test.sample.rows.repeat(repeats_of(test))


def params_for_rows(params: Metadata, rows: Indices, n_rows: int) -> Metadata:
    """The parameters, with those that have a value for each of `n_rows` cut down to these rows."""
    return {
        name: np.asarray(value)[rows] if np.asarray(value).shape[:1] == (n_rows,) else value
        for name, value in params.items()
    }


def score_rows(scorer: Scorer, model: object, X: Data, y: Data, params: Metadata) -> float:
    """Call the scorer. If it takes no weights, warn and call it without them."""
    try:
        return float(scorer(model, X, y, **params))
    except TypeError as error:
        if "sample_weight" not in params or "sample_weight" not in str(error):
            raise
    warn(f"The scoring {scorer} does not support sample_weight, so scores are unweighted.")
    unweighted = {name: value for name, value in params.items() if name != "sample_weight"}
    return float(scorer(model, X, y, **unweighted))
