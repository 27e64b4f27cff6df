"""The log-likelihood of a model that fits every row perfectly, as a function of the dispersion.

That of any other fit is lower by its deviance over twice the dispersion. The dispersion is known
only once all rows have been seen, so each chunk of rows leaves one of these functions.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from fastreg._linalg import tiled
from fastreg._types import Floats

# A series is summed over this many terms on either side of its largest: eight deviations or more.
HALF_SERIES = 16

LogLikelihood: TypeAlias = Callable[[float], float]


class Weights(NamedTuple):
    """The weights of some rows, split by their meaning. One of the two is all ones."""

    repeats: Floats
    precisions: Floats  # A row's variance is divided by its precision.

    @classmethod
    def of(cls, weights: Floats, are_repeats: bool) -> "Weights":
        ones = np.broadcast_to(1.0, weights.shape)
        return cls(weights, ones) if are_repeats else cls(ones, weights)


@dataclass(frozen=True)
class Fixed:
    """The log-likelihood of a loss that has no dispersion."""

    value: float

    def __call__(self, dispersion: float) -> float:
        return self.value


@dataclass(frozen=True)
class NormalPeak:
    """The log-likelihood of normal densities at their means."""

    n_rows: float
    log_precisions: float

    @classmethod
    def of(cls, repeats: Floats, precisions: Floats) -> "NormalPeak":
        return cls(float(repeats.sum()), float(repeats @ np.log(precisions)))

    def __call__(self, dispersion: float) -> float:
        with np.errstate(divide="ignore"):
            return float(self.log_precisions - self.n_rows * np.log(2 * np.pi * dispersion)) / 2


def of_gamma(y: Floats, weights: Weights, dispersion: float) -> float:
    shapes = weights.precisions / dispersion
    terms = shapes * (np.log(shapes) - 1) - special.gammaln(shapes) - np.log(y)
    return float(weights.repeats @ terms)


def of_compound_poisson(y: Floats, weights: Weights, power: float, dispersion: float) -> float:
    """Sum the series of Dunn and Smyth (2005), whose terms are the chances of j amounts.

    Where the terms form a wide bell, one in every few gives the sum. A zero has a chance of one.
    """
    repeats, precisions = (values[y > 0] for values in weights)
    y = y[y > 0]
    shape = (2 - power) / (power - 1)  # This is the Gamma shape of one amount.
    rates = y ** (2 - power) * precisions / (dispersion * (2 - power))
    places = np.arange(2 * HALF_SERIES + 1)

    def log_likelihood(at: slice) -> float:
        rate = rates[at, None]
        step = np.maximum(np.floor(np.sqrt(rate / (1 + shape))), 1)
        counts = np.maximum(np.round(rate) - HALF_SERIES * step, 1) + step * places
        terms = counts * (np.log(rate) + shape * np.log(rate * shape)) - rate * (1 + shape)
        terms -= special.gammaln(counts + 1) + special.gammaln(counts * shape)
        return float(repeats[at] @ (special.logsumexp(terms, axis=1) + np.log(step[:, 0] / y[at])))

    return sum(tiled.by_rows(log_likelihood, len(y), len(places))) if len(y) else 0.0
