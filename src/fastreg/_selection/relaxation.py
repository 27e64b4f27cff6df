"""The relaxed lasso (Meinshausen, 2007), in the form of Hastie, Tibshirani and Tibshirani (2020):

gamma * the penalised fit + (1 - gamma) * the unpenalised fit on its support.

Where that fit has no minimum, the penalised one stands in, and its gap is NaN.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from fastreg._linalg.subset_factor import SubsetFactor
from fastreg._linalg.subset_least_squares import solve_on_subsets
from fastreg._loss.loss import Loss
from fastreg._native import cost
from fastreg._path.newton_problem import NewtonProblem
from fastreg._path.path import Path, SolvedSegment
from fastreg._path.problem_types import problem_type
from fastreg._path.quadratic_problem import QuadraticProblem
from fastreg._path.scaled_problem import ScaledProblem
from fastreg._path.solutions import Solutions, Start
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
    """Relaxes the segments of one path, in order."""

    def __init__(self, gammas: Floats) -> None:
        self._gammas = gammas
        self._refitter: Refitter | None = None

    def relax(self, solved: SolvedSegment) -> SolvedSegment:
        """Return the relaxed solutions: all those of the first gamma, then those of the next."""
        problem, segment = solved
        gammas = self._gammas
        if gammas.tolist() == [1.0]:
            return solved
        refit = segment
        if len(segment.features):
            if self._refitter is None:
                self._refitter = refitter_type(problem.model.loss)()
            refit = self._refitter.refit(problem, segment)

        def blended(penalised: Floats, free: Floats) -> Floats:
            return np.concatenate([gamma * penalised + (1 - gamma) * free for gamma in gammas])

        relaxed = segment._replace(
            alphas=np.tile(segment.alphas, len(gammas)),
            coefs=blended(segment.coefs, refit.coefs),
            gaps=np.concatenate([segment.gaps if gamma == 1 else refit.gaps for gamma in gammas]),
            n_iter=np.tile(segment.n_iter, len(gammas)),
            is_converged=np.tile(segment.is_converged, len(gammas)),
        )
        if segment.intercepts is not None and refit.intercepts is not None:
            relaxed = relaxed._replace(intercepts=blended(segment.intercepts, refit.intercepts))
        return SolvedSegment(problem, relaxed)


class Refitter(ABC):
    """Fits the supports of one path with no penalty."""

    keeps_bounds: ClassVar[bool]  # Whether its fits stay within the bounds of the penalty.

    @abstractmethod
    def refit(self, problem: ScaledProblem, segment: Segment) -> Segment:
        """Return the segment, with each solution replaced by the free fit on its support."""


class NewtonRefitter(Refitter):
    """Refits by Newton's method. With several classes, a feature that any uses is free in all."""

    keeps_bounds = True

    def __init__(self) -> None:
        self._last_support: set[int] = set()
        self._last_fit: Start | None = None
        self._last_intercepts = np.empty(0)
        # These features have no minimum, and so neither has any support that holds them all.
        self._separating: set[int] | None = None

    def refit(self, problem: ScaledProblem, segment: Segment) -> Segment:
        assert isinstance(problem, NewtonProblem)
        assert segment.intercepts is not None
        coefs = segment.coefs.copy()
        intercepts = segment.intercepts.copy()
        gaps = segment.gaps.copy()
        for i, coef in enumerate(segment.coefs):
            is_used = coef.any(axis=0)
            if not is_used.any():
                continue
            self._move_to(problem, segment.features[is_used], coef[:, is_used])
            if self._last_fit is None:
                gaps[i] = np.nan
                continue
            on_all_columns = problem.units.to_solver(problem.on_columns(self._last_fit))
            coefs[i] = on_all_columns[:, segment.features]
            intercepts[i] = self._last_intercepts
        return segment._replace(coefs=coefs, intercepts=intercepts, gaps=gaps)

    def _move_to(self, problem: NewtonProblem, features: Indices, coef: Floats) -> None:
        support = set(problem.objective.user_features(features).tolist())
        if support == self._last_support:
            return
        self._last_support = support
        self._last_fit = None
        if self._separating is not None and self._separating <= support:
            return
        fit = problem.fit_support(features, coef)
        if fit is None:
            self._separating = support
            return
        assert fit.intercepts is not None
        self._last_fit = problem.to_start(fit, 0)
        self._last_intercepts = fit.intercepts[0]


class LeastSquaresRefitter(Refitter):
    """Refits one target, and shares a factor among the supports."""

    keeps_bounds = False

    def __init__(self) -> None:
        self._gram = SupportGram()
        self._factor = SubsetFactor(LEAST_PIVOT)

    def refit(self, problem: ScaledProblem, segment: Segment) -> Segment:
        design = problem.design
        features = segment.features
        if len(features) > cost.LARGEST_FACTOR:
            raise ValueError(
                f"relax has come to {len(features):,} features, and its limit is "
                f"{cost.LARGEST_FACTOR:,}. End the grid sooner, with max_features or eps."
            )
        gram = self._gram.of(design, features)
        supports = segment.coefs[:, 0] != 0
        coefs, is_solved = self._factor.solve(
            problem.objective.user_features(features),
            gram,
            design.correlations[0, features],
            supports,
            design.n_samples,
        )
        if not is_solved.all():
            coefs[~is_solved] = _of_least_norm(problem, features, gram, supports[~is_solved])
        return segment._replace(coefs=coefs[:, None])


REFITTERS: dict[type[ScaledProblem], type[Refitter]] = {
    QuadraticProblem: LeastSquaresRefitter,
    NewtonProblem: NewtonRefitter,
}


def refitter_type(loss: Loss) -> type[Refitter]:
    return REFITTERS[problem_type(loss)]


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
