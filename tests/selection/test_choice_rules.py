"""The rules that choose a penalty: under overlapping folds, flat scores and grids of one alpha."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

import fastreg
from fastreg.plot import plot_cv

each = pytest.mark.parametrize
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def problem(n=200, p=20):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X, X[:, :4].sum(axis=1) + 2 * rng.normal(size=n)


def band_width(model, **options):
    ax = plot_cv(model, **options)
    x, y = ax.collections[0].get_paths()[0].vertices.T
    ax.figure.clear()
    return np.ptp(y[x == x.max()])


SPLITS = [
    (KFold(5), 5),
    (RepeatedKFold(n_splits=4, n_repeats=5, random_state=0), 4),
    (ShuffleSplit(20, test_size=0.4, random_state=0), 2.5),
    (ShuffleSplit(3, test_size=0.1, random_state=0), 3),
    (TimeSeriesSplit(4), 4),
]


@each(("cv", "n_counted"), SPLITS)
@each(
    ("model", "p"),
    [
        (fastreg.LassoCV(), 20),
        (fastreg.LassoCV(eps=0.05, alphas=30), 300),
        (fastreg.PoissonRegressorCV(l1_ratio=1), 8),
    ],
)
def test_no_more_splits_count_than_would_fill_the_rows(model, p, cv, n_counted):
    X, y = problem(p=p)
    model = clone(model).set_params(cv=cv).fit(X, np.exp(y / 4))
    errors = getattr(model, "mse_path_", getattr(model, "deviance_path_", None))
    means = errors.mean(axis=1)
    limit = means.min() + errors[means.argmin()].std(ddof=1) / np.sqrt(n_counted)
    assert model.alpha_1se_ == model.alphas_[means <= limit].max()


@each(("cv", "n_counted"), SPLITS[:3])
def test_the_band_is_that_standard_error(cv, n_counted):
    X, y = problem()
    lasso = fastreg.LassoCV(cv=cv, alphas=5, alpha_per_target=True).fit(X, np.c_[-y, y])
    ridge = fastreg.RidgeCV(cv=cv).fit(X, y)
    per_deviation = 2 / np.sqrt(n_counted)
    assert_allclose(band_width(lasso, target=1), per_deviation * lasso.mse_path_[1, 0].std(ddof=1))
    assert_allclose(band_width(ridge), per_deviation * ridge.score_path_[-1].std(ddof=1))


def test_repeating_the_folds_does_not_end_an_open_grid_sooner():
    X, y = problem()
    folds = list(KFold(5).split(X))
    once, often = (fastreg.LassoCV(eps="auto", cv=folds * n).fit(X, y) for n in (1, 20))
    assert len(often.alphas_) == len(once.alphas_)


@each("rule", ["min", "1se"])
@each("l1_ratio", [0, 1])
@each("scoring", [None, "accuracy", get_scorer("balanced_accuracy")])
def test_a_flat_score_does_not_choose_the_empty_model(scoring, l1_ratio, rule):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(1500, 3))
    y = X[:, 0] + rng.logistic(size=1500) > 3.8
    options = {"l1_ratios": [l1_ratio], "scoring": scoring, "alpha_rule": rule, "cv": 3}
    model = fastreg.LogisticRegressionCV(Cs="auto", **options).fit(X, y)
    assert model.coef_[0, 0] > 0.4


def test_a_score_that_prefers_the_empty_model_gets_it():
    X, y = problem(p=5)

    def smallness(model, X, y):
        return -np.abs(model.coef_).sum()

    model = fastreg.LogisticRegressionCV(Cs="auto", l1_ratios=[1], scoring=smallness).fit(X, y > 0)
    assert not model.coef_.any()


@each("l1_ratio", [0.0, [0.0, 0.1]])
def test_a_grid_cut_down_to_one_alpha_keeps_its_axis(l1_ratio):
    X, y = problem()
    options = {"groups": 5, "max_features": 3, "l1_ratio": l1_ratio, "scoring": "r2"}
    model = fastreg.GroupLassoCV(**options).fit(X, y)
    for path in model.mse_path_, model.score_path_, model.n_nonzero_path_:
        assert path.shape == (*np.shape(l1_ratio), 1, 5)
    plot_cv(model).figure.clear()


def test_a_single_given_alpha_has_the_shape_that_scikit_learn_gives():
    ours, theirs = (each.LassoCV(alphas=[0.1]).fit(*problem()) for each in (fastreg, linear_model))
    assert ours.mse_path_.shape == theirs.mse_path_.shape
