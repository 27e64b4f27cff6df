"""`LogisticRegressionCV`. The search itself runs over alpha = 1 / C."""

from copy import copy
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import linear_model
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from fastreg._data.outcomes import Classes, ClassWeight
from fastreg._data.reading import read_rows
from fastreg._design.schema import Schema
from fastreg._estimators.base import public, routing_enabled
from fastreg._estimators.classifier import (
    RATIOS,
    UNUSED_RATIO,
    Classifier,
    alphas_of,
    likelihood_of,
    penalty_name,
    warn_of_penalty,
)
from fastreg._estimators.grid_model import deviations_of
from fastreg._estimators.grid_search import AlphaRule
from fastreg._estimators.lasso_model import LassoModel
from fastreg._estimators.likelihood_docstrings import document
from fastreg._estimators.likelihood_model import LikelihoodSearch
from fastreg._estimators.likelihood_scoring import LikelihoodScoring
from fastreg._estimators.logistic import LogisticRegression
from fastreg._estimators.logistic_layout import fold_coefs, fold_steps, legacy_layout, mean_of
from fastreg._estimators.parameters import (
    ARRAY,
    BOOLEAN,
    L1_RATIO,
    LIKELIHOOD_SEARCH_RULES,
    LOGISTIC_RULES,
    NONE,
    POSITIVE,
    either,
    integer,
    one_of,
)
from fastreg._estimators.path_layout import reordered
from fastreg._estimators.sklearn_version import StoredAttribute
from fastreg._native.threads import own_threads
from fastreg._path.curve import Judging
from fastreg._path.grid import USUAL_EPS, AutomaticGrid
from fastreg._path.selection import Choice
from fastreg._selection.rules import first_best
from fastreg._types import (
    CrossValidation,
    Data,
    Floats,
    Indices,
    Metadata,
    PerFeature,
    Scorer,
    Seed,
)
from fastreg._warnings import warn

OPEN_GRID = AutomaticGrid(USUAL_EPS, n_spanning=61, is_open=True)  # 20 to a decade
LEAST_CLASS_WEIGHT = 1e-100  # so that the rows of a class with none are still scored
CHANGING_DEFAULTS = {
    "l1_ratios": "The default value for l1_ratios will change to (0.0,) in scikit-learn 1.10, "
    "which adds an axis to some attributes. Set l1_ratios=(0,) to silence this.",
    "scoring": "The default value of the parameter 'scoring' will change from accuracy to "
    "'neg_log_loss' in scikit-learn 1.11. Set either to silence this.",
    "use_legacy_attributes": "The fitted attributes of LogisticRegressionCV will be simplified in "
    "scikit-learn 1.10. The default value of use_legacy_attributes will change from True to False. "
    "Set either to silence this.",
}


@public
@document
class LogisticRegressionCV(LikelihoodSearch, LogisticRegression, linear_model.LogisticRegressionCV):
    """`LogisticRegression`, with `C` and the L1 ratio chosen on folds.

    {parameters}

    {logistic_search_attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastreg import LogisticRegressionCV
    >>> model = LogisticRegressionCV(
    ...     Cs="auto", l1_ratios=[1], scoring="neg_log_loss", use_legacy_attributes=False,
    ...     standardize=True, max_features=3,
    ... ).fit(*load_breast_cancer(return_X_y=True))
    >>> list(model.nonzero_coef_)
    ['x7', 'x20', 'x27']
    """

    __metadata_request__score = {"sample_weight": UNUSED}  # noqa: RUF012
    _rules = (
        LOGISTIC_RULES
        | LIKELIHOOD_SEARCH_RULES
        | {
            "Cs": either(integer(), one_of("auto"), ARRAY),
            "l1_ratios": either(ARRAY, NONE, one_of("warn")),
            "penalty": one_of("l1", "l2", "elasticnet", "deprecated"),
            "refit": BOOLEAN,
            "use_legacy_attributes": either(BOOLEAN, one_of("warn")),
        }
    )

    C_ = StoredAttribute()
    Cs_ = StoredAttribute()
    _by_alpha: dict[str, Any]  # the attributes of a search over alpha, for `at` and the plots

    def __init__(
        self,
        *,
        Cs: int | Literal["auto"] | ArrayLike = 10,
        l1_ratios: ArrayLike | None = "warn",
        fit_intercept: bool = True,
        cv: CrossValidation = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: str | Scorer | None = "warn",
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        verbose: bool | int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Seed = None,
        use_legacy_attributes: bool | Literal["warn"] = "warn",
        penalty_factor: PerFeature = None,
        standardize: bool = False,
        alpha_rule: AlphaRule = "min",
        store_path: bool = False,
        max_features: int | None = None,
    ) -> None:
        self.Cs, self.l1_ratios, self.fit_intercept, self.cv = Cs, l1_ratios, fit_intercept, cv
        self.dual, self.penalty, self.scoring, self.solver = dual, penalty, scoring, solver
        self.tol, self.max_iter, self.class_weight = tol, max_iter, class_weight
        self.n_jobs, self.verbose, self.refit = n_jobs, verbose, refit
        self.intercept_scaling, self.random_state = intercept_scaling, random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.penalty_factor, self.standardize = penalty_factor, standardize
        self.alpha_rule, self.store_path, self.max_features = alpha_rule, store_path, max_features

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None, **params: object) -> Self:
        """Choose `C` by cross-validation, and fit the model to all the data with it.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, wide Dask array}
        y : array-like of shape (n_samples,)
        sample_weight : float or array-like of shape (n_samples,), default=None
            They weigh the fits and the scores. Class weights weigh only the fits.
        **params : dict
            For the splitter, such as `groups`, or the scorer. They need metadata routing.
        """
        self._check_parameters()
        self._check_metadata(X, params)
        ratios, (Cs, grid, order) = self._l1_ratios(), self._grid()
        if self.solver == "liblinear":
            older = {
                "penalty": penalty_name(self.penalty, ratios),
                "l1_ratios": None,
                "scoring": self._scoring,
            }
            plain = linear_model.LogisticRegressionCV()
            return self._fit_by_liblinear(plain, older, X, y, sample_weight, **params)
        self._warn_of_changes()
        self._refuse_misfits(X, ratios)
        if not self.refit and (self.alpha_rule == "1se" or self.max_features is not None):
            raise ValueError('alpha_rule="1se" and max_features govern the refit. Set refit=True.')
        with own_threads(self.n_jobs):
            y, classes = self._read_classes(y, sample_weight)
            source = read_rows(X, *self._scored(classes).encode(y, sample_weight), labels=y)
            for_splitter, for_scorer = self._routed(sample_weight, params)
            folds = source.folds(
                check_cv(self.cv, y, classifier=True), for_splitter, validated=True
            )
            scoring = LikelihoodScoring(self, self._scoring, source, for_scorer, classes.labels)
            objective = self._objective(source.schema, ratios.min())
            objective = objective._replace(likelihood=likelihood_of(classes))
            judging = Judging(scorer_for=scoring, keeps_fits=True)
            (choice,) = self._choices(folds, objective, ratios, grid, judging, preference=order)
        results = self._attributes(source.schema, choice, ratios, Cs, order)
        if self.use_legacy_attributes:
            results = legacy_layout(results, classes.labels, self._has_ratios)
        return self._store(source.schema, classes_=classes.labels, **results)

    def score(self, X: Data, y: Data, sample_weight: Data | None = None, **params: Any) -> float:
        """The score that `scoring` names, or else the accuracy."""
        self._check_metadata(X, params, "score")
        params |= {} if sample_weight is None else {"sample_weight": sample_weight}
        if routing_enabled():
            params = process_routing(self, "score", **params).scorer.score
        if self._scoring == "accuracy":
            return Classifier.score(self, X, y, params.get("sample_weight"))
        return float(get_scorer(self._scoring)(self, X, y, **params))

    def at(self, C: float | Literal["min", "1se"]) -> LassoModel:
        """The `LogisticRegression` at one C of the stored path. Nothing is solved.

        Parameters
        ----------
        C : float, "min" or "1se"
            A value of `Cs_`, or the C that a rule chose.
        """
        check_is_fitted(self)
        self._require_path()
        if isinstance(C, str) and C in ("min", "1se"):
            C = vars(self)[f"C_{C}_"]
        if not isinstance(C, Real) or not float(C) > 0:
            raise ValueError(f'C must be a value of Cs_, "min" or "1se". Got {C!r} instead.')
        solved = self.Cs_[~np.isnan(vars(self)["dual_gap_path_"])]
        nearest = float(solved[self._place(float(C), solved, "C")])
        model = LikelihoodSearch.at(self._over_alpha(), float(alphas_of(nearest)))
        model.n_iter_ = np.zeros(1, np.int32)
        return model.set_params(C=nearest)

    def get_metadata_routing(self) -> MetadataRouter:
        """Take `sample_weight`, and pass on to the splitter and the scorer what they ask for."""
        splits = MethodMapping().add(caller="fit", callee="split")
        scores = MethodMapping().add(caller="fit", callee="score")
        scores.add(caller="score", callee="score")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(splitter=self.cv, method_mapping=splits)
        return router.add(scorer=get_scorer(self._scoring), method_mapping=scores)

    @property
    def _scoring(self) -> str | Scorer:
        return "accuracy" if self.scoring is None or self.scoring == "warn" else self.scoring

    @property
    def _has_ratios(self) -> bool:
        return bool(ARRAY.accepts(self.l1_ratios))

    def _over_alpha(self) -> Self:
        if "_by_alpha" not in vars(self):
            raise ValueError("A search by solver='liblinear' is scikit-learn's, and has no plots.")
        view = copy(self)
        view.__dict__.update(self._by_alpha, scoring=self._scoring)
        return view

    def _plain(self, alpha: float | Floats, l1_ratio: float | Floats | None) -> LassoModel:
        names = LogisticRegression().get_params().keys() & self.get_params(deep=False).keys()
        values = {name: getattr(self, name) for name in names - {"penalty", "n_jobs"}}
        values["l1_ratio"] = l1_ratio
        return LogisticRegression(C=1 / float(alpha) if alpha else np.inf, **values)

    def _plain_class(self) -> type[LassoModel]:
        return LogisticRegression

    def _l1_ratios(self) -> Floats:
        if self.penalty in RATIOS:
            return np.array([RATIOS[self.penalty]])
        if self.penalty == "deprecated" and not self._has_ratios:
            return np.zeros(1)
        given = np.ravel(np.array(self.l1_ratios, object)).tolist()
        if not (given and all(map(L1_RATIO.accepts, given))):
            raise ValueError(
                "l1_ratios must be an array-like of numbers between 0 and 1; got "
                f"(l1_ratios={self.l1_ratios!r})"
            )
        return np.array(given, float)

    def _grid(self) -> tuple[Floats | None, Floats | AutomaticGrid, Indices]:
        """The given Cs, the falling alphas, and the place of each C among those."""
        if isinstance(self.Cs, str):
            if self.solver == "liblinear":
                raise ValueError("solver='liblinear' is scikit-learn's, and has no Cs='auto'.")
            return None, OPEN_GRID, np.arange(OPEN_GRID.size)
        given = np.logspace(-4, 4, int(self.Cs)) if isinstance(self.Cs, Integral) else self.Cs
        for C in np.ravel(np.array(given, object)).tolist() or [[]]:
            POSITIVE.require(type(self).__name__, "Cs", C)
        Cs = np.array(given, float).ravel()
        return Cs, alphas_of(np.sort(Cs)), Cs.argsort(kind="stable").argsort()

    def _warn_of_changes(self) -> None:
        for name, message in CHANGING_DEFAULTS.items():
            if isinstance(getattr(self, name), str) and getattr(self, name) == "warn":
                warn(message, FutureWarning)
        if self.penalty != "deprecated":
            warn_of_penalty("l1_ratios", "Cs")
        elif self.l1_ratios is None:
            warn(
                "'l1_ratios=None' was deprecated in version 1.8 of scikit-learn. Use (0,).",
                FutureWarning,
            )
        if self.penalty in RATIOS and self._has_ratios:
            warn(UNUSED_RATIO.format("l1_ratios", self.penalty))

    def _scored(self, classes: Classes) -> Classes:
        keys = list(self.class_weight) if isinstance(self.class_weight, dict) else []
        if not set(keys) <= set(classes.labels):
            raise ValueError(
                "The given class_weight dict must have the class labels as keys; "
                f"classes={classes.labels} but key={keys}"
            )
        if classes.factors is None:
            return classes
        return classes._replace(factors=np.maximum(classes.factors, LEAST_CLASS_WEIGHT))

    def _routed(self, sample_weight: Data | None, params: Metadata) -> tuple[Metadata, Metadata]:
        """The parameters for the splitter, and those for the scorer."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if not routing_enabled():
            return {}, weights
        routed = process_routing(self, "fit", **weights, **params)
        return routed.splitter.split, routed.scorer.score

    def _attributes(
        self, schema: Schema, choice: Choice, ratios: Floats, Cs: Floats | None, order: Indices
    ) -> dict[str, Any]:
        """In the newer layout."""
        length, results = choice.grids.shape[1], choice.results
        by_alpha: dict[str, Any] = self._results(schema, choice, ratios, length, is_shared=True)
        found = {
            name: by_alpha.pop(name) for name in ("coef_", "intercept_", "dual_gap_", "_deviations")
        }
        found["l1_ratio_"] = by_alpha["l1_ratio_"] = float(ratios[choice.ratio])
        found["l1_ratios_"] = ratios if self._has_ratios else np.array([None])
        found["Cs_"] = Cs = 1 / choice.grids[0] if Cs is None else Cs[order < length]
        chosen = np.sort(Cs)[[choice.chosen, choice.minimum, choice.one_se]].tolist()
        found["C_"], found["C_min_"], found["C_1se_"] = chosen

        order = order[order < length]
        for name in by_alpha.keys() & {"coef_path_", "intercept_path_", "dual_gap_path_"}:
            found[name] = reordered(by_alpha[name], order)
        fits = np.moveaxis(results.fits[:, order], 2, 0)
        found["scores_"] = scores = np.moveaxis(results.scores[:, order], 2, 0)
        found["n_iter_"] = fold_steps(fits)
        if not schema.is_lazy:
            found["coefs_paths_"] = fold_coefs(fits, schema, self.fit_intercept)

        used = choice.whole_fits
        if not self.refit:  # the mean of each fold's best
            places = first_best(scores.swapaxes(1, 2).reshape(len(fits), -1))
            at_C, at_ratio = np.divmod(places, len(ratios))
            used += (best := list(fits[np.arange(len(fits)), at_ratio, at_C]))
            found["coef_"], found["intercept_"] = mean_of(best, schema)
            found["C_"], found["l1_ratio_"] = float(Cs[at_C].mean()), float(ratios[at_ratio].mean())
            del found["dual_gap_"]
        return found | {"_by_alpha": by_alpha, "_deviations": deviations_of(used)}
