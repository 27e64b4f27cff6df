"""What a model may ask of its data, whether that is in memory, in `Moments` or on Dask."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from fastreg._design.dataset import Dataset
from fastreg._design.moments import MomentSummary
from fastreg._design.schema import Schema
from fastreg._types import Data, Floats, Metadata, Splitter


class Source(ABC):
    schema: Schema
    # Whether the moments are at hand, or are all that this source can give.
    is_summarised = True
    # The user's own X and y, if this source is all of their rows and those are in memory.
    given: tuple[Data, Data] | None = None

    @property
    def rows(self) -> Dataset | None:
        """The data, if it is in memory."""
        return None

    @property
    def weights(self) -> Floats | None:
        """The weight of each row, if the user gave any and the rows are in memory."""
        return self.rows.weights if self.rows else None

    @property
    def n_weighted_rows(self) -> int:
        """The number of distinct rows that have weight."""
        return len(self.rows.sample.rows) if self.rows else self.moments().n_samples

    @property
    def is_sparse(self) -> bool:
        """Whether X is a sparse matrix in memory."""
        return self.rows is not None and self.rows.storage.is_sparse

    @property
    def is_wide(self) -> bool:
        """Whether X is in memory, and has more columns than rows."""
        return self.rows is not None and self.rows.sample.n_rows < self.schema.n_features

    @property
    def y_unit(self) -> float:
        """The power of two by which y has been divided."""
        if self.rows:
            return self.rows.y_unit
        return float(self.moments().unit[-1])

    @abstractmethod
    def moments(self, with_factor: bool = False) -> MomentSummary:
        """Return the moments.

        Their `root` is accurate only `with_factor`, which may cost another pass.
        """

    def folds(self, splitter: Splitter, metadata: Metadata, validated: bool) -> "Folds":
        """The splitter gets its metadata, and X and y either `validated` or as they were given."""
        raise NotImplementedError


class Fold(NamedTuple):
    train: Source
    test: Source


class Folds(ABC):
    whole: Source
    count: int  # The number of splits, some of which may be skipped.

    @abstractmethod
    def __iter__(self) -> Iterator[Fold]:
        """Yield the folds that have weight on both sides. This can be done only once."""

    def test_sets(self) -> Iterator[Dataset]:
        """Yield the test rows of each fold if they are in memory, without using up the folds."""
        return iter(())

    def on(self, whole: Source) -> "Folds":
        """Return the same splits, of a source with the same rows."""
        assert whole is self.whole
        return self

    def summarised(self) -> "Folds":
        """Return the same folds, with their moments taken in as few passes as can be."""
        return self

    def by_subtraction(self) -> "Folds":
        """Return the same folds, with their moments taken from the whole's one at a time."""
        return self
