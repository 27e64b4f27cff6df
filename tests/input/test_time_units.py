"""Dates keep their meaning through `Moments` and Dask, whatever unit each frame counts them in."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from fastreg import LinearRegression, Moments

DAYS = np.arange(40)
Y = 3.0 + 0.5 * DAYS


def dates(unit):
    return {"when": DAYS.astype("datetime64[D]").astype(f"datetime64[{unit}]")}


def test_moments_in_different_units_cannot_be_added():
    first, second = (Moments.from_data(pl.DataFrame(dates(unit)), Y) for unit in ("ms", "us"))
    with pytest.raises(ValueError, match=r"'when' holds dates \(unit 'ms'\) in one .* 'us'"):
        first + second


def test_a_sum_that_starts_with_no_weight_remembers_the_unit():
    X = pl.DataFrame(dates("ms"))
    total = Moments.from_data(X, Y, sample_weight=0.0) + Moments.from_data(X, Y)
    assert_allclose(LinearRegression().fit_moments(total).predict(pl.DataFrame(dates("us"))), Y)


def test_pickled_moments_remember_the_unit():
    moments = pickle.loads(pickle.dumps(Moments.from_data(pl.DataFrame(dates("ms")), Y)))
    assert_allclose(LinearRegression().fit_moments(moments).predict(pl.DataFrame(dates("us"))), Y)


def test_a_dask_frame_is_read_in_the_unit_of_the_fit():
    model = LinearRegression().fit(pd.DataFrame(dates("s")), Y)
    X = dd.from_pandas(pd.DataFrame(dates("us")), npartitions=2)
    assert_allclose(model.predict(X).compute(), Y)
    assert model.score(X, Y) == pytest.approx(1.0)


def test_a_fit_to_a_dask_frame_remembers_the_unit():
    model = LinearRegression().fit(dd.from_pandas(pd.DataFrame(dates("s")), npartitions=2), Y)
    assert_allclose(model.predict(pd.DataFrame(dates("us"))), Y)


def test_chunks_in_another_unit_than_was_declared_are_refused():
    frame = pd.DataFrame(dates("s"))
    X = dd.from_pandas(frame, npartitions=2).map_partitions(
        pd.DataFrame.astype, "datetime64[us]", meta=frame[:0]
    )
    with pytest.raises(ValueError, match="another type or unit than X declares"):
        LinearRegression().fit(X, Y)
