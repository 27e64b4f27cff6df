"""Non-negative fits with constraints written as heavy rows, judged by SciPy on a milder weight."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning

from fastreg import ElasticNet, Lasso, LinearRegression, Moments, Ridge
from fastreg._native import cost
from fastreg._ridge import heavy_rows

pytestmark = pytest.mark.filterwarnings("ignore:This fit nearly")
each = pytest.mark.parametrize
ALPHA = 1e-3


def portfolio(n_rows, n_assets, n_constraints):
    """Rows of returns, then rows that fix the sum of all weights and that of the odd ones."""
    rng = np.random.default_rng(0)
    returns = 0.01 * rng.normal(size=(n_rows, n_assets))
    index = returns[:, :3] @ [0.5, 0.3, 0.2] + 0.002 * rng.normal(size=n_rows)
    constraints = np.array([np.ones(n_assets), np.arange(n_assets) % 2])[:n_constraints]
    return np.r_[returns, constraints], np.r_[index, [1.0, 0.4][:n_constraints]]


def factors_of(y, n_constraints, factor):
    return np.r_[np.ones(len(y) - n_constraints), np.full(n_constraints, factor)]


def constrained_fit(X, y, n_constraints, alpha):
    """A factor of 1,000 holds the constraints to about 1e-8, and troubles no solver."""
    factors = factors_of(y, n_constraints, 1e3)
    rows = np.r_[X * factors[:, None], np.sqrt(alpha) * np.eye(X.shape[1])]
    return optimize.nnls(rows, np.pad(y * factors, (0, X.shape[1])), maxiter=10_000)[0]


@each("factor", [1e4, 1e6, 1e9])
@each("n_constraints", [1, 2])
@each("given_as", ["values", "weights", "moments"])
@each("model", [LinearRegression(), Ridge(ALPHA)], ids=repr)
def test_tall_data(model, given_as, n_constraints, factor):
    X, y = portfolio(250, 10, n_constraints)
    factors = factors_of(y, n_constraints, factor)
    model.set_params(positive=True, fit_intercept=False)
    if given_as == "values":
        model.fit(X * factors[:, None], y * factors)
    elif given_as == "weights":
        model.fit(X, y, factors**2)
    else:
        model.fit_moments(Moments.from_data(X, y, sample_weight=factors**2))
    want = constrained_fit(X, y, n_constraints, getattr(model, "alpha", 0.0))
    assert_allclose(model.coef_, want, atol=1e-5)


@each("factor", [1e3, 1e6, 1e8])
@each("route", ["active sets", "gradient", "sparse"])
@each("shape", [(30, 150), (200, 80)])
def test_every_method_of_ridge(shape, route, factor, monkeypatch):
    if route != "active sets":
        for limit in "LARGEST_NONNEGATIVE", "LARGEST_SPARSE_FACTOR", "NARROW_SPARSE":
            monkeypatch.setattr(cost, limit, 0)
        monkeypatch.setattr(cost, "FEWEST_DESCENT_FEATURES", 1)
    X, y = portfolio(*shape, 2)
    form = sparse.csr_array if route == "sparse" else np.asarray
    model = Ridge(ALPHA, positive=True, fit_intercept=False)
    model.fit(form(X), y, factors_of(y, 2, factor) ** 2)
    assert_allclose(model.coef_, constrained_fit(X, y, 2, ALPHA), atol=1e-5)


def test_wide_least_squares():
    X, y = portfolio(60, 70, 1)
    model = LinearRegression(positive=True, fit_intercept=False)
    model.fit(X, y, factors_of(y, 1, 1e8) ** 2)
    assert_allclose(model.coef_, constrained_fit(X, y, 1, 0.0), atol=1e-5)


def test_a_support_too_large_for_the_exact_method_is_reported(monkeypatch):
    monkeypatch.setattr(cost, "LARGEST_NONNEGATIVE", 0)
    monkeypatch.setattr(heavy_rows, "MOST_FEATURES", 5)
    X, y = portfolio(30, 150, 1)
    model = Ridge(ALPHA, positive=True, fit_intercept=False)
    with pytest.warns(ConvergenceWarning, match="outweigh"):
        model.fit(X, y, factors_of(y, 1, 1e6) ** 2)


@each("factor", [1e3, 1e6])
@each("limits", [{"positive": True}, {"bounds": (0, 1)}], ids=repr)
@each("ridge", [0.0, ALPHA])
def test_lasso_family(ridge, limits, factor):
    """On weights that sum to one, an L1 term is a constant."""
    X, y = portfolio(250, 10, 1)
    weights = factors_of(y, 1, factor) ** 2
    alpha = (ALPHA + ridge) / weights.sum()
    model = ElasticNet(alpha, l1_ratio=0.5) if ridge else Lasso(alpha)
    model.set_params(fit_intercept=False, **limits).fit(X, y, weights)
    assert_allclose(model.coef_, constrained_fit(X, y, 1, ridge), atol=1e-5)
