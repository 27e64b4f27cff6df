"""BLAS on the kernels' lines, for compiled code.

The lines must be evenly spaced, and all operands of one type.
"""

from fastreg._native.dispatch cimport kernels

from fastreg._linalg.blas import address_of

ctypedef void (*Gemm)(
    const char*, const char*, int*, int*, int*, void*, const void*, int*, const void*, int*, void*,
    void*, int*,
) noexcept nogil
ctypedef void (*Trsm)(
    const char*, const char*, const char*, const char*, int*, int*, double*, const double*, int*,
    double*, int*,
) noexcept nogil

cdef Gemm sgemm = <Gemm> <size_t> address_of("sgemm"), dgemm = <Gemm> <size_t> address_of("dgemm")
cdef Trsm dtrsm = <Trsm> <size_t> address_of("dtrsm")

cdef enum:
    FEW_VECTORS = 4  # Up to this many are solved without BLAS, which would first pack the factor.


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


cdef void solve_with_factor(
    const double* upper, Py_ssize_t order, double* vectors, Py_ssize_t count, Py_ssize_t stride
) noexcept nogil:
    """Multiply each vector by inverse(U'U), for an upper triangle U in Fortran order."""
    cdef int n = order, n_vectors = count, step = stride
    cdef double one = 1.0
    cdef const double* column
    cdef double* x
    cdef Py_ssize_t j, v
    if count > FEW_VECTORS:
        dtrsm("L", "U", "T", "N", &n, &n_vectors, &one, upper, &n, vectors, &step)
        dtrsm("L", "U", "N", "N", &n, &n_vectors, &one, upper, &n, vectors, &step)
        return
    for j in range(order):
        column = upper + j * order
        for v in range(count):
            x = vectors + v * stride
            x[j] = (x[j] - kernels.dot(j, column, x)) / column[j]
    for j in range(order - 1, -1, -1):
        column = upper + j * order
        for v in range(count):
            x = vectors + v * stride
            x[j] /= column[j]
            kernels.axpy(j, -x[j], column, x)
