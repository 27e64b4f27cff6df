"""Least squares on several sets of columns that overlap heavily and may be dependent.

The columns that all sets share are eliminated once, so each set costs only a factor of its part of
the Schur complement. Where columns are dependent, the answer is the one of least weighted norm.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from fastreg._linalg import tiled
from fastreg._linalg.conditioning import DEPENDENT
from fastreg._native.threads import checkpoint
from fastreg._types import Flags, Floats, Indices

LEAST_PIVOT = 1e-10  # With pivots above this share of a unit diagonal, the fit keeps six digits.
ROUNDING = 1e-13  # The rounding error of a gradient, per unit of |y| + sum |coef|.

# This function returns the columns of some features as rows, and y, if they are at hand.
ReadColumns = Callable[[Indices], tuple[Floats, Floats] | None]


def solve_on_subsets(
    gram: Floats, correlations: Floats, subsets: Flags, weights: Floats, read_columns: ReadColumns
) -> Floats:
    """Return a row of coefficients for each row of `subsets`. Columns and y have norm one.

    `read_columns` is called only if the Gram matrix has lost a direction that the columns span.
    """
    shared = np.flatnonzero(subsets.all(axis=0))
    upper, order = _factor(gram.take(shared, 0).take(shared, 1))
    basis = shared[order[: len(upper)]]
    upper = upper[:, : len(upper)]
    rest = np.delete(np.arange(len(gram)), basis)
    # The products with y are the last column of `sides` and of `schur`.
    sides = np.column_stack([gram.take(rest, 0).take(basis, 1).T, correlations[basis]])
    if len(basis):
        tiled.divide(sides, upper, transposed=True)
    schur = np.column_stack([gram.take(rest, 0).take(rest, 1), correlations[rest]])
    schur -= sides[:, :-1].T @ sides
    if len(basis):
        tiled.divide(sides, upper)

    coefs = np.zeros(subsets.shape)
    for i, subset in enumerate(subsets):
        checkpoint()
        if i and (subset == subsets[i - 1]).all():
            coefs[i] = coefs[i - 1]
            continue
        at = np.flatnonzero(subset[rest])
        rows = schur.take(at, 0)
        factor, order = _factor(rows.take(at, 1))
        solved, null = _basic_solution(factor, order, rows[:, -1], is_whitened=False)
        mixes = sides.take(at, 1)
        features = np.concatenate([basis, rest[at]])
        coef = np.concatenate([sides[:, -1] - mixes @ solved, solved])
        if null.size:
            slopes = rows[:, -1] - rows.take(at, 1) @ solved
            null = np.vstack([-mixes @ null, null])
            is_lost = np.abs(slopes).max() > ROUNDING * (1 + np.abs(coef).sum())
            if is_lost and (problem := read_columns(features)):
                coef, null = _by_orthogonal_factor(*problem)
            coef = _least_norm(coef, null, weights[features])
        coefs[i, features] = coef
    return coefs


def _factor(gram: Floats) -> tuple[Floats, Indices]:
    """Return the leading rows of a pivoted Cholesky factor, as many as its rank, and its order."""
    if not len(gram) or gram.diagonal().max() <= LEAST_PIVOT:
        return np.empty((0, len(gram))), np.arange(len(gram))
    upper, order, rank, _ = lapack.dpstrf(gram, tol=LEAST_PIVOT)
    return np.triu(upper[:rank]), order - 1


def _basic_solution(
    upper: Floats, order: Indices, rhs: Floats, is_whitened: bool
) -> tuple[Floats, Floats]:
    """Return the solution on a pivoted factor's leading columns, and a basis of its null space."""
    rank, size = upper.shape
    solved = np.zeros(size)
    null = np.zeros((size, size - rank))
    square = upper[:, :rank]
    if rank:
        whitened = (
            rhs[:rank] if is_whitened else lapack.dtrtrs(square, rhs[order[:rank]], trans=1)[0]
        )
        both = lapack.dtrtrs(square, np.column_stack([whitened, upper[:, rank:]]))[0]
        solved[order[:rank]] = both[:, 0]
        null[order[:rank]] = -both[:, 1:]
    null[order[rank:], np.arange(size - rank)] = 1.0
    return solved, null


def _by_orthogonal_factor(columns: Floats, y: Floats) -> tuple[Floats, Floats]:
    turned, upper, order = linalg.qr_multiply(columns.T, y, pivoting=True)
    rank = np.count_nonzero(np.abs(upper.diagonal()) > DEPENDENT)
    return _basic_solution(upper[:rank], order, turned, is_whitened=True)


def _least_norm(coef: Floats, null: Floats, weights: Floats) -> Floats:
    if not null.size:
        return coef
    # Rounding in a column with a huge weight would otherwise pass for part of a dependence.
    null = np.where(np.abs(null) > LEAST_PIVOT * np.abs(null).max(axis=0), null, 0.0)
    weights = weights / weights.max()
    weighted = null * weights[:, None]
    lengths = np.linalg.norm(weighted, axis=0)
    moves = linalg.lstsq(weighted / lengths, coef * weights, lapack_driver="gelsy")[0]
    return coef - null @ (moves / lengths)
