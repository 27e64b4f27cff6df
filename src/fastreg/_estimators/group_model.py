"""What the group-lasso classes share: groups in the objective, and frames with categories."""

from collections.abc import Hashable, Mapping
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastreg._data.encoding import dummy_names, read_frame, refuse_categories, widths_of
from fastreg._data.frames import is_frame
from fastreg._data.new_frames import encoding_of
from fastreg._data.reading import paired_in_memory
from fastreg._design.schema import Schema
from fastreg._estimators.categories import column_transformer, encoding_from
from fastreg._estimators.feature_options import FeatureOptions, read_objective
from fastreg._estimators.grouping import (
    Grouping,
    GroupSpec,
    GroupWeights,
    read_group_weights,
    read_groups,
)
from fastreg._estimators.lasso_model import LassoModel
from fastreg._estimators.parameters import ARRAY, BOOLEAN, NONE, Rule, either, integer, one_of
from fastreg._path.objective import Groups, Objective
from fastreg._types import Data, Floats, Indices, Names

Standardize: TypeAlias = bool | Literal["auto"]

A_DICT = Rule("a dict", lambda value: isinstance(value, Mapping))
GROUP_RULES = {
    "groups": either(NONE, integer(), ARRAY, A_DICT),
    "group_weights": either(NONE, ARRAY, A_DICT),
    "standardize": either(BOOLEAN, one_of("auto")),
}


def encoded_rows(X: Data, y: Data, sample_weight: Data | None) -> tuple[Any, Data, Data | None]:
    """The arguments of `fit`, with the categories of a frame in memory turned into dummies."""
    if not is_frame(X):
        refuse_categories(X, "A Dask frame")
        return X, y, sample_weight
    y, sample_weight = paired_in_memory(X, y, sample_weight)  # while X still has its index
    return read_frame(X, takes_categories=True), y, sample_weight


def grouping_of(groups: GroupSpec, schema: Schema) -> Grouping:
    """The group of each feature. `groups` speaks of a frame's columns, not of its dummies."""
    n_columns, names = schema.input_columns()
    if names is None and schema.namer is not None:
        names = np.array(schema.namer(np.arange(n_columns)), object)
    grouping = read_groups(groups, n_columns, names)
    if schema.frame is None:
        return grouping
    widths = widths_of(schema.frame.encoding, n_columns)
    return grouping._replace(labels=grouping.labels.repeat(widths))


def group_objective(
    schema: Schema,
    grouping: Grouping,
    weights: GroupWeights,
    options: FeatureOptions,
    centred: bool,
) -> Objective:
    """Its `with_ratio` sets the share of the L1 term."""
    if schema.n_targets > 1:
        raise ValueError(f"The group lasso takes one target, but y has {schema.n_targets}.")
    each = read_group_weights(weights, grouping)[grouping.labels]
    objective = read_objective(schema, options._replace(penalty_factor=each), 1.0, centred)
    return objective._replace(groups=Groups(grouping.labels, objective.factors, 0.0))


class GroupModel(LassoModel):
    _may_sieve = False

    groups: GroupSpec
    group_weights: GroupWeights
    standardize: Standardize  # type: ignore[assignment]
    _group_of: Indices
    _group_names: list[Hashable]

    @property
    def selected_groups_(self) -> list[Hashable]:
        """The groups that have a non-zero coefficient, in the order of their first columns."""
        check_is_fitted(self)
        return [
            self._group_names[g] for g in dict.fromkeys(self._group_of[self._support()].tolist())
        ]

    @property
    def encoder_(self) -> ColumnTransformer | None:
        """A transformer from the frame to the columns of `coef_`, if the frame had categories."""
        check_is_fitted(self)
        encoding = encoding_of(self)
        if not encoding.levels:
            return None
        return column_transformer(encoding, self.n_features_in_, super()._column_names())

    def predict(self, X: Data) -> Floats:
        """Predict with the linear model. A level that training did not have adds nothing.

        Parameters
        ----------
        X : {array-like, frame, sparse matrix, LazyMatrix, Dask collection}

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._respond(X)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Release 0.2.0 stored the encoder itself."""
        state = dict(state)
        encoder, library = state.pop("encoder_", None), state.pop("_library", "")
        state.pop("_dummy_names", None)
        if encoder is not None:
            state["_encoding"] = encoding_from(encoder, library)._asdict()
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _objective(self, schema: Schema, l1_ratio: float) -> Objective:
        standardize = schema.has_categories if self.standardize == "auto" else self.standardize
        options = FeatureOptions(None, bool(standardize), None, self.positive)
        grouping = grouping_of(self.groups, schema)
        objective = group_objective(
            schema, grouping, self.group_weights, options, self.fit_intercept
        )
        return objective.with_ratio(float(l1_ratio))

    def _store(self, schema: Schema, **attributes: Any) -> Self:
        labels, names, _ = grouping_of(self.groups, schema)
        return super()._store(schema, **attributes, _group_of=labels, _group_names=names)

    def _column_names(self) -> Names | None:
        names, encoding = super()._column_names(), encoding_of(self)
        return dummy_names(encoding, self.n_features_in_, names) if encoding.levels else names

    def _by_group(self, features: Indices, values: Floats) -> tuple[Indices, Floats]:
        """The groups of these features, and the norms of their rows of values."""
        groups, places = np.unique(self._group_of[features], return_inverse=True)
        norms = np.zeros((len(groups), *values.shape[1:]))
        np.hypot.at(norms, places, values)
        return groups, norms
