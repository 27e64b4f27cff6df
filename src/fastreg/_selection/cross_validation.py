"""`cross_validate`: search a grid on folds, choose by a rule, and refit to all the rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fastreg._data.source import Folds
from fastreg._native.threads import parallel_map
from fastreg._path.grid import AutomaticGrid, Grid
from fastreg._path.memory_limit import require_memory
from fastreg._path.model import Model
from fastreg._path.monitor import Monitor, monitoring
from fastreg._path.opening import open_path
from fastreg._path.path import Path
from fastreg._path.prepare import PreparedProblems, prepare_search
from fastreg._path.units_warning import check_solution_units
from fastreg._selection.fold_search import FoldSearch
from fastreg._selection.grid_warning import check_end_of_grid
from fastreg._selection.open_grid import alphas_to_add, first_length
from fastreg._selection.options import CVOptions
from fastreg._selection.out_of_fold import by_row
from fastreg._selection.relaxation import relaxed_solutions
from fastreg._selection.result import ChosenFits, CVResult
from fastreg._selection.rules import SINGLE_SPLIT, choose, refuse_pooled_one_se
from fastreg._selection.validation_curve import Measurements
from fastreg._solver.results import SolverOptions
from fastreg._types import Indices


def cross_validate(
    folds: Folds,
    models: Sequence[Model],
    grid: Grid,
    solver_options: SolverOptions,
    cv_options: CVOptions,
) -> CVResult:
    """Choose one of the models, which differ only in their l1_ratio, and an alpha of the grid.

    If the models separate the targets, each target has a search of its own.
    """
    if cv_options.rule == "1se" and folds.count == 1:
        raise ValueError(SINGLE_SPLIT)
    if cv_options.scoring and cv_options.scoring.needs_pooling(folds):
        refuse_pooled_one_se(cv_options.rule)
        cv_options = cv_options._replace(pools_scores=True)
    _require_memory(folds, models, grid, cv_options)
    with monitoring(solver_options) as monitor:
        problems = prepare_search(
            folds,
            models,
            grid,
            solver_options.max_features,
            is_relaxed=bool(cv_options.gammas.min() < 1),
            shares_grid=cv_options.tie_order is not None,
        )
        if not problems.on_all_rows(0).has_minimum():
            monitor.record_no_minimum()
        grid_search = _GridSearch(problems, grid, solver_options, cv_options, monitor)
        while grid_search.needs_more_alphas():
            grid_search.search.extend(grid_search.stops)
        results = grid_search.choose_and_refit()
    grid_search.warn_of_pitfalls(results)
    return results[0] if problems.objectives[0].target is None else CVResult.stack(results)


def _require_memory(folds: Folds, models: Sequence[Model], grid: Grid, options: CVOptions) -> None:
    schema = folds.whole.schema
    n_paths = folds.count * len(models)
    if models[0].separates_targets(schema.n_targets):
        n_paths *= schema.n_targets
    n_alphas = grid.size
    n_kept_paths = 1 if options.keeps_path else 0
    if options.keeps_fold_fits:
        n_alphas = grid.usual_size
        n_kept_paths += n_paths
    n_coefs = n_kept_paths * schema.n_dense_coefs
    if options.needs_predictors:
        assert folds.whole.rows is not None
        n_coefs += folds.whole.rows.targets.size * len(models) * len(options.gammas)
    require_memory(n_alphas, n_coefs, n_paths * len(options.gammas))


class _GridSearch:
    """Decides how far each grid is solved, and then makes each target's choice."""

    def __init__(
        self,
        problems: PreparedProblems,
        grid: Grid,
        solver_options: SolverOptions,
        cv_options: CVOptions,
        monitor: Monitor,
    ) -> None:
        self._problems = problems
        self._grid = grid
        self._options = solver_options
        self._cv_options = cv_options
        self._monitor = monitor
        # Only the fit to all the rows can end a grid by having too many features.
        self._unlimited_options = solver_options.with_max_features(None)
        self.search = FoldSearch(
            problems, self._unlimited_options, cv_options, monitor, grid.is_open
        )
        self._paths_on_all_rows: dict[int, Path] = {}

        n_objectives, n_alphas = problems.grids.shape
        # The objectives of one target, which differ in their l1_ratio, are consecutive.
        self._objectives_by_target = np.arange(n_objectives).reshape(-1, len(problems.l1_ratios))
        # Each grid is over at its end, and is to be solved up to its stop for now.
        self._ends: Indices = np.full(n_objectives, n_alphas)
        self.stops: Indices = np.full(n_objectives, first_length(grid))

        n_paths = problems.folds.count * n_objectives
        if cv_options.keeps_path and solver_options.max_features is None:
            n_paths += len(self._objectives_by_target)
        monitor.expect(problems.design, grid.usual_size, n_paths)

    def needs_more_alphas(self) -> bool:
        """Move the `stops` on if the errors so far call for it, and say whether any lie ahead."""
        lengths = self.search.lengths
        if lengths.any() and not self._grid.is_open:
            return False
        if lengths.any():
            self._move_stops()
        if self._options.max_features is not None:
            growing = np.flatnonzero(np.minimum(self.stops, self._ends) > lengths).tolist()
            self._ends[growing] = parallel_map(self._extend_on_all_rows, growing)
        np.minimum(self.stops, self._ends, out=self.stops)
        return bool((self.stops > lengths).any())

    def choose_and_refit(self) -> list[CVResult]:
        self.search.finish()
        n_folds = self.search.measurements.errors.shape[-1]
        if self._cv_options.rule == "1se" and n_folds == 1:
            raise ValueError(SINGLE_SPLIT)
        return parallel_map(self._choose_and_refit, list(self._objectives_by_target))

    def warn_of_pitfalls(self, results: list[CVResult]) -> None:
        """Warn of units that undo the penalty, and once of a grid that ends too soon."""
        open_grid_option = None if self._grid.is_open else self._cv_options.open_grid_option
        for result, objectives in zip(results, self._objectives_by_target, strict=True):
            objective = objectives[result.ratio_index]
            problem = self._problems.on_all_rows(objective)
            check_solution_units(problem, result.fits[0].refit)
            if open_grid_option is not None:
                start = self.search.start_near(objective, len(result.grid))
                options = self._unlimited_options
                if check_end_of_grid(result, problem, options, start, open_grid_option):
                    open_grid_option = None

    def _move_stops(self) -> None:
        """The objectives of one target go on together, so that their grids have one length."""
        assert isinstance(self._grid, AutomaticGrid)
        for objectives in self._objectives_by_target:
            n_more = max(self._alphas_wanted(each, self._grid) for each in objectives.tolist())
            self.stops[objectives] += n_more
            if n_more == 0:
                self._ends[objectives] = self.stops[objectives]

    def _alphas_wanted(self, objective: int, grid: AutomaticGrid) -> int:
        length = self.stops[objective]
        if length == self._ends[objective]:
            return 0
        errors = self.search.measurements.errors[objective, :, :length]
        errors = np.where(np.isnan(errors), np.inf, errors)  # A relaxed fit may have no minimum.
        best_gammas = errors.mean(axis=2).argmin(axis=0)
        return alphas_to_add(
            errors[best_gammas, np.arange(length)],
            grid,
            self._problems.model.loss,
            self.search.coverage,
            partial(self.search.remaining_gain, objective),
        )

    def _extend_on_all_rows(self, objective: int) -> int:
        return self._path_on_all_rows(objective).extend(self.stops[objective])

    def _path_on_all_rows(self, objective: int) -> Path:
        if objective not in self._paths_on_all_rows:
            monitor = self._monitor
            if self._options.max_features is not None:  # Its length is not known in advance.
                monitor = monitor.without_progress()
            problem = self._problems.on_all_rows(objective)
            path = open_path(problem, self._problems.grids[objective], self._options, monitor)
            self._paths_on_all_rows[objective] = path
        return self._paths_on_all_rows[objective]

    def _choose_and_refit(self, objectives: Indices) -> CVResult:
        problems = self._problems
        options = self._cv_options
        length = self.search.lengths[objectives].max()
        measured = self.search.measurements.select((objectives, ..., slice(length), slice(None)))
        problem = problems.on_all_rows(objectives[0])
        if options.pools_scores:
            self._score_pooled(objectives, measured)
        result = CVResult(
            alphas=problems.grids[objectives, :length],
            errors=measured.errors,
            error_name=problems.model.loss.deviance_name,
            scores=measured.scores,
            score_name=options.scoring.name if options.scoring else None,
            n_nonzero=measured.n_nonzero,
            l1_ratios=problems.l1_ratios,
            gammas=options.gammas,
            error_unit=problem.deviance_unit,
            coverage=self.search.coverage,
            n_planned=self._grid.size,
        )
        starts_at_empty_classifier = self._grid.is_open and problems.model.loss.has_classes
        while True:
            result = choose(result, options.rule, options.tie_order, starts_at_empty_classifier)
            fits = self._refit(objectives[result.ratio_index], result)
            if not np.isnan(fits.refit.gaps[0]):
                break
            # On all the rows this support has no unpenalised minimum, so it cannot be relaxed.
            result.rule_out_relaxing()
        predictors = None
        if options.keeps_predictors:
            assert measured.predictors is not None
            assert problems.folds.whole.rows is not None
            by_fold = measured.predictors[result.ratio_index, result.chosen_index]
            n_rows = problems.folds.whole.rows.sample.n_rows
            predictors = by_row(by_fold, result.gamma_index, n_rows)
        return result._replace(fits=[fits._replace(fold_fits=measured.fits, predictors=predictors)])

    def _score_pooled(self, objectives: Indices, measured: Measurements) -> None:
        """Give every fold the score of all the folds' predictions together."""
        scoring = self._cv_options.scoring
        data = self._problems.folds.whole.rows
        assert scoring is not None
        assert data is not None
        assert measured.predictors is not None
        assert measured.scores is not None
        target = self._problems.objectives[objectives[0]].target
        targets = slice(None) if target is None else slice(target, target + 1)
        for ratio, length in enumerate(self.search.lengths[objectives]):
            scores = scoring.pooled_scores(data, measured.predictors[ratio, :length], targets)
            measured.scores[ratio, :, :length] = scores[..., None]
        measured.scores[np.isnan(measured.errors)] = np.nan

    def _refit(self, objective: int, result: CVResult) -> ChosenFits:
        chosen = result.chosen_index
        start = self.search.start_near(objective, chosen)
        whole_path = None
        if self._cv_options.keeps_path or objective in self._paths_on_all_rows:
            path = self._path_on_all_rows(objective)
            path.extend(self.search.lengths[objective])
            start = path.solutions().start(chosen)
            if self._cv_options.keeps_path:
                whole_path = relaxed_solutions(path, result.gamma)
            del path, self._paths_on_all_rows[objective]  # Its working set may be large.

        path = open_path(
            self._problems.on_all_rows(objective),
            np.array([result.alpha]),
            self._unlimited_options,
            self._monitor.without_progress(),
            start,
        )
        path.extend(1)
        refit = relaxed_solutions(path, result.gamma)
        if whole_path is not None:  # A single fit is polished further than those of a path.
            whole_path = whole_path.with_solution(chosen, refit)
        return ChosenFits(refit, whole_path)
