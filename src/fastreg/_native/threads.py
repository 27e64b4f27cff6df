"""Python threads around calls that release the GIL.

Work is cut into tasks by its size alone, so neither the order of sums nor the number of buffers
depends on the machine or on the number of threads.
BLAS is held to one thread meanwhile: its idle workers spin, and would fight ours. Only a large
factorisation, which we cannot cut into tasks, gets them back.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count, pairwise
from math import floor, log2
from typing import TypeVar

from joblib import cpu_count, effective_n_jobs

import fastreg._native.team as teams
from fastreg._native import blas_limit
from fastreg._native.cost import LONGEST_TASK, TASK_WORK

Item = TypeVar("Item")
Result = TypeVar("Result")

FEW_TASKS = 4  # Work is cut into this many tasks as soon as each repays a thread.
# This gives 16 cores two tasks each. There are more only if they would be too long.
MOST_TASKS = 32
BUFFER_COST = 4  # a task with a buffer of its own counts as this many plain ones
LARGE_FACTOR = 1000  # the order from which LAPACK gains more from threads than their spinning costs


class _ThreadState(threading.local):
    cancelled: tuple[threading.Event, ...] = ()  # one for each enclosing `parallel_map`


_state = _ThreadState()


def _default_budget() -> int:
    """Guess the threads of a BLAS that threadpoolctl cannot ask. joblib's workers set this
    variable.
    """
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() and int(outermost) else int(cpu_count())


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="fastreg")


def _forget_parent_threads() -> None:
    _pool.cache_clear()
    vars(_state).clear()
    teams.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent_threads)


@contextmanager
def own_threads(n_jobs: int | None = None) -> Iterator[teams.Team]:
    """Let this fit use `n_jobs` threads, or by default as many as BLAS may."""
    team = teams.current()
    if team:
        yield team
        return
    try:
        allowed = blas_limit.acquire()
        size = (allowed or _default_budget()) if n_jobs is None else effective_n_jobs(n_jobs)
        team = teams.Team(size)
        teams.join(team)
        yield team
    finally:
        teams.join(None)
        blas_limit.release()


@contextmanager
def blas_threads(order: int) -> Iterator[int]:
    """Lend BLAS the fit's spare threads, to factor a matrix of this order. Yield all it has."""
    team = teams.current()
    if order < LARGE_FACTOR or not team or not (n_spare := team.borrow(team.size)):
        yield 1
        return
    try:
        blas_limit.lend(1 + n_spare)
        yield 1 + n_spare
    finally:
        blas_limit.lend(1)
        team.give_back(n_spare)


@contextmanager
def this_thread_only() -> Iterator[None]:
    """Keep the fit's spare threads idle, during work that holds the GIL most of the time."""
    team = teams.current()
    n_spare = team.borrow(team.size) if team else 0
    try:
        yield
    finally:
        if n_spare:
            team.give_back(n_spare)


def checkpoint() -> None:
    """Raise if the work should stop. In the main thread, running any Python code raises Ctrl-C."""
    for cancelled in _state.cancelled:
        if cancelled.is_set():
            raise CancelledError


def blocks(part: slice, step: int) -> Iterator[slice]:
    """Cut a task into steps, between which it can be stopped."""
    for start in range(part.start, part.stop, step):
        checkpoint()
        yield slice(start, min(start + step, part.stop))


def split(length: int, work: float, shortest: int = 1, most: int | None = None) -> list[slice]:
    """Cut range(length), which costs `work` in all, into tasks for `parallel_map`.

    A caller that keeps a buffer for each task gives the `most` that it can afford.
    """
    if work < 2 * TASK_WORK:
        return [slice(0, length)]
    # Overhead grows with the number of tasks and idle time with their length, so the best number
    # grows as a square root. A power of two is shared evenly by the usual numbers of cores.
    balanced = 2 ** floor(log2(work / (TASK_WORK * (BUFFER_COST if most else 1))) / 2)
    wanted = min(max(balanced, FEW_TASKS), MOST_TASKS)
    tasks = int(max(min(work / TASK_WORK, wanted, length / shortest), work / LONGEST_TASK))
    if tasks < 2:
        return [slice(0, length)]
    tasks = min(tasks + tasks % 2, length, most or length)
    return [slice(*ends) for ends in pairwise(length * i // tasks for i in range(tasks + 1))]


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map over this thread and those of the enclosing `own_threads` that are spare."""
    team = teams.current()
    if len(items) == 1:
        return [function(items[0])]
    results: dict[int, Result] = {}
    tickets = count()

    def drain() -> None:
        while (index := next(tickets)) < len(items):
            checkpoint()
            results[index] = function(items[index])

    n_helpers = team and team.borrow(len(items) - 1)
    if n_helpers:
        _with_helpers(team, n_helpers, drain)
    else:
        drain()
    return [results[index] for index in range(len(items))]


def take_turns(jobs: Sequence[Iterator[bool]]) -> None:
    """Run generators that yield True at each pause. The last few take turns, so no thread idles."""
    waiting = deque(jobs)
    lock = threading.Lock()
    n_threads = team.size if (team := teams.current()) else 1

    def work(_: int) -> None:
        job: Iterator[bool] | None = None
        while True:
            with lock:
                if job and 0 < len(waiting) < n_threads:
                    waiting.append(job)
                    job = None
                job = job or (waiting.popleft() if waiting else None)
                if not job:
                    return
            checkpoint()
            job = job if next(job, False) else None

    parallel_map(work, range(min(n_threads, len(jobs))))


def _with_helpers(team: teams.Team, n_helpers: int, work: Callable[[], None]) -> None:
    """Run `work` here and on borrowed threads. Each goes back to the team as soon as it is done."""
    cancelled = (*_state.cancelled, threading.Event())

    def help_out(helper: Future[None]) -> None:
        if not helper.set_running_or_notify_cancel():
            return
        try:
            teams.join(team)
            _state.cancelled = cancelled
            blas_limit.limit_worker()
            work()
        except BaseException as error:
            helper.set_exception(error)
        else:
            helper.set_result(None)
        finally:
            teams.join(None)

    # Our own futures, because a `submit` that raises may have queued its work all the same.
    helpers: list[Future[None]] = [Future() for _ in range(n_helpers)]
    try:
        for helper in helpers:
            helper.add_done_callback(lambda _: team.give_back(1))
        # Once the main thread has ended, or no thread can start, this one does the rest.
        with suppress(RuntimeError):
            for helper in helpers:
                _pool().submit(help_out, helper)
        work()
        team.give_back(1)  # This thread only waits from here on.
        try:
            for helper in [helper for helper in helpers if not helper.cancel()]:
                helper.result()
        finally:
            team.give_back(-1)
    except BaseException:
        cancelled[-1].set()
        wait([helper for helper in helpers if not helper.cancel()])
        raise
    finally:
        work = _do_nothing  # a cancelled helper stays in the pool's queue, and would keep X alive


def _do_nothing() -> None:
    pass
