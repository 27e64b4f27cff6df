"""The Cox classes, against statsmodels, figures from R, and sums over every pair."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from every_loss import partial_likelihood, problem, violation
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut
from statsmodels.duration.hazard_regression import PHReg

from fastreg import CoxRegression, CoxRegressionCV, CoxRegressionPath

each = pytest.mark.parametrize
TIES = ["efron", "breslow"]


def follow_up(y, has_strata, has_entry, seed=0):
    rng = np.random.default_rng(seed)
    extra = {}
    if has_strata:
        extra["strata"] = rng.integers(0, 3, len(y))
    if has_entry:  # Between the times, since statsmodels has a row at risk at its very entry.
        extra["entry"] = np.floor(y[:, 0] * rng.random(len(y)) * 0.7) + 0.5
    return extra


@each("ties", TIES)
@each("has_strata", [False, True])
@each("has_entry", [False, True])
def test_agrees_with_statsmodels(ties, has_strata, has_entry):
    X, y = problem(ties, 300, 5)
    extra = follow_up(y, has_strata, has_entry)
    offset = np.linspace(0, 1, 300)
    theirs = PHReg(y[:, 0], X, y[:, 1], ties=ties, offset=offset, **extra).fit()
    ours = CoxRegression(alpha=0, ties=ties).fit(X, y, offset=offset, **extra)
    assert_allclose(ours.coef_, theirs.params, atol=1e-7)
    assert_allclose(ours.predict(X, offset=0), X @ ours.coef_)


@each(
    ("ties", "expected"),
    [
        ("breslow", [0.7472323, -0.4609984, -0.0494984, 0, 0]),
        ("efron", [0.7830070, -0.4873808, -0.0513343, 0.0011794, 0]),
    ],
)
def test_agrees_with_glmnet(ties, expected):
    """glmnet 5.0 gave these for the same rows, with `standardize=FALSE` and `thresh=1e-14`."""
    X, y = problem(ties, 200, 5)
    rng = np.random.default_rng(1)
    strata = rng.integers(0, 3, 200)
    weights = rng.choice([0.5, 1, 2], 200)
    model = CoxRegression(alpha=0.03, l1_ratio=0.8, ties=ties).fit(X, y, weights, strata=strata)
    assert_allclose(model.coef_, expected, atol=2e-7)


@each("ties", TIES)
@each("shape", [(200, 10), (60, 200)])
def test_weights_strata_and_entries_at_the_times_of_events(ties, shape):
    X, y = problem(ties, *shape)
    rng = np.random.default_rng(0)
    extra = follow_up(y, has_strata=True, has_entry=True)
    extra["entry"] -= 0.5
    extra["sample_weight"] = rng.choice([0, 0.5, 1, 3], len(y))
    model = CoxRegression(alpha=0.03, l1_ratio=0.9, ties=ties).fit(X, y, **extra)
    assert violation(ties, model, X, y, **extra) < 1e-5


@each("n_strata", [1, 3, 9])
def test_tall_data_with_few_strata_or_many(n_strata):
    X, y = problem("efron", 20_000, 100)
    extra = follow_up(y, has_strata=False, has_entry=True)
    extra["strata"] = np.arange(len(y)) % n_strata
    model = CoxRegression(alpha=1e-4, l1_ratio=0.5).fit(X, y, **extra)
    assert violation("efron", model, X, y, **extra) < 1e-5


@each("code", [999, 99_999])
@each("is_ever_at_risk", [False, True])
def test_an_outlying_row_that_fails_first_or_is_never_at_risk_adds_nothing(code, is_ever_at_risk):
    X, y = problem("efron", 300, 2)
    expected = CoxRegression(alpha=0).fit(X[1:], y[1:])
    X[0, 0] = code
    y[0] = 0.5, is_ever_at_risk
    model = CoxRegression(alpha=0).fit(X, y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-5)
    curves = model.predict_survival_function(X[1:], 5)
    assert_allclose(curves, expected.predict_survival_function(X[1:], 5), atol=1e-5)
    assert CoxRegressionCV(l1_ratio=1).fit(X, y).coef_[0] > 0.7


@each("shift", [30, 1e4])
@each("n_groups", [2, 100])
@each("apart_by", ["strata", "entry"])
@each("shape", [(400, 2), (12_000, 100)])
def test_a_shift_between_rows_that_never_meet_changes_nothing(shift, n_groups, apart_by, shape):
    X, y = problem("efron", *shape)
    group = np.arange(len(y)) % n_groups
    expected = CoxRegression(alpha=0).fit(X, y, strata=group).coef_
    extra = {"strata": group}
    if apart_by == "entry":
        extra = {"entry": 1e6 * group}
        y[:, 0] += extra["entry"]
    X[:, 0] += shift * group / n_groups
    model = CoxRegression(alpha=0).fit(X, y, offset=400.0 * group, **extra)
    assert_allclose(model.coef_, expected, atol=2e-4)


def test_raw_timestamps_change_nothing():
    X, y = problem("efron", 200, 3)
    plain = CoxRegression(alpha=0).fit(X, y)
    moved = X * [1, 3e6, 1] + [2000, 1.7e9, 0]
    raw = CoxRegression(alpha=0).fit(moved, y)
    assert_allclose(raw.coef_ * [1, 3e6, 1], plain.coef_, rtol=1e-7)
    curves = raw.predict_survival_function(moved, [1, 5, 20])
    assert_allclose(curves, plain.predict_survival_function(X, [1, 5, 20]), atol=1e-7)


@each("ties", TIES)
def test_survival_curves_are_those_of_the_baseline_hazard(ties):
    X, y = problem(ties, 80, 3)
    extra = follow_up(y, has_strata=True, has_entry=True)
    weights = np.random.default_rng(1).choice([0, 1, 2.5], 80)
    model = CoxRegression(alpha=0.01, ties=ties).fit(X, y, weights, **extra)
    risks = weights * np.exp(model.predict(X))
    times = np.array([7, 0, 2.5, 3, 1e9])
    hazards = np.zeros((3, len(times)))
    is_event = (y[:, 1] == 1) & (weights > 0)
    for stratum, moment in set(zip(extra["strata"][is_event], y[is_event, 0], strict=True)):
        at_risk = (extra["strata"] == stratum) & (extra["entry"] < moment) & (moment <= y[:, 0])
        failing = at_risk & is_event & (y[:, 0] == moment)
        shares = np.arange(failing.sum()) / failing.sum() * (ties == "efron")
        jumps = weights[failing].mean() / (risks[at_risk].sum() - shares * risks[failing].sum())
        hazards[stratum] += jumps.sum() * (times >= moment)
    new_X, new_strata = X[:4] + 0.3, [2, 0, 2, 1]
    expected = np.exp(-hazards[new_strata] * np.exp(model.predict(new_X))[:, None])
    stored = pickle.loads(pickle.dumps(model))
    assert_allclose(stored.predict_survival_function(new_X, times, strata=new_strata), expected)
    with pytest.raises(ValueError, match="needs them here too"):
        model.predict_survival_function(new_X, times)
    with pytest.raises(ValueError, match="stratum 7 was not in the fit"):
        model.predict_survival_function(new_X, times, strata=[7, 0, 0, 0])


def test_the_score_is_the_concordance_of_every_pair():
    X, y = problem("efron", 120, 3)
    X = X.round()
    extra = follow_up(y, has_strata=True, has_entry=True)
    weights = np.random.default_rng(0).random(120)
    model = CoxRegression(alpha=0.1).fit(X, y)
    time, event = y.T
    is_later = (time > time[:, None]) | ((time == time[:, None]) & (event == 0))
    pairs = is_later & (event[:, None] == 1) & (extra["entry"] < time[:, None])
    pairs = pairs * np.equal.outer(extra["strata"], extra["strata"]) * np.outer(weights, weights)
    risks = model.predict(X)
    agreement = (1 + np.sign(risks[:, None] - risks)) / 2
    assert_allclose(model.score(X, y, weights, **extra), (pairs * agreement).sum() / pairs.sum())


def test_every_form_of_y_gives_one_fit():
    X, y = problem("efron")
    structured = np.array(list(zip(y[:, 1] == 1, y[:, 0], strict=True)), "?, f8")
    frame = pd.DataFrame({"days": y[:, 0].astype(int), "died": y[:, 1] == 1})
    expected = CoxRegression().fit(X, y).coef_
    for form in (structured, frame, y.tolist()):
        assert_allclose(CoxRegression().fit(X, form).coef_, expected)
        assert CoxRegressionCV(alphas=3).fit(X, form).score(X, form) > 0.7


@each(
    ("change", "message"),
    [
        (lambda y: {"y": y * [-1, 1]}, "cannot be negative"),
        (lambda y: {"y": y * [1, 0]}, "no event"),
        (lambda y: {"y": y, "sample_weight": 1 - y[:, 1]}, "no event"),
        (lambda y: {"y": y[:, ::-1]}, "The time comes first"),
        (lambda y: {"y": y[:, 0]}, "two columns"),
        (lambda y: {"y": pd.DataFrame({"t": pd.to_timedelta(y[:, 0]), "e": 1})}, "such as days"),
        (lambda y: {"y": y[1:]}, "inconsistent"),
        (lambda y: {"y": y * [np.nan, 1]}, "NaN"),
        (lambda y: {"y": y, "entry": y[:, 0]}, "before its time"),
        (lambda y: {"y": y, "strata": [None] * len(y)}, "missing"),
    ],
)
def test_bad_outcomes_name_their_cause(change, message):
    X, y = problem("efron")
    with pytest.raises(ValueError, match=message):
        CoxRegression().fit(X, **change(y))


def test_tall_dask_data_is_refused():
    X, y = problem("efron")
    with pytest.raises(ValueError, match="risk sets span all the rows"):
        CoxRegression().fit(da.from_array(X), y)


def test_a_feature_that_orders_the_events_has_no_minimum():
    X = np.arange(30.0)[:, None]
    y = np.column_stack([30 - X[:, 0], np.ones(30)])
    with pytest.warns(ConvergenceWarning):
        CoxRegression(alpha=0).fit(X, y)
    assert CoxRegression(alpha=0.1).fit(X, y).coef_[0] > 0


@each("ties", TIES)
def test_folds_are_scored_by_what_they_add_to_the_partial_likelihood(ties):
    X, y = problem(ties, 90, 4)
    extra = follow_up(y, has_strata=True, has_entry=True)
    alphas = [0.3, 0.01]
    search = CoxRegressionCV(alphas=alphas, cv=3, l1_ratio=0.5, ties=ties, tol=1e-8)
    search.fit(X, y, **extra)
    for fold, (train, test) in enumerate(KFold(3).split(X)):
        is_train = np.isin(np.arange(90), train) * 1.0
        added = []
        for alpha in alphas:
            model = CoxRegression(alpha=alpha, l1_ratio=0.5, ties=ties)
            risks = model.fit(X, y, is_train, **extra).predict(X)
            whole, part = (
                partial_likelihood(risks, y, w, ties, **extra)[0] for w in (np.ones(90), is_train)
            )
            added.append(-2 * (whole - part) / len(test))
        assert_allclose(np.diff(search.deviance_path_[:, fold]), np.diff(added), atol=1e-6)


@each("scoring", [None, "concordance", lambda model, X, y: -np.ptp(model.predict(X) - X[:, 0])])
@each("has_events", ["in the first fold only", "in all but the first fold"])
def test_a_fold_with_no_events_does_not_spoil_a_search(scoring, has_events):
    X, y = problem("efron", 300, 4)
    y[slice(60, None) if has_events == "in the first fold only" else slice(60), 1] = 0
    search = CoxRegressionCV(l1_ratio=1, scoring=scoring).fit(X, y)
    assert np.isfinite(search.deviance_path_).all()
    if has_events == "in all but the first fold":
        assert search.coef_[0] > 0


def test_leave_one_out_pools_the_concordance():
    X, y = problem("efron", 40, 3)
    search = CoxRegressionCV(alphas=5, cv=LeaveOneOut(), scoring="concordance").fit(X, y)
    assert 0.65 < search.score_path_.max() < 0.9


def test_scikit_learns_search_takes_it():
    X, y = problem("efron")
    search = GridSearchCV(CoxRegression(l1_ratio=1), {"alpha": [100, 0.01]}).fit(X, y)
    assert search.best_params_ == {"alpha": 0.01}
    assert_array_equal(search.cv_results_["mean_test_score"][0], 0.5)


def test_a_model_from_a_path_must_be_fitted_before_it_gives_curves():
    X, y = problem("efron")
    path = CoxRegressionPath().fit(X, y)
    model = path.at("min")
    with pytest.raises(ValueError, match="no baseline hazard"):
        model.predict_survival_function(X, 3)
    curves = model.fit(X, y).predict_survival_function(X, 3)
    assert_allclose(curves, path.predict_survival_function(X, 3), atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_column_that_is_constant_within_strata_gets_zero(form):
    X, y = problem("efron", n_features=3)
    strata = np.arange(len(X)) % 3
    nearly = strata + 1e-6 * X[:, 2]
    wider = form(np.column_stack([X[:, :2], 1e9 + 0.1 * strata, nearly]))
    model = CoxRegression(alpha=0).fit(wider, y, strata=strata)
    plain = CoxRegression(alpha=0).fit(X, y, strata=strata)
    assert model.coef_[2] == 0
    assert model.coef_[3] != 0
    only_flat = form(np.column_stack([X, 1e9 + 0.1 * strata]))
    assert_allclose(model.fit(only_flat, y, strata=strata).coef_, [*plain.coef_, 0], atol=1e-8)


@each("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_long_identifiers_stay_distinct_strata_beside_a_column_of_floats(frame):
    X, y = problem("efron")
    sites = np.arange(len(X)) % 2
    strata = frame({"site": 2**60 + sites, "dose": np.full(len(X), 1.5)})
    model = CoxRegression().fit(X, y, strata=strata)
    assert_array_equal(model.coef_, CoxRegression().fit(X, y, strata=sites).coef_)


def test_entries_that_are_durations_are_refused():
    X, y = problem("efron")
    with pytest.raises(ValueError, match="entry must be numbers"):
        CoxRegression().fit(X, y, entry=np.zeros(len(X), "timedelta64[D]"))
