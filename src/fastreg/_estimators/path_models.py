"""`LassoPath` and `ElasticNetPath`: a whole path with an intercept, and no folds."""

from typing import Any, ClassVar, Self, TypeAlias

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from fastreg._data.categories import Categories
from fastreg._data.reading import refuse_search_in_chunks
from fastreg._data.source import Source
from fastreg._design.schema import Schema
from fastreg._estimators import parameters, pickles, stored_path
from fastreg._estimators.base import LinearModel
from fastreg._estimators.declaration import declared
from fastreg._estimators.elastic_net import ElasticNet, Lasso
from fastreg._estimators.solver_options import Selection, read_grid, warn_of_column_y
from fastreg._path.grid import Grid
from fastreg._path.model import Model
from fastreg._selection.criteria import Criterion, CriterionOptions, choose_by_criterion
from fastreg._selection.likelihood_criteria import choose_by_deviance
from fastreg._selection.result import CVResult
from fastreg._types import Bounds, Data, Factors, Seed

# This is the alpha that a criterion chose, and the attributes that explain why.
Choice: TypeAlias = tuple[CVResult, dict[str, Any]]


class CriterionPath(LinearModel):
    # The estimator that fits one alpha of this model.
    _plain_type: ClassVar[type[LinearModel]]

    eps: float
    alphas: int | ArrayLike
    criterion: Criterion
    noise_variance: float | None
    frequency_weights: bool

    at = stored_path.at
    _plain = stored_path.plain_model

    def _fit(self, source: Source) -> Self:
        schema = source.schema
        grid = read_grid(self.alphas, self.eps)
        self._check_target(schema)
        model = self._model(source, getattr(self, "l1_ratio", 1.0))
        choose = self._choose_by_errors if model.loss.is_quadratic else self._choose_by_deviance
        result, attributes = choose(source, model, grid)
        chosen, path, *_ = result.fits[0]
        assert path is not None
        assert result.errors is not None
        return self._store(
            schema,
            **self._fit_attributes(schema, chosen) | {"n_iter_": int(path.n_iter.sum())},
            **stored_path.path_attributes(schema, path, len(path.alphas), self._outputs),
            **attributes,
            alphas_=path.alphas,
            alpha_=result.alpha,
            criterion_=result.errors.ravel(),
            _cv_result=result.as_plain_data(),
        )

    def _choose_by_errors(self, source: Source, model: Model, grid: Grid) -> Choice:
        settings = CriterionOptions(self.criterion, self.noise_variance, self.frequency_weights)
        choice = choose_by_criterion(source, model, grid, self._solver_options(), settings)
        return choice.result, {
            "degrees_of_freedom_": choice.degrees_of_freedom,
            "noise_variance_": choice.noise_variance,
        }

    def _choose_by_deviance(self, source: Source, model: Model, grid: Grid) -> Choice:
        result, deviances, degrees_of_freedom = choose_by_deviance(
            source, model, grid, self._solver_options(), self.criterion
        )
        return result, {"degrees_of_freedom_": degrees_of_freedom, "deviance_path_": deviances}

    def _source(self, X: Data, y: Data, sample_weight: Data | None, offset: Data | None) -> Source:
        if not self._loss.is_quadratic:
            has_l1_term = getattr(self, "l1_ratio", 1.0) > 0
            refuse_search_in_chunks(X, has_l1_term, type(self).__name__, self._plain_type.__name__)
        return super()._source(X, y, sample_weight, offset)

    def _migrated(self, state: dict[str, Any]) -> dict[str, Any]:
        return pickles.with_criterion_result(state)

    def _check_target(self, schema: Schema) -> None:
        if schema.n_targets > 1:
            raise ValueError(
                f"{type(self).__name__} takes one target, but y has {schema.n_targets}. Fit each "
                "in turn, or use a multi-task CV class with store_path=True."
            )
        if schema.y_ndim == 2:
            warn_of_column_y()


@declared(parameters.COMMON)
class LassoPath(CriterionPath, RegressorMixin, BaseEstimator):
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
class ElasticNetPath(CriterionPath, RegressorMixin, BaseEstimator):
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
