"""Kinds of data that have a quick route of their own. Each must take it, and stay exact."""

import numpy as np
import pytest
from direct_oracles import Problem, assert_solves, exact_left_out, gaussian
from numpy.testing import assert_allclose, assert_array_equal
from oracles import peak_bytes
from scipy import optimize, sparse
from sklearn import linear_model

from fastreg import LinearRegression, Moments, Ridge, RidgeCV
from fastreg._design.centred import CentredOperator
from fastreg._native import cost
from fastreg._native.threads import own_threads
from fastreg._ridge import dual, nonnegative, primal, shortcuts

each = pytest.mark.parametrize


@pytest.fixture
def forbid(monkeypatch):
    """Make a slow route an error."""

    def forbid(owner, name):
        monkeypatch.setattr(owner, name, lambda *_, **__: pytest.fail(f"{name} was called"))

    return forbid


def centred(X, y, weights=None):
    roots = np.sqrt(np.ones(len(y)) if weights is None else weights)
    return (((M - np.average(M.astype(float), 0, weights)).T * roots).T for M in (X, y))


def by_svd(X, y, alpha, weights=None):
    A, b = centred(X, y, weights)
    left, values, right = np.linalg.svd(A, full_matrices=False)
    return (b.T @ left * values / (values**2 + alpha)) @ right


def assert_left_out(problem, alphas, intercept=True):
    X, y, weights = problem
    want = np.column_stack([exact_left_out(problem, alpha, intercept) for alpha in alphas])
    squares = want**2 * (1 if weights is None else weights[:, None])
    model = RidgeCV(alphas, fit_intercept=intercept)
    assert model.fit(X, y, weights).best_score_ == pytest.approx(-squares.mean(0).min(), rel=1e-7)
    stored = model.set_params(store_cv_results=True).fit(X, y, weights).cv_results_
    assert_allclose(stored, squares, rtol=1e-6, atol=1e-9)


def with_large_columns(sizes):
    X, y = gaussian(12, 30)
    X[:, : len(sizes)] = np.exp(X[:, : len(sizes)]) * sizes
    return Problem(X, y, np.linspace(0.5, 2, 12))


@each("intercept", [True, False])
@each("sizes", [[1e6], [1e14], [1e4, 1e12, 1e8]], ids=str)
def test_large_columns_of_wide_data_need_no_orthogonal_factor(sizes, intercept, forbid):
    forbid(dual.Dual, "_whiten_orthogonally")
    problem = with_large_columns(sizes)
    model = Ridge(0.5, fit_intercept=intercept).fit(*problem)
    assert model.solver_ == "cholesky"
    assert_solves(model, problem, 0.5, rtol=1e-11)
    assert_solves(LinearRegression(fit_intercept=intercept).fit(*problem), problem, 0, rtol=1e-11)
    assert_left_out(problem, [0.1, 10], intercept)
    assert_left_out(problem, np.geomspace(1e-3, 1e3, 5), intercept)


def test_small_singular_values_survive_a_large_column():
    X, y, _ = with_large_columns([1e7])
    model = LinearRegression().fit(X, y)
    assert model.rank_ == 11
    assert_allclose(model.singular_[:11], np.linalg.svd(X - X.mean(0))[1][:11], rtol=1e-7)


@each("dtype", [np.float32, np.float64])
@each("kind", ["plain", "correlated", "large column", "offset"])
def test_wide_data_needs_no_float64_products(kind, dtype, monkeypatch):
    def products(self, features, filling, in_float32=False, make=CentredOperator.row_products):
        made.append(in_float32)
        return make(self, features, filling, in_float32)

    made = []
    monkeypatch.setattr(CentredOperator, "row_products", products)
    monkeypatch.setattr(cost, "FEWEST_ITERATED_ROWS", 0)
    monkeypatch.setattr(dual.dual_iteration, "ROWS_PER_STEP", {4: 2, 8: 2})
    X, y = gaussian(60, 1500)
    if kind == "correlated":
        X[:, 40:] *= 0.03
    X[:, 0] *= 1e5 if kind == "large column" else 1
    X = (X + 1e3 * (kind == "offset")).astype(dtype)
    weights = np.linspace(1, 1.2, 60)
    coef, want = Ridge().fit(X, y, weights).coef_, by_svd(X, y, 1.0, weights)
    assert made == [True] * (kind in ("correlated", "large column"))
    errors, slack = (coef - want) * X.std(axis=0), max(1e-10, np.finfo(dtype).eps)
    assert np.abs(errors).max() <= slack * np.abs(want * X.std(axis=0)).max()


def test_wide_data_too_collinear_for_float32_is_still_exact(monkeypatch):
    monkeypatch.setattr(cost, "FEWEST_ITERATED_ROWS", 0)
    X, y = gaussian(12, 40)
    X[1] = X[0] + 1e-4 * X[1]
    assert_solves(Ridge(1e-9).fit(X, y), Problem(X, y), 1e-9, rtol=1e-9)


def dummies(n, levels, scaled=True, n_once=0):
    rng = np.random.default_rng(0)
    codes = [rng.permutation(n) % count for count in levels]
    codes[-1][:n_once] = levels[-1] + np.arange(n_once)
    X = np.hstack([*(np.eye(each.max() + 1)[each] for each in codes), rng.standard_normal((n, 1))])
    y = X @ rng.standard_normal(X.shape[1]) + rng.standard_normal(n)
    return Problem(X / X.std(axis=0) if scaled else X, y, rng.uniform(0.5, 2, n))


@each("form", [np.asarray, sparse.csr_array])
@each("intercept", [True, False])
def test_full_sets_of_dummies_need_no_orthogonal_factor(form, intercept, forbid):
    forbid(primal.Primal, "_whiten_orthogonally")
    X, y, weights = problem = dummies(50, [3, 4, 6], n_once=2)
    model = LinearRegression(fit_intercept=intercept).fit(form(X), y, weights)
    assert_solves(model, problem, 0, rtol=1e-10)
    model = Ridge(1e-12, fit_intercept=intercept).fit(form(X), y, weights)
    assert_solves(model, problem, 1e-12, rtol=1e-10)


def test_dummies_have_their_rank_and_singular_values():
    X, y, _ = dummies(300, [3, 4, 60])
    model = LinearRegression().fit(X, y)
    assert model.rank_ == X.shape[1] - 3
    assert_allclose(model.singular_, np.linalg.svd(X - X.mean(0))[1], atol=1e-11)


def test_a_dependence_that_is_only_near_is_not_taken_for_exact():
    X, y, weights = dummies(50, [3, 4])
    X[:, 0] += 1e-8 * np.random.default_rng(1).standard_normal(50)
    model = LinearRegression().fit(X, y, weights)
    assert model.rank_ == X.shape[1] - 1
    assert_solves(model, Problem(X, y, weights), 0, rtol=1e-5)


@each("intercept", [True, False])
@each("scaled", [True, False])
def test_levels_seen_once_need_no_refit(scaled, intercept, forbid):
    forbid(shortcuts, "refitted_errors")
    assert_left_out(dummies(24, [2, 3], scaled, n_once=3), [1e-12, 1e-7, 1.0, 1e5], intercept)


def test_a_level_that_is_only_nearly_seen_once_is_refitted():
    X, y = gaussian(20, 3)
    X[:, 0] *= 1e-7
    X[4, 0] = 1.0
    assert_left_out(Problem(X, y), [1e-16, 1.0])


def nonnegative_ridge(X, y, alpha):
    A, b = centred(X, y)
    A = np.vstack([A, np.sqrt(alpha) * np.eye(A.shape[1])])
    return optimize.nnls(A, np.pad(b, (0, A.shape[1])), maxiter=10_000)[0]


def test_positive_ridge_on_many_features_needs_no_pivoting(monkeypatch, forbid):
    monkeypatch.setattr(cost, "FEWEST_DESCENT_FEATURES", 1)
    forbid(nonnegative, "by_pivoting")
    X, y = gaussian(400, 100)
    X[:, 3], X[:, 4] = 7.0, 5 * X[:, 4] + 1e6
    coef, want = Ridge(positive=True).fit(X, y).coef_, nonnegative_ridge(X, y, 1.0)
    assert_allclose(coef, want, atol=1e-8)
    assert_array_equal(coef > 0, want > 1e-12)


@each("shape", [(200, 60), (30, 60)])
def test_correlated_positive_ridge_moves_many_features_at_once(shape, forbid):
    forbid(nonnegative, "one_at_a_time")
    X, Y = gaussian(*shape, targets=2)
    X = X.cumsum(axis=1)
    want = [nonnegative_ridge(X, y, 3.0) for y in Y.T]
    assert_allclose(Ridge(3.0, positive=True).fit(X, Y).coef_, want, atol=1e-10)


def test_nearly_equal_positive_columns_are_refined_on_the_rows(forbid):
    forbid(nonnegative, "one_at_a_time")
    X, _ = gaussian(100, 4)
    X[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
    assert_allclose(LinearRegression(positive=True).fit(X, X.sum(axis=1)).coef_, 1, rtol=1e-10)


@each("seed", range(20))
def test_positive_least_squares_on_collinear_columns_reaches_the_minimum(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(5, 60, size=2)
    X = rng.standard_normal((n, 4)) @ rng.random((4, p))
    X += 10.0 ** -rng.integers(0, 7) * rng.standard_normal((n, p))
    X[:, 1], y = X[:, 0], X @ rng.standard_normal(p) + rng.standard_normal(n)
    coef, (A, b) = LinearRegression(positive=True).fit(X, y).coef_, centred(X, y)
    assert coef.min() >= 0
    least = np.linalg.norm(b - A @ nonnegative_ridge(X, y, 0.0))
    assert np.linalg.norm(b - A @ coef) <= least + 1e-8 * np.linalg.norm(b)


@each("per_target", [True, False])
@each("weighted", [True, False])
def test_many_targets_get_their_best_alphas_from_few_errors(per_target, weighted, forbid):
    forbid(dual.Dual, "left_out_errors")
    X, Y = gaussian(60, 90, targets=300, noise=np.geomspace(0.1, 100, 300))
    X, Y[:, 0] = X + X[:, :1], 0.0
    weights = np.geomspace(0.1, 10, 60) if weighted else None
    alphas = np.random.default_rng(0).permutation(np.geomspace(0.1, 1e5, 25))
    ours, theirs = (
        kind(alphas, alpha_per_target=per_target).fit(X, Y, weights)
        for kind in (RidgeCV, linear_model.RidgeCV)
    )
    assert_array_equal(ours.alpha_, theirs.alpha_)
    assert_allclose(ours.best_score_, theirs.best_score_, rtol=1e-9)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)


@each("outlier", [1.0, 300.0])
def test_scores_on_very_tall_data_keep_nine_digits(outlier):
    X, y = gaussian(20_000, 8)
    X[5] *= outlier
    y[5] += outlier
    A, b = centred(X, y)
    hat = A @ np.linalg.inv(A.T @ A + np.eye(8))
    errors = (b - hat @ (b @ A)) / (1 - 1 / len(y) - (hat * A).sum(axis=1))
    assert RidgeCV([1.0]).fit(X, y).best_score_ == pytest.approx(-np.mean(errors**2), rel=1e-9)


@each("scoring", [None, "neg_mean_absolute_error"])
@each("cv", [None, 3])
@each("shape", [(400, 10), (30, 300)])
def test_search_holds_no_array_per_alpha(shape, cv, scoring, monkeypatch):
    monkeypatch.setattr(cost, "MOST_PER_ALPHA", 1)
    (X, Y), alphas = gaussian(*shape, targets=100, noise=5), np.geomspace(0.1, 1e4, 20)
    model = RidgeCV(alphas, cv=cv, scoring=scoring)
    want = linear_model.RidgeCV(alphas, cv=cv, scoring=scoring).fit(X, Y)
    assert peak_bytes(lambda: model.fit(X, Y)) < 15 * 8 * 100 * max(shape)
    assert (model.alpha_, model.best_score_) == (want.alpha_, pytest.approx(want.best_score_))


def test_float32_coefficients_of_many_targets_widen_together():
    X, Y = gaussian(40, 300, targets=400)
    X = X.astype(np.float32)
    assert Ridge().fit(X, Y).coef_.dtype == np.float32
    Y[:, -1] *= 1e12  # its rounding would exceed the spread of the others
    model = Ridge().fit(X, Y)
    assert model.coef_.dtype == np.float64
    assert_allclose(model.coef_[0], by_svd(X, Y[:, 0], 1.0), atol=1e-10)


@each(
    ("model", "advice"),
    [(RidgeCV(), "cv=5"), (Ridge(solver="cholesky", fit_intercept=False), "solver='auto'")],
)
def test_a_sparse_problem_too_large_to_factor_is_refused(model, advice):
    X = sparse.eye(100_000, 50_000, format="csr")
    with pytest.raises(ValueError, match=rf"100,000 x 50,000 would need up to \d+ GB.*{advice}"):
        model.fit(X, np.arange(100_000.0))


def test_moments_peak_at_a_few_matrices():
    X, y = gaussian(1500, 1000)
    moments, matrix = Moments.from_data(X, y), 8 * 1000**2
    with own_threads(1):  # a thread that wakes late keeps the last task's buffers a little longer
        assert peak_bytes(lambda: Moments.from_data(X, y)) < 2.6 * matrix
        assert peak_bytes(lambda: moments + moments) < 2.6 * matrix
        assert peak_bytes(lambda: Ridge().fit_moments(moments)) < 1.6 * matrix
