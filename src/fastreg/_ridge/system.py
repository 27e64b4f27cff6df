"""What the forms of a ridge problem share.

Each minimises the weighted mean of squared residuals plus `penalty * |coef| ** 2`. Coefficients are
the rows of an array, for X in the user's units and y divided by `y_unit`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from fastreg._design.centred import CentredOperator
from fastreg._design.linear_fit import LinearFit
from fastreg._linalg import decompositions
from fastreg._native import cost
from fastreg._ridge.spectrum import Spectrum
from fastreg._types import Floats, Indices

# A term of the leave-one-out shortcut below this share of its neighbours is noise.
LEAST_SHARE = 1e-8

Result = TypeVar("Result")
# A consumer takes some rows, some alphas and their left-out errors, in which NaN asks for a refit.
Consumer = Callable[[slice, Indices, Floats], Result]


def penalties_at_once(size: int, n_held: int = 0) -> int:
    """Return how many results of this size to hold, given that `n_held` values are held already."""
    return max(max(n_held, cost.MOST_PER_ALPHA) // size, 1)


def effective_rank(singular_values: Floats, penalty: float) -> float:
    """Return the trace of the hat matrix."""
    values = singular_values[singular_values > 0]
    return float(((values / np.hypot(values, np.sqrt(penalty))) ** 2).sum())


class RidgeSystem(ABC):
    method = "cholesky"  # This is scikit-learn's name for the kind of method last used.
    n_rows: int
    weight: float  # The weight of all rows, which turns an alpha into a penalty.
    x_unit: Floats
    y_unit: float
    x_mean: Floats
    x_spread: Floats
    y_mean: Floats
    y_spread: float
    column_scale: Floats | None = None  # What the user's columns were divided by, if anything.
    # Whether y is another model's fitted values, in which the rounding of X is no signal.
    is_y_fitted = False

    @abstractmethod
    def solve(self, penalty: float, targets: Indices) -> Floats:
        """Return the coefficients of these targets; those of least norm if there is a choice."""

    def path(self, penalties: Floats) -> Iterator[tuple[Indices, Floats]]:
        """Yield the positions of a few penalties at a time, with their coefficients.

        Those have the shape (n_penalties, n_targets, n_features).
        """
        targets = np.arange(len(self.y_mean))
        for index, penalty in enumerate(penalties):
            yield np.array([index]), self.solve(penalty, targets)[None]

    def fit(self, alphas: Floats) -> LinearFit:
        """Solve with one alpha per target."""
        coef = np.empty((len(alphas), len(self.x_mean)))
        for alpha in set(alphas.tolist()):
            targets = np.flatnonzero(alphas == alpha)
            coef[targets] = self.solve(alpha / self.weight, targets)
        return self.model(coef)

    def degrees_of_freedom(self, alpha: float, coef: Floats) -> float:
        """Bound the degrees of freedom, by taking the columns in use to be uncorrelated."""
        values = self.x_spread[coef.any(axis=0)]
        return min(effective_rank(values, alpha / self.weight), self.n_rows)

    def model(self, coef: Floats) -> LinearFit:
        unit = self.y_unit
        coef = coef if unit == 1 else coef * unit
        x_mean = self.x_mean
        x_spread = self.x_spread
        scale = self.column_scale
        if scale is not None:
            coef = coef / scale
            x_mean = x_mean * scale
            x_spread = x_spread * scale
        return LinearFit(coef, x_mean, self.y_mean * unit, x_spread, self.y_spread * unit)

    def _describe(self, design: CentredOperator) -> None:
        self.n_rows = len(design.sample.rows)
        self.x_unit = design.data.x_unit
        self.weight = design.sample.total_weight
        self.y_unit = design.data.y_unit
        self.x_mean = design.x_mean
        self.x_spread = design.norms * design.size
        self.y_mean = design.y_mean
        self.y_spread = float(np.sqrt(design.y_squares.min()))


class DirectSystem(RidgeSystem):
    """A system that is factored: by Cholesky if that is accurate, and otherwise orthogonally."""

    orthogonal: bool

    @abstractmethod
    def rank_and_singular_values(self) -> tuple[int, Floats]:
        """Return the rank and singular values of the centred, weighted X.

        The last call of `solve` must have had no penalty.
        """

    def degrees_of_freedom(self, alpha: float, coef: Floats) -> float:
        values = decompositions.singular_values(self._reduced_rows())
        exact = effective_rank(values, alpha / self.weight)
        return min(exact, super().degrees_of_freedom(alpha, coef))

    @abstractmethod
    def _reduced_rows(self) -> Floats:
        """Return a small matrix of full rank with the centred, weighted X's singular values."""

    @abstractmethod
    def _spectrum(self, penalties: Floats, chosen: Indices) -> Spectrum:
        """Return a spectrum for one or more of these increasing penalties, from the first on."""

    @abstractmethod
    def _coefs(self, spectrum: Spectrum, penalties: Floats) -> Floats:
        """Return the spectrum's part of the path, which is at these penalties."""

    def spectra(self, penalties: Floats) -> Iterator[Spectrum]:
        """Yield one decomposition, or several if the penalties span too many decades."""
        left = np.argsort(penalties)
        while len(left):
            band = self._spectrum(penalties[left], left)
            left = left[len(band.chosen) :]
            yield band

    def path(self, penalties: Floats) -> Iterator[tuple[Indices, Floats]]:
        for band in self.spectra(penalties):
            size = len(self.y_mean) * len(self.x_mean)
            for piece in band.pieces(penalties_at_once(size, band.whitening.basis.size)):
                yield piece.chosen, self._coefs(piece, penalties[piece.chosen])
