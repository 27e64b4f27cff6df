from libc.math cimport copysign, fabs

from fastreg._design.panels.panel cimport Panel
from fastreg._native.runtime cimport Meter


cdef struct Term:  # One feature's penalty: l1 |w| + l2 w^2 / 2, for lower <= w <= upper.
    double l1, l2, lower, upper


# Minimises along one slot, and returns the size of the change in the units of the gradient.
ctypedef double (*UpdateRule)(Panel panel, Coordinates* at, Py_ssize_t slot) noexcept nogil


cdef struct Coordinates:
    UpdateRule update
    Py_ssize_t size, n_tasks
    double* coef  # (n_tasks, size)
    const Term* terms
    double* scratch  # This has room for n_tasks values.
    double noise  # The rounding error to expect in a gradient.


cdef struct Movement:
    double largest  # The largest change, in the units of the gradient.
    Py_ssize_t n_changed


cdef double update_value(Panel panel, Coordinates* at, Py_ssize_t slot) noexcept nogil
cdef double update_row(Panel panel, Coordinates* at, Py_ssize_t slot) noexcept nogil
cdef int sweep(
    Panel panel, Coordinates at, const Py_ssize_t* order, Py_ssize_t count, Movement* movement,
    Meter* meter,
) except -1 nogil


cdef inline double clip(double value, double lower, double upper) noexcept nogil:
    return min(max(value, lower), upper)


cdef inline double soft_threshold(double value, double threshold) noexcept nogil:
    return copysign(max(fabs(value) - threshold, 0.0), value)


cdef inline double best_value(double coef, double gradient, const Term* term) noexcept nogil:
    """Return the minimum along one coordinate, whose column has norm one."""
    return clip(
        soft_threshold(coef + gradient, term.l1) / (1.0 + term.l2), term.lower, term.upper
    )


cdef inline double row_shrinkage(double norm, const Term* term) noexcept nogil:
    """The best row of tasks is this multiple of coef + gradient, which has the given norm."""
    return (1.0 - term.l1 / norm) / (1.0 + term.l2) if norm > term.l1 else 0.0
