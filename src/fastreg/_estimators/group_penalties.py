"""Reads the penalties that have groups."""

import numpy as np

from fastreg._data.encoding import widths_of
from fastreg._design.schema import Schema
from fastreg._estimators.feature_options import FeatureOptions, read_penalty
from fastreg._estimators.grouping import (
    Grouping,
    Groups,
    GroupWeights,
    read_group_weights,
    read_groups,
)
from fastreg._penalty.spec import ElasticNetSpec, GroupElasticNetSpec, GroupSpec, PenaltySpec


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


def with_groups(
    penalty: PenaltySpec, schema: Schema, groups: Groups, group_weights: GroupWeights
) -> GroupElasticNetSpec:
    """Return this elastic net, with the norms of the groups in the place of its L1 term."""
    grouping = grouping_of(groups, schema)
    weights = read_group_weights(group_weights, grouping)[grouping.labels]
    is_excluded = weights == np.inf
    if is_excluded.any():
        penalty = penalty.for_features(schema.n_features).excluding(np.flatnonzero(is_excluded))
    return GroupElasticNetSpec(
        l1_ratio=penalty.l1_ratio,
        factors=penalty.factors,
        lower=penalty.lower,
        upper=penalty.upper,
        labels=grouping.labels,
        weights=np.where(is_excluded, 1.0, weights),
    )
