"""A regression problem as the solver sees it: centred, weighted, every column and y of norm one.

Working in these units makes every threshold and tolerance independent of the user's units.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from fastreg._design.basis import ChangeOfBasis
from fastreg._design.centred import CentredRows
from fastreg._design.coarse import CoarseScanner
from fastreg._design.dataset import Dataset, refuse_non_finite
from fastreg._design.flat import flattened
from fastreg._design.moments import MomentSummary, measure
from fastreg._design.panels.dense import DensePanel
from fastreg._design.panels.gram import GramPanel
from fastreg._design.panels.panel import Panel
from fastreg._design.scaling import Scaling
from fastreg._native.cost import MOST_RESIDUALS
from fastreg._types import Floats, Indices


class Design(ABC):
    n_samples: int
    total_weight: float
    x: Scaling
    y_unit: float
    y_mean: Floats
    y_scale: float  # All tasks share this scale of y. It is 1 if y is constant.
    task_squares: Floats  # Each task's part of |y|^2.
    squared_target: float  # This is |y|^2, which is 1, or 0 if y is constant.
    correlations: Floats  # This is y'Z, of shape (n_tasks, n_features).
    target: Floats  # This is y, of shape (n_tasks, n_rows). Only a design that has rows has it.
    scan_work: float  # The work of one pass over Z. It is 0 if a panel holds every feature already.
    # If some columns of X were replaced by combinations, this says how.
    basis: ChangeOfBasis | None = None

    @property
    def is_sieved(self) -> bool:
        """Whether the design holds only a sieve's candidates, and other columns may yet enter."""
        return False

    @abstractmethod
    def panel(self) -> Panel:
        """Return an empty panel, which will hold the columns of a working set."""

    @abstractmethod
    def gradient_at(self, features: Indices, coef: Floats) -> Floats:
        """Return R'Z for all features, where R is the residual of this solution."""

    @abstractmethod
    def times_gram(self, features: Indices, coefs: Floats) -> Floats:
        """Return coefs @ Z'Z, restricted to these features."""

    def squared_residuals(self, features: Indices, coefs: Floats) -> Floats:
        """Return the residual sum of squares of each solution and task.

        `coefs` has the shape (n_solutions, n_tasks, len(features)).
        """
        flat = coefs.reshape(coefs.shape[0] * coefs.shape[1], -1)
        products = self.times_gram(features, flat).reshape(coefs.shape)
        products -= 2 * self.correlations[:, features]
        return np.maximum(self.task_squares + np.einsum("ijk,ijk->ij", coefs, products), 0.0)

    def columns(self, features: Indices) -> Floats | None:
        """Return Z[:, features].T, or None if the design has no rows."""
        return None

    @property
    def n_tasks(self) -> int:
        return len(self.y_mean)

    @property
    def y_spread(self) -> float:
        """The value of the user's y that is 1 to the solver."""
        return self.y_scale * self.y_unit

    @property
    def user_y_mean(self) -> Floats:
        """The mean of each target in the user's units. It is zero if y is not centred."""
        return self.y_mean * self.y_unit

    def task(self, index: int) -> Self:
        """Return the design of one target on its own, which shares all that is known of X."""
        correlations = self.correlations[[index]]
        single = copy(self)
        single.y_mean = self.y_mean[[index]]
        single._scale_target(self.task_squares[[index]] * self.y_scale**2)
        factor = self.y_scale / single.y_scale
        single.correlations = correlations * factor
        if hasattr(self, "target"):
            single.target = self.target[[index]] * factor
        return single

    def _copy_statistics(self, other: "Design") -> None:
        for name in Design.__annotations__.keys() - {"scan_work", "target"}:
            setattr(self, name, getattr(other, name))

    def _scale_target(self, mean_squares: Floats) -> None:
        total = sum(mean_squares.tolist())
        self.squared_target = 1.0 if total > 0 else 0.0
        total = total or 1.0
        self.y_scale = total**0.5
        self.task_squares = mean_squares / total


class RowDesign(CentredRows, Design):
    """Some rows of X, read in place. Designs on one dataset share their passes over it."""

    coarse_scanner: CoarseScanner | None = None

    def __init__(self, data: Dataset, centred: bool, whole: "RowDesign | None" = None) -> None:
        """`whole` is a design on all rows, with which this one may share scans."""
        super().__init__(data, centred)
        self.n_samples = len(data.sample.rows)
        self.scan_work = data.storage.pass_work
        self.scanned = data.storage  # This is X before any change of basis.
        self.y_unit = data.y_unit
        self.total_weight = data.sample.total_weight
        self._scale_target(self.y_squares)
        if not data.has_indicators:
            self.target = self.targets = self.targets / self.y_scale
        if whole:  # Centred residuals sum to zero, so any shift near the mean serves all folds.
            self.shift = whole.shift
            self.coarse_scanner = whole.coarse_scanner
        elif not data.is_sieved:  # A sieve's candidates change after a few scans.
            self.coarse_scanner = CoarseScanner.if_useful(data.storage, data.sample, self.x)
        if len(self.y_mean) == 1:
            unshifted = 0.0 if centred else self.sums.shift * (self.target[0] @ self.sample.roots)
            self.correlations = ((self.sums.target + unshifted) * self.x.factors)[None]
        elif not data.has_indicators:
            self.correlations = scan([self], [self.target])[0]
        del self.sums

    @cached_property
    def target(self) -> Floats:  # type: ignore[override]
        """Indicators of classes become a table of floats only if a solver asks for it."""
        deviations = self.data.targets[self.sample.rows] - self.y_mean
        return np.multiply(deviations.T, self.sample.roots / self.y_scale, order="C")

    @cached_property
    def correlations(self) -> Floats:  # type: ignore[override]
        return scan([self], [self.target])[0]

    @property
    def is_sieved(self) -> bool:
        return self.data.is_sieved

    def panel(self) -> Panel:
        x = self.x
        return self.storage.panel(self.sample, x.mean, x.factors, self.target, self.centred)

    def columns(self, features: Indices) -> Floats:
        shifted = self.storage.shifted_columns(self.sample, features, self.x.mean)
        return (shifted * self.x.factors[features]).T

    def gradient_at(self, features: Indices, coef: Floats) -> Floats:
        return scan([self], [self.target - self.fitted(features, coef)])[0]

    def times_gram(self, features: Indices, coefs: Floats) -> Floats:
        return scan([self], [self.fitted(features, coefs)])[0][:, features]

    def squared_residuals(self, features: Indices, coefs: Floats) -> Floats:
        step = max(MOST_RESIDUALS // self.target.size, 1)
        parts = []
        for some in np.split(coefs, range(step, len(coefs), step)):
            parts.append(((self.fitted_each(features, some) - self.target) ** 2).sum(axis=2))
        return np.vstack(parts)

    def fitted(self, features: Indices, coefs: Floats) -> Floats:
        """Return coefs @ Z[:, features].T."""
        x = self.x
        order = features.argsort()  # A storage needs its features in increasing order.
        return self.storage.project(
            self.sample, features[order], x.mean, x.factors, coefs[:, order]
        )

    def fitted_each(self, features: Indices, coefs: Floats) -> Floats:
        """Return the fitted values by solution, task and row.

        `coefs` has the shape (n_solutions, n_tasks, len(features)).
        """
        length, n_tasks, size = coefs.shape
        fitted = self.fitted(features, coefs.reshape(length * n_tasks, size))
        return fitted.reshape(length, *self.target.shape)

    def combine(self, features: Indices, coefs: Floats) -> Floats:
        """Return `fitted`, centred again: the rounding of the means may exceed a small sum."""
        fitted = self.fitted(features, coefs)
        if not self.centred:
            return fitted
        return fitted - np.outer(fitted @ self.sample.roots, self.sample.roots)

    def correlate(self, vectors: Floats) -> Floats:
        """Return vectors @ Z, for vectors that are centred if Z is."""
        return scan([self], [vectors])[0]

    def gradient_from_scan(self, products: Floats, residuals: Floats) -> Floats:
        """Return R'Z, given the residuals' products with the scanned X, which are overwritten."""
        return np.multiply(products, self.x.factors, out=products)


def scan(designs: Sequence[RowDesign], residuals: Sequence[Floats]) -> list[Floats]:
    """Return R'Z for each design's residuals, from one pass over the X that they share."""
    stacked = [
        design.sample.spread(rows * design.sample.roots)
        for design, rows in zip(designs, residuals, strict=True)
    ]
    products = designs[0].scanned.scan(np.concatenate(stacked), designs[0].shift)
    gradients = []
    for design, rows in zip(designs, residuals, strict=True):
        own = products[: len(rows)]
        products = products[len(rows) :]
        gradients.append(design.gradient_from_scan(own, rows))
    return gradients


class MomentDesign(Design):
    """Tall data, known by its moments alone."""

    scan_work = 0.0

    def __init__(self, moments: MomentSummary, centred: bool) -> None:
        moments = flattened(moments)
        self.n_samples = moments.n_samples
        p = moments.schema.n_features
        mean = moments.mean
        second = moments.covariance
        self.total_weight = moments.weight
        if not centred:
            with np.errstate(over="ignore"):
                second = moments.second_moments(centred)
            if not np.isfinite(second.diagonal()).all():
                refuse_non_finite(mean, "X")
        self.x = Scaling(moments.unit[:p], mean[:p], moments.covariance.diagonal()[:p], centred)
        self.y_unit = float(moments.unit[p])
        self.y_mean = mean[p:] if centred else np.zeros(len(mean) - p)
        self._scale_target(np.maximum(second.diagonal()[p:], 0.0))
        factors = self.x.factors
        self.gram = second[:p, :p] * factors
        self.gram *= factors[:, None]
        self.correlations = second[p:, :p] * factors / self.y_scale

    @classmethod
    def from_gram(cls, rows: RowDesign, gram: Floats) -> Self:
        """Build the same problem as `rows`, given its Z'Z."""
        design = cls.__new__(cls)
        design._copy_statistics(rows)
        design.gram = np.ascontiguousarray(gram)
        return design

    @classmethod
    def from_rows(cls, rows: RowDesign) -> Self:
        """Measure Z'Z on the rows. Unlike full moments, this skips the products between targets."""
        data = rows.data
        one_target = replace(
            data, schema=replace(data.schema, n_targets=1), targets=data.targets[:, :1]
        )
        moments = measure(one_target)
        factors = rows.x.factors
        gram = moments.covariance[:-1, :-1] * factors * factors[:, None]
        if not rows.centred:
            means = moments.mean[:-1] * factors
            gram += np.outer(means, means)
        return cls.from_gram(rows, gram)

    def gram_of(self, features: Indices) -> Floats:
        return self.gram[np.ix_(features, features)]

    def times_gram(self, features: Indices, coefs: Floats) -> Floats:
        return coefs @ self.gram_of(features)

    def panel(self) -> Panel:
        return GramPanel(self.gram, self.correlations, self.squared_target)

    def gradient_at(self, features: Indices, coef: Floats) -> Floats:
        return self.correlations - coef @ self.gram[features]


class RootDesign(MomentDesign):
    """Moments with an accurate triangular factor, whose rows stand in for those of the data."""

    def __init__(self, moments: MomentSummary, centred: bool) -> None:
        super().__init__(moments, centred)
        features, targets = np.split(flattened(moments).root(centred).T, [moments.n_features])
        self._columns = features * self.x.factors[:, None]
        self.target = targets / self.y_scale

    def panel(self) -> Panel:
        def write(features: Indices, slots: Indices, out: Floats) -> None:
            out[slots] = self._columns[features]

        return DensePanel(write, self.target)

    def columns(self, features: Indices) -> Floats:
        return self._columns[features]

    def combine(self, features: Indices, coefs: Floats) -> Floats:
        """Return coefs @ Z[:, features].T."""
        return coefs @ self._columns[features]

    def correlate(self, vectors: Floats) -> Floats:
        """Return vectors @ Z."""
        return vectors @ self._columns.T

    def gradient_at(self, features: Indices, coef: Floats) -> Floats:
        return (self.target - coef @ self._columns[features]) @ self._columns.T

    def squared_residuals(self, features: Indices, coefs: Floats) -> Floats:
        return ((self.target - coefs @ self._columns[features]) ** 2).sum(axis=2)
