"""An elastic-net objective, in the user's units."""

from typing import NamedTuple

import numpy as np

from fastreg._path.likelihood import Likelihood
from fastreg._types import Floats, Indices


class Groups(NamedTuple):
    """For each feature: the number of its group, and that group's weight."""

    labels: Indices
    weights: Floats
    l1_ratio: float


class Objective(NamedTuple):
    """Everything but the data and alpha. The arrays have one entry per feature."""

    l1_ratio: float
    centred: bool
    standardize: bool
    factors: Floats  # finite: an excluded feature has both bounds at zero
    lower: Floats
    upper: Floats
    target: int | None = None  # the only one to fit. By default all are tasks of one problem
    features: Indices | None = None  # the columns of the user's X that are left, if not all
    whole: "Objective | None" = None  # on all columns, in that case
    groups: Groups | None = None  # which share out the L1 terms. There is then no L2 term
    likelihood: Likelihood | None = None  # in place of the squared loss
    collinear: Indices | None = None  # unpenalised columns of the user's X that nearly cancel

    @property
    def given_ratio(self) -> float:
        """The user's `l1_ratio`, which for groups is the share that stays with single features."""
        return self.groups.l1_ratio if self.groups else self.l1_ratio

    def with_ratio(self, ratio: float) -> "Objective":
        if not self.groups:
            return self._replace(l1_ratio=ratio)
        factors = (1 - ratio) * self.groups.weights + ratio
        return self._replace(factors=factors, groups=self.groups._replace(l1_ratio=ratio))

    def only(self, features: Indices) -> "Objective":
        groups = self.groups and self.groups._replace(
            labels=self.groups.labels[features], weights=self.groups.weights[features]
        )
        return self._replace(
            factors=self.factors[features], lower=self.lower[features], upper=self.upper[features],
            features=features, whole=self, groups=groups,
        )  # fmt: skip

    def on_all_columns(self) -> "Objective":
        whole = self.whole or self
        return whole._replace(l1_ratio=self.l1_ratio, target=self.target, collinear=self.collinear)

    def free_features(self, alpha: float) -> Indices:
        """Those with no bounds, and no penalty at this alpha."""
        is_free = np.isinf(self.lower) & np.isinf(self.upper)
        if alpha:
            is_free &= self.factors == 0
        return np.flatnonzero(is_free)

    def with_collinear(self, features: Indices) -> "Objective":
        """Given by their positions among this objective's features."""
        return self._replace(
            collinear=features if self.features is None else self.features[features]
        )

    def free_collinear_features(self, alpha: float) -> Indices:
        """The positions of those that a change of basis may mix at this alpha."""
        if self.collinear is None:
            return np.empty(0, np.intp)
        free = self.free_features(alpha)
        return free[np.isin(free if self.features is None else self.features[free], self.collinear)]

    def excluding(self, features: Indices) -> "Objective":
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[features] = upper[features] = 0.0
        return self._replace(lower=lower, upper=upper)
