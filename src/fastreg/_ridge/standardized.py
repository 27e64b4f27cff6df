"""`standardize` and `penalty_factor` for ridge, with no copy of X: only a source's units change.

A factor f on a squared coefficient is the plain penalty on a column that is divided by sqrt(f).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastreg._data.memory import RowSource
from fastreg._data.source import Source
from fastreg._design.centred import CentredRows
from fastreg._design.dataset import Dataset
from fastreg._design.flat import flat_in_moments
from fastreg._design.linear_fit import LinearFit
from fastreg._design.moments import MomentSummary
from fastreg._types import Flags, Floats

# A column with no penalty is scaled to this spread, at which any penalty on it is rounding.
FREE_SPREAD = 1e14
# An excluded column is scaled to this spread, at which it changes no digit of the others' fit.
EXCLUDED_SPREAD = 1e-30


class ColumnScaling(NamedTuple):
    standardize: bool = False
    factors: Floats | None = None  # Infinity excludes a column.

    def apply(self, source: Source) -> tuple[Source, Floats | None]:
        """Return the scaled source, and what each column was divided by, if by anything."""
        if not self.standardize and self.factors is None:
            return source, None
        deviations, is_flat = deviations_of(source)
        scale = self.scale(deviations)
        if isinstance(source, RowSource):
            data = replace(divided(source.data, scale), is_flat=is_flat)
            return RowSource(data, source.given), scale
        return _Divided(source, scale, is_flat), scale

    def scale(self, deviations: Floats) -> Floats:
        """Return what each column is divided by. Standardising leaves a constant as it is."""
        spreads = np.where(deviations > 0, deviations, 1.0)
        scale = spreads if self.standardize else np.ones(len(spreads))
        if self.factors is None:
            return scale
        return np.select(
            [self.factors == 0, self.factors == np.inf],
            [spreads / FREE_SPREAD, spreads / EXCLUDED_SPREAD],
            scale * np.sqrt(self.factors),
        )

    def of_penalised(self, values: Floats) -> Floats:
        """Return these values, with zero for each column that is free or excluded."""
        if self.factors is None:
            return values
        return np.where((self.factors > 0) & (self.factors < np.inf), values, 0.0)

    def without_excluded(self, fit: LinearFit) -> LinearFit:
        if self.factors is None:
            return fit
        return replace(fit, coef=np.where(self.factors == np.inf, 0.0, fit.coef))


def deviations_of(source: Source) -> tuple[Floats, Flags]:
    """Return the columns' standard deviations, and which columns count as constant."""
    if isinstance(source, RowSource):
        rows = CentredRows(source.data, True)
        return rows.x.deviation * source.data.x_unit, rows.is_flat
    moments = source.moments(with_factor=not source.rows)
    p = source.schema.n_features
    is_flat = flat_in_moments(moments)
    deviations = np.sqrt(moments.covariance.diagonal()[:p].clip(0)) * moments.unit[:p]
    return np.where(is_flat, 0.0, deviations), is_flat


def divided(data: Dataset, scale: Floats) -> Dataset:
    return replace(data, x_unit=data.x_unit / scale)


class _Divided(Source):
    def __init__(self, source: Source, scale: Floats, is_flat: Flags) -> None:
        self._source = source
        self._scale = scale
        self._is_flat = is_flat
        self.schema = source.schema

    @property
    def rows(self) -> Dataset | None:
        data = self._source.rows
        if data is None:
            return None
        return replace(divided(data, self._scale), is_flat=self._is_flat)

    def moments(self, with_factor: bool = False) -> MomentSummary:
        moments = self._source.moments(with_factor)
        scale = np.append(self._scale, np.ones(self.schema.n_targets))
        return replace(moments, unit=moments.unit / scale, is_flat=self._is_flat)
