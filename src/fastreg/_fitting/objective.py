"""An elastic-net objective in the user's units, and its translation to the solver's."""

from dataclasses import dataclass

import numpy as np

from fastreg._design.design import Design
from fastreg._fitting.linear_fit import LinearFit
from fastreg._solver.penalty import Penalty
from fastreg._types import Floats, Indices

LARGEST = np.finfo(float).max


@dataclass(frozen=True)
class Objective:
    """Everything but the data and alpha. The arrays have one entry per feature."""

    l1_ratio: float
    centred: bool
    standardize: bool
    factors: Floats  # finite: an excluded feature has both bounds at zero
    lower: Floats
    upper: Floats

    def penalty(self, design: Design) -> Penalty:
        x = design.x
        lower, upper = self.lower, self.upper
        if x.is_empty.any():
            pinned = np.clip(0.0, lower, upper)
            lower, upper = np.where(x.is_empty, pinned, lower), np.where(x.is_empty, pinned, upper)
        with np.errstate(over="ignore"):
            size = 1 / x.scale / x.unit  # of the penalised coefficient, per unit of the solver's
            if self.standardize:
                size = np.where(x.deviation > 0, x.deviation / x.scale, size)
            weights = self.factors * size
            l1 = weights * self.l1_ratio / design.y_scale / design.y_unit
            l2 = weights * (1 - self.l1_ratio) * size
            return Penalty(
                np.minimum(l1, LARGEST),
                np.minimum(l2, LARGEST),
                to_solver(design, lower),
                to_solver(design, upper),
            )

    def to_user(self, design: Design, features: Indices, coefs: Floats) -> Floats:
        """Coefficients of these features in the user's units. One at a bound equals it exactly."""
        steps = _steps(design, features)
        lower, upper = self.lower[features], self.upper[features]
        with np.errstate(over="ignore", invalid="ignore"):
            inside = np.where(coefs == 0, 0.0, coefs * steps)
            return np.where(
                coefs <= lower / steps, lower, np.where(coefs >= upper / steps, upper, inside)
            )

    def linear_fit(self, design: Design, coef: Floats) -> LinearFit:
        x = design.x
        y_spread = design.y_scale * design.y_unit
        return LinearFit(
            coef, x.mean * x.unit, design.y_mean * design.y_unit, x.scale * x.unit, y_spread
        )


def to_solver(design: Design, coef: Floats) -> Floats:
    return coef / _steps(design, slice(None))


def squared_y_scale(design: Design) -> float:
    """What the solver's gaps are relative to: the mean square of the centred y."""
    return design.squared_target * (design.y_scale * design.y_unit) ** 2


def _steps(design: Design, features: Indices | slice) -> Floats:
    """The user's coefficient that is 1 to the solver."""
    with np.errstate(over="ignore"):
        steps = design.y_scale / design.x.scale[features] * design.y_unit / design.x.unit[features]
    return np.minimum(np.maximum(steps, 1 / LARGEST), LARGEST)
