"""The sequence before every lasso fit, path and search: an accurate design, and the grids."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastreg._data.source import Source
from fastreg._design.design import Design, MomentDesign, RootDesign, RowDesign
from fastreg._design.rebased import ExactDesign
from fastreg._design.sparse_moments import SparseMomentDesign
from fastreg._linalg.conditioning import is_nearly_singular
from fastreg._native import cost
from fastreg._path.aliases import find_aliases
from fastreg._path.collinearity import collinear_features, split_by_strength
from fastreg._path.grid import AutomaticGrid
from fastreg._path.instance import Instance
from fastreg._path.objective import Objective
from fastreg._types import Floats, Indices

LARGEST_ALPHA = 1e300  # at which only features with no penalty at all are negligibly penalised


class Problem(NamedTuple):
    design: Design
    objectives: Sequence[Objective]  # they differ in l1_ratio and target alone
    grids: Floats  # a row for each


def pose(
    source: Source,
    design: Design,
    objectives: Sequence[Objective],
    grid: Floats | AutomaticGrid,
    is_relaxed: bool = False,
) -> Problem:
    """If `is_relaxed`, the design must also serve least squares on any support."""
    first = min(objectives, key=lambda objective: objective.given_ratio)
    top = LARGEST_ALPHA if isinstance(grid, AutomaticGrid) else grid[0]
    if not top or np.count_nonzero(first.factors) < len(first.factors):
        design = _accurate(design, source, first, top)
        aliases = find_aliases(design, source, first, top)
        objectives = [
            each.excluding(aliases if not top else aliases[each.factors[aliases] == 0])
            for each in objectives
        ]
        free = np.setdiff1d(first.free_features(top), aliases, assume_unique=True)
        design, collinear = _find_collinear(design, source, free, first.centred)
        if len(collinear):
            objectives = [each.with_collinear(collinear) for each in objectives]
    grids = np.array(
        [
            grid.of(Instance(design, each)) if isinstance(grid, AutomaticGrid) else grid
            for each in objectives
        ]
    )
    for objective, alphas in zip(objectives, grids, strict=True):
        design = _accurate(design, source, objective, 0.0 if is_relaxed else alphas[-1])
    return Problem(design, objectives, grids)


def _accurate(design: Design, source: Source, objective: Objective, alpha: float) -> Design:
    """The design, unless it is moments that lose the answer at this alpha. Rows keep it."""
    if isinstance(design, MomentDesign | SparseMomentDesign) and type(design) is not RootDesign:
        features = Instance(design, objective).units.penalty.negligibly_penalised(alpha)
        is_checked = 1 < len(features) <= cost.LARGEST_ORTHOGONAL_STEP
        if is_checked and is_nearly_singular(design.gram_of(features)):
            return _with_columns(design, source, objective.centred)
    return design


def _with_columns(design: Design, source: Source, centred: bool) -> ExactDesign:
    if isinstance(design, ExactDesign):
        return design
    if isinstance(design, SparseMomentDesign):
        return design.rows
    return RootDesign(source.moments(with_factor=True), centred)


def _find_collinear(
    design: Design, source: Source, free: Indices, centred: bool
) -> tuple[Design, Indices]:
    """The free features that need a change of basis, with a design that can make it."""
    split = split_by_strength(design, free)
    if split is None:
        return design, free[:0]
    if type(design) is MomentDesign and source.rows:
        # A few passes over rows cost far less than a factor, which dummies alone do not need.
        collinear = collinear_features(RowDesign(source.rows, centred), split)
    else:
        collinear = collinear_features(_with_columns(design, source, centred), split)
    if len(collinear):
        design = _with_columns(design, source, centred)
    return design, collinear
