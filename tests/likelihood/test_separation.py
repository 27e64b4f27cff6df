"""Separation is reported just if a linear programme on all the rows finds a direction."""

import warnings

import dask.array as da
import numpy as np
import pytest
from likelihoods import KINDS, assert_optimal, model_for, outcomes, search_for
from scipy import optimize, sparse

from fastreg._solver.proximal_newton import separation

each = pytest.mark.parametrize
FORMS = {
    "dense": np.asarray,
    "sparse": sparse.csr_array,
    "dask": lambda X: da.from_array(X, chunks=(len(X) // 2 + 1, -1)),
}


def has_no_minimum(kind, X, y, fit_intercept=True):
    if fit_intercept:
        X = np.c_[X, np.ones(len(X))]
    if kind == "poisson":
        margins = np.vstack([-X, X[y > 0]])
    else:
        unit = np.eye(y.max() + 1)
        pairs = [(x, own, k) for x, own in zip(X, y, strict=True) for k in np.unique(y)]
        margins = np.array([np.kron(unit[own] - unit[k], x) for x, own, k in pairs])
    zeros = np.zeros(len(margins))
    return optimize.linprog(-margins.sum(axis=0), -margins, zeros, bounds=(-1, 1)).fun < -1e-7


def warnings_of(model, *data):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(*data)
    return [str(each.message) for each in caught]


def is_reported(model, *data):
    return any("separable" in message for message in warnings_of(model, *data))


def near_separation(kind, shape, seed):
    """Data of which some seeds are separable and some are not."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((25 if shape == "few rows" else 100, 4))
    y = outcomes(X, kind, seed, strength=5.0 if shape in ("few rows", "strong") else 1.0)
    zeros, others = np.flatnonzero(y == 0)[:6], np.flatnonzero(y)[: seed % 2]
    if shape in ("marker", "hidden marker"):  # positive only where y is 0, or in one more row
        X[:, 3] = 0.0
        X[zeros, 3] = rng.exponential(size=len(zeros)) ** 2
        X[others, 3] = 0.01
    if shape == "hidden marker":
        X = X @ rng.standard_normal((4, 4)) + 3
    if shape == "dummies":  # of all levels, so that they add up to the intercept
        X = np.c_[X[:, :2], np.eye(12)[rng.integers(12, size=len(X))]]
    if shape == "one class":
        y = np.where(X[:, 1] > 1, 0, np.maximum(y, 1))
        y[X[:, 1].argmin()] = 1 - seed % 2
    return X, y


SHAPES = ["few rows", "strong", "marker", "hidden marker", "dummies", "one class"]


@each("kind", KINDS)
@each("shape", SHAPES)
def test_separation_is_reported_just_if_there_is_no_minimum(kind, shape):
    for seed in range(12):
        X, y = near_separation(kind, shape, seed)
        form = "dask" if seed < 2 else "sparse" if seed < 6 else "dense"
        rng, fit_intercept = np.random.default_rng(seed), seed % 5 > 0
        weights = 10 ** (rng.uniform(-1, 1, len(y)) * [0, 4, 8][seed % 3])
        model = model_for(kind, 0, 1, fit_intercept=fit_intercept)
        expected = has_no_minimum(kind, X, y, fit_intercept)
        assert is_reported(model, FORMS[form](X), y, weights) == expected, seed


@each("kind", KINDS)
@each("form", FORMS)
@each("l1_ratio", [0, 1])
@each("seed", [0, 1])
def test_only_features_with_no_penalty_can_separate(kind, form, l1_ratio, seed):
    X, y = near_separation(kind, "marker", seed)
    X = np.c_[X, y == 0, X[:, :3] ** 2]
    factors = np.array([0, 1, 1, 0, 1, 1, 1, 1])
    model = model_for(kind, 0.01, len(y), l1_ratio=l1_ratio, penalty_factor=factors)
    assert is_reported(model, FORMS[form](X), y) == has_no_minimum(kind, X[:, factors == 0], y)


@each("seed", [0, 1])
def test_a_search_reports_separation_by_features_with_no_penalty(seed):
    X, y = near_separation("binary", "marker", seed)
    search = search_for("binary", [1.0, 0.1], cv=2, penalty_factor=[1, 1, 1, 0])
    assert is_reported(search, X, y) == (seed == 0)


@each("form", FORMS)
def test_a_row_without_weight_does_not_prevent_separation(form):
    X, y = near_separation("binary", "marker", 1)
    for weight in (0.0, 1e-12):
        weights = np.where(X[:, 3] == 0.01, weight, 1.0)
        assert is_reported(model_for("binary", 0, 1), FORMS[form](X), y, weights) == (weight == 0)


def test_classes_that_overlap_in_light_rows_are_fitted():
    rng = np.random.default_rng(40)
    X = rng.normal(size=(100, 6))
    y, weights = 6 * X[:, 0] + rng.logistic(size=100) > 0, 10 ** rng.uniform(-4, 4, 100)
    assert not has_no_minimum("binary", X, y * 1)
    model = model_for("binary", 0, 1)
    assert not warnings_of(model, X, y, weights)
    assert_optimal(model, X, y, weights)


@each("kind", KINDS)
@each("seed", [0, 1])
def test_the_verdict_does_not_need_the_fit_to_converge(kind, seed):
    X, y = near_separation(kind, "hidden marker", seed)
    assert is_reported(model_for(kind, 0, 1, max_iter=1), X, y) == has_no_minimum(kind, X, y)


@each("kind", KINDS)
@each("is_separated", [False, True])
@each("n_rows", [12_000, 50_000])
@each("is_sampled", [False, True])
def test_a_rare_level_of_tall_data(kind, is_separated, n_rows, is_sampled):
    X = np.random.default_rng(0).standard_normal((n_rows, 3))
    y = outcomes(X, kind)
    labels = [0, 0] if is_separated else np.unique(y)[:4]
    X[:, 2] = 0.0
    rows = np.arange(0 if is_sampled else 1, n_rows, 10)  # The first proofs skip odd rows.
    for count, label in enumerate(labels):
        X[rows[y[rows] == label][count], 2] = 1.0
    assert is_reported(model_for(kind, 0, 1), X, y) == is_separated


@each("kind", KINDS)
@each("has_offset", [False, True])
def test_a_few_rows_show_that_very_tall_data_has_a_minimum(monkeypatch, kind, has_offset):
    monkeypatch.delattr(separation, "_candidate_directions")
    rng = np.random.default_rng(0)
    X = rng.standard_normal((50_000, 3))
    y = outcomes(X, kind)
    offset = rng.normal(0, 0.3, (len(y), y.max() + 1) if kind == "multinomial" else len(y))
    model = model_for(kind, 0, 1).fit(X, y, offset=offset if has_offset else None)
    assert np.isfinite(model.dual_gap_)


@each("kind", KINDS)
def test_ordinary_fits_need_no_linear_programme(monkeypatch, kind):
    monkeypatch.delattr(separation, "_has_separating_direction")
    rng = np.random.default_rng(0)
    X = np.c_[rng.standard_normal((600, 3)), np.eye(4)[rng.integers(4, size=600)]]
    assert not warnings_of(model_for(kind, 0, 1), X, outcomes(X, kind))


@each("is_separated", [False, True])
def test_past_the_size_limit_the_steps_decide(monkeypatch, is_separated):
    monkeypatch.setattr(separation, "LARGEST_ORDER", 2)
    X = np.random.default_rng(0).standard_normal((200, 3))
    y = outcomes(X, "binary")
    X[:, 2] = (np.arange(200) % 5 == 0) & ((y == 0) | (not is_separated))
    assert is_reported(model_for("binary", 0, 1), X, y) == is_separated
