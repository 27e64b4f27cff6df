"""`LogisticRegressionCV` and `PoissonRegressorCV`, against plain fits on each fold."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from likelihoods import KINDS, assert_optimal, optimality, plain_of, problem, search_for
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model, metrics
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

import fastreg
from fastreg.plot import plot_cv, plot_path

each = pytest.mark.parametrize
ALPHAS = {"binary": [20, 5, 1], "multinomial": [20, 5, 1], "poisson": [0.2, 0.05, 0.01]}
needs_1_9 = pytest.mark.skipif(not sklearn.__version__.startswith("1.9"), reason="follows 1.9")


def scores_of(search):
    """By fold and alpha."""
    return search.scores_[:, 0] if hasattr(search, "scores_") else search.score_path_.T


def refits(search, alphas, X, y, weights):
    for train, test in search.cv.split(X, y):
        for alpha in alphas:
            strength = {"C": 1 / alpha} if hasattr(search, "C_") else {"alpha": alpha}
            yield (
                plain_of(search)
                .set_params(**strength, tol=1e-9)
                .fit(X[train], y[train], weights[train]),
                test,
            )


@each("kind", KINDS)
@each("l1_ratio", [0, 0.5, 1])
@each("p", [8, 150])
@each("form", [np.asarray, sparse.csr_array])
@each("options", [{}, {"standardize": True, "fit_intercept": False}], ids=str)
def test_scores_are_those_of_plain_fits(kind, l1_ratio, p, form, options):
    X, y = problem(kind, p=p)
    X, weights = form(X * (np.abs(X) > 0.5) * (1 + np.arange(p) % 3)), np.arange(120) % 4.0
    scoring = "neg_mean_poisson_deviance" if kind == "poisson" else "neg_log_loss"
    search = search_for(
        kind, ALPHAS[kind], l1_ratio, cv=KFold(3), scoring=scoring, tol=1e-9, **options
    )
    search.fit(X, y, weights)
    fits = list(refits(search, ALPHAS[kind], X, y, weights))
    want = [
        metrics.get_scorer(scoring)(fit, X[at], y[at], sample_weight=weights[at])
        for fit, at in fits
    ]
    assert_allclose(scores_of(search).ravel(), want, rtol=1e-6)
    assert_allclose(
        search.coef_, plain_of(search).set_params(tol=1e-9).fit(X, y, weights).coef_, atol=1e-6
    )
    if kind == "poisson":
        assert_allclose(search.deviance_path_, -search.score_path_)
    else:
        paths = search.coefs_paths_[:, 0].reshape(9, len(search.coef_), -1)
        assert_allclose(paths[..., :p], [fit.coef_ for fit, _ in fits], atol=1e-5)


@each(
    ("kind", "scoring"),
    [
        *(
            ("binary", name)
            for name in ("accuracy", "roc_auc", "f1", "average_precision", "neg_brier_score")
        ),
        *(
            ("multinomial", name)
            for name in ("accuracy", "f1_macro", "roc_auc_ovr", "balanced_accuracy")
        ),
        *(("poisson", name) for name in ("neg_mean_absolute_error", "r2")),
    ],
)
@each("is_callable", [False, True])
def test_any_scorer_gets_sample_weights_but_not_class_weights(kind, scoring, is_callable):
    X, y = problem(kind, n=200)
    scorer, weights = metrics.get_scorer(scoring), 1.0 + np.arange(200) % 3
    options = {} if kind == "poisson" else {"class_weight": {0: 3}}
    search = search_for(
        kind,
        ALPHAS[kind],
        0.5,
        cv=KFold(3),
        scoring=scorer if is_callable else scoring,
        tol=1e-9,
        **options,
    )
    fits = refits(search.fit(X, y, weights), ALPHAS[kind], X, y, weights)
    want = [scorer(fit, X[at], y[at], sample_weight=weights[at]) for fit, at in fits]
    assert_allclose(scores_of(search).ravel(), want, rtol=1e-6)


@needs_1_9
@each("kind", KINDS[:2])
@each("legacy", [True, False])
@each(
    "options",
    [
        {},
        {"refit": False},
        {"fit_intercept": False},
        {"l1_ratios": "warn"},
        {"scoring": "accuracy"},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_attributes_are_those_of_scikit_learn(kind, legacy, options):
    X, y = problem(kind)
    options = {
        "Cs": [1, 0.01, 30, 0.1],
        "l1_ratios": [0],
        "cv": 3,
        "scoring": "neg_log_loss",
    } | options
    options |= {"solver": "newton-cg", "tol": 1e-10, "use_legacy_attributes": legacy}
    ours, theirs = (m.LogisticRegressionCV(**options).fit(X, y) for m in (fastreg, linear_model))
    for name in [name for name in vars(theirs) if name.endswith("_")]:
        got, want = getattr(ours, name), getattr(theirs, name)
        if isinstance(want, dict):
            assert list(got) == list(want)
            got, want = np.array(list(got.values())), np.array(list(want.values()))
        assert np.shape(got) == np.shape(want), name
        if name != "n_iter_" and np.asarray(want).dtype != object:
            assert_allclose(got, want, atol=1e-5, err_msg=name)


def test_a_tie_goes_to_the_first_C_given_and_then_the_first_ratio():
    X, y = problem("binary")
    search = search_for("binary", [1e5, 1e6, 1e4], [1, 0.5], scoring="accuracy").fit(X, y)
    assert (search.C_, search.l1_ratio_) == (1e-5, 1)


@each("scoring", ["neg_log_loss", "accuracy", "f1_macro"])
@each("l1_ratio", [0, 1])
def test_folds_may_lack_a_class(scoring, l1_ratio):
    X, y = load_iris(return_X_y=True)
    search = search_for("multinomial", [10, 1], l1_ratio, cv=KFold(3), scoring=scoring).fit(X, y)
    assert np.isfinite(search.scores_).all()
    assert search.scores_.max() <= (-20 if scoring == "neg_log_loss" else 0)
    binary = clone(search).set_params(cv=KFold(2)).fit(X[:100], y[:100])
    assert np.isfinite(binary.coefs_paths_).all()


@each("kind", KINDS)
@each(
    "options",
    [{}, {"fit_intercept": False}, {"standardize": True, "penalty_factor": [0] + [1] * 29}],
    ids=str,
)
def test_the_automatic_grid_starts_where_the_first_feature_enters(kind, options):
    X, y = problem(kind, n=300, p=30)
    search = search_for(kind, store_path=True, **options).fit(X, y)
    sizes = np.atleast_3d(search.coef_path_.T).any(axis=2).sum(axis=1) - ("standardize" in options)
    assert sizes[0] == 0 < sizes[1]
    grid, best = (
        (1 / search.Cs_, 1 / search.C_) if kind != "poisson" else (search.alphas_, search.alpha_)
    )
    assert 1e-3 * grid[0] < grid[-1] < best / 1.9


@each("kind", KINDS)
def test_the_automatic_grid_serves_an_l2_penalty_and_mixed_ratios(kind):
    X, y = problem(kind, n=200, p=30)
    for ratios in (0, [0, 1]):
        search = search_for(kind, None, ratios, cv=3).fit(X, y)
        grid, best = (
            (search.Cs_, search.C_) if kind != "poisson" else (search.alphas_, search.alpha_)
        )
        assert np.nanmin(grid) < best < np.nanmax(grid)


def test_the_automatic_grid_ends_on_separable_classes():
    X, y = load_iris(return_X_y=True)
    assert len(search_for("binary").fit(X, y == 0).Cs_) < 100


def test_the_automatic_grid_gets_past_unscaled_columns():
    X, y = load_breast_cancer(return_X_y=True)
    automatic, wide = (
        search_for("binary", grid).fit(X, y) for grid in (None, np.geomspace(1e5, 1e-5, 61))
    )
    assert automatic.scores_.mean(axis=0).max() >= 1.005 * wide.scores_.mean(axis=0).max()


@each("kind", KINDS)
def test_one_standard_error_rule(kind):
    X, y = problem(kind, n=300, p=30)
    search = search_for(kind, alpha_rule="1se", store_path=True).fit(X, y)
    losses = search.deviance_path_.T if kind == "poisson" else -scores_of(search)
    means = losses.mean(axis=0)
    place = np.argmax(means <= means.min() + losses[:, means.argmin()].std(ddof=1) / 5**0.5)
    assert place < means.argmin()
    if kind == "poisson":
        assert search.alpha_ == search.alpha_1se_ == search.alphas_[place]
    else:
        assert (search.C_, search.C_1se_, search.C_min_) == tuple(
            search.Cs_[[place, place, means.argmin()]]
        )
    assert_array_equal(search.at("1se").coef_, search.coef_)


@each("kind", KINDS)
@each("fit_intercept", [True, False])
def test_a_stored_path_follows_the_grid_and_gives_plain_models(kind, fit_intercept):
    X, y = problem(kind)
    alphas = np.array(ALPHAS[kind])[[1, 2, 0]]
    search = search_for(
        kind, alphas, 0.5, store_path=True, fit_intercept=fit_intercept, tol=1e-9
    ).fit(X, y)
    for i, value in enumerate(search.alphas_ if kind == "poisson" else 1 / alphas):
        plain = search.at(value)
        assert type(plain) is type(plain_of(search))
        assert_optimal(plain, X, y)
        assert_array_equal(plain.coef_, search.coef_path_[..., i])
        assert_allclose(plain.predict(X), clone(plain).fit(X, y).predict(X), rtol=1e-7)
    with pytest.raises(ValueError, match="The nearest is"):
        search.at(123.0)
    with pytest.raises(ValueError, match="store_path=True"):
        search.set_params(store_path=False).fit(X, y).at("min")


@each("kind", KINDS)
@each("ratios", [1, [0.5, 1]])
def test_max_features_ends_the_grid(kind, ratios):
    X, y = problem(kind, p=100)
    search = search_for(kind, None, ratios, max_features=3, store_path=True).fit(X, y)
    assert 0 < len(search.nonzero_coef_) <= 3
    assert (np.abs(np.atleast_3d(search.coef_path_.T)) > 0).any(axis=2).sum(axis=1).max() <= 3


@each("kind", KINDS)
def test_coefficients_have_names_and_plots(kind):
    X, y = problem(kind, n=300)
    X = pd.DataFrame(X * np.arange(1, 9), columns=[f"$c_{j}" for j in range(8)])
    search = search_for(kind, store_path=True, penalty_factor={"$c_0": np.inf}).fit(X, y)
    used = np.atleast_2d(search.coef_).any(axis=0)
    assert list(search.nonzero_coef_) == list(X.columns[used])
    assert_array_equal(
        np.array(list(search.nonzero_coef_.values())).T.ravel(), search.coef_[..., used].ravel()
    )
    assert_allclose(search.standardized_coef_, search.coef_ * X.std(ddof=0).to_numpy())
    curve, paths = (plot(search, Figure().subplots()) for plot in (plot_cv, plot_path))
    assert curve.get_xlabel() == paths.get_xlabel() == ("alpha" if kind == "poisson" else "1 / C")
    want = (
        search.deviance_path_.mean(axis=1) if kind == "poisson" else scores_of(search).mean(axis=0)
    )
    assert_allclose(curve.lines[0].get_ydata(), want)
    assert {text.get_text() for text in paths.texts} == set(search.nonzero_coef_)
    assert ("over classes" in paths.get_ylabel()) == (kind == "multinomial")


@each("kind", KINDS)
def test_progress_is_shown(kind, capsys):
    X, y = problem(kind)
    search = search_for(kind, ALPHAS[kind], verbose=True).fit(X, y)
    assert "15/15 fits" in capsys.readouterr().err
    plain_of(search).set_params(verbose=1).fit(X, y)
    assert "1/1 fits" in capsys.readouterr().err


@each("kind", KINDS)
def test_groups_reach_the_splitter(kind):
    X, y = problem(kind)
    groups, search = np.arange(120) % 7, search_for(kind, ALPHAS[kind], cv=GroupKFold(3))
    want = clone(search).set_params(cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y)
    with sklearn.config_context(enable_metadata_routing=True):
        assert_array_equal(search.fit(X, y, groups=groups).coef_, want.coef_)


def test_default_folds_are_stratified():
    X, y = load_iris(return_X_y=True)
    found = (
        search_for("multinomial", [1], cv=cv).fit(X, y).scores_ for cv in (None, StratifiedKFold())
    )
    assert_array_equal(*found)


@each("l1_ratio", [0, 1])
def test_a_grid_may_end_without_a_penalty(l1_ratio):
    X, y = problem("binary", n=300)
    search = search_for("binary", [1], l1_ratio, store_path=True).set_params(Cs=[np.inf, 1])
    assert optimality(search.fit(X, y).at(np.inf), X, y)[0] < 1e-5
    with pytest.warns(ConvergenceWarning, match="separable"):
        search.fit(X, X[:, 0] > 0)


@each("l1_ratio", [0, 0.5, 1])
@each("load", [load_breast_cancer, load_iris])
def test_the_default_grid_converges_on_unscaled_data(load, l1_ratio):
    X, y = load(return_X_y=True)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", FutureWarning)
        search = search_for("binary", [1], l1_ratio).set_params(Cs=10).fit(X, y)
    assert_allclose(search.coef_, plain_of(search).fit(X, y).coef_, atol=1e-6)


@each("n_jobs", [2, 3])
def test_folds_that_take_turns_give_the_same_search(n_jobs):
    X, y = problem("binary", n=400, p=600)
    X = sparse.csr_array(X * (np.abs(X) > 2))
    alone, shared = (
        search_for("binary", np.geomspace(9, 1, 8), n_jobs=n).fit(X, y) for n in (1, n_jobs)
    )
    assert_array_equal(shared.coefs_paths_, alone.coefs_paths_)


@each("scoring", ["average_precision", "neg_mean_absolute_error", "roc_auc"])
def test_a_scorer_by_name_sees_the_labels(scoring):
    X, y = problem("binary")
    found = (
        search_for("binary", [1], scoring=each).fit(X, 1 + 3 * y).scores_
        for each in (scoring, metrics.get_scorer(scoring))
    )
    assert_allclose(*found)


def test_pairwise_auc_leaves_out_a_class_that_a_fold_lacks():
    X, y = problem("multinomial")
    y[:2] = 9
    search = search_for(
        "multinomial", [1], cv=[(np.arange(60), np.arange(60, 120))], scoring="roc_auc_ovo"
    ).fit(X, y)
    chances = plain_of(search).fit(X[:60], y[:60]).predict_proba(X[60:])
    want = metrics.roc_auc_score(y[60:], chances, multi_class="ovo", labels=search.classes_)
    assert search.scores_.item() == pytest.approx(want)


@each(
    ("options", "message"),
    [
        ({"refit": False, "max_features": 2}, "refit=True"),
        ({"refit": False, "alpha_rule": "1se"}, "refit=True"),
        ({"l1_ratios": [0, 1], "max_features": 2}, "needs an L1 term"),
        ({"Cs": [1, 0]}, "'Cs' parameter"),
    ],
)
def test_options_that_cannot_hold_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        search_for("binary").set_params(**options).fit(*problem("binary"))


def test_the_mean_of_the_folds_keeps_float32():
    X, y = problem("binary")
    assert search_for("binary", refit=False).fit(X.astype(np.float32), y).coef_.dtype == np.float32
