"""`LazyMatrix`, `PolynomialFeatures` and `hstack`, as other code sees them."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model, preprocessing
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

import fastreg as fr
from fastreg.plot import plot_path

each = pytest.mark.parametrize
X = np.random.default_rng(0).normal(size=(30, 4))
FRAME = pd.DataFrame(X, columns=["rooms", "tax", "age", "crime"])
y = 4 * X[:, 0] * X[:, 1]


@each("form", [np.asarray, np.asfortranarray, sparse.csr_matrix, sparse.coo_array, pd.DataFrame])
@each("degree", [1, 2, 5, (2, 3), (0, 1)])
@each("interaction_only", [False, True])
@each("include_bias", [False, True])
def test_terms_are_those_of_scikit_learn(form, degree, interaction_only, include_bias):
    options = {"interaction_only": interaction_only, "include_bias": include_bias}
    ours, theirs = (m.PolynomialFeatures(degree, **options) for m in (fr, preprocessing))
    lazy, expected = ours.fit_transform(form(X)), theirs.fit_transform(X)
    assert lazy.shape == expected.shape
    assert_allclose(lazy.toarray() if sparse.issparse(lazy) else np.asarray(lazy), expected)
    assert_array_equal(ours.powers_, theirs.powers_)
    model = fr.ElasticNet(1e-3, l1_ratio=0, fit_intercept=False).fit(lazy, y + 1)
    assert list(model.nonzero_coef_) == theirs.get_feature_names_out().tolist()


@each(
    "key",
    [
        np.s_[3], np.s_[-1, 2], np.s_[::-2], np.s_[[4, 4, -1]], np.s_[y > 0], np.s_[[2], ...],
        np.s_[:, 5], np.s_[:, [7, 1, 1]], np.s_[5:9, 2:], np.s_[..., np.arange(15) % 2 == 0], [],
    ],
)  # fmt: skip
def test_indexing(key):
    lazy = fr.PolynomialFeatures().fit_transform(X)
    assert_array_equal(np.asarray(lazy[key]), np.asarray(lazy)[key])
    assert isinstance(lazy[[1, 2]], fr.LazyMatrix)
    assert isinstance(lazy[:, :2], np.ndarray)


@each("key", [30, (0, 15), [0.5], [True, False], (0, 0, 0), "rooms"])
def test_bad_indices(key):
    with pytest.raises(IndexError):
        fr.PolynomialFeatures().fit_transform(X)[key]


def test_a_large_one_pickles_small_and_refuses_to_expand():
    lazy = fr.PolynomialFeatures().fit_transform(np.ones((100, 8000)))
    assert len(pickle.dumps(lazy)) < 1.01 * 8 * 100 * 8000
    assert pickle.loads(pickle.dumps(lazy))[5, -1] == 1
    for expand in np.asarray, preprocessing.StandardScaler().fit, lambda lazy: lazy[:, 1:]:
        with pytest.raises(ValueError, match=r"25\.6 GB.*standardize=True"):
            expand(lazy)
    with pytest.raises(ValueError, match="terms, and the limit"):
        fr.PolynomialFeatures(3).fit_transform(np.ones((2, 8000)))


def test_model_selection_and_other_libraries():
    lazy = fr.PolynomialFeatures().fit_transform(X)
    train, test, y_train, y_test = train_test_split(lazy, y, random_state=0)
    assert isinstance(train, fr.LazyMatrix)
    search = GridSearchCV(fr.Lasso(), {"alpha": [5, 0.01]}, cv=3).fit(train, y_train)
    assert search.score(test, y_test) > 0.99
    assert linear_model.Ridge(1e-3).fit(train, y_train).score(test, y_test) > 0.99
    assert fr.Ridge(1e-3, solver="lsqr").fit(train, y_train).score(test, y_test) > 0.99
    framed = fr.PolynomialFeatures().set_output(transform="pandas").fit_transform(FRAME)
    assert_allclose(framed["rooms tax"], y / 4)


@each("scaled", [False, True])
def test_a_pipeline_names_terms_and_converts(scaled):
    steps = [preprocessing.MaxAbsScaler()] * scaled + [fr.PolynomialFeatures()]
    pipeline = make_pipeline(*steps, fr.LassoPath(max_features=1, standardize=True)).fit(FRAME, y)
    assert list(pipeline[-1].nonzero_coef_) == ["x0 x1" if scaled else "rooms tax"]
    plt.switch_backend("agg")
    assert [text.get_text() for text in plot_path(pipeline).texts] == ["rooms tax"]
    plt.close("all")
    assert b"fastreg._" not in pickle.dumps(pipeline)
    plain = fr.to_sklearn(pipeline)
    assert b"fastreg" not in pickle.dumps(plain)
    assert_allclose(plain.predict(FRAME), pipeline.predict(FRAME))


def test_hstack_keeps_names_and_does_not_copy():
    changing, thin = X.copy(), sparse.csr_array(X[:, :1])
    joined = fr.hstack([FRAME, changing, thin, fr.PolynomialFeatures((2, 2)).fit_transform(FRAME)])
    changing[:, 0] = np.cos(np.arange(30))
    model = fr.Lasso(0.1).fit(pickle.loads(pickle.dumps(joined)), y + 3 * changing[:, 0])
    assert list(model.nonzero_coef_) == ["x4", "rooms tax"]
    assert "age" in fr.Lasso(99, penalty_factor={"age": 0}).fit(joined, y).nonzero_coef_
    named = fr.hstack([FRAME.iloc[:, :2], FRAME.iloc[:, 2:]])
    model = fr.Lasso(penalty_factor={"age": 0}).fit(named[5:], y[5:])
    assert_allclose(model.predict(named), model.predict(FRAME))
    with pytest.raises(ValueError, match="column 0 is 'crime', and was 'rooms'"):
        model.predict(fr.hstack([FRAME.iloc[:, ::-1]]))
    with pytest.raises(ValueError, match="X has 20 features"):
        model.predict(joined)


@each(
    ("blocks", "message"),
    [([], "one or more"), ([X, X[1:]], r"\[30, 29\]"), ([X, X * np.nan], "NaN"), ([y], "2D")],
)
def test_hstack_refusals(blocks, message):
    with pytest.raises(ValueError, match=message):
        fr.hstack(blocks)


@each("width", [4, 120])
def test_terms_that_overflow(width):
    huge = np.random.default_rng(0).normal(size=(30, width)) * 1e120
    with pytest.raises(ValueError, match="overflow"):
        fr.Lasso().fit(fr.PolynomialFeatures().fit_transform(huge), y)
