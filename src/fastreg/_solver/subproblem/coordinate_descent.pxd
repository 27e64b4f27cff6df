from libc.stdint cimport uint64_t

from fastreg._cd cimport Movement
from fastreg._solver.batch cimport Batch
from fastreg._solver.newton.choice cimport CheapestStep
from fastreg._solver.subproblem.anderson cimport AndersonExtrapolation
from fastreg._solver.subproblem.certificate cimport Certificate
from fastreg._solver.subproblem.method_choice cimport MethodChoice
from fastreg._solver.subproblem.reweighting cimport RidgeCorrection
from fastreg._solver.subproblem.warm_start cimport WarmStart
from fastreg._solver.working_set cimport WorkingSet


cdef class CoordinateDescent:
    cdef WorkingSet working
    cdef CheapestStep step
    cdef AndersonExtrapolation extrapolation
    cdef RidgeCorrection correction
    cdef MethodChoice choice
    cdef WarmStart warm_start
    cdef Certificate certificate
    cdef Py_ssize_t[::1] order, entering
    cdef double tol, polish_work, dear_step
    # Unless it is 0, this is the violation at which to stop, in place of the usual rule.
    cdef double goal
    cdef double credit  # The work spent on sweeps since the last exact step.
    cdef uint64_t random_state
    # Whether the last move was an exact step that reached the minimum on its support.
    cdef bint is_exact
    cdef bint is_slow  # Whether sweeps alone would take too long.
    cdef Py_ssize_t n_polishes, total_sweeps
    cdef Py_ssize_t n_sweeps, next_review  # Both count the sweeps at this alpha.
    cdef Py_ssize_t* sweeps_left
    cdef double reviewed_distance
    cdef double certify_below  # The certificate may hold once a sweep moves less than this.
    cdef double last_movement
    cdef bint has_jumped  # Whether it has extrapolated since the residual was last computed afresh.
    cdef bint has_stepped  # Whether it has taken a Newton step at this alpha.
    # A ridge correction follows each sweep of this many more alphas, counting the present one.
    cdef Py_ssize_t n_corrected
    cdef bint may_round  # The columns go to float32 at most once.

    cdef round_if_large(self, Py_ssize_t size)
    cdef int restore_if_coarse(self) except -1 nogil
    cdef double allowed_gap(self, double objective) noexcept nogil
    cdef int reduce_violation(
        self, double share, double least_l1, Py_ssize_t max_sweeps
    ) except -1 nogil
    cdef int forget_columns(self) except -1 nogil
    cdef int solve_one(
        self, Batch batch, Py_ssize_t i, double rough_change, double rough_work
    ) except -1 nogil
    cdef bint is_stepping(self) noexcept nogil
    cdef void compare_methods(self, double work) noexcept nogil
    cdef int begin(self, Batch batch, Py_ssize_t i) except -1 nogil
    cdef int descend(self, double rough_change, double rough_work) except -1 nogil
    cdef int reset(self) except -1 nogil
    cdef int is_finished(self, bint may_move) except -1 nogil
    cdef int accelerate(self, Movement movement, bint is_follow_up) except -1 nogil
    cdef int sweep_once(self, Movement* movement, bint is_remembered) except -1 nogil
    cdef int take_step(self) except -1 nogil
    cdef double converged_move(self) noexcept nogil
    cdef double distance(self) noexcept nogil
    cdef bint needs_exact_step(self) noexcept nogil
    cdef int polish_by_sweeps(self) except -1 nogil
    cdef bint step_pays(self, bint is_follow_up) noexcept nogil
    cdef void review(self) noexcept nogil
    cdef bint correction_pays(self, double n_sweeps) noexcept nogil
    cdef void shuffle(self) noexcept nogil
