"""The rules that choose among the alphas of a search."""

from typing import Literal, TypeAlias

import numpy as np

from fastreg._selection.result import CVResult
from fastreg._types import Floats, Indices

AlphaRule: TypeAlias = Literal["min", "1se"]

# A score that follows the predicted probabilities does not tie over this many alphas.
FLAT_ALPHAS = 3
SINGLE_SPLIT = (
    'alpha_rule="1se" needs a standard error, and so at least two splits with weight, but cv has '
    'one. Use more splits, or alpha_rule="min".'
)


def choose(
    result: CVResult,
    rule: AlphaRule,
    tie_order: Indices | None = None,
    starts_at_empty_classifier: bool = False,
) -> CVResult:
    """Return the result, with the places that the rules choose.

    Ties go to the first l1_ratio, the first gamma and the largest alpha. With a `tie_order` of the
    alphas' places, they go to the first of those, whatever its l1_ratio.

    Accuracy and its like stay flat until some row changes class, which for a rare class may be
    never. So if the grid `starts_at_empty_classifier`, and only a flat score would leave a rule
    there, the deviance decides.
    """
    losses = result.losses
    ratio, gamma, best = _least_mean(losses, tie_order)
    fallback = None
    if starts_at_empty_classifier and _is_flat_at_first(losses[ratio, gamma]):
        fallback = result.errors
    if fallback is not None and best == 0:
        ratio, gamma, best = _least_mean(fallback, tie_order)
    one_se = first_within_one_se(losses[ratio, gamma], best, result.coverage)
    if fallback is not None and one_se == 0:
        one_se = first_within_one_se(fallback[ratio, gamma], best, result.coverage)
    return result._replace(
        ratio_index=ratio,
        gamma_index=gamma,
        best_index=best,
        one_se_index=one_se,
        chosen_index=one_se if rule == "1se" else best,
    )


def refuse_pooled_one_se(rule: AlphaRule) -> None:
    if rule == "1se":
        raise ValueError(
            'alpha_rule="1se" needs a score for each fold, but these folds are too small for this '
            "scoring, and can only be scored together. Use larger folds, or the default scoring."
        )


def first_best(scores: Floats) -> Indices:
    """Return the place of the highest score along the last axis. NaN loses to any number."""
    is_nan = np.isnan(scores)
    if not np.count_nonzero(is_nan):
        return scores.argmax(axis=-1)
    if is_nan.all(axis=-1).any():
        raise ValueError(
            "The score is NaN for every alpha, as R² is on one test row, or ROC AUC on rows that "
            "lack a class. Use larger folds, or name the scoring, so that folds can be pooled."
        )
    return np.where(is_nan, -np.inf, scores).argmax(axis=-1)


def standard_error(losses: Floats, coverage: float) -> Floats:
    """Return the standard error of the mean over the folds, on the last axis. It is 0 for one.

    The test sets would fill the rows `coverage` times. Testing a row again brings no new data, so
    only as many folds count as would fill them once.
    """
    n_folds = losses.shape[-1]
    if n_folds == 1:
        return np.zeros(losses.shape[:-1])
    scale = np.abs(losses).max(axis=-1, keepdims=True)
    relative = losses / np.where(scale > 0, scale, 1.0)  # Unscaled, the squares might underflow.
    return relative.std(axis=-1, ddof=1) * scale[..., 0] / np.sqrt(n_folds / coverage)


def first_within_one_se(losses: Floats, best: int, coverage: float) -> int:
    """Apply the one-standard-error rule (Breiman et al., 1984) to losses by alpha and fold."""
    means = losses.mean(axis=1)
    return int(np.argmax(means <= means[best] + standard_error(losses[best], coverage)))


def _least_mean(losses: Floats, tie_order: Indices | None) -> tuple[int, int, int]:
    """Return the places of the l1_ratio, the gamma and the alpha with the least mean loss."""
    means = losses.mean(axis=3)
    places = np.arange(means.size).reshape(means.shape)
    if tie_order is not None:
        places = places[..., tie_order[tie_order < means.shape[2]]].T
    best = places.flat[first_best(-means.take(places.ravel()))]
    ratio, gamma, alpha = map(int, np.unravel_index(best, means.shape))
    return ratio, gamma, alpha


def _is_flat_at_first(losses: Floats) -> bool:
    """Whether the first few alphas have exactly the same loss, in every fold."""
    return len(losses) >= FLAT_ALPHAS and bool((losses[:FLAT_ALPHAS] == losses[0]).all())
