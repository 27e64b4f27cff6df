"""Fits with only an L2 penalty, on each of the smooth solver's routes, judged in NumPy."""

import tracemalloc

import numpy as np
import pytest
from fastreg._solver.smooth.history import History
from likelihoods import KINDS, assert_optimal, model_for, optimality, outcomes, problem
from numpy.testing import assert_allclose, assert_array_equal
from oracles import peak_bytes
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from threadpoolctl import threadpool_limits

import fastreg
from fastreg._native import cost
from fastreg._solver.counters import counting
from fastreg._solver.smooth import dense_rows, feature_curvature, quasi_newton, row_space

each = pytest.mark.parametrize
FORMS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "csr": sparse.csr_array,
    "csc32": lambda X: sparse.csc_array(X.astype(np.float32)),
}


def assert_certified(model, X, y, weights=None):
    """The smooth solver alone reaches tol, and its gap covers the distance to Newton's minimum."""
    with counting() as counts:
        model.fit(X, y, weights)
    assert counts["smooth_passes"] > 0 == counts["newton_steps"]
    violation, value = optimality(model, X, y, weights)
    least = optimality(clone(model).set_params(tol=1e-10).fit(X, y, weights), X, y, weights)[1]
    assert violation <= model.tol
    assert value - least <= model.dual_gap_ + 1e-9 * least


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(cost, "LARGEST_FLOAT64_PASS", 0)
    monkeypatch.setattr(dense_rows, "LONGEST_BLOCK", 64)


@pytest.mark.usefixtures("as_if_large")
@each("kind", KINDS)
@each("form", FORMS)
@each("shape", [(400, 30), (150, 200), (60, 400)])
@each("is_weighted", [False, True])
def test_every_form_of_input_is_certified(kind, form, shape, is_weighted):
    X, y = problem(kind, *shape)
    X = FORMS[form](np.where(np.abs(X) > 0.5, X, 0.0))
    weights = np.arange(len(y)) % 4.0 if is_weighted else None
    assert_certified(model_for(kind, 0.02, len(y), fit_intercept=not is_weighted), X, y, weights)


@pytest.mark.usefixtures("as_if_large")
@each("kind", KINDS)
@each("largest_full", [0, 1000])
@each("largest_copy", [0, 2**26])
def test_offsets_units_and_constant_columns(kind, largest_full, largest_copy, monkeypatch):
    monkeypatch.setattr(feature_curvature, "LARGEST_FULL", largest_full)
    monkeypatch.setattr(dense_rows, "LARGEST_COPY", largest_copy)
    X, y = problem(kind, 500, 120)
    X[:, 0] += 1.7e9
    X[:, 1] *= 1e3
    X[:, 2] = 7.0
    factors = np.r_[np.ones(119), np.inf]
    model = model_for(kind, 0.02, len(y), penalty_factor=factors)
    assert_certified(model, X, y)
    assert not model.coef_[..., [2, 119]].any()


@each("kind", KINDS)
@each("least_width", [2.0, np.inf])
def test_wide_fits_with_repeated_rows(kind, least_width, monkeypatch):
    monkeypatch.setattr(row_space, "LEAST_WIDTH", least_width)
    X, y = problem(kind, 40, 900)
    X[1] = X[0]
    assert_certified(model_for(kind, 0.05, len(y), standardize=True), X * 3 + 2, y)


@pytest.mark.usefixtures("as_if_large")
@each("form", ["C", "F", "float32"])
@each("blas_width", [1, 1000])
@each("narrow", [1, 1000])
@each("largest_copy", [0, 2**26])
@each("is_weighted", [False, True])
def test_every_way_of_reading_a_block(
    form, blas_width, narrow, largest_copy, is_weighted, monkeypatch
):
    X, y = problem("multinomial", 430, 30)
    monkeypatch.setattr(dense_rows, "BLAS_WIDTHS", dict.fromkeys([2, 4, 8], blas_width))
    monkeypatch.setattr(dense_rows, "NARROW", narrow)
    monkeypatch.setattr(dense_rows, "LARGEST_COPY", largest_copy)
    monkeypatch.setattr(dense_rows, "MANY_CLASSES", 2)
    weights = np.arange(len(y)) % 4.0 if is_weighted else None
    assert_certified(fastreg.LogisticRegression(), FORMS[form](X), y, weights)


@each("kind", KINDS)
def test_newton_takes_over_from_a_stall(kind, monkeypatch):
    monkeypatch.setattr(quasi_newton, "MOST_PASSES", 2)
    X, y = problem(kind)
    with counting() as counts:
        assert_optimal(model_for(kind, 0.01, len(y)).fit(X, y), X, y)
    assert counts["smooth_passes"] > 0
    assert counts["newton_steps"] > 0


@each("unit", [1e-9, 1e-7, 1e7, 1e9])
def test_units_on_both_sides_of_the_range_of_float32(unit):
    X, y = problem("binary")
    model = fastreg.LogisticRegression(standardize=True)
    assert_allclose(clone(model).fit(X * unit, y).coef_ * unit, model.fit(X, y).coef_, atol=1e-9)


def test_a_rare_level_is_fitted_though_the_sample_misses_it():
    X, y = problem("binary", n=40_000, p=10)
    X[:, 9] = np.isin(np.arange(len(y)), [4, 5])
    y[4:6] = 0, 1
    assert_certified(fastreg.LogisticRegression(C=100), X, y)


def test_a_looser_tol_takes_fewer_passes():
    X, y = problem("multinomial", 20_000, 60)
    passes = []
    for tol in (1e-2, 1e-4, 1e-6):
        with counting() as counts:
            fastreg.LogisticRegression(tol=tol).fit(X, y)
        passes.append(counts["smooth_passes"])
    assert passes[0] < passes[1] < passes[2]


@each("form", ["float32", "csr"])
def test_the_fit_does_not_depend_on_the_threads(form):
    X = problem("binary", 6000, 100)[0]
    y = outcomes(X, "multinomial", 0)
    coefs = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            coefs.append(fastreg.LogisticRegression().fit(FORMS[form](X), y).coef_)
    assert_array_equal(*coefs)


def test_many_classes_need_no_table_of_floats():
    rng = np.random.default_rng(0)
    y = np.arange(12_000) % 400
    X = rng.standard_normal((len(y), 10)) + rng.standard_normal((400, 10))[y]
    tracemalloc.start()
    with threadpool_limits(1):
        model = fastreg.LogisticRegression(C=0.1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(y) * 400
    assert_optimal(model, X, y, kkt=model.tol)


def test_the_history_is_that_of_the_textbook_update():
    rng = np.random.default_rng(0)
    hessian = np.cov(rng.standard_normal((6, 30)))
    diagonal = rng.uniform(1, 2, 6)
    steps = rng.standard_normal((5, 6))
    gradients = np.cumsum(np.vstack([rng.standard_normal(6), steps @ hessian]), axis=0)
    history = History(3, 6)
    product = history.replay(steps, gradients, np.diag(diagonal))
    inverse = history.scale * np.diag(diagonal)
    for step in steps[-3:]:
        change = hessian @ step
        projection = np.eye(6) - np.outer(step, change) / (step @ change)
        inverse = projection @ inverse @ projection.T + np.outer(step, step) / (step @ change)
    assert_allclose(product, inverse @ gradients[-1], rtol=1e-5)  # The history is in float32.


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@each("max_iter", [1, 2, 4])
def test_a_short_warm_fit_of_several_classes_keeps_its_start(max_iter):
    X, y = load_iris(return_X_y=True)
    model = fastreg.LogisticRegression(warm_start=True).fit(X, y)
    coef = model.coef_
    assert_allclose(model.set_params(max_iter=max_iter).fit(X, y).coef_, coef, atol=0.1)


def test_wide_sparse_fits_hold_few_copies_of_the_coefficients():
    rows, columns = np.random.default_rng(0).integers([[3000], [60_000]], size=(2, 180_000))
    X = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (3000, 60_000))
    y = np.arange(3000) % 16
    peak = peak_bytes(lambda: fastreg.LogisticRegression(C=100).fit(X, y))
    assert peak < 15 * 8 * 16 * 60_000


@each("kind", KINDS)
@each("form", ["C", "F", "float32"])
@each("heaviest", [1.0, 1e4])
def test_the_rows_products_in_float32_and_beside_a_heavy_column(kind, form, heaviest, monkeypatch):
    monkeypatch.setattr(row_space, "FLOAT32_WORK", 0)
    monkeypatch.setattr(row_space, "CALL_WORK", 0)
    X, y = problem(kind, 50, 1500)
    X[:, 0] *= heaviest
    weights = np.arange(len(y)) % 4.0
    assert_certified(model_for(kind, 0.05, len(y)), FORMS[form](X + 3), y, weights)
