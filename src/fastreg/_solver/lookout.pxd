from fastreg._solver.batch cimport Batch
from fastreg._solver.screening cimport Mix, Screen
from fastreg._solver.span cimport Span


cdef struct Point:  # a solution on the path, with its gradient as a mix of the two known ones
    double alpha
    double weights[2]


cdef class Lookout:
    cdef Screen screen
    cdef Span span
    cdef double[:, ::1] gradients, residuals, remainders
    cdef double[::1] urgency, weights
    cdef list picked
    cdef Point earlier, latest
    cdef double scanned_alpha, trust

    cdef Mix known_mix(self) noexcept nogil
    cdef Py_ssize_t count_clear(self, Batch batch, Mix mix) noexcept nogil
    cdef void forecast(self, double alpha, double* urgency) noexcept nogil
    cdef keep_scans(self, Batch batch, const double[:, ::1] scanned)
