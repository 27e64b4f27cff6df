"""D² of a Poisson model, against its definition in 50 digits."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from likelihoods import problem

import fastreg

each = pytest.mark.parametrize


def exact_score(y, predictions, weights):
    def deviance(expected):
        return sum(
            weight * (mean - count + (count * (count / mean).ln() if count else 0))
            for count, mean, weight in zip(y, expected, weights, strict=True)
        )

    with localcontext(prec=50):
        y, weights = [Decimal(float(count)) for count in y], list(map(Decimal, weights))
        mean = np.dot(y, weights) / sum(weights)
        return float(1 - deviance(map(Decimal, predictions)) / deviance([mean] * len(y)))


@each("level", [0, 1e4, 1e7, 1e11])
@each("on_dask", [False, True])
def test_large_and_nearly_constant_counts(level, on_dask):
    X, y = problem("poisson")
    y, weights = y + level, np.linspace(0.5, 2, len(y))
    model = fastreg.PoissonRegressor(alpha=0).fit(X, y)
    want = exact_score(y, model.predict(X), weights)
    if on_dask:
        X = pytest.importorskip("dask.array").from_array(X, chunks=(50, -1))
    assert model.score(X, y, weights) == pytest.approx(want, abs=1e-4)


@each("value", [np.nan, np.inf])
@each("on_dask", [False, True])
def test_counts_that_are_not_finite_are_refused(value, on_dask):
    X, y = problem("poisson")
    model = fastreg.PoissonRegressor().fit(X, y)
    if on_dask:
        X = pytest.importorskip("dask.array").from_array(X, chunks=(50, -1))
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        model.score(X, np.r_[y[1:], value])


@each("count", [0.1, 3, 1e9])
def test_constant_counts_score_one_or_zero(count):
    X, weights = problem("poisson")[0], np.linspace(0.5, 2, 120)
    model = fastreg.PoissonRegressor().fit(X, np.full(120, count))
    assert model.score(X, np.full(120, count), weights) == 1
    assert model.score(X, np.full(120, 2 * count), weights) == 0
    assert model.score(X, np.zeros(120)) == 0


def test_fit_moments_is_absent_and_says_why():
    with pytest.raises(AttributeError, match="only the squared loss"):
        fastreg.PoissonRegressor().fit_moments(fastreg.Moments.from_data(*problem("poisson")))
