"""The Hessian of a loss on the columns of another panel, as an operator with a unit diagonal.

A row's curvature is h for one linear predictor, and diag(h) - h h' for those of several classes. So
with t = Z coef and m = the sum over classes of h t, a slot of class k has the product z'(h_k (t_k -
m)), which takes two passes over its column however many classes there are.

The intercepts are eliminated. That takes Q'Q off the Hessian, for `loadings` Q with few rows.
"""

from libc.string cimport memset

from fastreg._design.panels.panel cimport GramBlock, Combination, Panel
from fastreg._native.dispatch cimport kernels, lines
from fastreg._native.runtime cimport PRODUCT_WORK

import numpy as np

# A column's curvature is at least this share of the mean one, and of its own before centring.
cdef double FLAT = 1e-12


cdef class HessianPanel(Panel):
    """Each slot is one class of one of the source's columns, over its norm. There is one task.

    `whitener` is W such that W'W inverts the Hessian of the intercepts. The state is t for each
    class, then m, then Q coef. The gradient is `target` less the product with the Hessian.
    """

    cdef Panel source
    cdef object roots, whitener
    cdef const double[:, ::1] curvature
    cdef Py_ssize_t n_classes, n_rows
    cdef double least
    cdef Py_ssize_t[::1] classes, origins, picks
    cdef double[::1] factors, values, row
    cdef double[:, ::1] loadings
    cdef double* mixed
    cdef double* absorbed

    def __init__(self, Panel source, curvature, roots, whitener, Py_ssize_t capacity):
        self.source = source
        self.curvature = curvature
        self.roots = roots
        self.whitener = whitener
        self.n_classes, self.n_rows = curvature.shape
        self.n_tasks = 1
        self.n_samples = curvature.size
        self.has_residual = False
        self.least = FLAT * curvature.mean()
        cdef Py_ssize_t length = self.n_samples + self.n_rows * (self.n_classes > 1)
        self.state = np.zeros((1, length + self.n_classes))
        self.absorbed = &self.state[0, length]
        self.mixed = self.absorbed - self.n_rows if self.n_classes > 1 else NULL
        self.classes = np.empty(capacity, np.intp)
        self.origins = np.empty(capacity, np.intp)
        self.picks = np.empty(2 * capacity, np.intp)
        self.values = np.empty(2 * capacity)
        self.factors = np.empty(capacity)
        self.loadings = np.empty((capacity, self.n_classes))
        self.row = np.empty(self.n_rows)

    def load(self, slots, classes, origins):
        """Give these slots those classes of the source's slots. Return the norms."""
        self.classes.base[slots] = classes
        self.origins.base[slots] = origins
        cdef const Py_ssize_t[::1] filled = slots
        cdef Py_ssize_t k, i
        cdef const Py_ssize_t[::1] at, own
        cdef const double[:, ::1] cross
        cdef double[::1] squares = np.empty(len(slots))
        cdef double[:, ::1] products
        for k, at, own in self.by_class(&filled[0], len(slots)):
            curvatures = self.couplings(k)
            cross = curvatures * self.roots
            products = np.empty((self.n_classes, len(own)))
            self.row.base[:] = curvatures[k]
            with nogil:
                self.source.entry_dots(
                    &own[0], len(own),
                    lines(&cross[0, 0], self.n_rows, len(cross), self.n_rows, NULL),
                    &products[0, 0], len(own),
                )
                for i in range(len(own)):
                    squares[at[i]] = self.source.square_entries(own[i], &self.row[0])
            self.loadings.base[slots[at]] = (self.whitener @ products).T
        loadings = self.loadings.base[slots]
        left = squares.base - np.einsum("ij,ij->i", loadings, loadings)
        norms = np.sqrt(np.maximum(left, FLAT * squares.base + self.least))
        self.loadings.base[slots] = loadings / norms[:, None]
        self.factors.base[slots] = 1 / norms
        return norms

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
        columns = self.source.to_array(self.origins.base[slots])[:, None]
        t = columns * np.eye(self.n_classes)[self.classes.base[slots], :, None]

        def centred(t):
            return t - (h * t).sum(axis=1, keepdims=True) if self.n_classes > 1 else t

        shifts = (h * centred(t)) @ self.roots @ self.whitener.T @ self.whitener
        t = centred(t - shifts[:, :, None] * self.roots) * np.sqrt(h)
        return t.reshape(len(slots), -1) * self.factors.base[slots, None]

    cdef couplings(self, Py_ssize_t k):
        """Return row k of each sample's matrix of curvatures."""
        h = np.asarray(self.curvature)
        if self.n_classes == 1:
            return h
        row = -h[k] * h
        row[k] = 0.0
        row[k] = -row.sum(axis=0)  # h (1 - h) would cancel where the class is nearly certain
        return row

    cdef list by_class(self, const Py_ssize_t* slots, Py_ssize_t count):
        """Group these slots by class.

        Each entry has a class, the positions of its slots, and their slots in the source.
        """
        cdef Py_ssize_t[::1] ends = np.zeros(self.n_classes + 1, np.intp)
        cdef Py_ssize_t[:, ::1] found = np.empty((2, count), np.intp)
        cdef Py_ssize_t i, k
        for i in range(count):
            ends[self.classes[slots[i]] + 1] += 1
        starts = ends.base.cumsum(out=ends.base).tolist()
        for i in range(count):
            k = self.classes[slots[i]]
            found[0, ends[k]] = i
            found[1, ends[k]] = self.origins[slots[i]]
            ends[k] += 1
        return [
            (k, *found.base[:, starts[k]:ends[k]])
            for k in range(self.n_classes) if ends[k] > starts[k]
        ]

    cdef inline double* predictor(self, Py_ssize_t k) noexcept nogil:
        return &self.state[0, k * self.n_rows]

    cdef inline double completed(self, Py_ssize_t slot, double product) noexcept nogil:
        cdef double total = self.target[0, slot] - self.factors[slot] * product
        for k in range(self.n_classes):
            total += self.loadings[slot, k] * self.absorbed[k]
        return total

    cdef inline void absorb(self, Py_ssize_t slot, double change) noexcept nogil:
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
        self, const Py_ssize_t* slots, Py_ssize_t count, Py_ssize_t k
    ) noexcept nogil:
        """List the source's slots for those of one class, and count them."""
        cdef Py_ssize_t n_picked = 0, i
        for i in range(count):
            if self.classes[slots[i]] == k:
                self.picks[n_picked] = self.origins[slots[i]]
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
        cdef Py_ssize_t k, i, n_picked
        for k in range(self.n_classes):
            if n_picked := self.pick(slots, count, k):
                self.source.entry_dots(
                    &self.picks[0], n_picked,
                    lines(self.weighted_predictor(k), 0, 1, self.n_rows, NULL), &self.values[0], 0,
                )
                for i in range(count - 1, -1, -1):
                    if self.classes[slots[i]] == k:
                        n_picked -= 1
                        out[i] = self.completed(slots[i], self.values[n_picked])
        return 0

    cdef int restart(self, Combination combination) except -1 nogil:
        cdef const double* coef = <const double*> combination.values.first
        cdef Py_ssize_t count = combination.values.length, k, i, slot, n_picked
        cdef const double* h
        cdef double* t
        cdef double* mixed = self.mixed
        memset(&self.state[0, 0], 0, 8 * self.state.shape[1])
        for k in range(self.n_classes):
            n_picked, h, t = 0, &self.curvature[k, 0], self.predictor(k)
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
                for i in range(self.n_rows if mixed else 0):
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
        with gil:
            self.write_products(block)
        return 0

    cdef write_products(self, GramBlock block):
        cdef const Py_ssize_t[::1] rows, columns, row_origins, column_origins
        cdef const double[:, ::1] weights
        cdef double[:, ::1] out
        cdef Py_ssize_t k, other, r, c, a, b, i
        cdef double value
        by_column = self.by_class(block.columns, block.n_columns)
        for k, rows, row_origins in self.by_class(block.rows, block.n_rows):
            weights = self.couplings(k)
            out = np.empty((len(rows), block.n_columns))
            for other, columns, column_origins in by_column:
                with nogil:
                    self.source.weighted_products(
                        GramBlock(
                            &row_origins[0], len(rows), &column_origins[0], len(columns),
                            &out[0, 0], block.n_columns,
                        ),
                        &weights[other, 0],
                    )
                    for r in range(len(rows)):
                        a = block.rows[rows[r]]
                        for c in range(len(columns)):
                            b = block.columns[columns[c]]
                            value = out[r, c] * self.factors[a] * self.factors[b]
                            for i in range(self.n_classes):
                                value -= self.loadings[a, i] * self.loadings[b, i]
                            value = 1.0 if a == b else value
                            block.out[rows[r] * block.stride + columns[c]] = value
