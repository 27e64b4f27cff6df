"""BLAS on the kernels' lines, for compiled code.

The lines must be evenly spaced, and all operands of one type.
"""

from fastreg._linalg.blas import address_of

ctypedef void (*Gemm)(
    const char*, const char*, int*, int*, int*, void*, const void*, int*, const void*, int*, void*,
    void*, int*,
) noexcept nogil

cdef Gemm sgemm = <Gemm> <size_t> address_of("sgemm")
cdef Gemm dgemm = <Gemm> <size_t> address_of("dgemm")


cdef void add_dots_by_blas(Lines lines, Lines vectors, void* out, Py_ssize_t stride) noexcept nogil:
    """out[v][l] += vectors[v] @ lines[l]"""
    gemm(b"T", lines.count, lines, vectors, out, stride)


cdef void add_mixes_by_blas(
    Lines lines, Lines vectors, void* out, Py_ssize_t stride
) noexcept nogil:
    """out[v] += the sum over l of vectors[v][l] * lines[l]"""
    gemm(b"N", lines.length, lines, vectors, out, stride)


cdef void gemm(
    char turn, int length, Lines lines, Lines vectors, void* out, int stride
) noexcept nogil:
    cdef int count = vectors.count, depth = vectors.length
    cdef int lines_stride = lines.stride, vectors_stride = vectors.stride
    cdef float single_one = 1.0
    cdef double one = 1.0
    cdef void* factor = <void*> &single_one if lines.is_float32 else <void*> &one
    cdef Gemm routine = sgemm if lines.is_float32 else dgemm
    routine(
        &turn, "N", &length, &count, &depth, factor, lines.first, &lines_stride, vectors.first,
        &vectors_stride, factor, out, &stride,
    )
