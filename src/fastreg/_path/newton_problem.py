"""The problem of any loss that is not quadratic, which Newton steps solve on the rows."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from fastreg._data.source import Fold, Folds, Source
from fastreg._design.design import Design, MomentDesign, RowDesign, scan
from fastreg._design.sparse_moments import SparseMomentDesign
from fastreg._path import no_penalty
from fastreg._path.held_out import HeldOutCoupled, HeldOutFit, HeldOutPredictors
from fastreg._path.scaled_problem import ScaledProblem, Workload
from fastreg._path.solutions import Solutions, Start, scatter
from fastreg._penalty.penalty import Penalty
from fastreg._penalty.spec import ElasticNetSpec
from fastreg._solver.path_solver import PathSolver
from fastreg._solver.proximal_newton.factory import NewtonSetup, newton_solver
from fastreg._solver.proximal_newton.loss_on_rows import LossOnRows
from fastreg._solver.results import AlphaSolver, Segment, SolverOptions
from fastreg._solver.smooth.path_solver import SmoothPathSolver, rows_if_smooth
from fastreg._solver.subproblem.interface import SubproblemFactory
from fastreg._types import Flags, Floats, Indices

# The unpenalised features are fitted only approximately. So the first alpha is raised by this
# factor, which keeps every penalised coefficient at zero.
ENTRY_MARGIN = 1 + 1e-3
# With less work than this in a pass for all classes, threads only contend for the GIL.
LEAST_THREADED_WORK = 1e5
# No gap certifies a fit with no penalty, so a relaxed refit has a tighter tol than the default.
REFIT_OPTIONS = SolverOptions(tol=1e-6, max_iter=100)


class NewtonProblem(ScaledProblem):
    has_constant_curvature = False
    uses_spare_threads = False
    reads_all_columns_in_place = True
    units_advice = "Set standardize=True, and choose the penalty by cross-validation."

    @classmethod
    def choose_design(cls, source: Source, workload: Workload) -> Design:
        fit_intercept = workload.objective.model.fit_intercept
        if source.rows is None:  # The moments give the scaling, and each step reads the chunks.
            return MomentDesign(source.moments(), fit_intercept)
        if workload.only_alpha is None and workload.objective.penalty.l1_share > 0:
            source.rows.storage.prepare_for_many_passes()
        return RowDesign(source.rows, fit_intercept)

    @classmethod
    def choose_search_design(cls, folds: Folds, workload: Workload) -> tuple[Folds, Design]:
        return folds, cls.choose_design(folds.whole, workload)

    @classmethod
    def repays_threads(cls, design: Design) -> bool:
        return design.is_sieved or design.scan_work * design.n_tasks > LEAST_THREADED_WORK

    def residuals(self, segment: Segment) -> Floats:
        return np.array([residuals for _, residuals in self._losses_and_residuals(segment)])

    def gradient(self, segment: Segment) -> Floats:
        return scan([self.rows], [self.residuals(segment)[-1]])[0]

    def null_residuals(self) -> Floats:
        fit = self.fit_unpenalised()
        if fit is not None:
            return self.residuals(fit)
        loss = self._scaled_loss
        return loss.at_fitted(loss.null_intercept, 0.0)[1][None]

    def null_gradient(self) -> Floats:
        return scan([self.rows], [self.null_residuals()[0]])[0]

    @cached_property
    def null_curvature(self) -> float:
        loss = self.model.loss
        mean = self.design.user_y_mean
        if isinstance(self.design, RowDesign):
            rows = self._scaled_loss.row_loss
            at = rows.at(self._scaled_loss.null_intercept[:, None] + np.zeros(rows.y.shape))
            return float(rows.mean_hessian(at.curvatures).trace()) / len(mean) or 1.0
        predictors = loss.link(mean) if self.model.fit_intercept else np.zeros(len(mean))
        typical_row = loss.bind(loss.mean(predictors[:, None]), np.ones(1))
        hessian = typical_row.mean_hessian(typical_row.at(predictors[:, None]).curvatures)
        return float(hessian.trace()) / len(mean)

    def training_error(self, segment: Segment, gradient: Floats) -> tuple[float, float]:
        return 2 * self._losses_and_residuals(segment)[-1][0], self.design.y_spread**2

    @property
    def deviance_unit(self) -> float:
        return 1.0

    def held_out(
        self, segment: Segment, fold: Fold, sparse_test: SparseMomentDesign | None
    ) -> HeldOutFit:
        test = self._on_own_columns(fold).test.rows
        assert test is not None
        assert segment.intercepts is not None
        coefs = self._scaled_coefs(segment)
        if self.model.loss.couples_rows:
            return HeldOutCoupled(self.rows.sample, test, self.model.loss, coefs)
        return HeldOutPredictors(test, self.model.loss, coefs, segment.intercepts)

    def rough_degrees_of_freedom(self, is_used: Flags, alpha: float) -> float:
        """Count each column by how little it is shrunk, as if the columns were orthogonal."""
        l2 = self.scaled_penalty.table[is_used, 1]
        with np.errstate(over="ignore"):
            shrinkage = 1 / (1 + alpha * l2 / self.null_curvature)
        return min(float(shrinkage.sum()), self.design.n_samples)

    @property
    def entry_margin(self) -> float:
        return 1.0 if self.penalty.factors.all() else ENTRY_MARGIN

    def has_minimum(self) -> bool:
        """Whether there is a minimum. There is none just if the unpenalised features have none.

        Where nothing at all is penalised, the path finds that out by itself.
        """
        factors = self.penalty.compact().factors
        if factors.all() or not factors.any():
            return True
        fit = self.fit_unpenalised()
        return fit is None or not np.isinf(fit.gaps[0])

    def deviances(self, segment: Segment) -> Floats:
        """Return the mean deviance of each solution on the design's own rows."""
        losses = np.array([loss for loss, _ in self._losses_and_residuals(segment)])
        return 2 * losses * self.design.y_spread * self.design.y_spread

    def fit_support(self, features: Indices, coef: Floats) -> Segment | None:
        """Fit only these features with no penalty, from these coefficients.

        Return None if there is no minimum.
        """
        table = np.zeros_like(self.scaled_penalty.table)
        table[features, 2:] = self.scaled_penalty.table[features, 2:]
        penalty = ElasticNetSpec(l1_ratio=1.0).in_solver_units(table, len(coef))
        design = self._well_conditioned(np.inf)
        start = scatter(coef, features, len(table))
        subproblem = self._subproblem(design, np.inf)
        (fit,) = PathSolver(design, penalty, subproblem, np.zeros(1), REFIT_OPTIONS, start).solve()
        return fit if fit.is_converged[0] else None

    def of_least_norm(self, segment: Segment) -> Segment:
        return no_penalty.of_least_norm(self, segment)

    def to_solutions(self, segment: Segment) -> Solutions:
        solutions = super().to_solutions(segment)
        fit = solutions.fit
        intercepts = segment.intercepts
        assert intercepts is not None
        if fit.coef.shape[1] > 1:  # What all classes share changes nothing, so it is taken out.
            penalty = self.penalty.take(segment.features)
            is_free = (penalty.factors == 0) & penalty.is_unbounded()
            fit.coef[...] -= np.where(is_free, fit.coef.mean(axis=1, keepdims=True), 0.0)
            at_zero = intercepts - fit.coef @ fit.x_mean
            intercepts = intercepts - at_zero.mean(axis=1, keepdims=True)
        return solutions._replace(fit=replace(fit, y_mean=intercepts, y_spread=1.0))

    def path_solver(
        self, alphas: Floats, options: SolverOptions, start: Start | None, position: int
    ) -> AlphaSolver:
        if start is None and alphas[0] == 0:
            start = self._near_start(options)
        smooth = self._smooth_solver(self.scaled_penalty, alphas, options, start, position)
        return smooth or self.solver(alphas, options, start, position)

    def _smooth_solver(
        self,
        penalty: Penalty,
        alphas: Floats,
        options: SolverOptions,
        start: Start | None,
        position: int,
    ) -> SmoothPathSolver | None:
        """Return the quasi-Newton solver, if it suits the problem under this penalty."""
        design = self.design
        loss = self.model.loss
        is_smooth = self.penalty.l1_share == 0 and loss.is_convex and not loss.couples_rows
        if not (isinstance(design, RowDesign) and is_smooth):
            return None
        rows = rows_if_smooth(design, penalty.table, alphas, options)
        if rows is None:
            return None

        def by_newton(alpha: float, coef: Floats | None, max_iter: int) -> Segment:
            subproblem = self._subproblem(design, alpha)
            limited = options._replace(max_iter=max_iter)
            solver = PathSolver(design, penalty, subproblem, np.array([alpha]), limited, coef)
            return solver.solve()[0]

        coef = None if start is None else self.units.to_solver(self.on_columns(start))
        return SmoothPathSolver(
            design, rows, loss, penalty.table, alphas, options, by_newton, coef, position
        )

    def _near_start(self, options: SolverOptions) -> Start | None:
        """Start a large fit with no penalty from one with a slight ridge, which is much quicker."""
        ridge = no_penalty.slight_ridge(self, options)
        if ridge is None:
            return None
        solver = self._smooth_solver(*ridge, start=None, position=0)
        return None if solver is None else self.to_start(next(solver.advance()), 0)

    def _subproblem(self, design: Design, least_alpha: float) -> SubproblemFactory:
        setup = NewtonSetup(
            self.model.loss,
            design,
            self.source,
            self.model.fit_intercept,
            has_l1_term=self.penalty.l1_share > 0,
            least_alpha=least_alpha,
        )
        return partial(newton_solver, setup)

    @cached_property
    def _scaled_loss(self) -> LossOnRows:
        return LossOnRows(self.model.loss, self.rows, self.rows.panel())

    def _losses_and_residuals(self, segment: Segment) -> list[tuple[float, Floats]]:
        assert segment.intercepts is not None
        fitted = self.rows.fitted_each(segment.features, segment.coefs)
        return list(map(self._scaled_loss.at_fitted, segment.intercepts, fitted))
