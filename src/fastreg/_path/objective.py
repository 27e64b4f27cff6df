"""A model as it applies to one design, which may lack some of the columns and of the targets."""

from typing import NamedTuple

import numpy as np

from fastreg._path.model import Model
from fastreg._penalty.spec import PenaltySpec
from fastreg._types import Indices


class Objective(NamedTuple):
    # The model's penalty has an entry for each column of the design.
    model: Model
    # The penalty of all the columns of the user's X.
    full_penalty: PenaltySpec
    # The columns of the user's X that the design holds, in order. None means all of them.
    features: Indices | None = None
    # The only target to fit. None means that all the targets form one problem.
    target: int | None = None
    # The unpenalised columns of the user's X that nearly depend on each other, if there are any.
    collinear: Indices | None = None

    @classmethod
    def of(cls, model: Model, n_features: int) -> "Objective":
        """Apply the model to all the columns and all the targets."""
        penalty = model.penalty.for_features(n_features)
        return cls(model.with_penalty(penalty), penalty)

    @property
    def penalty(self) -> PenaltySpec:
        return self.model.penalty

    def with_penalty(self, penalty: PenaltySpec) -> "Objective":
        return self._replace(model=self.model.with_penalty(penalty))

    def with_l1_ratio(self, l1_ratio: float) -> "Objective":
        return self._replace(
            model=self.model.with_l1_ratio(l1_ratio),
            full_penalty=self.full_penalty.with_l1_ratio(l1_ratio),
        )

    def with_full_penalty(self, penalty: PenaltySpec) -> "Objective":
        """Return this objective with other factors. Its l1_ratio and its columns stay."""
        full = penalty.with_l1_ratio(self.penalty.l1_ratio)
        full = full.for_features(len(self.full_penalty.factors))
        other = self._replace(full_penalty=full)
        if self.features is None:
            return other.with_penalty(full)
        return other.on_features(self.features)

    def by_target(self, n_targets: int) -> list["Objective"]:
        """Return an objective for each target if the model separates them, or else just this."""
        if not self.model.separates_targets(n_targets):
            return [self]
        return [self._replace(target=target) for target in range(n_targets)]

    def on_features(self, features: Indices) -> "Objective":
        """Apply the model to these increasing columns of the user's X, and to no others."""
        return self.with_penalty(self.full_penalty.take(features))._replace(features=features)

    def user_features(self, columns: Indices) -> Indices:
        """Return the positions in the user's X of these columns of the design."""
        if self.features is None:
            return columns
        return self.features[columns]

    def free_columns(self, alpha: float) -> Indices:
        """Return the columns of the design that have no bounds, and no penalty at this alpha."""
        is_free = self.penalty.is_unbounded()
        if alpha > 0:
            is_free &= self.penalty.factors == 0
        return np.flatnonzero(is_free)

    def with_collinear(self, columns: Indices) -> "Objective":
        return self._replace(collinear=self.user_features(columns))

    def free_collinear_columns(self, alpha: float) -> Indices:
        """Return the columns of the design that a change of basis may mix at this alpha."""
        if self.collinear is None:
            return np.empty(0, np.intp)
        free = self.free_columns(alpha)
        return free[np.isin(self.user_features(free), self.collinear)]
