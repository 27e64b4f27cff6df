"""Brings the state that earlier releases pickled up to date. No stored value is changed."""

from typing import Any

import numpy as np

from fastreg._selection.criteria import criterion_result
from fastreg._selection.quadratic_scores import SQUARED_ERROR
from fastreg._selection.result import CVResult
from fastreg._selection.ridge_search import ridge_result
from fastreg._types import Floats

State = dict[str, Any]


def with_solver(state: State) -> State:
    """Release 0.2.0 had no solver "auto", and did not report the solver of a fit."""
    if "coef_" not in state or "solver_" in state or state["solver"] == "auto":
        return state
    return state | {"solver_": state["solver"]}


def with_logistic_alphas(state: State) -> State:
    """Release 0.2.0 reported its grid and its choices only as values of C."""
    added: State = {}
    for name in state.keys() & {"C_", "Cs_", "C_min_", "C_1se_"}:
        added[name.replace("C", "alpha")] = np.reciprocal(state[name], dtype=float)
    return added | state


def with_logistic_result(state: State) -> State:
    """Earlier releases kept the attributes of a search over alpha under `_by_alpha`."""
    if "_by_alpha" not in state:
        return state
    state = dict(state)
    by_alpha = state.pop("_by_alpha")
    ratios = state["l1_ratios_"]
    by_alpha["l1_ratio"] = by_alpha["l1_ratio_"] if ratios[0] is None else ratios
    by_alpha["scoring"] = "accuracy" if state["scoring"] in (None, "warn") else state["scoring"]
    return state | {"_cv_result": with_search_result(by_alpha)["_cv_result"]}


def with_search_result(state: State) -> State:
    """Earlier releases kept what a search found only in its public attributes."""
    if "_cv_result" in state or "n_nonzero_path_" not in state:
        return state
    is_per_target = np.ndim(state["alpha_"]) == 1
    targets = range(len(state["alpha_"])) if is_per_target else [()]
    try:
        results = [_search_result(state, target) for target in targets]
    except ValueError:  # l1_ratio was changed after the fit, so the tables cannot be read.
        return state
    result = CVResult.stack(results) if is_per_target else results[0]
    return state | {"_cv_result": result.as_plain_data()}


def with_criterion_result(state: State) -> State:
    if "_cv_result" in state or "criterion_" not in state:
        return state
    best = _place(state["alphas_"], state["alpha_"])
    result = criterion_result(
        state["criterion"], state["criterion_"], state["alphas_"], state.get("l1_ratio", 1.0), best
    )
    return state | {"_cv_result": result.as_plain_data()}


def with_ridge_result(state: State) -> State:
    if "_cv_result" in state or "score_path_" not in state:
        return state
    shape = (*np.shape(state["alpha_"]), len(state["alphas_"]), -1)
    name = state["_scored_by"]
    is_default = state["scoring"] is None and name == SQUARED_ERROR
    result = ridge_result(state["alphas_"], state["score_path_"].reshape(shape), name, is_default)
    return state | {"_cv_result": result.as_plain_data()}


def _search_result(state: State, target: Any) -> CVResult:
    """`target` is the index of one target's attributes, or () if the targets share a search."""

    def own(name: str) -> Any:
        return np.asarray(state[name])[target]

    l1_ratios = np.ravel(state.get("l1_ratio", 1.0)).astype(float)
    shape = len(l1_ratios), own("alphas_").shape[-1], -1
    alphas = np.broadcast_to(own("alphas_"), shape[:2])
    ratio = l1_ratios.tolist().index(own("l1_ratio_") if "l1_ratio_" in state else 1.0)
    is_squared = "mse_path_" in state
    scoring = state.get("scoring")
    return CVResult(
        alphas=alphas,
        errors=own("mse_path_" if is_squared else "deviance_path_").reshape(shape)[:, None],
        error_name="squared error" if is_squared else "deviance",
        scores=own("score_path_").reshape(shape)[:, None] if "score_path_" in state else None,
        score_name=scoring if isinstance(scoring, str) else None,
        n_nonzero=own("n_nonzero_path_").reshape(shape),
        l1_ratios=l1_ratios,
        ratio_index=ratio,
        best_index=_place(alphas[ratio], own("alpha_min_")),
        one_se_index=_place(alphas[ratio], own("alpha_1se_")),
        chosen_index=_place(alphas[ratio], own("alpha_")),
    )


def _place(alphas: Floats, alpha: float) -> int:
    return int((alphas == alpha).argmax())
