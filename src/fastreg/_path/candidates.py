"""Problems on candidates: the few columns of a very wide X that a sieve has let through."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._native import cost
from fastreg._path.grid import entry_alpha
from fastreg._path.objective import Objective
from fastreg._path.problem_types import problem_on_rows, scaled_problem
from fastreg._path.scaled_problem import ScaledProblem
from fastreg._solver.results import Segment
from fastreg._solver.screening.sieve import SieveQuery, sieve
from fastreg._types import Floats, Indices

# Gathering this share of the columns costs about as much as a pass over all of them.
CANDIDATE_SHARE = 0.01
# The search for the first feature to enter is widened at most this often. Only columns of pure
# noise, whose gradients are all alike, use up these rounds.
MAX_WIDENINGS = 5
# A KKT ratio is a gradient over its L1 threshold. The sieve cannot bound that of a column whose
# variance may be zero, and reports at least this.
UNBOUNDED_RATIO = 1e140


def gather(data: Dataset, features: Indices) -> Dataset:
    """Return the same rows and targets, with these increasing columns of the user's X as X."""
    storage = data.all_columns.take_columns(features)
    x_unit: Floats = np.ones(len(features))
    if not storage.is_coded:
        storage, x_unit = storage.in_range(data.sample)
    return replace(
        data,
        schema=replace(data.schema, n_features=len(features), feature_names=None),
        storage=storage,
        x_unit=np.array(x_unit),
        sieved=data.all_columns,
    )


def on_candidates(problem: ScaledProblem, data: Dataset, features: Indices) -> ScaledProblem:
    """Return the same problem on other candidates: these columns, which `data` holds."""
    old = problem.objective
    assert old.features is not None
    new = old.on_features(features)
    # A feature that was excluded as a copy of others stays excluded.
    _, in_new, in_old = np.intersect1d(features, old.features, True, return_indices=True)
    new.penalty.lower[in_new] = old.penalty.lower[in_old]
    new.penalty.upper[in_new] = old.penalty.upper[in_old]
    return problem_on_rows(replace(data, sample=problem.rows.sample), new)


def with_more_candidates(problem: ScaledProblem, more: Indices) -> ScaledProblem:
    assert problem.objective.features is not None
    features = np.union1d(problem.objective.features, more)
    features = problem.objective.full_penalty.with_group_members(features)
    return on_candidates(problem, gather(problem.rows.data, features), features)


def on_support(problem: ScaledProblem, segment: Segment) -> tuple[ScaledProblem, Segment]:
    """Return the same solutions, with a problem that holds only the columns that they use."""
    data = problem.rows.data
    used = np.sort(segment.features) if len(segment.features) else np.zeros(1, np.intp)
    storage = deepcopy(data.storage.take_columns(used))  # A view would keep the others alive.
    features = problem.objective.user_features(used)
    small = on_candidates(problem, data.narrowed(storage, used), features)
    return small, segment._replace(features=used.searchsorted(segment.features))


def query_for(
    problem: ScaledProblem, residuals: Floats, alphas: Floats, n_candidates: int
) -> SieveQuery:
    """Ask for the columns that come nearest to entering at these residuals and alphas."""
    design = problem.rows
    model = problem.model
    roots = design.sample.roots
    l1_terms = alphas * problem.penalty.l1_share * problem.alpha_scale
    scales = design.y_spread / np.maximum(l1_terms, 1e-150 * design.y_spread)
    if model.fit_intercept:
        # The sieve does not centre the columns, so their means would multiply any rounding here.
        residuals = residuals - (residuals @ roots)[..., None] * roots
    return SieveQuery(
        vectors=design.sample.spread(residuals * roots * scales[:, None, None]),
        penalty=problem.objective.full_penalty,
        fit_intercept=model.fit_intercept,
        standardize=model.standardize,
        sample=design.sample,
        n_candidates=n_candidates,
    )


def ratio_per_residual(problem: ScaledProblem) -> float:
    """Bound what a residual of norm one can add to any column's KKT ratio, at an alpha of one."""
    design = problem.rows
    if not problem.model.standardize:
        largest_norm = design.data.all_columns.largest_norm(design.sample)
    elif problem.model.fit_intercept:
        largest_norm = 1.0
    else:
        return np.inf
    penalty = problem.objective.full_penalty
    factors = penalty.compact().l1_factors
    least_factor = factors.min(where=factors > 0, initial=np.inf)
    least_term = problem.penalty.l1_share * problem.alpha_scale * least_factor
    if not 0 < least_term < np.inf:
        return np.inf
    return float(design.y_spread * largest_norm * penalty.largest_group**0.5 / least_term)


def usual_count(data: Dataset) -> int:
    """Return the number of candidates to keep, beyond those that the support calls for."""
    n_rows, n_features = data.all_columns.shape
    affordable = min(CANDIDATE_SHARE * n_features, cost.CANDIDATE_VALUES / n_rows)
    return int(max(affordable, cost.FEWEST_CANDIDATES))


def first_candidates(data: Dataset, objective: Objective, needs_entry_alpha: bool) -> Indices:
    """Return the features that are always active, and those that come nearest to entering first.

    If `needs_entry_alpha`, they are sure to include the very first to enter, for each target that
    is a problem of its own.
    """
    n_features = data.schema.n_features
    penalty = objective.penalty.compact()
    is_unpenalised = (penalty.l1_factors == 0) & (penalty.lower < penalty.upper)
    is_active = is_unpenalised | penalty.forbids_zero()
    # The first column is added because a design needs one.
    always_active = penalty.with_group_members(np.union1d(np.flatnonzero(is_active), [0]))
    objectives = [objective]
    if needs_entry_alpha:
        objectives = objective.by_target(data.schema.n_targets)

    def problems_on(features: Indices) -> list[ScaledProblem]:
        design = problem_on_rows(gather(data, features), objective.on_features(features)).design
        return [scaled_problem(design, each.on_features(features)) for each in objectives]

    n_wanted = max(usual_count(data) // len(objectives), cost.FEWEST_CANDIDATES)
    queries = [
        query_for(problem, problem.null_residuals(), np.ones(1), n_wanted)
        for problem in problems_on(always_active)
    ]
    n_widenings = 0
    while True:
        results = sieve(data.storage, queries, in_float64=n_widenings > 0)
        features = np.unique(np.concatenate([always_active, *(each.features for each in results)]))
        features = penalty.with_group_members(features)
        if not needs_entry_alpha or len(features) == n_features:
            return features
        unresolved = [
            result.remaining_ratio
            for result, problem in zip(results, problems_on(features), strict=True)
            if result.remaining_ratio > entry_alpha(problem)
        ]
        if not unresolved or (n_widenings >= MAX_WIDENINGS and max(unresolved) < UNBOUNDED_RATIO):
            return features
        if n_widenings > 0:  # The first widening only turns to float64.
            queries = [query._replace(n_candidates=4 * query.n_candidates) for query in queries]
        n_widenings += 1
