"""Ridge's exact leave-one-out errors for many alphas: by a shortcut, and refits where it fails.

Errors have the shape (rows, n_targets, n_alphas), and are in the unit of the system's y. They are
made and summed a piece at a time, so the whole array exists only if it is asked for.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastreg._data.datasets import read_dataset
from fastreg._data.source import Source
from fastreg._design.dataset import Dataset
from fastreg._design.moments import MomentSummary, merge
from fastreg._design.squared_errors import SquaredErrors
from fastreg._ridge.forms import RidgeOptions, require_memory_to_factor
from fastreg._ridge.leverage import Leverages
from fastreg._ridge.primal import Primal
from fastreg._ridge.refits import moments_without, refitted_errors, table_of
from fastreg._ridge.shortcuts import shortcut_for
from fastreg._ridge.standardized import ColumnScaling, divided
from fastreg._ridge.system import Consumer, RidgeSystem
from fastreg._types import Flags, Floats, Indices

if TYPE_CHECKING:
    from fastreg._data.dask.chunks import Chunk
    from fastreg._data.dask.source import DaskSource


class LeaveOneOut:
    """Leave-one-out errors of the rows in memory that have weight.

    Columns are standardised once, on all the rows, and not again without each.
    """

    def __init__(
        self, source: Source, alphas: Floats, centred: bool, scaling: ColumnScaling
    ) -> None:
        source, scale = scaling.apply(source)
        assert source.rows is not None
        self.data = source.rows
        self.alphas = alphas
        require_memory_to_factor(
            self.data, "Leave-one-out", "Pass cv=5, which uses conjugate gradients."
        )
        options = RidgeOptions(centred, alphas.min(), solver="cholesky")
        self.system = options.system(source)
        self.system.column_scale = scale
        self._shortcut = shortcut_for(self.system, self.data, alphas, options)
        self._refitted: dict[int, Floats] = {}

    def errors(self, wanted: slice) -> Floats:
        """Return the left-out errors for these of the alphas."""
        out = np.empty((self.system.n_rows, len(self.system.y_mean), wanted.stop - wanted.start))

        def store(at: slice, chosen: Indices, errors: Floats) -> None:
            out[at, :, chosen - wanted.start] = errors

        self._shortcut.visit(store, wanted)
        if len(lost := np.flatnonzero(np.isnan(out).any(axis=(1, 2)))):
            out[lost] = self._without_shortcut(lost)[:, :, wanted]
        return out

    def mean_squares(self, per_target: bool) -> Floats:
        """Return the weighted mean squares by target and alpha.

        Those that are proved not to be the least may be infinite.
        """
        pruned = self._shortcut.pruned_scores(per_target)
        if pruned is not None:
            return pruned
        weights = self.data.sample.weights
        n_targets = len(self.system.y_mean)
        visit = partial(self._shortcut.visit, wanted=slice(0, len(self.alphas)))
        squares, lost, is_lost = _sum_squares(visit, weights, n_targets, len(self.alphas))
        if len(lost):
            errors = self._without_shortcut(lost)
            squares += _lost_squares(errors, weights[lost], is_lost)
        return squares

    def _without_shortcut(self, positions: Indices) -> Floats:
        new = [at for at in positions.tolist() if at not in self._refitted]
        if new:
            errors = self._shortcut.refit(np.array(new, np.intp))
            self._refitted.update(zip(new, errors, strict=True))
        return np.array([self._refitted[at] for at in positions.tolist()])


def leave_one_out_in_chunks(
    source: "DaskSource", alphas: Floats, centred: bool, scaling: ColumnScaling
) -> tuple[RidgeSystem, SquaredErrors, float]:
    """Return the system of all rows, their errors, and the mean weight of a row, in two passes."""
    system = RidgeOptions(centred, alphas.min(), scaling=scaling).system(source)
    assert isinstance(system, Primal)
    leverages = Leverages(system, alphas)
    n_rows, squares, rest, table, is_lost = source.reduce(_shortcut_on_chunk, _merge, leverages)
    errors = refitted_errors(system, rest, table, alphas)
    squares = squares + _lost_squares(errors, table[:, -1] / system.weight, is_lost)
    variances = system.moments.covariance.diagonal()[source.schema.n_features :]
    return (
        system,
        SquaredErrors(squares, variances, system.n_rows, system.y_unit),
        system.weight / n_rows,
    )


def predictions(data: Dataset, rows: Indices, system: RidgeSystem, alphas: Floats) -> Floats:
    """Return what the fit to all the data predicts for these rows, by row, target and alpha."""

    def predict(coefs: Floats) -> list[Floats]:
        shift = system.x_mean / data.x_unit
        depth = coefs[0].size
        return data.storage.map_rows(rows, shift, lambda _, X: np.tensordot(X, coefs, 1), depth)

    out = np.empty((len(rows), len(system.y_mean), len(alphas)))
    for chosen, coefs in system.path(alphas / system.weight):
        out[:, :, chosen] = np.concatenate(predict((coefs * data.x_unit).T))
    return out + system.y_mean[:, None]


# These are some alphas, their sums, and the row and the alpha of each error that the sums lack.
_Sums = tuple[Indices, Floats, Indices, Indices]


def _sum_squares(
    visit: Callable[[Consumer[_Sums]], list[_Sums]], weights: Floats, n_targets: int, n_alphas: int
) -> tuple[Floats, Indices, Flags]:
    """Return the weighted sums of squares by target and alpha, and what they lack.

    That is the rows on which the shortcut failed, and for each the alphas at which it did.
    """

    def add(at: slice, chosen: Indices, errors: Floats) -> _Sums:
        by_row = np.square(errors, out=errors).reshape(len(errors), -1)
        sums = (weights[at] @ by_row).reshape(errors.shape[1:])
        if not np.isnan(sums).any():
            return chosen, sums, chosen[:0], chosen[:0]
        rows, alphas = np.nonzero(np.isnan(errors).any(axis=1))
        errors[rows, :, alphas] = 0.0
        return chosen, np.tensordot(weights[at], errors, 1), rows + at.start, chosen[alphas]

    pieces = visit(add)
    squares = np.zeros((n_targets, n_alphas))
    for chosen, sums, _, _ in pieces:
        squares[:, chosen] += sums
    if not any(len(rows) for _, _, rows, _ in pieces):
        return squares, np.empty(0, np.intp), np.empty((0, n_alphas), bool)
    lost, places = np.unique(np.concatenate([piece[2] for piece in pieces]), return_inverse=True)
    is_lost = np.zeros((len(lost), n_alphas), bool)
    is_lost[places, np.concatenate([piece[3] for piece in pieces])] = True
    return squares, lost, is_lost


def _lost_squares(errors: Floats, weights: Floats, is_lost: Flags) -> Floats:
    """Return what these refitted rows add to the sums, at the alphas where the shortcut failed."""
    return np.einsum("ik,ijk->jk", np.where(is_lost, weights[:, None], 0.0), errors**2)


class _ShortcutResult(NamedTuple):
    """What the shortcut made of some rows."""

    n_rows: int
    squares: Floats | float  # What the errors that it could give add to the weighted mean.
    rest: list[MomentSummary]  # The moments of the rows that it served for every alpha, if any.
    table: Floats  # The values of the other rows.
    is_lost: Flags  # Whether the shortcut failed, for each of those rows and each alpha.


def _shortcut_on_chunk(chunk: "Chunk", shortcut: Leverages) -> _ShortcutResult:
    n_alphas = shortcut.n_alphas
    if not len(chunk.y) or (chunk.weights is not None and not np.any(chunk.weights)):
        table = np.empty((0, len(shortcut.origin) + 1))
        return _ShortcutResult(len(chunk.y), 0.0, [], table, np.empty((0, n_alphas), bool))
    data = read_dataset(*chunk)
    data = data if shortcut.column_scale is None else divided(data, shortcut.column_scale)
    shares = data.sample.weights * (data.sample.total_weight / shortcut.weight)
    visit = partial(shortcut.visit, data, wanted=slice(0, n_alphas))
    squares, lost, is_lost = _sum_squares(visit, shares, data.schema.n_targets, n_alphas)
    rows = data.sample.rows[lost]
    return _ShortcutResult(
        len(chunk.y), squares, moments_without(data, rows), table_of(data, rows), is_lost
    )


def _merge(parts: Sequence[_ShortcutResult]) -> _ShortcutResult:
    n_rows, squares, rests, tables, is_lost = zip(*parts, strict=True)
    rest = [moments for part in rests for moments in part]
    if rest:
        rest = [merge(rest)]
    return _ShortcutResult(sum(n_rows), sum(squares), rest, np.vstack(tables), np.vstack(is_lost))
