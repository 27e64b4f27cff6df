"""Makes a source of the arguments of `fit`. Dask is imported only once its collections arrive."""

from fastreg._data.lazy_matrix import LazyMatrix
from fastreg._data.memory import RowSource, read_dataset
from fastreg._data.row_labels import require_order_of_stack
from fastreg._data.source import Source
from fastreg._data.validation import is_dask
from fastreg._types import Data


def read_source(
    X: Data, y: Data, sample_weight: Data | None, allow_empty: bool = False, may_sieve: bool = False
) -> Source:
    """If the model `may_sieve`, a wide Dask array is scanned where it lies, and not summarised."""
    if is_read_in_chunks(X, may_sieve):
        from fastreg._data.dask.source import DaskSource

        return DaskSource(X, y, sample_weight, allow_empty)
    return read_rows(X, *paired_in_memory(X, y, sample_weight))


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
    return RowSource(read_dataset(matrix, y, sample_weight), (X, y if labels is None else labels))


def paired_in_memory(
    X: Data, y: Data, sample_weight: Data | None = None
) -> tuple[Data, Data | None]:
    """y and the weights in memory, in the order of X's rows, if X is not read in chunks.

    Where none of the three is a Dask collection, rows are matched by position.
    """
    require_order_of_stack(X, y, sample_weight)
    if not (is_dask(X) or is_dask(y) or is_dask(sample_weight)):
        return y, sample_weight
    from fastreg._data.dask.pairing import computed_beside

    y, sample_weight = computed_beside(X, {"y": y, "sample_weight": sample_weight})
    return y, sample_weight
