"""Decides how far to go down an open grid of alphas, from the held-out errors so far.

The curve alone cannot tell. Where columns are in very different units it goes flat or rises, and
then falls again decades lower. So a stop also needs the gradient to show no feature waiting.
"""

from collections.abc import Callable

import numpy as np

from fastreg._loss.loss import Loss
from fastreg._path.grid import AutomaticGrid, Grid
from fastreg._selection.remaining_gain import RemainingGain
from fastreg._selection.rules import standard_error
from fastreg._types import Floats

# The decades of alpha that are solved before the first look at the errors.
FIRST_DECADES = 0.6
# The decades between two looks at a curve that may be about to stop.
STRIDE_DECADES = 0.12
# A rise counts only this many decades past the best alpha.
PATIENCE_DECADES = 0.3
# A rise by this share of the best error is clear. Bumps on real data reach half of it.
CLEAR_RISE = 0.05
# On many rows a smaller rise is clear, if it is this many standard errors and at least LEAST_RISE.
CLEAR_STANDARD_ERRORS = 2.0
LEAST_RISE = 0.002
# A curve is flat if it gained less than this share of the best error over PATIENCE_DECADES.
FLAT_GAIN = 1e-3
# Below this share of the first error, what is left is rounding.
EXACT_FIT = 1e-12
# Below this share of the first deviance the held-out classes are apart, and it would fall for ever.
SEPARATED = 1e-3
# Once the training error is this share of the best held-out error, there is no more to fit.
INTERPOLATING = 1e-3
# A feature has settled once it could gain less than this share of the best error. The bound for an
# inactive one is far lower: if the others nearly span it, it has far more to give than it shows.
SETTLED_GAIN = 1e-6
SETTLED_INACTIVE_GAIN = 1e-10


def first_length(grid: Grid) -> int:
    """Return the number of alphas to solve before the errors are first looked at."""
    if isinstance(grid, AutomaticGrid) and grid.is_open:
        return 1 + round(FIRST_DECADES * grid.alphas_per_decade)
    return grid.size


def alphas_to_add(
    errors: Floats,
    grid: AutomaticGrid,
    loss: Loss,
    coverage: float,
    remaining_gain: Callable[[], RemainingGain],
) -> int:
    """Return how many more alphas to solve, given the errors by alpha and fold. 0 means stop."""
    patience = int(np.ceil(PATIENCE_DECADES * grid.alphas_per_decade))
    stride = int(np.ceil(STRIDE_DECADES * grid.alphas_per_decade))
    means = errors.mean(axis=1)
    least = means.min()
    if least <= EXACT_FIT * means[0] or (loss.has_classes and least < SEPARATED * means[0]):
        return 0
    if len(means) <= patience:
        return patience + 1 - len(means)
    best = int(means.argmin())
    is_still_falling = not means[:-patience].min() - least <= FLAT_GAIN * least
    if is_still_falling:
        n_past_best = len(means) - 1 - best
        return max(patience - n_past_best, stride)

    noise = standard_error(errors[best], coverage)
    clear_rise = np.clip(CLEAR_STANDARD_ERRORS * noise / least, LEAST_RISE, CLEAR_RISE)
    has_risen = means[-1] > least * (1 + clear_rise)
    left = remaining_gain()
    has_waiting_feature = left.largest > left.chance * least or left.least_squares_error < least
    if has_risen and not has_waiting_feature:
        return 0
    has_settled = (
        left.marginal <= SETTLED_GAIN * least and left.inactive <= SETTLED_INACTIVE_GAIN * least
    )
    if has_settled or left.training_error <= INTERPOLATING * least:
        return 0
    return stride
