"""The two matrix products of the kernels on float64, shared among threads when they are large."""

from libc.string cimport memset

from fastreg._native.dispatch cimport kernels
from fastreg._native.runtime cimport PRODUCT_WORK, run_split

cdef enum:
    COLUMN_GRAIN = 6  # both are multiples of the kernels' tiles
    LENGTH_GRAIN = 48


cdef struct Product:
    Lines columns
    Lines vectors
    double* out
    Py_ssize_t stride


cdef int write_dots(Lines columns, Lines vectors, double* out, Py_ssize_t stride) except -1 nogil:
    """out[v][c] = vectors[v] @ columns[c]. The columns must have picks."""
    cdef Product product = Product(columns, vectors, out, stride)
    return run_split(dots_part, &product, columns.count, COLUMN_GRAIN, work_of(product))


cdef int subtract_mixes(
    Lines columns, Lines weights, double* out, Py_ssize_t stride
) except -1 nogil:
    """out[v] -= the sum over c of weights[v][c] * columns[c]."""
    cdef Product product = Product(columns, weights, out, stride)
    return run_split(mixes_part, &product, columns.length, LENGTH_GRAIN, work_of(product))


cdef void dots_part(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Product product = (<Product*> context)[0]
    cdef Py_ssize_t v
    product.columns.picks += start
    product.columns.count = stop - start
    for v in range(product.vectors.count):
        memset(product.out + v * product.stride + start, 0, 8 * (stop - start))
    kernels.dots(product.columns, NULL, product.vectors, product.out + start, product.stride)


cdef void mixes_part(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Product product = (<Product*> context)[0]
    product.columns.first = <const double*> product.columns.first + start
    product.columns.length = stop - start
    kernels.combine(
        product.columns, NULL, product.vectors, -1.0, product.out + start, product.stride
    )


cdef inline double work_of(Product product) noexcept nogil:
    return (
        max(1.0, PRODUCT_WORK * product.vectors.count)
        * product.columns.count * product.columns.length
    )
