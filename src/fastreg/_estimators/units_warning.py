"""Points out a true minimum that the user cannot have meant.

A penalty barely touches a column in huge units. With enough such columns the fit passes through
the training rows, whatever alpha is.
"""

from collections.abc import Callable

import numpy as np

from fastreg._path.candidates import widened
from fastreg._path.instance import Instance
from fastreg._path.solutions import Solutions
from fastreg._types import Floats, Indices
from fastreg._warnings import warn

INTERPOLATING = 0.5  # parameters per row, from which noise doubles the error on new rows
FEW_ROWS = 20  # make a toy, which any fit interpolates
UNLIKE_UNITS = 500.0  # counts of words, and dummies of rare levels, stay within a hundred or so
N_PROBES = 1000  # columns that stand for all those of a lazy matrix
SMALL_QUANTILE = 0.05  # so that one odd column does not count as a unit of the data


def check_lasso_units(instance: Instance, fit: Solutions) -> None:
    """Check a fit of the squared loss. Of a path, the last fit is checked."""
    if _is_large(instance, fit):
        instance, coef, spreads = _as_penalised(instance, fit)
        check_units(instance.design.n_samples, coef, spreads)


def check_likelihood_units(instance: Instance, fit: Solutions, alpha: float) -> None:
    """Check a logistic or Poisson fit at this alpha."""
    if not _is_large(instance, fit):
        return
    instance, coef, spreads = _as_penalised(instance, fit)
    n_rows = instance.design.n_samples

    def degrees_of_freedom() -> float:
        """As if the columns were orthogonal, when each counts by how little it is shrunk."""
        l2 = instance.units.penalty.table[coef.any(axis=0), 1]
        with np.errstate(over="ignore"):
            return min(float((1 / (1 + alpha * l2 / instance.curvature)).sum()), n_rows)

    advice = "Set standardize=True, and choose the penalty by cross-validation."
    check_units(n_rows, coef, spreads, alpha > 0, degrees_of_freedom, advice)


def with_probes(instance: Instance, features: Indices | None = None) -> Instance:
    """If the design is sieved, and so lacks the columns in small units, add a sample of all."""
    if not instance.design.is_sieved:
        return instance
    n_features = len(instance.objective.on_all_columns().factors)
    probes = np.geomspace(1, n_features, N_PROBES).astype(np.intp) - 1
    return widened(instance, probes if features is None else np.concatenate([features, probes]))


def _is_large(instance: Instance, fit: Solutions) -> bool:
    return len(fit.features) >= int(INTERPOLATING * instance.design.n_samples)


def _as_penalised(instance: Instance, fit: Solutions) -> tuple[Instance, Floats, Floats]:
    """An instance with all kinds of column, and on those the last coefficients and the spreads."""
    instance = with_probes(instance, fit.features)
    design, objective = instance.design, instance.objective
    spreads = design.x.deviation * design.x.unit
    is_penalised = (objective.factors > 0) & (objective.lower < objective.upper)
    with np.errstate(over="ignore"):
        spreads = np.sign(spreads) if objective.standardize else spreads
        spreads = is_penalised * spreads / np.where(is_penalised, objective.factors, 1.0)
    return instance, instance.on_columns(fit.start(-1)), spreads


def check_units(
    n_rows: int,
    coef: Floats,
    spreads: Floats,
    is_penalised: bool = True,
    degrees_of_freedom: Callable[[], float] | None = None,
    advice: str = "Try LassoCV(standardize=True).",
) -> None:
    """Warn if the fit nearly interpolates by means of columns that dwarf others.

    `spreads` are the columns' as the penalty sees them, and 0 where it does not apply. By default
    each non-zero coefficient is a degree of freedom.
    """
    needed = int(INTERPOLATING * n_rows)
    if n_rows < FEW_ROWS or len(spreads) < needed or np.count_nonzero(coef) < needed:
        return
    used = np.sort(spreads[coef[np.count_nonzero(coef, axis=1).argmax()] != 0])
    if len(used) < needed or not used[-needed]:
        return
    live = spreads[spreads > 0]
    if used[-needed] / UNLIKE_UNITS < np.quantile(live, SMALL_QUANTILE, method="higher"):
        return
    n_parameters = degrees_of_freedom() if degrees_of_freedom else len(used)
    if n_parameters < needed:
        return
    outcome = "these units have undone the penalty" if is_penalised else "there is no penalty"
    warn(
        f"This fit nearly interpolates, with {n_parameters:.0f} degrees of freedom for {n_rows} "
        f"rows. The columns' spreads run from {live.min():.2g} to {live.max():.2g}, and {outcome}. "
        f"It is the true minimum, but may predict badly. {advice}"
    )
