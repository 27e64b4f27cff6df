"""Checks compressed sparse arrays, and turns rows into columns on several threads."""

from libc.stdint cimport int32_t, int64_t

ctypedef fused index:
    int32_t
    int64_t


def is_canonical(const index[::1] indices, const Py_ssize_t[::1] starts, Py_ssize_t limit):
    """Whether each line's indices increase strictly. Raises if one is outside range(limit)."""
    cdef Py_ssize_t line, e, previous
    cdef bint is_outside = False, is_unordered = False
    with nogil:
        for line in range(starts.shape[0] - 1):
            previous = -1
            for e in range(starts[line], starts[line + 1]):
                is_outside |= <size_t> indices[e] >= <size_t> limit
                is_unordered |= indices[e] <= previous
                previous = indices[e]
    if is_outside:
        raise ValueError(f"Sparse X is corrupt: it has indices outside 0 to {limit - 1}.")
    return not is_unordered


def count_columns(const index[::1] columns, Py_ssize_t[::1] counts):
    """counts[j] += the number of entries in column j. Raises if a column is out of range."""
    cdef Py_ssize_t e, limit = counts.shape[0]
    cdef bint is_outside = False
    with nogil:
        for e in range(columns.shape[0]):
            if <size_t> columns[e] >= <size_t> limit:
                is_outside = True
                break
            counts[columns[e]] += 1
    if is_outside:
        raise ValueError(f"Sparse X is corrupt: it has indices outside 0 to {limit - 1}.")


def scatter_rows(
    const double[::1] values, const index[::1] columns, const Py_ssize_t[::1] starts,
    Py_ssize_t first, Py_ssize_t stop, Py_ssize_t[::1] cursors, double[::1] column_values,
    int32_t[::1] column_rows,
):
    """Copy the entries of these rows to where each column's cursor points, and advance it."""
    cdef Py_ssize_t row, e, at
    with nogil:
        for row in range(first, stop):
            for e in range(starts[row], starts[row + 1]):
                at = cursors[columns[e]]
                cursors[columns[e]] = at + 1
                column_values[at], column_rows[at] = values[e], row
