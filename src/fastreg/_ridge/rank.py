"""Lets y overrule a cut in the rank that digits suggest.

The rank is first cut at each column's guessed rounding. A column whose dropped part explains more
of y than chance would is then trusted further, and the rank is cut again.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple, TypeVar

import numpy as np

from fastreg._linalg import decompositions, tiled
from fastreg._linalg.chance import MOST_ROUNDS, RowCount, Unexplained
from fastreg._linalg.rank_revealing import ARITHMETIC_NOISE, RankRevealingBasis, rounding_noise
from fastreg._types import Flags, Floats, Indices

AnyCut = TypeVar("AnyCut")


class Trust(IntEnum):
    """What a column is taken to be accurate to."""

    DIGITS = 0  # A column has the rounding of its dtype, and any that its values show.
    FLOAT64 = 1  # It has only the rounding of float64.
    EXACT = 2  # Only our own arithmetic errs.


class ColumnNoise(NamedTuple):
    """The errors of centred columns with these norms, which had these magnitudes as stored."""

    norms: Floats
    magnitudes: Floats
    dtype: np.dtype

    def of(self, trust: Trust) -> Floats:
        """Return the noise at this trust, without the rounding that `Precision` finds."""
        if trust == Trust.EXACT:
            return self.arithmetic
        dtype = self.dtype if trust == Trust.DIGITS else np.dtype(np.float64)
        return rounding_noise(self.norms, self.magnitudes, dtype)

    def at(self, trust: Indices) -> Floats:
        """Return the noise, with a trust of its own for each column."""
        return np.choose(trust, [self.of(each) for each in Trust])

    @property
    def arithmetic(self) -> Floats:
        return ARITHMETIC_NOISE * self.norms


def first_trust(penalty: float) -> Trust:
    """Return the trust to start from. With an L2 penalty, the rank needs no cut at the digits."""
    return Trust.FLOAT64 if penalty else Trust.DIGITS


def confirmed_cut(
    trust: Indices, cut_at: Callable[[Indices], AnyCut], find_signal: Callable[[AnyCut], Flags]
) -> AnyCut:
    """Return the first cut, from this trust in each column upwards, that drops no signal."""
    for _ in range(MOST_ROUNDS):
        cut = cut_at(trust)
        is_raised = find_signal(cut) & (trust < Trust.EXACT)
        if not is_raised.any():
            return cut
        trust = np.where(is_raised, trust + 1, trust)
    return cut_at(np.full(len(trust), Trust.EXACT))


def left_by(cut: RankRevealingBasis, y: Floats, noise: Floats, count: RowCount) -> Unexplained:
    """Return the residuals of the columns of y, in the coordinates of `cut.rest`.

    A gain counts only if it exceeds what this noise in the cut's columns does to the fitted values.
    """
    least_gains = ARITHMETIC_NOISE**2 * (y**2).sum(axis=0)
    if len(cut.steps):
        triangle = decompositions.qr_triangle((cut.steps / noise).T)
        noise_in_fit = tiled.divide(tiled.product(cut.span.T, y), triangle, transposed=True)
        least_gains += (noise_in_fit**2).sum(axis=0)
    degrees_of_freedom = count.degrees_of_freedom(len(cut.steps))
    return Unexplained(tiled.product(cut.rest.T, y), least_gains, degrees_of_freedom, count.level)
