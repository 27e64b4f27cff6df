"""Holds BLAS to one thread during a fit, and leaves it as it was found.

A library's limit belongs either to the process (OpenBLAS on its own threads) or to the calling
thread (OpenBLAS on OpenMP, and MKL under a recent threadpoolctl). The first kind is restored by the
last fit to end. The second is set and restored by each thread for itself.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product

import threadpoolctl
from threadpoolctl import LibController, ThreadpoolController

# Wheels rename OpenBLAS's functions, so that several builds can be loaded at once.
OPENBLAS_SETTERS = [
    f"{prefix}openblas_set_num_threads{suffix}"
    for prefix, suffix in product(("", "scipy_"), ("", "64_", "_64"))
]


if os.name == "nt":

    class UnprefixedOpenBLAS(threadpoolctl.OpenBLASController):
        """The OpenBLAS of NumPy 2.6, whose file name threadpoolctl 3.8 does not know."""

        filename_prefixes = ("scipy_openblas",)

    threadpoolctl.register(UnprefixedOpenBLAS)


@dataclass(eq=False)
class Library:
    get_threads: Callable[[], int]
    set_threads: Callable[[int], object]
    per_thread: bool


class _Override:
    """Our changes to the libraries of one kind. A limit that someone else sets meanwhile stays."""

    def __init__(self, per_thread: bool) -> None:
        self.per_thread = per_thread
        self.changes: dict[Library, tuple[int, int]] = {}  # the user's limit, and ours

    def apply(self, threads: int) -> list[int]:
        """Return the user's limits."""
        allowed = []
        for library in _libraries():
            if library.per_thread == self.per_thread:
                current = library.get_threads()
                theirs, ours = self.changes.get(library, (current, current))
                allowed.append(theirs if current == ours else current)
                self.changes[library] = allowed[-1], threads
                if current != threads:
                    library.set_threads(threads)
        return allowed

    def undo(self) -> None:
        for library, (theirs, ours) in self.changes.items():
            if theirs != ours and library.get_threads() == ours:
                library.set_threads(theirs)
        self.changes.clear()


class _ThreadOverride(_Override, threading.local):
    pass


_lock = threading.Lock()
_holders: set[int] = set()
_in_process = _Override(per_thread=False)
_in_thread = _ThreadOverride(per_thread=True)


def acquire() -> int | None:
    """Return the number of threads that the user allows BLAS, if it can be asked."""
    with _lock:
        _holders.add(threading.get_ident())
        return min(_in_process.apply(1) + _in_thread.apply(1), default=None)


def lend(threads: int) -> None:
    """Change the limit, except where another fit relies on it."""
    with _lock:
        _in_thread.apply(threads)
        if _holders == {threading.get_ident()}:
            _in_process.apply(threads)


def release() -> None:
    """Restore the limit. This is safe after an `acquire` that Ctrl-C cut short, or a fork undid."""
    with _lock:
        _holders.discard(threading.get_ident())
        _in_thread.undo()
        if not _holders:
            _in_process.undo()


def limit_worker() -> None:
    """Limit BLAS in a thread of our own, which does not inherit the limit of the fit that it
    serves.
    """
    _in_thread.apply(1)


@cache
def _libraries() -> list[Library]:
    controllers = ThreadpoolController().select(user_api="blas").lib_controllers
    return [_library(each) for each in controllers if each.get_num_threads() is not None]


def _library(controller: LibController) -> Library:
    get_threads = controller.get_num_threads
    set_threads = controller.set_num_threads
    if controller.internal_api == "openblas":
        binary = ctypes.CDLL(controller.filepath)
        if controller.threading_layer != "openmp":
            # Recent threadpoolctl makes the first thread that sets this limit its owner, and
            # ignores the others. We must neither become the owner nor be ignored.
            setters = (getattr(binary, name) for name in OPENBLAS_SETTERS if hasattr(binary, name))
            return Library(get_threads, next(setters, set_threads), per_thread=False)
        if hasattr(binary, "omp_set_num_threads"):
            # Older threadpoolctl reads a number that this build overwrites with OpenMP's.
            get_threads = binary.omp_get_max_threads
            set_threads = binary.omp_set_num_threads
    return Library(get_threads, set_threads, _is_per_thread(get_threads, set_threads))


def _is_per_thread(get_threads: Callable[[], int], set_threads: Callable[[int], object]) -> bool:
    """Find by trial whether a limit is per thread. That depends on the library and on its build."""

    def in_new_thread() -> int:
        seen: list[int] = []
        thread = threading.Thread(target=lambda: seen.append(get_threads()))
        thread.start()
        thread.join()
        return seen[0]

    original = get_threads()
    try:
        default = in_new_thread()
        set_threads(2 if default == 1 else 1)
        return get_threads() != default and in_new_thread() == default
    except RuntimeError:  # no thread can be started
        return False
    finally:
        set_threads(original)


def _forget_parent_fits() -> None:
    global _lock
    _lock = threading.Lock()
    _holders.clear()
    release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent_fits)
