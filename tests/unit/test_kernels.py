"""Every build of the vector kernels against NumPy, at sizes around their tile edges."""

import numpy as np
import pytest
from genotypes import genotypes, imputed, write_bed
from numpy.testing import assert_allclose
from oracles import assert_optimal, correlated
from scipy import sparse, special

from fastreg import ElasticNet, LogisticRegression, MultiTaskLasso, Ridge, read_bed
from fastreg._data.datasets import read_dataset
from fastreg._design.storage import dense_squares
from fastreg._linalg import cholesky_loops, squares
from fastreg._loss.binomial import Binomial
from fastreg._loss.multinomial import Multinomial
from fastreg._loss.poisson import Poisson
from fastreg._native import cost, dispatch


@pytest.fixture(autouse=True, params=dispatch.available_kernels())
def kernels(request):
    previous = dispatch.active_kernels()
    dispatch.use_kernels(request.param)
    yield
    dispatch.use_kernels(previous)


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 3), (17, 29), (1031, 7), (35, 2050)])
def test_passes_over_x(form, dtype, shape):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal(shape).astype(dtype), rng.standard_normal(shape[0])
    check_passes(form(X), X, y, rng)


@pytest.mark.parametrize("kind", ["int8", "uint8", "int16", "bool", "bed"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 4), (33, 9), (1631, 7), (35, 1700)])
def test_passes_over_narrow_types(kind, order, shape, tmp_path, monkeypatch):
    monkeypatch.setattr(cost, "LARGEST_EXPANDED", 0)
    rng, calls = np.random.default_rng(0), genotypes(*shape)
    if kind == "bed":
        given, X = read_bed(write_bed(tmp_path, calls)), imputed(calls)
    else:
        given = X = np.array(calls + (kind == "uint8") * np.int16(200), kind, order=order)
    check_passes(given, X.astype(float), rng.standard_normal(shape[0]), rng)


def check_passes(given, X, y, rng):
    shape = X.shape
    data = read_dataset(given, y, rng.uniform(1, 2, shape[0]))
    sums = data.storage.column_sums(data.sample, y)
    shifted, weights = X - sums.shift, data.sample.weights
    assert_allclose(sums.first, weights @ shifted, atol=1e-13)
    assert_allclose(sums.second, weights @ shifted**2, atol=1e-13)
    assert_allclose(sums.target, (weights * y) @ shifted, atol=1e-13)
    for count in (1, 2, 3, 4, 7, 16, 37):
        vectors = rng.standard_normal((count, shape[0]))
        assert_allclose(data.storage.scan(vectors, sums.shift), vectors @ shifted, atol=1e-11)
    coef = rng.standard_normal(shape[1])
    fitted, back = data.storage.round_trip(data.sample, sums.shift)(coef)
    assert_allclose(fitted, shifted @ coef, atol=1e-11)
    assert_allclose(back, (weights * fitted) @ shifted, atol=1e-11)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(("cls", "tasks"), [(ElasticNet, 0), (MultiTaskLasso, 5)])
def test_whole_fit(form, cls, tasks):
    X, y = correlated(101, 303, tasks=tasks)
    assert_optimal(cls(alpha=0.02, tol=1e-9).fit(form(X), y), X, y, gap=1e-9)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("in_float32", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (3, 8), (17, 25), (63, 49), (700, 66), (70, 530)])
def test_cross_products_of_columns_and_of_rows(order, dtype, in_float32, shape):
    rng = np.random.default_rng(0)
    X = np.array(rng.standard_normal(shape), dtype, order=order)
    rows = np.flatnonzero(np.arange(len(X)) % 5 != 3)
    roots, (shift, factors) = rng.random(len(rows)), rng.random((2, shape[1]))
    extra = rng.standard_normal((2, len(rows))).T
    atol = 1e-3 if in_float32 else 1e-11
    tall = np.hstack([X[rows] - shift, extra]) * roots[:, None]
    found = dense_squares.column_products(X, rows, roots, shift, extra, in_float32)
    assert_allclose(found, tall.T @ tall, rtol=0, atol=atol)
    wide = (X[rows] - shift) * roots[:, None] * factors
    found = dense_squares.row_products(X, rows, roots, shift, factors, in_float32)
    assert_allclose(found, wide @ wide.T, rtol=0, atol=atol)


@pytest.mark.parametrize("order", [1, 7, 8, 9, 25, 96, 97, 210])
def test_a_square_its_factor_and_its_solves(order):
    rng = np.random.default_rng(0)
    block, vectors = rng.standard_normal((2 * order + 5, order)), rng.standard_normal((11, order))
    matrix = np.zeros((order, order))
    squares.add_square(matrix, block)
    squares.mirror(matrix)
    assert_allclose(matrix, block.T @ block, atol=1e-11)
    upper = matrix.copy()
    assert cholesky_loops.factor(upper)
    assert_allclose(upper, np.linalg.cholesky(matrix).T, atol=1e-11)
    solved = vectors.copy()
    cholesky_loops.solve(upper, solved)
    assert_allclose(solved @ matrix, vectors, atol=1e-11)
    matrix[-1, -1] = 0.0
    assert not cholesky_loops.factor(matrix)


def test_the_losses_keep_their_digits_from_tiny_to_huge_predictors():
    sizes = np.geomspace(1e-12, 600, 150)
    z = np.r_[-sizes, 0.0, sizes]
    for i, weights in enumerate(np.eye(len(z))):
        value, residuals, curvatures = Binomial().bind(np.ones((1, len(z))), weights).at(z[None])
        assert value == pytest.approx(-special.log_expit(z[i]), rel=1e-14, abs=0)
    assert_allclose(residuals[0], special.expit(-z), rtol=1e-14)
    assert_allclose(curvatures[0], special.expit(-z) * special.expit(z), rtol=1e-14)
    counts = Poisson().bind(np.ones((1, len(z))), np.full(len(z), 1 / len(z)))
    assert_allclose(counts.at(z[None]).curvatures[0], np.exp(z), rtol=1e-15)
    assert counts.at(2 * z[None]).value == np.inf


def test_the_softmax_is_that_of_scipy():
    rng = np.random.default_rng(0)
    logits = rng.standard_normal((5, 700)) * np.geomspace(1e-3, 40, 700)
    y = np.eye(5)[:, rng.integers(5, size=700)].copy()
    value, residuals, curvatures = Multinomial().bind(y, np.full(700, 1 / 700)).at(logits)
    assert value == pytest.approx(-(special.log_softmax(logits, 0) * y).sum() / 700, rel=1e-14)
    assert_allclose(curvatures, special.softmax(logits, 0), rtol=1e-13)
    assert_allclose(residuals, y - curvatures, rtol=0, atol=1e-15)


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("width", [3, 5, 13, 27])
def test_products_with_many_classes_or_targets(form, width, monkeypatch):
    monkeypatch.setattr(cost, "LARGEST_FLOAT64_PASS", 0)
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 110)) * (rng.random((400, 110)) < 0.2)
    Y = np.eye(width)[np.arange(400) % width]
    model = LogisticRegression(tol=1e-8).fit(form(X), Y.argmax(axis=1))
    assert_allclose((Y - model.predict_proba(X)).T @ X, model.coef_, atol=1e-5)
    model = Ridge(solver="sparse_cg", tol=1e-10).fit(form(X), Y)
    assert_allclose((Y - model.predict(X)).T @ X, model.coef_, atol=1e-8)
