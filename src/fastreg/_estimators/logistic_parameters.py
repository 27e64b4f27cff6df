"""Reads the parameters of the logistic classes that scikit-learn has retired, or is retiring."""

from typing import Any

import numpy as np

from fastreg._estimators.parameter_rules import is_unset
from fastreg._estimators.sklearn_version import warn_of_deprecation
from fastreg._types import Floats
from fastreg._warnings import warn

# The L1 ratios that the older `penalty` stands for.
RATIOS = {"l1": 1.0, "l2": 0.0}
LEAST_C = 1e-300  # A smaller C is raised to this, so that its alpha is finite.
UNUSED_RATIO = "{} parameter is only used when penalty is 'elasticnet'. Got (penalty={})"


def alphas_of(Cs: Floats | float) -> Floats:
    return 1 / np.maximum(Cs, LEAST_C, dtype=float)


def Cs_of(alphas: Floats | float) -> Floats:
    """Return one over each alpha. An alpha of 0 is an infinite C."""
    with np.errstate(divide="ignore", over="ignore"):
        return np.reciprocal(alphas, dtype=float)


def warn_of_liblinear(model: Any) -> None:
    if model.solver == "liblinear":
        advice = "fastreg keeps its objective. solver='auto' leaves the intercept unpenalised."
        warn_of_deprecation("The solver 'liblinear'", advice)
    for name in ("dual", "intercept_scaling"):
        if not is_unset(getattr(model, name)):
            warn_of_deprecation(f"The parameter {name!r}", "It serves only 'liblinear'.")


def warn_of_penalty(ratio_name: str, alpha_name: str) -> None:
    warn(
        "'penalty' was deprecated in version 1.8 of scikit-learn and removed in 1.10. Set "
        f"{ratio_name} in its place: 0 for 'l2', 1 for 'l1', or between for 'elasticnet'. For no "
        f"penalty, set {alpha_name} to 0.",
        FutureWarning,
    )


def warn_of_retired_parameters(model: Any) -> None:
    """Give a single fit scikit-learn's warnings, and its error for a mixture of old and new."""
    warn_of_liblinear(model)
    if not is_unset(model.C):
        if model.alpha != 1:
            raise ValueError(
                "You must set either 'alpha' or the deprecated 'C', but not both. To use "
                "alpha, set C='deprecated'."
            )
        warn_of_deprecation("'C'", "alpha=1/C gives the same model.")
    if model.n_jobs is not None:
        warn(
            "'n_jobs' has no effect since 1.8, and scikit-learn 1.10 has removed it. A fit "
            "uses as many threads as BLAS may.",
            FutureWarning,
        )
    if not is_unset(model.penalty):
        _warn_of_older_penalty(model)
    elif model.l1_ratio is None:
        warn("'l1_ratio=None' was deprecated in version 1.8 of scikit-learn. Use 0.", FutureWarning)


def _warn_of_older_penalty(model: Any) -> None:
    penalty = model.penalty
    ratio = model.l1_ratio
    warn_of_penalty("l1_ratio", "alpha")
    if penalty == "elasticnet":
        if ratio is None:
            raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
        return
    if ratio is not None and 0 < ratio < 1:
        warn(UNUSED_RATIO.format("l1_ratio", penalty))
    if penalty is None:
        if model.alpha != 1 or model.C not in (1, "deprecated"):
            warn("Setting penalty=None will ignore the C and l1_ratio parameters, and alpha.")
    elif ratio != RATIOS[penalty]:
        warn(f"Inconsistent values: penalty={penalty} with l1_ratio={ratio}. penalty prevails.")
