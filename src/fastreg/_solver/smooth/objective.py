"""The penalised loss and its gradient, in one pass over blocks of rows.

The parameters are a table with a column for each class: a row of coefficients for each column of A,
and then a row of intercepts. The objective is the summed loss plus sum(ridge * coef^2) / 2.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from fastreg._loss.block_loss import BlockLoss
from fastreg._native import cost
from fastreg._native.threads import blocks, parallel_map, split
from fastreg._solver.smooth.rows import Rows, SparseRows, Transform
from fastreg._types import Floats, Indices

# The work of the loss and its derivatives, for each row and for each of a row's predictors.
ROW_WORK = 40.0
PREDICTOR_WORK = 6.0
# The work of the Python in one iteration, and of its arithmetic on each coefficient.
ITERATION_WORK = 2e5
COEFFICIENT_WORK = 30.0

AddBlock = Callable[[slice, Floats, Transform, Floats], None]


class Point(NamedTuple):
    parameters: Floats
    value: float
    gradient: Floats
    curvatures: Floats  # The weighted trace of each row's Hessian.
    ridge: Floats  # The L2 terms that the value and the gradient include.


class SmoothObjective:
    """The parameters in the rows `fixed` stay at zero."""

    ridge: Floats  # The L2 term of each column of A.

    def __init__(
        self, rows: Rows, loss: BlockLoss, weights: Floats, n_classes: int, fixed: Indices
    ) -> None:
        self.rows = rows
        self.loss = loss
        self.weights = weights
        self.n_classes = n_classes
        self.fixed = fixed
        n_rows, n_columns = rows.shape
        self.has_intercept = not (len(fixed) and fixed[-1] == n_columns)
        pass_work = rows.pass_work + n_rows * (ROW_WORK + PREDICTOR_WORK * n_classes)
        n_coefs = n_columns * n_classes
        self.iteration_work = pass_work + ITERATION_WORK + COEFFICIENT_WORK * n_coefs
        # Each task has its own gradient, and clearing and adding those must not outweigh the pass.
        n_tasks = 2 + 2 * int(pass_work / (20 * COEFFICIENT_WORK * n_coefs))
        self._tasks = split(n_rows, pass_work / 2, most=min(n_tasks, cost.MOST_GRADIENTS))

    def set_ridge(self, ridge: Floats) -> None:
        self.ridge = ridge
        self._ridges: dict[np.dtype, np.ndarray] = {np.dtype(float): ridge[:, None]}
        if self.rows.quickest_dtype is np.float32:
            self._ridges[np.dtype(np.float32)] = ridge.astype(np.float32)[:, None]

    def at(self, parameters: Floats) -> Point:
        """Evaluate in the dtype of the parameters. Far from the minimum, the value may be NaN."""
        coef = parameters[:-1]
        intercepts = parameters[-1]
        curvatures = np.empty(self.rows.shape[0])

        losses: dict[int, float] = {}

        def to_gradient(at: slice, products: Floats) -> None:
            losses[at.start] = self.loss.to_gradient(at, products, intercepts, curvatures[at])

        gradient = self._sum_over_rows(self.rows.add_products, coef, to_gradient)
        value = sum(losses[start] for start in sorted(losses))
        penalty_gradient = self._ridges[coef.dtype] * coef
        gradient[:-1] += penalty_gradient
        if len(self.fixed):
            gradient[self.fixed] = 0.0
        value += float(np.vdot(penalty_gradient, coef)) / 2
        return Point(parameters, value, gradient, curvatures, self.ridge)

    def with_present_ridge(self, point: Point, dtype: type[np.floating]) -> Point:
        """Bring a point of an earlier alpha up to date, without a pass."""
        coef = point.parameters[:-1]
        change = (self.ridge - point.ridge)[:, None] * coef
        gradient = point.gradient.astype(dtype)
        gradient[:-1] += change
        value = point.value + float(np.vdot(change, coef)) / 2
        return Point(point.parameters.astype(dtype), value, gradient, point.curvatures, self.ridge)

    def class_moments(self, parameters: Floats, of_squares: bool = False) -> Floats:
        """Return for each class the sums of [A, 1], weighted by the rows' curvatures in that class.

        For sparse rows, the sums may be `of_squares`.
        """

        def to_variances(at: slice, products: Floats) -> None:
            self.loss.to_variances(at, products, parameters[-1])

        add = cast(SparseRows, self.rows).add_squares if of_squares else self.rows.add_products
        return self._sum_over_rows(add, parameters[:-1], to_variances)

    def _sum_over_rows(self, add: AddBlock, coef: Floats, transform: Transform) -> Floats:
        """Return [A, 1]' T, where T is what `transform` makes of A @ coef."""

        def add_rows(task: slice) -> Floats:
            sums = np.zeros((len(coef) + 1, coef.shape[1]), coef.dtype)

            def transform_and_sum(at: slice, products: Floats) -> None:
                transform(at, products)
                sums[-1] += np.ones(len(products), products.dtype) @ products

            with np.errstate(all="ignore"):
                for at in blocks(task, self.rows.block_length):
                    add(at, coef, transform_and_sum, sums[:-1])
            return sums

        first, *others = parallel_map(add_rows, self._tasks)
        for sums in others:
            first += sums
        return first
