"""`LinearModel`, the base of every estimator: parameters to a `Model`, and a fit to attributes."""

import inspect
from collections import Counter
from collections.abc import Hashable
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastreg._data.categories import Categories, with_categories
from fastreg._data.encoding import dummy_names
from fastreg._data.moments import Moments, read_moments
from fastreg._data.new_frames import encoding_of
from fastreg._data.offsets import refuse_offset_on_dask, with_offset
from fastreg._data.prediction import predict_linear
from fastreg._data.reading import paired_in_memory, read_source, threads_for
from fastreg._data.source import Source
from fastreg._data.validation import dense_coef
from fastreg._design.schema import Schema
from fastreg._estimators.categories import column_transformer
from fastreg._estimators.feature_options import FeatureOptions, factors_on, read_penalty
from fastreg._estimators.group_penalties import grouping_of, with_groups
from fastreg._estimators.grouping import Groups, GroupWeights
from fastreg._estimators.parameter_rules import Rule
from fastreg._estimators.solver_options import Selection, read_solver_options, read_start
from fastreg._loss.loss import Loss
from fastreg._loss.squared import Squared
from fastreg._native.threads import own_threads
from fastreg._path.fit import fit_path
from fastreg._path.grid import GivenGrid
from fastreg._path.model import Model
from fastreg._path.solutions import Solutions, Start, scatter
from fastreg._penalty.spec import ElasticNetSpec, PenaltySpec
from fastreg._selection.model_scores import r2_of
from fastreg._solver.results import SolverOptions
from fastreg._types import Bounds, Data, Factors, Floats, Indices, Names, PerFeature, Seed

# Only some fits set these attributes, so a refit removes them. Any other may be a subclass's own.
OPTIONAL_ATTRIBUTES = frozenset(
    [
        *("feature_names_in_", "rank_", "singular_", "cv_results_", "score_path_", "gamma_"),
        *("coef_path_", "intercept_path_", "dual_gap_path_", "coefs_paths_", "dual_gap_"),
        *("_used_names", "_encoding", "_column_blocks", "_deviations", "_cv_result"),
        *("_has_offset", "_group_of", "_group_names", "cv_predictions_", "_baseline"),
    ]
)
SQUARED = Squared()


class LinearModel(BaseEstimator):
    """The base of every estimator.

    A subclass writes `_fit`, and states how its model differs from the elastic net.
    """

    # The `declared` decorator gives each class the rules of its own parameters.
    _rules: ClassVar[dict[str, Rule]] = {}
    _penalty_type: ClassVar[type[PenaltySpec]] = ElasticNetSpec

    fit_intercept: bool
    tol: float
    max_iter: Any
    # A class that lacks one of these parameters behaves as if it had this value.
    penalty_factor: Factors = None
    categorical_features: Categories = None
    groups: Groups = None
    group_weights: GroupWeights = None
    standardize: Any = False
    bounds: Bounds = None
    positive: bool = False
    max_features: int | None = None
    selection: Selection = "cyclic"
    random_state: Seed = None
    warm_start: bool = False
    verbose: bool | int = False
    n_jobs: int | None = None

    coef_: Floats
    intercept_: Any
    n_features_in_: int
    # The features that the fit or its path uses, and their standard deviations.
    _deviations: tuple[Indices, Floats]
    _group_of: Indices  # The number of each coefficient's group, if the penalty has groups.
    _group_names: list[Hashable]

    def fit(
        self, X: Data, y: Data, sample_weight: Data | None = None, *, offset: Data | None = None
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : float or array-like of shape (n_samples,), default=None
        offset : float or array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            A known term of the linear predictor. A model that was fitted with one needs one.

        Returns
        -------
        self
        """
        self._check_parameters()
        with threads_for(X, y, self.n_jobs):
            return self._fit(self._source(X, y, sample_weight, offset))

    def fit_moments(self, moments: Moments) -> Self:
        """Fit the model to the rows that these `Moments` summarise, and return it."""
        self._check_parameters()
        with own_threads(self.n_jobs):
            return self._fit(read_moments(moments))

    def predict(self, X: Data, *, offset: Data | None = None) -> Floats:
        """Predict with the linear model.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}
        offset : float or array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            A known term of the linear predictor. A model that was fitted with one needs one.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            Lazy if X is: a Dask array for an array, and a Dask Series or frame for a frame.
        """
        return predict_linear(self, X, offset=offset)

    def score(
        self, X: Data, y: Data, sample_weight: Data | None = None, *, offset: Data | None = None
    ) -> float:
        """Return the R² of the predictions, averaged over targets.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional
        offset : float or array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            A known term of the linear predictor. A model that was fitted with one needs one.

        Returns
        -------
        float
        """
        return r2_of(self, X, y, sample_weight, offset)

    @property
    def nonzero_coef_(self) -> dict[str, float | Floats]:
        """The non-zero coefficients by feature name, or else as "x0", "x1", ..., in column order.

        With several targets, or over two classes, each value has an entry for each.
        """
        check_is_fitted(self)
        features = self._support()
        values = dense_coef(self)[..., features].T
        if values.ndim == 2 and not self._has_several_outputs:
            values = values[:, 0]
        listed = values.tolist() if values.ndim == 1 else list(values)
        return dict(zip(self._names_of(features), listed, strict=True))

    @property
    def standardized_coef_(self) -> Floats:
        """`coef_` times the weighted standard deviation of each column."""
        check_is_fitted(self)
        coef = dense_coef(self)
        features = self._support()
        return scatter(
            coef[..., features] * self._deviations_of(features), features, coef.shape[-1]
        )

    @property
    def coef_names_(self) -> Names:
        """The name of each column of `coef_`. A level of a category is named as "town_Leeds"."""
        check_is_fitted(self)
        return np.array(self._names_of(np.arange(self.coef_.shape[-1])), object)

    @property
    def selected_groups_(self) -> list[Hashable]:
        """The groups that have a non-zero coefficient, in the order of their first columns."""
        check_is_fitted(self)
        if not hasattr(self, "_group_of"):
            raise AttributeError(f"This {type(self).__name__} was fitted without groups.")
        used = dict.fromkeys(self._group_of[self._support()].tolist())
        return [self._group_names[group] for group in used]

    @property
    def encoder_(self) -> ColumnTransformer | None:
        """A transformer from X to the columns of `coef_`, if X had categories."""
        check_is_fitted(self)
        encoding = encoding_of(self)
        if not encoding.levels:
            return None
        names = getattr(self, "feature_names_in_", None)
        return column_transformer(encoding, self.n_features_in_, names)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.array_api_support = False
        tags.target_tags.single_output = not self._penalty_type.couples_targets
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that an earlier release lacked takes its default."""
        parameters = inspect.signature(type(self).__init__).parameters
        defaults = {name: parameters[name].default for name in self._rules if name in parameters}
        super().__setstate__(self._migrated(defaults | state))

    def _migrated(self, state: dict[str, Any]) -> dict[str, Any]:
        """Bring the state that an earlier release pickled up to date."""
        return state

    def _check_parameters(self) -> None:
        for name, rule in self._rules.items():
            value = getattr(self, name)
            if not rule.accepts(value):  # This test spares small fits a call for each parameter.
                rule.require(type(self).__name__, name, value)

    @property
    def _loss(self) -> Loss:
        return SQUARED

    @property
    def _may_sieve(self) -> bool:
        """Whether a fit needs few of the columns at once, and so can sieve a wide Dask array."""
        return True

    @property
    def _is_grouped(self) -> bool:
        return self.groups is not None

    def _source(self, X: Data, y: Data, sample_weight: Data | None, offset: Data | None) -> Source:
        refuse_offset_on_dask(X, offset)
        source = self._read(*self._with_dummies(X, y, sample_weight))
        return with_offset(source, offset, is_subtracted=self._loss.is_quadratic)

    def _training_source(
        self, X: Data, y: Data, sample_weight: Data | None, offset: Data | None
    ) -> Source:
        """Read the data of a finished fit again."""
        return self._source(X, y, sample_weight, offset)

    def _fitted_model(self, source: Source, target: int) -> tuple[Model, float]:
        """Return what a finished fit minimised for this target, and its alpha."""
        alpha, l1_ratio = (_of_target(values, target) for values in self._fitted_strength())
        return self._model_at(source, alpha, l1_ratio), alpha

    def _fitted_strength(self) -> tuple[Any, Any]:
        """Return alpha and the L1 ratio, as they were chosen or else given."""
        alpha = getattr(self, "alpha_", getattr(self, "alpha", 0.0))
        return alpha, getattr(self, "l1_ratio_", getattr(self, "l1_ratio", 1.0))

    def _with_dummies(
        self, X: Data, y: Data, sample_weight: Data | None
    ) -> tuple[Data, Data, Data | None]:
        """Encode the categories of X. Its index is then lost, so y is paired with it first."""
        if self.categorical_features is None:
            return X, y, sample_weight
        encoded = with_categories(X, self.categorical_features)
        if encoded is not X:
            y, sample_weight = paired_in_memory(X, y, sample_weight)
        return encoded, y, sample_weight

    def _read(self, X: Data, y: Data, sample_weight: Data | None) -> Source:
        return read_source(X, y, sample_weight, may_sieve=self._may_sieve)

    def _fit(self, source: Source) -> Self:
        raise NotImplementedError

    def _model(self, source: Source, l1_ratio: float) -> Model:
        penalty = self._penalty(source.schema, factors_on(self.penalty_factor, source), l1_ratio)
        return Model(self._loss, penalty, bool(self.fit_intercept), bool(self.standardize))

    def _solve_at(self, source: Source, model: Model, alpha: float) -> dict[str, Any]:
        """Return the attributes of the fit at one alpha."""
        schema = source.schema
        grid = GivenGrid.of_one(alpha)
        solution = fit_path(source, model, grid, self._solver_options(), self._start(schema))
        return self._fit_attributes(schema, solution)

    def _model_at(self, source: Source, alpha: float, l1_ratio: float) -> Model:
        """Return the model for a fit at this alpha.

        At an alpha of zero it gets no L1 term, which lets a quicker solver run.
        """
        return self._model(source, l1_ratio if alpha > 0 or self._is_grouped else 0.0)

    def _penalty(self, schema: Schema, factors: PerFeature, l1_ratio: float) -> PenaltySpec:
        options = FeatureOptions(factors, self.bounds, self.positive)
        penalty = read_penalty(self._penalty_type, schema, options, l1_ratio)
        if self.groups is None:
            if self.group_weights is not None:
                raise ValueError("group_weights needs groups.")
            return penalty
        if l1_ratio == 0:
            raise ValueError(
                "groups need an l1_ratio above 0, since their norms stand in the place of the L1 "
                "term. l1_ratio=1 is the pure group lasso."
            )
        if self.bounds is not None:
            raise ValueError("bounds cannot be combined with groups. positive=True can.")
        return with_groups(penalty, schema, self.groups, self.group_weights)

    def _solver_options(self) -> SolverOptions:
        options = read_solver_options(
            self.tol, self.max_iter, self.selection, self.random_state, self.verbose
        )
        return options.with_max_features(self.max_features)

    def _start(self, schema: Schema) -> Start | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        return read_start(dense_coef(self), schema, "The coef_ that warm_start=True starts from")

    @property
    def _outputs(self) -> int | slice:
        """The index that picks a solution's rows for `coef_`. With 0, `coef_` is a vector."""
        return slice(None) if self._penalty_type.couples_targets else 0

    @property
    def _has_several_outputs(self) -> bool:
        """Whether each row of a two-dimensional `coef_` is an output of its own."""
        return True

    def _fit_attributes(
        self, schema: Schema, solution: Solutions, outputs: int | slice | None = None
    ) -> dict[str, Any]:
        """Return the attributes that describe one solution."""
        outputs = self._outputs if outputs is None else outputs
        coef, intercept = solution.fit.rounded(schema.dtype)
        return {
            "coef_": scatter(coef[0, outputs], solution.features, schema.n_features),
            "intercept_": intercept[0, outputs] if self.fit_intercept else 0.0,
            "dual_gap_": solution.gaps[0],
            "n_iter_": int(solution.n_iter[0]),
            "_deviations": (solution.features, solution.deviations),
        }

    def _store(self, schema: Schema, **attributes: Any) -> Self:
        """Replace the previous fit. Call it last, so that an error leaves the model as it was."""
        attributes["n_features_in_"], names = schema.input_columns()
        if names is not None:
            attributes["feature_names_in_"] = names
        if schema.frame is not None:
            attributes["_encoding"] = schema.frame.encoding._asdict()
        if schema.has_offset:
            attributes["_has_offset"] = True
        if self._is_grouped:
            grouping = grouping_of(self.groups, schema)
            attributes["_group_of"] = grouping.labels
            attributes["_group_names"] = grouping.names
        if schema.column_blocks is not None:
            attributes["_column_blocks"] = schema.column_blocks
        if schema.namer is not None and "_deviations" in attributes:
            used = attributes["_deviations"][0]
            attributes["_used_names"] = dict(zip(used.tolist(), schema.namer(used), strict=True))
        for name in OPTIONAL_ATTRIBUTES.intersection(self.__dict__):
            delattr(self, name)
        for name, value in attributes.items():
            setattr(self, name, value)
        return self

    def _support(self) -> Indices:
        return np.flatnonzero(np.atleast_2d(dense_coef(self)).any(axis=0))

    def _deviations_of(self, features: Indices) -> Floats:
        if not hasattr(self, "_deviations"):
            raise AttributeError(
                "Standardized coefficients need the spreads of the columns, which this model did "
                "not keep. Refit it if it is from an earlier release of fastreg. Least squares and "
                "ridge keep none with no intercept, or with a solver that scikit-learn runs."
            )
        known, deviations = self._deviations
        order = known.argsort()
        return deviations[order[known.searchsorted(features, sorter=order)]]

    def _names_of(self, features: Indices) -> list[str]:
        """Return the names of these features.

        A name that several share, as "." is in genotypes, gets each one's position added.
        """
        known = self._coef_names()
        if known is None:
            used = getattr(self, "_used_names", {})
            names = [used.get(j, f"x{j}") for j in features.tolist()]
        else:
            names = known[features].tolist()
        counts = Counter(names)
        return [
            name if counts[name] == 1 else f"{name} (x{j})"
            for name, j in zip(names, features, strict=True)
        ]

    def _coef_names(self) -> Names | None:
        """Return a name for each coefficient, if X had names or categories."""
        names = getattr(self, "feature_names_in_", None)
        encoding = encoding_of(self)
        return dummy_names(encoding, self.n_features_in_, names) if encoding.levels else names


def _of_target(values: Any, target: int) -> float:
    """Return this target's value, or the one that holds for all."""
    values = np.ravel(values)
    return float(values[target % len(values)])


def without_moments(reason: str) -> Any:
    """Return what stands in the place of `fit_moments`, in a class that needs the rows."""

    def fit_moments(self: LinearModel) -> NoReturn:
        """Not available: this model needs the rows."""
        raise AttributeError(f"{type(self).__name__} has no fit_moments: {reason}")

    return property(fit_moments)


LOSS_NEEDS_ROWS = without_moments(
    "Moments determine only the squared loss. For data that is larger than memory, give fit a "
    "Dask collection or a LazyMatrix."
)
