"""A matrix with other values in a few of its columns."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from fastreg._design.sample import Sample
from fastreg._design.storage.dense import DenseStorage
from fastreg._design.storage.sparse import SparseStorage
from fastreg._design.storage.storage import CodedColumn, ColumnSums, Storage
from fastreg._types import Floats, Indices


def with_columns(storage: Storage, features: Indices, values: Floats) -> Storage:
    """Return X with a row of `values` as each of these columns. Only a sparse X is copied."""
    if isinstance(storage, SparseStorage):
        return _sparse_with_columns(storage, features, values)
    return ReplacedStorage(storage, features, values)


def _sparse_with_columns(storage: SparseStorage, features: Indices, values: Floats) -> Storage:
    n_rows, n_features = storage.shape
    # Zeros are stored too, because a column that was full must stay so: it may have a shift.
    rows = np.tile(np.arange(n_rows), len(features))
    starts = n_rows * np.arange(len(features) + 1)
    full = sparse.csc_array((values.ravel(), rows, starts), shape=(n_rows, len(features)))
    order = np.arange(n_features)
    order[features] = n_features + np.arange(len(features))
    joined = sparse.csc_array(sparse.hstack([storage.array, full], format="csc"))
    return SparseStorage(joined[:, order])


class ReplacedStorage(Storage):
    """Each pass reads the original X where it lies, and then overwrites those columns' results."""

    def __init__(self, original: Storage, features: Indices, values: Floats) -> None:
        self._original = original
        self._features = features
        self._new = DenseStorage(values.T)
        # This is each column's position among the new ones.
        self._places = np.full(original.shape[1], -1)
        self._places[features] = np.arange(len(features))
        self.shape = original.shape
        self.order = original.order
        self.is_coded = original.is_coded
        self.pass_work = original.pass_work + self._new.pass_work

    def column_sums(self, sample: Sample, target: Floats) -> ColumnSums:
        sums = np.array(self._original.column_sums(sample, target))
        sums[:, self._features] = self._new.column_sums(sample, target)
        return ColumnSums(*sums)

    def scan(self, vectors: Floats, shift: Floats) -> Floats:
        products = self._original.scan(vectors, shift)
        products[:, self._features] = self._new.scan(vectors, shift[self._features])
        return products

    def gather(self, rows: Indices, features: Indices) -> Floats:
        columns = self._original.gather(rows, features)
        places = self._places[features]
        columns[places >= 0] = self._new.gather(rows, places[places >= 0])
        return columns

    def take_columns(self, features: Indices) -> Storage:
        original = self._original.take_columns(features)
        places = self._places[features]
        is_new = places >= 0
        if not is_new.any():
            return original
        return with_columns(original, np.flatnonzero(is_new), self._new.array.T[places[is_new]])

    def coded_columns(self, rows: Indices, features: Indices) -> Iterator[CodedColumn]:
        originals = self._original.coded_columns(rows, features)
        for place, original in zip(self._places[features], originals, strict=True):
            if place < 0:
                yield original
            else:
                yield from self._new.coded_columns(rows, np.array([place]))

    def in_range(self, sample: Sample) -> tuple[Storage, Floats]:
        original, units = self._original.in_range(sample)
        values = self._new.array.T / units[self._features, None]
        return ReplacedStorage(original, self._features, values), units

    def centred_rows(self, rows: Indices, factors: Floats, shift: Floats, out: Floats) -> None:
        self._original.centred_rows(rows, factors, shift, out)
        shifted = self._new.array[rows] - shift[self._features]
        out[:, self._features] = shifted * factors[:, None]

    def shifted_columns(self, sample: Sample, features: Indices, shift: Floats) -> Floats:
        columns = self._original.shifted_columns(sample, features, shift)
        places = self._places[features]
        is_new = places >= 0
        if is_new.any():
            own_shift = shift[self._features]
            columns[:, is_new] = self._new.shifted_columns(sample, places[is_new], own_shift)
        return columns

    def multiplier(self, sample: Sample, shift: Floats) -> Callable[[Floats], Floats]:
        times_original = self._original.multiplier(sample, shift)
        times_new = self._new.multiplier(sample, shift[self._features])

        def multiply(coefs: Floats) -> Floats:
            kept = np.where(self._places < 0, coefs, 0.0)
            return times_original(kept) + times_new(coefs[:, self._features])

        return multiply
