"""Chooses the coefficients from which each alpha of a path starts."""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from fastreg._cd cimport Movement

import numpy as np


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


cdef class WarmStart:
    """Moves to the best start at hand: one for an exact step, a guess, or the line of the path."""

    def __init__(self, working, choice):
        self.working = working
        self.choice = choice
        self.line = PathLine(working)

    cdef resize(self, slots):
        self.line.resize(slots)
        self.entrants = np.empty(self.working.at.size, np.intp)

    cdef int move(
        self, Batch batch, Py_ssize_t i, bint is_stepping, bint has_swept, const Py_ssize_t* order
    ) except -1 nogil:
        """Move to the start of alpha `i` of the batch, and return which `Start` that is.

        `has_swept` tells whether the last alpha needed a sweep. Sweeps visit the slots in `order`.
        """
        cdef double alpha = batch.alphas[i]
        cdef bint has_guess = i < batch.n_guesses
        cdef bint can_step = batch.sweeps_left[i] and is_stepping and (i or not has_guess)
        cdef size_t n_bytes = 8 * self.working.at.n_tasks * self.working.at.size
        if has_guess and not can_step:
            self.line.skip_to(alpha)
            memcpy(self.working.at.coef, &batch.coefs[i, 0, 0], n_bytes)
            self.working.restart()
            return AT_GUESS
        if i == 0:
            self.line.forget_state()
            self.working.restart()
        if can_step:
            self.admit_entrants(alpha, has_swept, order)
            return BEFORE_STEP
        if not batch.sweeps_left[i]:
            self.line.skip_to(alpha)
            return AT_LAST_SOLUTION
        return ON_LINE if self.line.follow_to(alpha) else AT_LAST_SOLUTION

    cdef int admit_entrants(
        self, double alpha, bint has_swept, const Py_ssize_t* order
    ) except -1 nogil:
        """Let in the features that are about to enter, so that the first Newton step has them.

        A step on the old support would only show which they are, and the path's line shows that
        for less. It is asked only while features keep entering, and enough of them stay.
        """
        cdef bint is_growing = self.n_entrants > 0 or has_swept
        self.n_entrants = 0
        if not (is_growing and self.choice.trusts_line):
            self.line.skip_to(alpha)
        elif self.line.follow_to(alpha):
            self.n_entrants = self.sweep_zeros(order)
        return 0

    cdef void review_entrants(self, double work_in_steps) noexcept nogil:
        """Tell the choice of method what share of the entrants the Newton step has kept."""
        cdef double share_kept = <double> self.keep_nonzero(self.n_entrants) / self.n_entrants
        self.choice.note_entrants(share_kept, work_in_steps)

    cdef Py_ssize_t sweep_zeros(self, const Py_ssize_t* order) except -1 nogil:
        """Sweep the slots whose coefficients are zero. List those that enter, and count them."""
        cdef Py_ssize_t count = 0, i
        cdef Movement movement
        for i in range(self.working.at.size):
            if not self.working.at.coef[order[i]]:
                self.entrants[count] = order[i]
                count += 1
        self.working.penalty.sweep_slots(
            self.working.panel, self.working.at, &self.entrants[0], count, &movement,
            &self.working.meter,
        )
        self.working.record_use(count, movement.n_changed, 0)
        self.working.update_support()
        return self.keep_nonzero(count)

    cdef Py_ssize_t keep_nonzero(self, Py_ssize_t count) noexcept nogil:
        """Drop the zeros from the first so many slots of `entrants`. Return how many are left."""
        cdef Py_ssize_t n_kept = 0, i
        for i in range(count):
            if self.working.at.coef[self.entrants[i]]:
                self.entrants[n_kept] = self.entrants[i]
                n_kept += 1
        return n_kept
