"""Everything that depends on which release of scikit-learn is installed.

Our classes have the signatures of 1.10 on every release, with the parameters that it removed.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, cast

import sklearn
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import process_routing

from fastreg._types import Data, Metadata
from fastreg._warnings import warn

VERSION = tuple(int(part) for part in sklearn.__version__.split(".")[:2])

# The logistic classes read `penalty`, and not the L1 ratio alone.
NEEDS_PENALTY = VERSION < (1, 8)
LIBLINEAR_FITS_ONE_VS_REST = VERSION < (1, 8)  # Later releases refuse three classes.
HAS_CALLBACKS = VERSION >= (1, 9)
ROUTES_TO_CALLBACKS = VERSION >= (1, 10)
# `alpha` came in place of C, with the solvers "auto" and "newton-cd".
HAS_ALPHA = VERSION >= (1, 10)
SCORES_CLASS_CODES = VERSION >= (1, 10)  # The logistic search shows scorers classes 0, 1, ...
# This is the default layout of the attributes of `LogisticRegressionCV`.
HAS_LEGACY_LAYOUT = VERSION < (1, 10)


def warn_of_deprecation(subject: str, advice: str) -> None:
    """Give the warning that scikit-learn gives from 1.10 on, if such a release is installed."""
    if VERSION >= (1, 10):
        warn(f"{subject} was deprecated in version 1.10 of scikit-learn. {advice}", FutureWarning)


class StoredAttribute:
    """A fitted attribute, which a read-only property of scikit-learn would otherwise hide."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: object, owner: type) -> Any:
        """Python asks only if the instance holds no value under this name."""
        if model is None:
            return self
        raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")


def reveal_stored_attributes(model: BaseEstimator) -> None:
    """Make `C_` and `Cs_` readable on scikit-learn's own class, where 1.10 made them properties."""
    if HAS_ALPHA:
        for name in vars(model).keys() & {"C_", "Cs_"}:
            vars(model)[f"_{name}"] = vars(model)[name]


def register_callbacks(model: BaseEstimator, callbacks: tuple[object, ...]) -> None:
    if not HAS_CALLBACKS:
        warn("Callbacks need scikit-learn 1.9 or later. These will never be called.")
        return
    from sklearn.callback import CallbackSupportMixin

    CallbackSupportMixin.set_callbacks(model, *callbacks)
    if callbacks:
        warn(
            f"fastreg's {type(model).__name__} calls callbacks when a fit begins and ends, but not "
            "at each iteration. For progress, use verbose=True."
        )


def metadata_for_callbacks(model: BaseEstimator, metadata: Metadata) -> tuple[Metadata, Metadata]:
    """Return the arguments of `fit` that the callbacks get when it begins, and when it ends."""
    if ROUTES_TO_CALLBACKS and get_config()["enable_metadata_routing"]:
        routed = process_routing(model, "fit", **metadata).callback
        return routed.on_fit_task_begin, routed.on_fit_task_end
    unexpected = metadata.keys() - {"sample_weight"}
    if unexpected:
        raise TypeError(f"{type(model).__name__}.fit got unexpected arguments: {unexpected}.")
    return metadata, metadata


def fit_between_callbacks(
    model: BaseEstimator,
    fit: Callable[[], object],
    X: Data,
    y: Data,
    metadata: tuple[Metadata, Metadata] = ({}, {}),
) -> None:
    """Run `fit` as one task of the model's callbacks, among them those of a pipeline around it."""
    if not HAS_CALLBACKS:
        fit()
        return
    _task_runner()(model, fit, X, y, metadata)


@cache
def _task_runner() -> Callable[..., None]:
    from sklearn.callback import with_callbacks

    @with_callbacks
    def run_as_task(
        model: BaseEstimator,
        fit: Callable[[], object],
        X: Data,
        y: Data,
        metadata: tuple[Metadata, Metadata],
    ) -> None:
        # scikit-learn documents this method for authors of estimators.
        context = model._init_callback_context()
        context.call_on_fit_task_begin(estimator=model, X=X, y=y, metadata=metadata[0])
        fit()
        context.call_on_fit_task_end(
            estimator=model, X=X, y=y, metadata=metadata[1], reconstruction_attributes={}
        )

    return cast(Callable[..., None], run_as_task)
