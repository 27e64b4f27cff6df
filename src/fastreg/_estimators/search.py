"""`Search`, the base of the models that choose a point of a path on folds."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter

from fastreg._data.moments import Moments, read_folds
from fastreg._data.reading import refuse_search_in_chunks
from fastreg._data.source import Folds, Source
from fastreg._design.dataset import Dataset
from fastreg._design.schema import Schema
from fastreg._estimators import stored_path
from fastreg._estimators.base import LinearModel
from fastreg._estimators.feature_options import factors_on
from fastreg._estimators.parameter_rules import ARRAY, L1_RATIO
from fastreg._estimators.pickles import with_search_result
from fastreg._estimators.routing import check_metadata, route, router_of
from fastreg._estimators.solver_options import Eps, read_grid, warn_of_column_y
from fastreg._native.threads import own_threads
from fastreg._path.solutions import Solutions
from fastreg._penalty.spec import PenaltySpec
from fastreg._selection.cross_validation import cross_validate
from fastreg._selection.options import CVOptions
from fastreg._selection.out_of_fold import listed_rows
from fastreg._selection.relaxation import refitter_type
from fastreg._selection.result import CVResult
from fastreg._selection.rules import AlphaRule
from fastreg._selection.scoring import Scoring
from fastreg._types import CrossValidation, Data, Floats, Metadata, Scorer

USUAL_GAMMAS = (0.0, 0.25, 0.5, 0.75, 1.0)


def fit_folds_of_moments(self: Any, folds: Iterable[Moments]) -> Any:
    """Choose the penalty by holding out some of these `Moments`, then fit to them all.

    `cv` splits the list as it would split rows, so `TimeSeriesSplit` tests each part on those
    before it. By default each part is held out in turn, as it is if `cv` is a number that
    exceeds theirs. To a splitter of groups, each part is a group.

    Parameters
    ----------
    folds : iterable of Moments

    Returns
    -------
    self
    """
    self._check_parameters()
    with own_threads(self.n_jobs):
        return self._search(read_folds(folds, self.cv), {})


def keeps_predictions(search: Any, source: Source) -> bool:
    """Read `store_predictions`, which needs the rows."""
    if search.store_predictions and source.rows is None:
        raise ValueError(
            "store_predictions=True needs the rows in memory, and not Moments or a Dask collection."
        )
    return bool(search.store_predictions)


class Search(LinearModel):
    """Solves a grid on folds, chooses by a rule, and refits to all the rows."""

    # The estimator that fits one alpha of this model.
    _plain_type: ClassVar[type[LinearModel]]
    # The attribute that holds the held-out deviances.
    _errors_attribute: ClassVar[str] = "mse_path_"

    eps: Eps
    alphas: Any
    cv: CrossValidation
    alpha_rule: AlphaRule
    store_path: bool
    store_predictions: bool
    scoring: str | Scorer | None
    # A class that lacks one of these parameters behaves as if it had this value.
    relax: bool | ArrayLike = False
    alpha_per_target: bool = False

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
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}
        y : array-like of shape (n_samples,), or (n_samples, n_targets)
            The latter for the multi-task classes, or with `alpha_per_target`.
        sample_weight : float or array-like of shape (n_samples,), default=None
            They weigh the fits and the held-out errors. Only their proportions matter.
        offset : float or array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            A known term of the linear predictor. A model that was fitted with one needs one.
        **params : dict
            For the splitter, such as `groups`, or the scorer. They need metadata routing.
        """
        self._check_parameters()
        check_metadata(self, X, params)
        with own_threads(self.n_jobs):
            if not self._loss.is_quadratic:
                self._check_newton_search(X)
            source = self._source(X, y, sample_weight, offset)
            routed = route(self, params, source.weights, needs_request=False)
            folds = source.folds(check_cv(self.cv), routed.for_splitter, validated=True)
            return self._search(folds, routed.for_scorer)

    fit_moments = fit_folds_of_moments  # type: ignore[assignment]
    at = stored_path.at
    _plain = stored_path.plain_model

    def get_metadata_routing(self) -> MetadataRouter:
        """Take `sample_weight`, and pass on to the splitter and the scorer what they ask for."""
        return router_of(self, self.cv, self._scorer())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        has_tasks = self._penalty_type.couples_targets
        tags.target_tags.multi_output = has_tasks or self.alpha_per_target is True
        return tags

    def _migrated(self, state: dict[str, Any]) -> dict[str, Any]:
        return with_search_result(super()._migrated(state))

    def _search(self, folds: Folds, scorer_params: Metadata) -> Self:
        schema = folds.whole.schema
        l1_ratios = self._l1_ratios()
        gammas = self._gammas()
        grid = read_grid(self.alphas, self.eps)
        self._check_target(schema)
        options = CVOptions(
            self.alpha_rule,
            self._scoring_on(folds.whole, scorer_params),
            as_estimator=partial(self._as_estimator, schema),
            gammas=gammas,
            keeps_path=self.store_path,
            open_grid_option='eps="auto"' if grid.given is None else None,
            keeps_predictors=keeps_predictions(self, folds.whole),
            penalty_for=self._penalty_by_fold(folds.whole),
        )
        model = self._model(folds.whole, l1_ratios.min())
        models = [model.with_l1_ratio(float(ratio)) for ratio in l1_ratios]
        result = cross_validate(folds, models, grid, self._solver_options(), options)

        shares_grid = grid.given is not None or len(l1_ratios) == 1
        each = [self._search_attributes(schema, one, shares_grid) for one in result.by_target()]
        attributes = each[0]
        if self.alpha_per_target and schema.y_ndim == 2:
            result = CVResult.stack(result.by_target())
            attributes = _stacked(each, self.fit_intercept)
        attributes["_deviations"] = stored_path.deviations_of(result.fits_to_all_rows())
        return self._store(schema, **attributes, _cv_result=result.as_plain_data())

    def _scorer(self) -> Scorer | None:
        return None if self.scoring is None else check_scoring(self, self.scoring)

    def _scoring_on(self, source: Source, params: Metadata) -> Scoring | None:
        scorer = self._scorer()
        if self.scoring is None or scorer is None:
            return None
        return Scoring(self.scoring, scorer, params, source, self._loss)

    def _penalty_by_fold(self, whole: Source) -> Callable[[Dataset], PenaltySpec] | None:
        """Factors that depend on y would leak it into the test rows, so each fold has its own."""
        if not callable(self.penalty_factor):
            return None

        def penalty_for(train: Dataset) -> PenaltySpec:
            factors = factors_on(self.penalty_factor, whole, listed_rows(train))
            return self._penalty(whole.schema, factors, l1_ratio=1.0)

        return penalty_for

    def _as_estimator(self, schema: Schema, solution: Solutions, l1_ratio: float) -> LinearModel:
        model = self._plain(float(solution.alphas[0]), l1_ratio)
        return model._store(schema, **model._fit_attributes(schema, solution))

    def _search_attributes(
        self, schema: Schema, result: CVResult, shares_grid: bool
    ) -> dict[str, Any]:
        """Return the attributes of the search of one target, or of all targets together."""
        refit, path, _, predictors = result.fits[0]
        alphas = result.alphas[result.ratio_index]
        attributes = self._fit_attributes(schema, refit) | {
            "alpha_": alphas[result.chosen_index],
            "alpha_min_": alphas[result.best_index],
            "alpha_1se_": alphas[result.one_se_index],
            "alphas_": result.alphas[0] if shares_grid else result.alphas,
        }
        assert result.errors is not None
        assert result.n_nonzero is not None
        tables: dict[str, Any] = {
            self._errors_attribute: result.errors[:, result.gamma_index] * result.error_unit,
            "n_nonzero_path_": result.n_nonzero,
        }
        if result.scores is not None:
            tables["score_path_"] = result.scores[:, result.gamma_index]
        for name, table in tables.items():
            attributes[name] = _without_single_axes(table, result.n_planned)
        if hasattr(self, "l1_ratio"):
            attributes["l1_ratio_"] = result.l1_ratios[result.ratio_index]
        if self._is_relaxed:
            attributes["gamma_"] = result.gamma
        if predictors is not None:
            attributes["cv_predictions_"] = self._loss.mean(predictors)[:, self._outputs]
        if path is not None:
            attributes |= stored_path.path_attributes(schema, path, len(alphas), self._outputs)
        return attributes

    def _l1_ratios(self) -> Floats:
        return self._shares("l1_ratio", getattr(self, "l1_ratio", 1.0))

    @property
    def _is_relaxed(self) -> bool:
        return bool(ARRAY.accepts(self.relax) or self.relax)

    def _gammas(self) -> Floats:
        """Return the gammas in falling order, so that the least relaxed fit wins a tie."""
        if not self._is_relaxed:
            return np.ones(1)
        gammas = self._shares("relax", self.relax if ARRAY.accepts(self.relax) else USUAL_GAMMAS)
        has_bounds = self.positive or self.bounds is not None
        if has_bounds and not refitter_type(self._loss).keeps_bounds:
            option = "positive=True" if self.positive else "bounds"
            raise ValueError(
                f"relax cannot be combined with {option}: least squares on the support would not "
                "keep to the limits."
            )
        return np.unique(gammas)[::-1]

    def _shares(self, name: str, given: Any) -> Floats:
        """Check that this parameter has one or more numbers from 0 to 1, and return them."""
        values = np.ravel(given).tolist()
        for value in values or [[]]:
            L1_RATIO.require(type(self).__name__, name, value)
        return np.array(values, float)

    def _check_newton_search(self, X: Data) -> None:
        """Refuse what the search of a loss other than the squared one cannot do."""
        has_l1_terms = bool(self._l1_ratios().min() > 0)
        if self.max_features is not None and not has_l1_terms:
            raise ValueError("max_features needs an L1 term. Set every l1_ratio above 0, say to 1.")
        refuse_search_in_chunks(X, has_l1_terms, type(self).__name__, self._plain_type.__name__)

    def _check_target(self, schema: Schema) -> None:
        name = type(self).__name__
        if self.alpha_per_target and schema.y_ndim == 2:
            return
        if self._penalty_type.couples_targets:
            if schema.y_ndim == 1:
                raise ValueError(f"For mono-task outputs, use {name.removeprefix('MultiTask')}")
        elif schema.n_targets > 1:
            raise ValueError(
                f"For multi-task outputs, use MultiTask{name}. To search for each target on its "
                "own, set alpha_per_target=True."
            )
        elif schema.y_ndim == 2:
            warn_of_column_y()


def _without_single_axes(table: Floats, n_planned: int) -> Floats:
    """Drop the axes of l1_ratios, alphas and folds for which the user asked for one value.

    scikit-learn drops those too. A grid that the data cut down to one alpha keeps its axis.
    """
    n_ratios, _, n_folds = table.shape
    lengths = n_ratios, n_planned, n_folds
    return table.squeeze(tuple(axis for axis, length in enumerate(lengths) if length == 1))


def _stacked(each: list[dict[str, Any]], fit_intercept: bool) -> dict[str, Any]:
    """Put the attributes of each target's search on a new first axis."""
    attributes: dict[str, Any] = {}
    for name in each[0].keys() - {"_deviations"}:
        values = [one[name] for one in each]
        attributes[name] = values if sparse.issparse(values[0]) else np.array(values)
    if "cv_predictions_" in attributes:  # They are shaped like y.
        attributes["cv_predictions_"] = attributes["cv_predictions_"].T
    if not fit_intercept:
        attributes["intercept_"] = 0.0
    return attributes
