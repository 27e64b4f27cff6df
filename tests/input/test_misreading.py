"""Input that could be misread in silence is read rightly or refused."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from oracles import regression
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut

import fastreg
from fastreg import LinearRegression, Moments, RidgeCV

each = pytest.mark.parametrize
MODELS = [
    fastreg.Lasso(),
    fastreg.LassoCV(),
    fastreg.Ridge(),
    fastreg.Ridge(solver="lsqr"),
    RidgeCV(),
    LinearRegression(),
    fastreg.GradientDescentRegressor(),
]
FITS = [
    *(model.fit for model in MODELS),
    Moments.from_data,
    lambda X, y, w: fastreg.lasso_path(X, y, sample_weight=w),
    lambda X, y, w: LinearRegression().fit(*regression()).score(X, y, w),
]


@each("fit", FITS)
@each("masked", range(3), ids=["X", "y", "weights"])
def test_masked_values_are_refused(fit, masked):
    data = [*regression(), np.ones(60)]
    data[masked] = np.ma.array(data[masked])
    data[masked][3] = np.ma.masked
    with pytest.raises(ValueError, match=r"has \d masked"):
        fit(*data)


def test_masked_array_with_nothing_masked_is_read():
    X, y = regression()
    model = LinearRegression().fit(np.ma.masked_invalid(X), np.ma.masked_invalid(y))
    assert_allclose(model.coef_, LinearRegression().fit(X, y).coef_)


@each("model", [model for model in MODELS if getattr(model, "solver", "") != "lsqr"], ids=repr)
def test_nan_is_named_even_if_assumed_absent(model):
    X, y = regression()
    X[3, 2] = np.nan
    with config_context(assume_finite=True), pytest.raises(ValueError, match="NaN"):
        clone(model).fit(X, y)


def dummies(levels):
    codes = pd.Series(levels * 5)
    return pickle.loads(pickle.dumps(Moments.from_data(pd.get_dummies(codes), np.arange(15.0))))


def test_chunks_must_agree_in_labels_of_any_type():
    assert (dummies([1, 2, 3]) + dummies([3.0, 2.0, 1.0])).n_samples == 30
    with pytest.raises(ValueError, match="column 0 is 1 in one and 2"):
        dummies([1, 2, 3]) + dummies([2, 3, 4])
    with pytest.raises(ValueError, match="column 0 is 1 in one and 'a'"):
        dummies([1, 2, 3]) + Moments.from_data(np.eye(3), [1, 2, 3]) + dummies(["a", "b", "c"])
    with pytest.raises(ValueError, match="columns differ"):
        fastreg.LassoCV().fit_moments([dummies([1, 2, 3]), dummies([2, 3, 4])])


@each("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_chunks_must_agree_in_the_names_of_targets(frame):
    X, y = regression()
    first = Moments.from_data(X, frame({"up": y, "down": -y}))
    assert (first + Moments.from_data(X, np.c_[y, -y]) + first).n_samples == 180
    with pytest.raises(ValueError, match="target 0 is 'up' in one and 'down'"):
        first + Moments.from_data(X, frame({"down": -y, "up": y}))


def test_chunks_must_agree_in_the_name_of_a_series():
    X, y = regression()
    first = Moments.from_data(X, pd.Series(y, name="price")) + Moments.from_data(X, pd.Series(y))
    with pytest.raises(ValueError, match="'price' in one and 'rent'"):
        first + Moments.from_data(X, pd.Series(y, name="rent"))


@each("cv", [LeaveOneOut(), KFold(20)], ids=repr)
def test_ridge_search_with_folds_of_one_row_chooses_by_squared_error(cv):
    X, y = regression(30)
    model = RidgeCV([1000.0, 10.0, 0.01], cv=cv)
    want = clone(model).set_params(scoring="neg_mean_squared_error").fit(X, y)
    folds = [Moments.from_data(X[test], y[test]) for _, test in cv.split(X)]
    for got in clone(model).fit(X, y), clone(model).fit_moments(folds):
        assert (got.alpha_, got.best_score_) == (0.01, pytest.approx(want.best_score_))


@each("cv", [3, None])
def test_ridge_search_refuses_scores_that_are_all_nan(cv):
    with pytest.raises(ValueError, match="NaN for every alpha"):
        RidgeCV(scoring=lambda *_: np.nan, cv=cv).fit(*regression(30))


def test_target_may_be_a_range():
    model, X = RidgeCV(cv=3, scoring="neg_mean_absolute_error"), regression()[0]
    assert model.fit(X, range(60)).best_score_ == clone(model).fit(X, np.arange(60)).best_score_


@each("unit", [1e-4, 100, 1e6])
@each(("n", "p", "n_odd"), [(3000, 900, 2), (900, 3000, 3), (900, 3000, 300)])
def test_large_sparse_least_squares_has_the_least_norm_in_any_units(n, p, n_odd, unit):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) * (rng.random((n, p)) < 0.02)
    X[:, :n_odd] = unit * (X[:, n_odd : 2 * n_odd] + X[:, -n_odd:])
    X[:, 2 * n_odd] *= 1e-3  # odd too, but in tall X no part of a dependence
    y = rng.standard_normal(n)
    got, want = LinearRegression().fit(sparse.csr_array(X), y), LinearRegression().fit(X, y)
    assert_allclose(got.coef_, want.coef_, atol=1e-5 * np.abs(want.coef_).max())
