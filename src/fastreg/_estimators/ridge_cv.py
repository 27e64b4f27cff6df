"""Ridge with alpha chosen by cross-validation."""

from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import linear_model
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import check_scalar
from sklearn.utils.metadata_routing import MetadataRouter

from fastreg._data.reading import threads_for
from fastreg._data.source import Folds, Source
from fastreg._design.linear_fit import LinearFit
from fastreg._design.schema import Schema
from fastreg._estimators import parameters, pickles
from fastreg._estimators.base import LinearModel
from fastreg._estimators.declaration import declared
from fastreg._estimators.ridge import Ridge, RidgeModel
from fastreg._estimators.ridge_results import ridge_attributes, solve_system
from fastreg._estimators.routing import check_metadata, route, router_of
from fastreg._estimators.search import fit_folds_of_moments
from fastreg._ridge.forms import RidgeOptions
from fastreg._selection.ridge_leave_one_out import LeaveOneOutOptions, leave_one_out_ridge
from fastreg._selection.ridge_search import RidgeSearch, cross_validate_ridge
from fastreg._selection.scoring import Scoring
from fastreg._types import CrossValidation, Data, Floats, Metadata, Scorer, Splitter
from fastreg._warnings import warn


class RidgeSearchModel(LinearModel):
    """The search of `RidgeCV` and of `RidgeClassifierCV`."""

    _may_sieve = False

    alphas: float | ArrayLike
    scoring: str | Scorer | None
    cv: CrossValidation
    store_cv_results: bool
    # A class that lacks one of these parameters behaves as if it had this value.
    gcv_mode: str | None = None
    alpha_per_target: bool = False

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None, **params: object) -> Self:
        """Choose alpha, then fit the model to all rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : float or array-like of shape (n_samples,), optional
        **params
            For the scorer and the splitter, if metadata routing is enabled.

        Returns
        -------
        self
        """
        check_metadata(self, X, params)
        self._check_parameters()
        alphas = self._checked_alphas(by_folds=self.cv is not None)
        with threads_for(X, y):
            source = self._read(X, y, sample_weight)
            routed = route(self, params, source.weights, needs_request=True)
            if self.cv is None:
                return self._leave_one_out(source, alphas, routed.for_scorer)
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

    def _checked_alphas(self, by_folds: bool) -> Floats:
        for name in ("store_cv_results", "alpha_per_target"):
            if by_folds and getattr(self, name):
                raise ValueError(f"cv!=None and {name}=True are incompatible")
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
        schema = folds.whole.schema
        alphas = self._checked_alphas(by_folds=True)
        search = cross_validate_ridge(
            folds,
            alphas,
            self._ridge_options(alphas),
            self._scoring_on(folds.whole, scorer_params),
            partial(self._as_estimator, schema),
        )
        return self._refit(schema, search, has_folds=True)

    def _leave_one_out(self, source: Source, alphas: Floats, scorer_params: Metadata) -> Self:
        if self.gcv_mode == "svd" and source.is_sparse:
            message = "The 'svd' mode is not supported for sparse X by scikit-learn 1.11 or later."
            warn(f"{message} Leave gcv_mode unset.", FutureWarning)
        options = LeaveOneOutOptions(
            self._scoring_on(source, scorer_params),
            per_target=self.alpha_per_target and source.schema.n_targets > 1,
            keeps_rows=self.store_cv_results,
        )
        search = leave_one_out_ridge(source, alphas, self._ridge_options(alphas), options)
        return self._refit(source.schema, search, has_folds=False)

    def _ridge_options(self, alphas: Floats) -> RidgeOptions:
        return RidgeOptions(self.fit_intercept, alphas.min(), standardize=self.standardize)

    def _scoring_on(self, source: Source, params: Metadata) -> Scoring | None:
        if self.scoring is None:
            return None
        scorer = check_scoring(self, self.scoring)
        return Scoring(self.scoring, scorer, params, source, self._loss, raises_errors=True)

    def _as_estimator(self, schema: Schema, fit: LinearFit, alpha: float) -> RidgeModel:
        model = Ridge(alpha, fit_intercept=self.fit_intercept, standardize=self.standardize)
        attributes = ridge_attributes(schema, fit, self.fit_intercept, flattens_column_y=True)
        return model._store(schema, **attributes)

    def _refit(self, schema: Schema, search: RidgeSearch, has_folds: bool) -> Self:
        result = search.result
        alphas = np.array(result.alphas.reshape(-1, result.n_planned)[0])
        alpha = alphas[result.chosen_index]
        scores = -result.losses[..., 0, 0, :, :]
        means = scores.mean(axis=-1)
        best_score = np.take_along_axis(means, result.chosen_index[..., None], axis=-1)[..., 0]
        fit = solve_system(search.system, np.full(schema.n_targets, alpha))
        attributes = ridge_attributes(schema, fit, self.fit_intercept, flattens_column_y=True)
        if search.row_results is not None:
            attributes["cv_results_"] = _as_cv_results(search.row_results, schema)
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
        alphas: float | ArrayLike = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: str | Scorer | None = None,
        cv: CrossValidation = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        standardize: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.standardize = standardize


def _as_cv_results(results: Floats, schema: Schema) -> Floats:
    """Give the results by row, target and alpha the type of X and the shape of y."""
    if np.abs(results).max() <= np.finfo(schema.dtype).max:
        results = results.astype(schema.dtype, copy=False)
    return results[:, 0] if schema.y_ndim == 1 else results
