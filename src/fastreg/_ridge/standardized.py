"""Ridge on columns of variance one, with no copy of X: only the units of a source change."""

from dataclasses import replace

import numpy as np

from fastreg._data.memory import RowSource
from fastreg._data.source import Source
from fastreg._design.centred import CentredRows
from fastreg._design.dataset import Dataset
from fastreg._design.flat import flat_in_moments
from fastreg._design.moments import MomentSummary
from fastreg._types import Flags, Floats


def standardized(source: Source) -> tuple[Source, Floats]:
    """Return the standardised source, and what each column was divided by.

    A constant is left as it is.
    """
    if isinstance(source, RowSource):
        rows = CentredRows(source.data, True)
        deviations = rows.x.deviation * source.data.x_unit
        scale = np.where(deviations > 0, deviations, 1.0)
        data = replace(divided(source.data, scale), is_flat=rows.is_flat)
        return RowSource(data, source.given), scale
    moments = source.moments(with_factor=not source.rows)
    p = source.schema.n_features
    is_flat = flat_in_moments(moments)
    deviations = np.sqrt(moments.covariance.diagonal()[:p].clip(0)) * moments.unit[:p]
    scale = np.where((deviations > 0) & ~is_flat, deviations, 1.0)
    return _Divided(source, scale, is_flat), scale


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
