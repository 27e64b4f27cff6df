from fastreg._cd cimport Coordinates
from fastreg._penalty.penalty cimport Penalty
from fastreg._solver.working_set cimport WorkingSet


cdef extern from *:
    # At a small alpha the whole objective can be below tol times the null one, so the gap is held
    # to this many times tol of the objective too.
    const double OBJECTIVE_SHARE "20.0"


cdef struct Certificate:
    double gap
    double objective
    double violation  # The largest step that one coordinate would take, in units of the gradient.
    Py_ssize_t n_entering  # The number of coordinates that would leave zero or a bound.


cdef struct PenaltySums:  # What the penalty adds to a certificate, summed over the slots.
    double violation
    Py_ssize_t n_entering
    double shrink  # The s that makes the dual point feasible.
    double l1_total  # The sum of h(w).
    double alignment  # The sum of v w, over the features that have an L1 term.
    double without_l1  # The gap of the features that have none.


cdef inline PenaltySums empty_sums() noexcept nogil:
    return PenaltySums(0.0, 0, 1.0, 0.0, 0.0, 0.0)


cdef void add_penalty_sums(
    Penalty penalty, Coordinates* at, const double* gradient, const double* norms,
    PenaltySums* sums, Py_ssize_t* entering,
) noexcept nogil
cdef double duality_gap(PenaltySums* sums, double smooth_part, double conjugates) noexcept nogil
cdef double gap_by_rounding(WorkingSet working, double objective) noexcept nogil
cdef int certify(WorkingSet working, Certificate* out, Py_ssize_t* entering) except -1 nogil
