"""Leave-one-out errors by refitting, for the few rows that no shortcut can judge.

A table holds such rows as [X, y, weight], in the user's units. Leverages sum to the rank, so it is
short.
"""

from dataclasses import replace

import numpy as np

from fastreg._data.folds import summarised
from fastreg._data.memory import RowSource
from fastreg._data.summaries import summarise
from fastreg._design.dataset import Dataset
from fastreg._design.moments import MomentSummary, merge
from fastreg._ridge.primal import Primal
from fastreg._ridge.system import RidgeSystem
from fastreg._types import Floats, Indices


def table_of(data: Dataset, rows: Indices) -> Floats:
    X = data.storage.gather(rows, np.arange(len(data.x_unit), dtype=np.intp)).T * data.x_unit
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    return np.column_stack([X, data.targets[rows] * data.y_unit, weights])


def moments_without(data: Dataset, rows: Indices) -> list[MomentSummary]:
    """Return the moments of the other rows, if there are any."""
    counts = np.ones(len(data.targets), int)
    counts[rows] = 0
    return [RowSource(data.subset(counts)).moments(True)] if counts[data.sample.rows].any() else []


def refitted_errors(
    system: Primal, rest: list[MomentSummary], table: Floats, alphas: Floats
) -> Floats:
    """Return the errors of each row of the table, from a fit to its other rows and the rest."""
    p = len(system.x_mean)
    errors = np.repeat(table[:, p:-1, None], len(alphas), axis=2)
    for index, row in enumerate(table):
        others = np.delete(table, index, axis=0)
        moments = merge([*rest, summarise(others[:, :p], others[:, p:-1], others[:, -1])])
        if moments.weight:
            moments = replace(moments, is_flat=system.moments.is_flat)
            refit = Primal(summarised(moments), system.centred, least_alpha=alphas.min())
            errors[index] = errors_of(row, refit, alphas)
    return errors / system.y_unit


def errors_of(row: Floats, refit: RidgeSystem, alphas: Floats) -> Floats:
    """Return the errors of one row of a table, in the user's units."""
    p = len(refit.x_mean)
    fitted = np.empty((len(refit.y_mean), len(alphas)))
    for chosen, coefs in refit.path(alphas / refit.weight):
        fitted[:, chosen] = (coefs @ (row[:p] - refit.x_mean)).T
    return (row[p:-1] - refit.y_mean * refit.y_unit)[:, None] - fitted * refit.y_unit
