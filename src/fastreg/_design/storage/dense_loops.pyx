"""Reads some rows or columns of a dense X into an array of their own."""

from cython cimport floating
from libc.math cimport INFINITY, fabs

from fastreg._design.storage.dense_view cimport (
    Conversion, View, convert, has_contiguous_rows, view_of,
)
from fastreg._native.dispatch cimport prefetch

cdef enum:
    ROW_BLOCK = 16  # This many rows are gathered together, so that writes fill whole cache lines.
    LEAD = 8  # Columns are prefetched this far ahead of their use.


ctypedef fused gathered:
    float
    double


cdef inline double entry(View view, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    cdef Py_ssize_t at = row * view.row_step + column * view.column_step
    return (<const float*> view.first)[at] if view.is_float32 else (<const double*> view.first)[at]


def average_rows(X, const Py_ssize_t[::1] rows, double[::1] out):
    """Write the mean of a few rows, exact in constant columns.

    Return their least non-zero magnitude.
    """
    cdef View view = view_of(X)
    cdef Py_ssize_t i, j
    cdef double first, value, deviations, smallest = INFINITY
    with nogil:
        for j in range(view.n_columns):
            first = entry(view, rows[0], j)
            deviations = 0.0
            for i in range(rows.shape[0]):
                value = entry(view, rows[i], j)
                deviations += value - first
                if fabs(value) < smallest and value != 0.0:
                    smallest = fabs(value)
            out[j] = first + deviations / rows.shape[0]
    return smallest


cdef struct Picks:
    const Py_ssize_t* rows
    const double* row_factors
    Py_ssize_t n_rows
    const Py_ssize_t* columns
    const double* shift
    const double* column_factors
    const Py_ssize_t* slots
    Py_ssize_t n_columns


cdef void gather_as(
    const floating* X, View view, Picks picks, gathered* out, Py_ssize_t out_stride
) noexcept nogil:
    cdef Py_ssize_t start = 0, i, k, j
    cdef const floating* column
    cdef gathered* to
    cdef double shift, factor
    while has_contiguous_rows(view) and start + ROW_BLOCK <= picks.n_rows:
        gather_block(X, view.row_step, picks, start, out + start, out_stride)
        start += ROW_BLOCK
    for k in range(picks.n_columns):
        j = picks.columns[k]
        column = X + j * view.column_step
        to = out + picks.slots[k] * out_stride
        shift = picks.shift[j]
        factor = picks.column_factors[j]
        for i in range(start, picks.n_rows):
            to[i] = (column[picks.rows[i] * view.row_step] - shift) * picks.row_factors[i] * factor


cdef inline void gather_block(
    const floating* X, Py_ssize_t row_step, Picks picks, Py_ssize_t start, gathered* out,
    Py_ssize_t out_stride,
) noexcept nogil:
    """Gather from a block of contiguous rows, whose fixed number lets the loops be unrolled."""
    cdef Py_ssize_t offsets[ROW_BLOCK]
    cdef double row_factors[ROW_BLOCK]
    cdef Py_ssize_t i, k, j, ahead
    cdef gathered* to
    cdef double shift, factor
    for i in range(ROW_BLOCK):
        offsets[i] = picks.rows[start + i] * row_step
        row_factors[i] = picks.row_factors[start + i]
    for k in range(picks.n_columns):
        ahead = min(k + LEAD, picks.n_columns - 1)
        prefetch(out + picks.slots[ahead] * out_stride)
        prefetch(out + picks.slots[ahead] * out_stride + ROW_BLOCK - 1)
        for i in range(ROW_BLOCK):
            prefetch(X + offsets[i] + picks.columns[ahead])
        j = picks.columns[k]
        to = out + picks.slots[k] * out_stride
        shift = picks.shift[j]
        factor = picks.column_factors[j]
        for i in range(ROW_BLOCK):
            to[i] = (X[offsets[i] + j] - shift) * row_factors[i] * factor


cdef void gather_to(View view, Picks picks, gathered* out, Py_ssize_t out_stride) noexcept nogil:
    if view.is_float32:
        gather_as(<const float*> view.first, view, picks, out, out_stride)
    else:
        gather_as(<const double*> view.first, view, picks, out, out_stride)


def gather(
    X, const Py_ssize_t[::1] rows, const double[::1] row_factors, const Py_ssize_t[::1] columns,
    const double[::1] shift, const double[::1] column_factors, const Py_ssize_t[::1] slots,
    out,
):
    """out[slots] = ((X - shift) * column_factors)[rows][:, columns].T * row_factors."""
    cdef View view = view_of(X), to = view_of(out)
    cdef Picks picks = Picks(
        &rows[0], &row_factors[0], rows.shape[0], &columns[0], &shift[0], &column_factors[0],
        &slots[0], columns.shape[0],
    )
    with nogil:
        if to.is_float32:
            gather_to(view, picks, <float*> to.first, to.row_step)
        else:
            gather_to(view, picks, <double*> to.first, to.row_step)


def centre(
    X, const Py_ssize_t[::1] rows, const double[::1] row_factors, const double[::1] shift, out,
    const double[::1] column_factors=None,
):
    """out = (X[rows] - shift) * row_factors[:, None] * column_factors."""
    if rows.shape[0] == 0:
        return
    cdef View view = view_of(X), to = view_of(out)
    cdef Conversion how = Conversion(&rows[0], &row_factors[0], &shift[0], NULL)
    if column_factors is not None:
        how.column_factors = &column_factors[0]
    with nogil:
        convert(view, how, to)
