"""The rules that choose among alphas."""

import numpy as np

from fastreg._types import Floats, Indices

# A longer grid matters if it promises this share of the best error, and this of the null model's.
GAIN_OF_BEST, GAIN_OF_NULL = 1e-2, 1e-3
FLAT_ALPHAS = 3  # A score that follows the probabilities does not tie over so many alphas.


def first_best(scores: Floats) -> Indices:
    """Along the last axis. An undefined score loses to any other."""
    if np.isnan(scores).all(axis=-1).any():
        raise ValueError(
            "The score is NaN for every alpha, as R² is where a fold has one test row, or ROC AUC "
            "where it lacks a class. Use larger folds, or scoring='neg_mean_squared_error' (for "
            "classes, 'neg_log_loss')."
        )
    return np.where(np.isnan(scores), -np.inf, scores).argmax(axis=-1)


def best_by_deviance(scores: Floats, deviances: Floats) -> Indices:
    """The place of the best score along the last axis. Of several, that of the least deviance."""
    best = np.take_along_axis(scores, first_best(scores)[..., None], axis=-1)
    return np.where(scores == best, deviances, np.inf).argmin(axis=-1)


def standard_error(losses: Floats, coverage: float) -> Floats:
    """The standard error of the mean along the last axis, which counts folds. It is 0 for one.

    The test sets would fill the rows `coverage` times. Testing a row again brings no new data, so
    only as many folds count as would fill them once.
    """
    n_folds, scale = losses.shape[-1], np.abs(losses).max(axis=-1, keepdims=True)
    if n_folds == 1:
        return np.zeros(losses.shape[:-1])
    relative = losses / np.where(scale > 0, scale, 1.0)  # or the squares might underflow
    return relative.std(axis=-1, ddof=1) * scale[..., 0] / np.sqrt(n_folds / coverage)


def first_within_one_se(losses: Floats, best: int, coverage: float) -> int:
    """The one-standard-error rule (Breiman et al., 1984), on losses by alpha and fold."""
    means = losses.mean(axis=1)
    return int(np.argmax(means <= means[best] + standard_error(losses[best], coverage)))


def is_flat_at_first(losses: Floats) -> bool:
    """Whether, in every fold, the first few fits score exactly alike. Losses are by alpha and fold.

    Accuracy and its like do so until some row changes class, which for a rare class may be never.
    """
    return len(losses) >= FLAT_ALPHAS and bool((losses[:FLAT_ALPHAS] == losses[0]).all())


def is_cut_short(alphas: Floats, means: Floats) -> bool:
    """Whether the mean error is still falling at the end of the grid, by an amount that matters."""
    if means.argmin() != len(alphas) - 1 or alphas[0] == alphas[-1]:
        return False
    # What shrinkage adds to the error goes as alpha squared, which gives what is left to gain.
    gain = (means[-2] - means[-1]) / ((alphas[-2] / alphas[-1]) ** 2 - 1)
    return is_worth_gaining(gain, means)


def is_worth_gaining(gain: float, means: Floats) -> bool:
    """Whether it would matter to take this much off the least of these mean errors."""
    return bool(gain > max(GAIN_OF_BEST * means.min(), GAIN_OF_NULL * means[0]))
