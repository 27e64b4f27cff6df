cdef enum:
    # A solver has three points. The fourth has only the curvatures of a damped model.
    N_POINTS = 4
    DAMPED = 3


cdef struct InterceptStep:  # Newton's step for the intercepts alone.
    double* change
    double* whitener  # A W such that W'W inverts their Hessian. It is zero if there are none.
    double violation  # The largest of their gradients.
    double decrement  # Twice the gain that the step promises.
    double curvature  # The mean curvature of a row.


cdef struct Point:
    Py_ssize_t number  # This says which of the loss's buffers it uses.
    double* coef
    double* intercept
    double loss
    double predictor_change  # The largest on the step that led here, in the `predictor_unit`.
    # These two are filled in when they are first needed.
    InterceptStep step
    double* gradient
    bint has_step, has_gradient


cdef class ScaledLoss:
    cdef readonly Py_ssize_t n_classes, size
    cdef readonly double y_spread
    cdef double predictor_unit
    cdef readonly bint fit_intercept, may_interpolate
    cdef readonly object null_intercept
    # A coefficient joins the quadratic model once its gradient exceeds this share of its L1 term.
    # With 0, every feature is in the working set from the start.
    cdef public double entry_share
    cdef public bint is_approximate  # Whether its Hessians may, so far, not be the true ones.
    cdef public double magnitude  # The size of the terms that cancel in the loss.
    # A loss below this has every row on the side of its own class.
    cdef double separating_loss
    # The work of a gradient and a line search: a fixed part, and that of each slot.
    cdef double fixed_work, slot_work
    cdef Point points[N_POINTS]
    cdef double[:, :, :, ::1] coefs_and_gradients
    cdef double[:, :, ::1] of_intercepts
    cdef double* shift  # The intercepts' change along the present line.

    cdef resize(self, Py_ssize_t size, Point* kept)
    cdef object view(self, Point* point)
    cdef double step_cost(self) noexcept nogil
    cdef int evaluate(self, Point* point) except -1 nogil
    cdef int begin_line(self, Point* start, const double* change) except -1 nogil
    cdef int move(self, Point* start, double length, Point* out) except -1 nogil
    cdef InterceptStep* intercept_step(self, Point* point) except NULL nogil
    cdef int write_gradient(self, Point* point) except -1 nogil
    cdef double residual_norm(self, Point* point) except? -1 nogil
    cdef double dual_curvature(self, Point* point) except? -1 nogil
    cdef Point* damped(self, Point* point, double damping) except NULL nogil

    cdef int evaluate_loss(self, Point* point) except -1 nogil
    cdef int evaluate_on_line(self, Point* start, double length, Point* out) except -1 nogil
    cdef int write_coupling(self, Point* start, const double* change, double* out) except -1 nogil
    cdef int write_intercept_derivatives(
        self, Point* point, double* mean_residual, double* hessian
    ) except -1 nogil
