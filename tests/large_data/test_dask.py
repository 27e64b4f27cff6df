import os
import pickle
import subprocess
import sys
import uuid
from collections import Counter
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from oracles import peak_bytes
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

import fastreg as fr

each = pytest.mark.parametrize
N, NAMES = 103, list("abcde")
ROWS = (20, 0, 1, 45, 7, 30, 0)  # chunks that are empty, and that straddle folds
TIGHT = {"tol": 1e-10}
SINGLE = [
    fr.Lasso(0.05, **TIGHT),
    fr.ElasticNet(0.05, fit_intercept=False, standardize=True, **TIGHT),
    fr.LassoCV(alphas=12, **TIGHT),
    fr.ElasticNetCV(l1_ratio=[0.3, 0.9], alphas=8, cv=KFold(4), **TIGHT),
    fr.Ridge(2.0),
    fr.RidgeCV([0.1, 3, 100]),
    fr.RidgeCV([0.1, 3, 100], cv=7),
    fr.LinearRegression(),
]
MULTIPLE = [
    fr.Lasso(0.05, **TIGHT),
    fr.MultiTaskLasso(0.05, **TIGHT),
    fr.MultiTaskElasticNet(0.05, **TIGHT),
    fr.MultiTaskLassoCV(alphas=8, cv=3, **TIGHT),
    fr.MultiTaskElasticNetCV(alphas=8, cv=3, **TIGHT),
    fr.Ridge([1.0, 30.0]),
    fr.RidgeCV([0.1, 3, 100], alpha_per_target=True),
    fr.LinearRegression(positive=True),
]
LASSO_CV, RIDGE_LOO = SINGLE[2], SINGLE[5]
ONE_OF_EACH_KIND = [SINGLE[0], LASSO_CV, RIDGE_LOO]


def name(model):
    return type(model).__name__


def problem(tasks=0):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((N, 5)) * (rng.random((N, 5)) < 0.7)
    y = X @ rng.standard_normal((5, tasks or 1)) + rng.standard_normal((N, tasks or 1)) + 3
    weights = rng.random(N) * (rng.random(N) < 0.9)
    weights[66:73] = 0  # a whole chunk
    return X, y if tasks else y[:, 0], weights


def pieces(values, rows=ROWS):
    edges = np.cumsum([0, *rows])
    return [values[start : start + size] for start, size in zip(edges, rows, strict=False)]


def array(values, rows=ROWS):
    return da.from_array(values, chunks=(rows, *values.shape[1:]))


def unknown(values, rows=ROWS):
    return array(values, rows)[array(np.ones(len(values), bool), rows)]


def frame(table, rows=ROWS):
    return dd.from_map(lambda part: part, pieces(table, rows), meta=table[:0])


def assert_same_fit(lazy, eager, rtol=1e-7):
    assert vars(lazy).keys() - {"_encoding"} == vars(eager).keys() - {"_encoding"}
    for key in ("coef_", "intercept_", "alpha_", "alphas_", "mse_path_", "best_score_", "rank_"):
        if hasattr(eager, key):
            assert_allclose(getattr(lazy, key), getattr(eager, key), rtol, rtol / 10, err_msg=key)
            assert np.shape(getattr(lazy, key)) == np.shape(getattr(eager, key))
    assert lazy.coef_.dtype == eager.coef_.dtype
    assert_array_equal(
        getattr(lazy, "feature_names_in_", 0), getattr(eager, "feature_names_in_", 0)
    )


def assert_fits_alike(model, lazy, eager, rtol=1e-7):
    assert_same_fit(clone(model).fit(*lazy), clone(model).fit(*eager), rtol)


class Logged:
    """The problem's chunks, each of which leaves a file whenever any process reads it."""

    def __init__(self, folder):
        self.folder = folder
        X, y, _ = problem()
        self.table = pd.DataFrame(np.column_stack([X, y]), columns=[*NAMES, "y"])
        parts = pieces(self.table)

        def read(index):
            Path(folder, f"{index}-{uuid.uuid4()}").touch()
            return parts[index]

        self.read = read

    def frames(self):
        table = dd.from_map(self.read, range(len(ROWS)), meta=self.table[:0])
        return table[NAMES], table["y"]

    def arrays(self):
        blocks = [dask.delayed(self.read)(index).to_numpy() for index in range(len(ROWS))]
        table = da.concatenate(
            [da.from_delayed(b, (n, 6), float) for b, n in zip(blocks, ROWS, strict=True) if n]
        )
        return table[:, :5], table[:, 5]

    def reads(self):
        return Counter(path.name.split("-")[0] for path in self.folder.glob("*-*"))

    def passes(self):
        return max(self.reads().values(), default=0)


@pytest.fixture
def logged(tmp_path):
    return Logged(tmp_path)


@each("weighted", [False, True])
@each(
    ("model", "tasks"),
    [pytest.param(m, t, id=name(m)) for t, models in ((0, SINGLE), (2, MULTIPLE)) for m in models],
)
def test_arrays_give_the_in_memory_fit(model, tasks, weighted):
    eager = problem(tasks)[: 2 + weighted]
    assert_fits_alike(model, map(array, eager), eager)


LAYOUTS = {
    "other chunks": lambda X, y, w: (array(X), array(y, 11), array(w, (0, 100, 3))),
    "y in memory": lambda X, y, w: (array(X), y.tolist(), pd.Series(w)),
    "X in memory": lambda X, y, w: (X, unknown(y), unknown(w)),
    "column chunks": lambda X, y, w: (da.from_array(X, (30, 2)), array(y), w),
    "one chunk": lambda X, y, w: (array(X, N), array(y, N), w),
    "a row per chunk": lambda X, y, w: (array(X, 1), y, w),
    "unknown sizes": lambda X, y, w: (unknown(X), unknown(y), unknown(w)),
    "unknown and unlike": lambda X, y, w: (unknown(X), unknown(y, ROWS[::-1]), unknown(w)),
    "unknown and in memory": lambda X, y, w: (unknown(X), y, w),
    "series": lambda X, y, w: (array(X), frame(pd.Series(y)), frame(pd.Series(w), (50, 53))),
    "csr": lambda X, y, w: (array(X).map_blocks(sparse.csr_matrix), y, w),
    "coo": lambda X, y, w: (array(X).map_blocks(sparse.coo_array), y, w),
    "sparse columns": lambda X, y, w: (
        da.from_array(X, (30, 2)).map_blocks(sparse.csr_array),
        y,
        w,
    ),
}


@each("model", ONE_OF_EACH_KIND, ids=name)
@each("layout", LAYOUTS)
def test_any_layout_gives_the_same_fit_and_score(layout, model):
    eager = problem()
    lazy = LAYOUTS[layout](*eager)
    fitted, expected = clone(model).fit(*lazy), clone(model).fit(*eager)
    assert_same_fit(fitted, expected)
    assert fitted.score(*lazy) == pytest.approx(expected.score(*eager), rel=1e-9)


def test_tall_column_chunks_are_cut_into_fewer_rows(monkeypatch):
    monkeypatch.setattr("fastreg._data.dask.collection.MOST_JOINED_BYTES", 1000)
    X, y, _ = problem()
    with dask.config.set({"array.chunk-size": "1kB"}):
        model = fr.Ridge().fit(da.from_array(X, (N, 1)), y)
        assert max(model.predict(da.from_array(X, (N, 1))).chunks[0]) <= 25
    assert_same_fit(model, fr.Ridge().fit(X, y))


@each("model", SINGLE, ids=name)
def test_frames_keep_their_names(model):
    X, y, _ = problem()
    X, y = pd.DataFrame(X, columns=NAMES), pd.Series(y)
    X["b"], X["c"] = (3 * X["b"]).round().astype("Int64"), X["c"] > 0
    assert_fits_alike(model, (frame(X), frame(y), 2.0), (X, y, 2.0))


def test_options_by_column_name():
    X, y, _ = problem()
    X = pd.DataFrame(X, columns=NAMES)
    model = fr.LassoCV(penalty_factor={"a": 0, "b": np.inf}, bounds=({"c": 0.9}, None), **TIGHT)
    assert_fits_alike(model, (frame(X), y), (X, y))


@each("model", ONE_OF_EACH_KIND, ids=name)
@each("dtype", [np.float32, np.int16])
def test_dtypes_are_those_of_memory(model, dtype):
    X, y, _ = problem()
    X = (10 * X).astype(dtype)
    assert_fits_alike(model, (array(X), y), (X, y), rtol=1e-5)
    fitted = clone(model).fit(X, y)
    predicted = fitted.predict(array(X))
    assert predicted.dtype == predicted.compute().dtype == fitted.predict(X).dtype


def test_least_squares_on_a_quartic_in_years():
    years = np.linspace(1950, 2020, N)
    X, y = years[:, None] ** np.arange(1, 5), np.sin(years / 20)
    expected = np.polynomial.Polynomial.fit(years, y, 4)(years)
    assert_allclose(fr.LinearRegression().fit(array(X), y).predict(X), expected, atol=1e-6)


def test_moments_of_a_collection_add_to_others():
    X, y, w = problem()
    total = fr.Moments.from_data(array(X[:60], 25), y[:60], w[:60])
    total += fr.Moments.from_data(X[60:], y[60:], w[60:])
    total += fr.Moments.from_data(array(X), y, 0.0)
    assert_same_fit(fr.Ridge().fit_moments(total), fr.Ridge().fit(X, y, w))


@each("per_target", [False, True])
@each("scoring", [None, "r2", "neg_mean_squared_error", "neg_root_mean_squared_error"])
def test_leave_one_out_scores(scoring, per_target):
    model = fr.RidgeCV([0.1, 3, 100], scoring=scoring, alpha_per_target=per_target)
    assert_fits_alike(model, map(array, problem(2)), problem(2))


@each("intercept", [True, False])
def test_leave_one_out_refits_rows_that_alone_have_a_feature(intercept):
    X, y, w = problem()
    X, w = np.column_stack([X, np.eye(N)[:, [3, 20, 50, 51]]]), w + 0.1
    model = fr.RidgeCV([1e-12], fit_intercept=intercept)
    assert_fits_alike(model, (array(X), y, w), (X, y, w))


@each("n_rows", [1, 4])
def test_leave_one_out_on_wide_data(n_rows):
    X, y = (values[:n_rows] for values in problem()[:2])
    assert_fits_alike(fr.RidgeCV([0.1, 3]), (array(X, 2), y), (X, y))


@each("tasks", [0, 1, 2])
@each("form", [array, unknown, lambda X: frame(pd.DataFrame(X)), lambda X: da.from_array(X, 3)])
def test_predictions_and_scores_are_those_of_memory(form, tasks):
    X, y, w = problem(tasks)
    model = fr.LinearRegression().fit(X[:40], y[:40])
    expected, predicted = model.predict(X), model.predict(form(X))
    assert model.score(form(X), y, w) == pytest.approx(r2_score(y, expected, sample_weight=w))
    model.fit(X, -y)
    for_frames = dd.Series if expected.ndim == 1 else dd.DataFrame
    assert isinstance(predicted, da.Array if isinstance(form(X), da.Array) else for_frames)
    assert predicted.shape[1:] == expected.shape[1:]
    assert_allclose(predicted.compute(), expected, rtol=1e-12)


def test_some_columns_of_parquet_files(tmp_path):
    X, y, _ = problem()
    table = pd.DataFrame(X, columns=NAMES).assign(y=y, label="text")
    dd.from_pandas(table, npartitions=8).to_parquet(tmp_path)
    lazy, used = dd.read_parquet(tmp_path), ["a", "c"]
    model = fr.RidgeCV(cv=3).fit(lazy[used], lazy["y"])
    assert_same_fit(model, fr.RidgeCV(cv=3).fit(table[used], y))
    extended = lazy.assign(guess=model.predict(lazy[used])).compute()
    assert_allclose(extended["guess"], model.predict(table[used]))


USED, COEF = ["a", "b"], [2.0, -1.0]
SHUFFLES = {
    "merge": lambda rows: rows.merge(lookup(), on="key", broadcast=False),
    "broadcast": lambda rows: rows.merge(
        lookup(), on="key", broadcast=True, shuffle_method="tasks"
    ),
    "set_index": lambda rows: rows.set_index("key"),
    "sort_values": lambda rows: rows.sort_values("key"),
    "shuffle": lambda rows: rows.shuffle("key"),
    "drop_duplicates": lambda rows: rows.drop_duplicates(["key", "w"]),
    "filtered": lambda rows: (merged := SHUFFLES["merge"](rows))[merged["a"] > -1],
}
SHUFFLED_APART = {
    "values": lambda X, y, w: (X.values, y.values),
    "lengths": lambda X, y, w: (X.to_dask_array(lengths=True), y.to_dask_array(lengths=True)),
    "X an array": lambda X, y, w: (X.to_dask_array(), y),
    "y an array": lambda X, y, w: (X, y.values),
    "weights an array": lambda X, y, w: (X, y, w.values),
    "y in memory": lambda X, y, w: (X, y.compute()),
    "X persisted": lambda X, y, w: (X.persist(), y),
}


def lookup():
    return dd.from_pandas(pd.DataFrame({"key": range(20), "z": 1.0}), 3)


def keyed_rows():
    """y is exactly linear, so only rightly paired rows give COEF. Keys tie, so order can vary."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((400, 2)), columns=USED)
    table = table.assign(y=table @ COEF, w=rng.random(400), key=np.arange(400) % 20)
    return dd.from_pandas(table, 4)


def exact_model():
    return fr.LinearRegression().fit(pd.DataFrame(np.eye(3, 2), columns=USED), [*COEF, 0])


def assert_paired(X, y, *weights):
    for model in (fr.LinearRegression(), fr.RidgeCV([1e-9]), fr.RidgeCV([1e-9], cv=3)):
        assert_allclose(model.fit(X, y, *weights).coef_, COEF)
    assert model.score(X, y, *weights) == pytest.approx(1)


def assert_refused(*data):
    fitted = fr.Ridge().fit(np.eye(2), [0, 1])
    for call in (fr.Lasso().fit, fr.LassoCV().fit, fr.Moments.from_data, fitted.score):
        with pytest.raises(ValueError, match="columns of one Dask frame"):
            call(*data)


def assert_predictions_land_on_their_rows(rows, uses):
    extended = rows.assign(guess=exact_model().predict(rows[USED]))
    for use in uses:
        result = use(extended).compute()
        assert len(result)
        assert_allclose(result["guess"], result["y"], atol=1e-12)


@each("shuffle", SHUFFLES)
def test_columns_of_a_shuffled_frame_are_paired(shuffle):
    rows = SHUFFLES[shuffle](keyed_rows())
    assert_paired(rows[USED], rows["y"], rows["w"])


@pytest.mark.filterwarnings("ignore:X has feature names")
@each(
    ("shuffle", "form", "method"),
    [(shuffle, "values", method) for shuffle in SHUFFLES for method in ("disk", "tasks")]
    + [("merge", form, "disk") for form in SHUFFLED_APART if form != "values"],
)
def test_columns_that_are_shuffled_apart_are_refused(shuffle, form, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        rows = SHUFFLES[shuffle](keyed_rows())
        assert_refused(*SHUFFLED_APART[form](rows[USED], rows["y"], rows["w"]))


@each("form", SHUFFLED_APART)
@each("persisted", [False, True])
def test_any_form_is_paired_without_a_pending_shuffle(persisted, form):
    rows = SHUFFLES["merge"](keyed_rows()).persist() if persisted else keyed_rows()
    rows = rows[rows["a"] > -1]
    assert_paired(*SHUFFLED_APART[form](rows[USED], rows["y"], rows["w"]))


def test_slices_of_one_shuffled_array_are_paired():
    values = SHUFFLES["merge"](keyed_rows())[[*USED, "y"]].values
    assert_paired(values[:, :2], values[:, 2])


USES = [lambda rows: rows, lambda rows: rows[["y", "guess"]], lambda rows: rows[rows["b"] > 0]]


@each("shuffle", SHUFFLES)
def test_predictions_are_assigned_to_their_rows(shuffle):
    uses = [*USES, lambda rows: rows.head(compute=False)]
    assert_predictions_land_on_their_rows(SHUFFLES[shuffle](keyed_rows()), uses)


def test_predictions_from_all_columns_survive_dropping_some():
    X = keyed_rows()[[*USED, "key"]].set_index("key")
    extended = X.assign(guess=exact_model().predict(X))[["a", "guess"]]
    result, y = extended.compute(), keyed_rows().compute().set_index("a")["y"]
    assert_allclose(result["guess"], y[result["a"]], atol=1e-12)
    # Two sorts may agree by luck, so make sure that there is only one.
    assert len({key for key in extended.optimize().dask if "barrier" in str(key)}) == 1


def test_each_of_several_targets_can_be_assigned():
    rows = SHUFFLES["set_index"](keyed_rows())
    model = fr.LinearRegression().fit(rows[USED], rows[["a", "y"]])
    result = rows.assign(guess=model.predict(rows[USED])[1])[["y", "guess"]].compute()
    assert_allclose(result["guess"], result["y"], atol=1e-12)


def masked(values, hidden):
    mask = np.zeros(values.shape, bool)
    mask[30] = hidden
    return np.ma.masked_array(values, mask)


MASKED = {
    "X": lambda X, y, w, hide: (array(hide(X)), y),
    "X in column chunks": lambda X, y, w, hide: (da.from_array(hide(X), (30, 2)), y),
    "y": lambda X, y, w, hide: (array(X), array(hide(y))),
    "y in other chunks": lambda X, y, w, hide: (array(X), array(hide(y), 11)),
    "y in memory": lambda X, y, w, hide: (array(X), hide(y)),
    "weights in other chunks": lambda X, y, w, hide: (array(X), y, array(hide(w), 11)),
    "weights in memory": lambda X, y, w, hide: (array(X), y, hide(w)),
}


@each("where", MASKED)
def test_masked_entries_are_refused(where):
    data = MASKED[where](*problem(), partial(masked, hidden=True))
    fitted = fr.Ridge().fit(*problem())
    for call in (*(clone(model).fit for model in ONE_OF_EACH_KIND), fitted.score):
        with pytest.raises(ValueError, match="mask"):
            call(*data)
    if where.startswith("X"):
        with pytest.raises(ValueError, match="mask"):
            fitted.predict(data[0]).compute()


@each("where", MASKED)
def test_a_mask_that_hides_nothing_changes_nothing(where):
    lazy = MASKED[where](*problem(), partial(masked, hidden=False))
    eager = problem()[: len(lazy)]
    for model in ONE_OF_EACH_KIND:
        assert_fits_alike(model, lazy, eager)
    fitted = fr.Ridge().fit(*eager)
    assert fitted.score(*lazy) == pytest.approx(fitted.score(*eager))


@each("shift", [0.0, 1.0])
def test_score_of_a_constant_target(shift):
    X, y = problem()[0], np.full(N, 2.0)
    assert fr.Lasso().fit(X, y).score(array(X), y + shift) == 1 - shift


def test_predict_is_lazy_and_checks_columns_at_once(logged):
    X, y = logged.frames()
    with pytest.raises(NotFittedError):
        fr.Lasso().predict(X)
    model = fr.Lasso(0.1).fit(logged.table[NAMES], logged.table["y"])
    model.predict(X)
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[NAMES[::-1]])
    assert logged.passes() == 0
    model.score(X, y)
    assert logged.passes() == 1


PASSES = [
    (SINGLE[0], "arrays", 1),
    (SINGLE[0], "frames", 1),
    (SINGLE[3], "arrays", 1),
    (SINGLE[3], "frames", 2),  # the first counts the rows
    (SINGLE[6], "arrays", 1),
    (RIDGE_LOO, "frames", 2),
    (SINGLE[7], "arrays", 1),
]


def assert_fits_in_passes(logged, model, form, passes):
    X = logged.table[NAMES]
    eager = X if form == "frames" else X.to_numpy(), logged.table["y"]
    assert_fits_alike(model, getattr(logged, form)(), eager)
    assert logged.passes() == passes


@each(("model", "form", "passes"), PASSES)
def test_passes_over_the_data(logged, model, form, passes):
    assert_fits_in_passes(logged, model, form, passes)


@each(
    ("model", "form", "passes"),
    [
        (fr.Lasso(0.05), "arrays", 1),
        (fr.Lasso(0.05, penalty_factor=[0, 0, 1, 1, 1]), "arrays", 2),
        (fr.ElasticNet(1e-14), "frames", 2),
        (fr.LassoCV(penalty_factor=[0, 0, 1, 1, 1]), "arrays", 2),
        (fr.LassoCV(penalty_factor=[0, 0, 1, 1, 1]), "frames", 3),
        (fr.LinearRegression(), "arrays", 1),
        (fr.Ridge(1e-14), "arrays", 1),
        (fr.RidgeCV([1e-14, 1], cv=3), "arrays", 1),
        (fr.RidgeCV([1e-14, 1]), "arrays", 2),
    ],
)
def test_passes_when_two_columns_nearly_coincide(logged, model, form, passes):
    X, y = getattr(logged, form)()
    mixing = np.eye(5)
    mixing[:2, 1] = 1, 1e-6
    X = X @ mixing if form == "arrays" else X.assign(b=X["a"] + 1e-6 * X["b"])
    clone(model).fit(X, y)
    assert logged.passes() == passes


def test_memory_does_not_hold_the_data():
    X = da.random.default_rng(0).random((400_000, 20), chunks=(4000, 20))
    with dask.config.set(num_workers=2):
        peak = peak_bytes(lambda: fr.LassoCV(alphas=[0.01]).fit(X, X[:, 0] + X[:, 1]))
    assert peak < X.nbytes / 4


@each(
    ("model", "message"),
    [
        (fr.LassoCV(cv=KFold(3, shuffle=True)), r"KFold\(shuffle=True\)"),
        (fr.LassoCV(cv=TimeSeriesSplit()), "TimeSeriesSplit"),
        (fr.ElasticNetCV(cv=[([0], [1])]), "type list"),
        (fr.RidgeCV(cv=ShuffleSplit()), "ShuffleSplit"),
        (fr.RidgeCV(cv=GroupKFold()), "GroupKFold"),
        (fr.RidgeCV(scoring="neg_median_absolute_error"), "neg_median_absolute_error"),
        (fr.RidgeCV(store_cv_results=True), "store_cv_results"),
        (fr.Ridge([1, 2]), "number of penalties"),
        (fr.Lasso(penalty_factor={"z": 1}), "'z'"),
        (fr.LassoCV(penalty_factor=[1, 2]), "2 entries"),
        (fr.MultiTaskLassoCV(), "mono-task"),
    ],
)
def test_refusals_come_before_any_work(logged, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*logged.frames())
    assert logged.passes() == 0


@each("fit", [fr.GradientDescentRegressor().fit, fr.lasso_path, fr.enet_path])
def test_what_needs_rows_in_memory_refuses_to_collect(logged, fit):
    with pytest.raises(TypeError, match=r"X\.compute\(\)"):
        fit(*logged.arrays())
    assert logged.passes() == 0


@each("fit", [fr.Moments.from_data, fr.Ridge().fit, fr.LinearRegression().fit])
def test_too_many_features_are_refused_before_any_work(logged, fit):
    X, y = logged.arrays()
    with pytest.raises(ValueError, match=r"30,000 features would need 14\.4 GB"):
        fit(da.broadcast_to(X[:, :1], (N, 30_000)), y)
    assert logged.passes() == 0


def spoiled(values):
    values = values.copy()
    values[30] = np.nan
    return values


def with_odd_partition(X, change):
    parts = pieces(pd.DataFrame(X, columns=NAMES))
    parts[3] = change(parts[3])
    return dd.from_map(lambda part: part, parts, meta=parts[1], enforce_metadata=False)


FAULTS = {
    "X contains NaN": lambda X, y: (array(spoiled(X)), y),
    "y contains NaN": lambda X, y: (array(X), array(spoiled(y))),
    "Input y contains NaN": lambda X, y: (
        array(X),
        frame(pd.DataFrame(spoiled(y), dtype="Float64"))[0],
    ),
    "Negative values": lambda X, y: (array(X), y, -np.ones(N)),
    "non-zero weight|No fold has rows": lambda X, y: (array(X), y, np.zeros(N)),
    r"samples: \[103, 102\]": lambda X, y: (unknown(X), y[1:]),
    "column 0 is 'e'": lambda X, y: (with_odd_partition(X, lambda part: part[NAMES[::-1]]), y),
    "declares 5 columns": lambda X, y: (with_odd_partition(X, lambda part: part[NAMES[1:]]), y),
    "102 rows where 103": lambda X, y: (array(X, N).map_blocks(lambda block: block[1:]), y),
    "unknown number of columns": lambda X, y: (unknown(X.T, 5).T, y),
    "Expected a 2D": lambda X, y: (array(y), y),
}


@each("model", ONE_OF_EACH_KIND, ids=name)
@each("message", FAULTS)
def test_bad_data_names_the_cause_and_leaves_the_model(message, model):
    X, y, _ = problem()
    model = clone(model).fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.fit(*FAULTS[message](X, y))
    assert pickle.dumps(model) == before


def test_an_error_says_which_chunk():
    X, y, _ = problem()
    with pytest.raises(ValueError, match="chunk 3 of X"):
        fr.Ridge().fit(array(spoiled(X)), y)


def test_tasks_start_no_threads_of_their_own(monkeypatch):
    monkeypatch.setattr("fastreg._native.threads._pool", lambda: pytest.fail("used our pool"))
    X = da.random.default_rng(0).random((40_000, 60), chunks=(20_000, 60))
    assert fr.Moments.from_data(X, X[:, 0]).n_samples == 40_000


@pytest.mark.processes
def test_dask_is_not_imported_for_other_input():
    script = (
        "import sys, fastreg; X, y = [[0], [1], [3]], [0, 1, 2];"
        "fastreg.LassoCV(cv=3).fit(X, y).score(X, y); fastreg.RidgeCV().fit(X, y);"
        "assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.fixture(scope="class")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(
            n_workers=2, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        client.wait_for_workers(2)
        yield client


@pytest.mark.processes
class TestOnACluster:
    @each(("model", "form", "passes"), PASSES)
    def test_fits_match_memory_in_as_few_passes(self, client, logged, model, form, passes):
        assert_fits_in_passes(logged, model, form, passes)

    def test_predict_and_score(self, client):
        X, y, w = problem(2)
        model = fr.MultiTaskLasso(0.05).fit(array(X), y)
        assert_allclose(model.predict(array(X)).compute(), model.predict(X))
        assert model.score(array(X), array(y), w) == pytest.approx(model.score(X, y, w))

    @pytest.mark.filterwarnings("ignore:X has feature names")
    @each("shuffle", ["merge", "set_index"])
    def test_shuffles_between_workers(self, client, shuffle):
        rows = SHUFFLES[shuffle](keyed_rows())
        assert_paired(rows[USED], rows["y"], rows["w"])
        assert_refused(rows[USED].values, rows["y"].values)
        assert_predictions_land_on_their_rows(rows, USES)
        rows = rows.persist()
        assert_paired(rows[USED].values, rows["y"].compute())

    def test_nan_on_a_worker_is_named(self, client):
        X, y, _ = problem()
        with pytest.raises(ValueError, match="X contains NaN"):
            fr.LassoCV().fit(array(spoiled(X)), y)

    def test_a_worker_that_dies_midway_changes_nothing(self, client, logged):
        read, died = logged.read, logged.folder / "died"

        def read_or_die(index):
            part = read(index)
            if len(list(died.parent.iterdir())) >= 4:
                try:
                    died.touch(exist_ok=False)
                except FileExistsError:
                    return part
                os._exit(1)
            return part

        logged.read = read_or_die
        eager = logged.table[NAMES].to_numpy(), logged.table["y"]
        assert_fits_alike(LASSO_CV, logged.arrays(), eager)
        assert died.exists()
        assert logged.passes() >= 2  # what the worker held was read again
