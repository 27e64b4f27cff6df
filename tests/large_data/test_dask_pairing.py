"""Rows that Dask has reordered are paired by their index, or refused."""

import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg._native import cost

each = pytest.mark.parametrize
pytestmark = pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
USED, N = ["a", "b"], 120


def table(index=None):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.standard_normal((N, 2)), columns=USED, index=index)
    rows["y"] = rng.poisson(np.exp(rows["a"] - rows["b"] / 2))
    return rows.assign(w=rng.exponential(size=N), key=np.arange(N) % 7)


MIXED = table().sample(frac=1, random_state=0)
NAMED = MIXED.set_axis([f"row {label}" for label in MIXED.index])
REPEATED = MIXED.set_axis(MIXED.index // 2)


def lazy(values, n_partitions=3, **options):
    return dd.from_pandas(values, n_partitions, **options)


def columns(rows):
    return rows[USED], rows["y"], rows["w"]


def beside(X, rows):
    return X, rows["y"], rows["w"]


def persisted_apart(rows):
    return [part.persist() for part in columns(rows)]


def merged():
    lookup = lazy(pd.DataFrame({"key": range(7), "z": 1.0}))
    return lazy(table()).merge(lookup, on="key", broadcast=False)


PAIRED = {
    "X sorted": lambda: beside(lazy(MIXED[USED]), MIXED),
    "X sorted by text": lambda: beside(lazy(NAMED[USED]), NAMED),
    "y sorted": lambda: beside(MIXED[USED], lazy(MIXED)),
    "y lazy and not sorted": lambda: beside(lazy(MIXED[USED]), lazy(MIXED, sort=False)),
    "y in other partitions": lambda: beside(lazy(MIXED[USED]), lazy(MIXED, 5, sort=False)),
    "only the weights unsorted": lambda: (*columns(lazy(MIXED))[:2], MIXED["w"]),
    "both sorted, with repeats": lambda: beside(lazy(REPEATED[USED]), lazy(REPEATED)),
    "an array of the sorted frame": lambda: beside(lazy(MIXED)[USED].values, lazy(MIXED)),
    "nothing sorted": lambda: (lazy(MIXED[USED], sort=False), *MIXED[["y", "w"]].to_numpy().T),
    "partitions numbered apart": lambda: beside(
        lazy(table())[USED].reset_index(drop=True), table()
    ),
    "y shuffled": lambda: beside(table()[USED], lazy(table()).shuffle("key")),
    "persisted apart after a shuffle": lambda: persisted_apart(lazy(table()).shuffle("key")),
    "persisted apart as read": lambda: persisted_apart(lazy(REPEATED)),
    "persisted whole after a merge": lambda: columns(merged().persist()),
}
REFUSED = {
    "X sorted, y an array": lambda: (lazy(MIXED[USED]), MIXED["y"].to_numpy()),
    "X sorted, y a Dask array": lambda: (lazy(MIXED[USED]), da.from_array(MIXED["y"].to_numpy())),
    "X sorted, weights an array": lambda: (*columns(lazy(MIXED))[:2], MIXED["w"].to_numpy()),
    "X sorted, other labels": lambda: (lazy(NAMED[USED]), MIXED["y"]),
    "X sorted, then an array": lambda: (lazy(MIXED[USED]).values, MIXED["y"]),
    "y sorted, X an array": lambda: (MIXED[USED].to_numpy(), lazy(MIXED["y"])),
    "repeated labels": lambda: (lazy(REPEATED[USED]), REPEATED["y"]),
    "X renumbered": lambda: (lazy(MIXED[USED].reset_index(drop=True)), MIXED["y"]),
    "y merged": lambda: (merged()[USED].compute(), merged()["y"]),
    "y shuffled, X an array": lambda: (table()[USED].to_numpy(), lazy(table()).shuffle("key")["y"]),
    "persisted apart after a merge": lambda: persisted_apart(merged()),
    "persisted apart, with ties": lambda: persisted_apart(lazy(table()).set_index("key")),
}


@each("form", PAIRED)
def test_rows_are_paired(form):
    data = PAIRED[form]()
    X, y, w = columns(table())
    roots = np.sqrt(w.to_numpy())[:, None]
    design = np.c_[X, np.ones(N)]
    expected = np.linalg.lstsq(roots * design, roots[:, 0] * y, rcond=None)[0][:2]
    model = fr.LinearRegression().fit(*data)
    assert_allclose(model.coef_, expected)
    assert model.score(*data) == pytest.approx(model.score(X, y, w))
    assert_allclose(fr.RidgeCV([1e-9], cv=3).fit(*data).coef_, expected)
    assert_allclose(model.fit_moments(fr.Moments.from_data(*data)).coef_, expected)


@each("form", REFUSED)
def test_rows_that_cannot_be_paired_are_refused(form):
    data, fitted = REFUSED[form](), fr.Ridge().fit(*columns(table()))
    for call in (fr.Lasso().fit, fr.LassoCV().fit, fr.Moments.from_data, fitted.score):
        with pytest.raises(ValueError, match="different orders"):
            call(*data)


@each("form", ["X sorted", "y sorted"])
@each("model", [fr.PoissonRegressor(), fr.LogisticRegression()], ids=["counts", "classes"])
def test_likelihoods_pair_rows_too(model, form):
    expected = model.fit(*columns(table())).coef_
    score = model.score(*columns(table()))
    assert_allclose(model.fit(*PAIRED[form]()).coef_, expected, atol=1e-3)
    assert model.score(*PAIRED[form]()) == pytest.approx(score, abs=1e-3)


@each("model", [fr.PoissonRegressorCV(), fr.LassoCV(), fr.GroupLasso(0.1)], ids=repr)
def test_other_fits_in_memory_pair_a_lazy_y(model):
    expected = model.fit(*columns(MIXED)).coef_
    assert_allclose(model.fit(*PAIRED["y sorted"]()).coef_, expected)


def test_files_persisted_apart_are_paired_by_position(tmp_path):
    for part, rows in enumerate((table()[:50], table()[50:])):
        rows.to_csv(tmp_path / f"{part}.csv", index=False)
    model = fr.Ridge().fit(*persisted_apart(dd.read_csv(tmp_path / "*.csv")))
    assert_allclose(model.coef_, fr.Ridge().fit(*columns(table())).coef_)


def test_a_wide_array_needs_its_shuffle_persisted(monkeypatch):
    monkeypatch.setattr(cost, "LARGEST_MOMENTS", 1)
    shuffled = lazy(table()).shuffle("key")

    def fit(rows):
        values = rows[[*USED, "y"]].to_dask_array(lengths=True)
        return fr.Lasso(0.1, tol=1e-10).fit(values[:, :2], values[:, 2]).coef_

    with pytest.raises(ValueError, match="another order"):
        fit(shuffled)
    expected = fr.Lasso(0.1, tol=1e-10).fit(table()[USED], table()["y"]).coef_
    assert_allclose(fit(shuffled.persist()), expected)


@each("labels", [[0.0, 1.0], ["no", "yes"]])
def test_a_missing_label_is_an_error(labels):
    X, y = table()[USED], pd.Series(labels * (N // 2))
    model = fr.LogisticRegression().fit(X, y)
    for call in (model.score, model.fit):
        with pytest.raises(ValueError, match="NaN"):
            call(lazy(X), lazy(y.mask(y.index == 70)))


def test_a_short_chunk_gives_no_warning_of_too_many_classes():
    X = da.from_array(table()[USED].to_numpy(), chunks=((95, 25), 2))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fr.LogisticRegression().fit(X, np.arange(N) % 15)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("is_merged", [False, True])
def test_columns_that_are_persisted_together_are_paired(kind, is_merged, tmp_path):
    rng = np.random.default_rng(0)
    for part in range(3):
        table = pd.DataFrame({"a": rng.normal(size=50), "key": rng.integers(5, size=50)})
        getattr(table.assign(y=2 * table.a), f"to_{kind}")(tmp_path / f"{part}.{kind}", index=False)
    frame = getattr(dd, f"read_{kind}")(str(tmp_path / f"*.{kind}"))
    if is_merged:
        frame = frame.merge(dd.from_pandas(pd.DataFrame({"key": range(5)}), 3), on="key")
    X, y = dask.persist(frame[["a"]], frame["y"])
    assert fr.LinearRegression().fit(X, y).coef_ == pytest.approx([2])
