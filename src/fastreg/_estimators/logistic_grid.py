"""Reads the grid and the layout of `LogisticRegressionCV`, in their older and newer forms."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastreg._estimators.logistic_parameters import (
    RATIOS,
    UNUSED_RATIO,
    Cs_of,
    alphas_of,
    warn_of_liblinear,
    warn_of_penalty,
)
from fastreg._estimators.parameter_rules import ARRAY, L1_RATIO, POSITIVE, is_unset, real
from fastreg._estimators.sklearn_version import HAS_LEGACY_LAYOUT, warn_of_deprecation
from fastreg._path.grid import USUAL_EPS, AutomaticGrid, GivenGrid, Grid
from fastreg._types import Floats, Indices
from fastreg._warnings import warn

# This grid has 20 alphas to a decade.
OPEN_GRID = AutomaticGrid(USUAL_EPS, n_spanning=61, is_open=True)
USUAL_GRID_SIZE = 10
# This equals scikit-learn's default. Its type tells it from a (0.0,) that the user gave, also after
# cloning and pickling: before 1.10, only given ratios add an axis to the fitted attributes.
DEFAULT_RATIOS = (np.float64(0.0),)
CHANGING_RATIOS = (
    "The default value for l1_ratios will change to (0.0,) in scikit-learn 1.10, which adds an "
    "axis to some attributes. Set l1_ratios=(0,) to silence this."
)
CHANGING_SCORING = (
    "The default value of the parameter 'scoring' will change from accuracy to 'neg_log_loss' in "
    "scikit-learn 1.11. Set either to silence this."
)
CHANGING_LAYOUT = (
    "The fitted attributes of LogisticRegressionCV will be simplified in scikit-learn 1.10. The "
    "default value of use_legacy_attributes will change from True to False. Set either to silence "
    "this."
)


class LogisticGrid(NamedTuple):
    grid: Grid
    # The place of each of the user's penalties among the falling alphas.
    places: Indices
    # The user's penalties in both forms, of which the given one is exact. An open grid has none.
    alphas: Floats | None = None
    Cs: Floats | None = None
    # The option that gives an open grid, if the user gave only a count.
    open_grid_option: str | None = None

    @classmethod
    def of(cls, search: Any) -> "LogisticGrid":
        is_alphas = is_unset(search.Cs)
        name = "alphas" if is_alphas else "Cs"
        given = getattr(search, name)
        if isinstance(given, str):
            return cls(OPEN_GRID, np.arange(OPEN_GRID.size))
        open_grid_option = None
        if isinstance(given, Integral):
            open_grid_option = f'{name}="auto"'
            exponents = (4, -4) if is_alphas else (-4, 4)
            given = np.logspace(*exponents, int(given))
        rule = real() if is_alphas else POSITIVE
        for value in np.ravel(np.array(given, object)).tolist() or [[]]:
            rule.require(type(search).__name__, name, value)
        values = np.array(given, float).ravel()
        alphas = values if is_alphas else alphas_of(values)
        Cs = Cs_of(values) if is_alphas else values
        falling = np.argsort(-alphas, kind="stable")
        return cls(GivenGrid(alphas[falling]), falling.argsort(), alphas, Cs, open_grid_option)

    def as_solved(self, solved: Floats) -> tuple[Floats, Floats, Indices]:
        """Return the alphas, the Cs and the places, for a search that solved these alphas."""
        is_solved = self.places < len(solved)
        if self.alphas is None or self.Cs is None:
            return solved, Cs_of(solved), self.places[is_solved]
        return self.alphas[is_solved], self.Cs[is_solved], self.places[is_solved]


def read_l1_ratios(search: Any) -> Floats:
    if search.penalty in RATIOS:
        return np.array([RATIOS[search.penalty]])
    if is_unset(search.penalty) and not has_given_ratios(search):
        return np.zeros(1)
    if search.penalty == "elasticnet" and has_default_ratios(search):
        raise ValueError("l1_ratios must be specified when penalty is elasticnet.")
    given = np.ravel(np.array(search.l1_ratios, object)).tolist()
    if not (given and all(map(L1_RATIO.accepts, given))):
        raise ValueError(
            "l1_ratios must be an array-like of numbers between 0 and 1; got "
            f"(l1_ratios={search.l1_ratios!r})"
        )
    return np.array(given, float)


def has_alphas(search: Any) -> bool:
    """Whether `alphas` is other than its default."""
    return not (isinstance(search.alphas, Integral) and search.alphas == USUAL_GRID_SIZE)


def has_default_ratios(search: Any) -> bool:
    ratios = search.l1_ratios
    if not isinstance(ratios, tuple) or len(ratios) != 1:
        return False
    return isinstance(ratios[0], np.float64) and ratios == DEFAULT_RATIOS


def has_given_ratios(search: Any) -> bool:
    """Whether the ratios come from `l1_ratios`, and so have an axis in the older layout."""
    if has_default_ratios(search):
        return is_unset(search.penalty) and not HAS_LEGACY_LAYOUT
    return bool(ARRAY.accepts(search.l1_ratios))


def has_legacy_layout(search: Any) -> bool:
    if is_unset(search.use_legacy_attributes):
        return HAS_LEGACY_LAYOUT
    return bool(search.use_legacy_attributes)  # "warn", the default of release 0.2.0, is true.


def warn_of_search_parameters(search: Any) -> None:
    warn_of_liblinear(search)
    if not is_unset(search.Cs):
        if has_alphas(search):
            raise ValueError(
                "You must set either 'alphas' or the deprecated 'Cs', but not both. To use "
                "alphas, set Cs='deprecated'."
            )
        warn_of_deprecation("'Cs'", "Give alphas the same count or 'auto', or else 1 / Cs.")
    has_older_default = isinstance(search.l1_ratios, str)
    if has_older_default or (has_default_ratios(search) and HAS_LEGACY_LAYOUT):
        warn(CHANGING_RATIOS, FutureWarning)
    if search.scoring == "warn":
        warn(CHANGING_SCORING, FutureWarning)
    if not isinstance(search.use_legacy_attributes, str):
        advice = "Its default is now the newer layout."
        warn_of_deprecation("The parameter 'use_legacy_attributes'", advice)
    elif has_legacy_layout(search):
        warn(CHANGING_LAYOUT, FutureWarning)
    if not is_unset(search.penalty):
        warn_of_penalty("l1_ratios", "alphas")
    elif search.l1_ratios is None:
        warn(
            "'l1_ratios=None' was deprecated in version 1.8 of scikit-learn. Use (0,).",
            FutureWarning,
        )
    if search.penalty in RATIOS and has_given_ratios(search):
        warn(UNUSED_RATIO.format("l1_ratios", search.penalty))
