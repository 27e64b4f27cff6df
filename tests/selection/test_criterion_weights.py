"""BIC and AIC with weights: only their proportions matter, unless they are said to be repeats."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastreg import ElasticNetPath, LassoPath, Moments

each = pytest.mark.parametrize


def problem(n=300, p=30):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X, X[:, :4].sum(axis=1) + rng.normal(size=n), rng.integers(1, 5, n)


def fitted(model, source, X, y, weights):
    if source == "memory":
        return model.fit(X, y, weights)
    if source == "dask":
        array = pytest.importorskip("dask.array")
        return model.fit(*(array.from_array(each, chunks=110) for each in (X, y, weights)))
    parts = [Moments.from_data(X[at], y[at], weights[at]) for at in (slice(70), slice(70, None))]
    return model.fit_moments(sum(pickle.loads(pickle.dumps(parts))))


@each("source", ["memory", "moments", "dask"])
@each("unit", [1, 1000, 1 / 7, 1e200])
def test_bic_counts_the_effective_rows(unit, source):
    X, y, weights = problem()
    model = fitted(LassoPath(), source, X, y, weights * unit)

    n = weights.sum() ** 2 / (weights**2).sum()
    design, roots = np.c_[X, np.ones(len(y))], np.sqrt(weights / weights.sum())
    variance = np.linalg.lstsq(design * roots[:, None], y * roots, None)[1] * n / (n - 31)
    errors = roots**2 @ (X @ model.coef_path_ + model.intercept_path_ - y[:, None]) ** 2
    sizes = np.count_nonzero(model.coef_path_, axis=0)
    bic = n * np.log(2 * np.pi * variance) + n * errors / variance + np.log(n) * sizes
    assert_allclose(model.criterion_, bic)


@each("criterion", ["aic", "bic"])
def test_the_unit_of_the_weights_does_not_matter_on_wide_data(criterion):
    X, y, weights = problem(80, 120)
    model = ElasticNetPath(l1_ratio=0.9, criterion=criterion, alphas=20)
    assert_allclose(model.fit(X, y, 1000 * weights).coef_, model.fit(X, y, weights / 3).coef_)


@each("source", ["memory", "moments", "dask"])
def test_frequency_weights_are_repeated_rows(source):
    X, y, weights = problem()
    repeated = LassoPath().fit(X.repeat(weights, axis=0), y.repeat(weights))
    model = fitted(LassoPath(frequency_weights=True), source, X, y, weights)
    assert_allclose(model.criterion_, repeated.criterion_)


def test_shares_are_refused_as_repeats():
    X, y, weights = problem()
    with pytest.raises(ValueError, match="number of repeats"):
        LassoPath(frequency_weights=True).fit(X, y, weights / weights.sum())


def test_one_row_with_nearly_all_the_weight():
    X, y, weights = problem()
    weights[0] = 10**7
    assert np.isfinite(LassoPath().fit(X, y, weights).criterion_).all()


def test_moments_saved_without_the_effective_rows_count_their_rows():
    X, y, _ = problem()
    state, older = Moments.from_data(X, y).__getstate__(), object.__new__(Moments)
    del state["n_effective"]
    older.__setstate__(state | {"format": 2})
    expected = LassoPath().fit(np.vstack([X, X]), np.tile(y, 2)).criterion_
    assert_allclose(LassoPath().fit_moments(older + Moments.from_data(X, y)).criterion_, expected)
