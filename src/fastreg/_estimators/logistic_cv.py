"""`LogisticRegressionCV`. The search itself runs over alpha = 1 / C."""

from copy import copy
from functools import partial
from numbers import Integral
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import linear_model
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from fastreg._data.outcomes import Classes, ClassWeight
from fastreg._data.reading import paired_in_memory, read_rows
from fastreg._data.validation import is_dask
from fastreg._design.schema import Schema
from fastreg._estimators.base import public, routing_enabled
from fastreg._estimators.classifier import (
    RATIOS,
    UNUSED_RATIO,
    Classifier,
    Cs_of,
    alphas_of,
    is_unset,
    likelihood_of,
    warn_of_penalty,
)
from fastreg._estimators.grid_model import deviations_of
from fastreg._estimators.grid_search import AlphaRule
from fastreg._estimators.grid_warning import check_end_of_grid
from fastreg._estimators.lasso_model import LassoModel
from fastreg._estimators.liblinear import OneAgainstRest, one_against_rest, stack_classes
from fastreg._estimators.likelihood_docstrings import document_logistic
from fastreg._estimators.likelihood_model import LikelihoodSearch
from fastreg._estimators.likelihood_scoring import LikelihoodScoring
from fastreg._estimators.logistic import LogisticRegression
from fastreg._estimators.logistic_layout import (
    fold_coefs,
    fold_steps,
    legacy_layout,
    legacy_layout_by_class,
    mean_of,
)
from fastreg._estimators.parameters import (
    ARRAY,
    BOOLEAN,
    DEPRECATED,
    L1_RATIO,
    LIKELIHOOD_SEARCH_RULES,
    LOGISTIC_RULES,
    NONE,
    POSITIVE,
    either,
    integer,
    one_of,
    real,
)
from fastreg._estimators.path_layout import reordered
from fastreg._estimators.pickles import migrate_logistic_search
from fastreg._estimators.sklearn_version import (
    HAS_LEGACY_LAYOUT,
    StoredAttribute,
    fit_between_callbacks,
    warn_of_deprecation,
)
from fastreg._native.threads import own_threads
from fastreg._path.curve import Judging
from fastreg._path.grid import USUAL_EPS, AutomaticGrid
from fastreg._path.selection import Choice
from fastreg._path.solutions import Solutions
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
USUAL_GRID_SIZE = 10
# It equals scikit-learn's default. Its type tells it from a (0.0,) that the user gave, also after
# cloning and pickling: before 1.10, only given ratios add an axis to the fitted attributes.
DEFAULT_RATIOS = (np.float64(0.0),)
CHANGING_RATIOS = (
    "The default value for l1_ratios will change to (0.0,) in scikit-learn 1.10, which adds an "
    "axis to some attributes. Set l1_ratios=(0,) to silence this."
)
CHANGING_SCORING = (
    "The default value of the parameter 'scoring' will change from accuracy to 'neg_log_loss' in "
    "scikit-learn 1.11. Set either to silence this."
)
CHANGING_LAYOUT = (
    "The fitted attributes of LogisticRegressionCV will be simplified in scikit-learn 1.10. The "
    "default value of use_legacy_attributes will change from True to False. Set either to silence "
    "this."
)


class Strengths(NamedTuple):
    """The penalties of a search in the user's order, in both forms. The given form is exact."""

    alphas: Floats
    Cs: Floats


@public
@document_logistic
class LogisticRegressionCV(LikelihoodSearch, LogisticRegression, linear_model.LogisticRegressionCV):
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
    _rules = (
        LOGISTIC_RULES
        | LIKELIHOOD_SEARCH_RULES
        | {
            "alphas": either(integer(), one_of("auto"), ARRAY),
            "Cs": either(integer(), one_of("auto", "deprecated"), ARRAY),
            "l1_ratios": either(ARRAY, NONE, one_of("warn")),
            "penalty": one_of("l1", "l2", "elasticnet", "deprecated"),
            "refit": BOOLEAN,
            "use_legacy_attributes": either(BOOLEAN, DEPRECATED, one_of("warn")),
        }
    )

    _migrate = staticmethod(migrate_logistic_search)

    C_ = StoredAttribute()
    Cs_ = StoredAttribute()
    _by_alpha: dict[str, Any]  # the attributes of a search over alpha, for `at` and the plots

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
        penalty_factor: PerFeature = None,
        standardize: bool = False,
        alpha_rule: AlphaRule = "min",
        store_path: bool = False,
        max_features: int | None = None,
    ) -> None:
        self.alphas = alphas
        self.Cs, self.l1_ratios, self.fit_intercept, self.cv = Cs, l1_ratios, fit_intercept, cv
        self.dual, self.penalty, self.scoring, self.solver = dual, penalty, scoring, solver
        self.tol, self.max_iter, self.class_weight = tol, max_iter, class_weight
        self.n_jobs, self.verbose, self.refit = n_jobs, verbose, refit
        self.intercept_scaling, self.random_state = intercept_scaling, random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.penalty_factor, self.standardize = penalty_factor, standardize
        self.alpha_rule, self.store_path, self.max_features = alpha_rule, store_path, max_features

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None, **params: object) -> Self:
        """Choose alpha by cross-validation, and fit the model to all the data with it.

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
        self._warn_of_changes()
        self._refuse_misfits(X, self._l1_ratios())
        if not self.refit and (self.alpha_rule == "1se" or self.max_features is not None):
            raise ValueError('alpha_rule="1se" and max_features govern the refit. Set refit=True.')
        fit_between_callbacks(self, partial(self._fit_search, X, y, sample_weight, params), X, y)
        return self

    def _fit_search(self, X: Data, y: Data, sample_weight: Data | None, params: Metadata) -> None:
        with own_threads(self.n_jobs):
            y, sample_weight = paired_in_memory(X, y, sample_weight)
            y, classes = self._read_classes(y, sample_weight)
            search = partial(self._search, X, y, sample_weight, params)
            if self._fits_one_vs_rest(classes):
                problems = one_against_rest(self._scored(classes), weighs_rest=True)
                self._refuse_options_of_one_path()
                splitter = check_cv(self.cv, y, classifier=True)
                splits = list(splitter.split(X, y, **self._routed(sample_weight, params)[0]))
                schemas, searches = zip(*(search(each, splits) for each in problems), strict=True)
                schema = schemas[0]
                results = stack_classes(list(searches))
                results |= legacy_layout_by_class(list(searches), classes.labels, self._has_ratios)
            else:
                schema, results = search(self._scored(classes), self.cv)
                if self._has_legacy_layout:
                    results = legacy_layout(results, classes.labels, self._has_ratios)
        self._store(schema, classes_=classes.labels, **results)

    def _search(
        self,
        X: Data,
        y: np.ndarray,
        sample_weight: Data | None,
        params: Metadata,
        problem: Classes | OneAgainstRest,
        cv: CrossValidation,
    ) -> tuple[Schema, dict[str, Any]]:
        """The fitted attributes of one search, in the newer layout."""
        ratios = self._l1_ratios()
        strengths, grid, order = self._grid()
        targets, weights = problem.encode(y, sample_weight)
        if isinstance(problem, OneAgainstRest):
            y, classes = targets.astype(int), Classes(np.arange(2), None)
        else:
            classes = problem
        source = read_rows(X, targets, weights, labels=y)
        for_splitter, for_scorer = self._routed(sample_weight, params)
        folds = source.folds(check_cv(cv, y, classifier=True), for_splitter, validated=True)
        scoring = LikelihoodScoring(self, self._scoring, source, for_scorer, classes.labels)
        objective = self._objective(source.schema, ratios.min())
        objective = objective._replace(likelihood=likelihood_of(classes))
        posed, objective = self._penalised_problem(source, objective)
        judging = Judging(scorer_for=scoring, keeps_fits=True)
        (choice,) = self._choices(
            folds.on(posed), objective, ratios, grid, judging, preference=order
        )
        grid_name = "alphas" if is_unset(self.Cs) else "Cs"
        if isinstance(getattr(self, grid_name), Integral):
            check_end_of_grid([choice], self._solver_options(), f'{grid_name}="auto"')
        schema = self._result_schema(source.schema)
        results = self._attributes(
            schema, self._choice_on_own_columns(schema, choice), ratios, strengths, order
        )
        results["solver_"] = self._reported_solver(source, bool(ratios.max() > 0))
        return source.schema, results

    def _choice_on_own_columns(self, schema: Schema, choice: Choice) -> Choice:
        def converted(fit: Solutions | None) -> Solutions | None:
            return None if fit is None else self._on_own_columns(schema, fit)

        fits = choice.results.fits.copy()
        for at in np.ndindex(fits.shape):
            fits[at] = converted(fits[at])
        return choice._replace(
            results=choice.results._replace(fits=fits),
            refit=self._on_own_columns(schema, choice.refit),
            path=converted(choice.path),
        )

    def _refuse_options_of_one_path(self) -> None:
        if self.store_path or self.max_features is not None or self._grid()[0] is None:
            raise ValueError(
                "solver='liblinear' searches for each of three or more classes apart, so they "
                "share no path for store_path, max_features or an 'auto' grid. Use solver='auto', "
                "or wrap this search in a OneVsRestClassifier."
            )

    def score(self, X: Data, y: Data, sample_weight: Data | None = None, **params: Any) -> float:
        """The score that `scoring` names, or else the accuracy."""
        self._check_metadata(X, params, "score")
        if not is_dask(X):
            y, sample_weight = paired_in_memory(X, y, sample_weight)
        params |= {} if sample_weight is None else {"sample_weight": sample_weight}
        if routing_enabled():
            params = process_routing(self, "score", **params).scorer.score
        if self._scoring == "accuracy":
            return Classifier.score(self, X, y, params.get("sample_weight"))
        return float(get_scorer(self._scoring)(self, X, y, **params))

    def at(  # type: ignore[override]
        self,
        C: float | Literal["min", "1se"] | None = None,
        *,
        alpha: float | Literal["min", "1se"] | None = None,
    ) -> LassoModel:
        """The `LogisticRegression` at one point of the stored path. Nothing is solved.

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
        check_is_fitted(self)
        self._require_path()
        if (C is None) == (alpha is None):
            raise TypeError("at takes either a C or an alpha, as in at(0.1) or at(alpha=10).")
        value: Any
        if alpha is not None:
            name, value = "alpha", alpha
        else:
            name, value = "alpha" if isinstance(C, str) and self._has_alphas else "C", C
        if isinstance(value, str) and value in ("min", "1se"):
            value = vars(self)[f"{name}_{value}_"]
        if not (POSITIVE if name == "C" else real()).accepts(value):
            raise ValueError(
                f'{name} must be a value of {name}s_, "min" or "1se". Got {value!r} instead.'
            )
        is_solved = ~np.isnan(vars(self)["dual_gap_path_"])
        solved = vars(self)[f"{name}s_"][is_solved]
        place = self._place(float(value), solved, name)
        model = LikelihoodSearch.at(self._over_alpha(), float(self.alphas_[is_solved][place]))
        model.n_iter_ = np.zeros(1, np.int32)
        model.solver_ = self.solver_
        model.set_params(alpha=1.0, C="deprecated")
        return model.set_params(**{name: float(solved[place])})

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
    def _has_alphas(self) -> bool:
        """Whether `alphas` is other than its default."""
        return not (isinstance(self.alphas, Integral) and self.alphas == USUAL_GRID_SIZE)

    @property
    def _has_default_ratios(self) -> bool:
        ratios = self.l1_ratios
        if not isinstance(ratios, tuple) or len(ratios) != 1:
            return False
        return isinstance(ratios[0], np.float64) and ratios == DEFAULT_RATIOS

    @property
    def _has_ratios(self) -> bool:
        """Whether the ratios come from `l1_ratios`, and so have an axis in the older layout."""
        if self._has_default_ratios:
            return is_unset(self.penalty) and not HAS_LEGACY_LAYOUT
        return bool(ARRAY.accepts(self.l1_ratios))

    @property
    def _has_legacy_layout(self) -> bool:
        if is_unset(self.use_legacy_attributes):
            return HAS_LEGACY_LAYOUT
        return bool(self.use_legacy_attributes)  # as "warn", the default of 0.2.0, is too

    def _over_alpha(self) -> Self:
        if "_by_alpha" not in vars(self):
            raise ValueError(
                "This search by solver='liblinear' has no curve to plot: it was fitted one class "
                "against the rest, or by fastreg 0.2.0."
            )
        view = copy(self)
        view.__dict__.update(self._by_alpha, scoring=self._scoring)
        return view

    def _plain(self, alpha: float | Floats, l1_ratio: float | Floats | None) -> LassoModel:
        names = LogisticRegression().get_params().keys() & self.get_params(deep=False).keys()
        values = {name: getattr(self, name) for name in names - {"penalty", "n_jobs"}}
        values["l1_ratio"] = l1_ratio
        if is_unset(self.Cs):
            return LogisticRegression(alpha=float(alpha), **values)
        return LogisticRegression(C=float(Cs_of(alpha)), **values)

    def _plain_class(self) -> type[LassoModel]:
        return LogisticRegression

    def _l1_ratios(self) -> Floats:
        if self.penalty in RATIOS:
            return np.array([RATIOS[self.penalty]])
        if self.penalty == "deprecated" and not self._has_ratios:
            return np.zeros(1)
        if self.penalty == "elasticnet" and self._has_default_ratios:
            raise ValueError("l1_ratios must be specified when penalty is elasticnet.")
        given = np.ravel(np.array(self.l1_ratios, object)).tolist()
        if not (given and all(map(L1_RATIO.accepts, given))):
            raise ValueError(
                "l1_ratios must be an array-like of numbers between 0 and 1; got "
                f"(l1_ratios={self.l1_ratios!r})"
            )
        return np.array(given, float)

    def _grid(self) -> tuple[Strengths | None, Floats | AutomaticGrid, Indices]:
        """The given penalties, the falling alphas, and the place of each penalty among those."""
        name = "alphas" if is_unset(self.Cs) else "Cs"
        given = getattr(self, name)
        if isinstance(given, str):
            return None, OPEN_GRID, np.arange(OPEN_GRID.size)
        if isinstance(given, Integral):
            ends = (4, -4) if name == "alphas" else (-4, 4)
            given = np.logspace(*ends, int(given))
        rule = real() if name == "alphas" else POSITIVE
        for value in np.ravel(np.array(given, object)).tolist() or [[]]:
            rule.require(type(self).__name__, name, value)
        values = np.array(given, float).ravel()
        if name == "alphas":
            strengths = Strengths(values, Cs_of(values))
        else:
            strengths = Strengths(alphas_of(values), values)
        falling = np.argsort(-strengths.alphas, kind="stable")
        return strengths, strengths.alphas[falling], falling.argsort()

    def _warn_of_changes(self) -> None:
        self._warn_of_liblinear()
        if not is_unset(self.Cs):
            if self._has_alphas:
                raise ValueError(
                    "You must set either 'alphas' or the deprecated 'Cs', but not both. To use "
                    "alphas, set Cs='deprecated'."
                )
            warn_of_deprecation("'Cs'", "Give alphas the same count or 'auto', or else 1 / Cs.")
        has_older_default = isinstance(self.l1_ratios, str)
        if has_older_default or (self._has_default_ratios and HAS_LEGACY_LAYOUT):
            warn(CHANGING_RATIOS, FutureWarning)
        if self.scoring == "warn":
            warn(CHANGING_SCORING, FutureWarning)
        if not isinstance(self.use_legacy_attributes, str):
            advice = "Its default is now the newer layout."
            warn_of_deprecation("The parameter 'use_legacy_attributes'", advice)
        elif self._has_legacy_layout:
            warn(CHANGING_LAYOUT, FutureWarning)
        if not is_unset(self.penalty):
            warn_of_penalty("l1_ratios", "alphas")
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
        self,
        schema: Schema,
        choice: Choice,
        ratios: Floats,
        strengths: Strengths | None,
        order: Indices,
    ) -> dict[str, Any]:
        """In the newer layout."""
        length, results = choice.grids.shape[1], choice.results
        by_alpha: dict[str, Any] = self._results(schema, choice, ratios, length, is_shared=True)
        found = {
            name: by_alpha.pop(name) for name in ("coef_", "intercept_", "dual_gap_", "_deviations")
        }
        found["l1_ratio_"] = by_alpha["l1_ratio_"] = float(ratios[choice.ratio])
        found["l1_ratios_"] = ratios if self._has_ratios else np.array([None])
        found["_is_one_vs_rest"] = by_alpha.pop("_is_one_vs_rest")
        if strengths is None:
            strengths = Strengths(choice.grids[0], Cs_of(choice.grids[0]))
        else:
            strengths = Strengths(*(values[order < length] for values in strengths))
        order = order[order < length]
        chosen = order.argsort()[[choice.chosen, choice.minimum, choice.one_se]]
        for name, values in (("alpha", strengths.alphas), ("C", strengths.Cs)):
            found[f"{name}s_"] = values
            for rule, place in zip(("_", "_min_", "_1se_"), chosen, strict=True):
                found[name + rule] = float(values[place])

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
            found["l1_ratio_"] = float(ratios[at_ratio].mean())
            if is_unset(self.Cs):
                found["alpha_"] = float(strengths.alphas[at_C].mean())
                found["C_"] = float(Cs_of(found["alpha_"]))
            else:
                found["C_"] = float(strengths.Cs[at_C].mean())
                found["alpha_"] = float(alphas_of(found["C_"]))
            del found["dual_gap_"]
        return found | {"_by_alpha": by_alpha, "_deviations": deviations_of(used)}
