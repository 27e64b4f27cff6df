"""Large working sets are held in float32, yet certified on the true columns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Centred, correlated
from searches import OPTIONS, options_for, violation

from fastreg import ElasticNet, Lasso, LassoCV, lasso_path
from fastreg._native import cost
from fastreg._native.threads import own_threads
from fastreg._solver import path_solver
from fastreg._solver.counters import counting

each = pytest.mark.parametrize
FORMS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "int16": lambda X: X.astype(np.int16),
}


@pytest.fixture(autouse=True)
def small_panels_count_as_large(monkeypatch):
    monkeypatch.setattr(cost, "FEWEST_ROUNDED", 0)
    monkeypatch.setattr(cost, "SMALL_SWEEP", 0)
    monkeypatch.setattr(cost, "LARGEST_EXPANDED", 0)
    monkeypatch.setattr(path_solver, "_polish_work", lambda *_: 1.0)


def problem(n=101, p=400):
    X, y = correlated(n, p, 0.7)
    return np.round(100 * X + 500), y


def is_rounded(model, *data):
    with counting() as counts:
        model.fit(*data)
    return counts["rounded panels"] > 0


def assert_certified(model, data):
    gap = data.gap(model.coef_, model.alpha, model.l1_ratio)
    assert gap <= model.dual_gap_ / data.scale <= model.tol


@each("form", FORMS)
@each("l1_ratio", [1.0, 0.3])
@each("is_weighted", [False, True])
def test_the_gap_covers_the_rounding(form, l1_ratio, is_weighted):
    X, y = problem()
    weights = np.arange(len(y)) % 3.0 if is_weighted else None
    data = Centred.of(X, y, weights)
    model = ElasticNet(data.alpha_max() / 50, l1_ratio=l1_ratio)
    assert is_rounded(model, FORMS[form](X), y, weights)
    assert_certified(model, data)


@each("option", OPTIONS)
def test_every_option_is_solved(option):
    X, y = problem()
    X /= 100
    model = ElasticNet(0.02, l1_ratio=0.9, **options_for(X.shape[1])[option]).fit(X, y)
    assert violation(model, model.coef_, X, y, None, 0.02, 0.9) < 1e-4


@each(("tol", "expected"), [(1e-4, True), (1e-8, False)])
def test_a_tight_tol_keeps_float64(tol, expected):
    X, y = problem()
    data = Centred.of(X, y)
    model = Lasso(data.alpha_max() / 50, tol=tol)
    assert is_rounded(model, X, y) == expected
    assert data.gap(model.coef_, model.alpha) <= tol


@each(("fewest", "expected"), [(1000, True), (101 * 400, False)])
def test_a_small_panel_keeps_float64(fewest, expected, monkeypatch):
    monkeypatch.setattr(cost, "FEWEST_ROUNDED", fewest)
    X, y = problem()
    assert is_rounded(Lasso(Centred.of(X, y).alpha_max() / 50), X, y) == expected


def test_a_difference_that_float32_would_lose_is_found():
    X, y = problem()
    rng = np.random.default_rng(0)
    start, duration = 1e10 * rng.standard_normal(len(y)), 300 * rng.standard_normal(len(y))
    X[:, :2] = np.c_[start, start + duration]
    y = y + duration / 30
    model = Lasso(20.0)
    assert not is_rounded(model, X, y)
    assert model.coef_[1] > 0.02
    assert_allclose(model.coef_[:2], Lasso(20.0, tol=1e-10).fit(X, y).coef_[:2], rtol=1e-3)


def test_a_path_goes_on_in_float64_once_the_rounding_matters():
    X, y = problem()
    X, y = X - X.mean(axis=0), y - y.mean()
    data = Centred.of(X, y)
    for eps, expected in (1e-2, 1), (1e-7, 0):
        with counting() as counts:
            alphas, coefs, _ = lasso_path(X, y, eps=eps, alphas=30)
        assert counts["rounded panels"] == expected
        assert max(map(data.gap, coefs.T, alphas)) <= 1e-4


def test_a_search_has_the_errors_of_one_in_float64():
    X, y = problem()
    model = LassoCV(eps=1e-2)
    assert is_rounded(model, X, y)
    assert_allclose(model.mse_path_, LassoCV(eps=1e-2, tol=1e-10).fit(X, y).mse_path_, rtol=2e-3)


@each("n_rows", [2500, 4111])
@each("tol", [1e-4, 1e-8])
def test_long_columns_are_swept_by_stretches_on_any_number_of_threads(n_rows, tol, monkeypatch):
    monkeypatch.setattr(cost, "CACHE_VALUES", 0)
    monkeypatch.setattr(cost, "LARGEST_GRAM", 0)
    X, y = correlated(n_rows, n_rows + 1, 0.5)
    y = y + X[:, 100:200].sum(axis=1) / 4
    fits = []
    for n_threads in 1, 3:
        with own_threads(n_threads):
            fits.append(Lasso(0.1, tol=tol).fit(X, y))
    assert_array_equal(fits[0].coef_, fits[1].coef_)
    gradient = X.T @ (y - fits[0].predict(X)) / n_rows
    is_active = fits[0].coef_ != 0
    assert is_active.sum() > 50
    assert_allclose(gradient[is_active], 0.1 * np.sign(fits[0].coef_[is_active]), atol=10 * tol)
    assert np.abs(gradient).max() <= 0.1 + 10 * tol
