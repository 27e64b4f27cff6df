"""What the logistic and Poisson classes share: the fit at one alpha, and the design of a search."""

from collections.abc import Callable
from typing import NoReturn

import numpy as np
from scipy import sparse

from fastreg._data.reading import is_read_in_chunks, paired_in_memory
from fastreg._data.source import Folds, Source
from fastreg._data.validation import is_dask, read_weights, refuse_masked
from fastreg._design.design import Design, MomentDesign, RowDesign
from fastreg._design.schema import Schema
from fastreg._estimators.base import unchanged
from fastreg._estimators.grid_search import GridSearch
from fastreg._estimators.lasso_model import LassoModel
from fastreg._estimators.solver_names import reported_solver
from fastreg._estimators.solver_options import SolverOptions, read_warm_start, solving
from fastreg._estimators.units_warning import check_likelihood_units
from fastreg._path.columns import kept_columns
from fastreg._path.instance import Instance
from fastreg._path.least_norm import of_least_norm
from fastreg._path.likelihood import Likelihood
from fastreg._path.objective import Objective
from fastreg._path.problem import pose
from fastreg._path.separation import note_separation
from fastreg._path.solutions import Start
from fastreg._path.whole_path import WholePath
from fastreg._types import Data, Floats


class LikelihoodModel(LassoModel):
    warm_start: bool
    solver: str

    @property
    def fit_moments(self) -> NoReturn:
        """Not available: this loss needs the rows."""
        raise AttributeError(
            f"{type(self).__name__} has no fit_moments: Moments determine only the squared loss. "
            "For data that is larger than memory, give fit a Dask collection or a LazyMatrix."
        )

    @property
    def _has_free_intercept(self) -> bool:
        """Whether there is an intercept with no penalty, which centring takes out."""
        return self.fit_intercept

    def _solver_options(self) -> SolverOptions:
        return SolverOptions(self.tol, self.max_iter, verbose=self.verbose)

    def _solve(
        self, source: Source, likelihood: Likelihood, alpha: float, l1_ratio: float
    ) -> dict[str, object]:
        """The attributes of the fit."""
        schema = source.schema
        alphas = np.array([alpha], float)
        start = self._start(schema)
        solver = self._reported_solver(source, alpha * l1_ratio > 0)
        objective = self._objective(schema, l1_ratio if alpha else 0.0)
        objective = objective._replace(likelihood=likelihood)
        if alpha:
            source, objective = self._penalised_problem(source, objective)
        source, objective = kept_columns(source, objective, alphas)
        with solving(self._solver_options()) as settings:
            design: Design
            if source.rows:
                design = RowDesign(source.rows, objective.centred)
            else:
                design = MomentDesign(source.moments(), objective.centred)
            design, (posed,), _ = pose(source, design, [objective], alphas)
            if settings.progress:
                settings.progress.expect(design, n_alphas=1, n_paths=1)
            path = WholePath(instance := Instance(design, posed), alphas, settings, start)
            path.extend(1)
            if alpha:
                note_separation(instance, settings)
        ((instance, segment),) = path.parts
        if not alpha:
            segment = of_least_norm(instance := Instance(design, objective), segment)
        fit = instance.solutions(segment)
        check_likelihood_units(instance, fit, alpha)
        progress = {"dual_gap_": fit.gaps[0], "n_iter_": int(fit.n_sweeps[0])}
        return self._fitted(schema, fit, self._tasks) | progress | {"solver_": solver}

    def _start(self, schema: Schema) -> Start | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        coef = self.coef_
        if sparse.issparse(coef):
            coef = sparse.csr_array(coef).toarray()
        return read_warm_start(coef, schema)

    def _penalised_problem(self, source: Source, objective: Objective) -> tuple[Source, Objective]:
        """The problem that the solver is given. Only liblinear's differs from the user's."""
        return source, objective

    def _reported_solver(self, source: Source, has_l1_term: bool) -> str:
        is_wide = source.rows is not None and source.rows.sample.n_rows < source.schema.n_features
        return reported_solver(self.solver, has_l1_term, is_wide)

    def _mean_terms(
        self, X: Data, y: Data, weights: Data | None, terms: Callable[[Floats, np.ndarray], Floats]
    ) -> Floats:
        """The weighted mean of each row of `terms(predictors, y)`."""
        if is_dask(X):
            from fastreg._data.dask.prediction import mean_terms

            return mean_terms(self, X, y, weights, terms)
        y, weights = paired_in_memory(X, y, weights)
        predictors = self._respond(X, unchanged)
        refuse_masked(y=y)
        if len(y := np.asarray(y)) != len(predictors):
            lengths = [len(predictors), len(y)]
            raise ValueError(
                f"Found input variables with inconsistent numbers of samples: {lengths}"
            )
        return np.average(terms(predictors, y), axis=1, weights=read_weights(weights, len(y)))


class LikelihoodSearch(LikelihoodModel, GridSearch):
    def _design_for(self, folds: Folds, n_alphas: int) -> tuple[Folds, Design]:
        data = folds.whole.rows
        assert data is not None
        data.storage.prepare_for_many_passes()
        return folds, RowDesign(data, self._has_free_intercept)

    def _refuse_misfits(self, X: Data, ratios: Floats) -> None:
        if self.max_features is not None and not ratios.min():
            raise ValueError("max_features needs an L1 term. Set every l1_ratio above 0, say to 1.")
        if is_read_in_chunks(X, may_sieve=bool(ratios.min() > 0)):
            raise ValueError(
                f"{type(self).__name__} takes a Dask array only if it is wide and every l1_ratio "
                "is above 0: each step of each fold would be a pass. Search on a sample in memory, "
                f"and fit {self._plain_class().__name__} to the whole."
            )
