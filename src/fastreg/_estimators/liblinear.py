"""The objective of liblinear (Fan et al., 2008), posed for our own solver.

It has no intercept of its own. X gets a column whose every value is s, the `intercept_scaling`. Its
coefficient v is penalised like any other, and the intercept is s v. Three classes or more are
fitted one against the rest.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastreg._data.constant_column import appended, with_constant_column
from fastreg._data.outcomes import Classes
from fastreg._data.source import Source
from fastreg._data.validation import read_weights
from fastreg._estimators.sklearn_version import LIBLINEAR_FITS_ONE_VS_REST
from fastreg._estimators.stored_path import merged_deviations
from fastreg._path.model import Model
from fastreg._path.solutions import Solutions
from fastreg._types import Data, Floats


def penalise_intercept(source: Source, model: Model, scaling: float) -> tuple[Source, Model]:
    """Return the same problem with the intercept as one more feature, the last."""
    penalty = model.penalty.for_features(source.schema.n_features)
    wider = replace(
        penalty,
        factors=appended(penalty.factors, 1.0),
        lower=appended(penalty.lower, -np.inf),
        upper=appended(penalty.upper, np.inf),
    )
    return with_constant_column(source, scaling), model._replace(penalty=wider, fit_intercept=False)


def recover_intercept(solutions: Solutions, n_features: int, scaling: float) -> Solutions:
    """Return solutions on the user's own columns, with the constant's part as the intercept."""
    is_own = solutions.features < n_features
    if is_own.all():
        return solutions
    fit = solutions.fit
    own_fit = replace(
        fit,
        coef=fit.coef[..., is_own],
        x_mean=fit.x_mean[is_own],
        x_spread=fit.x_spread[is_own],
        y_mean=scaling * fit.coef[..., ~is_own].sum(axis=-1),
    )
    return solutions._replace(
        features=solutions.features[is_own], fit=own_fit, deviations=solutions.deviations[is_own]
    )


class OneAgainstRest(NamedTuple):
    """The binary problem of one class."""

    label: object
    labels: np.ndarray
    factors: Floats | None  # What the weights of each label are multiplied by.

    def encode(self, y: np.ndarray, given: Data | None) -> tuple[Floats, Data | None]:
        y = y.ravel()
        targets = (y == self.label).astype(float)
        if self.factors is None or not len(y):
            return targets, given
        factors = self.factors[self.labels.searchsorted(y)]
        weights = read_weights(given, len(y))
        return targets, factors if weights is None else factors * weights


def one_against_rest(classes: Classes, weighs_rest: bool) -> list[OneAgainstRest]:
    """Return a problem for each class.

    In a single fit liblinear gives the rest no class weights, but in a search it `weighs_rest`.
    """
    if not LIBLINEAR_FITS_ONE_VS_REST:
        raise ValueError(
            "The 'liblinear' solver does not support multiclass classification (n_classes >= 3). "
            "Use solver='auto' for the multinomial model, or wrap this in a OneVsRestClassifier."
        )
    problems = []
    for label in classes.labels:
        factors = classes.factors
        if factors is not None and not weighs_rest:
            factors = np.where(classes.labels == label, factors, 1.0)
        problems.append(OneAgainstRest(label, classes.labels, factors))
    return problems


def stack_classes(fits: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the attributes of a one-vs-rest model, from those of each class's binary model."""
    stacked = {
        "coef_": np.vstack([fit["coef_"] for fit in fits]),
        "intercept_": np.concatenate([fit["intercept_"] for fit in fits]),
        "solver_": "liblinear",
        "_deviations": merged_deviations([fit["_deviations"] for fit in fits]),
        "_is_one_vs_rest": True,
    }
    if "dual_gap_" in fits[0]:
        stacked["dual_gap_"] = sum(fit["dual_gap_"] for fit in fits)
    return stacked
