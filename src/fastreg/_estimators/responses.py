"""What a logistic model makes of its linear predictors, which have a row per sample."""

import numpy as np
from scipy import special

from fastreg._loss.multinomial import softmax
from fastreg._types import Floats


def decisions(predictors: Floats) -> Floats:
    return predictors[:, 0] if predictors.shape[1] == 1 else predictors


def probabilities(predictors: Floats) -> Floats:
    return to_probabilities(predictors.copy())


def to_probabilities(predictors: Floats) -> Floats:
    """Return the probabilities, for which the predictors may be overwritten."""
    if predictors.shape[1] > 1:
        return softmax(predictors)
    odds_against = np.empty((len(predictors), 2), predictors.dtype)
    odds_against[:, 0] = predictors[:, 0]
    np.negative(predictors[:, 0], out=odds_against[:, 1])
    with np.errstate(over="ignore"):
        np.exp(odds_against, out=odds_against)
    odds_against += 1
    return np.reciprocal(odds_against, out=odds_against)


def log_probabilities(predictors: Floats) -> Floats:
    if predictors.shape[1] == 1:
        return special.log_expit(np.hstack([-predictors, predictors]))
    return special.log_softmax(predictors, axis=1)


def one_vs_rest_log_probabilities(predictors: Floats) -> Floats:
    """Each class has its own binary model. Their probabilities are scaled to sum to one."""
    return special.log_softmax(special.log_expit(predictors), axis=1)


def one_vs_rest_probabilities(predictors: Floats) -> Floats:
    return np.exp(one_vs_rest_log_probabilities(predictors))
