"""What a solution leaves to be gained at smaller alphas."""

import numpy as np

from fastreg._native import cost
from fastreg._path import candidates
from fastreg._path.fit import Settings, solve
from fastreg._path.instance import Instance
from fastreg._path.sieve import sieve
from fastreg._path.solutions import Start, spread
from fastreg._path.support_gram import SupportGram
from fastreg._selection.early_stopping import Headroom
from fastreg._solver.results import Segment
from fastreg._types import Floats

CHANCE = 2.0  # times the 2 log(p) / n that the best of p columns of noise explains
MOST_OUTSIDERS, LARGEST_SUPPORT = 300, 1500  # whose products are worth a closer look
RIDGE = 1e-7  # keeps dependent columns solvable
LEAST_LEFT = 0.1  # of the rows, for least squares to say anything of new ones


def headroom(instance: Instance, segment: Segment) -> Headroom:
    """Of the segment's last solution."""
    n_features = len(instance.objective.on_all_columns().factors)
    if instance.design.is_sieved:
        instance, segment = _with_best_outsiders(instance, segment)
    design, features, coef = instance.design, segment.features, segment.coefs[-1]
    _, _, lower, upper = instance.units.penalty.table.T
    gradient, full = instance.gradient(segment), spread(coef, features, len(lower))
    if instance.likelihood:  # gains are then in deviance, by the null model's curvature
        gradient = gradient / instance.curvature**0.5
        error, unit = instance.likelihood.deviance(instance.rows, segment), design.y_spread**2
    else:
        error = float(design.squared_target - np.vdot(full, design.correlations + gradient))
        error, unit = max(error, 0.0), design.y_scale**2 / len(coef)
    gains = (np.clip(gradient, lower - full, upper - full) ** 2).sum(axis=0)
    is_outside = ~full.any(axis=0)
    outsiders = np.flatnonzero(is_outside & (gains > 0))
    is_everything = len(outsiders) <= MOST_OUTSIDERS and not (
        design.is_sieved or instance.likelihood
    )
    outsiders = outsiders[np.argsort(-gains[outsiders], kind="stable")[:MOST_OUTSIDERS]]
    support, partial, promise = np.flatnonzero(~is_outside & (gains > 0)), 0.0, np.inf
    if 0 < len(support) <= LARGEST_SUPPORT:
        both = np.concatenate([support, outsiders])
        gram, slopes = SupportGram().of(design, both), gradient[:, both]
        gram[np.diag_indices_from(gram)] += RIDGE
        partial = _largest_partial_gain(gram, slopes, len(support))
        if is_everything and (left := 1 - (len(both) + 1) / design.n_samples) > LEAST_LEFT:
            promise = (error - np.vdot(slopes.T, np.linalg.solve(gram, slopes.T))) / left**2
    figures = error, gains.max(), gains.max(where=is_outside, initial=0.0), partial, promise
    chance = CHANCE * 2 * np.log(n_features + 10) / design.n_samples
    return Headroom._make([*(float(each * unit) for each in figures), chance])


def headroom_at(
    instance: Instance, alpha: float, settings: Settings, start: Start | None = None
) -> Headroom:
    """The headroom of the fit at this alpha, which is solved for the purpose."""
    found: list[Headroom] = []

    def receive(solved: Instance, segment: Segment) -> None:
        found.append(headroom(solved, segment))

    solve([settings.silent().solver(instance, np.array([alpha]), receive, start)])
    return found[0]


def _largest_partial_gain(gram: Floats, slopes: Floats, n_inside: int) -> float:
    """A column that the support nearly spans has far more to give than its gradient shows."""
    inverse, cross = np.linalg.inv(gram[:n_inside, :n_inside]), gram[:n_inside, n_inside:]
    moves = slopes[:, :n_inside] @ inverse
    left = gram.diagonal()[n_inside:] - np.einsum("ij,ij->j", cross, inverse @ cross)
    outside = ((slopes[:, n_inside:] - moves @ cross) ** 2).sum(axis=0) / np.maximum(left, RIDGE)
    return float(np.append((moves**2).sum(axis=0) / inverse.diagonal(), outside).max())


def _with_best_outsiders(instance: Instance, segment: Segment) -> tuple[Instance, Segment]:
    """Add the columns that correlate best with the last residual, whatever their units."""
    residual, whole = (instance.residuals(segment)[-1:], instance.rows.data.sieved)
    wanted = len(segment.features) + cost.FEWEST_CANDIDATES
    query = candidates.query_for(instance, residual, np.ones(1), wanted)
    alike = query.objective._replace(
        standardize=True, factors=np.broadcast_to(1.0, query.objective.factors.shape)
    )
    assert whole is not None
    (found,) = sieve(whole, [query._replace(objective=alike)], is_precise=True)
    wider = candidates.widened(instance, found.features)
    ours, theirs = instance.objective.features, wider.objective.features
    assert ours is not None
    assert theirs is not None
    return wider, segment._replace(features=theirs.searchsorted(ours[segment.features]))
