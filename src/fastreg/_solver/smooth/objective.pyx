"""The penalised loss and its gradient, in one pass over blocks of rows.

The parameters are a table with a row for each class: a coefficient for each column of A, and then
an intercept. The objective is the summed loss plus sum(ridge * coef^2) / 2. A pass may multiply in
float32.
"""

from cython cimport floating
from libc.string cimport memset

from fastreg._loss.loops cimport RowBlock
from fastreg._native.dispatch cimport kernels, typed_lines
from fastreg._native.runtime cimport aligned_rows, check_interrupt, count_tasks, run_split
from fastreg._solver.smooth.rows cimport Pass

import numpy as np

from fastreg._native import cost

# The work of the loss and its derivatives, for each row and for each of a row's predictors.
cdef double ROW_WORK = 10.0, PREDICTOR_WORK = 3.0
# The work of the calls in one iteration, and of its arithmetic on each coefficient.
cdef double ITERATION_WORK = 5e3, COEFFICIENT_WORK = 30.0
# A task has at least this much work, which repays handing it to a waiting worker.
cdef double LEAST_TASK = 2 * cost.SHARE_WORK
cdef double LONGEST_TASK = cost.LONGEST_TASK

cdef enum:
    COLUMN_GRAIN = 128  # This many columns stay in cache while their layout changes.
    # The places in a task's totals. The sum for each intercept follows them.
    LOSS = 0
    CURVATURE = 1
    INTERCEPTS = 2


cdef class SmoothObjective:
    """The parameters in the columns `fixed` stay at zero."""

    def __init__(self, Rows rows, LossLoops loss, fixed):
        self.rows = rows
        self.loss = loss
        self.n_classes = rows.n_classes
        self.width = rows.n_columns + 1
        self.size = self.n_classes * self.width
        self.fixed_places = self.fixed = fixed
        self.has_intercept = not (len(fixed) and fixed[len(fixed) - 1] == rows.n_columns)
        self.curvature_values = self.curvatures = np.empty(rows.n_rows)
        self.pass_work = rows.n_rows * (ROW_WORK + PREDICTOR_WORK * self.n_classes)

        # Each task has its own gradient, and clearing and adding those must not outweigh the pass.
        cdef double work = self.pass_work + rows.pass_work
        cdef double most = min(
            max(work / (10 * COEFFICIENT_WORK * self.size), 2.0), work / LEAST_TASK
        )
        self.n_tasks = count_tasks(min(most, cost.MOST_GRADIENTS, rows.n_rows // 16))
        self.n_rounds = 1 + <Py_ssize_t> (work / self.n_tasks / LONGEST_TASK)
        self.table_stride = 16 * ((rows.block_length + 15) // 16 | 1)
        self.coef = aligned_rows(1, rows.coef_values)[0]
        self.coef[:] = 0.0  # The kernels read its padding too.
        self.sums = aligned_rows(self.n_tasks, rows.coef_values)
        self.tables = aligned_rows(self.n_tasks, (self.n_classes + 3) * self.table_stride)
        self.copies = aligned_rows(self.n_tasks, rows.copy_values)
        self.totals = aligned_rows(self.n_tasks, INTERCEPTS + self.n_classes)
        self.ones = np.empty(self.table_stride)
        self.ones[:] = 1.0

    @property
    def iteration_work(self):
        return self.iteration_cost()

    def set_ridge(self, ridge):
        self.ridge_values = self.ridge = ridge

    def class_moments(self, const double[:, ::1] parameters, bint with_couplings):
        """Return for each class the sums of [A, 1], weighted by the rows' curvatures in that class.

        If asked, the weighted sum of the rows' Hessians comes with them, and otherwise None.
        """
        cdef double[:, ::1] sums = np.empty((self.n_classes, self.width))
        cdef bint in_float32 = self.rows.prefers_float32
        self.is_coupled = with_couplings
        if with_couplings:
            self.couplings = np.zeros((self.n_tasks, self.n_classes ** 2))
        with nogil:
            self.sum_over_rows(&parameters[0, 0], VARIANCES, in_float32, &sums[0, 0])
        self.is_coupled = False
        if not with_couplings:
            return sums.base, None
        by_task = self.couplings.base.view(np.float32 if in_float32 else float)
        hessian = -by_task[:, :self.n_classes ** 2].sum(axis=0, dtype=float)
        hessian = hessian.reshape(self.n_classes, -1)
        np.fill_diagonal(hessian, 0.0)  # Its rows sum to zero, which gives it without cancellation.
        np.fill_diagonal(hessian, -hessian.sum(axis=1))
        return sums.base, hessian

    def class_squares(self, const double[:, ::1] parameters):
        """Return the sums of `class_moments`, but for the squares of a sparse A."""
        cdef double[:, ::1] sums = np.empty((self.n_classes, self.width))
        with nogil:
            self.sum_over_rows(
                &parameters[0, 0], VARIANCES_BY_SQUARES, self.rows.prefers_float32, &sums[0, 0]
            )
        return sums.base

    cdef double iteration_cost(self) noexcept nogil:
        return self.pass_work + self.rows.pass_work + ITERATION_WORK + COEFFICIENT_WORK * self.size

    cdef double evaluate(
        self, const double* parameters, double* gradient, bint in_float32
    ) except? -1 nogil:
        """Write the gradient, and return the value, which may be NaN far from the minimum."""
        cdef double value = 0.0
        cdef Py_ssize_t task
        self.sum_over_rows(parameters, DERIVATIVES, in_float32, gradient)
        self.total_curvature = 0.0
        for task in range(self.n_tasks):
            value += self.totals[task, LOSS]
            self.total_curvature += self.totals[task, CURVATURE]
        value += self.add_penalty(parameters, &self.ridge_values[0], 1.0, gradient)
        self.clear_fixed(gradient)
        return value

    cdef double add_penalty(
        self, const double* parameters, const double* ridge, double sign, double* gradient
    ) noexcept nogil:
        """Add `sign` times this penalty's gradient, and return `sign` times its value."""
        cdef double slopes[COLUMN_GRAIN]
        cdef double value = 0.0
        cdef Py_ssize_t k, first, count, at, j
        for k in range(self.n_classes):
            first = 0
            while (count := min(<Py_ssize_t> COLUMN_GRAIN, self.width - 1 - first)):
                at = k * self.width + first
                for j in range(count):
                    slopes[j] = ridge[first + j] * parameters[at + j]
                kernels.axpy(count, sign, slopes, gradient + at)
                value += kernels.dot(count, slopes, parameters + at)
                first += count
        return sign * value / 2

    cdef void clear_fixed(self, double* table) noexcept nogil:
        cdef Py_ssize_t k, i
        for k in range(self.n_classes):
            for i in range(self.fixed_places.shape[0]):
                table[k * self.width + self.fixed_places[i]] = 0.0

    cdef int sum_over_rows(
        self, const double* parameters, Summand summand, bint in_float32, double* out
    ) except -1 nogil:
        cdef double work = (self.pass_work + self.rows.pass_work) / self.n_rounds
        cdef Py_ssize_t n_columns = self.width - 1, task, k
        self.parameters = parameters
        self.summand = summand
        self.in_float32 = in_float32
        self.out = out
        run_split(pack_part, <void*> self, n_columns, COLUMN_GRAIN, 3.0 * self.size)
        self.round_number = 0
        while self.round_number < self.n_rounds:
            if self.round_number:
                check_interrupt()
            if self.loss.needs_gil:
                for task in range(self.n_tasks):
                    self.run_task(task)
            else:
                run_split(run_tasks, <void*> self, self.n_tasks, 1, min(work, 4 * LONGEST_TASK))
            self.round_number += 1
        run_split(
            unpack_part, <void*> self, n_columns, COLUMN_GRAIN, 3.0 * self.n_tasks * self.size
        )
        for k in range(self.n_classes):
            out[k * self.width + n_columns] = 0.0
            for task in range(self.n_tasks):
                out[k * self.width + n_columns] += self.totals[task, INTERCEPTS + k]
        return 0

    cdef int run_task(self, Py_ssize_t number) except -1 nogil:
        """Take this task's rows of the present round."""
        cdef Py_ssize_t n_parts = self.n_tasks * self.n_rounds
        cdef Py_ssize_t part = number * self.n_rounds + self.round_number
        cdef Py_ssize_t stop = part_edge(self.rows.n_rows, part + 1, n_parts)
        cdef double* totals = &self.totals[number, 0]
        cdef double* spare = &self.tables[number, self.n_classes * self.table_stride]
        cdef Py_ssize_t value_bytes = 4 if self.in_float32 else 8
        cdef Pass task
        cdef RowBlock block
        if not self.round_number:
            memset(&self.sums[number, 0], 0, value_bytes * self.rows.coef_values)
            memset(totals, 0, 8 * (INTERCEPTS + self.n_classes))
        task.start = part_edge(self.rows.n_rows, part, n_parts)
        task.coef = &self.coef[0]
        task.sums = &self.sums[number, 0]
        task.copy = &self.copies[number, 0]
        while task.start < stop:
            task.table = typed_lines(
                &self.tables[number, 0], self.table_stride, self.n_classes,
                min(self.rows.block_length, stop - task.start), self.in_float32,
            )
            if self.in_float32:
                write_intercepts(self, <float*> task.table.first, task.table.length)
            else:
                write_intercepts(self, <double*> task.table.first, task.table.length)
            self.rows.add_products(&task)
            if self.summand == DERIVATIVES:
                block = RowBlock(task.start, task.table, &self.curvature_values[task.start], spare)
                totals[LOSS] += self.loss.to_gradient(&block)
                totals[CURVATURE] += kernels.dot(task.table.length, block.curvatures, &self.ones[0])
            else:
                block = RowBlock(task.start, task.table, spare + 2 * self.table_stride, spare)
                self.loss.to_variances(
                    &block, &self.couplings[number, 0] if self.is_coupled else NULL
                )
            self.rows.add_transposed(&task, self.summand == VARIANCES_BY_SQUARES)
            kernels.dots(
                task.table, NULL, typed_lines(&self.ones[0], 0, 1, task.table.length, False),
                totals + INTERCEPTS, 0,
            )
            task.start += task.table.length
        return 0


cdef inline Py_ssize_t part_edge(
    Py_ssize_t n_rows, Py_ssize_t part, Py_ssize_t n_parts
) noexcept nogil:
    return n_rows if part == n_parts else n_rows * part // n_parts // 16 * 16


cdef void write_intercepts(SmoothObjective self, floating* table, Py_ssize_t count) noexcept nogil:
    cdef floating intercept
    cdef Py_ssize_t k, i
    for k in range(self.n_classes):
        intercept = self.parameters[(k + 1) * self.width - 1]
        for i in range(count):
            table[k * self.table_stride + i] = intercept


cdef void run_tasks(void* objective, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t number
    for number in range(start, stop):
        (<SmoothObjective> objective).run_task(number)


cdef void pack_part(void* objective, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef double* coef = &(<SmoothObjective> objective).coef[0]
    if (<SmoothObjective> objective).in_float32:
        pack(<SmoothObjective> objective, <float*> coef, start, stop)
    else:
        pack(<SmoothObjective> objective, coef, start, stop)


cdef void pack(
    SmoothObjective self, floating* coef, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Copy these columns of the parameters into the type and the layout that the rows take."""
    cdef Py_ssize_t class_step = self.rows.class_step, step = self.rows.column_step, end, k, j
    cdef const double* line
    while start < stop:
        end = min(start + COLUMN_GRAIN, stop)
        for k in range(self.n_classes):
            line = self.parameters + k * self.width
            for j in range(start, end):
                coef[k * class_step + j * step] = line[j]
        start = end


cdef void unpack_part(void* objective, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef double* sums = &(<SmoothObjective> objective).sums[0, 0]
    if (<SmoothObjective> objective).in_float32:
        unpack(<SmoothObjective> objective, <float*> sums, start, stop)
    else:
        unpack(<SmoothObjective> objective, sums, start, stop)


cdef void unpack(
    SmoothObjective self, const floating* sums, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Add up these columns of the tasks' sums, in the layout of the parameters."""
    cdef Py_ssize_t task_step = self.sums.strides[0] // sizeof(floating)
    cdef Py_ssize_t step = self.rows.column_step, end, task, k, j
    cdef const floating* own
    cdef double* line
    while start < stop:
        end = min(start + COLUMN_GRAIN, stop)
        for k in range(self.n_classes):
            line = self.out + k * self.width
            own = sums + k * self.rows.class_step
            for j in range(start, end):
                line[j] = own[j * step]
            for task in range(1, self.n_tasks):
                for j in range(start, end):
                    line[j] += own[task * task_step + j * step]
        start = end
