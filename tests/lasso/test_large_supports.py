"""Past every size limit, and on nearly interpolating fits, default settings still converge."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from direct_oracles import decimals
from numpy.testing import assert_allclose
from oracles import Centred, assert_optimal, correlated
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures

from fastreg import (
    ElasticNet,
    Lasso,
    Moments,
    MultiTaskElasticNet,
    MultiTaskLasso,
    enet_path,
    lasso_path,
)
from fastreg._native import cost
from fastreg._solver.counters import counting
from fastreg._solver.newton import semismooth

each = pytest.mark.parametrize
pytestmark = pytest.mark.filterwarnings("ignore:This fit nearly interpolates")


def spectra(n, p, tasks):
    rng = np.random.default_rng(0)
    offsets = (np.linspace(0, 1, p) - rng.random((15, 1))) / rng.uniform(0.03, 0.2, (15, 1))
    amounts = rng.random((n, 15))
    X = amounts @ np.exp(-(offsets**2)) + 1e-4 * rng.standard_normal((n, p))
    return X, 100 * (amounts[:, :tasks] if tasks else amounts[:, 0])


def dummies(n, levels, tasks):
    rng = np.random.default_rng(0)
    codes = [(count * rng.random(n) ** 2).astype(int) for count in levels]
    X = sparse.hstack([sparse.csr_array((np.ones(n), (np.arange(n), c))) for c in codes], "csr")
    tail = (tasks,) if tasks else ()
    return X, X @ rng.standard_normal((X.shape[1], *tail)) + rng.standard_normal((n, *tail))


@pytest.fixture(params=[0, 70], ids=["no factors", "small factors"])
def low_limits(request, monkeypatch):
    for name in "LARGEST_FACTOR", "LARGEST_DENSE_STEP", "LARGEST_GRAM":
        monkeypatch.setattr(cost, name, request.param)


@pytest.mark.usefixtures("low_limits")
@each("is_weighted", [False, True])
@each(
    ("model", "problem"),
    [
        (ElasticNet(0.05, l1_ratio=0.1), lambda: spectra(60, 900, 0)),
        (ElasticNet(0.05, l1_ratio=0.1, positive=True), lambda: spectra(60, 900, 0)),
        (MultiTaskElasticNet(0.1), lambda: spectra(60, 600, 3)),
        (MultiTaskLasso(0.1), lambda: spectra(40, 300, 6)),
        (Lasso(1e-5), lambda: dummies(3000, [3, 20, 600], 0)),
        (MultiTaskLasso(1e-5), lambda: dummies(2000, [3, 20, 300], 2)),
    ],
    ids=["spectra", "positive", "tasks", "lasso tasks", "dummies", "tasks of dummies"],
)
def test_supports_past_the_limits_converge(model, problem, is_weighted):
    X, y = problem()
    weights = np.arange(len(y)) % 3 + 0.5 if is_weighted else None
    assert_optimal(clone(model).fit(X, y, weights), X, y, weights, gap=1e-4)


@pytest.mark.usefixtures("low_limits")
def test_semismooth_step_keeps_bounds_and_unpenalised_features_on_moments():
    X, y = correlated(400, 100, rho=0.9999)
    factors = np.r_[0, 0, np.ones(98)]
    model = ElasticNet(1e-3, penalty_factor=factors, bounds=(-0.05, 0.4), tol=1e-7)
    with counting() as counts:
        coef = model.fit_moments(Moments.from_data(X, y)).coef_
    assert counts["SemismoothStep"] or cost.LARGEST_FACTOR
    assert Centred.of(X, y).violation(coef, 5e-4 * factors, 5e-4 * factors, -0.05, 0.4) < 1e-8


def test_steps_that_keep_failing_use_up_max_iter(monkeypatch):
    monkeypatch.setattr(cost, "LARGEST_DENSE_STEP", 0)
    monkeypatch.setattr(cost, "DEAR_STEP", 0)
    monkeypatch.setattr(semismooth, "MOST_NEWTON_STEPS", 1)
    with counting() as counts, pytest.warns(ConvergenceWarning):
        MultiTaskLasso(0.01).fit(*spectra(40, 300, 3))
    assert 0 < counts["SemismoothStep"] <= 1000 / 25


@each("tasks", [0, 2, 5, 33])
@each("form", [np.ascontiguousarray, np.asfortranarray, np.float32])
def test_sweeps_in_blocks(tasks, form, monkeypatch):
    monkeypatch.setattr(cost, "CACHE_VALUES", 1000)
    X, y = correlated(2503 if tasks < 3 else 101, 203, tasks=tasks)
    X = form(np.c_[X, np.zeros((len(X), 2500 * (tasks < 3)))])  # so that moments do not pay
    model = (MultiTaskElasticNet if tasks else ElasticNet)(0.01, tol=1e-9).fit(X, y)
    model.coef_, X = model.coef_[..., :203], X[:, :203]
    assert_optimal(model, X, y, gap=1e-5 if form is np.float32 else 1e-9)


def test_large_factor_sheds_many_features_at_once():
    X, y = correlated(400, 1200, rho=0.7)
    X = np.c_[X, X[:, :100]] - np.r_[X.mean(axis=0), X[:, :100].mean(axis=0)]
    alphas, coefs, _ = lasso_path(X, y - y.mean(), alphas=12, eps=1e-4, tol=1e-10)
    data = Centred.of(X, y)
    assert np.count_nonzero(coefs[:, -1]) > 380
    assert max(data.gap(coef, alpha) for alpha, coef in zip(alphas, coefs.T, strict=True)) < 1e-10


@each("form", [np.asarray, sparse.csc_array])
@each("shape", [(600, 200), (200, 600)])
def test_features_that_are_about_to_enter_join_the_first_step(shape, form):
    X, y = correlated(*shape, rho=0.3)
    X = X - X.mean(axis=0)
    y = y - y.mean() + y.std() * np.random.default_rng(1).standard_normal(len(y))
    with counting() as counts:
        alphas, coefs, _ = lasso_path(form(X), y, eps=0.02)
    n_with_newcomers = ((coefs[:, 1:] != 0) & (coefs[:, :-1] == 0)).any(axis=0).sum()
    assert n_with_newcomers > 40
    assert counts["CholeskyStep"] < len(alphas) + 0.6 * n_with_newcomers
    data = Centred.of(X, y)
    assert max(data.gap(coef, alpha) for alpha, coef in zip(alphas, coefs.T, strict=True)) < 1e-6


def centred_and_collinear():
    X, y = correlated(500, 2000, rho=0.95)
    return X - X.mean(axis=0), y - y.mean()


def test_a_nearly_full_support_takes_no_more_false_alarms_from_the_line():
    X, y = centred_and_collinear()
    with counting() as counts:
        alphas, coefs, _ = lasso_path(X, y, eps=1e-4)
    assert np.count_nonzero(coefs[:, -1]) > 0.95 * len(X)
    assert counts["work"] < 3.9 * len(X) ** 3  # Following the line to the end takes 4.4.
    data = Centred.of(X, y)
    assert max(data.gap(coef, alpha) for alpha, coef in zip(alphas, coefs.T, strict=True)) < 1e-6


def test_an_elastic_net_path_returns_to_its_steps_after_rebuilding_the_factor():
    with counting() as counts:
        alphas = enet_path(*centred_and_collinear())[0]
    assert counts["sweeps"] < 4 * len(alphas)  # Giving them up for good takes 12 for each alpha.


def test_sparse_path_gives_up_its_factor_once_sweeps_are_cheaper():
    rng = np.random.default_rng(0)
    X = sparse.random(3000, 4000, 0.002, "csc", random_state=0)
    y = X @ rng.standard_normal(4000) + rng.standard_normal(3000)
    with counting() as counts:
        coefs = lasso_path(X, y, eps=0.02, alphas=50)[1]
    assert counts["work"] < 10 * np.count_nonzero(coefs[:, -1]) ** 2 * 50 / 2


def raw_powers():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    X = PolynomialFeatures(5, include_bias=False).fit_transform(X[:40, [0, 2, 3, 4, 5]] * 10)
    return X, y[:40]


def dual_bound(X, y, support, signs, alpha):
    """A lower bound on the lasso's objective, from the exact residual of a support."""
    with localcontext(prec=120):
        X, y = decimals(X), decimals(y)
        X, y, l1 = X - X.mean(axis=0), y - y.mean(), Decimal(alpha) * len(y)
        A = X[:, support]
        rows = np.column_stack([A.T @ A, A.T @ y - l1 * decimals(signs)])
        for i in range(len(rows)):
            rows[i] /= rows[i, i]
            others = np.arange(len(rows)) != i
            rows[others] -= np.outer(rows[others, i], rows[i])
        dual = y - A @ rows[:, -1]
        dual *= min(1, l1 / abs(X.T @ dual).max())
        return float((dual @ y - dual @ dual / 2) / len(y))


@each("form", [np.asarray, sparse.csc_array])
def test_nearly_interpolating_lasso_on_raw_powers(form):
    X, y = raw_powers()
    with counting() as counts:
        coef = Lasso(1e3).fit(form(X), y).coef_
    support = np.flatnonzero(coef)
    assert counts["OrthogonalStep"] > 0
    assert len(support) < len(y)
    bound = dual_bound(X, y, support, np.sign(coef[support]), 1e3)
    assert Centred.of(X, y).objective(coef, 1e3) == pytest.approx(bound, rel=1e-4)


@each(("single", "joint"), [(Lasso, MultiTaskLasso), (ElasticNet, MultiTaskElasticNet)])
def test_two_independent_methods_agree_on_raw_powers(single, joint):
    """Tasks that are y turned by an angle pose the problem of y, but get the interior point."""
    (X, y), turn = raw_powers(), np.array([0.6, 0.8])
    one, two = single(1e3).fit(X, y), joint(1e3).fit(X, np.outer(y, turn))
    data = Centred.of(X, y)
    objectives = [data.objective(coef, 1e3, one.l1_ratio) for coef in (one.coef_, turn @ two.coef_)]
    assert_allclose(*objectives, rtol=1e-5)


def test_raw_powers_keep_their_bounds():
    X, y = raw_powers()
    free = Lasso(1e3).fit(X, y).coef_
    limit, data = np.abs(free).max() / 3, Centred.of(X, y)
    coef = Lasso(1e3, bounds=(-limit, limit)).fit(X, y).coef_
    without = Lasso(1e3, penalty_factor=np.where(abs(free) > limit, np.inf, 1)).fit(X, y).coef_
    assert np.abs(coef).max() == limit
    assert data.objective(free, 1e3) < data.objective(coef, 1e3)
    assert data.objective(coef, 1e3) < data.objective(without.clip(-limit, limit), 1e3)


@each("degree", [3, 5, 7])
def test_several_tasks_keep_huge_coefficients_with_a_tiny_penalty(degree):
    rng = np.random.default_rng(0)
    years = rng.uniform(1990, 2025, 50)
    y = np.sin(years / 6) + rng.normal(size=50)
    X = np.column_stack([years[:, None] ** np.arange(1, degree + 1), rng.normal(size=(50, 10))])
    turn, data = np.array([0.6, 0.8]), Centred.of(X, y)
    one, two = Lasso(0.1).fit(X, y), MultiTaskLasso(0.1, max_iter=60).fit(X, np.outer(y, turn))
    assert_allclose(data.objective(turn @ two.coef_, 0.1), data.objective(one.coef_, 0.1), 1e-5)
