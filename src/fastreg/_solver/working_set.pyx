"""The features that descent works on: their coefficients, their penalty and their panel."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from fastreg._cd cimport Term, clip
from fastreg._design.panels.panel cimport gram_row_work
from fastreg._native.dispatch cimport lines
from fastreg._native.runtime cimport CALL_WORK, spend
from fastreg._penalty.penalty cimport scaled_term, value_of

import numpy as np

from fastreg._design.panels.gram import GramPanel
from fastreg._native import cost

# The rounding error of a gradient, per unit of |y| + sum |coef|.
cdef double NOISE = 4 * DBL_EPSILON
cdef double PYTHON_WORK = cost.PYTHON_WORK


cdef class WorkingSet:
    def __init__(self, design, Penalty penalty):
        self.panel = design.panel()
        self.columns = self.panel if self.panel.n_samples else None
        self.correlations = design.correlations
        self.squared_target = design.squared_target
        self.penalty = penalty.for_working_set()
        self.at.update = penalty.update
        self.noise_level = NOISE
        self.largest_gram = cost.LARGEST_GRAM
        self.at.n_tasks = self.panel.n_tasks
        self.scratch = np.empty(self.at.n_tasks)
        self.at.scratch = &self.scratch[0]
        self.features = np.empty(0, np.intp)

    def forgo_columns(self):
        """Keep no copy of the columns, for a solver that reads X in place.

        Call it before `admit`.
        """
        self.columns = None

    cpdef admit(self, slots, features):
        """Put features into new slots, or into slots whose coefficients are zero."""
        cdef const Py_ssize_t[::1] places = slots, newcomers = features
        cdef Py_ssize_t size = self.at.size, i, task
        cdef const Term* term
        for i in range(places.shape[0]):
            size = max(size, places[i] + 1)
        if size > self.at.size:
            self.grow(size)
        for i in range(places.shape[0]):
            self.feature_at[places[i]] = newcomers[i]
            term = &self.penalty.terms[newcomers[i]]
            for task in range(self.at.n_tasks):
                self.at.coef[task * size + places[i]] = clip(0.0, term.lower, term.upper)
        self.penalty.follow(slots, features)
        if self.columns is not None:
            self.columns.fill(slots, features, size)
            self.gram_balance -= PYTHON_WORK + self.columns.product_work * places.shape[0] * size
            if self.panel is self.columns:
                self.gram_balance = max(self.gram_balance, 0.0)
            elif self.gram_balance < -self.columns.product_work * size * size / 2:
                self.panel = self.columns
                self.gram_balance = 0.0
            else:
                self.panel.follow(slots, self.correlations.take(self.features, axis=1))

    cdef grow(self, Py_ssize_t size):
        cdef Py_ssize_t old = self.at.size
        cdef double[:, :, ::1] by_task = np.zeros((5, self.at.n_tasks, size))
        cdef Py_ssize_t[:, ::1] by_slot = np.arange(size, dtype=np.intp)[None].repeat(3, axis=0)
        if old:
            by_task.base[0, :, :old] = self.coef
            by_slot[0, :old] = self.feature_at
        self.coef = by_task.base[0]
        self.gradient = by_task[1]
        self.packed = by_task[2]
        self.trial = by_task[3]
        self.saved = by_task[4]
        self.feature_at = by_slot[0]
        self.every_slot = by_slot[1]
        self.support = by_slot[2]
        self.features = by_slot.base[0]
        self.terms = np.empty((size, 4))
        self.norms = np.empty(size)
        self.at.size = size
        self.at.coef = &by_task[0, 0, 0]
        self.at.terms = <Term*> &self.terms[0, 0]

    def try_start(self, coef, double alpha):
        """Start from these coefficients, unless they are worse than the present ones.

        A start from other data can be so far off that its rounding would swamp the answer.
        """
        self.set_alpha(alpha)
        self.restart()
        terms = self.terms.base
        np.asarray(self.trial)[:] = np.clip(coef, terms[:, 2], terms[:, 3])
        self.try_trial()

    cdef int match_gradient(
        self, const double* coef, const double* gradient, double* target
    ) except -1 nogil:
        """Move to these coefficients, and change the linear term so that this is the gradient.

        Only a panel of one task without a residual has such a term. `target` is the design's own
        `correlations`, whose features must be the slots.
        """
        cdef size_t n_bytes = 8 * self.at.size
        memcpy(self.at.coef, coef, n_bytes)
        self.restart()
        self.measure_gradient()
        for slot in range(self.at.size):
            target[slot] = gradient[slot] - self.gradient[0, slot] + self.panel.target[0, slot]
        memcpy(&self.panel.target[0, 0], target, n_bytes)
        if self.columns is not None:
            memcpy(&self.columns.target[0, 0], target, n_bytes)
        if self.panel is not self.columns:
            self.restart()
        memcpy(&self.gradient[0, 0], gradient, n_bytes)
        return 0

    cdef int forget_gram(self) except -1 nogil:
        """Go back to the columns, which are about to change."""
        if self.panel is not self.columns:
            with gil:
                self.panel = self.columns
        self.gram_balance = 0.0
        self.noise_level = NOISE
        return 0

    cdef double rounding(self) noexcept nogil:
        """Return the distance within which a stored column lies of the true one."""
        return 0.0 if self.columns is None else self.columns.rounding

    cdef void set_alpha(self, double alpha) noexcept nogil:
        cdef Term* terms = <Term*> &self.terms[0, 0]
        for slot in range(self.at.size):
            terms[slot] = scaled_term(&self.penalty.terms[self.feature_at[slot]], alpha)

    cdef void update_support(self) noexcept nogil:
        """Update the norms, the support and the noise."""
        cdef double* norms = &self.norms[0]
        cdef Py_ssize_t* support = &self.support[0]
        cdef Py_ssize_t count = 0
        cdef double total = 0.0, largest = 0.0
        self.penalty.measure(&self.at, norms)
        for slot in range(self.at.size):
            if norms[slot] > 0.0:
                support[count] = slot
                count += 1
                total += norms[slot]
                largest = max(largest, norms[slot])
        self.n_support = count
        self.largest = largest
        self.at.noise = self.noise_level * (1.0 + total)

    cdef Combination combination(self) noexcept nogil:
        """Return the non-zero coefficients. `update_support` must have been called."""
        cdef Py_ssize_t size = self.at.size, task, i
        cdef const Py_ssize_t* support = &self.support[0]
        cdef double* packed = &self.packed[0, 0]
        for task in range(self.at.n_tasks):
            for i in range(self.n_support):
                packed[task * size + i] = self.at.coef[task * size + support[i]]
        return Combination(support, lines(packed, size, self.at.n_tasks, self.n_support, NULL))

    cdef int restart(self) except -1 nogil:
        """Bring the panel in line with coefficients that were changed outside a sweep."""
        self.update_support()
        self.panel.restart(self.combination())
        self.residual_noise = INFINITY
        self.record_use(0, self.n_support / 2.0, 0)
        return spend(&self.meter, self.n_support * self.panel.write_work / 2)

    cdef int measure_gradient(self) except -1 nogil:
        self.panel.gradients(&self.every_slot[0], self.at.size, &self.gradient[0, 0], self.at.size)
        self.record_use(self.at.size, 0, 0)
        return spend(&self.meter, self.at.size * (self.panel.read_work + CALL_WORK / 2))

    cdef double objective(self) noexcept nogil:
        self.update_support()
        return self.objective_on_support()

    cdef double objective_on_support(self) noexcept nogil:
        cdef Combination combination
        if not self.panel.has_residual:
            combination = self.combination()
        cdef double total = self.panel.squared_residual(combination) / 2
        total -= self.penalty.group_discount(&self.at)
        for i in range(self.n_support):
            total += value_of(self.norms[self.support[i]], &self.at.terms[self.support[i]])
        return total

    cdef int try_trial(self) except -1 nogil:
        """Move to the trial, if that is no worse, and return whether it was."""
        cdef size_t n_bytes = 8 * self.at.size * self.at.n_tasks
        cdef double before = self.objective()
        cdef double rounding = self.at.noise * (1.0 if self.needs_columns else 1.0 + self.largest)
        memcpy(&self.saved[0, 0], self.at.coef, n_bytes)
        memcpy(self.at.coef, &self.trial[0, 0], n_bytes)
        self.restart()
        if self.objective_on_support() <= before + rounding:
            return True
        memcpy(self.at.coef, &self.saved[0, 0], n_bytes)
        self.restart()
        return False

    cdef int move_within_face(self, const double* point) except -1 nogil:
        """Move towards a point as far as the present face allows. The panel must be at that point.

        The panel is told of what the face held back. That takes less than a restart.
        """
        cdef Py_ssize_t size = self.at.size, n_tasks = self.at.n_tasks, slot, task
        cdef double* trial = &self.trial[0, 0]
        cdef double* change = self.at.scratch
        memcpy(trial, point, 8 * n_tasks * size)
        self.penalty.project_to_face(&self.at, trial)
        memcpy(self.at.coef, trial, 8 * n_tasks * size)
        cdef double* differences = &self.norms[0]
        memset(differences, 0, 8 * size)
        for task in range(n_tasks):
            for slot in range(size):
                differences[slot] += trial[task * size + slot] != point[task * size + slot]
        for slot in range(size):
            if differences[slot]:
                for task in range(n_tasks):
                    change[task] = trial[task * size + slot] - point[task * size + slot]
                self.panel.apply(slot, change)
                spend(&self.meter, self.panel.write_work)
        self.panel.settle()
        return 0

    cdef double sweep_work(self) noexcept nogil:
        return (
            self.at.size * (self.panel.read_work + CALL_WORK / 2)
            + self.n_support * self.panel.write_work
        )

    cdef double least_sweep_work(self) noexcept nogil:
        """Return the work of a sweep on whichever panel is the cheaper for it."""
        if self.columns is None:
            return self.sweep_work()
        cdef double reading = self.at.size * (self.columns.read_work + CALL_WORK / 2)
        return min(self.sweep_work(), reading + self.n_support * self.columns.write_work)

    cdef void record_use(self, double n_read, double n_written, double n_products) noexcept nogil:
        """Credit the Gram matrix with the work that it saved, or would have saved."""
        cdef double row_work = gram_row_work(self.at.size, self.at.n_tasks)
        if self.columns is not None:
            self.gram_balance += (
                n_read * self.columns.read_work
                + n_written * (self.columns.write_work - row_work)
                + n_products * self.columns.product_work
            )

    cdef int keep_to_columns(self) except -1 nogil:
        """Give up the Gram matrix for good, because it would lose the answer."""
        with gil:
            self.panel = self.columns
            self.needs_columns = True
        return self.restart()

    cdef int choose_panel(self) except -1 nogil:
        # A Gram matrix is bought only once it would have paid for itself, and given up once its
        # upkeep has cost as much again. So a wrong guess at most doubles the work.
        if self.columns is None or self.needs_columns:
            return 0
        cdef Py_ssize_t size = self.at.size
        cdef double price = PYTHON_WORK + self.columns.product_work * size * size / 2
        if self.panel is not self.columns and self.gram_balance < -price:
            with gil:
                self.panel = self.columns
                self.gram_balance = 0.0
            self.restart()
        elif self.panel is not self.columns:
            self.gram_balance = min(self.gram_balance, price)
        elif self.gram_balance >= price and size <= self.largest_gram:
            with gil:
                self.panel = GramPanel(
                    self.columns.gram(np.arange(size, dtype=np.intp)),
                    self.correlations.take(self.features, axis=1),
                    self.squared_target,
                    self.columns,
                )
            self.restart()
        return 0
