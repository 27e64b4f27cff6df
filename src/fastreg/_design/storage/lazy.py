"""What the storages that never hold X as floats share."""

from collections.abc import Callable

import numpy as np

from fastreg._design.sample import Sample
from fastreg._design.storage.dense import DenseStorage
from fastreg._design.storage.storage import BLOCK_VALUES, ColumnSums, Storage
from fastreg._native import cost
from fastreg._native.threads import blocks, parallel_map, split
from fastreg._types import Floats, Indices

TOO_MANY = "This fit needs too many columns at once. Raise alpha, or set max_features."


class LazyStorage(Storage):
    """A storage whose passes, by default, gather a block of columns at a time."""

    def take_columns(self, features: Indices) -> Storage:
        return DenseStorage(self.gather(np.arange(self.shape[0]), features).T)

    def in_range(self, sample: Sample) -> tuple[Storage, Floats]:
        if self.shape[0] * self.shape[1] <= cost.LARGEST_EXPANDED:
            return self.expanded().in_range(sample)
        if self.is_sieved:  # There may be too many columns to hold a value for each.
            return self, np.broadcast_to(1.0, self.shape[1])
        return self, np.ones(self.shape[1])

    def expanded(self) -> Storage:
        return LazyStorage.take_columns(self, np.arange(self.shape[1]))

    def column_sums(self, sample: Sample, target: Floats) -> ColumnSums:
        sums = self._by_blocks(lambda part, _: np.array(part.column_sums(sample, target)))
        return ColumnSums(*sums)

    def scan(self, vectors: Floats, shift: Floats) -> Floats:
        return self._by_blocks(lambda part, at: part.scan(vectors, shift[at]))

    def _by_blocks(self, function: Callable[[Storage, slice], Floats]) -> Floats:
        step = max(4 * BLOCK_VALUES // self.shape[0], 1)

        def run(part: slice) -> list[Floats]:
            runs = blocks(part, step)
            return [function(self.take_columns(np.arange(at.start, at.stop)), at) for at in runs]

        parts = parallel_map(run, split(self.shape[1], self.pass_work))
        return np.hstack([block for part in parts for block in part])


def require_expandable(n_rows: int, n_columns: int, advice: str = TOO_MANY) -> None:
    if n_rows * n_columns > cost.LARGEST_EXPANSION:
        raise ValueError(
            f"{n_rows:,} x {n_columns:,} values of a lazy matrix would take "
            f"{8e-9 * n_rows * n_columns:,.1f} GB, and at most {8e-9 * cost.LARGEST_EXPANSION:.1f} "
            f"GB are ever expanded. {advice}"
        )
