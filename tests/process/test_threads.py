"""A fit shares its process with other fits, the user's limits, forks and the end of the script."""

import os
import runpy
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy
from numpy.testing import assert_array_equal
from oracles import correlated
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

import fastreg
from fastreg._native import blas_limit, threads
from fastreg._native.threads import blas_threads, own_threads, parallel_map, split

PATIENCE = 60  # seconds after which a deadlock fails the test

LATE_FIT = """
import threading
import numpy as np
import fastreg

def fit():
    threading.main_thread().join()
    X = np.random.default_rng(0).standard_normal((4000, 300))
    print(fastreg.LassoCV(n_jobs=2).fit(X, X[:, 7]).coef_.argmax())

threading.Thread(target=fit).start()
"""


def installed_limit():
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    if any(pool.get("threading_layer") == "openmp" for pool in pools):
        # This build obeys OpenMP's limit, which older threadpoolctl does not report as BLAS's.
        return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] != "blas")
    return max((pool["num_threads"] for pool in pools), default=None)


# Read before any test runs, so that a limit left behind fails these tests instead of skipping them.
INITIAL_LIMIT = installed_limit()


@pytest.fixture
def installed():
    if (INITIAL_LIMIT or 1) < 2:
        pytest.skip("needs a BLAS that has threads and can be limited")
    return SimpleNamespace(get=installed_limit, default=INITIAL_LIMIT)


@pytest.fixture(params=["installed", "per process", "per thread"])
def blas(request, monkeypatch):
    """The real BLAS, and a stand-in for each kind, since a machine has only one of them."""
    if request.param == "installed":
        return request.getfixturevalue("installed")
    store = threading.local() if request.param == "per thread" else SimpleNamespace()
    controller = SimpleNamespace(
        internal_api="other",
        get_num_threads=lambda: getattr(store, "limit", 6),
        set_num_threads=lambda limit: setattr(store, "limit", limit),
    )
    libraries = [blas_limit._library(controller)]
    monkeypatch.setattr(blas_limit, "_libraries", lambda: libraries)
    return SimpleNamespace(get=controller.get_num_threads, default=6)


@pytest.fixture
def elsewhere():
    """Calls functions in one other thread, which stays alive between the calls."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda function, *args: pool.submit(function, *args).result(PATIENCE)


@contextmanager
def entered(call, context):
    value = call(context.__enter__)
    try:
        yield value
    finally:
        call(context.__exit__, None, None, None)


def test_overlapping_fits_keep_the_limit_and_the_last_returns_it(blas, elsewhere):
    second = own_threads()
    with own_threads() as team:
        assert elsewhere(second.__enter__).size == team.size == blas.default
    during = elsewhere(blas.get)
    elsewhere(second.__exit__, None, None, None)
    assert (during, blas.get(), elsewhere(blas.get)) == (1, blas.default, blas.default)


def test_workers_are_limited_too(blas):
    both = threading.Barrier(2, timeout=PATIENCE)
    with own_threads(2):
        seen = parallel_map(lambda _: (both.wait(), blas.get()), range(2))
    assert sorted(seen) == [(0, 1), (1, 1)]


def test_large_factor_borrows_threads_but_not_from_another_fit(blas, elsewhere):
    with own_threads(2):
        with blas_threads(threads.LARGE_FACTOR):
            assert blas.get() == 2
        assert blas.get() == 1
        with entered(elsewhere, own_threads()), blas_threads(threads.LARGE_FACTOR):
            assert elsewhere(blas.get) == 1
    assert blas.get() == blas.default


def test_fit_does_not_disable_limits_in_other_threads(installed, elsewhere):
    def limited():
        with threadpool_limits(1):
            return installed.get()

    with own_threads():
        pass
    assert elsewhere(limited) == 1


def test_limit_in_another_thread_does_not_disable_ours(installed, elsewhere):
    with threadpool_limits(2), entered(elsewhere, own_threads()):
        assert elsewhere(installed.get) == 1


def test_limit_that_ends_during_a_fit_is_not_brought_back(installed, elsewhere):
    fit = own_threads()
    with threadpool_limits(1):
        elsewhere(fit.__enter__)
    elsewhere(fit.__exit__, None, None, None)
    assert installed.get() == installed.default


@pytest.mark.processes
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("forker_fits", [False, True])
def test_child_forked_during_a_fit_has_its_threads(blas, elsewhere, forker_fits):
    with own_threads() if forker_fits else entered(elsewhere, own_threads()):
        if not (child := os.fork()):
            status = 1
            try:
                before = blas.get()
                with own_threads() as team:
                    during = blas.get()
                status = int(
                    not (during == 1 and {before, team.size, blas.get()} == {blas.default})
                )
            finally:
                os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.processes
def test_fit_after_the_main_thread_has_ended():
    result = subprocess.run([sys.executable, "-c", LATE_FIT], capture_output=True, text=True)
    assert result.stdout == "7\n", result.stderr


def test_error_in_a_worker_reaches_the_caller():
    both = threading.Barrier(2, timeout=PATIENCE)
    caller = threading.current_thread()

    def task(_):
        both.wait()
        if threading.current_thread() is not caller:
            raise RuntimeError("from the worker")

    with own_threads(2), pytest.raises(RuntimeError, match="from the worker"):
        parallel_map(task, range(2))


@pytest.mark.parametrize(
    ("value", "expected"),
    [("3", 3), ("2,1", 2), (" 2 , 1", 2), ("", 7), ("0", 7), ("-1", 7), ("a", 7)],
)
def test_budget_where_no_blas_can_be_asked(value, expected, monkeypatch):
    monkeypatch.setattr(blas_limit, "_libraries", list)
    monkeypatch.setattr(threads, "cpu_count", lambda: 7)
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    with own_threads() as team:
        assert team.size == expected


@pytest.mark.parametrize("cores", [1, 128])
def test_number_of_tasks_follows_the_work_alone(cores, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: cores)
    monkeypatch.setattr(os, "register_at_fork", lambda **_: None, raising=False)
    fresh = runpy.run_path(threads.__file__)  # as if imported on that machine
    counts = [len(fresh["split"](10**6, work)) for work in (1e6, 1e7, 4e7, 1e8, 1e9, 2e10)]
    assert counts == [1, 4, 4, 8, 32, 100]


def test_tasks_with_buffers_are_fewer_and_bounded():
    assert len(split(10**6, 1e9, most=100)) < len(split(10**6, 1e9))
    assert len(split(10**6, 1e12, most=6)) == 6


def test_nested_tasks_get_the_thread_that_has_run_out_of_its_own():
    both = threading.Barrier(2, timeout=PATIENCE)

    def outer(index):
        both.wait()
        if index:
            while not (spare := team.borrow(1)):  # until the other task has ended
                threading.Event().wait(0.001)
            team.give_back(spare)
            return parallel_map(lambda _: both.wait(), range(2))
        return None

    with own_threads(2) as team:
        assert sorted(parallel_map(outer, range(2))[1]) == [0, 1]
        assert team.borrow(5) == 1  # none was lost


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (fastreg.ElasticNet(0.02), (2600, 1500, 0)),
        (fastreg.MultiTaskLasso(0.5), (200, 600, 40)),
        (fastreg.LassoCV(alphas=15, cv=3), (600, 900, 0)),
    ],
    ids=["long columns", "many tasks", "large factors"],
)
def test_shared_loops_give_the_same_bits_on_any_number_of_threads(model, shape):
    X, y = correlated(*shape[:2], tasks=shape[2])
    fits = []
    for n_threads in 1, 2, 5:
        with own_threads(n_threads):
            fits.append(clone(model).fit(X, y).coef_)
    assert_array_equal(fits[0], fits[1])
    assert_array_equal(fits[0], fits[2])


@pytest.mark.parametrize(
    ("model", "shape", "n_labels"),
    [
        (fastreg.LogisticRegression(l1_ratio=0.5), (513, 9), 17),
        (fastreg.LogisticRegression(l1_ratio=0.5), (400, 24), 2),
        (fastreg.ElasticNet(0.001), (30, 192), 30),
    ],
    ids=["many classes", "tiny", "wide"],
)
def test_small_fits_do_not_depend_on_the_threads_of_blas(model, shape, n_labels):
    X, _ = correlated(*shape)
    y = np.arange(len(X)) % n_labels
    fits = []
    for n_threads in 1, 2:
        with threadpool_limits(n_threads):
            fits.append(clone(model).fit(X, y).coef_)
    assert_array_equal(*fits)


@pytest.mark.processes
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child_starts_its_own_workers():
    X, Y = correlated(200, 600, tasks=40)

    def fit():
        with own_threads(2):
            return fastreg.MultiTaskLasso(0.5).fit(X, Y).coef_

    expected = fit()
    if not (child := os.fork()):
        os._exit(int((fit() != expected).any()))
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("package", [np, scipy], ids=["numpy", "scipy"])
def test_every_bundled_openblas_can_be_limited(package):
    folder = Path(package.__file__).parent
    bundled = {path.name.lower() for path in folder.with_suffix(".libs").glob("*openblas*")}
    if not bundled:
        pytest.skip("needs a wheel that bundles OpenBLAS")
    assert bundled <= {Path(pool["filepath"]).name.lower() for pool in threadpool_info()}
