"""How much of its training error a solution leaves for smaller alphas to remove.

With columns of norm one, moving a single feature to its best value removes the square of its
gradient. Other losses than the squared one are judged by the curvature of their null model.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastreg._native import cost
from fastreg._path import candidates
from fastreg._path.monitor import Monitor
from fastreg._path.opening import open_path
from fastreg._path.scaled_problem import ScaledProblem
from fastreg._path.solutions import Start, scatter
from fastreg._path.support_gram import SupportGram
from fastreg._solver.results import Segment, SolverOptions
from fastreg._solver.screening.sieve import sieve
from fastreg._types import Floats

# The best of p columns of noise explains about 2 log(p) / n. This multiple of it counts as chance.
CHANCE_MARGIN = 2.0
# The cross-products are looked at for this many of the best inactive features, and for a support
# of up to this size.
MAX_INACTIVE = 300
LARGEST_SUPPORT = 1500
# This much is added to the diagonal of those products, to keep dependent columns solvable.
RIDGE = 1e-7
# Least squares says something of new rows only if it leaves this share of the degrees of freedom.
LEAST_FREE_SHARE = 0.1


class RemainingGain(NamedTuple):
    """What a solution leaves to gain. All but `chance` are in the units of the held-out errors."""

    training_error: float
    # The most that any one feature could take off that error, were its penalty lifted.
    marginal: float
    # The most that any one feature with a coefficient of zero could take off it.
    inactive: float
    # The most that any one feature could take off it, with the support refitted around it.
    partial: float
    # The held-out error to expect of least squares on all features. Infinite if it is not known.
    least_squares_error: float
    # The share of the error that some feature would explain by chance.
    chance: float

    @property
    def largest(self) -> float:
        return max(self.marginal, self.partial)


def remaining_gain_at(
    problem: ScaledProblem,
    alpha: float,
    options: SolverOptions,
    monitor: Monitor,
    start: Start | None = None,
) -> RemainingGain:
    """Solve at this alpha, and say what that solution leaves."""
    path = open_path(problem, np.array([alpha]), options, monitor.without_progress(), start)
    path.extend(1)
    return remaining_gain(*path.segments[0])


def remaining_gain(problem: ScaledProblem, segment: Segment) -> RemainingGain:
    """Say what the segment's last solution leaves."""
    n_features = len(problem.objective.full_penalty.factors)
    if problem.design.is_sieved:
        problem, segment = _with_best_inactive(problem, segment)
    design = problem.design
    _, _, lower, upper = problem.scaled_penalty.table.T
    coef = scatter(segment.coefs[-1], segment.features, len(lower))
    gradient = problem.gradient(segment)
    error, unit = problem.training_error(segment, gradient)
    gradient = gradient / problem.null_curvature**0.5
    gains = (np.clip(gradient, lower - coef, upper - coef) ** 2).sum(axis=0)

    is_inactive = ~coef.any(axis=0)
    support = np.flatnonzero(~is_inactive & (gains > 0))
    inactive = np.flatnonzero(is_inactive & (gains > 0))
    has_every_feature = len(inactive) <= MAX_INACTIVE and not design.is_sieved
    inactive = inactive[np.argsort(-gains[inactive], kind="stable")[:MAX_INACTIVE]]
    partial_gain = 0.0
    least_squares_error = np.inf
    if 0 < len(support) <= LARGEST_SUPPORT:
        features = np.concatenate([support, inactive])
        slopes = gradient[:, features]
        gram = SupportGram().of(design, features)
        gram[np.diag_indices_from(gram)] += RIDGE
        partial_gain = _largest_partial_gain(gram, slopes, len(support))
        free_share = 1 - (len(features) + 1) / design.n_samples
        if has_every_feature and problem.has_constant_curvature and free_share > LEAST_FREE_SHARE:
            # This is generalised cross-validation (Craven and Wahba, 1979).
            explained = np.vdot(slopes.T, np.linalg.solve(gram, slopes.T))
            least_squares_error = (error - explained) / free_share**2
    return RemainingGain(
        training_error=float(error * unit),
        marginal=float(gains.max() * unit),
        inactive=float(gains.max(where=is_inactive, initial=0.0) * unit),
        partial=float(partial_gain * unit),
        least_squares_error=float(least_squares_error * unit),
        chance=CHANCE_MARGIN * 2 * np.log(n_features + 10) / design.n_samples,
    )


def _largest_partial_gain(gram: Floats, slopes: Floats, n_active: int) -> float:
    """Return the most that one feature could gain, with the support refitted around it.

    A column that the support nearly spans has far more to give than its gradient shows. The
    first `n_active` features of the Gram matrix and of the slopes are the support.
    """
    inverse = np.linalg.inv(gram[:n_active, :n_active])
    cross_products = gram[:n_active, n_active:]
    refit = slopes[:, :n_active] @ inverse
    active_gains = (refit**2).sum(axis=0) / inverse.diagonal()
    spanned = np.einsum("ij,ij->j", cross_products, inverse @ cross_products)
    unspanned = np.maximum(gram.diagonal()[n_active:] - spanned, RIDGE)
    inactive_gains = ((slopes[:, n_active:] - refit @ cross_products) ** 2).sum(axis=0) / unspanned
    return float(np.append(active_gains, inactive_gains).max())


def _with_best_inactive(problem: ScaledProblem, segment: Segment) -> tuple[ScaledProblem, Segment]:
    """Add the columns that correlate best with the last residual, whatever their units."""
    n_wanted = len(segment.features) + cost.FEWEST_CANDIDATES
    query = candidates.query_for(problem, problem.residuals(segment)[-1:], np.ones(1), n_wanted)
    alike = replace(query.penalty, factors=np.ones(1))
    query = query._replace(penalty=alike, standardize=True)
    (result,) = sieve(problem.rows.data.all_columns, [query], in_float64=True)
    wider = candidates.with_more_candidates(problem, result.features)
    assert wider.objective.features is not None
    support = problem.objective.user_features(segment.features)
    return wider, segment._replace(features=wider.objective.features.searchsorted(support))
