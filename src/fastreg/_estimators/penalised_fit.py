"""The fit at one alpha, which the lasso, the elastic net and the group lasso share."""

from typing import Self

import numpy as np

from fastreg._data.source import Source
from fastreg._design.schema import Schema
from fastreg._estimators.base import SingleFit
from fastreg._estimators.lasso_model import LassoModel
from fastreg._estimators.solver_options import given_gram, read_warm_start, solving
from fastreg._estimators.units_warning import check_lasso_units
from fastreg._path.columns import kept_columns
from fastreg._path.designs import design_for_fit, design_for_targets, design_from_gram
from fastreg._path.instance import Instance
from fastreg._path.problem import pose
from fastreg._path.solutions import Solutions
from fastreg._path.targets import fit_apart, fit_together
from fastreg._warnings import warn


class PenalisedFit(LassoModel, SingleFit):
    alpha: float
    l1_ratio: float
    warm_start: bool

    def _fit(self, source: Source, check_gram: bool = True) -> Self:
        schema, alphas = source.schema, np.array([self.alpha], float)
        gram = given_gram(self.precompute)
        self._check_target(schema)
        objective, start = self._objective(schema, self.l1_ratio), None
        if self.warm_start and hasattr(self, "coef_"):
            start = read_warm_start(self.coef_, schema)

        source, objective = kept_columns(source, objective, alphas)
        is_apart = schema.n_targets > 1 and not self._is_joint
        choose, fit = (
            (design_for_targets, fit_apart) if is_apart else (design_for_fit, fit_together)
        )

        with solving(self._solver_options()) as settings:
            if gram is None or not source.rows:
                design = choose(source, objective, alphas[0])
            else:
                design = design_from_gram(source.rows, objective.centred, gram, check_gram)
            design, (objective,), _ = pose(source, design, [objective], alphas)
            solution = fit(instance := Instance(design, objective), alphas, settings, start)

        check_lasso_units(instance, solution)
        results = self._fitted(schema, solution, slice(None) if schema.y_ndim == 2 else 0)
        if schema.y_ndim == 2 and schema.n_targets == 1 and not self._is_joint:
            results["coef_"] = self._fitted(schema, solution, 0)["coef_"]  # as in scikit-learn
        return self._store(schema, **results, **self._progress(instance, solution))

    def _check_target(self, schema: Schema) -> None:
        if self.alpha == 0:
            warn(
                "With alpha=0, this algorithm does not converge well. You are advised to use the "
                "LinearRegression estimator, which gives dependent columns the minimum norm."
            )

    def _progress(self, instance: Instance, fit: Solutions) -> dict[str, object]:
        gaps, n_iter = fit.gaps, fit.n_sweeps.tolist()
        if len(gaps) == 1:
            return {"dual_gap_": gaps[0], "n_iter_": n_iter[0]}
        return {"dual_gap_": gaps, "n_iter_": n_iter}
