cdef enum:
    LONGEST_HISTORY = 24


cdef class History:
    cdef float[:, ::1] vectors  # The rows are a step, and then P times its change of the gradient.
    cdef Py_ssize_t length, size, count
    cdef readonly double scale  # The multiple of P that agrees with the last step.
    # These are s_i'y_j, where step i came no later than step j, and Y'P Y.
    cdef double step_products[LONGEST_HISTORY][LONGEST_HISTORY]
    cdef double change_products[LONGEST_HISTORY][LONGEST_HISTORY]
    # These are the products of the present gradient with the vectors, and with P times itself.
    cdef double products[2 * LONGEST_HISTORY]
    cdef double square

    cdef void clear(self) noexcept nogil
    cdef int set_gradient(
        self, const double* gradient, const double* preconditioned
    ) except -1 nogil
    cdef void record_step(self, const double* direction, double factor) noexcept nogil
    cdef int add(
        self, const double* gradient, const double* preconditioned, const double* earlier,
        double curvature,
    ) except -1 nogil
    cdef int write_direction(self, const double* preconditioned, double* out) except -1 nogil
