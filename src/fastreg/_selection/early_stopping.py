"""Decides how far to go down an open grid of alphas, from the held-out errors so far.

The curve alone cannot tell. Where columns are in very different units it goes flat or rises, and
then falls again decades lower. So a stop also needs the gradient to show no feature waiting.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastreg._selection.rules import standard_error
from fastreg._types import Floats

STRIDE = 0.12  # decades between looks at a curve that may be about to stop
PATIENCE = 0.3  # decades past the best alpha, before a rise counts
CLEAR_RISE = 0.05  # of the best error. Bumps on real data reach half that
CLEAR_ERRORS = 2.0  # standard errors, which on many rows make a smaller rise clear
LEAST_RISE = 0.002
FLAT = 1e-3  # of the best error: the most that a flat curve gains over `PATIENCE`
EXACT_FIT = 1e-12  # of the first error: what is left is rounding
INTERPOLATING = 1e-3  # the training error over the best held-out one, when there is no more to fit
# The gain of one feature, over the best error, below which it is done. One that has yet to enter
# may be nearly spanned by the others, and then has far more to give than it shows.
SETTLED, SETTLED_OUTSIDE = 1e-6, 1e-10


class Headroom(NamedTuple):
    """What one fit leaves on its training rows, in the units of the errors."""

    error: float
    gain: float  # the most that any one feature could take off that, were its penalty lifted
    gain_outside: float  # the same, among those at zero
    partial_gain: float  # the same for any feature, with the support refitted around it
    promise: (
        float  # the held-out error to expect of least squares on all features, if that is known
    )
    chance: float  # the share of the error that some feature would explain by chance


def alphas_to_add(
    errors: Floats, per_decade: float, coverage: float, headroom: Callable[[], Headroom]
) -> int:
    """0 means stop. `errors` are by alpha and fold."""
    means, patience = errors.mean(axis=1), int(np.ceil(PATIENCE * per_decade))
    least, stride = means.min(), int(np.ceil(STRIDE * per_decade))
    if least <= EXACT_FIT * means[0]:
        return 0
    if len(means) <= patience:
        return patience + 1 - len(means)
    best = int(means.argmin())
    is_flat = means[:-patience].min() - least <= FLAT * least
    if not is_flat:
        return max(patience - (len(means) - 1 - best), stride)
    noise = standard_error(errors[best], coverage)
    margin = np.clip(CLEAR_ERRORS * noise / least, LEAST_RISE, CLEAR_RISE)
    has_risen, left = means[-1] > least * (1 + margin), headroom()
    is_waiting = max(left.gain, left.partial_gain) > left.chance * least or left.promise < least
    if has_risen and not is_waiting:
        return 0
    is_settled = left.gain <= SETTLED * least and left.gain_outside <= SETTLED_OUTSIDE * least
    return 0 if is_settled or left.error <= INTERPOLATING * least else stride
