"""Finds the unpenalised features that are copies or sums of others."""

import numpy as np
from scipy import linalg

from fastreg._data.source import Source
from fastreg._design.design import Design
from fastreg._design.precision import Precision
from fastreg._linalg.conditioning import is_nearly_singular
from fastreg._linalg.rank_revealing import ARITHMETIC_NOISE, null_vectors
from fastreg._native import cost
from fastreg._path.objective import Objective
from fastreg._types import Indices


def find_aliases(design: Design, source: Source, objective: Objective, alpha: float) -> Indices:
    """Unpenalised features that other such features span, but for their rounding."""
    is_free = (alpha * np.sign(objective.factors) == 0) & (design.x.factors > 0)
    is_free &= np.isinf(objective.lower) & np.isinf(objective.upper)
    features, x = np.flatnonzero(is_free), design.x
    most = min(design.n_samples - 1, cost.LARGEST_ORTHOGONAL_STEP)
    columns = design.columns(features) if 1 < len(features) <= most else None
    if columns is None or not is_nearly_singular(columns @ columns.T):
        return features[:0]
    precision = source.rows.precision() if source.rows else source.moments(True).precision
    precision = precision or Precision.unknown(len(is_free))
    may_depend, errors = precision.rounding(np.hypot(x.mean, x.scale), x.scale)
    if not errors[features].any():
        return features[:0]
    features, columns = features[may_depend[features]], columns[may_depend[features]]
    noise = (errors / x.scale + ARITHMETIC_NOISE)[features]
    null = null_vectors(columns.T / noise) / noise
    return features[linalg.qr(null, pivoting=True)[2][: len(null)] if len(null) else slice(0)]
