"""What the solvers ask of a loss.

A `Loss` is a value with no data in it. Bound to some rows it is a `RowLoss`, which owns their y and
their weights. Arrays have a row for each linear predictor, and a column for each row of X.

Each loss is half a deviance (McCullagh and Nelder, 1989): it is never negative, and is usually
convex in the linear predictors. The link need not be canonical.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.storage.storage import as_slice
from fastreg._loss.loops import LossLoops, PythonLoops
from fastreg._loss.margins import Margins
from fastreg._loss.offset_loops import OffsetLoops
from fastreg._loss.saturated import Fixed, LogLikelihood, Weights
from fastreg._types import Floats

# This stands in for a mean of zero, whose link may be infinite.
LEAST_MEAN = 1e-15
# Fitting the intercepts alone takes at most this many steps, each halved at most this often.
MOST_INTERCEPT_STEPS = 100
MOST_HALVINGS = 60

# This takes changes of the one linear predictor, in rows, to what each takes off the residuals.
HessianProduct: TypeAlias = Callable[[Floats], Floats]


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
    may_lack_minimum: bool = False
    # Whether the loss has `margins`. If not, only diverging steps show that it lacks a minimum.
    has_margins: ClassVar[bool] = True
    # Whether a row's loss depends on the predictors of others. Then `exact_hessian` is needed.
    couples_rows: ClassVar[bool] = False
    # If the loss is not convex, its curvatures are raised above zero, and a fit is a local minimum.
    is_convex: bool = True
    # Whether the loss is infinite unless the predictors are positive.
    has_domain: ClassVar[bool] = False
    has_dispersion: ClassVar[bool] = False  # Whether the variance has a factor to be estimated.
    deviance_name: ClassVar[str] = "deviance"
    # What the exponential of a coefficient is called, if the link is a logarithm.
    ratio_name: ClassVar[str | None] = None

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
        """Return the loss of the rows that have weight, with any offset."""
        rows = self._bound_to(data)
        offset = _offset_of(data)
        return rows if offset is None else OffsetRows(rows, offset)

    def loops(self, data: Dataset, weights: Floats) -> LossLoops:
        """Return the loss of the rows that have weight, summed with these weights, in blocks."""
        loops = self._loops_on(data, weights)
        offset = _offset_of(data)
        return loops if offset is None else OffsetLoops(loops, offset)

    def null_intercept(self, mean: Floats, data: Dataset | None) -> Floats:
        """Return the intercepts of the model that has nothing else, beside any offset."""
        offset = None if data is None else _offset_of(data)
        if data is None or offset is None:
            return self.link(mean)
        typical = offset.min(axis=1) if self.has_domain else offset @ data.sample.weights
        return self.on(data).best_intercepts(self.link(mean) - typical)

    def residual_factor(self, mean: Floats) -> float:
        """Return the residual of a row with this mean, over y less that mean."""
        return 1.0

    def predictor_unit(self, mean: Floats) -> float:
        """Return a change of the predictors over which the curvature changes markedly."""
        return 1.0

    def count_observations(self, data: Dataset) -> float:
        """Return the n of an information criterion. Weights count as repeats of their rows."""
        return data.sample.total_weight

    def saturated(self, rows: "RowLoss", weights: Weights) -> LogLikelihood:
        """Return the log-likelihood of a perfect fit, from which the deviance is measured."""
        return Fixed(0.0)

    def likeliest_dispersion(self, mean_deviance: float, by_pearson: float) -> float:
        """Return the dispersion at which to take the likelihood, given these two estimates."""
        return by_pearson

    def loops_for(self, y: Floats, weights: Floats) -> LossLoops:
        """Return the `loops` for a single y. By default they call `bind` for each block."""

        def rows_at(at: slice) -> RowLoss:
            return self.bind(y[None, at], weights[at] / weights[at].sum())

        return PythonLoops(rows_at, weights, 1)

    def free_coefficients(self, coef: Floats) -> Floats:
        """Return the same model, in terms of the predictors that `margins` leaves free."""
        return coef

    def _bound_to(self, data: Dataset) -> "RowLoss":
        targets = data.targets[as_slice(data.sample.rows)]
        return self.bind(np.multiply(targets.T, data.y_unit, order="C"), data.sample.weights)

    def _loops_on(self, data: Dataset, weights: Floats) -> LossLoops:
        return self.loops_for(data.targets[as_slice(data.sample.rows), 0] * data.y_unit, weights)


class Family(Loss):
    """The loss of a generalised linear model of one number in each row."""

    @abstractmethod
    def check_targets(self, y: Floats) -> None:
        """Raise an error that names the cause, if some y is outside the family's range."""

    @abstractmethod
    def half_deviances(self, y: Floats, predictors: Floats) -> Floats:
        """Return the loss of each row."""

    @abstractmethod
    def magnitude(self, mean: float) -> float:
        """Return the size of the terms that cancel in the loss of a row with this mean."""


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

    def exact_hessian(self, predictors: Floats) -> HessianProduct | None:
        """Return the product with the true Hessian, if the curvatures only bound it."""
        return None

    def expected_curvatures(self, predictors: Floats, at: Evaluation) -> Floats:
        """Return Fisher's information in each row. Under a canonical link it is the curvature."""
        return at.curvatures

    def observed_curvatures(self, predictors: Floats, at: Evaluation) -> Floats | None:
        """Return the true second derivatives, if they differ from the expected ones."""
        return None

    def scores(self, at: Evaluation, changes: Floats) -> Floats:
        """Return each row's share of the gradient, along each of these changes of the predictor."""
        return at.residuals * changes

    def curvature_parts(self, predictors: Floats) -> Floats | None:
        """Split curvatures that bound the Hessian into a few vectors, each with an intercept.

        With those intercepts eliminated, the bound on the Hessian is a close one.
        """
        return None

    def best_intercepts(self, start: Floats) -> Floats:
        """Return the constant predictors with the least loss, by Newton's method."""

        def evaluated(intercepts: Floats) -> Evaluation:
            return self.at(np.repeat(intercepts[:, None], len(self.weights), axis=1))

        intercepts = start
        at = evaluated(intercepts)
        for _ in range(MOST_INTERCEPT_STEPS):
            gradient = at.residuals @ self.weights
            step = np.linalg.lstsq(self.mean_hessian(at.curvatures), gradient, rcond=1e-12)[0]
            if not step @ gradient > 1e-14 * (at.value + self.magnitude):
                return intercepts + step
            for _ in range(MOST_HALVINGS):
                trial = evaluated(intercepts + step)
                if trial.value <= at.value:
                    break
                step /= 2
            else:
                return intercepts
            intercepts = intercepts + step
            at = trial
        return intercepts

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


class OffsetRows(CompiledRows):
    """The rows of another loss, with an offset added to their linear predictors."""

    def __init__(self, inner: RowLoss, offset: Floats) -> None:
        super().__init__(inner.y, inner.weights, OffsetLoops(inner.as_loops(), offset))
        self.magnitude = inner.magnitude
        self._inner = inner
        self._offset = offset

    def exact_hessian(self, predictors: Floats) -> HessianProduct | None:
        return self._inner.exact_hessian(predictors + self._offset)

    def expected_curvatures(self, predictors: Floats, at: Evaluation) -> Floats:
        return self._inner.expected_curvatures(predictors + self._offset, at)

    def observed_curvatures(self, predictors: Floats, at: Evaluation) -> Floats | None:
        return self._inner.observed_curvatures(predictors + self._offset, at)

    def scores(self, at: Evaluation, changes: Floats) -> Floats:
        return self._inner.scores(at, changes)

    def curvature_parts(self, predictors: Floats) -> Floats | None:
        return self._inner.curvature_parts(predictors + self._offset)

    def hessian_entries(self, curvatures: Floats, first: int, second: int) -> Floats:
        return self._inner.hessian_entries(curvatures, first, second)

    def damped(self, curvatures: Floats, damping: float) -> Floats:
        return self._inner.damped(curvatures, damping)

    def margins(self, at: Evaluation) -> Margins:
        return self._inner.margins(at)


def _offset_of(data: Dataset) -> Floats | None:
    """Return the offset that the loss must add, with a row for each predictor."""
    if data.offset is None or data.is_offset_subtracted:
        return None
    return np.ascontiguousarray(data.offset[data.sample.rows].T)


def log_of_mean(mean: Floats) -> Floats:
    return np.log(np.where(mean > 0, mean, LEAST_MEAN))
