from fastreg._native.dispatch cimport Lines


cdef void add_dots_by_blas(Lines lines, Lines vectors, void* out, Py_ssize_t stride) noexcept nogil
cdef void add_mixes_by_blas(Lines lines, Lines vectors, void* out, Py_ssize_t stride) noexcept nogil
