"""The group lasso, judged by a duality gap in NumPy."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import correlated
from scipy import optimize, sparse
from searches import interrupted
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastreg as fr
from fastreg import GroupLasso, GroupLassoCV, group_lasso_path
from fastreg._native import cost
from fastreg._solver import path_solver
from fastreg._solver.counters import counting

pytestmark = pytest.mark.filterwarnings("ignore:The best alpha", "ignore:This fit nearly")
each = pytest.mark.parametrize


@parametrize_with_checks([GroupLasso(0.01), GroupLassoCV(cv=3, alphas=10)])
def test_estimator_checks(estimator, check):
    check(estimator)


def dual_norm(gradient, weight, ratio):
    size = np.abs(gradient)

    def excess(t):
        return np.linalg.norm((size - t * ratio).clip(0)) - t * (1 - ratio) * weight

    top = 2 * np.linalg.norm(size) / ((1 - ratio) * weight)
    return optimize.brentq(excess, 0, top, xtol=1e-300, rtol=1e-14) if top else 0.0


def gap(model, X, y, weights=None):
    """Over the mean square of y. `groups` must be labels from 0."""
    shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    labels, ratio, coef = np.asarray(model.groups), model.l1_ratio, model.coef_.astype(float)
    X, y = X.astype(float), y.astype(float)
    residual = (y - X @ coef - model.intercept_) * shares**0.5
    if model.standardize is True:
        spreads = np.sqrt(shares @ (X - shares @ X) ** 2)
        spreads[spreads < 1e-12] = 1
        X, coef = X / spreads, coef * spreads
    if model.fit_intercept:
        X, y = X - shares @ X, y - shares @ y
    X, y = X * shares[:, None] ** 0.5, y * shares**0.5
    gradient, sizes = X.T @ residual, np.bincount(labels) ** 0.5
    gradient = gradient.clip(0) if model.positive else gradient
    assert not model.positive or coef.min() >= 0
    largest = max(dual_norm(gradient[labels == g], v, ratio) for g, v in enumerate(sizes))
    penalty = (1 - ratio) * sizes @ np.bincount(labels, coef**2) ** 0.5 + ratio * abs(coef).sum()
    dual = residual * model.alpha / max(largest, model.alpha)
    return (residual @ residual / 2 + model.alpha * penalty - dual @ y + dual @ dual / 2) / (y @ y)


def problem(kind, n, p, seed=0):
    """With groups of 1 to 12 scattered columns."""
    rng = np.random.default_rng(seed)
    X, _ = correlated(n, p, seed=seed)
    labels = np.arange(p).repeat(rng.integers(1, 13, p))[:p]
    if kind == "dummies":
        for members in (np.flatnonzero(labels == g) for g in np.unique(labels)):
            X[:, members] = np.eye(len(members))[rng.integers(len(members), size=n)]
    if kind == "copies":
        X[:, 1::3] = X[:, ::3][:, : X[:, 1::3].shape[1]]
    y = X[:, :8] @ rng.normal(size=8) + 0.3 * rng.normal(size=n) + 2
    if kind == "units":
        X = X * 10.0 ** rng.uniform(-3, 3, p)
    order = rng.permutation(p)
    return X[:, order], y, labels[order], rng.integers(0, 4, n) * 0.7


def at_depth(model, X, y, weights, depth):
    options = {
        name: value
        for name, value in model.get_params().items()
        if name not in ("alpha", "warm_start")
    }
    top = GroupLassoCV(alphas=1, cv=2, **options).fit(X, y, weights).alpha_
    return model.set_params(alpha=top / depth)


@each("kind", ["plain", "dummies", "copies", "units"])
@each(("n", "p"), [(200, 30), (120, 110), (30, 300)])
@each("ratio", [0.0, 0.5])
@each("seed", range(6))
def test_defaults_converge(kind, n, p, ratio, seed):
    X, y, labels, weights = problem(kind, n, p, seed)
    pick = np.random.default_rng([seed, n, len(kind)]).choice
    options = {name: bool(pick(2)) for name in ("fit_intercept", "positive", "standardize")}
    model = GroupLasso(
        groups=labels,
        l1_ratio=ratio,
        selection=pick(["cyclic", "random"]),
        random_state=0,
        **options,
    )
    weights, form = (
        [None, weights][pick(2)],
        [np.asarray, np.asfortranarray, sparse.csr_array][seed % 3],
    )
    at_depth(model, X, y, weights, [3, 30, 3000][pick(3)]).fit(form(X), y, weights)
    assert gap(model, X, y, weights) <= min(1e-4, model.dual_gap_ / np.var(y) * 100 + 1e-8)
    assert gap(model.set_params(tol=1e-10).fit(form(X), y, weights), X, y, weights) < 1e-8


@each("ratio", [0.0, 0.3])
def test_small_problems_end_exactly(ratio):
    X, y, labels, _ = problem("dummies", 200, 30)
    assert gap(GroupLasso(0.01, groups=labels, l1_ratio=ratio).fit(X, y), X, y) < 1e-11


@each("ratio", [0.0, 0.3])
def test_a_group_of_a_thousand_in_few_rows(ratio):
    X, y = correlated(60, 1100)
    model = GroupLasso(groups=np.maximum(np.arange(1100) - 999, 0), l1_ratio=ratio)
    assert gap(at_depth(model, X, y, None, 100).fit(X, y), X, y) < 1e-4


@each("spread", [0, 3])
def test_thousands_of_active_features_in_any_units(spread):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 3000)) + 2 * rng.normal(size=(100, 1))
    X, y = X * 10 ** rng.uniform(-spread, spread, 3000), X[:, :5].sum(axis=1) + rng.normal(size=100)
    model = GroupLasso(0.01, groups=np.arange(3000) // 1000).fit(X, y)
    assert 0 < model.n_iter_ < 1000
    assert gap(model, X, y) < 1e-4


@each("p", [20, 300])
def test_groups_of_one_are_the_lasso(p):
    X, y = correlated(50, p)
    expected = fr.Lasso(0.05).fit(X, y).coef_
    for options in {}, {"groups": 1, "l1_ratio": 0.3}, {"groups": 5, "l1_ratio": 1.0}:
        assert_allclose(GroupLasso(0.05, **options).fit(X, y).coef_, expected, atol=1e-9)


@each("p", [30, 300])
def test_weights_lift_and_exclude_groups_and_the_grid_starts_at_the_first(p):
    X, y, labels, _ = problem("plain", 80, p)
    model = GroupLassoCV(groups=labels, group_weights={2: 0, 1: np.inf}, store_path=True, alphas=30)
    first, second = (model.fit(X, y).at(model.alphas_[i]) for i in (0, 1))
    assert first.selected_groups_ == [2]
    assert len(second.selected_groups_) > 1
    assert_allclose(first.coef_[labels == 2], fr.LinearRegression().fit(X[:, labels == 2], y).coef_)
    assert not model.coef_path_[labels == 1].any()


@each("form", [np.asarray, sparse.csc_array])
@each(("n", "p", "cv"), [(90, 20, KFold(3)), (40, 200, KFold(3)), (25, 12, LeaveOneOut())])
def test_search_equals_refits(form, n, p, cv):
    X, y, labels, weights = problem("dummies", n, p)
    options, weights = {"groups": labels, "standardize": True, "tol": 1e-10}, weights + 0.5
    model = GroupLassoCV(
        l1_ratio=[0, 0.6], alphas=4, eps=0.05, cv=cv, scoring="neg_mean_absolute_error", **options
    )
    model.fit(form(X), y, weights)
    for ratio, alphas, errors in zip(model.l1_ratio, model.alphas_, model.mse_path_, strict=True):
        for k, (train, test) in enumerate(cv.split(X)):
            for alpha, error in zip(alphas, errors[:, k], strict=True):
                fit = GroupLasso(alpha, l1_ratio=ratio, **options).fit(
                    X[train], y[train], weights[train]
                )
                expected = np.average((fit.predict(X[test]) - y[test]) ** 2, weights=weights[test])
                assert error == pytest.approx(expected, rel=1e-4, abs=1e-8)


def test_selection_options_and_threads():
    X, y, labels, _ = problem("plain", 60, 300)
    model = GroupLassoCV(groups=labels, eps="auto", alpha_rule="1se", store_path=True)
    one, two = (clone(model).set_params(n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    assert_array_equal(one.mse_path_, two.mse_path_)
    assert gap(one.at("1se"), X, y) < 1e-4
    assert len(model.set_params(max_features=25, relax=True).fit(X, y).nonzero_coef_) <= 25


def test_path_function_and_warm_start():
    X, y, labels, weights = problem("plain", 60, 200)
    weights /= weights.mean()
    alphas, coefs, gaps = group_lasso_path(
        X, y, groups=labels, alphas=8, eps=0.01, sample_weight=weights, tol=1e-10
    )
    model = GroupLasso(groups=labels, fit_intercept=False, warm_start=True, tol=1e-10)
    assert not coefs[:, 0].any()
    assert gaps.shape == alphas.shape
    for alpha, coef in zip(alphas, coefs.T, strict=True):
        assert_allclose(model.set_params(alpha=alpha).fit(X, y, weights).coef_, coef, atol=1e-6)
    assert model.fit(X, y, weights).n_iter_ == 0


def test_every_source(monkeypatch):
    for name in "LARGEST_EXPANDED", "FEWEST_SIEVED", "FEWEST_CODED_ROWS":
        monkeypatch.setattr(cost, name, 0)
    X, y, labels, _ = problem("dummies", 150, 120)
    model = GroupLasso(0.01, groups=labels, tol=1e-10)
    expected = model.fit(X, y).coef_
    for form in (
        X.astype(np.float32),
        X.astype(np.int8),
        fr.hstack([X[:, :9], X[:, 9:] > 0]),
        da.from_array(X, 50),
    ):
        assert_allclose(model.fit(form, y).coef_, expected, atol=1e-6)
    assert_allclose(model.fit_moments(fr.Moments.from_data(X, y)).coef_, expected, atol=1e-6)


def test_ctrl_c():
    X, y = correlated(1000, 4000)
    with interrupted():
        GroupLassoCV(groups=4, tol=0, max_iter=10**6).fit(X, y)


@each("ratio", [0.0, 0.5])
def test_ridge_corrections_reach_the_minimum(ratio):
    X, y = correlated(250, 1500, 0.8)
    model = GroupLasso(groups=np.arange(1500) // 6, l1_ratio=ratio)
    with counting() as counts:
        at_depth(model, X, y, None, 300).fit(X, y)
    assert counts["ridge corrections"]
    assert gap(model, X, y) <= 1e-4


@each("kind", ["plain", "dummies", "copies", "units"])
@each("ratio", [0.0, 0.5])
def test_float32_columns_are_certified_on_the_true_ones(kind, ratio, monkeypatch):
    monkeypatch.setattr(cost, "FEWEST_ROUNDED", 0)
    monkeypatch.setattr(path_solver, "_polish_work", lambda *_: 1.0)
    X, y, labels, weights = problem(kind, 120, 400)
    model = at_depth(GroupLasso(groups=labels, l1_ratio=ratio, standardize=True), X, y, weights, 10)
    with counting() as counts:
        model.fit(X, y, weights)
    assert counts["rounded panels"]
    assert gap(model, X, y, weights) <= 1e-4
