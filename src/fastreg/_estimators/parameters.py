"""Checks of estimator parameters, with scikit-learn's wording."""

from collections.abc import Callable, Mapping
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from fastreg._estimators.solver_names import LOGISTIC_SOLVERS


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
    """A finite number from `low`, left out if `strict`, to `high`."""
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
    first, rest = rules[0], either(*rules[1:]) if len(rules) > 2 else rules[1]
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
SKLEARN_SOLVERS = ("lsqr", "sag", "saga", "lbfgs")  # of ridge: we hand these on

LASSO_RULES = {
    "fit_intercept": BOOLEAN,
    "precompute": either(BOOLEAN, one_of("auto"), ARRAY),
    "max_iter": integer(),
    "copy_X": BOOLEAN,
    "tol": real(),
    "positive": BOOLEAN,
    "random_state": RANDOM_STATE,
    "selection": one_of("cyclic", "random"),
    "penalty_factor": either(
        NONE, ARRAY, Rule("a dict by column name", lambda value: isinstance(value, Mapping | Real))
    ),
    "standardize": BOOLEAN,
    "bounds": either(
        NONE, Rule("a pair (lower, upper)", lambda value: ARRAY.accepts(value) and len(value) == 2)
    ),
}
GRID_RULES = {
    "eps": real(strict=True),
    "alphas": either(integer(), ARRAY),
    "verbose": either(BOOLEAN, integer(0)),
}
L1_RATIO = real(0, 1)
RIDGE_RULES = {
    "alpha": either(real(), ARRAY),
    "fit_intercept": BOOLEAN,
    "copy_X": BOOLEAN,
    "max_iter": either(integer(), NONE),
    "tol": real(),
    "solver": one_of("auto", "cholesky", "svd", "sparse_cg", *SKLEARN_SOLVERS),
    "positive": BOOLEAN,
    "random_state": RANDOM_STATE,
    "standardize": BOOLEAN,
}
RIDGE_CV_RULES = {
    "alphas": either(real(), ARRAY),
    "fit_intercept": BOOLEAN,
    "scoring": SCORING,
    "standardize": BOOLEAN,
    "cv": SPLITTER,
    "gcv_mode": either(NONE, one_of("auto", "svd", "eigen")),
    "store_cv_results": BOOLEAN,
    "alpha_per_target": BOOLEAN,
}
PATH_RULES = {**LASSO_RULES, **GRID_RULES, "max_features": either(NONE, integer(0))}
SEARCH_RULES = PATH_RULES | {
    "eps": either(real(strict=True), one_of("auto")),
    "cv": SPLITTER,
    "n_jobs": N_JOBS,
    "alpha_rule": one_of("min", "1se"),
    "store_path": BOOLEAN,
    "scoring": SCORING,
    "relax": either(BOOLEAN, ARRAY),
    "alpha_per_target": BOOLEAN,
}
POSITIVE = Rule(
    "a float in the range (0.0, inf]", lambda value: isinstance(value, Real) and float(value) > 0
)
DEPRECATED = one_of("deprecated")  # the default of a parameter that scikit-learn is retiring
LIKELIHOOD_RULES = {
    name: SEARCH_RULES[name]
    for name in ("fit_intercept", "penalty_factor", "standardize", "verbose")
}
LIKELIHOOD_SEARCH_RULES = LIKELIHOOD_RULES | {
    name: SEARCH_RULES[name]
    for name in ("cv", "n_jobs", "alpha_rule", "store_path", "scoring", "max_features")
}
LOGISTIC_RULES = LIKELIHOOD_RULES | {
    "dual": either(BOOLEAN, DEPRECATED),
    "tol": real(),
    "intercept_scaling": either(real(strict=True), DEPRECATED),
    "class_weight": either(
        NONE, one_of("balanced"), Rule("a dict by label", lambda value: isinstance(value, Mapping))
    ),
    "random_state": RANDOM_STATE,
    "solver": one_of(*LOGISTIC_SOLVERS),
    "max_iter": integer(0),
    "n_jobs": N_JOBS,
}
