"""Tells a scorer from `make_scorer` of the classes, as scikit-learn's logistic search does.

A metric that takes `labels` gets every class, since the test rows may lack one. One that takes
`pos_label` gets the second of two. What the scorer was made with is never overridden.

A scorer does not show its metric, so we learn what that takes from how the scorer answers.
"""

import warnings
from copy import copy
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin

from fastreg._data.outcomes import labels_for
from fastreg._estimators.responses import decisions, probabilities
from fastreg._estimators.sklearn_version import SCORES_CLASS_CODES
from fastreg._types import Data, Floats, Scorer

UNKNOWN_ARGUMENT = "argument_that_no_metric_takes"


class FixedPredictors(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its linear predictors, so that a scorer can judge those."""

    def __init__(self, labels: np.ndarray) -> None:
        self.labels = labels
        self.classes_ = labels

    def predict(self, predictors: Floats) -> np.ndarray:
        return labels_for(self.classes_, predictors)

    def decision_function(self, predictors: Floats) -> Floats:
        return decisions(predictors)

    def predict_proba(self, predictors: Floats) -> Floats:
        return probabilities(predictors)


def with_classes(scorer: Scorer, classes: np.ndarray) -> Scorer:
    """Return the scorer, made to pass the classes and the positive label to its metric."""
    if not hasattr(scorer, "set_score_request"):  # A plain function has no metric to tell.
        return scorer
    codes = np.arange(len(classes))
    has_labels = _was_made_with(scorer, "labels")
    has_positive = _was_made_with(scorer, "pos_label")
    probe_classes = classes if has_positive else codes
    needs_labels = not has_labels and _metric_takes(scorer, "labels", probe_classes)
    needs_positive = (
        len(classes) == 2
        and not (has_positive or has_labels)
        and _metric_takes(scorer, "pos_label", codes)
        and (needs_labels or counts_second_as_positive(classes))
    )
    # The scorer reads the model's response for the metric's default positive label, whatever it
    # is passed. That default is 1, so there the classes must appear as 0 and 1.
    shows_codes = needs_positive and _has_default_positive(scorer)
    shown = codes if shows_codes else classes
    arguments: dict[str, Any] = {}
    if needs_labels:
        arguments["labels"] = shown
    if needs_positive:
        arguments["pos_label"] = shown[1]
    if not arguments:
        return scorer

    def score(model: Any, X: Data, y: Data, **params: object) -> float:
        if shows_codes:
            model = copy(model)
            model.classes_ = codes
            y = (np.ravel(y) == classes[1]).astype(np.intp)
        with config_context(enable_metadata_routing=True):  # Else a scorer refuses arguments.
            return float(scorer(model, X, y, **arguments | params))

    return score


def counts_second_as_positive(classes: np.ndarray) -> bool:
    """Whether the second class is positive for a metric with no `labels`, as average precision.

    Before 1.10, scikit-learn leaves such a metric to its default, the class 1.
    """
    return SCORES_CLASS_CODES or 1 not in classes.tolist()


def _was_made_with(scorer: Any, argument: str) -> bool:
    """Whether the scorer has this argument already, which it warns of if asked to request it."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with config_context(enable_metadata_routing=True):
            copy(scorer).set_score_request(**{argument: True})
    return any(argument in str(warning.message) for warning in caught)


def _metric_takes(scorer: Scorer, argument: str, classes: np.ndarray) -> bool:
    """Whether the scorer's metric takes this argument.

    Python names the first argument that a function does not take, and does not run it.
    """
    error = _error_of_call(scorer, classes, {argument: None, UNKNOWN_ARGUMENT: None})
    return isinstance(error, TypeError) and UNKNOWN_ARGUMENT in str(error)


def _has_default_positive(scorer: Scorer) -> bool:
    """Whether the metric has a default positive label. Its scorer refuses classes that lack it."""
    error = _error_of_call(scorer, np.array(["first", "second"]), {UNKNOWN_ARGUMENT: None})
    return isinstance(error, ValueError)


def _error_of_call(
    scorer: Scorer, classes: np.ndarray, arguments: dict[str, None]
) -> Exception | None:
    """Return what the scorer raises on one row of each class, given these arguments."""
    predictors = np.zeros((len(classes), 1 if len(classes) == 2 else len(classes)))
    try:
        with config_context(enable_metadata_routing=True):
            scorer(FixedPredictors(classes), predictors, classes, **arguments)
    except Exception as error:  # A metric that takes any argument runs, and may raise anything.
        return error.with_traceback(None)  # The traceback's frames would keep the data in a cycle.
    return None
