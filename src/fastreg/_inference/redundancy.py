"""Columns of wide data that say nothing new: the reference levels of categories, and copies.

Each function moves their coefficients, in place, to the columns that stay.
"""

import numpy as np

from fastreg._inference.nodewise import UnitColumns
from fastreg._inference.problem import FittedProblem
from fastreg._types import Floats, Indices

N_PROBES = 3  # Distinct columns all but never agree along this many random directions.
SAME = 1e-10  # Columns of norm one are copies if their products with each probe are this close.


def fold_references(coef: Floats, problem: FittedProblem) -> Indices:
    """Measure each category's levels against its reference, and return the references.

    With no intercept, the first category keeps all its levels, and stands in for one.
    """
    categories = [each for each in problem.categories if not problem.is_excluded[each].any()]
    stand_in: Indices = np.empty(0, np.intp)
    if categories and not problem.model.fit_intercept:
        stand_in = categories.pop(0)
    for levels in categories:
        coef[stand_in] += coef[levels[0]]
        coef[levels] -= coef[levels[0]]
    return np.array([levels[0] for levels in categories], np.intp)


def fold_copies(coef: Floats, columns: UnitColumns, spreads: Floats) -> Indices:
    """Add each copy's coefficient to that of the first like it, and return the copies.

    A copy may have other units and the other sign. Products with random probes find them.
    """
    probes = np.random.default_rng(0).normal(size=(N_PROBES, columns.n_rows))
    used = np.flatnonzero(columns.is_used)
    if not len(used):
        return used
    marks = columns.correlate(probes)[:, used]
    signs = np.where(marks[0] < 0, -1.0, 1.0)
    marks *= signs
    order = marks[0].argsort()
    is_new = np.append(True, np.abs(np.diff(marks[:, order])).max(axis=0) > SAME)
    firsts = np.empty(len(used), np.intp)
    firsts[order] = np.minimum.reduceat(order, np.flatnonzero(is_new))[is_new.cumsum() - 1]
    copies = np.flatnonzero(firsts != np.arange(len(used)))
    sizes = signs * spreads[used]
    shares = coef[used[copies]] * sizes[copies] / sizes[firsts[copies]]
    np.add.at(coef, used[firsts[copies]], shares)
    coef[used[copies]] = 0.0
    return used[copies]
