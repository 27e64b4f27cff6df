"""What the two logistic classes share: labels, predictions, and liblinear's objective."""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastreg._data.outcomes import Classes, ClassWeight, class_totals, read_labels
from fastreg._data.reading import paired_in_memory
from fastreg._data.source import Source
from fastreg._data.validation import is_dask
from fastreg._design.schema import Schema
from fastreg._estimators.base import unchanged
from fastreg._estimators.liblinear import penalise_intercept, recover_intercept
from fastreg._estimators.likelihood_model import LikelihoodModel
from fastreg._estimators.responses import (
    decisions,
    labels_for,
    log_probabilities,
    one_vs_rest_log_probabilities,
    one_vs_rest_probabilities,
    probabilities,
)
from fastreg._estimators.sklearn_version import (
    LIBLINEAR_FITS_ONE_VS_REST,
    register_callbacks,
    warn_of_deprecation,
)
from fastreg._path.likelihood import Likelihood
from fastreg._path.objective import Objective
from fastreg._path.solutions import Solutions, Start
from fastreg._solver.glm.family import Binomial, Multinomial
from fastreg._types import Data, Floats, Response
from fastreg._warnings import warn

RATIOS = {"l1": 1.0, "l2": 0.0}  # that the older `penalty` stands for
UNUSED_RATIO = "{} parameter is only used when penalty is 'elasticnet'. Got (penalty={})"


class Classifier(LikelihoodModel, ClassifierMixin, BaseEstimator):
    _tasks = slice(None)

    classes_: np.ndarray
    class_weight: ClassWeight
    dual: bool | Literal["deprecated"]
    intercept_scaling: float | Literal["deprecated"]
    _is_one_vs_rest = False  # whether each of three or more classes has a binary model

    def decision_function(self, X: Data) -> Floats:
        """`X @ coef_.T + intercept_`: for two classes, a vector of the log odds of the second."""
        return self._respond(X, decisions)

    def predict(self, X: Data) -> np.ndarray:
        """The most probable labels. Like the other predictions, they are lazy if X is Dask's."""
        check_is_fitted(self)
        return self._respond(X, partial(labels_for, self.classes_))

    def predict_proba(self, X: Data) -> Floats:
        """The probabilities, with a column for each of `classes_`."""
        if self._is_one_vs_rest:
            return self._respond(X, one_vs_rest_probabilities)
        return self._respond(X, probabilities)

    def predict_log_proba(self, X: Data) -> Floats:
        """Their logarithms, which stay finite where they underflow."""
        if self._is_one_vs_rest:
            return self._respond(X, one_vs_rest_log_probabilities)
        return self._respond(X, log_probabilities)

    def score(self, X: Data, y: Data, sample_weight: Data | None = None) -> float:
        """The share of the labels that are predicted rightly."""
        if not is_dask(X):
            y, sample_weight = paired_in_memory(X, y, sample_weight)
            return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))
        check_is_fitted(self)
        terms = partial(_are_right, self.classes_)
        return float(self._dense()._mean_terms(X, y, sample_weight, terms)[0])

    @property
    def nonzero_coef_(self) -> dict[str, float | Floats]:
        """The non-zero coefficients by name. With over two classes, each has an entry for each."""
        check_is_fitted(self)
        found = super(Classifier, self._dense()).nonzero_coef_
        return {
            name: each if np.size(each) > 1 else np.ravel(each).item()
            for name, each in found.items()
        }

    @property
    def standardized_coef_(self) -> Floats:
        """`coef_` times the weighted standard deviation of each column."""
        return super(Classifier, self._dense()).standardized_coef_

    def set_callbacks(self, *callbacks: object) -> Self:
        """Set scikit-learn callbacks, to be called when a fit begins and when it ends."""
        register_callbacks(self, callbacks)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.solver != "liblinear" or LIBLINEAR_FITS_ONE_VS_REST
        return tags

    def _dense(self) -> Self:
        """Undoes `sparsify`, on a copy."""
        return copy(self).densify() if sparse.issparse(vars(self).get("coef_")) else self

    def _respond(self, X: Data, respond: Response = unchanged) -> Floats:
        return super(Classifier, self._dense())._respond(X, respond)

    @property
    def _has_free_intercept(self) -> bool:
        return self.fit_intercept and self.solver != "liblinear"

    @property
    def _intercept_scaling(self) -> float:
        return 1.0 if is_unset(self.intercept_scaling) else float(self.intercept_scaling)

    def _fits_one_vs_rest(self, classes: Classes) -> bool:
        return self.solver == "liblinear" and len(classes.labels) > 2

    def _start(self, schema: Schema) -> Start | None:
        return None if self.solver == "liblinear" else super()._start(schema)

    def _penalised_problem(self, source: Source, objective: Objective) -> tuple[Source, Objective]:
        if self.fit_intercept and self.solver == "liblinear":
            return penalise_intercept(source, objective, self._intercept_scaling)
        return source, objective

    def _on_own_columns(self, schema: Schema, fit: Solutions) -> Solutions:
        """Undoes `_penalised_problem`."""
        if self.solver != "liblinear":
            return fit
        return recover_intercept(fit, schema.n_features, self._intercept_scaling)

    def _result_schema(self, schema: Schema) -> Schema:
        """As in scikit-learn, liblinear's coefficients are float64 whatever X is."""
        return replace(schema, dtype=np.dtype(float)) if self.solver == "liblinear" else schema

    def _fitted(self, schema: Schema, fit: Solutions, tasks: int | slice) -> dict[str, object]:
        schema = self._result_schema(schema)
        results = super()._fitted(schema, self._on_own_columns(schema, fit), tasks)
        results["_is_one_vs_rest"] = False
        if not self.fit_intercept:
            results["intercept_"] = np.zeros(schema.n_targets, schema.dtype)
        return results

    def _read_classes(self, y: Data, sample_weight: Data | None) -> tuple[np.ndarray, Classes]:
        y, labels = read_labels(y)
        if not len(y):
            raise ValueError("Found array with 0 sample(s) while a minimum of 1 is required.")
        totals = class_totals(y, labels, sample_weight) if self.class_weight == "balanced" else None
        return y, Classes.of(labels, totals, self.class_weight)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.dual and not is_unset(self.dual) and self.solver != "liblinear":
            raise ValueError(f"Solver {self.solver} supports only dual=False, got dual=True")

    def _warn_of_liblinear(self) -> None:
        if self.solver == "liblinear":
            advice = "fastreg keeps its objective. solver='auto' leaves the intercept unpenalised."
            warn_of_deprecation("The solver 'liblinear'", advice)
        for name in ("dual", "intercept_scaling"):
            if not is_unset(getattr(self, name)):
                warn_of_deprecation(f"The parameter {name!r}", "It serves only 'liblinear'.")


def is_unset(value: object) -> bool:
    """Whether a parameter that scikit-learn is retiring is at its default."""
    return isinstance(value, str) and value == "deprecated"


def likelihood_of(classes: Classes) -> Likelihood:
    return Likelihood(Binomial if len(classes.labels) == 2 else Multinomial, is_summed=True)


def alphas_of(Cs: Floats | float) -> Floats:
    return 1 / np.maximum(Cs, 1e-300, dtype=float)


def Cs_of(alphas: Floats | float) -> Floats:
    """An alpha of 0 is an infinite C."""
    with np.errstate(divide="ignore", over="ignore"):
        return np.reciprocal(alphas, dtype=float)


def warn_of_penalty(ratio: str, strength: str) -> None:
    warn(
        "'penalty' was deprecated in version 1.8 of scikit-learn and removed in 1.10. Set "
        f"{ratio} in its place: 0 for 'l2', 1 for 'l1', or between for 'elasticnet'. For no "
        f"penalty, set {strength} to 0.",
        FutureWarning,
    )


def _are_right(classes: np.ndarray, predictors: Floats, y: np.ndarray) -> Floats:
    return (labels_for(classes, predictors) == y)[None] * 1.0
