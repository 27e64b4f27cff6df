"""A correction between sweeps, for penalties on the norms of tasks or groups.

A sweep soon settles the length of each norm. It is slow to turn the norms together, along moves
that hardly change the fit, since only the small curvature l1 / |w| holds those. Replacing each norm
by the ridge D = l1 / |w| that touches it gives the step

    d = (Z'Z + D)^-1 (Z'R - D w),

which makes just those moves. One factor serves many steps, as a preconditioner. See Bach, Jenatton,
Mairal and Obozinski (2012), on reweighted-L2 algorithms.
"""

from libc.math cimport INFINITY

from fastreg._native.runtime cimport PRODUCT_WORK, spend

import numpy as np

from fastreg._native import cost
from fastreg._solver.newton.support import JITTER, GramHessian, WoodburyHessian

cdef double NUMPY_STEP_WORK = cost.NUMPY_STEP_WORK
cdef double CALLS_WORK = 6e5  # The work of the NumPy calls of one correction.
cdef double ENTRY_WORK = 30.0  # The work of copying and scaling one entry of a matrix.


cdef class RidgeCorrection:
    def __init__(self, working):
        self.working = working
        self.most_features = cost.LARGEST_DENSE_STEP
        self.most_entries = cost.LARGEST_STEP_MATRIX
        self.is_stale = True

    cdef bint is_wide(self) noexcept nogil:
        """Whether the system is solved in the space of the rows."""
        if self.working.columns is None:
            return False
        return self.working.n_support > self.working.columns.n_samples

    cdef double factor_work(self) noexcept nogil:
        cdef double size = self.working.n_support, order = size
        cdef double product_work = self.working.panel.product_work
        if self.is_wide():
            order = self.working.columns.n_samples
            product_work = PRODUCT_WORK * size / 2
        if not size or order > self.most_features or order * size > self.most_entries:
            return INFINITY
        return NUMPY_STEP_WORK + order * (
            ENTRY_WORK * size + order * (product_work / 2 + PRODUCT_WORK * order / 12)
        )

    cdef double work(self) noexcept nogil:
        """Return the work of one correction, once there is a factor."""
        cdef double size = self.working.n_support, n_entries = size * size
        if self.is_wide():
            n_entries = (2 * size + self.working.columns.n_samples) * self.working.columns.n_samples
        cdef double solving = n_entries * max(1.0, PRODUCT_WORK * self.working.at.n_tasks)
        return CALLS_WORK + solving + self.working.sweep_work()

    cdef int take(self) except -1 nogil:
        """Move by one correction, unless that would be worse."""
        self.working.update_support()
        if self.is_stale and self.factor_work() == INFINITY:
            return 0
        self.working.measure_gradient()
        with gil:
            self.ridges = np.empty(self.working.at.size)
            self.working.penalty.write_ridges(
                &self.working.at, &self.working.norms[0], &self.ridges[0]
            )
            if self.is_stale:
                self.factor()
            self.write_trial()
        self.working.penalty.project_to_face(&self.working.at, &self.working.trial[0, 0])
        self.working.try_trial()
        self.n_taken += 1
        return spend(&self.working.meter, self.work() - self.working.sweep_work())

    cdef factor(self):
        spend(&self.working.meter, self.factor_work())
        self.slots = np.flatnonzero(self.working.norms)
        if self.is_wide():
            hessian = WoodburyHessian(self.working.columns.to_array(self.slots))
        else:
            hessian = GramHessian(self.working.panel.gram(self.slots))
        try:
            self.solve = hessian.factor(self.ridges.base[self.slots] + JITTER)
        except np.linalg.LinAlgError:  # The sweeps go on alone, until the next factor.
            self.solve = np.zeros_like
        self.is_stale = False

    cdef write_trial(self):
        slots = self.slots
        coef = self.working.coef.take(slots, axis=1)
        rhs = np.take(self.working.gradient, slots, axis=1) - self.ridges.base[slots] * coef
        rhs *= self.working.norms.base[slots] > 0
        trial = np.asarray(self.working.trial)
        trial[:] = self.working.coef
        trial[:, slots] = coef + self.solve(rhs)
