"""A wide Dask array as a storage: the workers scan it, and send back only a few columns.

Nothing is kept on the workers between passes, so Dask can redo whatever a lost one held.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import dask
import dask.array as da
import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from fastreg._data.dask.collection import Block, Collection
from fastreg._data.validation import read_features, storage_of
from fastreg._design.sample import Sample
from fastreg._design.storage.lazy import LazyStorage, require_expandable
from fastreg._design.storage.products import Products, Request, deviations_from
from fastreg._design.storage.storage import Result, Storage, total
from fastreg._native import cost
from fastreg._types import Floats, Indices

# A chunk's share of a sample's weight, with the means and variances of its columns on that sample.
ChunkSpread = tuple[float, Floats, Floats]
PassSums = tuple[Floats, list[ChunkSpread]]  # A chunk's products, and its spread on each sample.


def is_wide(X: Collection) -> bool:
    if not isinstance(X, da.Array) or X.ndim != 2:
        return False
    n_rows, width = X.shape
    return bool(
        width > cost.LARGEST_MOMENTS or (width >= cost.FEWEST_SIEVED_REMOTE and width > n_rows)
    )


class DaskStorage(LazyStorage):
    is_sieved = True

    def __init__(self, X: da.Array) -> None:
        X = X.copy().compute_chunk_sizes() if np.isnan(X.shape[0]) else X
        self.shape = (int(X.shape[0]), int(X.shape[1]))
        self.pass_work = 2.0 * self.shape[0] * self.shape[1]
        self._chunks = X.to_delayed(optimize_graph=False)
        self._rows = _slices(X.chunks[0])
        self._columns = _slices(X.chunks[1])

    def in_range(self, sample: Sample) -> tuple[Storage, Floats]:
        return self, np.broadcast_to(1.0, self.shape[1])

    def gather(self, rows: Indices, features: Indices) -> Floats:
        distinct, places = np.unique(features, return_inverse=True)
        return self.take_columns(distinct).gather(rows, places)

    def take_columns(self, features: Indices) -> Storage:
        require_expandable(self.shape[0], len(features))
        shares = np.split(features, features.searchsorted([at.stop for at in self._columns[:-1]]))
        tasks = [
            [dask.delayed(_columns_of)(chunk, share - at.start) for chunk, _ in self._stack(j)]
            for j, (at, share) in enumerate(zip(self._columns, shares, strict=True))
            if len(share)
        ]
        (stacks,) = dask.compute(tasks)
        if any(sparse.issparse(block) for stack in stacks for block in stack):
            parts = [sparse.vstack(list(map(sparse.csc_array, stack))) for stack in stacks]
            return storage_of(sparse.csc_array(sparse.hstack(parts), dtype=float))
        out = np.empty((self.shape[0], len(features)), order="F")
        start = 0
        while stacks:  # Each stack is let go once it is copied.
            stack = stacks.pop(0)
            stop = start + stack[0].shape[1]
            np.concatenate(stack, out=out[:, start:stop])
            start = stop
        return storage_of(out)

    def map_products(
        self, request: Request, function: Callable[[Products], Result], start: int = 0
    ) -> list[Result]:
        # One node each, so that they are sent once and not with every task.
        shared, apply = (dask.delayed(_Held(each), traverse=False) for each in (request, function))
        tasks = [
            dask.delayed(_finish)(
                [dask.delayed(_measure)(chunk, shared, rows, at) for chunk, rows in self._stack(j)],
                apply,
                start + at.start,
            )
            for j, at in enumerate(self._columns)
            if at.stop > at.start
        ]
        return list(dask.compute(*tasks))

    def _stack(self, j: int) -> list[tuple[Collection, slice]]:
        """Return the chunks of one run of columns, with their rows."""
        pairs = zip(self._chunks[:, j], self._rows, strict=True)
        return [(chunk, rows) for chunk, rows in pairs if rows.stop > rows.start]


class _Held:
    """A wrapper that keeps Dask from searching a value for tasks."""

    def __init__(self, value: Block) -> None:
        self.value = value


def _slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(map(int, sizes), initial=0))]


def _columns_of(chunk: Block, features: Indices) -> Block:
    return (sparse.csc_array(chunk) if sparse.issparse(chunk) else np.asarray(chunk))[:, features]


def _measure(chunk: Block, held: _Held, rows: slice, columns: slice) -> PassSums:
    request = held.value
    storage = storage_of(read_features(chunk)[0])
    declared = rows.stop - rows.start, columns.stop - columns.start
    if storage.shape != declared:
        raise ValueError(f"A chunk of X has shape {storage.shape}, but X declares {declared}.")
    values = storage.scan(request.vectors[:, rows], np.zeros(storage.shape[1]))
    if not np.isfinite(values).all():
        assert_all_finite(storage.as_array(), input_name="X")
    moments = []
    nothing = np.zeros(storage.shape[1])
    for sample in request.samples:
        weights = sample.spread(sample.weights)[rows]
        own = storage.variances(Sample.from_weights(weights)) if weights.any() else (nothing,) * 2
        moments.append((weights.sum(), *own))
    return values, moments


def _finish(parts: Sequence[PassSums], held: _Held, start: int) -> object:
    """Add up the chunks of one run of columns, and apply the held function to the result."""
    products, spreads = zip(*parts, strict=True)
    deviations = [_pooled(of_sample) for of_sample in zip(*spreads, strict=True)]
    # `total` writes to its first array, and the input of a task must not change.
    values = products[0] if len(parts) == 1 else total([products[0].copy(), *products[1:]])
    return held.value(Products.exact(start, values, deviations))


def _pooled(parts: Sequence[ChunkSpread]) -> Floats:
    shares, means, variances = map(np.array, zip(*parts, strict=True))
    means -= means[shares.argmax()]  # This leaves exact zeros in a constant column.
    return deviations_from(shares @ (variances + (means - shares @ means) ** 2))
