"""Ridge's exact leave-one-out errors for many alphas: by a shortcut, and refits where it fails.

Errors have the shape (rows, n_targets, n_alphas), and are in the unit of the system's y. They are
made and summed a piece at a time, so the whole array exists only if it is asked for.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastreg._data.memory import RowSource, read_dataset
from fastreg._data.source import Source
from fastreg._design.dataset import Dataset
from fastreg._design.moments import MomentSummary, merge
from fastreg._design.squared_errors import SquaredErrors
from fastreg._ridge.dual import Dual
from fastreg._ridge.forms import RidgeOptions, require_memory_to_factor
from fastreg._ridge.leverage import Leverages
from fastreg._ridge.primal import Primal
from fastreg._ridge.refits import errors_of, moments_without, refitted_errors, table_of
from fastreg._ridge.standardized import ColumnScaling, divided
from fastreg._ridge.system import Consumer, Result, RidgeSystem
from fastreg._types import Flags, Floats, Indices

if TYPE_CHECKING:
    from fastreg._data.dask.chunks import Chunk
    from fastreg._data.dask.source import DaskSource


class LeaveOneOut:
    """Leave-one-out errors of the rows in memory that have weight.

    Columns are standardised only once.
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
        self._options = RidgeOptions(centred, alphas.min(), solver="cholesky")
        self.system = system = self._options.system(source)
        system.column_scale = scale
        self._refitted: dict[int, Floats] = {}
        if isinstance(system, Primal):
            self._leverages = Leverages(system, alphas)
        elif isinstance(system, Dual) and system.n_rows > 1:
            self._spectra = list(system.spectra(alphas / system.weight))

    def errors(self, wanted: slice) -> Floats:
        """Return the left-out errors for these of the alphas."""
        out = np.empty((self.system.n_rows, len(self.system.y_mean), wanted.stop - wanted.start))

        def store(at: slice, chosen: Indices, errors: Floats) -> None:
            out[at, :, chosen - wanted.start] = errors

        self._visit(store, wanted)
        if len(lost := np.flatnonzero(np.isnan(out).any(axis=(1, 2)))):
            out[lost] = self._without_shortcut(lost)[:, :, wanted]
        return out

    def mean_squares(self, per_target: bool) -> Floats:
        """Return the weighted mean squares by target and alpha.

        Only the best alpha's is surely finite.
        """
        weights = self.data.sample.weights
        system = self.system
        if isinstance(system, Dual) and (pruned := system.pruned_scores(per_target)) is not None:
            return pruned
        visit = partial(self._visit, wanted=slice(0, len(self.alphas)))
        squares, lost, is_lost = _sum_squares(visit, weights, len(system.y_mean), len(self.alphas))
        if len(lost):
            errors = self._without_shortcut(lost)
            squares += np.einsum("ik,ijk->jk", weights[lost, None] * is_lost, errors**2)
        return squares

    def _visit(self, consume: Consumer[Result], wanted: slice) -> list[Result]:
        if self.system.n_rows == 1:  # nothing is left to learn from
            y = self.data.targets[self.data.sample.rows]
            chosen = np.arange(len(self.alphas))[wanted]
            return [consume(slice(0, 1), chosen, np.repeat(y[:, :, None], len(chosen), axis=2))]
        if not isinstance(self.system, Dual):
            return self._leverages.visit(self.data, consume, wanted)
        penalties = self.alphas / self.system.weight
        everyone = slice(0, self.system.n_rows)
        return [
            consume(everyone, chosen, errors)
            for band in self._spectra
            for chosen, errors in self.system.left_out_errors(band.within(wanted), penalties)
        ]

    def _without_shortcut(self, positions: Indices) -> Floats:
        new = [at for at in positions.tolist() if at not in self._refitted]
        if new:
            self._refitted.update(zip(new, self._refit(np.array(new)), strict=True))
        return np.array([self._refitted[at] for at in positions.tolist()])

    def _refit(self, positions: Indices) -> Floats:
        data = self.data
        system = self.system
        rows = self.data.sample.rows[positions]
        if not isinstance(system, Primal):
            others = (data.subset(np.arange(len(data.targets)) != row) for row in rows)
            refits = (self._options.system(RowSource(each)) for each in others)
            pairs = zip(table_of(data, rows), refits, strict=True)
            return np.array([errors_of(*pair, self.alphas) for pair in pairs]) / system.y_unit
        errors = self._leverages.of_singletons(data, positions)
        is_left = np.isnan(errors).any(axis=(1, 2))
        if is_left.any():
            rest = moments_without(data, rows[is_left])
            table = table_of(data, rows[is_left])
            errors[is_left] = refitted_errors(system, rest, table, self.alphas)
        return errors


def leave_one_out_in_chunks(
    source: "DaskSource", alphas: Floats, centred: bool, scaling: ColumnScaling
) -> tuple[RidgeSystem, SquaredErrors, float]:
    """Take two passes.

    Return the system of all rows, their errors, and the mean weight of a row.
    """
    system = RidgeOptions(centred, alphas.min(), scaling=scaling).system(source)
    assert isinstance(system, Primal)
    n_rows, squares, rest, table, is_lost = source.reduce(_judge, _merge, Leverages(system, alphas))
    errors = refitted_errors(system, rest, table, alphas)
    squares = squares + np.einsum("ik,ijk->jk", table[:, -1:] / system.weight * is_lost, errors**2)
    variances = system.moments.covariance.diagonal()[source.schema.n_features :]
    return (
        system,
        SquaredErrors(squares, variances, system.n_rows, system.y_unit),
        system.weight / n_rows,
    )


def predictions(data: Dataset, rows: Indices, system: RidgeSystem, alphas: Floats) -> Floats:
    def predict(coefs: Floats) -> list[Floats]:
        shift = system.x_mean / data.x_unit
        depth = coefs[0].size
        return data.storage.map_rows(rows, shift, lambda _, X: np.tensordot(X, coefs, 1), depth)

    out = np.empty((len(rows), len(system.y_mean), len(alphas)))
    for chosen, coefs in system.path(alphas / system.weight):
        out[:, :, chosen] = np.concatenate(predict((coefs * data.x_unit).T))
    return out + system.y_mean[:, None]


_Sums = tuple[Indices, Floats, Indices, Indices]  # alphas, their sums, and lost (row, alpha) pairs


def _sum_squares(
    visit: Callable[[Consumer[_Sums]], list[_Sums]], weights: Floats, n_targets: int, n_alphas: int
) -> tuple[Floats, Indices, Flags]:
    """Return weighted sums by target and alpha, the rows that some lack, and which alphas lack
    each.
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


class _ShortcutResult(NamedTuple):
    """What the shortcut made of some rows."""

    n_rows: int
    squares: Floats | float  # the weighted mean's share from the errors that it could give
    rest: list[MomentSummary]  # The moments of the rows that it judged for every alpha, if any.
    table: Floats  # The values of the other rows.
    is_lost: Flags  # Whether the shortcut failed, for each of those rows and each alpha.


def _judge(chunk: "Chunk", shortcut: Leverages) -> _ShortcutResult:
    n_alphas = shortcut.n_alphas
    if not len(chunk.y) or not np.any(1.0 if chunk.weights is None else chunk.weights):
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
    rest = rest and [merge(rest)]
    return _ShortcutResult(sum(n_rows), sum(squares), rest, np.vstack(tables), np.vstack(is_lost))
