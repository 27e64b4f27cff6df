"""What looks like rounding is kept if it explains y, and an L2 penalty cuts nothing."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn.base import clone

import fastreg
from fastreg import Lasso, LinearRegression, Moments, Ridge, RidgeCV

each = pytest.mark.parametrize
pytestmark = pytest.mark.filterwarnings("ignore:The best alpha", "ignore:With alpha=0")


def from_moments(model, X, y):
    return model.fit_moments(sum(Moments.from_data(X[at::3], y[at::3]) for at in range(3)))


def weighted(model, X, y):
    return model.fit(X, y, np.random.default_rng(5).lognormal(size=len(y)))


SOURCES = {
    "dense": lambda model, X, y: model.fit(X, y),
    "frame": lambda model, X, y: model.fit(pd.DataFrame(X), y),
    "weighted": weighted,
    "sparse": lambda model, X, y: model.fit(sparse.csr_array(X), y),
    "lazy": lambda model, X, y: model.fit(fastreg.hstack([X[:, :1], X[:, 1:]]), y),
    "moments": from_moments,
    "dask": lambda model, X, y: model.fit(da.from_array(X, (len(X) // 2, -1)), y),
}


def latitudes(n=400, n_others=2, masking=0.0, noise=0.05):
    """The first column has two values, and y steps by 1 between them."""
    rng = np.random.default_rng(0)
    side, others = np.arange(n) % 2, rng.normal(size=(n, n_others))
    y = side + masking * others[:, :2].sum(axis=1) + noise * rng.normal(size=n)
    return np.c_[np.array([51.5074, 51.5075])[side], others], y


def prices(n=1000, n_others=2, masking=0.0, noise=0.05):
    """The second column is the first plus a fee in some rows, and y steps by 1 with that fee."""
    rng = np.random.default_rng(0)
    price, has_fee = rng.uniform(1e3, 1e5, n).round(2), np.arange(n) % 100 == 0
    others = rng.normal(size=(n, n_others))
    y = has_fee + masking * others[:, :2].sum(axis=1) + noise * rng.normal(size=n)
    return np.c_[price, (price + 0.05 * has_fee).round(2), others], y


def least_squares(X, y, alpha=0.0):
    centred = X - X[0]
    centred -= centred.mean(axis=0)
    rows = np.vstack([centred, np.sqrt(alpha) * np.eye(X.shape[1])])
    norms = np.linalg.norm(rows, axis=0)
    targets = np.r_[y - y.mean(), np.zeros(X.shape[1])]
    return np.linalg.lstsq(rows / norms, targets, rcond=1e-15)[0] / norms


@each("source", SOURCES)
@each(("masking", "noise"), [(0, 0.05), (100, 0.05), (100, 0)])
@each(
    "model",
    [LinearRegression(), Ridge(1e-3, standardize=True), Lasso(1e-4, standardize=True, tol=1e-10)],
    ids=repr,
)
def test_two_latitudes_are_signal(model, masking, noise, source):
    got = SOURCES[source](clone(model), *latitudes(masking=masking, noise=noise))
    assert got.coef_[0] == pytest.approx(1e4, rel=0.03)


@each(
    "model",
    [
        LinearRegression(positive=True),
        Ridge(0.0, solver="sparse_cg"),
        Ridge(0.0, solver="svd"),
        RidgeCV(standardize=True),
        RidgeCV(standardize=True, cv=3),
        fastreg.GradientDescentRegressor(),
        fastreg.LassoCV(standardize=True),
        fastreg.ElasticNet(1e-3, standardize=True),
        fastreg.GroupLasso(1e-3, groups=[0, 1, 1], standardize=True),
        Lasso(1e-3, penalty_factor=[0, 1, 1]),
    ],
    ids=repr,
)
def test_every_regressor_sees_two_latitudes(model):
    assert clone(model).fit(*latitudes(masking=3)).coef_[0] == pytest.approx(1e4, rel=0.03)


@each("n", [2, 4, 8])
def test_a_few_rows_are_enough(n):
    X, y = latitudes(n, n_others=0)
    assert_allclose(LinearRegression().fit(X, y).coef_, least_squares(X, y))


@each("form", [np.asarray, sparse.csc_array])
def test_masked_latitudes_are_found_among_more_columns_than_rows(form):
    X, y = latitudes(100, n_others=500, masking=20)
    model = Lasso(0.02, standardize=True, tol=1e-8).fit(form(X), y)
    assert model.coef_[0] == pytest.approx(1e4, rel=0.1)


@each("model", [LinearRegression(), Ridge(1e-3, standardize=True)], ids=repr)
@each("problem", [latitudes, prices])
def test_signal_in_a_later_target_counts(problem, model):
    X, y = problem(noise=0.01)
    Y = np.c_[np.random.default_rng(1).normal(size=len(y)), y]
    assert_allclose(clone(model).fit(X, Y).coef_[1], clone(model).fit(X, y).coef_, rtol=1e-5)


@each("model", [LinearRegression(), Lasso(1e-3, standardize=True)], ids=repr)
def test_signal_and_rounding_side_by_side(model):
    X, y = latitudes()
    got = clone(model).fit(np.c_[X, np.diff(np.arange(401) * 0.1)], y)
    assert_allclose(got.coef_, [*clone(model).fit(X, y).coef_, 0], rtol=1e-6)


@each("dtype", [np.float64, np.float32])
@each("model", [LinearRegression(), Lasso(1e-3, standardize=True)], ids=repr)
def test_noiseless_y_does_not_make_signal_of_a_flat_column(model, dtype):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = (X @ [1.0, 2.0, 3.0]).astype(dtype)
    assert clone(model).fit(np.c_[X, np.diff(np.arange(301) * 0.1)], y).coef_[-1] == 0


def test_rounding_seldom_passes_for_signal_under_uneven_weights():
    flat = np.diff(np.arange(301) * 0.1)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        shares = rng.dirichlet(np.ones(3), 300).round(8)
        y = shares[:, 0] + 0.1 * rng.normal(size=300)
        coef = LinearRegression().fit(np.c_[shares, flat], y, rng.lognormal(size=300)).coef_
        assert np.abs(coef).max() < 2


@each("source", SOURCES)
@each(("masking", "noise"), [(0, 0.01), (100, 0.01), (100, 0)])
@each("model", [LinearRegression(), Lasso(1e-4, penalty_factor=[0, 0, 1, 1], tol=1e-10)], ids=repr)
def test_a_fee_between_two_prices_is_signal(model, masking, noise, source):
    got = SOURCES[source](clone(model), *prices(masking=masking, noise=noise))
    assert_allclose(got.coef_[:2], [-20, 20], rtol=0.03)


def test_a_fee_is_signal_with_positive_coefficients():
    X, y = prices(noise=0.01)
    X[:, 0] *= -1
    assert_allclose(LinearRegression(positive=True).fit(X, y).coef_[:2], 20, rtol=0.03)


def test_noiseless_y_tells_two_prices_apart():
    X, _ = prices(n_others=0)
    assert_allclose(LinearRegression().fit(X, X @ [2, 3]).coef_, [2, 3], rtol=1e-6)


@each("model", [LinearRegression(), Lasso(1e-4, penalty_factor=[0] * 5 + [1])], ids=repr)
def test_a_fee_is_kept_while_shares_are_cut(model):
    X, y = prices(n_others=1, noise=0.01)
    shares = np.random.default_rng(1).dirichlet(np.ones(3), len(y)).round(8)
    coef = clone(model).fit(np.c_[shares, X], y + shares[:, 0]).coef_
    assert_allclose(coef[3:5], [-20, 20], rtol=0.03)
    assert np.abs(coef[:3]).max() < 2


@each(
    ("origin", "span", "tick", "dtype"),
    [(1e3, 1e3, 2.0**-12, np.float32), (1.7e15, 1e6, 1, np.float64)],
)
def test_a_difference_in_the_last_bits_of_a_dtype_is_signal(origin, span, tick, dtype):
    rng = np.random.default_rng(0)
    start, is_late = np.rint(origin + span * rng.random(500)), rng.integers(2, size=500)
    X = np.c_[start, start + tick * is_late].astype(dtype)
    model = LinearRegression().fit(X, is_late + 0.05 * rng.normal(size=500))
    assert model.rank_ == 2
    assert_allclose(model.coef_ * tick, [-1, 1], rtol=0.03)


@each("noise", [0.0, 0.01])
def test_a_fee_is_signal_in_wide_data_of_low_rank(noise):
    rng = np.random.default_rng(0)
    price, has_fee = rng.uniform(1e3, 1e5, 60).round(2), np.arange(60) % 10 == 0
    X = np.tile(price[:, None], 80)
    X[:, 0] = (price + 0.01 * has_fee).round(2)
    y = has_fee + noise * rng.normal(size=60)
    assert LinearRegression().fit(X, y).score(X, y) > 0.99


@each("source", ["dense", "sparse", "moments", "dask"])
@each("alpha", [1.0, 1e-6])
def test_ridge_cuts_nothing_even_where_y_is_noise(alpha, source):
    X = np.c_[prices(400)[0], latitudes(n_others=0)[0]]
    y = np.random.default_rng(1).normal(size=400)
    got = SOURCES[source](Ridge(alpha), X, y)
    assert_allclose(got.coef_, least_squares(X, y, alpha), rtol=1e-5)


def test_wide_ridge_cuts_nothing():
    rng = np.random.default_rng(0)
    X = (rng.uniform(1e3, 1e5, (40, 3)) @ rng.random((3, 90))).round(2)
    y = rng.normal(size=40)
    assert_allclose(Ridge(1e-3).fit(X, y).coef_, least_squares(X, y, 1e-3), atol=1e-5)


@each("cv", [None, 3])
def test_ridge_search_sees_a_fee(cv):
    X, y = prices(noise=0.01)
    model = RidgeCV([1e-6, 1.0], cv=cv).fit(X, y)
    assert_allclose(model.coef_, least_squares(X, y, 1e-6), rtol=1e-5)


def outcomes(name, predictors):
    rng = np.random.default_rng(1)
    if name == "PoissonRegressor":
        return rng.poisson(np.exp(predictors))
    return rng.random(len(predictors)) < 1 / (1 + np.exp(-predictors))


def by_newton(name, X, y):
    """The linear predictors of the unpenalised fit to well-conditioned columns."""
    predictors = np.zeros(len(y))
    for _ in range(30):
        if name == "PoissonRegressor":
            means = variances = np.exp(predictors)
        else:
            means = special.expit(predictors)
            variances = means * (1 - means)
        predictors = predictors + X @ np.linalg.solve(X.T * variances @ X, X.T @ (y - means))
    return predictors


UNPENALISED = {"LogisticRegression": {"C": np.inf}, "PoissonRegressor": {"alpha": 0.0}}


@each("source", ["dense", "sparse"])
@each("name", UNPENALISED)
@each("kind", ["latitudes", "fee"])
def test_likelihoods_see_the_signal(kind, name, source):
    rng = np.random.default_rng(0)
    is_marked, other = np.arange(2000) % 25 == 0, rng.normal(size=2000)
    if kind == "latitudes":
        X, plain = (
            np.c_[51.5074 + 1e-4 * is_marked, other].round(4),
            np.c_[is_marked, other.round(4)],
        )
    else:
        price = rng.uniform(1e3, 1e5, 2000).round(2)
        X, plain = np.c_[price, (price + 0.02 * is_marked).round(2)], np.c_[is_marked, price / 1e5]
    y = outcomes(name, 2.5 * is_marked - 1 + 0.5 * plain[:, 1])
    model = SOURCES[source](getattr(fastreg, name)(**UNPENALISED[name]), X, y)
    want = by_newton(name, np.c_[plain, np.ones(len(y))], y)
    assert_allclose(X @ model.coef_.ravel() + model.intercept_, want, atol=0.01)
