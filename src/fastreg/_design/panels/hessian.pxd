cimport cython

from fastreg._design.panels.panel cimport Panel


@cython.final
cdef class HessianPanel(Panel):
    cdef Panel source
    cdef const double[::1] roots
    cdef double[:, ::1] curvature, whitener, couplings, loadings
    cdef Py_ssize_t n_classes, n_rows
    cdef double least
    cdef Py_ssize_t[::1] classes, origins, picks, positions
    cdef double[::1] factors, values, row
    cdef double* mixed
    cdef double* absorbed

    cdef void reweigh(self, const double* curvature, const double* whitener) noexcept nogil
    cdef int load(self, Py_ssize_t first, Py_ssize_t stop, double* norms) except -1 nogil
    cdef void write_couplings(self, Py_ssize_t k) noexcept nogil
    cdef Py_ssize_t pick(
        self, const Py_ssize_t* slots, Py_ssize_t count, Py_ssize_t k, Py_ssize_t* picks,
        Py_ssize_t* positions,
    ) noexcept nogil
    cdef const double* weighted_predictor(self, Py_ssize_t k) noexcept nogil
    cdef double* predictor(self, Py_ssize_t k) noexcept nogil
    cdef double completed(self, Py_ssize_t slot, double product) noexcept nogil
    cdef void absorb(self, Py_ssize_t slot, double change) noexcept nogil
