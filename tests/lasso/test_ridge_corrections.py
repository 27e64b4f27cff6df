"""Several tasks or groups that nearly interpolate are sped up by steps on a reweighted ridge."""

import numpy as np
import pytest
from oracles import Centred, correlated
from scipy import sparse

import fastreg as fr
from fastreg._native import cost
from fastreg._solver.counters import counting

pytestmark = pytest.mark.filterwarnings("ignore:This fit nearly")
each = pytest.mark.parametrize


def markers(n, p):
    X, Y = correlated(n, p, 0.8, tasks=4)
    return 1.0 * (X > 0.3), Y + 3 * np.random.default_rng(1).normal(size=Y.shape)


@each("form", [np.asarray, sparse.csc_array])
@each("l1_ratio", [0.5, 1.0])
def test_a_deep_path_is_optimal(form, l1_ratio):
    X, Y = markers(200, 700)
    with counting() as counts:
        alphas, coefs, _ = fr.enet_path(form(X), Y, l1_ratio=l1_ratio, alphas=15, eps=1e-3)
    assert counts["ridge corrections"]
    data = Centred.of(X, Y, intercept=False)
    assert max(data.gap(coefs[..., i], alphas[i], l1_ratio) for i in (9, 12, 14)) <= 1e-4


def test_corrections_save_work(monkeypatch):
    X, Y = markers(200, 700)

    def work():
        with counting() as counts:
            fr.enet_path(X, Y, alphas=15, eps=1e-3)
        return counts["work"], counts["ridge corrections"]

    with_corrections, count = work()
    assert count
    monkeypatch.setattr(cost, "LARGEST_DENSE_STEP", 0)
    without, count = work()
    assert not count
    assert with_corrections < without / 1.5
