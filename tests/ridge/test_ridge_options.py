"""`penalty_factor`, `bounds`, automatic grids and the one-standard-error rule, for ridge."""

import numpy as np
import pandas as pd
import pytest
from direct_oracles import gaussian
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from fastreg import LinearRegression, Ridge, RidgeClassifier, RidgeCV

each = pytest.mark.parametrize


def bounded_ridge(X, y, weights, penalties, bounds=(-np.inf, np.inf)):
    roots = np.sqrt(weights)
    is_kept = penalties < np.inf
    centred = (X - np.average(X, axis=0, weights=weights))[:, is_kept] * roots[:, None]
    matrix = np.vstack([centred, np.diag(np.sqrt(penalties[is_kept]))])
    target = np.append((y - np.average(y, weights=weights)) * roots, np.zeros(is_kept.sum()))
    coef = np.zeros(X.shape[1])
    coef[is_kept] = optimize.lsq_linear(matrix, target, bounds, method="bvls", tol=1e-14).x
    return coef


@each("shape", [(80, 6), (30, 70)])
@each("form", [np.asarray, sparse.csr_array])
@each("first", [[3, 0.1], [0, 1], [0, np.inf]], ids=str)
@each("standardize", [False, True])
@each("kind", ["plain", "bounds", "leave-one-out", "folds"])
def test_factors_and_bounds_give_the_exact_fit(shape, form, first, standardize, kind):
    X, y, *_ = gaussian(*shape)
    rng = np.random.default_rng(0)
    X = X * rng.uniform(0.5, 5, shape[1])
    weights = rng.uniform(0.5, 2, len(y))
    factors = np.append(first, rng.uniform(0.5, 2, shape[1] - 2))
    bounds = (-0.05, 0.1) if kind == "bounds" else (-np.inf, np.inf)
    model = {
        "plain": Ridge(7),
        "bounds": Ridge(7, bounds=bounds),
        "leave-one-out": RidgeCV([7]),
        "folds": RidgeCV([7], cv=3),
    }[kind]
    model.set_params(penalty_factor=factors, standardize=standardize).fit(form(X), y, weights)
    variances = np.cov(X.T, aweights=weights, ddof=0).diagonal() if standardize else 1
    assert_allclose(
        model.coef_, bounded_ridge(X, y, weights, 7 * factors * variances, bounds), atol=1e-7
    )
    assert_array_equal(model.coef_[factors == np.inf], 0)


@each("shape", [(40, 6), (20, 50)])
def test_leave_one_out_is_exact_with_free_and_excluded_columns(shape):
    X, y, *_ = gaussian(*shape)
    factors = np.append([0, np.inf], np.ones(shape[1] - 2))
    search = RidgeCV([5], penalty_factor=factors, store_predictions=True).fit(X, y)
    expected = cross_val_predict(Ridge(5, penalty_factor=factors), X, y, cv=LeaveOneOut())
    assert_allclose(search.cv_predictions_, expected, atol=1e-6)


def test_least_squares_takes_bounds_and_exclusions_by_name():
    X, y, *_ = gaussian(80, 4)
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = LinearRegression(bounds=(-0.1, 0.2), penalty_factor={"c": np.inf}).fit(frame, y)
    expected = bounded_ridge(X, y, np.ones(80), np.array([0, 0, np.inf, 0]), (-0.1, 0.2))
    assert_allclose(model.coef_, expected, atol=1e-9)
    assert list(model.nonzero_coef_) == ["a", "b", "d"]
    assert model.coef_names_.tolist() == list("abcd")


def test_a_classifier_takes_bounds():
    X, y, *_ = gaussian(80, 4)
    model = RidgeClassifier(bounds=(-0.1, 0.1)).fit(X, y > 0)
    expected = bounded_ridge(X, np.sign(y), np.ones(80), np.ones(4), (-0.1, 0.1))
    assert_allclose(model.coef_, expected, atol=1e-9)


@each(
    ("model", "message"),
    [
        (Ridge(solver="lsqr", bounds=(0, 1)), "has no bounds"),
        (Ridge(solver="sag", penalty_factor=2), "has no penalty_factor"),
        (Ridge([1, 2], bounds=(0, 1)), "one alpha for all targets"),
        (RidgeCV(penalty_factor=lambda X, y: 1), "Set cv=5"),
        (RidgeCV(alpha_rule="1se", scoring="r2"), "default scoring"),
        (Ridge(penalty_factor=-1), "must be 0 or more"),
    ],
)
def test_what_does_not_combine_is_refused(model, message):
    X, y, *_ = gaussian(targets=2)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@each("cv", [None, 5])
@each("unit", [1e-3, 1e4])
def test_an_automatic_grid_follows_the_units_of_the_columns(cv, unit):
    X, y, *_ = gaussian(100, 40, noise=3)
    plain, scaled = (RidgeCV("auto", cv=cv).fit(X * each, y) for each in (1, unit))
    assert_allclose(scaled.alpha_, plain.alpha_ * unit**2)
    assert_allclose(scaled.predict(X * unit), plain.predict(X))
    assert plain.alphas_[0] < plain.alpha_ < plain.alphas_[-1]
    finest = RidgeCV(np.geomspace(1e-3, 1e5, 400), cv=cv).fit(X, y)
    assert_allclose(plain.best_score_, finest.best_score_, rtol=0.01)


@each("cv", [None, 5])
def test_the_rule_takes_the_largest_alpha_within_a_standard_error(cv):
    X, y, *_ = gaussian(100, 20, noise=2)
    alphas = np.random.default_rng(0).permutation(np.geomspace(0.1, 1e3, 30))
    best = RidgeCV(alphas, cv=cv, store_cv_results=cv is None).fit(X, y)
    losses = -best.score_path_ if cv else best.cv_results_.T
    at_best = losses[losses.mean(axis=1).argmin()]
    limit = at_best.mean() + at_best.std(ddof=1) / np.sqrt(len(at_best))
    chosen = RidgeCV(alphas, cv=cv, alpha_rule="1se").fit(X, y)
    assert chosen.alpha_ == alphas[losses.mean(axis=1) <= limit].max() > best.alpha_
    assert_allclose(chosen.coef_, Ridge(chosen.alpha_).fit(X, y).coef_)
