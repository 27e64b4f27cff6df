"""The debiased estimator on wide data: its coverage, and the lassos that it rests on."""

import every_loss
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from threadpoolctl import threadpool_limits

import fastreg as fr
from fastreg._data.datasets import read_dataset
from fastreg._design.centred import CentredOperator
from fastreg._inference import nodewise
from fastreg._native import cost

each = pytest.mark.parametrize
NODEWISE = "debiased by nodewise lassos"


def correlated(n_rows, n_features, rng, correlation=0.7):
    X = rng.standard_normal((n_rows, n_features))
    for j in range(1, n_features):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    return X


def coverage(model, draw, n_rows, coef, n_samples, **options):
    """Return the shares of the true zeros and of the signals that their intervals cover."""
    covers = []
    for seed in range(n_samples):
        rng = np.random.default_rng(seed)
        X = correlated(n_rows, len(coef), rng)
        y = draw(X @ coef, rng)
        table = fr.summary(model.fit(X, y), X, y, features=range(40), **options)
        assert table.method == NODEWISE
        lower, upper = (table.columns[name][-40:] for name in ("lower", "upper"))
        covers.append((lower < coef[:40]) & (coef[:40] < upper))
    covers = np.array(covers)
    return covers[:, coef[:40] == 0].mean(), covers[:, coef[:40] != 0].mean()


def signals(n_features, size=1.0):
    coef = np.zeros(n_features)
    coef[[0, 1, 2, 15, 30]] = size * np.array([1, 1, 1, -1, 0.5])
    return coef


def drawn_by(loss):
    return lambda predictors, rng: every_loss.outcomes(loss, predictors, rng)


@each("cov_type", ["classical", "robust"])
def test_intervals_of_a_lasso_search_cover(cov_type):
    model = fr.LassoCV(alphas=20, eps=0.02)
    zeros, others = coverage(model, drawn_by("normal"), 100, signals(200), 25, cov_type=cov_type)
    assert 0.93 <= zeros <= 0.99
    assert others >= 0.85


def test_intervals_of_logistic_regression_cover():
    model = fr.LogisticRegression(alpha=8.0, l1_ratio=1)
    zeros, others = coverage(model, drawn_by("binary"), 150, signals(200), 25)
    assert 0.92 <= zeros <= 0.99
    assert others >= 0.6


@each(
    ("loss", "model"),
    [
        ("normal", fr.ElasticNet(0.1, l1_ratio=0.7)),
        ("normal", fr.GroupLasso(0.1, groups=2)),
        ("poisson", fr.PoissonRegressor(alpha=0.15, l1_ratio=1)),
        ("tweedie", fr.TweedieRegressor(power=1.5, alpha=0.15, l1_ratio=1)),
        ("efron", fr.CoxRegression(alpha=0.1, l1_ratio=1)),
    ],
    ids=str,
)
def test_intervals_of_other_losses_and_penalties_cover(loss, model):
    zeros, others = coverage(model, drawn_by(loss), 150, signals(200, size=0.4), 15)
    assert 0.92 <= zeros <= 0.995
    assert others >= 0.7


def test_clustered_intervals_cover_where_classical_ones_do_not():
    clusters = np.arange(160) // 4
    misses = {"classical": [], "clustered": []}
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((40, 200))[clusters] + 0.5 * rng.standard_normal((160, 200))
        y = 2 * X[:, 0] + rng.standard_normal(40)[clusters] + 0.3 * rng.standard_normal(160)
        model = fr.Lasso(0.6).fit(X, y)
        for cov_type, given in ("classical", None), ("clustered", clusters):
            table = fr.summary(model, X, y, cov_type=cov_type, clusters=given)
            misses[cov_type].append(np.mean(table.columns["p_value"][2:] < 0.05))
    assert np.mean(misses["clustered"]) < 0.08
    assert np.mean(misses["clustered"]) < np.mean(misses["classical"])


def test_each_class_is_debiased_against_the_first():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 320))
    y = every_loss.outcomes("multinomial", 0.7 * X[:, 3], rng)
    model = fr.LogisticRegression(alpha=18.0, l1_ratio=1).fit(X, y)
    frame = fr.summary(model, X, y, level=0.99).to_frame()
    for label, truth in (1, -0.7), (2, -1.4):
        assert frame.lower[label, "x3"] < truth < frame.upper[label, "x3"]
    assert 0.01 < (frame.p_value < 0.05).mean() < 0.07


def test_the_intercept_of_uncentred_columns_is_covered():
    covers = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((80, 120)) + 0.2
        y = 3 + X[:, 0] + X[:, 1] + rng.standard_normal(80)
        columns = fr.summary(fr.Lasso(0.2).fit(X, y), X, y, features=[]).columns
        covers.append(columns["lower"][0] < 3 < columns["upper"][0])
    assert np.mean(covers) >= 0.85


@each("correlation", [0.0, 0.99])
@each("form", [np.asarray, sparse.csr_array])
def test_nodewise_residuals_meet_the_conditions_of_the_scaled_lasso(form, correlation):
    X = correlated(250, 400, np.random.default_rng(0), correlation)
    columns = nodewise.UnitColumns(
        CentredOperator(read_dataset(form(X), X[:, 0]), True), np.ones(400, bool)
    )
    Z = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(250)
    nodes = np.arange(0, 400, 40)
    residuals = nodewise.nodewise_residuals(columns, Z[:, nodes].T, nodes)
    for node, residual in zip(nodes, residuals, strict=True):
        others = np.delete(Z, node, axis=1)
        alpha = columns.level * np.linalg.norm(residual)
        assert_allclose(np.abs(residual @ others).max(), alpha, rtol=0.05)
        lasso = fr.Lasso(alpha / 250, tol=1e-10).fit(others, Z[:, node])
        assert np.linalg.norm(
            Z[:, node] - lasso.predict(others) - residual
        ) < 0.05 * np.linalg.norm(residual)


def wide_counts(n_rows=60, n_features=150):
    rng = np.random.default_rng(0)
    X = rng.poisson(0.7, (n_rows, n_features)).astype(float)
    return X, X[:, 0] - X[:, 1] + 0.5 * rng.standard_normal(n_rows)


@each("form", [sparse.csr_array, sparse.csc_matrix, np.asfortranarray, np.float32, np.int8])
@each("cov_type", ["classical", "robust"])
def test_every_form_of_x_gives_one_table(form, cov_type):
    X, y = wide_counts()
    options = {"sample_weight": np.arange(60) % 5}
    tables = [
        fr.summary(fr.Lasso(0.1).fit(each, y, **options), each, y, cov_type=cov_type, **options)
        for each in (X, form(X))
    ]
    assert_allclose(*(table.to_frame() for table in tables), rtol=1e-3, atol=1e-4)


def test_units_features_and_threads_change_nothing():
    X, y = wide_counts()
    model = fr.Lasso(0.1, standardize=True)
    whole = fr.summary(model.fit(X, y), X, y).to_frame()
    some = fr.summary(model, X, y, features=["x7", 1]).to_frame()
    assert_allclose(some, whole.loc[["intercept", "x7", "x1"]], rtol=1e-6)
    with threadpool_limits(1):
        assert fr.summary(model, X, y).to_frame().equals(whole)
    raw = X * np.geomspace(1e-4, 1e6, 150) + np.append(1.7e3, np.zeros(149))
    assert_allclose(fr.summary(model.fit(raw, y), raw, y).to_frame().z[1:], whole.z[1:], atol=1e-4)


def test_copies_constants_and_first_levels_get_no_interval():
    X, y = wide_counts()
    X[:, 9] = 3 - 2 * X[:, 0]
    X[:, 5] = 7
    frame = pd.DataFrame(X).add_prefix("c").assign(town=list("abc") * 20)
    y = y + 2 * (frame.town == "a")
    model = fr.Lasso(0.08, categorical_features=["town"]).fit(frame, y)
    table = fr.summary(model, frame, y, level=0.999)
    notes = {name: note for name, note in zip(table.names, table.notes, strict=True) if note}
    assert notes == {"c5": "aliased", "c9": "aliased", "town_a": "reference"}
    rows = table.to_frame().loc[["intercept", "c0", "town_b", "town_c"]]
    assert ((rows.lower < [2, 1, -2, -2]) & (rows.upper > [2, 1, -2, -2])).all()


@each(("n_rows", "method"), [(49, NODEWISE), (50, "debiased by one Newton step")])
def test_the_method_changes_at_a_quarter_more_rows_than_columns(n_rows, method):
    X, y = wide_counts(n_rows, 39)
    assert fr.summary(fr.Lasso(0.1).fit(X, y), X, y).method == method


def test_too_many_coefficients_need_an_l1_penalty(monkeypatch):
    X, y = wide_counts(100, 30)
    monkeypatch.setattr(cost, "LARGEST_COVARIANCE", 30)
    assert fr.summary(fr.Ridge().fit(X, y), X, y).df_resid == 69
    monkeypatch.setattr(cost, "LARGEST_COVARIANCE", 29)
    assert fr.summary(fr.Lasso(0.1).fit(X, y), X, y).method == NODEWISE
    with pytest.raises(ValueError, match="limit for their covariance is 29"):
        fr.summary(fr.Ridge().fit(X, y), X, y)


def test_too_long_a_request_is_refused(monkeypatch):
    X, y = wide_counts()
    model = fr.Lasso(0.1).fit(X, y)
    monkeypatch.setattr(cost, "MOST_NODEWISE_WORK", 1e6)
    with pytest.raises(ValueError, match="at most 37 at a time, with features="):
        fr.summary(model, X, y)
    assert len(fr.summary(model, X, y, features=range(37)).names) == 38


def test_lazy_terms_are_found_by_name():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 20))
    y = 2 * X[:, 3] * X[:, 7] + rng.standard_normal(80)
    terms = fr.PolynomialFeatures(2, include_bias=False).fit_transform(X)
    frame = fr.summary(fr.Lasso(0.2).fit(terms, y), terms, y, features=["x3 x7", "x1^2"]).to_frame()
    assert frame.lower["x3 x7"] < 2 < frame.upper["x3 x7"]
    assert frame.p_value["x1^2"] > 0.01


@each(("verbose", "is_shown"), [(True, True), (False, False)])
def test_progress_is_shown(verbose, is_shown, capsys):
    X, y = wide_counts()
    fr.summary(fr.Lasso(0.1).fit(X, y), X, y, verbose=verbose)
    assert ("150/150" in capsys.readouterr().err) == is_shown


@each("unit", [1e-2, 1e3])
def test_the_unit_of_exposures_changes_only_the_intercept(unit):
    rng = np.random.default_rng(0)
    X = correlated(100, 150, rng)
    exposures = rng.uniform(0.5, 1.5, 100)
    counts = rng.poisson(exposures * np.exp(X @ signals(150, 0.3)))

    def frame_in(unit):
        weights = exposures * unit
        rates = counts / weights
        model = fr.PoissonRegressor(alpha=0.2 / unit, l1_ratio=1, tol=1e-10)
        model.fit(X, rates, sample_weight=weights)
        return fr.summary(model, X, rates, sample_weight=weights, features=range(5)).to_frame()

    assert_allclose(frame_in(unit)[1:], frame_in(1.0)[1:], rtol=1e-3, atol=1e-5)


@each("unit", [1e-4, 1e4])
def test_survey_weights_may_come_in_any_unit(unit):
    rng = np.random.default_rng(0)
    X = correlated(100, 150, rng)
    y = every_loss.outcomes("poisson", X @ signals(150, 0.4), rng)
    weights = rng.uniform(0.5, 1.5, 100)

    def frame_of(weights):
        model = fr.PoissonRegressor(alpha=0.2, l1_ratio=1, tol=1e-10)
        model.fit(X, y, sample_weight=weights)
        options = {"sample_weight": weights, "cov_type": "robust", "features": range(5)}
        return fr.summary(model, X, y, **options).to_frame()

    assert_allclose(frame_of(weights * unit), frame_of(weights), rtol=1e-3, atol=1e-5)


def test_a_level_without_weight_is_no_reference():
    rng = np.random.default_rng(0)
    codes = np.arange(80) % 4
    frame = pd.DataFrame(correlated(80, 100, rng)).add_prefix("x")
    frame["town"] = np.array(list("abcd"))[codes]
    y = frame.x0 + codes + rng.normal(size=80)
    model = fr.Lasso(0.15, tol=1e-10, categorical_features=["town"])
    used = codes > 0
    model.fit(frame, y, sample_weight=1.0 * used)
    table = fr.summary(model, frame, y, sample_weight=1.0 * used, features="town")
    assert table.notes == ["", "aliased", "reference", "", ""]
    model.fit(frame[used], y[used])
    expected = fr.summary(model, frame[used], y[used], features="town")
    assert_allclose(table.to_frame().dropna(), expected.to_frame().dropna(), rtol=1e-4)
