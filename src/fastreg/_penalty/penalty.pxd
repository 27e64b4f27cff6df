from fastreg._cd cimport Coordinates, Movement, Term, UpdateRule
from fastreg._design.panels.panel cimport Panel
from fastreg._native.dispatch cimport Lines
from fastreg._native.runtime cimport Meter


cdef extern from *:
    const double PROHIBITIVE "1e150"  # No gradient outweighs this term, and it does not overflow.


cdef struct SlotOptimality:  # The optimality of one slot, with v = z'R - l2 w.
    double violation  # The KKT violation: the step that it would take, in units of the gradient.
    double dual_norm  # This is |v|, or 0 where a bound holds the coefficient against it.
    double alignment  # The product of v and w.
    bint is_resting  # Whether the coefficient is at zero or at a bound.


cdef class Penalty:
    cdef readonly object table
    cdef const Term* terms
    cdef Py_ssize_t size
    cdef UpdateRule update
    cdef readonly bint is_grouped  # Whether a feature's penalty depends on other features.

    cdef Penalty for_working_set(self)
    cdef follow(self, slots, features)
    cdef int sweep_slots(
        self, Panel panel, Coordinates at, const Py_ssize_t* order, Py_ssize_t count,
        Movement* movement, Meter* meter,
    ) except -1 nogil
    cdef double group_discount(self, Coordinates* at) noexcept nogil
    cdef Py_ssize_t largest_group(self) noexcept nogil
    cdef Py_ssize_t count_norms(self, Coordinates* at) noexcept nogil
    cdef void examine(self, Coordinates* at, const double* gradient) noexcept nogil
    cdef void measure(self, Coordinates* at, double* norms) noexcept nogil
    cdef void write_ridges(self, Coordinates* at, const double* norms, double* out) noexcept nogil
    cdef const double* dual_norms(
        self, Lines gradients, Py_ssize_t first, double* out
    ) noexcept nogil
    cdef SlotOptimality optimality(
        self, Coordinates* at, const double* gradient, Py_ssize_t slot
    ) noexcept nogil
    cdef double conjugates(
        self, Coordinates* at, const double* gradient, double shrink
    ) noexcept nogil
    cdef void project_to_face(self, Coordinates* at, double* trial) noexcept nogil


cdef class ElasticNetPenalty(Penalty):
    pass


cdef inline Term scaled_term(const Term* weight, double alpha) noexcept nogil:
    cdef bint is_excluded = weight.lower == 0.0 == weight.upper  # Rows of tasks read no bounds.
    return Term(
        PROHIBITIVE if is_excluded else min(alpha * weight.l1, PROHIBITIVE),
        min(alpha * weight.l2, PROHIBITIVE), weight.lower, weight.upper,
    )


cdef inline double value_of(double norm, const Term* term) noexcept nogil:
    return norm * (term.l1 + term.l2 * norm / 2)


cdef inline Term face_of(double coef, const Term* term) noexcept nogil:
    """Return the term, with its bounds narrowed to where it is smooth around this coefficient."""
    cdef Term face = term[0]
    if term.l1 > 0.0:
        if coef >= 0.0:
            face.lower = max(face.lower, 0.0)
        if coef <= 0.0:
            face.upper = min(face.upper, 0.0)
    return face


cdef inline bint is_free(double coef, const Term* term) noexcept nogil:
    """Whether a coefficient, or the norm of a row, may move both ways without a kink."""
    cdef Term face = face_of(coef, term)
    return face.lower < coef < face.upper


cdef inline bint is_always_active(const Term* term) noexcept nogil:
    """Whether a feature has no reason to be zero, and so is always in the working set."""
    return term.lower > 0.0 or term.upper < 0.0 or (term.l1 == 0.0 and term.lower < term.upper)


cdef inline bint is_negligible(const Term* term, double alpha) noexcept nogil:
    """Whether the penalty is too near rounding to hold a coefficient in place."""
    return alpha * max(term.l1, term.l2) <= 1e-9 and term.lower < term.upper


cdef class ClasswisePenalty(ElasticNetPenalty):
    cdef bint has_bounds
