"""`enet_path` and `lasso_path`."""

from typing import Any, Literal, TypeAlias

from numpy.typing import ArrayLike
from scipy import sparse

from fastreg._design.schema import Schema
from fastreg._estimators.base import public
from fastreg._estimators.docstrings import document
from fastreg._estimators.feature_options import FeatureOptions, read_objective
from fastreg._estimators.parameters import GRID_RULES, L1_RATIO, LASSO_RULES
from fastreg._estimators.plain_path import PathRequest, solve_path
from fastreg._estimators.solver_options import Precompute, SolverOptions, given_gram, read_grid
from fastreg._path.objective import Objective
from fastreg._types import Bounds, Data, Floats, PerFeature
from fastreg._warnings import warn

PathResults: TypeAlias = tuple[Floats, Floats, Floats] | tuple[Floats, Floats, Floats, list[int]]

SOLVER_PARAMS = {"tol", "max_iter", "selection", "random_state"}
OTHER_PARAMS = {"sample_weight", "X_offset", "X_scale", "do_screening", "early_stopping"}


@public
@document
def enet_path(
    X: Data,
    y: Data,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int | Literal["deprecated"] = "deprecated",
    alphas: int | ArrayLike | None = "warn",
    precompute: Precompute = "auto",
    Xy: ArrayLike | None = None,
    copy_X: bool = True,
    coef_init: ArrayLike | None = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    penalty_factor: PerFeature = None,
    standardize: bool = False,
    bounds: Bounds = None,
    **params: Any,
) -> PathResults:
    """Solve the elastic net for a decreasing series of alphas, with no intercept.

    A two-dimensional y gets the multi-task penalty of `MultiTaskElasticNet`.

    {parameters}

    {path_returns}

    Examples
    --------
    >>> from fastreg import enet_path
    >>> alphas, coefs, gaps = enet_path([[1, 0], [0, 2]], [2, 2], alphas=[1, 0.2])
    >>> coefs.round(2).tolist()
    [[0.5, 1.5], [0.6, 0.9]]
    """
    if unexpected := params.keys() - SOLVER_PARAMS - OTHER_PARAMS:
        raise ValueError(f"Unexpected parameters in params: {sorted(unexpected)}")
    solver = SolverOptions(
        verbose=verbose, **{key: params[key] for key in params.keys() & SOLVER_PARAMS}
    )
    features, alphas = (
        FeatureOptions(penalty_factor, standardize, bounds, positive),
        _undeprecated(alphas, n_alphas),
    )
    others = {
        "l1_ratio": l1_ratio,
        "eps": eps,
        "alphas": alphas,
        "precompute": precompute,
        "copy_X": copy_X,
    }
    rules = LASSO_RULES | GRID_RULES | {"l1_ratio": L1_RATIO}
    for name, value in (others | solver._asdict() | features._asdict()).items():
        rules[name].require("lasso_path" if l1_ratio == 1 else "enet_path", name, value)

    def objective_of(schema: Schema) -> Objective:
        if schema.y_ndim == 2 and (positive or bounds is not None):
            option = "positive=True" if positive else "bounds"
            raise ValueError(f"{option} is not allowed for multi-output (y.ndim != 1)")
        centred = params.get("X_offset") is not None and sparse.issparse(X)
        return read_objective(schema, features, l1_ratio, centred)

    request = PathRequest(
        read_grid(alphas, eps), solver, coef_init, given_gram(precompute), check_input
    )
    results = solve_path(X, y, params.get("sample_weight"), objective_of, request)
    return results if return_n_iter else results[:3]


@public
@document
def lasso_path(
    X: Data,
    y: Data,
    *,
    eps: float = 1e-3,
    n_alphas: int | Literal["deprecated"] = "deprecated",
    alphas: int | ArrayLike | None = "warn",
    precompute: Precompute = "auto",
    Xy: ArrayLike | None = None,
    copy_X: bool = True,
    coef_init: ArrayLike | None = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    penalty_factor: PerFeature = None,
    standardize: bool = False,
    bounds: Bounds = None,
    **params: Any,
) -> PathResults:
    """Solve the lasso for a decreasing series of alphas, with no intercept.

    A two-dimensional y gets the multi-task penalty of `MultiTaskLasso`.

    {parameters}

    {path_returns}

    Examples
    --------
    >>> from fastreg import lasso_path
    >>> alphas, coefs, gaps = lasso_path([[1, 0], [0, 2]], [2, 2], alphas=[1, 0.2])
    >>> coefs.round(2).tolist()
    [[0.0, 1.6], [0.5, 0.9]]
    """
    return enet_path(
        X, y, l1_ratio=1.0, eps=eps, n_alphas=n_alphas, alphas=alphas, precompute=precompute, Xy=Xy,
        copy_X=copy_X, coef_init=coef_init, verbose=verbose, return_n_iter=return_n_iter,
        positive=positive, penalty_factor=penalty_factor, standardize=standardize, bounds=bounds,
        **params,
    )  # fmt: skip


def _undeprecated(alphas: Any, n_alphas: int | Literal["deprecated"]) -> Any:
    """scikit-learn 1.9 is moving from `n_alphas=100, alphas=None` to `alphas=100`."""
    has_count = not isinstance(n_alphas, str)
    if has_count:
        message = "'n_alphas' was deprecated in 1.9 and will be removed in 1.11 of scikit-learn."
        warn(f"{message} Pass an integer as 'alphas'.", FutureWarning)
    if alphas is None:
        message = "'alphas=None' is deprecated and will be removed in 1.11 of scikit-learn."
        warn(f"{message} Pass the number of alphas.", FutureWarning)
    if alphas is None or (isinstance(alphas, str) and alphas == "warn"):
        return n_alphas if has_count else 100
    return alphas
