"""Sparse ridge that could be factored, but on which conjugate gradients may finish sooner.

They get as much work as the factor would take, and count only if the duality gap shows that their
answer is as good. With no penalty, that gap is the sum of squares itself, which suits wide X.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fastreg._design.centred import CentredOperator
from fastreg._design.dataset import Dataset
from fastreg._native.cost import ENTRY_WORK, GEMM_WORK
from fastreg._ridge.elimination import WEAK
from fastreg._ridge.matrix_free import MatrixFreeSolver, in_odd_units
from fastreg._ridge.system import RidgeSystem
from fastreg._types import Floats, Indices

# The fitted values are certified to this share of the spread of y.
CERTIFIED_TOL = 1e-9
FEWEST_STEPS = 25  # With a smaller budget, conjugate gradients would seldom finish.
# The work of each entry of a square matrix, from making it to estimating its condition.
SQUARE_WORK = 25.0
LEAST_STEP_WORK = 3e4  # The work of a step on any X, with its share of setting up the iteration.
VECTOR_PASSES = 8.0  # A step makes about this many passes over the vectors of each target.


def affordable_steps(data: Dataset) -> int:
    """Return how many steps cost as much as a factor, or 0 if that is too few."""
    short, long = sorted((len(data.sample.rows), data.schema.n_features))
    pass_work = data.storage.pass_work
    by_entries = pass_work**2 / long / 6
    if long == data.schema.n_features:  # The few full columns of text make most of the products.
        by_entries = ENTRY_WORK * float(np.square(data.storage.fill() * short).sum())
    products = min(by_entries, GEMM_WORK * long * short**2)
    factor = short**2 * (SQUARE_WORK + GEMM_WORK * short / 6)
    step_work = pass_work / 2 + data.schema.n_targets * (pass_work / 4 + VECTOR_PASSES * long)
    n_steps = int((products + factor) / (LEAST_STEP_WORK + step_work))
    return n_steps if n_steps >= FEWEST_STEPS else 0


class Certified(RidgeSystem):
    """Iterates until a solve is not certified. The system of `make_direct` then takes over."""

    method = "sparse_cg"

    def __init__(
        self, design: CentredOperator, max_iter: int, make_direct: Callable[[], RidgeSystem]
    ) -> None:
        self._design = design
        self._solver: MatrixFreeSolver | None = MatrixFreeSolver(
            design, max_iter, np.empty(0, np.intp)
        )
        self._make_direct = make_direct
        self._describe(design)

    def solve(self, penalty: float, targets: Indices) -> Floats:
        design = self._design
        if self._solver and self._is_regular(design.scaled(penalty)):
            ys = design.targets[targets]
            coefs, is_certified = self._solver.descend(
                ys, design.scaled(penalty), CERTIFIED_TOL, needs_gap=True
            )
            if is_certified:
                return np.divide(coefs, design.size, out=coefs)
            self._solver = None
        coefs = self._direct.solve(penalty, targets)
        self.method = self._direct.method
        return coefs

    def degrees_of_freedom(self, alpha: float, coef: Floats) -> float:
        return self._direct.degrees_of_freedom(alpha, coef)

    def _is_regular(self, penalty: float) -> bool:
        """Whether the gap bounds each coefficient closely, in the unit of its own column."""
        norms = self._design.norms
        is_odd = in_odd_units(norms, self._design.storage.fill())
        if not penalty:  # Rescaling odd columns would change the norm that is least.
            return not is_odd.any()
        square = float(norms.max()) ** 2
        if not WEAK * square < penalty < square / WEAK:
            return False
        # A column in a small unit does no harm, since its coefficient follows from the residual.
        of_odd_columns = norms[is_odd]
        return not len(of_odd_columns) or bool(of_odd_columns.max() <= np.median(norms))

    @cached_property
    def _direct(self) -> RidgeSystem:
        return self._make_direct()
