"""The ways to give groups, and frames with categories."""

import pickle

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import peak_bytes, regression

from fastreg import GroupLasso, GroupLassoCV, group_lasso_path, to_sklearn
from fastreg.plot import plot_cv, plot_path

pytestmark = pytest.mark.filterwarnings("ignore:The best alpha")
each = pytest.mark.parametrize
X, y = regression(p=5)
FRAME = pd.DataFrame(X, columns=list("abcde"))


@each(
    ("groups", "weights", "names"),
    [
        (["v", "u", "v", "u", None], [1, 2], ["v", "u", "e"]),
        (pd.Series(list("wuvuv"), list("edcba")), {"u": 1, "v": 2}, ["v", "u", "w"]),
        (pd.Series([*"vuvu", None], dtype="string"), pd.Series({"v": 2, "u": 1}), ["v", "u", "e"]),
        ([[1, 3], ["a", "c"]], [1, 2, 1], [1, 0, "e"]),
        ({"v": [0, "c"], "u": ("b", "d")}, [1, 2], ["v", "u", "e"]),
    ],
)
def test_forms_of_groups(groups, weights, names):
    expected = GroupLasso(1e-4, groups=[0, 1, 0, 1, 2], group_weights=[2, 1, 1]).fit(X, y)
    model = GroupLasso(1e-4, groups=groups, group_weights=weights).fit(FRAME, y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-10)
    assert model.selected_groups_ == names


@each(
    ("options", "message"),
    [
        ({"groups": [["a", "b"], [1]]}, "Column 1 is in both group 0 and group 1"),
        ({"groups": {"g": ["a", "z"]}}, "Group 'g' has 'z'"),
        ({"groups": [[0, 5]]}, "has 5, which is not a column"),
        ({"groups": [0, 1]}, "2 labels, but X has 5"),
        ({"groups": 2}, "does not divide"),
        ({"groups": {"a": ["b"]}}, "names both"),
        ({"groups": 5, "group_weights": [1, 2]}, "there are 1 groups"),
        ({"group_weights": {"z": 1}}, "'z', which is not a group"),
        ({"group_weights": {"a": -1}}, "0 or more"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        GroupLasso(**options).fit(FRAME, y)


@each("model", [GroupLasso(), GroupLassoCV()])
def test_one_target(model):
    with pytest.raises(ValueError, match="takes one target"):
        model.fit(X, X[:, :2])


def frames(kind, towns):
    data = {"size": X[: len(towns), 0], "town": towns, "noise": X[: len(towns), 1] > 0}
    if kind.startswith("polars"):
        pl = pytest.importorskip("polars")
        return pl.DataFrame(data).cast({"town": pl.Categorical if "cat" in kind else pl.String})
    return pd.DataFrame(data).astype({"town": kind})


@each("kind", ["object", "category", "string", "polars", "polars categorical"])
def test_categories_become_groups(kind):
    levels = np.arange(60) % 3
    frame, target = frames(kind, [["b", "a", None][i] for i in levels]), X[:, 0] + 2.0 * levels
    model = pickle.loads(pickle.dumps(GroupLasso(0.05).fit(frame, target)))
    by_hand = np.column_stack([X[:, 0], np.eye(3)[2 - levels], X[:, 1] > 0])
    expected = GroupLasso(0.05, groups=[0, 1, 1, 1, 2], standardize=True).fit(by_hand, target)
    assert_allclose(model.coef_, expected.coef_, atol=1e-9)
    assert list(model.nonzero_coef_) == ["size", "town_<missing>", "town_a", "town_b"]
    assert model.selected_groups_ == ["size", "town"]
    assert model.feature_names_in_.tolist() == ["size", "town", "noise"]

    new = frames(kind, ["unseen", None, "a"])
    dummies = np.column_stack([X[:3, 0], [[0, 0, 0], [1, 0, 0], [0, 1, 0]], X[:3, 1] > 0])
    plain = to_sklearn(model)
    assert b"fastreg" not in pickle.dumps(plain)
    for each_model in model, plain:
        assert_allclose(each_model.predict(new), expected.predict(dummies))
    with pytest.raises(TypeError, match="frame with categories"):
        model.predict(by_hand)
    assert len(model.fit(by_hand, target).predict(by_hand)) == 60


def test_numeric_levels_stay_levels_and_numbers_stay_numbers():
    codes = np.tile([10, 20, 5], 20)
    frame = pd.DataFrame({"k": pd.Categorical(codes), "x": X[:, 0].astype(object)})
    model = GroupLasso(0.01).fit(frame, codes % 7 + X[:, 0])
    assert list(model.nonzero_coef_) == ["k_10", "k_20", "k_5", "x"]
    gapped = frame.assign(k=frame.k.where(frame.index > 0))
    assert_allclose(model.predict(gapped)[1:], model.predict(frame)[1:])
    for call in model.fit, group_lasso_path:
        with pytest.raises(ValueError, match="Column 'k' is categorical"):
            call(dd.from_pandas(frame[["k"]], 2) if call == model.fit else frame, y)
    with pytest.raises(ValueError, match="'day' holds dates"):
        model.fit(frame.assign(day=pd.Timestamp("2020-01-01")), y)


def test_a_search_on_a_frame_and_its_plots():
    rng = np.random.default_rng(0)
    frame = FRAME.assign(band=pd.cut(X[:, 4], 3), code=pd.Categorical(rng.choice([1, 2, None], 60)))
    target = 3 * frame.band.cat.codes + X[:, 0] - X[:, 1]
    model = GroupLassoCV(groups={"ab": ["a", "b"]}, standardize=True, store_path=True, alphas=20)
    model.set_params(scoring=lambda fit, X, y: fit.score(X, y)).fit(frame, target)
    assert model.at("1se").score(frame, target) > 0.99
    plt.switch_backend("agg")
    plot_cv(model)
    ax = plot_path(model, standardized=True)
    assert {text.get_text() for text in ax.texts} == set(model.selected_groups_) >= {"ab", "band"}
    assert any(np.isclose(t.xy[1], np.linalg.norm(model.standardized_coef_[:2])) for t in ax.texts)
    plt.close("all")


def test_dummies_are_never_dense():
    codes = np.random.default_rng(0).integers(500, size=20_000)
    frame = pd.DataFrame({"x": np.cos(codes), "code": pd.Categorical(codes)})
    assert peak_bytes(lambda: GroupLasso(1e-4).fit(frame, codes % 7 * 1.0)) < 8 * 20_000 * 500 / 3
