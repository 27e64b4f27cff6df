"""Brings the state that earlier releases pickled up to date. No stored value is changed."""

from typing import Any

import numpy as np

State = dict[str, Any]


def migrate_solver(state: State) -> State:
    """0.2.0 had no solver "auto", and did not report the solver of a fit."""
    if "coef_" not in state or "solver_" in state or state["solver"] == "auto":
        return state
    return state | {"solver_": state["solver"]}


def migrate_logistic(state: State) -> State:
    """0.2.0 had only `C`, which prevails while `alpha` is at its default."""
    return {"alpha": 1.0} | migrate_solver(state)


def migrate_logistic_search(state: State) -> State:
    """0.2.0 had only `Cs`, and reported its grid and its choices only as values of C."""
    added: State = {"alphas": 10}
    for old in state.keys() & {"C_", "Cs_", "C_min_", "C_1se_"}:
        added[old.replace("C", "alpha")] = np.reciprocal(state[old], dtype=float)
    return added | migrate_solver(state)
