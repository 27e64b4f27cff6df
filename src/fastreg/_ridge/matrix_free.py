"""Conjugate gradients on the normal equations (Hestenes and Stiefel, 1952), without forming them:

    (A'A + penalty) w = A'y

With no penalty they end on the minimum of least norm, in the units of the preconditioner.
"""

from enum import Enum
from functools import cached_property

import numpy as np

from fastreg._design.centred import CentredOperator
from fastreg._linalg.rank_revealing import graded_qr
from fastreg._native.threads import blocks
from fastreg._ridge.block_descent import FLAT, LEAST_TOL, WIDEST_BLOCK, BlockDescent
from fastreg._ridge.normal_operator import normal_operator
from fastreg._types import Flags, Floats, Indices

SAME_UNIT = 16.0  # Columns whose stored values are within this factor of the median share a scale.
HEAVY = 16.0  # A column with this many times the mean square is scaled down to that.
TALL_SHARE = 0.8  # X counts as tall with this many rows for each column.
HOLDING_PENALTY = 1e-6  # A penalty of this share of the largest square holds the null space.
BLOCK_COEFFICIENTS = 2**20  # A block of targets has at most about this many coefficients.
# At most this many solves go into finding how columns in odd units depend on others.
MOST_PROBES = 16
PROBE_TOL = 1e-12  # The tolerance of such a solve.
PROBE_NOISE = 1e-8  # Such a solve may leave this error in a coefficient.
# A mix of unit columns that is longer than this is a small difference, and no null vector.
NULL_IMAGE = 1e-10


class Shortfall(Enum):
    """How an iteration fell short. Each value is the warning, for when no other method is left."""

    OUT_OF_STEPS = (
        "Conjugate gradients did not converge in {max_iter} iterations. Raise max_iter or tol, or "
        "use a penalty."
    )
    NEAR_DEPENDENCE = (
        "Conjugate gradients may have stopped short of the minimum: many columns nearly depend on "
        "others, and X is too large to factor. Centre years and times before taking their powers "
        "or products, and give durations in place of end times."
    )
    NOT_LEAST_NORM = (
        "This fit is a minimum, but conjugate gradients did not reach the one of least norm: many "
        "dependent columns are in very different units. Rescale them, or use a penalty."
    )


class MatrixFreeSolver:
    """Solves on all columns but the `excluded`, whose coefficients are zero.

    `shortfall` records whether any solve so far fell short, and how.
    """

    def __init__(self, design: CentredOperator, max_iter: int, excluded: Indices) -> None:
        self.design = design
        self.max_iter = max_iter
        self.excluded = excluded
        self.norms = design.norms.copy()
        self.norms[excluded] = 0.0
        self.shortfall: Shortfall | None = None

    def solve(self, ys: Floats, penalty: float, tol: float) -> Floats:
        """Return a row of coefficients for each row of `ys`."""
        tol = max(tol, LEAST_TOL)
        coefs, has_converged = self.descend(ys, penalty, tol)
        if not has_converged:
            self.shortfall = Shortfall.OUT_OF_STEPS
        if penalty or self.shortfall or not self._is_odd.any():
            return coefs
        if self._has_near_dependence():
            self.shortfall = Shortfall.NEAR_DEPENDENCE
            return coefs
        least = self._of_least_norm(coefs, ys, tol)
        if least is None:
            self.shortfall = Shortfall.NOT_LEAST_NORM
            return coefs
        return least

    def _has_near_dependence(self) -> bool:
        null = self._odd_null_vectors
        return null is not None and len(null) > 0 and not self._is_null(null[-1])

    def _is_null(self, coef: Floats) -> bool:
        """Whether these coefficients, of length one on columns of norm one, fit nothing."""
        return bool(np.linalg.norm(self.design.apply(coef[None])) <= NULL_IMAGE)

    @cached_property
    def _is_odd(self) -> Flags:
        return in_odd_units(self.norms, self.design.storage.fill())

    def _preconditioner(self, diagonal: Floats, penalty: float) -> Floats:
        """Rescale only columns in odd units, and with a penalty very heavy ones, such as "the".

        Leaving the rest alike keeps the penalty's cluster of eigenvalues together, and keeps the
        solution of least norm among them when there is no penalty. Tall X has few eigenvalues in
        that cluster, so under a penalty that holds them, all its columns are rescaled.
        """
        is_tall = len(self.design.sample.rows) >= TALL_SHARE * np.count_nonzero(self.norms)
        if is_tall and penalty >= HOLDING_PENALTY * diagonal.max():
            return 1 / diagonal
        alike = np.flatnonzero((self.norms > 0) & ~self._is_odd)
        diagonal = diagonal.copy()
        heavy = diagonal[alike] / HEAVY if penalty else 0.0
        diagonal[alike] = np.maximum(diagonal[alike].mean(), heavy)
        return 1 / diagonal

    def _of_least_norm(self, coefs: Floats, ys: Floats, tol: float) -> Floats | None:
        """Return the minimum of least norm, or None if that cannot be reached from this one.

        Rescaling changed the norm that is least, along null vectors with odd columns in them.
        """
        null = self._odd_null_vectors
        if null is None:
            least, has_converged = self.descend(ys, 0.0, tol, rescales=False)
            if not has_converged:
                return None
        elif not len(null):
            return coefs
        else:
            basis = graded_qr(null.T)[0]
            least = coefs - coefs @ basis @ basis.T
            residuals = ys - self.design.apply(least)  # Inexact null vectors add to the residuals.
            least += self.descend(residuals, 0.0, tol)[0]
            least -= least @ basis @ basis.T
        return least if fits_as_well(self.design, ys, least, coefs, tol) else None

    @cached_property
    def _odd_null_vectors(self) -> Floats | None:
        """The null vectors that involve odd columns, from random probes. None if they are many.

        The search ends early at a vector that is only nearly null, which is then the last.
        """
        norms = np.where(self.norms > 0, self.norms, 1.0)
        rng = np.random.default_rng(0)
        found = np.empty((0, len(norms)))  # The rows are orthonormal, for columns of norm one.
        while len(found) <= MOST_PROBES:
            probe = np.where(self._is_odd, rng.standard_normal(len(norms)), 0.0)
            image = self.design.apply(probe[None] / norms)
            (fitted,), has_converged = self.descend(image, 0.0, PROBE_TOL)
            if not has_converged:
                return None
            null = (probe - fitted * norms) / np.linalg.norm(probe)
            null[np.abs(null) < PROBE_NOISE] = 0.0
            null -= found @ null @ found
            if np.abs(null).max() < 100 * PROBE_NOISE:
                return found / norms
            found = np.vstack([found, null / np.linalg.norm(null)])
            if not self._is_null(found[-1] / norms):
                return found / norms
        return None

    def descend(
        self, ys: Floats, penalty: float, tol: float, rescales: bool = True, needs_gap: bool = False
    ) -> tuple[Floats, bool]:
        """Return a row of coefficients for each row of `ys`, and whether they all converged.

        If only a duality gap will do, the first block of targets that fails ends the work.
        """
        coefs = np.zeros((len(ys), len(self.norms)))
        is_used = self.norms > 0
        if not is_used.any():
            return coefs, True
        diagonal = np.where(is_used, self.norms**2 + penalty, 1.0)
        inverse = np.where(is_used, self._preconditioner(diagonal, penalty) if rescales else 1.0, 0)
        inverse_diagonal = np.where(is_used, 1 / diagonal, 0.0)
        lengths = np.sqrt(np.einsum("ij,ij->i", ys, ys))[:, None]
        lengths[lengths == 0] = 1.0
        width = min(max(BLOCK_COEFFICIENTS // len(diagonal) // 4, 1) * 4, WIDEST_BLOCK)
        have_converged = True
        for at in blocks(slice(0, len(ys)), width):
            operator = normal_operator(self.design, at.stop - at.start)
            descent = BlockDescent(operator, penalty, inverse, inverse_diagonal, tol, needs_gap)
            solutions, has_converged = descent.run(
                np.divide(ys[at], lengths[at], order="C"), self.max_iter
            )
            np.multiply(solutions, lengths[at], out=coefs[at])
            have_converged &= has_converged
            if needs_gap and not has_converged:
                break
        return coefs, have_converged


def in_odd_units(norms: Floats, fill: Floats) -> Flags:
    """Whether each column's stored values are in another unit than most."""
    is_odd = norms > 0
    if is_odd.any():
        sizes = norms[is_odd] / np.sqrt(fill[is_odd])
        median = np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]
        is_odd[is_odd] = (sizes >= median * SAME_UNIT) | (sizes <= median / SAME_UNIT)
    return is_odd


def fits_as_well(
    design: CentredOperator, ys: Floats, coefs: Floats, reference: Floats, tol: float
) -> bool:
    """Whether no sum of squares is above that of the `reference` by more than `tol` allows."""
    squares = np.square(ys - design.apply(coefs)).sum(axis=1)
    least = np.square(ys - design.apply(reference)).sum(axis=1)
    return bool((squares <= least + max(tol, FLAT) * np.square(ys).sum(axis=1)).all())
