"""The alphas of a path: those that the user gave, or a grid that follows from the data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from fastreg._path.scaled_problem import ScaledProblem
from fastreg._types import Floats

USUAL_EPS = 1e-3
# This is scikit-learn's alpha when no feature would ever enter.
NOTHING_TO_FIT = 1e-15
# An open grid is as long as this many usual ones, and so ends at 1e-18 of its start.
OPEN_SPANS = 6
# With no L1 term, a grid starts where the fit explains this share of the variance of y.
RIDGE_START = 0.01
# At this alpha, only the features with no penalty at all have a negligible one.
LARGEST_ALPHA = 1e300


class Grid(ABC):
    # Whether the grid goes on for as long as a search wants.
    is_open: bool

    @property
    @abstractmethod
    def size(self) -> int:
        """The most alphas that can be solved."""

    @property
    def usual_size(self) -> int:
        """The number of alphas to plan for."""
        return self.size

    @property
    @abstractmethod
    def given(self) -> Floats | None:
        """The alphas, in falling order, if they are known before the data is."""

    @abstractmethod
    def alphas_for(self, problem: ScaledProblem) -> Floats:
        """Return the alphas, in falling order."""

    @property
    def largest(self) -> float:
        """A bound on the first alpha."""
        return LARGEST_ALPHA if self.given is None else self.given[0]

    @property
    def reaches_zero(self) -> bool:
        return self.given is not None and self.given[-1] == 0


class GivenGrid(Grid):
    is_open = False

    def __init__(self, alphas: Floats) -> None:
        self._alphas = alphas

    @classmethod
    def of_one(cls, alpha: float) -> "GivenGrid":
        return cls(np.array([alpha], float))

    @property
    def size(self) -> int:
        return len(self._alphas)

    @property
    def given(self) -> Floats:
        return self._alphas

    def alphas_for(self, problem: ScaledProblem) -> Floats:
        return self._alphas


@dataclass(frozen=True)
class AutomaticGrid(Grid):
    """A grid from the alpha at which the first penalised feature enters, down to eps times that.

    An open grid goes on at the same spacing, and the search decides where to stop.
    """

    eps: float
    n_spanning: int  # The number of alphas from the first to eps times that.
    is_open: bool = False

    @property
    def size(self) -> int:
        return 1 + (self.n_spanning - 1) * (OPEN_SPANS if self.is_open else 1)

    @property
    def usual_size(self) -> int:
        return self.n_spanning

    @property
    def given(self) -> None:
        return None

    @property
    def alphas_per_decade(self) -> float:
        return max(self.n_spanning - 1, 1) / -np.log10(self.eps)

    def alphas_for(self, problem: ScaledProblem) -> Floats:
        first = self._first_alpha(problem)
        if first == 0:
            return np.full(self.size, NOTHING_TO_FIT)
        if first * self.eps < np.finfo(float).tiny:
            raise ValueError(
                "X and y are so small that alpha underflows. Express them in smaller units."
            )
        exponents = np.linspace(0.0, 1.0, self.n_spanning)
        if self.is_open:
            exponents = np.append(0.0, np.arange(OPEN_SPANS)[:, None] + exponents[1:])
        return -np.sort(-first * self.eps**exponents)

    def _first_alpha(self, problem: ScaledProblem) -> float:
        if problem.penalty.l1_share > 0:
            return entry_alpha(problem) * problem.entry_margin
        if not self.is_open:
            raise ValueError(
                "Automatic alpha grid generation is not supported for l1_ratio=0. Please supply a "
                "grid by providing your estimator with the appropriate `alphas=` argument, or on "
                'a CV class set eps="auto".'
            )
        return _ridge_alpha(problem) * problem.entry_margin


def entry_alpha(problem: ScaledProblem) -> float:
    """Return the alpha at which the first penalised feature enters."""
    unit = problem.gradient_unit
    gradient = np.divide(problem.null_gradient(), unit, order="C")
    return unit * problem.scaled_penalty.largest_alpha(gradient)


def _ridge_alpha(problem: ScaledProblem) -> float:
    """Return the alpha at which a ridge fit explains `RIDGE_START` of the variance of y.

    At a large alpha, a feature with the gradient g explains 2 g^2 / (alpha l2) of it.
    """
    _, l2, lower, upper = problem.scaled_penalty.table.T
    is_penalised = (l2 > 0) & (lower < upper)
    squares = (problem.null_gradient()[:, is_penalised] ** 2).sum(axis=0)
    return float(2 * (squares / l2[is_penalised]).sum() * problem.null_curvature / RIDGE_START)
