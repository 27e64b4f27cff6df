"""Watches the features outside the working set, with as few scans as will do.

Columns have norm one, so |z'R| <= |z'M| + |R - M| for any mix M of residuals that were scanned.
Fujiwara et al. (2016) bound gradients from one reference in this way. The errors of coarse scans
add to the bound.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy

from fastreg._native.dispatch cimport kernels, lines
from fastreg._solver.batch cimport ROUGH

import numpy as np

cdef double DEPENDENT = 1e-7  # A residual this near the others would only amplify rounding.
# A line through two solutions is extrapolated by at most this many times their distance.
cdef double LONGEST_FORECAST = 8.0
# An unscanned residual's error may take up this share of the forecast KKT slack.
cdef double TRUST = 0.5

cdef enum:
    N_KNOWN = 2
    # The ends of that line are this many alphas apart, so that one kink does not swing it.
    BASELINE = 2
    MOST_INCONCLUSIVE = 2  # Coarse scans are given up once this many have left a doubt.


cdef class ResidualSpan:
    """Writes each row as a mix of the basis: the first `n_known` rows, and those picked later.

    The rows are overwritten with their remainders.
    """

    def __init__(self, rows, Py_ssize_t n_known):
        cdef Py_ssize_t i
        self.remainders = rows
        self.size = len(rows)
        cdef double[:, ::1] square = np.zeros((self.size + 1, self.size))
        self.mixes = square[:self.size]
        self.norms = square[self.size]
        self.is_basis = np.zeros(self.size, np.uint8)
        with nogil:
            for i in range(self.size):
                self.measure(i)
            for i in range(n_known - 1, -1, -1):
                self.eliminate(i, 0)

    cdef void pick(self, Py_ssize_t start, double limit, bint needs_start) noexcept nogil:
        """Add the last row to the basis, and more until none from `start` on is over the limit."""
        cdef Py_ssize_t worst = self.size - 1, i
        while worst >= 0:
            self.eliminate(worst, start)
            worst = -1
            for i in range(start, self.size):
                if not self.is_basis[i] and self.norms[i] > limit:
                    worst = i if worst < 0 or self.norms[i] > self.norms[worst] else worst
            if needs_start and not self.is_basis[start]:
                worst = start

    cdef double weigh(self, Py_ssize_t i, double* weights) noexcept nogil:
        """Write a row's weight on each row of the basis, in order, and return the mix's error."""
        cdef double error = self.norms[i]
        cdef Py_ssize_t source, k = 0
        for source in range(self.size):
            if self.is_basis[source]:
                weights[k] = i == source if self.is_basis[i] else self.mixes[i, source]
                error += 16 * DBL_EPSILON * fabs(weights[k])
                k += 1
        return 0.0 if self.is_basis[i] else error

    cdef void measure(self, Py_ssize_t i) noexcept nogil:
        cdef const double* row = &self.remainders[i, 0]
        self.norms[i] = sqrt(kernels.dot(self.remainders.shape[1], row, row))

    cdef void eliminate(self, Py_ssize_t pivot, Py_ssize_t start) noexcept nogil:
        """Take a step of Gram-Schmidt. Throughout, residual = mix of residuals + remainder."""
        cdef Py_ssize_t length = self.remainders.shape[1], i
        cdef const double* direction = &self.remainders[pivot, 0]
        cdef double share
        self.is_basis[pivot] = True
        if not self.norms[pivot] > DEPENDENT:
            return
        for i in range(start, self.size):
            if not self.is_basis[i]:
                share = kernels.dot(length, direction, &self.remainders[i, 0])
                share /= self.norms[pivot] ** 2
                kernels.axpy(length, -share, direction, &self.remainders[i, 0])
                kernels.axpy(self.size, -share, &self.mixes[pivot, 0], &self.mixes[i, 0])
                self.mixes[i, pivot] += share
                self.measure(i)


cdef class GradientBounds:
    """Keeps two recent scans, which both bound the gradient and forecast it."""

    def __init__(self, design, penalty, longest):
        self.screen = KKTScreen(penalty, len(design.target))
        # The first pass over X was the scan of y.
        self.gradients = design.correlations.reshape(1, -1).repeat(N_KNOWN, axis=0)
        self.residuals = design.target.reshape(1, -1).repeat(N_KNOWN, axis=0)
        self.remainders = np.empty((N_KNOWN + longest, design.target.size))
        # These ratios come from the scans of infeasible solutions.
        self.kkt_ratios = np.zeros(self.screen.size)
        self.weights = np.empty(N_KNOWN + longest)
        self.scan_errors = np.zeros(N_KNOWN + longest)
        self.earlier = self.latest = PathPoint(0.0, [0.0, 1.0])
        self.trust = TRUST

    @property
    def needs_exact_scans(self):
        return self.n_inconclusive >= MOST_INCONCLUSIVE

    def count_certified(self, Batch batch):
        """Count the leading solutions that, by the known scans, need no outside feature."""
        rows = self.remainders.base[:N_KNOWN + batch.size]
        rows[:N_KNOWN] = self.residuals.base
        rows[N_KNOWN:] = batch.residuals.base.reshape(batch.size, -1)
        self.span = ResidualSpan(rows, N_KNOWN)
        cdef Py_ssize_t n_feasible, last = batch.size - 1
        with nogil:
            n_feasible = self.count_feasible(batch, self.known_mix())
        if n_feasible == batch.size:
            self.earlier = self.latest
            if last >= BASELINE:
                self.earlier.alpha = batch.alphas[last - BASELINE]
                self.span.weigh(N_KNOWN + last - BASELINE, self.earlier.weights)
            self.latest.alpha = batch.alphas[last]
            self.span.weigh(N_KNOWN + last, self.latest.weights)
        return n_feasible

    def request(self, Batch batch):
        """Return the residuals to scan, so as to judge the solutions that are not yet accepted."""
        cdef Py_ssize_t last = batch.size - 1, i
        cdef bint is_stuck = batch.n_guesses and not batch.n_accepted
        cdef double limit = 0.0
        with nogil:
            if batch.n_accepted < last:
                self.span.weigh(N_KNOWN + last, &self.weights[0])
                limit = self.trust * self.screen.kkt_slack(self.known_mix(), batch.alphas[last])
            self.span.pick(N_KNOWN + batch.n_accepted, limit, is_stuck)
        self.picked = [i for i in range(batch.size) if self.span.is_basis[N_KNOWN + i]]
        return batch.residuals.base.take(self.picked, axis=0).reshape(-1, batch.residuals.shape[2])

    def review(self, Batch batch, gradients, errors):
        """Count the further solutions that, by the requested scan, need no outside feature."""
        cdef const double[:, ::1] scanned = gradients.reshape(len(self.picked), -1)
        by_task = errors.reshape(len(self.picked), -1)
        self.scan_errors.base[N_KNOWN:N_KNOWN + len(by_task)] = np.linalg.norm(by_task, axis=1)
        cdef Mix mix = self.known_mix()
        cdef Py_ssize_t n_feasible, failed, i
        mix.scanned.first = &scanned[0, 0]
        mix.scanned.count = scanned.shape[0]
        with nogil:
            n_feasible = self.count_feasible(batch, mix)
            failed = batch.n_accepted + n_feasible
            for i in range(failed, batch.size):
                if i == failed or self.span.is_basis[N_KNOWN + i]:
                    self.span.weigh(N_KNOWN + i, &self.weights[0])
                    self.screen.raise_kkt_ratios(mix, batch.alphas[i], &self.kkt_ratios[0])
        if failed < batch.size and not self.span.is_basis[N_KNOWN + failed]:
            self.trust /= 2
        if self.is_inconclusive:
            self.n_inconclusive += 1
        self.keep_scans(batch, scanned)
        return n_feasible

    cdef keep_scans(self, Batch batch, const double[:, ::1] scanned):
        cdef Py_ssize_t last = batch.size - 1, k = len(self.picked) - 1, row
        cdef size_t gradient_bytes = 8 * self.gradients.shape[1]
        cdef size_t residual_bytes = 8 * self.residuals.shape[1]
        while k >= 0 and self.picked[k] > last - BASELINE:
            k -= 1
        if k >= 0:
            row = self.picked[k]
            memcpy(&self.gradients[0, 0], &scanned[k, 0], gradient_bytes)
            memcpy(&self.residuals[0, 0], &batch.residuals[row, 0, 0], residual_bytes)
            self.scan_errors[0] = self.scan_errors[N_KNOWN + k]
        else:
            memcpy(&self.gradients[0, 0], &self.gradients[1, 0], gradient_bytes)
            memcpy(&self.residuals[0, 0], &self.residuals[1, 0], residual_bytes)
            self.scan_errors[0] = self.scan_errors[1]
        memcpy(&self.gradients[1, 0], &scanned[scanned.shape[0] - 1, 0], gradient_bytes)
        memcpy(&self.residuals[1, 0], &batch.residuals[last, 0, 0], residual_bytes)
        self.scan_errors[1] = self.scan_errors[N_KNOWN + scanned.shape[0] - 1]
        self.earlier = PathPoint(batch.alphas[row] if k >= 0 else self.scanned_alpha, [1.0, 0.0])
        self.scanned_alpha = batch.alphas[last]
        self.latest = PathPoint(self.scanned_alpha, [0.0, 1.0])

    cdef Mix known_mix(self) noexcept nogil:
        cdef Py_ssize_t length = self.gradients.shape[1]
        return Mix(
            lines(&self.gradients[0, 0], length, N_KNOWN, length, NULL),
            lines(NULL, length, 0, length, NULL), &self.weights[0],
        )

    cdef Py_ssize_t count_feasible(self, Batch batch, Mix mix) noexcept nogil:
        cdef Py_ssize_t i = batch.n_accepted, k
        cdef double error, margin
        self.is_inconclusive = False
        while i < batch.size and batch.statuses[i] != ROUGH:
            error = self.span.weigh(N_KNOWN + i, &self.weights[0])
            margin = self.screen.kkt_slack(mix, batch.alphas[i]) + batch.noises[i] - error
            error = 0.0
            for k in range(mix.known.count + mix.scanned.count):
                if self.weights[k]:
                    error += fabs(self.weights[k]) * self.scan_errors[k]
            if not margin >= error:
                self.is_inconclusive = margin > -error
                break
            i += 1
        return i - batch.n_accepted

    cdef void forecast(self, double alpha, double* kkt_ratios) noexcept nogil:
        """Write each feature's KKT ratio at alpha, supposing that the path goes straight on."""
        cdef double share = 0.0
        cdef Py_ssize_t k
        if alpha < self.latest.alpha < self.earlier.alpha:
            share = (alpha - self.latest.alpha) / (self.latest.alpha - self.earlier.alpha)
        for k in range(N_KNOWN):
            self.weights[k] = self.latest.weights[k] + min(share, LONGEST_FORECAST) * (
                self.latest.weights[k] - self.earlier.weights[k]
            )
        memcpy(kkt_ratios, &self.kkt_ratios[0], 8 * self.screen.size)
        self.screen.raise_kkt_ratios(self.known_mix(), alpha, kkt_ratios)
