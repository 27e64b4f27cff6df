"""Data for logistic and Poisson models, and their optimality conditions in plain NumPy."""

import numpy as np
from oracles import correlated, dense
from scipy import special

import fastreg

KINDS = ("binary", "multinomial", "poisson")


def outcomes(X, kind, seed=0, strength=1.0, rarity=0.0):
    """Drawn from a model on the first few columns. `rarity` is taken off one log odds or rate."""
    rng, X = np.random.default_rng(seed), dense(X)[:, :5].astype(float)
    X = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-300)
    count = {"binary": 2, "multinomial": 3 + seed % 2, "poisson": 1}[kind]
    signal = X @ rng.standard_normal((X.shape[1], count))
    signal -= signal.mean(axis=1, keepdims=True) * (count > 1)
    signal *= 0.8 * strength / (signal.std() or 1.0)
    signal[:, -1] -= rarity
    if kind == "poisson":
        y = rng.poisson(np.exp(np.minimum(signal[:, 0], 12)))
        y[0] += 1
        return y
    y = (signal + rng.gumbel(size=signal.shape)).argmax(axis=1)
    y[:count] = range(count)
    return y


def problem(kind, n=120, p=8, seed=0, **traits):
    X = correlated(n, p, rho=0.5, seed=seed)[0]
    return X, outcomes(X, kind, seed, **traits)


def model_for(kind, alpha, total_weight, **options):
    """At this alpha on the mean loss."""
    if kind == "poisson":
        return fastreg.PoissonRegressor(alpha=alpha, **options)
    return fastreg.LogisticRegression(alpha=alpha * total_weight, **options)


def search_for(kind, alphas=None, l1_ratio=1.0, **options):
    """By the held-out deviance. For classes alpha is 1 / C."""
    if kind == "poisson":
        grid = {} if alphas is None else {"alphas": alphas}
        return fastreg.PoissonRegressorCV(l1_ratio=l1_ratio, **grid, **options)
    options = {"scoring": "neg_log_loss", "use_legacy_attributes": False} | options
    Cs = "auto" if alphas is None else 1 / np.asarray(alphas)
    return fastreg.LogisticRegressionCV(Cs=Cs, l1_ratios=np.ravel(l1_ratio), **options)


def plain_of(search):
    """Not yet fitted, at the search's choice."""
    names = ("fit_intercept", "penalty_factor", "standardize")
    options = {name: getattr(search, name) for name in names} | {"l1_ratio": search.l1_ratio_}
    if hasattr(search, "C_"):
        return fastreg.LogisticRegression(C=search.C_, class_weight=search.class_weight, **options)
    return fastreg.PoissonRegressor(alpha=search.alpha_, **options)


def optimality(model, X, y, weights=None):
    """The largest KKT residual, with columns and y scaled to norm one; and the objective."""
    X, W = dense(X).astype(float), np.atleast_2d(model.coef_).astype(float)
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, float)
    shares, centred = weights / weights.sum(), model.fit_intercept
    origin = X[weights.argmax()]  # so that a constant column has no spread at all
    mean = origin + shares @ (X - origin)
    deviations = np.sqrt(shares @ (X - mean) ** 2)
    X = X - mean * centred
    eta = X @ W.T + (model.intercept_ + centred * W @ mean)
    if hasattr(model, "classes_"):
        Y = np.equal.outer(y, model.classes_) * 1.0
        alpha = (model.alpha if model.C == "deprecated" else 1 / model.C) / weights.sum()
        logs = special.log_softmax(np.c_[np.zeros(len(X)), eta] if len(W) == 1 else eta, axis=1)
        losses, fitted, Y = -(Y * logs).sum(axis=1), np.exp(logs)[:, -len(W) :], Y[:, -len(W) :]
    else:
        Y, alpha, fitted = y[:, None] * 1.0, model.alpha, np.exp(eta)
        losses = (special.xlogy(Y, Y) - Y * eta - Y + fitted)[:, 0]
    factors = np.broadcast_to(
        1.0 if model.penalty_factor is None else model.penalty_factor, len(mean)
    )
    assert not W[:, np.isinf(factors)].any()
    norms = np.sqrt(shares @ X**2)
    is_open = np.isfinite(factors) & (norms > 0)
    sizes = np.where(deviations > 0, deviations, 1.0) if model.standardize else 1.0
    factors = np.where(is_open, factors, 0.0)
    l1, l2 = (
        alpha * model.l1_ratio * factors * sizes,
        alpha * (1 - model.l1_ratio) * factors * sizes**2,
    )
    residuals = (Y - fitted) * shares[:, None]
    gradient = residuals.T @ X - l2 * W
    excess = np.where(W != 0, gradient - l1 * np.sign(W), np.maximum(np.abs(gradient) - l1, 0))
    worst = np.abs(excess[:, is_open] / norms[is_open]).max(initial=0.0)
    worst = max(worst, centred * np.abs(residuals.sum(axis=0)).max())
    null = shares @ Y if centred else 1.0 if not hasattr(model, "classes_") else 1 / max(len(W), 2)
    spread = np.sqrt(shares @ ((Y - null) ** 2).sum(axis=1)) or 1.0
    return worst / spread, shares @ losses + (l1 * np.abs(W) + l2 * W**2 / 2).sum()


def assert_optimal(model, X, y, weights=None, kkt=1e-8):
    assert optimality(model, X, y, weights)[0] <= kkt
