"""The two matrix products of the kernels, shared among threads when they are large.

Each sum is taken in the same order however the product is cut.
"""

from libc.string cimport memset

from fastreg._native.dispatch cimport advanced, kernels
from fastreg._native.runtime cimport PRODUCT_WORK, run_split

cdef enum:
    LINE_GRAIN = 8  # both are multiples of the kernels' tiles
    LENGTH_GRAIN = 96


cdef struct Product:
    Lines columns
    Lines vectors
    double factor
    double* out
    Py_ssize_t stride


cdef int write_dots(Lines columns, Lines vectors, double* out, Py_ssize_t stride) except -1 nogil:
    """out[v][c] = vectors[v] @ columns[c]."""
    cdef Product product = Product(columns, vectors, 1.0, out, stride)
    return run_split(dots_part, &product, columns.count, LINE_GRAIN, work_of(product))


cdef int add_mixes(
    Lines columns, Lines weights, double factor, double* out, Py_ssize_t stride
) except -1 nogil:
    """out[v] += factor * the sum over c of weights[v][c] * columns[c]."""
    cdef Product product = Product(columns, weights, factor, out, stride)
    if weights.count * LENGTH_GRAIN > columns.length * LINE_GRAIN:
        return run_split(mixes_by_vectors, &product, weights.count, LINE_GRAIN, work_of(product))
    return run_split(mixes_by_length, &product, columns.length, LENGTH_GRAIN, work_of(product))


cdef void dots_part(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Product* product = <Product*> context
    cdef Py_ssize_t v
    for v in range(product.vectors.count):
        memset(product.out + v * product.stride + start, 0, 8 * (stop - start))
    kernels.dots(
        some(product.columns, start, stop), NULL, product.vectors, product.out + start,
        product.stride,
    )


cdef void mixes_by_vectors(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Product* product = <Product*> context
    kernels.combine(
        product.columns, NULL, some(product.vectors, start, stop), product.factor,
        product.out + start * product.stride, product.stride,
    )


cdef void mixes_by_length(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Product product = (<Product*> context)[0]
    product.columns.first = advanced(product.columns, start)
    product.columns.length = stop - start
    kernels.combine(
        product.columns, NULL, product.vectors, product.factor, product.out + start, product.stride
    )


cdef inline Lines some(Lines lines, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    if lines.picks:
        lines.picks += start
    else:
        lines.first = advanced(lines, start * lines.stride)
    lines.count = stop - start
    return lines


cdef inline double work_of(Product product) noexcept nogil:
    return (
        max(1.0, PRODUCT_WORK * product.vectors.count)
        * product.columns.count * product.columns.length
    )
