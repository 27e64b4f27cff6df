"""The part of an interior-point step that is separate for each row.

Each row has a dual value v between two bounds. Each bound has a slack and a multiplier, and a step
aims to bring their product to a common target.
"""

import numpy as np

cdef enum:
    LOWER = 0
    UPPER = 1


cdef class Barrier:
    """The state of every row. Tables have a row for the lower bounds, and one for the upper."""

    cdef readonly object dual, slacks
    cdef double[::1] values, weights, step
    cdef double[::1] shifted  # The residuals, plus the barrier's gradient.
    cdef double[:, ::1] gaps, per_gap, multipliers, aims, multiplier_steps
    cdef Py_ssize_t size

    def __init__(self, lower, upper, multipliers):
        """Start with a dual value of zero in every row, and with these multipliers."""
        self.size = len(lower)
        self.values = self.dual = np.zeros(self.size)
        self.gaps = self.slacks = np.array([-lower, upper])
        self.multipliers = multipliers
        self.weights, self.shifted, self.step = np.zeros((3, self.size))
        self.per_gap, self.aims, self.multiplier_steps = np.zeros((3, 2, self.size))

    def linearise(self, const double[::1] curvatures):
        """Return each row's weight in the normal equations. `curvatures` may be None."""
        cdef double[::1] weights = np.empty(self.size)
        cdef double total
        cdef Py_ssize_t i
        for i in range(self.size):
            self.per_gap[LOWER, i] = 1 / self.gaps[LOWER, i]
            self.per_gap[UPPER, i] = 1 / self.gaps[UPPER, i]
            total = self.multipliers[LOWER, i] * self.per_gap[LOWER, i]
            total += self.multipliers[UPPER, i] * self.per_gap[UPPER, i]
            weights[i] = 1 / (total if curvatures is None else total + curvatures[i])
        self.weights = weights
        return weights.base

    def aim(self, const double[::1] residuals, double target, bint corrects):
        """Return the v that a step to this target would give, if the fit stayed as it is.

        If it `corrects`, it allows for the second-order term of the last `complete` step.
        """
        cdef double[::1] out = np.empty(self.size)
        cdef double move
        cdef Py_ssize_t i
        for i in range(self.size):
            move = self.step[i] if corrects else 0.0
            self.aims[LOWER, i] = target - move * self.multiplier_steps[LOWER, i]
            self.aims[UPPER, i] = target + move * self.multiplier_steps[UPPER, i]
            self.aims[LOWER, i] *= self.per_gap[LOWER, i]
            self.aims[UPPER, i] *= self.per_gap[UPPER, i]
            self.shifted[i] = residuals[i] + self.aims[LOWER, i] - self.aims[UPPER, i]
            out[i] = self.values[i] + self.weights[i] * self.shifted[i]
        return out.base

    def complete(self, const double[::1] fitted):
        """Work out the step that goes with this change of the fit.

        Return the step of v, and how many times over it would use up a slack and a multiplier.
        """
        cdef double of_slack = 0.0, of_multiplier = 0.0, step, multiplier, growth, change
        cdef Py_ssize_t i, side
        for i in range(self.size):
            step = self.weights[i] * (self.shifted[i] - fitted[i])
            self.step[i] = step
            for side in range(2):
                multiplier = self.multipliers[side, i]
                growth = (step if side == LOWER else -step) * self.per_gap[side, i]
                change = self.aims[side, i] - multiplier * (1 + growth)
                self.multiplier_steps[side, i] = change
                of_slack = max(of_slack, -growth)
                if -change > of_multiplier * multiplier:
                    of_multiplier = -change / multiplier
        return self.step.base, of_slack, of_multiplier

    def gap_after(self, double primal, double dual):
        """Return the sum of slacks times multipliers, after steps of these lengths."""
        cdef double below = 0.0, above = 0.0, move
        cdef Py_ssize_t i
        for i in range(self.size):
            move = primal * self.step[i]
            below += (self.gaps[LOWER, i] + move) * (
                self.multipliers[LOWER, i] + dual * self.multiplier_steps[LOWER, i]
            )
            above += (self.gaps[UPPER, i] - move) * (
                self.multipliers[UPPER, i] + dual * self.multiplier_steps[UPPER, i]
            )
        return below + above

    def advance(self, double primal, double dual):
        cdef double move
        cdef Py_ssize_t i
        for i in range(self.size):
            move = primal * self.step[i]
            self.values[i] += move
            self.gaps[LOWER, i] += move
            self.gaps[UPPER, i] -= move
            self.multipliers[LOWER, i] += dual * self.multiplier_steps[LOWER, i]
            self.multipliers[UPPER, i] += dual * self.multiplier_steps[UPPER, i]
