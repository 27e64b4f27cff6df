"""Changes of basis, which give a robust solver fewer columns or better conditioned ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastreg._linalg import decompositions, factors, tiled
from fastreg._robust.normal_equations import NormalEquations
from fastreg._types import Floats, Matrix

# Cross-products say too little of a direction whose eigenvalue is below this share of the largest.
WEAK_EIGENVALUE = 1e-8
# A combination of columns whose norm is below this share of the largest is zero, but for rounding.
ROUNDING = 1e-12


class Basis(NamedTuple):
    equations: NormalEquations  # These hold the new columns.
    ridge: Floats  # The L2 term of each of them.
    # This takes their coefficients to those of the columns as they were.
    to_columns: Callable[[Floats], Floats] = np.asarray


def conditioned_basis(equations: NormalEquations, weights: Floats, ridge: Floats) -> Basis:
    """Return orthonormal columns if dense ones nearly depend on each other, as powers of a year do.

    The ridge counts as more rows. In the new basis it is diagonal again.
    """
    if equations.is_sparse:
        return Basis(equations, ridge)
    gram = equations.gram(weights) + np.diag(ridge)
    if factors.cholesky(gram, WEAK_EIGENVALUE) is not None:
        return Basis(equations, ridge)
    matrix = equations.matrix
    roots = np.sqrt(gram.diagonal())
    values, vectors = decompositions.eigh(gram / np.outer(roots, roots))
    vectors /= roots[:, None]
    is_weak = values < WEAK_EIGENVALUE * values[-1]
    change = vectors[:, ~is_weak] / np.sqrt(values[~is_weak])
    if is_weak.any():
        weak = vectors[:, is_weak]
        on_rows = tiled.product(matrix, weak) * np.sqrt(weights)[:, None]
        # Rounding leaves a little of the strong directions in the weak ones, which is taken out.
        weak = weak - change @ (change.T @ _products(equations, on_rows, weights, ridge, weak))
        on_rows = tiled.product(matrix, weak) * np.sqrt(weights)[:, None]
        stacked = np.vstack([on_rows, np.sqrt(ridge)[:, None] * weak])
        _, norms, directions = decompositions.svd(stacked, full_matrices=False)
        is_real = norms > ROUNDING * np.sqrt(values[-1])
        change = np.hstack([change, weak @ directions[is_real].T / norms[is_real]])
    new_ridge = np.zeros(change.shape[1])
    if ridge.any():
        new_ridge, rotation = decompositions.eigh((change.T * ridge) @ change)
        change = change @ rotation
    return Basis(NormalEquations(tiled.product(matrix, change)), new_ridge.clip(0), change.dot)


def in_row_space(matrix: Matrix, ridge: Floats) -> Basis:
    """Return no more penalised columns than rows. The others could only add to the ridge."""
    is_free = ridge == 0
    units = 1 / np.sqrt(ridge[~is_free])
    free = matrix[:, is_free]
    if sparse.issparse(matrix):
        free = free.toarray()
        scaled = matrix[:, ~is_free] @ sparse.diags(units)
        squares, left = decompositions.eigh((scaled @ scaled.T).toarray())
        is_real = squares > ROUNDING * squares[-1]
        norms = np.sqrt(squares[is_real])
        left = left[:, is_real]
        reduced = left * norms

        def to_penalised(coef: Floats) -> Floats:
            return scaled.T @ (left @ (coef / norms))

    else:
        orthonormal, triangle = decompositions.qr((matrix[:, ~is_free] * units).T)
        reduced = triangle.T
        to_penalised = orthonormal.dot  # type: ignore[assignment]
    count = reduced.shape[1]

    def to_columns(coef: Floats) -> Floats:
        out = np.empty(len(ridge))
        out[~is_free] = to_penalised(coef[:count]) * units
        out[is_free] = coef[count:]
        return out

    new_ridge = np.append(np.ones(count), ridge[is_free])
    return Basis(NormalEquations(np.hstack([reduced, free])), new_ridge, to_columns)


def spanning(matrix: Floats) -> Basis:
    """Return orthonormal columns that span what a wide matrix with no penalty does."""
    orthonormal, triangle = decompositions.qr(matrix.T)
    left, norms, right = decompositions.svd(triangle.T)
    is_real = norms > ROUNDING * norms[0]
    change = right[is_real].T / norms[is_real]
    columns = NormalEquations(left[:, is_real])
    return Basis(columns, np.zeros(change.shape[1]), lambda coef: orthonormal @ (change @ coef))


def _products(
    equations: NormalEquations, on_rows: Floats, weights: Floats, ridge: Floats, vectors: Floats
) -> Floats:
    """Return the Gram matrix times some vectors, more exactly, from their weighted images."""
    return equations.correlate(on_rows.T * np.sqrt(weights)).T + ridge[:, None] * vectors
