"""The loss as a function of the working set's coefficients, in the solver's units.

With s the spread of y, the predictors are b + s Z w / roots, and the objective is the mean loss
over s^2. Minus its gradient is Z'R, for R = roots * residuals / s: the squared loss's own formula.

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
from fastreg._loss.loss import Evaluation, Loss
from fastreg._types import Floats, Indices

# The work of the loss of one row, with its derivatives.
LOSS_WORK = 60.0
# The work of the Python around one step.
STEP_WORK = 3e5
# This share of the mean curvature is added to each intercept's, for a class that no row has.
DAMPING = 1e-13
LEAST_CURVATURE = 1e-150


class InterceptStep(NamedTuple):
    """Newton's step for the intercepts alone."""

    change: Floats
    whitener: Floats  # A W such that W'W inverts their Hessian. It is zero if there are none.
    violation: float  # The largest of their gradients.
    decrement: float  # Twice the gain that the step promises.
    curvature: float  # The mean curvature of a row.


@dataclass
class Iterate:
    coef: Floats
    intercept: Floats
    loss: float
    predictor_change: float  # The largest change of a linear predictor on the step that led here.
    intercept_step: InterceptStep | None = None  # It is filled in when it is first needed.


AnyIterate = TypeVar("AnyIterate", bound=Iterate)


class ScaledLoss(ABC, Generic[AnyIterate]):
    # A coefficient joins the quadratic model once its gradient exceeds this share of its L1 term.
    # With 0, every feature is in the working set from the start.
    entry_share: float
    # The size of the terms that cancel in the loss.
    magnitude: float
    # A loss below this has every row on the side of its own class.
    separating_loss = 0.0

    def __init__(self, loss: Loss, design: Design, fit_intercept: bool) -> None:
        self.y_spread = design.y_spread
        self.fit_intercept = fit_intercept
        self.may_interpolate = len(design.x.mean) > design.n_samples
        mean = design.y_mean * design.y_unit
        self.null_intercept = loss.link(mean) if fit_intercept else np.zeros(len(mean))

    @property
    @abstractmethod
    def step_work(self) -> float:
        """The work of a gradient and a line search."""

    @abstractmethod
    def at(self, coef: Floats, intercept: Floats) -> AnyIterate:
        """Evaluate the loss at these coefficients."""

    @abstractmethod
    def line(self, point: AnyIterate, change: Floats) -> Callable[[float], AnyIterate]:
        """Return the points at multiples of this change, with the intercepts' best answer to it."""

    @abstractmethod
    def gradient(self, point: AnyIterate) -> Floats:
        """Return Z'R, which is minus the gradient."""

    @abstractmethod
    def hessian(
        self, point: AnyIterate, classes: Indices, slots: Indices, capacity: int
    ) -> tuple[Panel, Floats]:
        """Return these coefficients' Hessian with a unit diagonal, and the roots of its own."""

    @abstractmethod
    def residual_norm(self, point: AnyIterate) -> float:
        """Return |R|."""

    @abstractmethod
    def _intercept_derivatives(self, point: AnyIterate) -> tuple[Floats, Floats]:
        """Return the mean residual, and the Hessian of the intercepts."""

    def null_point(self) -> AnyIterate:
        """Return the best point that has no coefficients."""
        return self.at(np.zeros((len(self.null_intercept), 0)), self.null_intercept)

    def use_all_rows(self) -> None:
        """Take no more Hessians from a sample of the rows."""

    def damped(self, point: AnyIterate, damping: float) -> AnyIterate:
        """Give far rows more curvature, so that a step does not throw them to the other side."""
        return point

    def dual_curvature(self, point: AnyIterate) -> float:
        """Return that of `RowLoss`, in the solver's units."""
        return np.inf

    def intercept_step(self, point: AnyIterate) -> InterceptStep:
        if point.intercept_step is None:
            point.intercept_step = self._intercept_step(*self._intercept_derivatives(point))
        return point.intercept_step

    def _intercept_step(self, mean_residual: Floats, hessian: Floats) -> InterceptStep:
        count = len(mean_residual)
        curvature = max(float(hessian.trace()) / count, LEAST_CURVATURE)
        if not self.fit_intercept:
            return InterceptStep(np.zeros(count), np.zeros((count, count)), 0.0, 0.0, curvature)
        if count == 1:
            whitener = np.array([[curvature**-0.5]])
        else:  # Only the differences of the classes matter, so their sum is given a curvature.
            matrix = hessian + curvature * (1 / count + DAMPING * np.eye(count))
            whitener = lapack.dtrtri(np.linalg.cholesky(matrix), lower=True)[0]
        whitened = whitener @ mean_residual
        violation = max(map(abs, mean_residual.tolist())) / self.y_spread
        size = hypot(*whitened.tolist()) / self.y_spread
        return InterceptStep(whitened @ whitener, whitener, violation, size * size, curvature)


class ColumnProducts(Protocol):
    """Products with the columns Z of the working set."""

    size: int
    read_work: float  # The work of reading one column, for all classes.

    def times(self, coef: Floats) -> Floats:
        """Return coef @ Z.T."""

    def correlate(self, vectors: Floats) -> Floats:
        """Return vectors @ Z."""


@dataclass(kw_only=True)
class RowIterate(Iterate):
    predictors: Floats
    evaluation: Evaluation


class LossOnRows(ScaledLoss[RowIterate]):
    """The loss of rows that are in memory."""

    entry_share = 0.9

    def __init__(self, loss: Loss, design: RowDesign, columns: ColumnProducts) -> None:
        super().__init__(loss, design, design.centred)
        self.columns = columns
        self.row_loss = loss.on(design.data)
        self.roots = design.sample.roots
        self._to_predictors = self.y_spread / self.roots
        self._to_scaled_residuals = self.roots / self.y_spread
        self.magnitude = self._scaled(self.row_loss.magnitude)
        if loss.has_classes:
            self.separating_loss = self._scaled(np.log(2) * design.sample.weights.min())

    @property
    def step_work(self) -> float:
        passes = 2 * self.columns.size * self.columns.read_work
        return STEP_WORK + LOSS_WORK * self.row_loss.y.size + passes

    def at(self, coef: Floats, intercept: Floats) -> RowIterate:
        fitted = self.columns.times(coef) if coef.any() else np.zeros(self.row_loss.y.shape)
        return self.at_fitted(coef, intercept, fitted)

    def at_fitted(self, coef: Floats, intercept: Floats, fitted: Floats) -> RowIterate:
        """Evaluate the loss, given `fitted`, which is coef @ Z.T."""
        predictors = np.multiply(fitted, self._to_predictors, order="C")
        predictors += intercept[:, None]
        return self._point(coef, intercept, predictors, np.inf)

    def line(self, point: RowIterate, change: Floats) -> Callable[[float], RowIterate]:
        step = self.intercept_step(point)
        moves = np.multiply(self.columns.times(change), self._to_predictors, order="C")
        coupling = self.row_loss.hessian_product(point.evaluation.curvatures, moves)
        shift = step.change - step.whitener @ (coupling @ self.row_loss.weights) @ step.whitener
        moves += shift[:, None]
        largest_move = max(float(moves.max()), -float(moves.min()))

        def point_at(length: float) -> RowIterate:
            return self._point(
                point.coef + length * change,
                point.intercept + length * shift,
                point.predictors + (moves if length == 1 else length * moves),
                length * largest_move,
            )

        return point_at

    def residuals(self, point: RowIterate) -> Floats:
        """Return R: the scaled residuals after the intercepts' step, to first order."""
        _, residuals, curvatures = point.evaluation
        change = self.intercept_step(point).change[:, None]
        absorbed = self.row_loss.hessian_product(curvatures, change)
        np.subtract(residuals, absorbed, out=absorbed)
        return np.multiply(absorbed, self._to_scaled_residuals, out=absorbed)

    def gradient(self, point: RowIterate) -> Floats:
        return self.columns.correlate(self.residuals(point))

    def hessian(
        self, point: RowIterate, classes: Indices, slots: Indices, capacity: int
    ) -> tuple[Panel, Floats]:
        whitener = self.intercept_step(point).whitener
        curvatures = point.evaluation.curvatures
        panel = HessianPanel(self.columns, curvatures, self.roots, whitener, capacity)
        return panel, panel.load(np.arange(len(slots)), classes, slots)

    def damped(self, point: RowIterate, damping: float) -> RowIterate:
        curvatures = self.row_loss.damped(point.evaluation.curvatures, damping * self.y_spread**2)
        evaluation = point.evaluation._replace(curvatures=curvatures)
        return replace(point, evaluation=evaluation, intercept_step=None)

    def residual_norm(self, point: RowIterate) -> float:
        return float(np.linalg.norm(self.residuals(point)))

    def dual_curvature(self, point: RowIterate) -> float:
        return self._scaled(self.row_loss.dual_curvature(point.evaluation))

    def _intercept_derivatives(self, point: RowIterate) -> tuple[Floats, Floats]:
        _, residuals, curvatures = point.evaluation
        return residuals @ self.row_loss.weights, self.row_loss.mean_hessian(curvatures)

    def _point(
        self, coef: Floats, intercept: Floats, predictors: Floats, predictor_change: float
    ) -> RowIterate:
        evaluation = self.row_loss.at(predictors)
        loss = self._scaled(evaluation.value)
        return RowIterate(
            coef, intercept, loss, predictor_change, predictors=predictors, evaluation=evaluation
        )

    def _scaled(self, loss: float) -> float:
        return loss / self.y_spread / self.y_spread  # The square of the spread might underflow.
