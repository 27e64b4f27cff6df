"""`LogisticRegression`."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from sklearn import linear_model
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastreg._data.categories import Categories
from fastreg._data.labelled import read_labelled
from fastreg._data.offsets import refuse_offset_on_dask, with_offset
from fastreg._data.outcomes import Classes, ClassWeight, labels_for
from fastreg._data.prediction import predict_linear
from fastreg._data.reading import threads_for
from fastreg._data.source import Source
from fastreg._design.schema import Schema
from fastreg._estimators import parameters, pickles, responses
from fastreg._estimators.base import LOSS_NEEDS_ROWS, LinearModel
from fastreg._estimators.declaration import declared
from fastreg._estimators.grouping import Groups, GroupWeights
from fastreg._estimators.liblinear import (
    one_against_rest,
    penalise_intercept,
    recover_intercept,
    stack_classes,
)
from fastreg._estimators.logistic_parameters import RATIOS, alphas_of, warn_of_retired_parameters
from fastreg._estimators.parameter_rules import is_unset
from fastreg._estimators.routing import check_metadata
from fastreg._estimators.sklearn_version import (
    LIBLINEAR_FITS_ONE_VS_REST,
    fit_between_callbacks,
    metadata_for_callbacks,
    register_callbacks,
)
from fastreg._estimators.solver_names import reported_solver
from fastreg._estimators.stored_path import stored_result
from fastreg._loss.binomial import Binomial
from fastreg._loss.multinomial import Multinomial
from fastreg._native.threads import own_threads
from fastreg._path.fit import fit_path
from fastreg._path.grid import GivenGrid
from fastreg._path.model import Model
from fastreg._path.solutions import Solutions
from fastreg._selection.model_scores import accuracy_of
from fastreg._types import Bounds, Data, Factors, Floats, Seed


@declared(parameters.LOGISTIC)
class LogisticRegression(LinearModel, linear_model.LogisticRegression):
    """Binary or multinomial logistic regression, with an elastic-net penalty.

    With p the probability that it gives to a row's own class, it minimises::

        -sum(log(p)) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)

    {parameters}

    {logistic_attributes}

    Examples
    --------
    >>> from fastreg import LogisticRegression
    >>> model = LogisticRegression(l1_ratio=1).fit([[0], [1], [4], [5]], ["no", "no", "yes", "yes"])
    >>> model.predict([[2], [3]]).tolist()
    ['no', 'yes']
    """

    fit_moments = LOSS_NEEDS_ROWS
    _loss = Binomial()  # With more than two classes, `_model` has the multinomial loss.

    classes_: np.ndarray
    # Whether each of three or more classes has a binary model of its own.
    _is_one_vs_rest = False

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        alpha: float = 1.0,
        C: float | Literal["deprecated"] = "deprecated",
        l1_ratio: float | None = 0.0,
        dual: bool | Literal["deprecated"] = "deprecated",
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float | Literal["deprecated"] = "deprecated",
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        solver: str = "auto",
        max_iter: int = 100,
        verbose: bool | int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        penalty_factor: Factors = None,
        standardize: bool = False,
        bounds: Bounds = None,
        positive: bool = False,
        groups: Groups = None,
        group_weights: GroupWeights = None,
        categorical_features: Categories = None,
    ) -> None:
        self.alpha = alpha
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.bounds = bounds
        self.positive = positive
        self.groups = groups
        self.group_weights = group_weights
        self.categorical_features = categorical_features

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data | None = None,
        *,
        offset: Data | None = None,
        **params: object,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}
        y : array-like of shape (n_samples,)
            Labels of any type.
        sample_weight : float or array-like of shape (n_samples,), default=None
            A weight of 2 is a row given twice, so their scale matters as that of `alpha` does.
        offset : float or array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            A known term of the linear predictor. A model that was fitted with one needs one.
        **params : dict
            For callbacks. They need metadata routing, and scikit-learn 1.10.
        """
        self._check_parameters()
        check_metadata(self, X, params)
        warn_of_retired_parameters(self)
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        fit = partial(self._fit_labels, X, y, sample_weight, offset)
        fit_between_callbacks(self, fit, X, y, metadata_for_callbacks(self, params))
        return self

    def decision_function(self, X: Data, *, offset: Data | None = None) -> Floats:
        """Return `X @ coef_.T + intercept_`: for two classes, the log odds of the second."""
        return predict_linear(self, X, responses.decisions, offset)

    def predict(self, X: Data, *, offset: Data | None = None) -> np.ndarray:
        """Return the most probable labels. Like all predictions, they are lazy if X is Dask's."""
        if not hasattr(self, "classes_"):
            check_is_fitted(self)
        return predict_linear(self, X, partial(labels_for, self.classes_), offset)

    def predict_proba(self, X: Data, *, offset: Data | None = None) -> Floats:
        """Return the probabilities, with a column for each of `classes_`."""
        if self._is_one_vs_rest:
            return predict_linear(self, X, responses.one_vs_rest_probabilities, offset)
        return predict_linear(self, X, responses.to_probabilities, offset)

    def predict_log_proba(self, X: Data, *, offset: Data | None = None) -> Floats:
        """Return the logarithms of the probabilities, which stay finite where those underflow."""
        if self._is_one_vs_rest:
            return predict_linear(self, X, responses.one_vs_rest_log_probabilities, offset)
        return predict_linear(self, X, responses.log_probabilities, offset)

    def score(
        self, X: Data, y: Data, sample_weight: Data | None = None, *, offset: Data | None = None
    ) -> float:
        """Return the share of the labels that are predicted rightly."""
        return accuracy_of(self, X, y, sample_weight, offset)

    def set_callbacks(self, *callbacks: object) -> Self:
        """Set scikit-learn callbacks, to be called when a fit begins and when it ends."""
        register_callbacks(self, callbacks)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.solver != "liblinear" or LIBLINEAR_FITS_ONE_VS_REST
        return tags

    def _migrated(self, state: dict[str, Any]) -> dict[str, Any]:
        return pickles.with_solver(state)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.dual and not is_unset(self.dual) and self.solver != "liblinear":
            raise ValueError(f"Solver {self.solver} supports only dual=False, got dual=True")
        if self.groups is not None and self.solver == "liblinear":
            raise ValueError("solver='liblinear' has no groups. Use solver='auto'.")

    def _fit_labels(
        self, X: Data, y: Data, sample_weight: Data | None, offset: Data | None
    ) -> None:
        refuse_offset_on_dask(X, offset)
        alpha, l1_ratio = self._alpha_and_ratio()
        with threads_for(X, y), ExitStack() as stack:
            X, y, sample_weight = self._with_dummies(X, y, sample_weight)
            labelled = read_labelled(X, y, sample_weight, self.class_weight, alpha * l1_ratio > 0)
            classes = labelled.classes
            if len(classes.labels) > 2:  # Their Hessian may be large, though X is tiny.
                stack.enter_context(own_threads())
            if self._fits_one_vs_rest(classes, offset):
                fits = []
                for problem in one_against_rest(classes, weighs_rest=False):
                    source = labelled.source(problem.encode)
                    fits.append(self._solve(source))
                n_iter = np.concatenate([fit["n_iter_"] for fit in fits])
                attributes = stack_classes(fits) | {"n_iter_": n_iter}
            else:
                source = with_offset(labelled.source(classes.encode), offset, is_subtracted=False)
                attributes = self._solve(source)
        self._store(source.schema, classes_=classes.labels, **attributes)

    def _solve(self, source: Source) -> dict[str, Any]:
        schema = source.schema
        alpha, l1_ratio = self._alpha_and_ratio()
        solver = reported_solver(self.solver, alpha * l1_ratio > 0, source.is_wide)
        start = None if self.solver == "liblinear" else self._start(schema)
        model = self._model_at(source, alpha, l1_ratio)
        if alpha > 0:
            source, model = self._as_solved(source, model)
        solution = fit_path(source, model, GivenGrid.of_one(alpha), self._solver_options(), start)
        return self._fit_attributes(schema, solution) | {"solver_": solver}

    def _alpha_and_ratio(self) -> tuple[float, float]:
        """The older `C` and `penalty` prevail where they are set."""
        if self.penalty is None:
            return 0.0, 0.0
        alpha = float(self.alpha if is_unset(self.C) else alphas_of(float(self.C)))
        return alpha, RATIOS.get(self.penalty, self.l1_ratio or 0.0)

    def _training_source(
        self, X: Data, y: Data, sample_weight: Data | None, offset: Data | None
    ) -> Source:
        refuse_offset_on_dask(X, offset)
        X, y, sample_weight = self._with_dummies(X, y, sample_weight)
        labelled = read_labelled(X, y, sample_weight, self.class_weight, True, self.classes_)
        if not np.array_equal(labelled.classes.labels, self.classes_):
            raise ValueError(
                f"y has the classes {labelled.classes.labels}, but the model was fitted to "
                f"{self.classes_}."
            )
        return with_offset(labelled.source(labelled.classes.encode), offset, is_subtracted=False)

    def _fitted_strength(self) -> tuple[Any, Any]:
        if hasattr(self, "alpha_"):
            return np.ravel(self.alpha_)[0], stored_result(self).l1_ratio
        return self._alpha_and_ratio()

    def _model(self, source: Source, l1_ratio: float) -> Model:
        loss = self._loss if source.schema.n_targets == 1 else Multinomial()
        return super()._model(source, l1_ratio)._replace(loss=loss, sums_loss=True)

    @property
    def _outputs(self) -> slice:
        return slice(None)

    @property
    def _has_several_outputs(self) -> bool:
        return len(self.classes_) > 2

    def _fit_attributes(
        self, schema: Schema, solution: Solutions, outputs: int | slice | None = None
    ) -> dict[str, Any]:
        schema = self._result_schema(schema)
        attributes = super()._fit_attributes(schema, self._on_own_columns(schema, solution))
        attributes["n_iter_"] = solution.n_iter.astype(np.int32)
        attributes["_is_one_vs_rest"] = False
        if not self.fit_intercept:
            attributes["intercept_"] = np.zeros(schema.n_targets, schema.dtype)
        return attributes

    @property
    def _intercept_scaling(self) -> float:
        return 1.0 if is_unset(self.intercept_scaling) else float(self.intercept_scaling)

    def _fits_one_vs_rest(self, classes: Classes, offset: Data | None) -> bool:
        is_one_vs_rest = self.solver == "liblinear" and len(classes.labels) > 2
        if is_one_vs_rest and offset is not None:
            raise ValueError("solver='liblinear' takes no offset for three or more classes.")
        return is_one_vs_rest

    def _as_solved(self, source: Source, model: Model) -> tuple[Source, Model]:
        """Return the problem that the solver is given. Only liblinear's differs from the user's."""
        if self.fit_intercept and self.solver == "liblinear":
            return penalise_intercept(source, model, self._intercept_scaling)
        return source, model

    def _on_own_columns(self, schema: Schema, solutions: Solutions) -> Solutions:
        """Take solutions of the problem `_as_solved` back to the user's columns."""
        if self.solver != "liblinear":
            return solutions
        return recover_intercept(solutions, schema.n_features, self._intercept_scaling)

    def _result_schema(self, schema: Schema) -> Schema:
        """As in scikit-learn, liblinear's coefficients are float64 whatever X is."""
        return replace(schema, dtype=np.dtype(float)) if self.solver == "liblinear" else schema
