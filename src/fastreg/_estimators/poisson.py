"""`PoissonRegressor`, its search and its path."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin

from fastreg._data.categories import Categories
from fastreg._estimators import parameters, pickles
from fastreg._estimators.declaration import declared
from fastreg._estimators.families import FamilyMixin, FamilyRegressor
from fastreg._estimators.grouping import Groups, GroupWeights
from fastreg._estimators.path_models import CriterionPath
from fastreg._estimators.search import Search
from fastreg._estimators.solver_options import Eps
from fastreg._loss.poisson import Poisson
from fastreg._selection.criteria import Criterion
from fastreg._selection.rules import AlphaRule
from fastreg._types import Bounds, CrossValidation, Factors, Scorer


@declared(parameters.COUNTS)
class PoissonRegressor(FamilyRegressor, linear_model.PoissonRegressor):
    """Regression of counts or rates, with a log link and an elastic-net penalty.

    With `mu = exp(Xw + c)`, it minimises::

        mean(mu - y log(mu)) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)

    y is zero or more, and need not be whole numbers. For an exposure, pass `offset=log(exposure)`,
    or fit `counts / exposure` with `sample_weight=exposure`.

    {parameters}

    {glm_attributes}

    Examples
    --------
    >>> from fastreg import PoissonRegressor
    >>> PoissonRegressor(alpha=0).fit([[0], [1]], [2, 6]).predict([[2]]).round(6).tolist()
    [18.0]
    """

    _loss = Poisson()

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: bool | int = 0,
        penalty_factor: Factors = None,
        standardize: bool = False,
        bounds: Bounds = None,
        positive: bool = False,
        groups: Groups = None,
        group_weights: GroupWeights = None,
        categorical_features: Categories = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.bounds = bounds
        self.positive = positive
        self.groups = groups
        self.group_weights = group_weights
        self.categorical_features = categorical_features

    def _migrated(self, state: dict[str, Any]) -> dict[str, Any]:
        return pickles.with_solver(state)


@declared(parameters.COUNT_SEARCH)
class PoissonRegressorCV(FamilyMixin, Search, RegressorMixin, BaseEstimator):
    """`PoissonRegressor`, with alpha and `l1_ratio` chosen by the held-out deviance.

    {parameters}

    {glm_search_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import PoissonRegressorCV
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((500, 20))
    >>> y = rng.poisson(np.exp(X[:, 3]))
    >>> list(PoissonRegressorCV(l1_ratio=1, alpha_rule="1se").fit(X, y).nonzero_coef_)
    ['x3']
    """

    _loss = Poisson()
    _plain_type = PoissonRegressor
    _errors_attribute = "deviance_path_"

    def __init__(
        self,
        *,
        l1_ratio: float | ArrayLike = 0.0,
        eps: Eps = "auto",
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        cv: CrossValidation = None,
        scoring: str | Scorer | None = None,
        max_iter: int = 100,
        tol: float = 1e-4,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
        penalty_factor: Factors = None,
        standardize: bool = False,
        alpha_rule: AlphaRule = "min",
        store_path: bool = False,
        max_features: int | None = None,
        bounds: Bounds = None,
        positive: bool = False,
        groups: Groups = None,
        group_weights: GroupWeights = None,
        relax: bool | ArrayLike = False,
        store_predictions: bool = False,
        categorical_features: Categories = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.scoring = scoring
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.alpha_rule = alpha_rule
        self.store_path = store_path
        self.max_features = max_features
        self.bounds = bounds
        self.positive = positive
        self.groups = groups
        self.group_weights = group_weights
        self.relax = relax
        self.store_predictions = store_predictions
        self.categorical_features = categorical_features


@declared(parameters.COUNTS)
class PoissonRegressorPath(FamilyMixin, CriterionPath, RegressorMixin, BaseEstimator):
    """`PoissonRegressor` at every alpha of a grid, with one chosen by an information criterion.

    {parameters}

    {likelihood_path_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import PoissonRegressorPath
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((500, 20))
    >>> y = rng.poisson(np.exp(X[:, 3]))
    >>> list(PoissonRegressorPath(max_features=1).fit(X, y).nonzero_coef_)
    ['x3']
    """

    _loss = Poisson()
    _plain_type = PoissonRegressor

    def __init__(
        self,
        *,
        l1_ratio: float = 1.0,
        eps: float = 1e-2,
        alphas: int | ArrayLike = 100,
        max_features: int | None = None,
        criterion: Criterion = "bic",
        fit_intercept: bool = True,
        max_iter: int = 100,
        tol: float = 1e-4,
        verbose: bool | int = 0,
        penalty_factor: Factors = None,
        standardize: bool = False,
        bounds: Bounds = None,
        positive: bool = False,
        groups: Groups = None,
        group_weights: GroupWeights = None,
        categorical_features: Categories = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.max_features = max_features
        self.criterion = criterion
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.bounds = bounds
        self.positive = positive
        self.groups = groups
        self.group_weights = group_weights
        self.categorical_features = categorical_features
