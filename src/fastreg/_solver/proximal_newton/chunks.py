"""The loss of rows that lie in chunks on Dask. Each point takes one pass, for its derivatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from fastreg._data.memory import read_dataset
from fastreg._design.design import Design
from fastreg._design.panels.panel import Panel
from fastreg._loss.loss import Loss
from fastreg._solver.proximal_newton.hessians import full_hessian, gram_panel, weighted_gram
from fastreg._solver.proximal_newton.scaled_loss import Iterate, ScaledLoss
from fastreg._types import Data, Floats, Indices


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


@dataclass(kw_only=True)
class ChunkIterate(Iterate):
    gradient: Floats
    hessian: Floats
    residual_norm: float


class LossOnChunks(ScaledLoss[ChunkIterate]):
    """Its working set is every feature, in order."""

    entry_share = 0.0
    step_work = np.inf

    def __init__(self, loss: Loss, design: Design, fit_intercept: bool, chunks: Chunked) -> None:
        super().__init__(loss, design, fit_intercept)
        self._loss = loss
        self._chunks = chunks
        self._mean = design.x.mean * design.x.unit
        self._factors = design.x.factors / design.x.unit

    def at(self, coef: Floats, intercept: Floats) -> ChunkIterate:
        return self._evaluate(coef, intercept, origin=None)

    def line(self, point: ChunkIterate, change: Floats) -> Callable[[float], ChunkIterate]:
        step = self.intercept_step(point)
        coupling = self.y_spread * np.tensordot(point.hessian[:, -1, :, :-1], change)
        shift = step.change - step.whitener @ coupling @ step.whitener

        def point_at(length: float) -> ChunkIterate:
            coef = point.coef + length * change
            return self._evaluate(coef, point.intercept + length * shift, origin=point)

        return point_at

    def gradient(self, point: ChunkIterate) -> Floats:
        absorbed = point.hessian[:, :-1, :, -1] @ self.intercept_step(point).change
        return (point.gradient[:, :-1] - absorbed) / self.y_spread

    def hessian(
        self, point: ChunkIterate, classes: Indices, slots: Indices, capacity: int
    ) -> tuple[Panel, Floats]:
        return gram_panel(point.hessian, self.intercept_step(point), classes, slots)

    def residual_norm(self, point: ChunkIterate) -> float:
        return point.residual_norm

    def _intercept_derivatives(self, point: ChunkIterate) -> tuple[Floats, Floats]:
        return point.gradient[:, -1], point.hessian[:, -1, :, -1]

    def _evaluate(self, coef: Floats, intercept: Floats, origin: Iterate | None) -> ChunkIterate:
        spread = self.y_spread
        all_coef = coef if coef.size else np.zeros((len(intercept), len(self._mean)))
        models = [(spread * all_coef, intercept)]
        if origin:
            models.append((spread * (coef - origin.coef), intercept - origin.intercept))
        sums = self._chunks.reduce(
            _sum_chunk, _merge, self._loss, self._mean, self._factors, models, spread
        )
        assert sums is not None
        self.magnitude = sums.magnitude / sums.weight / spread / spread
        return ChunkIterate(
            coef,
            intercept,
            loss=sums.loss / sums.weight / spread / spread,
            predictor_change=sums.predictor_change if origin else np.inf,
            gradient=sums.gradient / sums.weight,
            hessian=sums.hessian / sums.weight,
            residual_norm=(sums.squared_residuals / sums.weight) ** 0.5,
        )


def _sum_chunk(
    chunk: tuple[Data, Floats, Floats | float | None],
    loss: Loss,
    mean: Floats,
    factors: Floats,
    models: Sequence[tuple[Floats, Floats]],
    y_spread: float,
) -> ChunkSums | None:
    """Evaluate the first of the models. The last of them is the step that led there."""
    X, y, weights = chunk
    if not len(y) or not (weights is None or np.any(weights)):
        return None
    data = read_dataset(X, y, weights)
    storage = data.storage
    sample = data.sample
    row_loss = loss.on(data)
    n_outputs = len(row_loss.y)
    mean = mean / data.x_unit
    factors = factors * data.x_unit
    coefs, intercepts = map(np.concatenate, zip(*models, strict=True))
    predictors = storage.project(sample, np.arange(len(mean)), mean, factors, coefs) / sample.roots
    predictors += intercepts[:, None]
    value, residuals, curvatures = row_loss.at(predictors[:n_outputs])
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
