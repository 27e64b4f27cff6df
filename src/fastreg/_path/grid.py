"""The automatic grid of alphas."""

from dataclasses import dataclass

import numpy as np

from fastreg._path.instance import Instance
from fastreg._solver.path_solver import solve
from fastreg._solver.results import Segment, Stopping
from fastreg._types import Floats

NOTHING_TO_FIT = 1e-15  # scikit-learn's alphas when no feature would ever enter
START = Stopping(tol=1e-10, max_sweeps=1000)  # for the fit of the unpenalised features
USUAL_EPS = 1e-3
OPEN_SPANS = 6  # usual grids in an open one, which so ends at 1e-18 of its start
TOP_MARGIN = 1e-3  # so that no feature enters while Newton steps are only near the unpenalised fit
RIDGE_START = 0.01  # of the variance of y, that a fit with no L1 term explains at the first alpha


@dataclass(frozen=True)
class AutomaticGrid:
    """From the alpha at which the first penalised feature enters, down to eps times that.

    An open grid goes on at the same spacing, and the search decides where to stop.
    """

    eps: float
    n_spanning: int  # the alphas from the first to eps times that
    is_open: bool = False

    @property
    def size(self) -> int:
        return 1 + (self.n_spanning - 1) * (OPEN_SPANS if self.is_open else 1)

    def of(self, instance: Instance) -> Floats:
        if instance.objective.l1_ratio == 0 and not self.is_open:
            raise ValueError(
                "Automatic alpha grid generation is not supported for l1_ratio=0. Please supply a "
                "grid by providing your estimator with the appropriate `alphas=` argument, or on "
                'a CV class set eps="auto".'
            )
        top = entry_alpha(instance) if instance.objective.l1_ratio else _ridge_alpha(instance)
        if instance.likelihood and not instance.objective.factors.all():
            top *= 1 + TOP_MARGIN
        if top == 0:
            return np.full(self.size, NOTHING_TO_FIT)
        if top * self.eps < np.finfo(float).tiny:
            raise ValueError(
                "X and y are so small that alpha underflows. Express them in smaller units."
            )
        exponents = np.linspace(0.0, 1.0, self.n_spanning)
        if self.is_open:
            exponents = np.append(0.0, np.arange(OPEN_SPANS)[:, None] + exponents[1:])
        return -np.sort(-top * self.eps**exponents)


def unpenalised_fit(instance: Instance) -> Segment | None:
    """The solution at an infinite alpha, unless its residual is the design's target."""
    found: list[Segment] = []
    if len(instance.units.penalty.at_largest_alpha().always_active()):
        solve([instance.unpenalised_solver(START, found.append)])
    elif instance.likelihood and not instance.objective.centred:
        zeros, none = np.zeros((1, len(instance.design.y_mean))), np.zeros(1, np.intp)
        return Segment(slice(0, 1), none, zeros[..., None], zeros[:, 0], none, [], zeros)
    return found[0] if found else None


def _first_gradient(instance: Instance) -> Floats:
    if fit := unpenalised_fit(instance):
        return np.ascontiguousarray(instance.gradient(fit))
    return np.ascontiguousarray(instance.design.correlations)


def entry_alpha(instance: Instance) -> float:
    return instance.units.penalty.largest_alpha(_first_gradient(instance))


def _ridge_alpha(instance: Instance) -> float:
    """At a large alpha, a feature with the gradient g explains 2 g^2 / (alpha l2) of y."""
    _, l2, lower, upper = instance.units.penalty.table.T
    is_penalised = (l2 > 0) & (lower < upper)
    squares = (_first_gradient(instance)[:, is_penalised] ** 2).sum(axis=0)
    return float(2 * (squares / l2[is_penalised]).sum() * instance.curvature / RIDGE_START)
