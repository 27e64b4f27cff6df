"""Rows whose y is class labels, in memory or in chunks on Dask."""

from abc import ABC, abstractmethod

import numpy as np

from fastreg._data.memory import RowSource
from fastreg._data.outcomes import Classes, ClassWeight, Encode, class_totals, read_labels
from fastreg._data.reading import is_read_in_chunks, paired_in_memory, read_rows
from fastreg._data.source import Source
from fastreg._types import Data


class Labelled(ABC):
    classes: Classes

    @abstractmethod
    def source(self, encode: Encode) -> Source:
        """Return the rows, with the targets and weights that `encode` makes of their labels."""


def read_labelled(
    X: Data,
    y: Data,
    sample_weight: Data | None,
    class_weight: ClassWeight,
    may_sieve: bool,
    labels: np.ndarray | None = None,
) -> Labelled:
    """If the `labels` are known, that spares a pass over chunks."""
    if is_read_in_chunks(X, may_sieve):
        return LabelledChunks(X, y, sample_weight, class_weight, labels)
    return LabelledRows(X, y, sample_weight, class_weight)


class LabelledRows(Labelled):
    def __init__(
        self, X: Data, y: Data, sample_weight: Data | None, class_weight: ClassWeight
    ) -> None:
        self.X = X
        y, self.sample_weight = paired_in_memory(X, y, sample_weight)
        self.y, labels = read_labels(y)
        if not len(self.y):
            raise ValueError("Found array with 0 sample(s) while a minimum of 1 is required.")
        totals = None
        if class_weight == "balanced":
            totals = class_totals(self.y, labels, self.sample_weight)
        self.classes = Classes.of(labels, totals, class_weight)

    def source(self, encode: Encode) -> RowSource:
        return read_rows(self.X, *encode(self.y, self.sample_weight), labels=self.y)


class LabelledChunks(Labelled):
    """Finding the classes, or their weights, takes one pass."""

    def __init__(
        self,
        X: Data,
        y: Data,
        sample_weight: Data | None,
        class_weight: ClassWeight,
        labels: np.ndarray | None,
    ) -> None:
        from fastreg._data.dask.outcomes import EncodedSource

        self._chunks = EncodedSource(X, y, sample_weight)
        if labels is None or class_weight == "balanced":
            self.classes = self._chunks.find_classes(class_weight)
        else:
            self.classes = Classes.of(labels, None, class_weight)

    def source(self, encode: Encode) -> Source:
        targets, _ = encode(self.classes.labels, None)
        n_targets = 1 if targets.ndim == 1 else targets.shape[1]
        return self._chunks.encoded_by(encode, n_targets).collected_if_smaller()
