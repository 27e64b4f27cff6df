"""Makes a source of whatever the user gave as X, y and the weights."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np

from fastreg._data.datasets import read_dataset
from fastreg._data.frames import count_values
from fastreg._data.lazy_matrix import LazyMatrix
from fastreg._data.memory import RowSource
from fastreg._data.outcomes import Encode
from fastreg._data.row_labels import require_order_of_stack
from fastreg._data.source import Source
from fastreg._data.validation import is_dask
from fastreg._design.dataset import INDICATOR
from fastreg._native.threads import own_threads
from fastreg._types import Data, Metadata

# On fewer values and columns than these, neither BLAS nor we would start a thread.
TINY_DATA = 10_000
TINY_WIDTH = 25


def threads_for(X: Data, y: Data, n_jobs: int | None = None) -> AbstractContextManager[object]:
    """Return `own_threads`, unless the data is so small that setting it up would show."""
    has_few_values = count_values(X) + count_values(y) < TINY_DATA
    is_tiny = has_few_values and all(width < TINY_WIDTH for width in X.shape[1:])
    return nullcontext() if is_tiny and n_jobs is None else own_threads(n_jobs)


def read_source(
    X: Data, y: Data, sample_weight: Data | None, allow_empty: bool = False, may_sieve: bool = False
) -> Source:
    """If the model `may_sieve`, a wide Dask array is scanned where it lies, and not summarised."""
    if is_read_in_chunks(X, may_sieve):
        from fastreg._data.dask.source import DaskSource

        return DaskSource(X, y, sample_weight, allow_empty)
    return read_rows(X, *paired_in_memory(X, y, sample_weight))


def read_encoded(
    X: Data, y: Data, sample_weight: Data | None, encode: Encode, may_sieve: bool
) -> Source:
    """`encode` checks y and the weights, and turns them into those that a loss takes."""
    if is_read_in_chunks(X, may_sieve):
        from fastreg._data.dask.outcomes import EncodedSource

        return EncodedSource(X, y, sample_weight, encode)
    return read_rows(X, *encode(*paired_in_memory(X, y, sample_weight)))


def read_in_memory(X: Data, y: Data, sample_weight: Data | None) -> RowSource:
    """Read for a method that needs all rows at hand. A Dask X is refused before any work."""
    if not is_dask(X):
        y, sample_weight = paired_in_memory(X, y, sample_weight)
    return RowSource(read_dataset(X, y, sample_weight), (X, y))


def is_read_in_chunks(X: Data, may_sieve: bool) -> bool:
    if not is_dask(X):
        return False
    from fastreg._data.dask.wide import is_wide

    return not (may_sieve and is_wide(X))


def read_rows(
    X: Data, y: Data, sample_weight: Data | None, labels: Data | None = None
) -> RowSource:
    """Splitters and scorers get the `labels`, if y only stands for them."""
    matrix = X
    if is_dask(X):
        from fastreg._data.dask.wide import DaskStorage

        matrix = LazyMatrix(DaskStorage(X))
    has_indicators = labels is not None and np.asarray(y).dtype == INDICATOR
    data = read_dataset(matrix, y, sample_weight, has_indicators)
    return RowSource(data, (X, y if labels is None else labels))


def paired_in_memory(
    X: Data, y: Data, sample_weight: Data | None = None
) -> tuple[Data, Data | None]:
    """Return y and the weights in memory, in the order of X's rows.

    Where none of the three is a Dask collection, rows are matched by position.
    """
    require_order_of_stack(X, y, sample_weight)
    if not (is_dask(X) or is_dask(y) or is_dask(sample_weight)):
        return y, sample_weight
    from fastreg._data.dask.pairing import computed_beside

    y, sample_weight = computed_beside(X, {"y": y, "sample_weight": sample_weight})
    return y, sample_weight


def paired_for_scoring(X: Data, y: Data, sample_weight: Data | None) -> tuple[Data, Data | None]:
    """Put y and the weights in the order of X.

    Beside a Dask X they are paired later, chunk by chunk.
    """
    return (y, sample_weight) if is_dask(X) else paired_in_memory(X, y, sample_weight)


def refuse_routing_on_dask(X: Data, params: Metadata) -> None:
    if is_dask(X):
        raise ValueError(f"{sorted(params)} cannot be routed when X is a Dask collection.")


def refuse_search_in_chunks(X: Data, may_sieve: bool, search: str, single_fit: str) -> None:
    """Refuse the folds of a loss that needs the rows. The last two arguments name estimators."""
    if is_read_in_chunks(X, may_sieve):
        raise ValueError(
            f"{search} takes a Dask array only if it is wide and every l1_ratio is above 0: each "
            "step of each fold would be a pass. Search on a sample in memory, and fit "
            f"{single_fit} to the whole."
        )
