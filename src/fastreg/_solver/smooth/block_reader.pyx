"""Gives blocks of rows of a dense array as the kernels' lines: in place, or else converted."""

from libc.stddef cimport ptrdiff_t

from fastreg._native.dispatch cimport advanced, typed_lines
from fastreg._native.runtime cimport run_split

import numpy as np

cdef enum:
    TURNED_ROWS = 64  # This many rows stay in cache while they are written out as columns.

ctypedef fused Source:
    float
    double

ctypedef fused Target:
    float
    double


cdef struct Copying:
    void* reader
    const Py_ssize_t* rows
    Lines out


cdef class BlockReader:
    """Reads (array - shift)[rows], for increasing rows and a shift that may be None.

    Blocks `for_blas` have evenly spaced lines, and exactly the type of their products.
    """

    def __init__(self, array, rows, shift, bint is_float32, bint for_blas=False):
        cdef const float[:, :] single
        cdef const double[:, :] full
        cdef Py_ssize_t size = array.itemsize, n_rows, row_bytes, column_bytes
        n_rows, self.n_columns = array.shape
        row_bytes, column_bytes = array.strides
        self.array = array
        self.rows = rows
        self.shift = shift
        self.is_float32 = is_float32
        self.has_contiguous_rows = column_bytes == size and row_bytes != size
        self.is_by_rows = self.has_contiguous_rows
        if size == 4:
            single = array
            self.whole.first = &single[0, 0]
        else:
            full = array
            self.whole.first = &full[0, 0]
        self.whole.is_float32 = size == 4
        self.whole.stride = (row_bytes if self.has_contiguous_rows else column_bytes) // size
        has_type = is_float32 == (size == 4) or not (is_float32 or for_blas)
        has_lines = len(rows) == n_rows or (self.has_contiguous_rows and not for_blas)
        if for_blas:
            has_lines &= self.whole.stride >= (self.n_columns if self.is_by_rows else n_rows)
        self.is_in_place = shift is None and has_type and has_lines
        if len(rows) < n_rows:
            self.whole.picks = <const ptrdiff_t*> &self.rows[0]

    def copied(self, positions, bint is_float32, bint by_rows):
        """Return the rows at these positions as a new array. With None, return them all."""
        cdef const Py_ssize_t[::1] rows = self.rows
        if positions is not None:
            rows = np.asarray(rows)[positions]
        cdef BlockReader converter = BlockReader(self.array, self.rows, self.shift, is_float32)
        converter.is_by_rows = by_rows
        cdef Py_ssize_t count = rows.shape[0]
        shape = (count, self.n_columns) if by_rows else (self.n_columns, count)
        out = np.empty(shape, np.float32 if is_float32 else float)
        cdef unsigned char[:, ::1] memory = out.view(np.uint8)
        cdef Copying job = Copying(
            <void*> converter, &rows[0], typed_lines(&memory[0, 0], shape[1], 0, 0, is_float32)
        )
        with nogil:
            run_split(copy_part, &job, count, TURNED_ROWS, 3.0 * count * self.n_columns)
        return out if by_rows else out.T

    cdef Lines read(self, Py_ssize_t start, Py_ssize_t count, void* copy) noexcept nogil:
        cdef Lines block = self.whole
        if not self.is_in_place:
            block = typed_lines(
                copy, self.n_columns if self.is_by_rows else count, 0, 0, self.is_float32
            )
        elif block.picks:
            block.picks += start
        else:
            block.first = advanced(block, start * block.stride if self.is_by_rows else start)
        block.count = count if self.is_by_rows else self.n_columns
        block.length = self.n_columns if self.is_by_rows else count
        if not self.is_in_place:
            self.convert(&self.rows[start], block)
        return block

    cdef void convert(self, const Py_ssize_t* rows, Lines out) noexcept nogil:
        cdef const void* source = self.whole.first
        if self.whole.is_float32 and out.is_float32:
            convert_as(self, <const float*> source, rows, <float*> out.first, out)
        elif self.whole.is_float32:
            convert_as(self, <const float*> source, rows, <double*> out.first, out)
        elif out.is_float32:
            convert_as(self, <const double*> source, rows, <float*> out.first, out)
        else:
            convert_as(self, <const double*> source, rows, <double*> out.first, out)


cdef void copy_part(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Copying* job = <Copying*> context
    cdef Lines out = job.out
    cdef Py_ssize_t n_columns = (<BlockReader> job.reader).n_columns
    cdef bint by_rows = (<BlockReader> job.reader).is_by_rows
    out.first = advanced(out, start * out.stride if by_rows else start)
    out.count = stop - start if by_rows else n_columns
    out.length = n_columns if by_rows else stop - start
    (<BlockReader> job.reader).convert(job.rows + start, out)


cdef void convert_as(
    BlockReader reader, const Source* values, const Py_ssize_t* rows, Target* to, Lines out
) noexcept nogil:
    cdef const double* shift = NULL if reader.shift is None else &reader.shift[0]
    cdef Py_ssize_t n_columns = reader.n_columns, first = 0, stop, i, j
    cdef Py_ssize_t count = out.count if reader.is_by_rows else out.length
    cdef Py_ssize_t row_step = reader.whole.stride if reader.has_contiguous_rows else 1
    cdef Py_ssize_t column_step = 1 if reader.has_contiguous_rows else reader.whole.stride
    cdef Py_ssize_t out_row_step = out.stride if reader.is_by_rows else 1
    cdef Py_ssize_t out_column_step = 1 if reader.is_by_rows else out.stride
    cdef bint is_run = rows[count - 1] - rows[0] == count - 1  # The rows are increasing.
    cdef const Source* line
    cdef double origin
    if reader.has_contiguous_rows and reader.is_by_rows:
        for i in range(count):
            line = values + rows[i] * row_step
            for j in range(n_columns):
                to[i * out_row_step + j] = line[j] - shift[j] if shift else line[j]
    elif is_run and not (reader.has_contiguous_rows or reader.is_by_rows):
        for j in range(n_columns):
            line = values + j * column_step + rows[0]
            origin = shift[j] if shift else 0.0
            for i in range(count):
                to[j * out_column_step + i] = line[i] - origin
    else:
        while first < count:
            stop = min(first + TURNED_ROWS, count)
            for j in range(n_columns):
                line = values + j * column_step
                origin = shift[j] if shift else 0.0
                for i in range(first, stop):
                    to[i * out_row_step + j * out_column_step] = line[rows[i] * row_step] - origin
            first = stop
