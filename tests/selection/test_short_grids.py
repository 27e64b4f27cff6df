"""Warnings of a grid that ends too soon, and of units that undo the penalty, in every model."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes

import fastreg

each = pytest.mark.parametrize


def messages(fit, *data, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit(*data, **options)
    return [str(each.message) for each in caught if each.category is UserWarning]


def with_income(effect):
    """The first column is in units so large that the grid ends before any other enters."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 6))
    y = effect * X[:, 0] + X[:, 1] - X[:, 2] + rng.normal(size=300)
    return X * [1e6, 1, 1, 1, 1, 1], y


SEARCHES = [
    fastreg.LassoCV(),
    fastreg.LassoCV(alpha_rule="1se"),
    fastreg.ElasticNetCV(l1_ratio=[0.5, 1]),
    fastreg.GroupLassoCV(),
    fastreg.PoissonRegressorCV(l1_ratio=1, eps=1e-3, alphas=20),
]


@each("form", [np.asarray, sparse.csr_array])
@each("effect", [0, 1], ids=["noise", "signal"])
@each("model", SEARCHES, ids=repr)
def test_one_large_column_that_sets_the_grid_is_reported(model, effect, form):
    X, y = with_income(effect)
    y = np.exp(y / 4)
    (message,) = messages(clone(model).fit, form(X), y)
    assert 'eps="auto", or set standardize=True' in message
    for remedy in {"eps": "auto"}, {"standardize": True}:
        mended = clone(model).set_params(**remedy)
        assert not messages(mended.fit, form(X), y)
        assert mended.score(X, y) > 0.4


@each("model", SEARCHES, ids=repr)
def test_small_columns_of_noise_are_no_cause_to_warn(model):
    X, _ = with_income(0)
    y = X[:, 0] / 1e6 + np.random.default_rng(1).normal(size=300)
    assert not messages(clone(model).fit, X, np.exp(y / 4))


@each("effect", [0, 1], ids=["noise", "signal"])
def test_a_path_class_reports_it_too(effect):
    X, y = with_income(effect)
    (message,) = messages(fastreg.LassoPath().fit, X, y)
    assert "a smaller eps, or set standardize=True" in message
    for remedy in {"eps": 1e-9}, {"standardize": True}:
        assert not messages(fastreg.LassoPath(**remedy).fit, X, y)


def test_a_grid_that_the_user_ended_is_no_cause_to_warn():
    X, y = with_income(1)
    assert not messages(fastreg.LassoCV(alphas=[1e5, 1e3]).fit, X, y)
    assert not messages(fastreg.LassoCV(max_features=1, eps=1e-8).fit, X, y)
    assert not messages(fastreg.LassoCV().fit, *load_diabetes(return_X_y=True, scaled=False))


@each("l1_ratio", [0, 1])
@each("unit", [1e-7, 1e-5])
def test_a_logistic_grid_that_ends_too_soon_is_reported(unit, l1_ratio):
    X, y = with_income(1)
    X, model = X * unit, fastreg.LogisticRegressionCV(l1_ratios=[l1_ratio])
    (message,) = messages(model.fit, X, y > 0)
    assert 'alphas="auto"' in message
    assert not messages(model.set_params(alphas="auto").fit, X, y > 0)
    assert model.score(X, y > 0) > 0.75


def test_an_ordinary_logistic_search_is_quiet():
    assert not messages(
        fastreg.LogisticRegressionCV(cv=2).fit, *load_breast_cancer(return_X_y=True)
    )


def wide(large_unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 100))
    counts = rng.poisson(np.exp(1 + X[:, -1] / 2))
    X[:, :80] *= large_unit
    return X, counts


@each(
    "model",
    [
        fastreg.LogisticRegression(),
        fastreg.LogisticRegression(l1_ratio=1),
        fastreg.LogisticRegressionCV(Cs=[0.1, 1], cv=2),
        fastreg.PoissonRegressor(),
        fastreg.PoissonRegressor(l1_ratio=1),
        fastreg.PoissonRegressorCV(alphas=[1, 0.5], cv=2),
    ],
    ids=repr,
)
def test_units_that_undo_the_penalty_of_a_likelihood_are_reported(model):
    X, counts = wide(1e4)
    y = counts > 2 if "Logistic" in repr(model) else counts
    (message,) = messages(clone(model).fit, X, y)
    assert "undone the penalty" in message
    assert not messages(clone(model).set_params(standardize=True).fit, X, y)
    assert not messages(clone(model).fit, wide(1)[0], y)


def test_a_ridge_penalty_that_holds_is_quiet():
    X, counts = wide(1e4)
    assert not messages(fastreg.LogisticRegression(C=1e-11).fit, X, counts > 2)


@each("path", [fastreg.lasso_path, fastreg.enet_path, fastreg.group_lasso_path])
def test_units_that_undo_the_penalty_of_a_path_are_reported(path):
    X, y = wide(1e4)
    (message,) = messages(path, X, y, alphas=[1e5, 1])
    assert "undone the penalty" in message
    assert not messages(path, X, y, alphas=[1e5, 1e4])
    assert not messages(path, wide(1)[0], y, alphas=[1, 0.01])
