"""The penalty as data: every option of every model is a case of four numbers per feature."""

from dataclasses import dataclass

import numpy as np

from fastreg._types import Flags, Floats, Indices


@dataclass(frozen=True)
class Penalty:
    """alpha * (l1 |w| + l2 w^2 / 2) for lower <= w <= upper, in the solver's units.

    With several tasks |w| is a norm across them, and the only bounds are none, or both zero.
    """

    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats

    def table(self, features: Indices) -> Floats:
        """One row of l1, l2, lower and upper for each of these features."""
        table = np.empty((len(features), 4))
        table[:, 0], table[:, 1] = self.l1[features], self.l2[features]
        table[:, 2], table[:, 3] = self.lower[features], self.upper[features]
        return table

    def nearest_zero(self) -> Floats:
        return np.minimum(np.maximum(self.lower, 0.0), self.upper)

    def cannot_rest(self) -> Flags:
        """The features that have no reason to be zero, and so are always in the working set."""
        return (self.nearest_zero() != 0) | ((self.l1 == 0) & (self.lower < self.upper))

    def barriers(self) -> tuple[Floats, Floats]:
        """The L1 weight that a positive and a negative gradient must overcome to leave zero.

        It is infinite where a bound blocks the way. Without bounds, both are the same array.
        """
        up, down = (
            self.l1 if is_open.all() else np.where(is_open, self.l1, np.inf)
            for is_open in (self.upper > 0, self.lower < 0)
        )
        return up, down
