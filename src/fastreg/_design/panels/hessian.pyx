"""The Hessian of a loss on the columns of another panel, as an operator with a unit diagonal.

A row's curvature is h for one linear predictor, and diag(h) - h h' for those of several classes. So
with t = Z coef and m = the sum over classes of h t, a slot of class k has the product z'(h_k (t_k -
m)), which takes two passes over its column however many classes there are.

The intercepts are eliminated. That takes Q'Q off the Hessian, for `loadings` Q with few rows.
"""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from fastreg._design.panels.panel cimport Combination, GramBlock
from fastreg._native.dispatch cimport kernels, lines
from fastreg._native.runtime cimport PRODUCT_WORK

import numpy as np

# A column's curvature is at least this share of the mean one, and of its own before centring.
cdef double FLAT = 1e-12

cdef enum:
    BATCH = 72  # The products of this many slots with the others are taken at once.


@cython.final
cdef class HessianPanel(Panel):
    """Each slot is one class of one of the source's columns, over its norm. There is one task.

    `whitener` is W such that W'W inverts the Hessian of the intercepts. The state is t for each
    class, then m, then Q coef. The gradient is `target` less the product with the Hessian.
    """

    def __init__(self, Panel source, roots, Py_ssize_t n_classes, Py_ssize_t capacity):
        self.source = source
        self.roots = roots
        self.n_classes = n_classes
        self.n_rows = len(roots)
        self.n_tasks = 1
        self.n_samples = n_classes * self.n_rows
        self.has_residual = False
        cdef Py_ssize_t length = self.n_samples + self.n_rows if n_classes > 1 else self.n_samples
        self.state = np.zeros((1, length + n_classes))
        self.absorbed = &self.state[0, length]
        self.mixed = self.absorbed - self.n_rows if n_classes > 1 else NULL
        self.curvature, self.couplings = np.empty((2, n_classes, self.n_rows))
        self.whitener = np.empty((n_classes, n_classes))
        self.classes, self.origins = np.empty((2, capacity), np.intp)
        self.picks, self.positions = np.empty((2, 2 * capacity), np.intp)
        self.values = np.empty(max((BATCH if n_classes > 1 else 2) * capacity, BATCH * n_classes))
        self.factors = np.empty(capacity)
        self.loadings = np.empty((capacity, n_classes))
        self.row = np.empty(self.n_rows)

    def begin(
        self, const double[:, ::1] curvature, const double[:, ::1] whitener,
        const Py_ssize_t[::1] classes, const Py_ssize_t[::1] origins,
    ):
        """Give the first slots these classes of the source's slots. Return the norms."""
        cdef Py_ssize_t count = classes.shape[0]
        cdef double[::1] norms = np.empty(count)
        self.classes[:count] = classes
        self.origins[:count] = origins
        with nogil:
            self.reweigh(&curvature[0, 0], &whitener[0, 0])
            self.load(0, count, &norms[0])
        return norms.base

    cdef void reweigh(self, const double* curvature, const double* whitener) noexcept nogil:
        """Take the curvature of another point. Every slot must then be loaded again."""
        cdef double total = 0.0
        cdef Py_ssize_t i
        memcpy(&self.curvature[0, 0], curvature, 8 * self.n_samples)
        memcpy(&self.whitener[0, 0], whitener, 8 * self.n_classes * self.n_classes)
        for i in range(self.n_samples):
            total += curvature[i]
        self.least = FLAT * total / self.n_samples

    cdef int load(self, Py_ssize_t first, Py_ssize_t stop, double* norms) except -1 nogil:
        """Work out the factors and loadings of these slots, and write their `norms`, by slot."""
        cdef Py_ssize_t count, n_done, n, k, other, i, j, slot
        cdef double square, left, loading
        for k in range(self.n_classes):
            count = 0
            for slot in range(first, stop):
                if self.classes[slot] == k:
                    self.picks[count] = self.origins[slot]
                    self.positions[count] = slot
                    count += 1
            if not count:
                continue
            self.write_couplings(k)
            memcpy(&self.row[0], &self.couplings[k, 0], 8 * self.n_rows)
            for other in range(self.n_classes):
                for i in range(self.n_rows):
                    self.couplings[other, i] *= self.roots[i]
            n_done = 0
            while (n := min(count - n_done, self.values.shape[0] // self.n_classes)):
                self.source.entry_dots(
                    &self.picks[n_done], n,
                    lines(&self.couplings[0, 0], self.n_rows, self.n_classes, self.n_rows, NULL),
                    &self.values[0], n,
                )
                for i in range(n):
                    slot = self.positions[n_done + i]
                    left = square = self.source.square_entries(self.origins[slot], &self.row[0])
                    for other in range(self.n_classes):
                        loading = 0.0
                        for j in range(other + 1):
                            loading += self.whitener[other, j] * self.values[j * n + i]
                        self.loadings[slot, other] = loading
                        left -= loading * loading
                    norms[slot] = sqrt(max(left, FLAT * square + self.least))
                    self.factors[slot] = 1 / norms[slot]
                    for other in range(self.n_classes):
                        self.loadings[slot, other] *= self.factors[slot]
                n_done += n
        return 0

    def fill(self, slots, features, Py_ssize_t size):
        cdef double column_work = self.source.read_work / self.source.n_tasks
        if self.n_classes > 1:
            column_work = 2 * max(column_work, self.source.product_work / PRODUCT_WORK)
        self.size = size
        self.target = np.zeros((1, size))
        self.read_work = 1.5 * column_work
        self.write_work = column_work
        self.product_work = self.source.product_work + self.n_classes

    def to_array(self, slots):
        """Return columns that have the Hessian as their Gram matrix."""
        slots = np.asarray(slots)
        h = np.asarray(self.curvature)
        roots = np.asarray(self.roots)
        whitener = self.whitener.base
        columns = self.source.to_array(self.origins.base[slots])[:, None]
        t = columns * np.eye(self.n_classes)[self.classes.base[slots], :, None]

        def centred(t):
            return t - (h * t).sum(axis=1, keepdims=True) if self.n_classes > 1 else t

        shifts = (h * centred(t)) @ roots @ whitener.T @ whitener
        t = centred(t - shifts[:, :, None] * roots) * np.sqrt(h)
        return t.reshape(len(slots), -1) * self.factors.base[slots, None]

    cdef void write_couplings(self, Py_ssize_t k) noexcept nogil:
        """Write row k of each sample's matrix of curvatures."""
        cdef const double* h = &self.curvature[k, 0]
        cdef double* own = &self.couplings[k, 0]
        cdef const double* theirs
        cdef double* row
        cdef Py_ssize_t other, i
        if self.n_classes == 1:
            memcpy(own, h, 8 * self.n_rows)
            return
        memset(own, 0, 8 * self.n_rows)
        for other in range(self.n_classes):
            if other != k:  # h (1 - h) would cancel where the class is nearly certain.
                theirs = &self.curvature[other, 0]
                row = &self.couplings[other, 0]
                for i in range(self.n_rows):
                    row[i] = -h[i] * theirs[i]
                    own[i] -= row[i]

    cdef double* predictor(self, Py_ssize_t k) noexcept nogil:
        return &self.state[0, k * self.n_rows]

    cdef double completed(self, Py_ssize_t slot, double product) noexcept nogil:
        """Return the slot's gradient, given its column's product with the weighted predictor."""
        cdef double total = self.target[0, slot] - self.factors[slot] * product
        for k in range(self.n_classes):
            total += self.loadings[slot, k] * self.absorbed[k]
        return total

    cdef void absorb(self, Py_ssize_t slot, double change) noexcept nogil:
        for k in range(self.n_classes):
            self.absorbed[k] += change * self.loadings[slot, k]

    cdef void gradient(self, Py_ssize_t slot, double* out) noexcept nogil:
        cdef Py_ssize_t k = self.classes[slot], origin = self.origins[slot]
        cdef double product = self.source.dot_entries(
            origin, &self.curvature[k, 0], self.predictor(k)
        )
        if self.mixed:
            product -= self.source.dot_entries(origin, &self.curvature[k, 0], self.mixed)
        out[0] = self.completed(slot, product)

    cdef void apply(self, Py_ssize_t slot, const double* change) noexcept nogil:
        cdef Py_ssize_t k = self.classes[slot], origin = self.origins[slot]
        cdef double step = change[0] * self.factors[slot]
        self.source.add_entries(origin, step, NULL, self.predictor(k))
        if self.mixed:
            self.source.add_entries(origin, step, &self.curvature[k, 0], self.mixed)
        self.absorb(slot, change[0])

    cdef Py_ssize_t pick(
        self, const Py_ssize_t* slots, Py_ssize_t count, Py_ssize_t k, Py_ssize_t* picks,
        Py_ssize_t* positions,
    ) noexcept nogil:
        """List the source's slots, and their positions, for those of one class. Count them."""
        cdef Py_ssize_t n_picked = 0, i
        for i in range(count):
            if self.classes[slots[i]] == k:
                picks[n_picked] = self.origins[slots[i]]
                positions[n_picked] = i
                n_picked += 1
        return n_picked

    cdef const double* weighted_predictor(self, Py_ssize_t k) noexcept nogil:
        cdef const double* h = &self.curvature[k, 0]
        cdef const double* t = self.predictor(k)
        cdef const double* mixed = self.mixed
        cdef double* row = &self.row[0]
        for i in range(self.n_rows):
            row[i] = h[i] * (t[i] - mixed[i] if mixed else t[i])
        return row

    cdef int gradients(
        self, const Py_ssize_t* slots, Py_ssize_t count, double* out, Py_ssize_t stride
    ) except -1 nogil:
        cdef Py_ssize_t k, i, at, n_picked
        for k in range(self.n_classes):
            if n_picked := self.pick(slots, count, k, &self.picks[0], &self.positions[0]):
                self.source.entry_dots(
                    &self.picks[0], n_picked,
                    lines(self.weighted_predictor(k), 0, 1, self.n_rows, NULL), &self.values[0], 0,
                )
                for i in range(n_picked):
                    at = self.positions[i]
                    out[at] = self.completed(slots[at], self.values[i])
        return 0

    cdef int restart(self, Combination combination) except -1 nogil:
        cdef const double* coef = <const double*> combination.values.first
        cdef Py_ssize_t count = combination.values.length, k, i, slot, n_picked
        cdef const double* h
        cdef double* t
        cdef double* mixed = self.mixed
        memset(&self.state[0, 0], 0, 8 * self.state.shape[1])
        for k in range(self.n_classes):
            h = &self.curvature[k, 0]
            t = self.predictor(k)
            n_picked = 0
            for i in range(count):
                slot = combination.slots[i]
                if self.classes[slot] == k:
                    self.picks[n_picked] = self.origins[slot]
                    self.values[n_picked] = coef[i] * self.factors[slot]
                    self.absorb(slot, coef[i])
                    n_picked += 1
            if n_picked:
                self.source.mix_entries(
                    Combination(&self.picks[0], lines(&self.values[0], 0, 1, n_picked, NULL)), t
                )
                if mixed:
                    for i in range(self.n_rows):
                        mixed[i] += h[i] * t[i]
        return 0

    cdef double squared_residual(self, Combination combination) noexcept nogil:
        """Return twice the value of the quadratic model, which is zero at zero."""
        cdef const double* coef = <const double*> combination.values.first
        cdef double total = -kernels.dot(self.n_classes, self.absorbed, self.absorbed)
        cdef Py_ssize_t k, i
        for k in range(self.n_classes):
            total += kernels.dot(self.n_rows, self.weighted_predictor(k), self.predictor(k))
        for i in range(combination.values.length):
            total -= 2 * coef[i] * self.target[0, combination.slots[i]]
        return total

    cdef int products(self, GramBlock block) except -1 nogil:
        cdef Py_ssize_t row_picks[BATCH]
        cdef Py_ssize_t row_positions[BATCH]
        cdef Py_ssize_t first = 0, count, k, other, n_rows, n_columns, r, c, a, b, i
        cdef double* products
        cdef double* out
        cdef double value
        cdef Py_ssize_t stride
        while (count := min(<Py_ssize_t> BATCH, block.n_rows - first)):
            for k in range(self.n_classes):
                n_rows = self.pick(block.rows + first, count, k, row_picks, row_positions)
                if not n_rows:
                    continue
                self.write_couplings(k)
                for other in range(self.n_classes):
                    n_columns = self.pick(
                        block.columns, block.n_columns, other, &self.picks[0], &self.positions[0]
                    )
                    if not n_columns:
                        continue
                    # With one class, the products are already in the order of the block.
                    products = &self.values[0] if self.mixed else block.out + first * block.stride
                    stride = n_columns if self.mixed else block.stride
                    self.source.weighted_products(
                        GramBlock(
                            &row_picks[0], n_rows, &self.picks[0], n_columns, products, stride
                        ),
                        &self.couplings[other, 0],
                    )
                    for r in range(n_rows):
                        a = block.rows[first + row_positions[r]]
                        out = block.out + (first + row_positions[r]) * block.stride
                        for c in range(n_columns):
                            b = block.columns[self.positions[c]]
                            value = products[r * stride + c] * self.factors[a] * self.factors[b]
                            for i in range(self.n_classes):
                                value -= self.loadings[a, i] * self.loadings[b, i]
                            out[self.positions[c]] = 1.0 if a == b else value
            first += count
        return 0
