"""The shortcut to leave-one-out errors that suits each form of a ridge problem."""

from abc import ABC, abstractmethod

import numpy as np

from fastreg._data.memory import RowSource
from fastreg._design.dataset import Dataset
from fastreg._ridge.dual import Dual
from fastreg._ridge.forms import RidgeOptions
from fastreg._ridge.leverage import Leverages
from fastreg._ridge.primal import Primal
from fastreg._ridge.refits import errors_of, moments_without, refitted_errors, table_of
from fastreg._ridge.system import Consumer, Result, RidgeSystem
from fastreg._types import Floats, Indices


class Shortcut(ABC):
    """Gives the left-out errors of rows in memory, from the system of all of them."""

    @abstractmethod
    def visit(self, consume: Consumer[Result], wanted: slice) -> list[Result]:
        """Pass on the errors for these of the alphas, a piece at a time."""

    @abstractmethod
    def refit(self, positions: Indices) -> Floats:
        """Return the errors for all alphas of these rows, for which `visit` gave NaN."""

    def pruned_scores(self, per_target: bool) -> Floats | None:
        """Return the mean squares that could be the least, if that is quicker than all errors."""
        return None


def shortcut_for(
    system: RidgeSystem, data: Dataset, alphas: Floats, options: RidgeOptions
) -> Shortcut:
    """Return the shortcut for the direct system that these options made of the data."""
    if isinstance(system, Primal):
        return _TallShortcut(system, data, alphas)
    assert isinstance(system, Dual)
    if system.n_rows == 1:
        return _SingleRow(data, len(alphas))
    return _WideShortcut(system, data, alphas, options)


class _TallShortcut(Shortcut):
    def __init__(self, system: Primal, data: Dataset, alphas: Floats) -> None:
        self._system = system
        self._data = data
        self._alphas = alphas
        self._leverages = Leverages(system, alphas)

    def visit(self, consume: Consumer[Result], wanted: slice) -> list[Result]:
        return self._leverages.visit(self._data, consume, wanted)

    def refit(self, positions: Indices) -> Floats:
        data = self._data
        errors = self._leverages.of_singletons(data, positions)
        is_left = np.isnan(errors).any(axis=(1, 2))
        if is_left.any():
            rows = data.sample.rows[positions[is_left]]
            rest = moments_without(data, rows)
            table = table_of(data, rows)
            errors[is_left] = refitted_errors(self._system, rest, table, self._alphas)
        return errors


class _WideShortcut(Shortcut):
    def __init__(self, system: Dual, data: Dataset, alphas: Floats, options: RidgeOptions) -> None:
        self._system = system
        self._data = data
        self._alphas = alphas
        self._options = options
        self._penalties = alphas / system.weight
        self._spectra = list(system.spectra(self._penalties))

    def visit(self, consume: Consumer[Result], wanted: slice) -> list[Result]:
        all_rows = slice(0, self._system.n_rows)
        return [
            consume(all_rows, chosen, errors)
            for band in self._spectra
            for chosen, errors in self._system.left_out_errors(band.within(wanted), self._penalties)
        ]

    def refit(self, positions: Indices) -> Floats:
        data = self._data
        rows = data.sample.rows[positions]
        errors = []
        for row, values in zip(rows, table_of(data, rows), strict=True):
            others = data.subset(np.arange(len(data.targets)) != row)
            errors.append(errors_of(values, self._options.system(RowSource(others)), self._alphas))
        return np.array(errors) / self._system.y_unit

    def pruned_scores(self, per_target: bool) -> Floats | None:
        return self._system.pruned_scores(per_target)


class _SingleRow(Shortcut):
    """The shortcut for data of one row. Leaving it out leaves no fit, so its error is its y."""

    def __init__(self, data: Dataset, n_alphas: int) -> None:
        y = data.targets[data.sample.rows]
        self._errors = np.repeat(y[:, :, None], n_alphas, axis=2)

    def visit(self, consume: Consumer[Result], wanted: slice) -> list[Result]:
        chosen = np.arange(wanted.start, wanted.stop)
        return [consume(slice(0, 1), chosen, self._errors[:, :, wanted].copy())]

    def refit(self, positions: Indices) -> Floats:
        return self._errors[positions]
