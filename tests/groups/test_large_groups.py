"""Groups too large for a square matrix, judged by their optimality conditions in NumPy."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import KFold

from fastreg import GroupLasso, GroupLassoCV
from fastreg._linalg import decompositions
from fastreg._native import cost

pytestmark = pytest.mark.filterwarnings("ignore:The best alpha", "ignore:This fit nearly")
each = pytest.mark.parametrize
OPTIONS = [{}, {"l1_ratio": 0.5}, {"positive": True}, {"fit_intercept": False}]


def dummies_of(codes):
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


def category_beside_numbers(n_levels, kind="category"):
    """X, y and the labels. The large group is the last, and its levels differ in frequency."""
    rng = np.random.default_rng(0)
    codes = np.r_[np.arange(n_levels), rng.zipf(1.3, 3 * n_levels) % n_levels]
    rng.shuffle(codes)
    numbers = rng.normal(size=(len(codes), 2)) + (codes % 2)[:, None]
    large = {
        "category": dummies_of(codes),
        "first level dropped": dummies_of(codes)[:, 1:],
        "two categories": sparse.hstack([dummies_of(codes), dummies_of(codes // 10)]),
    }[kind]
    y = numbers[:, 0] + rng.normal(size=n_levels)[codes] + 0.3 * rng.normal(size=len(codes))
    labels = np.r_[0, 0, np.ones(large.shape[1], int)]
    return sparse.hstack([numbers, large], format="csr"), y, labels


def violation(model, X, y, weights):
    """The largest violation of the KKT conditions, over alpha."""
    shares = weights / weights.sum()
    spreads = np.ones(X.shape[1])
    if model.standardize is True:
        spreads = np.sqrt(shares @ sparse.csr_array(X).power(2) - (shares @ X) ** 2)
        spreads[spreads == 0] = 1.0
    slopes = (shares * (y - X @ model.coef_ - model.intercept_)) @ X / spreads / model.alpha
    worst = 0.0
    for group in np.unique(model.groups):
        coef = (model.coef_ * spreads)[model.groups == group]
        slope = slopes[model.groups == group]
        weight = (1 - model.l1_ratio) * np.sqrt(len(coef))
        excess = ((slope if model.positive else abs(slope)) - model.l1_ratio).clip(0)
        if not coef.any():
            worst = max(worst, np.linalg.norm(excess) - weight)
            continue
        wanted = weight * coef / np.linalg.norm(coef) + model.l1_ratio * np.sign(coef)
        worst = max(worst, np.where(coef == 0, excess, abs(slope - wanted)).max())
    return worst


@pytest.fixture
def sweeps_alone(monkeypatch):
    """Allow no square matrix and no Newton step, as for the largest groups."""
    monkeypatch.setattr(cost, "LARGEST_DENSE_STEP", 0)


@pytest.mark.usefixtures("sweeps_alone")
@each("options", OPTIONS, ids=repr)
@each("standardize", [True, False])
@each("dense", [True, False])
@each("kind", ["category", "first level dropped", "two categories"])
def test_a_large_group_meets_the_optimality_conditions(kind, dense, standardize, options):
    X, y, labels = category_beside_numbers(300, kind)
    weights = np.arange(len(y)) % 5 / 2
    model = GroupLasso(1e-3, groups=labels, standardize=standardize, tol=1e-9, **options)
    model.fit(X.toarray() if dense else X, y, sample_weight=weights)
    assert model.coef_[2:].any()
    assert violation(model, X, y, weights) < 1e-4


@each("n_levels", [150, 300])
@each("kind", ["category", "two categories"])
def test_only_a_large_category_goes_without_eigenvalues(kind, n_levels, monkeypatch):
    orders = []
    eigh = decompositions.eigh
    monkeypatch.setattr(decompositions, "eigh", lambda a: orders.append(len(a)) or eigh(a))
    X, y, labels = category_beside_numbers(n_levels, kind)
    model = GroupLasso(1e-3, groups=labels, tol=1e-9).fit(X, y)
    assert violation(model, X, y, np.ones(len(y))) < 1e-4
    assert (not orders) == (kind == "category" and n_levels == 300)


@each("options", OPTIONS, ids=repr)
@each("kind", ["category", "two categories"])
def test_twenty_thousand_levels_take_little_memory(kind, options):
    X, y, labels = category_beside_numbers(20_000, kind)
    model = GroupLasso(1e-3, groups=labels, standardize=True, tol=1e-8, **options)
    tracemalloc.start()
    try:
        model.fit(X, y)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 100e6
    assert violation(model, X, y, np.ones(len(y))) < 1e-3


@each("options", OPTIONS[:3], ids=repr)
def test_folds_that_lack_levels_score_as_separate_fits_do(options):
    X, y, labels = category_beside_numbers(3000)
    alphas = [1e-3, 1e-4]
    search = GroupLassoCV(alphas=alphas, groups=labels, cv=3, tol=1e-9, **options).fit(X, y)
    for fold, (train, test) in enumerate(KFold(3).split(y)):
        for alpha, error in zip(alphas, search.mse_path_[:, fold], strict=True):
            model = GroupLasso(alpha, groups=labels, tol=1e-9, **options).fit(X[train], y[train])
            assert_allclose(error, np.mean((y[test] - model.predict(X[test])) ** 2), rtol=1e-5)
