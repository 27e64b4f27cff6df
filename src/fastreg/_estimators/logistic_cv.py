"""`LogisticRegressionCV`. The search itself runs over alpha = 1 / C."""

from copy import copy
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import linear_model
from sklearn.metrics import check_scoring, get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, process_routing

from fastreg._data.categories import Categories
from fastreg._data.encoding import EncodedFrame
from fastreg._data.labelled import LabelledRows
from fastreg._data.offsets import refuse_offset_on_dask, with_offset
from fastreg._data.outcomes import Classes, ClassWeight
from fastreg._data.reading import paired_for_scoring, read_rows
from fastreg._data.source import Source
from fastreg._data.validation import read_weights
from fastreg._design.schema import Schema
from fastreg._estimators import parameters, pickles, stored_path
from fastreg._estimators.base import LOSS_NEEDS_ROWS, LinearModel
from fastreg._estimators.class_scoring import ClassScoring
from fastreg._estimators.declaration import declared
from fastreg._estimators.grouping import Groups, GroupWeights
from fastreg._estimators.liblinear import one_against_rest, stack_classes
from fastreg._estimators.logistic import LogisticRegression
from fastreg._estimators.logistic_grid import (
    DEFAULT_RATIOS,
    USUAL_GRID_SIZE,
    LogisticGrid,
    has_alphas,
    has_given_ratios,
    has_legacy_layout,
    read_l1_ratios,
    warn_of_search_parameters,
)
from fastreg._estimators.logistic_layout import (
    fold_coefs,
    fold_steps,
    legacy_layout,
    legacy_layout_by_class,
    mean_of,
)
from fastreg._estimators.logistic_parameters import Cs_of, alphas_of
from fastreg._estimators.parameter_rules import POSITIVE, is_unset, real
from fastreg._estimators.path_layout import reordered
from fastreg._estimators.responses import probabilities
from fastreg._estimators.routing import Routed, check_metadata, is_routing_enabled, route, router_of
from fastreg._estimators.search import Search, keeps_predictions
from fastreg._estimators.sklearn_version import StoredAttribute, fit_between_callbacks
from fastreg._estimators.solver_names import reported_solver
from fastreg._native.threads import own_threads
from fastreg._path.solutions import Solutions
from fastreg._selection.cross_validation import cross_validate
from fastreg._selection.model_scores import accuracy_of
from fastreg._selection.options import CVOptions
from fastreg._selection.result import CVResult
from fastreg._selection.rules import AlphaRule, first_best
from fastreg._types import Bounds, CrossValidation, Data, Factors, Floats, Metadata, Scorer, Seed

# A class with no weight gets this much, so that its rows are still scored.
LEAST_CLASS_WEIGHT = 1e-100


@declared(parameters.LOGISTIC_SEARCH)
class LogisticRegressionCV(Search, LogisticRegression, linear_model.LogisticRegressionCV):
    """`LogisticRegression`, with alpha and the L1 ratio chosen on folds.

    {parameters}

    {logistic_search_attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastreg import LogisticRegressionCV
    >>> model = LogisticRegressionCV(
    ...     alphas="auto", l1_ratios=[1], scoring="neg_log_loss", standardize=True, max_features=3
    ... ).fit(*load_breast_cancer(return_X_y=True))
    >>> list(model.nonzero_coef_)
    ['x7', 'x20', 'x27']
    """

    __metadata_request__score = {"sample_weight": UNUSED}  # noqa: RUF012

    _plain_type = LogisticRegression
    fit_moments = LOSS_NEEDS_ROWS

    C_ = StoredAttribute()
    Cs_ = StoredAttribute()

    def __init__(
        self,
        *,
        alphas: int | Literal["auto"] | ArrayLike = USUAL_GRID_SIZE,
        Cs: int | Literal["auto", "deprecated"] | ArrayLike = "deprecated",
        l1_ratios: ArrayLike | None = DEFAULT_RATIOS,
        fit_intercept: bool = True,
        cv: CrossValidation = None,
        dual: bool | Literal["deprecated"] = "deprecated",
        penalty: str = "deprecated",
        scoring: str | Scorer | None = "warn",
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        verbose: bool | int = 0,
        refit: bool = True,
        intercept_scaling: float | Literal["deprecated"] = "deprecated",
        random_state: Seed = None,
        use_legacy_attributes: bool | Literal["deprecated", "warn"] = "deprecated",
        penalty_factor: Factors = None,
        standardize: bool = False,
        alpha_rule: AlphaRule = "min",
        store_path: bool = False,
        max_features: int | None = None,
        bounds: Bounds = None,
        positive: bool = False,
        groups: Groups = None,
        group_weights: GroupWeights = None,
        relax: bool | ArrayLike = False,
        store_predictions: bool = False,
        categorical_features: Categories = None,
    ) -> None:
        self.alphas = alphas
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.alpha_rule = alpha_rule
        self.store_path = store_path
        self.max_features = max_features
        self.bounds = bounds
        self.positive = positive
        self.groups = groups
        self.group_weights = group_weights
        self.relax = relax
        self.store_predictions = store_predictions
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
        """Choose alpha by cross-validation, and fit the model to all the data with it.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, wide Dask array}
        y : array-like of shape (n_samples,)
        sample_weight : float or array-like of shape (n_samples,), default=None
            They weigh the fits and the scores. Class weights weigh only the fits.
        offset : float or array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            A known term of the linear predictor. A model that was fitted with one needs one.
        **params : dict
            For the splitter, such as `groups`, or the scorer. They need metadata routing.
        """
        self._check_parameters()
        check_metadata(self, X, params)
        warn_of_search_parameters(self)
        self._check_newton_search(X)
        if not self.refit and (self.alpha_rule == "1se" or self.max_features is not None):
            raise ValueError('alpha_rule="1se" and max_features govern the refit. Set refit=True.')
        if not self.refit and self._is_relaxed:
            raise ValueError("relax governs the refit. Set refit=True.")
        if callable(self.penalty_factor) and self.solver == "liblinear":
            raise ValueError("solver='liblinear' takes no function as the penalty_factor.")
        refuse_offset_on_dask(X, offset)
        search = partial(self._fit_search, X, y, sample_weight, offset, params)
        fit_between_callbacks(self, search, X, y)
        return self

    def score(
        self,
        X: Data,
        y: Data,
        sample_weight: Data | None = None,
        *,
        offset: Data | None = None,
        **params: Any,
    ) -> float:
        """Return the score that `scoring` names, or else the accuracy."""
        check_metadata(self, X, params, "score")
        y, sample_weight = paired_for_scoring(X, y, sample_weight)
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        if is_routing_enabled():
            params = process_routing(self, "score", **params).scorer.score
        if self._scoring == "accuracy":
            return accuracy_of(self, X, y, params.get("sample_weight"), offset)
        model: Any = self
        if offset is not None:  # A scorer calls `predict(X)`, and cannot pass the offset on.
            model = copy(self)
            model._test_offset = offset
        return float(get_scorer(self._scoring)(model, X, y, **params))

    def at(  # type: ignore[override]
        self,
        C: float | Literal["min", "1se"] | None = None,
        *,
        alpha: float | Literal["min", "1se"] | None = None,
    ) -> LogisticRegression:
        """Return the `LogisticRegression` at one point of the stored path. Nothing is solved.

        Parameters
        ----------
        C : float, "min" or "1se"
            A value of `Cs_`, or the choice of a rule.
        alpha : float, "min" or "1se"
            In place of `C`: a value of `alphas_`, or the choice of a rule.

        Returns
        -------
        LogisticRegression
            It has its penalty in the form that was asked for. For `at("min")` and `at("1se")`,
            that is `alpha` if the search was given `alphas`, and else `C`.
        """
        stored_path.require_path(self)
        if (C is None) == (alpha is None):
            raise TypeError("at takes either a C or an alpha, as in at(0.1) or at(alpha=10).")
        value: Any = C if alpha is None else alpha
        is_alpha = alpha is not None or (isinstance(C, str) and has_alphas(self))
        name = "alpha" if is_alpha else "C"
        if isinstance(value, str) and value in ("min", "1se"):
            value = getattr(self, f"{name}_{value}_")
        if not (real() if is_alpha else POSITIVE).accepts(value):
            raise ValueError(
                f'{name} must be a value of {name}s_, "min" or "1se". Got {value!r} instead.'
            )
        grid = np.where(
            np.isnan(self.dual_gap_path_), np.nan, self.alphas_ if is_alpha else self.Cs_
        )
        place = stored_path.place_of(float(value), grid, name)
        model = self._plain(1.0, stored_path.stored_result(self).l1_ratio)
        model.set_params(**{"alpha": 1.0, "C": "deprecated", name: float(grid[place])})
        stored_path.with_stored_fit(self, model, np.array([place]))
        model.n_iter_ = np.zeros(1, np.int32)
        model.solver_ = self.solver_
        return model

    def get_metadata_routing(self) -> MetadataRouter:
        """Take `sample_weight`, and pass on to the splitter and the scorer what they ask for."""
        return router_of(self, self.cv, get_scorer(self._scoring), scoring_methods=("fit", "score"))

    def _migrated(self, state: dict[str, Any]) -> dict[str, Any]:
        return pickles.with_logistic_result(
            pickles.with_logistic_alphas(pickles.with_solver(state))
        )

    @property
    def _scoring(self) -> str | Scorer:
        return "accuracy" if self.scoring is None or self.scoring == "warn" else self.scoring

    def _l1_ratios(self) -> Floats:
        return read_l1_ratios(self)

    def _plain(self, alpha: Any, l1_ratio: Any) -> LogisticRegression:
        names = LogisticRegression().get_params().keys() & self.get_params(deep=False).keys()
        values = {name: getattr(self, name) for name in names - {"penalty", "n_jobs"}}
        if is_unset(self.Cs):
            return LogisticRegression(alpha=alpha, l1_ratio=l1_ratio, **values)
        return LogisticRegression(C=float(Cs_of(alpha)), l1_ratio=l1_ratio, **values)

    def _fit_search(
        self, X: Data, y: Data, sample_weight: Data | None, offset: Data | None, params: Metadata
    ) -> None:
        grid = LogisticGrid.of(self)
        with own_threads(self.n_jobs):
            X, y, sample_weight = self._with_dummies(X, y, sample_weight)
            rows = LabelledRows(X, y, sample_weight, self.class_weight)
            classes = self._with_positive_weights(rows.classes)
            weights = read_weights(rows.sample_weight, len(rows.y))
            routed = route(self, params, weights, needs_request=True)
            splitter = check_cv(self.cv, rows.y, classifier=True)
            if self._fits_one_vs_rest(classes, offset):
                schema, attributes = self._search_each_class(
                    X, rows, classes, grid, splitter, routed
                )
            else:
                source = with_offset(rows.source(classes.encode), offset, is_subtracted=False)
                schema = source.schema
                attributes = self._search_classes(source, classes.labels, grid, splitter, routed)
                if has_legacy_layout(self):
                    attributes = legacy_layout(attributes, classes.labels, has_given_ratios(self))
        self._store(schema, classes_=classes.labels, **attributes)

    def _search_each_class(
        self,
        X: Data,
        rows: LabelledRows,
        classes: Classes,
        grid: LogisticGrid,
        splitter: Any,
        routed: Routed,
    ) -> tuple[Schema, dict[str, Any]]:
        """Search for each class against the rest, as liblinear does, on the same folds."""
        problems = one_against_rest(classes, weighs_rest=True)
        self._refuse_options_of_one_path(grid)
        values = X.values if isinstance(X, EncodedFrame) else X
        splits = check_cv(list(splitter.split(values, rows.y, **routed.for_splitter)))
        searches = []
        for problem in problems:
            targets, weights = problem.encode(rows.y, rows.sample_weight)
            source = read_rows(X, targets, weights, labels=targets.astype(int))
            searches.append(self._search_classes(source, np.arange(2), grid, splits, routed))
        by_class = legacy_layout_by_class(searches, classes.labels, has_given_ratios(self))
        return source.schema, stack_classes(searches) | by_class

    def _search_classes(
        self, source: Source, labels: np.ndarray, grid: LogisticGrid, splitter: Any, routed: Routed
    ) -> dict[str, Any]:
        """Return the attributes of one search, in the newer layout."""
        schema = source.schema
        l1_ratios = self._l1_ratios()
        folds = source.folds(splitter, routed.for_splitter, validated=True)
        model = self._model(source, l1_ratios.min())
        scorer = check_scoring(self, self._scoring)
        options = CVOptions(
            self.alpha_rule,
            ClassScoring(self._scoring, scorer, routed.for_scorer, source, model.loss, labels),
            as_estimator=partial(self._as_classifier, schema, labels),
            gammas=self._gammas(),
            keeps_path=self.store_path,
            keeps_predictors=keeps_predictions(self, source),
            penalty_for=self._penalty_by_fold(source),
            keeps_fold_fits=True,
            tie_order=grid.places,
            open_grid_option=grid.open_grid_option,
        )
        solved_source, model = self._as_solved(source, model)
        models = [model.with_l1_ratio(float(ratio)) for ratio in l1_ratios]
        result = cross_validate(
            folds.on(solved_source), models, grid.grid, self._solver_options(), options
        )
        fits = result.fits[0].map(partial(self._on_own_columns, schema))
        attributes = self._result_attributes(schema, result._replace(fits=[fits]), grid)
        solver = reported_solver(self.solver, bool(l1_ratios.max() > 0), source.is_wide)
        return attributes | {"solver_": solver}

    def _as_classifier(
        self, schema: Schema, labels: np.ndarray, solution: Solutions, l1_ratio: float
    ) -> LinearModel:
        model = self._as_estimator(schema, solution, l1_ratio)
        model.classes_ = labels
        return model

    def _result_attributes(
        self, schema: Schema, result: CVResult, grid: LogisticGrid
    ) -> dict[str, Any]:
        """Return the attributes, whose alphas are in the user's order. The result's are falling."""
        refit, path, fold_fits, predictors = result.fits[0]
        assert fold_fits is not None
        assert result.scores is not None
        schema = self._result_schema(schema)
        alphas, Cs, places = grid.as_solved(result.alphas[0])
        best, one_se, chosen = places.argsort()[
            [result.best_index, result.one_se_index, result.chosen_index]
        ]
        fold_fits = np.moveaxis(fold_fits[:, places], 2, 0)
        scores = np.moveaxis(result.scores[:, result.gamma_index][:, places], 2, 0)
        attributes = self._fit_attributes(schema, refit) | {
            "alphas_": alphas,
            "alpha_": float(alphas[chosen]),
            "alpha_min_": float(alphas[best]),
            "alpha_1se_": float(alphas[one_se]),
            "Cs_": Cs,
            "C_": float(Cs[chosen]),
            "C_min_": float(Cs[best]),
            "C_1se_": float(Cs[one_se]),
            "l1_ratio_": result.l1_ratio,
            "l1_ratios_": result.l1_ratios if has_given_ratios(self) else np.array([None]),
            "scores_": scores,
            "n_iter_": fold_steps(fold_fits),
            "_cv_result": result.as_plain_data(),
        }
        if self._is_relaxed:
            attributes["gamma_"] = result.gamma
        if predictors is not None:
            attributes["cv_predictions_"] = probabilities(predictors)
        if not schema.is_lazy:
            attributes["coefs_paths_"] = fold_coefs(fold_fits, schema, self.fit_intercept)
        if path is not None:
            falling = stored_path.path_attributes(schema, path, len(places), self._outputs)
            attributes |= {name: reordered(values, places) for name, values in falling.items()}
        used = result.fits_to_all_rows()
        if not self.refit:
            used += self._average_folds(attributes, schema, fold_fits, result.l1_ratios)
        return attributes | {"_deviations": stored_path.deviations_of(used)}

    def _average_folds(
        self, attributes: dict[str, Any], schema: Schema, fold_fits: np.ndarray, l1_ratios: Floats
    ) -> list[Solutions]:
        """Put the mean of each fold's best fit in the place of the refit, and return those fits."""
        n_folds = len(fold_fits)
        best = first_best(attributes["scores_"].swapaxes(1, 2).reshape(n_folds, -1))
        at_alpha, at_ratio = np.divmod(best, len(l1_ratios))
        fits = list(fold_fits[np.arange(n_folds), at_ratio, at_alpha])
        attributes["coef_"], attributes["intercept_"] = mean_of(fits, schema)
        attributes["l1_ratio_"] = float(l1_ratios[at_ratio].mean())
        if is_unset(self.Cs):
            attributes["alpha_"] = float(attributes["alphas_"][at_alpha].mean())
            attributes["C_"] = float(Cs_of(attributes["alpha_"]))
        else:
            attributes["C_"] = float(attributes["Cs_"][at_alpha].mean())
            attributes["alpha_"] = float(alphas_of(attributes["C_"]))
        del attributes["dual_gap_"]
        return fits

    def _refuse_options_of_one_path(self, grid: LogisticGrid) -> None:
        keeps_more = self.store_path or self.store_predictions
        if keeps_more or self._is_relaxed or self.max_features is not None or grid.grid.is_open:
            raise ValueError(
                "solver='liblinear' searches for each of three or more classes apart, so they "
                "share no path for store_path, store_predictions, relax, max_features or an 'auto' "
                "grid. Use solver='auto', or wrap this search in a OneVsRestClassifier."
            )

    def _with_positive_weights(self, classes: Classes) -> Classes:
        keys = list(self.class_weight) if isinstance(self.class_weight, dict) else []
        if not set(keys) <= set(classes.labels):
            raise ValueError(
                "The given class_weight dict must have the class labels as keys; "
                f"classes={classes.labels} but key={keys}"
            )
        if classes.factors is None:
            return classes
        return classes._replace(factors=np.maximum(classes.factors, LEAST_CLASS_WEIGHT))
