"""What a scorer is given: each test row as often as its split holds it, and every class."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.base import clone
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import StratifiedKFold

import fastreg

each = pytest.mark.parametrize
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def worst_half(model, X, y):
    return -np.median(np.abs(model.predict(X) - y))


@each("is_weighted", [False, True])
@each("scoring", ["r2", "neg_mean_absolute_error", "neg_median_absolute_error", worst_half])
@each(
    ("search", "plain"),
    [
        (fastreg.RidgeCV([0.1]), fastreg.Ridge(0.1)),
        (fastreg.LassoCV(alphas=[0.1]), fastreg.Lasso(0.1)),
        (fastreg.PoissonRegressorCV(alphas=[0.1], tol=1e-9), fastreg.PoissonRegressor(alpha=0.1)),
    ],
    ids=["ridge", "lasso", "poisson"],
)
@pytest.mark.filterwarnings("ignore:.*does not support sample_weight")
def test_repeated_test_rows_count_each_time(search, plain, scoring, is_weighted):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 4))
    y, weights = np.exp(X[:, 0] / 2) + rng.random(60), rng.uniform(0.5, 2, 60)
    weights = weights if is_weighted else None
    splits = [(np.arange(40), rng.integers(40, 60, 25)) for _ in range(2)]
    search = clone(search).set_params(cv=splits, scoring=scoring).fit(X, y, weights)

    plain = clone(plain).fit(X[:40], y[:40], weights[:40] if is_weighted else None)
    for score, (_, test) in zip(search.score_path_.ravel(), splits, strict=True):
        params = {"sample_weight": weights[test]} if is_weighted and scoring != worst_half else {}
        assert_allclose(score, get_scorer(scoring)(plain, X[test], y[test], **params), rtol=1e-5)


def classes(labels):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 3))
    return X, np.array(labels)[(X[:, 0] + rng.logistic(size=120) > 0.7).astype(int)]


def assert_scores(scorer, X, y, measure, cv=None):
    """`measure(model, X, y)` is the score that each fold should get."""
    splits = cv or list(StratifiedKFold(2).split(X, y))
    options = {"Cs": [1.0], "l1_ratios": [0], "use_legacy_attributes": False, "tol": 1e-9}
    search = fastreg.LogisticRegressionCV(scoring=scorer, cv=splits, **options).fit(X, y)
    for score, (train, test) in zip(search.scores_.ravel(), splits, strict=True):
        model = fastreg.LogisticRegression().fit(X[train], y[train])
        assert_allclose(score, measure(model, X[test], y[test]), rtol=1e-5)


@each("labels", [[0, 1], [1, 2], [2, 3], [-1, 1], ["ham", "spam"], [False, True]])
@each("is_routed", [False, True])
def test_the_second_class_is_positive(labels, is_routed):
    X, y = classes(labels)

    def f1(model, X, y):
        return metrics.f1_score(y == labels[1], model.predict(X) == labels[1])

    def brier(model, X, y):
        return -np.mean((model.predict_proba(X)[:, 1] - (y == labels[1])) ** 2)

    with sklearn.config_context(enable_metadata_routing=is_routed):
        assert_scores(make_scorer(metrics.f1_score), X, y, f1)
        assert_scores(get_scorer("neg_brier_score"), X, y, brier)


@each("labels", [[1, 2], ["ham", "spam"]])
def test_a_positive_label_that_the_scorer_has_is_kept(labels):
    scorer = make_scorer(metrics.recall_score, pos_label=labels[0])
    assert_scores(scorer, *classes(labels), scorer)


def test_a_metric_is_told_the_real_classes_and_called_only_on_folds():
    calls = []

    def metric(y, predictions, labels=None, pos_label=None):
        calls.append((list(labels), pos_label))
        return np.mean(y == predictions)

    assert_scores(make_scorer(metric), *classes(["ham", "spam"]), get_scorer("accuracy"))
    assert calls == [(["ham", "spam"], "spam")] * 2


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_a_scorer_knows_a_class_that_the_test_rows_lack():
    X, y = classes(["a", "b"])
    y[:3] = "c"
    splits, every = [(np.arange(80), np.arange(80, 120))], ["a", "b", "c"]

    def log_score(model, X, y):
        return -metrics.log_loss(y, model.predict_proba(X), labels=every)

    def f1(model, X, y):
        return metrics.f1_score(y, model.predict(X), labels=every, average="macro")

    assert_scores(get_scorer("neg_log_loss"), X, y, log_score, splits)
    assert_scores(get_scorer("f1_macro"), X, y, f1, splits)
    own = make_scorer(metrics.f1_score, labels=["a"], average="macro", pos_label=None)
    assert_scores(own, X, y, own, splits)
