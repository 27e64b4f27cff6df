"""The paths of every objective on a few folds, which can be paused and taken further."""

from collections.abc import Iterator, Sequence
from itertools import islice
from threading import Lock
from typing import NamedTuple

from fastreg._data.source import Fold, Folds
from fastreg._native import cost
from fastreg._native.threads import parallel_map, take_turns, this_thread_only
from fastreg._path.monitor import Monitor
from fastreg._path.objective import Objective
from fastreg._path.opening import open_path
from fastreg._path.path import Path, rounds, solve_in_step
from fastreg._path.prepare import PreparedProblems
from fastreg._path.problem_types import problem_type, scaled_problem
from fastreg._selection.options import CVOptions
from fastreg._selection.validation_curve import (
    CurveWriter,
    Measurements,
    PreparedFold,
    ValidationCurve,
)
from fastreg._solver.results import SolverOptions


class SearchContext(NamedTuple):
    """What all the folds of one search share."""

    problems: PreparedProblems
    solver_options: SolverOptions
    cv_options: CVOptions
    monitor: Monitor
    # Whether the paths may be taken further after they have paused.
    is_resumable: bool
    # Whether paused paths keep their solvers. If not, each resumes from its last coefficients.
    keeps_solvers: bool


def in_batches(folds: Folds, size: int) -> Iterator[list[Fold]]:
    remaining = iter(folds)
    batch = list(islice(remaining, size))
    if not batch:
        raise ValueError(
            "No fold has rows with weight in both its training and its test set: cv has no split "
            "with weight to choose alpha by."
        )
    while batch:
        yield batch
        batch = list(islice(remaining, size))


class FoldBatch:
    """Some folds whose paths are solved together.

    The batch empties the list that it is given, since each fold holds on to its moments.
    """

    def __init__(self, folds: list[Fold], context: SearchContext, is_first: bool) -> None:
        n_objectives, n_alphas = context.problems.grids.shape
        self._context = context
        self._folds = [_SharedFold(fold, context) for fold in folds]
        self.measurements = Measurements.unsolved(
            n_objectives, n_alphas, len(folds), context.cv_options
        )
        # These two are by the number of the fold and the number of the objective.
        self.curves = {
            (fold, objective): ValidationCurve(
                self.measurements.select((objective, ..., fold)),
                is_first_fold=is_first and fold == 0,
                is_resumable=context.is_resumable,
            )
            for fold in range(len(folds))
            for objective in range(n_objectives)
        }
        self._paused_paths: dict[tuple[int, int], Path] = {}
        folds.clear()

    def extend(self, spans: Sequence[range]) -> None:
        """Solve these positions of each objective's grid."""
        problems = self._context.problems
        if problem_type(problems.model.loss).repays_threads(problems.design):
            self._extend(spans)
        else:
            with this_thread_only():
                self._extend(spans)

    def _extend(self, spans: Sequence[range]) -> None:
        objectives = [objective for objective, span in enumerate(spans) if span]
        if not self._runs_in_step():
            self._extend_one_by_one(objectives, spans)
            return
        for fold in self._folds:
            fold.n_users = 1
        prepared = parallel_map(_SharedFold.take, self._folds)
        for objective in objectives:
            span = spans[objective]
            solve_in_step([self._path(i, each, objective, span) for i, each in enumerate(prepared)])

    def _runs_in_step(self) -> bool:
        """Paths in step are all alive at once, so their Gram matrices must not dwarf X."""
        design = self._context.problems.design
        largest_gram = min(design.n_samples, len(design.x.mean), cost.LARGEST_GRAM)
        return design.scan_work > largest_gram**2 or design.is_sieved

    def _extend_one_by_one(self, objectives: list[int], spans: Sequence[range]) -> None:
        def job(fold: int, objective: int) -> Iterator[bool]:
            """The fold is prepared only once the job starts, and let go when it ends."""
            path = self._path(fold, self._folds[fold].take(), objective, spans[objective])
            yield from rounds([path])

        for fold in self._folds:
            fold.n_users = len(objectives)
        jobs = [job(fold, each) for fold in range(len(self._folds)) for each in objectives]
        if problem_type(self._context.problems.model.loss).uses_spare_threads:
            parallel_map(all, jobs)
        else:
            take_turns(jobs)

    def _path(self, fold: int, prepared: PreparedFold, objective: int, span: range) -> Path:
        """Return the path of this fold and objective, ready to solve this span of its grid."""
        context = self._context
        path = self._paused_paths.get((fold, objective))
        if path is None:
            curve = self.curves[fold, objective]
            own = self._folds[fold].adapted(context.problems.objectives[objective])
            path = open_path(
                scaled_problem(prepared.design, own),
                context.problems.grids[objective],
                context.solver_options,
                context.monitor,
                start=curve.last_start,
                position=span.start,
                sink=CurveWriter(curve, prepared, context.cv_options),
            )
        if context.keeps_solvers:
            self._paused_paths[fold, objective] = path
        path.stop = span.stop
        return path


class _SharedFold:
    """A fold that the first of its users prepares, and the last lets go."""

    n_users: int

    def __init__(self, fold: Fold, context: SearchContext) -> None:
        self._fold = fold
        self._context = context
        self._lock = Lock()
        self._prepared: PreparedFold | None = None
        self._penalty = None
        if context.cv_options.penalty_for:  # It calls the user's function, on the user's thread.
            assert fold.train.rows is not None
            self._penalty = context.cv_options.penalty_for(fold.train.rows)

    def adapted(self, objective: Objective) -> Objective:
        """Return the objective with this fold's own penalty factors, if it has any."""
        return objective if self._penalty is None else objective.with_full_penalty(self._penalty)

    def take(self) -> PreparedFold:
        context = self._context
        problems = context.problems
        with self._lock:
            if self._prepared is None:
                self._prepared = PreparedFold(
                    self._fold, problems.design, problems.model.fit_intercept, context.cv_options
                )
            prepared = self._prepared
            self.n_users -= 1
            if self.n_users == 0 and not context.keeps_solvers:
                self._prepared = None
            if self.n_users == 0 and not context.is_resumable:
                del self._fold
        return prepared
