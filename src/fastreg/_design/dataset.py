"""Checked X, y and weights in memory, ready for any model."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn import config_context
from sklearn.utils import assert_all_finite

from fastreg._design.follow_up import FollowUp
from fastreg._design.precision import PROBED_ROWS, Precision
from fastreg._design.sample import Sample
from fastreg._design.schema import Schema
from fastreg._design.storage.storage import Storage
from fastreg._design.targets import centred
from fastreg._types import Data, Flags, Floats, Indices

PROBED_COLUMNS = 256  # The digits of this many columns are examined at a time, to stay in cache.

INDICATOR = np.dtype(np.int8)


@dataclass(frozen=True)
class Dataset:
    """The user's X is `storage * x_unit`, and their y is `targets * y_unit`.

    The units are powers of two, and 1 unless the squares of the values would underflow.
    """

    schema: Schema
    storage: Storage
    targets: Floats  # (n_samples, n_targets), float64
    weights: Floats | None
    sample: Sample  # The rows that have weight.
    x_unit: Floats
    y_unit: float
    # If `storage` holds only the candidates of a sieve, this is all of X, in the user's units.
    sieved: Storage | None = None
    is_flat: Flags | None = None  # The features that count as constant, once that has been decided.
    offset: Floats | None = None  # A known part of the linear predictors, shaped as the targets.
    # Whether the targets are y less the offset, so that a solver has no more to do with it.
    is_offset_subtracted: bool = False
    follow_up: FollowUp | None = None  # The times and events, if y is survival.

    @property
    def has_indicators(self) -> bool:
        """Whether y marks each row's class among several, in one byte for each class."""
        return self.targets.dtype == INDICATOR

    @property
    def is_sieved(self) -> bool:
        return self.sieved is not None

    @property
    def all_columns(self) -> Storage:
        """The whole of X, even if `storage` has only the candidates."""
        return self.sieved or self.storage

    def subset(self, counts: Indices | Flags | Floats) -> "Dataset":
        """Return the same data with each row counted so many times. Some row must keep weight."""
        weights = counts.astype(float) if self.weights is None else counts * self.weights
        return replace(self, sample=Sample.from_weights(weights))

    def narrowed(self, storage: Storage, features: Indices) -> "Dataset":
        """Return the same data with only these features, which the given storage holds."""
        schema = replace(self.schema, n_features=len(features), feature_names=None)
        is_flat = None if self.is_flat is None else self.is_flat[features]
        x_unit = self.x_unit[features]
        return replace(self, schema=schema, storage=storage, x_unit=x_unit, is_flat=is_flat)

    def outcomes(self, rows: Indices) -> Floats:
        """Return the user's y in these rows, with a column for each target."""
        y = self.targets[rows] * self.y_unit
        if self.offset is not None and self.is_offset_subtracted:
            return y + self.offset[rows]
        return y

    def thinned(self, n_rows: int) -> "Dataset":
        """Return about this many evenly spaced rows, or all rows if that would need a copy."""
        step = self.sample.n_rows // n_rows
        if step < 2 or self.weights is not None or len(self.sample.rows) < self.sample.n_rows:
            return self
        storage = self.storage.every(step)
        if storage is None:
            return self
        sample = Sample(storage.shape[0], np.arange(storage.shape[0]))
        offset = None if self.offset is None else self.offset[::step]
        targets = self.targets[::step]
        return replace(self, storage=storage, targets=targets, sample=sample, offset=offset)

    def precision(self, columns: Flags | None = None) -> Precision:
        """Estimate from a few rows how finely these columns of X, or all of them, are rounded."""
        rows = self.sample.rows
        n_probed = min(PROBED_ROWS, len(self.sample.rows))
        probe = rows[np.arange(n_probed) * len(rows) // n_probed]
        features = np.arange(len(self.x_unit)) if columns is None else np.flatnonzero(columns)
        blocks = np.array_split(features, 1 + len(features) // PROBED_COLUMNS)
        parts = [Precision.of(self.storage.gather(probe, block)) for block in blocks]
        return Precision(*map(np.concatenate, zip(*parts, strict=True)))

    def centred_targets(self, n_ones: int = 0) -> tuple[Floats, Floats]:
        """Return the mean of y over the sample, and y less that mean, with a row for each target.

        A constant y leaves exact zeros. `n_ones` rows of ones follow those of the targets.
        """
        sample = self.sample
        y = self.targets.astype(float, copy=False)
        means, deviations = centred(y, sample.rows, sample.weights, sample.pilot[0], n_ones)
        return means, deviations

    def require_finite_unweighted_rows(self) -> None:
        """Check the rows without weight, which passes skip but in which NaN is still an error."""
        if len(self.sample.rows) < self.sample.n_rows:
            self.require_finite(self.storage.column_sums(self.sample, self.sample.weights).second)

    def require_finite(self, sums: Floats) -> None:
        """If these sums over X are not finite, raise an error that names the cause."""
        if np.count_nonzero(np.isfinite(sums)) < sums.size:  # Counting is quicker than all().
            refuse_non_finite(self.storage.as_array(), "X")


def refuse_non_finite(values: Data, name: str) -> None:
    """Raise an error that says why a sum over these values was not finite."""
    with np.errstate(all="ignore"), config_context(assume_finite=False):
        assert_all_finite(values, input_name=name)
    raise ValueError(
        f"{name} has values so large that their squares overflow. Express {name} in larger units. "
        "(In scikit-learn's words: Coordinate descent iterations resulted in non-finite parameter "
        "values.)"
    )
