"""Reads `groups` and `group_weights`."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fastreg._estimators.feature_options import positions_by_name, read_by_name
from fastreg._estimators.parameter_rules import ARRAY
from fastreg._types import Floats, Indices, Names

Groups: TypeAlias = int | ArrayLike | Sequence[Sequence[int | str]] | Mapping[Any, Any] | None
GroupWeights: TypeAlias = ArrayLike | Mapping[Any, float] | None


class Grouping(NamedTuple):
    labels: Indices  # The number of each column's group.
    names: list[Hashable]  # The groups given, in sorted order, then the columns that stand alone.
    n_given: int  # The number of groups that were given.


def read_groups(groups: Any, n_columns: int, columns: Names | None) -> Grouping:
    labels = np.full(n_columns, -1)
    names = list[Hashable]()
    if isinstance(groups, Integral):
        if n_columns % int(groups):
            raise ValueError(f"groups={groups} does not divide the {n_columns} columns of X.")
        labels = np.arange(n_columns) // int(groups)
        names = list(range(n_columns // int(groups)))
    elif isinstance(groups, Mapping):
        names = _sorted(groups)
        _assign(labels, [(name, groups[name]) for name in names], columns)
    elif groups is not None and not _is_flat(groups):
        names = list(range(len(groups)))
        _assign(labels, list(enumerate(groups)), columns)
    elif groups is not None:
        labels, names = _read_labels(groups, n_columns, columns)
    alone = np.flatnonzero(labels < 0)
    labels[alone] = len(names) + np.arange(len(alone))
    own = [f"x{j}" for j in alone] if columns is None else columns[alone].tolist()
    twice = set(own).intersection(names) if own else set()
    if twice:
        raise ValueError(f"{twice.pop()!r} names both a group and a column that is in no group.")
    return Grouping(labels, names + own, len(names))


def _is_flat(groups: Any) -> bool:
    if isinstance(groups, np.ndarray) and groups.dtype != object:
        return groups.ndim == 1
    return not any(ARRAY.accepts(entry) for entry in groups)


def _read_labels(
    groups: Any, n_columns: int, columns: Names | None
) -> tuple[Indices, list[Hashable]]:
    if columns is not None and _is_in_another_order(groups, columns):
        by_name = read_by_name(groups, "groups")
        groups = [by_name[name] for name in columns]
    if len(groups) != n_columns:
        raise ValueError(
            f"groups has {len(groups)} labels, but X has {n_columns} columns. Give one per column, "
            "or a list of lists of columns."
        )
    # Integers need no loop in Python.
    if isinstance(groups, np.ndarray) and groups.dtype.kind in "iu":
        distinct, labels = np.unique(groups, return_inverse=True)
        return labels, distinct.tolist()
    given = groups.tolist() if hasattr(groups, "tolist") else list(groups)
    given = [label.item() if isinstance(label, np.generic) else label for label in given]
    names = _sorted({label for label in given if not _is_missing(label)})
    numbers = {name: number for number, name in enumerate(names)}
    return np.array([numbers.get(label, -1) for label in given]), names


def _is_missing(label: object) -> bool:
    """Whether this is None, NaN or pandas' NA. The last two do not equal themselves."""
    return label is None or (label == label) is not True


def _is_in_another_order(groups: Any, columns: Names) -> bool:
    """Whether this is a Series by column name that cannot be read by position."""
    if not hasattr(groups, "reindex"):
        return False
    return set(groups.index) == set(columns) and list(groups.index) != list(columns)


def _sorted(names: Any) -> list[Hashable]:
    return sorted(names, key=lambda name: (isinstance(name, str), name))


def _assign(labels: Indices, groups: list[tuple[Hashable, Any]], columns: Names | None) -> None:
    by_name = positions_by_name(columns)
    for number, (name, members) in enumerate(groups):
        for member in members if ARRAY.accepts(members) else [members]:
            is_position = isinstance(member, Integral) and not isinstance(member, bool)
            positions = [int(member)] if is_position else by_name.get(member, [-1])
            if not 0 <= positions[0] < len(labels):
                known = (
                    "no column names"
                    if columns is None and not is_position
                    else f"{len(labels)} columns"
                )
                raise ValueError(
                    f"Group {name!r} has {member!r}, which is not a column of X. X has {known}."
                )
            other = labels[positions].max()
            if other >= 0:
                raise ValueError(
                    f"Column {member!r} is in both group {groups[other][0]!r} and group "
                    f"{name!r}. Groups may not overlap."
                )
            labels[positions] = number


def read_group_weights(given: Any, grouping: Grouping) -> Floats:
    """Return a weight for each group, which by default is the root of its size."""
    names = grouping.names
    weights = np.sqrt(np.bincount(grouping.labels, minlength=len(names)))
    if hasattr(given, "reindex") and set(given.index) <= set(names):
        given = read_by_name(given, "group_weights")  # A Series need not be in sorted order.
    if isinstance(given, Mapping):
        numbers = positions_by_name(names)  # Columns that stand alone may share a name.
        for name, weight in given.items():
            if name not in numbers:
                raise ValueError(f"group_weights names {name!r}, which is not a group.")
            weights[numbers[name]] = weight
    elif given is not None:
        values = np.asarray(given, float)
        if values.shape not in [(grouping.n_given,), weights.shape]:
            raise ValueError(
                f"group_weights has shape {values.shape}, but there are {len(names)} groups. Give "
                "one for each, in sorted order of their labels, or a dict by group."
            )
        weights[: len(values)] = values
    is_wrong = ~(weights >= 0)
    if is_wrong.any():
        at = int(is_wrong.argmax())
        raise ValueError(
            f"group_weights must be 0 or more, but is {weights[at]} for {names[at]!r}."
        )
    return weights
