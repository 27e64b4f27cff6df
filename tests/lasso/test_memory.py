"""Memory follows the job: empty columns, large folds, many splits, and grids that cannot fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import correlated, peak_bytes, regression
from scipy import sparse
from searches import OPTIONS, assert_errors_of_refits, calls_to, options_for, violation
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

from fastreg import ElasticNet, ElasticNetCV, Lasso, LassoCV, MultiTaskLasso, lasso_path
from fastreg._data import memory
from fastreg._native import cost
from fastreg._path import columns, memory_limit
from fastreg._selection import fold_batch

each = pytest.mark.parametrize
pytestmark = pytest.mark.filterwarnings("ignore:The best alpha", "ignore:This fit nearly")


def hashed(p, tasks=0):
    """Twelve columns scattered among empty ones, of which the first is empty."""
    values, y = correlated(50, 12, 0.5, tasks)
    used = np.linspace(1, p - 2, 12).astype(int)
    entries = sparse.coo_array(np.maximum(values, 0).astype(np.float32).astype(float))
    return sparse.csr_array((entries.data, (entries.row, used[entries.col])), (50, p)), y


@each("option", OPTIONS)
@each("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@each("dtype", [np.float64, np.float32])
@each("p", [20, 100])
def test_empty_columns_change_nothing(option, form, dtype, p):
    (X, y), weights, options = hashed(p), np.arange(50) % 3 / 2, options_for(p)[option]
    given, limit = form(X.astype(dtype)), 1e-8 if dtype == np.float64 else 1e-5
    fit = ElasticNet(0.2, warm_start=True, **options).fit(given, y, weights)
    fit.set_params(alpha=0.02).fit(given, y, weights)
    assert violation(fit, fit.coef_, X, y, weights, 0.02, 0.5) < limit
    assert (fit.coef_.dtype, fit.n_features_in_) == (dtype, p)
    assert fit.coef_[0] == dtype(0.1 if option == "bounds" else 0)

    cv = ElasticNetCV(alphas=[0.2, 0.02], cv=2, store_path=True, **options)
    cv.fit(given, y, weights)
    assert_errors_of_refits(cv, X, y, weights, KFold(2).split(X))
    assert_allclose(cv.coef_path_[:, 1], fit.coef_, atol=10 * limit)
    assert violation(cv, cv.coef_, X, y, weights, cv.alpha_, 0.5) < limit


def test_paths_tasks_and_starts_keep_their_columns(monkeypatch):
    X, Y = hashed(100, tasks=9)
    factors, start = np.linspace(0.5, 2, 100), np.ones(100)

    def results():
        path = lasso_path(X, Y[:, 0], alphas=5, penalty_factor=factors, coef_init=start)[1]
        return path, MultiTaskLasso(0.1, tol=1e-12).fit(X, Y).coef_, Lasso(0.05).fit(X, Y).coef_

    narrowed = results()
    monkeypatch.setattr(columns, "LARGEST_KEPT_SHARE", 0)
    for ours, whole in zip(narrowed, results(), strict=True):
        assert_allclose(ours, whole, atol=1e-9)
    monkeypatch.undo()
    assert not LassoCV(alphas=2).fit(sparse.csr_array((50, 100)), Y[:, 0]).coef_.any()


def test_splitter_sees_every_column():
    class Watching(KFold):
        def split(self, X, y=None, groups=None):
            assert (given != X).nnz == 0
            return super().split(X)

    given, y = hashed(100)
    assert LassoCV(alphas=2, cv=Watching(2)).fit(given, y).mse_path_.shape == (2, 2)


@each("form", [sparse.csr_array, sparse.csc_array])
@each("model", [Lasso(0.01), ElasticNetCV(l1_ratio=[0.5, 0.9, 1], alphas=5)], ids=["fit", "cv"])
def test_an_empty_column_costs_a_few_numbers(form, model):
    X, y = hashed(2**18)
    X = form(X)
    assert peak_bytes(lambda: model.fit(X, y)) < 40 * 2**18


@each("option", ["plain", "standardize only", "factors"])
@each("dtype", [np.float64, np.float32])
@each("cv", [KFold(4), ShuffleSplit(3, random_state=0), TimeSeriesSplit(3)], ids=type)
@each("odd", ["none", "columns", "y"])
def test_folds_taken_from_the_whole_equal_refits(option, dtype, cv, odd, monkeypatch):
    X, y = correlated(80, 30, 0.5)
    weights = np.arange(80) % 4 / 2
    if odd == "columns":  # an outlier, a singleton, a column constant in a fold, and a timestamp
        X[5, 10], X[:, 3], X[:, 4] = 1e8, np.arange(80) == 30, 0.1 * (np.arange(80) < 70)
        X[:, 5] += 1e6 * (option == "plain")
    y[5] += 1e4 * (odd == "y")
    X = np.asfortranarray(X, dtype)
    monkeypatch.setattr(cost, "STACK_VALUES", 0)
    subtractions = calls_to(monkeypatch, memory, "remainder")
    model = ElasticNetCV(alphas=[0.2, 0.05], cv=cv, tol=1e-10, **options_for(30)[option])
    model.fit(X, y, weights)
    assert subtractions
    assert_errors_of_refits(model, X, y, weights, cv.split(X))


def test_only_the_folds_in_use_hold_matrices():
    X, y = regression(700, 500)
    model = ElasticNetCV(l1_ratio=[0.5, 1], alphas=30, eps=0.1, cv=10, n_jobs=2)
    assert peak_bytes(lambda: model.fit(X, y)) < 12 * 8 * 500**2  # ten folds had three each


@each("largest_gram", [6000, 50])
def test_sparse_folds_go_apart_where_their_matrices_could_dwarf_x(largest_gram, monkeypatch):
    X = sparse.random(200, 300, 0.02, "csr", random_state=0)
    y = X @ np.cos(np.arange(300))
    monkeypatch.setattr(cost, "LARGEST_GRAM", largest_gram)
    solves, apart = (
        calls_to(monkeypatch, fold_batch, name) for name in ("solve_in_step", "rounds")
    )
    one, two = (LassoCV(alphas=3, eps=0.1, cv=3, n_jobs=k, tol=1e-10).fit(X, y) for k in (1, 2))
    assert {len(solvers) for (solvers,) in solves + apart} == {3 if largest_gram == 50 else 1}
    assert_array_equal(one.mse_path_, two.mse_path_)
    assert_errors_of_refits(two, X, y, None, KFold(3).split(X))


def test_splits_are_not_kept():
    X, y = regression(50_000, 3)
    assert peak_bytes(lambda: LassoCV(alphas=3, cv=30).fit(X, y)) < 25 * y.nbytes


@each(
    "call",
    [
        lambda X, y: LassoCV(alphas=10**13).fit(X, y),
        lambda X, y: LassoCV(cv=ShuffleSplit(10**13)).fit(X, y),
        lambda X, y: lasso_path(X, y, alphas=10**13),
        lambda X, y: lasso_path(X, y, alphas=10**30),
    ],
)
def test_grid_that_cannot_fit_is_refused_at_once(call):
    with pytest.raises(ValueError, match=r"would need [\d,.]+ GB, but .* Use fewer alphas"):
        call(*regression())


def test_limit_counts_what_is_returned(monkeypatch):
    X, y = regression(30, 200)
    monkeypatch.setattr(memory_limit, "memory_size", lambda: 50_000)
    wanted = LassoCV(eps=0.1).fit(X, y).coef_
    with pytest.raises(ValueError, match=r"at most 27 fit.*store_path=False"):
        LassoCV(eps=0.1, store_path=True).fit(X, y)
    LassoCV(eps=0.1, alphas=27, store_path=True).fit(X, y)
    monkeypatch.undo()
    monkeypatch.delattr("os.sysconf", raising=False)  # as on Windows
    assert_array_equal(LassoCV(eps=0.1).fit(X, y).coef_, wanted)
