"""`GroupLasso` and `GroupLassoCV`."""

from typing import Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from fastreg._data.source import Source
from fastreg._estimators import parameters
from fastreg._estimators.declaration import declared
from fastreg._estimators.grouping import Groups, GroupWeights
from fastreg._estimators.groups_mixin import GroupsMixin, Standardize
from fastreg._estimators.search import Search
from fastreg._estimators.solver_options import Eps, Selection
from fastreg._path.fit import fit_path
from fastreg._path.grid import GivenGrid
from fastreg._selection.rules import AlphaRule
from fastreg._types import CrossValidation, Scorer, Seed


@declared(parameters.GROUPS)
class GroupLasso(GroupsMixin, RegressorMixin, BaseEstimator):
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

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        groups: Groups = None,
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
        self.alpha = alpha
        self.warm_start = warm_start
        self.groups = groups
        self.l1_ratio = l1_ratio
        self.group_weights = group_weights
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.standardize = standardize

    def _fit(self, source: Source) -> Self:
        schema = source.schema
        self._check_target(schema)
        model = self._model(schema, self.l1_ratio)
        grid = GivenGrid.of_one(self.alpha)
        solution = fit_path(source, model, grid, self._solver_options(), self._start(schema))
        return self._store(schema, **self._fit_attributes(schema, solution))


@declared(parameters.GROUP_SEARCH)
class GroupLassoCV(GroupsMixin, Search, RegressorMixin, BaseEstimator):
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

    _plain_type = GroupLasso

    def __init__(
        self,
        *,
        groups: Groups = None,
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
        self.groups = groups
        self.l1_ratio = l1_ratio
        self.group_weights = group_weights
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.standardize = standardize
        self.eps = eps
        self.alphas = alphas
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.alpha_rule = alpha_rule
        self.store_path = store_path
        self.scoring = scoring
        self.max_features = max_features
        self.relax = relax
