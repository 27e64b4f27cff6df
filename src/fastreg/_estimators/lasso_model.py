"""What all lasso and elastic-net classes hold, and how their coefficients can be read."""

from collections import Counter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastreg._design.schema import Schema
from fastreg._estimators.base import LinearPredictor
from fastreg._estimators.feature_options import FeatureOptions, read_objective
from fastreg._estimators.solver_options import Precompute, Selection, SolverOptions
from fastreg._path.objective import Objective
from fastreg._path.solutions import Solutions, spread
from fastreg._types import Bounds, Floats, Indices, Names, PerFeature, Seed


class LassoModel(LinearPredictor):
    _is_joint: ClassVar = False  # whether the targets are tasks, under one penalty
    _may_sieve = True

    tol: float
    max_iter: int
    selection: Selection
    random_state: Seed
    standardize: bool
    # Not every class takes these.
    penalty_factor: PerFeature = None
    precompute: Precompute = False
    positive: bool = False
    bounds: Bounds = None
    verbose: bool | int = False

    _deviations: tuple[Indices, Floats]  # the features that the fit or its path uses, and theirs

    @property
    def nonzero_coef_(self) -> dict[str, float | Floats]:
        """The non-zero coefficients by feature name, or else as "x0", "x1", ..., in column order.

        With several targets, each value has an entry for each.
        """
        check_is_fitted(self)
        features = self._support()
        values = self.coef_[..., features].T
        listed = values.tolist() if values.ndim == 1 else list(values)
        return dict(zip(self._names_of(features), listed, strict=True))

    @property
    def standardized_coef_(self) -> Floats:
        """`coef_` times the weighted standard deviation of each column, divided by n."""
        check_is_fitted(self)
        features = self._support()
        values = self.coef_[..., features] * self._deviations_of(features)
        return spread(values, features, self.coef_.shape[-1])

    @property
    def _tasks(self) -> int | slice:
        """What picks a solution's rows: a slice, or 0 where `coef_` has no axis for them."""
        return slice(None) if self._is_joint else 0

    def _support(self) -> Indices:
        return np.flatnonzero(self.coef_ if self.coef_.ndim == 1 else self.coef_.any(axis=0))

    def _deviations_of(self, features: Indices) -> Floats:
        if not hasattr(self, "_deviations"):
            raise AttributeError(
                "Standardized coefficients need the spreads of the columns, which neither "
                "fastreg 0.1.0 nor solver='liblinear' keeps. Refit this model."
            )
        known, deviations = self._deviations
        order = known.argsort()
        return deviations[order[known.searchsorted(features, sorter=order)]]

    def _names_of(self, features: Indices) -> list[str]:
        """A name that several of them share, as "." does in genotypes, gets their positions."""
        if (known := self._column_names()) is not None:
            names = known[features].tolist()
        else:
            used = getattr(self, "_used_names", {})
            names = [used.get(j, f"x{j}") for j in features.tolist()]
        counts = Counter(names)
        return [
            name + f" (x{j})" * (counts[name] > 1) for name, j in zip(names, features, strict=True)
        ]

    def _column_names(self) -> Names | None:
        """One for each coefficient."""
        return getattr(self, "feature_names_in_", None)

    def _store(self, schema: Schema, **attributes: Any) -> Self:
        if schema.namer:
            features = attributes["_deviations"][0]
            attributes["_used_names"] = dict(
                zip(features.tolist(), schema.namer(features), strict=True)
            )
        return super()._store(schema, **attributes)

    def _fitted(self, schema: Schema, fit: Solutions, tasks: int | slice) -> dict[str, object]:
        """The attributes of one solution. `tasks` picks its rows, or drops their axis."""
        coef, intercept = fit.model.rounded(schema.dtype)
        return {
            "coef_": spread(coef[0, tasks], fit.features, schema.n_features),
            "intercept_": intercept[0, tasks] if self.fit_intercept else 0.0,
            "_deviations": (fit.features, fit.deviations),
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output = not self._is_joint
        return tags

    def _objective(self, schema: Schema, l1_ratio: float) -> Objective:
        options = FeatureOptions(self.penalty_factor, self.standardize, self.bounds, self.positive)
        return read_objective(schema, options, l1_ratio, self.fit_intercept)

    def _solver_options(self) -> SolverOptions:
        return SolverOptions(
            self.tol, self.max_iter, self.selection, self.random_state, self.verbose
        )
