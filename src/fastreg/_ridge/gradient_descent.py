"""Batch gradient descent on half the mean squared error plus `alpha / 2 * |coef| ** 2`."""

from typing import NamedTuple

import numpy as np

from fastreg._design.centred import CentredOperator
from fastreg._design.dataset import Dataset
from fastreg._design.linear_fit import LinearFit
from fastreg._types import Floats

POWER_STEPS = 30  # This many steps come well within the factor of two that a stable step allows.
ROUNDING = 1e-9  # A stable step never raises the loss by this share of its first value.


class DescentResult(NamedTuple):
    fit: LinearFit
    losses: list[float]
    converged: bool


def descend(
    data: Dataset, centred: bool, alpha: float, rate: float | None, max_iter: int, tol: float
) -> DescentResult:
    """With a rate, take textbook steps from zero. Without, step in standardised coordinates."""
    design = CentredOperator(data, centred, alpha)
    size = design.size
    penalty = design.scaled(alpha)
    y = design.targets
    scale = np.where(design.norms > 0, np.hypot(design.norms, np.sqrt(penalty)), 1.0)
    # The loss splits into that of the centred problem and the square of the mean residual.
    if rate is None:
        rates = 1 / _steepest_curvature(design, scale, penalty) / scale**2
        mean_rate = 0.0
        x_mean = np.zeros_like(scale)
        intercept = design.y_mean.copy()
    else:
        rates = np.full(len(scale), rate * size * size)
        mean_rate = rate if centred else 0.0
        x_mean = design.x_mean / size
        intercept = np.zeros(len(y))
    coef = np.zeros((len(y), len(scale)))
    spreads = np.linalg.norm(y, axis=1)
    limits = tol * np.where(spreads > 0, spreads, np.abs(design.y_mean))

    losses: list[float] = []
    with np.errstate(over="ignore", invalid="ignore"):
        while True:
            errors = design.apply(coef) - y
            mean_error = intercept + coef @ x_mean - design.y_mean
            squares = np.vdot(errors, errors) + mean_error @ mean_error
            losses.append(float(squares + np.vdot(penalty * coef, coef)) / 2)
            if len(losses) > 1 and not losses[-1] <= losses[-2] + ROUNDING * losses[0]:
                raise ValueError(
                    f"Gradient descent diverged: the loss rose at step {len(losses) - 1}, so "
                    f"learning_rate={rate} is too large for this data. Lower it, scale the "
                    "columns, or use learning_rate='auto'."
                )
            gradient = design.correlate(errors) + penalty * coef
            slopes = np.maximum(np.abs(gradient / scale).max(axis=1), np.abs(mean_error))
            converged = len(losses) > 1 and bool((slopes <= limits).all())
            if converged or len(losses) > max_iter:
                break
            coef -= rates * (gradient + np.outer(mean_error, x_mean))
            intercept -= mean_rate * mean_error

    unit = data.y_unit
    y_mean = (design.y_mean + mean_error) * unit
    fit = LinearFit(
        coef / size * unit, design.x_mean, y_mean, design.norms * size, spreads.min() * unit
    )
    return DescentResult(fit, [loss * unit * unit for loss in losses[1:]], converged)


def _steepest_curvature(design: CentredOperator, scale: Floats, penalty: float) -> float:
    """Return the largest eigenvalue of the standardised Hessian, by power iteration."""
    vector = np.random.default_rng(0).standard_normal((1, len(scale)))
    length = 1.0
    for _ in range(POWER_STEPS):
        coef = vector / scale
        vector = (design.correlate(design.apply(coef)) + penalty * coef) / scale
        length = float(np.linalg.norm(vector))
        vector /= length or 1.0
    return max(length, 1.0)  # The Hessian's diagonal is all ones.
