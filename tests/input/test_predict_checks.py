"""`predict` finds NaN and infinity from its products, also in columns that the model leaves out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

import fastreg
from fastreg._data import prediction

each = pytest.mark.parametrize
FORMS = [np.ascontiguousarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix, pd.DataFrame]


@each("form", FORMS)
@each("dtype", [np.float32, np.float64])
@each("bad", [np.nan, np.inf])
@each("n_targets", [1, 3])
@each("is_used", [False, True])
def test_a_value_that_is_not_finite_is_refused(form, dtype, bad, n_targets, is_used):
    X = np.random.default_rng(0).standard_normal((50, 7)).astype(dtype)
    model = fastreg.Ridge().fit(X, X[:, :n_targets])
    if not is_used:
        model.coef_[..., 4] = 0
    assert_allclose(model.predict(form(X)), X @ model.coef_.T + model.intercept_, atol=1e-5)
    X[20, 4] = bad
    with pytest.raises(ValueError, match=r"NaN|infinit"):
        model.predict(form(X))


@each("n_classes", [2, 3, 40])
def test_probabilities_keep_their_digits_far_from_the_data(n_classes):
    X = np.random.default_rng(0).standard_normal((200, 3))
    model = fastreg.LogisticRegression().fit(X, np.arange(200) % n_classes)
    scores = model.decision_function(X * 300)
    logits = np.c_[0 * scores, scores] if n_classes == 2 else scores
    assert_allclose(model.predict_proba(X * 300), special.softmax(logits, axis=1), 1e-10, 1e-300)


@each("largest", [0, 10**6])
@each("dtype", [np.float32, np.float64])
def test_the_intercept_is_added_in_place_or_not_to_the_same_effect(largest, dtype, monkeypatch):
    monkeypatch.setattr(prediction, "PREDICTED_VALUES", largest)
    X = np.random.default_rng(0).standard_normal((30, 3))
    model = fastreg.Ridge().fit(X.astype(dtype), X[:, 0] + 5)
    for new in X.astype(np.float32), X.round().astype(np.int64):
        assert_allclose(model.predict(new), new @ model.coef_ + model.intercept_, rtol=1e-6)


@pytest.mark.skipif(not hasattr(sparse.coo_array, "tensordot"), reason="SciPy has only matrices")
def test_a_sparse_array_of_three_dimensions_is_refused():
    X = np.random.default_rng(0).normal(size=(20, 4))
    model = fastreg.Lasso(0.1).fit(sparse.coo_array(X), X[:, 0])
    assert_allclose(model.predict(sparse.coo_array(X)), model.predict(X))
    tensor = sparse.coo_array(np.ones((20, 4, 4)))
    with pytest.raises(ValueError, match=r"shape \(20, 4, 4\)"):
        model.predict(tensor)
    with pytest.raises(ValueError, match=r"shape \(20, 4, 4\)"):
        model.fit(tensor, X[:, 0])
