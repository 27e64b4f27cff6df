"""Reads the parameters that steer a solver: its limits, its grid and its start."""

from numbers import Integral, Real
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_random_state

from fastreg._design.schema import Schema
from fastreg._estimators.parameter_rules import ARRAY
from fastreg._path.designs import GivenGram
from fastreg._path.grid import USUAL_EPS, AutomaticGrid, GivenGrid, Grid
from fastreg._path.solutions import Start
from fastreg._solver.results import SolverOptions
from fastreg._types import Seed
from fastreg._warnings import warn

Selection: TypeAlias = Literal["cyclic", "random"]
Eps: TypeAlias = float | Literal["auto"]
Precompute: TypeAlias = bool | Literal["auto"] | ArrayLike


def read_solver_options(
    tol: float = 1e-4,
    max_iter: int = 1000,
    selection: Selection = "cyclic",
    random_state: Seed = None,
    verbose: bool | int = False,
) -> SolverOptions:
    seed = None
    if selection == "random":
        seed = int(check_random_state(random_state).randint(2**31 - 1))
    return SolverOptions(float(tol), int(max_iter), seed, verbose=bool(verbose))


def read_grid(alphas: int | ArrayLike, eps: Eps) -> Grid:
    """Return the grid of this size, or of these alphas in falling order."""
    if isinstance(alphas, Integral):
        if eps == "auto":
            return AutomaticGrid(USUAL_EPS, int(alphas), is_open=True)
        return AutomaticGrid(eps, int(alphas))
    entries = np.array(alphas, dtype=object).ravel()
    if not len(entries):
        raise ValueError("alphas is empty. Give at least one alpha, or the size of a grid.")
    for i, alpha in enumerate(entries):
        if not isinstance(alpha, float | Real):
            raise TypeError(
                f"alphas[{i}] must be an instance of float, not {type(alpha).__name__}."
            )
        if not 0 <= float(alpha) < np.inf:
            raise ValueError(f"alphas[{i}] == {alpha}, must be >= 0.0 and finite.")
    return GivenGrid(-np.sort(-entries.astype(float)))


def read_start(coef: ArrayLike, schema: Schema, origin: str) -> Start:
    """Check the coefficients to start from. `origin` names them in an error message."""
    start = np.atleast_2d(np.asarray(coef, dtype=float))
    if start.shape != (schema.n_targets, schema.n_features):
        raise ValueError(
            f"{origin} has shape {np.shape(coef)}, but the data has {schema.n_features} features "
            f"and {schema.n_targets} target(s)."
        )
    if not np.isfinite(start).all():
        raise ValueError(f"{origin} contains NaN or infinity.")
    return Start.of(start)


def read_gram(precompute: Precompute, check_input: bool) -> GivenGram | None:
    if not ARRAY.accepts(precompute):
        return None
    return GivenGram(np.asarray(precompute, dtype=float), check_input)


def warn_of_column_y() -> None:
    warn(
        "A column-vector y was passed when a 1d array was expected. Please change the shape of y "
        "to (n_samples,), for example using ravel().",
        DataConversionWarning,
    )


def warn_of_zero_alpha(alpha: float) -> None:
    if alpha == 0:
        warn(
            "With alpha=0, this algorithm does not converge well. You are advised to use the "
            "LinearRegression estimator, which gives dependent columns the minimum norm."
        )
