"""The held-out errors and scores along the path of one objective on one fold."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from fastreg._data.source import Fold
from fastreg._design.design import Design
from fastreg._path.designs import design_for_fold, sparse_moments_of_test
from fastreg._path.path import SolvedSegment
from fastreg._path.solutions import Start
from fastreg._selection.options import CVOptions
from fastreg._selection.out_of_fold import fold_predictors
from fastreg._selection.relaxation import Relaxation
from fastreg._types import Floats, Indices

# The first fold keeps its solution at every so many alphas, for the refit to start from.
START_SPACING = 8


class Measurements(NamedTuple):
    """What is known of each solution on some folds. NaN, -1 and None stand for those not solved.

    For one curve, the errors and scores are by gamma and alpha, and the rest by alpha. For a search
    there is a first axis for the objectives, and a last for the folds.
    """

    errors: Floats
    scores: Floats | None
    n_nonzero: Indices
    fits: NDArray[Any] | None  # Each entry is a `Solutions`.
    predictors: NDArray[Any] | None  # Each entry is a `FoldPredictors`.

    @classmethod
    def unsolved(
        cls, n_objectives: int, n_alphas: int, n_folds: int, options: CVOptions
    ) -> "Measurements":
        by_gamma = (n_objectives, len(options.gammas), n_alphas, n_folds)
        by_alpha = (n_objectives, n_alphas, n_folds)
        return cls(
            errors=np.full(by_gamma, np.nan),
            scores=np.full(by_gamma, np.nan) if options.scoring else None,
            n_nonzero=np.full(by_alpha, -1),
            fits=np.empty(by_alpha, object) if options.keeps_fold_fits else None,
            predictors=np.empty(by_alpha, object) if options.needs_predictors else None,
        )

    @classmethod
    def concatenate(cls, parts: list["Measurements"]) -> "Measurements":
        """Join the measurements of several batches of folds."""
        tables = zip(*parts, strict=True)
        return cls._make(None if each[0] is None else np.concatenate(each, -1) for each in tables)

    def select(self, index: tuple[Any, ...]) -> "Measurements":
        """Index every table alike."""
        return Measurements._make(None if table is None else table[index] for table in self)


class PreparedFold:
    """What the paths of all objectives on one fold share."""

    def __init__(self, fold: Fold, whole: Design, fit_intercept: bool, options: CVOptions) -> None:
        self.fold = fold
        self.design = design_for_fold(whole, fold.train, fit_intercept)
        self.scorer = None
        if options.scoring and not options.pools_scores:
            self.scorer = options.scoring.for_fold(fold.test)
        self.sparse_test = sparse_moments_of_test(self.design, fold.test)


class ValidationCurve:
    """The measurements of one path, and the few solutions that other fits will start from."""

    def __init__(self, measurements: Measurements, is_first_fold: bool, is_resumable: bool) -> None:
        self.measurements = measurements
        self._is_first_fold = is_first_fold
        self._is_resumable = is_resumable
        self._starts: dict[int, Start] = {}
        # The last solution so far, if the path may be taken further.
        self.last_start: Start | None = None
        # The last segment so far, which the first fold keeps to show whether to go further.
        self.last_segment: SolvedSegment | None = None

    def keep_starts(self, solved: SolvedSegment) -> None:
        positions = solved.segment.positions
        if self._is_first_fold:
            for position in range(positions.start, positions.stop):
                if position % START_SPACING == 0:
                    self._starts[position] = solved.start(position - positions.start)
        if self._is_resumable:
            self.last_start = solved.start(-1)
        if self._is_resumable and self._is_first_fold:
            self.last_segment = solved

    def start_near(self, position: int) -> Start | None:
        if not self._starts:
            return None
        return self._starts[min(self._starts, key=lambda kept: abs(kept - position))]


class CurveWriter:
    """Takes a path's solutions as they arrive, measures them on the test rows, and drops them.

    Only the path holds it, so the fold's data lives no longer than the path does.
    """

    def __init__(self, curve: ValidationCurve, fold: PreparedFold, options: CVOptions) -> None:
        self._curve = curve
        self._fold = fold
        self._options = options
        self._relaxation = Relaxation(options.gammas)

    def append(self, solved: SolvedSegment) -> None:
        errors, scores, n_nonzero, fits, predictors = self._curve.measurements
        at = solved.segment.positions
        problem, relaxed = self._relaxation.relax(solved)
        held_out = problem.held_out(relaxed, self._fold.fold, self._fold.sparse_test)
        errors[:, at] = held_out.deviances().reshape(len(errors), -1)
        if scores is not None and self._fold.scorer:
            estimators = self._estimators(SolvedSegment(problem, relaxed))
            scores[:, at] = self._fold.scorer(held_out, estimators).reshape(len(scores), -1)
        lacks_minimum = np.isnan(relaxed.gaps).reshape(len(errors), -1)
        errors[:, at][lacks_minimum] = np.nan
        if scores is not None:
            scores[:, at][lacks_minimum] = np.nan
        if predictors is not None:
            test = self._fold.fold.test.rows
            assert test is not None
            for position, each in enumerate(fold_predictors(held_out, test, len(errors)), at.start):
                predictors[position] = each
        n_nonzero[at] = solved.segment.support_sizes()
        if fits is not None:
            solutions = solved.solutions()
            for i, position in enumerate(range(at.start, at.stop)):
                fits[position] = solutions.only(i)
        self._curve.keep_starts(solved)

    def _estimators(self, solved: SolvedSegment) -> Iterator[BaseEstimator]:
        assert self._options.as_estimator is not None
        solutions = solved.solutions()
        for i in range(len(solutions.alphas)):
            yield self._options.as_estimator(solutions.only(i), solved.problem.penalty.l1_ratio)
