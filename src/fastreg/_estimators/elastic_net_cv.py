"""`ElasticNetCV`, `LassoCV` and their multi-task forms."""

from numpy.typing import ArrayLike
from sklearn import linear_model

from fastreg._data.categories import Categories
from fastreg._estimators import parameters
from fastreg._estimators.declaration import declared
from fastreg._estimators.elastic_net import ElasticNet, Lasso, MultiTaskElasticNet, MultiTaskLasso
from fastreg._estimators.path_functions import enet_path, lasso_path
from fastreg._estimators.search import Search
from fastreg._estimators.solver_options import Eps, Precompute, Selection
from fastreg._penalty.spec import MultiTaskSpec
from fastreg._selection.rules import AlphaRule
from fastreg._types import Bounds, CrossValidation, Factors, Scorer, Seed


@declared(parameters.SEARCH)
class LassoCV(Search, linear_model.LassoCV):
    """`Lasso` with alpha chosen by cross-validation.

    Each fit minimises::

        |y - Xw - c|^2 / (2 n) + alpha * |w|_1

    {parameters}

    {search_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import LassoCV
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> model = LassoCV(cv=3).fit(X, 2 * X[:, 0])
    >>> model.coef_.round(1).tolist()
    [2.0, 0.0, 0.0, 0.0]
    """

    _plain_type = Lasso
    path = staticmethod(lasso_path)

    def __init__(
        self,
        *,
        eps: Eps = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: Precompute = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: CrossValidation = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        penalty_factor: Factors = None,
        standardize: bool = False,
        bounds: Bounds = None,
        alpha_rule: AlphaRule = "min",
        store_path: bool = False,
        scoring: str | Scorer | None = None,
        max_features: int | None = None,
        relax: bool | ArrayLike = False,
        alpha_per_target: bool = False,
        store_predictions: bool = False,
        categorical_features: Categories = None,
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.bounds = bounds
        self.alpha_rule = alpha_rule
        self.store_path = store_path
        self.scoring = scoring
        self.max_features = max_features
        self.relax = relax
        self.alpha_per_target = alpha_per_target
        self.store_predictions = store_predictions
        self.categorical_features = categorical_features


@declared(parameters.SEARCH)
class ElasticNetCV(Search, linear_model.ElasticNetCV):
    """`ElasticNet` with alpha and l1_ratio chosen by cross-validation.

    Each fit minimises::

        |y - Xw - c|^2 / (2 n) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)

    {parameters}

    {search_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import ElasticNetCV
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> model = ElasticNetCV(l1_ratio=[0.5, 1.0]).fit(X, 2 * X[:, 0])
    >>> model.coef_.round(1).tolist()
    [2.0, 0.0, 0.0, 0.0]
    """

    _plain_type = ElasticNet
    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: float | ArrayLike = 0.5,
        eps: Eps = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: Precompute = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: CrossValidation = None,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        penalty_factor: Factors = None,
        standardize: bool = False,
        bounds: Bounds = None,
        alpha_rule: AlphaRule = "min",
        store_path: bool = False,
        scoring: str | Scorer | None = None,
        max_features: int | None = None,
        relax: bool | ArrayLike = False,
        alpha_per_target: bool = False,
        store_predictions: bool = False,
        categorical_features: Categories = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.bounds = bounds
        self.alpha_rule = alpha_rule
        self.store_path = store_path
        self.scoring = scoring
        self.max_features = max_features
        self.relax = relax
        self.alpha_per_target = alpha_per_target
        self.store_predictions = store_predictions
        self.categorical_features = categorical_features


@declared(parameters.SEARCH)
class MultiTaskLassoCV(Search, linear_model.MultiTaskLassoCV):
    """`MultiTaskLasso` with alpha chosen by cross-validation.

    With W_j the coefficients of feature j across the tasks, each fit minimises::

        |Y - XW - c|^2 / (2 n) + alpha * sum_j |W_j|

    {parameters}

    {search_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import MultiTaskLassoCV
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> model = MultiTaskLassoCV(cv=3).fit(X, X[:, :2])
    >>> model.coef_.round(1).tolist()
    [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0]]
    """

    _penalty_type = MultiTaskSpec
    _plain_type = MultiTaskLasso
    path = staticmethod(lasso_path)

    def __init__(
        self,
        *,
        eps: Eps = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: CrossValidation = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        penalty_factor: Factors = None,
        standardize: bool = False,
        alpha_rule: AlphaRule = "min",
        store_path: bool = False,
        scoring: str | Scorer | None = None,
        max_features: int | None = None,
        store_predictions: bool = False,
        categorical_features: Categories = None,
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.alpha_rule = alpha_rule
        self.store_path = store_path
        self.scoring = scoring
        self.max_features = max_features
        self.store_predictions = store_predictions
        self.categorical_features = categorical_features


@declared(parameters.SEARCH)
class MultiTaskElasticNetCV(Search, linear_model.MultiTaskElasticNetCV):
    """`MultiTaskElasticNet` with alpha and l1_ratio chosen by cross-validation.

    With W_j the coefficients of feature j across the tasks, each fit minimises::

        |Y - XW - c|^2 / (2 n) + alpha * sum_j (l1_ratio * |W_j| + (1 - l1_ratio) * |W_j|^2 / 2)

    {parameters}

    {search_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import MultiTaskElasticNetCV
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> model = MultiTaskElasticNetCV(l1_ratio=[0.5, 1.0]).fit(X, X[:, :2])
    >>> model.coef_.round(1).tolist()
    [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0]]
    """

    _penalty_type = MultiTaskSpec
    _plain_type = MultiTaskElasticNet
    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: float | ArrayLike = 0.5,
        eps: Eps = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: CrossValidation = None,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        penalty_factor: Factors = None,
        standardize: bool = False,
        alpha_rule: AlphaRule = "min",
        store_path: bool = False,
        scoring: str | Scorer | None = None,
        max_features: int | None = None,
        store_predictions: bool = False,
        categorical_features: Categories = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.alpha_rule = alpha_rule
        self.store_path = store_path
        self.scoring = scoring
        self.max_features = max_features
        self.store_predictions = store_predictions
        self.categorical_features = categorical_features
