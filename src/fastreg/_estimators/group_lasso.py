"""`GroupLasso`, `GroupLassoCV` and `group_lasso_path`."""

from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from fastreg._data.encoding import refuse_categories
from fastreg._design.schema import Schema
from fastreg._estimators.base import public
from fastreg._estimators.docstrings import document
from fastreg._estimators.feature_options import FeatureOptions
from fastreg._estimators.grid_search import AlphaRule
from fastreg._estimators.group_model import (
    GROUP_RULES,
    GroupModel,
    Standardize,
    encoded_rows,
    group_objective,
    grouping_of,
)
from fastreg._estimators.grouping import GroupSpec, GroupWeights
from fastreg._estimators.parameters import (
    BOOLEAN,
    GRID_RULES,
    L1_RATIO,
    LASSO_RULES,
    SEARCH_RULES,
    real,
)
from fastreg._estimators.path_functions import SOLVER_PARAMS, PathResults
from fastreg._estimators.penalised_fit import PenalisedFit
from fastreg._estimators.plain_path import PathRequest, solve_path
from fastreg._estimators.search_base import AlphaSearch
from fastreg._estimators.solver_options import (
    Eps,
    Selection,
    SolverOptions,
    read_grid,
    warn_of_column_y,
)
from fastreg._path.objective import Objective
from fastreg._types import CrossValidation, Data, Scorer, Seed

FIT_RULES = {name: rule for name, rule in LASSO_RULES.items() if name != "copy_X"} | GROUP_RULES


@public
@document
class GroupLasso(GroupModel, PenalisedFit):
    """Linear regression that keeps or drops whole groups of features.

    With v_g the weight of group g, it minimises::

        |y - Xw - c|^2 / (2 n) + alpha * ((1 - l1_ratio) * sum_g v_g |w_g| + l1_ratio * |w|_1)

    Each categorical or string column of a frame in memory becomes a group of dummies, and such a
    frame is standardised by default.

    {parameters}

    {fit_attributes}
    {group_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import GroupLasso
    >>> X = np.random.default_rng(0).normal(size=(50, 6))
    >>> GroupLasso(0.3, groups=list("aabbcc")).fit(X, X[:, 2] - X[:, 3]).selected_groups_
    ['b']
    """

    _rules = FIT_RULES | {"l1_ratio": L1_RATIO, "alpha": real(), "warm_start": BOOLEAN}

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        groups: GroupSpec = None,
        l1_ratio: float = 0.0,
        group_weights: GroupWeights = None,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        positive: bool = False,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        standardize: Standardize = "auto",
        warm_start: bool = False,
    ) -> None:
        self.alpha, self.warm_start = alpha, warm_start
        self.groups, self.l1_ratio, self.group_weights = groups, l1_ratio, group_weights
        self.fit_intercept, self.max_iter, self.tol = fit_intercept, max_iter, tol
        self.positive, self.random_state, self.selection = positive, random_state, selection
        self.standardize = standardize

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, frame, sparse matrix, LazyMatrix, Dask collection}
        y : array-like of shape (n_samples,)
        sample_weight : float or array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        return super().fit(*encoded_rows(X, y, sample_weight))

    def _check_target(self, schema: Schema) -> None:
        if schema.y_ndim == 2 and schema.n_targets == 1:
            warn_of_column_y()

    def _fitted(self, schema: Schema, fit: Any, tasks: int | slice) -> dict[str, object]:
        return super()._fitted(schema, fit, 0)


@public
@document
class GroupLassoCV(GroupModel, AlphaSearch):
    """`GroupLasso` with alpha and l1_ratio chosen by cross-validation.

    With v_g the weight of group g, each fit minimises::

        |y - Xw - c|^2 / (2 n) + alpha * ((1 - l1_ratio) * sum_g v_g |w_g| + l1_ratio * |w|_1)

    {parameters}

    {search_attributes}
    {group_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import GroupLassoCV
    >>> X = np.random.default_rng(0).normal(size=(50, 6))
    >>> GroupLassoCV(groups=2).fit(X, X[:, 2] - X[:, 3]).selected_groups_
    [1]
    """

    _rules = {name: rule for name, rule in SEARCH_RULES.items() if name != "copy_X"} | GROUP_RULES
    _inherited: ClassVar = AlphaSearch._inherited | {"_encoding", "_group_of", "_group_names"}

    def __init__(
        self,
        *,
        groups: GroupSpec = None,
        l1_ratio: float | ArrayLike = 0.0,
        group_weights: GroupWeights = None,
        eps: Eps = 1e-3,
        alphas: int | ArrayLike = 100,
        cv: CrossValidation = None,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        positive: bool = False,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        standardize: Standardize = "auto",
        verbose: bool | int = False,
        n_jobs: int | None = None,
        alpha_rule: AlphaRule = "min",
        store_path: bool = False,
        scoring: str | Scorer | None = None,
        max_features: int | None = None,
        relax: bool | ArrayLike = False,
    ) -> None:
        self.groups, self.l1_ratio, self.group_weights = groups, l1_ratio, group_weights
        self.fit_intercept, self.max_iter, self.tol = fit_intercept, max_iter, tol
        self.positive, self.random_state, self.selection = positive, random_state, selection
        self.standardize = standardize
        self.eps, self.alphas, self.cv, self.verbose, self.n_jobs = eps, alphas, cv, verbose, n_jobs
        self.alpha_rule, self.store_path, self.scoring = alpha_rule, store_path, scoring
        self.max_features, self.relax = max_features, relax

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None, **params: object) -> Self:
        """Choose alpha by cross-validation, and fit the model to all the data with it.

        Parameters
        ----------
        X : {array-like, frame, sparse matrix, LazyMatrix, Dask collection}
        y : array-like of shape (n_samples,)
        sample_weight : float or array-like of shape (n_samples,), default=None
        **params : dict
            For the splitter or the scorer. They need metadata routing.

        Returns
        -------
        self
        """
        X, y, sample_weight = encoded_rows(X, y, sample_weight)
        return super().fit(X, y, sample_weight, **params)

    def _check_target(self, schema: Schema) -> bool:
        return schema.n_targets == 1 and super()._check_target(schema)  # the objective refuses more

    def _plain_class(self) -> type[PenalisedFit]:
        return GroupLasso


@public
@document
def group_lasso_path(
    X: Data,
    y: Data,
    *,
    groups: GroupSpec = None,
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
    sample_weight = params.pop("sample_weight", None)
    if unexpected := params.keys() - SOLVER_PARAMS:
        raise ValueError(f"Unexpected parameters in params: {sorted(unexpected)}")
    solver, options = (
        SolverOptions(verbose=verbose, **params),
        FeatureOptions(None, standardize, None, positive),
    )
    given = {"groups": groups, "l1_ratio": l1_ratio, "group_weights": group_weights}
    rules = FIT_RULES | GRID_RULES | {"l1_ratio": L1_RATIO, "standardize": BOOLEAN}
    for name, value in (
        given | {"eps": eps, "alphas": alphas} | solver._asdict() | options._asdict()
    ).items():
        rules[name].require("group_lasso_path", name, value)

    def objective_of(schema: Schema) -> Objective:
        grouping = grouping_of(groups, schema)
        return group_objective(schema, grouping, group_weights, options, False).with_ratio(l1_ratio)

    request = PathRequest(read_grid(alphas, eps), solver, coef_init)
    results = solve_path(X, y, sample_weight, objective_of, request)
    return results if return_n_iter else results[:3]
