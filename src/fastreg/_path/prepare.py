"""The steps before every fit, path and search: narrow X, choose a design, and make the grids."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastreg._data.source import Folds, Source
from fastreg._design.design import Design, MomentDesign, RootDesign, RowDesign
from fastreg._design.rebased import ExactDesign
from fastreg._design.sparse_moments import SparseMomentDesign
from fastreg._linalg.conditioning import is_nearly_singular
from fastreg._native import cost
from fastreg._path.aliases import find_aliases
from fastreg._path.collinearity import StrengthSplit, collinear_features, split_by_strength
from fastreg._path.columns import on_fewer_columns
from fastreg._path.designs import GivenGram
from fastreg._path.grid import Grid
from fastreg._path.model import Model
from fastreg._path.objective import Objective
from fastreg._path.problem_types import problem_type, scaled_problem
from fastreg._path.scaled_problem import ScaledProblem, Workload
from fastreg._types import Floats, Indices


class PreparedProblems(NamedTuple):
    """The problems of a search. They differ only in their l1_ratio and their target."""

    folds: Folds
    design: Design  # The design of all the rows.
    # The objectives of one target are consecutive, in the order of `l1_ratios`.
    objectives: Sequence[Objective]
    grids: Floats  # A row of alphas for each objective.
    l1_ratios: Floats

    @property
    def model(self) -> Model:
        return self.objectives[0].model

    def on_all_rows(self, objective: int) -> ScaledProblem:
        return scaled_problem(self.design, self.objectives[objective])


class PreparedProblem(NamedTuple):
    problem: ScaledProblem
    alphas: Floats
    # The objective before any copies of unpenalised columns were excluded.
    given_objective: Objective
    # Whether the unpenalised columns are known to be independent, so that a minimum is unique.
    is_unique: bool


def prepare(
    source: Source, model: Model, grid: Grid, max_features: int | None, gram: GivenGram | None
) -> PreparedProblem:
    """Prepare one fit or one path."""
    objective = Objective.of(model, source.schema.n_features)
    source, objective = on_fewer_columns(source, objective, grid)
    only_alpha = grid.largest if grid.given is not None and grid.size == 1 else None
    workload = Workload(objective, grid.size, only_alpha, max_features, gram)
    design = problem_type(model.loss).choose_design(source, workload)
    design, (resolved,), is_unique = _resolve_unpenalised(source, design, [objective], grid.largest)
    problem = scaled_problem(design, resolved, source)
    alphas = grid.alphas_for(problem)
    accurate = _accurate_design(design, problem, source, alphas[-1])
    if accurate is not design:
        problem = scaled_problem(accurate, resolved, source)
    return PreparedProblem(problem, alphas, objective, is_unique)


def prepare_search(
    folds: Folds,
    models: Sequence[Model],
    grid: Grid,
    max_features: int | None,
    is_relaxed: bool,
    shares_grid: bool,
) -> PreparedProblems:
    """Prepare a search. If it `is_relaxed`, the design also serves least squares on any support."""
    schema = folds.whole.schema
    by_ratio = [Objective.of(model, schema.n_features) for model in models]
    source, narrow = on_fewer_columns(folds.whole, _of_least_ratio(by_ratio), grid)
    if narrow.features is not None:
        by_ratio = [objective.on_features(narrow.features) for objective in by_ratio]
    by_ratio_and_target = [objective.by_target(schema.n_targets) for objective in by_ratio]
    objectives = [each for row in zip(*by_ratio_and_target, strict=True) for each in row]

    workload = Workload(narrow, grid.usual_size * len(models), None, max_features)
    folds, design = problem_type(models[0].loss).choose_search_design(folds.on(source), workload)
    design, objectives, _ = _resolve_unpenalised(folds.whole, design, objectives, grid.largest)
    grids = np.array([grid.alphas_for(scaled_problem(design, each)) for each in objectives])
    for objective, alphas in zip(objectives, grids, strict=True):
        least_alpha = 0.0 if is_relaxed else alphas[-1]
        design = _accurate_design(
            design, scaled_problem(design, objective), folds.whole, least_alpha
        )
    if shares_grid:
        grids[:] = grids[grids[:, 0].argmax()]
    l1_ratios = np.array([model.penalty.l1_ratio for model in models])
    return PreparedProblems(folds, design, objectives, grids, l1_ratios)


def _of_least_ratio(objectives: Sequence[Objective]) -> Objective:
    return min(objectives, key=lambda objective: objective.penalty.l1_ratio)


def _resolve_unpenalised(
    source: Source, design: Design, objectives: list[Objective], largest_alpha: float
) -> tuple[Design, list[Objective], bool]:
    """Exclude the unpenalised features that copy others, and mark those that nearly do.

    The last result says whether they were all found to be independent.
    """
    first = _of_least_ratio(objectives)
    factors = first.penalty.factors
    if largest_alpha > 0 and np.count_nonzero(factors) == len(factors):
        return design, objectives, True
    design = _accurate_design(design, scaled_problem(design, first), source, largest_alpha)
    free = first.free_columns(largest_alpha)
    split = split_by_strength(design, free)
    if split is None:
        return design, objectives, len(free) <= min(design.n_samples - 1, cost.LARGEST_DENSE_STEP)
    aliases = find_aliases(design, source, first, largest_alpha)
    if len(aliases):
        split = split_by_strength(design, np.setdiff1d(free, aliases, assume_unique=True))
    design, collinear = _find_collinear(design, source, split, first.model.fit_intercept)

    def resolved(objective: Objective) -> Objective:
        penalty = objective.penalty
        excluded = aliases[penalty.factors[aliases] == 0] if largest_alpha > 0 else aliases
        objective = objective.with_penalty(penalty.excluding(excluded))
        return objective.with_collinear(collinear) if len(collinear) else objective

    return design, list(map(resolved, objectives)), False


def _accurate_design(
    design: Design, problem: ScaledProblem, source: Source, alpha: float
) -> Design:
    """Return the design, or one with columns if its cross-products lose the answer at this alpha.

    The design has all the targets, even if the problem has only one of them.
    """
    if not isinstance(design, MomentDesign | SparseMomentDesign) or type(design) is RootDesign:
        return design
    features = problem.scaled_penalty.negligibly_penalised(alpha)
    is_checked = 1 < len(features) <= cost.LARGEST_ORTHOGONAL_STEP
    if is_checked and is_nearly_singular(design.gram_of(features)):
        return _with_columns(design, source, problem.model.fit_intercept)
    return design


def _with_columns(design: Design, source: Source, fit_intercept: bool) -> ExactDesign:
    if isinstance(design, ExactDesign):
        return design
    if isinstance(design, SparseMomentDesign):
        return design.rows
    return RootDesign(source.moments(with_factor=True), fit_intercept)


def _find_collinear(
    design: Design, source: Source, split: StrengthSplit | None, fit_intercept: bool
) -> tuple[Design, Indices]:
    """Return a design that can change its basis, and the free features that need that."""
    if split is None:
        return design, np.empty(0, np.intp)
    if type(design) is MomentDesign and source.rows:
        # A few passes over the rows cost far less than a triangular factor of X. If the only
        # dependence is exact, as among dummies, no factor is needed.
        collinear = collinear_features(RowDesign(source.rows, fit_intercept), split)
    else:
        collinear = collinear_features(_with_columns(design, source, fit_intercept), split)
    if len(collinear):
        design = _with_columns(design, source, fit_intercept)
    return design, collinear
