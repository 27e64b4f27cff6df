cdef class NormalOperator:
    cdef object design
    cdef Py_ssize_t n_rows, n_columns, count, step
    cdef readonly double work  # The work of both products.

    cdef int multiply(self, const double* directions, double* images, double* out) except -1 nogil
    cdef int correlate(self, const double* residuals, double* out) except -1 nogil
