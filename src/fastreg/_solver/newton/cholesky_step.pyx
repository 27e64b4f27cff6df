"""Newton's step for one task. On a support S with signs s, it solves

    (Z'Z + l2) d = Z'r - l2 w - l1 s

with an updated Cholesky factor, moves to the first sign change or bound, drops that column, and
goes on. This is the active-set form of the homotopy of Osborne, Presnell and Turlach (2000).
"""

from libc.math cimport INFINITY, copysign, fabs
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from fastreg._cd cimport Term
from fastreg._linalg.updated_cholesky cimport MOST_APPENDED, RatioTest, UpdatedCholesky
from fastreg._native.runtime cimport CALL_WORK, PRODUCT_WORK, aligned_rows, spend
from fastreg._solver.newton.step cimport NewtonStep
from fastreg._penalty.penalty cimport face_of, is_free
from fastreg._solver.working_set cimport WorkingSet

import numpy as np

from fastreg._native import cost

# On the diagonal, this turns a singular support into a long step that a sign change cuts short.
cdef double JITTER = 1e-12
# The factor is compacted once this share of its positions has been dropped.
cdef double GAP_SHARE = 0.1
cdef double TRIVIAL_WORK = 5e4  # A factor this cheap is rebuilt whenever the L2 term changes.
# A step counts as finished if the jitter holds back no more of the objective than this.
cdef double UNFINISHED = 1e-11
cdef int MOST_REFINEMENTS = 50


cdef struct Ranked:
    double magnitude
    Py_ssize_t slot


cdef inline bint is_member(WorkingSet working, Py_ssize_t slot) noexcept nogil:
    return is_free(working.at.coef[slot], &working.at.terms[slot])


cdef int larger_first(const void* first, const void* second) noexcept nogil:
    cdef const Ranked* a = <const Ranked*> first
    cdef const Ranked* b = <const Ranked*> second
    if a.magnitude != b.magnitude:
        return -1 if a.magnitude > b.magnitude else 1
    return -1 if a.slot < b.slot else 1


cdef class SupportFactor:
    """A factor of Z'Z + l2, kept in step with the coefficients that are free to move.

    `members` gives the slot at each position of the factor, and `positions` the reverse, or -1.

    `ridges` holds the L2 term with which each position was factored. Along an elastic-net path the
    true term falls below it, and the factor serves as a preconditioner until that costs too much.
    """

    cdef WorkingSet working
    cdef UpdatedCholesky cholesky
    cdef Py_ssize_t[::1] members, positions, kept
    cdef double[::1] ridges, ranking, spare
    cdef double[:, ::1] new_rows  # The rows of the Gram matrix that are being appended.
    cdef Py_ssize_t n_slots, n_members, largest
    cdef double jitter, refinement_work

    def __init__(self, working):
        self.working = working
        self.cholesky = UpdatedCholesky()
        self.jitter = JITTER
        self.largest = cost.LARGEST_FACTOR

    cdef resize(self, slots):
        """Follow the working set, which has put new features into these slots."""
        cdef Py_ssize_t size = self.working.at.size, used = self.cholesky.size, slot
        cdef Py_ssize_t[:, ::1] integers
        cdef double[:, ::1] numbers
        if size > self.n_slots:
            # Dropped positions stay for a while, so the factor can outgrow the working set.
            integers = np.empty((3, 2 * size), np.intp)
            numbers = np.zeros((3, 2 * size))
            integers[0, :] = -1
            if self.n_slots:
                integers[0, :self.n_slots] = self.positions[:self.n_slots]
                integers[1, :used] = self.members[:used]
                numbers[0, :used] = self.ridges[:used]
            self.positions = integers[0]
            self.members = integers[1]
            self.kept = integers[2]
            self.ridges = numbers[0]
            self.spare = numbers[1]
            self.ranking = numbers[2]
            self.n_slots = size
        if self.n_members:
            for slot in slots.tolist():
                if self.positions[slot] >= 0:
                    self.drop(self.positions[slot])

    cdef bint holds(self, Py_ssize_t position) noexcept nogil:
        return self.positions[self.members[position]] == position

    cdef double build_work(self, double n_old, double n_new) noexcept nogil:
        cdef double size = n_old + n_new
        return (
            n_new * (n_old + n_new / 2) * (self.working.panel.product_work + 16)
            + PRODUCT_WORK * (size * size * size - n_old * n_old * n_old) / 6
        )

    cdef bint is_stale(self) noexcept nogil:
        cdef double rebuild = self.build_work(0, self.n_members), l2
        cdef bint rebuild_pays = self.refinement_work + TRIVIAL_WORK >= rebuild
        cdef Py_ssize_t position
        for position in range(self.cholesky.size):
            if self.holds(position):
                l2 = self.working.at.terms[self.members[position]].l2
                if not (1.0 if rebuild_pays else 0.5) * self.ridges[position] <= l2:
                    return True
                if l2 > self.ridges[position]:
                    return True
        return False

    cdef double update_work(self) noexcept nogil:
        """Return the work of `update` and one solve."""
        cdef double n_kept = 0, n_new = 0
        cdef Py_ssize_t slot
        for slot in range(self.working.at.size):
            if is_member(self.working, slot):
                n_kept += self.positions[slot] >= 0
                n_new += self.positions[slot] < 0
        cdef double size = n_kept + n_new
        if size > self.largest:
            return INFINITY
        return size * (size + 4 * CALL_WORK) + min(
            self.build_work(0, size),
            self.build_work(n_kept, n_new) + (self.n_members - n_kept) * self.n_members ** 2 / 2,
        )

    cdef bint is_leaving(self, Py_ssize_t position) noexcept nogil:
        return self.holds(position) and not is_member(self.working, self.members[position])

    cdef int update(self) except -1 nogil:
        cdef Py_ssize_t position, slot, n_new = 0, n_leaving = 0
        cdef Ranked* newcomers = <Ranked*> &self.ranking[0]
        for position in range(self.cholesky.size):
            n_leaving += self.is_leaving(position)
        cdef double drop_work = n_leaving * <double> self.n_members ** 2 / 2
        if drop_work > self.build_work(0, self.n_members - n_leaving) or self.is_stale():
            self.clear()
        for position in range(self.cholesky.size - 1, -1, -1):
            if self.is_leaving(position):
                self.drop(position)
        if self.n_members < (1.0 - GAP_SHARE) * self.cholesky.size:
            self.close_gaps()

        for slot in range(self.working.at.size):
            if self.positions[slot] < 0 and is_member(self.working, slot):
                newcomers[n_new] = Ranked(fabs(self.working.at.coef[slot]), slot)
                n_new += 1
        # Small coefficients are the likely ones to leave, and leaving is cheapest from the end.
        qsort(newcomers, n_new, sizeof(Ranked), larger_first)
        if self.cholesky.size + n_new > self.cholesky.capacity:
            with gil:
                self.cholesky.reserve(self.cholesky.size + n_new)
                self.new_rows = aligned_rows(MOST_APPENDED, self.cholesky.capacity)
        while n_new > 0:
            self.extend(newcomers, min(n_new, <Py_ssize_t> MOST_APPENDED))
            newcomers += MOST_APPENDED
            n_new -= MOST_APPENDED
        return 0

    cdef int extend(self, const Ranked* newcomers, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t old = self.cholesky.size, stride = self.new_rows.shape[1], r, position
        for r in range(count):
            self.members[old + r] = newcomers[r].slot
            self.positions[newcomers[r].slot] = old + r
            self.ridges[old + r] = self.working.at.terms[newcomers[r].slot].l2
        self.working.panel.lower_products(
            &self.members[0], old, old + count, &self.new_rows[0, 0], stride
        )
        for position in range(old):
            if not self.holds(position):
                for r in range(count):
                    self.new_rows[r, position] = 0.0
        for r in range(count):
            self.new_rows[r, old + r] += self.ridges[old + r] + self.jitter
        self.cholesky.append(&self.new_rows[0, 0], stride, count, self.jitter)
        self.n_members += count
        self.working.record_use(0, 0, max(count, 3) * (old + count))
        return spend(&self.working.meter, self.build_work(old, count))

    cdef int drop(self, Py_ssize_t position) except -1 nogil:
        cdef double tail = self.cholesky.size - position
        self.cholesky.delete_column(position, &self.spare[0])
        self.forget(position)
        return spend(&self.working.meter, tail * (tail + 2 * CALL_WORK))

    cdef void forget(self, Py_ssize_t position) noexcept nogil:
        """Note that this position has been deleted."""
        self.positions[self.members[position]] = -1
        self.n_members -= 1

    cdef void close_gaps(self) noexcept nogil:
        cdef Py_ssize_t position, count = 0
        for position in range(self.cholesky.size):
            if self.holds(position):
                self.kept[count] = position
                self.members[count] = self.members[position]
                self.ridges[count] = self.ridges[position]
                self.positions[self.members[count]] = count
                count += 1
        self.cholesky.keep(&self.kept[0], count)

    cdef void clear(self) noexcept nogil:
        cdef Py_ssize_t position
        for position in range(self.cholesky.size):
            self.positions[self.members[position]] = -1
        self.cholesky.size = self.n_members = 0
        self.refinement_work = 0.0


cdef class CholeskyStep(NewtonStep):
    cdef SupportFactor factor
    cdef double[::1] rhs, lowest, highest, moved, stops, direction

    def __init__(self, working):
        self.working = working
        self.factor = SupportFactor(working)

    cdef resize(self, slots):
        self.factor.resize(slots)
        cdef double[:, ::1] rows = np.zeros((6, 2 * self.working.at.size))
        self.rhs = rows[0]
        self.lowest = rows[1]
        self.highest = rows[2]
        self.moved = rows[3]
        self.stops = rows[4]
        self.direction = rows[5]

    cdef double work(self) noexcept nogil:
        return self.factor.update_work()

    cdef bint is_ready(self) noexcept nogil:
        return self.factor.n_members > 0

    cdef void forget(self) noexcept nogil:
        self.factor.clear()

    cdef int take(self, double accuracy) except -1 nogil:
        self.factor.update()
        cdef Py_ssize_t size = self.factor.cholesky.size, position, slot, _
        cdef double coef, excess, held_back = 0.0
        cdef const Term* term
        cdef bint has_arrived = True
        self.working.panel.gradients(&self.factor.members[0], size, &self.rhs[0], size)
        self.working.record_use(size, 0, 0)
        spend(&self.working.meter, size * self.working.panel.read_work)
        memcpy(&self.working.trial[0, 0], self.working.at.coef, 8 * self.working.at.size)
        for position in range(size):
            slot = self.factor.members[position]
            coef = self.working.at.coef[slot]
            term = &self.working.at.terms[slot]
            self.rhs[position] -= term.l2 * coef + copysign(term.l1, coef)
            self.rhs[position] *= self.factor.holds(position)

        for _ in range(MOST_REFINEMENTS):
            self.ratio_test()
            # A factor with too large an L2 term stops short, by an amount that is known.
            has_arrived = True
            for position in range(size):
                term = &self.working.at.terms[self.factor.members[position]]
                self.moved[position] *= self.factor.holds(position)
                excess = self.factor.ridges[position] - term.l2
                self.rhs[position] = excess * self.moved[position]
                held_back += self.factor.jitter * self.moved[position] ** 2
                if fabs(self.rhs[position]) > accuracy * term.l1 + self.working.at.noise / 2:
                    has_arrived = False
            if has_arrived:
                break
            self.factor.refinement_work += size * (size + 4 * CALL_WORK)

        # Rounding may have carried a coefficient past zero or its bound.
        self.working.penalty.project_to_face(&self.working.at, &self.working.trial[0, 0])
        if not self.working.try_trial():  # Rounding has left the factor indefinite.
            self.factor.clear()
            self.factor.jitter = min(100 * self.factor.jitter, 1e-4)
            return False
        return has_arrived and held_back <= max(UNFINISHED, self.working.at.noise)

    cdef int ratio_test(self) except -1 nogil:
        """Move the trial along the solution for `rhs`, dropping each coefficient that stops."""
        cdef Py_ssize_t size = self.factor.cholesky.size, position, slot
        cdef double* trial = &self.working.trial[0, 0]
        cdef Term face
        for position in range(size):
            slot = self.factor.members[position]
            face = face_of(self.working.at.coef[slot], &self.working.at.terms[slot])
            self.lowest[position] = face.lower - trial[slot]
            self.highest[position] = face.upper - trial[slot]
        self.factor.cholesky.ratio_test(
            RatioTest(
                &self.rhs[0], &self.lowest[0], &self.highest[0], &self.moved[0], &self.stops[0],
                &self.direction[0],
            ),
            &self.working.meter,
        )
        for position in range(size):
            slot = self.factor.members[position]
            trial[slot] += self.moved[position]
            if self.stops[position]:
                face = face_of(self.working.at.coef[slot], &self.working.at.terms[slot])
                trial[slot] = face.upper if self.stops[position] > 0 else face.lower
                self.factor.forget(position)
        return 0
