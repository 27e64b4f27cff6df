"""Finds the exact dependences among full sets of dummies, on which conjugate gradients are slow."""

import numpy as np
from scipy import sparse

from fastreg._types import Floats

# A run is tried on this many rows, and those that pass are then checked on all the rows together.
PROBED_ROWS = 50
ROUNDING = 1e-12  # A sum of columns that is this close to one counts as exact.
# Each run takes a dense vector, so no more than this many are sought.
MOST_RUNS = 200


def dummy_dependences(matrix: sparse.csr_array) -> Floats:
    """Return rows v with A v = 0, from runs of columns that each add up to a column of ones."""
    n_rows, width = matrix.shape
    counts = np.bincount(matrix.indices, minlength=width)
    sums = np.bincount(matrix.indices, matrix.data, width)
    inverses = np.divide(counts, sums, out=np.zeros(width), where=sums != 0)
    totals = np.append(0, counts.cumsum())
    probe = matrix[:PROBED_ROWS]
    runs: list[Floats] = []
    start = 0
    while start < width and len(runs) < MOST_RUNS:
        stop = int(totals.searchsorted(totals[start] + n_rows))
        if stop <= width and totals[stop] == totals[start] + n_rows:
            run = np.zeros(width)
            run[start:stop] = inverses[start:stop]
            if np.abs(probe @ run - 1).max() < ROUNDING:
                runs.append(run)
                start = stop - 1
        start += 1
    if len(runs) < 2:
        return np.empty((0, width))
    vectors = np.array(runs[:-1]) - runs[-1]
    return vectors[np.abs(matrix @ vectors.T).max(axis=0) < ROUNDING]
