"""Estimates each column's own rounding from its values, so that it is not taken for signal.

No threshold on singular values can do that: a quartic in calendar years has a real direction at
1.7e-9, and shares that were saved with 8 decimals have a false one at 1.4e-8. The estimate is only
a guess, which y may overrule: see `_linalg/chance.py`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastreg._types import Flags, Floats

EPSILON = np.finfo(np.float64).eps
FLOAT32_EPSILON = np.finfo(np.float32).eps
PROBED_ROWS = 64  # show a grid beyond doubt
ALL_DIGITS = 15  # a value that needs this many is on no decimal grid
FINE_GRID = 3e-5  # of the spread. Coarser steps, like those of integers, may be the data's own
FEW_PLACES, MANY_PLACES = 3, 6  # decimals that are surely meant, and that are surely a format's
MOST_ROUNDING = 1e-4  # of a column's spread or mean: any more counts as signal


class Precision(NamedTuple):
    """What some values of each column show. Zeros show nothing."""

    digits: Floats  # the most significant decimal digits that a value needs
    places: Floats  # the most decimal places
    is_float32: Flags  # exactly, or as printed
    last_bit: Floats  # the mean exponent of the lowest set bit, in values with many places; or NaN
    is_varied: Flags  # there are more distinct values than rounding makes of one

    @classmethod
    def of(cls, columns: Floats) -> "Precision":
        """From one row of values per column."""
        is_shown = columns != 0
        sizes = np.where(is_shown, np.abs(columns), 1.0)
        decades = np.floor(np.log10(sizes))
        digits = _significant_digits(sizes / 10.0 ** decades.clip(-307))
        places = np.where(sizes == np.rint(sizes), 0.0, digits - 1 - decades)
        with np.errstate(over="ignore"):
            misses = np.abs(sizes.astype(np.float32) - sizes)
        fractions, exponents = np.frexp(sizes)
        bits = np.ldexp(fractions, 53).astype(np.int64)
        last_bits = np.log2(bits & -bits) + exponents - 53
        n_distinct = 1 + np.count_nonzero(np.diff(np.sort(columns, axis=1)), axis=1)
        return cls(
            digits.max(axis=1),
            places.max(axis=1),
            (misses <= 10.0 ** (decades + 1 - digits) / 2).all(axis=1),
            _mean(last_bits, places > MANY_PLACES, axis=1),
            n_distinct > PROBED_ROWS // 2,
        )

    @classmethod
    def unknown(cls, n_columns: int) -> "Precision":
        digits, no = np.full(n_columns, float(ALL_DIGITS)), np.zeros(n_columns, bool)
        return cls(digits, digits, no, np.full(n_columns, np.nan), no)

    @classmethod
    def merged(cls, parts: Sequence["Precision"], shares: Floats) -> "Precision":
        digits, places, is_float32, last_bit, is_varied = map(np.array, zip(*parts, strict=True))
        last_bit = _mean(last_bit, shares[:, None] * np.isfinite(last_bit), axis=0)
        return cls(digits.max(0), places.max(0), is_float32.min(0), last_bit, is_varied.max(0))

    def take(self, columns: Flags) -> "Precision":
        return Precision(*(values[columns] for values in self))  # type: ignore[arg-type]

    def steps(self, magnitudes: Floats) -> Floats:
        """The spacing of the grid that holds values of this size. 0 for integers and float64."""
        decades = np.floor(np.log10(np.where(magnitudes > 0, magnitudes, 1.0)))
        decimal = 10.0 ** np.maximum(-self.places, decades + 1 - self.digits)
        decimal *= (self.digits < ALL_DIGITS) & (self.places > 0)
        is_binary = self.is_float32 & (self.places > FEW_PLACES)
        return np.maximum(decimal, is_binary * FLOAT32_EPSILON * magnitudes)

    def rounding(self, magnitudes: Floats, spreads: Floats) -> tuple[Flags, Floats]:
        """The columns that may depend on each other but for rounding, and each one's error.

        They are the integers and the finely rounded. Any other column may have been computed from
        these after they were rounded, as powers are, and then their rounding is no error at all.
        """
        steps = self.steps(magnitudes)
        is_rounded = (steps > 0) & ((steps <= FINE_GRID * spreads) | (self.places >= MANY_PLACES))
        errors = is_rounded * np.minimum(steps / 2, MOST_ROUNDING * spreads)
        return is_rounded | (self.places == 0), errors


def may_be_flat(means: Floats, variances: Floats) -> Flags:
    return (variances > 0) & (np.sqrt(np.abs(variances)) <= MOST_ROUNDING * np.abs(means))


def within_rounding(
    means: Floats, variances: Floats, n_rows: int, precision_of: Callable[[Flags], Precision]
) -> Flags:
    """The columns whose whole spread may be rounding, such as steps of evenly spaced times."""
    is_flat = may_be_flat(means, variances)
    if is_flat.any():
        precision, sizes = precision_of(is_flat), np.abs(means[is_flat])
        # A difference keeps the last bit of its operands. For other sums there is the bound of
        # Chan, Golub and LeVeque (1983), which StandardScaler uses too.
        errors = np.fmax(2 * np.exp2(precision.last_bit), precision.steps(sizes))
        errors = np.maximum(errors, ~precision.is_varied * n_rows * EPSILON * sizes)
        errors = np.maximum(errors * (precision.places > FEW_PLACES), 2 * EPSILON * sizes)
        is_flat[is_flat] = np.sqrt(variances[is_flat]) <= errors
    return is_flat


def _mean(values: Floats, weights: Floats | Flags, axis: int) -> Floats:
    """NaN where there is no weight."""
    with np.errstate(invalid="ignore"):
        return np.where(weights, values * weights, 0.0).sum(axis) / weights.sum(axis)


def _significant_digits(mantissas: Floats) -> Floats:
    """By bisection, for values from 1 to 10. A parser or a product may be a few bits off."""
    too_few = np.zeros(mantissas.shape)
    for more in (8, 4, 2, 1):
        shifted = mantissas * 10.0 ** (too_few + more - 1)
        too_few += more * (np.abs(shifted - np.rint(shifted)) > 3 * EPSILON * shifted)
    return np.minimum(too_few + 1, ALL_DIGITS)
