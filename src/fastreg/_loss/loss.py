"""What the solvers ask of a loss.

A `Loss` is a value with no data in it. Bound to some rows it is a `RowLoss`, which owns their y and
their weights. Arrays have a row for each linear predictor, and a column for each row of X.

Each loss is half a deviance (McCullagh and Nelder, 1989): it is convex in the linear predictors,
and its infimum in each row is zero. The link need not be canonical.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.storage.storage import as_slice
from fastreg._loss.loops import LossLoops, PythonLoops
from fastreg._loss.margins import Margins
from fastreg._types import Floats

# This stands in for a mean of zero, whose link may be infinite.
LEAST_MEAN = 1e-15


class Evaluation(NamedTuple):
    """A loss and its derivatives, at some linear predictors."""

    value: float  # The weighted mean over the rows.
    residuals: Floats  # Minus the derivative of each row's loss, without its weight.
    curvatures: Floats  # The second derivatives, or whatever `hessian_product` needs.


class Loss(ABC):
    # Whether one quadratic model is exact, so that a faster solver applies.
    is_quadratic: ClassVar[bool] = False
    # Whether the columns of y form one problem, as the indicators of classes do.
    couples_targets: ClassVar[bool] = True
    has_classes: ClassVar[bool] = False
    # Whether some predictors can go on for ever with a falling loss. Then `margins` is needed.
    may_lack_minimum: ClassVar[bool] = False
    deviance_name: ClassVar[str] = "deviance"

    @abstractmethod
    def link(self, mean: Floats) -> Floats:
        """Return the constant predictors that fit a y of this mean best."""

    @abstractmethod
    def mean(self, predictors: Floats) -> Floats:
        """Return the expected y. This is the inverse of `link`."""

    @abstractmethod
    def bind(self, y: Floats, weights: Floats) -> "RowLoss":
        """Return the loss of these rows, whose weights sum to one."""

    def on(self, data: Dataset) -> "RowLoss":
        """Return the loss of the rows that have weight."""
        targets = data.targets[as_slice(data.sample.rows)]
        return self.bind(np.multiply(targets.T, data.y_unit, order="C"), data.sample.weights)

    def loops(self, data: Dataset, weights: Floats) -> LossLoops:
        """Return the loss of the rows that have weight, summed with these weights, in blocks."""
        return self.loops_for(data.targets[as_slice(data.sample.rows), 0] * data.y_unit, weights)

    def loops_for(self, y: Floats, weights: Floats) -> LossLoops:
        """Return the `loops` for a single y. By default they call `bind` for each block."""

        def rows_at(at: slice) -> RowLoss:
            return self.bind(y[None, at], weights[at] / weights[at].sum())

        return PythonLoops(rows_at, weights, 1)

    def free_coefficients(self, coef: Floats) -> Floats:
        """Return the same model, in terms of the predictors that `margins` leaves free."""
        return coef


class RowLoss(ABC):
    """Only `evaluate` is required. The other defaults suit a loss whose Hessian is diagonal."""

    # The size of the terms that cancel in the value, which sets its rounding error.
    magnitude = 0.0

    def __init__(self, y: Floats, weights: Floats) -> None:
        self.y = y
        self.weights = weights

    @abstractmethod
    def evaluate(self, predictors: Floats, residuals: Floats, curvatures: Floats) -> float:
        """Fill in the two buffers, as `Evaluation` describes them, and return the mean loss."""

    def at(self, predictors: Floats) -> Evaluation:
        """Evaluate the loss into new buffers."""
        residuals = np.empty(predictors.shape)
        curvatures = np.empty(predictors.shape)
        return Evaluation(self.evaluate(predictors, residuals, curvatures), residuals, curvatures)

    def deviance(self, predictors: Floats) -> float:
        return 2 * self.at(predictors).value

    def hessian_product(self, curvatures: Floats, changes: Floats) -> Floats:
        """Return how much small changes of the predictors take off the residuals."""
        return curvatures * changes

    def hessian_entries(self, curvatures: Floats, first: int, second: int) -> Floats:
        """Return each row's second derivative with respect to two of its predictors."""
        return curvatures[first]

    def mean_hessian(self, curvatures: Floats) -> Floats:
        """Return the Hessian of the mean loss with respect to the intercepts."""
        return (curvatures @ self.weights)[None]

    def damped(self, curvatures: Floats, damping: float) -> Floats:
        """Add to each row the curvature of a barrier, at its distance from the most curved row."""
        distances = np.log(np.maximum(curvatures / curvatures.max(), np.finfo(float).tiny))
        return curvatures + damping / (1 + distances**2)

    def as_loops(self) -> LossLoops:
        """Return the same loss, for compiled solvers that take all the rows at once."""
        return PythonLoops(lambda _: self, self.weights, len(self.y))

    def margins(self, at: Evaluation) -> Margins:
        """Say which way the predictors may go for ever, for a loss that `may_lack_minimum`."""
        raise NotImplementedError


class CompiledRows(RowLoss):
    """The rows of a loss whose methods are compiled."""

    def __init__(self, y: Floats, weights: Floats, loops: LossLoops) -> None:
        super().__init__(y, weights)
        self._loops = loops

    def evaluate(self, predictors: Floats, residuals: Floats, curvatures: Floats) -> float:
        return float(self._loops.evaluate_all(predictors, residuals, curvatures))

    def hessian_product(self, curvatures: Floats, changes: Floats) -> Floats:
        return self._loops.hessian_product(curvatures, changes)

    def mean_hessian(self, curvatures: Floats) -> Floats:
        return self._loops.mean_hessian(curvatures)

    def as_loops(self) -> LossLoops:
        return self._loops


def log_of_mean(mean: Floats) -> Floats:
    return np.log(np.where(mean > 0, mean, LEAST_MEAN))
