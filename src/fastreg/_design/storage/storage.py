"""What the rest of the library may ask of X, however it is stored.

A storage supplies its shape, the cost of a pass, and three methods. The rest is built on those, and
is worth overriding only for speed.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from fastreg._design.panels.coded import CodedPanel
from fastreg._design.panels.dense import DensePanel
from fastreg._design.panels.panel import Panel
from fastreg._design.sample import Sample
from fastreg._design.storage.coded_loops import TYPES
from fastreg._design.storage.products import Products, Request, deviations_from
from fastreg._linalg import tiled
from fastreg._linalg.tiled import total as total
from fastreg._native import cost
from fastreg._native.cost import PRODUCT_WORK
from fastreg._native.threads import blocks, parallel_map, split
from fastreg._types import Data, Floats, Indices

# This many values of X are made dense at a time, and stay in the second-level cache.
BLOCK_VALUES = 2**16
TILE_VALUES = 2**19  # A thread holds this many products at once for a sieve.
TINY = 1e-100  # squares of smaller values come near underflow

Result = TypeVar("Result")
# A column's stored integers, their type's number, and the value that replaces a missing one.
CodedColumn = tuple[np.ndarray, int, float]
RoundTrip = Callable[[Floats], tuple[Floats, Floats]]
Squarer = Callable[[Floats], tuple[Floats, Floats]]


class ColumnSums(NamedTuple):
    """The weighted means of D, D ** 2 and D * target in each column, where D = X - shift."""

    shift: Floats
    first: Floats
    second: Floats
    target: Floats


class Storage(ABC):
    """A matrix X that is never changed. All results are in float64."""

    shape: tuple[int, int]
    pass_work: float  # The work of reading X once.
    dtype: np.dtype = np.dtype(np.float64)  # The dtype that the coefficients are given.
    is_sparse = False
    is_coded = False  # whether some columns are held in a narrow type
    is_sieved = False  # whether a lasso should keep state for only a few columns at a time
    order: Literal["C", "F"] = "F"  # The order of the dense blocks that are quickest to make.

    @abstractmethod
    def column_sums(self, sample: Sample, target: Floats) -> ColumnSums:
        """Sum each column in one pass.

        NaN or infinity in any row, sampled or not, makes a sum non-finite.
        """

    def shift(self, sample: Sample) -> Floats:
        """Return the shift that `column_sums` would."""
        return self.column_sums(sample, sample.weights).shift

    @abstractmethod
    def scan(self, vectors: Floats, shift: Floats) -> Floats:
        """Return vectors @ (X - shift), for a shift from `column_sums`.

        A vector has an entry for every row of X, and is zero outside the sample of that shift.
        """

    @abstractmethod
    def gather(self, rows: Indices, features: Indices) -> Floats:
        """Return X[rows][:, features].T as a dense array."""

    def as_array(self) -> Data:
        """Return X for a splitter or an error message. By default the result has only X's shape."""
        return np.broadcast_to(0.0, self.shape)

    def take_rows(self, rows: Indices) -> "Storage":
        """Return X[rows]. Only a part of a lazy matrix needs this method and the next."""
        raise NotImplementedError

    def take_columns(self, features: Indices) -> "Storage":
        """Return X[:, features], for increasing features, in a form that is quick to scan."""
        raise NotImplementedError

    def coded_columns(self, rows: Indices, features: Indices) -> Iterator[CodedColumn]:
        kind = TYPES[np.dtype(float)]
        return ((column, kind, 0.0) for column in self.gather(rows, features))

    def map_products(
        self, request: Request, function: Callable[[Products], Result], start: int = 0
    ) -> list[Result]:
        """Apply the function to each run of columns, which are numbered from `start`."""

        def run(at: slice) -> Result:
            whole = at.stop - at.start == self.shape[1]
            part = self if whole else self.take_columns(np.arange(at.start, at.stop))
            values = part.scan(request.vectors, np.zeros(part.shape[1]))
            deviations = [deviations_from(part.variances(each)[1]) for each in request.samples]
            return function(Products.exact(start + at.start, values, deviations))

        width = min(TILE_VALUES, 32 * cost.LONGEST_TASK / self.shape[0]) / len(request.vectors)
        return parallel_map(run, list(blocks(slice(0, self.shape[1]), max(int(width), 256))))

    def largest_norm(self, sample: Sample) -> float:
        """Bound every column's weighted root mean square, if that takes no pass."""
        return np.inf

    def variances(self, sample: Sample) -> tuple[Floats, Floats]:
        """Return the columns' means and their variances."""
        sums = self.column_sums(sample, np.zeros(len(sample.rows)))
        return sums.shift + sums.first, sums.second - sums.first**2

    def prepare_for_many_passes(self) -> None:  # noqa: B027
        """Switch now to the layout for repeated reading, and not later while threads read X."""

    def fill(self) -> Floats:
        """Return the share of each column that is stored."""
        return np.ones(self.shape[1])

    def in_range(self, sample: Sample) -> tuple["Storage", Floats]:
        """Return X divided by units that keep its squares from underflowing, and those units."""
        return self, np.ones(self.shape[1])

    def every(self, step: int) -> "Storage | None":
        """Return X[::step], or None if that would need a copy."""
        return None

    def rough_mean(self, sample: Sample) -> Floats:
        """Return a mean that is near enough to shift by, and exact in constant columns."""
        values = self.gather(sample.pilot, np.arange(self.shape[1]))
        return values[:, 0] + (values - values[:, :1]).mean(axis=1)

    def centred_rows(self, rows: Indices, factors: Floats, shift: Floats, out: Floats) -> None:
        """out = (X[rows] - shift) * factors[:, None]"""
        np.multiply(self.gather(rows, np.arange(len(shift))).T - shift, factors[:, None], out=out)

    def shifted_columns(self, sample: Sample, features: Indices, shift: Floats) -> Floats:
        """Return (X - shift)[sample.rows][:, features] * sample.roots[:, None] as a dense array."""
        return (self.gather(sample.rows, features).T - shift[features]) * sample.roots[:, None]

    def panel(
        self, sample: Sample, mean: Floats, factors: Floats, target: Floats, centred: bool
    ) -> Panel:
        """Return an empty panel for columns of (X - mean) * factors, on the sample."""
        if self.is_coded and len(sample.rows) >= cost.FEWEST_CODED_ROWS:
            gather = partial(self.coded_columns, sample.rows)
            return CodedPanel(gather, target, sample.roots, mean, factors)

        def write(features: Indices, slots: Indices, out: Floats) -> None:
            out[slots] = (self.shifted_columns(sample, features, mean) * factors[features]).T

        return DensePanel(write, target)

    def project(
        self, sample: Sample, features: Indices, shift: Floats, factors: Floats, coefs: Floats
    ) -> Floats:
        """Return coefs @ (shifted_columns * factors[features]).T.

        Each factor is about one over its column's spread.
        """
        weights = coefs * factors[features]
        width = self.shape[1]
        is_tall = len(sample.rows) > max(width, cost.CACHE_VALUES / width)
        if is_tall and self.order == "C" and 2 * len(features) > width:  # Whole rows read sooner.
            on_all = np.zeros((len(coefs), width))
            on_all[:, features] = weights
            return self.multiplier(sample, shift)(on_all) * sample.roots
        out = np.zeros((len(coefs), len(sample.rows)))
        step = max(16 * BLOCK_VALUES // len(sample.rows), 16)
        for start in range(0, len(features), step):
            at = slice(start, start + step)
            out += weights[:, at] @ self.shifted_columns(sample, features[at], shift).T
        return out

    def multiplier(self, sample: Sample, shift: Floats) -> Callable[[Floats], Floats]:
        """Return the function `coefs @ (X - shift)[sample.rows].T`, for a shift as in `scan`."""
        return lambda coefs: np.hstack(
            self.map_rows(sample.rows, shift, lambda _, x: coefs @ x.T, len(coefs))
        )

    def round_trip(self, sample: Sample, shift: Floats) -> RoundTrip:
        """Return the function `(D @ coef, D.T @ (weights * (D @ coef)))`.

        D is (X - shift)[sample.rows], as in `multiplier`.
        """
        multiplier = self.multiplier(sample, shift)

        def multiply(coef: Floats) -> tuple[Floats, Floats]:
            fitted = multiplier(coef[None])
            return fitted[0], self.scan(sample.spread(fitted * sample.weights), shift)[0]

        return multiply

    def map_rows(
        self, rows: Indices, shift: Floats, function: Callable[[slice, Floats], Result], depth: int
    ) -> list[Result]:
        """Call function(at, X[rows[at]] - shift) on each block.

        It takes `depth` multiply-adds per value.
        """
        step = max(BLOCK_VALUES // self.shape[1], min(depth, 256), 1)

        def run(at: slice) -> Result:
            block = np.empty((at.stop - at.start, self.shape[1]), order=self.order)
            self.centred_rows(rows[at], np.ones(len(block)), shift, block)
            return function(at, block)

        parts = split(len(rows), len(rows) * self.shape[1] * (3 + PRODUCT_WORK * depth))
        results = parallel_map(lambda part: [run(at) for at in blocks(part, step)], parts)
        return [result for part in results for result in part]

    def cross_products(self, sample: Sample, extra: Floats) -> tuple[Floats, Floats]:
        """Return a shift, and the weighted mean cross-products of [X - shift, extra].

        `extra` has one row per sampled row.
        """
        shift = self.rough_mean(sample)
        rows = sample.rows
        roots = sample.roots

        def write(at: slice, out: Floats) -> None:
            self.centred_rows(rows[at], roots[at], shift, out[:, : len(shift)])
            np.multiply(extra[at], roots[at, None], out=out[:, len(shift) :])

        return shift, tiled.gram(write, (len(rows), len(shift) + extra.shape[1]), self.order)

    def weighted_squarer(self, sample: Sample, shift: Floats) -> tuple[Squarer, float]:
        """Return a function of row weights that gives `cross_products` with a column of ones.

        It may use this shift, which is as in `scan`. With it comes the work of a call.
        """

        def square(weights: Floats) -> tuple[Floats, Floats]:
            reweighted = Sample.from_weights(sample.spread(weights * sample.weights))
            own, products = self.cross_products(reweighted, np.ones((len(reweighted.rows), 1)))
            return own, products * reweighted.total_weight

        return square, len(sample.rows) * self.shape[1] * (4 + cost.GEMM_WORK * self.shape[1] / 2)

    def row_products(
        self, sample: Sample, features: Indices, shift: Floats, factors: Floats
    ) -> Floats:
        """Return B @ B.T, where B is `shifted_columns` times `factors[features]`.

        The shift is as in `scan`.
        """
        return self.dense_row_products(sample, features, shift, factors, np.float64)

    def dense_row_products(
        self,
        sample: Sample,
        features: Indices,
        shift: Floats,
        factors: Floats,
        dtype: type[np.floating],
    ) -> Floats:
        """Compute `row_products` from dense blocks, in the precision of `dtype`."""

        def write(at: slice, out: Floats) -> None:
            block = self.shifted_columns(sample, features[at], shift)
            np.multiply(block, factors[features[at]], out=out.T, casting="same_kind")

        order: Literal["C", "F"] = "F" if self.order == "C" else "C"
        return tiled.gram(write, (len(features), len(sample.rows)), order, dtype)


def units_of(magnitudes: Floats) -> Floats:
    """Return a power of two for each magnitude that is tiny, and 1 for the others."""
    is_tiny = (magnitudes > 0) & (magnitudes < TINY)
    return np.ldexp(1.0, np.frexp(np.where(is_tiny, magnitudes, 0.5))[1])


def as_slice(increasing: Indices) -> slice | Indices:
    """Return consecutive indices as a slice, which gives a view, and other indices as they are."""
    is_run = len(increasing) and increasing[-1] - increasing[0] == len(increasing) - 1
    return slice(increasing[0], increasing[-1] + 1) if is_run else increasing
