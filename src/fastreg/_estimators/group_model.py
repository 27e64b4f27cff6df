"""What the group-lasso classes share: groups in the objective, and frames with categories."""

from collections.abc import Callable, Hashable, Mapping
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastreg._design.schema import Schema
from fastreg._estimators.categories import Encoding, encode, encoded, library_of
from fastreg._estimators.feature_options import FeatureOptions, read_objective
from fastreg._estimators.grouping import (
    Grouping,
    GroupSpec,
    GroupWeights,
    read_group_weights,
    read_groups,
)
from fastreg._estimators.lasso_model import LassoModel
from fastreg._estimators.parameters import ARRAY, NONE, Rule, either, integer
from fastreg._path.objective import Groups, Objective
from fastreg._types import Data, Floats, Indices, Names

A_DICT = Rule("a dict", lambda value: isinstance(value, Mapping))
GROUP_RULES = {
    "groups": either(NONE, integer(), ARRAY, A_DICT),
    "group_weights": either(NONE, ARRAY, A_DICT),
}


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
    _encoding: Encoding | None = None  # on the copy that is fitted to the dummies

    groups: GroupSpec
    group_weights: GroupWeights
    encoder_: ColumnTransformer | None
    _group_of: Indices
    _group_names: list[Hashable]

    @property
    def selected_groups_(self) -> list[Hashable]:
        """The groups that have a non-zero coefficient, in the order of their first columns."""
        check_is_fitted(self)
        return [
            self._group_names[g] for g in dict.fromkeys(self._group_of[self._support()].tolist())
        ]

    def predict(self, X: Data) -> Floats:
        """Predict with the linear model. A level that training did not have adds nothing.

        Parameters
        ----------
        X : {array-like, frame, sparse matrix, LazyMatrix, Dask collection}

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        if getattr(self, "encoder_", None) is None:
            return super().predict(X)
        bare = copy(self)
        bare.__dict__.pop("feature_names_in_", None)
        bare.encoder_, bare.n_features_in_ = None, len(self.coef_)
        return bare.predict(encode(self.encoder_, vars(self)["_library"], X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _fit_encoded(self, X: Data, fit: Callable[[Self, Data], Self]) -> Self:
        if (encoding := encoded(X)) is None:
            return fit(self, X)
        worker = copy(self)  # so that an error leaves this model as it was
        worker._encoding = encoding
        fitted = fit(worker, encoding.X).__dict__
        del fitted["_encoding"]
        fitted |= {"encoder_": encoding.encoder, "_library": library_of(X)}
        fitted |= {"_dummy_names": encoding.names, "n_features_in_": len(encoding.widths)}
        if encoding.columns is not None:
            fitted["feature_names_in_"] = encoding.columns
        self.__dict__ = fitted
        return self

    def _grouping(self, schema: Schema) -> Grouping:
        if (encoding := self._encoding) is None:
            return read_groups(self.groups, schema.n_features, schema.feature_names)
        grouping = read_groups(self.groups, len(encoding.widths), encoding.columns)
        return grouping._replace(labels=grouping.labels.repeat(encoding.widths))

    def _objective(self, schema: Schema, l1_ratio: float) -> Objective:
        options, grouping = (
            FeatureOptions(None, self.standardize, None, self.positive),
            self._grouping(schema),
        )
        objective = group_objective(
            schema, grouping, self.group_weights, options, self.fit_intercept
        )
        return objective.with_ratio(float(l1_ratio))

    def _store(self, schema: Schema, **attributes: Any) -> Self:
        labels, names, _ = self._grouping(schema)
        return super()._store(
            schema,
            **attributes,
            _group_of=labels,
            _group_names=names,
            encoder_=None,
            _dummy_names=None,
        )

    def _column_names(self) -> Names | None:
        dummies = vars(self)["_dummy_names"]
        return super()._column_names() if dummies is None else dummies

    def _by_group(self, features: Indices, values: Floats) -> tuple[Indices, Floats]:
        """The groups of these features, and the norms of their rows of values."""
        groups, places = np.unique(self._group_of[features], return_inverse=True)
        norms = np.zeros((len(groups), *values.shape[1:]))
        np.hypot.at(norms, places, values)
        return groups, norms
