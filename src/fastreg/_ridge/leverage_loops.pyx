"""The last step to leave-one-out errors, whose short axes NumPy would broadcast slowly."""


def to_left_out_errors(double[:, :, ::1] fitted, const double[:, :] y, const double[:, ::1] slack):
    """Overwrite fitted[row, target, alpha] with (y[row, target] - that) / slack[row, alpha]."""
    cdef Py_ssize_t row, target, alpha
    cdef double value
    with nogil:
        for row in range(fitted.shape[0]):
            for target in range(fitted.shape[1]):
                value = y[row, target]
                for alpha in range(fitted.shape[2]):
                    fitted[row, target, alpha] -= value
                    fitted[row, target, alpha] /= -slack[row, alpha]
