"""Frames inside `hstack` keep their index, their names and their types."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import fastreg as fr

each = pytest.mark.parametrize
rng = np.random.default_rng(0)
FRAME = pd.DataFrame(rng.normal(size=(40, 3)), rng.permutation(100)[:40], list("abc"))
LEFT, RIGHT = FRAME[["a"]], FRAME[["b", "c"]]
ARRAY = rng.normal(size=(40, 3))
y = FRAME @ [1, 2, 3]
DAYS = np.datetime64("2024-01-01") + rng.integers(300, size=40).astype("m8[D]")


def test_rows_are_paired_by_index():
    assert_array_equal(fr.hstack([LEFT, RIGHT[::-1]]), FRAME)
    assert_array_equal(fr.hstack([LEFT[::-1], RIGHT]), FRAME[::-1])
    inner = pickle.loads(pickle.dumps(fr.hstack([RIGHT, ARRAY])[::-1]))
    assert_array_equal(fr.hstack([LEFT, inner]), np.c_[FRAME, ARRAY])


def test_one_index_may_repeat_labels():
    left, right = (part.set_axis([0, 1] * 20) for part in (LEFT, RIGHT))
    assert_array_equal(fr.hstack([left, ARRAY, right]), np.c_[LEFT, ARRAY, RIGHT])
    with pytest.raises(ValueError, match="cannot be paired by index"):
        fr.hstack([left, right[::-1]])


@each(
    ("blocks", "message"),
    [
        ([LEFT, RIGHT.reset_index(drop=True)], "cannot be paired by index"),
        ([LEFT, RIGHT[1:]], "cannot be paired by index"),
        ([LEFT, RIGHT[::-1], ARRAY], "block 2 has no index"),
        ([ARRAY, RIGHT.assign(c=np.nan)], "'c'"),
    ],
)
def test_refusals(blocks, message):
    with pytest.raises(ValueError, match=message):
        fr.hstack(blocks)


@each(
    ("model", "target"),
    [
        (fr.Ridge(), y),
        (fr.Ridge(solver="lsqr"), y),
        (fr.RidgeCV(), y),
        (fr.Lasso(0.1), y),
        (fr.LassoCV(alphas=[1, 0.1]), y),
        (fr.LassoPath(), y),
        (fr.GroupLasso(alpha=0.1), y),
        (fr.GradientDescentRegressor(), y),
        (fr.LogisticRegression(), y > 0),
        (fr.PoissonRegressor(), y.abs()),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.filterwarnings("ignore:The best alpha", "ignore:This fit nearly")
def test_a_series_in_another_order_is_refused(model, target):
    X, weights = fr.hstack([LEFT, RIGHT]), y.abs()
    model.fit(X, target, sample_weight=weights)
    for use in model.fit, model.score:
        with pytest.raises(ValueError, match="index of y is not in the order"):
            use(X, target[::-1])
        with pytest.raises(ValueError, match="index of sample_weight"):
            use(X, target, sample_weight=weights[::-1])


def test_a_series_with_other_labels_goes_by_position_unless_the_frames_disagreed():
    fresh, model = y.reset_index(drop=True), fr.LinearRegression()
    assert cross_val_score(model, fr.hstack([LEFT, RIGHT]), fresh).min() > 0.999
    reordered = fr.hstack([LEFT, RIGHT[::-1]])
    assert cross_val_score(model, reordered, y).min() > 0.999
    with pytest.raises(ValueError, match="index of y"):
        model.fit(reordered[:20], y[::-1][:20])


@each("form", [pd.DataFrame.copy, pl.from_pandas, pa.Table.from_pandas, pa.RecordBatch.from_pandas])
def test_names_are_checked_beside_a_block_that_has_none(form):
    frame = FRAME.reset_index(drop=True)
    model = fr.Ridge().fit(fr.hstack([form(frame), ARRAY]), y.to_numpy())
    expected = np.c_[FRAME, ARRAY] @ model.coef_ + model.intercept_
    for same in [frame, ARRAY], [frame.to_numpy(), ARRAY], [frame[["a"]], frame[["b", "c"]], ARRAY]:
        assert_allclose(model.predict(fr.hstack(same)), expected)
    with pytest.raises(ValueError, match="column 0 is 'c', and was 'a'"):
        model.predict(fr.hstack([form(frame[list("cba")]), ARRAY]))
    with pytest.raises(ValueError, match="'a' is column 3, and was 0"):
        model.predict(fr.hstack([ARRAY, form(frame)]))


def dates(unit):
    return pd.DataFrame({"day": DAYS.astype(f"M8[{unit}]")}, FRAME.index)


def test_dates_in_another_unit():
    target = DAYS.astype(float) + ARRAY[:, 0]
    model = fr.LinearRegression().fit(fr.hstack([ARRAY, dates("s")]), target)
    assert_allclose(model.predict(fr.hstack([ARRAY, dates("ms")])[::2]), target[::2])
    with pytest.raises(ValueError, match="'day'"):
        model.predict(fr.hstack([ARRAY, LEFT.set_axis(["day"], axis=1)]))


@each("stacked_in_fit", [False, True])
def test_dates_that_are_stacked_on_one_side_only(stacked_in_fit):
    fitted, new = dates("s"), dates("ms")
    fitted, new = (fr.hstack([fitted]), new) if stacked_in_fit else (fitted, fr.hstack([new]))
    for steps in [], [fr.PolynomialFeatures(1)]:
        model = make_pipeline(*steps, fr.LinearRegression()).fit(fitted, DAYS.astype(float))
        assert_allclose(model.predict(new), DAYS.astype(float))


def test_terms_of_later_frames():
    terms = fr.PolynomialFeatures().fit(dates("s"))
    assert_allclose(terms.transform(dates("ms")), terms.transform(dates("s")))
    terms.fit(pa.RecordBatch.from_pandas(FRAME, preserve_index=False))
    assert terms.get_feature_names_out()[-2] == "b c"
    with pytest.raises(ValueError, match="feature names should match"):
        terms.transform(FRAME[list("cba")])
