"""`summary`, which chooses a method, and turns its estimates into tests and intervals."""

from numbers import Real
from threading import Lock
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import BaseEstimator

from fastreg._estimators.declaration import public
from fastreg._estimators.parameter_rules import BOOLEAN, NONE, Rule, either, integer, one_of
from fastreg._estimators.pipelines import feature_names, last_step, transformed
from fastreg._inference.covariance import COVARIANCES, Covariance
from fastreg._inference.debiased import debias
from fastreg._inference.least_squares import wald_type
from fastreg._inference.problem import Estimates, FittedProblem, Omission, Statistics
from fastreg._inference.wald import ROWS_PER_COEF
from fastreg._loss.loss import Loss
from fastreg._native import cost
from fastreg._native.threads import own_threads
from fastreg._summary.corrections import CORRECTIONS
from fastreg._summary.reading import (
    TrainingData,
    read_clusters,
    read_features,
    read_problem,
    require_method,
    without_searches,
)
from fastreg._summary.table import Summary
from fastreg._types import Data, Floats, Indices

RULES = {
    "cov_type": one_of(*COVARIANCES),
    "level": Rule("a number between 0 and 1", lambda v: isinstance(v, Real) and 0 < float(v) < 1),
    "frequency_weights": BOOLEAN,
    "exponentiate": BOOLEAN,
    "correction": either(NONE, one_of(*CORRECTIONS)),
    "target": either(NONE, integer(0)),
    "verbose": either(NONE, BOOLEAN, integer(0)),
}
# With fewer rows than this for each feature, the exact inverse gives needlessly wide intervals.
TALL = 1.25
PROGRESS_DELAY = 2.0  # By default, a bar appears after this many seconds.


@public
def summary(
    model: BaseEstimator,
    X: Data,
    y: Data,
    *,
    cov_type: Literal["classical", "robust", "clustered"] = "classical",
    clusters: Data | None = None,
    level: float = 0.95,
    features: ArrayLike | None = None,
    sample_weight: Data | None = None,
    offset: Data | None = None,
    strata: Data | None = None,
    entry: Data | None = None,
    frequency_weights: bool = False,
    exponentiate: bool = False,
    correction: Literal["bonferroni", "holm", "fdr_bh", "fdr_by"] | None = None,
    target: int | None = None,
    verbose: bool | None = None,
) -> Summary:
    """Return a table of a model's coefficients, with standard errors, p-values and intervals.

    Without a penalty this is Wald inference, by the conventions of statsmodels. With one, the
    table holds debiased estimates, which differ from the model's `coef_`.

    Parameters
    ----------
    model : estimator
        A fitted model or search, or a pipeline that ends in one.
    X, y : array-like, sparse matrix or Dask collection
        The data of the fit. Any other is refused, since the model is not its optimum.
    cov_type : {"classical", "robust", "clustered"}, default="classical"
        "robust" (HC0) lets the rows have any variances. "clustered" also lets those of one
        cluster be correlated. A model with `class_weight` gets "robust" for "classical".
    clusters : array-like of shape (n_samples,), default=None
        The label of each row's cluster.
    level : float, default=0.95
        The confidence level of the intervals.
    features : array-like, default=None
        The names, positions or mask of the features to list. None lists all.
    sample_weight, offset, strata, entry : array-like, default=None
        Whatever `fit` was given.
    frequency_weights : bool, default=False
        Whether each weight is a number of repeats of its row. Otherwise it is the row's precision:
        the row has its variance divided by its weight.
    exponentiate : bool, default=False
        Whether `coef`, `lower` and `upper` are odds, rate or hazard ratios.
    correction : {"bonferroni", "holm", "fdr_bh", "fdr_by"}, default=None
        Adds the column `p_adjusted`, which is corrected for testing all the features listed.
    target : int, default=None
        Which target to summarise, if the model has several.
    verbose : bool, default=None
        Whether to show progress on wide data. None shows it after two seconds.

    Returns
    -------
    Summary

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastreg import LinearRegression, summary
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> table = summary(LinearRegression().fit(X, y), X, y, cov_type="robust")
    >>> table.to_frame().loc["bmi", ["coef", "std_error"]].round(2).tolist()
    [5.6, 0.72]
    """
    arguments = locals()
    for name, rule in RULES.items():
        rule.require("summary", name, arguments[name])
    outer = without_searches(model)
    last = last_step(outer)
    require_method(last)
    covariance = _read_covariance(last, cov_type, clusters is not None, frequency_weights)
    X = transformed(outer, X)
    with own_threads():
        data = TrainingData(X, y, sample_weight, offset, strata, entry)
        problem = read_problem(last, data, target)
        loss = problem.model.loss
        if exponentiate and not loss.ratio_name:
            raise ValueError("exponentiate=True needs a model with a log or logit link.")
        listed = read_features(features, outer, problem.source.schema)
        codes = None if clusters is None else read_clusters(clusters, X, problem.source)
        caution = None
        if _needs_nodewise_lassos(problem):
            estimates = _debias_with_progress(problem, covariance, codes, listed, verbose)
        else:
            estimates = wald_type(loss)(problem, covariance, codes).estimates(listed)
            caution = estimates.caution or _caution(last, loss, estimates.statistics)

    statistics = estimates.statistics
    df_t = np.inf
    if loss.has_dispersion:
        df_t = statistics.n_clusters - 1 if statistics.n_clusters else statistics.df_resid
    columns = _tests_and_intervals(estimates, level, df_t)
    if correction:
        columns["p_adjusted"] = _corrected(columns["p_value"], correction, problem.has_intercept)
    if exponentiate:
        with np.errstate(over="ignore"):
            columns |= {name: np.exp(columns[name]) for name in ("coef", "lower", "upper")}
    names = feature_names(outer, listed, problem.source.schema.namer)
    if problem.has_intercept:
        names = ["intercept", *names]
    n_blocks = len(estimates.coef)
    df_left = max(statistics.df_resid, 0.0)  # Many classes can have more coefficients than rows.
    return Summary(
        names=names * n_blocks,
        classes=last.classes_[1:].repeat(len(names)).tolist() if n_blocks > 1 else None,
        columns={name: values.ravel() for name, values in columns.items()},
        notes=[str(omission or "") for omission in estimates.omissions.flat],
        has_intercept=problem.has_intercept,
        model_name=type(last).__name__,
        method=estimates.method,
        cov_type=covariance.name,
        level=float(level),
        ratio_name=loss.ratio_name if exponentiate else None,
        correction=correction,
        caution=caution,
        df_model=statistics.n_rows - statistics.df_resid,
        df_t=df_t,
        **statistics._replace(df_resid=df_left)._asdict(),
    )


def _read_covariance(model: Any, name: str, has_clusters: bool, are_repeats: bool) -> Covariance:
    if has_clusters != (name == "clustered"):
        raise ValueError('cov_type="clustered" and clusters= go together. Give both, or neither.')
    if getattr(model, "class_weight", None) is not None:
        if are_repeats:
            raise ValueError(
                "frequency_weights=True cannot be combined with class_weight, which counts no "
                "repeats. Repeat the rows, or fit without class_weight."
            )
        if name == "classical":  # Class weights say nothing of a row's variance.
            name = "robust"
    return COVARIANCES[name](are_repeats)


def _needs_nodewise_lassos(problem: FittedProblem) -> bool:
    data = problem.source.rows
    if data is None or not problem.has_l1_term:
        return False
    n_columns = int((~problem.is_excluded).sum()) - len(problem.categories) + 1
    n_coefs = problem.coef[problem.free_outputs].size
    return len(data.sample.rows) < TALL * n_columns or n_coefs > cost.LARGEST_COVARIANCE


def _debias_with_progress(
    problem: FittedProblem,
    covariance: Covariance,
    clusters: Indices | None,
    features: Indices,
    verbose: bool | None,
) -> Estimates:
    from tqdm.auto import tqdm

    total = len(features) * len(problem.intercept[problem.free_outputs])
    is_hidden = verbose is not None and not verbose
    lock = Lock()
    delay = 0 if verbose else PROGRESS_DELAY
    with tqdm(total=total, unit=" intervals", disable=is_hidden, delay=delay) as bar:

        def report(count: int) -> None:
            with lock:
                bar.update(count)

        return debias(problem, covariance, clusters, features, report)


def _caution(model: Any, loss: Loss, statistics: Statistics) -> str | None:
    """Warn of the bias of odds and hazard ratios from few rows."""
    n_coefs = statistics.n_rows - statistics.df_resid
    is_prone = hasattr(model, "classes_") or loss.couples_rows
    if is_prone and statistics.n_rows < ROWS_PER_COEF * n_coefs:
        return f"With under {ROWS_PER_COEF} rows for each coefficient, intervals may be far off."
    return None


def _tests_and_intervals(estimates: Estimates, level: float, df_t: float) -> dict[str, Floats]:
    has_interval = ~estimates.omissions.astype(bool)
    coef = np.where(has_interval, estimates.coef, np.nan)
    coef[estimates.omissions == Omission.REFERENCE] = 0.0
    errors = np.where(has_interval, estimates.std_error, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):  # A y of zeros has errors of zero.
        z = coef / errors
    law = stats.norm if np.isinf(df_t) else stats.t(df_t)
    margins = law.isf((1 - level) / 2) * errors
    return {
        "coef": coef,
        "std_error": errors,
        "z": z,
        "p_value": 2 * law.sf(np.abs(z)),
        "lower": coef - margins,
        "upper": coef + margins,
    }


def _corrected(p_values: Floats, correction: str, has_intercept: bool) -> Floats:
    is_test = np.isfinite(p_values)
    is_test[:, : int(has_intercept)] = False
    corrected = np.full(p_values.shape, np.nan)
    corrected[is_test] = CORRECTIONS[correction](p_values[is_test])
    return corrected
