"""Coordinate descent. For a column z of norm one and the residual r, the best coefficient is

    w = soft_threshold(w + z'r, l1) / (1 + l2),

clipped to its bounds. For several tasks, the threshold shrinks the norm of the row w + z'R.
See Friedman, Hastie and Tibshirani (2010).

A change no larger than the noise is not made. That saves its cost, and keeps rounding from
admitting a feature, such as the twin of an active one.
"""

from libc.math cimport fabs, sqrt

from fastreg._native.runtime cimport CALL_WORK, spend


cdef double update_value(Panel panel, Coordinates* at, Py_ssize_t slot) noexcept nogil:
    cdef const Term* term = &at.terms[slot]
    cdef double gradient
    panel.gradient(slot, &gradient)
    cdef double best = best_value(at.coef[slot], gradient, term)
    cdef double change = best - at.coef[slot]
    cdef double size = fabs(change) * (1.0 + term.l2)
    if size <= at.noise and (best != 0.0 or change == 0.0):
        return 0.0
    at.coef[slot] = best + 0.0  # Adding zero turns -0.0 into 0.0.
    panel.apply(slot, &change)
    return size


cdef double update_row(Panel panel, Coordinates* at, Py_ssize_t slot) noexcept nogil:
    cdef const Term* term = &at.terms[slot]
    cdef double* coef = at.coef + slot
    cdef double* row = at.scratch
    cdef double squares = 0.0, best
    cdef Py_ssize_t task
    panel.gradient(slot, row)
    for task in range(at.n_tasks):
        row[task] += coef[task * at.size]
        squares += row[task] * row[task]
    cdef double shrinkage = row_shrinkage(sqrt(squares), term)
    squares = 0.0
    for task in range(at.n_tasks):
        squares += (shrinkage * row[task] - coef[task * at.size]) ** 2
    cdef double size = sqrt(squares) * (1.0 + term.l2)
    if size <= at.noise and (shrinkage != 0.0 or squares == 0.0):
        return 0.0
    for task in range(at.n_tasks):
        best = shrinkage * row[task] + 0.0
        row[task] = best - coef[task * at.size]
        coef[task * at.size] = best
    panel.apply(slot, row)
    return size


cdef int sweep(
    Panel panel, Coordinates at, const Py_ssize_t* order, Py_ssize_t count, Movement* movement,
    Meter* meter,
) except -1 nogil:
    """Minimise along each of these slots in turn."""
    cdef Py_ssize_t start = 0, stop, i
    cdef double size
    movement[0] = Movement(0.0, 0)
    while start < count:
        stop = start + panel.expect(order + start, count - start)
        for i in range(start, stop):
            size = at.update(panel, &at, order[i])
            spend(meter, CALL_WORK / 2 + panel.read_work + (panel.write_work if size else 0.0))
            movement.n_changed += size > 0.0
            movement.largest = max(movement.largest, size)
        panel.settle()
        start = stop
    return 0
