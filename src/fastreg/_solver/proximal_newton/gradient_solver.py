"""The quadratic model with no L1 term: a weighted ridge system, solved by conjugate gradients.

The preconditioner starts as a diagonal. A Cholesky factor of the Hessian is bought once iterations
have cost as much, and then serves later steps too. See Lin, Weng and Keerthi (2008).
"""

import numpy as np

import fastreg._linalg.cholesky_loops as cholesky_loops
from fastreg._design.linear_fit import OVERFLOW
from fastreg._linalg import tiled
from fastreg._linalg.conjugate_gradients import ConjugateGradients, Operator
from fastreg._native import cost
from fastreg._solver.proximal_newton.all_columns import InPlaceColumns, LossOnAllColumns
from fastreg._solver.proximal_newton.hessians import LEAST_WEIGHT, split_intercepts
from fastreg._solver.proximal_newton.iterate import DAMPING, Iterate, QuadraticModel
from fastreg._solver.proximal_newton.matrices import scaled_complement
from fastreg._solver.proximal_newton.model_solver import ModelSolver
from fastreg._types import Floats

# The diagonal preconditioner is within this factor of the Hessian's own diagonal.
WIDEST_DIAGONAL_RATIO = 16.0
EPSILON = float(np.finfo(float).eps)
# A direction with less than this share of a typical curvature is a dependence among the columns.
FLAT = 1e-22
PATIENCE = 3.0  # With a fresh factor, a step would still cost as much as this many iterations.
# With a factor for each class, a step would still take this many iterations.
CLASSWISE_ITERATIONS = 15
MOST_ITERATIONS = 1000  # One step takes at most this many iterations.
ITERATION_WORK = 2e5  # The work of the Python in one iteration.


class ConjugateGradientSolver(ModelSolver):
    def __init__(self, scaled_loss: LossOnAllColumns) -> None:
        super().__init__(scaled_loss)
        self.is_smooth = True
        columns = scaled_loss.columns
        self.scaled_loss = scaled_loss
        self.columns = columns
        count = len(scaled_loss.null_intercept)
        size = columns.size
        self._joins_classes = count == 1 or count * size <= cost.LARGEST_COUPLED_FACTOR
        order, n_blocks = (count * size, 1) if self._joins_classes else (size, count)
        gram_work = scaled_loss.hessian_work if self._joins_classes else count * columns.gram_work
        self._price = scaled_loss.sampled_share * gram_work
        self._price += n_blocks * order**2 * (order / 15 + 30)
        self._unsampled_work = (1 - scaled_loss.sampled_share) * gram_work
        if order > cost.LARGEST_FACTOR or n_blocks * order**2 > cost.LARGEST_FACTOR**2:
            self._price = np.inf
        self._iteration_work = ITERATION_WORK + 2 * size * columns.read_work
        self._iteration_work += 10 * (scaled_loss.row_loss.y.size + count * size)
        self._solve_work = 4.0 * n_blocks * order**2
        self._factors: list[Floats] = []
        self._credit = 0.0
        self._is_damped = False
        self._alpha = np.nan

    def _exact_work(self) -> float:
        return min(self._price, 50 * self._iteration_work)

    def _minimise(self, model: QuadraticModel) -> Floats:
        point = model.point
        if model.alpha != self._alpha:
            self._alpha = model.alpha
            self._can_move = (model.table[:, 2] < model.table[:, 3]).astype(float)
            self._ridge = model.alpha * self._can_move * model.table[:, 1]
        # A model with no penalty is solved closely, which a sampled Hessian takes longer to do.
        if not model.alpha and self._unsampled_work < PATIENCE * self._iteration_work:
            self.scaled_loss.sampled_share = 1.0
        residual = np.subtract(model.gradient, self._ridge * point.coef, order="C")
        change = np.zeros(residual.shape)
        if self._price <= max(PATIENCE * self._iteration_work, self._credit):
            self._factor(point)
            is_exact = self.scaled_loss.curvatures_give_true_hessian()
            if self._joins_classes and is_exact and not self._is_damped:
                return point.coef + self._solve(residual)
        elif self._iterate(model, change, residual, self._price):
            return point.coef + change
        else:
            self._factor(point)
        self._iterate(model, change, residual, np.inf)
        return point.coef + change

    def _iterate(
        self, model: QuadraticModel, change: Floats, residual: Floats, budget: float
    ) -> bool:
        """Improve the change and its residual in place. Return False if the budget ran out."""
        point = model.point
        precondition = self._solve if self._factors else self._diagonal(point)
        work = self._iteration_work + (self._solve_work if self._factors else 0.0)
        scale = point.curvature
        hessian = self._hessian(point)

        def multiply(direction: Floats) -> Floats:
            product = hessian(direction)
            product *= self._can_move
            product += self._ridge * direction
            return product

        iteration = ConjugateGradients(multiply, residual, precondition)
        # A damped factor hides the directions that it lost, unless the rest are far smaller.
        forcing = min(model.forcing, 1e-6) if self._is_damped else model.forcing
        goal = iteration.preconditioned_square() * forcing**2
        is_within_budget = True
        for n_steps in range(MOST_ITERATIONS):
            # Past these limits, rounding would drive the steps along dependent columns.
            length = np.linalg.norm(change) + np.linalg.norm(iteration.solution)
            noise = model.noise / 2 + EPSILON * scale * length
            largest = max(iteration.residual.max(), -iteration.residual.min())
            if iteration.preconditioned_square() <= goal or largest <= noise:
                break
            is_within_budget = self._credit < budget
            if not is_within_budget or not iteration.step(FLAT * scale):
                break
            if self._joins_classes or n_steps >= CLASSWISE_ITERATIONS:
                self._credit += work
            self.work += work
        change += iteration.solution
        residual[...] = iteration.residual
        return is_within_budget

    def _hessian(self, point: Iterate) -> Operator:
        """Return the function that multiplies by the Hessian, with the intercepts eliminated."""
        row_loss = self.scaled_loss.row_loss
        roots = self.scaled_loss.roots
        exact = self.scaled_loss.exact_hessian(point)
        if exact:  # No intercept changes such a loss.
            columns = self.columns
            return lambda change: columns.correlate(roots * exact(columns.times(change) / roots))
        curvatures = self.scaled_loss.curvatures(point)
        may_fuse = len(curvatures) == 1 and curvatures.max() > LEAST_WEIGHT
        if may_fuse and isinstance(self.columns, InPlaceColumns):
            fused = self.columns.round_trip(curvatures[0])
            if fused:
                return fused
        whitener = point.whitener

        def multiply(direction: Floats) -> Floats:
            moves = self.columns.times(direction)
            shift = whitener @ (row_loss.hessian_product(curvatures, moves) @ roots) @ whitener
            moves -= shift[:, None] * roots
            return self.columns.correlate(row_loss.hessian_product(curvatures, moves))

        return multiply

    def _diagonal(self, point: Iterate) -> Operator:
        """Return a diagonal preconditioner near the penalty's, to keep eigenvalues clustered."""
        diagonal = point.curvature + self._ridge
        penalised = np.flatnonzero(self._ridge > 0)
        penalised = penalised[:: 1 + len(penalised) // 1000]
        share = np.median(self._ridge[penalised] / diagonal[penalised]) if len(penalised) else 1.0
        bounds = diagonal / WIDEST_DIAGONAL_RATIO, diagonal * WIDEST_DIAGONAL_RATIO
        inverse = 1 / np.clip(self._ridge / max(share, 1e-100), *bounds)
        return lambda residual: _across_classes(residual * inverse)

    def _solve(self, residual: Floats) -> Floats:
        rows = (_across_classes(residual) * self._scales).reshape(len(self._factors), 1, -1)
        for upper, row in zip(self._factors, rows, strict=True):
            cholesky_loops.solve(upper, row)
        return _across_classes(rows.reshape(residual.shape) * self._scales)

    def _factor(self, point: Iterate) -> None:
        row_loss = self.scaled_loss.row_loss
        curvatures = self.scaled_loss.curvatures(point)
        gram = self.columns.gram
        count = len(curvatures)
        self._factors = []
        self._credit = 0.0
        self._is_damped = False
        if self._joins_classes:
            block, loadings = split_intercepts(self.scaled_loss.full_hessian(point), point.whitener)
            if count > 1:  # As for the intercepts, the sum over classes is given a curvature.
                at = np.arange(len(self._ridge))
                block = block.reshape(count, len(at), count, len(at))
                block[:, at, :, at] += point.curvature / count
                block = block.reshape(count * len(at), -1)
            scales = self._add_factor(block, loadings, point.curvature)
        else:
            blocks = (
                gram(row_loss.hessian_entries(curvatures, k, k))[:-1, :-1] for k in range(count)
            )
            scales = np.array(
                [self._add_factor(each, each[:0], point.curvature) for each in blocks]
            )
        self._scales = scales.reshape(count, -1)
        self.work += self._price

    def _add_factor(self, block: Floats, loadings: Floats, curvature: float) -> Floats:
        """Factor the block plus the penalty, scaled to a unit diagonal. Return the scales."""
        damping = DAMPING
        penalty = (self._ridge, self._can_move, DAMPING * curvature)
        while True:
            matrix, scales = scaled_complement(block, loadings, *penalty, 1 + damping)
            if tiled.factor(matrix):
                break
            damping = 100 * damping
            if damping > len(matrix):
                raise ValueError(OVERFLOW)
        if min(matrix.diagonal().tolist()) ** 2 < 1e4 * damping:
            self._is_damped = True
        self._factors.append(matrix)
        return scales


def _across_classes(rows: Floats) -> Floats:
    """Subtract the mean over classes.

    The loss is flat along that mean, and the L2 term is least where it is zero.
    """
    return rows if len(rows) == 1 else rows - rows.sum(axis=0) / len(rows)
