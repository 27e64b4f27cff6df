"""A dense matrix as compiled code sees it, and the one loop that centres and scales a copy."""

from fastreg._native.dispatch cimport kernels

cdef enum:
    # A copy in the other order is made by tiles of so many lines of the source, of this length.
    TILE_LINES = 16
    TILE_LENGTH = 128

ctypedef fused Source:
    float
    double

ctypedef fused Target:
    float
    double


cdef View view_of(X) except *:
    cdef const float[:, :] single
    cdef const double[:, :] full
    cdef View view
    cdef Py_ssize_t size = X.itemsize
    view.is_float32 = size == 4
    if view.is_float32:
        single = X
        view.first = &single[0, 0]
    else:
        full = X
        view.first = &full[0, 0]
    view.n_rows, view.n_columns = X.shape
    view.row_step, view.column_step = X.strides
    view.row_step //= size
    view.column_step //= size
    if view.n_rows == 1 and view.column_step != 1:  # The step along a length of one is arbitrary.
        view.row_step = 1
    elif view.n_columns == 1 and view.row_step != 1:
        view.column_step = 1
    return view


cdef void convert(View source, Conversion how, View out) noexcept nogil:
    """Fill `out`. It is quickest in the order of the source."""
    if not (out.n_rows and out.n_columns):
        return
    if not (source.column_step == 1 == out.column_step or source.row_step == 1 == out.row_step):
        convert_and_turn(source, how, out)
        return
    if source.is_float32 and out.is_float32:
        convert_as(<const float*> source.first, source, how, <float*> out.first, out)
    elif source.is_float32:
        convert_as(<const float*> source.first, source, how, <double*> out.first, out)
    elif out.is_float32:
        convert_as(<const double*> source.first, source, how, <float*> out.first, out)
    else:
        convert_as(<const double*> source.first, source, how, <double*> out.first, out)


cdef void convert_as(
    const Source* values, View source, Conversion how, Target* to, View out
) noexcept nogil:
    cdef const Py_ssize_t* rows = how.rows
    cdef const double* row_factors = how.row_factors
    cdef const double* shift = how.shift
    cdef const double* column_factors = how.column_factors
    cdef bint is_run = rows[out.n_rows - 1] - rows[0] == out.n_rows - 1
    cdef Py_ssize_t i, j
    cdef const Source* line
    cdef Target* written
    cdef double origin, factor, value
    if source.column_step == 1 == out.column_step:
        for i in range(out.n_rows):
            line = values + rows[i] * source.row_step
            written = to + i * out.row_step
            factor = row_factors[i] if row_factors else 1.0
            if not shift:
                for j in range(out.n_columns):
                    written[j] = line[j] * factor * (column_factors[j] if column_factors else 1.0)
            elif column_factors:
                for j in range(out.n_columns):
                    written[j] = (line[j] - shift[j]) * factor * column_factors[j]
            else:
                for j in range(out.n_columns):
                    written[j] = (line[j] - shift[j]) * factor
        return
    for j in range(out.n_columns):
        line = values + j * source.column_step
        written = to + j * out.column_step
        origin = shift[j] if shift else 0.0
        factor = column_factors[j] if column_factors else 1.0
        if is_run:
            line += rows[0]
            for i in range(out.n_rows):
                written[i] = (line[i] - origin) * (row_factors[i] if row_factors else 1.0) * factor
        else:
            for i in range(out.n_rows):
                value = line[rows[i]] - origin
                written[i] = value * (row_factors[i] if row_factors else 1.0) * factor


cdef void convert_and_turn(View source, Conversion how, View out) noexcept nogil:
    cdef double memory[TILE_LINES * TILE_LENGTH]
    cdef bint by_rows = source.column_step == 1
    cdef Py_ssize_t height = TILE_LINES if by_rows else TILE_LENGTH
    cdef Py_ssize_t width = TILE_LENGTH if by_rows else TILE_LINES
    cdef View tile = View(
        &memory[0], 0, 0, TILE_LENGTH if by_rows else 1, 1 if by_rows else TILE_LENGTH,
        out.is_float32,
    )
    cdef Py_ssize_t row = 0, column
    while row < out.n_rows:
        tile.n_rows = min(height, out.n_rows - row)
        column = 0
        while column < out.n_columns:
            tile.n_columns = min(width, out.n_columns - column)
            convert(part_of(source, 0, source.n_rows, column, width), moved(how, row, column), tile)
            kernels.turn(
                lines_of(tile), <void*> part_of(out, row, 0, column, 0).first,
                out.column_step if by_rows else out.row_step,
            )
            column += width
        row += height


cdef inline Conversion moved(Conversion how, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    """Return the conversion of the part that begins at this row and column of the result."""
    how.rows += row
    if how.row_factors:
        how.row_factors += row
    if how.shift:
        how.shift += column
    if how.column_factors:
        how.column_factors += column
    return how
