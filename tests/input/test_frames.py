"""Frames of numbers give the values, and the refusals, that scikit-learn's checks give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import regression
from sklearn.utils import check_array

from fastreg import Lasso

X, Y = regression(30, 3)
COLUMNS = dict(zip("abc", (10 * X.T).round(), strict=True))


def assert_read_as_by_scikit_learn(X, y):
    try:
        values = check_array(X, dtype=(np.float64, np.float32), accept_sparse=True)
        target = check_array(y, dtype=(np.float64, np.float32), ensure_2d=False)
        expected = Lasso(0.1).fit(values, target)
    except (TypeError, ValueError) as error:
        with pytest.raises(TypeError if isinstance(error, TypeError) else ValueError):
            Lasso(0.1).fit(X, y)
        return
    model = Lasso(0.1).fit(X, y)
    assert model.coef_.dtype == expected.coef_.dtype
    assert_allclose(model.coef_, expected.coef_, rtol=1e-6)
    assert_allclose(model.predict(X), expected.predict(values), rtol=1e-5)


@pytest.mark.filterwarnings("ignore:pandas.DataFrame with sparse columns")
def test_pandas():
    pd = pytest.importorskip("pandas")
    frame, y = pd.DataFrame(COLUMNS), pd.Series(Y)
    kinds = ["float64", "float32", "float16", "int64", "int8", "bool", "Float64", "Int64"]
    kinds += ["category", "object", "str", "complex128", "Sparse[float]", "datetime64[s]"]
    frames = [frame.astype(int).astype(kind) for kind in kinds]
    frames += [frame.astype(int).astype({"a": "f4", "b": "f4", "c": kind}) for kind in kinds]
    frames += [frame.set_axis([0, 1, 2], axis=1)]
    frames += [frame[:0], frame[[]], frame[1:], frame.where(frame > -9), frame.replace(0, np.inf)]
    for given in frames:
        assert_read_as_by_scikit_learn(given, y)
    for target in [*map(y.astype(int).astype, kinds), y.where(y > 0), y[:0], y.to_frame("y")]:
        assert_read_as_by_scikit_learn(frame, target)


def test_polars():
    pl = pytest.importorskip("polars")
    frame, y = pl.DataFrame(COLUMNS), pl.Series(Y)
    kinds = [pl.Float64, pl.Float32, pl.Int64, pl.Int8, pl.Boolean, pl.String]
    frames = [frame.cast(kind) for kind in kinds]
    frames += [frame.cast({"a": pl.Float32, "b": pl.Float32, "c": kind}) for kind in kinds]
    frames += [frame[:0], pl.DataFrame(), frame.shift(), frame.cast(pl.Int64).shift()]
    for given in frames:
        assert_read_as_by_scikit_learn(given, y)
    for target in [*map(y.cast, kinds), y.shift(), y.cast(pl.Int64).shift(), y[:0]]:
        assert_read_as_by_scikit_learn(frame, target)
