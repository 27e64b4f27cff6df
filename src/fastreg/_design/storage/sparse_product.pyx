"""E'E for a sparse E, a row at a time: row j sums the rows of E that have an entry in column j.

See Gustavson (1978). Unlike SciPy's product it takes one pass, and Ctrl-C can stop it.
"""

from libc.stdint cimport int32_t

from fastreg._native.dispatch cimport prefetch
from fastreg._native.runtime cimport ENTRY_WORK, Meter, spend

import numpy as np
from scipy import sparse

cdef enum:
    AHEAD = 12  # Rows are prefetched this far ahead, because those of one column lie far apart.
    CACHE_LINE = 64


# A value is stored beside its column, so that a short row is one or two cache lines.
cdef packed struct Entry:
    double value
    int32_t column


cdef struct RowAccumulator:  # One row of the result, while it is being summed.
    double* values  # There is one value for each column.
    int32_t* touched  # the columns that were added to, some more than once. NULL if not listed
    Py_ssize_t n_touched


def column_products(
    const double[::1] values, const int32_t[::1] rows, const Py_ssize_t[::1] starts,
    Py_ssize_t n_rows,
):
    """Return E'E as CSR, given the CSC arrays of E. Each row's entries are in any order."""
    cdef Py_ssize_t size = starts.shape[0] - 1, used = 0, j, e, i
    cdef Py_ssize_t[::1] row_starts = np.zeros(n_rows + 2, np.intp)
    cdef unsigned char[::1] memory = np.empty(sizeof(Entry) * (values.shape[0] + 1), np.uint8)
    cdef Entry* entries = <Entry*> &memory[0]
    cdef double[::1] totals = np.zeros(size), products = np.empty(2 * size)
    cdef int32_t[::1] touched = np.empty(size, np.int32), columns = np.empty(2 * size, np.int32)
    cdef Py_ssize_t[::1] ends = np.zeros(size + 1, np.intp)
    cdef Meter meter = Meter(0.0, 0.0)
    cdef RowAccumulator sums
    with nogil:
        sort_into_rows(values, rows, starts, row_starts, entries)
        for j in range(size):
            sums = RowAccumulator(&totals[0], &touched[0], 0)
            for e in range(starts[j], starts[j + 1]):
                if e + 2 * AHEAD < rows.shape[0]:
                    prefetch(&row_starts[rows[e + 2 * AHEAD]])
                    i = rows[e + AHEAD]
                    prefetch_all(entries + row_starts[i], entries + row_starts[i + 1])
                i = row_starts[rows[e]]
                add_row(&sums, size, values[e], entries + i, row_starts[rows[e] + 1] - i)
                spend(&meter, ENTRY_WORK * (row_starts[rows[e] + 1] - i))
            if used + size > products.shape[0]:
                with gil:
                    products = doubled(products.base, used)
                    columns = doubled(columns.base, used)
            used += collect(sums, size, &products[used], &columns[used])
            ends[j + 1] = used
    # SciPy would widen the column numbers to match wide pointers.
    pointers = ends.base.astype(np.int32) if used < 2**31 else ends.base
    return sparse.csr_array((products.base[:used], columns.base[:used], pointers), (size, size))


cdef inline void prefetch_all(const Entry* start, const Entry* stop) noexcept nogil:
    cdef const char* at = <const char*> start
    while at < <const char*> stop + CACHE_LINE:
        prefetch(at)
        at += CACHE_LINE


cdef inline void add_row(
    RowAccumulator* sums, Py_ssize_t size, double factor, const Entry* entries, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        sums.values[entries[i].column] += factor * entries[i].value
    if sums.n_touched + count > size:  # a look at every column is then the shorter list
        sums.touched = NULL
    if sums.touched:
        for i in range(count):
            sums.touched[sums.n_touched + i] = entries[i].column
        sums.n_touched += count


cdef Py_ssize_t collect(
    RowAccumulator sums, Py_ssize_t size, double* values, int32_t* columns
) noexcept nogil:
    """Move out the sums that are not zero, and return their number."""
    cdef Py_ssize_t count = 0, i, column
    for i in range(sums.n_touched if sums.touched else size):
        column = sums.touched[i] if sums.touched else i
        values[count] = sums.values[column]
        columns[count] = column
        count += sums.values[column] != 0.0
        sums.values[column] = 0.0
    return count


cdef void sort_into_rows(
    const double[::1] values, const int32_t[::1] rows, const Py_ssize_t[::1] starts,
    Py_ssize_t[::1] row_starts, Entry* entries,
) noexcept nogil:
    """Sort by counting. Each row's cursor sits one place on, and ends as the next row's start."""
    cdef Py_ssize_t e, i, j
    for e in range(rows.shape[0]):
        row_starts[rows[e] + 2] += 1
    for i in range(2, row_starts.shape[0]):
        row_starts[i] += row_starts[i - 1]
    for j in range(starts.shape[0] - 1):
        for e in range(starts[j], starts[j + 1]):
            if e + 2 * AHEAD < rows.shape[0]:
                prefetch(&row_starts[rows[e + 2 * AHEAD] + 1])
                prefetch(entries + row_starts[rows[e + AHEAD] + 1])
            i = row_starts[rows[e] + 1]
            row_starts[rows[e] + 1] = i + 1
            entries[i].value = values[e]
            entries[i].column = j


cdef doubled(array, Py_ssize_t used):
    longer = np.empty(2 * len(array), array.dtype)
    longer[:used] = array[:used]
    return longer
