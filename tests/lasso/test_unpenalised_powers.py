"""Unpenalised powers of a year span the same space as those of the centred year.

So every model must make the same predictions from both, and the centred ones are easy to fit.
"""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone

import fastreg
from fastreg._native import cost

DEGREE, N_OTHERS = 4, 6
FACTORS = [0] * DEGREE + [1] * N_OTHERS
GROUPS = {"groups": [0] * DEGREE + [1, 1, 1, 2, 2, 2], "group_weights": [0, 1, 1]}


class Trend:
    """Rows with a polynomial trend in a time that lies between `first` and `last`."""

    def __init__(self, degree=DEGREE, n_others=N_OTHERS, n_rows=600, first=1990, last=2020):
        rng = np.random.default_rng(0)
        time = rng.integers(first, last + 1, n_rows).astype(float)
        centred = (2 * time - first - last) / (last - first)
        self.others = rng.normal(size=(n_rows, n_others))
        powers = np.arange(1, degree + 1)
        self.raw = np.c_[time[:, None] ** powers, self.others]
        self.centred = np.c_[centred[:, None] ** powers, self.others]
        signal = 3 * centred**degree - 3 * centred ** (degree - 2) + self.others[:, 0] / 2
        noisy = signal + rng.logistic(size=n_rows)
        self.y = {
            "real": noisy,
            "two targets": np.c_[noisy, rng.normal(size=n_rows) - signal],
            "two classes": (noisy > 0).astype(int),
            "three classes": np.digitize(noisy, [-1, 0.5]),
            "counts": rng.poisson(np.exp(signal / 2)),
        }
        self.weights = rng.integers(0, 4, n_rows).astype(float)


def predictors(model, X):
    return X @ model.coef_.T + model.intercept_


def on_dask(X):
    return pytest.importorskip("dask.array").from_array(X, chunks=(250, -1))


def logistic(**options):
    return fastreg.LogisticRegression(**{"alpha": 10.0, "penalty_factor": FACTORS} | options)


SINGLE_FITS = {
    "L1 logistic": (logistic(l1_ratio=1), "two classes"),
    "L2 logistic": (logistic(standardize=True), "two classes"),
    "unpenalised logistic": (logistic(alpha=0.0), "two classes"),
    "multinomial": (logistic(l1_ratio=0.5), "three classes"),
    "Poisson": (fastreg.PoissonRegressor(alpha=0.01, l1_ratio=1, penalty_factor=FACTORS), "counts"),
    "group lasso": (fastreg.GroupLasso(0.01, **GROUPS), "real"),
    "lasso": (fastreg.Lasso(0.01, penalty_factor=FACTORS), "two targets"),
    "multi-task": (fastreg.MultiTaskLasso(0.01, penalty_factor=FACTORS), "two targets"),
}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, on_dask])
@pytest.mark.parametrize("name", SINGLE_FITS)
def test_single_fit_resolves_the_powers(name, form):
    data, (model, outcome) = Trend(), SINGLE_FITS[name]
    model, y = clone(model).set_params(tol=1e-7), data.y[outcome]
    expected = predictors(model.fit(data.centred, y, data.weights), data.centred)
    model.fit(form(data.raw), y, data.weights)
    np.testing.assert_allclose(predictors(model, data.raw), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("degree", "first", "last"),
    [(2, 1990, 2020), (3, 738_000, 738_700), (3, 1_600_000_000, 1_630_000_000)],
    ids=["years", "days", "seconds"],
)
def test_l1_logistic_meets_the_optimality_conditions(degree, first, last):
    data = Trend(degree, first=first, last=last)
    y, factors = data.y["two classes"], [0] * degree + [1] * N_OTHERS
    model = logistic(l1_ratio=1, penalty_factor=factors).fit(data.raw, y)
    gradient = (y - expit(model.decision_function(data.raw))) @ data.centred / model.alpha
    slopes = model.coef_[0, degree:]
    np.testing.assert_allclose(gradient[:degree], 0, atol=1e-4)
    np.testing.assert_allclose(gradient[degree:][slopes != 0], np.sign(slopes[slopes != 0]), 1e-4)
    assert np.abs(gradient[degree:]).max() <= 1 + 1e-4
    np.testing.assert_allclose(model.standardized_coef_, model.coef_ * data.raw.std(axis=0))


@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csc_array])
@pytest.mark.parametrize("n_others", [N_OTHERS, 200], ids=["one working set", "shared scans"])
@pytest.mark.parametrize("loss", ["logistic", "Poisson", "squared"])
def test_search_has_the_same_held_out_errors(loss, n_others, form):
    data = Trend(n_others=n_others, n_rows=180)
    options = {"cv": 3, "tol": 1e-7, "penalty_factor": [0] * DEGREE + [1] * n_others}
    if loss == "logistic":
        y, errors = data.y["two classes"], "scores_"
        model = fastreg.LogisticRegressionCV(
            alphas=[30.0, 5.0], l1_ratios=[1], scoring="neg_log_loss", use_legacy_attributes=False
        ).set_params(**options)
    elif loss == "Poisson":
        y, errors = data.y["counts"], "deviance_path_"
        model = fastreg.PoissonRegressorCV(alphas=4, eps=0.2, l1_ratio=1, **options)
    else:
        y, errors = data.y["real"], "mse_path_"
        labels = np.r_[[0] * DEGREE, 1 + np.arange(n_others) // 2]
        weights = [0] + [1] * (n_others // 2)
        model = fastreg.GroupLassoCV(
            alphas=4, eps=0.2, cv=3, tol=1e-7, groups=labels, group_weights=weights
        )
    expected, model = clone(model).fit(data.centred, y), model.fit(form(data.raw), y)
    np.testing.assert_allclose(getattr(model, errors), getattr(expected, errors), rtol=1e-4)
    np.testing.assert_allclose(
        predictors(model, data.raw), predictors(expected, data.centred), atol=1e-4
    )


def test_group_search_on_moments():
    data = Trend()
    model, y = fastreg.GroupLassoCV(alphas=4, eps=0.1, cv=3, **GROUPS), data.y["real"]
    expected = clone(model).fit(data.centred, y)
    parts = zip(np.split(data.raw, 3), np.split(y, 3), strict=True)
    model.fit_moments([fastreg.Moments.from_data(*part) for part in parts])
    np.testing.assert_allclose(model.mse_path_, expected.mse_path_, rtol=1e-4)


def test_warm_start_begins_at_the_solution():
    data = Trend()
    model = logistic(l1_ratio=1, warm_start=True).fit(data.raw, data.y["two classes"])
    n_cold_steps, expected = model.n_iter_.max(), predictors(model, data.raw)
    model.fit(data.raw, data.y["two classes"])
    assert model.n_iter_.max() <= 2 < n_cold_steps
    np.testing.assert_allclose(predictors(model, data.raw), expected, atol=1e-4)


def test_sieved_fit_resolves_the_powers(monkeypatch):
    monkeypatch.setattr(cost, "FEWEST_SIEVED", 100)
    monkeypatch.setattr(cost, "LARGEST_EXPANDED", 0)
    data = Trend(n_others=400, n_rows=300)
    y = data.y["two classes"]
    model = logistic(l1_ratio=1, tol=1e-7, penalty_factor=[1] * 400 + [0] * DEGREE)
    raw, centred = (np.roll(X, -DEGREE, axis=1) for X in (data.raw, data.centred))
    expected = predictors(model.fit(centred, y), centred)
    model.fit(fastreg.hstack([data.others, raw[:, 400:]]), y)
    np.testing.assert_allclose(predictors(model, raw), expected, atol=1e-4)


@pytest.mark.parametrize("form", [sparse.csr_array.toarray, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("largest_factor", [2500, 50], ids=["all factored", "too many to factor"])
@pytest.mark.parametrize("name", ["Poisson", "lasso"])
def test_powers_beside_many_unpenalised_dummies(
    monkeypatch, name, largest_factor, fit_intercept, form
):
    monkeypatch.setattr(cost, "LARGEST_ORTHOGONAL_STEP", 30)
    monkeypatch.setattr(cost, "LARGEST_DENSE_STEP", largest_factor)
    monkeypatch.setattr("fastreg._path.collinearity.MOST_SUSPECTS", 10)
    data, n_levels = Trend(3, n_rows=1200), 60
    dummies = np.eye(n_levels)[np.arange(1200) % n_levels]
    model, outcome = SINGLE_FITS[name]
    factors = [0] * (n_levels + 3) + [1] * N_OTHERS
    model = clone(model).set_params(penalty_factor=factors, fit_intercept=fit_intercept, tol=1e-7)
    raw, centred = np.c_[dummies, data.raw], np.c_[dummies, data.centred]
    expected = predictors(model.fit(centred, data.y[outcome]), centred)
    model.fit(form(sparse.csr_array(raw)), data.y[outcome])
    np.testing.assert_allclose(predictors(model, raw), expected, atol=1e-4)


def test_a_copy_of_a_power_adds_no_direction():
    data = Trend()
    y, twice = data.y["two classes"], np.c_[data.raw[:, [3]] / 7, data.raw]
    expected = predictors(logistic(l1_ratio=1).fit(data.centred, y), data.centred)
    model = logistic(l1_ratio=1, penalty_factor=[0, *FACTORS]).fit(twice, y)
    np.testing.assert_allclose(predictors(model, twice), expected, atol=1e-3)
