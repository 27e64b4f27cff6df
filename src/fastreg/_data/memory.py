"""Data in memory as a source. Its folds are sets of weights on the one X."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import KFold, LeaveOneOut

from fastreg._data.encoding import EncodedFrame
from fastreg._data.folds import CellFolds, Split, count_picks, cut_into_cells
from fastreg._data.source import Fold, Folds, Source
from fastreg._design.dataset import Dataset
from fastreg._design.moments import MomentSummary, add_factor, measure
from fastreg._design.remainder import remainder
from fastreg._design.storage.storage import Storage
from fastreg._types import Data, Indices, Metadata, Splitter


class RowSource(Source):
    is_summarised = False

    def __init__(self, data: Dataset, given: tuple[Data, Data] | None = None) -> None:
        """`given` is the user's own X and y, if this is all of their rows."""
        if given is not None and isinstance(given[0], EncodedFrame):
            given = given[0].values, given[1]
        self.data = data
        self.given = given
        self.schema = data.schema
        self._moments: MomentSummary | None = None

    @property
    def rows(self) -> Dataset:
        return self.data

    def moments(self, with_factor: bool = False) -> MomentSummary:
        if self._moments is None:
            if self.given:
                self.data.require_finite_unweighted_rows()
            self._moments = measure(self.data)
        return add_factor(self._moments, self.data) if with_factor else self._moments

    def folds(self, splitter: Splitter, metadata: Metadata, validated: bool) -> Folds:
        assert self.given is not None
        X, y = self.given
        if validated or isinstance(X, Storage):
            X = self.data.storage.as_array()
            y = np.asarray(y)
            y = y.ravel() if self.schema.n_targets == 1 else y
            if self.data.follow_up is not None:  # A splitter may stratify by the events.
                y = self.data.follow_up.event
        count = splitter.get_n_splits(X, y, metadata.get("groups"))
        is_unshuffled = type(splitter) is KFold and not vars(splitter)["shuffle"]
        in_turn = type(splitter) is LeaveOneOut or (
            is_unshuffled and count == len(self.data.targets)
        )
        kind = LeaveOneOutFolds if in_turn and len(self.data.sample.rows) > 2 else RowFolds
        return kind(self, splitter.split(X, y, **metadata), count)


class Remainder(RowSource):
    """The rows of a whole, each counted so many times. Their moments are large, and not kept."""

    def __init__(self, whole: RowSource, counts: Indices) -> None:
        super().__init__(whole.data.subset(counts))
        self.whole = whole
        self.has_repeats = counts.max() > 1

    def moments(self, with_factor: bool = False) -> MomentSummary:
        everything = self.whole.data
        rows = self.data.sample.rows
        if self.has_repeats or not len(rows) < len(everything.sample.rows) < 2 * len(rows):
            moments = measure(self.data)
        else:
            is_other = np.ones(everything.sample.n_rows, bool)
            is_other[rows] = False
            moments = remainder(self.whole.moments(), everything.subset(is_other), self.data)
        return add_factor(moments, self.data) if with_factor else moments


class RowFolds(Folds):
    whole: RowSource

    def __init__(
        self, whole: RowSource, pairs: Iterable[tuple[ArrayLike, ArrayLike]], count: int
    ) -> None:
        self.whole = whole
        self.pairs = pairs
        self.count = count

    def __iter__(self) -> Iterator[Fold]:
        data = self.whole.data
        for train, test in self._splits():
            yield Fold(RowSource(data.subset(train)), RowSource(data.subset(test)))

    def on(self, whole: Source) -> Folds:
        assert isinstance(whole, RowSource)
        return type(self)(whole, self.pairs, self.count)

    def test_sets(self) -> Iterator[Dataset]:
        self.pairs = list(self.pairs)
        return (self.whole.data.subset(test) for _, test in self._splits())

    def summarised(self) -> Folds:
        self.whole.data.require_finite_unweighted_rows()
        return CellFolds(cut_into_cells(self.whole.data, self._splits()), self.count)

    def by_subtraction(self) -> Folds:
        return RemainderFolds(self.whole, self.pairs, self.count)

    def _splits(self) -> Iterator[Split]:
        sample = self.whole.data.sample
        rows = np.arange(sample.n_rows)
        weights = sample.spread(sample.weights)
        for train_picks, test_picks in self.pairs:
            train = count_picks(train_picks, rows)
            test = count_picks(test_picks, rows)
            if train @ weights and test @ weights:
                yield train, test


class RemainderFolds(RowFolds):
    def __iter__(self) -> Iterator[Fold]:
        for train, test in self._splits():
            yield Fold(Remainder(self.whole, train), RowSource(self.whole.data.subset(test)))


class LeaveOneOutFolds(RowFolds):
    """Each row with weight is held out in turn, which a search can use without seeing a split."""

    def test_sets(self) -> Iterator[Dataset]:
        data = self.whole.data
        return (data.subset(np.arange(data.sample.n_rows) == row) for row in data.sample.rows)

    def holding_out(self, rows: Indices) -> Folds:
        """Return only the folds that hold out these rows."""
        every = np.arange(self.whole.data.sample.n_rows)
        pairs = ((np.delete(every, row), [row]) for row in rows)
        return RemainderFolds(self.whole, pairs, len(rows))
