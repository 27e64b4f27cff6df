"""Newton's step on a support, for several tasks or for far more features than samples.

Coefficients have one row per task, so a feature's group of tasks is a column.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.linalg.lapack import dpotri

from fastreg._native.threads import checkpoint
from fastreg._types import Flags, Floats, Indices

JITTER = 1e-11  # keeps a singular support solvable
ARRIVED = 1e-6  # a relative step this short leaves about its square to go
MOST_DROPS = 20  # each costs a factorisation; sweeps carry on from wherever this stops
SHARES = (1.0, 0.5, 0.25, 0.1, 0.02, 0.002)  # of the step, tried in turn


class Terms(NamedTuple):
    """The penalty of each feature."""

    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats

    def take(self, features: Indices | Flags) -> "Terms":
        return Terms(*(values[features] for values in self))

    def are_free(self, coef: Floats) -> Flags:
        inside = (self.lower < coef[0]) & (coef[0] < self.upper)
        return inside & (coef.any(axis=0) | (self.l1 == 0))

    def change(self, coef: Floats, step: Floats) -> float:
        """How much the step adds to the penalty, without subtracting nearly equal totals."""
        growth = ((2 * coef + step) * step).sum(axis=0)
        lengths = _norms(coef) + _norms(coef + step)
        return float(growth @ (self.l1 / np.where(lengths > 0, lengths, 1.0) + self.l2 / 2))


class GramCurvature:
    def __init__(self, gram: Floats) -> None:
        self.gram = gram

    def take(self, features: Flags) -> "GramCurvature":
        return GramCurvature(self.gram[np.ix_(features, features)])

    def times(self, vectors: Floats) -> Floats:
        return vectors @ self.gram

    def solve(self, diagonal: Floats, vectors: Floats) -> Floats:
        return cho_solve(_factor(self.gram + np.diag(diagonal)), vectors.T, check_finite=False).T

    def inverse(self, diagonal: Floats) -> Floats:
        upper = np.triu(dpotri(_factor(self.gram + np.diag(diagonal))[0], overwrite_c=True)[0])
        return upper + np.triu(upper, 1).T


class RowCurvature:
    """Z'Z for a wide Z, inverted through the n x n matrix I + Z diag^-1 Z'."""

    def __init__(self, columns: Floats) -> None:
        self.columns = columns

    def take(self, features: Flags) -> "RowCurvature":
        return RowCurvature(self.columns[features])

    def times(self, vectors: Floats) -> Floats:
        return vectors @ self.columns @ self.columns.T

    def solve(self, diagonal: Floats, vectors: Floats) -> Floats:
        scaled = self.columns / np.sqrt(diagonal)[:, None]
        inner = _factor(scaled.T @ scaled + np.eye(scaled.shape[1]))
        through = cho_solve(inner, (vectors / diagonal @ self.columns).T, check_finite=False)
        return (vectors - (self.columns @ through).T) / diagonal

    def inverse(self, diagonal: Floats) -> Floats:
        return self.solve(diagonal, np.eye(len(diagonal)))


Curvature = GramCurvature | RowCurvature


def improve(
    curvature: Curvature, terms: Terms, coef: Floats, gradient: Floats, drops: int = MOST_DROPS
) -> tuple[Floats, bool]:
    """Coefficients that are no worse, and whether they are the minimum on this support."""
    checkpoint()
    try:
        step = _direction(curvature, terms, coef, gradient)
    except LinAlgError:
        return coef, False
    reach = _reach(terms, coef, step)
    first = min(reach.min(), 1.0)
    if first == 1 and np.abs(step).max() <= ARRIVED * np.abs(coef).max():
        return coef + step, True

    def moved(share: float) -> Floats:
        ends = np.clip(coef + share * step, terms.lower, terms.upper)
        return np.where(_turning_point(terms, coef, step) <= share, 0.0, ends)

    def is_better(trial: Floats) -> bool:
        change = trial - coef
        loss = np.vdot(curvature.times(change) / 2 - gradient, change)
        return loss + terms.change(coef, change) < 0

    # Stopping every coefficient that turns round is quickest, where it works.
    for share in SHARES:
        if share >= first and is_better(trial := moved(share)):
            return trial, False
    for share in SHARES:
        if is_better(trial := moved(share * first)):
            break
    else:
        return coef, False
    left = terms.are_free(trial) & (reach > first)
    if share == 1 and drops and left.any():
        gradient = gradient - curvature.times(trial - coef)
        trial[:, left], _ = improve(
            curvature.take(left), terms.take(left), trial[:, left], gradient[:, left], drops - 1
        )
    return trial, False


def _direction(curvature: Curvature, terms: Terms, coef: Floats, gradient: Floats) -> Floats:
    """Newton's step. It needs only k x k systems, whatever the number of tasks.

    The Hessian of l1 |w| is D (I - u u'), with u = w / |w| and D = l1 / |w|. The part D I joins
    the diagonal, and the rest, of rank one per feature, is put back by the Woodbury identity.
    """
    norms = _norms(coef)
    norms[norms == 0] = 1.0
    units = coef / norms
    pull = gradient - terms.l2 * coef - terms.l1 * units
    is_curved = terms.l1 > 0
    if len(coef) == 1 or not is_curved.any():
        return curvature.solve(terms.l2 + JITTER, pull)
    bend = terms.l1 / norms
    inverse = curvature.inverse(terms.l2 + bend + JITTER * (1 + bend))
    partial = pull @ inverse
    roots = np.sqrt(bend) * units  # zero on unpenalised features, which need no correction
    coupling = np.eye(len(bend)) - inverse * (roots.T @ roots)
    radial = cho_solve(_factor(coupling), (roots * partial).sum(axis=0), check_finite=False)
    return partial + (roots * radial) @ inverse


def _turning_point(terms: Terms, coef: Floats, step: Floats) -> Floats:
    """The share of the step at which each penalised feature stops pointing its old way."""
    inward = -(coef * step).sum(axis=0)
    turns = (inward > 0) & (terms.l1 > 0)
    return np.divide((coef**2).sum(axis=0), inward, out=np.full(len(inward), np.inf), where=turns)


def _reach(terms: Terms, coef: Floats, step: Floats) -> Floats:
    """The share of the step at which each feature turns round or meets a bound."""
    room = np.where(step[0] > 0, terms.upper, terms.lower) - coef[0]
    with np.errstate(divide="ignore", over="ignore"):
        return np.minimum(np.abs(room / step[0]), _turning_point(terms, coef, step))


def _norms(coef: Floats) -> Floats:
    return np.sqrt((coef**2).sum(axis=0))


def _factor(matrix: Floats) -> tuple[Floats, bool]:
    return cho_factor(matrix.T, overwrite_a=True, check_finite=False)
