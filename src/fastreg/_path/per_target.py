"""Fits each target on its own, at one alpha, and shares the work on X among them."""

from dataclasses import replace

import numpy as np

from fastreg._design.design import MomentDesign
from fastreg._design.stack import stack_of_targets
from fastreg._native.cost import PATHS_IN_STEP
from fastreg._path.monitor import Monitor
from fastreg._path.opening import open_path
from fastreg._path.path import solve_in_step
from fastreg._path.problem_types import scaled_problem
from fastreg._path.scaled_problem import ScaledProblem
from fastreg._path.solutions import Solutions, Start
from fastreg._path.units import UnitConversion
from fastreg._solver.results import SolverOptions
from fastreg._solver.stack_solver import map_stacks, solve_stack
from fastreg._types import Floats

# A problem in a stack holds about this many values for each feature.
VALUES_PER_FEATURE = 8


def fit_each_target(
    problem: ScaledProblem,
    alphas: Floats,
    options: SolverOptions,
    monitor: Monitor,
    start: Start | None,
) -> Solutions:
    """Return one solution, which has a row of coefficients and a gap for each target."""
    design = problem.design
    monitor = monitor.without_progress()
    if type(design) is MomentDesign:
        return _fit_in_stacks(problem, design, alphas, options, monitor, start)
    objectives = problem.objective.by_target(len(design.y_mean))
    parts = []
    # A design on rows holds a copy of its target, so only a few are made at a time.
    for first in range(0, len(objectives), PATHS_IN_STEP):
        paths = []
        for target in range(first, min(first + PATHS_IN_STEP, len(objectives))):
            own_start = None if start is None else start.for_target(target)
            own_problem = scaled_problem(design, objectives[target])
            paths.append(open_path(own_problem, alphas, options, monitor, own_start))
        solve_in_step(paths)
        parts += [path.solutions() for path in paths]
    joined = Solutions.concatenate(parts)
    fit = replace(
        joined.fit,
        coef=joined.fit.coef.transpose(1, 0, 2),
        y_mean=design.user_y_mean,
        y_spread=design.y_spread,
    )
    return joined._replace(alphas=alphas, fit=fit)


def _fit_in_stacks(
    problem: ScaledProblem,
    design: MomentDesign,
    alphas: Floats,
    options: SolverOptions,
    monitor: Monitor,
    start: Start | None,
) -> Solutions:
    n_targets, n_features = design.correlations.shape
    start_coef = None if start is None else problem.on_columns(start)
    coef = np.zeros((n_targets, n_features))
    gaps = np.empty(n_targets)
    n_iter = np.empty(n_targets, int)
    is_converged = np.empty(n_targets, bool)

    def fit_stack(targets: slice) -> None:
        designs = stack_of_targets(design, targets)
        units = UnitConversion(problem.model, designs)
        starts = None
        if start_coef is not None:
            starts = units.to_solver(start_coef[targets].ravel())
            starts = starts.reshape(designs.correlations.shape)
        solved = solve_stack(
            designs.grams, designs.correlations, units.penalty, alphas, options, starts
        )
        monitor.record_stack(solved, position=0)
        used = np.flatnonzero(solved.coefs != 0)
        coef[targets].ravel()[used] = units.to_user(used, solved.coefs.ravel()[None, None, used])
        gaps[targets] = solved.gaps[:, 0] * design.task_squares[targets] * design.y_spread**2
        n_iter[targets] = solved.n_iter[:, 0]
        is_converged[targets] = solved.is_converged[:, 0]

    n_values = VALUES_PER_FEATURE * n_features
    map_stacks(fit_stack, n_targets, n_features, n_alphas=1, n_values=n_values)
    columns = np.arange(n_features, dtype=np.intp)
    return Solutions(
        alphas,
        problem.objective.user_features(columns),
        problem.linear_fit(columns, coef[None]),
        problem.deviations(columns),
        gaps,
        n_iter,
        is_converged,
        problem.total_squares,
    )
