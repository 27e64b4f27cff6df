from fastreg._cd cimport Coordinates, Term
from fastreg._penalty.penalty cimport Penalty


cdef struct PenaltyCheck:
    double violation  # The largest violation of the KKT conditions.
    double shrink  # The s that makes the dual point feasible.
    double gap  # The duality gap, without the loss's part.


cdef class SlotPenalty:
    cdef readonly Penalty penalty
    cdef readonly object table  # The penalty's terms and bounds, for each slot.
    cdef const Term* given  # These are the rows of the table.
    cdef Py_ssize_t n_classes
    cdef bint has_unpenalised
    cdef double[::1] memory
    cdef double* norms
    cdef Coordinates at

    cdef double value(self, const double* coef, double alpha) noexcept nogil
    cdef PenaltyCheck check(
        self, const double* coef, const double* gradient, double alpha, double curvature,
        double noise,
    ) noexcept nogil
    cdef void clip_to_bounds(self, double* coef) noexcept nogil
    cdef void set_terms(self, double alpha, double curvature) noexcept nogil
    cdef void load(self, const double* coef, double curvature) noexcept nogil
