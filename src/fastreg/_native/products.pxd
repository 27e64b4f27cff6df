from fastreg._native.dispatch cimport Lines


cdef int write_dots(Lines columns, Lines vectors, double* out, Py_ssize_t stride) except -1 nogil
cdef int subtract_mixes(
    Lines columns, Lines weights, double* out, Py_ssize_t stride
) except -1 nogil
