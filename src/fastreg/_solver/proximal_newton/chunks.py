"""The loss of rows that lie in chunks on Dask. Each point takes one pass, for its derivatives."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from fastreg._data.datasets import read_dataset
from fastreg._design.dataset import Dataset
from fastreg._design.design import Design
from fastreg._design.panels.panel import Panel
from fastreg._loss.loss import Loss
from fastreg._solver.proximal_newton.hessians import full_hessian, gram_panel, weighted_gram
from fastreg._solver.proximal_newton.iterate import Iterate
from fastreg._solver.proximal_newton.scaled_loss import ScaledLoss
from fastreg._types import Data, Floats, Indices

# The X, y and weights of some rows.
Chunk: TypeAlias = tuple[Data, Floats, Floats | float | None]


class ChunkSums(NamedTuple):
    """Weighted sums over some rows. The last column of a derivative is that of the intercept."""

    weight: float
    loss: float
    magnitude: float
    squared_residuals: float
    gradient: Floats
    hessian: Floats
    predictor_change: float  # This one is a maximum, and not a sum.


class Chunked(Protocol):
    def reduce(
        self,
        function: Callable[..., ChunkSums | None],
        merge: Callable[[Sequence[ChunkSums | None]], ChunkSums | None],
        *shared: object,
    ) -> ChunkSums | None:
        """Merge `function(chunk, *shared)` over the chunks."""


class ChunkMeans(NamedTuple):
    """What is known of one point beyond its loss."""

    gradient: Floats
    hessian: Floats
    residual_norm: float


class LossOnChunks(ScaledLoss):
    """Its working set is every feature, in order."""

    def __init__(self, loss: Loss, design: Design, fit_intercept: bool, chunks: Chunked) -> None:
        super().__init__(loss, design, fit_intercept)
        self._loss = loss
        self._chunks = chunks
        self._mean = design.x.mean * design.x.unit
        self._factors = design.x.factors / design.x.unit
        self._by_point: dict[int, ChunkMeans] = {}

    def hessian(
        self, point: Iterate, classes: Indices, slots: Indices, capacity: int
    ) -> tuple[Panel, Floats]:
        return gram_panel(self._by_point[point.number].hessian, point, classes, slots)

    def _evaluate(self, point: Iterate, origin: Iterate | None) -> tuple[float, float]:
        """Return the loss, and the largest change of a predictor on the way from the origin."""
        spread = self.y_spread
        coef = point.coef if point.coef.size else np.zeros((self.n_classes, len(self._mean)))
        models = [(spread * coef, point.intercept.copy())]
        if origin:
            models.append((spread * (coef - origin.coef), point.intercept - origin.intercept))
        self._by_point.pop(point.number, None)
        sums = self._chunks.reduce(
            _sum_chunk, _merge, self._loss, self._mean, self._factors, models, spread
        )
        assert sums is not None
        self.magnitude = sums.magnitude / sums.weight / spread / spread
        self._by_point[point.number] = ChunkMeans(
            sums.gradient / sums.weight,
            sums.hessian / sums.weight,
            residual_norm=(sums.squared_residuals / sums.weight) ** 0.5,
        )
        return sums.loss / sums.weight / spread / spread, sums.predictor_change

    def _coupling(self, point: Iterate, change: Floats) -> Floats:
        hessian = self._by_point[point.number].hessian
        return self.y_spread * np.tensordot(hessian[:, -1, :, :-1], change)

    def _gradient(self, point: Iterate) -> Floats:
        gradient, hessian, _ = self._by_point[point.number]
        absorbed = hessian[:, :-1, :, -1] @ point.intercept_change
        return (gradient[:, :-1] - absorbed) / self.y_spread

    def _residual_norm(self, point: Iterate) -> float:
        return self._by_point[point.number].residual_norm

    def _intercept_derivatives(self, point: Iterate) -> tuple[Floats, Floats]:
        gradient, hessian, _ = self._by_point[point.number]
        return gradient[:, -1], hessian[:, -1, :, -1]


def read_chunk(chunk: Chunk) -> Dataset | None:
    """Return the chunk's rows, or None if no row has weight."""
    X, y, weights = chunk
    if not len(y) or (weights is not None and not np.any(weights)):
        return None
    return read_dataset(X, y, weights)


def _sum_chunk(
    chunk: Chunk,
    loss: Loss,
    mean: Floats,
    factors: Floats,
    models: Sequence[tuple[Floats, Floats]],
    y_spread: float,
) -> ChunkSums | None:
    """Evaluate the first of the models. The last of them is the step that led there."""
    data = read_chunk(chunk)
    if data is None:
        return None
    storage = data.storage
    sample = data.sample
    row_loss = loss.on(data)
    n_outputs = len(row_loss.y)
    mean = mean / data.x_unit
    factors = factors * data.x_unit
    coefs, intercepts = map(np.concatenate, zip(*models, strict=True))
    features = np.arange(len(mean), dtype=np.intp)
    predictors = storage.project(sample, features, mean, factors, coefs) / sample.roots
    predictors += intercepts[:, None]
    value, residuals, curvatures = row_loss.at(np.ascontiguousarray(predictors[:n_outputs]))
    gradient = np.empty((n_outputs, len(mean) + 1))
    with np.errstate(all="ignore"):  # Where a step was far too long, only the loss is read.
        for row, residual in zip(gradient, residuals, strict=True):
            sums = storage.column_sums(sample, residual)
            row[-1] = residual @ sample.weights
            row[:-1] = (sums.target + (sums.shift - mean) * row[-1]) * factors
        square, _ = storage.weighted_squarer(sample, sums.shift)
        hessian = full_hessian(row_loss, curvatures, partial(weighted_gram, square, mean, factors))
        weight = sample.total_weight
        return ChunkSums(
            weight,
            weight * value,
            weight * row_loss.magnitude,
            weight * float(((residuals / y_spread) ** 2 @ sample.weights).sum()),
            weight * gradient,
            weight * hessian,
            float(np.abs(predictors[-n_outputs:]).max()),
        )


def _merge(parts: Sequence[ChunkSums | None]) -> ChunkSums | None:
    found = [part for part in parts if part]
    if not found:
        return None
    *summed, changes = zip(*found, strict=True)
    with np.errstate(all="ignore"):
        return ChunkSums._make([*map(sum, summed), max(changes)])
