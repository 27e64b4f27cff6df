"""The minimum over one group. With t its L1 terms and s their share, the penalty is

    s |t * w|_2 + (1 - s) sum t |w|.

For s = 1 the eigenvalues of the group's Gram matrix reduce that to one equation in the norm (Yang
and Hastie, 2024). Otherwise coordinate descent runs inside the group (Simon et al., 2013).
"""

from libc.math cimport fabs, sqrt
from libc.string cimport memset

from fastreg._cd cimport clip
from fastreg._native.dispatch cimport kernels

# Descent within a group ends once a pass changes it by this share of the first pass's change.
cdef double SETTLED = 1e-3
cdef double HUGE = 1e150  # The square of this cap is still finite.

cdef enum:
    SHORT = 8  # Up to this many values, a plain loop is quicker than a call of the kernels.
    MOST_PASSES = 30
    MOST_ITERATIONS = 50  # Newton's method in one unknown takes about five iterations.


cdef inline double dot(Py_ssize_t size, const double* x, const double* y) noexcept nogil:
    if size > SHORT:
        return kernels.dot(size, x, y)
    cdef double total = 0.0
    for i in range(size):
        total += x[i] * y[i]
    return total


cdef inline void axpy(Py_ssize_t size, double factor, const double* x, double* y) noexcept nogil:
    if size > SHORT:
        kernels.axpy(size, factor, x, y)
    else:
        for i in range(size):
            y[i] += factor * x[i]


cdef double dual_ratio(
    Py_ssize_t size, const double* gradient, const Term* terms, double share, double noise,
    double* scratch,
) noexcept nogil:
    """Return the least multiple of the penalty that holds the group at zero at this gradient."""
    cdef double ratio = 0.0, squares = 0.0, total, excess, step
    cdef Py_ssize_t j, _
    for j in range(size):
        excess = fabs(free_gradient(gradient[j], &terms[j])) - noise
        scratch[j] = min(excess / terms[j].l1, HUGE) if excess > 0.0 else 0.0
        ratio = max(ratio, scratch[j])
        squares = squares + scratch[j] ** 2
    if share == 1.0 or not squares:
        return sqrt(squares)
    # |(x - (1 - s) ratio)+| - s ratio is convex and falls, so Newton's steps only rise.
    for _ in range(MOST_ITERATIONS):
        squares = total = 0.0
        for j in range(size):
            excess = max(scratch[j] - (1.0 - share) * ratio, 0.0)
            squares = squares + excess ** 2
            total = total + excess
        step = (sqrt(squares) - share * ratio) / (share + (1.0 - share) * total / sqrt(squares))
        if not step > 1e-16 * ratio:
            break
        ratio += step
    return ratio


cdef void solve_by_spectrum(
    GroupProblem block, const double* spectrum, double largest
) noexcept nogil:
    """In u = D w, with D the terms over the `largest`, the penalty is largest * |u|.

    `spectrum` has the eigenvalues of the Gram matrix in u, and then a row for each eigenvector. The
    largest L2 term shifts them all. That majorises any smaller one, and is exact if all are alike.
    """
    cdef Py_ssize_t size = block.size, i
    cdef const double* vectors = spectrum + size
    cdef double* z = block.scratch
    cdef double* scales = block.scratch + size
    cdef double squared_norm = 0.0, shift = 0.0, norm, part
    for i in range(size):
        scales[i] = largest / block.terms[i].l1
        block.coef[i] /= scales[i]
        block.gradient[i] *= scales[i]
        squared_norm += block.coef[i] ** 2
        shift = max(shift, block.terms[i].l2 * scales[i] ** 2)
    if shift:
        for i in range(size):
            block.gradient[i] += (shift - block.terms[i].l2 * scales[i] ** 2) * block.coef[i]
    for i in range(size):
        z[i] = dot(size, vectors + i * size, block.gradient)
        z[i] += spectrum[i] * dot(size, vectors + i * size, block.coef)
    memset(block.coef, 0, 8 * size)
    norm = secular_root(size, z, spectrum, shift, largest, sqrt(squared_norm))
    if not norm:
        return
    for i in range(size):
        part = z[i] * norm / ((spectrum[i] + shift) * norm + largest)
        axpy(size, part, vectors + i * size, block.coef)
    for i in range(size):
        block.coef[i] *= scales[i]


cdef double secular_root(
    Py_ssize_t size, const double* z, const double* spectrum, double shift, double threshold,
    double guess,
) noexcept nogil:
    """Return the norm at which |z / ((spectrum + shift) * norm + threshold)| is one, or else 0.

    One over that length is concave in the norm. So Newton's steps rise to the root, after at most
    one that falls from the guess.
    """
    cdef double squares = 0.0, top = 0.0, slope, part, step
    cdef Py_ssize_t i, _
    for i in range(size):
        squares += z[i] ** 2
        top = max(top, spectrum[i] + shift)
    if not sqrt(squares) > threshold:
        return 0.0
    cdef double least = (sqrt(squares) - threshold) / top
    cdef double norm = max(guess, least)
    for _ in range(MOST_ITERATIONS):
        squares = slope = 0.0
        for i in range(size):
            part = 1.0 / ((spectrum[i] + shift) * norm + threshold)
            squares += (z[i] * part) ** 2
            slope += (z[i] * part) ** 2 * part * (spectrum[i] + shift)
        step = (sqrt(squares) - 1.0) * squares / slope
        norm = max(norm + step, least)
        if not fabs(step) > 1e-8 * norm:
            break
    return norm


cdef void solve_by_descent(GroupProblem block, double noise) noexcept nogil:
    """The norm is majorised by a ridge for each pass, and the length is then made exact."""
    cdef Py_ssize_t size = block.size, j, _
    cdef double* fitted = block.scratch  # This holds gram @ coef.
    cdef double* target = block.gradient  # This becomes the gradient at zero.
    cdef double norm, best, change, largest, first = 0.0
    multiply(block, fitted)
    axpy(size, 1.0, fitted, target)
    if dual_ratio(size, target, block.terms, block.share, noise, block.scratch + size) <= 1.0:
        memset(block.coef, 0, 8 * size)
        return
    norm = rescale(block, fitted)
    if not norm:
        leave_zero(block)
        multiply(block, fitted)
        norm = rescale(block, fitted)
    if not norm:
        return
    for _ in range(MOST_PASSES):
        largest = 0.0
        for j in range(size):
            best = block.coef[j] + target[j] - fitted[j]
            best = best_coordinate(best, &block.terms[j], block.share, norm)
            change = best - block.coef[j]
            if change:
                axpy(size, change, block.gram + j * size, fitted)
                block.coef[j] = best
                largest = max(largest, fabs(change))
        norm = rescale(block, fitted)
        first = first or largest
        if not norm or largest <= max(SETTLED * first, noise):
            return


cdef void leave_zero(GroupProblem block) noexcept nogil:
    """Point the coefficients the steepest way out of zero, given the gradient there."""
    cdef const Term* term
    cdef double slope
    cdef Py_ssize_t j
    for j in range(block.size):
        term = &block.terms[j]
        slope = thresholded(block.gradient[j], term, block.share)
        block.coef[j] = clip(slope / term.l1 / term.l1, -HUGE, HUGE)


cdef void multiply(GroupProblem block, double* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(block.size):
        out[j] = dot(block.size, block.gram + j * block.size, block.coef)


cdef double rescale(GroupProblem block, double* fitted) noexcept nogil:
    """Move to the best multiple of the coefficients. Return the group's term there, or 0."""
    cdef double squares = 0.0, gain = dot(block.size, block.gradient, block.coef)
    cdef double factor = dot(block.size, fitted, block.coef)
    cdef Py_ssize_t j
    for j in range(block.size):
        squares += (block.terms[j].l1 * block.coef[j]) ** 2
        factor += block.terms[j].l2 * block.coef[j] ** 2
        gain -= (1.0 - block.share) * block.terms[j].l1 * fabs(block.coef[j])
    gain -= block.share * sqrt(squares)
    factor = gain / factor if gain > 0.0 and factor > 0.0 else 0.0
    for j in range(block.size):
        block.coef[j] = factor * block.coef[j]
        fitted[j] = factor * fitted[j]
    return factor * block.share * sqrt(squares)
