"""The largest KKT ratio that each column can have, given products with bounded errors."""

from cython cimport floating
from libc.math cimport INFINITY, fabs, sqrt

from fastreg._cd cimport Term
from fastreg._penalty.block cimport dual_ratio

import numpy as np

cdef double HUGE = 1e300  # This stands in for infinity, which would turn a zero into NaN.


def bound_ratios(
    const floating[:, :, :, ::1] values, const double[:, :, :] errors,
    const double[:, :, :] row_scales, const double[::1] column_scales,
    const Py_ssize_t[::1] firsts, const double[:] up, const double[:] down, bint is_classwise,
):
    """Return each column's largest KKT ratio, and the number of solutions that it leaves in doubt.

    That number counts from the first solution at which the column may violate the KKT conditions to
    the last solution. It is 0 if the column can violate them at none.

    The first two axes of `values` count solutions and tasks, and the rest are as in `Products`.
    `row_scales` have been divided by each solution's alpha. `up` and `down` are one over what a
    positive and a negative gradient must exceed. Tasks count by the norm of their gradients, or by
    the largest if `is_classwise`.
    """
    cdef Py_ssize_t width = values.shape[3], count = values.shape[0], start = 0, size, a, b, k
    cdef double[::1] largest = np.zeros(up.shape[0])
    cdef Py_ssize_t[::1] n_unresolved = np.zeros(up.shape[0], np.intp)
    cdef double[:, ::1] scratch = np.empty((3, width))
    cdef double* ups = &scratch[0, 0]
    cdef double* downs = &scratch[1, 0]
    cdef double* ratios = &scratch[2, 0]
    cdef double* best
    cdef const floating* row
    cdef double error, scale, ratio
    cdef bint is_joint = values.shape[1] > 1 and not is_classwise
    cdef Py_ssize_t task
    with nogil:
        for a in range(firsts.shape[0]):
            size = width - firsts[a]
            if size <= 0:
                continue
            best = &largest[start]
            for b in range(size):
                ups[b] = min(min(up[start + b], HUGE) * column_scales[firsts[a] + b], HUGE)
                downs[b] = min(min(down[start + b], HUGE) * column_scales[firsts[a] + b], HUGE)
            for k in range(count):
                for b in range(size):
                    ratios[b] = 0.0
                for task in range(values.shape[1]):
                    row = &values[k, task, a, firsts[a]]
                    error = errors[k, task, a]
                    scale = row_scales[k, task, a]
                    if is_joint:
                        for b in range(size):
                            ratios[b] += (scale * (error + fabs(row[b]))) ** 2
                    else:
                        for b in range(size):
                            ratio = max((error + row[b]) * ups[b], (error - row[b]) * downs[b])
                            ratios[b] = max(ratios[b], scale * ratio)
                if is_joint:
                    for b in range(size):
                        ratios[b] = sqrt(ratios[b]) * ups[b]
                for b in range(size):
                    if ratios[b] > 1.0 and not n_unresolved[start + b]:
                        n_unresolved[start + b] = count - k
                for b in range(size):
                    best[b] = ratios[b] if ratios[b] > best[b] else best[b]
            start += size
    return largest.base, n_unresolved.base


def group_ratios(
    const double[:, ::1] ratios, const Py_ssize_t[::1] starts, const double[::1] shares
):
    """Return the KKT ratio of each group, from those that its columns would have alone.

    There is a row for each gradient. Group g has the columns from `starts[g]` to `starts[g + 1]`,
    and `shares[g]` of its penalty is on its norm.
    """
    cdef Py_ssize_t width = np.diff(starts).max(initial=1), k, g
    cdef double[:, ::1] out = np.empty((ratios.shape[0], shares.shape[0]))
    cdef double[:, ::1] terms = np.tile([1.0, 0.0, -INFINITY, INFINITY], (width, 1))
    cdef double[::1] scratch = np.empty(width)
    with nogil:
        for k in range(out.shape[0]):
            for g in range(out.shape[1]):
                out[k, g] = dual_ratio(
                    starts[g + 1] - starts[g], &ratios[k, starts[g]], <Term*> &terms[0, 0],
                    shares[g], 0.0, &scratch[0],
                )
    return out.base
