"""scoring= gives what the scorer says of plain refits."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from oracles import regression
from scipy import sparse
from sklearn.metrics import get_scorer, make_scorer, mean_pinball_loss
from sklearn.model_selection import KFold, LeaveOneOut

from fastreg import ElasticNet, ElasticNetCV, Lasso, LassoCV, MultiTaskLasso, MultiTaskLassoCV

each = pytest.mark.parametrize
ALPHAS = [1.0, 0.2, 0.01]
SCORINGS = [
    *("r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"),
    *("neg_median_absolute_error", "explained_variance"),
    make_scorer(mean_pinball_loss, alpha=0.8, greater_is_better=False),
]


def by_refits(make, scoring, X, y, weights, cv):
    def score(alpha, train, test):
        model = make(alpha, tol=1e-10).fit(X[train], y[train], *[w[train] for w in weights])
        params = {"sample_weight": weights[0][test]} if weights else {}
        return get_scorer(scoring)(model, X[test], y[test], **params)

    return np.array([[score(alpha, *split) for split in cv.split(X)] for alpha in ALPHAS])


@each("scoring", SCORINGS)
@each("form", [np.asarray, sparse.csr_array])
@each("p", [6, 120])
@each("tasks", [0, 2])
@each("is_weighted", [False, True])
def test_scores_are_those_of_refits(scoring, form, p, tasks, is_weighted):
    X, y = regression(p=p, tasks=tasks, noise=1)
    weights = [np.random.default_rng(0).integers(1, 5, len(y)) / 4] * is_weighted
    search, plain = (MultiTaskLassoCV, MultiTaskLasso) if tasks else (LassoCV, Lasso)
    model = search(alphas=ALPHAS, cv=3, scoring=scoring, tol=1e-10).fit(form(X), y, *weights)
    expected = by_refits(plain, scoring, form(X), y, weights, KFold(3))
    assert_allclose(model.score_path_, expected, rtol=1e-6, atol=1e-8)
    assert model.alpha_ == ALPHAS[expected.mean(axis=1).argmax()]
    assert model.mse_path_.shape == expected.shape


def test_one_standard_error_follows_the_score():
    X, y = regression(noise=2)
    model = LassoCV(scoring="r2", alpha_rule="1se").fit(X, y)
    means, best = model.score_path_.mean(axis=1), model.score_path_.mean(axis=1).argmax()
    bar = means[best] - model.score_path_[best].std(ddof=1) / np.sqrt(5)
    assert model.alpha_ == model.alphas_[means >= bar].max() > model.alpha_min_
    assert not hasattr(model.set_params(scoring=None).fit(X, y), "score_path_")


def test_a_callable_gets_a_fitted_model_and_the_users_frame():
    X, y = regression()
    frame = pd.DataFrame(X, columns=list("abcdef"))

    def fewest(model, rows, target):
        assert type(model) is ElasticNet
        assert model.predict(rows[list("abcdef")]).shape == target.shape
        return -len(model.nonzero_coef_) - model.l1_ratio

    model = ElasticNetCV(l1_ratio=[0.9, 0.2], scoring=fewest, alphas=[99, 0.01]).fit(frame, y)
    assert (model.alpha_, model.l1_ratio_) == (99, 0.2)


def test_alphas_that_a_scorer_refuses_are_passed_over():
    X, y = regression()
    with pytest.warns(match="could not be scored"):
        model = LassoCV(scoring="neg_mean_poisson_deviance").fit(X, np.exp(y / y.std() * 2))
    assert np.isfinite(model.score_path_[model.alphas_ == model.alpha_]).all()
    with pytest.raises(ValueError, match="non-negative y"):
        model.fit(X, y - y.mean())


def test_leave_one_out():
    X, y = regression(n=25, noise=1)
    model = LassoCV(alphas=ALPHAS, cv=LeaveOneOut(), scoring="neg_mean_absolute_error").fit(X, y)
    assert_allclose(model.score_path_, by_refits(Lasso, model.scoring, X, y, [], model.cv), 1e-6)
    pooled = model.set_params(scoring="r2").fit(X, y).score_path_[:, 0]
    assert_allclose(pooled, 1 - model.mse_path_.mean(axis=1) / y.var())


def test_dask_takes_only_scores_that_need_no_rows():
    X, y = regression(noise=1)
    model, lazy = LassoCV(alphas=ALPHAS, scoring="r2"), da.from_array(X, chunks=(25, -1))
    assert_allclose(model.fit(lazy, y).score_path_, model.fit(X, y).score_path_)
    with pytest.raises(ValueError, match="needs the rows themselves"):
        model.set_params(scoring="neg_mean_absolute_error").fit(lazy, y)


def test_metadata_reaches_the_scorer():
    X, y = regression()

    def total(truth, guess, tags):
        return tags.sum()

    with sklearn.config_context(enable_metadata_routing=True):
        scoring = make_scorer(total).set_score_request(tags=True)
        model = LassoCV(alphas=ALPHAS, cv=2, scoring=scoring).fit(X, y, tags=np.arange(60))
    assert model.score_path_[0].tolist() == [sum(range(30)), sum(range(30, 60))]
