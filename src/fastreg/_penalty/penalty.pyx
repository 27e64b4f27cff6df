"""All that the solver knows of the penalty. In its units, each feature adds

    alpha * (l1 |w| + l2 |w|^2 / 2),  for lower <= w <= upper.

Every option is a case of those four numbers, but for groups (`group.pyx`). For one task this is the
elastic net (Zou and Hastie, 2005). For several, |w| is a norm across them (Yuan and Lin, 2006).
"""

from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.string cimport memmove, memset

from fastreg._cd cimport best_value, clip, row_shrinkage, sweep, update_row, update_value

import numpy as np

cdef double UNCORRELATED = 1e-14  # A gradient this small is rounding error.

cdef enum:
    TILE = 256  # This many slots are taken together, so that each task's values are read in order.


cdef class Penalty:
    """`table` has l1, l2, lower and upper in each row. Arrays have one row per task."""

    def __init__(self, table):
        cdef const double[:, ::1] rows = table
        self.table = table
        self.terms = <const Term*> &rows[0, 0]
        self.size = rows.shape[0]

    def always_active(self):
        return np.array([j for j in range(self.size) if is_always_active(&self.terms[j])], np.intp)

    def negligibly_penalised(self, double alpha):
        """Return the features with next to no penalty at this alpha."""
        features = [j for j in range(self.size) if is_negligible(&self.terms[j], alpha)]
        return np.array(features, np.intp)

    def thresholds(self):
        """Return what a positive and a negative gradient must exceed, over alpha, to enter.

        The thresholds are infinite where a bound blocks the way. If both agree, there is one row.
        """
        cdef Py_ssize_t j, down = 0
        for j in range(self.size):
            down |= (self.terms[j].upper > 0.0) != (self.terms[j].lower < 0.0)
        cdef double[:, ::1] out = np.empty((1 + down, self.size))
        for j in range(self.size):
            out[0, j] = self.terms[j].l1 if self.terms[j].upper > 0.0 else INFINITY
            out[down, j] = self.terms[j].l1 if self.terms[j].lower < 0.0 else INFINITY
        return out.base

    def slopes(self, const double[:, ::1] gradient):
        """Return what is compared with the `thresholds`, given a gradient for each task."""
        cdef double[::1] out = np.empty(self.size)
        cdef Lines every = Lines(
            &gradient[0, 0], self.size, gradient.shape[0], self.size, NULL, False
        )
        cdef const double* slopes = self.dual_norms(every, 0, &out[0])
        memmove(&out[0], slopes, 8 * self.size)
        return out.base

    def at_largest_alpha(self):
        """Return this penalty with each penalised feature held at its value nearest zero."""
        held = self.table.copy()
        is_penalised = held[:, :2].any(axis=1)
        held[is_penalised, 2:] = np.clip(0.0, held[:, 2], held[:, 3])[is_penalised, None]
        return type(self)(held)

    def largest_alpha(self, gradient):
        """Return the alpha at which a penalised feature first moves, given the gradient before."""
        cdef const double[::1] slopes = self.slopes(gradient)
        cdef double largest = 0.0, rest
        cdef const Term* term
        for j in range(self.size):
            term = &self.terms[j]
            rest = clip(0.0, term.lower, term.upper)
            if term.l1 > 0.0 and fabs(slopes[j]) > UNCORRELATED and may_move(rest, slopes[j], term):
                largest = max(largest, fabs(slopes[j]) / (term.l1 + term.l2 * fabs(rest)))
        return largest

    def with_group_members(self, features):
        """Return these increasing features, and those that must be in a working set with them."""
        return features

    def rescaled(self, table, classes, slots):
        """Return this kind of penalty for a Newton model, whose terms and bounds are in `table`.

        Its first features are the coefficients of these classes, in these slots of the working set.
        """
        return ElasticNetPenalty(table)

    cdef Penalty for_working_set(self):
        """Return a penalty that may keep state for the slots of a working set."""
        return self

    cdef follow(self, slots, features):
        """The working set has put these features into these slots."""

    cdef int sweep_slots(
        self, Panel panel, Coordinates at, const Py_ssize_t* order, Py_ssize_t count,
        Movement* movement, Meter* meter,
    ) except -1 nogil:
        return sweep(panel, at, order, count, movement, meter)

    cdef double group_discount(self, Coordinates* at) noexcept nogil:
        """Return how much less the penalty is than the sum of each slot's term."""
        return 0.0

    cdef Py_ssize_t largest_group(self) noexcept nogil:
        """Return the most slots that lie under one norm."""
        return 1

    cdef Py_ssize_t count_norms(self, Coordinates* at) noexcept nogil:
        """Return a bound on the number of the penalty's norms that are not zero."""
        return at.size

    cdef void examine(self, Coordinates* at, const double* gradient) noexcept nogil:
        """Prepare for `optimality` at this gradient."""

    cdef void measure(self, Coordinates* at, double* norms) noexcept nogil:
        """Write |w| for each slot."""

    cdef void write_ridges(self, Coordinates* at, const double* norms, double* out) noexcept nogil:
        """Write the L2 term that has the penalty's gradient at each slot, or 0 where w is zero."""
        for slot in range(at.size):
            out[slot] = at.terms[slot].l1 / norms[slot] + at.terms[slot].l2 if norms[slot] else 0.0

    cdef const double* dual_norms(
        self, Lines gradients, Py_ssize_t first, double* out
    ) noexcept nogil:
        """Return what is compared with each feature's `thresholds`, from the `first` feature on.

        The result may be written to `out`.
        """

    cdef SlotOptimality optimality(
        self, Coordinates* at, const double* gradient, Py_ssize_t slot
    ) noexcept nogil:
        pass

    cdef double conjugates(
        self, Coordinates* at, const double* gradient, double shrink
    ) noexcept nogil:
        """Return the sum of the L1 terms' conjugates at the feasible shrink * v.

        Only bounds add any.
        """
        return 0.0

    cdef void project_to_face(self, Coordinates* at, double* trial) noexcept nogil:
        """Stop each coefficient of the trial where it would leave the face of the present one."""


cdef class ElasticNetPenalty(Penalty):
    def __cinit__(self):
        self.update = update_value

    cdef void measure(self, Coordinates* at, double* norms) noexcept nogil:
        for slot in range(at.size):
            norms[slot] = fabs(at.coef[slot])

    cdef const double* dual_norms(
        self, Lines gradients, Py_ssize_t first, double* out
    ) noexcept nogil:
        return <const double*> gradients.first

    cdef SlotOptimality optimality(
        self, Coordinates* at, const double* gradient, Py_ssize_t slot
    ) noexcept nogil:
        cdef const Term* term = &at.terms[slot]
        cdef double coef = at.coef[slot], v = gradient[slot] - term.l2 * coef
        return SlotOptimality(
            fabs(best_value(coef, gradient[slot], term) - coef) * (1.0 + term.l2),
            fabs(v) if may_move(coef, v, term) else 0.0, v * coef, not is_free(coef, term),
        )

    cdef double conjugates(
        self, Coordinates* at, const double* gradient, double shrink
    ) noexcept nogil:
        cdef double total = 0.0, v
        for slot in range(at.size):
            if at.terms[slot].l1 > 0.0:
                v = gradient[slot] - at.terms[slot].l2 * at.coef[slot]
                total += conjugate(shrink * v, &at.terms[slot], 2 * at.noise)
        return total

    cdef void project_to_face(self, Coordinates* at, double* trial) noexcept nogil:
        cdef Term face
        for slot in range(at.size):
            face = face_of(at.coef[slot], &at.terms[slot])
            trial[slot] = clip(trial[slot], face.lower, face.upper)


cdef class ClasswisePenalty(ElasticNetPenalty):
    """The elastic net on each class's own coefficient. Only screening joins the classes."""

    def __init__(self, table):
        super().__init__(table)
        self.has_bounds = np.isfinite(table[:, 2:]).any()

    cdef const double* dual_norms(
        self, Lines gradients, Py_ssize_t first, double* out
    ) noexcept nogil:
        """Return the steepest gradient of any class, among those that no bound at zero blocks."""
        cdef const double* row
        cdef Py_ssize_t task, j
        memset(out, 0, 8 * gradients.length)
        for task in range(gradients.count):
            row = <const double*> gradients.first + task * gradients.stride
            if self.has_bounds:
                for j in range(gradients.length):
                    if fabs(row[j]) > fabs(out[j]) and may_start(row[j], &self.terms[first + j]):
                        out[j] = row[j]
            else:
                for j in range(gradients.length):
                    out[j] = max(out[j], fabs(row[j]))
        return out


cdef class MultiTaskPenalty(Penalty):
    """The only bounds are none, or both zero."""

    def __cinit__(self):
        self.update = update_row

    cdef void measure(self, Coordinates* at, double* norms) noexcept nogil:
        self.dual_norms(Lines(at.coef, at.size, at.n_tasks, at.size, NULL, False), 0, norms)

    cdef const double* dual_norms(
        self, Lines gradients, Py_ssize_t first, double* out
    ) noexcept nogil:
        cdef const double* row
        cdef Py_ssize_t task, j
        memset(out, 0, 8 * gradients.length)
        for task in range(gradients.count):
            row = <const double*> gradients.first + task * gradients.stride
            for j in range(gradients.length):
                out[j] += row[j] ** 2
        for j in range(gradients.length):
            out[j] = sqrt(out[j])
        return out

    cdef SlotOptimality optimality(
        self, Coordinates* at, const double* gradient, Py_ssize_t slot
    ) noexcept nogil:
        cdef const Term* term = &at.terms[slot]
        cdef double target_squares = 0.0, squares = 0.0, alignment = 0.0, step = 0.0, v
        cdef bint is_zero = True
        cdef Py_ssize_t task, i
        for task in range(at.n_tasks):
            i = task * at.size + slot
            v = gradient[i] - term.l2 * at.coef[i]
            target_squares += (at.coef[i] + gradient[i]) ** 2
            squares = squares + v * v
            alignment = alignment + v * at.coef[i]
            is_zero &= at.coef[i] == 0.0
        cdef double shrinkage = row_shrinkage(sqrt(target_squares), term)
        for task in range(at.n_tasks):
            i = task * at.size + slot
            step += (shrinkage * (at.coef[i] + gradient[i]) - at.coef[i]) ** 2
        return SlotOptimality(sqrt(step) * (1.0 + term.l2), sqrt(squares), alignment, is_zero)

    cdef void project_to_face(self, Coordinates* at, double* trial) noexcept nogil:
        cdef double agreements[TILE]
        cdef Py_ssize_t start = 0, count, slot, task, i
        while (count := min(<Py_ssize_t> TILE, at.size - start)):
            memset(agreements, 0, sizeof(agreements))
            for task in range(at.n_tasks):
                i = task * at.size + start
                for slot in range(count):
                    agreements[slot] += trial[i + slot] * at.coef[i + slot]
            for slot in range(count):
                agreements[slot] = agreements[slot] > 0.0 or at.terms[start + slot].l1 == 0.0
            for task in range(at.n_tasks):
                i = task * at.size + start
                for slot in range(count):
                    # Adding zero turns -0.0 into 0.0.
                    trial[i + slot] = trial[i + slot] * agreements[slot] + 0.0
            start += count


def proximal_point(const double[:, ::1] values, const double[:, ::1] table, double step):
    """Minimise step * penalty + |w - values|^2 / 2, for each column and its row of a table."""
    cdef Py_ssize_t n_tasks = values.shape[0], size = values.shape[1], task, j
    cdef double[:, ::1] out = np.empty((n_tasks, size))
    cdef double[::1] best = np.linalg.norm(values, axis=0) if n_tasks > 1 else out[0]
    cdef Term term
    with nogil:
        for j in range(size):
            term = Term(step * table[j, 0], step * table[j, 1], table[j, 2], table[j, 3])
            best[j] = (
                row_shrinkage(best[j], &term) if n_tasks > 1 else best_value(values[0, j], 0, &term)
            )
        if n_tasks > 1:
            for task in range(n_tasks):
                for j in range(size):
                    # Adding zero turns -0.0 into 0.0.
                    out[task, j] = best[j] * values[task, j] + 0.0
    return out.base


def are_free(const double[:, ::1] coef, const double[:, ::1] table):
    """Apply `is_free` to each column of coefficients, with its row of a table."""
    cdef const double[::1] values = coef[0] if len(coef) == 1 else np.abs(coef).max(axis=0)
    cdef unsigned char[::1] out = np.empty(len(table), np.uint8)
    for j in range(table.shape[0]):
        out[j] = is_free(values[j], <Term*> &table[j, 0])
    return out.base.view(bool)


cdef inline bint may_move(double coef, double slope, const Term* term) noexcept nogil:
    return coef < term.upper if slope > 0 else coef > term.lower


cdef inline bint may_start(double slope, const Term* term) noexcept nogil:
    return may_move(clip(0.0, term.lower, term.upper), slope, term)


cdef inline double conjugate(double v, const Term* term, double noise) noexcept nogil:
    """Return the most of v w - l1 |w| within the bounds, for a v that infinite bounds allow."""
    cdef double nearest = clip(0.0, term.lower, term.upper)
    cdef double most = v * nearest - term.l1 * fabs(nearest)
    if isfinite(term.upper) and v - term.l1 * (1 if term.upper > 0 else -1) > noise:
        most = max(most, v * term.upper - term.l1 * fabs(term.upper))
    if isfinite(term.lower) and v - term.l1 * (1 if term.lower >= 0 else -1) < -noise:
        most = max(most, v * term.lower - term.l1 * fabs(term.lower))
    return most
