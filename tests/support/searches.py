"""Judges of a search, and ways to watch one."""

import _thread
import signal
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import Centred, dense

import fastreg

SHARED = ("fit_intercept", "penalty_factor", "standardize", "bounds", "positive")


def violation(model, coef, X, y, weights, alpha, l1_ratio):
    """Of the optimality conditions, under the model's options for each feature."""
    data, spread = Centred.of(X, y, weights, model.fit_intercept), 1.0
    if model.standardize:
        spread = np.sqrt((Centred.of(X, y, weights).X ** 2).sum(axis=0))
        spread = np.where(spread > 0, spread, 1.0)
    strength = alpha * np.asarray(1.0 if model.penalty_factor is None else model.penalty_factor)
    lower, upper = model.bounds or (-np.inf, np.inf)
    l1, l2 = strength * l1_ratio * spread, strength * (1 - l1_ratio) * spread**2
    return data.violation(coef, l1, l2, np.maximum(lower, 0) if model.positive else lower, upper)


def assert_errors_of_refits(model, X, y, weights, splits, folds=None, rtol=1e-6):
    """Each error is that of a fit to a dense copy of the fold, which the oracle has passed."""
    X, y, splits = dense(X).astype(float), np.asarray(y, float), list(splits)
    weights = np.ones(len(y)) if weights is None else weights
    splits = [(train, test) for train, test in splits if weights[test].any()]
    options = {name: value for name, value in model.get_params().items() if name in SHARED}
    single = fastreg.ElasticNet if y.ndim == 1 else fastreg.MultiTaskElasticNet
    ratios = np.ravel(getattr(model, "l1_ratio", 1.0))
    errors = model.mse_path_.reshape(len(ratios), -1, len(splits))
    grids = np.broadcast_to(model.alphas_, errors.shape[:2])
    for k in range(len(splits)) if folds is None else folds:
        train, test = splits[k]
        rows = X[train], y[train], weights[train]
        for (i, j), alpha in np.ndenumerate(grids):
            fit = single(alpha, l1_ratio=ratios[i], tol=1e-12, **options).fit(*rows)
            assert violation(model, fit.coef_, *rows, alpha, ratios[i]) < 1e-7
            data = Centred.of(*rows, model.fit_intercept)
            fitted = (X[test] - data.x_mean) @ data.columns(fit.coef_) + data.y_mean
            squares = ((fitted - y[test].reshape(fitted.shape)) ** 2).mean(axis=1)
            wanted = float(np.average(squares, weights=weights[test]))
            assert_allclose(errors[i, j, k], wanted, rtol=rtol, atol=1e-8)


def calls_to(monkeypatch, module, name):
    """A list that gains the arguments of each call."""
    real, calls = getattr(module, name), []
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or real(*given))
    return calls


@contextmanager
def interrupted(after=0.2):
    """Press Ctrl-C after so much CPU time. The block must end by it."""
    has_ended = threading.Event()
    deadline = time.process_time() + after

    def press():
        while not has_ended.wait(0.002):
            if time.process_time() > deadline:
                _thread.interrupt_main()
                return

    previous = signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # Background jobs ignore it.
    presser = threading.Thread(target=press)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            presser.start()
            yield
    finally:
        has_ended.set()
        presser.join()
        signal.signal(signal.SIGINT, previous)


def options_for(p):
    """Each option that changes the problem, by name."""
    return {
        "plain": {},
        "no intercept": {"fit_intercept": False},
        "standardize": {"standardize": True},
        "standardize only": {"standardize": True, "fit_intercept": False},
        "factors": {"penalty_factor": np.r_[0.0, 0.0, np.linspace(0.5, 2, p - 2)]},
        "bounds": {"bounds": (np.r_[0.1, np.full(p - 1, -0.3)], 0.7)},
        "positive": {"positive": True},
    }


OPTIONS = list(options_for(2))
