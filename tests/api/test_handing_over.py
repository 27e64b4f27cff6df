"""What goes to scikit-learn: the data for its ridge solvers, and converted models."""

import pickle

import numpy as np
import pandas as pd
import pytest
from likelihoods import problem
from numpy.testing import assert_allclose, assert_array_equal
from oracles import dense, regression
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline

import fastreg

each = pytest.mark.parametrize
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:The best")


def ridge(solver, **options):
    return fastreg.Ridge(solver=solver, positive=solver == "lbfgs", random_state=0, **options)


@each("solver", ["lsqr", "sag", "saga", "lbfgs"])
@each("form", [np.array, np.asfortranarray, pd.DataFrame])
def test_ridge_solvers_leave_X_alone(solver, form):
    X, y = regression()
    given = form(X + 5)
    ridge(solver, copy_X=False).fit(given, y, np.linspace(1, 2, len(y)))
    assert_array_equal(given, X + 5)


@each("solver", ["lsqr", "sag", "saga", "lbfgs"])
def test_ridge_solvers_have_our_checks(solver):
    X, y = regression()
    with pytest.raises(ValueError, match="Negative values"):
        ridge(solver).fit(X, y, np.r_[-1, np.ones(len(y) - 1)])
    with pytest.raises(ValueError, match="at least one non-zero"):
        ridge(solver).fit(X, y, np.zeros(len(y)))
    with pytest.raises(ValueError, match="squares overflow"):
        ridge(solver).fit(X * 1e200, y)
    with pytest.raises(ValueError, match="squares overflow"):
        ridge(solver).fit(X, y * 1e200)
    with pytest.raises(ValueError, match="finite and not negative"):
        ridge(solver, alpha=[-1.0]).fit(X, y)


def test_every_model_in_a_grid_is_converted():
    X, y = problem("poisson")
    models = [
        fastreg.Lasso(0.1), fastreg.LassoPath(), fastreg.GroupLasso(0.1), fastreg.RidgeCV(),
        fastreg.PoissonRegressorCV(alphas=3, l1_ratio=[0.5, 1]),
    ]  # fmt: skip
    grid = {"terms": [fastreg.PolynomialFeatures(1), "passthrough"], "model": models}
    pipeline = Pipeline([("terms", "passthrough"), ("model", fastreg.ElasticNetPath())])
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y)
    plain = fastreg.to_sklearn(search)
    assert b"fastreg" not in pickle.dumps(plain)
    assert_allclose(plain.predict(X), search.predict(X))
    assert type(search.cv_results_["param_model"][0]) is fastreg.Lasso


@each("form", [np.asarray, sparse.csr_array, lambda X: pd.DataFrame(X, columns=["year"])])
@each("is_nested", [False, True])
def test_float32_terms_predict_the_same(form, is_nested):
    years = np.linspace(1990, 2020, 60, dtype=np.float32)[:, None]
    X, y = form(years), ((years[:, 0].astype(float) - 2005) / 10) ** 3
    terms = fastreg.PolynomialFeatures(3, include_bias=False)
    if is_nested:
        terms = make_column_transformer((terms, [0]), sparse_threshold=0)
    model = make_pipeline(terms, fastreg.LinearRegression()).fit(X, y)
    plain = fastreg.to_sklearn(model)
    assert b"fastreg" not in pickle.dumps(plain)
    assert_allclose(plain.predict(X), model.predict(X), atol=1e-6)
    assert_array_equal(plain[:-1].get_feature_names_out(), model[:-1].get_feature_names_out())
    if not is_nested:  # a ColumnTransformer refits from a template that has seen no data
        assert dense(clone(plain)[:-1].fit_transform(X)).dtype == np.float64


@each(
    "model",
    [
        fastreg.LogisticRegression(alpha=5),
        fastreg.LogisticRegression(alpha=0, solver="newton-cd"),
        fastreg.LogisticRegression(C=0.2, l1_ratio=1, solver="lbfgs"),
        fastreg.LogisticRegression("l1", C=0.2, solver="liblinear", intercept_scaling=3),
        fastreg.LogisticRegression(None),
        fastreg.LogisticRegressionCV(alphas=[1e3, 3], cv=2, scoring="neg_log_loss"),
        fastreg.LogisticRegressionCV(Cs=[1e-3, 0.3], cv=2, penalty="l1"),
        fastreg.PoissonRegressor(alpha=0.1),
    ],
    ids=lambda model: " ".join(repr(model).split()),
)
@pytest.mark.filterwarnings("ignore:Inconsistent values", "ignore:Setting penalty=None")
def test_scikit_learn_refits_a_converted_model_to_the_same_minimum(model):
    X, y = problem("binary")
    model = clone(model).set_params(tol=1e-7, max_iter=10_000).fit(X, y)
    assert_allclose(clone(fastreg.to_sklearn(model)).fit(X, y).coef_, model.coef_, atol=1e-3)


@pytest.mark.parametrize(
    "model",
    [
        fastreg.RidgeCV(alphas="auto"),
        fastreg.RidgeClassifierCV(alphas="auto"),
        fastreg.LassoCV(eps="auto"),
        fastreg.ElasticNetCV(l1_ratio=0, eps="auto"),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learn_searches_the_grid_that_auto_found(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3))
    y = (X[:, 0] + rng.normal(size=40) > 0).astype(int)
    model.fit(X, y)
    assert fastreg.to_sklearn(model).fit(X, y).alpha_ == pytest.approx(model.alpha_)


def test_a_model_that_is_held_twice_or_by_another_is_converted_once():
    X = np.random.default_rng(0).normal(size=(20, 3))
    inner = fastreg.Lasso(0.1).fit(X, X[:, 0])
    outer = fastreg.Ridge().fit(X, X[:, 0])
    outer.others_ = [inner, inner]
    first, second = fastreg.to_sklearn(outer).others_
    assert type(first) is linear_model.Lasso
    assert first is second
