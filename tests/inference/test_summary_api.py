"""What `summary` takes and refuses, and how its table is shown."""

import pickle
import warnings
from html.parser import HTMLParser

import dask.array as da
import every_loss
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.stats.multitest import multipletests

import fastreg as fr
from fastreg.plot import plot_summary

each = pytest.mark.parametrize
X, Y = every_loss.problem("normal", n_features=4)
FRAME = pd.DataFrame(X, columns=["a", "b", "c", "d"])
LABELS = Y > 0
NOT_OPTIMUM = "not the optimum for this X and y"


def least_squares(X=FRAME, **options):
    return fr.summary(fr.LinearRegression().fit(X, Y), X, Y, **options)


def test_the_frame_has_the_intercept_first():
    frame = least_squares().to_frame()
    assert frame.index.tolist() == ["intercept", "a", "b", "c", "d"]
    assert frame.columns.tolist() == ["coef", "std_error", "z", "p_value", "lower", "upper"]


@each("features", [["c", "a"], [2, 0], np.array([2, 0]), ["c", 0, "a"]])
def test_features_choose_rows(features):
    whole = least_squares().to_frame()
    assert_allclose(least_squares(features=features).to_frame(), whole.loc[["intercept", "c", "a"]])


def test_a_mask_a_name_and_a_category_choose_rows():
    assert least_squares(features=[False, True, False, False]).names == ["intercept", "b"]
    assert least_squares(features="b").names == ["intercept", "b"]
    frame = FRAME.assign(town=list("uvw") * 50)
    model = fr.LinearRegression(categorical_features=["town"]).fit(frame, Y)
    assert fr.summary(model, frame, Y, features=["town"]).names[1:] == [
        "town_u",
        "town_v",
        "town_w",
    ]


def test_a_pipeline_in_a_search_names_the_features():
    pipeline = make_pipeline(StandardScaler(), fr.Lasso())
    search = GridSearchCV(pipeline, {"lasso__alpha": [0.01, 1]}).fit(FRAME, Y)
    frame = fr.summary(search, FRAME, Y).to_frame()
    assert_allclose(frame.z[["a", "b", "c", "d"]], least_squares().to_frame().z[1:])


@each("correction", ["bonferroni", "holm", "fdr_bh", "fdr_by"])
def test_corrections_agree_with_statsmodels(correction):
    frame = least_squares(FRAME.assign(e=1.0), correction=correction).to_frame()
    assert frame.p_adjusted[["intercept", "e"]].isna().all()
    assert_allclose(frame.p_adjusted[1:5], multipletests(frame.p_value[1:5], method=correction)[1])


def test_odds_ratios_are_exponentials():
    model = fr.LogisticRegression(alpha=0).fit(X, LABELS)
    plain = fr.summary(model, X, LABELS, level=0.8).to_frame()
    ratios = fr.summary(model, X, LABELS, level=0.8, exponentiate=True)
    assert_allclose(plain.upper - plain.coef, 1.2815515655 * plain.std_error)
    moved = ["coef", "lower", "upper"]
    assert_allclose(ratios.to_frame(), plain.assign(**np.exp(plain[moved])))
    assert "odds ratio" in str(ratios)


def test_the_text_has_a_head_and_marks():
    table = least_squares(FRAME.assign(e=FRAME.a))
    text = str(table)
    for part in ("LinearRegression: least squares", "Rows: 150.", "145 left", "R²: 0.", "AIC: "):
        assert part in text
    assert text.splitlines()[-1].split() == ["e", "(aliased)"]
    assert str(pickle.loads(pickle.dumps(table))) == text


def test_a_long_table_prints_the_smallest_p_values():
    wide, y = every_loss.problem("normal", 200, 120)
    wide = wide[:, ::-1]
    lines = str(fr.summary(fr.LinearRegression().fit(wide, y), wide, y)).splitlines()
    assert lines[-1].startswith("These 100 of 120")
    assert lines[-2].startswith("x119")


ODD_NAMES = ["<script>alert(1)</script>", "a & b", r"$\bad$", "intercept"]


def test_names_stay_text_in_html():
    class Parts(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)

        def handle_data(self, data):
            texts.add(data)

    tags = set()
    texts = set()
    Parts().feed(least_squares(FRAME.set_axis(ODD_NAMES, axis=1))._repr_html_())
    assert "script" not in tags
    assert texts >= set(ODD_NAMES)


def test_the_plot_draws_each_interval_under_its_name():
    table = least_squares(FRAME.set_axis(ODD_NAMES, axis=1))
    ax = plot_summary(table, Figure().subplots())
    ax.figure.draw_without_rendering()
    assert [label.get_text() for label in ax.get_yticklabels()] == ODD_NAMES
    ends = np.array(ax.collections[0].get_segments())[..., 0]
    assert_allclose(ends, table.to_frame()[["lower", "upper"]][1:])
    fewer = plot_summary(least_squares(), Figure().subplots(), max_features=2)
    assert [label.get_text() for label in fewer.get_yticklabels()] == ["a", "b"]
    with pytest.raises(TypeError, match="Got Lasso"):
        plot_summary(fr.Lasso())


@each("n_features", [8, 200])
@each("loss", every_loss.LOSSES)
def test_other_data_is_noticed(loss, n_features):
    X, y = every_loss.problem(loss, n_features=n_features)
    alpha = 12.0 if every_loss.is_classes(loss) else 0.08
    model = every_loss.estimator(loss, alpha=alpha, l1_ratio=1).fit(X, y)
    assert np.isfinite(fr.summary(model, X, y, features=[0]).columns["std_error"]).all()
    others = [(X[::-1], y), (X[:-5], y[:-5]), (X * 1.1, y), (X * 1e3, y)]
    for other in others:
        with pytest.raises(ValueError, match=NOT_OPTIMUM):
            fr.summary(model, *other)
    with pytest.raises(ValueError, match=NOT_OPTIMUM):
        fr.summary(model, X, y, sample_weight=1 + np.arange(150) % 2)


@each("other", [Y + 0.1, Y * 1.05, Y[::-1]])
@each("model", [fr.LinearRegression(), fr.Ridge(), fr.Lasso(0.1)], ids=str)
def test_another_y_is_noticed_by_least_squares(model, other):
    with pytest.raises(ValueError, match=NOT_OPTIMUM):
        fr.summary(model.fit(X, Y), X, other)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_liblinear_has_a_penalty_on_its_intercept():
    model = fr.LogisticRegression(solver="liblinear").fit(X + 1, LABELS)
    plain = fr.summary(fr.LogisticRegression(alpha=0).fit(X + 1, LABELS), X + 1, LABELS)
    assert_allclose(
        fr.summary(model, X + 1, LABELS).columns["coef"], plain.columns["coef"], atol=0.05
    )


def test_only_an_active_bound_is_refused():
    for model in fr.LinearRegression(positive=True), fr.Lasso(0.1, bounds=(None, 0.5)):
        with pytest.raises(ValueError, match="held by a bound"):
            fr.summary(model.fit(X, Y), X, Y)
    model = fr.Lasso(0.3, positive=True).fit(X * [1, -1, 1, 1], Y)
    assert 0 in model.coef_
    assert_allclose(fr.summary(model, X * [1, -1, 1, 1], Y).r_squared, least_squares().r_squared)


def test_an_excluded_feature_is_no_part_of_the_model():
    model = fr.Lasso(0.1, penalty_factor=[1, np.inf, 1, 1]).fit(FRAME, Y)
    table = fr.summary(model, FRAME, Y)
    assert table.notes[2] == "excluded"
    assert_allclose(table.to_frame().dropna(), least_squares(FRAME.drop(columns="b")).to_frame())


@each(
    ("model", "y", "reason"),
    [
        (fr.LassoCV(relax=[0.0]), Y, "relaxed fit"),
        (fr.HuberRegressor(), Y, "bootstrap"),
        (fr.QuantileRegressor(), Y, "bootstrap"),
        (fr.RidgeClassifier(), LABELS, "no likelihood"),
        (every_loss.estimator("binary", "CV", refit=False), LABELS, "mean of fits"),
    ],
    ids=str,
)
def test_a_model_with_no_valid_method_is_refused(model, y, reason):
    with pytest.raises(ValueError, match=reason):
        fr.summary(model.fit(X, y), X, y)


@each("model", [fr.Ridge(), fr.LinearRegression(), fr.ElasticNet(l1_ratio=0)], ids=str)
def test_wide_data_needs_an_l1_penalty(model):
    assert fr.summary(model.fit(X[:6], Y[:6]), X[:6], Y[:6]).df_resid == 1
    with pytest.raises(ValueError, match="pure L2"):
        fr.summary(model.fit(X[:5], Y[:5]), X[:5], Y[:5])


@each(
    ("options", "message"),
    [
        ({"cov_type": "HC3"}, "'cov_type' parameter"),
        ({"level": 95}, "between 0 and 1"),
        ({"cov_type": "clustered"}, "go together"),
        ({"clusters": LABELS}, "go together"),
        ({"cov_type": "clustered", "clusters": np.ones(150)}, "one cluster"),
        ({"cov_type": "clustered", "clusters": LABELS[1:]}, "150 rows"),
        ({"cov_type": "clustered", "clusters": X[:, :2]}, "one column"),
        ({"cov_type": "clustered", "clusters": [None, "a", "b"] * 50}, "missing"),
        ({"features": ["z"]}, "features has 'z'"),
        ({"features": [4]}, "features has 4"),
        ({"features": [True]}, "mask of 1"),
        ({"exponentiate": True}, "log or logit"),
        ({"strata": LABELS}, "Cox"),
        ({"target": 1}, "several targets"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        least_squares(**options)


def test_other_columns_and_models_are_named():
    model = fr.Lasso(0.1).fit(FRAME, Y, offset=X[:, 0])
    with pytest.raises(ValueError, match="same offset"):
        fr.summary(model, FRAME, Y)
    with pytest.raises(ValueError, match="another order"):
        fr.summary(model, FRAME.iloc[:, ::-1], Y, offset=X[:, 0])
    with pytest.raises(ValueError, match="it has 3 columns"):
        fr.summary(model, X[:, :3], Y, offset=X[:, 0])
    with pytest.raises(ValueError, match="y has the classes"):
        fr.summary(fr.LogisticRegression().fit(X, LABELS), X, LABELS + 1)
    with pytest.raises(NotFittedError):
        fr.summary(fr.Lasso(), X, Y)
    with pytest.raises(TypeError, match="one of fastreg's models"):
        fr.summary(linear_model.Lasso().fit(X, Y), X, Y)


def test_a_pipeline_may_end_in_a_search():
    search = GridSearchCV(fr.Lasso(), {"alpha": [0.01, 1]})
    pipeline = make_pipeline(StandardScaler(), search).fit(FRAME, Y)
    frame = fr.summary(pipeline, FRAME, Y).to_frame()
    assert_allclose(frame.z[["a", "b", "c", "d"]], least_squares().to_frame().z[1:])
    assert pipeline[-1] is search


def test_a_search_without_a_model_is_refused():
    search = GridSearchCV(fr.Lasso(), {"alpha": [0.01, 1]}, refit=False).fit(X, Y)
    with pytest.raises(ValueError, match="with refit=True"):
        fr.summary(search, X, Y)


def test_lazy_terms_are_found_by_the_names_of_earlier_steps():
    frame = FRAME.set_axis(["x1", "x0", "c", "d"], axis=1)
    pipeline = make_pipeline(StandardScaler(), fr.PolynomialFeatures(2), fr.LinearRegression())
    whole = fr.summary(pipeline.fit(frame, Y), frame, Y).to_frame()
    some = fr.summary(pipeline, frame, Y, features=["x0", "x1 c"]).to_frame()
    pd.testing.assert_frame_equal(some, whole.loc[["intercept", "x0", "x1 c"]])


def test_too_few_rows_are_refused_with_their_own_cause():
    wide, y = every_loss.problem("normal", 40, 60)
    chunked = da.from_array(wide, (20, 60))
    with pytest.raises(ValueError, match=r"X\.compute"):
        fr.summary(fr.Lasso(0.3).fit(chunked, y), chunked, y)
    shares = np.full(150, 1 / 150)
    model = fr.LinearRegression().fit(X, Y, sample_weight=shares)
    with pytest.raises(ValueError, match="sum of the weights"):
        fr.summary(model, X, Y, sample_weight=shares, frequency_weights=True)


@each(("n_rows", "is_shown"), [(49, True), (50, False)])
def test_odds_from_few_rows_come_with_a_caution(n_rows, is_shown):
    model = fr.LogisticRegression().fit(X[:n_rows], LABELS[:n_rows])
    assert ("may be far off" in str(fr.summary(model, X[:n_rows], LABELS[:n_rows]))) == is_shown


@each("model", [fr.LinearRegression(), fr.LogisticRegression(alpha=0), fr.Lasso(0.1)], ids=repr)
@each("shape", [(30, 60), (200, 3), (50_000, 3)], ids=str)
@each("form", [np.asarray, sparse.csr_array, da.from_array])
def test_nan_in_x_is_named(model, shape, form):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape)
    y = (X[:, 0] + rng.standard_normal(len(X)) > 0).astype(float)
    with warnings.catch_warnings(action="ignore"):  # The wide rows are separable.
        model.fit(X, y)
    X[7, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        fr.summary(model, form(X), y)
