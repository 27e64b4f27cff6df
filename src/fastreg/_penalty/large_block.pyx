"""The minimum over one large group, as in `block`, but with no square matrix.

Columns that share no row before centring, such as the dummies of a category, have the Gram matrix

    D - o o',   with D = diag(1 + o^2),

where o holds their means over their spreads. For a move d, -(o'd)^2 / 2 is the least of
m^2 / 2 - m o'd over a number m, which is the move of the intercept. With m held the problem is
diagonal, and is solved by the secular equation of `block`. A search over m then makes it exact.

Any other large group takes coordinate descent on its columns (Simon et al., 2013).
"""

from libc.math cimport cos, fabs, sqrt
from libc.string cimport memcpy, memset

from fastreg._design.panels.panel cimport GramBlock
from fastreg._native.dispatch cimport kernels
from fastreg._native.runtime cimport CALL_WORK, spend
from fastreg._penalty.block cimport (
    best_coordinate, dual_ratio, leave_zero, rescale, secular_root, thresholded,
)

# Rounding may leave this relative error in a product with the Gram matrix.
cdef double MISMATCH = 1e-11
# This curvature is added in m, as a full set of dummies has none of its own.
cdef double DAMPING = 1e-10
cdef double SLOPE_LEFT = 1e-6  # The search over m ends at this share of its first slope.
# Until the root is bracketed, m grows by at most this factor in one step.
cdef double MOST_GROWTH = 100.0
cdef double SETTLED = 1e-2  # Descent within a group ends at this share of the first pass's change.
# The longest coefficients whose product is read from the residual.
cdef double WIDEST_LENGTH = 10.0

cdef enum:
    MOST_TRIALS = 50  # The search over m takes about four trials.
    MOST_PASSES = 10


cdef struct Dummies:  # The problem of `solve_dummies`, with m left open.
    GroupProblem block  # Its gradient is that at zero, for m = 0.
    const double* offsets
    const double* scales  # The largest L1 term, divided by each feature's own.
    const double* spectrum  # (D + l2) * scales ** 2
    double threshold
    double first_mean  # The value of o'w where the move starts.
    double norm  # The norm of the latest solution, from which the next search for a norm starts.


cdef int describe_dummies(
    GroupProblem block, Panel panel, const Py_ssize_t* slots, double largest, double* workspace
) except -1 nogil:
    """Return whether the Gram matrix is D - o o', and if so write what `solve_dummies` needs.

    One row of the matrix proposes o, and a product with a fixed vector confirms it. So dummies are
    recognised on every kind of panel. `block.gradient` must be the panel's present gradient.
    """
    cdef Py_ssize_t size = block.size, j
    cdef double* offsets = workspace
    cdef double* probe = block.scratch
    cdef double* moved_gradient = block.scratch + size
    cdef double along, diagonal, expected
    propose_offsets(panel, slots, size, offsets)
    for j in range(size):
        probe[j] = cos(<double> j * j) / sqrt(size)
    along = kernels.dot(size, offsets, probe)
    panel.apply_many(slots, size, probe)
    panel.gradients(slots, size, moved_gradient, size)
    for j in range(size):
        probe[j] = -probe[j]
    panel.apply_many(slots, size, probe)

    for j in range(size):
        diagonal = 1.0 + offsets[j] ** 2
        expected = block.gradient[j] + diagonal * probe[j] + offsets[j] * along
        if not fabs(moved_gradient[j] - expected) <= MISMATCH * diagonal:
            return False
        workspace[size + j] = largest / block.terms[j].l1
    return True


cdef int propose_offsets(
    Panel panel, const Py_ssize_t* slots, Py_ssize_t size, double* offsets
) except -1 nogil:
    """Read o from the products of different columns, which would be -o[i] o[j]."""
    cdef double second_by_third, first_square = 0.0
    cdef Py_ssize_t j
    panel.settle()
    panel.products(GramBlock(slots, 1, slots, size, offsets, size))
    panel.products(GramBlock(slots + 1, 1, slots + 2, 1, &second_by_third, 1))
    if second_by_third:
        first_square = -offsets[1] * offsets[2] / second_by_third
    if not first_square > 0.0:  # This happens when there is no intercept.
        memset(offsets, 0, 8 * size)
        return 0
    offsets[0] = sqrt(first_square)
    for j in range(1, size):
        offsets[j] /= -offsets[0]
    return 0


cdef void solve_dummies(
    GroupProblem block, double* workspace, double largest, double noise
) noexcept nogil:
    """Find the best m by secants until it is bracketed, and then by the Illinois method."""
    cdef Py_ssize_t size = block.size, j, _
    cdef Dummies dummies = Dummies(
        block, workspace, workspace + size, workspace + 2 * size, 0.0, 0.0, 0.0
    )
    cdef double squared_norm = 0.0, diagonal
    for j in range(size):
        diagonal = 1.0 + dummies.offsets[j] ** 2
        workspace[2 * size + j] = (diagonal + block.terms[j].l2) * dummies.scales[j] ** 2
        block.gradient[j] += diagonal * block.coef[j]
        squared_norm += (block.coef[j] / dummies.scales[j]) ** 2
    dummies.threshold = block.share * largest
    dummies.first_mean = kernels.dot(size, dummies.offsets, block.coef)
    dummies.norm = sqrt(squared_norm)

    # The slope rises with m, at a rate of at most one. `near` stays short of the root.
    cdef double near = 0.0, near_slope = solve_diagonal(&dummies, 0.0)
    cdef double far = 0.0, far_slope = 0.0
    cdef double enough = max(SLOPE_LEFT * fabs(near_slope), noise)
    cdef double trial = -near_slope, slope, step
    cdef bint was_short = True
    if fabs(near_slope) <= enough:
        return
    for _ in range(MOST_TRIALS):
        slope = solve_diagonal(&dummies, trial)
        if fabs(slope) <= enough:
            return
        if (slope > 0.0) != (near_slope > 0.0):
            if not was_short:
                near_slope /= 2
            far = trial
            far_slope = slope
            was_short = False
        elif far_slope:
            if was_short:
                far_slope /= 2
            near = trial
            near_slope = slope
            was_short = True
        else:
            step = MOST_GROWTH * trial
            if fabs(slope * (trial - near)) < fabs(step) * (fabs(near_slope) - fabs(slope)):
                step = slope * (trial - near) / (near_slope - slope)
            near = trial
            near_slope = slope
            trial += step
            continue
        trial = near + (far - near) * near_slope / (near_slope - far_slope)
    solve_diagonal(&dummies, near)  # Any m short of the root lowers the objective.


cdef double solve_diagonal(Dummies* dummies, double m) noexcept nogil:
    """Write the best coefficients for this m. Return the slope of the objective in m there."""
    cdef GroupProblem block = dummies.block
    cdef double* z = block.scratch
    cdef double target, norm
    cdef Py_ssize_t j
    for j in range(block.size):
        target = block.gradient[j] + m * dummies.offsets[j]
        z[j] = thresholded(target, &block.terms[j], block.share) * dummies.scales[j]
    norm = secular_root(block.size, z, dummies.spectrum, 0.0, dummies.threshold, dummies.norm)
    for j in range(block.size):
        block.coef[j] = (
            dummies.scales[j] * z[j] * norm / (dummies.spectrum[j] * norm + dummies.threshold)
        )
    dummies.norm = norm
    cdef double mean = kernels.dot(block.size, dummies.offsets, block.coef)
    return (1.0 + DAMPING) * m - (mean - dummies.first_mean)


cdef struct GroupColumns:  # A group's place on a panel.
    const Py_ssize_t* slots
    double* applied  # The coefficients that the panel's residual accounts for.
    double* changes
    Meter* meter


cdef int solve_on_panel(
    GroupProblem block, Panel panel, const Py_ssize_t* slots, double* workspace, double noise,
    Meter* meter,
) except -1 nogil:
    """Take the steps of `solve_by_descent`, with products from the panel.

    The panel is left as it was.
    """
    cdef Py_ssize_t size = block.size
    cdef double* start = workspace
    cdef GroupColumns columns = GroupColumns(slots, workspace + size, workspace + 2 * size, meter)
    memcpy(start, block.coef, 8 * size)
    memcpy(columns.applied, block.coef, 8 * size)
    memset(block.coef, 0, 8 * size)
    move_panel(panel, columns, size, block.coef)
    panel.gradients(slots, size, block.gradient, size)
    if dual_ratio(size, block.gradient, block.terms, block.share, noise, block.scratch) > 1.0:
        memcpy(block.coef, start, 8 * size)
        descend(block, panel, columns, noise)
    return move_panel(panel, columns, size, start)


cdef int descend(
    GroupProblem block, Panel panel, GroupColumns columns, double noise
) except -1 nogil:
    cdef double norm = rescale_on_panel(block, panel, columns), largest, first = 0.0
    cdef Py_ssize_t n_passes
    if not norm:
        leave_zero(block)
        norm = rescale_on_panel(block, panel, columns)
    for n_passes in range(MOST_PASSES):
        if not norm:
            break
        largest = sweep(block, panel, columns, norm)
        norm = rescale_on_panel(block, panel, columns)
        if n_passes == 0:
            first = largest
        if largest <= max(SETTLED * first, noise):
            break
    return 0


cdef double sweep(
    GroupProblem block, Panel panel, GroupColumns columns, double norm
) except -1 nogil:
    """Update each coefficient once, and return the largest change."""
    cdef double gradient, best, change, largest = 0.0
    cdef Py_ssize_t j
    move_panel(panel, columns, block.size, block.coef)
    for j in range(block.size):
        panel.gradient(columns.slots[j], &gradient)
        best = best_coordinate(block.coef[j] + gradient, &block.terms[j], block.share, norm)
        change = best - block.coef[j]
        if change:
            panel.apply(columns.slots[j], &change)
            block.coef[j] = columns.applied[j] = best
            largest = max(largest, fabs(change))
        spend(columns.meter, CALL_WORK / 2 + panel.read_work + panel.write_work)
    panel.settle()
    return largest


cdef double rescale_on_panel(GroupProblem block, Panel panel, GroupColumns columns) except -1 nogil:
    """Move to the best multiple of the coefficients. Return the group's term there, or 0."""
    cdef double* fitted = block.scratch
    cdef double length = sqrt(kernels.dot(block.size, block.coef, block.coef))
    cdef Py_ssize_t j
    if not length:
        return 0.0
    # The target has length one. A far longer move would leave its rounding in the residual, and a
    # far shorter one would be lost in the residual's.
    if not 1 / WIDEST_LENGTH < length < WIDEST_LENGTH:
        for j in range(block.size):
            block.coef[j] /= length
    move_panel(panel, columns, block.size, block.coef)
    panel.gradients(columns.slots, block.size, fitted, block.size)
    spend(columns.meter, block.size * panel.read_work)
    for j in range(block.size):
        fitted[j] = block.gradient[j] - fitted[j]
    return rescale(block, fitted)


cdef int move_panel(
    Panel panel, GroupColumns columns, Py_ssize_t size, const double* coef
) except -1 nogil:
    """Make the panel's residual that of these coefficients."""
    cdef Py_ssize_t j
    for j in range(size):
        columns.changes[j] = coef[j] - columns.applied[j]
        columns.applied[j] = coef[j]
    panel.apply_many(columns.slots, size, columns.changes)
    return spend(columns.meter, size * panel.write_work)
