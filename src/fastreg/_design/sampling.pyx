"""Systematic sampling: rows drawn at even steps of their total weight."""

from libc.math cimport floor

import numpy as np

cdef enum:
    RUN = 8  # This many rows are summed at once, and passed over together if none is drawn.


def systematic_sample(const double[::1] shares, double total, Py_ssize_t count):
    """Draw about `count` times. Return the positions of the rows, and how often each was drawn."""
    cdef Py_ssize_t n_rows = shares.shape[0], n_taken = 0, start = 0, stop, i
    cdef Py_ssize_t room = 2 * count + 2 * RUN
    cdef Py_ssize_t[::1] positions = np.empty(room, np.intp)
    cdef Py_ssize_t[::1] repeats = np.empty(room, np.intp)
    cdef double step = total / count, passed = step / 2, in_run, n_draws
    with nogil:
        while start < n_rows and n_taken + RUN <= room:
            stop = min(start + RUN, n_rows)
            in_run = 0.0
            for i in range(start, stop):
                in_run += shares[i]
            if passed + in_run < step:
                passed += in_run
                start = stop
                continue
            for i in range(start, stop):
                passed += shares[i]
                if passed >= step:
                    n_draws = floor(passed / step)
                    passed -= n_draws * step
                    positions[n_taken] = i
                    repeats[n_taken] = <Py_ssize_t> n_draws
                    n_taken += 1
            start = stop
    return positions.base[:n_taken], repeats.base[:n_taken]
