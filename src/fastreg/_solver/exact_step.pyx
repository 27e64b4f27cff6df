"""The step to the minimum over the coefficients that are free to move, with their signs held."""

from libc.math cimport INFINITY, copysign, fabs
from libc.string cimport memcpy, memset

from fastreg._cd cimport Term, clip
from fastreg._native.runtime cimport CALL_WORK, PRODUCT_WORK, spend
from fastreg._solver.working_set cimport face_of

import numpy as np

from fastreg._solver import newton

cdef double WIDE = 2.0  # features per sample, above which the n x n form is the cheaper one
cdef double NEWTON_OVERHEAD = 1.5e6  # the work that its NumPy calls take at any size
cdef double NEWTON_ENTRIES = 2.5e7  # 200 MB in each of its matrices
cdef double UNFINISHED = 1e-11  # the objective that the jitter may hold back in a finished step
cdef int MOST_REFINEMENTS = 50


cdef class ExactStep:
    """One task takes the step with an updated factor. Several tasks, or a support far larger than
    the number of samples, take a Newton step from scratch.
    """

    def __init__(self, working):
        self.working, self.factor = working, SupportFactor(working)

    cdef resize(self, slots):
        if self.working.at.n_tasks == 1:
            self.factor.resize(slots)
            self.pull, self.direction, self.moved = np.zeros((3, 2 * self.working.at.size))

    cdef bint is_wide(self) noexcept nogil:
        if self.working.rows is None or self.working.n_support <= WIDE * self.working.rows.n_samples:
            return False
        cdef Py_ssize_t i
        cdef const Term* term
        if self.working.at.n_tasks == 1:  # a lasso's support is singular here, and about to shrink
            for i in range(self.working.n_support):
                term = &self.working.at.terms[self.working.support[i]]
                if term.l2 == 0.0 < term.l1:
                    return False
        return True

    cdef bint is_ready(self) noexcept nogil:
        return self.factor.n_members > 0

    cdef double work(self) noexcept nogil:
        """What a step would cost now. Infinite past the size limits."""
        cdef double k = self.working.n_support, n_tasks = self.working.at.n_tasks, n, total
        cdef bint is_wide = self.is_wide()
        if n_tasks == 1 and not is_wide:
            return self.factor.update_work() + self.working.sweep_work()
        n = self.working.rows.n_samples if is_wide else k
        if k * (n if n_tasks == 1 else k) > NEWTON_ENTRIES:
            return INFINITY
        total = PRODUCT_WORK * n * k * (n + 8 * n_tasks) + 30 * n * k
        if not is_wide:
            total += k * k * self.working.panel.product_work / 2
        if n_tasks > 1:
            total += PRODUCT_WORK * k * k * (n + k / 3) + 30 * k * k
        return NEWTON_OVERHEAD + total + self.working.sweep_work()

    cdef int take(self, double accuracy) except -1 nogil:
        """Return whether the step arrived, to `accuracy` relative to each L1 term."""
        if self.working.at.n_tasks == 1 and not self.is_wide():
            return self.take_with_factor(accuracy)
        if self.is_ready():
            self.factor.clear()
        spend(&self.working.meter, self.work())
        with gil:
            return self.take_with_newton()

    cdef int take_with_factor(self, double accuracy) except -1 nogil:
        self.factor.update()
        cdef Py_ssize_t size = self.factor.cholesky.size, position, slot, _
        cdef double coef, held_back = 0.0
        cdef const Term* term
        cdef bint has_arrived = True
        self.working.panel.gradients(&self.factor.members[0], size, &self.pull[0], size)
        self.working.record_use(size, 0, 0)
        spend(&self.working.meter, size * self.working.panel.read_work)
        memcpy(&self.working.trial[0, 0], self.working.at.coef, 8 * self.working.at.size)
        for position in range(size):
            slot = self.factor.members[position]
            coef, term = self.working.at.coef[slot], &self.working.at.terms[slot]
            self.pull[position] -= term.l2 * coef + copysign(term.l1, coef)
            self.pull[position] *= self.factor.holds(position)

        for _ in range(MOST_REFINEMENTS):
            self.walk()
            # A factor with too large an L2 term stops short, by an amount that is known.
            has_arrived = True
            for position in range(size):
                term = &self.working.at.terms[self.factor.members[position]]
                self.moved[position] *= self.factor.holds(position)
                self.pull[position] = (self.factor.ridges[position] - term.l2) * self.moved[position]
                held_back += self.factor.jitter * self.moved[position] ** 2
                if fabs(self.pull[position]) > accuracy * term.l1 + self.working.at.noise / 2:
                    has_arrived = False
            if has_arrived:
                break
            self.factor.refinement_work += size * (size + 4 * CALL_WORK)

        if not self.working.try_trial():  # rounding has left the factor indefinite
            self.factor.clear()
            self.factor.jitter = min(100 * self.factor.jitter, 1e-4)
            return False
        return has_arrived and held_back <= max(UNFINISHED, self.working.at.noise)

    cdef int walk(self) except -1 nogil:
        """Move the trial along the solution for `pull`, dropping each coefficient that stops."""
        cdef Py_ssize_t size = self.factor.cholesky.size, position, slot, blocker = 0
        cdef double* trial = &self.working.trial[0, 0]
        cdef double share, room, stop = 0.0
        cdef Term face
        memset(&self.moved[0], 0, 8 * size)
        self.factor.cholesky.forward(&self.pull[0], size, 1)
        while blocker >= 0:
            memcpy(&self.direction[0], &self.pull[0], 8 * size)
            self.factor.cholesky.backward(&self.direction[0])
            spend(&self.working.meter, size * (size / 2.0 + 2 * CALL_WORK))
            share, blocker = 1.0, -1
            for position in range(size):
                if self.direction[position] != 0.0:
                    slot = self.factor.members[position]
                    face = face_of(self.working.at.coef[slot], &self.working.at.terms[slot])
                    room = (face.upper if self.direction[position] > 0 else face.lower)
                    if fabs(room - trial[slot]) < share * fabs(self.direction[position]):
                        share = clip((room - trial[slot]) / self.direction[position], 0.0, 1.0)
                        blocker, stop = position, room
            for position in range(size):
                trial[self.factor.members[position]] += share * self.direction[position]
                self.moved[position] += share * self.direction[position]
                self.pull[position] *= 1.0 - share
            if blocker >= 0:
                trial[self.factor.members[blocker]] = stop
                self.factor.drop(blocker, &self.pull[0])
        return 0

    cdef int take_with_newton(self) except -1:
        cdef WorkingSet working = self.working
        working.measure_gradient()
        terms = newton.Terms(*np.asarray(working.terms).T)
        slots = np.flatnonzero(terms.are_free(working.coef))
        if not len(slots):
            return True
        if self.is_wide():
            curvature = newton.RowCurvature(working.rows.columns(slots))
        else:
            curvature = newton.GramCurvature(working.panel.gram(slots))
            working.record_use(0, 0, len(slots) ** 2 / 2)
        trial = np.asarray(working.trial)
        trial[:] = working.coef
        trial[:, slots], has_arrived = newton.improve(
            curvature, terms.take(slots), trial[:, slots], np.asarray(working.gradient)[:, slots]
        )
        return working.try_trial() and has_arrived
