"""The outward form of the data: its shape, its types and its names."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastreg._types import Labels, Namer, Names


@dataclass(frozen=True)
class Schema:
    """What a fitted model must know of the data's outward form."""

    n_features: int
    n_targets: int
    y_ndim: int
    dtype: np.dtype  # of X: float32 or float64
    feature_names: Names | None = None
    # Those of frames, of any type. Only `Moments` keep them, to compare chunks by.
    feature_labels: Labels | None = None
    target_labels: Labels | None = None
    is_lazy: bool = False  # X is never expanded, so paths are kept sparse
    namer: Namer | None = None  # for columns that are too many to name all
    places: Callable[[], dict[str, int]] = dict  # of those with names, if only some have one
