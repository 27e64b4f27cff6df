"""Turns a solved ridge system into the attributes of an estimator."""

from functools import partial
from typing import Any

import numpy as np

from fastreg._design.linear_fit import LinearFit
from fastreg._design.schema import Schema
from fastreg._path.quadratic_problem import QuadraticProblem
from fastreg._path.units_warning import check_units
from fastreg._ridge.system import RidgeSystem
from fastreg._types import Floats


def solve_system(system: RidgeSystem, alphas: Floats) -> LinearFit:
    """Solve with one alpha per target. Warn if the columns' scales make the penalty negligible."""
    fit = system.fit(alphas)
    alpha = float(alphas.min())
    degrees_of_freedom = partial(system.degrees_of_freedom, alpha, fit.coef)
    advice = QuadraticProblem.units_advice
    check_units(system.n_rows, fit.coef, system.x_spread, alpha > 0, degrees_of_freedom, advice)
    return fit


def ridge_attributes(
    schema: Schema, fit: LinearFit, fit_intercept: bool, flattens_column_y: bool
) -> dict[str, Any]:
    coef, intercepts = fit.rounded(schema.dtype)
    attributes = shaped_like_y(schema, coef, intercepts, fit_intercept, flattens_column_y)
    if fit_intercept:
        attributes["_deviations"] = (np.arange(schema.n_features), fit.x_spread)
    return attributes


def shaped_like_y(
    schema: Schema, coef: Floats, intercepts: Floats, fit_intercept: bool, flattens_column_y: bool
) -> dict[str, Any]:
    """If the model `flattens_column_y`, a y of one column gives a `coef_` of one dimension."""
    if schema.y_ndim == 1 or (schema.n_targets == 1 and flattens_column_y):
        coef = coef[0]
    if not fit_intercept:
        return {"coef_": coef, "intercept_": 0.0}
    return {"coef_": coef, "intercept_": intercepts[0] if schema.y_ndim == 1 else intercepts}
