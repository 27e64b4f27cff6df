"""`scoring=` for the lasso searches, by the cheapest route that gives the scorer's own value."""

from collections.abc import Callable
from functools import partial
from threading import Lock

import numpy as np
from sklearn import config_context, get_config
from sklearn.metrics import check_scoring
from sklearn.utils import indexable

from fastreg._data.memory import RowSource
from fastreg._data.source import Source
from fastreg._data.validation import take_rows
from fastreg._design.dataset import Dataset
from fastreg._estimators.grid_model import GridModel
from fastreg._path.curve import Scorer as FoldScorer
from fastreg._path.curve import Trial
from fastreg._selection.held_out import target_variances
from fastreg._selection.scores import (
    QUADRATIC_SCORES,
    Echo,
    HeldOut,
    params_for_rows,
    refuse_row_score,
    repeats_of,
    score_rows,
    scored_rows,
)
from fastreg._types import Data, Floats, Indices, Metadata, Scorer
from fastreg._warnings import warn


class Scoring:
    """Called with a fold's test rows, it gives the scorer for solutions on the others."""

    def __init__(
        self, model: GridModel, scoring: str | Scorer, whole: Source, params: Metadata
    ) -> None:
        self._model, self._scoring, self._params, self._whole = model, scoring, params, whole
        self._scorer, self._config = check_scoring(model, scoring), get_config()
        self._attributes: dict[str, object] = {}  # that every model on a fold has
        self._lock = Lock()  # folds run on several threads, and a scorer need not expect that
        if isinstance(whole, RowSource) and whole.given:
            self._given = indexable(*whole.given) if callable(scoring) else ()
        elif not self._is_quadratic:
            refuse_row_score(scoring)

    @property
    def _is_quadratic(self) -> bool:
        return isinstance(self._scoring, str) and self._scoring in QUADRATIC_SCORES

    def __call__(self, test: Source) -> FoldScorer:
        if self._is_quadratic:
            return partial(self._from_errors, *target_variances(test))
        assert test.rows is not None
        if self._scoring == "neg_mean_absolute_error":
            return partial(_absolute_error, test.rows)
        rows = scored_rows(test.rows)
        score = partial(self._score, self._params_for(test.rows, rows))
        if isinstance(self._scoring, str):  # these look at nothing but the predictions
            return partial(_from_predictions, test.rows, score)
        X, y = (take_rows(part, rows) for part in self._given)
        return partial(self._from_models, X, y, score)

    def _from_errors(self, variances: Floats, n_rows: int, trial: Trial) -> Floats:
        unit = trial.instance.design.y_unit
        held_out = HeldOut(trial.squared_errors.T, variances[trial.targets], n_rows, unit)
        with self._lock:
            return QUADRATIC_SCORES[str(self._scoring)](held_out)

    def _from_models(self, X: Data, y: Data, score: Scorer, trial: Trial) -> Floats:
        fits, objective, schema = trial.solutions(), trial.instance.objective, self._whole.schema
        if objective.target is not None:
            y = np.asarray(y)[:, objective.target]
        scores = np.empty(len(fits.gaps))
        for i, alpha in enumerate(np.resize(trial.alphas, len(scores))):
            model = self._model._plain(float(alpha), objective.given_ratio)
            fitted = model._fitted(schema, fits.only(i), model._tasks) | self._attributes
            scores[i] = score(model._store(schema, **fitted), X, y)
        return scores

    def _weights(self, test: Dataset) -> Floats | None:
        """The weights of the scores, for all rows of the data."""
        return test.weights

    def _params_for(self, test: Dataset, rows: Indices) -> Metadata:
        """The scorer's parameters for these rows, with their weights."""
        params, weights = dict(self._params), self._weights(test)
        if weights is not None:
            params["sample_weight"] = weights
        return params_for_rows(params, rows, test.sample.n_rows)

    def _score(self, params: Metadata, model: object, X: Data, y: Data) -> float:
        with self._lock, config_context(**self._config):
            return score_rows(self._scorer, model, X, y, params)


def _absolute_error(test: Dataset, trial: Trial) -> Floats:
    means = [np.abs(part, out=part) @ test.sample.weights for part in trial.residuals()]
    return -np.vstack(means).mean(axis=1)


def _from_predictions(test: Dataset, score: Callable[..., float], trial: Trial) -> Floats:
    repeats = repeats_of(test)
    y = test.targets[scored_rows(test), trial.targets] * test.y_unit
    tasks = 0 if y.shape[1] == 1 else slice(None)
    guesses = (
        y + residuals.T.repeat(repeats, axis=0) for part in trial.residuals() for residuals in part
    )

    def score_or_nan(guess: Floats) -> float:
        try:
            return score(Echo(), guess[:, tasks], y[:, tasks])
        except ValueError as error:  # as a deviance raises at a negative prediction
            score(Echo(), y[:, tasks], y[:, tasks])  # unless y itself is at fault
            warn(f"Some alphas could not be scored, and are passed over: {error}")
            return np.nan

    return np.array(list(map(score_or_nan, guesses)))
