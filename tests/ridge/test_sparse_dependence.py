"""Large sparse X with nearly dependent columns, judged by a closed form on well-scaled ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold

from fastreg import LinearRegression, Ridge, RidgeCV
from fastreg._native import cost
from fastreg._ridge import forms

each = pytest.mark.parametrize
KINDS = ["times", "times and duration", "rare times", "sessions", "cubic", "quartic", "by level"]


@pytest.fixture(autouse=True)
def iterate(monkeypatch):
    """Make any sparse X large, and leave it no direct method."""
    monkeypatch.setattr(cost, "LARGEST_SPARSE_FACTOR", 0)
    monkeypatch.setattr(cost, "NARROW_SPARSE", 0)
    monkeypatch.setattr(forms, "LARGEST_FALLBACK", 0)


def beside_dummies(kind, n_rows=3000, n_levels=60):
    """X, y, the dummies, and tame columns that span the same space beside them."""
    rng = np.random.default_rng(0)
    codes = rng.permutation(n_rows) % n_levels
    start = np.round(1.7e9 + rng.uniform(0, 3e7, n_rows))
    duration = rng.integers(0, 10, n_rows).astype(float)
    year = rng.integers(1990, 2025, (n_rows, 1)).astype(float)
    decade = (year - 2007) / 10
    times, tame_times = np.c_[start, start + duration], np.c_[start / 1e7, duration]
    is_timed = rng.random((n_rows, 1)) < 0.1
    columns, tame = {
        "times": (times, tame_times),
        "times and duration": (np.c_[times, duration], tame_times),
        "rare times": (times * is_timed, tame_times * is_timed),
        "sessions": (np.c_[start[codes] + duration], np.c_[duration]),
        "cubic": (year ** [1, 2, 3], decade ** [1, 2, 3]),
        "quartic": (year ** [1, 2, 3, 4], decade ** [1, 2, 3, 4]),
        "by level": (np.c_[year[codes] ** [1, 2, 3], duration], np.c_[duration]),
    }[kind]
    dummies = sparse.csr_array((np.ones(n_rows), (np.arange(n_rows), codes)))
    y = tame[:, -1] / tame[:, -1].std() + rng.normal(size=n_levels)[codes]
    y += 0.1 * rng.normal(size=n_rows)
    return sparse.hstack([columns, dummies], format="csr"), y, dummies, tame


def least_squares_fit(y, dummies, tame, weights):
    """By the within transformation, which takes out each level's mean."""
    table = np.c_[tame, y]
    table -= dummies @ (dummies.T @ (table * weights[:, None]) / (dummies.T @ weights)[:, None])
    weighted = table * np.sqrt(weights)[:, None]
    coef = np.linalg.lstsq(weighted[:, :-1], weighted[:, -1], rcond=None)[0]
    return y - (table[:, -1] - table[:, :-1] @ coef)


@each("intercept", [True, False])
@each("weighted", [True, False])
@each("kind", KINDS)
def test_least_squares_reaches_the_minimum(kind, weighted, intercept):
    X, y, dummies, tame = beside_dummies(kind)
    weights = np.arange(len(y)) % 7 / 2 if weighted else np.ones(len(y))
    model = LinearRegression(fit_intercept=intercept).fit(X, y, weights)
    assert_allclose(model.predict(X), least_squares_fit(y, dummies, tame, weights), atol=2e-3)


@each("kind", ["times", "cubic"])
def test_many_levels_and_two_targets(kind):
    X, y, dummies, tame = beside_dummies(kind, 60_000, 25_000)
    Y = np.c_[y, y**2]
    want = [least_squares_fit(target, dummies, tame, np.ones(len(y))) for target in Y.T]
    assert_allclose(LinearRegression().fit(X, Y).predict(X).T, want, atol=1e-3)


@each("kind", KINDS)
def test_ridge_with_a_negligible_alpha_is_least_squares(kind):
    X, y, dummies, tame = beside_dummies(kind)
    model = Ridge(1e-22).fit(X, y)
    assert model.solver_ == "sparse_cg"
    assert_allclose(model.predict(X), least_squares_fit(y, dummies, tame, y**0), atol=2e-3)


@each("alpha", [1e-3, 10.0])
@each("kind", ["times", "cubic", "by level"])
def test_ridge_agrees_with_a_qr_factor(kind, alpha):
    X, y, _, _ = beside_dummies(kind)
    centred = X.toarray() - X.toarray().mean(axis=0)
    q, _ = np.linalg.qr(np.vstack([centred, np.sqrt(alpha) * np.eye(X.shape[1])]))
    want = y.mean() + q[: len(y)] @ ((y - y.mean()) @ q[: len(y)])
    assert_allclose(Ridge(alpha).fit(X, y).predict(X), want, atol=1e-3)


def test_a_duration_beside_its_times_takes_the_least_norm():
    X, y, _, _ = beside_dummies("times and duration")
    coef = LinearRegression().fit(X, y).coef_
    assert abs(coef[:3] @ [1, -1, 1]) < 1e-5
    assert abs(coef[3:].sum()) < 1e-5


def test_folds_resolve_powers_of_a_year():
    X, y, dummies, tame = beside_dummies("cubic")
    scores = []
    for train, test in KFold(3).split(y):
        weights = np.bincount(train, minlength=len(y)).astype(float)
        errors = (y - least_squares_fit(y, dummies, tame, weights))[test]
        scores.append(1 - np.mean(errors**2) / y[test].var())
    model = RidgeCV([1e-16, 1.0], cv=3).fit(X, y)
    assert model.best_score_ == pytest.approx(np.mean(scores), abs=1e-6)


def badly_conditioned():
    """Too many weak directions for an iteration, in columns that are sparse and alike."""
    rng = np.random.default_rng(0)
    turns = np.linalg.qr(rng.normal(size=(8, 40, 20)))[0]
    mixes = np.linalg.qr(rng.normal(size=(8, 20, 20)))[0]
    blocks = turns * 10 ** rng.uniform(-6, 0, (8, 1, 20)) @ mixes
    X = sparse.block_diag([sparse.csr_array(block) for block in blocks], format="csr")
    return X, rng.normal(size=X.shape[0])


def test_an_iteration_that_runs_out_goes_on_by_a_factor(monkeypatch):
    monkeypatch.setattr(forms, "LARGEST_FALLBACK", 1e9)
    X, y = badly_conditioned()
    want = np.linalg.lstsq(X.toarray(), y, rcond=None)[0]
    assert_allclose(LinearRegression(fit_intercept=False).fit(X, y).predict(X), X @ want, atol=1e-6)


def test_it_warns_where_a_factor_would_be_too_large():
    with pytest.warns(ConvergenceWarning, match="too large to factor"):
        LinearRegression(fit_intercept=False).fit(*badly_conditioned())


def times_by_level(n_levels):
    """A start and an end time for each level: more than can be eliminated. They fit y exactly."""
    X, _, dummies, tame = beside_dummies("times", n_levels=n_levels)
    products = [dummies * time[:, None] for time in X[:, :2].toarray().T]
    _, _, others, _ = beside_dummies("times", n_levels=199)
    y = tame[:, 1] * (dummies @ np.cos(np.arange(n_levels)))
    return sparse.hstack([*products, others], format="csr"), y


@each("n_levels", [40, 150])
@each("model", [LinearRegression(), Ridge(1e-6)], ids=repr)
def test_many_nearly_dependent_columns_are_factored_or_reported(model, n_levels, monkeypatch):
    X, y = times_by_level(n_levels)
    with pytest.warns(ConvergenceWarning, match="too large to factor"):
        model.fit(X, y)
    monkeypatch.setattr(forms, "LARGEST_FALLBACK", 1e9)
    assert_allclose(model.fit(X, y).predict(X), y, atol=1e-4)
