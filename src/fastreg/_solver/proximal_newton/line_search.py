"""Decides how far to go along a Newton step: Armijo's rule, with backtracking by parabolas."""

from collections.abc import Callable
from typing import NamedTuple

from fastreg._solver.proximal_newton.scaled_loss import Iterate

# A step is taken if it gains this share of what a linear loss would.
SUFFICIENT_GAIN = 0.1
MAX_TRIALS = 60
# A step is doubled up to this length.
LONGEST_STEP = 8.0
# After a predictor has changed by this much, its curvature is quite another.
FAR_CHANGE = 0.9


class Step(NamedTuple):
    point: Iterate
    length: float  # The full Newton step has the length 1.
    gain: float


def line_search(
    line: Callable[[float], Iterate],
    gain_at: Callable[[Iterate], float],
    slope: float,
    rounding: float,
) -> Step | None:
    """`slope` is what the full step would gain if the loss were linear. None means failure."""
    length = 1.0
    for _ in range(MAX_TRIALS):
        point = line(length)
        gain = gain_at(point)
        if gain >= SUFFICIENT_GAIN * length * max(slope, 0.0) - rounding:
            break
        share = length * slope / (2 * (length * slope - gain)) if slope > 0 else 0.0
        length *= min(share, 0.5) if share > 0.1 else 0.1
    else:
        return None
    # Far from the minimum the curvature falls along the step, which is then too short.
    while 1 <= length < LONGEST_STEP and point.predictor_change > FAR_CHANGE:
        further = line(2 * length)
        further_gain = gain_at(further)
        if not further_gain > gain + rounding:
            break
        point = further
        gain = further_gain
        length *= 2
    return Step(point, length, max(gain, 0.0))
