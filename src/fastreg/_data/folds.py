"""Folds as merges of cells: groups of rows that every split treats alike.

One pass gives each cell's moments. k-fold, group and time-series splits have few cells, and so need
one pass in all.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from threading import RLock

import numpy as np
from numpy.typing import ArrayLike

from fastreg._data.source import Fold, Folds, Source
from fastreg._design.dataset import Dataset
from fastreg._design.moments import MomentSummary, add_factor, comparable, measure, merge
from fastreg._design.schema import Schema
from fastreg._native import cost
from fastreg._types import Indices

Split = tuple[Indices, Indices]  # how often each row, or cell, is in the training and the test part


class Cells:
    """Disjoint groups of rows that cover the data. `take(with_factor)` gives their moments."""

    def __init__(self, schema: Schema, take: Callable[[bool], Sequence[MomentSummary]]) -> None:
        self.schema = schema
        self._take = take
        self._lock = RLock()
        self._taken: list[MomentSummary] | None = None
        self._has_factors = False

    def moments(self, with_factor: bool = False) -> list[MomentSummary]:
        """Return the moments of the cells that have weight, all in the same units."""
        with self._lock:  # folds are made on several threads
            if self._taken is None or (with_factor and not self._has_factors):
                parts = self._take(with_factor)
                self._taken = comparable([part for part in parts if part.weight])
                self._has_factors = with_factor
            return self._taken

    def rows(self, counts: Indices | None) -> Dataset | None:
        """Return the rows with each cell counted so many times, if they are in memory."""
        return None

    @cached_property
    def sizes(self) -> Indices:
        """The number of rows in each cell that has weight."""
        return np.array([part.n_samples for part in self.moments()])


class RowCells(Cells):
    """Cells of data in memory. `labels` gives the cell of each row that has weight."""

    def __init__(self, data: Dataset, labels: Indices) -> None:
        # A method of ours here would make a reference cycle, which keeps X alive after the fit.
        super().__init__(data.schema, partial(_measure_cells, data, labels, []))
        self.data = data
        self.labels = labels
        self.sizes = np.bincount(labels)

    def rows(self, counts: Indices | None) -> Dataset:
        if counts is None:
            return self.data
        return self.data.subset(self.data.sample.spread(counts[self.labels]))


def _measure_cells(
    data: Dataset, labels: Indices, measured: list[MomentSummary], with_factor: bool
) -> list[MomentSummary]:
    """Return the moments of each cell.

    `measured` keeps them, so that factors cost only their own pass.
    """

    def cells() -> Iterator[Dataset]:
        for label in range(labels.max() + 1):
            yield data.subset(data.sample.spread(labels == label))

    if not measured:
        measured.extend(map(measure, cells()))
    return list(map(add_factor, measured, cells())) if with_factor else measured


class CellSource(Source):
    """Some cells, each counted so many times, or all of them."""

    def __init__(self, cells: Cells, counts: Indices | None) -> None:
        self.cells = cells
        self.counts = counts
        self.schema = cells.schema
        self._merged: MomentSummary | None = None
        self._factored: MomentSummary | None = None  # Once known, these serve every request.

    @cached_property
    def rows(self) -> Dataset | None:
        return self.cells.rows(self.counts)

    def moments(self, with_factor: bool = False) -> MomentSummary:
        if with_factor and self._factored is None:
            self._factored = self._merge(with_factor=True)
        if self._factored is not None:
            return self._factored
        if self._merged is None:
            self._merged = self._merge(with_factor=False)
        return self._merged

    def _merge(self, with_factor: bool) -> MomentSummary:
        parts = self.cells.moments(with_factor)
        if self.counts is not None:
            parts = [parts[i] for i in np.arange(len(parts)).repeat(self.counts).tolist()]
        return merge(parts, with_factor)

    @property
    def n_weighted_rows(self) -> int:
        sizes = self.cells.sizes
        return int(sizes.sum() if self.counts is None else sizes[self.counts > 0].sum())


class CellFolds(Folds):
    """Each partition is some cells, and the splits that count them."""

    def __init__(self, partitions: Iterator[tuple[Cells, Iterable[Split]]], count: int) -> None:
        first = next(partitions)
        self.partitions = chain([first], partitions)
        self.count = count
        self.whole = CellSource(first[0], None)

    @classmethod
    def k_fold(cls, cells: Cells, count: int) -> "CellFolds":
        """Each cell is held out in turn."""

        def splits() -> Iterator[Split]:
            yield from ((1 - test, test) for test in np.eye(len(cells.moments()), dtype=int))

        return cls(iter([(cells, splits())]), count)

    def __iter__(self) -> Iterator[Fold]:
        for cells, splits in self.partitions:
            for train, test in splits:
                yield Fold(CellSource(cells, train), CellSource(cells, test))


class CountedFolds(Folds):
    """Other folds, whose test rows are counted as they go by."""

    def __init__(self, folds: Folds) -> None:
        self._folds = folds
        self.whole = folds.whole
        self.count = folds.count
        self._n_tested = 0

    def __iter__(self) -> Iterator[Fold]:
        return map(self._counted, self._folds)

    def _counted(self, fold: Fold) -> Fold:
        self._n_tested += fold.test.n_weighted_rows
        return fold

    @property
    def coverage(self) -> float:
        """How many times over the test sets so far would fill the rows, and at least 1."""
        return max(self._n_tested / self.whole.n_weighted_rows, 1.0)


def count_picks(picks: ArrayLike, rows: Indices) -> Indices:
    """Return how often one side of a split has each of the rows 0, 1, 2 and so on."""
    picks = np.asarray(picks)
    if not len(picks):  # An empty list has become floats, which cannot index.
        return np.zeros(len(rows), np.intp)
    return np.bincount(rows[picks], minlength=len(rows))


def summarised(moments: MomentSummary) -> Source:
    """Return a source that has only these moments, with their accurate root."""
    return CellSource(Cells(moments.schema, lambda _: [moments]), None)


def cut_into_cells(data: Dataset, splits: Iterator[Split]) -> Iterator[tuple[Cells, list[Split]]]:
    """Yield a partition for each run of consecutive splits. Each costs one pass over X."""
    rows = data.sample.rows
    single = np.zeros(len(rows), np.intp)
    labels: Indices = single
    # Splits are kept by cell, so that none holds an array as long as the data.
    taken: list[Split] = []
    for train, test in splits:
        role = train[rows] * (test.max() + 1) + test[rows]
        finer = _refined(labels, role)
        if taken and max(int(finer.max()), len(taken)) >= cost.MOST_CELLS:
            yield RowCells(data, labels), taken
            finer = _refined(single, role)
            taken = []
        members = np.empty(finer.max() + 1, np.intp)  # one row of each cell
        members[finer] = np.arange(len(rows))
        parents = labels[members]
        labels = finer
        taken = [(earlier[0][parents], earlier[1][parents]) for earlier in taken]
        taken.append((train[rows[members]], test[rows[members]]))
    yield RowCells(data, labels), taken


def _refined(labels: Indices, roles: Indices) -> Indices:
    """Return consecutive labels for the distinct pairs of label and role."""
    pairs = labels * (roles.max() + 1) + roles
    return (np.cumsum(np.bincount(pairs) > 0) - 1)[pairs]
