"""A penalty as the user states it: in the units of the coefficients, and without its alpha.

Each feature has a factor and two bounds, and adds

    alpha * factor * (l1_share * |w| + (1 - l1_share) * |w|^2 / 2),  for lower <= w <= upper.

The kinds differ in what |w| is: one coefficient, or a norm over the tasks or over a group.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from fastreg._penalty.group import GroupPenalty
from fastreg._penalty.penalty import ClasswisePenalty, ElasticNetPenalty, MultiTaskPenalty, Penalty
from fastreg._types import Flags, Floats, Indices


class Slopes(NamedTuple):
    """How a penalty changes along each coefficient, apart from its bounds."""

    gradient: Floats
    radius: Floats  # At a kink, any slope within this distance of the gradient is a subgradient.
    curvature: Floats


@dataclass(frozen=True, kw_only=True)
class PenaltySpec(ABC):
    """An array has an entry for each feature, or a single entry that holds for them all."""

    # Whether all the targets share one support, and so form one problem.
    couples_targets: ClassVar[bool] = False
    # Whether a feature's own gradient decides if it may stay at zero.
    is_separable: ClassVar[bool] = True
    # The order of the norm of a feature's gradients over the tasks that its L1 term holds back.
    dual_norm_order: ClassVar[float] = np.inf

    l1_ratio: float
    # The factors are finite: an excluded feature has both of its bounds at zero.
    factors: Floats = field(default_factory=lambda: np.array([1.0]))
    lower: Floats = field(default_factory=lambda: np.array([-np.inf]))
    upper: Floats = field(default_factory=lambda: np.array([np.inf]))

    @abstractmethod
    def in_solver_units(self, table: Floats, n_tasks: int) -> Penalty:
        """Build the solver's penalty from a table of each feature's scaled terms and bounds."""

    @abstractmethod
    def slopes(self, coef: Floats) -> Slopes:
        """Return the slopes at these coefficients, which have a row for each task."""

    @property
    def l1_share(self) -> float:
        """The share of each feature's factor that goes to a norm, and not to its square."""
        return self.l1_ratio

    @property
    def l1_factors(self) -> Floats:
        """The factor of each feature's norm, which may differ from that of its square."""
        return self.factors

    @property
    def largest_group(self) -> int:
        """The most features that lie under one norm."""
        return 1

    def with_group_members(self, features: Indices) -> Indices:
        """Return these increasing features, and all that share a norm with any of them."""
        return features

    def with_l1_ratio(self, l1_ratio: float) -> Self:
        return replace(self, l1_ratio=l1_ratio)

    def for_features(self, n_features: int) -> Self:
        """Return this penalty with every array as long as X is wide. A repeat takes no memory."""
        return replace(
            self,
            factors=_repeated(self.factors, n_features),
            lower=_repeated(self.lower, n_features),
            upper=_repeated(self.upper, n_features),
        )

    def compact(self) -> Self:
        """Undo `for_features`, so that arithmetic on millions of equal entries costs nothing."""
        return replace(
            self,
            factors=_without_repeats(self.factors),
            lower=_without_repeats(self.lower),
            upper=_without_repeats(self.upper),
        )

    def take(self, features: Indices) -> Self:
        """Return the penalty of these features alone."""
        return replace(
            self,
            factors=self.factors[features],
            lower=self.lower[features],
            upper=self.upper[features],
        )

    def excluding(self, features: Indices) -> Self:
        """Return this penalty with these features held at zero."""
        lower = self.lower.copy()
        upper = self.upper.copy()
        lower[features] = 0.0
        upper[features] = 0.0
        return replace(self, lower=lower, upper=upper)

    def _with_squares(self, of_norms: Slopes, coef: Floats) -> Slopes:
        """Add the slopes of the L2 term to those of the norms."""
        l2 = (1 - self.l1_share) * self.factors
        return Slopes(of_norms.gradient + l2 * coef, of_norms.radius, of_norms.curvature + l2)

    def is_unbounded(self) -> Flags:
        """Whether each feature has neither a lower nor an upper bound."""
        return np.isinf(self.lower) & np.isinf(self.upper)

    def forbids_zero(self) -> Flags:
        """Whether the bounds of each feature keep its coefficient away from zero."""
        return (self.lower > 0) | (self.upper < 0)


@dataclass(frozen=True, kw_only=True)
class ElasticNetSpec(PenaltySpec):
    """The elastic net of Zou and Hastie (2005), on each coefficient of each target or class."""

    def in_solver_units(self, table: Floats, n_tasks: int) -> Penalty:
        if n_tasks == 1:
            return ElasticNetPenalty(table)
        return ClasswisePenalty(table)

    def slopes(self, coef: Floats) -> Slopes:
        norms = np.abs(coef)
        return self._with_squares(_norm_slopes(self.l1_ratio * self.factors, coef, norms), coef)


@dataclass(frozen=True, kw_only=True)
class MultiTaskSpec(PenaltySpec):
    """The elastic net on the norm of each feature's coefficients over the tasks."""

    couples_targets = True
    dual_norm_order = 2

    def in_solver_units(self, table: Floats, n_tasks: int) -> Penalty:
        if n_tasks == 1:
            return ElasticNetPenalty(table)
        return MultiTaskPenalty(table)

    def slopes(self, coef: Floats) -> Slopes:
        norms = np.hypot.reduce(np.abs(coef), axis=0, keepdims=True)
        return self._with_squares(_norm_slopes(self.l1_ratio * self.factors, coef, norms), coef)


@dataclass(frozen=True, kw_only=True)
class GroupSpec(PenaltySpec):
    """The sparse-group lasso of Simon, Friedman, Hastie and Tibshirani (2013):

        alpha * ((1 - l1_ratio) * sum_g weight_g |w_g| + l1_ratio * |w|_1).

    It has no L2 term. A feature's factor is the sum of its weights in the two terms, which
    `with_l1_ratio` works out.
    """

    is_separable = False

    labels: Indices  # The number of each feature's group.
    weights: Floats  # The weight of each feature's group.

    def in_solver_units(self, table: Floats, n_tasks: int) -> Penalty:
        penalty = GroupPenalty(table, self.labels, self.group_shares(slice(None)))
        if penalty.labels.max() < 0:  # No group has two features, so this is the plain lasso.
            return ElasticNetSpec(l1_ratio=1.0).in_solver_units(table, n_tasks)
        return penalty

    def slopes(self, coef: Floats) -> Slopes:
        of_groups = _norm_slopes((1 - self.l1_ratio) * self.weights, coef, self._group_norms(coef))
        of_values = _norm_slopes(self.l1_ratio, coef, np.abs(coef))
        return Slopes(*np.add(of_groups, of_values))

    def _group_norms(self, coef: Floats) -> Floats:
        """Return the norm of each coefficient's group."""
        norms = np.zeros((len(coef), self.labels.max() + 1))
        np.hypot.at(norms, (slice(None), self.labels), coef)
        return norms[:, self.labels]

    @property
    def l1_share(self) -> float:
        return 1.0

    @property
    def largest_group(self) -> int:
        return int(np.bincount(self.labels).max())

    def with_group_members(self, features: Indices) -> Indices:
        return np.flatnonzero(np.isin(self.labels, self.labels[features]))

    def group_shares(self, features: Indices | slice) -> Floats:
        """Return the share of these features' factors that goes to the norms of their groups."""
        group_terms = (1.0 - self.l1_ratio) * self.weights[features]
        return group_terms / np.maximum(group_terms + self.l1_ratio, np.finfo(float).tiny)

    def with_l1_ratio(self, l1_ratio: float) -> Self:
        return replace(self, l1_ratio=l1_ratio, factors=(1 - l1_ratio) * self.weights + l1_ratio)

    def take(self, features: Indices) -> Self:
        taken = super().take(features)
        labels = np.unique(self.labels[features], return_inverse=True)[1]
        return replace(taken, labels=labels, weights=self.weights[features])


@dataclass(frozen=True, kw_only=True)
class GroupElasticNetSpec(GroupSpec):
    """The elastic net, with the norms of groups in the place of its L1 term:

    alpha * (l1_ratio * sum_g weight_g |w_g| + (1 - l1_ratio) * |w|^2 / 2).

    A feature's factor multiplies its coefficient inside the norm, and its square.
    """

    @property
    def l1_share(self) -> float:
        return self.l1_ratio

    @property
    def l1_factors(self) -> Floats:
        return self.factors * self.weights

    def slopes(self, coef: Floats) -> Slopes:
        inner = coef * self.factors
        gradient, radius, curvature = _norm_slopes(
            self.l1_ratio * self.l1_factors, inner, self._group_norms(inner)
        )
        return self._with_squares(Slopes(gradient, radius, curvature * self.factors), coef)

    def group_shares(self, features: Indices | slice) -> Floats:
        return np.ones(len(self.weights[features]))

    def with_l1_ratio(self, l1_ratio: float) -> Self:
        return replace(self, l1_ratio=l1_ratio)


def _norm_slopes(factors: Floats | float, coef: Floats, norms: Floats) -> Slopes:
    """Return the slopes of a multiple of the norm under which each coefficient lies."""
    is_zero = np.broadcast_to(norms == 0, coef.shape)
    norms = np.where(is_zero, np.inf, norms)
    directions = coef / norms
    radius = np.where(is_zero, factors, 0.0)
    return Slopes(factors * directions, radius, factors * (1 - directions**2) / norms)


def _repeated(values: Floats, count: int) -> Floats:
    if len(values) == count:
        return values
    # np.broadcast_to gives the same array, but its checks would show in the time of a small fit.
    return np.ndarray(count, float, values, strides=(0,))


def _without_repeats(values: Floats) -> Floats:
    return values if values.strides[0] else values[:1]
