from fastreg._solver.batch cimport Batch
from fastreg._solver.screening.kkt cimport Mix, KKTScreen


cdef class ResidualSpan:
    cdef double[:, ::1] remainders, mixes
    cdef double[::1] norms
    cdef unsigned char[::1] is_basis
    cdef Py_ssize_t size

    cdef void pick(self, Py_ssize_t start, double limit, bint needs_start) noexcept nogil
    cdef double weigh(self, Py_ssize_t i, double* weights) noexcept nogil
    cdef void measure(self, Py_ssize_t i) noexcept nogil
    cdef void eliminate(self, Py_ssize_t pivot, Py_ssize_t start) noexcept nogil


cdef struct PathPoint:  # A solution on the path, with its gradient as a mix of two known ones.
    double alpha
    double weights[2]


cdef class GradientBounds:
    cdef KKTScreen screen
    cdef ResidualSpan span
    cdef double[:, ::1] gradients, residuals, remainders
    cdef double[::1] kkt_ratios, weights
    cdef double[::1] scan_errors  # Each bounds the error of a known or a newly scanned gradient.
    cdef list picked
    cdef PathPoint earlier, latest
    cdef double scanned_alpha, trust
    cdef Py_ssize_t n_inconclusive  # The scans that were too coarse to settle what enters.
    cdef bint is_inconclusive  # Whether only the scans' errors stopped the last `count_feasible`.

    cdef Mix known_mix(self) noexcept nogil
    cdef Py_ssize_t count_feasible(self, Batch batch, Mix mix) noexcept nogil
    cdef void forecast(self, double alpha, double* kkt_ratios) noexcept nogil
    cdef keep_scans(self, Batch batch, const double[:, ::1] scanned)
