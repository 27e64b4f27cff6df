"""A dense X, read where it lies."""

from functools import partial

import numpy as np

import fastreg._design.storage.dense_loops as dense_loops
import fastreg._design.storage.dense_squares as dense_squares
import fastreg._design.storage.dense_sums as dense_sums
from fastreg._design.panels.dense import DensePanel
from fastreg._design.panels.panel import Panel
from fastreg._design.sample import Sample
from fastreg._design.storage.storage import TINY, ColumnSums, Storage, as_slice, units_of
from fastreg._linalg import tiled
from fastreg._native import cost
from fastreg._native.cost import GATHER_WORK
from fastreg._native.threads import parallel_map, split
from fastreg._types import Floats, Indices


class DenseStorage(Storage):
    def __init__(self, array: Floats) -> None:
        if not (array.flags.aligned and array.itemsize in array.strides):
            array = array.copy(order="K")
        self.array = array
        self.dtype = array.dtype
        self.shape = (array.shape[0], array.shape[1])
        self.pass_work = 2.0 * array.size
        self.order = "C" if array.strides[1] == array.itemsize else "F"
        self._last_pilot: tuple[Sample, Floats, float] | None = None

    def column_sums(self, sample: Sample, target: Floats) -> ColumnSums:
        shift = self.rough_mean(sample)
        weights = sample.spread(sample.weights)
        target = np.ascontiguousarray(sample.spread(target))
        return ColumnSums(shift, *dense_sums.summarise(self.array, shift, weights, target))

    def shift(self, sample: Sample) -> Floats:
        return self.rough_mean(sample)

    def scan(self, vectors: Floats, shift: Floats) -> Floats:
        return dense_sums.scan(self.array, shift, np.ascontiguousarray(vectors))

    def gather(self, rows: Indices, features: Indices) -> Floats:
        return self.array[np.ix_(rows, features)].T.astype(float)

    def as_array(self) -> Floats:
        return self.array

    def take_rows(self, rows: Indices) -> Storage:
        return DenseStorage(self.array[rows])

    def take_columns(self, features: Indices) -> Storage:
        return DenseStorage(self.array[:, as_slice(features)])

    def in_range(self, sample: Sample) -> tuple[Storage, Floats]:
        if TINY < self._pilot_mean(sample)[1] < np.inf:
            return super().in_range(sample)
        sampled = sample.spread(sample.weights)[:, None] > 0
        highest = self.array.max(axis=0, where=sampled, initial=0).astype(float)
        units = units_of(np.maximum(highest, -self.array.min(axis=0, where=sampled, initial=0)))
        if (units == 1).all():
            return self, units
        return DenseStorage(self.array / units), units

    def every(self, step: int) -> Storage:
        return DenseStorage(self.array[::step])

    def rough_mean(self, sample: Sample) -> Floats:
        return self._pilot_mean(sample)[0]

    def centred_rows(self, rows: Indices, factors: Floats, shift: Floats, out: Floats) -> None:
        dense_loops.centre(self.array, rows, factors, shift, out)

    def cross_products(self, sample: Sample, extra: Floats) -> tuple[Floats, Floats]:
        if not _is_one_tile(self.shape[1] + extra.shape[1]):
            return super().cross_products(sample, extra)
        shift = self.rough_mean(sample)
        rows = sample.rows
        return shift, dense_squares.column_products(self.array, rows, sample.roots, shift, extra)

    def dense_row_products(
        self,
        sample: Sample,
        features: Indices,
        shift: Floats,
        factors: Floats,
        dtype: type[np.floating],
    ) -> Floats:
        if 2 * len(features) < len(factors):
            return super().dense_row_products(sample, features, shift, factors, dtype)
        if len(features) < len(factors):  # The few other columns are multiplied by zero.
            factors = factors * np.bincount(features, minlength=len(factors))
        X = self.array
        rows = sample.rows
        roots = sample.roots
        if _is_one_tile(len(rows)):
            return dense_squares.row_products(X, rows, roots, shift, factors, dtype is np.float32)

        def write(at: slice, out: Floats) -> None:
            dense_loops.centre(X[:, at], rows, roots, shift[at], out.T, factors[at])

        return tiled.gram(
            write, (len(factors), len(rows)), "F" if self.order == "C" else "C", dtype
        )

    def shifted_columns(self, sample: Sample, features: Indices, shift: Floats) -> Floats:
        at = slice(features[0], features[-1] + 1)
        shape = (len(sample.rows), len(features))
        if features[-1] - features[0] == len(features) - 1 and (features[1:] > features[:-1]).all():
            out = np.empty(shape, order=self.order)
            dense_loops.centre(self.array[:, at], sample.rows, sample.roots, shift[at], out)
            return out
        out = np.empty(shape, order="F")
        ones = np.ones(len(shift))
        self._write_columns(sample, shift, ones, features, np.arange(len(features)), out.T)
        return out

    def panel(
        self, sample: Sample, mean: Floats, factors: Floats, target: Floats, centred: bool
    ) -> Panel:
        return DensePanel(partial(self._write_columns, sample, mean, factors), target)

    def _write_columns(
        self,
        sample: Sample,
        shift: Floats,
        factors: Floats,
        features: Indices,
        slots: Indices,
        out: Floats,
    ) -> None:
        rows = sample.rows
        roots = sample.roots

        def fill(part: slice) -> None:
            dense_loops.gather(
                self.array, rows[part], roots[part], features, shift, factors, slots, out[:, part]
            )

        if len(features):
            parallel_map(fill, split(len(rows), GATHER_WORK * len(rows) * len(features), 64))

    def _pilot_mean(self, sample: Sample) -> tuple[Floats, float]:
        """Return the mean of the sample's pilot rows, and their least non-zero magnitude."""
        known = self._last_pilot
        if known is None or known[0] is not sample:
            mean = np.empty(self.shape[1])
            smallest = dense_loops.average_rows(self.array, sample.pilot, mean)
            known = self._last_pilot = sample, mean, smallest
        return known[1:]


def _is_one_tile(order: int) -> bool:
    return order <= cost.LARGEST_UNTILED and tiled.outruns_blas(order)
