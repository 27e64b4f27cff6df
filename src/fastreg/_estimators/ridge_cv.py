"""Ridge with alpha chosen by cross-validation."""

from numbers import Real
from typing import TYPE_CHECKING, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import check_scalar, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from fastreg._data.folds import CountedFolds
from fastreg._data.memory import RowSource
from fastreg._data.reading import read_source
from fastreg._data.source import Folds
from fastreg._data.validation import take_rows
from fastreg._design.dataset import Dataset
from fastreg._design.schema import Schema
from fastreg._estimators.base import public, routing_enabled
from fastreg._estimators.fold_search import FoldSearch
from fastreg._estimators.parameters import RIDGE_CV_RULES
from fastreg._estimators.quadratic import QuadraticModel
from fastreg._estimators.ridge import Ridge
from fastreg._native.threads import blocks, own_threads
from fastreg._ridge.forms import RidgeOptions
from fastreg._ridge.leave_one_out import LeaveOneOut, leave_one_out_in_chunks, predictions
from fastreg._ridge.search import FittedFold, fit_folds, summarised_if_tall
from fastreg._ridge.system import RidgeSystem, penalties_at_once
from fastreg._selection.rules import first_best
from fastreg._selection.scores import (
    QUADRATIC_SCORES,
    SQUARED_ERROR,
    Echo,
    fold_scores,
    params_for_rows,
    refuse_row_score,
    score_rows,
    scored_rows,
)
from fastreg._types import CrossValidation, Data, Floats, Metadata, Scorer
from fastreg._warnings import warn

if TYPE_CHECKING:
    from fastreg._data.dask.source import DaskSource

SCORED_SHARE = 4  # the predictions that a scorer is given at once take about half the room of X


@public
class RidgeCV(QuadraticModel, FoldSearch, linear_model.RidgeCV):
    """Ridge regression, with alpha chosen by exact leave-one-out or by any splitter.

    Parameters
    ----------
    alphas : float or array-like of shape (n_alphas,), default=(0.1, 1.0, 10.0)
        Positive; zero is allowed too if `cv` is set. The first best one wins.
    fit_intercept : bool, default=True
    scoring : str or callable, optional
        By default, the negative mean squared error for leave-one-out and R² for folds.
    cv : int, splitter or iterable, optional
        By default, leave-one-out.
    gcv_mode : {"auto", "svd", "eigen"}, optional
        Has no effect: the decomposition follows from the shape and conditioning of X.
    store_cv_results : bool, default=False
        Keep `cv_results_`. Leave-one-out only.
    alpha_per_target : bool, default=False
        Choose an alpha for each target. Leave-one-out only.
    standardize : bool, default=False
        Penalise as if each column had variance one. `coef_` stays in the original units. Each
        fold is standardised on its own training rows, and leave-one-out on all rows.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    alpha_ : float or ndarray of shape (n_targets,)
    best_score_ : float or ndarray of shape (n_targets,)
    alphas_ : ndarray of shape (n_alphas,)
    score_path_ : ndarray of shape (n_alphas, n_folds), or ([n_targets,] n_alphas) for leave-one-out
        NaN for an alpha that a bound ruled out, as it may with many targets.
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

    _rules = RIDGE_CV_RULES
    standardize = False  # for older pickles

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
        self.alphas, self.fit_intercept, self.scoring, self.cv = alphas, fit_intercept, scoring, cv
        self.gcv_mode, self.store_cv_results = gcv_mode, store_cv_results
        self.alpha_per_target, self.standardize = alpha_per_target, standardize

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
        self._check_metadata(X, params)
        alphas = self._checked_alphas(by_folds=self.cv is not None)
        if self.gcv_mode == "svd" and self.cv is None and sparse.issparse(X):
            message = "The 'svd' mode is not supported for sparse X by scikit-learn 1.11 or later."
            warn(f"{message} Leave gcv_mode unset.", FutureWarning)
        with own_threads():
            source = read_source(X, y, sample_weight)
            weights = source.rows.weights if source.rows else None
            for_scorer, for_splitter = self._route(weights, params)
            if self.cv is not None:
                folds = source.folds(check_cv(self.cv), for_splitter, validated=False)
                return self._search(folds, for_scorer)
            if isinstance(source, RowSource):
                return self._fit_leaving_one_out(source, alphas, for_scorer)
            return self._fit_in_chunks(cast("DaskSource", source), alphas)

    def get_metadata_routing(self) -> MetadataRouter:
        """How metadata passes from `fit` to the scorer and the splitter."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(
            splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )
        scorer = None if self.scoring is None else check_scoring(self, self.scoring)
        return router.add(
            scorer=scorer, method_mapping=MethodMapping().add(caller="fit", callee="score")
        )

    def _checked_alphas(self, by_folds: bool) -> Floats:
        self._check_parameters()
        for name in ("store_cv_results", "alpha_per_target"):
            if by_folds and getattr(self, name):
                raise ValueError(f"cv!=None and {name}=True are incompatible")
        alphas = np.asarray(self.alphas, dtype=object).ravel()
        if not len(alphas):
            raise ValueError("alphas is empty. Give at least one value.")
        bounds = "left" if by_folds else "neither"
        for index, alpha in enumerate(alphas):
            check_scalar(alpha, f"alphas[{index}]", Real, min_val=0.0, include_boundaries=bounds)
            if not np.isfinite(alpha):
                raise ValueError(f"alphas[{index}] == {alpha}, must be finite.")
        return alphas.astype(float)

    def _route(self, weights: Floats | None, params: Metadata) -> tuple[Metadata, Metadata]:
        """The parameters for the scorer and for the splitter."""
        weighted = {} if weights is None else {"sample_weight": weights}
        if not routing_enabled():
            return weighted, {}
        routed = process_routing(self, "fit", **params, **weighted)
        return weighted if self.scoring is None else routed.scorer.score, routed.splitter.split

    def _quadratic_scoring(self) -> str | None:
        if callable(self.scoring) or self.scoring not in QUADRATIC_SCORES:
            refuse_row_score(self.scoring)
        return self.scoring

    def _search(self, folds: Folds, for_scorer: Metadata | None = None) -> Self:
        alphas, whole = self._checked_alphas(by_folds=True), folds.whole
        needs_rows = callable(self.scoring) or self.scoring not in QUADRATIC_SCORES
        given = whole.given if needs_rows and isinstance(whole, RowSource) else None
        scoring = None if given else self._quadratic_scoring()
        options = RidgeOptions(self.fit_intercept, alphas.min(), standardize=self.standardize)
        folds = CountedFolds(summarised_if_tall(folds))
        system = options.system(folds.whole)  # first, because it checks the values of X
        fits = fit_folds(folds, alphas, options)
        if given:
            each = np.array(
                [self._score_fold(fit, alphas, given, for_scorer or {}) for fit in fits]
            )
            name = self._score_name()
        else:
            name, each = fold_scores(scoring, (fit.held_out(self.fit_intercept) for fit in fits))
        curve = {"score_path_": each.T, "_scored_by": name, "_coverage": folds.coverage}
        return self._refit(system, whole.schema, alphas, each.mean(axis=0), 1.0, **curve)

    def _score_name(self) -> str | None:
        """For a plot."""
        return None if callable(self.scoring) else self.scoring or SQUARED_ERROR

    def _score_fold(
        self, fit: FittedFold, alphas: Floats, given: tuple[Data, Data], params: Metadata
    ) -> Floats:
        scorer, test = check_scoring(self, self.scoring), cast(Dataset, fit.fold.test.rows)
        rows = scored_rows(test)
        X, y = (take_rows(values, rows) for values in indexable(*given))
        params = params_for_rows(params, rows, test.sample.n_rows)
        scores = np.empty(len(alphas))
        for chosen, coefs in fit.path:
            for index, coef in zip(chosen, coefs, strict=True):
                model = Ridge(
                    alphas[index], fit_intercept=self.fit_intercept, standardize=self.standardize
                )
                model._store_fit(test.schema, fit.system.model(coef))
                scores[index] = score_rows(scorer, model, X, y, params)
        return scores

    def _fit_in_chunks(self, source: "DaskSource", alphas: Floats) -> Self:
        scoring, schema = self._quadratic_scoring(), source.schema
        if self.store_cv_results:
            raise ValueError(
                "store_cv_results=True would collect a result for every row of the Dask "
                "collection. Leave it off, or pass X.compute()."
            )
        system, held_out, mean_weight = leave_one_out_in_chunks(
            source, alphas, self.fit_intercept, self.standardize
        )
        per_target = self.alpha_per_target and schema.n_targets > 1
        if scoring is None:
            scores = -held_out.squared_errors * mean_weight
            scores, unit = scores if per_target else scores.mean(axis=0), held_out.unit**2
        else:
            score, unit = QUADRATIC_SCORES[scoring], 1.0
            targets = [held_out.target(index) for index in range(schema.n_targets)]
            scores = np.array(list(map(score, targets))) if per_target else score(held_out)
        return self._refit(system, schema, alphas, scores, unit)

    def _fit_leaving_one_out(self, source: RowSource, alphas: Floats, params: Metadata) -> Self:
        data, schema, sample = source.rows, source.schema, source.rows.sample
        left_out = LeaveOneOut(source, alphas, self.fit_intercept, self.standardize)
        per_target, everything = (
            self.alpha_per_target and schema.n_targets > 1,
            slice(0, len(alphas)),
        )
        errors = left_out.errors(everything) if self.store_cv_results else None
        if self.scoring is None:
            if errors is None:
                squares = left_out.mean_squares(per_target)
            else:
                squares = np.einsum("i,ijk,ijk->jk", sample.weights, errors, errors)
            scores, unit = -squares * (sample.total_weight / sample.n_rows), data.y_unit**2
            scores = scores if per_target else scores.mean(axis=0)
        else:
            step = penalties_at_once(data.targets.size, int(data.storage.pass_work) // SCORED_SHARE)
            pieces = map(left_out.errors, blocks(everything, step)) if errors is None else [errors]
            each = [self._score_predictions(data, piece, per_target, params) for piece in pieces]
            scores, unit = np.concatenate(each, axis=-1), 1.0
        extras = {} if errors is None else {"cv_results_": self._cv_results(left_out, errors)}
        return self._refit(left_out.system, schema, alphas, scores, unit, **extras)

    def _cv_results(self, left_out: LeaveOneOut, errors: Floats) -> Floats:
        data, sample, schema = left_out.data, left_out.data.sample, left_out.data.schema
        if self.scoring is None:
            results, unit = np.square(errors, out=errors), data.y_unit**2
            if data.weights is not None:
                results *= data.weights[sample.rows, None, None]
        else:
            results, unit = data.targets[sample.rows, :, None] - errors, data.y_unit
        stored = np.zeros((sample.n_rows, *results.shape[1:]))
        stored[sample.rows] = results
        unused = np.setdiff1d(np.arange(sample.n_rows), sample.rows)
        if self.scoring is not None and len(unused):
            with np.errstate(all="ignore"):  # rows without weight may hold anything
                stored[unused] = predictions(data, unused, left_out.system, left_out.alphas)
        stored *= unit
        if np.abs(stored).max() <= np.finfo(schema.dtype).max:
            stored = stored.astype(schema.dtype, copy=False)
        return stored[:, 0] if schema.y_ndim == 1 else stored

    def _score_predictions(
        self, data: Dataset, errors: Floats, per_target: bool, params: Metadata
    ) -> Floats:
        scorer, y = check_scoring(self, self.scoring), data.targets[data.sample.rows] * data.y_unit
        guesses = y[:, :, None] - errors * data.y_unit
        params = params_for_rows(params, data.sample.rows, data.sample.n_rows)

        def scores(targets: int | slice) -> list[float]:
            return [
                score_rows(scorer, Echo(), guess, y[:, targets], params)
                for guess in np.moveaxis(guesses[:, targets], -1, 0)
            ]

        if per_target:
            return np.array([scores(target) for target in range(y.shape[1])])
        return np.array(scores(0 if data.schema.y_ndim == 1 else slice(None)))

    def _refit(
        self,
        system: RidgeSystem,
        schema: Schema,
        alphas: Floats,
        scores: Floats,
        score_unit: float = 1.0,
        **extras: object,
    ) -> Self:
        """`scores` has one value per alpha, or a row of them per target."""
        best = first_best(scores)
        alpha = alphas[best]
        score = np.take_along_axis(scores, best[..., None], -1)[..., 0] * score_unit
        fit = self._fit_system(system, np.full(schema.n_targets, alpha))
        path = np.where(np.isinf(scores), np.nan, scores * score_unit)
        extras = {"score_path_": path, "_scored_by": self._score_name(), "_coverage": 1.0} | extras
        extras["alphas_"] = alphas
        if scores.ndim == 1:
            return self._store_fit(
                schema, fit, alpha_=float(alpha), best_score_=float(score), **extras
            )
        return self._store_fit(schema, fit, alpha_=alpha, best_score_=score, **extras)
