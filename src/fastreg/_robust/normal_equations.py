"""Solves (A' diag(d) A + diag(ridge)) x = b, for one A and a new d at each step."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from fastreg._design.sample import Sample
from fastreg._design.storage.sparse_rows import SparseRows
from fastreg._design.storage.storage import Squarer
from fastreg._linalg import factors, tiled
from fastreg._linalg.conjugate_gradients import ConjugateGradients
from fastreg._native.threads import blocks, checkpoint
from fastreg._robust.dummies import dummy_dependences
from fastreg._robust.normal_loops import jittered_system, weighted_rows
from fastreg._types import Floats, Indices, Matrix

# This takes right-hand sides, in rows, to their solutions.
Solve: TypeAlias = Callable[[Floats], Floats]

# The diagonal is raised by this share, so that dependent columns have a factor. That shortens some
# steps, and does not move the point that they converge to.
LEAST_JITTER = 1e-14
# Above this width, the factor of a sparse A is sparse too.
WIDEST_DENSE_FACTOR = 3000
# With less work than this in a Gram matrix, one call of BLAS is the quickest way to it.
SMALL_GRAM_WORK = 2e6
CACHED_VALUES = 2**18  # Rows whose weights changed are squared this many values at a time.
# Conjugate gradients stop at this share of the first residual, which is enough for a Newton step.
CG_TOLERANCE = 1e-2
MOST_CG_STEPS = 200


class NormalEquations:
    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.is_sparse = sparse.issparse(matrix)
        self.transposed = matrix.T
        self._weights = np.zeros(matrix.shape[0])
        self._gram: Matrix = 0.0
        # With so little work, a new Gram matrix is quicker than finding the rows that changed.
        self._is_small = matrix.size * matrix.shape[1] < SMALL_GRAM_WORK

    def correlate(self, vectors: Floats) -> Floats:
        """Return vectors @ A."""
        return (self.transposed @ vectors.T).T if self.is_sparse else vectors @ self.matrix

    def gram(self, weights: Floats) -> Matrix:
        """Return A' diag(weights) A. If few weights are new, only their rows are read."""
        if weights is self._weights:
            return self._gram
        if self.is_sparse:
            self._gram = self._sparse_gram(weights)
        elif self._is_small:
            self._gram = (self.transposed * weights) @ self.matrix
        else:
            rows = np.flatnonzero(weights != self._weights)
            if 2 * len(rows) > len(weights):
                self._gram = _gram_of(self.matrix, weights)
            else:
                self._gram = self._gram + self._change_of_gram(rows, weights)
        self._weights = weights
        return self._gram

    def factored(self, weights: Floats, ridge: Floats) -> Solve:
        checkpoint()
        gram = self.gram(weights)
        n_rows, width = self.matrix.shape
        if self.is_sparse and width > WIDEST_DENSE_FACTOR:
            return _sparse_solver(gram, ridge)
        upper, roots = _jittered_factor(gram, ridge)
        # With more columns than rows, some directions have only the ridge, which jitter may hide.
        if width > n_rows + 1 and upper.diagonal().min() ** 2 < 100 * LEAST_JITTER * width:
            rows = self.matrix.toarray() if self.is_sparse else self.matrix
            added = np.hypot(np.sqrt(ridge) / roots, LEAST_JITTER * width)
            parts = [rows * np.sqrt(weights)[:, None] / roots, np.diag(added)]
            upper = np.ascontiguousarray(factors.triangle(parts))
        return factors.ScaledCholesky(upper, roots, rcond=0.0).solve

    def iterative(self, weights: Floats, ridge: Floats) -> Solve:
        """Return a rough solver for a sparse A, which needs no matrix but A."""
        diagonal = self._squares @ weights + ridge
        diagonal[diagonal <= 0] = 1.0

        # Only the ridge curves the null directions, so the diagonal says nothing of them.
        null = self._null_vectors
        on_null = null
        if len(null):
            on_null = np.linalg.pinv((null * ridge) @ null.T, hermitian=True) @ null

        def precondition(residual: Floats) -> Floats:
            return residual / diagonal + (null @ residual) @ on_null

        def multiply(vector: Floats) -> Floats:
            return self.transposed @ (weights * (self.matrix @ vector)) + ridge * vector

        def solve_one(rhs: Floats) -> Floats:
            iteration = ConjugateGradients(multiply, rhs, precondition)
            goal = CG_TOLERANCE**2 * iteration.preconditioned_square()
            iteration.run(lambda _: iteration.preconditioned_square() <= goal, MOST_CG_STEPS)
            return iteration.solution

        return lambda vectors: np.array([solve_one(rhs) for rhs in vectors])

    def _change_of_gram(self, rows: Indices, weights: Floats) -> Floats:
        width = self.matrix.shape[1]
        total = np.zeros((width, width))
        for sign in (1.0, -1.0):
            changes = sign * (weights[rows] - self._weights[rows])
            own_rows = rows[changes > 0]
            changes = changes[changes > 0]
            for at in blocks(slice(0, len(own_rows)), 1 + CACHED_VALUES // width):
                total += sign * tiled.square(weighted_rows(self.matrix, own_rows[at], changes[at]))
        return total

    @cached_property
    def _squares(self) -> Matrix:
        return self.transposed.power(2)

    @cached_property
    def _null_vectors(self) -> Floats:
        return dummy_dependences(self.matrix)

    @cached_property
    def _squarer(self) -> Squarer:
        n_rows, width = self.matrix.shape
        every = Sample(n_rows, np.arange(n_rows, dtype=np.intp))
        return SparseRows(self.matrix).sparse_squarer(every, np.zeros(width))[0]

    def _sparse_gram(self, weights: Floats) -> Matrix:
        """Return the Gram matrix of a sparse A. It is dense unless its factor is to be sparse."""
        n_rows, width = self.matrix.shape
        if width > WIDEST_DENSE_FACTOR:
            return self.transposed @ (sparse.diags(weights) @ self.matrix)
        return self._squarer(weights * n_rows)[1][:-1, :-1]


def _gram_of(matrix: Floats, weights: Floats) -> Floats:
    roots = np.sqrt(weights)

    def write(at: slice, out: Floats) -> None:
        np.multiply(matrix[at], roots[at, None], out=out)

    return tiled.gram(write, matrix.shape, "F" if matrix.flags.f_contiguous else "C")


def _jittered_factor(gram: Floats, ridge: Floats) -> tuple[Floats, Floats]:
    """Return the Cholesky factor of the system scaled to a unit diagonal, and the scales."""
    jitter = LEAST_JITTER * len(ridge)
    while jitter < len(ridge):
        upper, roots = jittered_system(gram, ridge, jitter)
        if tiled.factor(upper):
            return upper, roots
        jitter *= 100
    raise FloatingPointError("The normal equations are not finite.")


def _sparse_solver(gram: sparse.sparray, ridge: Floats) -> Solve:
    diagonal = gram.diagonal()
    added = np.where(diagonal > 0, ridge + LEAST_JITTER * len(ridge) * diagonal, 1.0)
    factor = splu(
        sparse.csc_matrix(gram + sparse.diags(added)),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0.0,
        options={"SymmetricMode": True},
    )
    return lambda vectors: factor.solve(vectors.T).T
