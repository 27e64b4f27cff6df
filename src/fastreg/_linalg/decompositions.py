"""LAPACK's long calls, which cannot be cut into tasks, made so that Ctrl-C need not wait for them.

A long call runs in a thread of its own, on arrays that nothing else writes to. If the fit is
interrupted, the call is left to finish there and its result is dropped.
"""

import atexit
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

import numpy as np

from fastreg._linalg import blas
from fastreg._native import blas_limit, cost
from fastreg._native.threads import LARGE_FACTOR, blas_threads, checkpoint, own_threads
from fastreg._types import Floats, Indices

POLL_SECONDS = 0.05  # Ctrl-C is checked for at this interval, which is too short to notice.
THREAD_NAME = "fastreg-lapack"

Result = TypeVar("Result")


def eigh(matrix: Floats) -> tuple[Floats, Floats]:
    return _decompose(lambda: np.linalg.eigh(matrix), matrix)


def eigenvalues(matrix: Floats) -> Floats:
    return _decompose(lambda: np.linalg.eigvalsh(matrix), matrix)


def svd(matrix: Floats, full_matrices: bool = True) -> tuple[Floats, Floats, Floats]:
    return _decompose(lambda: np.linalg.svd(matrix, full_matrices), matrix)


def singular_values(matrix: Floats) -> Floats:
    return _decompose(lambda: np.linalg.svd(matrix, compute_uv=False), matrix)


def qr(matrix: Floats) -> tuple[Floats, Floats]:
    return _decompose(lambda: np.linalg.qr(matrix), matrix)


def qr_triangle(matrix: Floats) -> Floats:
    return abandonable(lambda: np.asarray(np.linalg.qr(matrix, mode="r")), _work(matrix))


def pivoted_cholesky(matrix: Floats, least_pivot: float) -> tuple[Indices, int]:
    """Return the order of the pivots and their number. The factor overwrites the first rows."""
    return abandonable(lambda: blas.pivoted_cholesky(matrix, least_pivot), _work(matrix) / 6)


def abandonable(call: Callable[[], Result], work: float, n_threads: int = 1) -> Result:
    """Return the result of a call that releases the GIL, and takes this many multiply-adds."""
    if work < cost.LONGEST_CALL:
        return call()
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            blas_limit.lend(n_threads)  # Where each thread has a limit, this one has none yet.
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    try:
        threading.Thread(target=run, name=THREAD_NAME, daemon=True).start()
    except RuntimeError:  # No thread can be started.
        return call()
    while not wait([outcome], POLL_SECONDS).done:
        checkpoint()
    return outcome.result()


def _work(matrix: Floats) -> float:
    return matrix.size * min(matrix.shape)


def _decompose(call: Callable[[], Result], matrix: Floats) -> Result:
    order = min(matrix.shape)
    if order < LARGE_FACTOR:
        return abandonable(call, _work(matrix))
    with own_threads(), blas_threads(order) as n_threads:
        return abandonable(call, _work(matrix), n_threads)


@atexit.register
def _finish_abandoned_calls() -> None:
    """Wait for the calls, since BLAS frees its buffers at any exit but a death by Ctrl-C."""
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and not hasattr(sys, "ps1"):
        return
    for thread in threading.enumerate():
        if thread.name == THREAD_NAME:
            thread.join()
