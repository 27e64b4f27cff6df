"""The moments of rows in memory, as `Moments` and the chunks on Dask take them."""

from dataclasses import replace

import numpy as np

from fastreg._data.datasets import read_dataset
from fastreg._data.memory import RowSource
from fastreg._data.validation import labels_of, read_features, read_target, read_weights
from fastreg._design.finite import require_finite
from fastreg._design.moments import MomentSummary
from fastreg._design.schema import Schema
from fastreg._design.storage.storage import Storage
from fastreg._native import cost
from fastreg._native.threads import own_threads
from fastreg._types import Data, Names

# This many covariance matrices are held at once: to measure moments, and at worst to fit.
PEAK_MATRICES = 2, 14


def summarise(
    X: Data, y: Data, sample_weight: Data | None, with_factor: bool = True
) -> MomentSummary:
    """Return the moments of rows in memory. Only if `with_factor` is their `root` accurate."""
    moments = _unlabelled(X, y, sample_weight, with_factor)
    schema = replace(moments.schema, feature_labels=labels_of(X), target_labels=labels_of(y))
    return replace(moments, schema=schema)


def _unlabelled(X: Data, y: Data, sample_weight: Data | None, with_factor: bool) -> MomentSummary:
    shape = np.shape(X)
    if len(shape) == 2:
        require_memory_to_factor(shape[1])
        if shape[0] == 0 and np.shape(y)[0] == 0:
            return _nothing(shape[1], np.shape(y), None)
        weights = read_weights(sample_weight, shape[0]) if shape[0] else None
        if weights is not None and not weights.any():
            X, names = read_features(X)
            y = read_target(y, shape[0])
            if not isinstance(X, Storage):
                require_finite(X, names)
            require_finite(y, None, "y")
            return _nothing(shape[1], y.shape, names)
    with own_threads():
        data = read_dataset(X, y, sample_weight)
        moments = RowSource(data, (X, y)).moments(with_factor)
        # The moments must not keep a lazy matrix alive.
        schema = replace(moments.schema, is_lazy=False, namer=None, locate=None)
        moments = replace(moments, schema=schema)
        # Other chunks may show a dependence that this one, with its constant columns, does not.
        return replace(moments, precision=data.precision()) if with_factor else moments


def require_memory_to_factor(n_features: int) -> None:
    if n_features > cost.LARGEST_MOMENTS:
        usual, most = (count * 8e-9 * n_features**2 for count in PEAK_MATRICES)
        raise ValueError(
            f"Moments of {n_features:,} features would need {usual:,.1f} GB, and up to "
            f"{most:,.0f} GB if columns are dependent; the limit is {cost.LARGEST_MOMENTS:,} "
            "features. Use fewer columns, or call fit on the data in memory."
        )


def _nothing(n_features: int, y_shape: tuple[int, ...], names: Names | None) -> MomentSummary:
    """Return the moments of no rows, which add nothing to a sum."""
    n_targets = y_shape[1] if len(y_shape) == 2 else 1
    # Any other part's dtype prevails over float32.
    schema = Schema(n_features, n_targets, len(y_shape), np.dtype(np.float32), names)
    zeros = np.zeros(n_features + n_targets)
    return MomentSummary(
        schema, 0, 0.0, zeros + 1, zeros, zeros, np.zeros((len(zeros), len(zeros)))
    )
