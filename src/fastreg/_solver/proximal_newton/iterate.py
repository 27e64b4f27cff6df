"""A point and a quadratic model of the compiled Newton loop, as Python code sees them."""

from typing import NamedTuple

from fastreg._types import Floats

# This share of the mean curvature is added to each diagonal entry, for a class that no row has.
DAMPING = 1e-13


class Iterate(NamedTuple):
    number: int  # This says which of the loss's buffers the point uses.
    coef: Floats
    intercept: Floats
    # These describe Newton's step for the intercepts alone, once that has been worked out.
    intercept_change: Floats
    whitener: Floats  # A W such that W'W inverts their Hessian. It is zero if there are none.
    curvature: float  # The mean curvature of a row.


class QuadraticModel(NamedTuple):
    """The loss to second order around a point, plus the real penalty."""

    point: Iterate
    gradient: Floats
    table: Floats  # The penalty's terms and bounds, for each slot.
    alpha: float
    forcing: float  # The share of the KKT violation that the step may leave.
    noise: float  # The rounding error of a gradient.
