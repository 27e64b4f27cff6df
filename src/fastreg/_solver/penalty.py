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

    def reach(self) -> tuple[Floats, Floats]:
        """The alpha at which a feature leaves zero, per unit of positive and negative gradient."""
        inverse = 1 / np.maximum(self.l1, 1e-300)
        return inverse * (self.upper > 0), inverse * (self.lower < 0)
