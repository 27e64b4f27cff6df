"""The plots draw the model's own numbers, legibly."""

import io
import pickle
import subprocess
import sys
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from fastreg import (
    ElasticNetCV,
    Lasso,
    LassoCV,
    LassoPath,
    LogisticRegressionPath,
    MultiTaskElasticNetCV,
    MultiTaskLassoCV,
    RidgeClassifierCV,
    RidgeCV,
)
from fastreg.plot import plot_cv, plot_path

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 14))
Y = X[:, :4] @ rng.normal(size=(4, 3)) + rng.normal(size=(60, 3))
ONE_SPLIT = ShuffleSplit(1, random_state=0)
BOTH_PLOTS = pytest.mark.parametrize("plot", [plot_cv, plot_path])
SEARCHES = {
    "lasso": LassoCV(alphas=20),
    "ratios": ElasticNetCV(l1_ratio=[0.1, 1, 0.5], alphas=20),
    "ratios, given alphas": ElasticNetCV(l1_ratio=[0.1, 1], alphas=[0.01, 1, 0.1]),
    "ratios, one split": ElasticNetCV(l1_ratio=[0.1, 1], alphas=[0.1, 0.3], cv=ONE_SPLIT),
    "ratios, one alpha": ElasticNetCV(l1_ratio=[0.1, 1], alphas=[0.1], cv=2),
    "one alpha, one split": LassoCV(alphas=[0.1], cv=ONE_SPLIT),
    "zero among the alphas": LassoCV(alphas=[1, 0.1, 1e-9, 0]),
    "only zero": LassoCV(alphas=[0]),
    "nothing enters": LassoCV(alphas=[100, 50]),
    "scored and relaxed": LassoCV(eps="auto", scoring="r2", relax=True),
    "ratios, cut short": ElasticNetCV(l1_ratio=[0.1, 1], max_features=3),
    "multi-task": MultiTaskLassoCV(alphas=10),
    "multi-task ratios": MultiTaskElasticNetCV(l1_ratio=[0.2, 0.9], alphas=10),
}


@pytest.fixture(autouse=True)
def _figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def fitted(name, data=X, store_path=True):
    model = clone(SEARCHES[name]).set_params(store_path=store_path)
    return model.fit(data, Y if name.startswith("multi") else Y[:, 0])


def has_line(ax, heights):
    drawn = [np.asarray(line.get_ydata()) for line in ax.lines]
    return any(line.shape == heights.shape and np.allclose(line, heights) for line in drawn)


def top_labels(ax):
    (top,) = ax.child_axes
    return dict(zip(top.get_xticks(), top.get_xticklabels(), strict=True))


def assert_apart(texts):
    boxes = [Text.get_window_extent(text) for text in texts]  # without an annotation's line
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@BOTH_PLOTS
@pytest.mark.parametrize("name", SEARCHES)
def test_every_kind_of_search_is_drawn_in_view_with_labels_apart(name, plot):
    ax = plot(fitted(name))
    ax.figure.draw_without_rendering()
    left, right = ax.get_xlim()
    places = np.concatenate([line.get_xdata() for line in ax.lines])
    assert 0 < right < places.min() <= places.max() < left
    assert_apart([*ax.texts, *ax.get_xticklabels(), *top_labels(ax).values(), ax.xaxis.label])


def test_band_is_one_standard_error_of_the_chosen_ratio():
    model = fitted("ratios")
    chosen = model.l1_ratio.index(model.l1_ratio_)
    ax = plot_cv(model)
    assert all(has_line(ax, errors.mean(axis=1)) for errors in model.mse_path_)
    outline = ax.collections[0].get_paths()[0].vertices
    for alpha, errors in zip(model.alphas_[chosen], model.mse_path_[chosen], strict=True):
        heights = np.unique(outline[outline[:, 0] == alpha, 1])
        assert_allclose(heights, errors.mean() + np.array([-1, 1]) * stats.sem(errors))


def test_one_split_has_a_curve_for_each_ratio_and_no_band():
    model = fitted("ratios, one split")
    ax = plot_cv(model)
    assert all(has_line(ax, errors) for errors in model.mse_path_)
    assert not ax.collections


@BOTH_PLOTS
def test_both_alphas_are_marked_on_the_given_axes(plot):
    model, (_, ax) = fitted("lasso"), plt.subplots()
    assert plot(model, ax) is ax is plt.gca()
    marks = {
        rule: line.get_xdata()[0]
        for rule in ("min", "1se")
        for line in ax.lines
        if rule in line.get_label()
    }
    assert marks["min"] == model.alpha_min_ < model.alpha_1se_ == marks["1se"]


@pytest.mark.parametrize("store_path", [False, True])
def test_counts_are_of_the_stored_path_or_else_the_median_fold(store_path):
    model = fitted("lasso", store_path=store_path)
    labels = top_labels(plot_cv(model))
    assert len(labels) > 4
    for alpha, label in labels.items():
        if store_path:
            expected = np.count_nonzero(Lasso(alpha).fit(X, Y[:, 0]).coef_.round(12))
        else:
            expected = np.median(model.n_nonzero_path_[model.alphas_ == alpha])
        assert int(label.get_text()) == expected


def test_zero_alpha_has_its_own_tick_past_the_others():
    ax = plot_cv(fitted("zero among the alphas"))
    assert ax.get_xticklabels()[-1].get_text() == "0"
    assert ax.get_xticks()[-1] == ax.lines[0].get_xdata()[-1] < 1e-9


@pytest.mark.parametrize("name", ["lasso", "multi-task"])
def test_all_paths_are_drawn_and_those_that_matter_named(name):
    model = fitted(name)
    paths = model.coef_path_ if name == "lasso" else np.linalg.norm(model.coef_path_, axis=0)
    ax = plot_path(model)
    assert all(has_line(ax, path) for path in paths)
    effects = np.linalg.norm(np.atleast_2d(model.standardized_coef_), axis=0)
    largest = np.argsort(-effects)[: min(np.count_nonzero(effects), 10)]
    assert [text.get_text() for text in ax.texts] == [f"x{j}" for j in largest]
    assert_allclose([text.xy[1] for text in ax.texts], paths[largest, -1])


def test_a_pipeline_names_standardized_paths():
    frame = pd.DataFrame(X[:, :3] * [1, 100, 1], columns=["a", "b", "c"])
    steps = make_pipeline(PolynomialFeatures(), LassoPath(standardize=True, max_features=2))
    model = steps.fit(frame, 3 * X[:, 0] * X[:, 1] + X[:, 2])[-1]
    ax = plot_path(steps, standardized=True)
    assert [text.get_text() for text in ax.texts] == ["a b", "c"]
    assert has_line(ax, model.coef_path_[5] * (frame.a * frame.b).std(ddof=0))
    assert [text.get_text() for text in plot_path(model, feature_names=range(10)).texts] == [
        "5",
        "3",
    ]
    assert has_line(plot_cv(steps), model.criterion_)
    with pytest.raises(ValueError, match="2 entries, but the model has 10"):
        plot_path(model, feature_names=["a", "b"])


def test_the_curve_follows_the_score():
    model = fitted("scored and relaxed")
    assert has_line(ax := plot_cv(model), model.score_path_.mean(axis=1))
    assert ax.get_ylabel() == "Held-out r2"


@pytest.mark.parametrize("cv", [None, 4])
def test_ridge_curve(cv):
    model = RidgeCV([1, 100, 0.01], cv=cv).fit(X, Y)
    scores = model.score_path_.mean(axis=1) if cv else -model.score_path_
    assert has_line(plot_cv(model), scores[[1, 0, 2]])


def test_one_of_several_targets():
    model = LassoCV(alpha_per_target=True, store_path=True, eps="auto").fit(X, Y)
    alone = LassoCV(eps="auto", store_path=True).fit(X, Y[:, 1])
    assert has_line(plot_cv(model, target=1), alone.mse_path_.mean(axis=1))
    assert has_line(plot_path(model, target=1), alone.coef_path_[0])
    ridge = RidgeCV(alpha_per_target=True).fit(X, Y)
    assert has_line(plot_cv(ridge, target=2), -ridge.score_path_[2, ::-1])
    with pytest.raises(ValueError, match="target="):
        plot_cv(model)


def test_names_stay_apart_and_in_order_when_the_figure_is_resized():
    ax = pickle.loads(pickle.dumps(plot_path(fitted("lasso"))))
    ax.figure.set(size_inches=(3, 2.5), dpi=200)
    ax.figure.draw_without_rendering()
    assert_apart(ax.texts)
    heights = [Text.get_window_extent(text).y0 for text in ax.texts]
    assert_array_equal(np.argsort(heights), np.argsort([text.xy[1] for text in ax.texts]))


def test_column_names_are_shown_literally():
    names = ["cost in $ or US$", r"$\nonsense{$", "_hidden", "a_b^c 50%"]
    ax = plot_path(fitted("lasso", pd.DataFrame(X[:, :4], columns=names)))
    svg = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    assert all(f">{name}</text>" in svg.getvalue() for name in names)


@BOTH_PLOTS
def test_unusable_models_are_explained_and_leave_no_figure(plot):
    with pytest.raises(NotFittedError):
        plot(LassoCV())
    for wrong in Lasso().fit(X, Y), linear_model.LassoCV(), None:
        with pytest.raises(TypeError, match="Expected fastreg's LassoCV"):
            plot(wrong)
    assert not plt.get_fignums()


def test_path_plot_asks_for_store_path():
    with pytest.raises(ValueError, match="store_path=True"):
        plot_path(fitted("lasso", store_path=False))


def test_missing_matplotlib_names_the_extra(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "matplotlib", None)
        with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
            plot_cv(fitted("lasso"))


def test_plain_import_gives_the_plots_without_loading_matplotlib():
    code = "import sys, fastreg; fastreg.plot.plot_cv; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize("model", [RidgeClassifierCV(), LogisticRegressionPath(alphas=3)], ids=repr)
def test_a_classifier_that_has_no_C_is_drawn_against_alpha(model):
    ax = plot_cv(model.fit(X, Y[:, 0] > 0))
    assert ax.get_xlabel() == "alpha"
    assert_allclose(ax.lines[0].get_xdata(), np.sort(model.alphas_)[::-1])
