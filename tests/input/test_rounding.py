"""Rounding is not taken for signal, and small signals are not taken for rounding."""

import io
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import regression
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastreg
from fastreg import Lasso, LassoCV, LinearRegression, Moments

each = pytest.mark.parametrize
pytestmark = pytest.mark.filterwarnings("ignore:The best alpha", "ignore:With alpha=0")


def in_chunks(n_chunks):
    def fit(model, X, y):
        cuts = np.array_split(np.arange(len(y)), min(n_chunks, len(y)))
        parts = [pickle.loads(pickle.dumps(Moments.from_data(X[at], y[at]))) for at in cuts]
        return model.fit_moments(sum(parts))

    return fit


SOURCES = {
    "dense": lambda model, X, y: model.fit(X, y),
    "weighted": lambda model, X, y: model.fit(X, y, np.full(len(y), 0.3)),
    "sparse": lambda model, X, y: model.fit(sparse.csr_array(X), y),
    "chunks": in_chunks(3),
    "single rows": in_chunks(10**6),
    "dask": lambda model, X, y: model.fit(da.from_array(X, (70, -1)), y),
}
starts = np.random.default_rng(1).uniform(0, 10, 200)
FLAT = {
    "interval": np.diff(np.arange(201) * 0.1),
    "rate": 1 / np.diff(np.arange(201) * 0.1),
    "interval since 1970": np.diff(1.7e9 + np.arange(201) * 0.1),
    "float32 interval": np.diff(np.arange(201, dtype=np.float32) * np.float32(0.1)),
    "difference": (starts + 0.1) - starts,
    "identity": np.sin(starts) ** 2 + np.cos(starts) ** 2,
}


@each("source", SOURCES)
@each("kind", FLAT)
@each("model", [LinearRegression(), Lasso(0.01, standardize=True)], ids=repr)
def test_column_that_is_constant_but_for_rounding_gets_zero(model, kind, source):
    X, y = regression(200, 4, noise=1)
    got = SOURCES[source](clone(model), np.c_[X, FLAT[kind]], y)
    assert_allclose(got.coef_, [*clone(model).fit(X, y).coef_, 0], atol=1e-9)


@each("p", [4, 300])
@each(
    "model",
    [
        LinearRegression(),
        LinearRegression(positive=True),
        fastreg.Ridge(0.0, solver="sparse_cg"),
        fastreg.RidgeCV([0.0, 1e-30], cv=3),
        fastreg.GradientDescentRegressor(alpha=1e-40, tol=1e-3),
        LassoCV(standardize=True, alphas=5),
        fastreg.ElasticNet(0.01, standardize=True),
    ],
    ids=repr,
)
@each("sign", [1, -1])
def test_every_estimator_passes_over_a_flat_column(model, p, sign):
    X, y = regression(200, p, noise=1)
    assert clone(model).fit(np.c_[X, sign * FLAT["interval"]], y).coef_[-1] == 0


def test_standardize_equals_the_scaler_on_a_flat_column():
    X, y = regression(200, 4, noise=1)
    X[:, -1] = FLAT["difference"]
    pipeline = make_pipeline(StandardScaler(), linear_model.Lasso(1e-3, tol=1e-12)).fit(X, y)
    model, new = Lasso(1e-3, standardize=True).fit(X, y), X + 0.01
    assert_allclose(model.predict(new), pipeline.predict(new), atol=1e-8)


@each("source", ["dense", "sparse", "chunks"])
@each(
    ("origin", "tick"),
    [(1.7e15, 1.0), (1.7e9, 0.5), (1.7e9, 1e-3), (1.7e12, None), (37.0, 1e-4), (1e3, 2.0**-3)],
)
@each("model", [LinearRegression(), Lasso(1e-9, standardize=True)], ids=repr)
def test_small_steps_on_a_large_mean_are_signal(model, origin, tick, source):
    rng = np.random.default_rng(0)
    steps = rng.integers(4, size=20_000) if tick else rng.standard_normal(20_000)
    X = np.c_[origin + (tick or 1) * steps, rng.standard_normal(20_000)]
    got = SOURCES[source](clone(model), X, 2.0 * steps + X[:, 1])
    assert_allclose(got.coef_, [2 / (tick or 1), 1], rtol=1e-3)


def saved(values, **options):
    text = pd.DataFrame(values).to_csv(index=False, **options)
    return pd.read_csv(io.StringIO(text)).to_numpy()


FORMATS = {
    "float32": lambda shares: shares.astype(np.float32),
    "float32 as text": lambda shares: saved(shares.astype(np.float32)),
    "6 decimals": lambda shares: saved(shares, float_format="%f"),
    "8 decimals": lambda shares: shares.round(8),
    "12 decimals": lambda shares: shares.round(12),
    "7 digits": lambda shares: saved(shares, float_format="%.7g"),
}


def composition(n=300, n_others=2):
    """Five shares, an integer column and others, with their y."""
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(5), n)
    others = np.c_[rng.integers(20, 60, n), rng.standard_normal((n, n_others))]
    return shares, others, shares @ np.arange(5.0) + others[:, 1] + 0.1 * rng.standard_normal(n)


@each("source", SOURCES)
@each("form", FORMATS)
def test_shares_that_sum_to_one_get_the_least_norm(form, source):
    shares, others, y = composition()
    exact = np.c_[shares, others]
    want = np.linalg.lstsq(exact - exact.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    got = SOURCES[source](LinearRegression(), np.c_[FORMATS[form](shares), others], y)
    assert_allclose(got.coef_, want, atol=1e-4)


@each("sign", [1, -1])
@each("form", FORMATS)
def test_positive_shares_stay_small(form, sign):
    shares, others, y = composition()
    model = LinearRegression(positive=True).fit(np.c_[FORMATS[form](shares), others], sign * y)
    assert model.coef_.max() < 5


@each("form", FORMATS)
def test_wide_mixtures_of_few_sources_keep_their_rank(form):
    shares, _, y = composition(30)
    X = shares @ np.random.default_rng(1).random((5, 80))
    model = LinearRegression().fit(FORMATS[form](X).astype(float), y)
    assert model.rank_ == 4
    want = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    assert_allclose(model.coef_, want, atol=1e-4)


@each("source", ["dense", "chunks"])
@each("span", [10, 30])
@each("places", [0, 1, 2, 4, 6, "halves", "float32"])
def test_powers_of_a_rounded_year_keep_their_rank(places, span, source):
    years = np.random.default_rng(0).uniform(1990, 1990 + span, 300)
    if places == "halves":
        years = np.rint(2 * years) / 2
    else:
        years = (
            years.astype(np.float32).astype(float) if places == "float32" else years.round(places)
        )
    X, y = years[:, None] ** np.arange(1, 5), ((years - 1995) / span) ** 4
    model = SOURCES[source](LinearRegression(), X, y)
    assert model.rank_ == 4
    assert_allclose(model.coef_[-1], span**-4.0, rtol=1e-3)


def test_duration_is_found_between_timestamps_in_milliseconds():
    rng = np.random.default_rng(0)
    start, duration = (1.7e9 + 1e7 * rng.random(500)).round(3), rng.uniform(0, 0.05, 500).round(3)
    model = LinearRegression().fit(np.c_[start, (start + duration).round(3)], duration)
    assert_allclose(model.coef_, [-1, 1], rtol=1e-4)


@each("source", ["dense", "sparse", "chunks", "dask"])
@each("n_others", [2, 400])
@each("form", FORMATS)
def test_unpenalised_shares_stay_small_in_the_lasso(form, n_others, source):
    shares, others, y = composition(n_others=n_others)
    model = Lasso(0.05, penalty_factor=[0] * 5 + [1] * (n_others + 1))
    want = clone(model).fit(np.c_[shares, others], y)
    got = SOURCES[source](model, np.c_[FORMATS[form](shares), others], y)
    assert_allclose(np.diff(got.coef_[:5]), np.diff(want.coef_[:5]), atol=1e-4)
    assert np.abs(got.coef_).max() < 5


def test_shares_stay_small_at_an_alpha_of_zero_and_in_a_search():
    shares, others, y = composition()
    X = np.c_[shares.round(8), others]
    for model in Lasso(0.0), LassoCV(penalty_factor=[0] * 5 + [1] * 3):
        assert np.abs(model.fit(X, y).coef_).max() < 5


@each("source", ["dense", "sparse", "chunks"])
@each("level", [1e6, 1024.0, 1000.1])
def test_column_that_leaves_a_round_level_in_a_few_rows_is_signal(level, source):
    X, y = regression(60, 3)
    rare = np.r_[np.random.default_rng(0).normal(0, 0.01, 3), np.zeros(57)]
    got = SOURCES[source](LinearRegression(), np.c_[X, level + rare], y + 300 * rare)
    assert_allclose(got.coef_, LinearRegression().fit(np.c_[X, rare], y + 300 * rare).coef_, 1e-6)


@pytest.mark.parametrize(
    "model", [fastreg.Lasso(0.01), fastreg.Ridge(), fastreg.LassoCV()], ids=repr
)
@pytest.mark.filterwarnings("ignore:The (grid|best alpha)")
def test_float32_predictions_beside_a_timestamp_are_those_of_float64(model):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=500), 1.7e9 + rng.uniform(0, 3e4, 500)].astype(np.float32)
    exact = X.astype(float)
    y = exact[:, 0] + (exact[:, 1] - 1.7e9) / 5e3
    assert_allclose(model.fit(X, y).predict(X), model.predict(exact), atol=1e-3 * y.std())
    assert model.fit(X[:, :1], y).predict(X[:, :1]).dtype == np.float32
