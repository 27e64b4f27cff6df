"""What the group-lasso classes share: groups in the penalty, and frames with categories."""

from collections.abc import Hashable
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastreg._data.encoding import dummy_names, widths_of
from fastreg._data.new_frames import encoding_of
from fastreg._data.reading import read_with_categories
from fastreg._data.source import Source
from fastreg._design.schema import Schema
from fastreg._estimators.base import LinearModel
from fastreg._estimators.categories import column_transformer, encoding_from
from fastreg._estimators.feature_options import FeatureOptions, read_penalty
from fastreg._estimators.grouping import (
    Grouping,
    Groups,
    GroupWeights,
    read_group_weights,
    read_groups,
)
from fastreg._estimators.solver_options import warn_of_column_y
from fastreg._path.model import Model
from fastreg._penalty.spec import ElasticNetSpec, GroupSpec
from fastreg._types import Data, Floats, Indices, Names

Standardize: TypeAlias = bool | Literal["auto"]


def grouping_of(groups: Groups, schema: Schema) -> Grouping:
    """Return the group of each feature. `groups` names a frame's columns, not its dummies."""
    n_columns, names = schema.input_columns()
    if names is None and schema.namer is not None:
        names = np.array(schema.namer(np.arange(n_columns)), object)
    grouping = read_groups(groups, n_columns, names)
    if schema.frame is None:
        return grouping
    widths = widths_of(schema.frame.encoding, n_columns)
    return grouping._replace(labels=grouping.labels.repeat(widths))


def read_group_penalty(
    schema: Schema, groups: Groups, group_weights: GroupWeights, positive: bool, l1_ratio: float
) -> GroupSpec:
    if schema.n_targets > 1:
        raise ValueError(f"The group lasso takes one target, but y has {schema.n_targets}.")
    grouping = grouping_of(groups, schema)
    weights = read_group_weights(group_weights, grouping)[grouping.labels]
    # The weights are read as penalty factors are, so that an infinite one excludes its group.
    each = read_penalty(ElasticNetSpec, schema, FeatureOptions(weights, None, positive), 1.0)
    penalty = GroupSpec(
        l1_ratio=0.0,
        lower=each.lower,
        upper=each.upper,
        labels=grouping.labels,
        weights=each.factors,
    )
    return penalty.with_l1_ratio(float(l1_ratio))


class GroupsMixin(LinearModel):
    groups: Groups
    group_weights: GroupWeights
    _group_of: Indices  # The number of each coefficient's group.
    _group_names: list[Hashable]

    @property
    def selected_groups_(self) -> list[Hashable]:
        """The groups that have a non-zero coefficient, in the order of their first columns."""
        check_is_fitted(self)
        used = dict.fromkeys(self._group_of[self._support()].tolist())
        return [self._group_names[group] for group in used]

    @property
    def encoder_(self) -> ColumnTransformer | None:
        """A transformer from the frame to the columns of `coef_`, if the frame had categories."""
        check_is_fitted(self)
        encoding = encoding_of(self)
        if not encoding.levels:
            return None
        return column_transformer(encoding, self.n_features_in_, super()._coef_names())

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

    def _read(self, X: Data, y: Data, sample_weight: Data | None) -> Source:
        return read_with_categories(X, y, sample_weight)

    def _check_target(self, schema: Schema) -> None:
        """Several targets are refused as the penalty is read."""
        if schema.y_ndim == 2 and schema.n_targets == 1:
            warn_of_column_y()

    def _model(self, schema: Schema, l1_ratio: float) -> Model:
        standardize = schema.has_categories if self.standardize == "auto" else self.standardize
        penalty = read_group_penalty(
            schema, self.groups, self.group_weights, self.positive, l1_ratio
        )
        return Model(self._loss, penalty, bool(self.fit_intercept), bool(standardize))

    def _store(self, schema: Schema, **attributes: Any) -> Self:
        labels, names, _ = grouping_of(self.groups, schema)
        return super()._store(schema, **attributes, _group_of=labels, _group_names=names)

    def _coef_names(self) -> Names | None:
        names = super()._coef_names()
        encoding = encoding_of(self)
        return dummy_names(encoding, self.n_features_in_, names) if encoding.levels else names

    def _norms_by_group(self, features: Indices, values: Floats) -> tuple[Indices, Floats]:
        """Return the groups of these features, and the norms of their rows of values."""
        groups, places = np.unique(self._group_of[features], return_inverse=True)
        norms = np.zeros((len(groups), *values.shape[1:]))
        np.hypot.at(norms, places, values)
        return groups, norms
