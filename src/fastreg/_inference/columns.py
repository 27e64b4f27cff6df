"""The columns [(X - mean) * factors, 1], on which inference is free of the user's units."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastreg._design.centred import CentredRows
from fastreg._design.dataset import Dataset
from fastreg._design.moments import MomentSummary
from fastreg._design.scaling import Scaling
from fastreg._design.storage import in_place
from fastreg._design.storage.storage import Squarer
from fastreg._solver.proximal_newton.hessians import weighted_gram
from fastreg._types import Floats


class Scales(NamedTuple):
    """Weighted statistics of all the rows, in the user's units."""

    mean: Floats  # It is zero where the columns are not centred.
    factors: Floats  # They are zero where nothing is left of a column.
    deviations: Floats
    y_mean: Floats
    y_spread: float  # The root mean square of y about that mean.
    total_weight: float

    @classmethod
    def of_moments(cls, moments: MomentSummary, centred: bool) -> "Scales":
        p = moments.n_features
        variances = moments.covariance.diagonal()
        x = Scaling(moments.unit[:p], moments.mean[:p], variances[:p], centred)
        y = Scaling(moments.unit[p:], moments.mean[p:], variances[p:], centred)
        spread = np.linalg.norm(y.scale[y.factors > 0]) * y.unit[0]
        return cls._of(x, y.mean * y.unit, spread, moments.weight)

    @classmethod
    def of_rows(cls, rows: CentredRows) -> "Scales":
        unit = rows.data.y_unit
        spread = np.sqrt(rows.y_squares.sum()) * unit
        return cls._of(rows.x, rows.y_mean * unit, spread, rows.sample.total_weight)

    @classmethod
    def _of(cls, x: Scaling, y_mean: Floats, y_spread: float, total_weight: float) -> "Scales":
        in_units = x.mean * x.unit, x.factors / x.unit, x.deviation * x.unit
        return cls(*in_units, y_mean, float(y_spread), total_weight)

    def to_columns(self, coef: Floats, intercept: Floats) -> Floats:
        """Return the coefficients of these columns that predict as the user's do."""
        scaled = coef / np.where(self.factors > 0, self.factors, np.inf)
        return np.column_stack([scaled, intercept + coef @ self.mean])

    def intercepts(self, coefs: Floats) -> Floats:
        """Return the user's intercept, for each row of coefficients of these columns."""
        return coefs[:, -1] - coefs[:, :-1] @ (self.mean * self.factors)


class ScaledColumns:
    """Products with the columns of some rows. Each sum is a mean under the rows' weights."""

    def __init__(self, data: Dataset, scales: Scales) -> None:
        self.storage = data.storage
        self.sample = data.sample
        self._mean = scales.mean / data.x_unit
        self._factors = scales.factors * data.x_unit
        self._shift = self.storage.shift(self.sample)
        self._offsets = (self._shift - self._mean) * self._factors

    def times(self, coefs: Floats) -> Floats:
        """Return the predictors of each row of coefficients."""
        spreads = 1 / np.where(self._factors > 0, self._factors, np.inf)
        multiply = in_place.multiplier(self.storage, self.sample, self._shift, spreads)
        constants = coefs[:, :-1] @ self._offsets + coefs[:, -1]
        return np.add(multiply(coefs[:, :-1] * self._factors), constants[:, None], order="C")

    def correlate(self, vectors: Floats) -> Floats:
        """Return the mean product of each vector with each column."""
        weighted = vectors * self.sample.weights
        totals = weighted.sum(axis=1, keepdims=True)
        products = self.storage.scan(self.sample.spread(weighted), self._shift)
        return np.hstack([products * self._factors + totals * self._offsets, totals])

    def gram(self, weights: Floats) -> Floats:
        """Return the mean cross-products under these further weights, which may be negative."""
        products = weighted_gram(self._square, self._mean, self._factors, weights.clip(0))
        if weights.min() < 0:
            products -= weighted_gram(self._square, self._mean, self._factors, (-weights).clip(0))
        return products

    def block(self, at: slice, factors: Floats) -> Floats:
        """Return these rows as a dense array, each times its factor."""
        out = np.empty((len(factors), len(self._mean) + 1), order=self.storage.order)
        self.storage.centred_rows(self.sample.rows[at], factors, self._mean, out[:, :-1])
        out[:, :-1] *= self._factors
        out[:, -1] = factors
        return out

    @cached_property
    def _square(self) -> Squarer:
        return self.storage.weighted_squarer(self.sample, self._shift)[0]
