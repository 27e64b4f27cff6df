"""A source whose rows lie in chunks, and are reached only by reducing over them."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from fastreg._data.source import Source
from fastreg._data.summaries import summarise
from fastreg._design.moments import MomentSummary, merge


class ChunkSource(Source):
    def __init__(self, allow_empty: bool = False) -> None:
        self._allow_empty = allow_empty
        self._moments: dict[bool, MomentSummary] = {}  # The key is `with_factor`.

    @abstractmethod
    def reduce(
        self, function: Callable[..., Any], merge: Any, *shared: object, each: Any = None
    ) -> Any:
        """Merge `function(chunk, *shared)` over the chunks, in one pass. See `Chunks.reduce`."""

    def moments(self, with_factor: bool = False) -> MomentSummary:
        if with_factor not in self._moments:
            whole = self.reduce(
                summarise_chunk, partial(merge, with_factor=with_factor), with_factor
            )
            if not (whole.weight or self._allow_empty):
                raise ValueError("X has no rows with non-zero weight, so there is nothing to fit.")
            # A chunk's y is an array, and so has lost its labels.
            schema = replace(whole.schema, target_labels=self.schema.target_labels)
            self._moments[with_factor] = replace(whole, schema=schema)
        return self._moments[with_factor]


def summarise_chunk(chunk: Any, with_factor: bool) -> MomentSummary:
    return summarise(chunk.X, chunk.y, chunk.weights, with_factor)
