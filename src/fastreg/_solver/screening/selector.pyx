"""Chooses the features that join the working set, and the idle ones that they replace.

Features are ranked by their KKT ratio |z'R| / (alpha * l1), forecast for the batch's last alpha.
That is the strong rule of Tibshirani et al. (2012), with the gradient's own slope along the path in
place of its bound. The set grows geometrically, as in Massias, Gramfort and Salmon (2018).
"""

from libc.float cimport DBL_MAX
from libc.string cimport memset

from fastreg._solver.batch cimport Batch
from fastreg._solver.screening.gradient_bounds cimport GradientBounds
from fastreg._penalty.penalty cimport is_always_active
from fastreg._solver.working_set cimport WorkingSet

import numpy as np

from fastreg._native import cost

# A round is a scan and the Python around it. Features that may not be needed are worth gathering
# and sweeping while they cost this share of the round that they may save.
SPARE_SHARE = 0.25
# Gathering and sweeping such a feature cost this many passes over its column.
GATHER_PASSES, SWEEP_PASSES = 20.0, 15.0
PASSES_PER_ALPHA = 1.5  # Each alpha of the batch adds this many passes.
SPARE = 0.12  # In any case, this many spare features are kept ready per feature of the support.
GROWTH = 1.0  # At most this many features join per feature of the support, unless more are cheap.
# This many may join while nearly all that joined have stayed, and far more are violators.
EAGER_GROWTH = 3.0
LEAST_GROWTH = 30  # This many features may always join.
AHEAD_SHARE = 0.25  # This share of that growth is allowed in order to solve further alphas at once.
ROUGHNESS = 0.2  # A growing set is solved until its moves are this share of the worst violation.
# The set no longer counts as growing once the violators are only this share of the support.
SETTLED = 0.05


cdef class WorkingSetSelector:
    cdef WorkingSet working
    cdef GradientBounds bounds
    cdef double[::1] kkt_ratios, idle_ratios
    cdef Py_ssize_t[::1] idle
    cdef Py_ssize_t n_idle
    cdef double round_work

    def __init__(self, WorkingSet working, GradientBounds bounds, scan_work):
        self.working = working
        self.bounds = bounds
        self.kkt_ratios = np.empty(bounds.screen.size)
        self.round_work = cost.ROUND_WORK + scan_work * max(1.0, working.at.n_tasks / 6.0)
        cdef Py_ssize_t slot
        for slot in range(working.at.size):
            bounds.screen.mark(working.feature_at[slot], True)

    def plan(self, const double[::1] alphas, Batch last):
        """Choose the next batch, and the features that join the working set for it.

        Return how many of these alphas to try, the slots to fill, their features, and the change
        at which descent may stop. That change is 0 unless the set is sure to grow again.
        """
        self.find_idle(last)
        cdef Py_ssize_t n_support = self.working.at.size - self.n_idle, count = alphas.shape[0]
        cdef Py_ssize_t n_violators, n_cheap, most
        while True:
            n_cheap = self.count_cheap(count)
            most = int(max(LEAST_GROWTH, GROWTH * n_support, n_cheap))
            with nogil:
                n_violators = self.count_violators(alphas[count - 1])
            if count == 1 or n_violators <= max(most * AHEAD_SHARE, n_cheap, LEAST_GROWTH):
                break
            count = 2 * count // 3
        if self.n_idle < SETTLED * n_support and n_violators > EAGER_GROWTH ** 2 * n_support:
            most = max(most, int(EAGER_GROWTH * n_support))
        memset(&self.bounds.kkt_ratios[0], 0, 8 * self.kkt_ratios.shape[0])

        n_spare = int(max(n_cheap, SPARE * n_support, 5))
        if self.working.penalty.is_grouped:  # No group is replaced, so idle ones count as spares.
            n_spare = max(n_spare - self.n_idle // 2, 1)
            self.n_idle = 0
        slots, features, violation = self.choose(min(n_violators, most) + n_spare)
        if self.working.penalty.is_grouped:
            features = self.working.penalty.with_group_members(features)
            slots = np.arange(len(features), dtype=np.intp) + self.working.at.size
            for feature in features.tolist():
                self.bounds.screen.mark(feature, True)
        is_growing = count == 1 and n_violators > LEAST_GROWTH + SETTLED * n_support
        return count, slots, features, ROUGHNESS * alphas[0] * violation if is_growing else 0.0

    cdef find_idle(self, Batch last):
        """List the slots that neither the present coefficients nor any guess uses."""
        cdef WorkingSet working = self.working
        cdef Py_ssize_t slot
        self.idle = np.empty(working.at.size, np.intp)
        self.idle_ratios = np.empty(working.at.size)
        self.n_idle = 0
        for slot in range(working.at.size):
            if not (
                is_always_active(&working.penalty.terms[working.feature_at[slot]])
                or last.uses(slot, min(last.n_accepted, last.size - 1), last.size)
            ):
                self.idle[self.n_idle] = slot
                self.n_idle += 1

    cdef Py_ssize_t count_cheap(self, Py_ssize_t n_alphas):
        cdef double read_work = self.working.columns.read_work
        cdef double passes = GATHER_PASSES / self.working.at.n_tasks + SWEEP_PASSES
        passes += PASSES_PER_ALPHA * n_alphas
        return int(SPARE_SHARE * self.round_work / passes / read_work)

    cdef Py_ssize_t count_violators(self, double alpha) noexcept nogil:
        """Forecast the KKT ratios, set aside those in the working set, and count the violators."""
        cdef double* kkt_ratios = &self.kkt_ratios[0]
        cdef Py_ssize_t count = 0, i
        self.bounds.forecast(alpha, kkt_ratios)
        for i in range(self.n_idle):
            self.idle_ratios[i] = kkt_ratios[self.working.feature_at[self.idle[i]]]
        for i in range(self.working.at.size):
            kkt_ratios[self.working.feature_at[i]] = 0.0
        for i in range(self.kkt_ratios.shape[0]):
            count += kkt_ratios[i] > 1.0
        return count

    cdef choose(self, Py_ssize_t n_places):
        """Give the places to the outside and idle features with the highest KKT ratios."""
        cdef WorkingSet working = self.working
        cdef Py_ssize_t size = self.kkt_ratios.shape[0], count = 0, n_tied, n_added = 0, i, j
        for i in range(self.n_idle):
            n_places += self.idle_ratios[i] > 1.0
        ranked = np.concatenate([self.kkt_ratios.base, self.idle_ratios.base[:self.n_idle]])
        n_tied = n_places = min(n_places, len(ranked))
        ranked.partition(-n_places)
        cdef const double[::1] top = ranked[len(ranked) - n_places:]
        cdef double cut = top[0], violation = 0.0, excess
        for i in range(n_places):
            n_tied -= top[i] > cut

        cdef Py_ssize_t[:, ::1] chosen = np.empty((2, n_places), np.intp)
        i = 0
        for j in range(size):
            if self.kkt_ratios[j] < cut:
                continue
            if self.kkt_ratios[j] == cut:
                # The working set must not be empty, even if no feature will ever enter.
                if not n_tied or (cut == 0.0 and working.at.size + count):
                    continue
                n_tied -= 1
            while i < self.n_idle and self.idle_ratios[i] >= cut:
                i += 1
            if i < self.n_idle:
                chosen[0, count] = self.idle[i]
                self.bounds.screen.mark(working.feature_at[self.idle[i]], False)
                i += 1
            else:
                chosen[0, count] = working.at.size + n_added
                n_added += 1
            chosen[1, count] = j
            count += 1
            self.bounds.screen.mark(j, True)
            excess = min(self.kkt_ratios[j] - 1, DBL_MAX)
            violation = max(violation, excess * working.penalty.terms[j].l1)
        return chosen.base[0, :count], chosen.base[1, :count], violation
