"""One signature serves every release of scikit-learn, and programs for older ones still run."""

import inspect
import pickle
import warnings

import numpy as np
import pytest
import sklearn
from likelihoods import assert_optimal, problem
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastreg

each = pytest.mark.parametrize
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
VERSION = tuple(map(int, sklearn.__version__.split(".")[:2]))
NAMESAKES = [name for name in fastreg.__all__ if name in linear_model.__all__]


def search(**options):
    options = {"scoring": "neg_log_loss", "use_legacy_attributes": False, "cv": 3} | options
    return fastreg.LogisticRegressionCV(**options)


@pytest.mark.skipif(VERSION != (1, 10), reason="the signatures follow 1.10")
@each("name", NAMESAKES)
def test_every_parameter_has_scikit_learns_default(name):
    ours = inspect.signature(getattr(fastreg, name)).parameters
    for theirs in inspect.signature(getattr(linear_model, name)).parameters.values():
        assert ours[theirs.name].default == theirs.default


@each("name", [*fastreg.__all__, "plot_cv", "plot_path"])
def test_help_shows_short_signatures(name):
    item = getattr(fastreg, name, None) or getattr(fastreg.plot, name)
    signature = inspect.signature(item)
    assert len(str(signature)) < 30 * len(signature.parameters) + 20
    for method in ("fit", "predict", "score", "transform", "from_data", "at"):
        if hasattr(item, method):
            assert len(str(inspect.signature(getattr(item, method)))) < 100


@each("kind", ["binary", "multinomial"])
def test_alpha_is_one_over_C(kind):
    X, y = problem(kind)
    model = fastreg.LogisticRegression(alpha=4, l1_ratio=0.5).fit(X, y)
    assert_optimal(model, X, y)
    by_C = fastreg.LogisticRegression(C=0.25, l1_ratio=0.5).fit(X, y)
    assert_array_equal(model.coef_, by_C.coef_)


def test_both_forms_of_the_penalty_are_refused_together():
    X, y = problem("binary")
    with pytest.raises(ValueError, match="either 'alpha' or"):
        fastreg.LogisticRegression(alpha=2, C=2).fit(X, y)
    with pytest.raises(ValueError, match="either 'alphas' or"):
        search(alphas=[2], Cs=[2]).fit(X, y)


@each("options", [{"C": 2}, {"solver": "liblinear"}, {"dual": False}, {"intercept_scaling": 2}])
def test_deprecations_warn_only_where_scikit_learn_does(options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        fastreg.LogisticRegression(**options).fit(*problem("binary"))
    assert [warning.category for warning in caught] == [FutureWarning] * (VERSION >= (1, 10))


@each(
    ("l1_ratio", "n_features", "name"),
    [(0, 8, "lbfgs"), (1, 8, "newton-cd-gram"), (1, 150, "newton-cd")],
)
@each("model", [fastreg.LogisticRegression, fastreg.PoissonRegressor])
def test_the_automatic_solver_has_scikit_learns_name(model, l1_ratio, n_features, name):
    X, y = problem("binary", p=n_features)
    assert model(l1_ratio=l1_ratio).fit(X, y).solver_ == name
    assert model(l1_ratio=l1_ratio, solver="newton-cg").fit(X, y).solver_ == "newton-cg"


@each(("alphas", "Cs"), [([2, 0, 50, 0.5], [0.5, np.inf, 0.02, 2]), (5, 5), ("auto", "auto")])
def test_a_search_over_alphas_is_the_search_over_Cs(alphas, Cs):
    X, y = problem("binary")
    by_alpha, by_C = search(alphas=alphas).fit(X, y), search(Cs=Cs).fit(X, y)
    for name in ("alphas_", "Cs_", "alpha_", "C_", "alpha_1se_", "scores_", "coef_"):
        assert_allclose(getattr(by_alpha, name), getattr(by_C, name), rtol=1e-6)
    best = by_alpha.scores_.mean(axis=0).argmax()
    assert by_alpha.alpha_ == by_alpha.alphas_[best]


def test_without_a_refit_the_given_form_is_averaged():
    X, y = problem("binary")
    model = search(alphas=np.geomspace(30, 0.1, 12), refit=False).fit(X, y)
    best = model.alphas_[model.scores_[:, 0].argmax(axis=1)]
    assert np.ptp(best)
    assert model.alpha_ == pytest.approx(best.mean())


def test_a_position_in_at_is_a_C():
    X, y = problem("binary")
    model = search(alphas=[10, 0.1, 0], store_path=True).fit(X, y)
    assert (model.at(0.1).C, model.at(C=10).C, model.at(alpha=0.1).alpha) == (0.1, 10, 0.1)
    assert model.at("min").alpha == model.alpha_min_
    for plain in (model.at(0.1), model.at(alpha=0.1), model.at(alpha=0), model.at(np.inf)):
        assert_optimal(plain, X, y, kkt=1e-4)
    with pytest.raises(ValueError, match=r"alpha=3\.0 is not on the stored path"):
        model.at(alpha=3)
    with pytest.raises(TypeError, match="either a C or an alpha"):
        model.at(0.1, alpha=10)
    model = search(store_path=True).fit(X, y)
    assert model.C_1se_ == model.at("1se").C


@pytest.mark.skipif(VERSION < (1, 8), reason="older releases have no newer layout")
@each("options", [{}, {"use_legacy_attributes": True}, {"l1_ratios": (0.0,)}], ids=str)
def test_the_default_layout_is_that_of_the_installed_release(options):
    X, y = problem("binary")
    X = X[:, :2]
    ours = clone(pickle.loads(pickle.dumps(fastreg.LogisticRegressionCV(cv=2, **options))))
    theirs = linear_model.LogisticRegressionCV(cv=2, **options).fit(X, y)
    for name in ("C_", "Cs_", "n_iter_", "scores_", "coefs_paths_"):
        mine, other = getattr(ours.fit(X, y), name), getattr(theirs, name)
        if isinstance(other, dict):
            mine, other = mine[1], other[1]
        assert np.shape(mine) == np.shape(other)


@pytest.mark.skipif(VERSION < (1, 9), reason="callbacks came in 1.9")
@each("model", [fastreg.LogisticRegression(), search(alphas=3)])
@pytest.mark.filterwarnings("ignore:.*callbacks")
def test_callbacks_of_a_pipeline_see_the_fit_begin_and_end(model):
    from sklearn import callback

    events = []

    class Recorder(getattr(callback, "AutoPropagatedCallbackMixin", object)):
        max_propagation_depth = None

        def setup(self, estimator, context):
            pass

        teardown = setup

        def on_fit_task_begin(self, estimator, context):
            events.append(("begin", type(estimator), False))

        def on_fit_task_end(self, estimator, context):
            events.append(("end", type(estimator), hasattr(estimator, "coef_")))

    if VERSION >= (1, 10):
        Recorder = type("Recorder", (Recorder, callback.FitCallback), {})
    make_pipeline(StandardScaler(), clone(model)).set_callbacks(Recorder()).fit(*problem("binary"))
    ours = [(event, is_fitted) for event, kind, is_fitted in events if kind is type(model)]
    assert ours == [("begin", False), ("end", True)]
