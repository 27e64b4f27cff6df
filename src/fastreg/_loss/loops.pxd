from fastreg._native.dispatch cimport Lines


cdef struct RowBlock:  # Some consecutive rows.
    Py_ssize_t start
    Lines table  # A line for each predictor, with a value for each row. It is overwritten.
    double* curvatures  # These receive the weighted trace of each row's Hessian.
    double* spare  # This has room for two values for each row.


cdef class LossLoops:
    cdef readonly Py_ssize_t n_rows, n_predictors
    cdef const double[::1] weights
    cdef bint needs_gil  # If so, the loss may raise, and is called only on the solver's own thread.

    cdef double evaluate(
        self, Py_ssize_t start, Py_ssize_t count, const double* predictors, double* residuals,
        double* curvatures,
    ) except? -1 nogil
    cdef double to_gradient(self, RowBlock* block) except? -1 nogil
    cdef void to_variances(self, RowBlock* block, void* couplings) noexcept nogil
    cdef int times_hessian(self, const double* curvatures, double* changes) except -1 nogil
    cdef int write_mean_hessian(self, const double* curvatures, double* out) except -1 nogil
    cdef double dual_curvature(
        self, const double* residuals, const double* curvatures
    ) except? -1 nogil
    cdef double twice_pearson(
        self, const double* residuals, const double* curvatures
    ) noexcept nogil
