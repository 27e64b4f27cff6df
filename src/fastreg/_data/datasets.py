"""Checks X, y and the weights in memory, and makes a `Dataset` of them."""

from dataclasses import replace

import numpy as np

from fastreg._data.column_blocks import blocks_of
from fastreg._data.encoding import read_frame
from fastreg._data.lazy_matrix import LazyMatrix
from fastreg._data.terms import lazy_if_terms
from fastreg._data.validation import labels_of, read_features, read_target, read_weights, storage_of
from fastreg._design.dataset import Dataset, refuse_non_finite
from fastreg._design.finite import require_finite
from fastreg._design.sample import Sample
from fastreg._design.schema import Schema
from fastreg._design.storage.storage import TINY, units_of
from fastreg._design.targets import largest_magnitude, sum_of_squares
from fastreg._types import Data, Floats

HUGE = np.sqrt(np.finfo(float).max)


def read_dataset(
    X: Data, y: Data, sample_weight: Data | None = None, has_indicators: bool = False
) -> Dataset:
    """If y `has_indicators` of several classes, it is known to be valid, and stays in bytes."""
    X = lazy_if_terms(X)
    frame = None if type(X) is np.ndarray else read_frame(X)
    matrix, names = read_features(frame or X)
    n_samples, n_features = matrix.shape
    has_indicators = has_indicators and len(y) == n_samples
    given_targets = y if has_indicators else read_target(y, n_samples)
    weights = read_weights(sample_weight, n_samples)
    if weights is None:
        sample = Sample(n_samples, np.arange(n_samples))
    elif weights.any():
        sample = Sample.from_weights(weights)
    else:
        raise ValueError("Sample weights must contain at least one non-zero number.")

    targets, y_unit = (y, 1.0) if has_indicators else _scaled_targets(given_targets, weights, y)
    given = storage_of(matrix)
    storage, x_unit = given.in_range(sample)
    columns = None if frame is None else frame.columns
    schema = Schema(
        n_features, targets.shape[1], given_targets.ndim, given.dtype, names, frame=columns
    )
    if isinstance(X, LazyMatrix):
        schema = replace(
            schema,
            dtype=X.dtype,
            is_lazy=True,
            namer=X._namer,
            locate=X._locate,
            column_blocks=blocks_of(X),
        )
    return Dataset(schema, storage, targets, weights, sample, x_unit, y_unit)


def _scaled_targets(y: Floats, weights: Floats | None, given: Data) -> tuple[Floats, float]:
    """Return y as float64 columns whose squares are in range, and the unit that it is in."""
    targets = y.reshape(len(y), -1).astype(float, copy=False)
    if weights is not None and np.isfinite(targets).all():
        targets = np.where(weights[:, None] > 0, targets, 0.0)
    if TINY**2 * targets.size < sum_of_squares(targets) < HUGE**2:
        return targets, 1.0
    largest = largest_magnitude(targets)
    if not largest < HUGE:
        require_finite(y, labels_of(given), "y")
        refuse_non_finite(y, "y")
    if largest > TINY:
        return targets, 1.0
    unit = float(units_of(largest))
    return targets / unit, unit
