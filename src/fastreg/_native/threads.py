"""Python threads around calls that release the GIL.

Work is cut into tasks by its size and the machine's, never by the number of threads in use, so
results do not depend on that number.
BLAS is held to one thread meanwhile: its idle workers spin, and would fight ours. Only a large
factorisation, which we cannot cut into tasks, gets them back.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from itertools import count, pairwise
from typing import Any, TypeVar

from joblib import cpu_count, effective_n_jobs
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is counted in multiply-adds on data that streams from cache, about 0.15 ns each.
TASK_WORK = 7e5  # enough to repay waking a thread
LONGEST_TASK = 2e8  # Ctrl-C is seen between tasks
MOST_TASKS = 2 * (os.cpu_count() or 1)  # unless they would be too long; more only add overhead
LARGE_FACTOR = 1000  # the order from which LAPACK gains more from threads than their spinning costs


class _ThreadState(threading.local):
    budget = 1
    inside = False
    cancelled: threading.Event | None = None


class _BlasLimit:
    """Holds BLAS to one thread while any fit runs. The setting belongs to the whole process."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.original: list[int] = []

    def acquire(self) -> int:
        """Return the number of threads that BLAS was allowed before."""
        with self.lock:
            if not self.holders:
                self.original = [library.get_num_threads() for library in _blas_libraries()]
            _set_blas_threads(1)
            self.holders += 1
        return min(self.original, default=None) or _unlimited_budget()

    def lend(self, threads: int) -> None:
        """Change the limit, unless another fit relies on it."""
        with self.lock:
            if self.holders == 1:
                _set_blas_threads(threads)

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                for library, threads in zip(_blas_libraries(), self.original, strict=True):
                    library.set_num_threads(threads)


_state = _ThreadState()
_blas_limit = _BlasLimit()


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_blas_threads(threads: int) -> None:
    for library in _blas_libraries():
        library.set_num_threads(threads)


def _unlimited_budget() -> int:
    """For a BLAS that threadpoolctl cannot ask. joblib's workers set this variable."""
    return int(os.environ.get("OMP_NUM_THREADS") or cpu_count())


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="fastreg")


def _forget_parent_threads() -> None:
    _pool.cache_clear()
    _blas_limit.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent_threads)


@contextmanager
def own_threads(n_jobs: int | None = None) -> Iterator[int]:
    """Let `parallel_map` use `n_jobs` threads, or by default as many as BLAS may. Yields that."""
    if _state.inside:
        yield _state.budget
        return
    allowed = _blas_limit.acquire()
    try:
        _state.inside = True
        _state.budget = allowed if n_jobs is None else effective_n_jobs(n_jobs)
        yield _state.budget
    finally:
        _state.inside, _state.budget = False, 1
        _blas_limit.release()


@contextmanager
def blas_threads(order: int) -> Iterator[None]:
    """Lend BLAS the threads of the enclosing `own_threads`, to factor a matrix of this order."""
    if order < LARGE_FACTOR or _state.budget < 2:
        yield
        return
    try:
        _blas_limit.lend(_state.budget)
        yield
    finally:
        _blas_limit.lend(1)


def checkpoint() -> None:
    """Raise if the work should stop. In the main thread, running any Python code raises Ctrl-C."""
    if _state.cancelled is not None and _state.cancelled.is_set():
        raise CancelledError


def split(length: int, work: float, shortest: int = 1, most: int | None = None) -> list[slice]:
    """Cut range(length), which costs `work` in all, into tasks for `parallel_map`."""
    if work < 2 * TASK_WORK:
        return [slice(0, length)]
    tasks = int(max(min(work / TASK_WORK, MOST_TASKS, length / shortest), work / LONGEST_TASK))
    if tasks < 2:
        return [slice(0, length)]
    tasks = min(tasks + tasks % 2, length, most or length)
    return [slice(*ends) for ends in pairwise(length * i // tasks for i in range(tasks + 1))]


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map over the threads of the enclosing `own_threads`. Nested calls run in their own thread."""
    if len(items) == 1:
        return [function(items[0])]
    budget = _state.budget
    results: list[Any] = [None] * len(items)
    tickets = count()

    def drain() -> None:
        while (index := next(tickets)) < len(items):
            checkpoint()
            results[index] = function(items[index])

    if min(budget, len(items)) < 2:
        drain()
        return results

    cancelled = threading.Event()

    def help_out() -> None:
        _state.inside, _state.cancelled = True, cancelled
        drain()

    helpers = []
    try:
        _state.budget = 1
        for _ in range(min(budget, len(items)) - 1):
            helpers.append(_pool().submit(help_out))
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    except BaseException:
        cancelled.set()
        wait([helper for helper in helpers if not helper.cancel()])
        raise
    finally:
        _state.budget = budget
    return results
