"""Matrices side by side."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from fastreg._design.sample import Sample
from fastreg._design.storage.lazy import LazyStorage, require_expandable
from fastreg._design.storage.products import Products, Request
from fastreg._design.storage.storage import CodedColumn, ColumnSums, Result, Storage
from fastreg._native import cost
from fastreg._types import Flags, Floats, Indices


class JoinedStorage(LazyStorage):
    def __init__(self, parts: Sequence[Storage]) -> None:
        self.parts = parts
        self.edges = np.cumsum([0, *(part.shape[1] for part in parts)])
        self.shape = parts[0].shape[0], int(self.edges[-1])
        self.pass_work = sum(part.pass_work for part in parts)
        self.is_coded = any(part.is_coded for part in parts)

    @property
    def is_sieved(self) -> bool:  # type: ignore[override]
        return self.shape[1] >= cost.FEWEST_SIEVED or any(part.is_sieved for part in self.parts)

    def column_sums(self, sample: Sample, target: Floats) -> ColumnSums:
        sums = [part.column_sums(sample, target) for part in self.parts]
        return ColumnSums(*map(np.concatenate, zip(*sums, strict=True)))

    def scan(self, vectors: Floats, shift: Floats) -> Floats:
        shifts = zip(self.parts, np.split(shift, self.edges[1:-1]), strict=True)
        return np.hstack([part.scan(vectors, own) for part, own in shifts])

    def gather(self, rows: Indices, features: Indices) -> Floats:
        require_expandable(len(rows), len(features))
        out = np.empty((len(features), len(rows)))
        for part, is_own, own in self._shares(features):
            out[is_own] = part.gather(rows, own)
        return out

    def coded_columns(self, rows: Indices, features: Indices) -> Iterator[CodedColumn]:
        for part, _, own in self._shares(features):  # a panel asks for increasing features
            yield from part.coded_columns(rows, own)

    def take_rows(self, rows: Indices) -> Storage:
        return JoinedStorage([part.take_rows(rows) for part in self.parts])

    def take_columns(self, features: Indices) -> Storage:
        return JoinedStorage([part.take_columns(own) for part, _, own in self._shares(features)])

    def map_products(
        self, request: Request, function: Callable[[Products], Result], start: int = 0
    ) -> list[Result]:
        starts = zip(self.parts, (start + self.edges).tolist(), strict=False)
        return [each for part, at in starts for each in part.map_products(request, function, at)]

    def prepare_for_many_passes(self) -> None:
        for part in self.parts:
            part.prepare_for_many_passes()

    def in_range(self, sample: Sample) -> tuple[Storage, Floats]:
        self.prepare_for_many_passes()
        if self.is_sieved or self.shape[0] * self.shape[1] <= cost.LARGEST_EXPANDED:
            return super().in_range(sample)
        parts, units = zip(*(part.in_range(sample) for part in self.parts), strict=True)
        return JoinedStorage(parts), np.concatenate(units)

    def _shares(self, features: Indices) -> Iterator[tuple[Storage, Flags, Indices]]:
        """Yield each part with some of these features, their mask, and their numbers in it."""
        for part, (start, stop) in zip(self.parts, pairwise(self.edges), strict=True):
            is_own = (start <= features) & (features < stop)
            if is_own.any():
                yield part, is_own, features[is_own] - start
