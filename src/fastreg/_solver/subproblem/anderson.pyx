"""Anderson extrapolation: a jump to where the last few sweeps were heading.

With U the moves of those sweeps, it mixes their ends by the weights c that sum to one and minimise
|U c|. The jump is kept if the objective falls. See Bertrand and Massias (2021).

The residual is linear in the coefficients, so the same mix of the sweeps' residuals follows a jump
without a pass over the columns. That makes one worthwhile after every sweep.
"""

from libc.string cimport memcpy, memset

from fastreg._native.dispatch cimport kernels, lines
from fastreg._native.products cimport add_mixes, write_dots
from fastreg._native.runtime cimport CALL_WORK, spend

import numpy as np

cdef double DAMPING = 1e-10  # The diagonal of the small system is raised by this share.


cdef class AndersonExtrapolation:
    """Sweep number i since `reset` is remembered in row i % DEPTH."""

    def __init__(self, working):
        self.working = working
        self.ends = np.empty((0, 0))
        self.states = np.empty((0, 0))

    cdef void reset(self) noexcept nogil:
        self.count = 0

    cdef reserve(self, Py_ssize_t length, Py_ssize_t n_state):
        self.ends, self.moves = np.empty((2, DEPTH, 2 * length))
        self.states = np.empty((DEPTH, max(n_state, self.states.shape[1])))
        self.count = 0

    cdef int before_sweep(self) except -1 nogil:
        cdef Py_ssize_t length = self.working.at.n_tasks * self.working.at.size
        cdef Py_ssize_t n_state = self.working.at.n_tasks * self.working.panel.state.shape[1]
        if length > self.ends.shape[1] or n_state > self.states.shape[1]:
            with gil:
                self.reserve(length, n_state)
        if self.state != &self.working.panel.state[0, 0]:
            self.state = &self.working.panel.state[0, 0]
            self.count = 0
        memcpy(&self.moves[self.count % DEPTH, 0], self.working.at.coef, 8 * length)
        return 0

    cdef int after_sweep(self) except -1 nogil:
        cdef Py_ssize_t length = self.working.at.n_tasks * self.working.at.size
        cdef Py_ssize_t n_state = self.working.at.n_tasks * self.working.panel.state.shape[1]
        cdef Py_ssize_t row = self.count % DEPTH, i
        self.count += 1
        cdef Py_ssize_t depth = min(self.count, <Py_ssize_t> DEPTH)
        memcpy(&self.ends[row, 0], self.working.at.coef, 8 * length)
        memcpy(&self.states[row, 0], self.state, 8 * n_state)
        kernels.axpy(length, -1.0, self.working.at.coef, &self.moves[row, 0])
        write_dots(
            lines(&self.moves[0, 0], self.moves.shape[1], depth, length, NULL),
            lines(&self.moves[row, 0], 0, 1, length, NULL), &self.products[row][0], 0,
        )
        for i in range(depth):
            self.products[i][row] = self.products[row][i]
        return 0

    cdef int jump(self) except -1 nogil:
        """Extrapolate from the end of the last sweep. Return whether the jump was kept."""
        cdef Py_ssize_t length = self.working.at.n_tasks * self.working.at.size
        cdef Py_ssize_t n_state = self.working.at.n_tasks * self.working.panel.state.shape[1]
        cdef Py_ssize_t depth = min(self.count, <Py_ssize_t> DEPTH), last = (self.count - 1) % DEPTH
        cdef double weights[DEPTH]
        if depth < 2 or not shortest_mix(self.products, depth, weights):
            return False
        cdef double* coef = self.working.at.coef
        cdef double* mixed = &self.working.saved[0, 0]
        cdef double* state = <double*> self.state
        cdef double before = self.working.objective_on_support()
        memset(mixed, 0, 8 * length)
        add_mixes(
            lines(&self.ends[0, 0], self.ends.shape[1], depth, length, NULL),
            lines(weights, 0, 1, depth, NULL), 1.0, mixed, 0,
        )
        memset(state, 0, 8 * n_state)
        add_mixes(
            lines(&self.states[0, 0], self.states.shape[1], depth, n_state, NULL),
            lines(weights, 0, 1, depth, NULL), 1.0, state, 0,
        )
        self.working.move_within_face(mixed)
        spend(&self.working.meter, (2 * depth + 10) * length + depth * n_state + 10 * CALL_WORK)
        if self.working.objective() <= before + self.working.at.noise:
            self.n_jumps += 1
            return True
        memcpy(coef, &self.ends[last, 0], 8 * length)
        memcpy(state, &self.states[last, 0], 8 * n_state)
        self.working.update_support()
        return False


cdef bint shortest_mix(
    double products[DEPTH][DEPTH], Py_ssize_t depth, double* weights
) noexcept nogil:
    """Find the weights, summing to one, that make the mix of the moves shortest."""
    cdef double gram[DEPTH][DEPTH]
    cdef double ratio, total = 0.0
    cdef Py_ssize_t i, j, k
    memcpy(gram, products, sizeof(gram))
    for i in range(depth):
        gram[i][i] *= 1.0 + DAMPING
        weights[i] = 1.0
    for i in range(depth):
        if not gram[i][i] > 0.0:
            return False
        for j in range(depth):
            if j != i:
                ratio = gram[j][i] / gram[i][i]
                weights[j] -= ratio * weights[i]
                for k in range(depth):
                    gram[j][k] -= ratio * gram[i][k]
    for i in range(depth):
        weights[i] /= gram[i][i]
        total += weights[i]
    for i in range(depth):
        weights[i] /= total
    return total > 0.0
