"""What code without the GIL needs from Python: Ctrl-C, threads and aligned memory."""

from cpython.exc cimport PyErr_CheckSignals

from fastreg._native.team cimport share

import numpy as np

from fastreg._native import cost, threads

PRODUCT_WORK, ENTRY_WORK, CALL_WORK = cost.PRODUCT_WORK, cost.ENTRY_WORK, cost.CALL_WORK
CHECK_INTERVAL, CACHE_VALUES, MEMORY_WORK = cost.CHECK_INTERVAL, cost.CACHE_VALUES, cost.MEMORY_WORK
cdef double SHARE_WORK = cost.SHARE_WORK
# The most work between checks for Ctrl-C: a quarter of a second.
cdef double LONGEST_RUN = 8 * cost.LONGEST_TASK


cdef int check_interrupt() except -1 nogil:
    with gil:
        PyErr_CheckSignals()
        threads.checkpoint()
    return 0


cdef int run_split(
    Task task, void* context, Py_ssize_t length, Py_ssize_t grain, double work
) except -1 nogil:
    """Run `task` over range(length) on the spare threads, cut at multiples of `grain`."""
    if work < 2 * SHARE_WORK:
        task(context, 0, length)
        return 0
    cdef Py_ssize_t start = 0
    cdef Py_ssize_t step = grain * (1 + <Py_ssize_t> (LONGEST_RUN / work * length / grain))
    while start < length:
        if start:
            check_interrupt()
        share(task, context, start, min(start + step, length), grain, min(work, LONGEST_RUN))
        start += step
    return 0


cdef object aligned_rows(Py_ssize_t n_rows, Py_ssize_t length):
    """Return an empty matrix whose rows start on cache lines, and so may be longer than asked."""
    # An odd number of cache lines per row spreads a column over all the cache's sets.
    cdef Py_ssize_t stride = 8 * ((length + 7) // 8 | 1)
    cdef double[::1] memory = np.empty(n_rows * stride + 8)
    cdef Py_ssize_t skipped = (-<size_t> &memory[0] % 64) // 8
    return memory.base[skipped:skipped + n_rows * stride].reshape(n_rows, stride)
