from fastreg._native.dispatch cimport Lines, typed_lines


cdef struct View:  # A float32 or float64 matrix, whose rows or columns are contiguous.
    const void* first
    Py_ssize_t n_rows, n_columns
    Py_ssize_t row_step, column_step
    bint is_float32


cdef struct Conversion:  # (X[rows] - shift) * row_factors[:, None] * column_factors
    const Py_ssize_t* rows  # These are increasing. Each of the other three may be NULL.
    const double* row_factors
    const double* shift
    const double* column_factors


cdef View view_of(X) except *
cdef void convert(View source, Conversion how, View out) noexcept nogil


cdef inline bint has_contiguous_rows(View view) noexcept nogil:
    return view.column_step == 1 and (view.row_step != 1 or view.n_rows == 1)


cdef inline Lines lines_of(View view) noexcept nogil:
    if has_contiguous_rows(view):
        return typed_lines(view.first, view.row_step, view.n_rows, view.n_columns, view.is_float32)
    return typed_lines(view.first, view.column_step, view.n_columns, view.n_rows, view.is_float32)


cdef inline View part_of(
    View view, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column, Py_ssize_t n_columns
) noexcept nogil:
    cdef Py_ssize_t offset = row * view.row_step + column * view.column_step
    view.first = <const char*> view.first + offset * (4 if view.is_float32 else 8)
    view.n_rows = n_rows
    view.n_columns = n_columns
    return view
