"""An alpha that is tiny beside the gradients, on wide data."""

import numpy as np
import pytest
from likelihoods import assert_optimal

import fastreg
from fastreg._solver.counters import counting


def work_of_fit(size, l1_ratio):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 1500))
    y = rng.poisson(size * np.exp(X[:, :5].sum(axis=1) / 2))
    with counting() as counts:
        model = fastreg.PoissonRegressor(alpha=0.01, l1_ratio=l1_ratio).fit(X, y)
    assert_optimal(model, X, y, kkt=1e-3 / size)  # well below the L1 terms
    return counts["newton_work"]


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("size", [1e6, 1e8, 1e10])
def test_large_counts_cost_little_more_than_small_ones(size, l1_ratio):
    assert work_of_fit(size, l1_ratio) < 10 * work_of_fit(1e3, l1_ratio)
