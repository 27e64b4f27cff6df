"""Cross-validation over alphas, objectives and gammas."""

from collections.abc import Iterator, Sequence

import numpy as np

from fastreg._data.folds import CountedFolds
from fastreg._data.memory import LeaveOneOutFolds
from fastreg._data.source import Folds
from fastreg._design.design import MomentDesign, RootDesign
from fastreg._native import cost
from fastreg._path.curve import Judging, Results
from fastreg._path.fit import PATHS_IN_STEP, Settings
from fastreg._path.fold_group import FoldGroup, FoldPath, Plan
from fastreg._path.headroom import headroom, headroom_at
from fastreg._path.instance import Instance
from fastreg._path.leave_one_out import solve_left_out
from fastreg._path.problem import Problem
from fastreg._path.solutions import Start
from fastreg._selection.early_stopping import Headroom
from fastreg._selection.held_out import in_groups
from fastreg._types import Indices


class Search:
    """`extend` may be called again only if `is_resumed`."""

    results: Results

    def __init__(
        self, folds: Folds, problem: Problem, settings: Settings, judging: Judging, is_resumed: bool
    ) -> None:
        design, objectives = problem.design, problem.objectives
        n_paths, n_features = folds.count * len(objectives), design.correlations.shape[1]
        each = n_features + 3 * design.n_samples * bool(design.scan_work)
        is_light = n_paths * each * min(n_features, design.n_samples) <= cost.MOST_PAUSED
        keeps_solvers = is_resumed and (n_paths <= PATHS_IN_STEP or is_light)
        self._plan = Plan(problem, settings, judging, is_resumed, keeps_solvers)
        self.lengths: Indices = np.zeros(len(objectives), int)  # of the grids, as far as solved
        self._groups: list[FoldGroup] = []
        self._leads: dict[int, FoldPath] = {}
        self._stacked = None
        is_plain = judging.scorer_for is None and judging.gammas.min() == 1
        is_plain &= (
            objectives[0].target is None and not objectives[0].groups and len(judging.gammas) == 1
        )
        if isinstance(folds, LeaveOneOutFolds) and type(design) is MomentDesign:
            self._stacked, folds = folds if is_plain else None, folds.by_subtraction()
        # Cells share the pass that a factor takes.
        self._folds = CountedFolds(folds.summarised() if isinstance(design, RootDesign) else folds)

    @property
    def coverage(self) -> float:
        """How many times over the test sets would fill the rows, and at least 1."""
        return self._folds.coverage

    def extend(self, stops: Indices) -> None:
        """Solve each objective's grid up to its stop."""
        spans = list(map(range, self.lengths, stops))
        if self._stacked:
            self._leave_one_out(self._stacked, spans)
        else:
            self.results = self._extended(self._groups or self._grouped(self._folds), spans)
        self.lengths = np.maximum(self.lengths, stops)

    def finish(self) -> None:
        """Let go of the paused paths."""
        for path in (path for group in self._groups for path in group.paths.values()):
            path.release()
        self._groups.clear()

    def start_near(self, objective: int, position: int) -> Start | None:
        """One fold's coefficients at about this alpha."""
        return self._leads[objective].curve.start_near(position) if self._leads else None

    def headroom(self, objective: int) -> Headroom:
        """At the last alpha solved, on the first fold, or on all rows if folds are stacked."""
        if self._leads and (latest := self._leads[objective].latest):
            return headroom(*latest)
        design, objectives, grids = self._plan.problem
        alpha = grids[objective, self.lengths[objective] - 1]
        return headroom_at(Instance(design, objectives[objective]), alpha, self._plan.settings)

    def _grouped(self, folds: Folds) -> Iterator[FoldGroup]:
        for some in in_groups(folds, PATHS_IN_STEP):
            group = FoldGroup(some, self._plan, is_first=not (self._leads or self._stacked))
            if not self._stacked:
                self._leads = self._leads or {i: p for (k, i), p in group.paths.items() if not k}
                self._groups += [group] * self._plan.is_resumed
            yield group

    def _extended(
        self, groups: Iterator[FoldGroup] | list[FoldGroup], spans: Sequence[range]
    ) -> Results:
        parts = []
        for group in groups:
            group.extend(spans)
            parts.append(group.results)
        return Results._make(np.concatenate(each, axis=3) for each in zip(*parts, strict=True))

    def _leave_one_out(self, folds: LeaveOneOutFolds, spans: Sequence[range]) -> None:
        problem, rows = self._plan.problem, folds.whole.data.sample.rows
        if not self.lengths.any():
            self.results = Results.empty(problem.grids, self._plan.judging, len(rows))
        is_plain = solve_left_out(folds, self._plan, spans, self.results)
        if is_plain.any():
            plain = self._extended(self._grouped(folds.holding_out(rows[is_plain])), spans)
            for ours, theirs in zip(self.results, plain, strict=True):
                for i, span in enumerate(spans):
                    at = slice(span.start, span.stop)
                    ours[i, :, at][..., is_plain] = theirs[i, :, at]
