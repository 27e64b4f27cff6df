"""A sample of rows that stands for the curvature of all of them (Xu et al., 2016)."""

from libc.math cimport floor

import numpy as np

cdef enum:
    RUN = 8  # This many rows are summed at once, and passed over together if none is drawn.


def sample_by_curvature(const double[::1] curvatures, double total, Py_ssize_t count):
    """Return about `count` rows at even steps of the total curvature, with what each stands for.

    If that is most of the rows, all are taken, and their positions are None.
    """
    cdef Py_ssize_t n_rows = curvatures.shape[0], n_taken = 0, start = 0, stop, i
    if 2 * count >= n_rows:
        return None, curvatures.base
    cdef Py_ssize_t room = 2 * count + 2 * RUN
    cdef Py_ssize_t[::1] positions = np.empty(room, np.intp)
    cdef double[::1] weights = np.empty(room)
    cdef double step = total / count, passed = step / 2, in_run, n_draws
    with nogil:
        while start < n_rows and n_taken + RUN <= room:
            stop = min(start + RUN, n_rows)
            in_run = 0.0
            for i in range(start, stop):
                in_run += curvatures[i]
            if passed + in_run < step:
                passed += in_run
                start = stop
                continue
            for i in range(start, stop):
                passed += curvatures[i]
                if passed >= step:
                    n_draws = floor(passed / step)
                    passed -= n_draws * step
                    positions[n_taken] = i
                    weights[n_taken] = n_draws * step
                    n_taken += 1
            start = stop
    return positions.base[:n_taken], weights.base[:n_taken]
