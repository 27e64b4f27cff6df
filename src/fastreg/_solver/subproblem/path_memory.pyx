"""What the earlier alphas of a path tell of the next: where to start, and by which method."""

from libc.math cimport INFINITY
from libc.string cimport memcpy

import numpy as np

# An alpha of no more work than this keeps its Newton steps, which make it exact.
cdef double CHEAP_WORK = 1e7
# Steps must get this many times dearer before sweeps alone are tried again.
cdef double BACK_OFF = 4.0
# Rebuilding the factor is taken to make an alpha at most this many times dearer.
cdef double REBUILD_RATIO = 4.0
# The path's line stays in use while a step keeps this share of the features that enter on it.
cdef double LEAST_KEPT = 0.5
# It also stays while the dropped features cost no more than this many steps on a fixed support.
cdef double MOST_WASTED_STEPS = 2.0


cdef class PathLine:
    """The straight line through the last two solutions of a path.

    The panel's state is linear in the coefficients, so it goes along the line with no pass over
    the columns.
    """

    def __init__(self, working):
        self.working = working
        self.earlier_state = np.empty(0)

    cdef resize(self, slots):
        earlier = np.zeros_like(self.working.coef)
        if self.alpha:
            earlier[:, :self.earlier.shape[1]] = self.earlier
            earlier[:, slots] = 0.0
        self.earlier = earlier
        self.forget_state()

    cdef void forget_state(self) noexcept nogil:
        self.state = NULL

    cdef void skip_to(self, double alpha) noexcept nogil:
        """Note the present solution, and go on to this alpha without moving."""
        cdef size_t n_bytes = 8 * self.working.at.n_tasks * self.working.at.size
        self.forget_state()
        if alpha != self.alpha:
            memcpy(&self.earlier[0, 0], self.working.at.coef, n_bytes)
            self.earlier_alpha = self.alpha
            self.alpha = alpha

    cdef int follow_to(self, double alpha) except -1 nogil:
        """Move to the line's point at this alpha, if that is no worse. Return whether it did."""
        if not alpha < self.alpha < self.earlier_alpha:
            self.skip_to(alpha)
            return False
        cdef const double* coef = self.working.at.coef
        cdef const double* earlier = &self.earlier[0, 0]
        cdef double* point = &self.working.saved[0, 0]
        cdef double share = (alpha - self.alpha) / (self.alpha - self.earlier_alpha)
        cdef bint has_state = self.state == &self.working.panel.state[0, 0]
        cdef Py_ssize_t length = self.working.at.n_tasks * self.working.at.size, i
        for i in range(length):
            point[i] = coef[i] + share * (coef[i] - earlier[i])
        self.skip_to(alpha)
        if has_state:
            return self.try_with_state(share)
        self.keep_state()
        memcpy(&self.working.trial[0, 0], point, 8 * length)
        self.working.penalty.project_to_face(&self.working.at, &self.working.trial[0, 0])
        return self.working.try_trial()

    cdef int try_with_state(self, double share) except -1 nogil:
        """Move to the point in `saved`, and take the state the same share along its own line."""
        cdef Py_ssize_t length = self.working.at.n_tasks * self.working.at.size, i
        cdef Py_ssize_t n_state = self.working.at.n_tasks * self.working.panel.state.shape[1]
        cdef double* state = &self.working.panel.state[0, 0]
        cdef double* earlier_state = &self.earlier_state[0]
        cdef double before = self.working.objective(), value
        for i in range(n_state):
            value = state[i]
            state[i] = value + share * (value - earlier_state[i])
            earlier_state[i] = value
        self.state = state
        self.working.residual_noise = INFINITY
        self.working.move_within_face(&self.working.saved[0, 0])
        if self.working.objective() <= before + self.working.at.noise:
            return True
        memcpy(self.working.at.coef, &self.earlier[0, 0], 8 * length)
        memcpy(state, earlier_state, 8 * n_state)
        self.working.update_support()
        return False

    cdef int keep_state(self) except -1 nogil:
        cdef Py_ssize_t n_state = self.working.at.n_tasks * self.working.panel.state.shape[1]
        if n_state > self.earlier_state.shape[0]:
            with gil:
                self.earlier_state = np.empty(n_state)
        self.state = &self.working.panel.state[0, 0]
        memcpy(&self.earlier_state[0], self.state, 8 * n_state)
        return 0


cdef class MethodChoice:
    """Decides whether to follow the path by Newton steps on a factor, or by sweeps alone."""

    def __init__(self, working, polish_work):
        self.working = working
        self.cheap_work = max(polish_work, CHEAP_WORK)
        self.sweeps_per_alpha = self.working.panel.usual_sweeps()
        self.prefers_steps = True
        self.trusts_line = True
        self.last_work = INFINITY

    cdef double work_by_steps(self) noexcept nogil:
        """Return the work that an alpha would take by steps, if they have been given up."""
        return 0.0 if self.prefers_steps else self.stepping_work * self.working.n_support ** 2

    cdef void note_sweeps(self, Py_ssize_t n_sweeps, bint needed_step) noexcept nogil:
        if needed_step:
            self.sweeps_per_alpha = BACK_OFF * max(self.sweeps_per_alpha, n_sweeps)
            self.prefers_steps = True
        else:
            self.sweeps_per_alpha = max(n_sweeps, 0.9 * self.sweeps_per_alpha)

    cdef void note_steps(self, double work) noexcept nogil:
        cdef double by_sweeps = self.sweeps_per_alpha * self.working.least_sweep_work()
        # One dear alpha gives sweeps a turn. It may only have rebuilt the factor, so the work that
        # they must beat is that of the alpha before, unless that one had next to nothing to do.
        cdef double usual_work = max(min(work, self.last_work), work / REBUILD_RATIO)
        self.stepping_work = usual_work / max(self.working.n_support, 1) ** 2
        self.prefers_steps = work <= max(by_sweeps, self.cheap_work)
        self.last_work = work

    cdef void note_entrants(self, double share_kept, double work_in_steps) noexcept nogil:
        """Stop taking features from the path's line if the last step dropped too many of them.

        `work_in_steps` is that step's work, divided by the work of a step on a fixed support.

        As the support nears the number of rows, stopping one coefficient at zero moves the
        gradient by more than the step in alpha does. That only gets worse along the path.
        """
        cdef double wasted_steps = (1.0 - share_kept) * work_in_steps
        if share_kept < LEAST_KEPT and wasted_steps > MOST_WASTED_STEPS:
            self.trusts_line = False
