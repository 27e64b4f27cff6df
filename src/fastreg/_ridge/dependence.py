"""Columns that depend on each other exactly, such as a full set of dummies, without a QR of X.

A pivoted Cholesky factor of the moments G proposes null vectors N, and the rows confirm them. The
solution of least norm is orthogonal to N at any penalty, so it also solves the regular system

    (G + N S N' + penalty) w = X'y,   for any positive definite S.
"""

from typing import NamedTuple

import numpy as np

from fastreg._design.centred import CentredOperator
from fastreg._linalg import decompositions, tiled
from fastreg._linalg.rank_revealing import ARITHMETIC_NOISE, graded_qr
from fastreg._native.threads import blocks
from fastreg._types import Floats, Indices

# This share of a unit diagonal is well above the moments' rounding, and below any trusted pivot.
LEAST_PIVOT = 1e-10
# A column whose part in a dependence is below this many times the noise has none.
STRAY_PART = 100.0
# The widest ratio of units among dependent columns. The least norm loses its square in accuracy.
WIDEST_UNITS = 1e4
PARTS = 8  # Null vectors are checked in groups, whose images take no more than an eighth of X.


class Filled(NamedTuple):
    products: Floats  # This is G + N S N'.
    nullity: int  # The number of directions that were filled in.


class _PivotedFactor(NamedTuple):
    """A Cholesky factor of the products of columns that are scaled to norm one."""

    spreads: Floats  # The norms that the columns were divided by.
    upper: Floats  # It has a row for each kept column. What lies below its diagonal is not used.
    kept: Indices
    dependent: Indices  # The other columns that vary. They follow the kept ones in `upper`.

    @classmethod
    def of(cls, products: Floats, design: CentredOperator) -> "_PivotedFactor":
        spreads = np.sqrt(products.diagonal().clip(0))
        live = np.flatnonzero((spreads > 0) & (design.norms > 0))
        scaled = products[np.ix_(live, live)].T
        scaled /= spreads[live]
        scaled /= spreads[live, None]
        order, rank = decompositions.pivoted_cholesky(scaled, LEAST_PIVOT)
        return cls(spreads, scaled[:rank], live[order[:rank]], live[order[rank:]])


def fill_null_space(products: Floats, design: CentredOperator) -> Filled | None:
    """Return the products with their null space filled in.

    Return None unless each weak direction is null but for our own rounding.
    """
    factor = _PivotedFactor.of(products, design)
    spreads = factor.spreads
    null = _null_vectors(factor, design)
    del factor  # It is as large as the products, and another such matrix follows.
    if null is None:
        return None
    involved = np.flatnonzero(null.any(axis=0))
    norms = design.norms[involved] / design.norms[involved].max()
    if norms.min() * WIDEST_UNITS < 1:
        return None
    # S is such that each direction adds 1 to the matrix scaled to a unit diagonal.
    filling = np.zeros(null.shape[::-1])
    filling[involved] = graded_qr((null[:, involved] / norms**2).T)[0] * spreads[involved, None]
    filled = tiled.square(filling.T)
    return Filled(np.add(filled, products, out=filled), len(null))


def confirmed_root(products: Floats, design: CentredOperator) -> Floats | None:
    """Return as many rows as the rank of the products, of which they are the cross-products.

    Return None unless each weak direction is null but for our own rounding.
    """
    factor = _PivotedFactor.of(products, design)
    if _null_vectors(factor, design) is None:
        return None
    root = np.zeros((len(factor.kept), len(products)))
    root[:, np.append(factor.kept, factor.dependent)] = np.triu(factor.upper)
    return root * factor.spreads


def _null_vectors(factor: _PivotedFactor, design: CentredOperator) -> Floats | None:
    """Return the null vectors as rows, for columns of norm one, if the rows of X confirm them."""
    spreads, upper, kept, dependent = factor
    if not len(dependent):
        return None
    square, mixes = np.hsplit(upper, [len(kept)])
    null = np.zeros((len(dependent), len(spreads)))
    null[:, kept] = -tiled.divide(mixes.copy(order="F"), square).T
    null[np.arange(len(dependent)), dependent] = 1.0
    norms = np.where((spreads > 0) & (design.norms > 0), design.norms, 1.0)
    for at in blocks(slice(0, len(null)), max(len(spreads) // PARTS, 1)):
        part = null[at]
        slopes = (design.correlate(design.apply(part / norms)) / norms)[:, kept].T
        part[:, kept] -= tiled.divide(tiled.divide(slopes, square, transposed=True), square).T
        allowed = ARITHMETIC_NOISE * np.linalg.norm(part, axis=1)
        part[np.abs(part) < STRAY_PART * allowed[:, None]] = 0.0
        left = np.linalg.norm(design.apply(part / norms), axis=1)
        if not ((left <= allowed).all() and part[:, dependent].any(axis=1).all()):
            return None
    return null
