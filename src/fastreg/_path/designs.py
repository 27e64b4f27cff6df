"""Chooses between reading rows as needed and reducing them to moments first."""

from typing import NamedTuple

import numpy as np

from fastreg._data.memory import LeaveOneOutFolds
from fastreg._data.source import Folds, Source
from fastreg._design.dataset import Dataset
from fastreg._design.design import Design, MomentDesign, RootDesign, RowDesign
from fastreg._design.sparse_moments import SparseMomentDesign
from fastreg._design.storage.sparse import SparseStorage
from fastreg._linalg.conditioning import is_nearly_singular
from fastreg._native import cost
from fastreg._native.cost import ENTRY_WORK, GATHER_WORK, PRODUCT_WORK, ROWS_WORK
from fastreg._path.model import Model
from fastreg._path.units import UnitConversion
from fastreg._types import Flags, Floats
from fastreg._warnings import warn

SCAN_PASSES = 6.0  # The work per value of X in the few scans of one fit.
SWEEP_PASSES = 60.0  # The work per value of a working set, in sweeps or in its own Gram matrix.
# Sorting the entries into rows and columns for X'X takes this many passes over them.
SPARSE_SETUP_PASSES = 12.0
# The sweeps of one fit take this many passes over the entries of the support.
SPARSE_FIT_PASSES = 20.0
SPARSE_ALPHA_PASSES = 3.0  # Each further alpha of a path takes this many passes over all entries.
# This many rows give correlations to about 0.014, which is enough to choose a method.
PREVIEW_ROWS = 5000
# A fit changes a coefficient this often: some fifteen sweeps over some sixty features.
CHANGES_PER_FIT = 1000
# Below this many targets, full moments take one pass fewer than a shared X'X, for little more
# memory.
MANY_TARGETS = 8
# A cell is a set of rows that fall in the same folds. The moments of all cells may take this share
# of the size of X.
CELL_SHARE = 1.0
GRAM_MISMATCH = 1e-4  # A given Gram matrix that is further off belongs to other data.
GRAM_PRECISION = 1e-12  # One that is further off than this, say in float32, is not used.


class GivenGram(NamedTuple):
    """The caller's own X'X."""

    matrix: Floats
    # Whether it is an error if the matrix belongs to other data. If not, it is just left unused.
    is_checked: bool = True


def moments_pay(data: Dataset, n_active: float, n_alphas: int = 1, n_fits: int = 1) -> bool:
    """Whether one X'X costs less than fits that each bring in about `n_active` features."""
    n_samples, n_features = data.storage.shape
    if n_features > n_samples or data.storage.is_sparse or data.is_sieved:
        return False
    n_tasks = data.schema.n_targets
    scans = n_features * (SCAN_PASSES + PRODUCT_WORK * n_alphas * n_tasks)
    sweeps = n_active * (GATHER_WORK + SWEEP_PASSES * n_tasks)
    return PRODUCT_WORK * n_features**2 / 2 <= n_fits * (scans + sweeps + ROWS_WORK / n_samples)


def sparse_moments_pay(data: Dataset, n_passes: float) -> bool:
    """Whether a sparse X'X stays thin, and costs less than so many passes over the entries."""
    storage = data.storage
    is_wide = storage.shape[1] > storage.shape[0]
    if not isinstance(storage, SparseStorage) or is_wide or data.is_sieved:
        return False
    counts = storage.column_counts()
    n_entries = float(counts.sum())
    spare = n_entries * (n_passes - SPARSE_SETUP_PASSES) - ROWS_WORK / ENTRY_WORK
    if spare <= n_entries**2 / storage.shape[0]:  # Rows of equal length give the fewest products.
        return False
    lengths = storage.row_counts().astype(float)
    n_products = lengths @ lengths
    n_filled = np.minimum(counts * (n_products / n_entries), len(counts)).sum()
    return n_products <= spare and n_filled <= cost.FULLEST_SPARSE_GRAM * n_entries


def shared_gram_pays(data: Dataset) -> bool:
    """Whether separate targets should share one X'X, as they may even if X is wide."""
    n_samples, n_features = data.storage.shape
    # A change of one coefficient costs a column of X or of X'X.
    column_work = min(data.storage.pass_work / n_features, n_samples)
    saved = ROWS_WORK + CHANGES_PER_FIT * (column_work - n_features)
    price = n_features**2 * (PRODUCT_WORK * n_samples / 2 + GATHER_WORK)
    is_narrow = n_features <= cost.LARGEST_SHARED_GRAM and not data.is_sieved
    return is_narrow and price <= data.schema.n_targets * saved


def design_for_search(
    folds: Folds, centred: bool, n_alphas: int, max_features: int | None
) -> tuple[Folds, Design]:
    """Return a design, and the folds in the form that suits it. `n_alphas` counts all l1_ratios."""
    data = folds.whole.rows
    n_fits = min(folds.count, cost.PATHS_IN_STEP)
    if data and not data.is_sieved:
        n_samples, n_features = data.storage.shape
        is_narrow = n_features <= min(max(n_samples, cost.WIDEST_STACKED), cost.LARGEST_SHARED_GRAM)
        if is_narrow and isinstance(folds, LeaveOneOutFolds):
            return folds, MomentDesign(folds.whole.moments(), centred)
        # Cells save a pass over X, but each holds a covariance matrix until the search ends.
        held = min(folds.count, cost.MOST_CELLS) * (n_features + data.schema.n_targets) ** 2
        is_light = held <= max(CELL_SHARE * n_samples * n_features, cost.STACK_VALUES)
        if path_moments_pay(data, n_alphas, n_fits, max_features):
            folds = folds.summarised() if is_light else folds.by_subtraction()
    return folds, design_for_path(folds.whole, centred, n_alphas, n_fits, max_features)


def design_for_path(
    source: Source, centred: bool, n_alphas: int, n_fits: int = 1, max_features: int | None = None
) -> Design:
    data = source.rows
    if source.is_summarised or not data or path_moments_pay(data, n_alphas, n_fits, max_features):
        return MomentDesign(source.moments(), centred)
    data.storage.prepare_for_many_passes()
    rows = RowDesign(data, centred)
    n_passes = (SPARSE_FIT_PASSES / 2 + SPARSE_ALPHA_PASSES * n_alphas) * source.schema.n_targets
    return SparseMomentDesign(rows) if sparse_moments_pay(data, n_passes) else rows


def path_moments_pay(data: Dataset, n_alphas: int, n_fits: int, max_features: int | None) -> bool:
    n_active = data.schema.n_features / 2
    share = 1.0 if max_features is None else min(2 * max_features / n_active, 1.0)
    return moments_pay(data, share * n_active, int(share * n_alphas), n_fits)


def design_for_fit(source: Source, model: Model, alpha: float) -> Design:
    data = source.rows
    centred = model.fit_intercept
    if not data or moments_pay(data, 0):
        return MomentDesign(source.moments(), centred)
    if moments_pay(data, data.schema.n_features):
        thinned = data.thinned(PREVIEW_ROWS)
        rows = RowDesign(thinned, centred)
        if moments_pay(data, int(_violators(rows, model, alpha).sum())):
            return MomentDesign(source.moments(), centred)
        if thinned is data:
            return rows
    rows = RowDesign(data, centred)
    n_tasks = data.schema.n_targets
    if sparse_moments_pay(data, (SCAN_PASSES + SPARSE_FIT_PASSES) * n_tasks):
        fill = data.storage.fill()
        share = fill[_violators(rows, model, alpha)].sum() / fill.sum()
        if sparse_moments_pay(data, (SCAN_PASSES + SPARSE_FIT_PASSES * share) * n_tasks):
            data.storage.prepare_for_many_passes()
            return SparseMomentDesign(rows)
    return rows


def design_for_targets(source: Source, model: Model, alpha: float) -> Design:
    """Return a design for fitting each target on its own."""
    data = source.rows
    if data and data.schema.n_targets >= MANY_TARGETS and shared_gram_pays(data):
        rows = RowDesign(data, model.fit_intercept)
        free = UnitConversion(model, rows).penalty.negligibly_penalised(alpha)
        if len(free) < 2 or not is_nearly_singular((columns := rows.columns(free)) @ columns.T):
            return MomentDesign.from_rows(rows)
    return design_for_fit(source, model, alpha)


def _violators(design: Design, model: Model, alpha: float) -> Flags:
    """Flag the features that violate the KKT conditions at zero, as a guess at the support."""
    thresholds = alpha * UnitConversion(model, design).penalty.table[:, 0]
    return np.linalg.norm(design.correlations, axis=0) > thresholds


def design_for_fold(whole: Design, train: Source, centred: bool) -> Design:
    """Return a fold's design, of the same kind as that of all the data."""
    if isinstance(whole, RowDesign) and train.rows:
        return RowDesign(train.rows, centred, whole)
    if isinstance(whole, SparseMomentDesign) and train.rows:
        return SparseMomentDesign(RowDesign(train.rows, centred))
    if isinstance(whole, RootDesign):
        return RootDesign(train.moments(with_factor=True), centred)
    return MomentDesign(train.moments(), centred)


def sparse_moments_of_test(train: Design, test: Source) -> SparseMomentDesign | None:
    """Return the test rows' sparse cross-products, if the training design uses such products."""
    if isinstance(train, SparseMomentDesign) and test.rows:
        return SparseMomentDesign(RowDesign(test.rows, centred=True))
    return None


def design_from_gram(data: Dataset, centred: bool, gram: GivenGram) -> Design:
    """Use the caller's X'X, if it is that of the centred, weighted X to full precision."""
    rows = RowDesign(data, centred)
    n_samples, n_features = data.storage.shape
    if data.storage.is_sparse or data.is_sieved:
        return rows
    if gram.matrix.shape != (n_features, n_features):
        raise ValueError(
            f"The Gram matrix in precompute has shape {gram.matrix.shape}, but X has "
            f"{n_features} features."
        )
    if (np.abs(rows.x.mean) > GRAM_MISMATCH * rows.x.scale).any():
        warn(
            "Gram matrix was provided but X was centered to fit intercept: recomputing Gram matrix."
        )
        return rows
    factors = rows.x.factors / rows.x.unit
    given = MomentDesign.from_gram(rows, gram.matrix / n_samples * factors * factors[:, None])
    features = np.arange(n_features, dtype=np.intp)
    probe = np.tile(np.cos(features) / np.sqrt(n_features), (data.schema.n_targets, 1))
    mismatch = np.abs(given.gradient_at(features, probe) - rows.gradient_at(features, probe)).max()
    if gram.is_checked and not mismatch <= GRAM_MISMATCH:
        raise ValueError(
            "The Gram matrix in precompute did not pass validation: it is not X.T @ X for the "
            "centred, weighted X. Pass precompute=False to have it computed as needed."
        )
    return given if mismatch <= GRAM_PRECISION else rows
