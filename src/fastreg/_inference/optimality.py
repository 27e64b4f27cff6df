"""Checks that a solution is the optimum for the data that came with it."""

import numpy as np

from fastreg._inference.columns import Scales
from fastreg._inference.problem import FittedProblem
from fastreg._types import Floats

# A gradient may exceed its limit by this many times `tol`, as a share of the null model's residual.
TOLERANCES = 10.0
LEAST_TOL = 1e-7  # A smaller `tol` counts as this one, since rounding may keep a fit from it.
ROUNDINGS = 8.0  # The stored solution may be off by this many times its precision.


def check_optimality(
    problem: FittedProblem, scales: Scales, gradient: Floats, curvature: float
) -> None:
    """Raise an error if the optimality conditions fail, or hold only by means of a bound.

    `gradient` is the residuals' mean product with the scaled columns, and `curvature` their mean.
    """
    penalty = problem.penalty
    slopes = problem.slopes(scales.deviations, scales.total_weight)
    of_intercept = gradient[:, -1:] if problem.has_intercept else 0.0
    excess = gradient[:, :-1] - slopes.gradient * scales.factors
    allowed = _allowance(problem, scales, curvature)
    limits = slopes.radius * scales.factors + allowed
    if not problem.is_intercept_free:  # The columns were not centred in the fit.
        excess += of_intercept * scales.mean * scales.factors
        limits += allowed * np.abs(scales.mean * scales.factors)
        of_intercept = 0.0
    is_violated = ~(np.abs(excess) <= limits) & ~problem.is_excluded
    nearest = np.where(excess > 0, penalty.upper, penalty.lower)
    is_held = np.isclose(problem.coef, nearest, rtol=2 * problem.epsilon, atol=0)
    if (is_violated & ~is_held).any() or not np.abs(of_intercept).max() <= allowed:
        raise ValueError(
            "The model is not the optimum for this X and y. Give summary the same X, y, "
            "sample_weight, offset, strata and entry as the fit, and leave the model's parameters "
            "as they were. If you did, the fit stopped early: raise max_iter, or lower tol."
        )
    if is_violated.any():
        raise ValueError(
            f"The coefficient of feature {is_violated.any(axis=0).argmax()} is held by a bound, or "
            "by positive=True. An estimate on a bound is not normally distributed, so no valid "
            "interval is offered. Fit without the bound."
        )


def _allowance(problem: FittedProblem, scales: Scales, curvature: float) -> float:
    """Return the gradient that the solver's tolerance and the solution's rounding may leave."""
    y_mean = scales.y_mean
    null_residual = problem.model.loss.residual_factor(y_mean) * scales.y_spread
    terms = np.abs(problem.coef) @ np.hypot(scales.mean, scales.deviations)
    rounding = ROUNDINGS * problem.epsilon * (terms + np.abs(problem.intercept)).max()
    return float(TOLERANCES * max(problem.tol, LEAST_TOL) * null_residual + curvature * rounding)
