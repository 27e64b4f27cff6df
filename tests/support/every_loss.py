"""Each loss in plain NumPy, and the optimality conditions of any penalty on it."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

import fastreg

TWEEDIES = {"normal": (0, "identity"), "tweedie": (1.5, "log"), "inverse": (3, "log")}
LOSSES = ["binary", "multinomial", "poisson", "gamma", *TWEEDIES, "efron", "breslow"]
N_CLASSES = 3


def is_survival(loss):
    return loss in ("efron", "breslow")


def is_classes(loss):
    return loss in ("binary", "multinomial")


def estimator(loss, kind="", **options):
    """`kind` is "", "CV" or "Path"."""
    if is_classes(loss):
        if kind == "CV":
            options = {"alphas": "auto", "scoring": "neg_log_loss"} | options
            options["l1_ratios"] = [options.pop("l1_ratio", 0.0)]
            options["use_legacy_attributes"] = False
        return getattr(fastreg, f"LogisticRegression{kind}")(**options)
    if is_survival(loss):
        return getattr(fastreg, f"CoxRegression{kind}")(ties=loss, **options)
    if loss == "poisson" or (loss == "gamma" and not kind):
        return getattr(fastreg, f"{loss.title()}Regressor{kind}")(**options)
    power, link = TWEEDIES.get(loss, (2, "log"))
    return getattr(fastreg, f"TweedieRegressor{kind}")(power=power, link=link, **options)


def outcomes(loss, predictors, rng):
    n_rows = len(predictors)
    if loss == "binary":
        return (predictors + rng.logistic(size=n_rows) > 0).astype(int)
    if loss == "multinomial":
        scores = predictors[:, None] * [1, 0, -1] + rng.gumbel(size=(n_rows, N_CLASSES))
        return np.append(range(N_CLASSES), scores.argmax(axis=1)[N_CLASSES:])
    if is_survival(loss):
        times = np.ceil(10 * rng.exponential(np.exp(-predictors)))
        return np.column_stack([times, rng.random(n_rows) < 0.7])
    if loss == "normal":
        return predictors + rng.standard_normal(n_rows)
    if loss == "poisson":
        return rng.poisson(np.exp(predictors)).astype(float)
    if loss == "tweedie":
        return rng.gamma(2 * rng.poisson(np.exp(predictors)), 0.5)
    return rng.gamma(5, np.exp(predictors / 2) / 5)


def problem(loss, n_rows=150, n_features=8, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_features))
    return X, outcomes(loss, X[:, 0] - 0.7 * X[:, 1], rng)


def offset_for(loss, n_rows, seed=0):
    shape = (n_rows, N_CLASSES) if loss == "multinomial" else n_rows
    return 0.5 * np.random.default_rng(seed).standard_normal(shape)


def partial_likelihood(predictors, y, weights, ties, strata=None, entry=None):
    """Return the log partial likelihood and its gradient, one risk set at a time."""
    time, event = y[:, 0], (y[:, 1] == 1) & (weights > 0)
    strata = np.zeros(len(y)) if strata is None else strata
    entry = np.full(len(y), -np.inf) if entry is None else entry
    predictors = predictors - predictors.max()
    risks = weights * np.exp(predictors)
    value = (weights * event) @ predictors
    gradient = weights * event
    for stratum, moment in set(zip(strata[event], time[event], strict=True)):
        at_risk = (strata == stratum) & (entry < moment) & (moment <= time)
        failing = at_risk & event & (time == moment)
        count = failing.sum()
        for share in np.arange(count) / count * (ties == "efron"):
            terms = risks * (at_risk - share * failing)
            value -= weights[failing].mean() * np.log(terms.sum())
            gradient = gradient - weights[failing].mean() * terms / terms.sum()
    return value, gradient


def residuals(loss, predictors, y, weights, **follow_up):
    """Return minus the gradient of the summed loss, with a column for each linear predictor."""
    if loss == "multinomial":
        return weights[:, None] * (np.eye(N_CLASSES)[y] - special.softmax(predictors, axis=1))
    predictors = predictors[:, 0]
    if is_survival(loss):
        return partial_likelihood(predictors, y, weights, loss, **follow_up)[1][:, None]
    if loss == "binary":
        return (weights * (y - special.expit(predictors)))[:, None]
    if loss == "normal":
        return (weights * (y - predictors))[:, None]
    power = {"poisson": 1, "gamma": 2, "tweedie": 1.5, "inverse": 3}[loss]
    means = np.exp(predictors)
    return (weights * (y - means) * means ** (1 - power))[:, None]


class Penalty(NamedTuple):
    alpha: float
    l1_ratio: float
    factors: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    labels: np.ndarray


def penalty_of(model, n_features):
    def each(values, default):
        return np.broadcast_to(default if values is None else values, n_features).astype(float)

    lower, upper = model.bounds or (None, None)
    lower = np.maximum(each(lower, -np.inf), 0 if model.positive else -np.inf)
    labels = np.arange(n_features) if model.groups is None else np.asarray(model.groups)
    alpha = model.alpha_ if hasattr(model, "alpha_") else model.alpha
    l1_ratio = model.l1_ratio_ if hasattr(model, "l1_ratio_") else model.l1_ratio
    factors = each(model.penalty_factor, 1)
    return Penalty(alpha, l1_ratio, factors, lower, each(upper, np.inf), labels)


def violation(loss, model, X, y, sample_weight=None, offset=None, **follow_up):
    """Return how far a proximal gradient step moves the fit, with columns of spread one."""
    X = X.toarray() if sparse.issparse(X) else np.asarray(X)
    X = X.astype(float)
    weights = np.ones(len(X)) if sample_weight is None else sample_weight
    coef = np.atleast_2d(model.coef_).astype(float)
    predictors = X @ coef.T + model.intercept_
    if offset is not None:
        predictors += offset.reshape(predictors.shape)
    pulls = residuals(loss, predictors, y, weights, **follow_up) / weights.sum()
    penalty = penalty_of(model, X.shape[1])
    alpha = penalty.alpha / weights.sum() if is_classes(loss) else penalty.alpha
    centred = X - np.average(X, axis=0, weights=weights)
    deviations = np.sqrt(np.average(centred**2, axis=0, weights=weights))
    deviations[deviations < 1e-12] = 1.0
    units = deviations if model.standardize else np.ones(X.shape[1])
    has_intercept = model.fit_intercept or is_survival(loss)
    gradient = pulls.T @ (centred if has_intercept else X)
    gradient -= alpha * (1 - penalty.l1_ratio) * penalty.factors * units**2 * coef
    worst = np.abs(pulls.sum(axis=0)).max() if has_intercept else 0.0
    for label in np.unique(penalty.labels):
        at = penalty.labels == label
        step = 1 / (deviations[at] / units[at]).max() ** 2
        radius = step * alpha * penalty.l1_ratio * np.sqrt(at.sum()) * penalty.factors[at].mean()
        moved = coef[:, at] * units[at] + step * gradient[:, at] / units[at]
        if model.positive:
            moved = moved.clip(0)
        norms = np.maximum(np.linalg.norm(moved, axis=1, keepdims=True), 1e-300)
        moved = (moved * (1 - radius / np.maximum(norms, radius))) / units[at]
        moved = moved.clip(penalty.lower[at], penalty.upper[at])
        worst = max(worst, np.abs((moved - coef[:, at]) * deviations[at]).max())
    return worst
