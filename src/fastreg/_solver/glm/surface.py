"""The loss as a function of the working set's coefficients, in the solver's units.

With s the spread of y, the predictors are b + s Z w / roots, and the objective is the mean loss
over s^2. Minus its gradient is Z'R, for R = roots (y - mean) / s: the squared loss's own formula.

The intercepts b are eliminated from each quadratic model. So R is the residual after their own
Newton step, which leaves it centred.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import hypot
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy.linalg import lapack

from fastreg._design.design import Design, RowDesign
from fastreg._design.panels.hessian import HessianPanel
from fastreg._design.panels.panel import Panel
from fastreg._solver.glm.family import Family, Fit
from fastreg._solver.glm.pointwise import mean_pair, residuals_after, take_intercepts
from fastreg._types import Floats, Indices

LOSS_WORK = 60.0  # of the loss of one row, with its derivatives
STEP_WORK = 3e5  # of the Python around one step
DAMPING = 1e-13  # of the intercepts' curvature, for a class that no row has
LEAST_CURVATURE = 1e-150

Derivatives = tuple[Floats, Floats] | tuple[float, float]


class InterceptStep(NamedTuple):
    """Newton's, for the intercepts alone."""

    change: Floats
    whitener: Floats  # W such that W'W inverts their Hessian. Zero if there are none
    violation: float
    decrement: float  # twice the gain that it promises
    curvature: float  # the mean variance of a row


@dataclass
class Point:
    coef: Floats
    intercept: Floats
    loss: float
    reach: float  # the largest change of a predictor on the way here
    step: InterceptStep | None = None


Where = TypeVar("Where", bound=Point)


class Surface(ABC, Generic[Where]):
    entry_share: float  # of its L1 term, from which a gradient earns a place. 0 means all
    size: float  # of the terms that cancel in the loss
    may_interpolate: bool  # whether there are more features than rows
    separating_loss = 0.0  # below which every row is on its own side

    def __init__(self, family: type[Family], design: Design, centred: bool) -> None:
        self.spread, self.centred = design.y_spread, centred
        self.may_interpolate = len(design.x.mean) > design.n_samples
        mean = design.y_mean * design.y_unit
        self.null_intercept = family.link(mean) if centred else np.zeros(len(mean))

    @property
    @abstractmethod
    def step_work(self) -> float:
        """Of a gradient and a line search."""

    @abstractmethod
    def at(self, coef: Floats, intercept: Floats) -> Where: ...

    @abstractmethod
    def line(self, point: Where, change: Floats) -> Callable[[float], Where]:
        """The points at multiples of this change, with the intercepts' best answer to it."""

    @abstractmethod
    def gradient(self, point: Where) -> Floats:
        """Z'R"""

    @abstractmethod
    def hessian(
        self, point: Where, classes: Indices, slots: Indices, capacity: int
    ) -> tuple[Panel, Floats]:
        """For these coefficients, scaled to a unit diagonal; and the roots of its diagonal."""

    @abstractmethod
    def _intercept_derivatives(self, point: Where) -> Derivatives:
        """The mean residual, and the mean covariance."""

    def use_all_rows(self) -> None:
        """For Hessians, from now on."""

    def damped(self, point: Where, damping: float) -> Where:
        """With more curvature in far rows, so that a step does not throw them to the other side."""
        return point

    def residual_norm(self, point: Where) -> float:
        """|R|, which is one for the null model with intercepts."""
        return 1.0

    def pearson(self, point: Where) -> float:
        """A bound on the mean of residual^2 / variance."""
        return np.inf

    def intercept_step(self, point: Where) -> InterceptStep:
        point.step = point.step or self._intercept_step(*self._intercept_derivatives(point))
        return point.step

    def _intercept_step(self, drift: Floats | float, covariance: Floats | float) -> InterceptStep:
        """One predictor may have plain numbers."""
        count, spread = len(self.null_intercept), self.spread
        if isinstance(drift, float) and isinstance(covariance, float):
            curvature = max(covariance, LEAST_CURVATURE)
            drift, root = drift * self.centred, curvature**-0.5 * self.centred
            change, whitener = np.array([drift / curvature]), np.array([[root]])
            size = drift * root / spread
            return InterceptStep(change, whitener, abs(drift) / spread, size * size, curvature)
        curvature = max(float(np.trace(covariance)) / count, LEAST_CURVATURE)
        if not self.centred:
            return InterceptStep(np.zeros(count), np.zeros((count, count)), 0.0, 0.0, curvature)
        # Only their differences matter, so their sum is given a curvature.
        matrix = covariance + curvature * ((count > 1) / count + DAMPING * np.eye(count))
        whitener = lapack.dtrtri(np.linalg.cholesky(matrix), lower=True)[0]
        white = whitener @ drift
        violation, size = float(np.abs(drift).max()) / spread, hypot(*white.tolist()) / spread
        return InterceptStep(white @ whitener, whitener, violation, size * size, curvature)


class Columns(Protocol):
    size: int
    read_work: float  # of one column, for all classes

    def times(self, coef: Floats) -> Floats:
        """coef @ Z.T"""

    def correlate(self, vectors: Floats) -> Floats:
        """vectors @ Z"""


@dataclass(kw_only=True)
class RowPoint(Point):
    predictors: Floats
    fit: Fit


class RowSurface(Surface[RowPoint]):
    """For rows in memory."""

    entry_share = 0.9

    def __init__(self, family: type[Family], design: RowDesign, columns: Columns) -> None:
        super().__init__(family, design, design.centred)
        self.columns, self.family = columns, family.on(design.data)
        self.roots, weights = design.sample.roots, design.sample.weights
        self._stretch, self._shrink = self.spread / self.roots, self.roots / self.spread
        self.size = self.family.size / self.spread / self.spread
        if family.has_classes:
            self.separating_loss = np.log(2) * weights.min() / self.spread / self.spread

    @property
    def step_work(self) -> float:
        passes = 2 * self.columns.size * self.columns.read_work
        return STEP_WORK + LOSS_WORK * self.family.y.size + passes

    def at(self, coef: Floats, intercept: Floats) -> RowPoint:
        fitted = self.columns.times(coef) if coef.any() else np.zeros(self.family.y.shape)
        return self.given(coef, intercept, fitted)

    def given(self, coef: Floats, intercept: Floats, fitted: Floats) -> RowPoint:
        """`fitted` is coef @ Z.T"""
        predictors = np.multiply(fitted, self._stretch, order="C")
        predictors += intercept[:, None]
        return self._point(coef, intercept, predictors, np.inf)

    def line(self, point: RowPoint, change: Floats) -> Callable[[float], RowPoint]:
        moves, step = np.ascontiguousarray(self.columns.times(change)), self.intercept_step(point)
        shift, reach = take_intercepts(
            moves,
            self._stretch,
            point.fit.variances,
            self.family.weights,
            step.change,
            step.whitener,
        )
        return lambda t: self._point(
            point.coef + t * change, point.intercept + t * shift,
            point.predictors + (moves if t == 1 else t * moves), t * reach,
        )  # fmt: skip

    def residuals(self, point: RowPoint) -> Floats:
        """R"""
        change, (_, residuals, variances) = self.intercept_step(point).change, point.fit
        return residuals_after(residuals, variances, change, self._shrink)

    def gradient(self, point: RowPoint) -> Floats:
        return self.columns.correlate(self.residuals(point))

    def hessian(
        self, point: RowPoint, classes: Indices, slots: Indices, capacity: int
    ) -> tuple[Panel, Floats]:
        whitener = self.intercept_step(point).whitener
        panel = HessianPanel(self.columns, point.fit.variances, self.roots, whitener, capacity)
        return panel, panel.load(np.arange(len(slots)), classes, slots)

    def damped(self, point: RowPoint, damping: float) -> RowPoint:
        variances = self.family.damped(point.fit.variances, damping * self.spread**2)
        return replace(point, fit=point.fit._replace(variances=variances), step=None)

    def residual_norm(self, point: RowPoint) -> float:
        return 1.0 if self.centred else float(np.linalg.norm(self.residuals(point)))

    def pearson(self, point: RowPoint) -> float:
        with np.errstate(over="ignore"):
            ratios = point.fit.residuals / np.maximum(point.fit.variances, np.finfo(float).tiny)
            ratios *= point.fit.residuals
            return float((ratios @ self.family.weights).sum()) / self.spread / self.spread

    def _intercept_derivatives(self, point: RowPoint) -> Derivatives:
        _, residuals, variances = point.fit
        if len(residuals) == 1:
            return mean_pair(residuals, variances, self.family.weights)
        return residuals @ self.family.weights, self.family.mean_covariance(variances)

    def _point(self, coef: Floats, intercept: Floats, predictors: Floats, reach: float) -> RowPoint:
        fit = self.family.fit(predictors)
        loss = fit.loss / self.spread / self.spread
        return RowPoint(coef, intercept, loss, reach, predictors=predictors, fit=fit)
