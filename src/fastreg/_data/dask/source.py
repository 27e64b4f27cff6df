"""Moments of Dask collections: of all rows, or of each of k consecutive folds, in one pass."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import cast

from sklearn.model_selection import KFold

from fastreg._data.chunk_source import ChunkSource, summarise_chunk
from fastreg._data.dask.chunks import Chunk, Chunks
from fastreg._data.folds import CellFolds, Cells
from fastreg._data.source import Folds
from fastreg._data.summaries import require_memory_to_factor
from fastreg._design.moments import MomentSummary, merge
from fastreg._types import Data, Metadata, Splitter


class DaskSource(Chunks, ChunkSource):
    def __init__(self, X: Data, y: Data, sample_weight: Data | None, allow_empty: bool) -> None:
        Chunks.__init__(self, X, y, sample_weight)
        ChunkSource.__init__(self, allow_empty)
        require_memory_to_factor(self.schema.n_features)

    def folds(self, splitter: Splitter, metadata: Metadata, validated: bool) -> Folds:
        if type(splitter) is not KFold or cast(KFold, splitter).shuffle:
            name = "KFold(shuffle=True)" if type(splitter) is KFold else type(splitter).__name__
            if name.startswith("_"):  # scikit-learn wraps a list of splits in a private class.
                name = "list"
            raise ValueError(
                f"A cv of type {name} cannot be used with Dask collections, which are cut into "
                "consecutive folds. Use an integer or KFold(shuffle=False), or pass one Moments "
                "per fold to fit_moments."
            )
        count = splitter.get_n_splits()
        return CellFolds.k_fold(Cells(self.schema, partial(self._test_sets, count)), count)

    def _test_sets(self, n_folds: int, with_factor: bool) -> list[MomentSummary]:
        sizes = self.count_rows()
        if n_folds > sum(sizes):
            raise ValueError(
                f"Cannot have number of splits n_splits={n_folds} greater than the number of "
                f"samples: n_samples={sum(sizes)}."
            )
        by_fold = partial(_merge_by_fold, with_factor=with_factor)
        rows = _fold_rows(sizes, n_folds)
        folds = list(self.reduce(_by_fold, by_fold, with_factor, each=rows).values())
        if sum(fold.weight > 0 for fold in folds) < 2:
            raise ValueError("No fold has rows with weight in both its training and its test set.")
        return folds


def _fold_rows(sizes: list[int], n_folds: int) -> list[dict[int, slice]]:
    """Return for each chunk its rows in each fold. The first folds take the odd rows."""
    size, n_larger = divmod(sum(sizes), n_folds)
    edges = [fold * size + min(fold, n_larger) for fold in range(n_folds + 1)]
    return [
        {
            fold: slice(max(first - start, 0), last - start)
            for fold, (first, last) in enumerate(pairwise(edges))
            if max(first, start) < min(last, stop)
        }
        for start, stop in pairwise(accumulate(sizes, initial=0))
    ]


def _by_fold(chunk: Chunk, with_factor: bool, rows: dict[int, slice]) -> dict[int, MomentSummary]:
    return {
        fold: summarise_chunk(chunk if len(rows) == 1 else chunk.rows(at), with_factor)
        for fold, at in rows.items()
    }


def _merge_by_fold(
    parts: Sequence[dict[int, MomentSummary]], with_factor: bool
) -> dict[int, MomentSummary]:
    return {
        fold: merge([part[fold] for part in parts if fold in part], with_factor)
        for fold in sorted(set().union(*parts))
    }
