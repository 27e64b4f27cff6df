"""The fitted attributes of `LogisticRegressionCV`, in both of scikit-learn's layouts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._design.schema import Schema
from fastreg._path.solutions import Solutions
from fastreg._types import Floats


def fold_coefs(fits: NDArray[Any], schema: Schema, has_intercept: bool) -> Floats:
    """Lay out the fits with two more axes: classes, and features with any intercept last."""
    width = schema.n_features + 1 if has_intercept else schema.n_features
    out = np.zeros((*fits.shape, schema.n_targets, width))
    for at in np.ndindex(fits.shape):
        fit = fits.item(at)
        if fit is None:
            out[at] = np.nan
            continue
        coef, intercept = fit.fit.rounded(out.dtype)
        out[at][:, fit.features] = coef[0]
        out[at][:, schema.n_features :] = intercept.T
    return out


def fold_steps(fits: NDArray[Any]) -> NDArray[np.int32]:
    steps = [0 if fit is None else fit.n_iter[0] for fit in fits.flat]
    return np.array(steps, np.int32).reshape(fits.shape)


def mean_of(fits: list[Solutions], schema: Schema) -> tuple[Floats, Floats]:
    """Return the mean of the coefficients of these fits, and that of their intercepts."""
    coef = np.zeros((schema.n_targets, schema.n_features))
    intercept = np.zeros(schema.n_targets)
    for fit in fits:
        coefs, intercepts = fit.fit.rounded(coef.dtype)
        coef[:, fit.features] += coefs[0] / len(fits)
        intercept += intercepts[0] / len(fits)
    dtype = np.result_type(*(each for fit in fits for each in fit.fit.rounded(schema.dtype)))
    return coef.astype(dtype), intercept.astype(dtype)


def legacy_layout(new: dict[str, Any], labels: np.ndarray, has_ratios: bool) -> dict[str, Any]:
    """Convert from the newer layout, whose first axes are the folds, the ratios and the Cs."""
    labels = labels[1:] if len(labels) == 2 else labels

    def swapped(values: Floats) -> Floats:
        return values.swapaxes(1, 2) if has_ratios else values[:, 0]

    old: dict[str, object] = {
        "C_": np.full(len(labels), new["C_"]),
        "alpha_": np.full(len(labels), new["alpha_"]),
        "l1_ratio_": np.full(len(labels), new["l1_ratio_"] if has_ratios else None),
        "scores_": {label: swapped(new["scores_"]).copy() for label in labels},
        "n_iter_": swapped(new["n_iter_"])[None],
    }
    if "coefs_paths_" in new:
        by_class = np.moveaxis(swapped(new["coefs_paths_"]), -2, 0)
        old["coefs_paths_"] = dict(zip(labels, by_class, strict=True))
    return new | old


def legacy_layout_by_class(
    searches: list[dict[str, Any]], labels: np.ndarray, has_ratios: bool
) -> dict[str, object]:
    """Return the older layout for one binary search per class. The newer has no room for them."""
    each = [legacy_layout(search, labels[[k]], has_ratios) for k, search in enumerate(searches)]
    joined = {name: each[0][name] for name in ("Cs_", "alphas_", "l1_ratios_")}
    for name in ("C_", "alpha_", "l1_ratio_", "n_iter_"):
        joined[name] = np.concatenate([one[name] for one in each])
    for name in ("C_min_", "C_1se_", "alpha_min_", "alpha_1se_"):
        joined[name] = np.array([one[name] for one in each])
    for name in each[0].keys() & {"scores_", "coefs_paths_"}:
        joined[name] = {label: one[name][label] for label, one in zip(labels, each, strict=True)}
    return joined
