"""One Dask collection as blocks of whole rows, and what it declares of its columns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

import dask.array as da
import numpy as np
from dask.delayed import Delayed

from fastreg._data.frame_columns import is_time, read_times
from fastreg._data.frames import Frame, common_float
from fastreg._data.validation import is_dask
from fastreg._design.schema import Encoding, FrameColumns, TimeUnit
from fastreg._types import Data, Names

Collection: TypeAlias = Any  # a Dask array, frame or series: frames are an optional part of Dask
Block: TypeAlias = Any  # whatever a collection holds: an array, a sparse matrix or a frame

# A y given in memory is cut into chunks of this many rows, which a worker can fetch quickly.
IN_MEMORY_ROWS = 2**17
MOST_JOINED_BYTES = 2**28  # chunks side by side that are larger than this are cut into fewer rows


@dataclass(frozen=True)
class Columns:
    """What a collection declares of its columns. Dask does not hold its chunks to that."""

    count: int
    labels: Sequence[Hashable] | None
    dtype: np.dtype  # float32 or float64, as `read_features` would make it
    time_units: dict[int, TimeUnit]  # The units of the dates and durations, by position.

    @classmethod
    def of(cls, X: Collection) -> "Columns":
        if isinstance(X, Delayed) or getattr(X, "ndim", None) != 2:
            raise ValueError(
                f"Expected a 2D Dask array or data frame as X, but this {type(X).__name__} is "
                "not one. For a single feature, use X[:, None] or X.to_frame()."
            )
        labels = None if isinstance(X, da.Array) else X.columns
        dtypes = [X.dtype] if labels is None else list(X.dtypes)
        dtype = np.dtype(common_float(set(dtypes)) or np.float64)
        return cls(width_of(X, "X"), labels, dtype, {} if labels is None else _time_units(dtypes))

    def frame_with_times(self, names: Names | None) -> FrameColumns | None:
        """Return what a model must remember of these columns, if any hold dates or durations."""
        if self.labels is None or not self.time_units:
            return None
        return FrameColumns(list(self.labels), names, Encoding("pandas", self.time_units, {}))

    def stand_in(self) -> Data:
        """Return one row with these columns, for scikit-learn to read their names from."""
        row = np.zeros((1, self.count))
        if self.labels is None:
            return row
        import pandas as pd

        return pd.DataFrame(row, columns=self.labels)

    def require_of(self, chunk: Block) -> None:
        if chunk.shape[1:] != (self.count,):
            raise ValueError(
                f"The columns of X differ between chunks: one has shape {chunk.shape}, but X "
                f"declares {self.count} columns."
            )
        if self.labels is not None:
            for at, (found, declared) in enumerate(zip(chunk.columns, self.labels, strict=True)):
                if found != declared:
                    raise ValueError(
                        f"The columns of X differ between chunks: column {at} is {found!r} in "
                        f"one, but X declares {declared!r}."
                    )
        if self.time_units and _time_units(list(chunk.dtypes)) != self.time_units:
            raise ValueError(
                "The dates or durations in a chunk of X have another type or unit than X declares. "
                "Declare their true types in meta, or convert them with astype."
            )


def _time_units(dtypes: Sequence[Any]) -> dict[int, TimeUnit]:
    """Return the units in which pandas columns of these types are read, if they hold times."""
    import pandas as pd

    units = {}
    for j, dtype in enumerate(dtypes):
        if dtype.kind in "mM":
            (column,) = Frame(pd.Series([], dtype=dtype).to_frame()).columns()
            if is_time(column):
                units[j] = read_times(column)[1]
    return units


class Cut(NamedTuple):
    rows: slice
    out_of: int


@dataclass
class Blocks:
    """One collection: the keys of its chunks, and their rows if known."""

    graph: Delayed  # any one chunk: they all carry the same graph
    keys: list[Hashable]
    sizes: list[int] | None

    @classmethod
    def of(cls, values: Collection) -> "Blocks":
        # Optimised one by one, X and y would each read the files that they share.
        blocks = values.to_delayed(optimize_graph=False)
        sizes = None
        if isinstance(values, da.Array):
            blocks = list(blocks.ravel())
            sizes = None if np.isnan(values.shape[0]) else list(values.chunks[0])
        return cls(blocks[0], [block.key for block in blocks], sizes)

    def covering(self, sizes: Sequence[int]) -> list[list[tuple[Hashable, Cut | None]]]:
        """Return for each run of so many rows the chunks that it meets, and its part of each."""
        assert self.sizes is not None
        starts = np.cumsum([0, *self.sizes])
        covers: list[list[tuple[Hashable, Cut | None]]] = []
        for start, stop in pairwise(accumulate(sizes, initial=0)):
            first = min(int(np.searchsorted(starts, start, "right")), len(self.keys)) - 1
            last = max(int(np.searchsorted(starts, stop)), first + 1)
            rows = {
                at: slice(max(start - starts[at], 0), stop - starts[at])
                for at in range(first, last)
            }
            covers.append([(self.keys[at], Cut(rows[at], self.sizes[at])) for at in rows])
        return covers


def with_whole_rows(values: Collection) -> Collection:
    """Join the chunks that lie side by side."""
    if not isinstance(values, da.Array) or values.ndim != 2 or values.numblocks[1] == 1:
        return values
    if max(values.chunks[0]) * values.shape[1] * values.dtype.itemsize > MOST_JOINED_BYTES:
        return values.rechunk({0: "auto", 1: -1})
    return values.rechunk({1: -1})


def as_collection(values: Collection) -> Collection:
    if is_dask(values):
        return with_whole_rows(values)
    values = as_array(values)
    return da.from_array(
        values, chunks=(IN_MEMORY_ROWS, *values.shape[1:])[: values.ndim], name=False
    )


def as_array(values: Block) -> np.ndarray:
    """Nullable pandas columns come out as objects, whose missing values must become NaN."""
    array = values if np.ma.isMaskedArray(values) else np.asarray(values)
    if array.dtype == object and hasattr(values, "iloc"):
        is_text = any(isinstance(value, str) for value in array.flat)
        return values.to_numpy(dtype=object if is_text else float, na_value=np.nan)
    return array


def width_of(values: Collection, name: str) -> int:
    width = values.shape[1] if isinstance(values, da.Array) else len(values.columns)
    if np.isnan(width):
        raise ValueError(
            f"{name} has an unknown number of columns. Call {name}.compute_chunk_sizes() first."
        )
    return int(width)
