"""Names for the types that every layer passes around."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
SingleOrDouble: TypeAlias = NDArray[Any]  # float32 or float64
Indices: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Names: TypeAlias = NDArray[np.object_]
Namer: TypeAlias = Callable[[Indices], list[str]]
Labels: TypeAlias = tuple[str | float, ...]


class Splitter(Protocol):
    get_n_splits: Callable[..., int]
    split: Callable[..., Iterator[tuple[ArrayLike, ArrayLike]]]


# What a user gives as X, y or weights. Frames and Dask collections come from optional libraries.
Data: TypeAlias = Any
Metadata: TypeAlias = Mapping[str, Any]
PerFeature: TypeAlias = ArrayLike | Mapping[str, float | None] | None
# Penalty factors may be a function of X and y, which each fold calls on its own rows.
Factors: TypeAlias = PerFeature | Callable[[Data, Data], PerFeature]
Matrix: TypeAlias = Any  # A float64 array or a CSR array, which share `@`, `.T` and indexing.
Bounds: TypeAlias = tuple[PerFeature, PerFeature] | None
Seed: TypeAlias = int | np.random.RandomState | None
CrossValidation: TypeAlias = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]] | None
Scorer: TypeAlias = Callable[..., float]
# The function that turns a model's linear predictors into means, probabilities or labels.
Response: TypeAlias = Callable[[Floats], NDArray[Any]]
