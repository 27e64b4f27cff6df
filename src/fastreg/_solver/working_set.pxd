from fastreg._cd cimport Coordinates
from fastreg._design.panels.panel cimport Combination, Panel
from fastreg._native.runtime cimport Meter
from fastreg._penalty.penalty cimport Penalty


cdef class WorkingSet:
    cdef Coordinates at
    cdef readonly Meter meter
    cdef Panel panel  # The panel that sweeps use: the columns, or their Gram matrix.
    cdef readonly Panel columns  # This is None if the design has only moments.
    # Whether a Gram matrix would be too ill-conditioned to give the answer.
    cdef bint needs_columns
    cdef readonly object features, coef
    cdef object correlations
    cdef readonly Penalty penalty
    cdef double squared_target, gram_balance
    cdef double[:, ::1] terms, gradient, packed, trial, saved
    cdef double[::1] scratch, norms
    cdef Py_ssize_t[::1] feature_at, every_slot, support
    cdef Py_ssize_t n_support, largest_gram
    cdef double largest, noise_level
    # The rounding error of a gradient, if a step left the residual unusually accurate.
    cdef double residual_noise

    cpdef admit(self, slots, features)
    cdef grow(self, Py_ssize_t size)
    cdef int match_gradient(
        self, const double* coef, const double* gradient, double* target
    ) except -1 nogil
    cdef int forget_gram(self) except -1 nogil
    cdef double rounding(self) noexcept nogil
    cdef void set_alpha(self, double alpha) noexcept nogil
    cdef void update_support(self) noexcept nogil
    cdef Combination combination(self) noexcept nogil
    cdef int restart(self) except -1 nogil
    cdef int measure_gradient(self) except -1 nogil
    cdef double objective(self) noexcept nogil
    cdef double objective_on_support(self) noexcept nogil
    cdef int try_trial(self) except -1 nogil
    cdef int move_within_face(self, const double* point) except -1 nogil
    cdef double sweep_work(self) noexcept nogil
    cdef double least_sweep_work(self) noexcept nogil
    cdef void record_use(self, double n_read, double n_written, double n_products) noexcept nogil
    cdef int keep_to_columns(self) except -1 nogil
    cdef int choose_panel(self) except -1 nogil
