"""Paths scan a 16-bit copy of a dense X, yet are certified on the true columns."""

import numpy as np
import pytest
from fastreg._design.storage.fixed_point import FixedPointMatrix
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Centred, correlated

import fastreg as fr
from fastreg._design import coarse
from fastreg._native import cost
from fastreg._native.threads import own_threads
from fastreg._solver.counters import counting

pytestmark = pytest.mark.filterwarnings("ignore:The best alpha", "ignore:This fit nearly")
each = pytest.mark.parametrize


@pytest.fixture(autouse=True)
def small_arrays_count_as_large(monkeypatch):
    monkeypatch.setattr(cost, "FEWEST_COARSE", 0)
    monkeypatch.setattr(cost, "SMALL_SWEEP", 0)


def problem(kind, n=61, p=701, tasks=0):
    X, y = correlated(n, p, 0.6, tasks)
    rng = np.random.default_rng(1)
    if kind == "units":
        X = (X + 50) * 10.0 ** rng.uniform(-2, 2, p)
    if kind == "outliers":
        X[rng.integers(n, size=30), rng.integers(p, size=30)] = 1e6
    if kind == "twins":
        X[:, 1::2] = X[:, :-1:2]
    if kind == "rare":
        X = 1.0 * (X > 1.8)
    return X, y


def coarse_scans(function, *args, **options):
    with counting() as counts:
        function(*args, **options)
    return counts["coarse scans"]


GROUPS = np.arange(701) // 3
KINDS = ["plain", "units", "outliers", "twins", "rare"]


@each("kind", KINDS)
@each("order", "CF")
@each("dtype", [np.float32, np.float64])
@each("n_rows", [7, 1100])
def test_errors_are_bounded_and_small(kind, order, dtype, n_rows):
    X = np.array(problem(kind, n_rows, 203)[0], dtype, order=order)
    shift = X.mean(axis=0, dtype=float)
    factors = 1 / np.maximum(X.std(axis=0, dtype=float), 1e-9)
    Z = (X - shift) * factors
    vectors = np.vstack([np.random.default_rng(0).normal(size=(4, n_rows)), np.sign(Z[:, 0])])
    products, errors = FixedPointMatrix(X, shift, factors).scan(vectors)
    assert (np.abs(products - vectors @ Z).max(axis=1) <= errors).all()
    assert (errors <= 5e-5 * np.abs(Z).max() * np.abs(vectors).sum(axis=1) + 1e-20).all()


@each("kind", KINDS)
@each("order", "CF")
@each("tasks", [0, 3])
@each("l1_ratio", [0.5, 1.0])
def test_every_solution_of_a_path_is_optimal(kind, order, tasks, l1_ratio):
    X, y = problem(kind, tasks=tasks)
    eps = 1e-7 if kind == "outliers" else 0.02
    with counting() as counts:
        alphas, coefs, _ = fr.enet_path(
            np.array(X, order=order), y, l1_ratio=l1_ratio, alphas=20, eps=eps, tol=1e-9
        )
    assert counts["coarse scans"]
    data = Centred.of(X, y, intercept=False)
    assert max(data.gap(coefs[..., i], alphas[i], l1_ratio) for i in range(20)) < 1e-8


@each("kind", KINDS)
@each("is_weighted", [False, True])
@each(
    "model",
    [
        fr.ElasticNetCV(alphas=12, eps=0.05, cv=3, tol=1e-9, standardize=True),
        fr.ElasticNetCV(alphas=12, eps=0.05, cv=3, tol=1e-9, positive=True),
        fr.GroupLassoCV(alphas=12, eps=0.05, cv=3, tol=1e-9, groups=GROUPS, standardize=True),
    ],
    ids=["standardized", "positive", "groups"],
)
def test_searches_are_those_of_exact_scans(kind, is_weighted, model, monkeypatch):
    X, y = problem(kind)
    weights = np.random.default_rng(2).uniform(0.01, 3, len(y)) if is_weighted else None
    assert coarse_scans(model.fit, X, y, weights)
    errors = model.mse_path_
    monkeypatch.setattr(cost, "MOST_COARSE", X.size - 1)
    assert not coarse_scans(model.fit, X, y, weights)
    assert_allclose(errors, model.mse_path_, rtol=1e-4)


def test_a_violator_under_the_rounding_is_found():
    """Many columns fall just short of the best, by less than a coarse scan can tell."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=50)
    X = rng.normal(size=(50, 3000))
    X += np.outer(y, 1 - 1e-6 * rng.random(3000) - y @ X / (y @ y))
    alphas = np.abs(y @ X).max() / 50 * (1 - np.geomspace(1e-8, 1e-6, 10))
    with counting() as counts:
        _, coefs, _ = fr.lasso_path(X, y, alphas=alphas, tol=1e-12)
    assert 0 < counts["coarse scans"] < counts["scans"]
    gradients = np.abs((y[:, None] - X @ coefs).T @ X).max(axis=1) / 50
    assert (gradients <= alphas * (1 + 1e-11)).all()


def test_only_paths_on_rows_with_weight_repay_the_copy(monkeypatch):
    X, y = problem("plain")
    assert coarse_scans(fr.lasso_path, X, y, alphas=8, eps=0.05)
    assert not coarse_scans(fr.lasso_path, X, y, alphas=7, eps=0.05)
    assert not coarse_scans(fr.lasso_path, X[:, : coarse.FEWEST_COLUMNS - 1], y, eps=0.05)
    assert not coarse_scans(fr.LassoCV(eps=0.05).fit, X, y, np.arange(len(y)))
    monkeypatch.setattr(coarse, "MOST_ROWS", len(y) - 1)
    assert not coarse_scans(fr.lasso_path, X, y, eps=0.05)


@each("order", "CF")
def test_threads_do_not_change_the_bits(order):
    X, y = problem("plain", 200, 3001)
    X = np.array(X, order=order)
    paths = []
    for n_jobs in (1, 3):
        with own_threads(n_jobs):
            paths.append(fr.lasso_path(X, y, alphas=10, eps=0.2)[1])
    assert_array_equal(*paths)
