"""Parameters with which the installed scikit-learn refits a model of ours."""

from typing import Any

import numpy as np
from sklearn import linear_model

from fastreg._estimators.base import LinearModel
from fastreg._estimators.families import FamilyMixin
from fastreg._estimators.logistic import LogisticRegression
from fastreg._estimators.logistic_cv import LogisticRegressionCV
from fastreg._estimators.logistic_grid import has_default_ratios, has_given_ratios
from fastreg._estimators.logistic_parameters import Cs_of
from fastreg._estimators.parameter_rules import is_unset
from fastreg._estimators.ridge_cv import RidgeSearchModel
from fastreg._estimators.search import Search
from fastreg._estimators.sklearn_version import HAS_ALPHA, NEEDS_PENALTY
from fastreg._estimators.solver_names import COORDINATE_SOLVERS
from fastreg._path.grid import USUAL_EPS
from fastreg._types import Floats

Parameters = dict[str, Any]


def equivalent_parameters(model: LinearModel) -> Parameters:
    """Return the parameters that must differ from the model's own. scikit-learn may lack some."""
    if isinstance(model, FamilyMixin):
        return _family_parameters(model)
    if isinstance(model, LogisticRegression):
        return _logistic_parameters(model)
    if isinstance(model, RidgeSearchModel) and isinstance(model.alphas, str):
        return {"alphas": getattr(model, "alphas_", linear_model.RidgeCV().alphas)}
    if isinstance(model, Search) and model.eps == "auto":
        return _closed_grid(model)
    return {}


def _closed_grid(search: Search) -> Parameters:
    """Return the grid that eps="auto" found, if there is just one, and else the usual grid."""
    parameters: Parameters = {"eps": USUAL_EPS}
    found = getattr(search, "alphas_", None)
    if found is not None and found.ndim == 1:
        parameters["alphas"] = found
    return parameters


def _family_parameters(model: FamilyMixin) -> Parameters:
    """Return the penalty and the solver. A fitted search gives the penalty that it chose."""
    state = vars(model)
    l1_ratio = float(np.ravel(state.get("l1_ratio_", state["l1_ratio"]))[0])
    solver = state.get("solver", "auto")
    if not HAS_ALPHA and solver != "newton-cholesky":
        solver = "lbfgs"
    elif HAS_ALPHA and l1_ratio > 0 and solver not in COORDINATE_SOLVERS:
        solver = "auto"
    alpha = state.get("alpha_", state.get("alpha", 1.0))
    return {"alpha": alpha, "l1_ratio": l1_ratio, "solver": solver}


def _logistic_parameters(model: LogisticRegression) -> Parameters:
    if isinstance(model, LogisticRegressionCV):
        ratios = model._l1_ratios()
        parameters = _search_parameters(model, ratios)
    else:
        alpha, l1_ratio = model._alpha_and_ratio()
        ratios = np.array([l1_ratio])
        parameters = _single_parameters(model, alpha, l1_ratio)
    parameters["solver"] = _logistic_solver(model.solver, ratios)
    if not HAS_ALPHA:
        parameters["dual"] = not is_unset(model.dual) and model.dual
        parameters["intercept_scaling"] = model._intercept_scaling
    if NEEDS_PENALTY:
        parameters["penalty"] = _penalty_name(ratios)
        if parameters["penalty"] != "elasticnet":
            parameters |= {"l1_ratio": None, "l1_ratios": None}
    return parameters


def _single_parameters(model: LogisticRegression, alpha: float, l1_ratio: float) -> Parameters:
    parameters: Parameters = {"l1_ratio": l1_ratio, "penalty": "deprecated"}
    if HAS_ALPHA and model.penalty is None:
        parameters |= {"alpha": 0.0, "C": "deprecated"}
    if not HAS_ALPHA and (is_unset(model.C) or model.penalty is None):
        parameters["C"] = float(Cs_of(alpha))
    return parameters


def _search_parameters(model: LogisticRegressionCV, ratios: Floats) -> Parameters:
    parameters: Parameters = {}
    name = "alphas" if is_unset(model.Cs) else "Cs"
    grid = getattr(model, name)
    if isinstance(grid, str):  # "auto" becomes the grid that it found, if the model is fitted
        grid = vars(model).get(f"{name}_", 10)
    if name == "alphas" and not HAS_ALPHA:
        parameters["Cs"] = Cs_of(grid) if np.ndim(grid) else grid
    else:
        parameters[name] = grid
    if HAS_ALPHA:
        if not (is_unset(model.penalty) and has_given_ratios(model)) or has_default_ratios(model):
            parameters["l1_ratios"] = tuple(ratios.tolist())
        if model.use_legacy_attributes == "warn":
            parameters["use_legacy_attributes"] = True
        return parameters
    if has_default_ratios(model):
        parameters["l1_ratios"] = "warn"
    if is_unset(model.use_legacy_attributes):
        parameters["use_legacy_attributes"] = "warn"
    if model.scoring == "warn":
        parameters["scoring"] = None
    return parameters


def _logistic_solver(solver: str, ratios: Floats) -> str:
    """Return this solver if scikit-learn has it for these ratios, and else one that it has."""
    penalty = _penalty_name(ratios)
    if solver == "saga" or (solver == "liblinear" and penalty != "elasticnet"):
        return solver
    if HAS_ALPHA:
        return solver if penalty == "l2" or solver in COORDINATE_SOLVERS else "auto"
    if penalty != "l2":
        return "saga"
    return "lbfgs" if solver in ("auto", *COORDINATE_SOLVERS) else solver


def _penalty_name(ratios: Floats) -> str:
    if not ratios.any():
        return "l2"
    return "l1" if (ratios == 1).all() else "elasticnet"
