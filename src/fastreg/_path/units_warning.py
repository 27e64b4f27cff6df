"""Points out a true minimum that the user cannot have meant.

A penalty barely touches a column in huge units. With enough such columns the fit passes through
the training rows, whatever alpha is.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastreg._path.candidates import with_more_candidates
from fastreg._path.scaled_problem import ScaledProblem
from fastreg._path.solutions import Solutions
from fastreg._types import Flags, Floats, Indices
from fastreg._warnings import warn

# From this many parameters per row, noise doubles the error on new rows.
INTERPOLATING = 0.5
# Fewer rows than this make a toy, which any fit interpolates.
FEW_ROWS = 20
# Spreads this far apart are in different units. Counts of words, and dummies of rare levels, stay
# within a factor of a hundred or so.
UNLIKE_UNITS = 500.0
# This many columns stand for all those of a lazy matrix.
N_PROBES = 1000
# The small columns are judged by this quantile, so that one odd column does not count as a unit.
SMALL_QUANTILE = 0.05


def check_solution_units(problem: ScaledProblem, solutions: Solutions) -> None:
    """Warn if the units of the columns have let the last of these solutions interpolate."""
    n_rows = problem.design.n_samples
    if len(solutions.features) < int(INTERPOLATING * n_rows):
        return
    problem = with_probes(problem, solutions.features)
    coef = problem.on_columns(solutions.start(-1))
    alpha = solutions.alphas[-1]
    check_units(
        n_rows,
        coef,
        _spreads_as_penalised(problem),
        is_penalised=alpha > 0,
        degrees_of_freedom=partial(problem.rough_degrees_of_freedom, _widest_support(coef), alpha),
        advice=problem.units_advice,
    )


def with_probes(problem: ScaledProblem, features: Indices | None = None) -> ScaledProblem:
    """Add these features and a sample of all columns, since a sieve drops those in small units."""
    if not problem.design.is_sieved:
        return problem
    n_features = len(problem.objective.full_penalty.factors)
    probes = np.geomspace(1, n_features, N_PROBES).astype(np.intp) - 1
    if features is not None:
        probes = np.concatenate([features, probes])
    return with_more_candidates(problem, probes)


def check_units(
    n_rows: int,
    coef: Floats,
    spreads: Floats,
    is_penalised: bool,
    degrees_of_freedom: Callable[[], float],
    advice: str,
) -> None:
    """Warn if the fit nearly interpolates by means of columns that dwarf others.

    `spreads` are those of the columns as the penalty sees them, and 0 where it does not apply.
    """
    n_needed = int(INTERPOLATING * n_rows)
    if n_rows < FEW_ROWS or len(spreads) < n_needed or np.count_nonzero(coef) < n_needed:
        return
    positive = spreads[spreads > 0]
    if not len(positive) or positive.max() / UNLIKE_UNITS < positive.min():
        return
    used = np.sort(spreads[_widest_support(coef)])
    if len(used) < n_needed or not used[-n_needed]:
        return
    if used[-n_needed] / UNLIKE_UNITS < np.quantile(positive, SMALL_QUANTILE, method="higher"):
        return
    n_parameters = degrees_of_freedom()
    if n_parameters < n_needed:
        return
    outcome = "these units have undone the penalty" if is_penalised else "there is no penalty"
    warn(
        f"This fit nearly interpolates, with {n_parameters:.0f} degrees of freedom for {n_rows} "
        f"rows. The columns' spreads run from {positive.min():.2g} to {positive.max():.2g}, and "
        f"{outcome}. It is the true minimum, but may predict badly. {advice}"
    )


def _widest_support(coef: Floats) -> Flags:
    """Return which features are used by the target that uses the most."""
    return coef[np.count_nonzero(coef, axis=1).argmax()] != 0


def _spreads_as_penalised(problem: ScaledProblem) -> Floats:
    penalty = problem.penalty
    spreads = problem.design.x.deviation * problem.design.x.unit
    if problem.model.standardize:
        spreads = np.sign(spreads)
    is_penalised = (penalty.factors > 0) & (penalty.lower < penalty.upper)
    with np.errstate(over="ignore"):
        return np.divide(spreads, penalty.factors, out=np.zeros(len(spreads)), where=is_penalised)
