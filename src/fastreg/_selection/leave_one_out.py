"""Solves leave-one-out folds in stacks. Each fold's moments are those of all rows, less one."""

from collections.abc import Sequence

import numpy as np

from fastreg._data.memory import LeaveOneOutFolds
from fastreg._design.stack import LeftOutRows
from fastreg._path.prepare import PreparedProblems
from fastreg._path.units import UnitConversion
from fastreg._selection.fold_batch import SearchContext
from fastreg._selection.options import CVOptions
from fastreg._selection.validation_curve import Measurements
from fastreg._solver.stack_solver import map_stacks, solve_stack
from fastreg._types import Flags


def can_stack(problems: PreparedProblems, options: CVOptions) -> bool:
    """Whether the search needs only squared errors, of fits that a stack can solve."""
    objective = problems.objectives[0]
    is_relaxed = options.gammas.tolist() != [1.0]
    if is_relaxed or options.scoring or options.needs_predictors or options.penalty_for:
        return False
    return objective.target is None and objective.penalty.is_separable


def solve_in_stacks(
    folds: LeaveOneOutFolds,
    context: SearchContext,
    spans: Sequence[range],
    measurements: Measurements,
) -> Flags:
    """Fill in the measurements for these positions of each objective's grid.

    Return the rows that are left, because taking them from the moments would cancel.
    """
    problems = context.problems
    data = folds.whole.data
    moments = folds.whole.moments()
    fit_intercept = problems.model.fit_intercept

    def solve_rows(part: slice) -> Flags:
        rows = np.arange(part.start, part.stop)
        is_left = LeftOutRows(data, moments, fit_intercept, rows).have_high_leverage()
        if is_left.all():
            return is_left
        rows = rows[~is_left]
        left_out = LeftOutRows(data, moments, fit_intercept, rows)
        designs = left_out.designs()
        for objective, span in enumerate(spans):
            if not span:
                continue
            at = slice(span.start, span.stop)
            penalties = UnitConversion(problems.objectives[objective].model, designs).penalty
            alphas = problems.grids[objective, at]
            solved = solve_stack(
                designs.grams, designs.correlations, penalties, alphas, context.solver_options
            )
            errors = left_out.squared_errors(designs, solved.coefs)
            measurements.errors[objective, 0, at, rows] = errors.mean(axis=2)
            measurements.n_nonzero[objective, at, rows] = solved.support_sizes()
            context.monitor.record_stack(solved, span.start)
        return is_left

    n_tasks, n_features = problems.design.correlations.shape
    lengths = [len(span) for span in spans]
    n_values = n_features * (n_features + max(lengths) * n_tasks)
    n_rows = problems.design.n_samples
    return np.concatenate(map_stacks(solve_rows, n_rows, n_features, sum(lengths), n_values))
