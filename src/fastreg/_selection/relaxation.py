"""The relaxed lasso (Meinshausen, 2007), in the form of Hastie, Tibshirani and Tibshirani (2020):

gamma * the penalised fit + (1 - gamma) * least squares on its support.
"""

import numpy as np

from fastreg._linalg.subset_factor import SubsetFactor
from fastreg._linalg.subset_least_squares import solve_on_subsets
from fastreg._native import cost
from fastreg._path.path import Path, SolvedSegment
from fastreg._path.scaled_problem import ScaledProblem
from fastreg._path.solutions import Solutions
from fastreg._path.support_gram import SupportGram
from fastreg._solver.results import Segment
from fastreg._types import Flags, Floats, Indices

# A column with a smaller Cholesky pivot counts as dependent. Without pivoting, rounding can leave
# a dependent column nearly this much.
LEAST_PIVOT = 1e-8


def relaxed_solutions(path: Path, gamma: float) -> Solutions:
    relaxation = Relaxation(np.array([gamma]))
    return Solutions.concatenate([relaxation.relax(each).solutions() for each in path.segments])


class Relaxation:
    """Relaxes the segments of one path of one target, in order, and shares a factor among them."""

    def __init__(self, gammas: Floats) -> None:
        self._gammas = gammas
        self._gram = SupportGram()
        self._factor: SubsetFactor | None = None

    def relax(self, solved: SolvedSegment) -> SolvedSegment:
        """Return the relaxed solutions: all those of the first gamma, then those of the next."""
        problem, segment = solved
        n_gammas = len(self._gammas)
        if n_gammas == 1 and self._gammas[0] == 1:
            return solved
        if self._gammas.min() == 1 or not len(segment.features):
            blends = [segment.coefs] * n_gammas
        else:
            refits = self._least_squares(problem, segment)[:, None]
            blends = [gamma * segment.coefs + (1 - gamma) * refits for gamma in self._gammas]
        relaxed = segment._replace(
            alphas=np.tile(segment.alphas, n_gammas),
            coefs=np.concatenate(blends),
            gaps=np.tile(segment.gaps, n_gammas),
            n_iter=np.tile(segment.n_iter, n_gammas),
            is_converged=np.tile(segment.is_converged, n_gammas),
        )
        return SolvedSegment(problem, relaxed)

    def _least_squares(self, problem: ScaledProblem, segment: Segment) -> Floats:
        """Return the least-squares coefficients on each solution's support."""
        design = problem.design
        features = segment.features
        if len(features) > cost.LARGEST_FACTOR:
            raise ValueError(
                f"relax has come to {len(features):,} features, and its limit is "
                f"{cost.LARGEST_FACTOR:,}. End the grid sooner, with max_features or eps."
            )
        gram = self._gram.of(design, features)
        supports = segment.coefs[:, 0] != 0
        if self._factor is None:
            self._factor = SubsetFactor(LEAST_PIVOT)
        coefs, is_solved = self._factor.solve(
            problem.objective.user_features(features),
            gram,
            design.correlations[0, features],
            supports,
            design.n_samples,
        )
        if not is_solved.all():
            coefs[~is_solved] = _of_least_norm(problem, features, gram, supports[~is_solved])
        return coefs


def _of_least_norm(
    problem: ScaledProblem, features: Indices, gram: Floats, supports: Flags
) -> Floats:
    """Solve on supports whose columns are dependent. The norm is the one that the penalty sees."""
    design = problem.design
    x = design.x

    def columns_and_target(at: Indices) -> tuple[Floats, Floats] | None:
        order = features[at].argsort()  # A storage needs its features in increasing order.
        columns = design.columns(features[at][order])
        if columns is None:
            return None
        return columns[order.argsort()], design.target[0]

    if problem.model.standardize:
        deviations = x.deviation[features]
        weights = np.where(deviations > 0, deviations, 1 / x.unit[features]) / x.scale[features]
    else:
        sizes = x.scale[features] * x.unit[features]
        weights = sizes.min() / sizes
    correlations = design.correlations[0, features]
    return solve_on_subsets(gram, correlations, supports, weights, columns_and_target)
