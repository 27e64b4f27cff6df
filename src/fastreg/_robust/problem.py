"""A robust regression in the solvers' units, and the way back to the user's.

There, columns have a spread of about one, y has a typical size of about one, and weights have a
mean of one. Scales are powers of two and shifts are short, so that round numbers stay exact.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastreg._design.centred import CentredRows
from fastreg._design.dataset import Dataset
from fastreg._design.linear_fit import LinearFit
from fastreg._design.storage.lazy import require_expandable
from fastreg._types import Floats, Indices, Matrix

# Sparse columns that are fuller than this on average are quicker as dense ones.
DENSE_FILL = 0.15
# A dense copy with fewer values than this is always quicker.
SMALL_MATRIX = 20_000
# A mean this many spreads from zero would cancel in the cross-products.
FAR_MEAN = 8
# The centre and the size of y are taken from about this many rows.
PROBED_ROWS = 2000


class RobustFit(NamedTuple):
    fit: LinearFit
    deviations: Floats  # The standard deviations of the columns.
    n_iter: int
    is_converged: bool


class ScaledColumns(NamedTuple):
    """The matrix that a solver sees: some features, and then ones if there is an intercept."""

    matrix: Matrix
    features: Indices
    shift: Floats  # What is taken off each column of X, before it is scaled.


class RobustProblem:
    """Coefficients are those of some `ScaledColumns`, so any intercept comes last."""

    def __init__(
        self, data: Dataset, fit_intercept: bool, standardize: bool, factors: Floats
    ) -> None:
        """`factors` multiply the penalty of each column. Infinity excludes it."""
        self.data = data
        self.fit_intercept = fit_intercept
        self._rows = rows = CentredRows(data, fit_intercept)
        self.weights = data.sample.weights * len(data.sample.rows)
        self.is_eligible = (rows.x.factors > 0) & (factors < np.inf)
        self.factors = np.where(self.is_eligible, factors, 1.0)
        units = _power_of_two(rows.x.scale)
        self._scales = np.where(rows.x.factors > 0, 1 / units, 0.0)
        self._centres = np.round(rows.x.mean / units * 16) / 16 * units
        # These take a coefficient to the one that the penalty sees, but for the unit of y.
        self.penalty_units = self._scales / data.x_unit
        if standardize:
            deviations = rows.x.deviation
            self.penalty_units *= np.where(deviations > 0, deviations * data.x_unit, 1.0)

        y = data.targets[data.sample.rows, 0]
        probe = y[:: 1 + len(y) // PROBED_ROWS]
        self._y_centre = _middle(probe) if fit_intercept else 0.0
        y = y - self._y_centre
        size = _middle(np.abs(probe - self._y_centre)) or _size_of_non_zeros(y)
        self._y_size = float(_power_of_two(np.asarray(size)))
        self.y = y / self._y_size
        self.y_unit = self._y_size * data.y_unit

    def columns(self, features: Indices) -> ScaledColumns:
        """Return a scaled copy of these increasing columns, and of ones for any intercept."""
        storage = self.data.storage
        rows = self.data.sample.rows
        width = len(features) + int(self.fit_intercept)
        if storage.is_sparse and len(rows) * width > SMALL_MATRIX:
            fill = storage.fill()
            if len(features) and fill[features].mean() < DENSE_FILL:
                return self._sparse_columns(features)
        if self.data.schema.is_lazy:
            require_expandable(len(rows), width, "Use fewer columns, or a stronger L1 penalty.")
        out = np.empty((len(rows), width), order=storage.order)
        values = out[:, : len(features)]
        if len(features) == storage.shape[1]:
            storage.centred_rows(rows, np.ones(len(rows)), self._centres, values)
        elif len(features):
            np.subtract(storage.gather(rows, features).T, self._centres[features], out=values)
        values *= self._scales[features]
        out[:, len(features) :] = 1.0
        return ScaledColumns(out, features, self._centres)

    def no_columns(self) -> ScaledColumns:
        """Return the columns of a model that has no features."""
        ones = np.ones((len(self.y), 1 if self.fit_intercept else 0))
        return ScaledColumns(ones, np.empty(0, np.intp), self._centres)

    def correlations(self, vector: Floats) -> Floats:
        """Return each scaled column's product with a vector, whose sum is zero if X is centred."""
        spread = self.data.sample.spread(vector[None])
        return self.data.storage.scan(spread, self._rows.shift)[0] * self._scales

    def from_user(self, columns: ScaledColumns, coef: Floats, intercept: float) -> Floats:
        """Return a model of the user's as coefficients of these columns."""
        features = columns.features
        stored = coef[features] * self.data.x_unit[features] / self.y_unit
        scaled = stored / self._scales[features]
        if not self.fit_intercept:
            return scaled
        centre = (intercept / self.data.y_unit - self._y_centre) / self._y_size
        return np.append(scaled, centre + stored @ columns.shift[features])

    def result(
        self, columns: ScaledColumns, coef: Floats, n_iter: int, is_converged: bool
    ) -> RobustFit:
        """Return the user's model, for coefficients of these columns."""
        features = columns.features
        x = self._rows.x
        unit = self.data.x_unit
        slopes = np.zeros((1, len(unit)))
        slopes[0, features] = coef[: len(features)] * self._scales[features] / unit[features]
        centre = self._y_centre * self.data.y_unit + coef[len(features) :].sum() * self.y_unit
        fit = LinearFit(
            slopes * self.y_unit,
            x_mean=columns.shift * unit,
            y_mean=np.array([centre]),
            x_spread=x.scale * unit,
            y_spread=self.y_unit,
        )
        return RobustFit(fit, x.deviation * unit, n_iter, is_converged)

    def _sparse_columns(self, features: Indices) -> ScaledColumns:
        """Return sparse columns. Only those with a far mean, which are nearly full, are centred."""
        shift = np.where(abs(self._centres * self._scales) > FAR_MEAN, self._centres, 0.0)
        rows = self.data.sample.rows
        matrix = sparse.csr_array(self.data.storage.as_array(), dtype=float)
        if len(features) < matrix.shape[1]:
            matrix = matrix[:, features]
        if len(rows) < matrix.shape[0]:
            matrix = matrix[rows]
        ones = sparse.csr_array(np.ones((len(rows), 1)))
        if shift[features].any():
            matrix = matrix - ones @ sparse.csr_array(shift[None, features])
        values = matrix.data * self._scales[features][matrix.indices]
        matrix = sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
        if self.fit_intercept:
            matrix = sparse.hstack([matrix, ones], format="csr")
        return ScaledColumns(matrix.sorted_indices(), features, shift)


def _power_of_two(sizes: Floats) -> Floats:
    """Return the power of two that is next above each size, or one for a size of zero."""
    return np.ldexp(1.0, np.frexp(sizes)[1])


def _size_of_non_zeros(values: Floats) -> float:
    sizes = np.abs(values[values != 0])
    return _middle(sizes) if len(sizes) else 0.0


def _middle(values: Floats) -> float:
    """Return a median. NumPy's own has checks that would show in the time of a small fit."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
