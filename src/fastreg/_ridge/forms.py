"""Picks the form of a ridge problem that suits the data's shape."""

from dataclasses import dataclass
from functools import partial

from fastreg._data.source import Source
from fastreg._design.centred import CentredOperator
from fastreg._design.dataset import Dataset
from fastreg._native import cost
from fastreg._ridge.certified import Certified, affordable_steps
from fastreg._ridge.dual import Dual
from fastreg._ridge.heavy_rows import has_heavy_rows
from fastreg._ridge.iterative import Iterative
from fastreg._ridge.nonnegative import PositivePrimal, PositiveWide
from fastreg._ridge.primal import Primal
from fastreg._ridge.standardized import ColumnScaling
from fastreg._ridge.system import RidgeSystem

DIRECT_MATRICES = 8  # This many square matrices are alive at the peak of an eigendecomposition.
# A factor that follows a failed iteration takes at most this many multiply-adds: a minute or so.
LARGEST_FALLBACK = 3e11
# With a shorter side of X of this length, that factor's matrices take 1 GB.
LONGEST_FALLBACK_SIDE = 4000
# X may be this many times as large, if its factor is cheaper than the fewest steps of an iteration.
THIN_ALLOWANCE = 100
NO_SCALING = ColumnScaling()


def is_wide(data: Dataset) -> bool:
    """Whether a model with an intercept could pass through every row."""
    return len(data.sample.rows) <= data.schema.n_features + 1


def is_factorable(data: Dataset) -> bool:
    short, long = sorted((len(data.sample.rows), data.schema.n_features))
    is_small = short <= cost.NARROW_SPARSE or long * short**2 <= cost.LARGEST_SPARSE_FACTOR
    if is_small or not data.storage.is_sparse:
        return True
    # Rows with few entries are squared far sooner than the shape suggests.
    is_bounded = long * short**2 <= THIN_ALLOWANCE * cost.LARGEST_SPARSE_FACTOR
    return is_bounded and not is_wide(data) and not affordable_steps(data)


def can_fall_back(data: Dataset) -> bool:
    """Whether X may be factored once an iteration has failed."""
    short, long = sorted((len(data.sample.rows), data.schema.n_features))
    return short <= LONGEST_FALLBACK_SIDE and long * short**2 <= LARGEST_FALLBACK


def require_memory_to_factor(data: Dataset, method: str, advice: str) -> None:
    """Refuse to factor a sparse X whose square matrices would dwarf it."""
    n_rows = len(data.sample.rows)
    n_features = data.schema.n_features
    short = min(n_rows, n_features)
    if data.storage.is_sparse and short > cost.LARGEST_SPARSE_DIRECT:
        raise ValueError(
            f"{method} on sparse X of {n_rows:,} x {n_features:,} would need up to "
            f"{DIRECT_MATRICES * 8e-9 * short**2:,.0f} GB, for dense matrices of {short:,} x "
            f"{short:,}. The limit is {cost.LARGEST_SPARSE_DIRECT:,} on the shorter side. {advice}"
        )


def _is_large_for_active_sets(data: Dataset) -> bool:
    """Whether coordinate descent solves a non-negative ridge problem sooner than pivoting does."""
    n_features = data.schema.n_features
    if not is_factorable(data):
        return True
    if is_wide(data):
        return n_features > cost.LARGEST_NONNEGATIVE
    return n_features >= cost.FEWEST_DESCENT_FEATURES * data.schema.n_targets


@dataclass(frozen=True)
class RidgeOptions:
    centred: bool
    least_alpha: float = 0.0
    positive: bool = False
    solver: str = "auto"  # The others are "cholesky", "svd" and "sparse_cg".
    tol: float = 1e-6
    max_iter: int | None = None
    scaling: ColumnScaling = NO_SCALING
    # Whether the system is for one fit, and will be asked for no path and no spectrum.
    is_for_one_fit: bool = False

    def system(self, source: Source) -> RidgeSystem:
        source, scale = self.scaling.apply(source)
        system = self._form(source)
        system.column_scale = scale
        return system

    def suits_coordinate_descent(self, source: Source) -> bool:
        """Whether the elastic net's solver is the best for this problem. Heavy rows stall it."""
        data = source.rows
        if not (data and self.positive and self.least_alpha and _is_large_for_active_sets(data)):
            return False
        return not has_heavy_rows(self._operator(data))

    def _form(self, source: Source) -> RidgeSystem:
        data = source.rows
        if data and self.positive and (is_wide(data) or not is_factorable(data)):
            is_narrow = data.schema.n_features <= cost.LARGEST_NONNEGATIVE
            by_active_sets = (is_narrow or not self.least_alpha) and is_factorable(data)
            return PositiveWide(self._operator(data), by_active_sets, self.max_iter)
        if self.positive:
            return PositivePrimal(source, self.centred, least_alpha=self.least_alpha)
        if not data:
            return self._direct(source)
        if self.solver == "sparse_cg" or (self.solver == "auto" and not is_factorable(data)):
            make_direct = partial(self._direct, source) if can_fall_back(data) else None
            return Iterative(self._operator(data), self.tol, self.max_iter, make_direct)
        require_memory_to_factor(data, f"solver={self.solver!r}", "Use solver='auto'.")
        if self._may_iterate(data) and (n_steps := affordable_steps(data)):
            return Certified(self._operator(data), n_steps, partial(self._direct, source))
        return self._direct(source)

    def _may_iterate(self, data: Dataset) -> bool:
        """Whether a duality gap could certify an iteration, in place of a factor."""
        has_gap = self.least_alpha > 0 or is_wide(data)
        return self.is_for_one_fit and self.solver == "auto" and data.storage.is_sparse and has_gap

    def _direct(self, source: Source) -> RidgeSystem:
        data = source.rows
        is_orthogonal = self.solver == "svd"
        if data and is_wide(data):
            return Dual(self._operator(data), is_orthogonal)
        return Primal(source, self.centred, is_orthogonal, self.least_alpha)

    def _operator(self, data: Dataset) -> CentredOperator:
        return CentredOperator(data, self.centred, self.least_alpha / data.sample.total_weight)
