"""What every search of a grid on folds shares, whatever its loss."""

from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from fastreg._data.source import Folds
from fastreg._design.design import Design
from fastreg._design.schema import Schema
from fastreg._estimators.base import routing_enabled
from fastreg._estimators.grid_model import GridModel, padded
from fastreg._estimators.grid_warning import check_end_of_grid
from fastreg._estimators.parameters import ARRAY, L1_RATIO, either
from fastreg._estimators.solver_options import solving
from fastreg._estimators.units_warning import check_lasso_units, check_likelihood_units
from fastreg._native.threads import own_threads
from fastreg._path.columns import kept_columns
from fastreg._path.curve import Judging
from fastreg._path.designs import design_for_search
from fastreg._path.grid import AutomaticGrid
from fastreg._path.instance import Instance
from fastreg._path.objective import Objective
from fastreg._path.problem import pose
from fastreg._path.room import require_room
from fastreg._path.selection import SINGLE_SPLIT, Choice, Selection, Wishes
from fastreg._path.separation import note_separation
from fastreg._types import CrossValidation, Data, Floats, Indices, Metadata, Scorer, Splitter

AlphaRule: TypeAlias = Literal["min", "1se"]


class GridSearch(GridModel):
    cv: CrossValidation
    alpha_rule: AlphaRule
    store_path: bool
    scoring: str | Scorer | None = None  # not every class takes it, and older pickles lack it

    def get_metadata_routing(self) -> MetadataRouter:
        """Take `sample_weight`, and pass on to the splitter and the scorer what they ask for."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if self.scoring is not None:
            mapping = MethodMapping().add(caller="fit", callee="score")
            router.add(scorer=check_scoring(self, self.scoring), method_mapping=mapping)
        mapping = MethodMapping().add(caller="fit", callee="split")
        return router.add(splitter=check_cv(self.cv), method_mapping=mapping)

    def _route(
        self, splitter: Splitter, sample_weight: Data | None, params: Metadata
    ) -> tuple[Metadata, Metadata]:
        """The parameters for the splitter, and those for the scorer beyond the weights."""
        if not routing_enabled():
            return {}, {}
        routed = process_routing(self, "fit", **params)
        for_splitter = dict(routed.splitter.split)
        if get_routing_for_object(splitter).consumes("split", ["sample_weight"]):
            for_splitter["sample_weight"] = sample_weight
        return for_splitter, {} if self.scoring is None else routed.scorer.score

    def _choices(
        self,
        folds: Folds,
        objective: Objective,
        ratios: Floats,
        grid: Floats | AutomaticGrid,
        judging: Judging,
        is_apart: bool = False,
        preference: Indices | None = None,
    ) -> list[Choice]:
        """One, or one for each target if `is_apart`. A `preference` implies one grid for all."""
        if self.alpha_rule == "1se" and folds.count == 1:
            raise ValueError(SINGLE_SPLIT)
        schema, is_open = folds.whole.schema, isinstance(grid, AutomaticGrid) and grid.is_open
        n_alphas = grid.n_spanning if isinstance(grid, AutomaticGrid) else grid.size
        wishes = Wishes(
            judging, self.alpha_rule == "1se", self.store_path, self.max_features,
            max(n_alphas - 1, 1) / 3 if is_open else None, preference,
        )  # fmt: skip

        source, objective = kept_columns(folds.whole, objective, grid, is_apart)
        objectives = [
            objective.with_ratio(float(ratio))._replace(target=target)
            for target in (range(schema.n_targets) if is_apart else [None])
            for ratio in ratios
        ]
        n_paths, n_stored = len(objectives) * folds.count, len(objectives) // len(ratios)
        n_kept = (self.store_path + n_paths * judging.keeps_fits) * (not schema.is_lazy)
        n_coefs = n_kept * schema.n_targets * schema.n_features
        require_room(
            n_alphas if judging.keeps_fits else grid.size, n_coefs, n_paths * len(judging.gammas)
        )
        with solving(self._solver_options()) as settings:
            folds, design = self._design_for(folds.on(source), n_alphas * len(ratios))
            problem = pose(folds.whole, design, objectives, grid, bool(judging.gammas.min() < 1))
            if objective.likelihood:
                note_separation(Instance(problem.design, problem.objectives[0]), settings)
            if preference is not None:
                problem.grids[:] = problem.grids[problem.grids[:, 0].argmax()]
            if settings.progress:
                n_stored *= self.store_path and self.max_features is None
                settings.progress.expect(problem.design, n_alphas, n_paths + n_stored)
            choices = Selection(folds, problem, settings, wishes).choices()
        for choice in choices:
            if objective.likelihood:
                alpha = choice.grids[choice.ratio, choice.chosen]
                check_likelihood_units(choice.instance, choice.refit, alpha)
            else:
                check_lasso_units(choice.instance, choice.refit)
        return choices

    def _design_for(self, folds: Folds, n_alphas: int) -> tuple[Folds, Design]:
        return design_for_search(folds, self.fit_intercept, n_alphas, self.max_features)

    def _check_end_of_grid(self, choices: list[Choice], grid: Floats | AutomaticGrid) -> None:
        if isinstance(grid, AutomaticGrid) and not grid.is_open:
            with own_threads(self.n_jobs):
                check_end_of_grid(choices, self._solver_options(), 'eps="auto"')

    def _results(
        self, schema: Schema, choice: Choice, ratios: Floats, length: int, is_shared: bool
    ) -> dict[str, object]:
        alphas, tasks = choice.grids[choice.ratio], self._tasks
        grids, (errors, scores, n_nonzero, _) = padded(choice.grids, length, 1), choice.results
        paths: dict[str, Any] = {"deviance_path_": errors}
        if not choice.instance.likelihood:
            paths = {"mse_path_": errors * choice.instance.design.y_unit**2}
        paths |= {"n_nonzero_path_": n_nonzero} | ({"score_path_": scores} if scores.size else {})
        results = self._fitted(schema, choice.refit, tasks) | {
            "dual_gap_": choice.refit.gaps[0],
            "n_iter_": int(choice.refit.n_sweeps[0]),
            "alpha_": alphas[choice.chosen],
            "alpha_min_": alphas[choice.minimum],
            "alpha_1se_": alphas[choice.one_se],
            "alphas_": grids[0] if is_shared or len(ratios) == 1 else grids,
            "_coverage": choice.coverage,
        }
        for name, path in paths.items():
            results[name] = _squeezed(padded(path, length, 1), choice.n_planned)
        if hasattr(self, "l1_ratio"):
            results["l1_ratio_"] = ratios[choice.ratio]
        if choice.path:
            results |= self._stored_path(schema, choice.path, length, tasks)
        return results

    def _chosen_grids(self) -> Floats:
        chosen = np.ravel(getattr(self, "l1_ratio_", 1.0))
        grids = self.alphas_.reshape(np.size(self.alpha_), -1, self.alphas_.shape[-1])
        count = grids.shape[1]
        places = [self._place_of_ratio(ratio, count) if count > 1 else 0 for ratio in chosen]
        is_solved = np.isfinite(getattr(self, "dual_gap_path_", 0.0))
        return np.where(is_solved, grids[np.arange(len(grids)), places], np.nan)

    def _place_of_ratio(self, ratio: float, n_ratios: int) -> int:
        matches = np.flatnonzero((ratios := self._l1_ratios()) == ratio)
        if not len(matches) or len(ratios) != n_ratios:
            raise ValueError("l1_ratio has changed since this model was fitted. Fit it again.")
        return int(matches[0])

    def _l1_ratios(self) -> Floats:
        given = getattr(self, "l1_ratio", 1.0)
        either(L1_RATIO, ARRAY).require(type(self).__name__, "l1_ratio", given)
        for ratio in np.ravel(given).tolist() or [[]]:
            L1_RATIO.require(type(self).__name__, "l1_ratio", ratio)
        return np.ravel(given)


def _squeezed(path: Floats, n_planned: int) -> Floats:
    """Results by l1_ratio, alpha and fold, less the axes for which the user asked for one value.

    scikit-learn drops those too. A grid that the data cut down to one alpha keeps its axis.
    """
    n_ratios, _, n_folds = path.shape
    asked = n_ratios, n_planned, n_folds
    return path.squeeze(tuple(axis for axis, length in enumerate(asked) if length == 1))
