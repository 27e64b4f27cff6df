"""Small integers and packed genotypes, read where they lie."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from typing import Self

import numpy as np

from fastreg._design.sample import Sample
from fastreg._design.storage.coded_loops import PLINK, TYPES, CodedLines, mean_calls, pick_calls
from fastreg._design.storage.lazy import LazyStorage, require_expandable
from fastreg._design.storage.storage import CodedColumn, ColumnSums, Storage, as_slice
from fastreg._native import cost
from fastreg._native.threads import blocks, parallel_map, split
from fastreg._types import Floats, Indices

VALUE_WORK = 0.8  # The work of decoding one value and using it.
GATHERED_VALUES = 2**22  # This many values are gathered at a time, so that Ctrl-C is seen.


class CodedStorage(LazyStorage):
    """X is the rows `picked` of the stored values, or all of them."""

    is_coded = True
    kind: int
    picked: Indices | None = None

    def __init__(self, n_stored: int, n_features: int) -> None:
        self.n_stored = n_stored
        self.shape = (n_stored, n_features)
        self.pass_work = VALUE_WORK * n_stored * n_features

    @abstractmethod
    def _lines(self, features: slice) -> tuple[CodedLines, bool]:
        """Return the stored values of these columns, and whether each line is a column."""

    @abstractmethod
    def _codes(self, rows: Indices | None, features: Indices) -> tuple[np.ndarray, Floats]:
        """Return each column's codes, and its value for a missing call.

        `rows` are stored rows, and None stands for all of them.
        """

    @abstractmethod
    def _columns(self, features: slice | Indices) -> "CodedStorage":
        """Return a storage of these columns, with all the stored rows."""

    @property
    def is_sieved(self) -> bool:  # type: ignore[override]
        return self.shape[1] >= cost.FEWEST_SIEVED

    def column_sums(self, sample: Sample, target: Floats) -> ColumnSums:
        shift = self.rough_mean(sample)
        shares = sample.spread(sample.weights)
        weights, weighted = self._on_stored(np.array([shares, shares * sample.spread(target)]))
        target = np.divide(weighted, weights, out=weighted, where=weights > 0)

        def add(lines: CodedLines, are_columns: bool, at: slice, out: Floats) -> None:
            lines.summarise(are_columns, shift[at], weights, target, out)

        return ColumnSums(shift, *self._sum_down_columns(add, 3))

    def scan(self, vectors: Floats, shift: Floats) -> Floats:
        stored = np.ascontiguousarray(self._on_stored(vectors))

        def add(lines: CodedLines, are_columns: bool, at: slice, out: Floats) -> None:
            lines.scan(are_columns, shift[at], stored, out)

        return self._sum_down_columns(add, len(vectors))

    def gather(self, rows: Indices, features: Indices) -> Floats:
        require_expandable(len(rows), len(features))
        codes, missing = self._codes(self._stored_rows(rows), features)
        return CodedLines(codes, self.kind, len(rows), missing).to_array()

    def coded_columns(self, rows: Indices, features: Indices) -> Iterator[CodedColumn]:
        stored = self._stored_rows(rows)
        for at in blocks(slice(0, len(features)), max(GATHERED_VALUES // len(rows), 1)):
            for codes, missing in zip(*self._codes(stored, features[at]), strict=True):
                yield codes, self.kind, missing

    def take_rows(self, rows: Indices) -> Self:
        taken = copy(self)
        taken.picked = rows if self.picked is None else self.picked[rows]
        taken.shape = len(rows), self.shape[1]
        return taken

    def take_columns(self, features: Indices) -> Storage:
        taken = self._columns(as_slice(features))
        return taken if self.picked is None else taken.take_rows(self.picked)

    def _stored_rows(self, rows: Indices) -> Indices | None:
        rows = rows if self.picked is None else self.picked[rows]
        return None if np.array_equal(rows, np.arange(self.n_stored)) else rows

    def _on_stored(self, vectors: Floats) -> Floats:
        picked = self.picked
        if picked is None:
            return vectors
        return np.array([np.bincount(picked, vector, self.n_stored) for vector in vectors])

    def _sum_down_columns(
        self, add: Callable[[CodedLines, bool, slice, Floats], None], n_sums: int
    ) -> Floats:
        out = np.empty((n_sums, self.shape[1]))

        def run(at: slice) -> None:
            out[:, at] = 0.0
            add(*self._lines(at), at, out[:, at])

        work = self.pass_work * (1 + cost.PRODUCT_WORK * n_sums)
        parallel_map(run, split(self.shape[1], work, shortest=256))
        return out


class IntegerStorage(CodedStorage):
    def __init__(self, array: np.ndarray) -> None:
        if not (array.flags.aligned and array.itemsize in array.strides):
            array = array.copy(order="K")
        # NumPy reads any non-zero byte as True.
        if array.dtype == bool and array.view(np.uint8).max(initial=0) > 1:
            array = array.view(np.uint8) != 0
        super().__init__(*array.shape)
        self.array = array
        self.kind = TYPES[array.dtype]

    def __copy__(self) -> Self:
        """Share the array with the copy. `__reduce__` would copy the picked rows."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __reduce__(self) -> tuple[type, tuple[np.ndarray]]:
        """A pickle holds only the picked rows, and not all of what may be a mapped file."""
        return IntegerStorage, (self.array if self.picked is None else self.array[self.picked],)

    def _lines(self, features: slice) -> tuple[CodedLines, bool]:
        are_columns = self.array.strides[0] == self.array.itemsize
        lines = self.array[:, features].T if are_columns else self.array[:, features]
        return CodedLines(lines, self.kind, lines.shape[1]), are_columns

    def _codes(self, rows: Indices | None, features: Indices) -> tuple[np.ndarray, Floats]:
        if rows is not None and len(rows) * self.shape[1] < self.n_stored * len(features):
            codes = self.array[rows][:, features].T
        else:
            codes = self.array.T[features] if rows is None else self.array.T[features][:, rows]
        return np.ascontiguousarray(codes), np.zeros(len(features))

    def _columns(self, features: slice | Indices) -> CodedStorage:
        return IntegerStorage(self.array.T[features].T)


class GenotypeStorage(CodedStorage):
    """`calls` has a row of bytes for each variant, as in a PLINK 1 .bed file."""

    kind = PLINK

    def __init__(
        self,
        calls: np.ndarray,
        n_samples: int,
        require_readable: Callable[[], None],
        means: Floats | None = None,
    ) -> None:
        """`require_readable` raises if the file that `calls` maps has changed."""
        super().__init__(n_samples, len(calls))
        self._calls = calls
        self._require_readable = require_readable
        self._means = means

    @property
    def calls(self) -> np.ndarray:
        self._require_readable()
        return self._calls

    def with_means(self, means: Floats) -> Self:
        """Return the same genotypes, with these values for their missing calls."""
        other = copy(self)
        other._means = means
        return other

    @property
    def means(self) -> Floats:
        """Each variant's mean over all the stored rows, which stands in for its missing calls."""
        if self._means is None:
            means = np.empty(self.shape[1])
            parts = split(len(means), self.pass_work / 4)
            parallel_map(lambda at: mean_calls(self.calls[at], self.n_stored, means[at]), parts)
            self._means = means
        return self._means

    def _lines(self, features: slice) -> tuple[CodedLines, bool]:
        return CodedLines(self.calls[features], PLINK, self.n_stored, self.means[features]), True

    def _codes(self, rows: Indices | None, features: Indices) -> tuple[np.ndarray, Floats]:
        if rows is None:
            return self.calls[features], self.means[features]
        rows, features = (np.ascontiguousarray(each, np.intp) for each in (rows, features))
        return pick_calls(self.calls, rows, features), self.means[features]

    def _columns(self, features: slice | Indices) -> CodedStorage:
        calls = self.calls[features]
        means = self.means[features]
        return GenotypeStorage(calls, self.n_stored, self._require_readable, means)

    def in_range(self, sample: Sample) -> tuple[Storage, Floats]:
        self.prepare_for_many_passes()
        return super().in_range(sample)

    def largest_norm(self, sample: Sample) -> float:
        return 2.0

    def prepare_for_many_passes(self) -> None:
        self._means = self.means
