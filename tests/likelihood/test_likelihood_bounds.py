"""Bounds and groups are no parameters of these models yet, but the Newton solver honours both."""

import numpy as np
import pytest
from likelihoods import KINDS, problem
from scipy import sparse

from fastreg._data.reading import read_source
from fastreg._loss.binomial import Binomial
from fastreg._loss.multinomial import Multinomial
from fastreg._loss.poisson import Poisson
from fastreg._path.fit import fit_path
from fastreg._path.grid import GivenGrid
from fastreg._path.model import Model
from fastreg._penalty.spec import ElasticNetSpec, GroupSpec
from fastreg._solver.results import SolverOptions

each = pytest.mark.parametrize
LOSSES = {"binary": Binomial(), "multinomial": Multinomial(), "poisson": Poisson()}
ALPHAS = np.array([0.05, 0.02, 0.01])


def solve(kind, penalty, n_features, form):
    """Return the last coefficients, and minus the gradient of the mean loss there."""
    X, y = problem(kind, p=n_features)
    targets = np.eye(y.max() + 1)[y] if kind == "multinomial" else y.astype(float)
    source = read_source(form(X), targets, None)
    model = Model(LOSSES[kind], penalty)
    path = fit_path(source, model, GivenGrid(ALPHAS), SolverOptions(tol=1e-9, max_iter=100))
    coefs, intercepts = path.dense(n_features)
    predictors = coefs[-1] @ X.T + intercepts[-1][:, None]
    return coefs[-1], (targets.T - model.loss.mean(predictors)) @ X / len(X)


@each("kind", KINDS)
@each("l1_ratio", [0, 0.5, 1])
@each(("lower", "upper"), [(0, np.inf), (-0.1, 0.2), (0.01, 0.3)])
@each(("n_features", "form"), [(8, np.asarray), (200, np.asarray), (200, sparse.csc_array)])
def test_bounds_are_honoured(kind, l1_ratio, lower, upper, n_features, form):
    bounds = {"lower": np.full(1, lower, float), "upper": np.full(1, upper, float)}
    coef, gradient = solve(kind, ElasticNetSpec(l1_ratio=l1_ratio, **bounds), n_features, form)
    moved = coef + gradient - ALPHAS[-1] * (1 - l1_ratio) * coef
    shrunk = np.sign(moved) * np.maximum(np.abs(moved) - ALPHAS[-1] * l1_ratio, 0)
    np.testing.assert_allclose(shrunk.clip(lower, upper), coef, atol=1e-7)


@each("kind", ["binary", "poisson"])
@each(("n_features", "form"), [(8, np.asarray), (200, np.asarray), (200, sparse.csc_array)])
def test_groups_are_honoured(kind, n_features, form):
    labels = np.arange(n_features) // 4
    penalty = GroupSpec(l1_ratio=0.0, labels=labels, weights=np.full(n_features, 2.0))
    coef, gradient = solve(kind, penalty.with_l1_ratio(0.0), n_features, form)
    moved = (coef + gradient).reshape(-1, 4)
    shrinkage = np.maximum(1 - 2 * ALPHAS[-1] / np.linalg.norm(moved, axis=1, keepdims=True), 0)
    assert coef.any()
    np.testing.assert_allclose((moved * shrinkage).ravel(), coef[0], atol=1e-7)
