from fastreg._native.dispatch cimport Lines
from fastreg._native.runtime cimport CALL_WORK, PRODUCT_WORK, stream_work


cdef struct Combination:  # The non-zero coefficients of a solution.
    const Py_ssize_t* slots
    Lines values  # There is one line per task, with one value per slot.


cdef struct GramBlock:  # out[r][c] = the product of the columns in slots rows[r] and columns[c]
    const Py_ssize_t* rows
    Py_ssize_t n_rows
    const Py_ssize_t* columns
    Py_ssize_t n_columns
    double* out
    Py_ssize_t stride


cdef class Panel:
    cdef readonly Py_ssize_t size, n_tasks, n_samples
    cdef double[:, ::1] target, state, band
    cdef readonly double read_work, write_work, product_work
    cdef readonly double rounding  # A stored column is within this distance of the true one.
    cdef bint has_residual  # Whether the state is the residual, and not the gradient.

    cdef int add_times(self, const double* coef, Py_ssize_t count, double* out) except -1 nogil
    cdef int write_correlations(self, Lines vectors, double* out) except -1 nogil
    cdef Py_ssize_t expect(self, const Py_ssize_t* slots, Py_ssize_t count) except -1 nogil
    cdef void gradient(self, Py_ssize_t slot, double* out) noexcept nogil
    cdef void apply(self, Py_ssize_t slot, const double* change) noexcept nogil
    cdef int apply_many(
        self, const Py_ssize_t* slots, Py_ssize_t count, const double* changes
    ) except -1 nogil
    cdef void settle(self) noexcept nogil
    cdef int gradients(
        self, const Py_ssize_t* slots, Py_ssize_t count, double* out, Py_ssize_t stride
    ) except -1 nogil
    cdef int restart(self, Combination combination) except -1 nogil
    cdef void copy_residual(self, double* out) noexcept nogil
    cdef write_residuals(
        self, const Py_ssize_t[::1] slots, const double[:, :, ::1] coefs, double[:, :, ::1] out
    )
    cdef double squared_residual(self, Combination combination) noexcept nogil
    cdef int products(self, GramBlock block) except -1 nogil
    cdef int lower_products(
        self, const Py_ssize_t* slots, Py_ssize_t first, Py_ssize_t count, double* out,
        Py_ssize_t stride,
    ) except -1 nogil

    cdef double dot_entries(
        self, Py_ssize_t slot, const double* weights, const double* vector
    ) noexcept nogil
    cdef void add_entries(
        self, Py_ssize_t slot, double factor, const double* weights, double* to
    ) noexcept nogil
    cdef double square_entries(self, Py_ssize_t slot, const double* weights) noexcept nogil
    cdef int entry_dots(
        self, const Py_ssize_t* slots, Py_ssize_t count, Lines vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil
    cdef int mix_entries(self, Combination combination, double* to) except -1 nogil
    cdef int weighted_products(self, GramBlock block, const double* weights) except -1 nogil


cdef inline double gram_row_work(double size, double n_tasks) noexcept nogil:
    """Return the work of accounting for one slot's change in a Gram matrix of this size."""
    cdef double entry_work = stream_work(size * size) + PRODUCT_WORK * (n_tasks - 1)
    return size * entry_work + CALL_WORK / 2 * n_tasks
