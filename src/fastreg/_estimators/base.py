"""What every estimator shares: parameter checks, storing a fit, and prediction."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import ClassVar, Self, TypeVar

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import check_is_fitted, validate_data

from fastreg._data.frames import count_values, is_frame
from fastreg._data.lazy_matrix import LazyMatrix
from fastreg._data.moments import Moments, read_moments
from fastreg._data.new_frames import read_dummies, read_new_frame
from fastreg._data.reading import paired_in_memory, read_source
from fastreg._data.source import Source
from fastreg._data.validation import is_dask, is_plain, is_small_integers, refuse_masked
from fastreg._design.schema import Schema
from fastreg._estimators.lazy_prediction import multiply_used_columns
from fastreg._estimators.parameters import Rule
from fastreg._native.threads import own_threads
from fastreg._selection.scores import QUADRATIC_SCORES, HeldOut
from fastreg._types import Data, Floats, Metadata, Response

TINY_DATA = 10_000  # values, on which neither BLAS nor we would start a thread

Public = TypeVar("Public")

# Those that only some fits set. Any other attribute may be a subclass's own.
OPTIONAL_ATTRIBUTES = frozenset(
    [
        *("feature_names_in_", "rank_", "singular_", "cv_results_", "score_path_", "gamma_"),
        *("coef_path_", "intercept_path_", "dual_gap_path_", "_used_names", "_encoding"),
        "_column_blocks",
        *("coefs_paths_", "C_min_", "C_1se_", "dual_gap_", "_by_alpha", "_deviations"),
    ]
)


def public(item: Public) -> Public:
    """Make pickles name `fastreg.Name`, so that moving a private module never breaks them."""
    item.__module__ = "fastreg"
    return item


def unchanged(predictors: Floats) -> Floats:
    return predictors


def routing_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def threads_for(X: Data, y: Data, n_jobs: int | None = None) -> AbstractContextManager[object]:
    """`own_threads`, unless the data is so small that setting it up would show."""
    is_tiny = count_values(X) + count_values(y) < TINY_DATA
    return nullcontext() if is_tiny and n_jobs is None else own_threads(n_jobs)


class LinearPredictor(BaseEstimator):
    _rules: ClassVar[Mapping[str, Rule]] = {}
    _may_sieve: ClassVar = False  # whether a fit needs only a few of the columns at once

    coef_: Floats
    intercept_: Floats | float
    fit_intercept: bool
    n_jobs: int | None = None
    n_features_in_: int

    def _respond(self, X: Data, respond: Response = unchanged) -> Floats:
        """`respond(X @ coef_.T + intercept_)`, which is lazy if X is a Dask collection."""
        fitted = vars(self)
        if "coef_" not in fitted:
            check_is_fitted(self)
        width = None if "feature_names_in_" in fitted else fitted.get("n_features_in_")
        if "_encoding" in fitted and fitted["_encoding"]["levels"] and not is_frame(X):
            products: Floats = read_dummies(self, X) @ self.coef_.T
        elif is_plain(X, 2) and X.shape[1] == width:
            with np.errstate(all="ignore"):  # BLAS sums faster than NumPy does
                if not np.isfinite(np.add.reduce(X @ np.ones(X.shape[1], X.dtype))):
                    assert_all_finite(X, input_name="X")
            products = X @ self.coef_.T
        elif isinstance(X, LazyMatrix) or (is_small_integers(X) and X.shape[1] == width):
            products = multiply_used_columns(self, X)
        elif is_dask(X):
            from fastreg._data.dask.prediction import predict_lazily

            return predict_lazily(self, X, respond)
        elif is_frame(X) and "_column_blocks" in fitted:  # the fit was to stacked frames or files
            products = multiply_used_columns(self, X)
        elif is_frame(X):
            products = read_new_frame(self, X) @ self.coef_.T
        else:
            refuse_masked(X=X)
            form = ("csr", "csc", "coo")
            products = validate_data(self, X, accept_sparse=form, reset=False) @ self.coef_.T
        if getattr(self.intercept_, "dtype", None) == np.float64:  # NumPy 1 would round it
            products = products.astype(float, copy=False)
        return respond(products + self.intercept_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.array_api_support = True, False
        return tags

    def _check_parameters(self) -> None:
        for name, rule in self._rules.items():
            if not rule.accepts(value := getattr(self, name)):  # spares a call for each
                rule.require(type(self).__name__, name, value)

    def _check_metadata(self, X: Data, params: Metadata, method: str = "fit") -> None:
        if params and not routing_enabled():
            raise ValueError(
                f"Passing extra keyword arguments to {type(self).__name__}.{method} is only "
                "supported if enable_metadata_routing=True, which you can set using "
                f"`sklearn.set_config`. Extra parameters passed are: {set(params)}"
            )
        if params and is_dask(X):
            raise ValueError(f"{sorted(params)} cannot be routed when X is a Dask collection.")

    def _store(self, schema: Schema, **attributes: object) -> Self:
        """Replace the previous fit. Call it last, so that an error leaves the model as it was."""
        n_columns, names = schema.input_columns()
        attributes["n_features_in_"] = n_columns
        if names is not None:
            attributes["feature_names_in_"] = names
        if schema.frame is not None:
            attributes["_encoding"] = schema.frame.encoding._asdict()
        if schema.column_blocks is not None:
            attributes["_column_blocks"] = schema.column_blocks
        return self._replace_fit(attributes)

    def _replace_fit(self, attributes: Mapping[str, object]) -> Self:
        for name in OPTIONAL_ATTRIBUTES.intersection(self.__dict__):
            delattr(self, name)
        for name, value in attributes.items():
            setattr(self, name, value)
        return self


class LinearModel(LinearPredictor, RegressorMixin, BaseEstimator):
    def predict(self, X: Data) -> Floats:
        """Predict with the linear model.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            Lazy if X is: a Dask array for an array, and a Dask Series or frame for a frame.
        """
        return self._respond(X)

    def score(self, X: Data, y: Data, sample_weight: Data | None = None) -> float:
        """The R² of the predictions, averaged over targets.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
        """
        if is_dask(X):
            from fastreg._data.dask.prediction import residual_squares

            check_is_fitted(self)
            held_out = HeldOut(*residual_squares(self, X, y, sample_weight), unit=1.0)
            return float(QUADRATIC_SCORES["r2"](held_out)[0])
        y, sample_weight = paired_in_memory(X, y, sample_weight)
        refuse_masked(y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)


class SingleFit(LinearModel):
    """A model that is fitted once, to any source."""

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : float or array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        self._check_parameters()
        with threads_for(X, y, self.n_jobs):
            return self._fit(read_source(X, y, sample_weight, may_sieve=self._may_sieve))

    def fit_moments(self, moments: Moments) -> Self:
        """Fit the model to the rows that these `Moments` summarise, and return it."""
        self._check_parameters()
        with own_threads(self.n_jobs):
            return self._fit(read_moments(moments))

    def _fit(self, source: Source) -> Self:
        raise NotImplementedError
