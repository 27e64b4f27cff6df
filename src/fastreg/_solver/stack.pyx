"""Many small problems of one shape, which take turns in one working set with no Python between.

Each is given by Z'Z, y'Z and its penalty, in the solver's units. The working set holds every
feature, so its certificate is the whole problem's.
"""

from libc.math cimport ceil, fabs, log, pow
from libc.string cimport memcpy

from fastreg._cd cimport Movement, Term, clip, sweep
from fastreg._native.runtime cimport spend
from fastreg._solver.batch cimport OUT_OF_SWEEPS

import numpy as np

from fastreg._design.panels.gram import GramPanel

# In the warm-up from the entry alpha, each alpha is this share of the last, which one sweep tracks.
cdef double APPROACH_RATIO = 0.6
# The warm-up takes at most this many sweeps, which count towards the limit.
cdef double LONGEST_APPROACH = 12


cdef class Stack:
    """The first axis of each array counts the problems, but one Gram matrix may serve them all.

    To the working set this is a design, whose arrays and `table` change with the problem.
    """

    def __init__(self, grams, correlations, tables, table, alphas, max_sweeps, starts):
        self.grams = grams
        self.all_correlations = correlations
        self.tables = tables
        self.table = table
        self.max_sweeps = max_sweeps
        self.starts = starts
        self.gram_values = grams[0] if len(grams) == 1 else grams[0].copy()
        self.correlation_values = self.correlations = correlations[0].copy()
        self.squared_target = 1.0  # Where y is constant, this only overstates the gap.
        count, n_tasks, n_features = correlations.shape
        self.batch = Batch(
            alphas, np.empty(len(alphas), np.intp), 0, (n_tasks, n_features),
            np.empty((len(alphas), n_tasks, 0)), None,
        )
        self.coefs = np.empty((count, len(alphas), n_tasks, n_features))
        self.order = np.empty(n_features, np.intp)
        self.gaps = np.empty((count, len(alphas)))
        self.n_sweeps, self.statuses = np.empty((2, count, len(alphas)), np.intp)

    def panel(self):
        return GramPanel(self.gram_values.base, self.correlations, self.squared_target)

    def results(self):
        """Return the fields of `StackSolutions`."""
        is_converged = self.statuses.base != <int> OUT_OF_SWEEPS
        return self.coefs.base, self.gaps.base, self.n_sweeps.base, is_converged

    cdef int load_next(self, WorkingSet working) except -1 nogil:
        """Put the next problem into the working set, at its start. Return whether there was one."""
        cdef Py_ssize_t k = self.n_loaded, size = self.table.shape[0], task, j
        cdef Py_ssize_t n_tasks = self.correlation_values.shape[0]
        cdef const Term* terms = <const Term*> &self.table[0, 0]
        if k == self.coefs.shape[0]:
            return False
        self.n_loaded += 1
        if self.grams.shape[0] > 1:
            memcpy(&self.gram_values[0, 0], &self.grams[k, 0, 0], 8 * size * size)
            spend(&working.meter, size * size)
        memcpy(&self.correlation_values[0, 0], &self.all_correlations[k, 0, 0], 8 * n_tasks * size)
        memcpy(&self.table[0, 0], &self.tables[k, 0, 0], sizeof(Term) * size)
        for task in range(n_tasks):
            for j in range(size):
                working.at.coef[task * size + j] = clip(0.0, terms[j].lower, terms[j].upper)
        for j in range(self.batch.size):
            self.batch.sweeps_left[j] = self.max_sweeps
        if self.starts is not None:
            self.try_start(working, &self.starts[k, 0, 0])
        elif n_tasks == 1:
            self.approach(working)
        return True

    cdef int approach(self, WorkingSet working) except -1 nogil:
        """Sweep once at each of a few alphas on the way down to the first.

        A sweep from zero at a small alpha admits several times too many features, and a Newton
        step is slow to shed them.
        """
        cdef const Term* terms = <const Term*> &self.table[0, 0]
        cdef double alpha = self.batch.alphas[0], top = 0.0
        cdef Py_ssize_t j
        for j in range(working.at.size):
            if terms[j].l1 > 0.0:
                top = max(top, fabs(self.correlation_values[0, j]) / terms[j].l1)
        if not top * APPROACH_RATIO > alpha > 0.0 or self.max_sweeps < 10 * LONGEST_APPROACH:
            return 0
        cdef double count = min(ceil(log(alpha / top) / log(APPROACH_RATIO)), LONGEST_APPROACH)
        working.restart()
        for j in range(<Py_ssize_t> count - 1, -1, -1):
            working.set_alpha(alpha * pow(top / alpha, j / count))
            self.sweep_movers(working)
            self.batch.sweeps_left[0] -= 1
        return 0

    cdef int sweep_movers(self, WorkingSet working) except -1 nogil:
        """Sweep the features of one task, but skip those that would stay at zero."""
        cdef const double* gradient = &working.gradient[0, 0]
        cdef Py_ssize_t* order = &self.order[0]
        cdef Py_ssize_t count = 0, j
        cdef Movement movement
        working.measure_gradient()
        for j in range(working.at.size):
            order[count] = j
            count += (working.at.coef[j] != 0.0) | (fabs(gradient[j]) > working.at.terms[j].l1)
        return sweep(working.panel, working.at, order, count, &movement, &working.meter)

    cdef int try_start(self, WorkingSet working, const double* start) except -1 nogil:
        working.set_alpha(self.batch.alphas[0])
        working.restart()
        memcpy(&working.trial[0, 0], start, 8 * working.at.n_tasks * working.at.size)
        return working.try_trial()

    cdef void anticipate(self, WorkingSet working, Py_ssize_t i) noexcept nogil:
        """Admit the features that the problem before had at alpha `i` of its path.

        Paths in a stack are those of like folds, so this mostly saves a sweep and a step.
        """
        cdef const double* before = &self.batch.coefs[i, 0, 0]
        cdef const Term* terms = <const Term*> &self.table[0, 0]
        cdef double* coef = working.at.coef
        cdef Py_ssize_t j
        if i and self.n_loaded > 1 and working.at.n_tasks == 1:
            for j in range(working.at.size):
                if coef[j] == 0.0 and before[j] != 0.0:
                    coef[j] = clip(before[j], terms[j].lower, terms[j].upper)
                    working.panel.apply(j, &coef[j])
            working.panel.settle()

    cdef void store(self) noexcept nogil:
        """Keep the batch as the answer to the present problem."""
        cdef Py_ssize_t k = self.n_loaded - 1, size = self.batch.size, i
        cdef size_t n_bytes = 8 * size * self.coefs.shape[2] * self.coefs.shape[3]
        memcpy(&self.coefs[k, 0, 0, 0], &self.batch.coefs[0, 0, 0], n_bytes)
        for i in range(size):
            self.gaps[k, i] = self.batch.gaps[i]
            self.statuses[k, i] = self.batch.statuses[i]
            self.n_sweeps[k, i] = self.max_sweeps - self.batch.sweeps_left[i]
