"""`GroupLasso` and `GroupLassoCV`."""

from typing import Any, Literal, Self, TypeAlias

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags

from fastreg._data.categories import Categories
from fastreg._data.source import Source
from fastreg._design.schema import Schema
from fastreg._estimators import parameters
from fastreg._estimators.base import LinearModel
from fastreg._estimators.categories import encoding_from
from fastreg._estimators.declaration import declared
from fastreg._estimators.group_penalties import read_group_penalty
from fastreg._estimators.grouping import Groups, GroupWeights
from fastreg._estimators.search import Search
from fastreg._estimators.solver_options import Eps, Selection, warn_of_column_y
from fastreg._path.model import Model
from fastreg._selection.rules import AlphaRule
from fastreg._types import CrossValidation, Scorer, Seed

Standardize: TypeAlias = bool | Literal["auto"]


class GroupsMixin(LinearModel):
    """The sparse-group penalty, under which each column or category is a group by default."""

    _is_grouped = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _migrated(self, state: dict[str, Any]) -> dict[str, Any]:
        """Release 0.2.0 stored the encoder itself."""
        encoder = state.pop("encoder_", None)
        library = state.pop("_library", "")
        state.pop("_dummy_names", None)
        if encoder is not None:
            state["_encoding"] = encoding_from(encoder, library)._asdict()
        return super()._migrated(state)

    def _check_target(self, schema: Schema) -> None:
        """Several targets are refused as the penalty is read."""
        if schema.y_ndim == 2 and schema.n_targets == 1:
            warn_of_column_y()

    def _model(self, source: Source, l1_ratio: float) -> Model:
        schema = source.schema
        standardize = schema.has_categories if self.standardize == "auto" else self.standardize
        penalty = read_group_penalty(
            schema, self.groups, self.group_weights, self.positive, l1_ratio
        )
        return Model(self._loss, penalty, bool(self.fit_intercept), bool(standardize))


@declared(parameters.GROUPS)
class GroupLasso(GroupsMixin, RegressorMixin, BaseEstimator):
    """Linear regression that keeps or drops whole groups of features.

    With v_g the weight of group g, it minimises::

        |y - Xw - c|^2 / (2 n) + alpha * ((1 - l1_ratio) * sum_g v_g |w_g| + l1_ratio * |w|_1)

    Each categorical or string column of a frame in memory becomes a group of dummies, and such a
    frame is standardised by default.

    {parameters}

    {fit_attributes}
    {group_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import GroupLasso
    >>> X = np.random.default_rng(0).normal(size=(50, 6))
    >>> GroupLasso(0.3, groups=list("aabbcc")).fit(X, X[:, 2] - X[:, 3]).selected_groups_
    ['b']
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        groups: Groups = None,
        l1_ratio: float = 0.0,
        group_weights: GroupWeights = None,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        positive: bool = False,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        standardize: Standardize = "auto",
        warm_start: bool = False,
        categorical_features: Categories = "from_dtype",
    ) -> None:
        self.alpha = alpha
        self.warm_start = warm_start
        self.groups = groups
        self.l1_ratio = l1_ratio
        self.group_weights = group_weights
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.standardize = standardize
        self.categorical_features = categorical_features

    def _fit(self, source: Source) -> Self:
        schema = source.schema
        self._check_target(schema)
        model = self._model(source, self.l1_ratio)
        return self._store(schema, **self._solve_at(source, model, self.alpha))


@declared(parameters.GROUP_SEARCH)
class GroupLassoCV(GroupsMixin, Search, RegressorMixin, BaseEstimator):
    """`GroupLasso` with alpha and l1_ratio chosen by cross-validation.

    With v_g the weight of group g, each fit minimises::

        |y - Xw - c|^2 / (2 n) + alpha * ((1 - l1_ratio) * sum_g v_g |w_g| + l1_ratio * |w|_1)

    {parameters}

    {search_attributes}
    {group_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import GroupLassoCV
    >>> X = np.random.default_rng(0).normal(size=(50, 6))
    >>> GroupLassoCV(groups=2).fit(X, X[:, 2] - X[:, 3]).selected_groups_
    [1]
    """

    _plain_type = GroupLasso

    def __init__(
        self,
        *,
        groups: Groups = None,
        l1_ratio: float | ArrayLike = 0.0,
        group_weights: GroupWeights = None,
        eps: Eps = 1e-3,
        alphas: int | ArrayLike = 100,
        cv: CrossValidation = None,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        positive: bool = False,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        standardize: Standardize = "auto",
        verbose: bool | int = False,
        n_jobs: int | None = None,
        alpha_rule: AlphaRule = "min",
        store_path: bool = False,
        scoring: str | Scorer | None = None,
        max_features: int | None = None,
        relax: bool | ArrayLike = False,
        store_predictions: bool = False,
        categorical_features: Categories = "from_dtype",
    ) -> None:
        self.groups = groups
        self.l1_ratio = l1_ratio
        self.group_weights = group_weights
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.standardize = standardize
        self.eps = eps
        self.alphas = alphas
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.alpha_rule = alpha_rule
        self.store_path = store_path
        self.scoring = scoring
        self.max_features = max_features
        self.relax = relax
        self.store_predictions = store_predictions
        self.categorical_features = categorical_features
