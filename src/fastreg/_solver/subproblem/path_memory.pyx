"""What the earlier alphas of a path tell of the next: where to start, and by which method."""

import numpy as np

# An alpha is taken to need this many sweeps, until some have been counted.
cdef double USUAL_SWEEPS = 25.0
# An alpha of no more work than this keeps its Newton steps, which make it exact.
cdef double CHEAP_WORK = 1e7
# Steps must get this many times dearer before sweeps alone are tried again.
cdef double BACK_OFF = 4.0


cdef class PathLine:
    """The straight line through the last two solutions of a path."""

    def __init__(self, working):
        self.working = working

    cdef resize(self, slots):
        earlier = np.zeros_like(self.working.coef)
        if self.alpha:
            earlier[:, :self.earlier.shape[1]] = self.earlier
            earlier[:, slots] = 0.0
        self.earlier = earlier

    cdef bint write_trial(self, double alpha) noexcept nogil:
        """Go on to this alpha. Return whether the trial is now the line's point there."""
        cdef const double* coef = self.working.at.coef
        cdef double* trial = &self.working.trial[0, 0]
        cdef double* earlier = &self.earlier[0, 0]
        cdef bint has_line = alpha < self.alpha < self.earlier_alpha
        cdef double share = (alpha - self.alpha) / (self.alpha - self.earlier_alpha)
        cdef Py_ssize_t i
        if alpha != self.alpha:
            for i in range(self.working.at.n_tasks * self.working.at.size):
                trial[i] = coef[i] + share * (coef[i] - earlier[i])
                earlier[i] = coef[i]
            self.earlier_alpha = self.alpha
            self.alpha = alpha
        return has_line


cdef class MethodChoice:
    """Decides whether to follow the path by Newton steps on a factor, or by sweeps alone."""

    def __init__(self, working, polish_work):
        self.working = working
        self.cheap_work = max(polish_work, CHEAP_WORK)
        self.sweeps_per_alpha = USUAL_SWEEPS
        self.prefers_steps = True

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
        self.stepping_work = work / max(self.working.n_support, 1) ** 2
        self.prefers_steps = work <= max(by_sweeps, self.cheap_work)
