"""Ridge's leave-one-out errors on tall data. With h the leverage of a row,

    left-out error = residual / (1 - h).

See Rifkin and Lippert (2007). Both vanish with the penalty where row i alone differs in a column j,
as at a level seen once. There the optimality of coefficient j cancels the penalty from the ratio:

    left-out error = coef[j] / (weight[i] * ((G + penalty)^-1 x[i])[j]).
"""

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._linalg import tiled
from fastreg._native.threads import blocks
from fastreg._ridge.leverage_loops import to_left_out_errors
from fastreg._ridge.primal import Primal
from fastreg._ridge.system import LEAST_SHARE, Consumer, Result, penalties_at_once
from fastreg._types import Flags, Floats, Indices

# A row with this share of a column's variance may be the only one that differs in it.
WHOLE_VARIANCE = 1 - 1e-6
# A row's own column must give this share of its leverage, or the coefficient is noise.
LEAST_OWN_SHARE = 1e-4
COMPARED_VALUES = 2**20  # This many values of X are compared at a time: 8 MB.


class Leverages:
    """The decomposition of tall data's moments, which gives the errors of any block of its rows."""

    def __init__(self, system: Primal, alphas: Floats) -> None:
        self.spectra = list(system.spectra(alphas / system.weight))
        self.n_alphas = len(alphas)
        self.weight = system.weight
        self.centred = system.centred
        moments = system.moments
        self.column_scale = system.column_scale
        # The centre of [X, y] is `origin + offset`.
        if system.centred:
            self.origin = moments.origin * moments.unit
            self.offset = moments.offset * moments.unit
        else:
            self.origin = self.offset = np.zeros(len(moments.unit))
        # The intercept adds this to each row's leverage, for each unit of the row's weight.
        self._intercept_leverage = 1.0 if system.centred else 0.0
        self.x_spread = system.x_spread
        self.y_unit = system.y_unit

    def visit(self, block: Dataset, consume: Consumer[Result], wanted: slice) -> list[Result]:
        """Pass on the errors of the rows of `block.sample`, a piece at a time."""
        p = block.schema.n_features
        rows = block.sample.rows
        shares = block.sample.weights * (block.sample.total_weight / self.weight)
        bands = [band for each in self.spectra if len((band := each.within(wanted)).chosen)]
        bases = [band.whitening.basis * block.x_unit[:, None] for band in bands]
        offset = self.offset[:p] / block.x_unit

        def visit_rows(at: slice, X: Floats) -> list[Result]:
            X -= offset
            y = block.targets[rows[at]] * block.y_unit - self.origin[p:] - self.offset[p:]
            y /= self.y_unit
            results = []
            for band, basis in zip(bands, bases, strict=True):
                whitened = tiled.product(X, basis)
                squares = whitened**2
                for piece in band.pieces(penalties_at_once(max(X.shape) * y.shape[1])):
                    per_weight = squares @ piece.filters + self._intercept_leverage
                    slack = 1 - shares[at, None] * per_weight
                    slack[slack < LEAST_SHARE] = np.nan
                    errors = piece.combined(whitened)
                    to_left_out_errors(errors, y, slack)
                    results.append(consume(at, piece.chosen, errors))
            return results

        depth = p + block.targets.shape[1] * (wanted.stop - wanted.start)
        parts = block.storage.map_rows(rows, self.origin[:p] / block.x_unit, visit_rows, depth)
        return [result for part in parts for result in part]

    def of_singletons(self, data: Dataset, positions: Indices) -> Floats:
        """Return the errors of these rows, with NaN for one that has no column to itself."""
        p = data.schema.n_features
        weights = data.sample.weights[positions, None]
        features = np.arange(p, dtype=np.intp)
        X = data.storage.gather(data.sample.rows[positions], features).T * data.x_unit
        X = X - self.origin[:p] - self.offset[:p]
        sizes = np.abs(X) / np.where(self.x_spread > 0, self.x_spread, np.inf)
        is_whole = weights * sizes**2 >= WHOLE_VARIANCE * (1 - self._intercept_leverage * weights)
        columns = np.where(is_whole, self.x_spread, 0.0).argmax(axis=1)
        errors = np.full((len(X), data.targets.shape[1], self.n_alphas), np.nan)
        alone = np.flatnonzero(self._differ_only_at(data, positions, columns))
        X = X[alone]
        weights = weights[alone]
        columns = columns[alone]
        for band in self.spectra:
            basis = band.whitening.basis
            whitened = tiled.product(X, basis)
            solved = (whitened * basis[columns]) @ band.filters
            own = solved * X[np.arange(len(X)), columns, None]
            solved[own <= LEAST_OWN_SHARE * (whitened**2 @ band.filters)] = np.nan
            where = np.ix_(alone, np.arange(errors.shape[1]), band.chosen)
            errors[where] = band.combined(basis[columns]) / (weights * solved)[:, None, :]
        return errors

    def _differ_only_at(self, data: Dataset, positions: Indices, columns: Indices) -> Flags:
        """Whether each column is constant, or zero if there is no intercept, but for its row."""
        rows = data.sample.rows
        found = np.empty(len(columns), bool)
        for at in blocks(slice(0, len(columns)), max(COMPARED_VALUES // len(rows), 1)):
            values = data.storage.gather(rows, columns[at])
            each = np.arange(len(values))
            constants = values[each, positions[at] - 1, None] if self.centred else 0.0
            differs = values != constants
            found[at] = differs[each, positions[at]] & (differs.sum(axis=1) == 1)
        return found
