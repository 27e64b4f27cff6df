"""The rules that a parameter's value must meet, with scikit-learn's wording for the errors."""

from collections.abc import Callable, Mapping
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class InvalidParameterError(ValueError, TypeError):
    """Like scikit-learn's, this is caught as either."""


class Rule(NamedTuple):
    description: str
    accepts: Callable[[Any], object]

    def require(self, owner: str, name: str, value: object) -> None:
        if not self.accepts(value):
            raise InvalidParameterError(
                f"The {name!r} parameter of {owner} must be {self.description}. "
                f"Got {value!r} instead."
            )


def real(low: float = 0.0, high: float = inf, *, strict: bool = False) -> Rule:
    """Accept a finite number from `low` to `high`. If `strict`, `low` itself is refused."""
    interval = f"{'(' if strict else '['}{low}, {high}{')' if high == inf else ']'}"
    return Rule(
        f"a float in the range {interval}",
        lambda value: (
            isinstance(value, (float, Real))
            and low <= float(value) <= high
            and value != inf
            and not (strict and value == low)
        ),
    )


def integer(low: float = 1) -> Rule:
    return Rule(
        f"an int in the range [{low}, inf)",
        lambda value: isinstance(value, (int, Integral)) and int(value) >= low,
    )


def one_of(*options: str) -> Rule:
    return Rule(
        f"a str among {{{', '.join(map(repr, options))}}}",
        lambda value: isinstance(value, str) and value in options,
    )


def either(*rules: Rule) -> Rule:
    first = rules[0]
    rest = either(*rules[1:]) if len(rules) > 2 else rules[1]
    return Rule(
        f"{first.description} or {rest.description}",
        lambda value: first.accepts(value) or rest.accepts(value),
    )


NONE = Rule("None", lambda value: value is None)
BOOLEAN = Rule("a bool", lambda value: isinstance(value, (bool, np.bool_)))
ARRAY = Rule(
    "an array-like",
    lambda value: hasattr(value, "__len__") and not isinstance(value, str | Mapping),
)
RANDOM_STATE = either(
    NONE,
    integer(0),
    Rule("a numpy.random.RandomState", lambda value: isinstance(value, np.random.RandomState)),
)
N_JOBS = either(
    NONE, Rule("a non-zero int", lambda value: isinstance(value, Integral) and value != 0)
)
SPLITTER = either(
    NONE,
    integer(2),
    Rule(
        "a splitter or an iterable of (train, test) indices",
        lambda value: (
            not isinstance(value, str) and (hasattr(value, "split") or hasattr(value, "__iter__"))
        ),
    ),
)
SCORING = either(
    NONE, Rule("a str or a callable", lambda value: isinstance(value, str) or callable(value))
)
A_DICT = Rule("a dict", lambda value: isinstance(value, Mapping))
PAIR = Rule("a pair (lower, upper)", lambda value: ARRAY.accepts(value) and len(value) == 2)
BY_COLUMN = Rule("a dict by column name", lambda value: isinstance(value, Mapping | Real))
FUNCTION = Rule("a callable", callable)
L1_RATIO = real(0, 1)
OPEN_SHARE = Rule(
    "a float in the range (0.0, 1.0)",
    lambda value: isinstance(value, Real) and 0 < float(value) < 1,
)
FINITE = Rule(
    "a float in the range (-inf, inf)",
    lambda value: isinstance(value, Real) and abs(float(value)) < inf,
)
POSITIVE = Rule(
    "a float in the range (0.0, inf]", lambda value: isinstance(value, Real) and float(value) > 0
)
# This is the default of a parameter that scikit-learn is retiring.
DEPRECATED = one_of("deprecated")
# This rule is for arguments that are checked as they are read, such as X and y.
ANYTHING = Rule("anything", lambda value: True)


def is_unset(value: object) -> bool:
    """Whether a parameter that scikit-learn is retiring is at its default."""
    return isinstance(value, str) and value == "deprecated"
