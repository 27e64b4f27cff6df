"""`PoissonRegressor` and `PoissonRegressorCV`."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import check_is_fitted

from fastreg._data.outcomes import read_counts
from fastreg._data.reading import is_read_in_chunks, paired_in_memory, read_rows
from fastreg._data.source import Source
from fastreg._estimators.base import public, threads_for
from fastreg._estimators.grid_model import deviations_of
from fastreg._estimators.grid_search import AlphaRule
from fastreg._estimators.lasso_model import LassoModel
from fastreg._estimators.likelihood_docstrings import document_poisson
from fastreg._estimators.likelihood_model import LikelihoodModel, LikelihoodSearch
from fastreg._estimators.likelihood_scoring import LikelihoodScoring
from fastreg._estimators.parameters import (
    BOOLEAN,
    L1_RATIO,
    LIKELIHOOD_RULES,
    LIKELIHOOD_SEARCH_RULES,
    SEARCH_RULES,
    integer,
    one_of,
    real,
)
from fastreg._estimators.pickles import migrate_solver
from fastreg._estimators.responses import means
from fastreg._estimators.solver_names import GLM_SOLVERS
from fastreg._estimators.solver_options import Eps, read_grid
from fastreg._native.threads import own_threads
from fastreg._path.curve import Judging
from fastreg._path.grid import AutomaticGrid
from fastreg._path.likelihood import Likelihood
from fastreg._solver.glm.family import Poisson
from fastreg._types import CrossValidation, Data, Floats, PerFeature, Scorer

RULES = {"max_iter": integer(), "tol": real(strict=True)}
# Half-deviances, as shares of the mean count. The first is what rounding that mean leaves of
# constant counts. They have no D², and score 1 if the predictions are within the second, or else 0.
CONSTANT_COUNTS = 1e-28
EXACT_PREDICTIONS = 1e-14


class CountModel(LikelihoodModel, RegressorMixin, BaseEstimator):
    def predict(self, X: Data) -> Floats:
        """The expected counts, or rates: `exp(X @ coef_ + intercept_)`. Lazy if X is Dask's."""
        return self._respond(X, means)

    def score(self, X: Data, y: Data, sample_weight: Data | None = None) -> float:
        """D², the share of the deviance of a constant that the model explains."""
        check_is_fitted(self)
        deviance, mean = self._mean_terms(X, y, sample_weight, _deviances_and_counts)
        (null_deviance,) = self._mean_terms(X, y, sample_weight, partial(_null_deviances, mean))
        if null_deviance > CONSTANT_COUNTS * mean:
            return float(1 - deviance / null_deviance)
        return 1.0 if deviance <= EXACT_PREDICTIONS * mean else 0.0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


def _deviances_and_counts(predictors: Floats, y: np.ndarray) -> Floats:
    counts = _finite_counts(y)
    return np.array([_half_deviances(counts, means(predictors.astype(float)), predictors), counts])


def _null_deviances(mean: float, predictors: Floats, y: np.ndarray) -> Floats:
    counts = _finite_counts(y)
    if not mean:
        return np.zeros((1, len(counts)))
    expected = np.full(len(counts), mean)
    return _half_deviances(counts, expected, np.log(expected))[None]


def _finite_counts(y: np.ndarray) -> Floats:
    counts = read_counts(y)[0].astype(float)
    assert_all_finite(counts, input_name="y")
    return counts


def _half_deviances(counts: Floats, expected: Floats, log_expected: Floats) -> Floats:
    """mu - y - y log(mu / y) for each row, without the cancellation where mu is close to y."""
    excess = expected - counts
    log_ratios = log_expected - np.log(counts, out=np.zeros(len(counts)), where=counts > 0)
    is_close = np.abs(excess) < counts / 2
    log_ratios[is_close] = np.log1p(excess[is_close] / counts[is_close])
    return excess - counts * log_ratios


@public
@document_poisson
class PoissonRegressor(CountModel, linear_model.PoissonRegressor):
    """Regression of counts or rates, with a log link and an elastic-net penalty.

    With `mu = exp(Xw + c)`, it minimises::

        mean(mu - y log(mu)) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)

    For an exposure, fit `counts / exposure` with `sample_weight=exposure`.

    {parameters}

    {poisson_attributes}

    Examples
    --------
    >>> from fastreg import PoissonRegressor
    >>> PoissonRegressor(alpha=0).fit([[0], [1]], [2, 6]).predict([[2]]).round(6).tolist()
    [18.0]
    """

    _rules = (
        LIKELIHOOD_RULES
        | RULES
        | {
            "alpha": real(),
            "l1_ratio": L1_RATIO,
            "solver": one_of(*GLM_SOLVERS),
            "warm_start": BOOLEAN,
        }
    )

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
        self.alpha, self.l1_ratio, self.fit_intercept = alpha, l1_ratio, fit_intercept
        self.solver, self.max_iter, self.tol = solver, max_iter, tol
        self.warm_start, self.verbose = warm_start, verbose
        self.penalty_factor, self.standardize = penalty_factor, standardize

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}
        y : array-like of shape (n_samples,)
            Zero or more. They need not be whole numbers.
        sample_weight : float or array-like of shape (n_samples,), default=None
            Only their proportions matter.
        """
        self._check_parameters()
        likelihood = Likelihood(Poisson, is_summed=False)
        with threads_for(X, y):
            source: Source
            if is_read_in_chunks(X, may_sieve=self.alpha * self.l1_ratio > 0):
                from fastreg._data.dask.outcomes import EncodedSource

                source = chunks = EncodedSource(X, y, sample_weight, read_counts)
                likelihood = likelihood._replace(chunks=chunks)
            else:
                y, sample_weight = paired_in_memory(X, y, sample_weight)
                source = read_rows(X, *read_counts(y, sample_weight))
            results = self._solve(source, likelihood, self.alpha, self.l1_ratio)
        return self._store(source.schema, **results)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrate_solver(state))


@public
@document_poisson
class PoissonRegressorCV(CountModel, LikelihoodSearch):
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

    _rules = (
        LIKELIHOOD_SEARCH_RULES | RULES | {name: SEARCH_RULES[name] for name in ("eps", "alphas")}
    )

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
        self.l1_ratio, self.eps, self.alphas = l1_ratio, eps, alphas
        self.fit_intercept, self.cv, self.scoring = fit_intercept, cv, scoring
        self.max_iter, self.tol, self.verbose, self.n_jobs = max_iter, tol, verbose, n_jobs
        self.penalty_factor, self.standardize = penalty_factor, standardize
        self.alpha_rule, self.store_path, self.max_features = alpha_rule, store_path, max_features

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None, **params: object) -> Self:
        """Choose alpha by cross-validation, and fit the model to all the data with it.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, wide Dask array}
        y : array-like of shape (n_samples,)
        sample_weight : float or array-like of shape (n_samples,), default=None
            They weigh the fits and the held-out scores. Only their proportions matter.
        **params : dict
            For the splitter, such as `groups`, or the scorer. They need metadata routing.
        """
        self._check_parameters()
        self._check_metadata(X, params)
        ratios, grid = self._l1_ratios(), read_grid(self.alphas, self.eps)
        self._refuse_misfits(X, ratios)
        with own_threads(self.n_jobs):
            y, sample_weight = paired_in_memory(X, y, sample_weight)
            source, splitter = read_rows(X, *read_counts(y, sample_weight)), check_cv(self.cv)
            for_splitter, for_scorer = self._route(splitter, sample_weight, params)
            schema, scoring = source.schema, None
            if self.scoring is not None:
                if sample_weight is not None:
                    for_scorer = {**for_scorer, "sample_weight": source.data.weights}
                scoring = LikelihoodScoring(self, self.scoring, source, for_scorer)
            objective = self._objective(schema, ratios.min())
            objective = objective._replace(likelihood=Likelihood(Poisson, is_summed=False))
            folds = source.folds(splitter, for_splitter, validated=True)
            (choice,) = self._choices(folds, objective, ratios, grid, Judging(scorer_for=scoring))
        self._check_end_of_grid([choice], grid)
        is_shared = not isinstance(grid, AutomaticGrid)
        results = self._results(schema, choice, ratios, choice.grids.shape[1], is_shared)
        results["_deviations"] = deviations_of(choice.whole_fits)
        return self._store(schema, **results)

    def _plain_class(self) -> type[LassoModel]:
        return PoissonRegressor
