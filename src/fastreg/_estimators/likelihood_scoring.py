"""`scoring=` for the logistic and Poisson searches."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn import config_context
from sklearn.metrics import roc_auc_score

from fastreg._data.source import Source
from fastreg._data.validation import take_rows
from fastreg._design.dataset import Dataset
from fastreg._estimators.class_scorer import ClassEcho, counts_second_as_positive, with_classes
from fastreg._estimators.grid_model import GridModel
from fastreg._estimators.responses import labels_for, means, probabilities
from fastreg._estimators.scoring import Scoring
from fastreg._path.curve import Scorer as FoldScorer
from fastreg._path.curve import Trial
from fastreg._selection.scores import Echo, repeats_of, scored_rows
from fastreg._solver.glm.family import Binomial, Multinomial
from fastreg._types import Floats, Indices, Metadata, Scorer

LARGEST_MARGIN = -np.log(np.finfo(float).eps)  # scikit-learn's log loss clips probabilities there
# As in scikit-learn, these scores know every class, and take the second of two as positive.
NEEDS_EVERY_CLASS = re.compile("log_loss|brier|top_k|^(f1|precision|recall|jaccard)")


class LikelihoodScoring(Scoring):
    """The weights of a score are those in `params`, and never those of the classes."""

    def __init__(
        self,
        model: GridModel,
        scoring: str | Scorer,
        whole: Source,
        params: Metadata,
        classes: np.ndarray | None = None,
    ) -> None:
        super().__init__(model, scoring, whole, params)
        self._n_classes = 0 if classes is None else len(classes)
        if classes is None:
            return
        self._attributes = {"classes_": classes}
        if isinstance(scoring, str):
            self._labels = _labels_for_name(scoring, classes)
        else:
            self._scorer = with_classes(self._scorer, classes)

    def __call__(self, test: Source) -> FoldScorer:
        data = test.rows
        assert data is not None
        rows = scored_rows(data)
        params = self._params_for(data, rows)
        score = partial(self._score, params)
        if not isinstance(self._scoring, str):
            X, given = (take_rows(part, rows) for part in self._given)
            return partial(self._from_models, X, given, score)
        y, each = data.targets[rows] * data.y_unit, partial(_each, repeats_of(data))
        if not self._n_classes:
            return partial(each, lambda predictors: score(Echo(), means(predictors[0]), y[:, 0]))
        codes = y.argmax(axis=1) if self._n_classes > 2 else y[:, 0].astype(np.intp)
        if self._scoring not in ("accuracy", "neg_log_loss"):
            return partial(each, partial(self._by_echo, params, codes))
        weights = params.get("sample_weight", np.ones(len(rows)))
        measure = _accuracy if self._scoring == "accuracy" else _log_score
        return partial(each, partial(measure, codes, weights / weights.sum()))

    def _weights(self, test: Dataset) -> Floats | None:
        given = self._params.get("sample_weight")
        if given is None:
            return None
        return np.broadcast_to(np.asarray(given, float), test.sample.n_rows)

    def _by_echo(self, params: Metadata, codes: Indices, predictors: Floats) -> float:
        echo, missing = ClassEcho(self._labels), np.setdiff1d(range(self._n_classes), codes)
        name, weights = str(self._scoring), params.get("sample_weight")
        if len(missing) and name.startswith("roc_auc_ov") and self._n_classes > 2:
            return float(roc_auc_score(
                codes, probabilities(predictors.T), labels=np.arange(self._n_classes),
                multi_class=name.split("_")[2], sample_weight=weights,
                average="weighted" if name.endswith("weighted") else "macro",
            ))  # fmt: skip
        if not (len(missing) and NEEDS_EVERY_CLASS.search(name)):
            return self._score(params, echo, predictors.T, self._labels[codes])
        # A row of no weight tells the scorer of each class that these rows lack.
        more = 0, len(missing)
        weights = np.pad(np.ones(len(codes)) if weights is None else weights, more)
        X, y = np.pad(predictors.T, [more, (0, 0)]), np.append(codes, missing)
        with self._lock, config_context(**self._config):
            return float(self._scorer(echo, X, y, sample_weight=weights))


def _labels_for_name(name: str, classes: np.ndarray) -> np.ndarray:
    """The classes as a scorer by name sees them: numbers as they are, or else 0, 1, and so on."""
    codes = np.arange(len(classes))
    if classes.dtype.kind not in "iuf" or NEEDS_EVERY_CLASS.search(name):
        return codes
    if name == "average_precision" and counts_second_as_positive(classes):
        return codes
    return classes


def _each(repeats: Indices, score: Callable[[Floats], float], trial: Trial) -> Floats:
    """The score of each solution, with each test row counted so many times."""
    if repeats.max() == 1:
        return np.array(list(map(score, trial.predictors)))
    return np.array([score(each.repeat(repeats, axis=1)) for each in trial.predictors])


def _accuracy(codes: Indices, shares: Floats, predictors: Floats) -> float:
    is_right = labels_for(np.arange(max(len(predictors), 2)), predictors.T) == codes
    # Equal counts must give equal scores, whichever rows they are of.
    return float(is_right @ shares if np.ptp(shares) else is_right.mean())


def _log_score(codes: Indices, shares: Floats, predictors: Floats) -> float:
    if len(predictors) == 1:
        clipped = predictors.clip(-LARGEST_MARGIN, LARGEST_MARGIN)
        return -Binomial(codes[None] * 1.0, shares).fit(clipped).loss
    clipped = np.maximum(predictors, predictors.max(axis=0) - LARGEST_MARGIN)
    return -Multinomial(np.eye(len(predictors))[:, codes], shares).fit(clipped).loss
