from fastreg._native.dispatch cimport Lines


cdef int add_upper_square(Lines block, double sign, void* out, Py_ssize_t stride) except -1 nogil
