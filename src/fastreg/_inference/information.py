"""What some rows say about the coefficients, near given linear predictors.

Sums here are totals under the user's weights, so that chunks of rows can be added.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from fastreg._design.dataset import Dataset
from fastreg._inference.basis import Basis
from fastreg._inference.columns import ScaledColumns
from fastreg._inference.problem import Statistics
from fastreg._linalg import tiled
from fastreg._loss.loss import Loss
from fastreg._loss.saturated import Weights
from fastreg._native import cost
from fastreg._native.threads import blocks
from fastreg._types import Floats, Indices

BLOCK_VALUES = 2**21  # This many values of dense rows or columns are held at once.


class Information:
    """The information in independent rows. With several classes, the first has no coefficients."""

    def __init__(self, loss: Loss, data: Dataset, predictors: Floats, are_repeats: bool) -> None:
        sample = data.sample
        if data.offset is not None and not data.is_offset_subtracted:
            predictors = predictors + data.offset[sample.rows].T
        self.predictors = np.ascontiguousarray(predictors)
        self.rows = loss.on(replace(data, offset=None))
        self.at = self.rows.at(self.predictors)
        self.total_weight = sample.total_weight
        self.weights = sample.weights * sample.total_weight
        self.split_weights = Weights.of(self.weights, are_repeats)
        self.deviance = 2 * self.at.value * sample.total_weight
        self.curvatures = self.rows.expected_curvatures(self.predictors, self.at)
        self._free = range(1 if len(predictors) > 1 else 0, len(predictors))

    @staticmethod
    def correction(statistics: Statistics) -> float:
        """Return the factor that makes up for having few clusters (Cameron and Miller, 2015)."""
        count = statistics.n_clusters
        if count is None:
            return 1.0
        return count / (count - 1) * (statistics.n_rows - 1) / max(statistics.df_resid, 1)

    def pearson(self) -> float:
        residuals = self.at.residuals[0]
        standardised = residuals / np.maximum(self.curvatures[0], np.finfo(float).tiny)
        with np.errstate(over="ignore"):
            return float(self.weights @ (residuals * standardised))

    def times(self, changes: Floats) -> Floats:
        """Return what each of these changes of the one predictor takes off the residuals."""
        return self.curvatures * changes

    def scores(self, changes: Floats) -> Floats:
        """Return each row's weighted share of the gradient along each of these changes."""
        return self.rows.scores(self.at, changes) * self.weights

    def expected(self, columns: ScaledColumns, basis: Basis) -> Floats:
        """Return Fisher's information on the coefficients of the basis."""
        return self._gram(columns, basis, partial(self.rows.hessian_entries, self.curvatures))

    def observed(self, columns: ScaledColumns, basis: Basis) -> Floats | None:
        """Return the Hessian, if it differs from the expected information."""
        curvatures = self.rows.observed_curvatures(self.predictors, self.at)
        if curvatures is None:
            return None
        return self._gram(columns, basis, partial(self.rows.hessian_entries, curvatures))

    def squared_scores(self, columns: ScaledColumns, basis: Basis) -> Floats:
        """Return the sum of the outer products of the rows' scores."""
        residuals = self.at.residuals
        precisions = self.split_weights.precisions
        return self._gram(columns, basis, lambda a, b: residuals[a] * residuals[b] * precisions)

    def cluster_scores(self, columns: ScaledColumns, basis: Basis, clusters: Indices) -> Floats:
        """Return the sum of the scores in each cluster. The clusters are numbered from zero."""
        width = columns.storage.shape[1] + 1
        by_class = []
        for residuals in self.at.residuals[self._free] * self.weights:
            sums = np.zeros((clusters.max() + 1, width))
            for at in blocks(slice(0, len(clusters)), max(BLOCK_VALUES // width, 1)):
                present, places = np.unique(clusters[at], return_inverse=True)
                sums[present] += sum_by_cluster(columns.block(at, residuals[at]), places)
            by_class.append(basis.from_columns(sums))
        return np.hstack(by_class)

    def _gram(
        self, columns: ScaledColumns, basis: Basis, entries: Callable[[int, int], Floats]
    ) -> Floats:
        """Return cross-products in blocks, with these weights for each pair of classes."""
        count = len(self._free)
        out = np.empty((count, basis.size, count, basis.size))
        for a, b in combinations_with_replacement(range(count), 2):
            weights = entries(self._free[a], self._free[b])
            out[a, :, b] = out[b, :, a] = self.total_weight * basis.gram(columns, weights)
        return out.reshape(count * basis.size, count * basis.size)


class QuadraticInformation(Information):
    def expected(self, columns: ScaledColumns, basis: Basis) -> Floats:
        """Return these rows' share of the identity: the basis is orthonormal over all chunks."""
        return self.total_weight * np.eye(basis.size)


class CoupledInformation(Information):
    """The information in a partial likelihood, where each row's loss depends on the others."""

    @staticmethod
    def correction(statistics: Statistics) -> float:
        """Lin and Wei (1989) have no correction, and nor do R and statsmodels."""
        return 1.0

    def times(self, changes: Floats) -> Floats:
        multiply = self.rows.exact_hessian(self.predictors)
        assert multiply is not None
        return multiply(changes)

    def expected(self, columns: ScaledColumns, basis: Basis) -> Floats:
        parts = [columns.correlate(self.times(block)) for block in self._blocks(columns, basis)]
        products = basis.from_columns(np.vstack(parts))
        return self.total_weight * (products + products.T) / 2

    def squared_scores(self, columns: ScaledColumns, basis: Basis) -> Floats:
        require_room_for_scores(len(self.weights), basis.size)
        roots = np.sqrt(self.split_weights.repeats)
        scores = np.vstack([self.scores(block) / roots for block in self._blocks(columns, basis)])
        return tiled.square(scores.T)

    def cluster_scores(self, columns: ScaledColumns, basis: Basis, clusters: Indices) -> Floats:
        parts = self._blocks(columns, basis)
        return np.hstack([sum_by_cluster(self.scores(block).T, clusters) for block in parts])

    def _blocks(self, columns: ScaledColumns, basis: Basis) -> Iterator[Floats]:
        """Yield the vectors of the basis, a few at a time."""
        coefs = basis.to_columns(np.eye(basis.size), columns.storage.shape[1])
        for at in blocks(slice(0, basis.size), max(BLOCK_VALUES // len(self.weights), 16)):
            yield columns.times(coefs[at])


def information_type(loss: Loss) -> type[Information]:
    if loss.is_quadratic:
        return QuadraticInformation
    return CoupledInformation if loss.couples_rows else Information


def sum_by_cluster(values: Floats, clusters: Indices) -> Floats:
    """Add up the rows of each cluster. The clusters are numbered from zero."""
    members = sparse.csc_array((np.ones(len(clusters)), clusters, np.arange(len(clusters) + 1)))
    return members @ values


def require_room_for_scores(n_scores: int, n_coefs: int) -> None:
    if n_scores * n_coefs > cost.LARGEST_EXPANSION:
        raise ValueError(
            f"This cov_type needs {n_scores:,} scores for each of {n_coefs:,} coefficients, and "
            f"the limit is {cost.LARGEST_EXPANSION:,} values. Use fewer, larger clusters."
        )
