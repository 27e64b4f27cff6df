"""The group and sparse-group lasso (Yuan and Lin, 2006; Simon et al., 2013).

The table has each feature's L1 term t as if it stood alone. A group shares out its terms:

    s |t * w|_2 + (1 - s) sum t |w|.

So columns keep their norm of one, whatever their units. Each feature may have an L2 term too.
A feature that is in no group, or has no penalty, is left to the elastic net's rules.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy

from fastreg._cd cimport Coordinates, Movement, Term, soft_threshold, update_value
from fastreg._design.panels.panel cimport Panel
from fastreg._linalg.jacobi cimport diagonalise
from fastreg._native.dispatch cimport Lines
from fastreg._native.runtime cimport CALL_WORK, Meter, spend
from fastreg._penalty.block cimport GroupProblem, dual_ratio, solve_by_descent, solve_by_spectrum
from fastreg._penalty.large_block cimport (
    SCRATCH_ROWS,
    describe_dummies,
    solve_dummies,
    solve_on_panel,
)
from fastreg._penalty.penalty cimport ElasticNetPenalty, SlotOptimality, Penalty

import numpy as np

from fastreg._linalg import decompositions
from fastreg._native import cost
from fastreg._penalty.penalty import ClasswisePenalty

# If a group's least term is this share of its largest, eigenvalues keep eight digits.
cdef double LIKE_TERMS = 1e-4
# One shift of the eigenvalues serves for L2 terms that are within this factor of each other.
cdef double LIKE_RIDGES = 2.0
# An eigenvalue below this share of the largest is rounding, where columns are dependent.
cdef double LEAST_EIGENVALUE = 1e-15
cdef double MARGIN = 1 + 1e-10  # Right at its entry alpha, a group only ever tends to zero.
# A usual visit to a group takes this many passes over its Gram matrix.
cdef double BLOCK_PASSES = 4.0
cdef double DUMMY_WORK = 100.0  # The work for each level, in the root searches of a usual visit.
cdef double GRAM_PER_COLUMNS = 4.0  # A Gram matrix may cost this many passes over its columns.

cdef enum:
    SMALL = 10  # Up to this many columns, Jacobi rotations are quicker than a call of NumPy.
    LARGE = 200  # Past this many columns, dummies are quicker without their Gram matrix.
    ALWAYS_SQUARE = 500  # Up to this many columns, any other group has a Gram matrix: 2 MB.


cdef enum Matrix:  # What is held for a group.
    NOTHING  # The group has not left zero yet.
    GRAM
    SPECTRUM
    DUMMIES  # The diagonal and the rank-one term of its Gram matrix.
    COLUMNS  # The group has no matrix, only scratch space.


cdef class Layout:
    """Group g has the places `members[starts[g]:starts[g + 1]]`. `labels` is -1 for no group."""

    cdef readonly object labels
    cdef Py_ssize_t[::1] members, starts
    cdef Py_ssize_t[::1] group_at  # The group that starts at each place, or -1.
    cdef Py_ssize_t count
    cdef double[:, ::1] scratch  # This is as wide as the largest group.
    cdef double[:, ::1] terms

    def __init__(self, labels):
        order = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0):]
        firsts = np.flatnonzero(np.diff(labels[order], prepend=-1))
        self.labels = labels
        self.members = order
        self.count = len(firsts)
        self.starts = np.append(firsts, len(order))
        self.group_at = np.full(len(labels), -1, np.intp)
        self.group_at.base[order[firsts]] = np.arange(self.count)
        width = np.diff(self.starts).max(initial=1)
        self.scratch = np.empty((4, width))
        self.terms = np.empty((width, 4))

    cdef inline Py_ssize_t size(self, Py_ssize_t g) noexcept nogil:
        return self.starts[g + 1] - self.starts[g]

    cdef inline const Py_ssize_t* places(self, Py_ssize_t g) noexcept nogil:
        return &self.members[self.starts[g]]

    cdef double* pack(self, Py_ssize_t g, const double* values, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.size(g)):
            self.scratch[row, j] = values[self.places(g)[j]]
        return &self.scratch[row, 0]

    cdef const Term* pack_terms(self, Py_ssize_t g, const Term* terms) noexcept nogil:
        cdef Term* packed = <Term*> &self.terms[0, 0]
        cdef Py_ssize_t j
        for j in range(self.size(g)):
            packed[j] = terms[self.places(g)[j]]
        return packed


cdef class GroupPenalty(Penalty):
    """`labels` and `shares` have each feature's group, or -1, and its group's share."""

    cdef ElasticNetPenalty alone
    cdef Penalty classwise
    cdef readonly object labels, shares
    cdef Layout features  # The groups of all the features. Only one path uses it at a time.
    cdef const double[::1] share_of
    cdef double[::1] radii

    def __init__(self, table, labels, shares):
        Penalty.__init__(self, table)
        self.alone = ElasticNetPenalty(table)
        self.classwise = ClasswisePenalty(table)
        self.update = update_value
        self.is_grouped = True
        l1, _, lower, upper = table.T
        labels = np.where((shares > 0) & (l1 > 0) & (lower < upper), labels, -1)
        is_shared = np.bincount(labels + 1)[labels + 1] > 1
        self.labels = np.where(is_shared, labels, -1).astype(np.intp, copy=False)
        self.shares = shares
        self.share_of = shares
        self.features = Layout(self.labels)
        # A residual of norm e moves a group's dual ratio by at most e |1 / t|.
        with np.errstate(all="ignore"):
            radii = np.bincount(self.labels + 1, l1 ** -2.0)[self.labels + 1] ** -0.5
        self.radii = np.where(self.labels < 0, l1, np.maximum(radii, np.finfo(float).tiny))

    def with_group_members(self, features):
        is_wanted = np.zeros(self.labels.max() + 2, bool)
        is_wanted[self.labels[features] + 1] = True
        is_wanted[0] = False
        return np.union1d(features, np.flatnonzero(is_wanted[self.labels + 1]))

    def thresholds(self):
        """`dual_norms` gives every member its group's ratio, times the same radius."""
        return np.where(self.labels < 0, self.alone.thresholds(), self.radii.base)

    def at_largest_alpha(self):
        """Every member of a group is held at zero there, so no group is left."""
        return self.alone.at_largest_alpha()

    def largest_alpha(self, gradient):
        """Apply the elastic net's rule to gradients that have their groups' ratios."""
        scales = np.where(self.labels < 0, 1.0, self.table[:, 0] / np.maximum(self.radii, 1e-300))
        return MARGIN * self.alone.largest_alpha((self.slopes(gradient) * scales)[None])

    cdef Penalty for_working_set(self):
        return WorkingGroups(self)

    cdef const double* dual_norms(
        self, Lines gradients, Py_ssize_t first, double* out
    ) noexcept nogil:
        """Each class has groups of its own, so the largest of the classes' ratios counts."""
        cdef const double* gradient = <const double*> gradients.first
        cdef const Py_ssize_t* places
        cdef Py_ssize_t g, j, k
        cdef double ratio
        memcpy(out, gradient, 8 * self.size)
        if gradients.count > 1:
            self.classwise.dual_norms(gradients, 0, out)
        for g in range(self.features.count):
            places = self.features.places(g)
            ratio = 0.0
            for k in range(gradients.count):
                ratio = max(ratio, dual_ratio(
                    self.features.size(g),
                    self.features.pack(g, gradient + k * gradients.stride, 0),
                    self.features.pack_terms(g, self.terms), self.share_of[places[0]], 0.0,
                    &self.features.scratch[1, 0],
                ))
            for j in range(self.features.size(g)):
                out[places[j]] = ratio * self.radii[places[0]]
        return out


cdef class WorkingGroups(Penalty):
    """The penalty on a working set, which only ever gains whole groups."""

    cdef ElasticNetPenalty alone
    cdef GroupPenalty on_all  # The same penalty, on all the features.
    cdef readonly object labels, shares  # Each slot's group, and its group's share.
    cdef Layout slots
    cdef const Py_ssize_t[::1] label_at
    cdef const double[::1] share_at
    cdef list buffers
    cdef size_t[::1] matrices  # A group's first slot has the address of its matrix in the buffers.
    cdef unsigned char[::1] held  # A group's first slot has the kind of Matrix that is held for it.
    cdef unsigned char[::1] memory
    cdef SlotOptimality* optimalities  # Each slot's optimality, stored in the buffer above.
    cdef double largest_square

    def __init__(self, GroupPenalty on_all):
        Penalty.__init__(self, on_all.table)
        self.on_all = on_all
        self.alone = on_all.alone
        self.is_grouped = True
        self.buffers = []
        self.labels = on_all.labels[:0]
        self.shares = on_all.shares[:0]
        self.matrices = np.zeros(0, np.uintp)
        self.held = np.zeros(0, np.uint8)
        self.largest_square = cost.LARGEST_DENSE_STEP

    def with_group_members(self, features):
        return self.on_all.with_group_members(features)

    def rescaled(self, table, classes, slots):
        """Each class has groups of its own."""
        labels = np.full(len(table), -1, np.intp)
        shares = np.zeros(len(table))
        own = self.labels[slots]
        labels[:len(slots)] = np.where(own < 0, -1, own + classes * (own.max() + 1))
        shares[:len(slots)] = self.shares[slots]
        return GroupPenalty(table, labels, shares)

    cdef follow(self, slots, features):
        self.label_at = self.labels = np.append(self.labels, self.on_all.labels[features])
        self.share_at = self.shares = np.append(self.shares, self.on_all.shares[features])
        self.slots = Layout(self.labels)
        self.memory = np.empty(len(self.labels) * sizeof(SlotOptimality), np.uint8)
        self.optimalities = <SlotOptimality*> &self.memory[0]
        sizes = np.append(np.diff(self.slots.starts), 0)[self.slots.group_at.base[slots]]
        # A large group gets memory for a square matrix only once it turns out to need one.
        lengths = sizes * np.where(sizes > LARGE, SCRATCH_ROWS, sizes + 1)
        ends = np.cumsum(lengths)
        cdef double[::1] workspace = np.empty(lengths.sum() + 1)
        self.buffers.append(workspace)
        addresses = np.uintp(<size_t> &workspace[0]) + (8 * (ends - lengths)).astype(np.uintp)
        self.matrices = np.append(self.matrices, addresses)
        self.held = np.append(self.held, np.full(len(slots), NOTHING, np.uint8))

    cdef int sweep_slots(
        self, Panel panel, Coordinates at, const Py_ssize_t* order, Py_ssize_t count,
        Movement* movement, Meter* meter,
    ) except -1 nogil:
        cdef Py_ssize_t i, slot
        cdef double size
        movement[0] = Movement(0.0, 0)
        for i in range(count):
            slot = order[i]
            if self.label_at[slot] < 0 or at.terms[slot].l1 == 0.0:
                size = update_value(panel, &at, slot)
                movement.n_changed += size > 0.0
                movement.largest = max(movement.largest, size)
                spend(meter, CALL_WORK / 2 + panel.read_work + (panel.write_work if size else 0.0))
            elif self.slots.group_at[slot] >= 0:
                self.visit(panel, &at, self.slots.group_at[slot], movement, meter)
        panel.settle()
        return 0

    cdef int visit(
        self, Panel panel, Coordinates* at, Py_ssize_t g, Movement* movement, Meter* meter
    ) except -1 nogil:
        cdef const Py_ssize_t* slots = self.slots.places(g)
        cdef Py_ssize_t size = self.slots.size(g), first = slots[0], j
        cdef GroupProblem block = GroupProblem(
            size, self.slots.pack_terms(g, at.terms), self.share_at[first], NULL,
            self.slots.pack(g, at.coef, 0), &self.slots.scratch[1, 0], &self.slots.scratch[2, 0],
        )
        cdef double largest = 0.0, moved = 0.0
        cdef bint was_zero = True, drops_any = False
        panel.gradients(slots, size, block.gradient, size)
        for j in range(size):
            was_zero &= block.coef[j] == 0.0
            largest = max(largest, block.terms[j].l1)
        spend(meter, size * (CALL_WORK / 2 + panel.read_work))
        if was_zero and 1.0 >= dual_ratio(
            size, block.gradient, block.terms, block.share, at.noise, block.scratch
        ):
            return 0
        if self.held[first] == NOTHING:
            self.held[first] = self.prepare(panel, slots, block, largest, meter)
        cdef double* workspace = <double*> self.matrices[first]
        cdef double solving_work = BLOCK_PASSES * size
        if self.held[first] == SPECTRUM:
            solve_by_spectrum(block, workspace, largest)
        elif self.held[first] == GRAM:
            block.gram = workspace
            solve_by_descent(block, at.noise)
        elif self.held[first] == DUMMIES:
            solve_dummies(block, workspace, largest, at.noise)
            solving_work = DUMMY_WORK
        else:
            solve_on_panel(block, panel, slots, workspace, at.noise, meter)
            solving_work = 0.0  # That solve has counted its own work.
        for j in range(size):
            moved = max(moved, fabs(block.coef[j] - at.coef[slots[j]]))
            drops_any |= block.coef[j] == 0.0 and at.coef[slots[j]] != 0.0
        if moved > at.noise or drops_any:
            for j in range(size):
                block.scratch[j] = block.coef[j] - at.coef[slots[j]]
                at.coef[slots[j]] = block.coef[j] + 0.0  # Adding zero turns -0.0 into 0.0.
                movement.n_changed += block.scratch[j] != 0.0
            panel.apply_many(slots, size, block.scratch)
            movement.largest = max(movement.largest, moved)
        return spend(meter, size * (panel.write_work + solving_work + 2 * CALL_WORK))

    cdef int prepare(
        self, Panel panel, const Py_ssize_t* slots, GroupProblem block, double largest, Meter* meter
    ) except -1 nogil:
        """Choose how to solve the group, and write what that needs. Return which Matrix it is."""
        cdef Py_ssize_t size = block.size
        if size > LARGE:
            if describe_dummies(block, panel, slots, largest, <double*> self.matrices[slots[0]]):
                return DUMMIES
            if size > self.largest_square:
                return COLUMNS
            if size > ALWAYS_SQUARE and size > GRAM_PER_COLUMNS * panel.write_work:
                return COLUMNS
            with gil:
                self.allocate_square(slots[0], size)
        spend(meter, size * size * (panel.product_work + 10.0 * size))
        return self.write_square(panel, slots, block, largest)

    cdef allocate_square(self, Py_ssize_t first, Py_ssize_t size):
        cdef double[::1] workspace = np.empty(size * (size + 1))
        self.buffers.append(workspace)
        self.matrices[first] = <size_t> &workspace[0]

    cdef int write_square(
        self, Panel panel, const Py_ssize_t* slots, GroupProblem block, double largest
    ) except -1 nogil:
        """Write the group's Gram matrix, or its spectrum if that serves. Return which."""
        cdef double* matrix = <double*> self.matrices[slots[0]]
        cdef Py_ssize_t size = block.size, i, j
        cdef bint has_spectrum = block.share == 1.0 and block.terms[0].lower < 0.0
        cdef double least_ridge = INFINITY, largest_ridge = 0.0, ridge
        for j in range(size):
            has_spectrum &= block.terms[j].l1 >= LIKE_TERMS * largest
            ridge = block.terms[j].l2 * (largest / block.terms[j].l1) ** 2
            least_ridge = min(least_ridge, ridge)
            largest_ridge = max(largest_ridge, ridge)
        has_spectrum &= largest_ridge <= LIKE_RIDGES * least_ridge
        for j in range(size):
            block.scratch[j] = largest / block.terms[j].l1 if has_spectrum else 1.0
        panel.lower_products(slots, 0, size, matrix, size)
        for i in range(size):
            for j in range(i + 1):
                matrix[i * size + j] *= block.scratch[i] * block.scratch[j]
                matrix[j * size + i] = matrix[i * size + j]
        if has_spectrum:
            to_spectrum(size, matrix)
        return SPECTRUM if has_spectrum else GRAM

    cdef double group_discount(self, Coordinates* at) noexcept nogil:
        cdef const Py_ssize_t* slots
        cdef double total = 0.0, squares, plain, part
        cdef Py_ssize_t g, j
        for g in range(self.slots.count):
            slots = self.slots.places(g)
            squares = 0.0
            plain = 0.0
            for j in range(self.slots.size(g)):
                part = at.terms[slots[j]].l1 * fabs(at.coef[slots[j]])
                squares = squares + part * part
                plain = plain + part
            total += self.share_at[slots[0]] * (plain - sqrt(squares))
        return total

    cdef Py_ssize_t largest_group(self) noexcept nogil:
        return self.slots.scratch.shape[1]

    cdef Py_ssize_t count_norms(self, Coordinates* at) noexcept nogil:
        cdef Py_ssize_t count = 0, slot
        for slot in range(at.size):
            if at.coef[slot]:
                count += self.label_at[slot] < 0 or self.share_at[slot] < 1.0
        return count + self.slots.count

    cdef void measure(self, Coordinates* at, double* norms) noexcept nogil:
        self.alone.measure(at, norms)

    cdef void write_ridges(self, Coordinates* at, const double* norms, double* out) noexcept nogil:
        cdef const Py_ssize_t* slots
        cdef double squares, share, l1
        cdef Py_ssize_t g, j, slot
        self.alone.write_ridges(at, norms, out)
        for g in range(self.slots.count):
            slots = self.slots.places(g)
            share = self.share_at[slots[0]]
            squares = 0.0
            for j in range(self.slots.size(g)):
                squares += (at.terms[slots[j]].l1 * norms[slots[j]]) ** 2
            for j in range(self.slots.size(g)):
                slot = slots[j]
                l1 = at.terms[slot].l1
                if norms[slot] and squares:
                    out[slot] -= share * l1 * (1 / norms[slot] - l1 / sqrt(squares))

    cdef void examine(self, Coordinates* at, const double* gradient) noexcept nogil:
        cdef const Py_ssize_t* slots
        cdef const Term* term
        cdef double ratio, share, norm, ridge, best, move, worst
        cdef double* slopes
        cdef bint would_enter
        cdef Py_ssize_t g, j, slot
        for g in range(self.slots.count):
            slots = self.slots.places(g)
            norm = 0.0
            worst = 0.0
            would_enter = False
            share = self.share_at[slots[0]]
            slopes = self.slots.pack(g, gradient, 0)
            for j in range(self.slots.size(g)):
                slopes[j] -= at.terms[slots[j]].l2 * at.coef[slots[j]]
                norm += (at.terms[slots[j]].l1 * at.coef[slots[j]]) ** 2
            ratio = dual_ratio(
                self.slots.size(g), slopes, self.slots.pack_terms(g, at.terms), share, at.noise,
                &self.slots.scratch[1, 0],
            )
            for j in range(self.slots.size(g)):
                slot = slots[j]
                term = &at.terms[slot]
                move = fabs(gradient[slot]) * (1.0 - 1.0 / ratio) if ratio > 1.0 else 0.0
                # This is the violation of this coefficient alone, with the norm as a ridge.
                if norm:
                    ridge = term.l2 + share * term.l1 ** 2 / sqrt(norm)
                    best = soft_threshold(at.coef[slot] + gradient[slot], (1.0 - share) * term.l1)
                    move = fabs(max(best / (1.0 + ridge), term.lower) - at.coef[slot])
                worst = max(worst, move)
                would_enter |= at.coef[slot] == 0.0 and move > at.noise
                self.optimalities[slot] = SlotOptimality(
                    0.0, ratio * term.l1 + at.noise, slopes[j] * at.coef[slot], False
                )
            # A sweep visits the group at its first slot.
            self.optimalities[slots[0]].violation = worst
            self.optimalities[slots[0]].is_resting = would_enter

    cdef SlotOptimality optimality(
        self, Coordinates* at, const double* gradient, Py_ssize_t slot
    ) noexcept nogil:
        if self.label_at[slot] < 0 or at.terms[slot].l1 == 0.0:
            return self.alone.optimality(at, gradient, slot)
        return self.optimalities[slot]

    cdef void project_to_face(self, Coordinates* at, double* trial) noexcept nogil:
        """Signs matter only under an L1 term of their own. A group stops where it would turn."""
        cdef const Py_ssize_t* slots
        cdef const Term* term
        cdef double agreement
        cdef Py_ssize_t g, j, slot
        for slot in range(at.size):
            term = &at.terms[slot]
            if term.l1 > 0.0 and (self.label_at[slot] < 0 or self.share_at[slot] < 1.0):
                trial[slot] = trial[slot] if trial[slot] * at.coef[slot] > 0.0 else 0.0
            trial[slot] = min(max(trial[slot], term.lower), term.upper)
        for g in range(self.slots.count):
            slots = self.slots.places(g)
            agreement = 0.0
            for j in range(self.slots.size(g)):
                agreement += at.terms[slots[j]].l1 ** 2 * trial[slots[j]] * at.coef[slots[j]]
            if agreement <= 0.0 < at.terms[slots[0]].l1:
                for j in range(self.slots.size(g)):
                    trial[slots[j]] = 0.0


cdef int to_spectrum(Py_ssize_t size, double* matrix) except -1 nogil:
    """Overwrite a symmetric matrix with a row of eigenvalues, and a row for each vector."""
    cdef double copy[SMALL * SMALL]
    cdef double top = 0.0
    cdef Py_ssize_t j
    if size <= SMALL:
        memcpy(copy, matrix, 8 * size * size)
        diagonalise(size, copy, matrix + size)
        for j in range(size):
            matrix[j] = copy[j * (size + 1)]
    else:
        with gil:
            by_numpy(np.asarray(<double[:size + 1, :size]> matrix))
    for j in range(size):
        top = max(top, matrix[j])
    for j in range(size):
        matrix[j] = max(matrix[j], LEAST_EIGENVALUE * top)
    return 0


cdef by_numpy(rows):
    values, vectors = decompositions.eigh(rows[:len(rows) - 1])
    rows[0] = values
    rows[1:] = vectors.T
