"""`RidgeClassifier` and `RidgeClassifierCV`: ridge regression on a sign for each class."""

from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import check_scoring
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import is_multilabel
from sklearn.utils.validation import check_is_fitted

from fastreg._data.categories import Categories
from fastreg._data.outcomes import ClassWeight, labels_for, read_labels
from fastreg._data.prediction import predict_linear
from fastreg._data.reading import paired_in_memory, read_rows
from fastreg._data.source import Source
from fastreg._data.validation import is_dask, read_weights
from fastreg._design.schema import Schema
from fastreg._estimators import parameters
from fastreg._estimators.base import LinearModel, without_moments
from fastreg._estimators.class_scoring import ClassScoring
from fastreg._estimators.declaration import declared
from fastreg._estimators.ridge import RidgeModel
from fastreg._estimators.ridge_cv import RidgeSearchModel
from fastreg._estimators.sklearn_version import StoredAttribute
from fastreg._selection.model_scores import accuracy_in_memory
from fastreg._selection.rules import AlphaRule
from fastreg._selection.scoring import Scoring
from fastreg._types import Bounds, CrossValidation, Data, Factors, Floats, Metadata, Scorer, Seed

NEEDS_LABELS = without_moments("Moments keep no labels. Use Ridge on moments of y = 1 or -1.")


class SignClassifier(LinearModel):
    """A classifier whose targets are 1 for a row's own class, and -1 for each other."""

    class_weight: ClassWeight
    classes_: Any = StoredAttribute()  # In older scikit-learn it is a read-only property.
    # Whether a row may have any number of classes, each marked in a column of y.
    _is_multilabel: bool

    def decision_function(self, X: Data, *, offset: Data | None = None) -> Floats:
        """Return `X @ coef_.T + intercept_`. For two classes, above 0 means the second."""
        return predict_linear(self, X, offset=offset)

    def predict(self, X: Data, *, offset: Data | None = None) -> np.ndarray:
        """Return the class with the highest score, or each class above 0 if y was multilabel."""
        if not hasattr(self, "classes_"):
            check_is_fitted(self)
        if self._is_multilabel:
            return predict_linear(self, X, _marks, offset)
        return predict_linear(self, X, partial(_labels, self.classes_), offset)

    def score(
        self, X: Data, y: Data, sample_weight: Data | None = None, *, offset: Data | None = None
    ) -> float:
        """Return the share of the rows whose labels are all predicted rightly."""
        return accuracy_in_memory(self, X, y, sample_weight, offset)

    @property
    def _has_several_outputs(self) -> bool:
        return self.coef_.ndim == 2 and len(self.coef_) > 1

    def _read(self, X: Data, y: Data, sample_weight: Data | None) -> Source:
        if is_dask(X):
            raise TypeError(
                f"{type(self).__name__} needs X in memory. On Dask, use LogisticRegression, or "
                "Ridge on y = 1 or -1."
            )
        y, sample_weight = paired_in_memory(X, y, sample_weight)
        if y is not None and np.ndim(y if hasattr(y, "__len__") else np.asarray(y)) == 2:
            y = y.toarray() if sparse.issparse(y) else np.asarray(y)
        labels, classes, is_own = _memberships(y)
        if self.class_weight:
            weights = read_weights(sample_weight, len(labels))
            sample_weight = compute_sample_weight(self.class_weight, labels)
            if weights is not None:
                sample_weight *= weights
        source = read_rows(X, np.where(is_own, 1.0, -1.0), sample_weight, labels=labels)
        source.schema = source.schema.with_classes(classes, is_multilabel=labels.ndim == 2)
        return source

    def _store(self, schema: Schema, **attributes: Any) -> Self:
        return super()._store(
            schema, classes_=schema.classes, _is_multilabel=schema.is_multilabel, **attributes
        )


def _memberships(y: Data) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return y as an array, its classes, and the mask of the targets that are 1."""
    if isinstance(y, np.ndarray) and y.ndim == 2 and is_multilabel(y):
        is_marked = y == y.max() if y.any() else np.zeros(y.shape, bool)
        return y, np.arange(y.shape[1]), is_marked
    labels, classes = read_labels(y)
    codes = classes.searchsorted(labels)
    with_target = np.arange(len(classes)) if len(classes) > 2 else np.ones(1)
    return labels, classes, codes[:, None] == with_target


def _labels(classes: np.ndarray, scores: Floats) -> np.ndarray:
    return labels_for(classes, scores if scores.ndim == 2 else scores[:, None])


def _marks(scores: Floats) -> np.ndarray:
    return (scores > 0).astype(int)


@declared(parameters.RIDGE_CLASSIFIER)
class RidgeClassifier(SignClassifier, RidgeModel, linear_model.RidgeClassifier):
    """A classifier that fits `Ridge` to 1 for a row's own class, and -1 for each other.

    {parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (n_features,) for two classes, or else (n_classes, n_features)
    intercept_ : float or ndarray of shape (1,) or (n_classes,)
    n_iter_ : ndarray of shape (n_targets,) or None
        Set by "lsqr", "sag" and "saga".
    solver_ : str
        scikit-learn's name for the kind of method used.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from fastreg import RidgeClassifier
    >>> model = RidgeClassifier().fit([[0], [1], [4], [5]], ["no", "no", "yes", "yes"])
    >>> model.predict([[2], [3]]).tolist()
    ['no', 'yes']
    """

    fit_moments = NEEDS_LABELS

    def __init__(
        self,
        alpha: float | ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        class_weight: ClassWeight = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Seed = None,
        standardize: bool = False,
        penalty_factor: Factors = None,
        bounds: Bounds = None,
        categorical_features: Categories = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.class_weight = class_weight
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.categorical_features = categorical_features


@declared(parameters.RIDGE_CLASSIFIER)
class RidgeClassifierCV(SignClassifier, RidgeSearchModel, linear_model.RidgeClassifierCV):
    """`RidgeClassifier`, with alpha chosen by exact leave-one-out or by any splitter.

    {parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (n_features,) for two classes, or else (n_classes, n_features)
    intercept_ : float or ndarray of shape (1,) or (n_classes,)
    alpha_, best_score_ : float
    alphas_ : ndarray of shape (n_alphas,)
    score_path_ : ndarray of shape (n_alphas, n_folds), or (n_alphas,) for leave-one-out
        NaN for an alpha that was skipped as unable to win, which happens with many classes.
    cv_predictions_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        With `store_predictions`: each row's value at `alpha_`, from a fit without that row.
    cv_results_ : ndarray of shape (n_samples, n_targets, n_alphas)
        Weighted squared leave-one-out errors, or the predictions if `scoring` is set.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastreg import RidgeClassifierCV
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> round(RidgeClassifierCV(alphas=[1e-3, 1e-2, 1e-1, 1]).fit(X, y).score(X, y), 2)
    0.96
    """

    _plain_type = RidgeClassifier
    fit_moments = NEEDS_LABELS

    def __init__(
        self,
        alphas: float | ArrayLike | Literal["auto"] = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: str | Scorer | None = None,
        cv: CrossValidation = None,
        class_weight: ClassWeight = None,
        store_cv_results: bool = False,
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
        self.class_weight = class_weight
        self.store_cv_results = store_cv_results
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.alpha_rule = alpha_rule
        self.store_predictions = store_predictions
        self.categorical_features = categorical_features

    def _scoring_on(self, source: Source, params: Metadata) -> Scoring | None:
        if self.scoring is None and self.cv is None:
            return None
        scoring = self.scoring or "accuracy"
        scorer = check_scoring(self, scoring)
        schema = source.schema
        assert schema.classes is not None
        if schema.is_multilabel and self.cv is not None:  # Only an estimator predicts such labels.
            return Scoring(scorer, scorer, params, source, self._loss)
        return ClassScoring(scoring, scorer, params, source, self._loss, schema.classes)
