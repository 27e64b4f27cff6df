"""Finds the columns that are constant within each group of rows, as within each stratum."""

import numpy as np

from fastreg._design.centred import CentredRows
from fastreg._design.dataset import Dataset
from fastreg._types import Flags, Indices

N_PROBES = 4
# A column's product with a probe is only rounding if it is below this share of their norms'.
ROUNDING = 1e-14


def flat_within_groups(data: Dataset, groups: Indices) -> Flags:
    """Such a column is orthogonal to any random vector that sums to zero within each group."""
    rows = CentredRows(data, centred=True)
    sample = data.sample
    places = np.unique(groups[sample.rows], return_inverse=True)[1]
    totals = np.bincount(places, sample.weights)
    probes = np.random.default_rng(0).standard_normal((N_PROBES, len(places)))
    for probe in probes:
        probe -= (np.bincount(places, probe * sample.weights) / totals)[places]
    products = data.storage.scan(sample.spread(probes * sample.weights), rows.shift)
    return rows.is_flat | (np.abs(products).max(axis=0) <= ROUNDING * rows.x.deviation)
