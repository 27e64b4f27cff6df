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
from fastreg._loss.loss import Loss
from fastreg._solver.proximal_newton.iterate import Iterate
from fastreg._solver.proximal_newton.margin_rows import (
    FittedModel,
    MarginBlock,
    MarginMoments,
    MarginRows,
    MarginSummary,
    Multipliers,
)
from fastreg._types import Floats, Indices

LARGEST_ORDER = 4000  # At this order, A'LLA takes 128 MB and about a second to factor.
# A linear programme with this many entries in its constraints takes seconds to solve.
LARGEST_PROGRAMME = 400_000
# Up to this many coefficients, the programme looks beyond the null space too.
LARGEST_WHOLE_PROGRAMME = 150
MOST_CORRECTIONS = 6
MOST_CUTS = 40  # The programme takes in more rows at most this often.

PROVING = 0.25  # This is the bound of 1 above, with a margin for rounding.
# A direction whose pivot is below this share of the largest goes to the programme.
LEAST_PIVOT = 1e-10
# Rows with less than this share of a typical multiplier may be on their way to infinity.
FLOOR = 1e-3
# The range of a margin's rounding error, as a share of the lengths of its row and of d.
LEAST_NOISE, MOST_NOISE = 1e-11, 1e-6
NOISE_PER_CONDITION = 1e-14  # A null space is as inexact as this, times the condition number.
CLEAR = 1e3  # A margin of this many times its rounding error is surely positive.
# Directions beyond the null space only correct it, and so are scaled by this.
OTHER_DIRECTIONS = 1e-3
FEASIBILITY = 1e-9  # The programme may violate a constraint by this much.
# The first A'LLA of tall data takes this many rows, or this many per coefficient if that is more.
THINNED_ROWS, THINNED_ROWS_PER_COEFFICIENT = 5000, 10
THINNED_ATTEMPTS = 3  # A proof from those rows alone forms A'LLA at most this often.
# That proof costs less than passes over all rows if it reads at most one row in the first number,
# and in the second number times the coefficients.
LEAST_STRIDE, STRIDE_PER_COEFFICIENT = 8, 0.25


class Subspace(NamedTuple):
    basis: Floats  # Its columns are orthonormal, unless they are scaled for the programme.
    noise: float  # The rounding error in the margins of its directions.


class SeparationCheck:
    """Tests a solver's features for separation, once for each set of them."""

    def __init__(
        self,
        loss: Loss,
        design: Design,
        centred: bool,
        rows_at: Callable[[FittedModel], MarginRows],
    ) -> None:
        self._loss = loss
        self._design = design
        self._centred = centred
        self._rows_at = rows_at
        self.follow(np.empty(0, np.intp), np.empty((0, 4)))

    def follow(self, features: Indices, table: Floats) -> None:
        """Take note of the working set's features, and of their terms and bounds."""
        self._features = features
        self._table = table
        self._is_separable: bool | None = None

    def finds_separation(self, point: Iterate, is_diverging: bool) -> bool:
        if not self._loss.may_lack_minimum:
            return False
        if not self._loss.has_margins:
            return is_diverging
        if self._is_separable is None:
            # Only coefficients without bounds can diverge.
            slots = np.flatnonzero(np.isinf(self._table[:, 2:]).all(axis=1))
            if not len(slots):
                return is_diverging
            intercept = point.intercept.copy() if self._centred else None
            features = self._features[slots]
            coef = point.coef[:, slots]
            model = FittedModel.of(self._loss, self._design, features, coef, intercept)
            self._is_separable = is_separable(self._rows_at(model), is_diverging)
        return self._is_separable


def is_separable(rows: MarginRows, is_diverging: bool) -> bool:
    """`is_diverging` is what the solver's steps suggest. It decides only past the limits above."""
    reached = rows.model.loss.free_coefficients(rows.model.coef).ravel()
    if is_diverging and _separates(rows, reached, LEAST_NOISE):
        return True
    if len(reached) > LARGEST_ORDER:
        return is_diverging
    if not is_diverging and _few_rows_prove_minimum(rows, len(reached)):
        return False
    candidates = _candidate_directions(rows, len(reached))
    if candidates is None:
        return False
    # What the solver has gained along these directions is most often the answer.
    if _separates(rows, candidates.basis @ (reached @ candidates.basis), candidates.noise):
        return True
    found = None
    if len(reached) <= LARGEST_WHOLE_PROGRAMME:
        found = _has_separating_direction(rows, _with_all_other_directions(candidates))
    if found is None:
        found = _has_separating_direction(rows, candidates)
    return is_diverging if found is None else found


def _count_thinned_rows(order: int) -> int:
    return max(THINNED_ROWS, THINNED_ROWS_PER_COEFFICIENT * order)


def _few_rows_prove_minimum(rows: MarginRows, order: int) -> bool:
    """A direction that separates all rows has no negative margin in some, which may rule it out."""
    count = _count_thinned_rows(order)
    if rows.n_rows < count * max(LEAST_STRIDE, STRIDE_PER_COEFFICIENT * order):
        return False
    few = rows.thinned(count)
    if few is None:
        return False
    multipliers = Multipliers()
    for _ in range(THINNED_ATTEMPTS):
        moments = few.moments(multipliers, 1)
        correction, null_space = _solve(moments)
        if moments.gradient @ correction < PROVING:
            return not _moves_a_margin(rows, null_space)
        multipliers = multipliers.corrected(correction)
    return False


def _candidate_directions(rows: MarginRows, order: int) -> Subspace | None:
    """Return a subspace that holds every separating direction, or None if there can be none."""
    stride = max(rows.n_rows // _count_thinned_rows(order), 1) if rows.may_thin else 1
    multipliers = Multipliers()
    for attempt in range(2 + MOST_CORRECTIONS):
        moments = rows.reduce(MarginBlock.moments, MarginMoments.merged, multipliers, stride)
        correction, null_space = _solve(moments)
        is_proved = moments.gradient @ correction < PROVING
        if is_proved and not _moves_a_margin(rows, null_space):
            return None
        if attempt == 0:  # Tiny multipliers blur the null space, so it is found again without them.
            multipliers = Multipliers(FLOOR * (moments.squares / rows.n_rows) ** 0.5)
            stride = 1
        elif is_proved:
            return null_space
        else:
            multipliers = multipliers.corrected(correction)
    return Subspace(np.eye(order), LEAST_NOISE)


def _solve(moments: MarginMoments) -> tuple[Floats, Subspace]:
    """Return (A'LLA)^-1 g and the null space of A'LLA, by a Cholesky factor with pivoting."""
    order = len(moments.gradient)
    factorise = partial(lapack.dpstrf, moments.gram, LEAST_PIVOT * moments.gram.diagonal().max())
    factor, pivots, rank, _ = decompositions.abandonable(factorise, order**3 / 6)
    solution = np.zeros(order)
    if not rank:
        return solution, Subspace(np.eye(order), LEAST_NOISE)
    kept = pivots[:rank] - 1
    others = pivots[rank:] - 1
    upper = factor[:rank, :rank]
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
    summary = _summarise(rows, direction, noise, 1)
    return bool(summary.largest > noise or len(summary.violations))


def _with_all_other_directions(subspace: Subspace) -> Subspace:
    """Widen a subspace, which a row with a tiny margin can tilt off a separating direction."""
    projector = subspace.basis @ subspace.basis.T
    others = np.eye(len(projector)) - projector
    return Subspace(projector + OTHER_DIRECTIONS * others, LEAST_NOISE)


def _separates(rows: MarginRows, direction: Floats, noise: float) -> bool:
    if not direction.any():
        return False
    summary = _summarise(rows, direction, noise, 1)
    return bool(summary.largest > CLEAR * noise and not len(summary.violations))


def _has_separating_direction(rows: MarginRows, subspace: Subspace) -> bool | None:
    """Maximise the sum of the margins within a box. None means that this grew too large."""
    basis, noise = subspace
    size = basis.shape[1]
    gains = rows.reduce(MarginBlock.total_slopes, partial(np.sum, axis=0)) @ basis
    if not gains.any():
        return False
    gains /= np.abs(gains).max()
    constraints = np.empty((0, size))
    best = np.sign(gains)
    for _ in range(MOST_CUTS):
        summary = _summarise(rows, basis @ best, noise, 2 * size + 20)
        cuts = summary.violators @ basis
        cuts /= np.linalg.norm(cuts, axis=1, keepdims=True)
        cuts = cuts[cuts @ best < -2 * FEASIBILITY]
        if not len(cuts):
            return bool(summary.largest > CLEAR * noise)
        constraints = np.vstack([constraints, cuts])
        if constraints.size > LARGEST_PROGRAMME:
            return None
        result = _maximise(gains, constraints)
        if not result.success:
            return None
        best = result.x
        if np.abs(best).max() < 0.5:  # A direction that gained anything would reach the box.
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


def _summarise(rows: MarginRows, direction: Floats, noise: float, most: int) -> MarginSummary:
    merge = partial(MarginSummary.merged, most=most)
    return rows.reduce(
        MarginBlock.summarise_margins, merge, direction / np.linalg.norm(direction), noise, most
    )
