"""The outward form of the data: its shape, its types and its names."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastreg._types import Labels, Namer, Names

ColumnBlocks: TypeAlias = list[dict[str, Any]]  # The frames and files that a lazy X consists of.
# What a column of times holds, and NumPy's unit for it: ("dates", "us").
TimeUnit: TypeAlias = tuple[str, str]
Level: TypeAlias = Hashable  # a category's value, made of standard types. None is a missing one


class Encoding(NamedTuple):
    """How the columns of a frame that are not numbers become numbers, by their positions.

    Models and `Moments` store it as a dict, so that their pickles hold only standard types.
    """

    library: str  # The library of the frame from which the encoding was learnt.
    time_units: dict[int, TimeUnit] | None  # None in older fits, which did not record them
    levels: dict[int, list[Level]]  # The levels of each category, in the order of its dummies.


class FrameColumns(NamedTuple):
    """The columns of a frame, before any category is expanded to dummies."""

    labels: Sequence[Hashable]
    names: Names | None  # the labels, if they are all strings
    encoding: Encoding


@dataclass(frozen=True)
class Schema:
    """What a fitted model must know of the data's outward form."""

    n_features: int
    n_targets: int
    y_ndim: int
    dtype: np.dtype  # The dtype of X, which is float32 or float64.
    feature_names: Names | None = None
    # The column labels of frames, of any type. Only `Moments` keep them, to compare chunks by.
    feature_labels: Labels | None = None
    target_labels: Labels | None = None
    is_lazy: bool = False  # A lazy X is never expanded, so its paths are kept sparse.
    namer: Namer | None = None  # Names columns on demand, where they are too many to list.
    # Finds the columns of a lazy X that have a name.
    locate: Callable[[str], list[int]] | None = None
    column_blocks: ColumnBlocks | None = None  # This is set if X was lazy, with frames or files.
    frame: FrameColumns | None = None  # This is set if X was a frame.
    classes: np.ndarray | None = None  # This is set if the targets are signs for these classes.
    is_multilabel: bool = False  # Whether a row may be in any number of those.
    has_offset: bool = False

    def with_classes(self, classes: np.ndarray, is_multilabel: bool) -> "Schema":
        return replace(self, classes=classes, is_multilabel=is_multilabel)

    @property
    def has_categories(self) -> bool:
        return self.frame is not None and bool(self.frame.encoding.levels)

    @property
    def n_dense_coefs(self) -> int:
        """The number of values that one solution takes in a stored path.

        A lazy X has a sparse path.
        """
        return 0 if self.is_lazy else self.n_targets * self.n_features

    def input_columns(self) -> tuple[int, Names | None]:
        """Return the number and the names of the columns as the user gave them."""
        if self.frame is not None and self.has_categories:
            return len(self.frame.labels), self.frame.names
        return self.n_features, self.feature_names


def describe_unit(unit: TimeUnit | None) -> str:
    return "numbers" if unit is None else f"{unit[0]} (unit {unit[1]!r})"
