"""A Cholesky factor U'U, whose upper triangle is held by rows, and solves with it.

On matrices that fit in the cache, LAPACK spends most of its time on packing and on small calls.
"""

from libc.math cimport INFINITY, copysign, fabs, hypot, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memset

from fastreg._linalg.squares cimport add_upper_square
from fastreg._native.dispatch cimport kernels, lines
from fastreg._native.runtime cimport Meter, run_split, spend

import numpy as np

from fastreg._native import cost

cdef double GEMM_WORK = cost.GEMM_WORK

cdef enum:
    ROWS = 8  # This many rows are finished together, which is the height of the kernel's tile.
    PANEL = 96  # This many finished rows are taken off all the later ones at once.
    CONDITION_ROUNDS = 2  # Hager's estimate seldom gains from more rounds than this.


cdef struct Solve:
    const double* upper
    Py_ssize_t order
    double* vectors


def factor(double[:, :] matrix):
    """Turn the upper triangle into the factor, and clear the rest. The rows must be contiguous.

    Return whether the matrix is positive definite.
    """
    cdef Py_ssize_t order = matrix.shape[0], stride = matrix.strides[0] // 8, first = 0, count, i
    cdef double* corner
    cdef Meter meter = Meter(0.0, 0.0)
    cdef bint is_definite = True
    with nogil:
        while is_definite and (count := min(<Py_ssize_t> PANEL, order - first)):
            corner = &matrix[first, first]
            is_definite = factor_panel(corner, count, order - first, stride, 0.0)
            first += count
            add_upper_square(
                lines(corner + count, stride, count, order - first, NULL), -1.0,
                corner + count * (stride + 1), stride,
            )
            spend(&meter, GEMM_WORK * count * (order - first) ** 2 / 2)
        for i in range(order):
            memset(&matrix[i, 0], 0, 8 * i)
    return is_definite


cdef bint factor_panel(
    double* corner, Py_ssize_t n_rows, Py_ssize_t length, Py_ssize_t stride, double floor
) noexcept nogil:
    """Finish the first rows of a factor. No squared pivot falls below `floor`, unless that is 0."""
    cdef Py_ssize_t first = 0, count, i, k, j
    cdef double* row
    cdef double inverse
    while (count := min(<Py_ssize_t> ROWS, n_rows - first)):
        kernels.outer_products(
            lines(corner + first, stride, first, count, NULL),
            lines(corner + first, stride, first, length - first, NULL),
            -1.0, False, corner + first * (stride + 1), stride,
        )
        for i in range(first, first + count):
            row = corner + i * (stride + 1)
            for k in range(first, i):
                kernels.axpy(length - i, -corner[k * stride + i], corner + k * stride + i, row)
            if floor:
                row[0] = max(row[0], floor)
            if not 0 < row[0] < INFINITY:
                return False
            row[0] = sqrt(row[0])
            inverse = 1 / row[0]
            for j in range(1, length - i):
                row[j] *= inverse
        first += count
    return True


def solve(const double[:, ::1] upper, double[:, ::1] vectors):
    """Multiply each row of `vectors` by inverse(U'U), in place."""
    cdef Py_ssize_t order = upper.shape[0], count = vectors.shape[0]
    cdef Solve job = Solve(&upper[0, 0], order, &vectors[0, 0])
    with nogil:
        run_split(solve_part, &job, count, 8, 2 * GEMM_WORK * count * order * order)


cdef void solve_part(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Solve* job = <Solve*> context
    solve_with_factor(
        job.upper, job.order, job.vectors + start * job.order, stop - start, job.order
    )


cdef void solve_with_factor(
    const double* upper, Py_ssize_t order, double* vectors, Py_ssize_t count, Py_ssize_t stride
) noexcept nogil:
    cdef double products[ROWS * ROWS]
    cdef double inverses[ROWS]
    cdef Py_ssize_t first = 0, stop, n_rows, n_vectors, v, i, k
    cdef double* x
    cdef double total
    while (n_rows := min(<Py_ssize_t> ROWS, order - first)):
        stop = first + n_rows
        for i in range(first, stop):
            inverses[i - first] = 1 / upper[i * order + i]
        for i in range(first, stop):
            for v in range(count):
                x = vectors + v * stride
                total = x[i]
                for k in range(first, i):
                    total -= upper[k * order + i] * x[k]
                x[i] = total * inverses[i - first]
        kernels.combine(
            lines(upper + first * order + stop, order, n_rows, order - stop, NULL), NULL,
            lines(vectors + first, stride, count, n_rows, NULL), -1.0, vectors + stop, stride,
        )
        first = stop
    while (n_rows := min(<Py_ssize_t> ROWS, first)):
        stop = first
        first -= n_rows
        for i in range(first, stop):
            inverses[i - first] = 1 / upper[i * order + i]
        v = 0
        while (n_vectors := min(<Py_ssize_t> ROWS, count - v)):
            memset(products, 0, 8 * ROWS * n_vectors)
            kernels.dots(
                lines(upper + first * order + stop, order, n_rows, order - stop, NULL), NULL,
                lines(vectors + v * stride + stop, stride, n_vectors, order - stop, NULL),
                products, ROWS,
            )
            finish_backwards(
                upper + first * (order + 1), order, n_rows, inverses, products,
                vectors + v * stride + first, n_vectors, stride,
            )
            v += n_vectors


cdef inline void finish_backwards(
    const double* corner, Py_ssize_t order, Py_ssize_t n_rows, const double* inverses,
    const double* products, double* vectors, Py_ssize_t count, Py_ssize_t stride,
) noexcept nogil:
    """Solve a few rows, given their `products` with the later parts of the solutions."""
    cdef Py_ssize_t i, v, k
    cdef double* x
    cdef double total
    for i in range(n_rows - 1, -1, -1):
        for v in range(count):
            x = vectors + v * stride
            total = x[i] - products[v * ROWS + i]
            for k in range(i + 1, n_rows):
                total -= corner[i * order + k] * x[k]
            x[i] = total * inverses[i]


def equilibrated(const double[:, :] products, double penalty, const double[:] unit):
    """Scale `products * outer(unit, unit) + penalty * I` to a unit diagonal.

    Return its upper triangle, the scales and its 1-norm. A column of zeros has the scale one.
    """
    cdef Py_ssize_t order = products.shape[0], step = products.strides[1] // 8, i, j
    cdef double[:, ::1] out = np.zeros((order, order))
    cdef double[::1] scales = np.empty(order)
    cdef double[:, ::1] spare = np.zeros((3, order))
    cdef double* factors = &spare[0, 0]
    cdef double* sums = &spare[1, 0]
    cdef double* sizes = &spare[2, 0]
    cdef const double* given
    cdef double* row
    cdef double root = sqrt(penalty), norm = 0.0
    with nogil:
        for i in range(order):
            scales[i] = hypot(sqrt(max(products[i, i], 0.0)) * unit[i], root) or 1.0
            factors[i] = unit[i] / scales[i]
        for i in range(order):
            given = &products[i, 0]
            row = &out[i, 0]
            row[i] = 1.0
            for j in range(i + 1, order):
                row[j] = given[j * step] * factors[j] * factors[i]
                sizes[j] = fabs(row[j])
                sums[j] += sizes[j]
            norm = max(norm, 1 + sums[i] + total_of(sizes + i + 1, order - i - 1))
    return out.base, scales.base, norm


cdef inline double total_of(const double* values, Py_ssize_t count) noexcept nogil:
    cdef double lanes[4]
    cdef Py_ssize_t i, lane
    memset(lanes, 0, sizeof(lanes))
    for i in range(count // 4):
        for lane in range(4):
            lanes[lane] += values[4 * i + lane]
    for i in range(count // 4 * 4, count):
        lanes[0] += values[i]
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])


def inverse_norm(const double[:, ::1] upper):
    """Estimate the 1-norm of inverse(U'U) as Hager (1984) does. It is infinite after overflow."""
    cdef Py_ssize_t order = upper.shape[0], peak, i
    cdef double[::1] x = np.empty(order)
    cdef uint64_t state = 1
    cdef Meter meter = Meter(0.0, 0.0)
    cdef double largest = 0.0, total
    with nogil:
        # Structured null vectors, such as that of twin columns, are orthogonal to a constant start.
        for i in range(order):
            state = state * 6364136223846793005ULL + 1442695040888963407ULL
            x[i] = <double> (state >> 40) / (1 << 23) - 1
        for _ in range(CONDITION_ROUNDS):
            solve_with_factor(&upper[0, 0], order, &x[0], 1, order)
            peak = 0
            for i in range(order):
                if fabs(x[i]) > fabs(x[peak]):
                    peak = i
            x[:] = 0.0
            x[peak] = 1.0
            solve_with_factor(&upper[0, 0], order, &x[0], 1, order)
            total = 0.0
            for i in range(order):
                total += fabs(x[i])
                x[i] = copysign(1.0, x[i])
            largest = max(largest, total) if total < INFINITY else INFINITY
            spend(&meter, 4.0 * order * order)
    return largest
