"""`LassoPath` and `ElasticNetPath`: a whole path with an intercept, and no folds."""

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from fastreg._data.categories import Categories
from fastreg._data.source import Source
from fastreg._estimators import parameters
from fastreg._estimators.declaration import declared
from fastreg._estimators.elastic_net import ElasticNet, Lasso
from fastreg._estimators.path_models import Choice, CriterionPath
from fastreg._estimators.solver_options import Selection
from fastreg._path.grid import Grid
from fastreg._path.model import Model
from fastreg._selection.criteria import Criterion, CriterionOptions, choose_by_criterion
from fastreg._types import Bounds, Data, Factors, Seed


class LeastSquaresPath(CriterionPath):
    """A path of the squared loss, whose criterion weighs the errors against the noise."""

    noise_variance: float | None
    frequency_weights: bool

    def _choose(self, source: Source, model: Model, grid: Grid) -> Choice:
        settings = CriterionOptions(self.criterion, self.noise_variance, self.frequency_weights)
        choice = choose_by_criterion(source, model, grid, self._solver_options(), settings)
        return choice.result, {
            "degrees_of_freedom_": choice.degrees_of_freedom,
            "noise_variance_": choice.noise_variance,
        }

    def _check_input_kind(self, X: Data) -> None:
        """Any X will do, since squared errors follow from moments."""


@declared(parameters.COMMON)
class LassoPath(LeastSquaresPath, RegressorMixin, BaseEstimator):
    """The lasso at every alpha of a grid, with one chosen by an information criterion.

    Each fit minimises::

        |y - Xw - c|^2 / (2 n) + alpha * |w|_1

    {parameters}

    {path_attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastreg import LassoPath
    >>> model = LassoPath(max_features=3).fit(*load_diabetes(return_X_y=True))
    >>> list(model.nonzero_coef_)
    ['x2', 'x3', 'x8']
    """

    _plain_type = Lasso

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        max_features: int | None = None,
        criterion: Criterion = "bic",
        noise_variance: float | None = None,
        frequency_weights: bool = False,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        verbose: bool | int = False,
        positive: bool = False,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        penalty_factor: Factors = None,
        standardize: bool = False,
        bounds: Bounds = None,
        categorical_features: Categories = None,
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.max_features = max_features
        self.criterion = criterion
        self.noise_variance = noise_variance
        self.frequency_weights = frequency_weights
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.bounds = bounds
        self.categorical_features = categorical_features


@declared(parameters.COMMON)
class ElasticNetPath(LeastSquaresPath, RegressorMixin, BaseEstimator):
    """The elastic net at every alpha of a grid, with one chosen by an information criterion.

    Each fit minimises::

        |y - Xw - c|^2 / (2 n) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)

    {parameters}

    {path_attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastreg import ElasticNetPath
    >>> model = ElasticNetPath(alphas=20).fit(*load_diabetes(return_X_y=True))
    >>> model.coef_path_.shape
    (10, 20)
    """

    _plain_type = ElasticNet

    def __init__(
        self,
        *,
        l1_ratio: float = 0.5,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        max_features: int | None = None,
        criterion: Criterion = "bic",
        noise_variance: float | None = None,
        frequency_weights: bool = False,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        verbose: bool | int = False,
        positive: bool = False,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        penalty_factor: Factors = None,
        standardize: bool = False,
        bounds: Bounds = None,
        categorical_features: Categories = None,
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.max_features = max_features
        self.criterion = criterion
        self.noise_variance = noise_variance
        self.frequency_weights = frequency_weights
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.bounds = bounds
        self.l1_ratio = l1_ratio
        self.categorical_features = categorical_features
