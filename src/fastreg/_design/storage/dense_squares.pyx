"""The cross-products of a dense X's columns, or of its rows, when the result fits in the cache.

A slab of X is centred and scaled, and multiplied while it is still in cache.
"""

from cython cimport floating
from libc.string cimport memset

from fastreg._design.storage.dense_view cimport (
    Conversion, View, convert, has_contiguous_rows, lines_of, part_of, view_of,
)
from fastreg._native.dispatch cimport Lines, advanced, kernels
from fastreg._native.runtime cimport aligned_rows, check_interrupt, count_tasks, run_split

import numpy as np

from fastreg._linalg.squares import mirror
from fastreg._native import cost

cdef double GEMM_WORK = cost.GEMM_WORK, LEAST_TASK = 4 * cost.SHARE_WORK
cdef double LONGEST_TASK = cost.LONGEST_TASK
# From this width, outer products repay writing a slab in the other order than that of X.
TURNED_WIDTH = 64

cdef enum:
    MOST_TASKS = 16
    # A slab has this many lines that are multiplied as outer products, or else lines of this many
    # bytes. Either way a strip of it stays in the first-level cache.
    SLAB_LINES = 128
    LINE_BYTES = 2048
    BAND = 24  # This many lines have their dot products with the later ones taken at once.


def column_products(X, rows, roots, shift, extra, bint in_float32=False):
    """Return B.T @ B, where B = [X[rows] - shift, extra] * roots[:, None]."""
    return Squares(X, rows, roots, shift, None, extra, False, in_float32).result()


def row_products(X, rows, roots, shift, factors, bint in_float32):
    """Return B @ B.T, where B = (X[rows] - shift) * roots[:, None] * factors."""
    return Squares(X, rows, roots, shift, factors, None, True, in_float32).result()


cdef class Squares:
    """Each task sums its own share of the depth, in rounds between which Ctrl-C is seen."""

    cdef View source, extra
    cdef const Py_ssize_t[::1] rows, extra_rows
    cdef const double[::1] roots, shift, factors
    cdef bint of_rows, in_float32
    cdef bint is_outer  # Whether the lines of a slab run along the width of the result.
    cdef Py_ssize_t depth, width, slab_depth, slab_stride, out_stride
    cdef Py_ssize_t n_tasks, n_rounds, round_number
    cdef double work
    cdef double[:, ::1] slabs, sums

    def __init__(self, X, rows, roots, shift, factors, extra, bint of_rows, bint in_float32):
        cdef Py_ssize_t size = 4 if in_float32 else 8, per_line = 64 // size
        self.source = view_of(X)
        self.rows = rows
        self.roots = roots
        self.shift = shift
        self.factors = factors
        self.of_rows = of_rows
        self.in_float32 = in_float32
        if extra is not None:
            self.extra = view_of(extra)
        self.depth = self.source.n_columns if of_rows else len(rows)
        self.width = len(rows) if of_rows else self.source.n_columns + self.extra.n_columns
        self.is_outer = has_contiguous_rows(self.source) != of_rows or self.width >= TURNED_WIDTH
        self.slab_depth = min(SLAB_LINES if self.is_outer else LINE_BYTES // size, self.depth)
        self.extra_rows = np.arange(self.slab_depth)
        self.out_stride = per_line * ((self.width + per_line - 1) // per_line | 1)
        self.slab_stride = self.out_stride
        if not self.is_outer:
            self.slab_stride = per_line * ((self.slab_depth + per_line - 1) // per_line | 1)
        self.work = self.depth * self.width * (2 + GEMM_WORK * self.width * size / 16)
        # Clearing and adding the sums of a task must not outweigh its products.
        cdef double most = min(self.work / LEAST_TASK, max(self.depth / 2048.0, 2.0))
        self.n_tasks = count_tasks(min(most, <double> MOST_TASKS, self.depth / 32.0))
        self.n_rounds = 1 + <Py_ssize_t> (self.work / self.n_tasks / LONGEST_TASK)
        n_lines = self.slab_depth if self.is_outer else self.width
        self.slabs = aligned_rows(self.n_tasks, n_lines * self.slab_stride * size // 8)
        self.sums = aligned_rows(self.n_tasks, self.width * self.out_stride * size // 8)

    cdef result(self):
        cdef double[:, ::1] out = np.empty((self.width, self.width))
        with nogil:
            while self.round_number < self.n_rounds:
                if self.round_number:
                    check_interrupt()
                run_split(run_tasks, <void*> self, self.n_tasks, 1, self.work / self.n_rounds)
                self.round_number += 1
            if self.in_float32:
                add_tasks(self, <float*> &self.sums[0, 0], &out[0, 0])
            else:
                add_tasks(self, &self.sums[0, 0], &out[0, 0])
        mirror(out)
        return out.base

    cdef void run_task(self, Py_ssize_t number) noexcept nogil:
        cdef Py_ssize_t n_parts = self.n_tasks * self.n_rounds
        cdef Py_ssize_t part = number * self.n_rounds + self.round_number
        cdef Py_ssize_t start = self.depth * part // n_parts, count
        cdef Py_ssize_t stop = self.depth * (part + 1) // n_parts
        cdef void* sums = &self.sums[number, 0]
        cdef Lines slab
        if not self.round_number:
            memset(sums, 0, self.width * self.out_stride * (4 if self.in_float32 else 8))
        while (count := min(self.slab_depth, stop - start)):
            slab = self.write_slab(start, count, &self.slabs[number, 0])
            if self.is_outer:
                kernels.outer_products(slab, slab, 1.0, True, sums, self.out_stride)
            else:
                add_upper_dots(slab, sums, self.out_stride)
            start += count

    cdef Lines write_slab(self, Py_ssize_t start, Py_ssize_t count, void* memory) noexcept nogil:
        cdef bint by_rows = self.is_outer != self.of_rows
        cdef View slab = View(
            memory, self.width if self.of_rows else count, count if self.of_rows else self.width,
            self.slab_stride if by_rows else 1, 1 if by_rows else self.slab_stride, self.in_float32,
        )
        cdef Py_ssize_t n_own = self.source.n_columns
        if self.of_rows:
            convert(
                part_of(self.source, 0, self.source.n_rows, start, count),
                Conversion(&self.rows[0], &self.roots[0], &self.shift[start], &self.factors[start]),
                slab,
            )
        else:
            convert(
                self.source,
                Conversion(&self.rows[start], &self.roots[start], &self.shift[0], NULL),
                part_of(slab, 0, count, 0, n_own),
            )
            convert(
                part_of(self.extra, start, count, 0, self.extra.n_columns),
                Conversion(&self.extra_rows[0], &self.roots[start], NULL, NULL),
                part_of(slab, 0, count, n_own, self.extra.n_columns),
            )
        cdef Lines lines = lines_of(slab)
        lines.stride = self.slab_stride
        lines.count = count if self.is_outer else self.width
        lines.length = self.width if self.is_outer else count
        return lines


cdef void run_tasks(void* squares, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t number
    for number in range(start, stop):
        (<Squares> squares).run_task(number)


cdef void add_upper_dots(Lines slab, void* sums, Py_ssize_t stride) noexcept nogil:
    cdef Lines band = slab, later = slab
    cdef Py_ssize_t first = 0, count, height = BAND if slab.count > 2 * BAND else 4
    while (count := min(height, slab.count - first)):
        band.first = later.first = advanced(slab, first * slab.stride)
        band.count = count
        later.count = slab.count - first
        if slab.is_float32:
            kernels.single_dots(later, band, <float*> sums + first * (stride + 1), stride)
        else:
            kernels.dots(later, NULL, band, <double*> sums + first * (stride + 1), stride)
        first += count


cdef void add_tasks(Squares self, const floating* sums, double* out) noexcept nogil:
    cdef Py_ssize_t task_step = self.sums.strides[0] // sizeof(floating), width = self.width
    cdef Py_ssize_t task, i, j
    cdef const floating* row
    for i in range(width):
        row = sums + i * self.out_stride
        for j in range(i, width):
            out[i * width + j] = row[j]
        for task in range(1, self.n_tasks):
            for j in range(i, width):
                out[i * width + j] += row[task * task_step + j]
