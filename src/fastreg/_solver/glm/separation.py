"""Whether a loss with no penalty has a minimum (Albert and Anderson, 1984).

It has none just if some direction d separates: its margins A d are all at least 0, and not all 0.
For any diagonal L of multipliers that are not negative, such a direction has

    |L A d| <= 1'L A d = g'd,   where g = A'L1.

So if g'(A'LLA)^-1 g < 1, then L A d = 0. A fit's residuals are multipliers whose g is the gradient,
which is nearly 0. Most often A'LLA has full rank, and that proves that a minimum exists. Otherwise
d lies in its null space, where a linear programme looks for it. The programme takes in only the
rows that its earlier answers violated (Kelley, 1960).
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize
from scipy.linalg import lapack

from fastreg._design.design import Design
from fastreg._linalg import decompositions
from fastreg._solver.glm.family import Family
from fastreg._solver.glm.margin_rows import (
    Block,
    FittedModel,
    MarginMoments,
    MarginRows,
    Multipliers,
    Survey,
)
from fastreg._solver.glm.surface import Point
from fastreg._types import Floats, Indices

LARGEST_ORDER = 4000  # of A'LLA, which then takes 128 MB and about a second to factor
LARGEST_PROGRAMME = 400_000  # entries of its constraints, which take seconds to solve
LARGEST_WHOLE_PROGRAMME = 150  # coefficients, up to which it looks beyond the null space too
MOST_CORRECTIONS = 6
MOST_CUTS = 40  # rounds of the programme

PROVING = 0.25  # the bound of 1 above, with room for rounding
LEAST_PIVOT = 1e-10  # as a share of the largest: a direction with less goes to the programme
FLOOR = 1e-3  # of a typical multiplier: rows with less may be on their way to infinity
LEAST_NOISE, MOST_NOISE = 1e-11, 1e-6  # of a margin, as a share of the lengths of its row and d
NOISE_PER_CONDITION = 1e-14  # a null space is as inexact as this, times the condition number
CLEAR = 1e3  # times the noise, from which a margin is surely positive
OTHER_DIRECTIONS = 1e-3  # the scale of those beyond the null space, which only correct it
FEASIBILITY = 1e-9  # the programme's tolerance
THINNED_ROWS, THINNED_ROWS_PER_COEFFICIENT = 5000, 10  # in the first A'LLA of tall data


class Subspace(NamedTuple):
    basis: Floats  # its columns are orthonormal, unless they are scaled for the programme
    noise: float  # of the margins of its directions


class SeparationCheck:
    """Tests a solver's features for separation, once for each set of them."""

    def __init__(
        self,
        family: type[Family],
        design: Design,
        centred: bool,
        rows_at: Callable[[FittedModel], MarginRows],
    ) -> None:
        self._family, self._design, self._centred = family, design, centred
        self._rows_at = rows_at
        self.follow(np.empty(0, np.intp), np.empty(0))

    def follow(self, features: Indices, is_open: Floats) -> None:
        """The working set now has these features, of which only the open ones may move."""
        self._slots = np.flatnonzero(is_open)
        self._features = features[self._slots]
        self._is_separable: bool | None = None

    def finds_separation(self, point: Point, is_diverging: bool) -> bool:
        if self._is_separable is None:
            if not len(self._features):
                return is_diverging
            coef = point.coef[:, self._slots]
            intercept = point.intercept if self._centred else None
            model = FittedModel.of(self._family, self._design, self._features, coef, intercept)
            self._is_separable = is_separable(self._rows_at(model), is_diverging)
        return self._is_separable


def is_separable(rows: MarginRows, is_diverging: bool) -> bool:
    """`is_diverging` is what the solver's steps suggest. It decides only past the limits above."""
    reached = rows.model.family.free_coefficients(rows.model.coef).ravel()
    if is_diverging and _separates(rows, reached, LEAST_NOISE):
        return True
    if len(reached) > LARGEST_ORDER:
        return is_diverging
    doubtful = _doubtful_directions(rows, len(reached))
    if doubtful is None:
        return False
    # What the solver has gained along these directions is most often the answer.
    if _separates(rows, doubtful.basis @ (reached @ doubtful.basis), doubtful.noise):
        return True
    found = None
    if len(reached) <= LARGEST_WHOLE_PROGRAMME:
        found = _has_separating_direction(rows, _with_all_other_directions(doubtful))
    if found is None:
        found = _has_separating_direction(rows, doubtful)
    return is_diverging if found is None else found


def _doubtful_directions(rows: MarginRows, order: int) -> Subspace | None:
    """A subspace that holds every separating direction, or None if there can be none."""
    stride = 1
    if rows.may_thin:
        stride = max(rows.n_rows // max(THINNED_ROWS, THINNED_ROWS_PER_COEFFICIENT * order), 1)
    multipliers = Multipliers()
    for attempt in range(2 + MOST_CORRECTIONS):
        moments = rows.reduce(Block.moments, MarginMoments.merged, multipliers, stride)
        correction, null_space = _solve(moments)
        is_proved = moments.gradient @ correction < PROVING
        if is_proved and not _moves_a_margin(rows, null_space):
            return None
        if attempt == 0:  # tiny multipliers blur the null space, so it is found again without them
            multipliers = Multipliers(FLOOR * (moments.squares / rows.n_rows) ** 0.5)
            stride = 1
        elif is_proved:
            return null_space
        else:  # the least relative change that brings g to 0; rows that it takes below 0 drop out
            multipliers = Multipliers(multipliers.floor, (*multipliers.corrections, correction))
    return Subspace(np.eye(order), LEAST_NOISE)


def _solve(moments: MarginMoments) -> tuple[Floats, Subspace]:
    """(A'LLA)^-1 g and the null space of A'LLA, by a Cholesky factor with pivoting."""
    order = len(moments.gradient)
    factorise = partial(lapack.dpstrf, moments.gram, LEAST_PIVOT * moments.gram.diagonal().max())
    factor, pivots, rank, _ = decompositions.abandonable(factorise, order**3 / 6)
    solution = np.zeros(order)
    if not rank:
        return solution, Subspace(np.eye(order), LEAST_NOISE)
    kept, others, upper = pivots[:rank] - 1, pivots[rank:] - 1, factor[:rank, :rank]
    solution[kept] = lapack.dpotrs(upper, moments.gradient[kept])[0]
    basis = np.zeros((order, order - rank))
    if rank < order:
        basis[kept] = -linalg.solve_triangular(upper, factor[:rank, rank:])
        basis[others] = np.eye(order - rank)
        basis = decompositions.qr(basis)[0]
    noise = NOISE_PER_CONDITION * (upper[0, 0] / upper[-1, -1]) ** 2
    return solution, Subspace(basis, min(max(noise, LEAST_NOISE), MOST_NOISE))


def _moves_a_margin(rows: MarginRows, subspace: Subspace) -> bool:
    """Whether the subspace is more than a dependence among the columns, as of dummies."""
    basis, noise = subspace
    if not basis.size:
        return False
    direction = basis @ np.random.default_rng(0).standard_normal(basis.shape[1:])
    survey = _survey(rows, direction, noise, 1)
    return bool(survey.largest > noise or len(survey.violations))


def _with_all_other_directions(subspace: Subspace) -> Subspace:
    """A row whose margin is tiny can tilt the null space away from a direction that separates."""
    projector = subspace.basis @ subspace.basis.T
    others = np.eye(len(projector)) - projector
    return Subspace(projector + OTHER_DIRECTIONS * others, LEAST_NOISE)


def _separates(rows: MarginRows, direction: Floats, noise: float) -> bool:
    if not direction.any():
        return False
    survey = _survey(rows, direction, noise, 1)
    return bool(survey.largest > CLEAR * noise and not len(survey.violations))


def _has_separating_direction(rows: MarginRows, subspace: Subspace) -> bool | None:
    """Maximise the sum of the margins within a box. None means that this grew too large."""
    basis, noise = subspace
    size = basis.shape[1]
    gains = rows.reduce(Block.total_slopes, partial(np.sum, axis=0)) @ basis
    if not gains.any():
        return False
    gains /= np.abs(gains).max()
    constraints, best = np.empty((0, size)), np.sign(gains)
    for _ in range(MOST_CUTS):
        survey = _survey(rows, basis @ best, noise, 2 * size + 20)
        cuts = survey.violators @ basis
        cuts /= np.linalg.norm(cuts, axis=1, keepdims=True)
        cuts = cuts[cuts @ best < -2 * FEASIBILITY]
        if not len(cuts):
            return bool(survey.largest > CLEAR * noise)
        constraints = np.vstack([constraints, cuts])
        if constraints.size > LARGEST_PROGRAMME:
            return None
        result = _maximise(gains, constraints)
        if not result.success:
            return None
        best = result.x
        if np.abs(best).max() < 0.5:  # a direction that gained anything would reach the box
            return False
    return None


def _maximise(gains: Floats, constraints: Floats) -> optimize.OptimizeResult:
    solve = partial(
        optimize.linprog,
        -gains,
        A_ub=-constraints,
        b_ub=np.zeros(len(constraints)),
        bounds=(-1, 1),
        options={"primal_feasibility_tolerance": FEASIBILITY, "maxiter": 50 * len(constraints)},
    )
    work = 100.0 * constraints.size * len(gains)
    result = decompositions.abandonable(partial(solve, method="highs-ds"), work)
    if result.success:
        return result
    # Every constraint passes through 0, and the simplex method can lose its way at such a vertex.
    return decompositions.abandonable(partial(solve, method="highs-ipm"), work)


def _survey(rows: MarginRows, direction: Floats, noise: float, most: int) -> Survey:
    merge = partial(Survey.merged, most=most)
    return rows.reduce(Block.survey, merge, direction / np.linalg.norm(direction), noise, most)
