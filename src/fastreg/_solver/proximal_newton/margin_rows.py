"""The passes over the rows that a test for separation makes, in memory or chunk by chunk.

A has a row for each margin of each row of X, and a column for each coefficient. A direction d has a
row for each free predictor, with the intercept last, and `A d` are its margins.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.design import Design, RowDesign
from fastreg._design.sample import Sample
from fastreg._loss.loss import Loss
from fastreg._native.threads import checkpoint
from fastreg._solver.proximal_newton.chunks import Chunk, read_chunk
from fastreg._solver.proximal_newton.hessians import weighted_gram
from fastreg._types import Floats, Indices

Result = TypeVar("Result")
N_PROBES = 3  # The length of a row is estimated along this many random directions.


class FittedModel(NamedTuple):
    """A point that the solver has reached, on the columns (X - mean) * factors."""

    loss: Loss
    features: Indices  # The features are in increasing order.
    mean: Floats  # The mean of every column, in the user's units.
    factors: Floats
    has_intercept: bool
    coef: Floats  # There is a row for each predictor, with any intercept last.
    multiplier_unit: float  # This unit keeps the squares of the multipliers within range.

    @classmethod
    def of(
        cls, loss: Loss, design: Design, features: Indices, coef: Floats, intercept: Floats | None
    ) -> "FittedModel":
        """Build the model from coefficients in the solver's units, with features in any order."""
        order = features.argsort()
        x = design.x
        coef = design.y_spread * coef[:, order]
        if intercept is not None:
            coef = np.column_stack([coef, intercept])
        unit = design.y_spread * design.total_weight / design.n_samples
        scaling = x.mean * x.unit, x.factors / x.unit
        return cls(loss, features[order], *scaling, intercept is not None, coef, unit)


class Multipliers(NamedTuple):
    """The fit's own multipliers, without those below a floor, and after some corrections."""

    floor: float = 0.0
    corrections: tuple[Floats, ...] = ()

    def corrected(self, correction: Floats) -> "Multipliers":
        """Make the least relative change that brings A'L1 to 0. A row taken below 0 drops out."""
        return Multipliers(self.floor, (*self.corrections, correction))


class MarginMoments(NamedTuple):
    """With L the diagonal matrix of the multipliers: A'L1, A'LLA, and the trace of LL."""

    gradient: Floats
    gram: Floats
    squares: float

    @classmethod
    def merged(cls, parts: Sequence["MarginMoments"]) -> "MarginMoments":
        return cls._make(map(sum, zip(*parts, strict=True)))


class MarginSummary(NamedTuple):
    """The margins of a direction, each as a share of the length of its row."""

    largest: float
    violations: Floats  # The most negative margins.
    violators: Floats  # Their rows of A.

    @classmethod
    def merged(cls, parts: Sequence["MarginSummary"], most: int) -> "MarginSummary":
        violations = np.concatenate([part.violations for part in parts])
        violators = np.vstack([part.violators for part in parts])
        worst = violations.argsort(kind="stable")[:most]
        return cls(max(part.largest for part in parts), violations[worst], violators[worst])


class MarginBlock:
    """Some rows in memory. Their weights count only in the multipliers."""

    def __init__(self, data: Dataset, model: FittedModel) -> None:
        self._sample = Sample(data.sample.n_rows, data.sample.rows)
        self._storage = data.storage
        self._features = model.features
        self._mean = model.mean / data.x_unit
        self._factors = model.factors * data.x_unit
        if 2 * len(model.features) < len(model.mean):  # Products of the others would be wasted.
            self._storage = data.storage.take_columns(model.features)
            self._mean = self._mean[model.features]
            self._factors = self._factors[model.features]
            self._features = np.arange(len(model.features), dtype=np.intp)
        self._has_intercept = model.has_intercept
        self._columns = self._features  # These index a Gram matrix that ends with the intercept.
        if model.has_intercept:
            self._columns = np.append(self._features, len(self._mean))
        row_loss = model.loss.on(data)
        self._margins = row_loss.margins(row_loss.at(self._predictors(model.coef)))
        self._weights = data.sample.weights * (data.sample.total_weight / model.multiplier_unit)

    def moments(self, recipe: Multipliers, stride: int) -> MarginMoments:
        """Sum the moments.

        The Gram matrix takes only every `stride`-th row, and so is a lower bound.
        """
        multipliers = self._multipliers(recipe)
        gradient, shift = self._correlate(self._margins.summed_slopes(multipliers))
        squares = np.zeros(multipliers.shape)
        squares[:, ::stride] = multipliers[:, ::stride] ** 2 * len(self._weights)
        square = self._storage.weighted_squarer(self._sample, shift)[0]
        gram = np.empty(gradient.shape * 2)
        for first, second in combinations_with_replacement(range(len(gradient)), 2):
            checkpoint()
            weights = np.abs(self._margins.summed_products(squares, first, second))
            part = weighted_gram(square, self._mean, self._factors, weights)
            part = part[self._columns][:, self._columns]
            gram[first, :, second] = gram[second, :, first] = part if first == second else -part
        total = float(np.vdot(multipliers, multipliers))
        return MarginMoments(gradient.ravel(), gram.reshape(gradient.size, -1), total)

    def total_slopes(self) -> Floats:
        """Return A'1, whose product with a direction is the sum of its margins."""
        ones = np.ones(self._margins.multipliers.shape)
        return self._correlate(self._margins.summed_slopes(ones))[0].ravel()

    def summarise_margins(self, direction: Floats, noise: float, most: int) -> MarginSummary:
        """Measure a direction's margins, and keep at most `most` of those below `-noise`."""
        probes = np.random.default_rng(0).standard_normal((N_PROBES, len(self._columns)))
        lengths = np.abs(self._predictors(probes)).max(axis=0)
        margins = self._margins_of(direction) / np.maximum(lengths, 1.0)
        found = np.flatnonzero(margins < -noise)
        found = found[margins.take(found).argsort(kind="stable")[:most]]
        which, rows = np.divmod(found, len(lengths))
        violators = self._margins.slopes(which, rows)[:, :, None] * self._values(rows)[:, None]
        return MarginSummary(
            margins.max(), margins.take(found), violators.reshape(-1, direction.size)
        )

    def _multipliers(self, recipe: Multipliers) -> Floats:
        multipliers = self._margins.multipliers * self._weights
        multipliers[multipliers < recipe.floor] = 0.0
        for correction in recipe.corrections:
            multipliers *= 1 - multipliers * self._margins_of(correction)
            multipliers[multipliers < recipe.floor] = 0.0
        return multipliers

    def _margins_of(self, direction: Floats) -> Floats:
        return self._margins.of(self._predictors(direction.reshape(self._margins.n_free, -1)))

    def _predictors(self, coef: Floats) -> Floats:
        sample = self._sample
        features = self._features
        slopes = np.ascontiguousarray(coef[:, : len(features)])
        products = self._storage.project(sample, features, self._mean, self._factors, slopes)
        predictors = np.divide(products, sample.roots, order="C")
        if self._has_intercept:
            predictors += coef[:, -1:]
        return predictors

    def _correlate(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Return the products of these vectors with the columns, and the storage's shift."""
        products = np.empty((len(vectors), len(self._mean) + 1))
        for row, vector in zip(products, vectors, strict=True):
            sums = self._storage.column_sums(self._sample, vector)
            row[-1] = vector.sum()
            centred = len(vector) * sums.target + (sums.shift - self._mean) * row[-1]
            row[:-1] = centred * self._factors
        return products[:, self._columns], sums.shift

    def _values(self, rows: Indices) -> Floats:
        """Return these rows of the columns. A row may repeat."""
        values = np.ones((len(rows), len(self._columns)))
        features = self._features
        if len(rows):
            distinct, places = np.unique(rows, return_inverse=True)
            raw = self._storage.gather(self._sample.rows[distinct], features).T[places]
            values[:, : len(features)] = (raw - self._mean[features]) * self._factors[features]
        return values


class MarginRows(ABC):
    """All the rows of a fit, wherever they lie."""

    model: FittedModel
    n_rows: int
    may_thin: bool  # Whether a Gram matrix of some rows saves more than another pass would cost.

    @abstractmethod
    def reduce(
        self, method: Callable[..., Result], merge: Callable[[Sequence[Result]], Result], *args: Any
    ) -> Result:
        """Merge `method(block, *args)` over the blocks: one pass."""

    def thinned(self, n_rows: int) -> MarginBlock | None:
        """Return about this many of the rows, or None if they cannot be had without a pass."""
        return None


class RowsInMemory(MarginRows):
    may_thin = True

    def __init__(self, design: RowDesign, model: FittedModel) -> None:
        self.model = model
        self.n_rows = design.n_samples
        self._data = design.data

    def reduce(
        self, method: Callable[..., Result], merge: Callable[[Sequence[Result]], Result], *args: Any
    ) -> Result:
        return method(self._block, *args)

    def thinned(self, n_rows: int) -> MarginBlock | None:
        few = self._data.thinned(n_rows)
        return None if few is self._data else MarginBlock(few, self.model)

    @cached_property
    def _block(self) -> MarginBlock:
        return MarginBlock(self._data, self.model)


class RowsInChunks(MarginRows):
    may_thin = False

    def __init__(self, chunks: Any, design: Design, model: FittedModel) -> None:
        self.model = model
        self.n_rows = design.n_samples
        self._chunks = chunks

    def reduce(
        self, method: Callable[..., Result], merge: Callable[[Sequence[Result]], Result], *args: Any
    ) -> Result:
        (result,) = self._chunks.reduce(_on_chunk, partial(_merge, merge), self.model, method, args)
        return result


def _on_chunk(
    chunk: Chunk, model: FittedModel, method: Callable[..., Result], args: tuple[Any, ...]
) -> list[Result]:
    """Return a list of the chunk's one result, which is empty if no row has weight."""
    data = read_chunk(chunk)
    return [] if data is None else [method(MarginBlock(data, model), *args)]


def _merge(
    merge: Callable[[Sequence[Result]], Result], parts: Sequence[list[Result]]
) -> list[Result]:
    results = [result for part in parts for result in part]
    return [merge(results)] if results else []
