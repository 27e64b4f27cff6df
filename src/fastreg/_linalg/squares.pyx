"""The upper triangle of B.T @ B by our own kernel, with bands of its rows shared among threads."""

from cython cimport floating

from fastreg._native.dispatch cimport advanced, kernels, typed_lines
from fastreg._native.runtime cimport run_split

from fastreg._native import cost

cdef double GEMM_WORK = cost.GEMM_WORK

cdef enum:
    BAND = 96  # The rows of the result in one band.
    DEPTH = 192  # This many lines are multiplied at once, so that a strip of them stays in cache.
    MIRROR_TILE = 32  # A square of this side and its mirror image stay in cache.


cdef struct Square:
    Lines block
    double sign
    void* out
    Py_ssize_t stride, band


def add_square(floating[:, :] out, const floating[:, :] block):
    """Add block.T @ block to the upper triangle. Both must have contiguous rows."""
    cdef Py_ssize_t size = sizeof(floating)
    with nogil:
        add_upper_square(
            typed_lines(
                &block[0, 0], block.strides[0] // size, block.shape[0], block.shape[1], size == 4
            ),
            1.0, &out[0, 0], out.strides[0] // size,
        )


def mirror(double[:, ::1] matrix):
    """Copy the upper triangle into the lower."""
    cdef Lines rows = typed_lines(&matrix[0, 0], matrix.shape[1], len(matrix), len(matrix), False)
    with nogil:
        run_split(mirror_part, &rows, rows.count, MIRROR_TILE, 3.0 * rows.count * rows.count)


cdef void mirror_part(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef double* matrix = <double*> (<Lines*> context).first
    cdef Py_ssize_t order = (<Lines*> context).count, first, end, i, j
    while start < stop:
        end = min(start + MIRROR_TILE, stop)
        first = 0
        while first < end:
            for i in range(start, end):
                for j in range(first, min(first + MIRROR_TILE, i)):
                    matrix[i * order + j] = matrix[j * order + i]
            first += MIRROR_TILE
        start = end


cdef int add_upper_square(Lines block, double sign, void* out, Py_ssize_t stride) except -1 nogil:
    """Add sign * B.T @ B to the upper triangle. Some entries just below it are changed too."""
    cdef Square job = Square(
        block, sign, out, stride, BAND if block.length > 8 * BAND else BAND // 2
    )
    cdef double work = GEMM_WORK * block.count * block.length * block.length / 2
    return run_split(square_part, &job, count_bands(&job), 2, work)


cdef inline Py_ssize_t count_bands(Square* job) noexcept nogil:
    return 2 * ((job.block.length + 2 * job.band - 1) // (2 * job.band))


cdef void square_part(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Take some bands. Each long band is paired with a short one, to even out the work."""
    cdef Square* job = <Square*> context
    cdef Py_ssize_t n_bands = count_bands(job), n_done = 0, number, first
    cdef Lines left = job.block, right = job.block
    cdef Lines out = typed_lines(job.out, job.stride, 0, 0, job.block.is_float32)
    while n_done < job.block.count:
        left.count = right.count = min(<Py_ssize_t> DEPTH, job.block.count - n_done)
        for number in range(start, stop):
            first = job.band * (n_bands - 1 - number // 2 if number % 2 else number // 2)
            right.length = job.block.length - first
            left.length = min(job.band, right.length)
            left.first = right.first = advanced(job.block, n_done * job.block.stride + first)
            if left.length > 0:
                kernels.outer_products(
                    left, right, job.sign, True, <void*> advanced(out, first * (job.stride + 1)),
                    job.stride,
                )
        n_done += left.count
