"""Pictures of a search, a path or a summary. They need matplotlib: the optional extra `plot`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier

from fastreg._estimators.parameter_rules import integer
from fastreg._estimators.ridge_cv import RidgeSearchModel
from fastreg._plot.axis import AlphaAxis, font_pixels
from fastreg._plot.curves import Paths, Searched, names_of
from fastreg._plot.names import NAME_PITCH, name_ends
from fastreg._selection.rules import standard_error
from fastreg._summary.table import Summary
from fastreg._types import Floats, Indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot_cv", "plot_path", "plot_summary"]

# matplotlib's default cycle has this many colours.
MAX_NAMES = 10
ROW_INCHES = 0.22  # A new figure is this much taller for each interval.


def plot_cv(model: BaseEstimator, ax: Axes | None = None, *, target: int | None = None) -> Axes:
    """Plot the held-out error or score against alpha, with a band of one standard error.

    Vertical lines mark the chosen alphas. The top axis counts the features in the model: those of
    the fit to all the data if `store_path` was set, or else the folds' median. With a list of
    `l1_ratio`, all this is for the chosen one, and the others are thin lines.

    Parameters
    ----------
    model : estimator
        A fitted CV class, `RidgeCV` included, or a pipeline that ends in one. For a path class,
        the curve is its criterion.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.
    target : int, default=None
        Which to show, after `alpha_per_target=True`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastreg import LassoCV
    >>> from fastreg.plot import plot_cv
    >>> ax = plot_cv(LassoCV().fit(*load_diabetes(return_X_y=True)))
    """
    searched = Searched.of(model, target)
    result = searched.result
    curves = searched.curves()
    ax = _axes(ax)
    every_alpha = np.concatenate([curve.alphas for curve in curves])
    axis = AlphaAxis.spanning(every_alpha, searched.shows_C)
    grid, values = curves[result.ratio_index]
    alphas = axis.place(grid)
    mean = values.mean(axis=1)

    label = f"l1_ratio = {result.l1_ratio:g} (chosen)" if len(curves) > 1 else None
    ax.plot(alphas, mean, color="C0", marker="o", markersize=2.5, label=label, zorder=3)
    if values.shape[1] > 1:
        error = standard_error(values, result.coverage)
        low = mean - error
        high = mean + error
        style: dict[str, Any] = {"color": "C0", "alpha": 0.2, "label": "± 1 standard error"}
        if np.ptp(alphas) > 0:
            ax.fill_between(alphas, low, high, linewidth=0, **style)
        else:
            ax.vlines(alphas, low, high, linewidth=8, **style)
    others = [i for i in range(len(curves)) if i != result.ratio_index]
    for colour, i in enumerate(others, start=1):
        ax.plot(
            axis.place(curves[i].alphas),
            curves[i].values.mean(axis=1),
            color=f"C{colour}",
            linewidth=0.9,
            marker=_marker(alphas),
            label=f"l1_ratio = {result.l1_ratios[i]:g}",
        )

    ax.set_ylabel(searched.curve_title())
    axis.draw(ax, grid, searched.counts())
    _mark_choices(ax, axis, searched.chosen_alphas())
    return ax


def plot_path(
    model: BaseEstimator,
    ax: Axes | None = None,
    *,
    feature_names: ArrayLike | None = None,
    standardized: bool = False,
    target: int | None = None,
) -> Axes:
    """Plot each coefficient against alpha, and name those that matter most at `alpha_`.

    For a multi-task model, each line is the norm of a feature's coefficients over the tasks,
    and likewise for more than two classes, or for a group. Features that never enter are left out.

    Parameters
    ----------
    model : estimator
        A fitted path class, a CV class fitted with `store_path=True`, or a pipeline that ends in
        one, whose earlier steps then name the features.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.
    feature_names : array-like of shape (n_features,), default=None
    standardized : bool, default=False
        Whether to multiply each coefficient by its column's standard deviation.
    target : int, default=None
        Which to show, after `alpha_per_target=True`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastreg import LassoPath
    >>> from fastreg.plot import plot_path
    >>> ax = plot_path(LassoPath().fit(*load_diabetes(return_X_y=True)))
    """
    searched = Searched.of(model, target)
    last = searched.model
    if isinstance(last, RidgeSearchModel):
        raise TypeError(
            f'{type(last).__name__} keeps no path. Use ElasticNetCV(l1_ratio=0, eps="auto").'
        )
    paths = searched.paths(standardized)
    ax = _axes(ax)
    axis = AlphaAxis.spanning(paths.alphas, searched.shows_C)
    alphas = axis.place(paths.alphas)
    marker = _marker(paths.alphas)

    n_names = min(MAX_NAMES, int(ax.bbox.height / (NAME_PITCH * font_pixels(ax))))
    named = _by_importance(searched, paths)[:n_names]
    unnamed = np.delete(paths.values, named, axis=0)
    ax.hlines(0, alphas[0], alphas[-1], color="0.3", linewidth=0.6, zorder=3)
    ax.plot(alphas, unnamed.T, color="0.75", linewidth=0.7, marker=marker)
    for colour, row in enumerate(named):
        ax.plot(alphas, paths.values[row], color=f"C{colour}", marker=marker)

    names = names_of(paths.features[named], feature_names, model, last)
    name_share = name_ends(ax, names, alphas[-1], paths.values[named, -1])
    ax.set_ylabel(_coefficient_title(searched, paths, standardized))
    axis.draw(ax, paths.alphas, paths.counts(), name_share)
    _mark_choices(ax, axis, searched.chosen_alphas(), name_share)
    return ax


def plot_summary(summary: Summary, ax: Axes | None = None, *, max_features: int = 30) -> Axes:
    """Plot each feature's estimate with its interval. Intercepts are left out.

    A filled dot marks an interval that excludes no effect. Ratios are on a logarithmic axis.

    Parameters
    ----------
    summary : Summary
        What `fastreg.summary` returned.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.
    max_features : int, default=30
        Of more rows than this, those with the smallest p-values are drawn.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastreg import LassoCV, summary
    >>> from fastreg.plot import plot_summary
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ax = plot_summary(summary(LassoCV().fit(X, y), X, y))
    """
    if not isinstance(summary, Summary):
        raise TypeError(
            f"Expected the result of fastreg.summary(model, X, y). Got {type(summary).__name__}."
        )
    integer(1).require("plot_summary", "max_features", max_features)
    has_estimate = summary._is_feature() & ~np.isnan(summary.columns["coef"])
    rows = summary._most_significant(np.flatnonzero(has_estimate), max_features)
    coef, lower, upper = (summary.columns[name][rows] for name in ("coef", "lower", "upper"))
    no_effect = 1.0 if summary.ratio_name else 0.0
    heights = np.arange(len(rows))
    ax = _axes(ax, height=max(1.2 + ROW_INCHES * len(rows), 2.5))
    ax.axvline(no_effect, color="0.3", linewidth=0.8)
    ax.hlines(heights, lower, upper, color="C0")
    is_clear = (lower > no_effect) | (upper < no_effect)
    fills = ["C0" if clear else "white" for clear in is_clear]
    ax.scatter(coef, heights, s=24, facecolors=fills, edgecolors="C0", zorder=3)
    ax.set_yticks(heights, summary._labels(rows), parse_math=False, usetex=False)
    ax.set_ylim(max(len(rows), 1) - 0.5, -0.5)
    if summary.ratio_name:
        _use_ratio_axis(ax)
    kind = (summary.ratio_name or "coefficient").capitalize()
    ax.set_xlabel(f"{kind}, with its {100 * summary.level:g}% interval")
    ax.set_title(f"{summary.model_name}: {summary.method}", fontsize="medium")
    return ax


def _use_ratio_axis(ax: Axes) -> None:
    """Make the axis logarithmic, with ticks such as 0.5, 1 and 2 where it is short."""
    from matplotlib import ticker

    ax.set_xscale("log")
    low, high = ax.get_xlim()
    if high < 4 * low:
        ax.xaxis.set_major_locator(ticker.MaxNLocator("auto"))
    elif high < 1000 * low:
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())


def _coefficient_title(searched: Searched, paths: Paths, standardized: bool) -> str:
    kind = "standardized coefficient" if standardized else "coefficient"
    if paths.kind == "Groups":
        return f"Norm of {kind}s within the group"
    if searched.target is not None or len(np.atleast_2d(searched.model.coef_)) == 1:
        return kind.capitalize()
    return f"Norm of {kind}s over {'classes' if is_classifier(searched.model) else 'tasks'}"


def _by_importance(searched: Searched, paths: Paths) -> Indices:
    """Order the rows of the chosen model by their effect. If it is empty, order all by entry."""
    sized = searched.paths(standardized=hasattr(searched.model, "_deviations")).values
    effects = np.abs(sized[:, np.abs(paths.alphas - searched.result.alpha).argmin()])
    if not effects.any():
        return np.argsort((paths.values != 0).argmax(axis=1), kind="stable")
    return np.argsort(-effects, kind="stable")[: np.count_nonzero(effects)]


def _axes(ax: Axes | None, height: float | None = None) -> Axes:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "fastreg.plot needs matplotlib, which is the optional extra 'plot'. In a clone of "
            'fastreg, run: pip install ".[plot]"'
        ) from error
    width, usual_height = pyplot.rcParams["figure.figsize"]
    return pyplot.subplots(layout="constrained", figsize=(width, height or usual_height))[1]


def _marker(alphas: Floats) -> str | None:
    """Return a marker if there is only one alpha, since a line through one point is invisible."""
    return "o" if np.ptp(alphas) == 0 else None


def _mark_choices(
    ax: Axes, axis: AlphaAxis, marks: dict[str, float], spare_share: float = 0.0
) -> None:
    for (rule, alpha), dashes in zip(marks.items(), ("--", ":"), strict=False):
        label = rf"$\alpha_\mathrm{{{rule}}}$ = {alpha:.3g}"
        if axis.is_inverse:
            label = rf"$C_\mathrm{{{rule}}}$ = {1 / alpha if alpha else np.inf:.3g}"
        ax.axvline(float(axis.place(alpha)), color="0.2", linestyle=dashes, lw=1, label=label)
    clear_of_names = (0, 0, 1 - spare_share, 1)
    ax.legend(
        loc="best",
        bbox_to_anchor=clear_of_names,
        fontsize="small",
        framealpha=0.9,
        edgecolor="none",
    )
