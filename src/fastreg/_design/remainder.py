"""The moments of most rows, from those of all rows and of the others.

If the others have the share w of the weight, the covariance P and a mean that lies at d from that
of all, then the remainder has the mean `mean - w d / (1 - w)` and the covariance

    (C - w P - w d d' / (1 - w)) / (1 - w).

A column in which that would cancel is measured again.
"""

from dataclasses import replace

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.moment_loops import may_be_flat
from fastreg._design.moments import MomentSummary, measure
from fastreg._types import Indices

# A sum must keep this share when some rows are taken from it, so at most four bits cancel.
LEAST_KEPT = 1 / 16


def remainder(whole: MomentSummary, others: Dataset, data: Dataset) -> MomentSummary:
    """Return the moments of `data`, which with `others` makes up the whole."""
    p = whole.n_features
    kept = data.sample.total_weight / whole.weight
    if kept < LEAST_KEPT:
        return measure(data)
    part = measure(others)
    share = part.weight / whole.weight
    covariance = part.covariance
    drift = (part.origin - whole.origin) + (part.offset - whole.offset)
    covariance += np.outer(drift, drift / kept)
    covariance *= -share
    covariance += whole.covariance
    lost = np.flatnonzero(covariance.diagonal() < LEAST_KEPT * whole.covariance.diagonal())
    if len(lost) > p / 2 or (lost >= p).any():
        return measure(data)
    covariance /= kept
    moments = replace(
        whole,
        n_samples=len(data.sample.rows),
        n_effective=data.sample.effective_rows,
        weight=data.sample.total_weight,
        origin=whole.origin.copy(),
        offset=whole.offset - share / kept * drift,
        covariance=covariance,
    )
    if len(lost):
        _measure_columns(data, lost, moments)
    is_suspect = may_be_flat(moments.mean[:p], covariance.diagonal()[:p]) is not None
    return replace(moments, precision=data.precision() if is_suspect else None)


def _measure_columns(data: Dataset, features: Indices, moments: MomentSummary) -> None:
    """Measure these features on the rows, and overwrite all that the moments say of them."""
    storage = data.storage
    sample = data.sample
    shift = storage.column_sums(sample, sample.weights).shift
    columns = storage.shifted_columns(sample, features, shift).T
    moments.origin[features] = shift[features]
    moments.offset[features] = columns @ sample.roots
    columns -= np.outer(moments.offset[features], sample.roots)
    weighted = columns * sample.roots
    with_features = storage.scan(sample.spread(weighted), shift)
    with_features[:, features] = columns @ columns.T
    products = np.hstack([with_features, weighted @ data.centred_targets()[1].T])
    moments.covariance[features] = products
    moments.covariance[:, features] = products.T
