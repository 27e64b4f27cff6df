"""Labels and amounts, as the targets and weights that a likelihood takes."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from fastreg._data.validation import NO_TARGET, in_memory, read_target, read_weights, refuse_masked
from fastreg._design.dataset import INDICATOR
from fastreg._types import Data, Floats

ClassWeight: TypeAlias = Mapping[object, float] | Literal["balanced"] | None
# This turns y and the weights, as the user gave them, into those that a loss takes.
Encode: TypeAlias = Callable[[Data, Data | None], tuple[Floats, Data | None]]


class Classes(NamedTuple):
    labels: np.ndarray  # The labels are sorted.
    factors: Floats | None  # Each class's rows have their weights multiplied by its factor.

    @classmethod
    def of(cls, labels: np.ndarray, totals: Floats | None, class_weight: ClassWeight) -> "Classes":
        """`totals` are the weights of the classes, which only "balanced" needs."""
        if len(labels) < 2:
            raise ValueError(
                "This solver needs samples of at least 2 classes in the data, but the data "
                f"contains only one class: {labels.tolist()[0]!r}"
            )
        if class_weight is None:
            return cls(labels, None)
        if isinstance(class_weight, str):
            assert totals is not None
            return cls(labels, totals.mean() / np.where(totals > 0, totals, np.inf))
        factors = compute_class_weight(dict(class_weight), classes=labels, y=labels)
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise ValueError(f"class_weight must be finite and 0 or more. Got {class_weight}.")
        return cls(labels, factors)

    def encode(self, y: np.ndarray, given: Data | None) -> tuple[Floats, Data | None]:
        """Return indicators of the second class of two, or else of each class, and the weights."""
        count = len(self.labels)
        if count == 2:
            codes = (y.ravel() == self.labels[1]).view(np.uint8)
            targets = codes.astype(float)
        else:
            codes = self.labels[:-1].searchsorted(y.ravel())
            targets = np.eye(count, dtype=INDICATOR)[codes]
        if self.factors is None or not len(codes):
            return targets, given
        weights = read_weights(given, len(codes))
        return targets, self.factors[codes] * (1.0 if weights is None else weights)


def labels_for(classes: np.ndarray, predictors: Floats) -> np.ndarray:
    """Return the most probable class of each row of linear predictors."""
    is_binary = predictors.shape[1] == 1
    return classes.take(predictors[:, 0] > 0 if is_binary else predictors.argmax(axis=1))


def read_labels(y: Data | None) -> tuple[np.ndarray, np.ndarray]:
    """Return y as a vector, and its distinct values."""
    if y is None:
        raise ValueError(NO_TARGET)
    y = in_memory(y)
    refuse_masked(y=y)
    values = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
    if values.dtype.kind in "biuf":  # scikit-learn's check would cost as much as a small fit
        labels = _distinct(values)
        is_few = 2 * len(labels) <= len(values)
        if is_few and all(float(label).is_integer() for label in labels.tolist()):
            return values, labels
    assert_all_finite(values, input_name="y")
    check_classification_targets(values)
    return values, np.unique(values)


def _distinct(values: np.ndarray) -> np.ndarray:
    """Return the sorted distinct values. Counting small codes is quicker than sorting them."""
    if (
        values.dtype.kind == "i"
        and len(values)
        and values.min() >= 0
        and values.max() < len(values)
    ):
        return np.bincount(values).nonzero()[0].astype(values.dtype)
    return np.unique(values)


def class_totals(y: np.ndarray, labels: np.ndarray, given: Data | None) -> Floats:
    """Return the weight of each class, or its number of rows if no weights are `given`."""
    weights = read_weights(given, len(y))
    return np.bincount(labels.searchsorted(y), weights, len(labels)).astype(float)


def read_amounts(
    check: Callable[[Floats], None], y: Data | None, weights: Data | None = None
) -> tuple[Floats, Data | None]:
    """Read a y of numbers. `check` raises an error if the loss cannot take them."""
    if y is None:
        raise ValueError(NO_TARGET)
    y = in_memory(y)
    if not hasattr(y, "__len__"):
        y = np.asarray(y)
    if not len(y):  # A chunk may be empty.
        return np.empty(0), weights
    amounts = read_target(y, len(y))
    if amounts.ndim > 1:
        amounts = column_or_1d(amounts, warn=True)
    check(amounts)
    return amounts, weights
