from fastreg._native.dispatch cimport Lines


cdef class BlockReader:
    cdef readonly object array
    cdef readonly bint is_float32  # Whether the blocks are for products in float32.
    cdef readonly bint is_by_rows  # Whether the lines of a block are its rows, or its columns.
    cdef readonly bint is_in_place
    cdef Lines whole
    cdef bint has_contiguous_rows
    cdef const Py_ssize_t[::1] rows
    cdef const double[::1] shift
    cdef Py_ssize_t n_columns

    cdef Lines read(self, Py_ssize_t start, Py_ssize_t count, void* copy) noexcept nogil
    cdef void convert(self, const Py_ssize_t* rows, Lines out) noexcept nogil
