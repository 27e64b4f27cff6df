"""`categorical_features` gives every estimator the fit of one dummy for each level."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier

import fastreg

each = pytest.mark.parametrize
ESTIMATORS = [
    item
    for item in map(vars(fastreg).get, fastreg.__all__)
    if isinstance(item, type) and issubclass(item, BaseEstimator) and hasattr(item, "predict")
]
NAMES = ["age", "town_Bath", "town_Leeds", "town_York", "band_1", "band_2"]


def table(n_rows=120, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.standard_normal(n_rows),
            "town": rng.choice(["York", "Leeds", "Bath"], n_rows),
            "band": pd.Categorical(rng.integers(1, 3, n_rows)),
        }
    )
    dummies = pd.get_dummies(frame, dtype=float)[NAMES].to_numpy()
    return (
        frame,
        dummies,
        np.exp(dummies @ [0.5, 1, 0, 0, 0.3, 0] + rng.standard_normal(n_rows) / 3),
    )


@each("kind", ESTIMATORS)
def test_every_estimator_fits_the_dummies(kind):
    frame, dummies, y = table()
    model = kind()
    model.set_params(**dict.fromkeys(model.get_params().keys() & {"alpha"}, 0.01))
    if is_classifier(model):
        y = y > np.median(y)
    elif "Cox" in kind.__name__:
        y = np.column_stack([y, np.ones(len(y))])
    elif "MultiTask" in kind.__name__:
        y = np.column_stack([y, np.log(y)])
    expected = clone(model)
    if "Group" in kind.__name__:
        expected.set_params(groups=[0, 1, 1, 1, 2, 2], standardize=True)
    expected.fit(dummies, y)
    model.set_params(categorical_features="from_dtype").fit(frame, y)
    assert model.coef_names_.tolist() == NAMES
    assert set(model.nonzero_coef_) <= set(NAMES)
    assert model.feature_names_in_.tolist() == ["age", "town", "band"]
    new_frame, new_dummies, _ = table(30, seed=1)
    predictions = pickle.loads(pickle.dumps(model)).predict(new_frame)
    assert_allclose(predictions, expected.predict(new_dummies), atol=1e-3)
    assert_allclose(fastreg.to_sklearn(model).predict(new_frame), predictions)


@each("given", [["town", "band"], [1, 2], [False, True, True], np.array([2, 1])])
@each("library", ["pandas", "polars"])
def test_names_positions_and_masks_are_the_same(given, library):
    frame, dummies, y = table()
    frame["band"] = frame["band"].astype(int)
    if library == "polars":
        frame = pl.DataFrame(frame.to_dict("list"))
    model = fastreg.Ridge(categorical_features=given).fit(frame, y)
    assert_allclose(model.coef_, fastreg.Ridge().fit(dummies, y).coef_)


def test_an_array_has_categories_by_position():
    frame, dummies, y = table()
    X = frame.to_numpy()
    model = fastreg.Ridge(categorical_features=[1, 2]).fit(X, y)
    assert_allclose(model.predict(X[:9]), fastreg.Ridge().fit(dummies, y).predict(dummies[:9]))
    assert_allclose(fastreg.to_sklearn(model).predict(X[:9]), model.predict(X[:9]))
    assert model.coef_names_[1] == "x1_Bath"


def test_a_new_level_has_no_dummy():
    frame, _, y = table()
    model = fastreg.GammaRegressor(alpha=0.01, categorical_features="from_dtype").fit(frame, y)
    new = frame[:1].assign(age=0.0, town="Hull", band=pd.Categorical([1]))
    assert_allclose(model.predict(new), np.exp(model.intercept_ + model.coef_[4]))


@each("factors", [{"town": np.inf}, [1, np.inf, 1], [1, np.inf, np.inf, np.inf, 1, 1]])
def test_an_option_for_a_column_holds_for_all_its_levels(factors):
    frame, _, y = table()
    model = fastreg.Lasso(0.01, penalty_factor=factors, categorical_features="from_dtype")
    assert_array_equal(model.fit(frame, y).coef_[1:4], 0)
    model.set_params(penalty_factor={"town_Bath": np.inf}).fit(frame, y)
    assert model.coef_[1] == 0
    assert model.coef_[2:4].any()


def test_groups_name_the_columns_of_the_frame():
    frame, _, y = table()
    model = fastreg.GammaRegressor(
        alpha=0.07, l1_ratio=1, groups={}, categorical_features="from_dtype"
    )
    assert model.fit(frame, y).selected_groups_ == ["age", "town"]


def test_many_levels_make_no_dense_matrix():
    codes = np.arange(200_000) % 50_000
    model = fastreg.PoissonRegressor(categorical_features=[0]).fit(codes[:, None], codes % 2)
    assert model.coef_.shape == (50_000,)


@each(
    ("given", "message"),
    [(["city"], "not the name or the position"), ([3], "not the name"), ([True], "mask of 1")],
)
def test_unknown_columns_are_refused(given, message):
    frame, _, y = table()
    with pytest.raises(ValueError, match=message):
        fastreg.Ridge(categorical_features=given).fit(frame, y)


def test_sparse_input_is_refused_by_name():
    _, dummies, y = table()
    with pytest.raises(TypeError, match="categorical_features needs a frame or a dense array"):
        fastreg.Ridge(categorical_features=[1]).fit(sparse.csr_array(dummies), y)
