"""Solves a ridge problem for an estimator, and turns the fit into its attributes."""

from functools import partial
from typing import Any

import numpy as np

from fastreg._data.source import Source
from fastreg._design.linear_fit import LinearFit
from fastreg._design.schema import Schema
from fastreg._estimators.base import LinearModel
from fastreg._estimators.feature_options import factors_on, read_factors
from fastreg._path.fit import fit_path
from fastreg._path.grid import GivenGrid
from fastreg._path.model import Model
from fastreg._path.quadratic_problem import QuadraticProblem
from fastreg._path.solutions import scatter
from fastreg._path.units_warning import check_units
from fastreg._ridge.standardized import ColumnScaling
from fastreg._ridge.system import RidgeSystem
from fastreg._solver.results import SolverOptions
from fastreg._types import Floats, Indices

# Ridge is exact whatever its `tol`, so coordinate descent goes on until the gap is rounding.
EXACT_DESCENT = SolverOptions(tol=1e-14, max_iter=15_000)


def scaling_of(model: LinearModel, source: Source, rows: Indices | None = None) -> ColumnScaling:
    """Read `standardize` and `penalty_factor`. A function is called on these rows, or on all."""
    if model.penalty_factor is None:
        return ColumnScaling(model.standardize)
    factors = read_factors(factors_on(model.penalty_factor, source, rows), source.schema)
    return ColumnScaling(model.standardize, np.broadcast_to(factors, source.schema.n_features))


def needs_descent(model: LinearModel, scaling: ColumnScaling) -> bool:
    """Whether the model has bounds, or columns that are free or excluded."""
    factors = scaling.factors
    has_extremes = factors is not None and bool(np.isin(factors, [0, np.inf]).any())
    return has_extremes or model.bounds is not None


def fit_by_descent(
    model: LinearModel,
    source: Source,
    scaling: ColumnScaling,
    alpha: float,
    flattens_column_y: bool,
) -> dict[str, Any]:
    """Return the attributes of ridge, fitted as an elastic net with no L1 term."""
    schema = source.schema
    penalty = model._penalty(schema, scaling.factors, l1_ratio=0.0)
    net = Model(model._loss, penalty, model.fit_intercept, model.standardize, sums_loss=True)
    max_iter = getattr(model, "max_iter", None) or EXACT_DESCENT.max_iter
    solution = fit_path(
        source, net, GivenGrid.of_one(alpha), EXACT_DESCENT._replace(max_iter=max_iter)
    )
    coefs, intercepts = solution.fit.rounded(schema.dtype)
    coef = scatter(coefs[0], solution.features, schema.n_features)
    attributes = shaped_like_y(
        schema, coef, intercepts.ravel(), model.fit_intercept, flattens_column_y
    )
    return attributes | {"_deviations": (solution.features, solution.deviations)}


def solve_system(system: RidgeSystem, alphas: Floats, scaling: ColumnScaling) -> LinearFit:
    """Solve with one alpha per target. Warn if the columns' scales make the penalty negligible."""
    fit = scaling.without_excluded(system.fit(alphas))
    spreads = scaling.of_penalised(system.x_spread)
    alpha = float(alphas.min())
    degrees_of_freedom = partial(system.degrees_of_freedom, alpha, fit.coef)
    advice = QuadraticProblem.units_advice
    check_units(system.n_rows, fit.coef, spreads, alpha > 0, degrees_of_freedom, advice)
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
    """Return `coef_` and `intercept_`. `flattens_column_y` makes a one-row `coef_` a vector."""
    if schema.y_ndim == 1 or (schema.n_targets == 1 and flattens_column_y):
        coef = coef[0]
    if not fit_intercept:
        return {"coef_": coef, "intercept_": 0.0}
    return {"coef_": coef, "intercept_": intercepts[0] if schema.y_ndim == 1 else intercepts}
