"""The docstring sections that the lasso and elastic-net family shares, each written once."""

import inspect
import textwrap
from collections.abc import Callable
from typing import TypeVar

Documented = TypeVar("Documented", bound=Callable[..., object])

# name: (type, description)
PARAMETERS = {
    "X": ("{array-like, sparse matrix} of shape (n_samples, n_features)", "The features."),
    "y": ("array-like of shape (n_samples,) or (n_samples, n_targets)", "The target."),
    "alpha": ("float", "The strength of the penalty."),
    "l1_ratio": (
        "float",
        "The share of the penalty that is L1. The CV classes also take a list, and choose from it.",
    ),
    "eps": (
        "float",
        "The last alpha of an automatic grid over its first. The CV classes also take 'auto', "
        "which goes on until the held-out error has clearly risen, or nothing is left to gain.",
    ),
    "alphas": ("int or array-like", "The size of an automatic grid (100), or the alphas to use."),
    "n_alphas": ("int", "Deprecated in scikit-learn. Pass the number as `alphas`."),
    "fit_intercept": ("bool", "Whether to fit an unpenalised intercept."),
    "precompute": (
        "bool, 'auto' or array-like of shape (n_features, n_features)",
        "X.T @ X of the centred, weighted X, if you have it. Otherwise it is computed where it "
        "pays, whatever this says. The CV classes always compute their own.",
    ),
    "Xy": ("array-like", "Not used: it comes free with the first pass over X."),
    "max_iter": ("int", "The most sweeps for one alpha."),
    "copy_X": ("bool", "Not used: X is never changed."),
    "tol": (
        "float",
        "A fit ends once its duality gap is under `tol` times the mean square of the centred y, "
        "and no coefficient would move by more than `tol` times the largest, with columns scaled "
        "to norm one. Where that is cheap, the fit is then made exact.",
    ),
    "warm_start": ("bool", "Whether to start from the present `coef_`."),
    "coef_init": ("array-like", "The coefficients to start from."),
    "positive": ("bool", "Whether to keep the coefficients at zero or above."),
    "random_state": ("int, RandomState or None", "The seed for `selection='random'`."),
    "selection": ("{'cyclic', 'random'}", "The order in which sweeps visit the features."),
    "cv": ("int, splitter or iterable of (train, test)", "None means 5 unshuffled folds."),
    "verbose": ("bool or int", "Whether to show a progress bar."),
    "n_jobs": ("int", "The number of threads. None means as many as BLAS may use."),
    "return_n_iter": ("bool", "Whether to return the numbers of sweeps too."),
    "check_input": ("bool", "If False, a wrong Gram matrix is ignored and is not an error."),
    "penalty_factor": (
        "array-like of shape (n_features,) or dict by column name",
        "Multiplies each feature's L1 and L2 terms. 0 leaves it unpenalised, and infinity "
        "excludes it. Columns that a dict leaves out get 1.",
    ),
    "standardize": (
        "bool",
        "Whether to penalise as if each column had variance one. Coefficients are still "
        "reported in the original units. The group lasso's 'auto' does so for a frame with "
        "categories.",
    ),
    "bounds": (
        "(lower, upper)",
        "Limits on the coefficients, in the original units. Each is None, a number, an array or "
        "a dict by column name.",
    ),
    "alpha_rule": (
        "{'min', '1se'}",
        "Whether to refit at the alpha of least held-out error, or at the largest alpha within "
        "one standard error of that.",
    ),
    "store_path": ("bool", "Whether to keep `coef_path_` and `intercept_path_`."),
    "scoring": (
        "str or callable",
        "A scikit-learn regression scorer, by which to choose. None means the squared error.",
    ),
    "max_features": (
        "int",
        "The grid ends before the fit to all rows has more than this many penalised features.",
    ),
    "relax": (
        "bool or array-like",
        "Gammas to choose from; True means 0, 0.25, 0.5, 0.75 and 1. Coefficients are gamma "
        "times the penalised fit, plus 1 - gamma times least squares on its support.",
    ),
    "alpha_per_target": (
        "bool",
        "Whether each column of a two-dimensional y gets its own search. Every fitted attribute "
        "then has the targets on a new first axis.",
    ),
    "groups": (
        "array-like, list of lists, dict or int",
        "A label for each column; lists of columns, by position or name; a dict from a group's "
        "name to its columns; or the size of consecutive blocks. Columns left out stand alone.",
    ),
    "group_weights": (
        "dict by group, or array-like",
        "In place of the root of each group's size. An array follows the sorted labels. 0 lifts a "
        "group's penalty, and infinity excludes it.",
    ),
    "criterion": ("{'bic', 'aic'}", "What chooses `alpha_`."),
    "noise_variance": (
        "float",
        "For the criterion. By default it is estimated from least squares, or on wide data from "
        "a lasso path.",
    ),
    "frequency_weights": (
        "bool",
        "Whether each sample weight is a number of repeats of its row, so that the criterion's n "
        "is their sum. Otherwise only their proportions matter, and n is sum(w)^2 / sum(w^2).",
    ),
    "params": (
        "keyword arguments",
        "`tol`, `max_iter`, `selection`, `random_state` and `sample_weight`.",
    ),
}

FIT_ATTRIBUTES = """\
Attributes
----------
coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
intercept_ : float or ndarray of shape (n_targets,)
dual_gap_ : float, or ndarray of shape (n_targets,) for targets fitted on their own
    A bound on how far the objective is above its minimum.
n_iter_ : int, or list of int for targets fitted on their own
    The number of sweeps.
nonzero_coef_ : dict
    The non-zero coefficients, by feature name.
standardized_coef_ : ndarray shaped as `coef_`
    Times the standard deviation of each column.
n_features_in_ : int
feature_names_in_ : ndarray of shape (n_features,)
    Set if X has string column names."""

SEARCH_ATTRIBUTES = f"""\
{FIT_ATTRIBUTES}
alpha_ : float
    The alpha of the refit: `alpha_min_` or `alpha_1se_`, as `alpha_rule` says.
alpha_min_, alpha_1se_ : float
l1_ratio_ : float
    On the elastic-net classes.
alphas_ : ndarray of shape (n_alphas,), or (n_l1_ratios, n_alphas) for automatic grids
mse_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_folds), less axes of length one
    The held-out errors.
score_path_ : ndarray shaped as `mse_path_`
    With `scoring`.
gamma_ : float
    With `relax`. The paths are those of this gamma.
n_nonzero_path_ : ndarray shaped as `mse_path_`
    The number of features in each of those fits.
coef_path_ : ndarray of shape ([n_targets,] n_features, n_alphas)
    With `store_path`: the fits to all the data, for the chosen `l1_ratio`.
intercept_path_ : ndarray of shape ([n_targets,] n_alphas)
    With `store_path`.
dual_gap_path_ : ndarray of shape (n_alphas,)
    With `store_path`."""

PATH_ATTRIBUTES = f"""\
{FIT_ATTRIBUTES}
alpha_ : float
    The alpha with the least criterion, which gives `coef_`.
alphas_ : ndarray of shape (n_alphas,)
coef_path_ : ndarray of shape (n_features, n_alphas)
intercept_path_, dual_gap_path_, criterion_ : ndarray of shape (n_alphas,)
degrees_of_freedom_ : ndarray of shape (n_alphas,)
    Not counting the intercept.
noise_variance_ : float"""

GROUP_ATTRIBUTES = """\
selected_groups_ : list
    The names or labels of the groups with a non-zero coefficient.
encoder_ : ColumnTransformer or None
    For a frame with categories, built each time that it is read. The coefficients are those of
    its output."""

PATH_RETURNS = """\
Returns
-------
alphas : ndarray of shape (n_alphas,)
    In decreasing order.
coefs : ndarray of shape (n_features, n_alphas) or (n_targets, n_features, n_alphas)
dual_gaps : ndarray of shape (n_alphas,)
n_iters : list of int
    Only with `return_n_iter`."""


def document(item: Documented) -> Documented:
    """Fill in the sections that the docstring names in braces."""
    return filled(
        item,
        PARAMETERS,
        fit_attributes=FIT_ATTRIBUTES,
        search_attributes=SEARCH_ATTRIBUTES,
        path_attributes=PATH_ATTRIBUTES,
        group_attributes=GROUP_ATTRIBUTES,
        path_returns=PATH_RETURNS,
    )


def filled(item: Documented, known: dict[str, tuple[str, str]], **sections: str) -> Documented:
    entries = ["Parameters", "----------"]
    for name, parameter in inspect.signature(item).parameters.items():
        kind, description = known[name]
        default = "" if parameter.default is parameter.empty else f", default={parameter.default!r}"
        entries += [
            f"{name} : {kind}{default}",
            textwrap.indent(textwrap.fill(description), "    "),
        ]
    text = inspect.cleandoc(item.__doc__ or "")
    item.__doc__ = text.format(parameters="\n".join(entries), **sections)
    return item
