"""Reaches a small alpha on wide data by stages: the continuation of Hale, Yin and Zhang (2008).

Beside gradients that dwarf them, L1 terms hold nothing back. With more features than rows every
feature would enter, and nearly all would have to leave again, one at a time. So each step aims at
an alpha that falls as the gradients do.
"""

import numpy as np

from fastreg._types import Floats

# Both are shares of the alpha at which the present gradients would let no feature enter.
STAGE_SHARE = 0.1  # A step gains about a factor of ten.
DIRECT_SHARE = 1e-3  # down to here the support stays small without any stages


class Continuation:
    def __init__(self, is_needed: bool) -> None:
        self._stage = np.inf if is_needed else 0.0

    def next_stage(self, alpha: float, gradient: Floats, l1: Floats) -> float | None:
        """The alpha for the next step, or None if that should be `alpha` itself."""
        if not 0 < alpha < self._stage:
            return None
        has_l1 = l1 > 0
        with np.errstate(over="ignore"):
            entry = float((np.abs(gradient[:, has_l1]) / l1[has_l1]).max(initial=0.0))
        if self._stage == np.inf and not alpha < DIRECT_SHARE * entry < np.inf:
            return None
        self._stage = min(STAGE_SHARE * entry, self._stage / 2)
        return self._stage if self._stage > alpha else None
