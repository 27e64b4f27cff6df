"""Estimates each column's own rounding from its values, so that it is not taken for signal.

No threshold on singular values can do that: a quartic in calendar years has a real direction at
1.7e-9, and shares that were saved with 8 decimals have a false one at 1.4e-8. The estimate is only
a guess, which y may overrule: see `_linalg/chance.py`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastreg._design.moment_loops import MOST_ROUNDING
from fastreg._types import Flags, Floats

EPSILON = np.finfo(np.float64).eps
FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
PROBED_ROWS = 64  # This many rows show beyond doubt whether values lie on a decimal grid.
ALL_DIGITS = 15  # a value that needs this many is on no decimal grid
# A grid is fine if its step is below this share of the spread. Coarser steps, like those of
# integers, may be the data's own.
FINE_GRID = 3e-5
# Up to FEW_PLACES decimals are surely meant, and from MANY_PLACES they surely come from a format.
FEW_PLACES = 3
MANY_PLACES = 6
LEAST_EXPONENT = -324  # Ten to this power is zero in float64.
POWERS_OF_TEN = np.array([10.0**exponent for exponent in range(LEAST_EXPONENT, 309)])


class Precision(NamedTuple):
    """The digits that a sample of each column's values shows. Zeros show nothing."""

    digits: Floats  # the most significant decimal digits that a value needs
    places: Floats  # the most decimal places
    is_float32: Flags  # Whether the values are float32, exactly or as printed.
    # The mean exponent of the lowest set bit in the values with many places, or NaN if none has.
    last_bit: Floats
    # Whether there are too many distinct values to be one constant plus rounding error.
    is_varied: Flags

    @classmethod
    def of(cls, columns: Floats) -> "Precision":
        """Examine an array that has one row of values for each column."""
        is_shown = columns != 0
        sizes = np.where(is_shown, np.abs(columns), 1.0)
        decades = np.floor(np.log10(sizes))
        digits = _significant_digits(sizes / _power_of_ten(decades.clip(-307)))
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
            (misses <= _power_of_ten(decades + 1 - digits) / 2).all(axis=1),
            _mean(last_bits, places > MANY_PLACES, axis=1),
            n_distinct > PROBED_ROWS // 2,
        )

    @classmethod
    def unknown(cls, n_columns: int) -> "Precision":
        digits = np.full(n_columns, float(ALL_DIGITS))
        no = np.zeros(n_columns, bool)
        return cls(digits, digits, no, np.full(n_columns, np.nan), no)

    @classmethod
    def merged(cls, parts: Sequence["Precision"], shares: Floats) -> "Precision":
        digits, places, is_float32, last_bit, is_varied = map(np.array, zip(*parts, strict=True))
        last_bit = _mean(last_bit, np.where(np.isfinite(last_bit), shares[:, None], 0.0), axis=0)
        return cls(digits.max(0), places.max(0), is_float32.all(0), last_bit, is_varied.any(0))

    def take(self, columns: Flags) -> "Precision":
        return Precision(*(values[columns] for values in self))  # type: ignore[arg-type]

    def steps(self, magnitudes: Floats) -> Floats:
        """Return the spacing of the grid that holds values of this size.

        It is 0 for integers and float64.
        """
        decades = np.floor(np.log10(np.where(magnitudes > 0, magnitudes, 1.0)))
        decimal = 10.0 ** np.maximum(-self.places, decades + 1 - self.digits)
        is_decimal = (self.digits < ALL_DIGITS) & (self.places > 0)
        is_binary = self.is_float32 & (self.places > FEW_PLACES)
        binary = FLOAT32_EPSILON * magnitudes
        return np.maximum(np.where(is_decimal, decimal, 0.0), np.where(is_binary, binary, 0.0))

    def rounding(self, magnitudes: Floats, spreads: Floats) -> tuple[Flags, Floats]:
        """Mark the columns that may be dependent but for rounding, and give each one's error.

        They are the integers and the finely rounded. Any other column may have been computed from
        these after they were rounded, as powers are, and then their rounding is no error at all.
        """
        steps = self.steps(magnitudes)
        is_rounded = (steps > 0) & ((steps <= FINE_GRID * spreads) | (self.places >= MANY_PLACES))
        errors = np.where(is_rounded, np.minimum(steps / 2, MOST_ROUNDING * spreads), 0.0)
        return is_rounded | (self.places == 0), errors


def within_rounding(means: Floats, variances: Floats, n_rows: int, precision: Precision) -> Flags:
    """Mark the columns whose whole spread may be rounding, such as steps of evenly spaced times."""
    sizes = np.abs(means)
    # A column made by subtraction is only as precise as the last bit of its operands.
    errors = np.fmax(2 * np.exp2(precision.last_bit), precision.steps(sizes))
    # For other nearly constant columns there is the bound on the variance's error of
    # Chan, Golub and LeVeque (1983), which StandardScaler uses too.
    errors = np.where(precision.is_varied, errors, np.maximum(errors, n_rows * EPSILON * sizes))
    errors = np.where(precision.places > FEW_PLACES, errors, 0.0)
    return np.sqrt(variances) <= np.maximum(errors, 2 * EPSILON * sizes)


def _power_of_ten(exponents: Floats) -> Floats:
    """Look up whole powers, which is many times quicker than computing them."""
    return POWERS_OF_TEN.take((exponents - LEAST_EXPONENT).astype(np.intp), mode="clip")


def _mean(values: Floats, weights: Floats | Flags, axis: int) -> Floats:
    """Return the weighted mean, or NaN where there is no weight."""
    with np.errstate(invalid="ignore"):
        return np.where(weights, values * weights, 0.0).sum(axis) / weights.sum(axis)


def _significant_digits(mantissas: Floats) -> Floats:
    """Count the digits of values from 1 to 10 by bisection.

    A parser or a product may be a few bits off.
    """
    too_few = np.zeros(mantissas.shape)
    for more in (8, 4, 2, 1):
        shifted = mantissas * _power_of_ten(too_few + more - 1)
        has_fraction = np.abs(shifted - np.rint(shifted)) > 3 * EPSILON * shifted
        too_few += np.where(has_fraction, more, 0)
    return np.minimum(too_few + 1, ALL_DIGITS)
