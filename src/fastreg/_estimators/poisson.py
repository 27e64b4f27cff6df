"""`PoissonRegressor` and `PoissonRegressorCV`."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags

from fastreg._data.outcomes import read_counts
from fastreg._data.prediction import predict_linear
from fastreg._data.reading import read_encoded
from fastreg._data.source import Source
from fastreg._estimators import parameters, pickles
from fastreg._estimators.base import LOSS_NEEDS_ROWS, LinearModel
from fastreg._estimators.declaration import declared
from fastreg._estimators.search import Search
from fastreg._estimators.solver_names import reported_solver
from fastreg._estimators.solver_options import Eps
from fastreg._loss.poisson import Poisson
from fastreg._path.fit import fit_path
from fastreg._path.grid import GivenGrid
from fastreg._selection.model_scores import poisson_d2_of
from fastreg._selection.rules import AlphaRule
from fastreg._types import CrossValidation, Data, Floats, PerFeature, Scorer


class CountsMixin(LinearModel):
    """What the predictions and the score of a model of counts mean."""

    _loss = Poisson()
    fit_moments = LOSS_NEEDS_ROWS

    def predict(self, X: Data) -> Floats:
        """Return the expected counts, `exp(X @ coef_ + intercept_)`. They are lazy if X is."""
        return predict_linear(self, X, self._loss.mean)

    def score(self, X: Data, y: Data, sample_weight: Data | None = None) -> float:
        """Return D², the share of the deviance of a constant that the model explains."""
        return poisson_d2_of(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


@declared(parameters.COUNTS)
class PoissonRegressor(CountsMixin, linear_model.PoissonRegressor):
    """Regression of counts or rates, with a log link and an elastic-net penalty.

    With `mu = exp(Xw + c)`, it minimises::

        mean(mu - y log(mu)) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)

    y is zero or more, and need not be whole numbers. For an exposure, fit `counts / exposure`
    with `sample_weight=exposure`.

    {parameters}

    {poisson_attributes}

    Examples
    --------
    >>> from fastreg import PoissonRegressor
    >>> PoissonRegressor(alpha=0).fit([[0], [1]], [2, 6]).predict([[2]]).round(6).tolist()
    [18.0]
    """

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
        penalty_factor: PerFeature = None,
        standardize: bool = False,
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

    def _read(self, X: Data, y: Data, sample_weight: Data | None) -> Source:
        may_sieve = self.alpha * self.l1_ratio > 0
        return read_encoded(X, y, sample_weight, read_counts, may_sieve)

    def _fit(self, source: Source) -> Self:
        schema = source.schema
        model = self._model(schema, self.l1_ratio if self.alpha > 0 else 0.0)
        grid = GivenGrid.of_one(self.alpha)
        solution = fit_path(source, model, grid, self._solver_options(), self._start(schema))
        solver = reported_solver(self.solver, model.penalty.l1_ratio > 0, source.is_wide)
        return self._store(schema, **self._fit_attributes(schema, solution), solver_=solver)

    def _migrated(self, state: dict[str, Any]) -> dict[str, Any]:
        return pickles.with_solver(state)


@declared(parameters.COUNT_SEARCH)
class PoissonRegressorCV(CountsMixin, Search, RegressorMixin, BaseEstimator):
    """`PoissonRegressor`, with alpha and `l1_ratio` chosen by the held-out deviance.

    {parameters}

    {poisson_search_attributes}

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
        penalty_factor: PerFeature = None,
        standardize: bool = False,
        alpha_rule: AlphaRule = "min",
        store_path: bool = False,
        max_features: int | None = None,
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

    def _read(self, X: Data, y: Data, sample_weight: Data | None) -> Source:
        self._check_newton_search(X)
        return read_encoded(X, y, sample_weight, read_counts, may_sieve=True)
