"""`scoring=` for a search of classifiers, whose scorers must know every class."""

import re
from functools import partial

import numpy as np
from sklearn.metrics import roc_auc_score

from fastreg._data.outcomes import labels_for
from fastreg._data.source import Source
from fastreg._design.dataset import Dataset
from fastreg._estimators.class_scorer import (
    FixedPredictors,
    counts_second_as_positive,
    with_classes,
)
from fastreg._estimators.responses import probabilities
from fastreg._loss.loss import Loss
from fastreg._selection.scoring import Metric, Scoring, row_shares
from fastreg._types import Floats, Indices, Metadata, Scorer

# scikit-learn's log loss clips the probabilities where the log odds reach this.
LARGEST_LOG_ODDS = -np.log(np.finfo(float).eps)
# As in scikit-learn, these scores know every class, and take the second of two as positive.
NEEDS_EVERY_CLASS = re.compile("log_loss|brier|top_k|^(f1|precision|recall|jaccard)")


class ClassScoring(Scoring):
    """The weights of a score are those in `params`, and never those of the classes."""

    def __init__(
        self,
        scoring: str | Scorer,
        scorer: Scorer,
        params: Metadata,
        whole: Source,
        loss: Loss,
        classes: np.ndarray,
    ) -> None:
        if not isinstance(scoring, str):
            scorer = with_classes(scorer, classes)
        super().__init__(scoring, scorer, params, whole, loss)
        self._classes = classes

    def _follows_from_squared_errors(self) -> bool:
        return False

    def is_too_small(self, data: Dataset, rows: Indices) -> bool:
        """A score of the order of the rows needs every class, or two if it compares pairs."""
        name = str(self.name)
        if not name.startswith(("roc_auc", "average_precision")):
            return super().is_too_small(data, rows)
        n_needed = 2 if name.startswith("roc_auc_ovo") else len(self._classes)
        return len(np.unique(self._codes(data.outcomes(rows)))) < n_needed

    def _codes(self, y: Floats) -> Indices:
        return y.argmax(axis=1) if len(self._classes) > 2 else (y[:, 0] > 0).astype(np.intp)

    def metric(self, data: Dataset, rows: Indices, targets: slice) -> Metric:
        y = data.outcomes(rows)
        codes = self._codes(y)
        params = self._params_for(data, rows)
        if self.name == "accuracy":
            return partial(_accuracy, codes, row_shares(params, len(y)))
        if self.name == "neg_log_loss":
            loss = self._loss.bind(np.ascontiguousarray(y.T), row_shares(params, len(y)))
            return lambda predictors: -loss.at(_clipped(predictors)).value
        return partial(self._score_by_name, codes, params)

    def _score_by_name(self, codes: Indices, params: Metadata, predictors: Floats) -> float:
        name = str(self.name)
        n_classes = len(self._classes)
        labels = self._classes if self.name is None else _labels_for_score(name, self._classes)
        missing = np.setdiff1d(range(n_classes), codes)
        weights = params.get("sample_weight")
        if len(missing) and name.startswith("roc_auc_ov") and n_classes > 2:
            area = roc_auc_score(
                codes,
                probabilities(predictors.T),
                labels=np.arange(n_classes),
                multi_class=name.split("_")[2],
                sample_weight=weights,
                average="weighted" if name.endswith("weighted") else "macro",
            )
            return float(area)
        model = FixedPredictors(labels)
        if not (len(missing) and NEEDS_EVERY_CLASS.search(name)):
            return self.call_scorer(model, predictors.T, labels[codes], params)
        # A row of no weight tells the scorer of each class that these rows lack.
        padding = (0, len(missing))
        weights = np.pad(np.ones(len(codes)) if weights is None else weights, padding)
        X = np.pad(predictors.T, [padding, (0, 0)])
        return self.call_scorer(model, X, np.append(codes, missing), {"sample_weight": weights})


def _labels_for_score(name: str, classes: np.ndarray) -> np.ndarray:
    """Return the classes as a scorer by name sees them: numbers as they are, or else 0, 1, ..."""
    codes = np.arange(len(classes))
    if classes.dtype.kind not in "iuf" or NEEDS_EVERY_CLASS.search(name):
        return codes
    if name == "average_precision" and counts_second_as_positive(classes):
        return codes
    return classes


def _accuracy(codes: Indices, shares: Floats, predictors: Floats) -> float:
    is_right = labels_for(np.arange(max(len(predictors), 2)), predictors.T) == codes
    # Equal counts must give equal scores, whichever rows they are of.
    return float(is_right @ shares if np.ptp(shares) else is_right.mean())


def _clipped(predictors: Floats) -> Floats:
    if len(predictors) == 1:
        return predictors.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
    return np.maximum(predictors, predictors.max(axis=0) - LARGEST_LOG_ODDS)
