"""Decides how far to go along a Newton step: Armijo's rule, with backtracking by parabolas."""

from libc.string cimport memcpy

from fastreg._native.dispatch cimport kernels
from fastreg._solver.backtracking cimport shortened

import numpy as np

# A step is taken if it gains this share of what a linear loss would.
cdef double SUFFICIENT_GAIN = 0.1
# A step is doubled up to this length.
cdef double LONGEST_STEP = 8.0

cdef enum:
    MAX_TRIALS = 60


cdef class LineSearch:
    """Holds the solver's point, and the points that it tries."""

    def __init__(self, ScaledLoss loss, ConvergenceCheck check):
        self.loss = loss
        self.check = check
        self.point = &loss.points[0]
        self.trial = &loss.points[1]
        self.further = &loss.points[2]

    cdef resize(self, Py_ssize_t size):
        self.loss.resize(size, self.point)
        self.change = np.empty(self.loss.n_classes * size)

    cdef void swap(self) noexcept nogil:
        """Move to the trial, or back from it."""
        self.point, self.trial = self.trial, self.point

    cdef Step towards(
        self, Point* start, const double* best, double alpha, Optimality now
    ) except * nogil:
        """Move towards these coefficients. `start` is the point itself, or a damped copy of it."""
        cdef double length = 1.0, gain, further_gain
        self.begin(start, best)
        # This is what the full step would gain if the loss were linear.
        cdef double slope = kernels.dot(self.change.shape[0], self.point.gradient, &self.change[0])
        slope += start.step.decrement
        slope += now.objective - start.loss - self.check.penalty.value(best, alpha)
        for _ in range(MAX_TRIALS):
            self.write_point(start, best, length, self.trial)
            gain = now.objective - self.check.objective(self.trial, alpha)
            if gain >= SUFFICIENT_GAIN * length * max(slope, 0.0) - now.rounding:
                break
            length = shortened(length, slope, gain)
        else:
            return Step(0.0, 0.0)
        # Far from the minimum the curvature falls along the step, which is then too short.
        while 1 <= length < LONGEST_STEP and self.trial.predictor_change > FAR_CHANGE:
            self.write_point(start, best, 2 * length, self.further)
            further_gain = now.objective - self.check.objective(self.further, alpha)
            if not further_gain > gain + now.rounding:
                break
            self.trial, self.further = self.further, self.trial
            gain = further_gain
            length *= 2
        self.swap()
        return Step(length, max(gain, 0.0))

    cdef int begin(self, Point* start, const double* best) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.change.shape[0]):
            self.change[i] = best[i] - start.coef[i]
        return self.loss.begin_line(start, &self.change[0])

    cdef int write_point(
        self, Point* start, const double* best, double length, Point* out
    ) except -1 nogil:
        cdef Py_ssize_t count = self.change.shape[0]
        # At the full length, a sum would round the coefficients that are at a bound.
        memcpy(out.coef, best if length == 1 else start.coef, 8 * count)
        if length != 1:
            kernels.axpy(count, length, &self.change[0], out.coef)
        return self.loss.move(start, length, out)
