"""A regression problem as the solver sees it: centred, weighted, every column and y of norm one.

Working in these units makes every threshold and tolerance independent of the user's units.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.dense import DenseMatrix
from fastreg._design.dense_panel import DensePanel
from fastreg._design.gram_panel import GramPanel
from fastreg._design.matrix import Sample
from fastreg._design.moments import Moments
from fastreg._design.panel import Panel
from fastreg._design.sparse import SparseMatrix
from fastreg._design.sparse_panel import SparsePanel
from fastreg._design.validation import refuse
from fastreg._types import Flags, Floats, Indices

ROUNDING = 2 * np.finfo(float).eps  # a spread under this share of the mean is not in the data


@dataclass(frozen=True)
class Scaling:
    """The solver sees (x / unit - mean) / scale. Means are zero without an intercept."""

    unit: Floats
    mean: Floats
    scale: Floats  # 1 in empty columns
    deviation: Floats  # the standard deviation, 0 in constant columns
    is_empty: Flags  # nothing is left of the column after centring

    @classmethod
    def of(cls, unit: Floats, mean: Floats, variance: Floats, centred: bool) -> "Scaling":
        deviation = np.sqrt(np.maximum(variance, 0.0))
        deviation[deviation <= ROUNDING * np.abs(mean)] = 0.0
        scale = deviation if centred else np.hypot(deviation, mean)
        is_empty = scale == 0
        return cls(unit, mean if centred else 0 * mean, scale + is_empty, deviation, is_empty)

    @property
    def factors(self) -> Floats:
        return ~self.is_empty / self.scale


class Design(ABC):
    n_samples: int
    x: Scaling
    y_unit: float
    y_mean: Floats
    y_scale: float  # shared by all tasks, and 1 if y is constant
    task_squares: Floats  # each task's part of |y|^2, which is 1, or 0 if y is constant
    correlations: Floats  # y'Z, of shape (n_tasks, n_features)
    scan_work: float  # 0 where a panel holds every feature from the start

    @abstractmethod
    def panel(self) -> Panel:
        """A new working set."""

    @abstractmethod
    def gradient_at(self, features: Indices, coef: Floats) -> Floats:
        """R'Z for all features."""

    @property
    def squared_target(self) -> float:
        return float(self.task_squares.any())

    def task(self, index: int) -> Self:
        """The design of one target on its own, which shares all that is known of X."""
        single = copy(self)
        single.y_mean = self.y_mean[[index]]
        single._scale_target(self.task_squares[[index]] * self.y_scale**2)
        single._keep_task(index, self.y_scale / single.y_scale)
        return single

    def _keep_task(self, index: int, factor: float) -> None:
        self.correlations = self.correlations[[index]] * factor

    def _scale_target(self, mean_squares: Floats) -> None:
        total = float(mean_squares.sum()) or 1.0
        self.y_scale, self.task_squares = total**0.5, mean_squares / total


class RowDesign(Design):
    """Some rows of X, read in place. Designs on one dataset share their passes over it."""

    def __init__(
        self,
        data: Dataset,
        centred: bool,
        sample: Sample | None = None,
        whole: "RowDesign | None" = None,
    ) -> None:
        """`whole` is a design on all rows, with which this one may share scans."""
        self.matrix, self.centred = data.matrix, centred
        self.sample = sample = sample or data.sample
        self.n_samples = sample.n_rows
        self.scan_work = data.matrix.pass_work

        y_mean, deviations = data.centred_targets(sample)
        if centred:  # again, because a large mean is rounded coarsely
            deviations -= sample.weights @ deviations
        else:
            y_mean, deviations = 0 * y_mean, deviations + y_mean
        self.y_unit, self.y_mean = data.y_unit, y_mean
        weighted = np.multiply(deviations.T, sample.roots, order="C")
        self._scale_target(np.einsum("ij,ij->i", weighted, weighted))
        self.target = weighted / self.y_scale

        sums = data.matrix.column_sums(sample, deviations[:, 0] / self.y_scale)
        self._shift: Floats = whole._shift if whole else sums.shift
        data.require_finite(sums.second)
        variance = sums.second - sums.first**2
        self.x = Scaling.of(data.x_unit, sums.shift + sums.first, variance, centred)
        self._factors = self.x.factors
        if len(y_mean) == 1:
            self.correlations = self._finish_scan(sums.target[None], self.target, sums.shift)
        else:
            self.correlations = scan([self], [self.target])[0]

    def panel(self) -> Panel:
        matrix, sample, mean, factors = self.matrix, self.sample, self.x.mean, self._factors
        if isinstance(matrix, SparseMatrix):
            return SparsePanel(
                lambda features: matrix.gather(sample, features, mean, factors)[:3],
                self.target,
                sample.roots,
                self.centred,
            )
        assert isinstance(matrix, DenseMatrix)
        return DensePanel(
            lambda features, slots, out: matrix.gather(sample, features, mean, factors, slots, out),
            self.target,
        )

    def gradient_at(self, features: Indices, coef: Floats) -> Floats:
        fitted = self.matrix.project(self.sample, features, self.x.mean, self._factors, coef)
        return scan([self], [self.target - fitted])[0]

    def _keep_task(self, index: int, factor: float) -> None:
        super()._keep_task(index, factor)
        self.target = self.target[[index]] * factor

    def _finish_scan(self, shifted: Floats, residuals: Floats, shift: Floats) -> Floats:
        """From R'(X - shift) to R'Z, in place."""
        if not self.centred:  # else the residuals sum to zero, and no shift matters
            shifted += np.outer(residuals @ self.sample.roots, shift)
        shifted *= self._factors
        return shifted


def scan(designs: Sequence[RowDesign], residuals: Sequence[Floats]) -> list[Floats]:
    """R'Z for each design's residuals, from one pass over the X that they share."""
    stacked = [
        design.sample.spread(rows * design.sample.roots)
        for design, rows in zip(designs, residuals, strict=True)
    ]
    products = designs[0].matrix.scan(np.concatenate(stacked), designs[0]._shift)
    parts = np.split(products, np.cumsum([len(rows) for rows in residuals[:-1]], dtype=int))
    return [
        design._finish_scan(part, rows, design._shift)
        for design, part, rows in zip(designs, parts, residuals, strict=True)
    ]


class MomentDesign(Design):
    """Tall data, known by its moments alone."""

    scan_work = 0.0

    def __init__(self, moments: Moments, centred: bool) -> None:
        self.n_samples, p = moments.n_samples, moments.schema.n_features
        with np.errstate(over="ignore"):
            mean, second = moments.mean, moments.second_moments(centred)
        if not centred and not np.isfinite(second.diagonal()).all():
            refuse(mean, "X")
        self.x = Scaling.of(moments.unit[:p], mean[:p], moments.covariance.diagonal()[:p], centred)
        self.y_unit, self.y_mean = float(moments.unit[p]), centred * mean[p:]
        self._scale_target(np.maximum(second.diagonal()[p:], 0.0))
        factors = self.x.factors
        self.gram = second[:p, :p] * factors
        self.gram *= factors[:, None]
        self.correlations = second[p:, :p] * factors / self.y_scale

    @classmethod
    def from_gram(cls, rows: RowDesign, gram: Floats) -> Self:
        """The same problem as `rows`, given the mean cross-products of its centred columns."""
        design = cls.__new__(cls)
        for name in Design.__annotations__.keys() - {"scan_work"}:
            setattr(design, name, getattr(rows, name))
        factors = rows.x.factors / rows.x.unit
        design.gram = np.ascontiguousarray(gram * factors * factors[:, None])
        return design

    def panel(self) -> Panel:
        return GramPanel(self.gram, self.correlations, self.squared_target)

    def gradient_at(self, features: Indices, coef: Floats) -> Floats:
        return self.correlations - coef @ self.gram[features]
