"""The Newton steps that are written in NumPy, as strategies on a working set."""

from libc.math cimport INFINITY

from fastreg._design.panels.panel cimport Combination
from fastreg._native.dispatch cimport lines
from fastreg._native.runtime cimport PRODUCT_WORK, spend
from fastreg._solver.newton.step cimport NewtonStep, is_wide

import numpy as np

from fastreg._linalg.conditioning import is_barely_spanning, is_nearly_singular
from fastreg._native import cost
from fastreg._solver.newton.active_set import NOISE, ActiveSet
from fastreg._solver.newton.blocks import block_step
from fastreg._solver.newton.group import group_step
from fastreg._solver.newton.interior_point import interior_point
from fastreg._solver.newton.semismooth import SemismoothNewton
from fastreg._solver.newton.support import GramHessian, Support, PenaltyTerms, WoodburyHessian
from fastreg._penalty.penalty import Penalty, are_free

cdef double NUMPY_STEP_WORK = cost.NUMPY_STEP_WORK
cdef double ORTHOGONAL_SOLVES = 4.0  # An orthogonal step usually takes this many solves.
# A semismooth step is taken to need this many, until some have been counted.
cdef double SEMISMOOTH_SOLVES = 12.0
# Each of those takes about this many iterations of conjugate gradients.
cdef double ITERATIONS = 25.0
cdef double MOST_OVERRUN = 5.0  # A semismooth step stops at this many times its expected work.
cdef double PRODUCT_CALLS = 4e5  # The work of the NumPy calls around one product.


cdef class DenseStep(NewtonStep):
    cdef double most_entries, most_features

    def __cinit__(self):
        self.most_entries = cost.LARGEST_STEP_MATRIX
        self.most_features = cost.LARGEST_DENSE_STEP


cdef class SemismoothStep(DenseStep):
    """A step by `SemismoothNewton`, to which it also supplies the `GramProducts`."""

    cdef object method, correlations
    cdef double work_ratio  # The work of the last step, divided by its forecast.
    cdef double deadline  # The total work at which the present step is to stop.

    def __init__(self, working):
        self.working = working
        self.work_ratio = 1.0

    cdef double product_work(self, double size) noexcept nogil:
        cdef double elementwise = 20 * self.working.at.n_tasks
        return PRODUCT_CALLS + size * (
            self.working.panel.read_work + self.working.panel.write_work + elementwise
        )

    cdef double factor_work(self, double size) noexcept nogil:
        cdef double order = size if self.working.columns is None else self.working.columns.n_samples
        if size <= min(order, self.most_features):
            return size ** 2 * (30 + self.working.panel.product_work / 2 + PRODUCT_WORK * size / 6)
        if order <= self.most_features and order * size <= self.most_entries:
            return order * (size * (30 + PRODUCT_WORK * order / 2) + PRODUCT_WORK * order ** 2 / 6)
        return INFINITY

    cdef double forecast(self) noexcept nogil:
        cdef double size = self.working.n_support, product = self.product_work(size)
        cdef double solve = min(ITERATIONS * product, self.factor_work(size) + 2 * product)
        return SEMISMOOTH_SOLVES * (solve + 4 * self.product_work(self.working.at.size))

    cdef double work(self) noexcept nogil:
        return self.work_ratio * self.forecast()

    cdef int take(self, double accuracy) except -1 nogil:
        cdef double forecast = self.forecast(), started = self.working.meter.total
        self.deadline = started + MOST_OVERRUN * max(self.work(), forecast)
        self.working.measure_gradient()
        with gil:
            working = self.working
            table = self.working.terms.base
            self.correlations = working.correlations.take(working.features, axis=1)
            self.method = self.method or SemismoothNewton()
            floor = np.where(table[:, 0] > 0, table[:, 0], 1e-3 * working.largest)
            try:
                coef, has_arrived = self.method.minimise(
                    self, table, working.coef, np.array(working.gradient),
                    accuracy * floor + working.at.noise,
                )
            except np.linalg.LinAlgError:  # Sweeps will move on to a better conditioned point.
                coef = working.coef
                has_arrived = False
            np.asarray(working.trial)[:] = coef
            working.restart()
            self.work_ratio = (working.meter.total - started) / forecast * (1 if has_arrived else 2)
            return working.try_trial() and has_arrived

    def times(self, const Py_ssize_t[::1] slots, vectors, const Py_ssize_t[::1] out_slots):
        """Multiply by Z'Z.

        The product is read off the change in the gradient, which any panel can give.
        """
        length = np.linalg.norm(vectors)
        cdef double[:, ::1] out = np.zeros((len(vectors), len(out_slots)))
        if not length:
            return out.base
        cdef const double[:, ::1] values = np.divide(vectors, length, order="C")
        cdef Py_ssize_t count = slots.shape[0], n_out = out_slots.shape[0]
        with nogil:
            self.working.panel.restart(
                Combination(&slots[0], lines(&values[0, 0], count, values.shape[0], count, NULL))
            )
            self.working.panel.gradients(&out_slots[0], n_out, &out[0, 0], n_out)
            spend(&self.working.meter, self.product_work((count + n_out) / 2.0))
        return (self.correlations.take(out_slots, axis=1) - out.base) * length

    def factor(self, slots, diagonal):
        spend(&self.working.meter, self.factor_work(len(slots)))
        columns = self.working.columns
        if columns is not None and len(slots) > columns.n_samples:
            return WoodburyHessian(columns.to_array(slots)).factor(diagonal)
        return GramHessian(self.working.panel.gram(slots)).factor(diagonal + 1e-13)

    def is_over_budget(self):
        return self.working.meter.total > self.deadline

    def iterations_per_factor(self, double size):
        return self.factor_work(size) / self.product_work(size)


cdef class GroupStep(DenseStep):
    cdef double work(self) noexcept nogil:
        cdef double k = self.working.n_support
        if k > self.most_features:
            return INFINITY
        cdef double n = self.working.columns.n_samples if is_wide(self.working) else k
        cdef double gathering = 0.0 if is_wide(self.working) else self.working.panel.product_work
        cdef double solving = n * k * (30 + PRODUCT_WORK * (n + 8 * self.working.at.n_tasks))
        return NUMPY_STEP_WORK + solving + k * k * (150 + 2 * PRODUCT_WORK * (n + k) + gathering)

    cdef int take(self, double accuracy) except -1 nogil:
        spend(&self.working.meter, self.work())
        self.working.measure_gradient()
        with gil:
            working = self.working
            slots = np.flatnonzero(are_free(working.coef, working.terms))
            if not len(slots):
                return True
            trial = np.asarray(working.trial)
            terms = PenaltyTerms(*working.terms.base[slots].T)
            trial[:] = working.coef
            gradient = np.asarray(working.gradient)[:, slots]
            support = Support(self.hessian(slots), terms, trial[:, slots], gradient)
            try:
                trial[:, slots], has_arrived = self.minimise(support, slots)
            except np.linalg.LinAlgError:  # Sweeps will move on to a better conditioned point.
                return False
            return working.try_trial() and has_arrived

    def minimise(self, support, slots):
        return group_step(support)

    def hessian(self, slots):
        if is_wide(self.working):
            return WoodburyHessian(self.working.columns.to_array(slots))
        self.working.record_use(0, 0, len(slots) ** 2 / 2)
        return GramHessian(self.working.panel.gram(slots))


cdef class BlockStep(GroupStep):
    cdef double work(self) noexcept nogil:
        cdef double k = self.working.n_support
        cdef double m = min(self.working.penalty.count_norms(&self.working.at), 2 * k)
        cdef double n = self.working.columns.n_samples if is_wide(self.working) else k
        if max(n, m / 2) > self.most_features or max(n, m) * k > self.most_entries:
            return INFINITY
        cdef double gathering = 0.0 if is_wide(self.working) else self.working.panel.product_work
        cdef double solving = n * k * (150 + gathering + PRODUCT_WORK * (2 * n + 4 * m))
        return NUMPY_STEP_WORK + solving + m * m * (150 + PRODUCT_WORK * (k + m))

    def minimise(self, support, slots):
        penalty = <object> self.working.penalty
        return block_step(support, penalty.labels[slots], penalty.shares[slots])


cdef class OrthogonalStep(DenseStep):
    """A step by orthogonal factors, which never forms Z'Z.

    No gradient can show that a fit is poor along a direction that the columns barely span and no
    penalty holds. Powers of a calendar year are the usual case.
    """

    def is_needed(self):
        columns = self.working.columns
        table = self.working.terms.base
        slots = Penalty(table).negligibly_penalised(1.0)
        n_samples = columns.n_samples
        most = self.most_entries / n_samples if self.working.at.n_tasks == 1 else self.most_features
        if not 1 < min(len(slots), n_samples) <= cost.LARGEST_ORTHOGONAL_STEP or len(table) > most:
            return False
        if len(slots) >= n_samples:  # Any fit interpolates, so only a penalty can matter.
            return table[slots, 0].max() > NOISE ** 2
        if not is_nearly_singular(columns.gram(slots)):
            return False
        return is_barely_spanning(columns.to_array(slots))

    cdef double work(self) noexcept nogil:
        return ORTHOGONAL_SOLVES * NUMPY_STEP_WORK

    cdef int take(self, double accuracy) except -1 nogil:
        cdef double n = self.working.columns.n_samples, k = self.working.at.size
        spend(&self.working.meter, self.work() + 50 * n * k * min(n, k) * PRODUCT_WORK)
        self.working.restart()
        with gil:
            working = self.working
            panel = self.working.columns
            state = np.asarray(panel.state)[:, :panel.n_samples]
            columns = panel.to_array(working.every_slot)
            terms = PenaltyTerms(*working.terms.base.T)
            if len(state) == 1:
                coef = working.coef.copy()
                residual = state.copy()
                has_arrived = ActiveSet(columns, terms, coef[0], residual[0]).minimise()
            else:
                target = np.asarray(panel.target)[:, :panel.n_samples]
                coef, residual, has_arrived = interior_point(columns, terms, target)
            np.asarray(working.trial)[:] = coef
            if not working.try_trial():
                return has_arrived  # The start was as good, to within rounding.
            state[:] = residual
            working.residual_noise = NOISE * np.linalg.norm(residual)
            return has_arrived
