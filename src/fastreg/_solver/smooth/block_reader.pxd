from fastreg._design.storage.dense_view cimport View
from fastreg._native.dispatch cimport Lines


cdef class BlockReader:
    cdef object array
    cdef View source
    cdef const Py_ssize_t[::1] rows
    cdef const double[::1] shift
    cdef bint is_float32  # Whether the blocks are for products in float32.
    cdef bint is_by_rows  # Whether the lines of a block are its rows, or its columns.
    cdef bint is_in_place

    cdef copied(self, positions, bint is_float32, bint by_rows)
    cdef Lines read(self, Py_ssize_t start, Py_ssize_t count, void* copy) noexcept nogil
