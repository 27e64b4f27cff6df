"""Solutions in the user's units, on only the features that they use."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastreg._design.linear_fit import LinearFit
from fastreg._types import Flags, Floats, Indices


class Start(NamedTuple):
    """The coefficients from which a solver starts. Those of all other features are zero."""

    features: Indices
    coef: Floats  # (n_tasks, len(features))

    @classmethod
    def of(cls, coef: Floats) -> "Start":
        features = np.flatnonzero(coef.any(axis=0))
        return cls(features, coef[:, features])

    def for_target(self, target: int) -> "Start":
        return Start(self.features, self.coef[[target]])


class Solutions(NamedTuple):
    """A solution for each of some alphas.

    Where the targets were fitted one by one, there is one alpha, and `gaps`, `n_iter` and
    `is_converged` have an entry for each target.
    """

    alphas: Floats
    features: Indices  # The columns of the user's X that some solution uses, in any order.
    fit: LinearFit  # Its coefficients have the shape (n_alphas, n_tasks, len(features)).
    deviations: Floats  # The standard deviation of each of those columns.
    gaps: Floats  # Each duality gap bounds the distance of an objective from its minimum.
    n_iter: Indices
    is_converged: Flags
    total_squares: float  # The mean square of the centred y, times the number of rows.

    def start(self, index: int) -> Start:
        return Start(self.features, self.fit.coef[index])

    def only(self, index: int) -> "Solutions":
        at = [index]
        fit = replace(self.fit, coef=self.fit.coef[at])
        if self.fit.y_mean.ndim == 2:  # Each solution has intercepts of its own.
            fit = replace(fit, y_mean=self.fit.y_mean[at])
        return self._replace(
            alphas=self.alphas[at],
            fit=fit,
            gaps=self.gaps[at],
            n_iter=self.n_iter[at],
            is_converged=self.is_converged[at],
        )

    def with_solution(self, index: int, solution: "Solutions") -> "Solutions":
        """Return these solutions, with the one at `index` replaced."""
        parts = [self.only(i) for i in range(len(self.alphas))]
        parts[index] = solution
        return Solutions.concatenate(parts)

    def dense(self, n_features: int) -> tuple[Floats, Floats]:
        """Return the coefficients of all the features, and the intercepts, in float64."""
        coefs, intercepts = self.fit.rounded(np.dtype(float))
        return scatter(coefs, self.features, n_features), intercepts

    @classmethod
    def concatenate(cls, parts: Sequence["Solutions"]) -> "Solutions":
        """Join parts that were fitted to the same rows and targets, one after another."""
        if len(parts) == 1:
            return parts[0]
        alphas = np.concatenate([part.alphas for part in parts])
        features = np.unique(np.concatenate([part.features for part in parts]))
        n_tasks = parts[0].fit.coef.shape[1]
        coef = np.zeros((len(alphas), n_tasks, len(features)))
        means, spreads, deviations = np.empty((3, len(features)))
        first = 0
        for part in parts:
            at = features.searchsorted(part.features)
            coef[first : first + len(part.alphas), :, at] = part.fit.coef
            means[at] = part.fit.x_mean
            spreads[at] = part.fit.x_spread
            deviations[at] = part.deviations
            first += len(part.alphas)
        fit = replace(parts[-1].fit, coef=coef, x_mean=means, x_spread=spreads)
        if fit.y_mean.ndim == 2:
            fit = replace(fit, y_mean=np.vstack([part.fit.y_mean for part in parts]))
        return cls(
            alphas,
            features,
            fit,
            deviations,
            gaps=np.concatenate([part.gaps for part in parts]),
            n_iter=np.concatenate([part.n_iter for part in parts]),
            is_converged=np.concatenate([part.is_converged for part in parts]),
            total_squares=parts[0].total_squares,
        )


def scatter(values: Floats, features: Indices, n_features: int) -> Floats:
    """Lay the last axis of the values out over all the columns, with zeros between."""
    if len(features) == n_features and not np.count_nonzero(features[1:] < features[:-1]):
        return values
    full = np.zeros((*values.shape[:-1], n_features), values.dtype)
    full[..., features] = values
    return full
