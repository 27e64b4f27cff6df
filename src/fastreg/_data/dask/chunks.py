"""X, y and weights that Dask holds, as chunks of whole rows to map over and reduce."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from numbers import Real
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from fastreg._data.dask.collection import (
    Block,
    Blocks,
    Collection,
    Columns,
    Cut,
    as_array,
    as_collection,
    width_of,
    with_whole_rows,
)
from fastreg._data.dask.pairing import (
    History,
    Index,
    Rows,
    has_index,
    matching_order,
    require_same_order,
)
from fastreg._data.validation import (
    NO_TARGET,
    in_memory,
    is_dask,
    labels_of,
    read_features,
    unequal_lengths,
)
from fastreg._design.schema import Schema
from fastreg._native.threads import own_threads
from fastreg._types import Data

Result = TypeVar("Result")
Merge = Callable[[Sequence[Result]], Result]

FAN_IN = 4  # One task merges this many results. Each may be as large as a covariance matrix.


class Chunk(NamedTuple):
    """Some rows, as the user's own arrays or frames."""

    X: Block
    y: np.ndarray
    weights: np.ndarray | float | None

    def rows(self, at: slice) -> "Chunk":
        X, y, weights = self
        X = X.tocsr() if hasattr(X, "tocsr") else X
        X = X.iloc[at] if hasattr(X, "iloc") else X[at]
        return Chunk(X, y[at], weights[at] if isinstance(weights, np.ndarray) else weights)


class UnevenChunks(ValueError):
    """A chunk has another number of rows than was declared, or than its partner in X."""


class DifferentIndexes(Exception):
    """A chunk of X has another index than its partner, so all rows must be paired by index."""


class Chunks:
    """X, y and the weights in chunks, paired as `pairing` describes.

    Making one computes nothing.
    """

    def __init__(self, X: Collection, y: Collection, sample_weight: Data | None = None) -> None:
        if y is None:
            raise ValueError(NO_TARGET)
        self._columns = columns = Columns.of(X)
        given = {"X": X, "y": y}
        labels = [None if isinstance(part, da.Array) else labels_of(part) for part in (X, y)]
        X = with_whole_rows(X)
        y = as_collection(y)
        if y.ndim not in (1, 2):
            raise ValueError(f"y must have one or two dimensions, got {y.ndim}.")
        self._inputs = {"X": Blocks.of(X), "y": Blocks.of(y)}
        self._uniform_weight = float(sample_weight) if isinstance(sample_weight, Real) else None
        if sample_weight is not None and self._uniform_weight is None:
            weights = as_collection(sample_weight)
            if weights.ndim != 1:
                raise ValueError(f"Sample weights must be 1D array or scalar, got {weights.ndim}D.")
            self._inputs["sample_weight"] = Blocks.of(weights)
            given["sample_weight"] = sample_weight
        self._require_equal_lengths()
        self._histories = {name: History.of(values) for name, values in given.items()}
        self._unpaired = self._to_pair_by_index(given)
        n_targets = 1 if y.ndim == 1 else width_of(y, "y")
        names = read_features(columns.stand_in())[1]
        self.schema = Schema(
            columns.count,
            n_targets,
            y.ndim,
            columns.dtype,
            names,
            feature_labels=labels[0],
            target_labels=labels[1],
            frame=columns.frame_with_times(names),
        )

    def count_rows(self) -> list[int]:
        """Count the rows in each chunk. This costs a pass, once, if any sizes are unknown."""
        if not self._chunks_can_check_indexes():
            self._pair_by_index()
        unknown = [source for source in self._inputs.values() if source.sizes is None]
        if unknown:
            keys = [key for source in unknown for key in source.keys]
            counts = iter(self._compute([(_n_rows, key) for key in keys], concatenated))
            for source in unknown:
                source.sizes = [next(counts) for _ in source.keys]
            self._require_equal_lengths()
        return self._inputs["X"].sizes or []

    def reduce(
        self,
        function: Callable[..., Result],
        merge: Merge[Result],
        *shared: object,
        each: Sequence[object] | None = None,
    ) -> Result:
        """Merge `function(chunk, *shared)` over the chunks, in order and as a tree: one pass.

        `each` holds one more argument per chunk.
        """
        if not self._chunks_can_check_indexes():
            self._pair_by_index()
        work = _Work(function, shared, self._columns, self._uniform_weight)
        try:
            return self._reduce_with_any_sizes(work, merge, each)
        except DifferentIndexes:
            self._pair_by_index()
            return self._reduce_with_any_sizes(work, merge, each)

    def _reduce_with_any_sizes(
        self, work: "_Work", merge: Merge[Result], each: Sequence[object] | None
    ) -> Result:
        sources = self._inputs.values()
        if any(source.sizes is None for source in sources):
            # Columns of one frame line up, which the pass itself can check without a count.
            if len({len(source.keys) for source in sources}) == 1:
                try:
                    return self._reduce(work, merge, each)
                except UnevenChunks:
                    pass
            self.count_rows()
        return self._reduce(work, merge, each)

    def _reduce(self, work: "_Work", merge: Merge[Result], each: Sequence[object] | None) -> Result:
        features = self._inputs["X"]
        is_counted = all(source.sizes is not None for source in self._inputs.values())
        others = [source for source in self._inputs.values() if source is not features]
        covers = [
            source.covering(features.sizes or [])
            if is_counted
            else [[(k, None)] for k in source.keys]
            for source in others
        ]
        # The work is a task of its own, so a worker gets it once.
        work_key = f"fastreg-work-{uuid4().hex}"
        is_checked = [name in self._unpaired for name in self._inputs if name != "X"]
        tasks = []
        for index, key in enumerate(features.keys):
            cuts = [[cut for _, cut in cover[index]] for cover in covers]
            keys = [[key for key, _ in cover[index]] for cover in covers]
            n_rows = None if features.sizes is None else features.sizes[index]
            extra = () if each is None else (each[index],)
            run = partial(_run, index, n_rows, cuts, is_checked, extra)
            tasks.append((run, work_key, key, *keys))
        return self._compute(tasks, merge, **{work_key: work})

    def _compute(self, tasks: Sequence[tuple], merge: Merge[Result], **constants: object) -> Result:
        """One layer holds the whole tree: with a layer per task, culling takes quadratic time."""
        token = uuid4().hex
        layer: dict[Hashable, object] = dict(constants.items())
        keys = [(f"fastreg-chunk-{token}", index) for index in range(len(tasks))]
        layer.update(zip(keys, tasks, strict=True))
        name = f"fastreg-merge-{token}"
        while len(keys) > FAN_IN:
            groups = [keys[start : start + FAN_IN] for start in range(0, len(keys), FAN_IN)]
            keys = [(name, len(layer) + index) for index in range(len(groups))]
            layer.update(zip(keys, [(partial(_merge, merge), g) for g in groups], strict=True))
        layer[name] = (partial(_merge, merge), keys)
        inputs = [source.graph for source in self._inputs.values()]
        graph = HighLevelGraph.from_collections(name, layer, dependencies=inputs)
        return Delayed(name, graph).compute()

    def _require_equal_lengths(self) -> None:
        lengths = [sum(source.sizes) for source in self._inputs.values() if source.sizes]
        if len(set(lengths)) > 1:
            raise unequal_lengths(lengths)

    def _to_pair_by_index(self, given: dict[str, Data]) -> dict[str, Data]:
        """Pick out y and the weights, if their index must be compared with that of X."""
        rows = {}
        for name, values in given.items():
            is_at_hand = has_index(values) and not is_dask(values)
            rows[name] = Rows(name, self._histories[name], values.index if is_at_hand else None)
        unpaired = {}
        for name in [name for name in given if name != "X"]:
            # After a shuffle each pass has its own order, so no pairing can be found in advance.
            is_shuffled = rows["X"].history.shuffles or rows[name].history.shuffles
            if has_index(given["X"]) and has_index(given[name]) and not is_shuffled:
                unpaired[name] = given[name]
            else:
                require_same_order(rows["X"], rows[name])
        return unpaired

    def _chunks_can_check_indexes(self) -> bool:
        """Whether it is enough that each chunk has the same index as its partners."""
        features = self._histories["X"]
        return all(
            is_dask(values) and not features.is_persisted_apart_from(self._histories[name])
            for name, values in self._unpaired.items()
        )

    def _pair_by_index(self) -> None:
        """Put y and the weights in the order of X. This pass also counts the rows."""
        lazy = ["X", *(name for name, values in self._unpaired.items() if is_dask(values))]
        tasks = [(_index_of, key) for name in lazy for key in self._inputs[name].keys]
        found = iter(self._compute(tasks, concatenated))
        indexes = {}
        for name in lazy:
            parts = [next(found) for _ in self._inputs[name].keys]
            self._inputs[name].sizes = [len(part) for part in parts]
            indexes[name] = parts[0].append(parts[1:])
        self._require_equal_lengths()

        features = Rows("X", self._histories["X"], indexes["X"])
        for name, values in self._unpaired.items():
            index = indexes[name] if is_dask(values) else values.index
            order = matching_order(features, Rows(name, self._histories[name], index))
            if order is not None:
                self._inputs[name] = Blocks.of(as_collection(in_memory(values).iloc[order]))
        self._unpaired = {}


def map_chunks(function: Callable[[Block], np.ndarray], X: da.Array, meta: np.ndarray) -> da.Array:
    """Return a lazy array like `meta`, with a row per row of X."""
    source = Blocks.of(with_whole_rows(X))
    name = f"fastreg-map-{uuid4().hex}"
    across = (0,) * (meta.ndim - 1)
    layer = {(name, index, *across): (function, key) for index, key in enumerate(source.keys)}
    graph = HighLevelGraph.from_collections(name, layer, dependencies=[source.graph])
    rows = tuple(source.sizes or [np.nan] * len(source.keys))
    return da.Array(graph, name, (rows, *((size,) for size in meta.shape[1:])), meta=meta)


@dataclass(frozen=True)
class _Work:
    function: Callable[..., object]
    shared: tuple[object, ...]
    columns: Columns
    uniform_weight: float | None


def _run(
    index: int,
    n_rows: int | None,
    cuts: list,
    is_checked: list[bool],
    extra: tuple,
    work: _Work,
    X: Block,
    *others: Block,
) -> object:
    try:
        work.columns.require_of(X)
        y, *weights = (_joined(*pair) for pair in zip(others, cuts, strict=True))
        for values in (X, y, *weights):
            _require_rows(values, X.shape[0] if n_rows is None else n_rows)
        for blocks, own_cuts in compress(zip(others, cuts, strict=True), is_checked):
            _require_index(blocks, own_cuts, X.index)
        chunk = Chunk(X, y, weights[0] if weights else work.uniform_weight)
        with own_threads(1):  # Dask has a thread on each core already
            return work.function(chunk, *work.shared, *extra)
    except ValueError as error:
        error.add_note(f"This was in chunk {index} of X, counting from 0.")
        raise


def _merge(merge: Merge[Result], results: list[Result]) -> Result:
    with own_threads(1):
        return merge(results)


def _joined(blocks: list[Block], cuts: list[Cut | None]) -> np.ndarray:
    parts = []
    for block, cut in zip(blocks, cuts, strict=True):
        values = as_array(block)
        if cut is not None:
            _require_rows(values, cut.out_of)
        parts.append(values if cut is None else values[cut.rows])
    if len(parts) == 1:
        return parts[0]
    if any(map(np.ma.isMaskedArray, parts)):
        return np.ma.concatenate(parts)
    return np.concatenate(parts)


def _require_rows(block: Block, n_rows: int) -> None:
    if block.shape[0] != n_rows:
        raise UnevenChunks(
            f"A chunk has {block.shape[0]} rows where {n_rows} were expected. Declare the true "
            "chunk sizes, and use sources that give the same rows each time they are read."
        )


def _require_index(blocks: list[Block], cuts: list[Cut | None], index: Index) -> None:
    parts = [
        block.index if cut is None else block.index[cut.rows]
        for block, cut in zip(blocks, cuts, strict=True)
    ]
    if len(index) and not index.equals(parts[0].append(parts[1:])):
        raise DifferentIndexes


def _index_of(block: Block) -> list[Index]:
    return [block.index]


def _n_rows(block: Block) -> list[int]:
    return [block.shape[0]]


def concatenated(lists: Sequence[list[Any]]) -> list[Any]:
    return [item for items in lists for item in items]
