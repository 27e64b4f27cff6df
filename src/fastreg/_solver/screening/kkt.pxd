from fastreg._native.dispatch cimport Lines
from fastreg._penalty.penalty cimport Penalty


cdef struct Mix:  # A weighted sum of gradients, each of shape (n_tasks, n_features).
    Lines known
    Lines scanned
    # The weights of the known gradients come first, then those of the scanned ones.
    const double* weights


cdef class KKTScreen:
    cdef Penalty penalty
    cdef double[:, ::1] thresholds, outside, mixed
    cdef Py_ssize_t n_tasks, size, down

    cdef void mark(self, Py_ssize_t feature, bint is_inside) noexcept nogil
    cdef double kkt_slack(self, Mix mix, double alpha) noexcept nogil
    cdef void raise_kkt_ratios(self, Mix mix, double alpha, double* ratios) noexcept nogil
    cdef const double* dual_norms(self, Mix mix, Py_ssize_t start, Py_ssize_t count) noexcept nogil
