"""Solves the grid of every objective on every fold, as far as it is asked to."""

from collections.abc import Iterator, Sequence

import numpy as np

from fastreg._data.folds import CountedFolds
from fastreg._data.memory import LeaveOneOutFolds
from fastreg._design.design import MomentDesign, RootDesign
from fastreg._native import cost
from fastreg._native.cost import PATHS_IN_STEP
from fastreg._path.monitor import Monitor
from fastreg._path.prepare import PreparedProblems
from fastreg._path.solutions import Start
from fastreg._selection.fold_batch import FoldBatch, SearchContext, in_batches
from fastreg._selection.leave_one_out import can_stack, solve_in_stacks
from fastreg._selection.options import CVOptions
from fastreg._selection.remaining_gain import RemainingGain, remaining_gain, remaining_gain_at
from fastreg._selection.validation_curve import Measurements, ValidationCurve
from fastreg._solver.results import SolverOptions
from fastreg._types import Indices


class FoldSearch:
    """The paths on all the folds. Only if it `is_resumable` may `extend` be called twice."""

    measurements: Measurements

    def __init__(
        self,
        problems: PreparedProblems,
        solver_options: SolverOptions,
        cv_options: CVOptions,
        monitor: Monitor,
        is_resumable: bool,
    ) -> None:
        keeps_solvers = is_resumable and _can_keep_solvers(problems)
        self._context = SearchContext(
            problems, solver_options, cv_options, monitor, is_resumable, keeps_solvers
        )
        # The number of alphas that have been solved, for each objective.
        self.lengths: Indices = np.zeros(len(problems.objectives), int)
        self._paused_batches: list[FoldBatch] = []
        self._first_fold: list[ValidationCurve] = []  # It has a curve for each objective.
        self._stacked_folds: LeaveOneOutFolds | None = None

        folds = problems.folds
        if isinstance(folds, LeaveOneOutFolds) and type(problems.design) is MomentDesign:
            if can_stack(problems, cv_options):
                self._stacked_folds = folds
            folds = folds.by_subtraction()
        if isinstance(problems.design, RootDesign):
            folds = folds.summarised()  # Their cells then share the pass that a factor takes.
        self._folds = CountedFolds(folds)

    @property
    def coverage(self) -> float:
        """How many times over the test sets would fill the rows, and at least 1."""
        return self._folds.coverage

    def extend(self, stops: Indices) -> None:
        """Solve each objective's grid up to its stop."""
        spans = [range(length, stop) for length, stop in zip(self.lengths, stops, strict=True)]
        if self._stacked_folds is not None:
            self._extend_stacks(self._stacked_folds, spans)
        else:
            parts = []
            for batch in self._paused_batches or self._new_batches():
                batch.extend(spans)
                parts.append(batch.measurements)
            self.measurements = Measurements.concatenate(parts)
        self.lengths = np.maximum(self.lengths, stops)

    def finish(self) -> None:
        """Let go of the paused paths, and of their folds."""
        self._paused_batches.clear()
        for curve in self._first_fold:
            curve.last_segment = None

    def start_near(self, objective: int, position: int) -> Start | None:
        """Return the first fold's coefficients at about this place of the objective's grid."""
        if not self._first_fold:
            return None
        return self._first_fold[objective].start_near(position)

    def remaining_gain(self, objective: int) -> RemainingGain:
        """Say what the last solution leaves to gain: on the first fold, or else on all the rows."""
        if self._first_fold:
            last = self._first_fold[objective].last_segment
            assert last is not None
            return remaining_gain(*last)
        problems, options, _, monitor, *_ = self._context
        alpha = problems.grids[objective, self.lengths[objective] - 1]
        return remaining_gain_at(problems.on_all_rows(objective), alpha, options, monitor)

    def _new_batches(self) -> Iterator[FoldBatch]:
        """Make the batches one at a time, so that those that are done can be let go."""
        for folds in in_batches(self._folds, PATHS_IN_STEP):
            is_first = not self._first_fold
            batch = FoldBatch(folds, self._context, is_first)
            if is_first:
                self._first_fold = [batch.curves[0, i] for i in range(len(self.lengths))]
            if self._context.is_resumable:
                self._paused_batches.append(batch)
            yield batch

    def _extend_stacks(self, folds: LeaveOneOutFolds, spans: Sequence[range]) -> None:
        """Solve leave-one-out folds in stacks, and those that no stack can take as plain folds."""
        context = self._context
        rows = folds.whole.data.sample.rows
        if not self.lengths.any():
            n_objectives, n_alphas = context.problems.grids.shape
            self.measurements = Measurements.unsolved(
                n_objectives, n_alphas, len(rows), context.cv_options
            )
        is_left = solve_in_stacks(folds, context, spans, self.measurements)
        if not is_left.any():
            return
        parts = []
        for some in in_batches(folds.holding_out(rows[is_left]), PATHS_IN_STEP):
            batch = FoldBatch(some, context, is_first=False)
            batch.extend(spans)
            parts.append(batch.measurements)
        plain = Measurements.concatenate(parts)
        for objective, span in enumerate(spans):
            at = (objective, ..., slice(span.start, span.stop), slice(None))
            self.measurements.errors[at][..., is_left] = plain.errors[at]
            self.measurements.n_nonzero[at][..., is_left] = plain.n_nonzero[at]


def _can_keep_solvers(problems: PreparedProblems) -> bool:
    """Whether the working sets of all the paths fit in memory while they are paused."""
    design = problems.design
    n_paths = problems.folds.count * len(problems.objectives)
    n_features = len(design.x.mean)
    values_per_feature = n_features  # A row of the Gram matrix.
    if design.scan_work:
        values_per_feature += 3 * design.n_samples  # Its column, with room to grow.
    n_values = n_paths * values_per_feature * min(n_features, design.n_samples)
    return n_paths <= PATHS_IN_STEP or n_values <= cost.MOST_PAUSED
