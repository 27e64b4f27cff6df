"""The ridge classifiers and `ridge_regression`, against scikit-learn where it is exact."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastreg

each = pytest.mark.parametrize
KINDS = ["binary", "classes", "multilabel"]
ALPHAS = [0.1, 30.0, 1000.0]
# scikit-learn 1.6 looks for the default positive label even among three classes.
MACRO_F1 = make_scorer(f1_score, average="macro", pos_label=None)


def labelled(kind, n=90, p=6):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    scores = X[:, :3] + rng.standard_normal((n, 3)) + [0.5, 0, 0]
    if kind == "multilabel":
        return X, (scores > 0) * 1
    return X, np.array(["c", "a", "b"])[scores[:, : 2 if kind == "binary" else 3].argmax(axis=1)]


@parametrize_with_checks(
    [fastreg.RidgeClassifier(), fastreg.RidgeClassifierCV()],
    expected_failed_checks=lambda _: {
        "check_non_transformer_estimators_n_iter": "As in scikit-learn, a direct solver has none."
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each("kind", KINDS)
@each("p", [6, 150])
@each("form", [np.asarray, sparse.csr_array, pd.DataFrame])
@each("class_weight", [None, "balanced"])
def test_a_fit_is_that_of_scikit_learn(kind, p, form, class_weight):
    X, y = labelled(kind, p=p)
    weights = np.linspace(0.5, 2, len(y))
    ours = fastreg.RidgeClassifier(class_weight=class_weight).fit(form(X), y, weights)
    theirs = linear_model.RidgeClassifier(class_weight=class_weight).fit(X, y, weights)
    new = X[::-1] * 2 + 1
    assert_allclose(ours.decision_function(form(new)), theirs.decision_function(new), atol=1e-9)
    assert_array_equal(ours.predict(form(new)), theirs.predict(new))
    assert_array_equal(fastreg.to_sklearn(ours).predict(new), theirs.predict(new))
    assert ours.score(form(X), y, weights) == pytest.approx(theirs.score(X, y, weights))


@each("kind", KINDS)
@each("cv", [None, 3])
def test_a_search_is_that_of_scikit_learn(kind, cv):
    X, y = labelled(kind)
    ours = fastreg.RidgeClassifierCV(ALPHAS, cv=cv).fit(X, y)
    theirs = linear_model.RidgeClassifierCV(ALPHAS, cv=cv).fit(X, y)
    assert ours.alpha_ == theirs.alpha_
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)


@each("kind", ["binary", "classes"])
@each("scoring", ["f1_macro", MACRO_F1], ids=["name", "object"])
def test_leave_one_out_scores_are_those_of_refits(kind, scoring):
    X, y = labelled(kind, n=40)
    predicted = cross_val_predict(linear_model.RidgeClassifier(5.0), X, y, cv=LeaveOneOut())
    search = fastreg.RidgeClassifierCV([5.0], scoring=scoring).fit(X, y)
    assert search.best_score_ == pytest.approx(f1_score(y, predicted, average="macro"))


def test_a_solver_of_scikit_learn_gets_the_signs():
    X, y = labelled("classes")
    iterated = fastreg.RidgeClassifier(solver="lsqr", tol=1e-12).fit(X, y)
    assert_allclose(iterated.coef_, fastreg.RidgeClassifier().fit(X, y).coef_, atol=1e-9)


def test_dask_and_moments_are_refused_by_name():
    X, y = labelled("binary")
    assert not hasattr(fastreg.RidgeClassifier(), "fit_moments")
    with pytest.raises(TypeError, match="RidgeClassifierCV needs X in memory"):
        fastreg.RidgeClassifierCV().fit(pytest.importorskip("dask.array").from_array(X), y)


def test_ridge_regression_solves_the_normal_equations():
    X, y = labelled("multilabel")
    want = np.linalg.solve(X.T @ X + 2 * np.eye(6), X.T @ y).T
    assert_allclose(fastreg.ridge_regression(X, y, 2.0), want)
    coef, n_iter, intercept = fastreg.ridge_regression(
        X, y, 2.0, return_n_iter=True, return_intercept=True
    )
    assert n_iter is None
    assert_allclose(intercept, y.mean(axis=0) - coef @ X.mean(axis=0))
