"""Warns when a grid that the user did not spell out ends before the best penalty.

The held-out error shows that if it is still falling. But where one column in large units sets the
grid, the error is flat to its end, and only the gradient shows the features that are kept waiting.
"""

import numpy as np

from fastreg._path.monitor import Monitor
from fastreg._path.scaled_problem import ScaledProblem
from fastreg._path.solutions import Start
from fastreg._path.units_warning import with_probes
from fastreg._selection.remaining_gain import remaining_gain_at
from fastreg._selection.result import CVResult
from fastreg._solver.results import SolverOptions
from fastreg._types import Floats
from fastreg._warnings import warn

UNITS_ADVICE = ", or set standardize=True if the columns are in very different units"
HELD_BACK = (
    "The grid ends too soon: at the last of the grid, {name}={last:.3g}, the penalty is still "
    "holding back features that explain y."
)
# A longer grid matters if it promises this share of the best error, and this of the null model's.
GAIN_OF_BEST = 1e-2
GAIN_OF_NULL = 1e-3
# Least squares counts as a gain if it promises this share of the training error on new rows.
CLEARLY_LOWER = 0.9


def check_end_of_grid(
    result: CVResult,
    problem: ScaledProblem,
    options: SolverOptions,
    start: Start | None,
    open_grid_option: str,
) -> bool:
    """Warn if the chosen grid was too short, and return whether it was.

    `problem` is the chosen one, on all the rows, and `start` is a solution near its last alpha.
    """
    alphas = result.grid
    if len(alphas) < result.n_planned or alphas[0] == alphas[-1]:  # It was meant to end there.
        return False
    assert result.errors is not None
    errors = result.errors[result.ratio_index, result.gamma_index].mean(axis=1)
    name = "C" if problem.model.sums_loss else "alpha"
    last = 1 / alphas[-1] if problem.model.sums_loss else alphas[-1]
    if result.best_index == len(alphas) - 1 and _is_still_falling(alphas, errors):
        cause = (
            f"The best {name}, {last:.3g}, is the last of the grid, and the held-out error is "
            "still falling."
        )
    elif _holds_features_back(problem, alphas[-1], errors, options, start):
        cause = HELD_BACK.format(name=name, last=last)
    else:
        return False
    _warn(cause, open_grid_option, problem)
    return True


def check_end_of_path(
    problem: ScaledProblem, alphas: Floats, errors: Floats, options: SolverOptions, start: Start
) -> None:
    """Give the same warning for a path with no folds. `errors` are those to expect on new rows."""
    options = options.with_max_features(None)
    if alphas[0] > alphas[-1] and _holds_features_back(problem, alphas[-1], errors, options, start):
        _warn(HELD_BACK.format(name="alpha", last=alphas[-1]), "a smaller eps", problem)


def _warn(cause: str, remedy: str, problem: ScaledProblem) -> None:
    advice = "" if problem.model.standardize else UNITS_ADVICE
    warn(f"{cause} Extend the grid with {remedy}{advice}.")


def _is_still_falling(alphas: Floats, errors: Floats) -> bool:
    if errors.argmin() != len(alphas) - 1:
        return False
    # What shrinkage adds to the error goes as alpha squared, which gives what is left to gain.
    gain = (errors[-2] - errors[-1]) / ((alphas[-2] / alphas[-1]) ** 2 - 1)
    return _is_worth_gaining(gain, errors)


def _holds_features_back(
    problem: ScaledProblem,
    alpha: float,
    errors: Floats,
    options: SolverOptions,
    start: Start | None,
) -> bool:
    if not _penalises_heavily(problem, alpha):
        return False
    monitor = Monitor(None, [])
    left = remaining_gain_at(problem, alpha, options, monitor, start)
    if monitor.unconverged_gaps:  # The gradient of a fit that fell short says nothing of the grid.
        return False
    gain = left.largest if left.largest > left.chance * errors.min() else 0.0
    if left.least_squares_error < CLEARLY_LOWER * left.training_error:
        # There are many features, each too weak to show by itself.
        gain = max(gain, left.training_error - left.least_squares_error)
    return _is_worth_gaining(gain, errors)


def _penalises_heavily(problem: ScaledProblem, alpha: float) -> bool:
    """Whether any feature is penalised so much that it could have a gain that matters.

    With columns and y of norm one, an L1 term t withholds at most t^2 of the variance of y, and an
    L2 term the square of the share by which it shrinks. Columns in like units stop here.
    """
    problem = with_probes(problem)
    l1, l2, lower, upper = problem.scaled_penalty.table.T
    can_move = lower < upper
    largest_l1 = float(l1.max(where=can_move, initial=0.0)) * float(alpha)
    largest_l2 = float(l2.max(where=can_move, initial=0.0)) * float(alpha)
    limit = np.sqrt(GAIN_OF_NULL)
    return bool(largest_l1 > limit or largest_l2 > limit * problem.null_curvature)


def _is_worth_gaining(gain: float, errors: Floats) -> bool:
    """Whether it would matter to take this much off the least of these mean errors."""
    return bool(gain > max(GAIN_OF_BEST * errors.min(), GAIN_OF_NULL * errors[0]))
