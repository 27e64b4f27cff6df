"""Finds the unpenalised features that are copies or sums of others."""

import numpy as np
from scipy import linalg

from fastreg._data.source import Source
from fastreg._design.design import Design, RowDesign, scan
from fastreg._design.precision import Precision
from fastreg._linalg.chance import Regression, RowCount
from fastreg._linalg.conditioning import is_nearly_singular
from fastreg._linalg.rank_revealing import ARITHMETIC_NOISE, null_vectors
from fastreg._native import cost
from fastreg._path.objective import Objective
from fastreg._types import Flags, Floats, Indices


def find_aliases(design: Design, source: Source, objective: Objective, alpha: float) -> Indices:
    """Find the unpenalised features that are combinations of other such features, up to rounding.

    A feature is not listed if what is left of it explains more of y than chance would.
    """
    x = design.x
    features = objective.free_columns(alpha)
    features = features[x.factors[features] > 0]
    most = min(design.n_samples - 1, cost.LARGEST_ORTHOGONAL_STEP)
    columns = design.columns(features) if 1 < len(features) <= most else None
    if columns is None or not is_nearly_singular(columns @ columns.T):
        return features[:0]
    precision = source.rows.precision() if source.rows else source.moments(True).precision
    precision = precision or Precision.unknown(len(x.factors))
    may_depend, errors = precision.rounding(np.hypot(x.mean, x.scale), x.scale)
    if not errors[features].any():
        return features[:0]
    columns = columns[may_depend[features]]
    features = features[may_depend[features]]
    noise = (errors / x.scale + ARITHMETIC_NOISE)[features]
    null = null_vectors(columns.T / noise) / noise
    if not len(null):
        return features[:0]
    pivots = linalg.qr(null, pivoting=True)[2][: len(null)]
    # Each mix is one alias less the other features that span it, so that it is judged on its own.
    mixes = np.linalg.solve(null[:, pivots], null)
    remainders = (mixes / np.linalg.norm(mixes, axis=1)[:, None]) @ columns
    aliases = features[pivots]
    others = np.setdiff1d(np.flatnonzero(x.factors), aliases)
    regression = _regression(design, source, objective.model.fit_intercept)
    return aliases[~_explain_y(remainders, others, regression)]


def _explain_y(remainders: Floats, others: Indices, regression: Regression) -> Flags:
    """Whether what each alias adds to the other features explains more of y than chance would."""
    norms = np.linalg.norm(remainders, axis=1)
    is_inexact = norms > ARITHMETIC_NOISE
    is_signal = np.zeros(len(norms), bool)
    if is_inexact.any():
        suspects = remainders[is_inexact] / norms[is_inexact, None]
        is_signal[is_inexact] = regression.signal_among(suspects, others)
    return is_signal


def _regression(design: Design, source: Source, centred: bool) -> Regression:
    def columns(features: Indices) -> Floats:
        found = design.columns(features)
        assert found is not None
        return found

    def correlate(vectors: Floats) -> Floats:
        if isinstance(design, RowDesign):
            return scan([design], [vectors])[0]
        return vectors @ columns(np.arange(len(design.x.factors), dtype=np.intp)).T

    weighted = source.rows.sample if source.rows else source.moments()
    count = RowCount(design.n_samples, weighted.effective_rows, centred)
    return Regression(design.target, columns, correlate, count)
