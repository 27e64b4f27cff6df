"""`enet_path`, `lasso_path` and `group_lasso_path`."""

from dataclasses import replace
from typing import Any, Literal, TypeAlias

from numpy.typing import ArrayLike

from fastreg._data.encoding import refuse_categories
from fastreg._data.memory import RowSource
from fastreg._data.reading import read_in_memory, threads_for
from fastreg._estimators import parameters
from fastreg._estimators.declaration import check_arguments, declared
from fastreg._estimators.feature_options import FeatureOptions, read_penalty
from fastreg._estimators.group_penalties import read_group_penalty
from fastreg._estimators.grouping import Groups, GroupWeights
from fastreg._estimators.path_layout import laid_out
from fastreg._estimators.solver_options import (
    Precompute,
    read_gram,
    read_grid,
    read_solver_options,
    read_start,
)
from fastreg._loss.squared import Squared
from fastreg._path.designs import GivenGram
from fastreg._path.fit import fit_path
from fastreg._path.grid import Grid
from fastreg._path.model import Model
from fastreg._penalty.spec import MultiTaskSpec
from fastreg._solver.results import SolverOptions
from fastreg._types import Bounds, Data, Floats, Metadata, PerFeature
from fastreg._warnings import warn

PathResults: TypeAlias = tuple[Floats, Floats, Floats] | tuple[Floats, Floats, Floats, list[int]]

SOLVER_PARAMS = {"tol", "max_iter", "selection", "random_state"}
OTHER_PARAMS = {"sample_weight", "X_offset", "X_scale", "do_screening", "early_stopping"}


@declared(parameters.COMMON)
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
    _refuse_unexpected(params, SOLVER_PARAMS | OTHER_PARAMS)
    alphas = _undeprecated(alphas, n_alphas)
    solver_params = {name: params[name] for name in params.keys() & SOLVER_PARAMS}
    features = FeatureOptions(penalty_factor, bounds, positive)
    arguments = {
        "l1_ratio": l1_ratio,
        "eps": eps,
        "alphas": alphas,
        "precompute": precompute,
        "copy_X": copy_X,
        "verbose": verbose,
        "standardize": standardize,
    }
    name = "lasso_path" if l1_ratio == 1 else "enet_path"
    check_arguments(name, parameters.COMMON, arguments | solver_params | features._asdict())
    grid = read_grid(alphas, eps)
    options = read_solver_options(**solver_params, verbose=verbose)
    with threads_for(X, y):
        source = read_in_memory(X, y, params.get("sample_weight"))
        if source.schema.y_ndim == 2 and (positive or bounds is not None):
            option = "positive=True" if positive else "bounds"
            raise ValueError(f"{option} is not allowed for multi-output (y.ndim != 1)")
        penalty = read_penalty(MultiTaskSpec, source.schema, features, l1_ratio)
        # scikit-learn's own estimators pass X_offset to have a sparse X centred.
        fit_intercept = params.get("X_offset") is not None and source.is_sparse
        model = Model(Squared(), penalty, fit_intercept, bool(standardize))
        gram = read_gram(precompute, check_input) if source.weights is None else None
        results = _solve(source, model, grid, options, coef_init, gram)
    return results if return_n_iter else results[:3]


@declared(parameters.COMMON)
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
        X,
        y,
        l1_ratio=1.0,
        eps=eps,
        n_alphas=n_alphas,
        alphas=alphas,
        precompute=precompute,
        Xy=Xy,
        copy_X=copy_X,
        coef_init=coef_init,
        verbose=verbose,
        return_n_iter=return_n_iter,
        positive=positive,
        penalty_factor=penalty_factor,
        standardize=standardize,
        bounds=bounds,
        **params,
    )


@declared(parameters.COMMON)
def group_lasso_path(
    X: Data,
    y: Data,
    *,
    groups: Groups = None,
    l1_ratio: float = 0.0,
    group_weights: GroupWeights = None,
    eps: float = 1e-3,
    alphas: int | ArrayLike = 100,
    coef_init: ArrayLike | None = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    standardize: bool = False,
    **params: Any,
) -> PathResults:
    """Solve the problem of `GroupLasso` for a decreasing series of alphas, with no intercept.

    {parameters}

    {path_returns}

    Examples
    --------
    >>> from fastreg import group_lasso_path
    >>> alphas, coefs, gaps = group_lasso_path(
    ...     [[1, 0], [0, 1]], [3, 4], groups=2, group_weights=[1], alphas=[2.5, 0.5]
    ... )
    >>> coefs.round(2).tolist()
    [[0.0, 2.4], [0.0, 3.2]]
    """
    refuse_categories(X, "The X of group_lasso_path")
    _refuse_unexpected(params, SOLVER_PARAMS | {"sample_weight"})
    sample_weight = params.pop("sample_weight", None)
    arguments = {
        "groups": groups,
        "l1_ratio": l1_ratio,
        "group_weights": group_weights,
        "eps": eps,
        "alphas": alphas,
        "verbose": verbose,
        "positive": positive,
        "standardize": standardize,
    }
    check_arguments("group_lasso_path", parameters.COMMON, arguments | params)
    grid = read_grid(alphas, eps)
    options = read_solver_options(**params, verbose=verbose)
    with threads_for(X, y):
        source = read_in_memory(X, y, sample_weight)
        penalty = read_group_penalty(source.schema, groups, group_weights, positive, l1_ratio)
        model = Model(Squared(), penalty, fit_intercept=False, standardize=bool(standardize))
        results = _solve(source, model, grid, options, coef_init, gram=None)
    return results if return_n_iter else results[:3]


def _solve(
    source: RowSource,
    model: Model,
    grid: Grid,
    options: SolverOptions,
    coef_init: ArrayLike | None,
    gram: GivenGram | None,
) -> tuple[Floats, Floats, Floats, list[int]]:
    schema = source.schema
    start = None if coef_init is None else read_start(coef_init, schema, "coef_init")
    # Unlike the estimators, the path functions do not rescale the weights to a mean of one.
    mean_weight = source.rows.sample.total_weight / source.rows.sample.n_rows
    model = model.with_penalty(replace(model.penalty, factors=model.penalty.factors / mean_weight))
    path = fit_path(source, model, grid, options, start, gram)
    coefs = path.fit.rounded_coef(schema.dtype)[:, slice(None) if schema.y_ndim == 2 else 0]
    return path.alphas, laid_out(coefs, path.features, schema), path.gaps, path.n_iter.tolist()


def _refuse_unexpected(params: Metadata, expected: set[str]) -> None:
    unexpected = params.keys() - expected
    if unexpected:
        raise ValueError(f"Unexpected parameters in params: {sorted(unexpected)}")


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
