"""The CV classes against a converged scikit-learn, and what they add to it."""

import warnings
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Centred, assert_optimal, correlated, peak_bytes, regression
from scipy import sparse
from sklearn import linear_model, model_selection

from fastreg import ElasticNetCV, LassoCV, MultiTaskElasticNetCV, MultiTaskLassoCV, lasso_path
from fastreg._native import cost
from fastreg._path import monitor
from fastreg._path.progress import Progress
from fastreg._solver.counters import counting

N = 36
ROWS = np.arange(N)
TIGHT = {"tol": 1e-13, "max_iter": 1_000_000}
SPLITS = {
    "k-fold": model_selection.KFold(4),
    "shuffled": model_selection.KFold(3, shuffle=True, random_state=0),
    "leave-one-out": model_selection.LeaveOneOut(),
    "shuffle-split": model_selection.ShuffleSplit(12, test_size=0.3, random_state=0),
    "hold-out": model_selection.PredefinedSplit(np.where(ROWS < 24, -1, 0)),
    "groups": list(model_selection.GroupKFold(3).split(ROWS, groups=ROWS % 7)),
    "time-series": model_selection.TimeSeriesSplit(3, gap=1, test_size=6),
    "overlapping": [(ROWS[:30], ROWS[20:]), (ROWS[5:], ROWS[:15])],
    "repeated": [(np.r_[ROWS[:25], 0, 0, 3], np.r_[ROWS[25:], 30]), (ROWS[10:], [0, 1, 1, 2])],
}
pytestmark = pytest.mark.filterwarnings("ignore:The best alpha")


def grid_argument(count):
    return {"n_alphas" if sklearn.__version__.startswith("1.6") else "alphas": count}


def assert_same_search(ours, theirs):
    assert_allclose(ours.alphas_, theirs.alphas_, rtol=1e-10)
    assert_allclose(ours.mse_path_, theirs.mse_path_, rtol=1e-6, atol=1e-9)
    assert ours.alpha_ == pytest.approx(theirs.alpha_)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)


@pytest.mark.parametrize("splits", SPLITS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("p", [8, 120])
def test_every_splitter_agrees_with_scikit_learn(splits, weighted, p):
    X, y = correlated(N, p, 0.5)
    X[X < -0.3] = 0
    weights = np.random.default_rng(0).uniform(0.5, 3, N) if weighted else None
    common = {"cv": SPLITS[splits], "eps": 0.05}
    theirs = linear_model.LassoCV(**common, **grid_argument(6), **TIGHT).fit(X, y, weights)
    for form in (np.asarray, sparse.csr_array):
        assert_same_search(LassoCV(**common, alphas=6).fit(form(X), y, weights), theirs)


@pytest.mark.parametrize("p", [8, 120])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("cls", "tasks"), [(ElasticNetCV, 0), (MultiTaskElasticNetCV, 3)])
def test_list_of_l1_ratios_agrees_with_scikit_learn(p, intercept, cls, tasks):
    X, y = correlated(N, p, 0.5, tasks)
    X += 0.5
    common = {"l1_ratio": [0.2, 0.7, 1.0], "eps": 0.05, "cv": 3, "fit_intercept": intercept}
    theirs = getattr(linear_model, cls.__name__)(**common, **grid_argument(5), **TIGHT).fit(X, y)
    for form in (np.asarray, sparse.csc_array):
        ours = cls(**common, alphas=5, tol=1e-9).fit(form(X), y)
        assert_same_search(ours, theirs)
        assert ours.l1_ratio_ == theirs.l1_ratio_


def test_error_curve_at_default_tol_is_the_converged_one():
    X, y = correlated(50, 600, 0.95)
    default, tight = LassoCV().fit(X, y), LassoCV(tol=1e-12).fit(X, y)
    assert_allclose(default.mse_path_, tight.mse_path_, rtol=1e-3)
    assert_optimal(default, X, y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("p", [6, 120])
def test_timestamp_column_changes_nothing(form, p):
    X, y = regression(p=p, noise=1)
    shifted = X + 1.7e9 * np.eye(p)[0]
    X[:, 0] = shifted[:, 0] - 1.7e9
    plain = LassoCV(alphas=10).fit(X, y)
    assert_allclose(LassoCV(alphas=10).fit(form(shifted), y).mse_path_, plain.mse_path_, rtol=1e-5)


def test_ties_go_to_the_largest_alpha_and_the_first_ratio():
    model = ElasticNetCV(l1_ratio=[0.9, 0.5], alphas=[100, 300, 200]).fit(*regression())
    assert (model.alpha_, model.l1_ratio_) == (300, 0.9)
    assert_array_equal(model.alphas_, [300, 200, 100])


def test_positive_grid_starts_at_the_largest_positive_correlation():
    X, y = regression()
    y -= 5 * X[:, 3]
    top = ((X - X.mean(axis=0)).T @ y).max() / len(y)
    assert LassoCV(positive=True).fit(X, y).alphas_[0] == pytest.approx(top)


def test_constant_y_keeps_the_grid_of_scikit_learn():
    assert_array_equal(
        LassoCV(alphas=3).fit(regression()[0], np.full(60, 0.1)).alphas_, [1e-15] * 3
    )


@pytest.mark.parametrize("p", [6, 120])
def test_fold_without_weight_is_left_out(p):
    X, y = regression(p=p)
    weights = np.r_[np.zeros(12), np.ones(48)]
    masked, cut = LassoCV(alphas=5).fit(X, y, weights), LassoCV(alphas=5, cv=4).fit(X[12:], y[12:])
    assert_allclose(masked.mse_path_, cut.mse_path_, rtol=1e-6)
    with pytest.raises(ValueError, match="no split with weight"):
        LassoCV(cv=[(np.arange(12), np.arange(12, 60))]).fit(X, y, weights)


@pytest.mark.parametrize("selection", ["cyclic", "random"])
@pytest.mark.parametrize("shape", [(4000, 60), (150, 6000)])
def test_results_do_not_depend_on_the_number_of_threads(selection, shape):
    X, y = correlated(*shape)
    one, three = (
        LassoCV(n_jobs=n_jobs, alphas=10, eps=0.05, selection=selection, random_state=0).fit(X, y)
        for n_jobs in (1, 3)
    )
    assert_array_equal(one.mse_path_, three.mse_path_)
    assert_array_equal(one.coef_, three.coef_)


def test_groups_reach_the_splitter():
    X, y = regression()
    groups, splitter = np.arange(60) % 3, model_selection.LeaveOneGroupOut()
    with pytest.raises(ValueError, match="enable_metadata_routing=True"):
        LassoCV(cv=splitter).fit(X, y, groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = LassoCV(cv=splitter).fit(X, y, groups=groups)
    listed = LassoCV(cv=splitter.split(X, y, groups)).fit(X, y)
    assert_array_equal(routed.mse_path_, listed.mse_path_)


def test_verbose_shows_one_bar_that_completes(capsys):
    LassoCV(verbose=True, alphas=10, cv=3).fit(*regression())
    printed = capsys.readouterr().err
    assert "100%" in printed
    assert "30/30 fits" in printed
    assert printed.count("\n") == 1
    LassoCV(verbose=True, alphas=200, cv=model_selection.LeaveOneOut()).fit(*regression())
    assert "12000/12000 fits" in capsys.readouterr().err


def test_progress_follows_the_work_and_not_the_count_of_alphas(monkeypatch):
    X, y = correlated(400, 2000, 0.5)
    shown = []
    progress = Progress(lambda share, n_done, _: shown.append((n_done, share)))
    monkeypatch.setattr(monitor, "progress_bar", lambda: nullcontext(progress))
    alphas = lasso_path(X, y, verbose=True)[0]
    n_done, share = next(pair for pair in shown if pair[0] >= 30)
    with counting() as early:
        lasso_path(X, y, alphas=alphas[:n_done])
    with counting() as whole:
        lasso_path(X, y, alphas=alphas)
    assert share == pytest.approx(early["work"] / whole["work"], abs=0.1)
    assert share < n_done / 100 - 0.15
    assert shown[-1] == (100, 1.0)


def test_grid_that_ends_too_soon_is_flagged():
    X, y = regression(200)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        LassoCV().fit(X, y)
        LassoCV().fit(*regression(200, noise=0))
    X[:, 2] *= 1e3
    with pytest.warns(UserWarning, match='last of the grid.*eps="auto"') as caught:
        LassoCV().fit(X, y)
    assert [warning.category for warning in caught] == [UserWarning]
    assert LassoCV(eps="auto").fit(X, y).score(X, y) > 0.99


def test_dense_path_is_never_held():
    X, Y = regression(20, 1000, tasks=20)
    assert peak_bytes(lambda: MultiTaskLassoCV(cv=2, eps=0.5).fit(X, Y)) < 8e6  # the path is 16 MB


@pytest.mark.parametrize("shape", [(400, 10_000), (40_000, 100)])
def test_training_rows_are_not_copied(shape, monkeypatch):
    X, y = regression(*shape)
    alphas = Centred.of(X[:, :3], y).alpha_max() * np.geomspace(1, 0.1, 30)
    fit = partial(LassoCV(alphas=alphas).fit, X, y)
    coarse_copy = 2 * X.size
    assert peak_bytes(fit) < X.nbytes / 2 + coarse_copy
    monkeypatch.setattr(cost, "MOST_COARSE", 0)
    assert peak_bytes(fit) < X.nbytes / 2
