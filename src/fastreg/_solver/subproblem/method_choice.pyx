"""Chooses how to take the next alpha of a path, from what the earlier alphas cost."""

from libc.math cimport INFINITY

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
