"""Counts concordant pairs in n log n time, with the binary indexed tree of Fenwick (1994)."""

import numpy as np


def count_pairs(
    const Py_ssize_t[::1] rows, const signed char[::1] kinds, const Py_ssize_t[::1] ranks,
    const double[::1] weights,
):
    """Return the weight of the pairs that are in order, with ties at a half, and that of all pairs.

    Each step takes one of the `rows`. A kind of 1 puts it at risk, -1 takes it out again, and 0
    compares its event with those at risk. `ranks` order the rows' risks, from 0.
    """
    cdef double[::1] tree = np.zeros(ranks.shape[0] + 1)
    cdef double at_risk = 0.0, concordant = 0.0, comparable = 0.0, weight
    cdef Py_ssize_t n_at_risk = 0, step, rank
    with nogil:
        for step in range(rows.shape[0]):
            rank = ranks[rows[step]]
            weight = weights[rows[step]]
            if kinds[step]:
                add(tree, rank, kinds[step] * weight)
                at_risk += kinds[step] * weight
                n_at_risk += kinds[step]
            elif n_at_risk:
                concordant += weight * (sum_below(tree, rank) + sum_below(tree, rank + 1)) / 2
                comparable += weight * at_risk
    return concordant, comparable


cdef inline void add(double[::1] tree, Py_ssize_t rank, double weight) noexcept nogil:
    cdef Py_ssize_t place = rank + 1
    while place < tree.shape[0]:
        tree[place] += weight
        place += place & -place


cdef inline double sum_below(const double[::1] tree, Py_ssize_t rank) noexcept nogil:
    cdef double total = 0.0
    while rank:
        total += tree[rank]
        rank -= rank & -rank
    return total
