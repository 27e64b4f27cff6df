from fastreg._cd cimport Term, soft_threshold


# One group's problem, with the other groups held fixed. Its arrays have `size` values.
cdef struct GroupProblem:
    Py_ssize_t size
    const Term* terms
    double share  # The share of each L1 term that goes to the norm of the group.
    const double* gram  # The Gram matrix, of shape (size, size).
    double* coef  # This holds the present values, and receives the best.
    double* gradient  # This holds Z'r, and is overwritten.
    double* scratch  # This has room for 2 * size values.


cdef double dual_ratio(
    Py_ssize_t size, const double* gradient, const Term* terms, double share, double noise,
    double* scratch,
) noexcept nogil
cdef void solve_by_spectrum(
    GroupProblem block, const double* spectrum, double largest
) noexcept nogil
cdef void solve_by_descent(GroupProblem block, double noise) noexcept nogil
cdef double secular_root(
    Py_ssize_t size, const double* z, const double* spectrum, double shift, double threshold,
    double guess,
) noexcept nogil
cdef void leave_zero(GroupProblem block) noexcept nogil
cdef double rescale(GroupProblem block, double* fitted) noexcept nogil


cdef inline double free_gradient(double gradient, const Term* term) noexcept nogil:
    """Return the gradient, or zero if a bound at zero blocks its way."""
    return gradient if (term.upper > 0.0 if gradient > 0.0 else term.lower < 0.0) else 0.0


cdef inline double thresholded(double target, const Term* term, double share) noexcept nogil:
    """Return what a feature's own L1 term and its bounds leave of this target."""
    return free_gradient(soft_threshold(target, (1.0 - share) * term.l1), term)


cdef inline double best_coordinate(
    double target, const Term* term, double share, double norm
) noexcept nogil:
    """Return the minimum along one feature, with a ridge at `norm` for the group's term."""
    return thresholded(target, term, share) / (1.0 + term.l2 + (share * term.l1) ** 2 / norm)
