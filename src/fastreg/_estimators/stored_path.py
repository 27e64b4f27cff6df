"""The stored result and path of a model that solves a grid, and plain models made from them."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastreg._design.schema import Schema
from fastreg._estimators.base import LinearModel
from fastreg._estimators.path_layout import laid_out, used_rows
from fastreg._path.solutions import Solutions, scatter
from fastreg._selection.result import CVResult, padded
from fastreg._types import Floats, Indices

# Two alphas match if they differ by this share, so that they still do as NumPy prints them.
SAME_ALPHA = 1e-6
# A plain model takes these attributes, which describe the data, from the model of its path.
DATA_ATTRIBUTES = (
    *("n_features_in_", "feature_names_in_", "classes_", "_deviations", "_used_names"),
    *("_encoding", "_column_blocks", "_group_of", "_group_names", "_has_offset"),
)


def stored_result(model: Any) -> CVResult:
    """Return what the model's search found."""
    check_is_fitted(model)
    if not hasattr(model, "_cv_result"):
        raise ValueError(
            f"This {type(model).__name__} has no curve of its search: an earlier release of "
            "fastreg fitted it, or solver='liblinear' did, one class against the rest. Refit it."
        )
    return CVResult(**model._cv_result)


def path_attributes(
    schema: Schema, path: Solutions, length: int, outputs: int | slice
) -> dict[str, Any]:
    """Return the attributes of a stored path. From its end up to `length`, they hold NaN."""
    coefs, intercepts = path.fit.rounded(schema.dtype)
    return {
        "coef_path_": laid_out(padded(coefs[:, outputs], length), path.features, schema),
        "intercept_path_": padded(intercepts[:, outputs], length).T,
        "dual_gap_path_": padded(path.gaps, length),
    }


def deviations_of(parts: Sequence[Solutions]) -> tuple[Indices, Floats]:
    """Return the features that any of these solutions use, and their standard deviations."""
    return merged_deviations([(part.features, part.deviations) for part in parts])


def merged_deviations(parts: Sequence[tuple[Indices, Floats]]) -> tuple[Indices, Floats]:
    """Join several lists of features and their standard deviations, with each feature once."""
    features, deviations = map(np.concatenate, zip(*parts, strict=True))
    distinct, first = np.unique(features, return_index=True)
    return distinct, deviations[first]


def require_path(model: Any) -> None:
    check_is_fitted(model)
    if not hasattr(model, "coef_path_"):
        raise ValueError(
            f"This {type(model).__name__} has not kept its coefficient path. "
            "Fit it with store_path=True."
        )


def at(self: Any, alpha: float | Literal["min", "1se"]) -> LinearModel:
    """Return the fit at one alpha of the stored path, as a plain estimator. Nothing is solved.

    Parameters
    ----------
    alpha : float, "min" or "1se"
        A value of `alphas_`, or the alpha that a rule chose.

    Returns
    -------
    estimator
        `Lasso` for `LassoCV`, and so on. It is fitted, and comes with this model's options.
    """
    require_path(self)
    results = stored_result(self).by_target()
    places = np.array([_place_in(result, alpha) for result in results])
    alphas = np.array([result.grid[place] for result, place in zip(results, places, strict=True)])
    l1_ratios = np.array([result.l1_ratio for result in results])
    return with_stored_fit(
        self, self._plain(_one_if_equal(alphas), _one_if_equal(l1_ratios)), places
    )


def plain_model(self: Any, alpha: float | Floats, l1_ratio: float | Floats) -> LinearModel:
    """Return the unfitted estimator that has this penalty, and this model's other options."""
    model: LinearModel = self._plain_type()
    shared = model.get_params().keys() & self.get_params(deep=False).keys() - {"precompute"}
    values = {name: getattr(self, name) for name in shared} | {"alpha": alpha}
    if "l1_ratio" in values:
        values["l1_ratio"] = l1_ratio
    return model.set_params(**values)


def with_stored_fit(search: Any, model: Any, places: Indices) -> Any:
    """Give the model the fit at this place of the stored path, or at one place for each target."""
    is_per_target = stored_result(search).is_per_target

    def pick(path: Floats) -> Any:
        if is_per_target:
            return path[np.arange(len(path)), ..., places]
        return path[..., places[0]].copy()[()]

    features, coefs = used_rows(search.coef_path_)
    model.coef_ = scatter(pick(coefs), features, search.coef_.shape[-1])
    model.intercept_ = pick(search.intercept_path_)
    if not (model.intercept_.any() or is_per_target or np.ndim(search.intercept_)):
        model.intercept_ = 0.0
    model.n_iter_ = 0
    if hasattr(search, "dual_gap_path_"):  # Release 0.1.0 did not keep the gaps.
        model.dual_gap_ = pick(search.dual_gap_path_)
    for name in DATA_ATTRIBUTES:
        if hasattr(search, name):
            setattr(model, name, getattr(search, name))
    return model


def place_of(value: float, grid: Floats, name: str = "alpha") -> int:
    """Return the place of this value in a grid of alphas, or of another strength by this name."""
    if (grid == value).any():
        return int((grid == value).argmax())
    nearest = int(np.nanargmin(np.abs(grid - value)))
    if not abs(grid[nearest] - value) <= SAME_ALPHA * value < np.inf:
        raise ValueError(
            f"{name}={float(value)!r} is not on the stored path. The nearest is "
            f"{float(grid[nearest])!r}. For any other {name}, fit a plain estimator."
        )
    return nearest


def _place_in(result: CVResult, alpha: object) -> int:
    if isinstance(alpha, Real) and np.isfinite(float(alpha)):
        return place_of(float(alpha), result.grid)
    alpha = alpha if isinstance(alpha, str) else repr(alpha)
    if alpha == "min":
        return int(result.best_index)
    has_folds = result.one_se_index is not None
    if alpha == "1se" and has_folds:
        return int(result.one_se_index)
    rules = '"min" or "1se"' if has_folds else 'or "min" ("1se" needs folds)'
    raise ValueError(f"alpha must be a value of alphas_, {rules}. Got {alpha} instead.")


def _one_if_equal(values: Floats) -> float | Floats:
    return values if np.ptp(values) else float(values[0])
