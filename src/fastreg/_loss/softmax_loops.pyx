"""The first step of a softmax on a table with a row for each sample."""

from cython cimport floating


cdef enum:
    LANES = 8  # With several partial maxima, the compiler can use vector instructions.


def subtract_row_maxima(floating[:, ::1] logits):
    cdef Py_ssize_t width = logits.shape[1], i, k
    cdef floating* row
    cdef floating largest
    with nogil:
        for i in range(logits.shape[0]):
            row = &logits[i, 0]
            largest = maximum(row, width)
            for k in range(width):
                row[k] -= largest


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
