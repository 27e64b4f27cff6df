"""Column labels and types that only one library of frames has."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from fastreg import Lasso, LinearRegression, Moments

X = np.random.default_rng(0).integers(100, size=(30, 2))
Y = X @ [1.0, 2.0]


def test_a_column_may_have_the_name_of_an_attribute_of_arrow():
    frame = pd.DataFrame(X, columns=["a", "column_names"])
    model = LinearRegression().fit(dd.from_pandas(frame, npartitions=2), Y)
    assert_allclose(model.coef_, [1, 2])


def test_a_row_of_y_may_be_called_columns():
    y = pd.Series(Y[:3], index=["rows", "columns", "cells"])
    assert Moments.from_data(X[:3], y).n_samples == 3


def test_integers_that_are_wider_than_those_of_numpy():
    frame = pl.DataFrame(X).cast(pl.Int128)
    assert_allclose(LinearRegression().fit(frame, Y).coef_, [1, 2])


@pytest.mark.skipif(not hasattr(pa, "string_view"), reason="Arrow 16 added string views")
def test_string_views_are_categories_like_other_text():
    def coef(text):
        table = pa.table({"town": pa.array(["a", "b", None] * 10, text), "size": X[:, 0]})
        return Lasso(0.1, categorical_features="from_dtype").fit(table, Y).coef_

    assert_allclose(coef(pa.string_view()), coef(pa.string()))
