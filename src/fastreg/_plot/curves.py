"""Reads what there is to draw from a fitted model."""

from copy import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fastreg._estimators.grid_model import GridModel
from fastreg._estimators.grid_search import GridSearch
from fastreg._estimators.group_model import GroupModel
from fastreg._estimators.logistic_cv import LogisticRegressionCV
from fastreg._estimators.path_layout import used_rows
from fastreg._estimators.polynomial_features import PolynomialFeatures
from fastreg._estimators.ridge_cv import RidgeCV
from fastreg._types import Floats, Indices, Names

ERROR_TITLE = "Held-out mean squared error"
DEVIANCE_TITLE = "Held-out mean deviance"
PER_TARGET = (
    *("alpha_", "alpha_min_", "alpha_1se_", "l1_ratio_", "coef_", "coef_path_", "dual_gap_path_"),
    *("alphas_", "mse_path_", "score_path_", "n_nonzero_path_", "_coverage"),
)


class Counts(NamedTuple):
    values: Floats | Indices  # for each alpha
    title: str


class Curves(NamedTuple):
    """What chose alpha, with the axes of length one that attributes leave out."""

    grids: Floats  # (n_ratios, n_alphas), falling. NaN where nothing was solved
    values: Floats  # (n_ratios, n_alphas, n_folds)
    title: str
    counts: Counts | None
    ratios: Floats = np.ones(1)
    chosen: int = 0


class Paths(NamedTuple):
    """Of the features that ever enter."""

    alphas: Floats
    features: Indices
    values: Floats  # (len(features), n_alphas)
    kind: str = "Features"  # or "Groups", whose numbers then stand in `features`

    def counts(self) -> Counts:
        return Counts(np.count_nonzero(self.values, axis=0), f"{self.kind} in the model")


def last_step(model: BaseEstimator, target: int | None) -> GridModel | RidgeCV:
    """The model itself, or the end of a pipeline; for one target, if each has its own alpha."""
    while isinstance(model, Pipeline):
        model = model[-1]
    if not isinstance(model, GridModel | RidgeCV):
        raise TypeError(
            "Expected fastreg's LassoCV, one of its other CV or path classes, or a pipeline that "
            f"ends in one. Got {type(model).__module__}.{type(model).__name__}."
        )
    check_is_fitted(model)
    model = model._over_alpha() if isinstance(model, LogisticRegressionCV) else model
    if not np.ndim(model.alpha_):
        if target is not None:
            raise ValueError("target= is for a model that was fitted with alpha_per_target=True.")
        return model
    if target not in range(count := np.size(model.alpha_)):
        raise ValueError(
            f"Each of the {count} targets has its own alpha. Choose one with target=, from 0 to "
            f"{count - 1}."
        )
    single, shared = copy(model), {"alphas_", "_coverage"} if isinstance(model, RidgeCV) else set()
    for name in vars(model).keys() & set(PER_TARGET) - shared:
        setattr(single, name, getattr(model, name)[target])
    return single


def marks_of(model: GridModel | RidgeCV) -> dict[str, float]:
    """The chosen alphas, by the name of their rule."""
    if isinstance(model, GridSearch):
        return {rule: getattr(model, f"alpha_{rule}_") for rule in ("min", "1se")}
    return {getattr(model, "criterion", "best"): float(model.alpha_)}


def coverage_of(model: GridModel | RidgeCV) -> float:
    """How many times over the test sets filled the rows. Older pickles do not say."""
    return float(getattr(model, "_coverage", 1.0))


def read_curves(model: GridModel | RidgeCV) -> Curves:
    if isinstance(model, RidgeCV):
        return _of_ridge(model)
    if isinstance(model, GridSearch):
        return _of_search(model)
    values, title = vars(model)["criterion_"][None, :, None], vars(model)["criterion"].upper()
    return Curves(model.alphas_[None], values, title, read_paths(model).counts())


def _of_search(model: GridSearch) -> Curves:
    fitted, ratios = vars(model), model._l1_ratios()
    chosen = model._place_of_ratio(fitted.get("l1_ratio_", 1.0), len(ratios))
    name, title = (
        ("mse_path_", ERROR_TITLE) if "mse_path_" in fitted else ("deviance_path_", DEVIANCE_TITLE)
    )
    values = errors = fitted[name]
    n_alphas = model.alphas_.shape[-1]
    shape = len(ratios), n_alphas, errors.size // (len(ratios) * n_alphas)
    if errors.squeeze().shape != tuple(length for length in shape if length != 1):
        raise ValueError("l1_ratio has changed since this model was fitted. Fit it again.")
    grids = np.where(np.isnan(errors.reshape(shape)[:, :, 0]), np.nan, model.alphas_)
    if "coef_path_" in fitted:
        counts = read_paths(model).counts()
    else:
        medians = np.median(fitted["n_nonzero_path_"].reshape(shape)[chosen], axis=1)
        counts = Counts(medians, "Features in the model (median of folds)")
    if "score_path_" in fitted:
        values, title = fitted["score_path_"], _score_title(model.scoring)
    return Curves(grids, values.reshape(shape), title, counts, ratios, chosen)


def _of_ridge(model: RidgeCV) -> Curves:
    if "score_path_" not in (fitted := vars(model)):
        raise ValueError("This RidgeCV is from fastreg 0.1.0, which kept no scores. Refit it.")
    alphas, name = fitted["alphas_"], fitted["_scored_by"]
    scores, order = fitted["score_path_"].reshape(len(alphas), -1), np.argsort(-alphas)
    order = order[np.isfinite(scores[order]).all(axis=1)]
    if model.scoring is None and name != "r2":
        return Curves(alphas[None, order], -scores[None, order], ERROR_TITLE, None)
    return Curves(alphas[None, order], scores[None, order], _score_title(name), None)


def _score_title(scoring: object) -> str:
    return f"Held-out {scoring}" if isinstance(scoring, str) else "Held-out score"


def read_paths(model: GridModel, standardized: bool = False) -> Paths:
    """For several tasks or classes, or for groups, the norms over them."""
    model._require_path()
    grid = model._chosen_grids()[0]
    features, path = used_rows(model.coef_path_)
    values = path = path[..., : np.count_nonzero(~np.isnan(grid))]
    if standardized:
        values = values * model._deviations_of(features)[:, None]
    if path.ndim == 3:
        values = values[0] if len(values) == 1 else np.hypot.reduce(np.abs(values), axis=0)
    if isinstance(model, GroupModel):
        return Paths(grid[: path.shape[-1]], *model._by_group(features, values), "Groups")
    return Paths(grid[: path.shape[-1]], features, values)


def names_of(
    features: Indices, given: ArrayLike | None, outer: BaseEstimator, model: GridModel
) -> list[str]:
    """Those given, or those that the earlier steps of a pipeline make, or the model's own."""
    if isinstance(model, GroupModel):
        if given is not None:
            raise ValueError("The lines are groups. Name them with a dict in `groups`.")
        return [str(model._group_names[group]) for group in features]
    if given is None and not hasattr(model, "feature_names_in_"):
        if not hasattr(model, "_used_names"):
            given = _pipeline_names(outer, None)
        elif (
            isinstance(outer, Pipeline)
            and len(outer) > 2
            and isinstance(outer[-2], PolynomialFeatures)
        ):
            columns = _pipeline_names(outer[:-1], None)
            return outer[-2]._terms().names(features, columns)
    if given is None:
        return model._names_of(features)
    if len(names := np.asarray(given, dtype=object)) != model.n_features_in_:
        raise ValueError(
            f"feature_names has {len(names)} entries, but the model has {model.n_features_in_} "
            "features."
        )
    return list(map(str, names[features]))


def _pipeline_names(model: BaseEstimator, names: Names | None) -> Names | None:
    if not isinstance(model, Pipeline):
        return names
    if len(model) > 1:
        try:
            names = model[:-1].get_feature_names_out(names)
        except AttributeError:  # a step that does not name its output
            return None
    return _pipeline_names(model[-1], names)
