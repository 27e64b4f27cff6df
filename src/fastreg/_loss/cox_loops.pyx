"""The partial likelihood for compiled solvers. `cox.py` has the formula.

Sums over risk sets run down the graph of `_design/risk_sets.py`, and sums over a row's time at risk
run up it. Each node's risks are relative to the largest that reaches it, so none overflows, and no
risk set underflows.
"""

from libc.math cimport INFINITY, exp, log, log1p
from libc.string cimport memset

from fastreg._loss.loops cimport LossLoops
from fastreg._native.dispatch cimport kernels

import numpy as np

cdef double NO_ROWS = -1e300  # This is the largest predictor of a node that no row reaches.

cdef enum:  # These are the rows of a table that has a place for each time.
    HAZARD = 0
    DISCOUNT = 1  # The part of the hazard to which the rows that fail then are not exposed.
    SQUARES = 2  # From here come the sums of f^0, f^1 and f^2 over the squared denominators.
    N_SUMS = 5


cdef class RiskGraph:
    """Sums along the graph, at the relative risks of some predictors."""

    cdef const Py_ssize_t[::1] rows, nodes, parents, children, event_rows, event_times
    cdef const double[::1] weights
    cdef Py_ssize_t n_times, first_edge, first_event
    # The relative risk of each attachment, then of each edge, and then of each event at its time.
    cdef double[::1] risks, log_risks
    # For each node: its largest predictor, and a sum. For each time: the sum of those that fail.
    cdef double[::1] largest, sums, tied

    def __init__(self, risk_sets, weights):
        n_nodes, self.rows, self.nodes, self.parents, self.children = risk_sets.graph
        self.event_rows = risk_sets.event_rows
        self.event_times = risk_sets.event_times
        self.weights = weights
        self.n_times = len(risk_sets.times)
        self.first_edge = len(self.rows)
        self.first_event = self.first_edge + len(self.parents)
        self.risks, self.log_risks = np.empty((2, self.first_event + len(self.event_rows) + 1))
        self.largest, self.sums, self.tied = np.zeros((3, n_nodes + 1))

    cdef double move_to(self, const double* predictors) noexcept nogil:
        """Take these predictors, and return the weighted sum of the events' log risks."""
        cdef double* largest = &self.largest[0]
        cdef double* logs = &self.log_risks[0]
        cdef double total = 0.0
        cdef Py_ssize_t i, node
        for node in range(self.largest.shape[0]):
            largest[node] = NO_ROWS
        for i in range(self.rows.shape[0]):
            logs[i] = predictors[self.rows[i]]
            largest[self.nodes[i]] = max(largest[self.nodes[i]], logs[i])
        for i in range(self.parents.shape[0]):
            node = self.children[i]
            largest[node] = max(largest[node], largest[self.parents[i]])
        for i in range(self.rows.shape[0]):
            logs[i] -= largest[self.nodes[i]]
        for i in range(self.parents.shape[0]):
            logs[self.first_edge + i] = largest[self.parents[i]] - largest[self.children[i]]
        logs += self.first_event
        for i in range(self.event_rows.shape[0]):
            logs[i] = predictors[self.event_rows[i]] - largest[self.event_times[i]]
            total += self.weights[self.event_rows[i]] * logs[i]
        kernels.exponentials(self.risks.shape[0] - 1, &self.log_risks[0], 1.0, &self.risks[0])
        return total

    cdef void sum_down(self, const double* weighted) noexcept nogil:
        """Write `sums` and `tied` at each time, of the rows' risks times these values."""
        cdef double* sums = <double*> memset(&self.sums[0], 0, 8 * self.sums.shape[0])
        cdef double* tied = <double*> memset(&self.tied[0], 0, 8 * self.n_times)
        cdef const double* risks = &self.risks[0]
        cdef Py_ssize_t i
        for i in range(self.rows.shape[0]):
            sums[self.nodes[i]] += risks[i] * weighted[self.rows[i]]
        for i in range(self.parents.shape[0]):
            sums[self.children[i]] += risks[self.first_edge + i] * sums[self.parents[i]]
        for i in range(self.event_rows.shape[0]):
            tied[self.event_times[i]] += risks[self.first_event + i] * weighted[self.event_rows[i]]

    cdef void sum_up(self, double* out) noexcept nogil:
        """Write each row's risk times the `sums` of its times, less the `tied` of its event."""
        cdef double* sums = &self.sums[0]
        cdef const double* risks = &self.risks[0]
        cdef Py_ssize_t i
        memset(sums + self.n_times, 0, 8 * (self.sums.shape[0] - self.n_times))
        memset(out, 0, 8 * self.weights.shape[0])
        for i in range(self.parents.shape[0] - 1, -1, -1):
            sums[self.parents[i]] += risks[self.first_edge + i] * sums[self.children[i]]
        for i in range(self.rows.shape[0]):
            out[self.rows[i]] += risks[i] * sums[self.nodes[i]]
        for i in range(self.event_rows.shape[0]):
            out[self.event_rows[i]] -= risks[self.first_event + i] * self.tied[self.event_times[i]]


cdef class CoxLoops(LossLoops):
    """The partial likelihood, which is evaluated on all the rows at once.

    Its curvatures are the rows' expected numbers of events. The methods for Python describe the
    predictors of the latest `evaluate`.
    """

    cdef RiskGraph graph
    cdef const Py_ssize_t[::1] strata, n_tied
    cdef const double[::1] event, tied_weights
    cdef Py_ssize_t n_times
    cdef bint is_efron
    cdef readonly double saturated
    cdef double[:, ::1] by_time

    def __init__(self, risk_sets, weights, bint is_efron):
        super().__init__(weights)
        self.graph = RiskGraph(risk_sets, weights)
        self.strata = risk_sets.strata
        self.event = np.bincount(risk_sets.event_rows, minlength=self.n_rows).astype(float)
        self.n_times = len(risk_sets.times)
        self.is_efron = is_efron
        at = risk_sets.event_times
        self.n_tied = np.bincount(at, minlength=self.n_times + 1)
        self.tied_weights = np.bincount(at, weights[risk_sets.event_rows], self.n_times + 1) * 1.0
        self.by_time = np.zeros((N_SUMS, self.n_times + 1))
        self.saturated = self.write_hazards(&self.tied_weights[0], &self.tied_weights[0])

    def log_cumulative_hazards(self):
        """Return the log cumulative hazard at each time, of a row whose predictor is zero."""
        cdef double[::1] out = np.empty(self.n_times)
        cdef double larger, smaller
        for k in range(self.n_times):
            out[k] = log(self.by_time[HAZARD, k]) - self.graph.largest[k]
            if k and self.strata[k] == self.strata[k - 1]:
                larger = max(out[k], out[k - 1])
                smaller = min(out[k], out[k - 1])
                out[k] = larger + log1p(exp(smaller - larger))
        return out.base

    def write_expected(self, Py_ssize_t start, Py_ssize_t stop, double[::1] out):
        """Write each row's expected number of events within this span of the times."""
        with nogil:
            self.sum_hazards(start, stop, &out[0])

    def hessian_times(self, const double[::1] expected, const double[:, ::1] changes):
        """Return what each of these changes of the predictors takes off the residuals."""
        cdef double[:, ::1] out = np.empty((changes.shape[0], changes.shape[1]))
        cdef Py_ssize_t i
        with nogil:
            for i in range(changes.shape[0]):
                self.multiply(&expected[0], &changes[i, 0], &out[i, 0])
        return out.base

    def score_residuals(self, const double[::1] expected, const double[:, ::1] changes):
        """Return each event's change less the mean of its risk set, less `hessian_times`."""
        cdef double[:, ::1] out = np.empty((changes.shape[0], changes.shape[1]))
        cdef double[::1] means = np.empty(self.n_times + 1)
        cdef Py_ssize_t i, k, row
        with nogil:
            for i in range(changes.shape[0]):
                self.sum_changes(&changes[i, 0], &out[i, 0])
                for k in range(self.n_times):
                    means[k] = self.by_time[HAZARD, k] * self.graph.sums[k]
                    means[k] -= self.by_time[DISCOUNT, k] * self.graph.tied[k]
                    means[k] /= self.tied_weights[k]
                self.multiply(&expected[0], &changes[i, 0], &out[i, 0])
                for row in range(self.n_rows):
                    out[i, row] = -out[i, row]
                for k in range(self.graph.event_rows.shape[0]):
                    row = self.graph.event_rows[k]
                    out[i, row] += changes[i, row] - means[self.graph.event_times[k]]
        return out.base

    cdef double evaluate(
        self, Py_ssize_t start, Py_ssize_t count, const double* predictors, double* residuals,
        double* curvatures,
    ) except? -1 nogil:
        cdef double loss = -self.graph.move_to(predictors) - self.saturated
        cdef Py_ssize_t i
        self.graph.sum_down(&self.weights[0])
        loss += self.write_hazards(&self.graph.sums[0], &self.graph.tied[0])
        self.sum_hazards(0, self.n_times, curvatures)
        for i in range(count):
            residuals[i] = self.event[i] - curvatures[i]
        return max(loss, 0.0) if loss < INFINITY else INFINITY

    cdef double write_hazards(self, const double* at_risk, const double* tied) noexcept nogil:
        """Fill in `by_time` from the sums of the risks. Return the denominators' loss."""
        cdef double loss = 0.0, weight, share, denominator, step
        cdef Py_ssize_t k, n_steps, tie, row
        for k in range(self.n_times):
            for row in range(N_SUMS):
                self.by_time[row, k] = 0.0
            n_steps = self.n_tied[k] if self.is_efron else 1
            weight = self.tied_weights[k] / n_steps
            for tie in range(n_steps):
                share = <double> tie / n_steps
                denominator = at_risk[k] - share * tied[k]
                loss += weight * log(denominator)
                step = weight / denominator
                self.by_time[HAZARD, k] += step
                self.by_time[DISCOUNT, k] += step * share
                step /= denominator
                self.by_time[SQUARES, k] += step
                self.by_time[SQUARES + 1, k] += step * share
                self.by_time[SQUARES + 2, k] += step * share * share
        return loss

    cdef void sum_hazards(self, Py_ssize_t start, Py_ssize_t stop, double* out) noexcept nogil:
        cdef Py_ssize_t k
        memset(&self.graph.sums[0], 0, 8 * self.n_times)
        memset(&self.graph.tied[0], 0, 8 * self.n_times)
        for k in range(start, stop):
            self.graph.sums[k] = self.by_time[HAZARD, k]
            self.graph.tied[k] = self.by_time[DISCOUNT, k]
        self.graph.sum_up(out)

    cdef void sum_changes(self, const double* change, double* scratch) noexcept nogil:
        """Leave in the graph each time's weighted sums of the risks times this change."""
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            scratch[i] = self.weights[i] * change[i]
        self.graph.sum_down(scratch)

    cdef void multiply(
        self, const double* expected, const double* change, double* out
    ) noexcept nogil:
        cdef double* at_risk = &self.graph.sums[0]
        cdef double* tied = &self.graph.tied[0]
        cdef double of_all, of_tied
        cdef Py_ssize_t i, k
        self.sum_changes(change, out)
        for k in range(self.n_times):  # They become the changes of hazard and of discount.
            of_all = at_risk[k]
            of_tied = tied[k]
            at_risk[k] = self.by_time[SQUARES, k] * of_all - self.by_time[SQUARES + 1, k] * of_tied
            tied[k] = self.by_time[SQUARES + 1, k] * of_all - self.by_time[SQUARES + 2, k] * of_tied
        self.graph.sum_up(out)
        for i in range(self.n_rows):
            out[i] = expected[i] * change[i] - out[i]
