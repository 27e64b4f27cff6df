"""What inference is given, and what it hands back."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from fastreg._data.source import Source
from fastreg._path.model import Model
from fastreg._penalty.spec import PenaltySpec, Slopes
from fastreg._types import Flags, Floats, Indices


class FittedProblem(NamedTuple):
    """A model, its data and its solution. The source has one target, or one for each class."""

    source: Source
    model: Model
    alpha: float
    all_coefs: Floats  # The solution has a row for each class or target.
    outputs: slice  # These of its rows belong to the source.
    intercept: Floats
    has_intercept: bool  # A Cox model has none, though its columns may be centred.
    is_intercept_free: bool  # Under liblinear's objective it has a penalty.
    tol: float
    epsilon: float  # The solution was stored with this relative precision.
    categories: list[Indices]  # The levels of each category. The first is its reference.

    @property
    def coef(self) -> Floats:
        return self.all_coefs[self.outputs]

    @property
    def penalty(self) -> PenaltySpec:
        return self.model.penalty.for_features(self.source.schema.n_features)

    @property
    def is_excluded(self) -> Flags:
        """Whether each feature was held at zero, and so is no part of the model."""
        return (self.penalty.lower == 0) & (self.penalty.upper == 0)

    @property
    def is_penalised(self) -> bool:
        return self.alpha > 0 and bool(self.penalty.factors[~self.is_excluded].any())

    @property
    def has_l1_term(self) -> bool:
        return self.is_penalised and self.penalty.l1_share > 0

    @property
    def free_outputs(self) -> slice:
        """The rows of `coef` that can be estimated. Classes are measured against the first."""
        return slice(1 if len(self.intercept) > 1 else 0, None)

    def with_levels(self, is_present: Flags) -> "FittedProblem":
        """Drop from each category the levels that no row has, since they are no reference."""
        present = [levels[is_present[levels]] for levels in self.categories]
        return self._replace(categories=[levels for levels in present if len(levels)])

    def slopes(self, deviations: Floats, total_weight: float) -> Slopes:
        """Return the slopes of the penalty, beside a loss that is a mean over the rows."""
        scale = np.where(deviations > 0, deviations, 1.0) if self.model.standardize else 1.0
        strength = self.alpha / total_weight if self.model.sums_loss else self.alpha
        unscaled = self.penalty.slopes(self.all_coefs * scale)
        gradient, radius, curvature = (strength * scale * each[self.outputs] for each in unscaled)
        return Slopes(gradient, radius, curvature * scale)


class Omission(StrEnum):
    """Why a coefficient has no interval."""

    REFERENCE = "reference"
    ALIASED = "aliased"
    EXCLUDED = "excluded"
    UNBOUNDED = "unbounded"


class Statistics(NamedTuple):
    """Figures for a whole fit. NaN stands for one that the method does not give."""

    n_rows: float
    df_resid: float
    deviance: float
    dispersion: float
    r_squared: float = np.nan
    log_likelihood: float = np.nan
    aic: float = np.nan
    n_clusters: int | None = None


class Estimates(NamedTuple):
    """Each array has a row for each free output, and columns for any intercept and the features."""

    coef: Floats
    std_error: Floats
    omissions: np.ndarray  # Each entry is an `Omission`, or None.
    method: str
    statistics: Statistics
    caution: str | None = None


def omissions_of(problem: FittedProblem, is_estimable: Flags) -> np.ndarray:
    """Return an `Omission` or None for each feature, and last for the intercept."""
    omissions = np.full(len(is_estimable), Omission.ALIASED, object)
    omissions[[levels[0] for levels in problem.categories]] = Omission.REFERENCE
    omissions[:-1][problem.is_excluded] = Omission.EXCLUDED
    omissions[is_estimable] = None
    return omissions
