"""The logistic and Poisson classes inside scikit-learn's checks and tools."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from likelihoods import KINDS, assert_optimal, model_for, problem, search_for
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastreg

each = pytest.mark.parametrize
SOLVERS = [
    "auto",
    "lbfgs",
    "newton-cg",
    "newton-cholesky",
    "newton-cd",
    "newton-cd-gram",
    "sag",
    "saga",
]


@parametrize_with_checks(
    [
        fastreg.LogisticRegression(),
        fastreg.LogisticRegression(l1_ratio=0.5),
        search_for("binary", [10, 0.1], 0, cv=3),
        fastreg.PoissonRegressor(),
        fastreg.PoissonRegressor(alpha=0.01, l1_ratio=0.5),
        fastreg.PoissonRegressorCV(cv=3, alphas=10),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.skipif(not sklearn.__version__.startswith("1.10"), reason="signatures follow 1.10")
@each("name", ["LogisticRegression", "LogisticRegressionCV", "PoissonRegressor"])
def test_signature_extends_that_of_scikit_learn(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (fastreg, linear_model))
    for parameter in theirs.values():
        assert (ours[parameter.name].kind, ours[parameter.name].default) == (
            parameter.kind,
            parameter.default,
        )
    assert {ours[added].kind for added in ours.keys() - theirs.keys() - {"penalty"}} == {
        inspect.Parameter.KEYWORD_ONLY
    }


@each("solver", SOLVERS)
@each("l1_ratio", [0, 0.5, 1])
def test_every_solver_name_takes_every_penalty(solver, l1_ratio):
    X, y = problem("multinomial")
    model = fastreg.LogisticRegression(solver=solver, l1_ratio=l1_ratio).fit(X, y)
    assert_optimal(model, X, y)


@each(
    ("penalty", "same"),
    [("l1", {"l1_ratio": 1}), ("l2", {}), ("elasticnet", {"l1_ratio": 0.3}), (None, {"C": np.inf})],
)
@pytest.mark.filterwarnings("ignore:Inconsistent values", "ignore:l1_ratio parameter")
def test_the_older_penalty_prevails(penalty, same):
    X, y = problem("binary")
    with pytest.warns(FutureWarning, match="'penalty' was deprecated"):
        model = fastreg.LogisticRegression(penalty, l1_ratio=0.3).fit(X, y)
    assert_array_equal(model.coef_, fastreg.LogisticRegression(**same).fit(X, y).coef_)


@each("kind", KINDS[:2])
def test_sparsified_model_still_serves(kind):
    X, y = problem(kind)
    model = fastreg.LogisticRegression(C=0.1, l1_ratio=1, warm_start=True).fit(X, y)
    want, names = model.predict_proba(X), list(model.nonzero_coef_)
    assert_allclose(model.sparsify().predict_proba(sparse.csr_array(X)), want)
    assert sparse.issparse(model.coef_)
    assert list(model.nonzero_coef_) == names
    assert_allclose(model.fit(X, y).predict_proba(X), want)


@each("kind", KINDS)
@each("is_search", [False, True])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_converted_model_needs_only_scikit_learn(kind, is_search):
    X, y = problem(kind)
    X = pd.DataFrame(X).add_prefix("x")
    model = (
        search_for(kind, cv=2)
        if is_search
        else model_for(kind, 0.03, 120, l1_ratio=0.5, solver="newton-cd")
    )
    plain = fastreg.to_sklearn(model.fit(X, y))
    assert b"fastreg" not in pickle.dumps(plain)
    assert_allclose(plain.predict(X), model.predict(X))
    assert plain.score(X, y) == pytest.approx(model.score(X, y))
    if kind != "poisson":
        assert_allclose(plain.predict_proba(X), model.predict_proba(X))
    assert clone(plain).fit(X, y).coef_.shape == model.coef_.shape


@each("method", ["predict", "predict_proba", "predict_log_proba", "decision_function"])
def test_predictions_need_a_fit(method):
    with pytest.raises(NotFittedError):
        getattr(fastreg.LogisticRegression(), method)(np.ones((2, 2)))


def test_meta_estimators_take_the_classifier():
    X, y = problem("multinomial", n=300, p=30)
    model = fastreg.LogisticRegression(C=0.05, l1_ratio=1)
    assert SelectFromModel(model, threshold=1e-9).fit(X, y).get_support().sum() == len(
        model.fit(X, y).nonzero_coef_
    )
    assert GridSearchCV(model, {"C": [1e-4, 0.3]}, error_score="raise").fit(X, y).best_params_ == {
        "C": 0.3
    }
    assert_allclose(CalibratedClassifierCV(model).fit(X, y).predict_proba(X).sum(axis=1), 1)
