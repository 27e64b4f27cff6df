"""`GammaRegressor`, and `TweedieRegressor` with its search and its path."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin

from fastreg._data.categories import Categories
from fastreg._estimators import parameters
from fastreg._estimators.declaration import declared
from fastreg._estimators.families import FamilyMixin, FamilyRegressor
from fastreg._estimators.grouping import Groups, GroupWeights
from fastreg._estimators.path_models import CriterionPath
from fastreg._estimators.search import Search
from fastreg._estimators.solver_options import Eps
from fastreg._loss.loss import Family
from fastreg._loss.tweedie import Gamma, Link, tweedie
from fastreg._selection.criteria import Criterion
from fastreg._selection.rules import AlphaRule
from fastreg._types import Bounds, CrossValidation, Factors, Scorer


def _tweedie_loss(model: Any) -> Family:
    return tweedie(float(model.power), model.link)


@declared(parameters.COUNTS)
class GammaRegressor(FamilyRegressor, linear_model.GammaRegressor):
    """Regression of positive amounts, with a log link and an elastic-net penalty.

    With `mu = exp(Xw + c)`, it minimises::

        mean(y / mu + log(mu)) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)

    For a search or a path, use those of `TweedieRegressor` with `power=2`.

    {parameters}

    {glm_attributes}

    Examples
    --------
    >>> from fastreg import GammaRegressor
    >>> GammaRegressor(alpha=0).fit([[0], [1]], [2, 6]).predict([[2]]).round(6).tolist()
    [18.0]
    """

    _loss = Gamma()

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


@declared(parameters.TWEEDIE)
class TweedieRegressor(FamilyRegressor, linear_model.TweedieRegressor):
    """Regression of a y whose variance is a power of its mean, with an elastic-net penalty.

    It minimises::

        mean(deviance) / 2 + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)

    That is convex for a power from 1 to 2 with the log link, and for 0 with the identity. Otherwise
    the fit is a local minimum.

    {parameters}

    {glm_attributes}

    Examples
    --------
    >>> from fastreg import TweedieRegressor
    >>> model = TweedieRegressor(power=1.5, alpha=0).fit([[0], [0], [1]], [0, 4, 6])
    >>> model.predict([[2]]).round(6).tolist()
    [18.0]
    """

    _loss = property(_tweedie_loss)

    def __init__(
        self,
        *,
        power: float = 0.0,
        link: Link = "auto",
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
        self.power = power
        self.link = link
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


@declared(parameters.TWEEDIE_SEARCH)
class TweedieRegressorCV(FamilyMixin, Search, RegressorMixin, BaseEstimator):
    """`TweedieRegressor`, with alpha and `l1_ratio` chosen by the held-out deviance.

    {parameters}

    {glm_search_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import TweedieRegressorCV
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((500, 20))
    >>> y = rng.gamma(2, np.exp(X[:, 3]))
    >>> list(TweedieRegressorCV(power=2, l1_ratio=1, alpha_rule="1se").fit(X, y).nonzero_coef_)
    ['x3']
    """

    _loss = property(_tweedie_loss)
    _plain_type = TweedieRegressor
    _errors_attribute = "deviance_path_"

    def __init__(
        self,
        *,
        power: float = 0.0,
        link: Link = "auto",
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
        bounds: Bounds = None,
        positive: bool = False,
        groups: Groups = None,
        group_weights: GroupWeights = None,
        alpha_rule: AlphaRule = "min",
        store_path: bool = False,
        max_features: int | None = None,
        relax: bool | ArrayLike = False,
        store_predictions: bool = False,
        categorical_features: Categories = None,
    ) -> None:
        self.power = power
        self.link = link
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
        self.bounds = bounds
        self.positive = positive
        self.groups = groups
        self.group_weights = group_weights
        self.alpha_rule = alpha_rule
        self.store_path = store_path
        self.max_features = max_features
        self.relax = relax
        self.store_predictions = store_predictions
        self.categorical_features = categorical_features


@declared(parameters.TWEEDIE)
class TweedieRegressorPath(FamilyMixin, CriterionPath, RegressorMixin, BaseEstimator):
    """`TweedieRegressor` at every alpha of a grid, with one chosen by an information criterion.

    {parameters}

    {likelihood_path_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import TweedieRegressorPath
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((500, 20))
    >>> y = rng.gamma(2, np.exp(X[:, 3]))
    >>> list(TweedieRegressorPath(power=2, max_features=1).fit(X, y).nonzero_coef_)
    ['x3']
    """

    _loss = property(_tweedie_loss)
    _plain_type = TweedieRegressor

    def __init__(
        self,
        *,
        power: float = 0.0,
        link: Link = "auto",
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
        self.power = power
        self.link = link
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
