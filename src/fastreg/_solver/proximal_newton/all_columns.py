"""Newton steps with no working set: for no L1 term, or for tall data with few columns."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import daxpy

from fastreg._design.design import RowDesign, scan
from fastreg._design.panels.panel import Panel
from fastreg._design.sample import Sample
from fastreg._design.sampling import systematic_sample
from fastreg._design.storage import in_place
from fastreg._loss.loss import Loss
from fastreg._native import cost
from fastreg._native.cost import PRODUCT_WORK
from fastreg._solver.proximal_newton.hessians import (
    class_hessian,
    class_hessian_work,
    full_hessian,
    gram_panel,
    panel_by_parts,
    weighted_gram,
)
from fastreg._solver.proximal_newton.iterate import Iterate
from fastreg._solver.proximal_newton.loss_on_rows import LossOnRows
from fastreg._solver.proximal_newton.matrices import weighted_square
from fastreg._types import Floats, Indices

# One fit takes this many Hessians, and this many passes over each to solve its models.
HESSIANS, SOLVE_PASSES = 3, 100.0
WHOLE_PASSES = 10.0  # A fit on all columns takes this many more passes over X than working sets do.
WORKING_PASSES = 100.0  # Gathering and sweeping a working set takes this many passes over it.
# One class's signal pulls on the coefficients of all. So if a share of those are violators at zero,
# only about this power of that share ends in the support.
CLASS_SHARE_POWER = 4
# A Hessian from this many rows per feature cuts an error to about a fifth in each step.
ROWS_PER_FEATURE = 30
# A column with less than this share of the mean curvature may be a level that the sample lacks.
LEAST_SAMPLED_CURVATURE = 0.02
WHOLE_CALLS_WORK = 6e6  # The work of the Python around those steps.
GRAM_CALL_WORK = 1e6  # The work of the Python around the cross-products of a storage.


class InPlaceColumns:
    def __init__(self, design: RowDesign) -> None:
        self.design = design
        x = design.x
        storage = design.storage
        self.size = len(x.mean)
        n_classes = len(design.target)
        self._multiply = in_place.multiplier(storage, design.sample, design.shift, x.deviation)
        self.read_work = design.scan_work * (1 + PRODUCT_WORK * n_classes / 2) / self.size
        self._square, work = storage.weighted_squarer(design.sample, design.shift)
        self.gram_work = GRAM_CALL_WORK + work + 30 * self.size**2

    def times(self, coef: Floats) -> Floats:
        design = self.design
        slopes = coef * self.design.x.factors
        products = self._multiply(slopes) - (slopes @ (design.x.mean - design.shift))[:, None]
        return np.multiply(products, design.sample.roots, out=products)

    def to_array(self, slots: Indices) -> Floats:
        return self.design.columns(slots)

    def correlate(self, vectors: Floats) -> Floats:
        return scan([self.design], [vectors])[0]

    def gram(self, weights: Floats) -> Floats:
        """Return the Gram matrix of [Z, roots], with these further weights."""
        return weighted_gram(self._square, self.design.x.mean, self.design.x.factors, weights)

    def round_trip(self, curvatures: Floats) -> Callable[[Floats], Floats] | None:
        """Return the product with one predictor's Hessian, if that can take one pass over X."""
        design = self.design
        factors = self.design.x.factors
        sample = Sample(
            design.sample.n_rows, design.sample.rows, curvatures * design.sample.weights
        )
        there_and_back = in_place.round_trip(
            design.storage, sample, design.shift, design.x.deviation
        )
        if there_and_back is None:
            return None
        means = (
            design.centred
            * design.storage.scan(sample.spread(sample.weights[None]), design.shift)[0]
        )
        scales = sample.total_weight * factors

        def multiply(direction: Floats) -> Floats:
            moves, products = there_and_back(direction[0] * factors)
            products = daxpy(means, products, a=-(moves @ sample.weights))
            return np.multiply(products, scales, out=products)[None]

        return multiply


class CopiedColumns:
    """A copy of all columns, for an X so small that a pass costs less than the Python around it."""

    def __init__(self, design: RowDesign) -> None:
        self.size = len(design.x.mean)
        self._rows = np.empty((self.size + 1, design.n_samples))
        self._rows[:-1] = design.columns(np.arange(self.size, dtype=np.intp))
        self._rows[-1] = design.sample.roots
        self.read_work = design.n_samples * (1 + PRODUCT_WORK * len(design.target))
        self.gram_work = cost.PYTHON_WORK + self._rows.size * (2 + PRODUCT_WORK * self.size / 2)

    def times(self, coef: Floats) -> Floats:
        return coef @ self._rows[:-1]

    def to_array(self, slots: Indices) -> Floats:
        return self._rows[slots]

    def correlate(self, vectors: Floats) -> Floats:
        return vectors @ self._rows[:-1].T

    def gram(self, weights: Floats) -> Floats:
        return weighted_square(self._rows, weights)


AllColumns = InPlaceColumns | CopiedColumns


def all_columns(design: RowDesign) -> AllColumns:
    n_values = design.n_samples * len(design.x.mean)
    is_small = n_values <= min(cost.LARGEST_COPIED, design.scan_work + cost.PYTHON_WORK)
    return CopiedColumns(design) if is_small else InPlaceColumns(design)


class LossOnAllColumns(LossOnRows):
    """A loss whose Hessians, on very tall dense data, come from a sample of rows until that fails.

    Gradients use every row, so the solution is the same. See Xu et al. (2016).
    """

    columns: AllColumns

    def __init__(self, loss: Loss, design: RowDesign) -> None:
        super().__init__(loss, design, all_columns(design))
        self.entry_share = 0.0  # Every feature is in the quadratic model, whatever its gradient.
        wanted = max(ROWS_PER_FEATURE * self.columns.size, cost.FEWEST_HESSIAN_ROWS)
        share = wanted / design.n_samples
        may_sample = share < 0.5 and len(design.target) == 1 and not design.storage.is_sparse
        self.sampled_share = share if may_sample else 1.0
        if may_sample:
            self.is_approximate = True
        self._design = design
        self._is_used = design.x.factors > 0
        by_pairs = self.n_classes * (self.n_classes + 1) / 2 * self.columns.gram_work
        at_once = class_hessian_work(design) if self.n_classes > 1 else np.inf
        self._takes_classes_at_once = at_once < by_pairs
        self.hessian_work = min(at_once, by_pairs)

    def use_exact_hessians(self) -> bool:
        self.sampled_share = 1.0
        return bool(super().use_exact_hessians())

    def curvatures_give_true_hessian(self) -> bool:
        return self.sampled_share == 1 and bool(super().curvatures_give_true_hessian())

    def full_hessian(self, point: Iterate) -> Floats:
        curvatures = self.curvatures(point)
        if self._takes_classes_at_once:
            return class_hessian(self._design, curvatures)
        # Rows are drawn at even steps of their total curvature, so each has the same weight.
        if self.sampled_share < 1:
            weights = self.row_loss.weights
            shares = curvatures[0] * weights
            total = float(shares.sum()) or 1.0
            count = round(self.sampled_share * len(shares))
            positions, repeats = systematic_sample(shares, total, count)
            factors = np.zeros(len(shares))
            factors[positions] = repeats * (total / count) / weights[positions]
            sampled = self.columns.gram(factors)
            least = sampled.diagonal()[:-1].min(where=self._is_used, initial=np.inf)
            if least > LEAST_SAMPLED_CURVATURE * total:
                return sampled[None, :, None]
            self.sampled_share = 1.0
        return full_hessian(self.row_loss, curvatures, self.columns.gram)

    def hessian_from_curvatures(
        self, point: Iterate, classes: Indices, slots: Indices, capacity: int
    ) -> tuple[Panel, Floats]:
        parts = self.curvature_parts(point)
        if parts is not None:
            gram = self.columns.gram(self.curvatures(point)[0])[np.ix_(slots, slots)]
            return panel_by_parts(
                gram, self.columns, self._design.sample.roots, parts, point, slots
            )
        return gram_panel(self.full_hessian(point), point, classes, slots)


def hessians_pay(design: RowDesign, share: float) -> bool:
    """Whether a few whole Hessians cost less than working sets with this share of X's values."""
    size = len(design.x.mean)
    n_classes = design.n_tasks
    order = n_classes * size
    if design.is_sieved or size > design.n_samples or order > cost.LARGEST_SHARED_GRAM:
        return False
    by_sweeps = WORKING_PASSES * share * design.scan_work
    if n_classes > 1:
        hessian_work = class_hessian_work(design)
        by_sweeps = WORKING_PASSES * share**CLASS_SHARE_POWER * design.scan_work * n_classes
    elif by_sweeps > WHOLE_CALLS_WORK:
        hessian_work = design.storage.weighted_squarer(design.sample, design.shift)[1]
    else:
        return False
    whole = HESSIANS * (hessian_work + SOLVE_PASSES * order**2) + WHOLE_PASSES * design.scan_work
    return bool(whole + WHOLE_CALLS_WORK <= by_sweeps)
