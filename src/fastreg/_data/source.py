"""What a model may ask of its data, whether that is in memory, in `Moments` or on Dask."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from fastreg._design.dataset import Dataset
from fastreg._design.moments import MomentSummary
from fastreg._design.schema import Schema
from fastreg._types import Metadata, Splitter


class Source(ABC):
    schema: Schema
    is_summarised = True  # its moments are at hand, or are all that it can give

    @property
    def rows(self) -> Dataset | None:
        """The data, if it is in memory."""
        return None

    @abstractmethod
    def moments(self, with_factor: bool = False) -> MomentSummary:
        """Only `with_factor` is their `root` accurate. That may cost another pass."""

    def folds(self, splitter: Splitter, metadata: Metadata, validated: bool) -> "Folds":
        """The splitter gets its metadata, and X and y either `validated` or as they were given."""
        raise NotImplementedError


class Fold(NamedTuple):
    train: Source
    test: Source


class Folds(ABC):
    whole: Source
    count: int  # of splits, some of which may be passed over

    @abstractmethod
    def __iter__(self) -> Iterator[Fold]:
        """Those with weight on both sides. It can be called once."""

    def on(self, whole: Source) -> "Folds":
        """The same splits, of a source with the same rows."""
        assert whole is self.whole
        return self

    def summarised(self) -> "Folds":
        """The same folds, with their moments taken in as few passes as can be."""
        return self

    def by_subtraction(self) -> "Folds":
        """The same folds, with their moments taken from the whole's one at a time."""
        return self
