"""Gives blocks of rows of a dense array as the kernels' lines: in place, or else converted."""

from libc.stddef cimport ptrdiff_t

from fastreg._design.storage.dense_view cimport (
    Conversion, convert, has_contiguous_rows, part_of, view_of,
)
from fastreg._native.dispatch cimport typed_lines
from fastreg._native.runtime cimport run_split

import numpy as np


cdef struct Copying:
    View source
    Conversion how
    View out


cdef class BlockReader:
    """Reads (array - shift)[rows], for increasing rows and a shift that may be None.

    Blocks `for_blas` have evenly spaced lines, and exactly the type of their products.
    """

    def __init__(self, array, rows, shift, bint is_float32, bint for_blas):
        cdef View source = view_of(array)
        self.array = array
        self.source = source
        self.rows = rows
        self.shift = shift
        self.is_float32 = is_float32
        self.is_by_rows = has_contiguous_rows(source)
        has_type = is_float32 == source.is_float32 or not (is_float32 or for_blas)
        has_lines = len(rows) == source.n_rows or (self.is_by_rows and not for_blas)
        if for_blas and self.is_by_rows:
            has_lines &= source.row_step >= source.n_columns
        elif for_blas:
            has_lines &= source.column_step >= source.n_rows
        self.is_in_place = shift is None and has_type and has_lines

    cdef copied(self, positions, bint is_float32, bint by_rows):
        """Return the rows at these positions as a new array. With None, return them all."""
        cdef const Py_ssize_t[::1] rows = self.rows
        if positions is not None:
            rows = np.asarray(rows)[positions]
        cdef Py_ssize_t count = rows.shape[0], n_columns = self.source.n_columns
        out = np.empty(
            (count, n_columns), np.float32 if is_float32 else float, "C" if by_rows else "F"
        )
        cdef Copying job = Copying(self.source, shifted(self, &rows[0]), view_of(out))
        with nogil:
            run_split(copy_part, &job, count, 64, 3.0 * count * n_columns)
        return out

    cdef Lines read(self, Py_ssize_t start, Py_ssize_t count, void* copy) noexcept nogil:
        cdef Py_ssize_t n_columns = self.source.n_columns
        cdef bint has_picks = self.is_in_place and self.rows.shape[0] < self.source.n_rows
        cdef View block = part_of(self.source, 0 if has_picks else start, count, 0, n_columns)
        if not self.is_in_place:
            block = View(
                copy, count, n_columns, n_columns if self.is_by_rows else 1,
                1 if self.is_by_rows else count, self.is_float32,
            )
            convert(self.source, shifted(self, &self.rows[start]), block)
        if not self.is_by_rows:
            return typed_lines(block.first, block.column_step, n_columns, count, block.is_float32)
        cdef Lines lines = typed_lines(
            block.first, block.row_step, count, n_columns, block.is_float32
        )
        if has_picks:
            lines.picks = <const ptrdiff_t*> &self.rows[start]
        return lines


cdef inline Conversion shifted(BlockReader reader, const Py_ssize_t* rows) noexcept nogil:
    cdef Conversion how = Conversion(rows, NULL, NULL, NULL)
    if reader.shift is not None:
        how.shift = &reader.shift[0]
    return how


cdef void copy_part(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Copying job = (<Copying*> context)[0]
    job.how.rows += start
    convert(job.source, job.how, part_of(job.out, start, stop - start, 0, job.out.n_columns))
