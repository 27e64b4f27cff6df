from fastreg._loss.loops cimport LossLoops
from fastreg._solver.smooth.rows cimport Rows


cdef enum Summand:  # What a pass multiplies by A and adds up.
    DERIVATIVES
    VARIANCES
    VARIANCES_BY_SQUARES


cdef class SmoothObjective:
    cdef readonly Rows rows
    cdef readonly LossLoops loss
    cdef readonly Py_ssize_t n_classes, width, size
    cdef readonly object fixed
    cdef readonly bint has_intercept
    cdef readonly object ridge  # The L2 term of each column of A.
    cdef readonly object curvatures  # The weighted trace of each row's Hessian, at the last pass.
    cdef double total_curvature
    cdef const Py_ssize_t[::1] fixed_places
    cdef const double[::1] ridge_values
    cdef double[::1] curvature_values, coef, ones
    cdef double pass_work
    cdef Py_ssize_t n_tasks, table_stride
    # The arrays have a row for each task.
    cdef double[:, ::1] sums, tables, copies, totals, couplings
    # These describe the pass in progress.
    cdef const double* parameters
    cdef double* out
    cdef Summand summand
    cdef bint in_float32, is_coupled
    cdef Py_ssize_t round_number, n_rounds

    cdef double iteration_cost(self) noexcept nogil
    cdef double evaluate(
        self, const double* parameters, double* gradient, bint in_float32
    ) except? -1 nogil
    cdef double add_penalty(
        self, const double* parameters, const double* ridge, double sign, double* gradient
    ) noexcept nogil
    cdef void clear_fixed(self, double* table) noexcept nogil
    cdef int sum_over_rows(
        self, const double* parameters, Summand summand, bint in_float32, double* out
    ) except -1 nogil
    cdef int run_task(self, Py_ssize_t number) except -1 nogil
