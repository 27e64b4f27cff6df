"""Labels and counts that Dask holds. Each chunk is encoded where it lies, in every pass."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from fastreg._data.dask.chunks import Chunk, Merge, Result, concatenated
from fastreg._data.dask.source import DaskSource
from fastreg._data.datasets import read_dataset
from fastreg._data.memory import RowSource
from fastreg._data.outcomes import Classes, ClassWeight, Encode, class_totals, read_labels
from fastreg._data.source import Source
from fastreg._data.validation import read_features
from fastreg._native import cost
from fastreg._types import Data, Floats

Tally = list[tuple[np.ndarray, Floats]]  # some labels, and their weights


class EncodedSource(DaskSource):
    def __init__(
        self, X: Data, y: Data, sample_weight: Data | None, encode: Encode | None = None
    ) -> None:
        super().__init__(X, y, sample_weight, allow_empty=False)
        if self.schema.n_targets > 1:
            raise ValueError(f"y should be a 1d array, but has {self.schema.n_targets} columns.")
        self._encode = encode

    def find_classes(self, class_weight: ClassWeight) -> Classes:
        """Find the classes, in one pass."""
        tally = self.reduce(_tally, _merged)
        if not tally:
            raise ValueError("X has no rows, so there is nothing to fit.")
        return Classes.of(*tally[0], class_weight)

    def encoded_by(self, encode: Encode, n_targets: int) -> "EncodedSource":
        """Return the same rows, whose y now reads as so many targets."""
        source = copy(self)
        source._encode = encode
        source._moments = {}
        source.schema = replace(self.schema, n_targets=n_targets)
        return source

    def collected_if_smaller(self) -> Source:
        """Return the rows in memory if they are smaller than a chunk's Hessian, or else self."""
        n_features = self.schema.n_features
        n_classes = self.schema.n_targets
        order = n_classes * n_features
        if order <= cost.LARGEST_COUPLED_FACTOR:
            return self
        if sum(self.count_rows()) * n_features <= min(order**2, cost.LARGEST_EXPANSION):
            chunks: list[Chunk] = self.reduce(_as_arrays, concatenated)
            data = read_dataset(*_joined(chunks))
            return RowSource(replace(data, schema=self.schema))
        if n_classes > 1 and order > cost.LARGEST_FACTOR:
            raise ValueError(
                f"{n_classes} classes and {n_features} features make {order:,} coefficients. On "
                f"Dask the limit is {cost.LARGEST_FACTOR:,}, because each chunk returns a square "
                "matrix of them. Pass X in memory, or wrap the model in a OneVsRestClassifier."
            )
        return self

    def reduce(
        self,
        function: Callable[..., Result],
        merge: Merge[Result],
        *shared: object,
        each: Sequence[object] | None = None,
    ) -> Result:
        if self._encode:
            function = partial(_encoded, self._encode, function)
        return super().reduce(function, merge, *shared, each=each)


def _encoded(
    encode: Encode, function: Callable[..., Result], chunk: Chunk, *rest: object
) -> Result:
    return function(Chunk(chunk.X, *encode(chunk.y.ravel(), chunk.weights)), *rest)


def _as_arrays(chunk: Chunk) -> list[Chunk]:
    if not len(chunk.y):
        return []
    weights = np.broadcast_to(1.0 if chunk.weights is None else chunk.weights, len(chunk.y))
    return [Chunk(read_features(chunk.X)[0], chunk.y, weights)]


def _joined(chunks: Sequence[Chunk]) -> Chunk:
    blocks, targets, weights = zip(*chunks, strict=True)
    X = sparse.vstack(blocks) if any(map(sparse.issparse, blocks)) else np.vstack(blocks)
    return Chunk(X, np.concatenate(targets), np.concatenate(weights))


def _tally(chunk: Chunk) -> Tally:
    if not len(chunk.y):
        return []
    y = chunk.y.ravel()
    # Most rows of a short chunk may have a class of their own, which scikit-learn would warn of.
    labels = read_labels(np.repeat(y, 2))[1]
    return [(labels, class_totals(y, labels, chunk.weights))]


def _merged(parts: Sequence[Tally]) -> Tally:
    found = [each for part in parts for each in part]
    if not found:
        return []
    seen, totals = map(np.concatenate, zip(*found, strict=True))
    labels = np.unique(seen)
    return [(labels, class_totals(seen, labels, totals))]
