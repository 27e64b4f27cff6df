"""Minimises a quadratic model that has L1 terms or bounds, by the squared loss's own descent.

Each class's coefficient has a place of its own in the model, so several classes have their full
Hessian. The Hessian is kept for as long as steps on it converge fast, and with it any Gram matrix
or factor that descent has computed.
"""

from typing import Any, NamedTuple, cast

import numpy as np

from fastreg._design.panels.hessian import HessianPanel
from fastreg._design.panels.panel import Panel
from fastreg._native.cost import PRODUCT_WORK
from fastreg._solver.proximal_newton.quadratic_model import QuadraticModel
from fastreg._solver.proximal_newton.scaled_loss import Iterate, ScaledLoss
from fastreg._solver.subproblem.coordinate_descent import CoordinateDescent
from fastreg._solver.working_set import WorkingSet
from fastreg._types import Floats, Indices

# One Newton step takes at most this many sweeps.
MAX_SWEEPS = 1000
# A new Hessian has room for twice its coefficients, and this many more.
SPARE_PLACES = 64
# Terms of the penalty are capped here, short of overflow.
HUGE = 1e300


class _HessianDesign(NamedTuple):
    """All that a working set reads of a design."""

    hessian: Panel
    correlations: Floats
    squared_target: float = 0.0

    def panel(self) -> Panel:
        return self.hessian


class DescentSolver:
    """Descent works in units in which the objective, and the Hessian's diagonal, are one."""

    is_smooth = False

    def __init__(self, loss: ScaledLoss[Any], seed: int | None) -> None:
        self.work = 0.0
        self._loss = loss
        self._seed = seed
        # The place of each class and slot in the model, or -1 if it has none.
        self._places: Indices = np.empty((len(loss.null_intercept), 0), np.intp)
        # The number of places in use. It is 0 if there is no Hessian.
        self._n_places = 0

    def forget_hessian(self) -> None:
        self._n_places = 0
        self._places[:] = -1

    def follow(self, slots: Indices, size: int) -> None:
        places = np.full((len(self._places), size), -1, np.intp)
        places[:, : self._places.shape[1]] = self._places
        self._places = places
        if places[:, slots].max() >= 0:
            self.forget_hessian()

    def exact_work(self, point: Iterate) -> float:
        size = float(np.count_nonzero(point.coef))
        column_work = self._loss.step_work / max(point.coef.size, 1) / 2
        factor_work = PRODUCT_WORK * size**2 * (column_work / 2 + size / 6)
        return 2 * factor_work  # Descent first spends as much again on sweeps.

    def minimise(self, model: QuadraticModel) -> Floats:
        best = model.point.coef.copy()
        self._place_entering(model)
        count = self._n_places
        if not count:
            return best
        classes, slots = self._classes_and_slots[:, :count]
        norms = self._norms[:count]
        coef = (best[classes, slots] * norms / self._unit)[None]
        gradient = model.gradient[classes, slots] / norms / self._unit
        scaled = self._descend(model, coef, gradient)
        best[classes, slots] = scaled * self._unit / norms

        # A coefficient at a bound must equal it, or its gradient would count as a violation.
        table = model.penalty.table
        for side in (2, 3):
            is_at_bound = scaled == self._table[:count, side]
            best[classes[is_at_bound], slots[is_at_bound]] = table[slots[is_at_bound], side]
        if len(best) > 1:  # Along what all classes share, only a penalty would check rounding.
            is_free = model.alpha * table[:, :2].max(axis=1) == 0
            is_free &= np.isinf(table[:, 2:]).all(axis=1)
            best[:, is_free] -= (best - model.point.coef)[:, is_free].mean(axis=0)
        return best

    def _descend(self, model: QuadraticModel, coef: Floats, gradient: Floats) -> Floats:
        """Sweep until only the forcing share of the first KKT violation is left."""
        table = self._table[: self._n_places]
        table[:, :2] = model.alpha * self._terms[: self._n_places]
        table[:, 1] += model.ridge
        self._working_set.aim(coef, gradient + model.ridge * coef)
        started = self._working_set.meter["total"]
        self._descent.reduce_violation(model.forcing, float(table[:, 0].min()), MAX_SWEEPS)
        self.work += self._working_set.meter["total"] - started
        return self._working_set.coef[0]

    def _place_entering(self, model: QuadraticModel) -> None:
        """Give a place to each coefficient that may move."""
        penalty = model.penalty.penalty
        # The members of a group must all have places, from the time that the model is built.
        threshold = 0.0 if penalty.is_grouped else model.alpha * self._loss.entry_share
        entering = model.penalty.entering(model.point.coef, model.gradient, threshold, self._places)
        first = self._n_places
        stop = first + entering.shape[1]
        if stop == first:
            return
        if first and (stop > len(self._norms) or penalty.is_grouped):
            self.forget_hessian()
            self._place_entering(model)
            return
        places = np.arange(first, stop)
        classes, slots = entering
        if first:
            norms = cast(HessianPanel, self._hessian).load(places, classes, slots)
        else:
            norms = self._take_hessian(model, classes, slots)
        self._classes_and_slots[:, first:stop] = entering
        self._norms[first:stop] = norms
        self._places[classes, slots] = places
        self._rescale_penalty(model, slice(first, stop), slots)
        if not first:
            design = _HessianDesign(self._hessian, np.zeros((1, len(self._norms))))
            self._working_set = WorkingSet(design, penalty.rescaled(self._table, classes, slots))
            self._descent = CoordinateDescent(self._working_set, 1.0, 0.0, self._seed)
        self._descent.admit(places, places)
        self._n_places = stop

    def _take_hessian(self, model: QuadraticModel, classes: Indices, slots: Indices) -> Floats:
        """Take the Hessian of these coefficients, and return the roots of its diagonal."""
        capacity = 2 * len(classes) + SPARE_PLACES
        self._hessian, norms = self._loss.hessian(model.point, classes, slots, capacity)
        self._unit = max(model.objective**0.5, 1 / HUGE**0.25)
        self._classes_and_slots = np.empty((2, capacity), np.intp)
        self._norms = np.empty(capacity)
        self._terms = np.empty((capacity, 2))  # The L1 and L2 terms, at an alpha of one.
        self._table = np.zeros((capacity, 4))
        return norms

    def _rescale_penalty(self, model: QuadraticModel, places: slice, slots: Indices) -> None:
        norms = self._norms[places]
        rows = model.penalty.table[slots]
        largest = HUGE / max(model.alpha, 1.0)
        with np.errstate(over="ignore"):
            self._terms[places, 0] = np.minimum(rows[:, 0] / norms / self._unit, largest)
            self._terms[places, 1] = np.minimum(rows[:, 1] / norms / norms, largest)
            self._table[places, 2:] = rows[:, 2:] * norms[:, None] / self._unit
        self._table[places, :2] = self._terms[places]
