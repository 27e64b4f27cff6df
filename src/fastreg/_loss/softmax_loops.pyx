"""The softmax of a block with a row for each sample, in the two loops around NumPy's `exp`.

Each loop keeps several partial results, so that the compiler can use vector instructions.
"""

from cython cimport floating
from libc.math cimport log


cdef enum:
    LANES = 8


def subtract_row_maxima(
    floating[:, ::1] logits, const floating[::1] intercepts, double floor,
    const Py_ssize_t[::1] classes=None, const double[::1] weights=None,
):
    """Add the intercepts and make each row's maximum zero. No value is left below `floor`.

    A probability so small would be subnormal, and would slow every product that it entered. Return
    the weighted loss that the floor hides, in rows whose own class is raised to it.
    """
    cdef bint has_classes = classes is not None
    cdef double excess = 0.0
    cdef Py_ssize_t width = logits.shape[1], i, k
    cdef const floating* added = &intercepts[0]
    cdef floating* row
    cdef floating largest, value, least = floor
    with nogil:
        for i in range(logits.shape[0]):
            row = &logits[i, 0]
            for k in range(width):
                row[k] += added[k]
            largest = maximum(row, width)
            if has_classes:
                excess += weights[i] * max(floor + largest - row[classes[i]], 0.0)
            for k in range(width):
                value = row[k] - largest
                row[k] = least if value < least else value
    return excess


def finish_gradient(
    floating[:, ::1] exponentials, const Py_ssize_t[::1] classes, const double[::1] weights,
    double[::1] curvatures,
):
    """Turn each row into the weighted gradient of its loss, and return the weighted sum of losses.

    `curvatures` receives the weighted trace of each row's Hessian, 1 - |p|^2.
    """
    cdef Py_ssize_t width = exponentials.shape[1], i, k
    cdef floating* row
    cdef floating factor
    cdef double own, others, other_squares, total, loss = 0.0
    with nogil:
        for i in range(exponentials.shape[0]):
            row = &exponentials[i, 0]
            own = row[classes[i]]
            row[classes[i]] = 0.0  # The sum of the others keeps its digits when it is tiny.
            others = sum_and_squares(row, width, &other_squares)
            total = own + others
            loss += weights[i] * log(total / own)
            curvatures[i] = weights[i] * max(others * (own + total) - other_squares, 0.0) / total**2
            factor = weights[i] / total
            for k in range(width):
                row[k] *= factor
            row[classes[i]] = -weights[i] * others / total
    return loss


cdef inline floating maximum(const floating* row, Py_ssize_t width) noexcept nogil:
    cdef floating lanes[LANES]
    cdef floating largest = row[0]
    cdef Py_ssize_t start = 0, k
    if width >= 2 * LANES:
        for k in range(LANES):
            lanes[k] = row[k]
        while start + LANES <= width:
            for k in range(LANES):
                lanes[k] = row[start + k] if row[start + k] > lanes[k] else lanes[k]
            start += LANES
        for k in range(LANES):
            largest = max(largest, lanes[k])
    for k in range(start, width):
        largest = max(largest, row[k])
    return largest


cdef inline double sum_and_squares(
    const floating* row, Py_ssize_t width, double* squares
) noexcept nogil:
    """Return the sum of the values, and write that of their squares."""
    cdef floating sum_lanes[LANES]
    cdef floating square_lanes[LANES]
    cdef double total = 0.0, square_total = 0.0
    cdef Py_ssize_t start = 0, k
    if width >= 2 * LANES:
        for k in range(LANES):
            sum_lanes[k] = square_lanes[k] = 0.0
        while start + LANES <= width:
            for k in range(LANES):
                sum_lanes[k] += row[start + k]
                square_lanes[k] += row[start + k] * row[start + k]
            start += LANES
        for k in range(LANES):
            total += sum_lanes[k]
            square_total += square_lanes[k]
    for k in range(start, width):
        total += row[k]
        square_total += row[k] * row[k]
    squares[0] = square_total
    return total
