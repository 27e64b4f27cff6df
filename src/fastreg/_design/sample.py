"""A choice of rows, with their weights."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastreg._design.sampling import systematic_sample
from fastreg._types import Floats, Indices

# The mean of this many rows is within a spread or so of the true one, which will do for a shift.
PILOT_ROWS = 8


class Sample:
    """Some rows of the data, in order, with positive weights that sum to one."""

    def __init__(self, n_rows: int, rows: Indices, weights: Floats | None = None) -> None:
        self.n_rows = n_rows  # This counts the rows of the whole data.
        self.rows = rows
        self.is_uniform = weights is None
        if weights is None:
            self.total_weight = float(len(rows))
            self.weights: Floats = np.full(len(rows), 1 / len(rows))
        else:
            self.total_weight = float(weights.sum())
            self.weights = weights / self.total_weight

    @classmethod
    def from_weights(cls, weights: Floats) -> "Sample":
        rows = np.flatnonzero(weights)
        return cls(len(weights), rows, weights[rows])

    @property
    def effective_rows(self) -> float:
        """The number of equally weighted rows that have as precise a mean.

        It is sum(w)^2 / sum(w^2). See Kish (1965).
        """
        if self.is_uniform:
            return len(self.rows)
        relative = self.weights / self.weights.max()  # so that equal weights count exactly
        return float(relative.sum() ** 2 / (relative**2).sum())

    @cached_property
    def roots(self) -> Floats:
        return np.sqrt(self.weights)

    @cached_property
    def pilot(self) -> Indices:
        """A few rows, spread evenly by weight, from which to estimate a mean."""
        if self.is_uniform:
            step = -(-len(self.rows) // PILOT_ROWS)
            return self.rows[step // 2 :: step].copy()
        positions, repeats = systematic_sample(self.weights, 1.0, PILOT_ROWS)
        return self.rows[positions.repeat(repeats)]

    def spread(self, values: NDArray) -> Floats:
        """Lay the last axis out over all rows of the data, with zeros between."""
        if len(self.rows) == self.n_rows:
            return values
        full = np.zeros((*values.shape[:-1], self.n_rows))
        full[..., self.rows] = values
        return full
