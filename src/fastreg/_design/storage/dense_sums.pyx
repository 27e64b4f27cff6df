"""Sums down the columns of a dense X, in one pass that the spare threads share.

Wide X is cut into runs of columns. Tall X is cut into runs of rows that follow from its shape
alone, each with sums of its own.
"""

from libc.string cimport memset

from fastreg._design.storage.dense_view cimport (
    View, has_contiguous_rows, lines_of, part_of, view_of,
)
from fastreg._native.dispatch cimport Lines, advanced, kernels, lines
from fastreg._native.runtime cimport PRODUCT_WORK, count_tasks, run_split

import numpy as np

from fastreg._native import cost

cdef double LEAST_TASK = 2 * cost.SHARE_WORK, LONGEST_TASK = cost.LONGEST_TASK

cdef enum:
    # A task reads at least this many contiguous values at a stretch, for the prefetcher.
    SHORTEST_RUN = 512
    FEWEST_ROWS = 256
    MOST_PARTS = 16  # There are more runs of rows only if they would take too long.


cdef struct Sums:
    View X
    const double* shift
    Lines vectors  # A summary has only one, which is the weights.
    const double* target  # It is NULL for a scan.
    double* out
    Py_ssize_t n_sums, n_parts


def scan(X, const double[::1] shift, const double[:, ::1] vectors):
    """Return vectors @ (X - shift)."""
    cdef Py_ssize_t count = vectors.shape[0], n_rows = vectors.shape[1]
    return summed(Sums(
        view_of(X), &shift[0], lines(&vectors[0, 0], n_rows, count, n_rows, NULL), NULL, NULL,
        count, 1,
    ))


def summarise(X, const double[::1] shift, const double[::1] weights, const double[::1] target):
    """Return the weighted column sums of X - shift, of its square, and of it times the target."""
    cdef Lines vector = lines(&weights[0], 0, 1, weights.shape[0], NULL)
    return summed(Sums(view_of(X), &shift[0], vector, &target[0], NULL, 3, 1))


cdef summed(Sums job):
    cdef Py_ssize_t n_rows = job.X.n_rows, n_columns = job.X.n_columns, part
    cdef Py_ssize_t size = job.n_sums * n_columns
    cdef double work = (2 + PRODUCT_WORK * job.n_sums) * n_rows * n_columns
    cdef Py_ssize_t grain = SHORTEST_RUN if has_contiguous_rows(job.X) else 24
    cdef bint is_wide = n_columns >= 4 * grain and (n_columns > n_rows or grain == SHORTEST_RUN)
    cdef double most = min(work / LEAST_TASK, max(<double> MOST_PARTS, work / LONGEST_TASK))
    if not is_wide:
        job.n_parts = count_tasks(min(most, max(n_rows // FEWEST_ROWS, min(n_rows, 2))))
    cdef double[:, :, ::1] out = np.empty((job.n_parts, job.n_sums, n_columns))
    if not size:
        return out.base[0]
    job.out = &out[0, 0, 0]
    with nogil:
        if is_wide:
            run_split(by_columns, &job, n_columns, grain, work)
        else:
            run_split(by_rows, &job, job.n_parts, 1, work)
        for part in range(1, job.n_parts):
            kernels.axpy(size, 1.0, &out[part, 0, 0], job.out)
    return out.base[0] if job.n_parts == 1 else out.base[0].copy()


cdef void by_columns(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Sums* job = <Sums*> context
    write_sums(job, 0, job.X.n_rows, start, stop - start, job.out)


cdef void by_rows(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Sums* job = <Sums*> context
    cdef Py_ssize_t n_rows = job.X.n_rows, n_columns = job.X.n_columns, part, first
    for part in range(start, stop):
        first = n_rows * part // job.n_parts
        write_sums(
            job, first, n_rows * (part + 1) // job.n_parts - first, 0, n_columns,
            job.out + part * job.n_sums * n_columns,
        )


cdef void write_sums(
    Sums* job, Py_ssize_t row, Py_ssize_t n_rows, Py_ssize_t column, Py_ssize_t n_columns,
    double* out,
) noexcept nogil:
    cdef View part = part_of(job.X, row, n_rows, column, n_columns)
    cdef Py_ssize_t stride = job.X.n_columns, i
    cdef const double* shift = job.shift + column
    cdef Lines vectors = job.vectors
    cdef const double* weights = <const double*> advanced(vectors, row)
    vectors.first = weights
    vectors.length = n_rows
    out += column
    # Fresh pages from np.zeros would fault twice: when read, and when written.
    for i in range(job.n_sums):
        memset(out + i * stride, 0, 8 * n_columns)
    if job.target:
        kernel = kernels.summarise_rows if has_contiguous_rows(part) else kernels.summarise_columns
        kernel(lines_of(part), shift, weights, job.target + row, out, stride)
    elif has_contiguous_rows(part):
        kernels.combine(lines_of(part), shift, vectors, 1.0, out, stride)
    else:
        kernels.dots(lines_of(part), shift, vectors, out, stride)
