"""solver="liblinear" minimises liblinear's objective, in which the intercept is penalised."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from likelihoods import assert_optimal, problem
from numpy.testing import assert_allclose, assert_array_equal
from oracles import dense
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

import fastreg
from fastreg.plot import plot_cv, plot_path

each = pytest.mark.parametrize
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
VERSION = tuple(map(int, sklearn.__version__.split(".")[:2]))
needs_one_vs_rest = pytest.mark.skipif(VERSION >= (1, 8), reason="three classes are refused")


def liblinear(**options):
    return fastreg.LogisticRegression(solver="liblinear", **options)


def search(**options):
    options = {"scoring": "neg_log_loss", "use_legacy_attributes": False, "cv": 3} | options
    return fastreg.LogisticRegressionCV(solver="liblinear", **options)


def lazy_terms(X):
    return fastreg.PolynomialFeatures(2, include_bias=False).fit_transform(X)


def assert_minimises_liblinears_objective(model, X, y, weights=None, kkt=1e-8):
    """It must be the optimal model without an intercept, on X beside a constant column."""
    scaling = 1.0 if model.intercept_scaling == "deprecated" else model.intercept_scaling
    wider = fastreg.LogisticRegression(**model.get_params()).set_params(fit_intercept=False)
    if model.penalty_factor is not None:
        wider.penalty_factor = np.append(model.penalty_factor, 1.0)
    wider.classes_, wider.intercept_ = model.classes_, 0.0
    wider.coef_ = np.c_[model.coef_, model.intercept_ / scaling]
    assert_optimal(wider, np.c_[dense(X), np.full(len(y), scaling)], y, weights, kkt)


@each("l1_ratio", [0, 1])
@each("scaling", [0.3, 1, 20])
def test_it_agrees_with_a_converged_liblinear(l1_ratio, scaling):
    X, y = problem("binary", rarity=2)
    options = {"C": 0.2, "intercept_scaling": scaling, "class_weight": {0: 1, 1: 2}}
    ratio = {"penalty": ["l2", "l1"][l1_ratio]} if VERSION < (1, 8) else {"l1_ratio": l1_ratio}
    theirs = linear_model.LogisticRegression(
        solver="liblinear", tol=1e-9, max_iter=1000, random_state=0, **options, **ratio
    ).fit(X, y)
    ours = liblinear(l1_ratio=l1_ratio, **options).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)


@each("form", [np.asfortranarray, np.float32, sparse.csr_array, sparse.csc_matrix, pd.DataFrame])
@each("l1_ratio", [0, 0.5, 1])
@each("standardize", [False, True])
def test_it_takes_our_options(form, l1_ratio, standardize):
    X, y = problem("binary", rarity=2)
    X = form(X * np.geomspace(0.1, 100, 8) * (X > -0.5))
    weights = np.random.default_rng(0).uniform(0, 2, len(y))
    factors = np.array([0, 1, 2, np.inf, 1, 1, 0.5, 1])
    model = liblinear(
        alpha=2, l1_ratio=l1_ratio, intercept_scaling=3, penalty_factor=factors,
        standardize=standardize,
    ).fit(X, y, weights)  # fmt: skip
    assert model.intercept_[0]
    assert model.standardized_coef_.shape == (1, 8)
    assert_minimises_liblinears_objective(model, X, y, weights)


@each("l1_ratio", [0, 1])
@each("offset", [2e3, 1.7e9])
def test_columns_far_from_zero(l1_ratio, offset):
    X, y = problem("binary", rarity=1)
    X[:, :2] = offset * (1 + X[:, :2] / 100)
    assert_minimises_liblinears_objective(liblinear(l1_ratio=l1_ratio).fit(X, y), X, y)


def test_sparse_X_is_not_made_dense():
    """As an array it would take 160 GB."""
    rng = np.random.default_rng(0)
    at = np.arange(20_000), rng.integers(50, size=20_000) * 20_000
    X = sparse.csr_array((np.ones(20_000), at), shape=(20_000, 1_000_000))
    y = rng.random(20_000) < 0.1 + 0.5 * (at[1] == 0)
    model, used = liblinear().fit(X, y), np.unique(at[1])
    model.coef_ = model.coef_[:, used]
    assert_minimises_liblinears_objective(model, X[:, used], y, kkt=1e-4)


@each(("n_columns", "l1_ratio"), [(5, 0), (5, 1), (250, 0), (250, 1)])
def test_lazy_terms(n_columns, l1_ratio):
    X, y = problem("binary", n=80, p=n_columns, rarity=2)
    terms = lazy_terms(X)
    model = liblinear(alpha=4, l1_ratio=l1_ratio, intercept_scaling=10).fit(terms, y)
    assert len(model.nonzero_coef_) == np.count_nonzero(model.coef_)
    assert_minimises_liblinears_objective(model, np.asarray(terms), y, kkt=1e-4)


@each("kind", ["array", "frame", "integers", "wide"])
def test_dask(kind):
    da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
    X, y = problem("binary", p=20_000 if kind == "wide" else 8, rarity=2)
    X = X.round().astype(np.int8) if kind == "integers" else X
    lazy = da.from_array(
        X, chunks=((70, 50), (10_000, 10_000)) if kind == "wide" else ((70, 0, 50), 8)
    )
    if kind == "frame":
        lazy = dd.from_pandas(pd.DataFrame(X).add_prefix("x"), npartitions=2)
    model = liblinear(alpha=3, l1_ratio=0.8, intercept_scaling=2.5).fit(lazy, y)
    assert model.n_features_in_ == X.shape[1]
    assert model.intercept_[0]
    assert_minimises_liblinears_objective(model, X, y, kkt=1e-4)


def deviance_scorer(model, X, y):
    return -log_loss(y, model.predict_proba(X))


@each("scoring", ["neg_log_loss", deviance_scorer])
@each("l1_ratio", [0, 1])
def test_a_search_scores_the_fits_on_its_folds(scoring, l1_ratio):
    X, y = problem("binary", rarity=2)
    alphas = [1, 20, 4]
    model = search(
        alphas=alphas, l1_ratios=[l1_ratio], intercept_scaling=2, scoring=scoring, tol=1e-9
    ).fit(X, y)
    for fold, (train, test) in enumerate(StratifiedKFold(3).split(X, y)):
        for place, alpha in enumerate(alphas):
            one = liblinear(alpha=alpha, l1_ratio=l1_ratio, intercept_scaling=2)
            one.fit(X[train], y[train])
            score = deviance_scorer(one, X[test], y[test])
            assert model.scores_[fold, 0, place] == pytest.approx(score)
            want = np.c_[one.coef_, one.intercept_]
            assert_allclose(model.coefs_paths_[fold, 0, place], want, atol=1e-6)


@each("form", [np.asarray, sparse.csr_array, lazy_terms])
def test_a_search_has_an_automatic_grid_a_path_and_plots(form):
    X, y = problem("binary", rarity=2)
    X = form(X)
    model = search(alphas="auto", l1_ratios=[1], store_path=True, standardize=True).fit(X, y)
    assert_array_equal(model.at("min").coef_, model.coef_)
    assert model.intercept_[0]
    for alpha in (model.alpha_, model.alphas_[5]):
        assert_minimises_liblinears_objective(
            model.at(alpha=alpha), np.asarray(dense(X)), y, kkt=1e-4
        )
    plot_cv(model)
    plot_path(model, standardized=True)


@pytest.mark.skipif(VERSION < (1, 8), reason="three classes are fitted one against the rest")
@each("make", [liblinear, search])
def test_three_classes_are_refused_where_scikit_learn_refuses_them(make):
    with pytest.raises(ValueError, match="OneVsRestClassifier"):
        make().fit(*problem("multinomial"))


@needs_one_vs_rest
@each("class_weight", [None, {0: 3, 1: 1, 2: 0.5}])
@each("name", ["LogisticRegression", "LogisticRegressionCV"])
def test_three_classes_are_fitted_one_against_the_rest(name, class_weight):
    X, y = problem("multinomial")
    options = {"solver": "liblinear", "tol": 1e-10, "class_weight": class_weight}
    options |= {"Cs": [0.01, 0.3, 5], "cv": 3} if name.endswith("CV") else {}
    ours, theirs = (getattr(each, name)(**options).fit(X, y) for each in (fastreg, linear_model))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert_allclose(np.exp(ours.predict_log_proba(X)), ours.predict_proba(X))
    assert_allclose(fastreg.to_sklearn(ours).predict_proba(X), ours.predict_proba(X))
    if name.endswith("CV"):
        assert_array_equal(ours.C_, theirs.C_)
        assert_allclose(ours.scores_[2], theirs.scores_[2])
        assert_allclose(ours.coefs_paths_[1], theirs.coefs_paths_[1], atol=1e-5)
