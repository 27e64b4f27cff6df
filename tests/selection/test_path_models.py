"""`LassoPath` and `ElasticNetPath`, and reading any model: `at` and the named coefficients."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import regression
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LassoLarsIC
from sklearn.model_selection import LeaveOneOut
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastreg
from fastreg import ElasticNetCV, ElasticNetPath, Lasso, LassoCV, LassoPath, Moments
from fastreg._native import cost

pytestmark = pytest.mark.filterwarnings("ignore:The best alpha")
each = pytest.mark.parametrize
FORMS = each("form", [np.asarray, sparse.csr_array])


@parametrize_with_checks([LassoPath(alphas=10), ElasticNetPath(alphas=10)])
def test_estimator_checks(estimator, check):
    check(estimator)


@FORMS
@each("criterion", ["aic", "bic"])
@each("intercept", [True, False])
@each("variance", [None, 0.7])
def test_criterion_is_that_of_lars_on_repeated_rows(form, criterion, intercept, variance):
    X, y = regression(n=80, p=8, noise=1)
    counts = np.random.default_rng(0).integers(0, 4, 80)
    options = {"criterion": criterion, "fit_intercept": intercept, "noise_variance": variance}
    lars = LassoLarsIC(**options).fit(X.repeat(counts, axis=0), y.repeat(counts))
    # A hair above each knot, where the next feature has not yet entered.
    model = LassoPath(alphas=lars.alphas_ * (1 + 1e-9), frequency_weights=True, **options)
    model.fit(form(X), y, counts)
    assert_allclose(model.criterion_, lars.criterion_, rtol=1e-6)
    assert_allclose(model.noise_variance_, lars.noise_variance_)
    assert_allclose(model.coef_, lars.coef_, atol=1e-6)


def test_other_weights_count_by_their_proportions():
    X, y = regression(noise=1)
    weights = np.random.default_rng(0).uniform(size=len(y))
    small, large = (LassoPath().fit(X, y, weights * unit) for unit in (1e-3, 1e3))
    assert_allclose(small.criterion_, large.criterion_)
    assert_allclose(LassoPath().fit_moments(Moments.from_data(X, y, weights)).coef_, small.coef_)


@FORMS
@each(("n", "p"), [(80, 12), (25, 150)])
@each("largest", [cost.LARGEST_TRACE, 3])
def test_degrees_of_freedom_are_the_trace_of_the_hat_matrix(form, n, p, largest, monkeypatch):
    monkeypatch.setattr(cost, "LARGEST_TRACE", largest)
    X, y = regression(n=n, p=p, noise=1)
    rng = np.random.default_rng(1)
    weights, factors = rng.uniform(0.5, 2, n), np.r_[0, rng.uniform(0.5, 2, p - 1)]
    model = ElasticNetPath(l1_ratio=0.1, alphas=6, penalty_factor=factors)
    model.fit(form(X), y, weights)
    shares = weights / weights.sum()
    Z = (X - shares @ X) * shares[:, None] ** 0.5
    fits = zip(model.alphas_, model.coef_path_.T != 0, model.degrees_of_freedom_, strict=True)
    for alpha, used, freedom in fits:
        gram = Z[:, used].T @ Z[:, used]
        trace = np.linalg.solve(gram + np.diag(0.9 * alpha * factors[used]), gram).trace()
        assert freedom == pytest.approx(trace, abs=1e-4 if largest > 3 else 1 + trace**0.5)


@each("seed", range(4))
@each("make", [LassoPath, ElasticNetPath])
def test_noise_variance_on_wide_data(seed, make):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 1000))
    model = make().fit(X, X[:, :5] @ np.full(5, 3.0) + 2 * rng.normal(size=200))
    assert 3 < model.noise_variance_ < 5
    assert set(model.nonzero_coef_) >= {"x0", "x1", "x2", "x3", "x4"}
    assert make is ElasticNetPath or len(model.nonzero_coef_) < 30


@FORMS
@each(
    "model",
    [
        LassoPath(alphas=12, bounds=(-1, 1)),
        ElasticNetPath(alphas=12, standardize=True),
        LassoCV(alphas=12, store_path=True, fit_intercept=False),
        ElasticNetCV(alphas=12, l1_ratio=[0.2, 0.9], store_path=True),
        fastreg.MultiTaskElasticNetCV(alphas=12, store_path=True, tol=1e-10),
    ],
    ids=lambda model: type(model).__name__,
)
def test_at_is_the_plain_fit(form, model):
    X, y = regression(noise=1, tasks=2 * type(model).__name__.startswith("Multi"))
    weights = np.random.default_rng(0).uniform(size=len(y))
    model = clone(model).fit(form(X), y, weights)
    assert_allclose(model.at("min").predict(X), model.predict(X), atol=1e-6)
    plain = model.at(model.at("min").alpha if model.alphas_.ndim == 2 else model.alphas_[4])
    refit = clone(plain).fit(form(X), y, weights)
    assert type(plain).__name__ == type(model).__name__.removesuffix("CV").removesuffix("Path")
    for name in "coef_", "intercept_", "standardized_coef_", "dual_gap_":
        assert_allclose(getattr(plain, name), getattr(refit, name), atol=1e-6)
    assert_allclose(fastreg.to_sklearn(model).predict(X), model.predict(X))


@each("seed", range(4))
@each(("p", "n_empty", "most_copies"), [(500, 0, 9), (98, 0, 1), (5, 90, 1)])
def test_noise_variance_counts_only_what_is_free(seed, p, n_empty, most_copies):
    rng = np.random.default_rng(seed)
    X, counts = rng.normal(size=(100, p)), rng.integers(1, most_copies + 1, 100)
    X, y = np.pad(X, [(0, 0), (0, n_empty)]), 3 * X[:, 0] + rng.normal(size=100)
    model = LassoPath().fit(X, y, counts)
    assert 0.55 < model.noise_variance_ < 1.5
    assert len(model.nonzero_coef_) < 15


def test_at_names_what_it_takes():
    X, y = regression(noise=1)
    model = LassoCV(alphas=[1, 0.5, 0.1], store_path=True).fit(X, y)
    assert model.at("1se").alpha == model.alpha_1se_
    with pytest.raises(ValueError, match=r"The nearest is 0\.5"):
        model.at(0.45)
    with pytest.raises(ValueError, match='"min" or "1se"'):
        model.at("best")
    with pytest.raises(ValueError, match="needs folds"):
        LassoPath().fit(X, y).at("1se")
    with pytest.raises(ValueError, match="store_path=True"):
        LassoCV().fit(X, y).at("min")


@FORMS
@each("p", [6, 150])
@each("intercept", [True, False])
def test_named_and_standardized_coefficients(form, p, intercept):
    X, y = regression(p=p)
    X, weights = X * np.geomspace(1, 50, p) + 3, np.random.default_rng(0).uniform(size=len(y))
    model = Lasso(0.2, fit_intercept=intercept, standardize=True).fit(form(X), y, weights)
    used = np.flatnonzero(model.coef_)
    assert list(model.nonzero_coef_.items()) == [(f"x{j}", model.coef_[j]) for j in used]
    spreads = np.cov(X.T, aweights=weights, ddof=0).diagonal() ** 0.5
    assert_allclose(model.standardized_coef_, model.coef_ * spreads)


def test_names_of_a_frame_with_several_targets():
    X, Y = regression(tasks=2)
    model = Lasso(0.3).fit(pd.DataFrame(X, columns=list("fedcba")), Y)
    expected = {name: c for name, c in zip("fedcba", model.coef_.T, strict=True) if c.any()}
    assert list(model.nonzero_coef_) == list(expected)
    assert_allclose(list(model.nonzero_coef_.values()), list(expected.values()))
    assert_allclose(model.standardized_coef_, model.coef_ * X.std(axis=0))


def test_a_model_of_the_first_release_has_names_but_no_spreads():
    stored = pickle.loads((Path(__file__).parents[1] / "api/stored/0.1.0.pickle").read_bytes())
    model = next(model for model, _ in stored["models"] if type(model) is LassoCV)
    assert len(model.nonzero_coef_) == np.count_nonzero(model.coef_)
    with pytest.raises(AttributeError, match="Refit"):
        _ = model.standardized_coef_


@FORMS
@each(("n", "p"), [(90, 8), (40, 150)])
@each(
    "options",
    [
        {"store_path": True, "alpha_rule": "1se"},
        {"l1_ratio": [0.3, 1], "scoring": "neg_mean_absolute_error", "fit_intercept": False},
        {"eps": "auto", "relax": True, "standardize": True},
        {"max_features": 3, "store_path": True, "scoring": "r2"},
        {"cv": LeaveOneOut(), "alphas": [0.5, 0.1]},
    ],
)
def test_alpha_per_target_is_a_loop(form, n, p, options):
    X, Y = regression(n=n, p=p, tasks=3, noise=1)
    Y, weights = Y * [1, 30, 0.1] + [0, 5, 9], np.random.default_rng(0).uniform(0.5, 2, n)
    search = ElasticNetCV(alphas=15, tol=1e-10, max_iter=10**4).set_params(**options)
    model = clone(search).set_params(alpha_per_target=True).fit(form(X), Y, weights)
    for target, y in enumerate(Y.T):
        alone = clone(search).fit(form(X), y, weights)
        assert_allclose(model.predict(X)[:, target], alone.predict(X), atol=1e-5)
        assert_allclose(model.standardized_coef_[target], alone.standardized_coef_, atol=1e-5)
        for name in vars(alone).keys() & {
            "alpha_",
            "alphas_",
            "mse_path_",
            "score_path_",
            "gamma_",
        }:
            expected = np.asarray(getattr(alone, name))
            ours = getattr(model, name)[(target, *map(slice, expected.shape))]
            assert_allclose(ours, expected, rtol=1e-5, atol=1e-8)
    if search.store_path:
        assert_allclose(model.at(search.alpha_rule).predict(X), model.predict(X), atol=1e-5)
