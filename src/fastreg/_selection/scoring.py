"""`scoring=` for every search, by the cheapest route that gives the scorer's own value.

A score of squared errors needs only moments. Any other score by name needs only the predictions. A
scorer of the user's own may look at anything, so it is given an estimator and the rows.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial
from threading import Lock
from typing import Any, TypeAlias

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import indexable

from fastreg._data.source import Folds, Source
from fastreg._data.validation import take_rows
from fastreg._design.dataset import Dataset
from fastreg._design.squared_errors import SquaredErrors
from fastreg._loss.loss import Loss
from fastreg._path.held_out import HeldOutFit
from fastreg._selection.out_of_fold import FoldPredictors, each_solution, listed_rows, pooled
from fastreg._selection.quadratic_scores import (
    QUADRATIC_SCORES,
    is_quadratic_score,
    refuse_row_score,
    target_variances,
)
from fastreg._types import Data, Floats, Indices, Metadata, Scorer
from fastreg._warnings import warn

# A fold's scorer gives a score for each solution. The second argument yields the same solutions as
# estimators, which are made only if they are read.
FoldScorer: TypeAlias = Callable[[HeldOutFit, Iterable[BaseEstimator]], Floats]
# A metric gives the score of one solution's linear predictors, which have a row for each target.
Metric: TypeAlias = Callable[[Floats], float]
# The scores of these names mean something for a single row. The others compare rows.
SCORES_OF_ONE_ROW = re.compile("accuracy|top_k_accuracy|max_error|neg_(?!negative)")


class FixedPredictions(RegressorMixin, BaseEstimator):
    """A regressor that predicts its input, so that a scorer can judge predictions already made."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions


class Scoring:
    """Scores the solutions of a regression on the test rows of each fold.

    `scoring` is what the user gave, and `scorer` is scikit-learn's scorer for it. `params` are for
    that scorer, and include any `sample_weight`. If a score by name fails for some solutions alone,
    those get NaN and a warning, unless it `raises_errors`.
    """

    def __init__(
        self,
        scoring: str | Scorer,
        scorer: Scorer,
        params: Metadata,
        whole: Source,
        loss: Loss,
        raises_errors: bool = False,
    ) -> None:
        self.name = scoring if isinstance(scoring, str) else None
        self._scorer = scorer
        self._params = params
        self._loss = loss
        self._raises_errors = raises_errors
        self._given = whole.given
        if self._given is None and not is_quadratic_score(scoring):
            refuse_row_score(scoring)
        # Folds run on several threads, which lack the caller's settings. A scorer need not expect
        # to be called by two of them at once.
        self._config = get_config()
        self._lock = Lock()

    def for_fold(self, test: Source, has_estimators: bool = True) -> FoldScorer:
        """Return the scorer for these test rows. Without estimators, all scores use predictions."""
        if self._follows_from_squared_errors():
            return partial(self._score_errors, *target_variances(test), test.y_unit)
        data = test.rows
        assert data is not None
        if self.name is None and has_estimators:
            assert self._given is not None
            rows = listed_rows(data)
            X, y = (take_rows(values, rows) for values in indexable(*self._given))
            offset = None if data.offset is None else data.offset[rows]
            return partial(self._score_estimators, X, y, offset, self._params_for(data, rows))
        return partial(self._score_predictors, data)

    def needs_pooling(self, folds: Folds) -> bool:
        """Whether some test set cannot be scored alone, so that all must be scored as one."""
        if self.name is None or SCORES_OF_ONE_ROW.match(self.name):
            return False
        return any(self.is_too_small(test, test.sample.rows) for test in folds.test_sets())

    def is_too_small(self, data: Dataset, rows: Indices) -> bool:
        """Whether a score that compares rows is undefined on these."""
        return len(rows) < 2

    def pooled_scores(
        self, data: Dataset, by_alpha: Iterable[Iterable[FoldPredictors]], targets: slice
    ) -> Floats:
        """Return the scores of all the folds' predictions together, by gamma and alpha."""
        metric = None
        scores = []
        for rows, predictors in map(pooled, by_alpha):
            metric = metric or self.metric(data, rows, targets)
            scores.append([metric(each) for each in predictors])
        return np.array(scores).T

    def call_scorer(self, estimator: object, X: Data, y: Data, params: Metadata) -> float:
        """Call the scorer. If it takes no weights, warn and call it without them."""
        with self._lock, config_context(**self._config):
            try:
                return float(self._scorer(estimator, X, y, **params))
            except TypeError as error:
                if "sample_weight" not in params or "sample_weight" not in str(error):
                    raise
            warn(
                f"The scoring {self._scorer} does not support sample_weight, so scores are "
                "unweighted."
            )
            unweighted = {name: value for name, value in params.items() if name != "sample_weight"}
            return float(self._scorer(estimator, X, y, **unweighted))

    def _follows_from_squared_errors(self) -> bool:
        return is_quadratic_score(self.name)

    def metric(self, data: Dataset, rows: Indices, targets: slice) -> Metric:
        """Return the function that scores the linear predictors of these rows and targets."""
        y = data.outcomes(rows)[:, targets]
        params = self._params_for(data, rows)
        if self.name == "neg_mean_absolute_error":
            shares = row_shares(params, len(y))
            return partial(self._negative_absolute_error, np.ascontiguousarray(y.T), shares)
        columns = 0 if y.shape[1] == 1 else slice(None)
        truth = y[:, columns]

        def metric(predictors: Floats) -> float:
            predictions = self._loss.mean(predictors).T[:, columns]
            try:
                return self.call_scorer(FixedPredictions(), predictions, truth, params)
            except ValueError as error:  # A deviance raises this at a negative prediction.
                if self._raises_errors:
                    raise
                # This call raises the error again if y is at fault.
                self.call_scorer(FixedPredictions(), truth, truth, params)
                warn(f"Some alphas could not be scored, and are passed over: {error}")
                return np.nan

        return metric

    def _negative_absolute_error(self, y: Floats, shares: Floats, predictors: Floats) -> float:
        return -float((np.abs(self._loss.mean(predictors) - y) @ shares).mean())

    def _score_errors(
        self, variances: Floats, n_rows: int, y_unit: float, fit: HeldOutFit, _: object
    ) -> Floats:
        errors = SquaredErrors(fit.squared_errors().T, variances[fit.targets], n_rows, y_unit)
        with self._lock:
            return QUADRATIC_SCORES[str(self.name)](errors)

    def _score_predictors(self, test: Dataset, fit: HeldOutFit, _: object) -> Floats:
        metric = self.metric(test, listed_rows(test), fit.targets)
        return np.array([metric(predictors) for predictors in each_solution(fit, test)])

    def _score_estimators(
        self,
        X: Data,
        y: Data,
        offset: Floats | None,
        params: Metadata,
        fit: HeldOutFit,
        estimators: Iterable[Any],
    ) -> Floats:
        if fit.targets.start is not None:
            y = np.asarray(y)[:, fit.targets.start]
        scores = []
        for estimator in estimators:
            if offset is not None:  # A scorer calls `predict(X)`, and cannot pass the offset on.
                estimator._test_offset = offset[:, fit.targets]
            scores.append(self.call_scorer(estimator, X, y, params))
        return np.array(scores)

    def _params_for(self, data: Dataset, rows: Indices) -> Metadata:
        return _for_rows(self._params, rows, data.sample.n_rows)


def row_shares(params: Any, n_rows: int) -> Floats:
    """Return each test row's share of the weight of a score."""
    weights = params.get("sample_weight", np.ones(n_rows))
    return weights / weights.sum()


def _for_rows(params: Metadata, rows: Indices, n_rows: int) -> Metadata:
    """Cut the parameters that have a value for each of the data's rows down to these rows."""
    return {
        name: np.asarray(value)[rows] if np.asarray(value).shape[:1] == (n_rows,) else value
        for name, value in params.items()
    }
