"""Warns when a grid that the user did not spell out ends before the best penalty.

The held-out error shows that if it is still falling. But where one column in large units sets the
grid, the error is flat to its end, and only the gradient shows the features that are kept waiting.
"""

import numpy as np

from fastreg._estimators.solver_options import SolverOptions
from fastreg._estimators.units_warning import with_probes
from fastreg._path.fit import Settings
from fastreg._path.headroom import headroom_at
from fastreg._path.instance import Instance
from fastreg._path.selection import Choice
from fastreg._path.solutions import Start
from fastreg._selection.rules import GAIN_OF_NULL, is_cut_short, is_worth_gaining
from fastreg._solver.results import Stopping
from fastreg._types import Floats
from fastreg._warnings import warn

UNITS_ADVICE = ", or set standardize=True if the columns are in very different units"
HELD_BACK = (
    "The grid ends too soon: at the last of the grid, {name}={last:.3g}, the penalty is still "
    "holding back features that explain y."
)
CLEARLY_LOWER = 0.9  # of the training error: what least squares must promise on new rows


def check_end_of_grid(choices: list[Choice], options: SolverOptions, open_grid: str) -> None:
    """Warn once if any choice needed a longer grid. `open_grid` is the option that gives one."""
    for choice in choices:
        if cause := _cause_of_short_grid(choice, options):
            _warn(cause, open_grid, choice.instance)
            return


def _cause_of_short_grid(choice: Choice, options: SolverOptions) -> str | None:
    alphas, results = choice.grids[choice.ratio], choice.results
    errors = results.errors[choice.ratio].mean(axis=1)
    if len(alphas) < choice.n_planned or np.isnan(errors[-1]):  # max_features ended the grid
        return None
    likelihood = choice.instance.likelihood
    name, last = "alpha", alphas[-1]
    if likelihood and likelihood.is_summed:
        name, last = "C", 1 / alphas[-1]
    if choice.minimum == len(alphas) - 1 and is_cut_short(alphas, errors):
        return (
            f"The best {name}, {last:.3g}, is the last of the grid, and the held-out error is "
            "still falling."
        )
    if _holds_back_features(choice.instance, alphas, errors, options, choice.last_start):
        return HELD_BACK.format(name=name, last=last)
    return None


def check_end_of_path(
    instance: Instance, alphas: Floats, errors: Floats, options: SolverOptions, start: Start
) -> None:
    """The same warning for a path with no folds. `errors` are those to expect on new rows."""
    if _holds_back_features(instance, alphas, errors, options, start):
        _warn(HELD_BACK.format(name="alpha", last=alphas[-1]), "a smaller eps", instance)


def _warn(cause: str, remedy: str, instance: Instance) -> None:
    advice = "" if instance.objective.standardize else UNITS_ADVICE
    warn(f"{cause} Extend the grid with {remedy}{advice}.")


def _holds_back_features(
    instance: Instance, alphas: Floats, errors: Floats, options: SolverOptions, start: Start | None
) -> bool:
    """Whether the fit at the last alpha leaves a gain that is beyond chance, and matters."""
    if alphas[-1] == alphas[0] or not _may_hold_back(instance, alphas[-1]):
        return False
    settings = Settings(Stopping(float(options.tol), int(options.max_iter)))
    left = headroom_at(instance, alphas[-1], settings, start)
    if settings.short_gaps:  # the gradient of a fit that fell short says nothing of the grid
        return False
    gain = max(left.gain, left.partial_gain)
    if gain <= left.chance * errors.min():
        gain = 0.0
    if left.promise < CLEARLY_LOWER * left.error:  # many features, each too weak to show
        gain = max(gain, left.error - left.promise)
    return is_worth_gaining(gain, errors)


def _may_hold_back(instance: Instance, alpha: float) -> bool:
    """Whether any feature is penalised so much that it could have a gain that matters.

    With columns and y of norm one, an L1 term t withholds at most t^2 of the variance of y, and an
    L2 term the square of the share by which it shrinks. Columns in like units stop here.
    """
    instance = with_probes(instance)
    l1, l2, lower, upper = instance.units.penalty.table.T
    can_move, least = lower < upper, np.sqrt(GAIN_OF_NULL)
    most_l1 = float(l1.max(where=can_move, initial=0.0)) * float(alpha)
    most_l2 = float(l2.max(where=can_move, initial=0.0)) * float(alpha)
    return bool(most_l1 > least or most_l2 > least * instance.curvature)
