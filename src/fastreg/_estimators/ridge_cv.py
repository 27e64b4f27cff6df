"""Ridge with alpha chosen by cross-validation."""

from functools import partial
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import linear_model
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import check_scalar
from sklearn.utils.metadata_routing import MetadataRouter

from fastreg._data.categories import Categories
from fastreg._data.reading import threads_for
from fastreg._data.source import Folds, Source
from fastreg._design.dataset import Dataset
from fastreg._design.linear_fit import LinearFit
from fastreg._design.schema import Schema
from fastreg._estimators import parameters, pickles
from fastreg._estimators.base import LinearModel
from fastreg._estimators.declaration import declared
from fastreg._estimators.ridge import Ridge, RidgeModel
from fastreg._estimators.ridge_results import ridge_attributes, scaling_of, solve_system
from fastreg._estimators.routing import check_metadata, route, router_of
from fastreg._estimators.search import fit_folds_of_moments, keeps_predictions
from fastreg._path.model import Model
from fastreg._ridge.forms import RidgeOptions
from fastreg._ridge.standardized import ColumnScaling
from fastreg._selection.out_of_fold import listed_rows
from fastreg._selection.ridge_leave_one_out import LeaveOneOutOptions, leave_one_out_ridge
from fastreg._selection.ridge_search import (
    FoldOptions,
    RidgeSearch,
    automatic_alphas,
    cross_validate_ridge,
)
from fastreg._selection.rules import AlphaRule
from fastreg._selection.scoring import Scoring
from fastreg._types import CrossValidation, Data, Factors, Floats, Metadata, Scorer, Splitter
from fastreg._warnings import warn


class RidgeSearchModel(LinearModel):
    """The search of `RidgeCV` and of `RidgeClassifierCV`."""

    # The estimator that fits one alpha of this model.
    _plain_type: ClassVar[type[RidgeModel]] = Ridge
    _may_sieve = False

    alphas: float | ArrayLike
    scoring: str | Scorer | None
    cv: CrossValidation
    store_cv_results: bool
    alpha_rule: AlphaRule
    # A class that lacks one of these parameters behaves as if it had this value.
    gcv_mode: str | None = None
    alpha_per_target: bool = False

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data | None = None,
        *,
        offset: Data | None = None,
        **params: object,
    ) -> Self:
        """Choose alpha, then fit the model to all rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : float or array-like of shape (n_samples,), optional
        offset : float or array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            A known term of the linear predictor. A model that was fitted with one needs one.
        **params
            For the scorer and the splitter, if metadata routing is enabled.

        Returns
        -------
        self
        """
        check_metadata(self, X, params)
        self._check_parameters()
        with threads_for(X, y):
            source = self._source(X, y, sample_weight, offset)
            routed = route(self, params, source.weights, needs_request=True)
            if self.cv is None:
                return self._leave_one_out(source, routed.for_scorer)
            folds = source.folds(self._splitter(source), routed.for_splitter, validated=False)
            return self._search(folds, routed.for_scorer)

    fit_moments = fit_folds_of_moments  # type: ignore[assignment]

    def get_metadata_routing(self) -> MetadataRouter:
        """Take `sample_weight`, and pass on to the splitter and the scorer what they ask for."""
        scorer = None if self.scoring is None else check_scoring(self, self.scoring)
        return router_of(self, self.cv, scorer)

    def _splitter(self, source: Source) -> Splitter:
        """A number of folds is stratified if y is labels."""
        if source.schema.classes is None or source.given is None:
            return check_cv(self.cv)
        return check_cv(self.cv, source.given[1], classifier=True)

    def _migrated(self, state: dict[str, Any]) -> dict[str, Any]:
        return pickles.with_ridge_result(state)

    def _model(self, source: Source, l1_ratio: float) -> Model:
        return super()._model(source, 0.0)._replace(sums_loss=True)

    def _checked_alphas(self, by_folds: bool) -> Floats | None:
        """Return the alphas as an array, or None for an automatic grid."""
        for name in ("store_cv_results", "alpha_per_target"):
            if by_folds and getattr(self, name):
                raise ValueError(f"cv!=None and {name}=True are incompatible")
        if isinstance(self.alphas, str):
            return None
        alphas = np.asarray(self.alphas, dtype=object).ravel()
        if not len(alphas):
            raise ValueError("alphas is empty. Give at least one value.")
        bounds = "left" if by_folds else "neither"
        for index, alpha in enumerate(alphas):
            # A plainly valid alpha skips the checks, whose time would show in small fits.
            if isinstance(alpha, float) and 0 < alpha < np.inf:
                continue
            check_scalar(alpha, f"alphas[{index}]", Real, min_val=0.0, include_boundaries=bounds)
            if not np.isfinite(alpha):
                raise ValueError(f"alphas[{index}] == {alpha}, must be finite.")
        return alphas.astype(float)

    def _search(self, folds: Folds, scorer_params: Metadata) -> Self:
        whole = folds.whole
        alphas, ridge = self._grid_and_options(whole, by_folds=True)

        def scaling_for(train: Dataset) -> ColumnScaling:
            return scaling_of(self, whole, listed_rows(train))

        options = FoldOptions(
            self._scoring_on(whole, scorer_params),
            partial(self._as_estimator, whole.schema),
            self.alpha_rule,
            keeps_predictions(self, whole),
            scaling_for if callable(self.penalty_factor) else None,
        )
        search = cross_validate_ridge(folds, alphas, ridge, options)
        return self._refit(whole.schema, search, ridge.scaling, has_folds=True)

    def _leave_one_out(self, source: Source, scorer_params: Metadata) -> Self:
        if callable(self.penalty_factor):
            raise ValueError(
                "A penalty_factor that is a function must be called for each fold, which "
                "leave-one-out does not fit. Set cv=5."
            )
        if self.gcv_mode == "svd" and source.is_sparse:
            message = "The 'svd' mode is not supported for sparse X by scikit-learn 1.11 or later."
            warn(f"{message} Leave gcv_mode unset.", FutureWarning)
        options = LeaveOneOutOptions(
            self._scoring_on(source, scorer_params),
            per_target=self.alpha_per_target and source.schema.n_targets > 1,
            keeps_rows=self.store_cv_results,
            rule=self.alpha_rule,
            keeps_predictions=keeps_predictions(self, source),
        )
        alphas, ridge = self._grid_and_options(source, by_folds=False)
        search = leave_one_out_ridge(source, alphas, ridge, options)
        return self._refit(source.schema, search, ridge.scaling, has_folds=False)

    def _grid_and_options(self, source: Source, by_folds: bool) -> tuple[Floats, RidgeOptions]:
        scaling = scaling_of(self, source)
        alphas = self._checked_alphas(by_folds)
        if alphas is None:
            alphas = automatic_alphas(source, scaling)
        return alphas, RidgeOptions(self.fit_intercept, alphas.min(), scaling=scaling)

    def _scoring_on(self, source: Source, params: Metadata) -> Scoring | None:
        if self.scoring is None:
            return None
        scorer = check_scoring(self, self.scoring)
        return Scoring(self.scoring, scorer, params, source, self._loss, raises_errors=True)

    def _as_estimator(self, schema: Schema, fit: LinearFit, alpha: float) -> RidgeModel:
        model = self._plain_type(
            alpha, fit_intercept=self.fit_intercept, standardize=self.standardize
        )
        attributes = ridge_attributes(schema, fit, self.fit_intercept, flattens_column_y=True)
        return model._store(schema, **attributes)

    def _refit(
        self, schema: Schema, search: RidgeSearch, scaling: ColumnScaling, has_folds: bool
    ) -> Self:
        result = search.result
        alphas = np.array(result.alphas.reshape(-1, result.n_planned)[0])
        alpha = alphas[result.chosen_index]
        scores = -result.losses[..., 0, 0, :, :]
        means = scores.mean(axis=-1)
        best_score = np.take_along_axis(means, result.chosen_index[..., None], axis=-1)[..., 0]
        fit = solve_system(search.system, np.full(schema.n_targets, alpha), scaling)
        attributes = ridge_attributes(schema, fit, self.fit_intercept, flattens_column_y=True)
        if search.row_results is not None:
            attributes["cv_results_"] = _as_cv_results(search.row_results, schema)
        if search.predictions is not None:
            is_vector = attributes["coef_"].ndim == 1
            attributes["cv_predictions_"] = search.predictions[:, 0 if is_vector else slice(None)]
        return self._store(
            schema,
            **attributes,
            alpha_=alpha if result.is_per_target else float(alpha),
            best_score_=best_score if result.is_per_target else float(best_score),
            alphas_=alphas,
            score_path_=scores if has_folds else means,
            _cv_result=result.as_plain_data(),
        )


@declared(parameters.RIDGE)
class RidgeCV(RidgeSearchModel, linear_model.RidgeCV):
    """Ridge regression, with alpha chosen by exact leave-one-out or by any splitter.

    With `standardize`, each fold is standardised on its own training rows, and leave-one-out on
    all the rows.

    {parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    alpha_ : float or ndarray of shape (n_targets,)
    best_score_ : float or ndarray of shape (n_targets,)
    alphas_ : ndarray of shape (n_alphas,)
    score_path_ : ndarray of shape (n_alphas, n_folds), or ([n_targets,] n_alphas) for leave-one-out
        NaN for an alpha that was skipped as unable to win, which happens with many targets.
    cv_predictions_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        With `store_predictions`: each row's value at `alpha_`, from a fit without that row.
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        Weighted squared leave-one-out errors, or the predictions if `scoring` is set.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastreg import RidgeCV
    >>> RidgeCV(alphas=[1e-3, 1e-2, 1e-1, 1]).fit(*load_diabetes(return_X_y=True)).alpha_
    0.01
    """

    def __init__(
        self,
        alphas: float | ArrayLike | Literal["auto"] = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: str | Scorer | None = None,
        cv: CrossValidation = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        standardize: bool = False,
        penalty_factor: Factors = None,
        alpha_rule: AlphaRule = "min",
        store_predictions: bool = False,
        categorical_features: Categories = None,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.alpha_rule = alpha_rule
        self.store_predictions = store_predictions
        self.categorical_features = categorical_features


def _as_cv_results(results: Floats, schema: Schema) -> Floats:
    """Give the results by row, target and alpha the type of X and the shape of y."""
    if np.abs(results).max() <= np.finfo(schema.dtype).max:
        results = results.astype(schema.dtype, copy=False)
    return results[:, 0] if schema.y_ndim == 1 else results
