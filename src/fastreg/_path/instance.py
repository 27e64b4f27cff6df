"""One objective on one design: what stands between the solver's units and the user's."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fastreg._design.design import Design, RowDesign, scan
from fastreg._design.linear_fit import LinearFit
from fastreg._path.collinearity import well_conditioned
from fastreg._path.likelihood import Method, method_for
from fastreg._path.objective import Objective
from fastreg._path.solutions import Solutions, Start, spread
from fastreg._path.units import UnitConversion
from fastreg._solver.path_solver import PathSolver
from fastreg._solver.results import Segment, Stopping
from fastreg._solver.subproblem.coordinate_descent import CoordinateDescent
from fastreg._solver.subproblem.interface import SubproblemFactory
from fastreg._types import Floats, Indices


class Instance:
    def __init__(self, design: Design, objective: Objective) -> None:
        self.design = design if objective.target is None else design.task(objective.target)
        self.objective, self.likelihood = objective, objective.likelihood
        is_summed = self.likelihood and self.likelihood.is_summed
        self.strength = 1 / design.total_weight if is_summed else 1.0  # of alpha, on a mean loss
        self.units = UnitConversion(objective, self.design, self.strength)

    def path_solver(
        self,
        alphas: Floats,
        stopping: Stopping,
        deliver: Callable[[Segment], None],
        start: Start | None = None,
        position: int = 0,
        sieve_work: float = 0.0,
    ) -> PathSolver:
        """The solver works in a well-conditioned basis, but delivers solutions for this design."""
        design, penalty = self._solver_design(alphas[position]), self.units.penalty
        coef = self.units.to_solver(self.on_columns(start)) if start else None
        if coef is not None and design.basis:
            coef = design.basis.from_original(coef)
        deliver = partial(_in_original_basis, design, deliver)
        subproblem = self._subproblem(design, np.inf if design.is_sieved else alphas[-1])
        return PathSolver(
            design, penalty, alphas, stopping, deliver, coef, subproblem, position, sieve_work
        )

    def unpenalised_solver(
        self, stopping: Stopping, deliver: Callable[[Segment], None]
    ) -> PathSolver:
        """The solver for an infinite alpha, which holds each penalised feature nearest zero."""
        design, penalty = self._solver_design(np.inf), self.units.penalty.at_largest_alpha()
        deliver = partial(_in_original_basis, design, deliver)
        subproblem = self._subproblem(design, np.inf)
        return PathSolver(design, penalty, np.zeros(1), stopping, deliver, None, subproblem)

    def _solver_design(self, largest_alpha: float) -> Design:
        return well_conditioned(self.design, self.objective.free_collinear_features(largest_alpha))

    def _subproblem(self, design: Design, least_alpha: float) -> SubproblemFactory:
        """An infinite `least_alpha` suits a fit of only a few of the features."""
        if not self.likelihood:
            return CoordinateDescent
        method: Method = "working sets"
        if least_alpha < np.inf and self.objective.l1_ratio == 0:
            method = "smooth"
        elif least_alpha < np.inf:
            with np.errstate(over="ignore"):
                method = method_for(design, least_alpha * self.units.penalty.table[:, 0])
        return partial(self.likelihood.solver, design, self.objective.centred, method)

    @property
    def rows(self) -> RowDesign:
        assert isinstance(self.design, RowDesign)
        return self.design

    @property
    def curvature(self) -> float:
        """Of the null model's loss."""
        if not self.likelihood:
            return 1.0
        return self.likelihood.null_curvature(self.design, self.objective.centred)

    def residuals(self, segment: Segment) -> Floats:
        if self.likelihood:
            return self.likelihood.residuals(self.rows, segment)
        return self.rows.target - self.rows.fitted_each(segment.features, segment.coefs)

    def gradient(self, segment: Segment) -> Floats:
        """At the last solution, for all the design's features."""
        if self.likelihood:
            return scan([self.rows], [self.residuals(segment)[-1]])[0]
        return self.design.gradient_at(segment.features, segment.coefs[-1])

    @property
    def mean_square_of_y(self) -> float:
        """What the solver's gaps are relative to."""
        return self.design.squared_target * self.design.y_spread**2

    def solutions(self, segment: Segment) -> Solutions:
        coefs = self.units.to_user(segment.features, segment.coefs)
        gaps = segment.gaps * self.mean_square_of_y
        found = self.described(segment.features, coefs, gaps, segment.n_sweeps)
        if (intercepts := segment.intercepts) is None:
            return found
        if coefs.shape[1] > 1:  # what all classes share changes nothing, so it is taken out
            is_free = self.objective.factors[segment.features] == 0
            coefs -= is_free * coefs.mean(axis=1, keepdims=True)
            at_zero = intercepts - coefs @ found.model.x_mean
            intercepts = intercepts - at_zero.mean(axis=1, keepdims=True)
        return found._replace(model=replace(found.model, y_mean=intercepts, y_spread=1.0))

    def described(self, at: Indices, coefs: Floats, gaps: Floats, n_sweeps: Indices) -> Solutions:
        """Given the user's coefficients, for these of the design's columns."""
        design, x, kept = self.design, self.design.x, self.objective.features
        unit, y_mean = x.unit[at], design.y_mean * design.y_unit
        model = LinearFit(coefs, x.mean[at] * unit, y_mean, x.scale[at] * unit, design.y_spread)
        features = at if kept is None else kept[at]
        return Solutions(features, model, x.deviation[at] * unit, gaps, n_sweeps)

    def start(self, segment: Segment, index: int) -> Start:
        at, kept = segment.features, self.objective.features
        coef = self.units.to_user(at, segment.coefs[index][None])[0]
        return Start(at if kept is None else kept[at], coef)

    def on_columns(self, start: Start) -> Floats:
        """The user's coefficients, laid out over the design's columns."""
        (features, coef), kept = start, self.objective.features
        if kept is not None:
            is_kept = np.isin(features, kept)
            features, coef = kept.searchsorted(features[is_kept]), coef[:, is_kept]
        return spread(coef, features, len(self.objective.factors))


def _in_original_basis(
    design: Design, deliver: Callable[[Segment], None], segment: Segment
) -> None:
    if design.basis:
        features, coefs = design.basis.to_original(segment.features, segment.coefs)
        segment = segment._replace(features=features, coefs=coefs)
    deliver(segment)
