"""The problem of the squared loss: one quadratic, which may be known by its moments alone."""

import numpy as np

from fastreg._data.source import Fold, Folds, Source
from fastreg._design.design import Design, RootDesign
from fastreg._design.sparse_moments import SparseMomentDesign
from fastreg._path import designs
from fastreg._path.held_out import HeldOutFit, HeldOutLeastSquares
from fastreg._path.scaled_problem import ScaledProblem, Workload
from fastreg._path.solutions import scatter
from fastreg._solver.results import Segment
from fastreg._solver.subproblem.coordinate_descent import CoordinateDescent
from fastreg._solver.subproblem.interface import SubproblemFactory
from fastreg._types import Flags, Floats


class QuadraticProblem(ScaledProblem):
    has_constant_curvature = True
    uses_spare_threads = True
    reads_all_columns_in_place = False
    units_advice = "Try LassoCV(standardize=True)."

    @classmethod
    def choose_design(cls, source: Source, workload: Workload) -> Design:
        model = workload.objective.model
        if workload.gram is not None and source.rows:
            return designs.design_from_gram(source.rows, model.fit_intercept, workload.gram)
        if workload.only_alpha is None:
            return designs.design_for_path(
                source, model.fit_intercept, workload.n_alphas, 1, workload.max_features
            )
        if model.separates_targets(source.schema.n_targets):
            return designs.design_for_targets(source, model, workload.only_alpha)
        return designs.design_for_fit(source, model, workload.only_alpha)

    @classmethod
    def choose_search_design(cls, folds: Folds, workload: Workload) -> tuple[Folds, Design]:
        fit_intercept = workload.objective.model.fit_intercept
        return designs.design_for_search(
            folds, fit_intercept, workload.n_alphas, workload.max_features
        )

    def residuals(self, segment: Segment) -> Floats:
        return self.rows.target - self.rows.fitted_each(segment.features, segment.coefs)

    def gradient(self, segment: Segment) -> Floats:
        return self.design.gradient_at(segment.features, segment.coefs[-1])

    def null_residuals(self) -> Floats:
        fit = self.fit_unpenalised()
        return self.rows.target[None] if fit is None else self.residuals(fit)

    def null_gradient(self) -> Floats:
        fit = self.fit_unpenalised()
        return self.design.correlations if fit is None else self.gradient(fit)

    @property
    def null_curvature(self) -> float:
        return 1.0

    def training_error(self, segment: Segment, gradient: Floats) -> tuple[float, float]:
        design = self.design
        coef = scatter(segment.coefs[-1], segment.features, gradient.shape[1])
        error = design.squared_target - np.vdot(coef, design.correlations + gradient)
        return max(float(error), 0.0), design.y_scale**2 / len(coef)

    @property
    def deviance_unit(self) -> float:
        return self.design.y_unit**2

    def held_out(
        self, segment: Segment, fold: Fold, sparse_test: SparseMomentDesign | None
    ) -> HeldOutFit:
        target = self.objective.target
        return HeldOutLeastSquares(
            self._on_own_columns(fold),
            self._scaled_coefs(segment),
            self.design.y_mean,
            self.model.fit_intercept,
            is_ill_conditioned=isinstance(self.design, RootDesign),
            targets=slice(None) if target is None else slice(target, target + 1),
            sparse_test=sparse_test,
        )

    def rough_degrees_of_freedom(self, is_used: Flags, alpha: float) -> float:
        return float(np.count_nonzero(is_used))

    def _subproblem(self, design: Design, least_alpha: float) -> SubproblemFactory:
        return CoordinateDescent
