"""What the solvers ask of a loss.

A `Loss` is a value with no data in it. Bound to some rows it is a `RowLoss`, which owns their y and
their weights. Arrays have a row for each linear predictor, and a column for each row of X.

Each loss is half a deviance (McCullagh and Nelder, 1989): it is convex in the linear predictors,
and its infimum in each row is zero. The link need not be canonical.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.storage.storage import as_slice
from fastreg._loss.block_loss import BlockLoss
from fastreg._loss.margins import Margins
from fastreg._types import Floats

# This stands in for a mean of zero, whose link may be infinite.
LEAST_MEAN = 1e-15
# The exponential of a slightly larger number overflows.
LARGEST_LOG = 700.0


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

    def in_blocks(self, data: Dataset, weights: Floats) -> BlockLoss:
        """Return the loss of the rows that have weight, for evaluation in blocks."""
        y = data.targets[as_slice(data.sample.rows), 0] * data.y_unit
        return OnePredictorBlocks(self.bind, y, weights)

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
        """Return how much small changes of the predictors take off the residuals.

        The changes may be a single column, which then holds for every row.
        """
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

    def dual_curvature(self, at: Evaluation) -> float:
        """Return a c such that the loss adds at most c (1 - s)^2 to the duality gap.

        Here s is the factor by which the residuals are shrunk. (1 - s) times the loss is always a
        bound too, so a loss that knows no better one only takes longer to be certified.
        """
        return np.inf

    def margins(self, at: Evaluation) -> Margins:
        """Say which way the predictors may go for ever, for a loss that `may_lack_minimum`."""
        raise NotImplementedError


class OnePredictorBlocks(BlockLoss):
    """Any loss with one predictor, by way of a `RowLoss` for each block."""

    def __init__(
        self, bind: Callable[[Floats, Floats], RowLoss], y: Floats, weights: Floats
    ) -> None:
        self._bind = bind
        self._y = y
        self._weights = weights
        self._by_block: dict[tuple[int, int], tuple[RowLoss, float]] = {}

    def to_gradient(
        self, at: slice, products: Floats, intercepts: Floats, curvatures: Floats
    ) -> float:
        weights = self._weights[at]
        key = (at.start, at.stop)
        if key not in self._by_block:
            total = float(weights.sum())
            self._by_block[key] = self._bind(self._y[None, at], weights / total), total
        row_loss, total = self._by_block[key]
        predictors = np.add(products.T, intercepts[0], dtype=float)
        residuals = np.empty(predictors.shape)
        value = row_loss.evaluate(predictors, residuals, curvatures[None])
        curvatures *= weights
        residuals *= weights
        np.negative(residuals, out=products.T, casting="same_kind")
        return total * value

    def mean_hessian(self, predictors: Floats, shares: Floats, in_full: bool) -> Floats:
        return np.ones(1)


def twice_pearson(at: Evaluation, weights: Floats) -> float:
    """Return twice Pearson's statistic, which is the `dual_curvature` of counts and of classes."""
    with np.errstate(over="ignore"):
        ratios = at.residuals / np.maximum(at.curvatures, np.finfo(float).tiny)
        ratios *= at.residuals
        return 2 * float((ratios @ weights).sum())


def log_of_mean(mean: Floats) -> Floats:
    return np.log(np.where(mean > 0, mean, LEAST_MEAN))
