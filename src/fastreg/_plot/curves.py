"""Reads what there is to draw from a fitted model."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from fastreg._estimators.logistic_cv import LogisticRegressionCV
from fastreg._estimators.logistic_grid import has_alphas
from fastreg._estimators.path_layout import used_rows
from fastreg._estimators.path_models import CriterionPath
from fastreg._estimators.pipelines import feature_names, last_step
from fastreg._estimators.ridge_cv import RidgeSearchModel
from fastreg._estimators.search import Search
from fastreg._estimators.stored_path import require_path, stored_result
from fastreg._selection.result import CVResult
from fastreg._types import Floats, Indices


class Counts(NamedTuple):
    values: Floats | Indices  # The size of the model at each alpha.
    title: str


class Curve(NamedTuple):
    """The values that chose alpha, for one l1_ratio, wherever they were solved."""

    alphas: Floats  # In falling order.
    values: Floats  # (n_alphas, n_folds)


class Paths(NamedTuple):
    """The coefficients of the features that ever enter."""

    alphas: Floats
    features: Indices
    values: Floats  # (len(features), n_alphas)
    kind: str = "Features"  # With "Groups", the numbers of the groups stand in `features`.

    def counts(self) -> Counts:
        return Counts(np.count_nonzero(self.values, axis=0), f"{self.kind} in the model")


class Searched(NamedTuple):
    """A fitted model that chose its alpha, and its search for one target or for all together."""

    model: Any
    result: CVResult
    target: int | None

    @classmethod
    def of(cls, model: BaseEstimator, target: int | None) -> "Searched":
        """Read the model itself, or the end of a pipeline."""
        model = last_step(model)
        if not isinstance(model, Search | CriterionPath | RidgeSearchModel):
            raise TypeError(
                "Expected fastreg's LassoCV, one of its other CV or path classes, or a pipeline "
                f"that ends in one. Got {type(model).__module__}.{type(model).__name__}."
            )
        result = stored_result(model)
        if not result.is_per_target:
            if target is not None:
                raise ValueError(
                    "target= is for a model that was fitted with alpha_per_target=True."
                )
            return cls(model, result, None)
        n_targets = len(result.alphas)
        if target is None or target not in range(n_targets):
            raise ValueError(
                f"Each of the {n_targets} targets has its own alpha. Choose one with target=, "
                f"from 0 to {n_targets - 1}."
            )
        return cls(model, result.for_target(target), target)

    @property
    def shows_C(self) -> bool:
        """Whether the user named the penalties as C, which is one over alpha."""
        return isinstance(self.model, LogisticRegressionCV) and not has_alphas(self.model)

    def chosen_alphas(self) -> dict[str, float]:
        """Return the alpha that each rule chose, by the rule's name."""
        alphas = self.result.alphas[self.result.ratio_index]
        return {rule: float(alphas[place]) for rule, place in self.result.rule_indices().items()}

    def curves(self) -> list[Curve]:
        """Return a curve for each l1_ratio."""
        result = self.result
        table = result.losses * result.error_unit if result.scores is None else result.scores
        curves = []
        for ratio, alphas in enumerate(result.alphas):
            values = table[ratio, result.gamma_index]
            if result.n_nonzero is None:
                is_solved = np.isfinite(values).all(axis=1)
            else:
                is_solved = result.n_nonzero[ratio, :, 0] >= 0
            falling = np.argsort(-alphas[is_solved], kind="stable")
            curves.append(Curve(alphas[is_solved][falling], values[is_solved][falling]))
        return curves

    def curve_title(self) -> str:
        result = self.result
        if result.scores is not None:
            return f"Held-out {result.score_name or 'score'}"
        if isinstance(self.model, CriterionPath):
            return str(result.error_name).upper()
        return f"Held-out mean {result.error_name}"

    def counts(self) -> Counts | None:
        if hasattr(self.model, "coef_path_"):
            return self.paths().counts()
        if self.result.n_nonzero is None:
            return None
        medians = np.median(self.result.n_nonzero[self.result.ratio_index], axis=1)
        return Counts(medians, "Features in the model (median of folds)")

    def paths(self, standardized: bool = False) -> Paths:
        """Return the coefficient paths, as norms where there are tasks, classes or groups."""
        model = self.model
        require_path(model)
        alphas = self.result.grid
        coef_path = model.coef_path_ if self.target is None else model.coef_path_[self.target]
        features, values = used_rows(coef_path)
        if isinstance(model, LogisticRegressionCV):  # Its path is in the order of the user's grid.
            values = values[..., np.argsort(-model.alphas_, kind="stable")]
        values = values[..., : len(alphas)]
        if standardized:
            values = values * model._deviations_of(features)[:, None]
        if values.ndim == 3:
            values = values[0] if len(values) == 1 else np.hypot.reduce(np.abs(values), axis=0)
        if hasattr(model, "_group_of"):
            return Paths(alphas, *_norms_by_group(model._group_of[features], values), "Groups")
        return Paths(alphas, features, values)


def _norms_by_group(labels: Indices, values: Floats) -> tuple[Indices, Floats]:
    """Return the distinct groups among these labels, and the norms of their rows of values."""
    groups, places = np.unique(labels, return_inverse=True)
    norms = np.zeros((len(groups), *values.shape[1:]))
    np.hypot.at(norms, places, values)
    return groups, norms


def names_of(
    features: Indices, given: ArrayLike | None, outer: BaseEstimator, model: Any
) -> list[str]:
    """Return the names given, those that a pipeline's earlier steps make, or the model's own."""
    if hasattr(model, "_group_of"):
        if given is not None:
            raise ValueError("The lines are groups. Name them with a dict in `groups`.")
        return [str(model._group_names[group]) for group in features]
    if given is None:
        return feature_names(outer, features)
    names = np.asarray(given, dtype=object)
    if len(names) != model.coef_.shape[-1]:
        raise ValueError(
            f"feature_names has {len(names)} entries, but the model has {model.coef_.shape[-1]} "
            "features."
        )
    return list(map(str, names[features]))
