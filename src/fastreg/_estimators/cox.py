"""`CoxRegression`, its search and its path."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from fastreg._data.categories import Categories
from fastreg._data.memory import RowSource
from fastreg._data.prediction import predict_linear
from fastreg._data.reading import is_read_in_chunks, paired_in_memory, read_rows
from fastreg._data.source import Source
from fastreg._data.survival import Survival, read_survival
from fastreg._data.validation import read_weights
from fastreg._design.flat_groups import flat_within_groups
from fastreg._design.schema import Schema
from fastreg._estimators import parameters
from fastreg._estimators.base import LOSS_NEEDS_ROWS, LinearModel
from fastreg._estimators.baseline_hazard import BaselineHazard
from fastreg._estimators.declaration import declared
from fastreg._estimators.grouping import Groups, GroupWeights
from fastreg._estimators.path_models import CriterionPath
from fastreg._estimators.search import Search
from fastreg._estimators.solver_options import Eps
from fastreg._loss.cox import Cox, Ties
from fastreg._path.model import Model
from fastreg._selection.concordance import Concordance, ConcordanceScoring
from fastreg._selection.criteria import Criterion
from fastreg._selection.rules import AlphaRule
from fastreg._selection.scoring import Scoring
from fastreg._types import Bounds, CrossValidation, Data, Factors, Floats, Metadata, Scorer


class SurvivalMixin(LinearModel):
    """The outcome, the predictions and the score of a Cox model."""

    fit_moments = LOSS_NEEDS_ROWS
    fit_intercept = False

    ties: Ties

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data | None = None,
        *,
        offset: Data | None = None,
        strata: Data | None = None,
        entry: Data | None = None,
        **params: Any,
    ) -> Self:
        """Fit the model, and its baseline hazard.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, wide Dask array}
        y : array-like of shape (n_samples, 2), or structured array
            The time, and 1 for an event or 0 for a censored row. A structured array has a boolean
            field for the event and another for the time, as in scikit-survival.
        sample_weight : float or array-like of shape (n_samples,), default=None
        offset : float or array-like of shape (n_samples,), default=None
            A known term of the log risk.
        strata : array-like of shape (n_samples,) or (n_samples, n_columns), default=None
            Each distinct label, or row of labels, has a baseline hazard of its own.
        entry : array-like of shape (n_samples,), default=None
            A row is at risk after this time, up to its own.
        **params : dict
            In a search, for the splitter or the scorer. They need metadata routing.

        Returns
        -------
        self
        """
        y, sample_weight = paired_in_memory(X, y, sample_weight)
        survival = read_survival(y, strata, entry)
        super().fit(X, survival, sample_weight, offset=offset, **params)
        log_risks = self._log_risks(X, offset)
        weights = read_weights(sample_weight, len(log_risks))
        self._baseline = BaselineHazard.of(survival, log_risks, weights, self.ties)._asdict()
        return self

    def predict(self, X: Data, *, offset: Data | None = None) -> Floats:
        """Return the log risks, `X @ coef_ + offset`. Only their differences have a meaning."""
        return predict_linear(self, X, offset=offset)

    def predict_survival_function(
        self, X: Data, times: ArrayLike, *, offset: Data | None = None, strata: Data | None = None
    ) -> Floats:
        """Return each row's chance of having had no event by each time.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}
        times : float or array-like of shape (n_times,)
            In any order. After the last event of the fit, a curve stays level.
        offset, strata : array-like, default=None
            They are needed if the fit had them.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        check_is_fitted(self)
        if not hasattr(self, "_baseline"):
            raise ValueError(
                "This model was taken from a path, and has no baseline hazard. Call its fit first."
            )
        log_risks = self._log_risks(X, offset)
        return BaselineHazard(**self._baseline).survival(log_risks, times, strata)

    def score(
        self,
        X: Data,
        y: Data,
        sample_weight: Data | None = None,
        *,
        offset: Data | None = None,
        strata: Data | None = None,
        entry: Data | None = None,
    ) -> float:
        """Return the concordance: how often, of two rows, the first to fail has the higher risk.

        Pairs are taken within strata. It is NaN if no pair can be compared.
        """
        y, sample_weight = paired_in_memory(X, y, sample_weight)
        follow_up = read_survival(y, strata, entry).follow_up
        log_risks = np.asarray(self.predict(X, offset=offset), float)
        check_consistent_length(log_risks, follow_up.time)
        return Concordance(follow_up, read_weights(sample_weight, len(log_risks))).of(log_risks)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @property
    def _loss(self) -> Cox:
        return Cox(self.ties)

    def _log_risks(self, X: Data, offset: Data | None) -> Floats:
        """Return the log risks in memory, whatever a subclass makes of `predict`."""
        return np.asarray(predict_linear(self, X, offset=offset), float)

    def _read(self, X: Data, y: Survival, sample_weight: Data | None) -> Source:
        """Read the rows, with the null model's residuals as the y by which the solvers scale."""
        if is_read_in_chunks(X, self._may_sieve):
            raise ValueError(
                f"{type(self).__name__} takes a Dask array only if it is wide and has an L1 "
                "penalty, because the risk sets span all the rows. Pass X.compute()."
            )
        follow_up = y.follow_up
        source = read_rows(X, follow_up.event.astype(float), sample_weight, labels=y.given)
        data = replace(source.data, follow_up=follow_up)
        if not follow_up.event[data.sample.rows].any():
            raise ValueError("y has no event in any row with weight, so there is nothing to fit.")
        residuals = self._loss.on(data).at(np.zeros((1, len(data.sample.rows)))).residuals
        data = replace(data, targets=data.sample.spread(residuals).T)
        if y.labels is not None and not data.schema.is_lazy:
            data = replace(data, is_flat=flat_within_groups(data, follow_up.stratum))
        return RowSource(data, source.given)

    def _model(self, source: Source, l1_ratio: float) -> Model:
        """An intercept changes nothing, so the columns may be centred."""
        return super()._model(source, l1_ratio)._replace(fit_intercept=True)

    def _store(self, schema: Schema, **attributes: Any) -> Self:
        """The solvers' intercepts mean nothing, so the path has 0 wherever it was solved."""
        if "intercept_path_" in attributes:
            path = attributes["intercept_path_"]
            attributes["intercept_path_"] = np.where(np.isnan(path), path, 0.0)
        return super()._store(schema, **attributes)


@declared(parameters.COX)
class CoxRegression(SurvivalMixin, BaseEstimator):
    """Cox's model of proportional hazards, with an elastic-net penalty.

    With L the partial likelihood and n the total weight, it minimises::

        -log(L) / n + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)

    {parameters}

    {glm_attributes}

    Examples
    --------
    >>> from fastreg import CoxRegression
    >>> X, y = [[1], [1], [0], [1], [0]], [[1, 1], [2, 1], [3, 1], [4, 0], [5, 1]]
    >>> model = CoxRegression(alpha=0).fit(X, y)
    >>> model.predict_survival_function([[0], [1]], times=[0, 3]).round(2).tolist()
    [[1.0, 0.61], [1.0, 0.32]]
    """

    def __init__(
        self,
        *,
        ties: Ties = "efron",
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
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
        self.ties = ties
        self.alpha = alpha
        self.l1_ratio = l1_ratio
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

    @property
    def _may_sieve(self) -> bool:
        return self.alpha * self.l1_ratio > 0

    def _fit(self, source: Source) -> Self:
        schema = source.schema
        model = self._model_at(source, self.alpha, self.l1_ratio)
        return self._store(schema, **self._solve_at(source, model, self.alpha))


@declared(parameters.COX_SEARCH)
class CoxRegressionCV(SurvivalMixin, Search, BaseEstimator):
    """`CoxRegression`, with alpha and `l1_ratio` chosen by cross-validated partial likelihood.

    {parameters}

    {glm_search_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import CoxRegressionCV
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((500, 20))
    >>> y = np.column_stack([rng.exponential(np.exp(-X[:, 3])), rng.random(500) < 0.8])
    >>> list(CoxRegressionCV(l1_ratio=1, alpha_rule="1se").fit(X, y).nonzero_coef_)
    ['x3']
    """

    _plain_type = CoxRegression
    _errors_attribute = "deviance_path_"

    def __init__(
        self,
        *,
        ties: Ties = "efron",
        l1_ratio: float | ArrayLike = 0.0,
        eps: Eps = "auto",
        alphas: int | ArrayLike = 100,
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
        self.ties = ties
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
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

    def _scorer(self) -> Scorer | None:
        return self.scoring if callable(self.scoring) else None

    def _scoring_on(self, source: Source, params: Metadata) -> Scoring | None:
        if self.scoring != "concordance":
            return super()._scoring_on(source, params)
        return ConcordanceScoring(self.scoring, check_scoring(self), params, source, self._loss)


@declared(parameters.COX)
class CoxRegressionPath(SurvivalMixin, CriterionPath, BaseEstimator):
    """`CoxRegression` at every alpha of a grid, with one chosen by an information criterion.

    {parameters}

    {likelihood_path_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import CoxRegressionPath
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((500, 20))
    >>> y = np.column_stack([rng.exponential(np.exp(-X[:, 3])), rng.random(500) < 0.8])
    >>> list(CoxRegressionPath(max_features=1).fit(X, y).nonzero_coef_)
    ['x3']
    """

    _plain_type = CoxRegression

    def __init__(
        self,
        *,
        ties: Ties = "efron",
        l1_ratio: float = 1.0,
        eps: float = 1e-2,
        alphas: int | ArrayLike = 100,
        max_features: int | None = None,
        criterion: Criterion = "bic",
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
        self.ties = ties
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.max_features = max_features
        self.criterion = criterion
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
