from fastreg._solver.batch cimport Batch
from fastreg._solver.working_set cimport WorkingSet


cdef class Stack:
    cdef Batch batch  # The solutions of the present problem.
    cdef Py_ssize_t n_loaded, max_sweeps
    cdef const double[:, :, ::1] grams, all_correlations, tables, starts
    cdef double[:, ::1] gram_values, correlation_values, table
    cdef double[:, :, :, ::1] coefs
    cdef Py_ssize_t[::1] order
    cdef double[:, ::1] gaps
    cdef Py_ssize_t[:, ::1] n_sweeps, statuses
    cdef readonly object correlations
    cdef readonly double squared_target

    cdef int load_next(self, WorkingSet working) except -1 nogil
    cdef int try_start(self, WorkingSet working, const double* start) except -1 nogil
    cdef int approach(self, WorkingSet working) except -1 nogil
    cdef int sweep_movers(self, WorkingSet working) except -1 nogil
    cdef void anticipate(self, WorkingSet working, Py_ssize_t i) noexcept nogil
    cdef void store(self) noexcept nogil
