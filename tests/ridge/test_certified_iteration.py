"""Sparse ridge that could be factored is exact, whether an iteration or the factor finishes it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastreg import LinearRegression, Ridge
from fastreg._ridge import forms
from fastreg._solver.counters import counting

each = pytest.mark.parametrize


def documents(n, p, n_targets):
    rng = np.random.default_rng(0)
    X = rng.random((n, p)) * (rng.random((n, p)) < 0.02)
    return X, X[:, :n_targets] + rng.standard_normal((n, n_targets)), np.arange(n) % 3.0


def assert_exact(model, X, Y, weights):
    roots = np.sqrt(weights)[:, None]
    A = (X - model.fit_intercept * np.average(X, axis=0, weights=weights)) * roots
    expected = np.linalg.solve(A.T @ A + model.alpha * np.eye(X.shape[1]), A.T @ (Y * roots)).T
    assert_allclose(np.atleast_2d(model.coef_), expected, rtol=0, atol=1e-8 * abs(expected).max())


@each("shape", [(900, 500), (700, 900)])
@each("form", [sparse.csr_array, sparse.csc_matrix])
@each("n_targets", [1, 3])
@each("fit_intercept", [True, False])
def test_an_easy_problem_is_iterated(shape, form, n_targets, fit_intercept):
    X, Y, weights = documents(*shape, n_targets)
    Y[:, 1:2] = 0.0
    model = Ridge(10.0, fit_intercept=fit_intercept).fit(form(X), Y, weights)
    assert model.solver_ == "sparse_cg"
    assert_exact(model, X, Y, weights)


def test_a_factor_takes_over_once_the_steps_are_spent(monkeypatch):
    monkeypatch.setattr(forms, "affordable_steps", lambda _: 3)
    X, Y, weights = documents(900, 500, 1)
    model = Ridge().fit(sparse.csr_array(X), Y, weights)
    assert model.solver_ == "cholesky"
    assert_exact(model, X, Y, weights)


@each(("unit", "solver"), [(4.0, "sparse_cg"), (1e3, "cholesky")])
def test_a_column_in_another_unit_is_left_to_the_factor(unit, solver):
    X, Y, weights = documents(900, 500, 1)
    X[:, 7] *= unit
    model = Ridge(10.0).fit(sparse.csr_array(X), Y, weights)
    assert model.solver_ == solver
    assert_exact(model, X, Y, weights)


@each("trait", ["plain", "repeated row", "odd unit"])
@each("fit_intercept", [True, False])
def test_wide_least_squares_has_the_least_norm(trait, fit_intercept):
    X, Y, weights = documents(700, 1800, 1)
    if trait == "repeated row":
        X[2] = X[1]
    if trait == "odd unit":
        X[:, 7] /= 100
    with counting() as counts:
        model = LinearRegression(fit_intercept=fit_intercept).fit(sparse.csr_array(X), Y, weights)
    assert (counts["ridge_steps"] > 0) == (trait != "odd unit")
    roots = np.sqrt(weights)[:, None]
    A = (X - fit_intercept * np.average(X, axis=0, weights=weights)) * roots
    expected = np.linalg.lstsq(A, Y * roots, rcond=1e-12)[0].T
    assert_allclose(model.coef_, expected, rtol=0, atol=1e-8 * abs(expected).max())
