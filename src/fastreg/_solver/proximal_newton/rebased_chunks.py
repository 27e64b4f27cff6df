"""Chunks of rows in the basis of a design. Each is changed where it lies, in every pass."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastreg._data.validation import read_features, storage_of
from fastreg._design.basis import ChangeOfBasis
from fastreg._design.design import Design
from fastreg._design.sample import Sample
from fastreg._solver.proximal_newton.chunks import Chunked
from fastreg._types import Floats


def in_basis_of(design: Design, chunks: Chunked) -> Chunked:
    """Return chunks whose X has the columns that this design describes."""
    if design.basis is None:
        return chunks
    x = design.x
    return RebasedChunks(chunks, design.basis, x.mean * x.unit, x.factors / x.unit)


class RebasedChunks:
    def __init__(
        self, chunks: Chunked, basis: ChangeOfBasis, mean: Floats, factors: Floats
    ) -> None:
        self._chunks = chunks
        self._change = partial(_changed, basis, mean, factors)

    def reduce(
        self, function: Callable[..., Any], merge: Callable[[Sequence[Any]], Any], *shared: object
    ) -> Any:
        return self._chunks.reduce(partial(self._change, function), merge, *shared)


def _changed(
    basis: ChangeOfBasis,
    mean: Floats,
    factors: Floats,
    function: Callable[..., Any],
    chunk: Any,
    *shared: object,
) -> Any:
    n_rows = len(chunk.y)
    if n_rows:
        storage = storage_of(read_features(chunk.X)[0])
        sample = Sample(n_rows, np.arange(n_rows, dtype=np.intp))
        columns = storage.project(sample, basis.features, mean, factors, basis.mixing)
        chunk = chunk._replace(X=basis.stored(storage, sample, mean, factors, columns))
    return function(chunk, *shared)
