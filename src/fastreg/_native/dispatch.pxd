from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int16_t, int32_t, uint8_t


cdef extern from "kernels.h" nogil:
    const double LARGEST_LOG
    const int LARGEST_FIXED
    void prefetch "PREFETCH"(const void* address)

    ctypedef struct Lines:
        const void* first
        ptrdiff_t stride
        ptrdiff_t count
        ptrdiff_t length
        const ptrdiff_t* picks
        bint is_float32

    enum:
        CODED_FLOAT64, CODED_INT8, CODED_UINT8, CODED_INT16, CODED_PLINK

    ctypedef struct Coded:
        const void* first
        int type
        double missing
        double shift
        const double* weights

    ctypedef struct SparseRows:
        const double* values
        const int32_t* columns
        const ptrdiff_t* starts
        const ptrdiff_t* picks
        ptrdiff_t count

    ctypedef struct Softmax:
        void* table
        bint is_float32
        ptrdiff_t stride, n_classes, count
        const int32_t* classes
        const double* weights
        const double* factors
        double* misses
        double* traces

    ctypedef struct Kernels:
        void (*single_dots)(Lines, Lines, float*, ptrdiff_t) noexcept nogil
        void (*single_combine)(Lines, Lines, float*, ptrdiff_t) noexcept nogil
        void (*fixed_dots)(Lines, Lines, float*, ptrdiff_t) noexcept nogil
        void (*fixed_combine)(Lines, Lines, float*, ptrdiff_t) noexcept nogil
        void (*to_fixed)(
            Lines, const double*, bint, const double*, int16_t*, ptrdiff_t, double*
        ) noexcept nogil
        void (*outer_products)(Lines, Lines, double, bint, void*, ptrdiff_t) noexcept nogil
        void (*turn)(Lines, void*, ptrdiff_t) noexcept nogil
        void (*rows_times)(SparseRows, const void*, ptrdiff_t, Lines) noexcept nogil
        void (*rows_add)(SparseRows, Lines, bint, void*, ptrdiff_t) noexcept nogil
        void (*exponentials)(ptrdiff_t, const double*, double, double*) noexcept nogil
        double (*binomial)(
            ptrdiff_t, const double*, const double*, const double*, double*, double*
        ) noexcept nogil
        double (*softmax)(Softmax) noexcept nogil
        double (*coded_dot)(ptrdiff_t, Coded, const double*) noexcept nogil
        void (*coded_axpy)(ptrdiff_t, double, Coded, double*) noexcept nogil
        void (*decode)(ptrdiff_t, double, Coded, double*) noexcept nogil
        double (*mean_call)(ptrdiff_t, const uint8_t*) noexcept nogil
        double (*dot)(ptrdiff_t, const double*, const double*) noexcept nogil
        void (*axpy)(ptrdiff_t, double, const double*, double*) noexcept nogil
        double (*axpy_dot)(ptrdiff_t, double, const double*, double*, const double*) noexcept nogil
        double (*narrow_dot)(ptrdiff_t, const float*, const double*) noexcept nogil
        void (*narrow_axpy)(ptrdiff_t, double, const float*, double*) noexcept nogil
        double (*narrow_axpy_dot)(
            ptrdiff_t, double, const float*, double*, const float*
        ) noexcept nogil
        double (*least_slack)(
            ptrdiff_t, const double*, double, const double*, const double*
        ) noexcept nogil
        void (*raise_ratios)(
            ptrdiff_t, const double*, double, const double*, const double*, double*
        ) noexcept nogil
        void (*rotate)(ptrdiff_t, double, double, double*, double*) noexcept nogil
        void (*dots)(Lines, const double*, Lines, double*, ptrdiff_t) noexcept nogil
        void (*combine)(Lines, const double*, Lines, double, double*, ptrdiff_t) noexcept nogil
        void (*summarise_rows)(
            Lines, const double*, const double*, const double*, double*, ptrdiff_t
        ) noexcept nogil
        void (*summarise_columns)(
            Lines, const double*, const double*, const double*, double*, ptrdiff_t
        ) noexcept nogil
        void (*sparse_dots)(
            ptrdiff_t, const double*, const int32_t*, double, const double*, ptrdiff_t, double*
        ) noexcept nogil
        void (*sparse_axpy)(
            ptrdiff_t, const double*, const int32_t*, double, double*
        ) noexcept nogil


cdef const Kernels* kernels


cdef inline Lines lines(
    const double* first, Py_ssize_t stride, Py_ssize_t count, Py_ssize_t length,
    const Py_ssize_t* picks,
) noexcept nogil:
    cdef Lines result
    result.first = first
    result.stride = stride
    result.count = count
    result.length = length
    result.picks = <const ptrdiff_t*> picks
    result.is_float32 = False
    return result


cdef inline Lines typed_lines(
    const void* first, Py_ssize_t stride, Py_ssize_t count, Py_ssize_t length, bint is_float32
) noexcept nogil:
    cdef Lines result = lines(<const double*> first, stride, count, length, NULL)
    result.is_float32 = is_float32
    return result


cdef inline const void* advanced(Lines lines, Py_ssize_t n_values) noexcept nogil:
    """Return the address that is so many values beyond the first."""
    return <const char*> lines.first + n_values * (4 if lines.is_float32 else 8)
