"""Minimises a quadratic model that has L1 terms or bounds, by the squared loss's own descent.

Each class's coefficient has a place of its own in the model, so several classes have their full
Hessian. The Hessian is kept for as long as steps on it converge fast, and with it any Gram matrix
or factor that descent has computed. After that, the same descent is reweighted in place.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy

from fastreg._cd cimport Term
from fastreg._design.panels.hessian cimport HessianPanel
from fastreg._native.runtime cimport PRODUCT_WORK
from fastreg._solver.proximal_newton.loss_on_rows cimport LossOnRows
from fastreg._solver.proximal_newton.model_solver cimport Model, ModelSolver
from fastreg._solver.proximal_newton.scaled_loss cimport Point
from fastreg._solver.proximal_newton.slot_penalty cimport SlotPenalty
from fastreg._solver.subproblem.coordinate_descent cimport CoordinateDescent
from fastreg._solver.working_set cimport WorkingSet

import numpy as np

from fastreg._native import cost

cdef double HUGE = 1e300  # Terms of the penalty are capped here, short of overflow.
# A place that is no longer needed costs this many passes over its column in each step.
cdef double IDLE_PASSES = 10.0
cdef double PYTHON_WORK = cost.PYTHON_WORK

cdef enum:
    MAX_SWEEPS = 1000  # One Newton step takes at most this many sweeps.
    SPARE_PLACES = 64  # A new Hessian has room for twice its coefficients, and this many more.


cdef class HessianDesign:
    """All that a working set reads of a design."""

    cdef object hessian
    cdef readonly object correlations
    cdef readonly double squared_target

    def __init__(self, hessian, correlations):
        self.hessian = hessian
        self.correlations = correlations

    def panel(self):
        return self.hessian


cdef class DescentSolver(ModelSolver):
    """Descent works in units in which the objective, and the Hessian's diagonal, are one."""

    cdef object seed
    cdef HessianPanel hessian  # It is None if the Hessian is a matrix, which cannot be reweighted.
    cdef WorkingSet working
    cdef CoordinateDescent descent
    cdef Py_ssize_t[:, ::1] places  # The place of each class and slot, or -1 if it has none.
    cdef Py_ssize_t n_places  # It is 0 if there is no Hessian.
    cdef bint is_stale
    cdef double unit
    # These have an entry for each place.
    cdef Py_ssize_t[::1] classes, slots
    cdef double[::1] norms, coef, gradient, correlations
    cdef double[:, ::1] table

    def __init__(self, loss, seed):
        super().__init__(loss)
        self.seed = seed
        self.places = np.empty((loss.n_classes, 0), np.intp)

    cdef follow(self, SlotPenalty penalty, slots):
        cdef const Py_ssize_t[::1] refilled = slots
        cdef Py_ssize_t i, k
        self.penalty = penalty
        for i in range(refilled.shape[0]):
            if refilled[i] >= self.places.shape[1]:  # The slot is new.
                continue
            for k in range(self.places.shape[0]):
                if self.places[k, refilled[i]] >= 0:
                    self.n_places = 0
        self.places = np.full((self.loss.n_classes, self.loss.size), -1, np.intp)
        for i in range(self.n_places):
            self.places[self.classes[i], self.slots[i]] = i

    cdef void drop_hessian(self) noexcept nogil:
        self.n_places = 0

    cdef void forget_hessian(self) noexcept nogil:
        self.is_stale = True

    cdef double exact_work(self, Point* point) except? -1 nogil:
        cdef Py_ssize_t count = self.loss.n_classes * self.loss.size, i
        cdef double size = 0.0, column_work = self.loss.step_cost() / max(count, 1) / 2
        for i in range(count):
            size += point.coef[i] != 0.0
        # Descent first spends as much on sweeps as the factor costs.
        return 2 * PRODUCT_WORK * size * size * (column_work / 2 + size / 6)

    cdef int minimise(self, Model* model, double* best) except -1 nogil:
        cdef Py_ssize_t size = self.loss.size, i, at
        cdef const Term* term
        cdef const Term* given
        cdef double scaled
        memcpy(best, model.point.coef, 8 * self.loss.n_classes * size)
        self.update_hessian(model)
        if not self.n_places:
            return 0
        self.descend(model)
        for i in range(self.n_places):
            at = self.classes[i] * size + self.slots[i]
            scaled = self.working.at.coef[i]
            term = <const Term*> &self.table[i, 0]
            given = &self.penalty.given[self.slots[i]]
            # A coefficient at a bound must equal it, or its gradient would count as a violation.
            if scaled == term.upper:
                best[at] = given.upper
            elif scaled == term.lower:
                best[at] = given.lower
            else:
                best[at] = scaled * self.unit / self.norms[i]
        if self.loss.n_classes > 1:
            self.keep_sum_over_classes(model, best)
        return 0

    cdef int descend(self, Model* model) except -1 nogil:
        """Sweep until only the forcing share of the first KKT violation is left."""
        cdef double least_l1 = INFINITY, largest = HUGE / max(model.alpha, 1.0), norm
        cdef const Term* given
        cdef Term* term
        cdef Py_ssize_t i, at
        for i in range(self.n_places):
            at = self.classes[i] * self.loss.size + self.slots[i]
            given = &self.penalty.given[self.slots[i]]
            norm = self.norms[i]
            term = <Term*> &self.table[i, 0]
            term.l1 = model.alpha * min(given.l1 / norm / self.unit, largest)
            term.l2 = model.alpha * min(given.l2 / norm / norm, largest) + model.ridge
            term.lower = given.lower * norm / self.unit
            term.upper = given.upper * norm / self.unit
            least_l1 = min(least_l1, term.l1)
            self.coef[i] = model.point.coef[at] * norm / self.unit
            self.gradient[i] = model.gradient[at] / norm / self.unit + model.ridge * self.coef[i]
        self.working.match_gradient(&self.coef[0], &self.gradient[0], &self.correlations[0])
        cdef double started = self.working.meter.total
        self.descent.reduce_violation(model.forcing, least_l1, MAX_SWEEPS)
        self.work += self.working.meter.total - started
        return 0

    cdef void keep_sum_over_classes(self, Model* model, double* best) noexcept nogil:
        """Undo any change that all classes share, in features where no penalty would check it."""
        cdef Py_ssize_t size = self.loss.size, n_classes = self.loss.n_classes, slot, k
        cdef const Term* given
        cdef double shared
        for slot in range(size):
            given = &self.penalty.given[slot]
            if model.alpha * max(given.l1, given.l2) or given.lower > -INFINITY:
                continue
            if given.upper < INFINITY:
                continue
            shared = 0.0
            for k in range(n_classes):
                shared += best[k * size + slot] - model.point.coef[k * size + slot]
            for k in range(n_classes):
                best[k * size + slot] -= shared / n_classes

    cdef bint needs_place(self, Model* model, Py_ssize_t k, Py_ssize_t slot) noexcept nogil:
        """Whether this coefficient is not zero, or may move."""
        cdef const Term* term = &self.penalty.given[slot]
        cdef Py_ssize_t at = k * self.loss.size + slot
        if term.lower == term.upper:
            return False
        # The members of a group must all have places, from the time that the model is built.
        if model.point.coef[at] or self.penalty.penalty.is_grouped:
            return True
        return fabs(model.gradient[at]) >= model.alpha * self.loss.entry_share * term.l1

    cdef int update_hessian(self, Model* model) except -1 nogil:
        """Give a place to each coefficient that needs one, and renew a stale Hessian."""
        cdef Py_ssize_t n_entering = 0, n_idle = 0, k, slot
        cdef bint has_place
        for k in range(self.loss.n_classes):
            for slot in range(self.loss.size):
                has_place = self.n_places and self.places[k, slot] >= 0
                if self.needs_place(model, k, slot):
                    n_entering += not has_place
                else:
                    n_idle += has_place
        if self.n_places and not (self.is_stale or n_entering):
            return 0
        cdef double idle_work = IDLE_PASSES * n_idle * self.loss.slot_work
        if (
            not self.n_places
            or self.hessian is None
            or self.penalty.penalty.is_grouped
            or self.n_places + n_entering > self.norms.shape[0]
            or (self.is_stale and idle_work > 2 * PYTHON_WORK)
        ):
            with gil:
                self.take_hessian(model, self.n_places - n_idle + n_entering)
            return 0
        if self.is_stale:
            self.descent.forget_columns()
            self.hessian.reweigh(
                (<LossOnRows> self.loss).curvatures_at(model.point), model.point.step.whitener
            )
            self.hessian.load(0, self.n_places, &self.norms[0])
            self.set_unit(model)
        if n_entering:
            with gil:
                self.admit(self.place_entering(model))
        return 0

    cdef Py_ssize_t place_entering(self, Model* model) noexcept:
        """Give the next places to the coefficients that need one, and return the first of those."""
        cdef Py_ssize_t first = self.n_places, k, slot
        for k in range(self.loss.n_classes):
            for slot in range(self.loss.size):
                if self.places[k, slot] < 0 and self.needs_place(model, k, slot):
                    self.places[k, slot] = self.n_places
                    self.classes[self.n_places] = k
                    self.slots[self.n_places] = slot
                    self.n_places += 1
        return first

    cdef admit(self, Py_ssize_t first):
        cdef Py_ssize_t i
        if first:
            for i in range(first, self.n_places):
                self.hessian.classes[i] = self.classes[i]
                self.hessian.origins[i] = self.slots[i]
            with nogil:
                self.hessian.load(first, self.n_places, &self.norms[0])
        places = np.arange(first, self.n_places, dtype=np.intp)
        self.descent.admit(places, places)

    cdef take_hessian(self, Model* model, Py_ssize_t count):
        """Begin a new descent, on the `count` coefficients that need a place."""
        cdef Py_ssize_t capacity = 2 * count + SPARE_PLACES
        self.places[:, :] = -1
        self.n_places = 0
        self.hessian = self.working = self.descent = None
        if not count:
            return
        indices = np.empty((2, capacity), np.intp)
        values = np.zeros((8, capacity))
        self.classes, self.slots = indices
        self.norms, self.coef, self.gradient, self.correlations = values[:4]
        self.table = table = values[4:].reshape(capacity, 4)
        self.place_entering(model)
        classes, slots = indices[:, :count]
        panel, values[0, :count] = self.loss.hessian(
            self.loss.view(model.point), classes, slots, capacity
        )
        self.hessian = panel if isinstance(panel, HessianPanel) else None
        self.set_unit(model)
        design = HessianDesign(panel, values[3:4])
        table[:count] = self.penalty.table[slots]  # A penalty of groups sees which have terms.
        self.working = WorkingSet(design, self.penalty.penalty.rescaled(table, classes, slots))
        self.descent = CoordinateDescent(self.working, 1.0, 0.0, self.seed)
        self.admit(0)

    cdef void set_unit(self, Model* model) noexcept nogil:
        self.unit = max(sqrt(model.objective), 1 / sqrt(sqrt(HUGE)))
        self.is_stale = False
