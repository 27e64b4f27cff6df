"""On Dask each chunk returns a Hessian, whose side is the classes times the features."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastreg
from fastreg._native import cost

rng = np.random.default_rng(0)
X, y, weights = rng.normal(size=(300, 6)), np.arange(300) % 5, rng.exponential(size=300)
NAMES = list("abcdef")
FORMS = {
    "array": lambda: da.from_array(X, chunks=(70, 4)),
    "sparse": lambda: da.from_array(X, chunks=(70, 6)).map_blocks(sparse.csr_matrix),
    "frame": lambda: dd.from_pandas(pd.DataFrame(X, columns=NAMES), 3),
}


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(cost, "LARGEST_COUPLED_FACTOR", 10)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n_rows", [100, 300], ids=["collected", "in chunks"])
def test_the_fit_is_that_in_memory(form, n_rows):
    lazy = FORMS[form]()
    lazy = lazy.loc[: n_rows - 1] if form == "frame" else lazy[:n_rows]
    model = fastreg.LogisticRegression(class_weight="balanced", tol=1e-10)
    expected = model.fit(X[:n_rows], y[:n_rows], weights[:n_rows]).coef_
    assert_allclose(model.fit(lazy, y[:n_rows], weights[:n_rows]).coef_, expected, atol=1e-7)
    assert hasattr(model, "feature_names_in_") == (form == "frame")


def test_too_many_coefficients_are_refused_unless_the_rows_are_few(monkeypatch):
    monkeypatch.setattr(cost, "LARGEST_FACTOR", 29)
    with pytest.raises(ValueError, match="5 classes and 6 features make 30 coefficients"):
        fastreg.LogisticRegression().fit(FORMS["array"](), y)
    assert fastreg.LogisticRegression().fit(FORMS["array"]()[:100], y[:100]).coef_.shape == (5, 6)
