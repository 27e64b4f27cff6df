"""A lazy matrix gives what the array would, and sparse terms what scikit-learn's do."""

import operator
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_optimal
from scipy import sparse
from sklearn import config_context, preprocessing
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import fastreg as fr
from fastreg._estimators import polynomial_features
from fastreg._native import cost

each = pytest.mark.parametrize
rng = np.random.default_rng(0)
X = rng.normal(size=(30, 4)) * (rng.random((30, 4)) < 0.7)
FRAME = pd.DataFrame(X, columns=["rooms", "tax", "rooms tax", "age^2"])
y = 4 * X[:, 0] * X[:, 3] + X[:, 1] + 0.1 * rng.normal(size=30)
LAZY = fr.PolynomialFeatures().fit_transform(X)
ARRAY = preprocessing.PolynomialFeatures().fit_transform(X)


@each(
    "key",
    [
        np.s_[[0, 1, 2], [1, 2, 3]], np.s_[[4], [1, -2]], np.ix_([3, 1], [2, 2, 7]), np.s_[[], []],
        np.s_[np.arange(30) < 2, np.arange(15) > 12], np.s_[[[1], [2]]], np.s_[2:4, [[1, 2]]],
        np.s_[3, [1, 2]], np.s_[[1, 2], 3], np.s_[3, 4], np.nonzero(ARRAY > 1),
    ],
)  # fmt: skip
def test_positions_are_broadcast(key):
    assert np.shape(LAZY[key]) == np.shape(ARRAY[key])
    assert_array_equal(LAZY[key], ARRAY[key])


def test_positions_that_do_not_broadcast():
    with pytest.raises(IndexError):
        LAZY[[0, 1], [1, 2, 3]]


@each("apply", [operator.eq, operator.ne, operator.lt, operator.ge, operator.sub, operator.mul])
@each("other", [0, ARRAY[0], LAZY])
def test_operators_are_elementwise(apply, other):
    assert_array_equal(apply(LAZY, other), apply(ARRAY, np.asarray(other)))
    assert_array_equal(apply(other, LAZY), apply(np.asarray(other), ARRAY))


def test_truth_membership_and_take():
    assert 1 in LAZY
    assert 99 not in LAZY
    with pytest.raises(ValueError, match="ambiguous"):
        bool(LAZY)
    for axis in None, 0, 1:
        assert_array_equal(np.take(LAZY, [3, 1], axis), np.take(ARRAY, [3, 1], axis))


@each(("library", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
@each("form", [np.asarray, sparse.csr_array])
def test_frames_as_output(library, kind, form):
    chosen = clone(fr.PolynomialFeatures().set_output(transform=library)).fit_transform(form(X))
    with config_context(transform_output=library):
        configured = fr.PolynomialFeatures().fit_transform(form(X))
        exempt = fr.PolynomialFeatures().set_output(transform="default").fit_transform(X)
    assert isinstance(exempt, fr.LazyMatrix)
    for frame in chosen, configured:
        assert isinstance(frame, kind)
        assert_allclose(frame["x0 x1"], X[:, 0] * X[:, 1])


DISPATCHED = """
import numpy as np, sklearn, fastreg as fr
from sklearn import model_selection, pipeline, preprocessing
try:
    sklearn.set_config(array_api_dispatch=True)
except ImportError:  # scikit-learn 1.6 needs a further package for it
    raise SystemExit(5)
X = np.random.default_rng(0).normal(size=(60, 4))
y, terms = X[:, 0] * X[:, 1], fr.PolynomialFeatures().fit_transform(X)
assert isinstance(model_selection.train_test_split(terms, y)[0], fr.LazyMatrix)
assert model_selection.cross_val_score(fr.Lasso(0.01), terms, y).min() > 0.99
steps = fr.PolynomialFeatures(), preprocessing.StandardScaler(), fr.Lasso(0.01)
assert pipeline.make_pipeline(*steps).fit(X, y).score(X, y) > 0.99
"""


def test_under_array_api_dispatch():
    """SciPy reads its switch on import, so this needs a process of its own."""
    environment = os.environ | {"SCIPY_ARRAY_API": "1"}
    code = subprocess.run([sys.executable, "-c", DISPATCHED], env=environment).returncode
    if code == 5:
        pytest.skip("array-api-compat is not installed.")
    assert code == 0


@each("order", "CF")
def test_a_pickle_holds_only_the_picked_rows(order):
    codes = np.array(rng.integers(3, size=(1000, 100)), np.int8, order=order)
    picked = fr.hstack([codes, codes > 0])[::-1][:10]
    assert np.shares_memory(picked._leaves()[0]._storage.array, codes)
    stored = pickle.dumps(picked)
    assert len(stored) < 4000
    assert_array_equal(pickle.loads(stored), np.c_[codes, codes > 0][::-1][:10])


@each("form", [sparse.csr_matrix, sparse.csc_matrix, sparse.csr_array, sparse.csc_array])
def test_terms_of_sparse_input_are_sparse(form):
    terms = fr.PolynomialFeatures().fit_transform(form(X.astype("f4")))
    assert type(terms) is form
    assert terms.indices.dtype == np.int32
    assert terms.nnz == np.count_nonzero(ARRAY)
    assert_allclose(terms.toarray(), ARRAY, rtol=1e-6)
    assert b"fastreg." not in pickle.dumps(terms)


def test_unsorted_and_repeated_entries():
    given = sparse.csr_array(([1.0, 2, 3], [2, 0, 2], [0, 3, 3]), shape=(2, 3))
    expected = preprocessing.PolynomialFeatures(4).fit_transform([[2, 0, 4], [0, 0, 0]])
    assert_array_equal(fr.PolynomialFeatures(4).fit_transform(given).toarray(), expected)
    assert given.nnz == 3


@each("interaction_only", [False, True])
def test_sparse_terms_stay_lazy_past_the_limit(interaction_only, monkeypatch):
    terms = fr.PolynomialFeatures(3, interaction_only=interaction_only).fit(X)
    expected = np.asarray(terms.transform(X))
    size = 12 * np.count_nonzero(expected) + 8 * expected.shape[1]
    for limit in size, size - 1:
        monkeypatch.setattr(polynomial_features, "LARGEST_SPARSE_BYTES", limit)
        found = terms.transform(sparse.csr_array(X))
        assert sparse.issparse(found) == (limit == size)
        assert_optimal(fr.Lasso(0.1, tol=1e-10).fit(found, y), expected, y)


def test_many_sparse_terms_are_sieved(monkeypatch):
    monkeypatch.setattr(cost, "FEWEST_SIEVED", 10)
    monkeypatch.setattr(cost, "FEWEST_CANDIDATES", 3)
    terms = fr.PolynomialFeatures().fit_transform(sparse.csr_array(X))
    for model in fr.LassoCV(cv=3, alphas=9, tol=1e-10), fr.Ridge(), fr.RidgeCV():
        assert_allclose(model.fit(terms, y).coef_, clone(model).fit(ARRAY, y).coef_, atol=1e-5)


@each("degree", [3, (2, 3)])
@each("interaction_only", [False, True])
@each("given", [X, FRAME])
def test_every_term_is_found_by_its_name(degree, interaction_only, given):
    terms = fr.PolynomialFeatures(degree, interaction_only=interaction_only)
    lazy, names = terms.fit_transform(given)[1:], terms.get_feature_names_out()
    for name in [*names, "x0^4", "x1 x0", "x0 x0", "x0^1", "x0^2", "x1", "tax ", ""]:
        assert lazy._locate(name) == np.flatnonzero(names == name).tolist()


@each("form", [np.asarray, sparse.csr_array])
def test_options_by_the_name_of_a_term(form):
    def fitted(model):
        return make_pipeline(fr.PolynomialFeatures(), model).fit(form(X), y)[-1]

    free = fitted(fr.Lasso(99, penalty_factor={"x0 x3": 0, "x1": 0}))
    expected = np.linalg.lstsq(ARRAY[:, [2, 8, 0]], y, rcond=None)[0]
    assert free.nonzero_coef_ == pytest.approx({"x1": expected[0], "x0 x3": expected[1]})
    bounded = fitted(fr.Lasso(0.01, bounds=(None, {"x0 x3": 1.5})))
    assert bounded.nonzero_coef_["x0 x3"] == 1.5
    grouped = fitted(fr.GroupLasso(alpha=0.8, groups={"pair": ["x0 x3", "x2^2"]}))
    assert {"x0 x3", "x2^2"} <= grouped.nonzero_coef_.keys()
    with pytest.raises(ValueError, match="'x0 x9'"):
        fitted(fr.Lasso(penalty_factor={"x0 x9": 0}))
