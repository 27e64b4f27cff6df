"""Data in memory as a source. Its folds are sets of weights on the one X."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import KFold, LeaveOneOut

from fastreg._data.column_blocks import blocks_of
from fastreg._data.encoding import EncodedFrame, read_frame
from fastreg._data.folds import CellFolds, Split, count_picks, cut_into_cells
from fastreg._data.lazy_matrix import LazyMatrix
from fastreg._data.source import Fold, Folds, Source
from fastreg._data.terms import lazy_if_terms
from fastreg._data.validation import labels_of, read_features, read_target, read_weights, storage_of
from fastreg._design.dataset import Dataset, refuse_non_finite
from fastreg._design.finite import require_finite
from fastreg._design.moments import MomentSummary, add_factor, measure
from fastreg._design.remainder import remainder
from fastreg._design.sample import Sample
from fastreg._design.schema import Schema
from fastreg._design.storage.storage import TINY, Storage, units_of
from fastreg._design.targets import largest_magnitude, sum_of_squares
from fastreg._native import cost
from fastreg._native.threads import own_threads
from fastreg._types import Data, Floats, Indices, Metadata, Names, Splitter

HUGE = np.sqrt(np.finfo(float).max)
# This many covariance matrices are held at once: to measure moments, and at worst to fit.
PEAK_MATRICES = 2, 14


class RowSource(Source):
    is_summarised = False

    def __init__(self, data: Dataset, given: tuple[Data, Data] | None = None) -> None:
        """`given` is the user's own X and y, if this is all of their rows."""
        if given is not None and isinstance(given[0], EncodedFrame):
            given = given[0].values, given[1]
        self.data = data
        self.given = given
        self.schema = data.schema
        self._moments: MomentSummary | None = None

    @property
    def rows(self) -> Dataset:
        return self.data

    def moments(self, with_factor: bool = False) -> MomentSummary:
        if self._moments is None:
            if self.given:
                self.data.require_finite_unweighted_rows()
            self._moments = measure(self.data)
        return add_factor(self._moments, self.data) if with_factor else self._moments

    def folds(self, splitter: Splitter, metadata: Metadata, validated: bool) -> Folds:
        assert self.given is not None
        X, y = self.given
        if validated or isinstance(X, Storage):
            X = self.data.storage.as_array()
            y = np.asarray(y)
            y = y.ravel() if self.schema.n_targets == 1 else y
            if self.data.follow_up is not None:  # A splitter may stratify by the events.
                y = self.data.follow_up.event
        count = splitter.get_n_splits(X, y, metadata.get("groups"))
        is_unshuffled = type(splitter) is KFold and not vars(splitter)["shuffle"]
        in_turn = type(splitter) is LeaveOneOut or (
            is_unshuffled and count == len(self.data.targets)
        )
        kind = LeaveOneOutFolds if in_turn and len(self.data.sample.rows) > 2 else RowFolds
        return kind(self, splitter.split(X, y, **metadata), count)


class Remainder(RowSource):
    """The rows of a whole, each counted so many times. Their moments are large, and not kept."""

    def __init__(self, whole: RowSource, counts: Indices) -> None:
        super().__init__(whole.data.subset(counts))
        self.whole = whole
        self.has_repeats = counts.max() > 1

    def moments(self, with_factor: bool = False) -> MomentSummary:
        everything = self.whole.data
        rows = self.data.sample.rows
        if self.has_repeats or not len(rows) < len(everything.sample.rows) < 2 * len(rows):
            moments = measure(self.data)
        else:
            is_other = np.ones(everything.sample.n_rows, bool)
            is_other[rows] = False
            moments = remainder(self.whole.moments(), everything.subset(is_other), self.data)
        return add_factor(moments, self.data) if with_factor else moments


class RowFolds(Folds):
    whole: RowSource

    def __init__(
        self, whole: RowSource, pairs: Iterable[tuple[ArrayLike, ArrayLike]], count: int
    ) -> None:
        self.whole = whole
        self.pairs = pairs
        self.count = count

    def __iter__(self) -> Iterator[Fold]:
        data = self.whole.data
        for train, test in self._splits():
            yield Fold(RowSource(data.subset(train)), RowSource(data.subset(test)))

    def on(self, whole: Source) -> Folds:
        assert isinstance(whole, RowSource)
        return type(self)(whole, self.pairs, self.count)

    def test_sets(self) -> Iterator[Dataset]:
        self.pairs = list(self.pairs)
        return (self.whole.data.subset(test) for _, test in self._splits())

    def summarised(self) -> Folds:
        self.whole.data.require_finite_unweighted_rows()
        return CellFolds(cut_into_cells(self.whole.data, self._splits()), self.count)

    def by_subtraction(self) -> Folds:
        return RemainderFolds(self.whole, self.pairs, self.count)

    def _splits(self) -> Iterator[Split]:
        sample = self.whole.data.sample
        rows = np.arange(sample.n_rows)
        weights = sample.spread(sample.weights)
        for train_picks, test_picks in self.pairs:
            train = count_picks(train_picks, rows)
            test = count_picks(test_picks, rows)
            if train @ weights and test @ weights:
                yield train, test


class RemainderFolds(RowFolds):
    def __iter__(self) -> Iterator[Fold]:
        for train, test in self._splits():
            yield Fold(Remainder(self.whole, train), RowSource(self.whole.data.subset(test)))


class LeaveOneOutFolds(RowFolds):
    """Each row with weight is held out in turn, which a search can use without seeing a split."""

    def test_sets(self) -> Iterator[Dataset]:
        data = self.whole.data
        return (data.subset(np.arange(data.sample.n_rows) == row) for row in data.sample.rows)

    def holding_out(self, rows: Indices) -> Folds:
        """Return only the folds that hold out these rows."""
        every = np.arange(self.whole.data.sample.n_rows)
        pairs = ((np.delete(every, row), [row]) for row in rows)
        return RemainderFolds(self.whole, pairs, len(rows))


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


def _nothing(n_features: int, y_shape: tuple[int, ...], names: Names | None) -> MomentSummary:
    """Return the moments of no rows, which add nothing to a sum."""
    n_targets = y_shape[1] if len(y_shape) == 2 else 1
    # Any other part's dtype prevails over float32.
    schema = Schema(n_features, n_targets, len(y_shape), np.dtype(np.float32), names)
    zeros = np.zeros(n_features + n_targets)
    return MomentSummary(
        schema, 0, 0.0, zeros + 1, zeros, zeros, np.zeros((len(zeros), len(zeros)))
    )
