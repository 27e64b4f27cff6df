"""Pairs the rows of y and the weights with those of X, where Dask may have reordered either.

Dask moves rows unasked: `from_pandas` sorts an index, and each run of a shuffle has an order of its
own. Rows are paired by index where that identifies them, and by position where nothing has moved
them. Anything else is refused.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from fastreg._data.validation import in_memory, is_dask
from fastreg._types import Data, Indices

Index: TypeAlias = Any  # a pandas index: frames are an optional part of Dask

# Dask has no public way to ask what its tasks do, so they are known by their names.
SHUFFLE_TASKS = (
    "diskshuffle-",
    "simpleshuffle-",
    "taskshuffle-",
    "shuffle-transfer-",
    "hash-join-transfer-",
    "inter-broadcastjoin-",
)
FROM_PANDAS_TASK = "frompandas"
READING_TASKS = (FROM_PANDAS_TASK, "read_", "read-", "readparquet", "fromarray")
# A persisted frame keeps only the name of its last tasks. A long chain of them is called "fused".
REORDERING_TASKS = ("merge", "join", "sort", "setindex", "shuffle", "fused")

SHUFFLED = (
    "they do not come from the same Dask shuffle (merge, set_index, sort_values, drop_duplicates "
    "and the like), and cannot be paired by index"
)
SORTED = "from_pandas sorts rows by their index, and the other has no index to match"
PERSISTED_APART = (
    "they were persisted separately, so each had its own run of any shuffle, and their index does "
    "not tell the rows apart"
)
REPEATED_LABELS = "their indexes have the same labels in another order, and some labels repeat"
RENUMBERED = "their indexes have the same labels in another order, but one just counts from 0"


@dataclass(frozen=True)
class History:
    """What Dask has done to the order of some rows, or will do. By default, nothing."""

    shuffles: frozenset[str] = frozenset()  # These shuffles are run again by each computation.
    is_sorted: bool = False  # whether `from_pandas` changed the order
    may_be_sorted: bool = False  # whether an array came from `from_pandas`, which it cannot ask
    reorderings: frozenset[str] = frozenset()  # the tasks, run or pending, that may move rows
    is_as_read: bool = False  # whether the tasks that read the rows are still in sight

    @classmethod
    def of(cls, values: Data) -> "History":
        if not is_dask(values) or not hasattr(values, "to_delayed"):
            return cls()
        tasks = _task_names(values)
        shuffles = frozenset(name for name in tasks if name.startswith(SHUFFLE_TASKS))
        if isinstance(values, da.Array):
            return cls(shuffles, may_be_sorted=any(FROM_PANDAS_TASK in name for name in tasks))

        from fastreg._data.dask.expressions import is_sorted_by_from_pandas

        reorderings = [name for name in tasks if any(word in name for word in REORDERING_TASKS)]
        return cls(
            shuffles,
            is_sorted=is_sorted_by_from_pandas(values),
            reorderings=frozenset(reorderings),
            is_as_read=any(word in name for name in tasks for word in READING_TASKS),
        )

    def is_persisted_apart_from(self, other: "History") -> bool:
        """Whether each may hold its own run of a shuffle."""
        if self.is_as_read or other.is_as_read:
            return False
        ours = self.reorderings
        theirs = other.reorderings
        return bool(ours and theirs and ours.isdisjoint(theirs))


@dataclass(frozen=True)
class Rows:
    """What is known of the order of X, y or the weights."""

    name: str
    history: History
    index: Index = None  # None for an array


def has_index(values: Data) -> bool:
    """Whether this is a frame or a series, of pandas or of Dask."""
    return hasattr(values, "loc") and hasattr(values, "index")


def computed_beside(X: Data, others: dict[str, Data | None]) -> list[Data | None]:
    """Compute the others in the order of X, which is in memory or is a wide Dask array."""
    features = Rows("X", History.of(X), X.index if has_index(X) and not is_dask(X) else None)
    if features.history.shuffles:
        raise ValueError(
            "X comes from a Dask shuffle (merge, set_index, sort_values, drop_duplicates and the "
            "like). This fit reads it several times, and each run may give its rows in another "
            "order. Call frame = frame.persist() before taking X and y from the frame."
        )
    paired = []
    for name, given in others.items():
        values = in_memory(given)
        if np.ndim(values) and (is_dask(X) or is_dask(given)):
            rows = Rows(name, History.of(given), values.index if has_index(values) else None)
            order = matching_order(features, rows)
            if order is not None:
                values = values.iloc[order]
        paired.append(values)
    return paired


def matching_order(X: Rows, other: Rows) -> Indices | None:
    """Return the position of each row's partner, or None if both are in one order."""
    if X.index is None or other.index is None:
        require_same_order(X, other)
        return None
    if len(X.index) != len(other.index):
        return None  # the caller says that the lengths differ
    is_shuffled = X.history.shuffles != other.history.shuffles
    if is_shuffled or X.history.is_persisted_apart_from(other.history):
        return _order_after_shuffle(X, other, SHUFFLED if is_shuffled else PERSISTED_APART)
    if X.index.equals(other.index):
        return None
    if not _have_same_labels(X.index, other.index):
        require_same_order(X, other)
        return None
    if not X.index.is_unique:
        raise _refusal(other, REPEATED_LABELS)
    is_sorted = X.history.is_sorted or other.history.is_sorted
    if not is_sorted and (_counts_from_zero(X.index) or _counts_from_zero(other.index)):
        raise _refusal(other, RENUMBERED)  # as after reset_index, when position would be right
    return other.index.get_indexer(X.index)


def require_same_order(X: Rows, other: Rows) -> None:
    """Refuse rows that only their positions can pair, if Dask has moved those of one side."""
    if X.history.shuffles != other.history.shuffles:
        raise _refusal(other, SHUFFLED)
    for moved, still in ((X, other), (other, X)):
        if still.history.is_sorted or still.history.may_be_sorted:
            continue
        is_unsorted = still.index is not None and not still.index.is_monotonic_increasing
        if moved.history.is_sorted or (
            moved.history.may_be_sorted and is_unsorted and not still.history.is_as_read
        ):
            raise _refusal(other, SORTED)


def _order_after_shuffle(X: Rows, other: Rows, cause: str) -> Indices | None:
    """A merge numbers the rows of each partition anew, so such labels say nothing of a row."""
    is_unique = X.index.is_unique and other.index.is_unique
    if not (is_unique and _have_same_labels(X.index, other.index)):
        raise _refusal(other, cause)
    for rows in (X, other):
        if rows.history.shuffles and rows.index.name is None and _is_ascending(rows.index):
            raise _refusal(other, cause)
    return None if X.index.equals(other.index) else other.index.get_indexer(X.index)


def _have_same_labels(first: Index, second: Index) -> bool:
    """Whether both have each label equally often."""
    if first.nlevels != second.nlevels:
        return False
    codes = first.append(second).factorize(use_na_sentinel=False)[0]
    return np.array_equal(np.sort(codes[: len(first)]), np.sort(codes[len(first) :]))


def _is_ascending(index: Index) -> bool:
    """Whether these are whole numbers that rise, as Dask's own numbering does."""
    return bool(index.dtype.kind in "iu" and index.is_monotonic_increasing)


def _counts_from_zero(index: Index) -> bool:
    """Whether a unique index is 0, 1, 2 and so on."""
    return _is_ascending(index) and index[0] == 0 and index[-1] == len(index) - 1


def _task_names(values: Data) -> set[str]:
    """Return the names of the tasks upstream. A frame's layers are always materialised."""
    if isinstance(values, da.Array):
        graph = values.dask
    else:
        graph = values.to_delayed(optimize_graph=False)[0].dask
    layers = [graph]  # older Dask gives a frame's graph as one dict
    if isinstance(graph, HighLevelGraph):
        layers = [layer for layer in graph.layers.values() if layer.is_materialized()]
    return {str(key[0]) for layer in layers for key in layer if isinstance(key, tuple)}


def _refusal(other: Rows, cause: str) -> ValueError:
    return ValueError(
        f"The rows of X and {other.name} may be in different orders: {cause}. Pass columns of one "
        "Dask frame, as in fit(frame[features], frame[target]), without .values, .to_dask_array() "
        "or .compute(). To persist or compute them, do that to the whole frame first."
    )
