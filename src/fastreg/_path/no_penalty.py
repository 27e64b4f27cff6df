"""The start and the finish of a fit with no penalty, for a loss that is not quadratic."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastreg._data.memory import RowSource
from fastreg._design.design import RowDesign
from fastreg._path.scaled_problem import ScaledProblem
from fastreg._penalty.penalty import Penalty
from fastreg._penalty.spec import ElasticNetSpec
from fastreg._ridge.forms import RidgeOptions, is_factorable
from fastreg._ridge.standardized import ColumnScaling
from fastreg._solver.results import Segment, SolverOptions
from fastreg._types import Floats

# A fit with no penalty starts from a ridge fit, if it has this many rows for each coefficient and
# this much work in a pass. That ridge weighs as this share of one row, and gets this many steps.
NEAR_START_ROWS = 50
NEAR_START_WORK = 2e6
SLIGHT_RIDGE = 0.1
NEAR_START_STEPS = 60


class SlightRidge(NamedTuple):
    """A fit that ends near the one with no penalty, in the solver's units."""

    penalty: Penalty
    alphas: Floats
    options: SolverOptions


def slight_ridge(problem: ScaledProblem, options: SolverOptions) -> SlightRidge | None:
    """Return the ridge fit to start from, or None if the problem would gain nothing by one."""
    design = problem.design
    n_coefs = len(design.x.factors) * design.n_tasks
    is_large = design.n_samples > NEAR_START_ROWS * n_coefs and design.scan_work >= NEAR_START_WORK
    if not is_large or problem.objective.collinear is not None:
        return None
    table = problem.scaled_penalty.table.copy()
    table[:, :2] = 0.0, 1.0
    return SlightRidge(
        ElasticNetSpec(l1_ratio=0.0).in_solver_units(table, design.n_tasks),
        np.array([SLIGHT_RIDGE * problem.null_curvature / design.n_samples]),
        options._replace(max_iter=min(options.max_iter, NEAR_START_STEPS)),
    )


def of_least_norm(problem: ScaledProblem, segment: Segment) -> Segment:
    """Return the shortest solution with the same linear predictors, if X can be factored."""
    design = problem.design
    if not (isinstance(design, RowDesign) and is_factorable(design.data)):
        return segment
    has_bounds = not problem.penalty.is_unbounded().all()
    if has_bounds or not segment.is_converged[0] or not len(segment.features):
        return segment
    fitted = design.fitted(segment.features, segment.coefs[0]) / design.sample.roots
    data = replace(
        design.data, targets=design.sample.spread(fitted).T, y_unit=design.y_spread, offset=None
    )
    model = problem.model
    options = RidgeOptions(model.fit_intercept, scaling=ColumnScaling(model.standardize))
    system = options.system(RowSource(data))
    system.is_y_fitted = True
    coef = system.fit(np.zeros(len(fitted))).coef
    coefs = np.ascontiguousarray(problem.units.to_solver(coef)[None])
    return segment._replace(features=np.arange(coef.shape[1], dtype=np.intp), coefs=coefs)
