"""The problem on a support, as NumPy arrays, for the steps that start from scratch.

Coefficients have one row per task, so a feature's group of tasks is a column.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastreg._design.storage.dense import DenseStorage
from fastreg._linalg import tiled
from fastreg._linalg.factors import ScaledCholesky
from fastreg._native.threads import blocks, checkpoint
from fastreg._penalty.penalty import are_free
from fastreg._types import Flags, Floats, Indices

JITTER = 1e-11  # This is added to the diagonal, to keep a singular support solvable.
BLOCK_FEATURES = 2048  # This many features are multiplied at a time, between checks for Ctrl-C.
FEW_VECTORS = 24  # Up to this many vectors are multiplied by our own kernels.


class PenaltyTerms(NamedTuple):
    """The penalty of each feature."""

    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats

    def take(self, features: Indices | Flags) -> "PenaltyTerms":
        return PenaltyTerms(*(values[features] for values in self))

    def are_free(self, coef: Floats) -> Flags:
        return are_free(np.ascontiguousarray(coef), np.column_stack(self))


class GramHessian:
    def __init__(self, gram: Floats) -> None:
        self.gram = gram

    def take(self, features: Flags) -> "GramHessian":
        return self if features.all() else GramHessian(self.gram[np.ix_(features, features)])

    def times(self, vectors: Floats) -> Floats:
        return _product(vectors, self.gram)

    def factor(self, diagonal: Floats) -> Callable[[Floats], Floats]:
        """Return the function that gives vectors @ (Z'Z + diag)^-1."""
        matrix = self.gram.copy()
        matrix[np.diag_indices_from(matrix)] += diagonal
        return _inverse(matrix)

    def damped(self, diagonal: Floats) -> Floats:
        """Return Z'(I + Z diag^-1 Z')^-1 Z, which is diag (Z'Z + diag)^-1 Z'Z."""
        product = self.factor(diagonal)(self.gram) * diagonal
        # Each entry was computed twice. It takes the value that was scaled by the smaller diagonal.
        return np.where(diagonal <= diagonal[:, None], product, product.T)


class WoodburyHessian:
    """Z'Z for a wide Z, solved in n^2 k work for k features, not k^3. By Woodbury's identity,

    (D + Z'Z)^-1 = D^-1 - D^-1 Z' (I + Z D^-1 Z')^-1 Z D^-1.
    """

    def __init__(self, columns: Floats) -> None:
        self.columns = columns

    def take(self, features: Flags) -> "WoodburyHessian":
        return self if features.all() else WoodburyHessian(self.columns[features])

    def times(self, vectors: Floats) -> Floats:
        return _product(_product(vectors, self.columns), self.columns.T)

    def factor(self, diagonal: Floats) -> Callable[[Floats], Floats]:
        inverse = _inverse(self._inner(diagonal))
        columns = self.columns

        def solve(vectors: Floats) -> Floats:
            duals = inverse(_product(vectors / diagonal, columns))
            return (vectors - _product(duals, columns.T)) / diagonal

        return solve

    def damped(self, diagonal: Floats) -> Floats:
        whitener = tiled.inverse(upper_factor(self._inner(diagonal)))
        return tiled.square(tiled.product(whitener.T, self.columns.T))

    def _inner(self, diagonal: Floats) -> Floats:
        inner = np.eye(self.columns.shape[1])
        for at in blocks(slice(0, len(diagonal)), BLOCK_FEATURES):
            scaled = self.columns[at] / np.sqrt(diagonal[at])[:, None]
            inner += tiled.square(scaled)
        return inner


class Support(NamedTuple):
    hessian: GramHessian | WoodburyHessian
    terms: PenaltyTerms
    coef: Floats
    gradient: Floats  # This is R'Z at these coefficients.

    def gradient_at(self, coef: Floats) -> Floats:
        return self.gradient - self.hessian.times(coef - self.coef)

    def gain(self, coef: Floats) -> float:
        """Return how much lower the objective is at `coef`, in a form that does not cancel."""
        step = coef - self.coef
        growth = ((coef + self.coef) * step).sum(axis=0)
        lengths = norms(coef) + norms(self.coef)
        slopes = self.terms.l1 / np.where(lengths > 0, lengths, 1.0) + self.terms.l2 / 2
        return float(np.vdot(self.gradient - self.hessian.times(step) / 2, step) - growth @ slopes)


def norms(coef: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->j", coef, coef))


def upper_factor(matrix: Floats) -> Floats:
    """Return the upper Cholesky factor, in the memory of the matrix if that is C-ordered."""
    checkpoint()
    upper = np.ascontiguousarray(matrix)
    if not tiled.factor(upper):
        raise np.linalg.LinAlgError("Rounding has left the matrix indefinite.")
    return upper


def _product(vectors: Floats, matrix: Floats) -> Floats:
    """Return vectors @ matrix. For a few vectors, BLAS would spend most of its time packing."""
    if len(vectors) > FEW_VECTORS or not (vectors.size and matrix.size):
        return tiled.product(vectors, matrix)
    return DenseStorage(matrix).scan(vectors, np.zeros(matrix.shape[1]))


def _inverse(matrix: Floats) -> Callable[[Floats], Floats]:
    return ScaledCholesky(upper_factor(matrix), np.ones(len(matrix)), np.nan).solve
