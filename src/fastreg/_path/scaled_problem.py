"""One objective on one design: all that stands between the solver's units and the user's.

The subclasses hold what differs between the squared loss and the others. Everything above them,
such as paths, the sieve and searches, asks a problem and never tests its loss.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from fastreg._data.memory import RowSource
from fastreg._data.source import Fold, Folds, Source
from fastreg._design.design import Design, RowDesign
from fastreg._design.linear_fit import LinearFit
from fastreg._design.sparse_moments import SparseMomentDesign
from fastreg._path.collinearity import well_conditioned
from fastreg._path.designs import GivenGram
from fastreg._path.held_out import HeldOutFit, ScaledCoefs
from fastreg._path.objective import Objective
from fastreg._path.solutions import Solutions, Start, scatter
from fastreg._path.units import UnitConversion
from fastreg._penalty.penalty import Penalty
from fastreg._solver.path_solver import PathSolver
from fastreg._solver.results import AlphaSolver, Segment, SolverOptions
from fastreg._solver.subproblem.interface import SubproblemFactory
from fastreg._types import Flags, Floats, Indices

# The unpenalised features are fitted closely, since the start of a grid depends on their residual.
NULL_FIT_OPTIONS = SolverOptions(tol=1e-10, max_iter=1000)


class Workload(NamedTuple):
    """What a design is chosen for."""

    objective: Objective
    n_alphas: int  # The alphas of all l1_ratios together.
    only_alpha: float | None  # The alpha of a single fit.
    max_features: int | None
    gram: GivenGram | None = None


class ScaledProblem(ABC):
    """An objective on a design. `source` is read only for rows that are not in memory."""

    # Whether the curvature of the null model is that of every other fit.
    has_constant_curvature: ClassVar[bool]
    # Whether a solver shares out its own products among threads that fall idle.
    uses_spare_threads: ClassVar[bool]
    # Whether a fit with no L1 term can read a lazy X without expanding it.
    reads_all_columns_in_place: ClassVar[bool]
    # What to try if the units of the columns have undone the penalty.
    units_advice: ClassVar[str]

    def __init__(self, design: Design, objective: Objective, source: Source | None = None) -> None:
        self.design = design if objective.target is None else design.task(objective.target)
        self.objective = objective
        self.source = source
        self.model = objective.model
        self.penalty = objective.penalty
        # The factor that turns the user's alpha into one for the mean loss.
        self.alpha_scale = 1 / design.total_weight if self.model.sums_loss else 1.0

    @classmethod
    @abstractmethod
    def choose_design(cls, source: Source, workload: Workload) -> Design:
        """Return the form of the data on which a fit or a path is quickest."""

    @classmethod
    @abstractmethod
    def choose_search_design(cls, folds: Folds, workload: Workload) -> tuple[Folds, Design]:
        """Return the design of all the rows, and the folds in the form that suits it."""

    @abstractmethod
    def residuals(self, segment: Segment) -> Floats:
        """Return, for each solution, the vectors whose products with the columns are gradients."""

    @abstractmethod
    def gradient(self, segment: Segment) -> Floats:
        """Return minus the loss's gradient at the last solution, for all the design's features."""

    @abstractmethod
    def null_residuals(self) -> Floats:
        """Return the `residuals` at an infinite alpha."""

    @abstractmethod
    def null_gradient(self) -> Floats:
        """Return the `gradient` at an infinite alpha."""

    @property
    @abstractmethod
    def null_curvature(self) -> float:
        """The mean second derivative of the loss, where the model is only an intercept."""

    @abstractmethod
    def training_error(self, segment: Segment, gradient: Floats) -> tuple[float, float]:
        """Return the last solution's deviance, and the factor that gives it `deviance_unit`."""

    @property
    @abstractmethod
    def deviance_unit(self) -> float:
        """The unit of the held-out deviances."""

    @abstractmethod
    def held_out(
        self, segment: Segment, fold: Fold, sparse_test: SparseMomentDesign | None
    ) -> HeldOutFit:
        """Return these solutions on the fold's training rows, as its test rows see them."""

    @abstractmethod
    def rough_degrees_of_freedom(self, is_used: Flags, alpha: float) -> float:
        """Return about how many parameters a fit on these columns of the design has."""

    @abstractmethod
    def _subproblem(self, design: Design, least_alpha: float) -> SubproblemFactory:
        """Return the solver for working sets. An infinite alpha means that few features enter."""

    @classmethod
    def repays_threads(cls, design: Design) -> bool:
        """Whether the folds of this design are solved sooner side by side."""
        return True

    @property
    def entry_margin(self) -> float:
        """A grid starts this many times above the alpha at which a feature enters."""
        return 1.0

    @property
    def gradient_unit(self) -> float:
        """In this unit, rounding in the gradient has one size, whatever the loss and y's unit."""
        return self.model.loss.residual_factor(self.design.user_y_mean)

    def has_minimum(self) -> bool:
        """Whether the objective has a minimum at every positive alpha."""
        return True

    def of_least_norm(self, segment: Segment) -> Segment:
        """At an alpha of zero, a subclass may return the shortest of the equally good solutions."""
        return segment

    @cached_property
    def units(self) -> UnitConversion:
        return UnitConversion(self.model, self.design, self.alpha_scale)

    @property
    def scaled_penalty(self) -> Penalty:
        return self.units.penalty

    @property
    def rows(self) -> RowDesign:
        assert isinstance(self.design, RowDesign)
        return self.design

    def path_solver(
        self, alphas: Floats, options: SolverOptions, start: Start | None, position: int
    ) -> AlphaSolver:
        """Return the quickest solver for a design that holds every column."""
        return self.solver(alphas, options, start, position)

    def solver(
        self,
        alphas: Floats,
        options: SolverOptions,
        start: Start | None = None,
        position: int = 0,
        sieve_work: float = 0.0,
    ) -> PathSolver:
        design = self._well_conditioned(alphas[position])
        subproblem = self._subproblem(design, np.inf if design.is_sieved else alphas[-1])
        coef = None if start is None else self.units.to_solver(self.on_columns(start))
        return PathSolver(
            design, self.scaled_penalty, subproblem, alphas, options, coef, position, sieve_work
        )

    def fit_unpenalised(self) -> Segment | None:
        """Return the solution at an infinite alpha, or None if all its coefficients are zero."""
        penalty = self.scaled_penalty.at_largest_alpha()
        if not len(penalty.always_active()):
            return None
        design = self._well_conditioned(np.inf)
        subproblem = self._subproblem(design, np.inf)
        (segment,) = PathSolver(design, penalty, subproblem, np.zeros(1), NULL_FIT_OPTIONS).solve()
        return segment

    def to_solutions(self, segment: Segment) -> Solutions:
        coefs = self.units.to_user(segment.features, segment.coefs)
        gaps = segment.gaps * (self.design.squared_target * self.design.y_spread**2)
        return Solutions(
            segment.alphas,
            self.objective.user_features(segment.features),
            self.linear_fit(segment.features, coefs),
            self.deviations(segment.features),
            gaps,
            segment.n_iter,
            segment.is_converged,
            self.total_squares,
        )

    @property
    def total_squares(self) -> float:
        return self.design.squared_target * self.design.y_spread**2 * self.design.n_samples

    def linear_fit(self, columns: Indices, coefs: Floats) -> LinearFit:
        """Return the fit that has these coefficients, in the user's units, on these columns."""
        design = self.design
        unit = design.x.unit[columns]
        return LinearFit(
            coefs,
            x_mean=design.x.mean[columns] * unit,
            y_mean=design.user_y_mean,
            x_spread=design.x.scale[columns] * unit,
            y_spread=design.y_spread,
        )

    def deviations(self, columns: Indices) -> Floats:
        """Return the standard deviations of these columns, in the user's units."""
        return self.design.x.deviation[columns] * self.design.x.unit[columns]

    def to_start(self, segment: Segment, index: int) -> Start:
        coef = self.units.to_user(segment.features, segment.coefs[index][None])[0]
        return Start(self.objective.user_features(segment.features), coef)

    def on_columns(self, start: Start) -> Floats:
        """Lay the coefficients out over the design's columns. They stay in the user's units."""
        features, coef = start
        held = self.objective.features
        if held is not None:
            is_held = np.isin(features, held)
            features = held.searchsorted(features[is_held])
            coef = coef[:, is_held]
        return scatter(coef, features, len(self.penalty.factors))

    def _well_conditioned(self, largest_alpha: float) -> Design:
        return well_conditioned(self.design, self.objective.free_collinear_columns(largest_alpha))

    def _scaled_coefs(self, segment: Segment) -> ScaledCoefs:
        order = segment.features.argsort()
        values = segment.coefs[:, :, order] * self.design.y_scale
        return ScaledCoefs(segment.features[order], values, self.design.x.mean, self.design.x.scale)

    def _on_own_columns(self, fold: Fold) -> Fold:
        """Return the fold with test rows that have the same columns as a sieved design."""
        if not self.design.is_sieved or fold.test.rows is None:
            return fold
        return fold._replace(test=RowSource(replace(self.rows.data, sample=fold.test.rows.sample)))
