"""Sets aside most columns before a fit: the empty ones of a sparse X, or all but the candidates."""

from dataclasses import replace

import numpy as np

from fastreg._data.memory import RowSource
from fastreg._data.source import Source
from fastreg._design.dataset import Dataset
from fastreg._design.storage.lazy import require_expandable
from fastreg._design.storage.sparse import SparseStorage
from fastreg._path import candidates
from fastreg._path.grid import Grid
from fastreg._path.objective import Objective
from fastreg._path.problem_types import problem_type

NO_L1_TERM = "With alpha or l1_ratio at 0 every column is in the model. Raise it, or use Ridge."
# If a larger share of the columns is not empty, the memory saved does not repay a new index.
LARGEST_KEPT_SHARE = 0.5


def on_fewer_columns(source: Source, objective: Objective, grid: Grid) -> tuple[Source, Objective]:
    """Return the same problem on fewer columns. A path then sieves for any that it lacks."""
    data = source.rows
    if data is None or source.is_summarised:
        return source, objective
    if data.storage.is_sieved:
        data, objective = _on_candidates(data, objective, grid)
        return RowSource(data, source.given), objective
    if isinstance(data.storage, SparseStorage):
        is_kept = (data.storage.column_counts() > 0) | objective.penalty.forbids_zero()
        if np.count_nonzero(is_kept) <= LARGEST_KEPT_SHARE * len(is_kept):
            features = np.flatnonzero(is_kept) if is_kept.any() else np.zeros(1, np.intp)
            narrow = data.narrowed(data.storage.only(features), features)
            return RowSource(narrow, source.given), objective.on_features(features)
    return source, objective


def _on_candidates(data: Dataset, objective: Objective, grid: Grid) -> tuple[Dataset, Objective]:
    penalty = objective.penalty
    has_l1_term = penalty.l1_share > 0
    reads_in_place = problem_type(objective.model.loss).reads_all_columns_in_place
    if reads_in_place and not has_l1_term:
        return replace(data, x_unit=data.x_unit.copy()), objective
    if not has_l1_term or grid.reaches_zero:
        require_expandable(*data.storage.shape, NO_L1_TERM)
        expanded = candidates.gather(data, np.arange(data.schema.n_features, dtype=np.intp))
        return replace(expanded, sieved=None), objective
    features = candidates.first_candidates(data, objective, needs_entry_alpha=grid.given is None)
    return candidates.gather(data, features), objective.on_features(features)
