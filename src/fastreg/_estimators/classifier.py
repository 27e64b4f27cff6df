"""What the two logistic classes share: labels, predictions, and the hand-over to liblinear."""

from collections.abc import Mapping
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastreg._data.outcomes import Classes, ClassWeight, class_totals, read_labels
from fastreg._data.validation import in_memory, is_dask
from fastreg._design.schema import Schema
from fastreg._estimators.base import unchanged
from fastreg._estimators.likelihood_model import LikelihoodModel
from fastreg._estimators.responses import decisions, labels_for, log_probabilities, probabilities
from fastreg._estimators.sklearn_version import NEEDS_PENALTY
from fastreg._path.likelihood import Likelihood
from fastreg._path.solutions import Solutions
from fastreg._solver.glm.family import Binomial, Multinomial
from fastreg._types import Data, Floats, Response
from fastreg._warnings import warn

RATIOS = {"l1": 1.0, "l2": 0.0}  # that the older `penalty` stands for
UNUSED_RATIO = "{} parameter is only used when penalty is 'elasticnet'. Got (penalty={})"
OUR_OPTIONS: dict[str, Any] = {
    "penalty_factor": None, "standardize": False, "alpha_rule": "min", "store_path": False,
    "max_features": None,
}  # fmt: skip


class Classifier(LikelihoodModel, ClassifierMixin, BaseEstimator):
    _tasks = slice(None)

    classes_: np.ndarray
    class_weight: ClassWeight
    solver: str
    dual: bool

    def decision_function(self, X: Data) -> Floats:
        """`X @ coef_.T + intercept_`: for two classes, a vector of the log odds of the second."""
        return self._respond(X, decisions)

    def predict(self, X: Data) -> np.ndarray:
        """The most probable labels. Like the other predictions, they are lazy if X is Dask's."""
        check_is_fitted(self)
        return self._respond(X, partial(labels_for, self.classes_))

    def predict_proba(self, X: Data) -> Floats:
        """The probabilities, with a column for each of `classes_`."""
        return self._respond(X, probabilities)

    def predict_log_proba(self, X: Data) -> Floats:
        """Their logarithms, which stay finite where they underflow."""
        return self._respond(X, log_probabilities)

    def score(self, X: Data, y: Data, sample_weight: Data | None = None) -> float:
        """The share of the labels that are predicted rightly."""
        if not is_dask(X):
            y, sample_weight = in_memory(y), in_memory(sample_weight)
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
        """Callbacks are not supported: this warns, and they are never called."""
        warn(f"fastreg's {type(self).__name__} does not call callbacks. Use verbose=True.")
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.solver != "liblinear"
        return tags

    def _dense(self) -> Self:
        """Undoes `sparsify`, on a copy."""
        return copy(self).densify() if sparse.issparse(vars(self).get("coef_")) else self

    def _respond(self, X: Data, respond: Response = unchanged) -> Floats:
        return super(Classifier, self._dense())._respond(X, respond)

    def _fitted(self, schema: Schema, fit: Solutions, tasks: int | slice) -> dict[str, object]:
        results = super()._fitted(schema, fit, tasks)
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
        if self.dual and self.solver != "liblinear":
            raise ValueError(f"Solver {self.solver} supports only dual=False, got dual=True")

    def _fit_by_liblinear(
        self,
        plain: BaseEstimator,
        older: Mapping[str, object],
        *data: Data | None,
        **params: object,
    ) -> Self:
        """It penalises the intercept. `older` is for a scikit-learn that still needs `penalty`."""
        ours = self.get_params(deep=False)
        for name in ours.keys() & OUR_OPTIONS.keys():
            if ours[name] is not OUR_OPTIONS[name] and not np.array_equal(
                ours[name], OUR_OPTIONS[name]
            ):
                raise ValueError(
                    f"solver='liblinear' is scikit-learn's, and has no {name}. Use another."
                )
        given = {name: ours[name] for name in ours.keys() & plain.get_params().keys()}
        plain.set_params(**given | (dict(older) if NEEDS_PENALTY else {}))
        vars(plain).update(
            {name: value for name, value in vars(self).items() if name == "_metadata_request"}
        )
        fitted = vars(plain.fit(*data, **params))
        return self._replace_fit(
            {name: each for name, each in fitted.items() if name.endswith("_")}
        )


def likelihood_of(classes: Classes) -> Likelihood:
    return Likelihood(Binomial if len(classes.labels) == 2 else Multinomial, is_summed=True)


def alphas_of(Cs: Floats | float) -> Floats:
    return 1 / np.maximum(Cs, 1e-300, dtype=float)


def penalty_name(penalty: str | None, ratios: ArrayLike) -> str | None:
    """The older parameter, as given or as these ratios imply."""
    names = [name for name, ratio in RATIOS.items() if np.all(np.asarray(ratios) == ratio)]
    return penalty if penalty != "deprecated" else [*names, "elasticnet"][0]


def warn_of_penalty(ratio: str, strength: str) -> None:
    warn(
        "'penalty' was deprecated in version 1.8 of scikit-learn and will be removed in 1.10. Set "
        f"{ratio} in its place: 0 for 'l2', 1 for 'l1', or between for 'elasticnet'. For no "
        f"penalty, set {strength} to np.inf.",
        FutureWarning,
    )


def _are_right(classes: np.ndarray, predictors: Floats, y: np.ndarray) -> Floats:
    return (labels_for(classes, predictors) == y)[None] * 1.0
