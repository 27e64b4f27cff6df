"""The tiled and the abandonable operations under ridge, against NumPy."""

import _thread
import signal
import threading

import numpy as np
import pytest
from direct_oracles import KINDS, SHAPES, assert_solves, awkward, gaussian
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import LinearRegression, Ridge, RidgeCV
from fastreg._linalg import blas, decompositions, factors, tiled
from fastreg._native import cost
from fastreg._native.threads import own_threads

each = pytest.mark.parametrize
rng = np.random.default_rng(0)


@pytest.fixture(params=[3, 1000], ids=["blas", "own"])
def tiny_tiles(request, monkeypatch):
    monkeypatch.setattr(cost, "LARGEST_OWN_SQUARES", dict.fromkeys([2, 4, 8], request.param))
    monkeypatch.setattr(cost, "LARGEST_OWN_SOLVE", request.param)
    monkeypatch.setattr(tiled, "BAND_SLAB_ROWS", 7)
    for name, value in [("LARGEST_UNTILED", 3), ("SMALLEST_TILE", 2), ("LARGEST_TILE", 2)]:
        monkeypatch.setattr(cost, name, value)
    monkeypatch.setattr(cost, "LONGEST_CALL", 0)
    monkeypatch.setattr(tiled, "SLAB_ROWS", 7)
    monkeypatch.setattr(tiled, "CACHED_VALUES", 16)


def view(n_rows, n_columns, order):
    return np.asarray(rng.standard_normal((9, 9)), order=order)[1 : 1 + n_rows, 2 : 2 + n_columns]


@each("first", "CF")
@each("second", "CF")
@each(("n", "k"), [(5, 3), (1, 4), (4, 1), (1, 1)])
def test_blas_works_in_place_on_views_of_either_order(n, k, first, second):
    out, left, right = view(n, k, first), view(n, 2, second), view(2, k, first)
    want = out - left @ right
    blas.add_product(out, left, right, -1.0)
    assert_allclose(out, want)

    square, block = view(n, n, first), view(k, n, second)
    want = square + np.triu(block.T @ block)
    blas.add_square(square, block)
    assert_allclose(square, want)

    for transposed in (False, True):
        out, upper = view(n, k, second), np.triu(square)
        want = np.linalg.solve(upper.T if transposed else upper, out)
        blas.divide(out, square, transposed)
        assert_allclose(out, want)


@each("block", [np.ones((4, 4))[::2, ::2], np.ones((2, 2), np.float32), np.ones((2, 2))[::-1]])
def test_blas_refuses_memory_that_it_would_misread(block):
    with pytest.raises(ValueError, match="contiguous"):
        blas.add_square(np.zeros((2, 2)), block)


@each("order", [4, 11])
def test_tiled_cholesky_solves_and_inverts(order, tiny_tiles):
    rows, vectors = rng.standard_normal((30, order)), rng.standard_normal((5, order))
    matrix = rows.T @ rows
    assert_allclose(tiled.square(rows), matrix)
    factor = factors.cholesky(matrix, 0.0)
    assert_allclose(factor.upper * factor.scale, np.linalg.cholesky(matrix).T)
    assert_allclose(factor.solve(vectors) @ matrix, vectors)
    assert_allclose(factor.whitener() @ factor.whitener().T, np.linalg.inv(matrix))
    assert 1 / 1.01 < factor.rcond * np.linalg.cond(factor.upper.T @ factor.upper, 1) < 3
    matrix[-1, 0] = matrix[0, -1] = 1e3
    assert factors.cholesky(matrix, 1e-300) is None


@each("alpha", [1e-9, 1.0])
@each("shape", SHAPES)
@each("kind", KINDS)
def test_awkward_data_is_exact_in_tiles(kind, shape, alpha, tiny_tiles):
    problem = awkward(kind, *SHAPES[shape])
    assert_solves(Ridge(alpha).fit(*problem), problem, alpha)


@each("model", [Ridge(), Ridge(positive=True), RidgeCV()], ids=str)
@each("shape", [(1500, 650), (650, 1500)])
def test_the_answer_does_not_depend_on_the_number_of_threads(model, shape):
    X, y = gaussian(*shape)
    coefs = []
    for n_jobs in (1, 5):
        with own_threads(n_jobs):
            coefs.append(model.fit(X, y).coef_)
    assert_array_equal(*coefs)


def test_no_task_holds_a_large_share_of_a_large_factor(monkeypatch):
    def recording_map(function, items):
        sizes.append(len(items))
        return [function(item) for item in items]

    sizes = []
    monkeypatch.setattr(cost, "LARGEST_OWN_SQUARES", dict.fromkeys([2, 4, 8], 0))
    monkeypatch.setattr(tiled, "parallel_map", recording_map)
    assert tiled.factor(np.eye(1600))
    assert max(sizes) >= 24


@each(
    ("model", "routine"),
    [
        (RidgeCV(np.arange(1, 7)), "eigh"),
        (LinearRegression(), "eigvalsh"),
        (Ridge(solver="svd"), "svd"),
    ],
    ids=str,
)
def test_ctrl_c_does_not_wait_for_a_decomposition(model, routine, monkeypatch, request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))

    def endless(*_, **__):
        _thread.interrupt_main()
        was_abandoned.append(release.wait(60))

    release, was_abandoned = threading.Event(), []
    monkeypatch.setattr(cost, "LONGEST_CALL", 0)
    monkeypatch.setattr(np.linalg, routine, endless)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*gaussian())
    assert not was_abandoned  # it is still running
    release.set()
    decompositions._finish_abandoned_calls()
    assert was_abandoned == [True]


def test_an_error_in_a_long_call_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        decompositions.abandonable(lambda: 1 / 0, np.inf)
