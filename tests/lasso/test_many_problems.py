"""Separate targets and leave-one-out folds, which are solved in stacks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Centred, correlated
from scipy import sparse
from searches import OPTIONS, assert_errors_of_refits, calls_to, interrupted, options_for, violation
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, LeaveOneOut
from threadpoolctl import threadpool_limits

from fastreg import ElasticNet, ElasticNetCV, Lasso, LassoCV, MultiTaskLassoCV
from fastreg._native import cost
from fastreg._path import per_target
from fastreg._selection import leave_one_out

each = pytest.mark.parametrize
pytestmark = pytest.mark.filterwarnings("ignore:The best alpha", "ignore:This fit nearly")
FORMS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
}


@pytest.fixture(autouse=True)
def low_stacks(monkeypatch):
    monkeypatch.setattr(cost, "STACK_VALUES", 2000)


def problem(n, p, tasks, is_weighted):
    X, y = correlated(n, p, 0.6, tasks)
    X = (np.where(X > -0.3, X, 0.0) * np.geomspace(0.5, 3, p)).astype(np.float32).astype(float)
    return X, y + 1, np.arange(n) % 4 / 2 if is_weighted else None


@each("option", OPTIONS)
@each("form", FORMS)
@each(("p", "is_weighted"), [(12, True), (90, False)])
@each("is_shared", [True, False])
def test_each_target_is_optimal(option, form, p, is_weighted, is_shared, monkeypatch):
    X, Y, weights = problem(40, p, 23, is_weighted)
    Y *= np.geomspace(0.01, 30, 23)
    if not is_shared:
        monkeypatch.setattr(cost, "LARGEST_SHARED_GRAM", 0)
    stacks = calls_to(monkeypatch, per_target, "solve_stack")
    model = ElasticNet(0.05, l1_ratio=0.9, **options_for(p)[option]).fit(FORMS[form](X), Y, weights)
    assert bool(stacks) == (is_shared or (p == 12 and form[0] != "c"))
    for coef, y in zip(model.coef_, Y.T, strict=True):
        assert violation(model, coef, X, y, weights, 0.05, 0.9) < (1e-5 if "32" in form else 1e-8)
    residuals = Centred.of(X, Y - model.predict(X), weights)
    assert not model.fit_intercept or abs(residuals.y_mean).max() < 1e-3


def test_targets_report_their_own_gaps_and_sweeps():
    X, Y = correlated(40, 60, 0.95, tasks=12)
    Y[:, 3] = 7.0
    with pytest.warns(ConvergenceWarning, match="11 solves fell short"):
        model = Lasso(0.01, max_iter=1).fit(X, Y)
    assert model.n_iter_ == [1, 1, 1, 0, *[1] * 8]
    assert (model.dual_gap_[3], model.intercept_[3], model.coef_[3].any()) == (0, 7, False)
    for k in (0, 11):
        data = Centred.of(X, Y[:, k])
        assert model.dual_gap_[k] == pytest.approx(data.gap(model.coef_[k], 0.01) * data.scale)


def test_targets_start_warm_and_survive_a_wild_start():
    X, Y = correlated(40, 60, tasks=12)
    model = Lasso(0.05, warm_start=True).fit(X, Y)
    cold, n_cold = model.coef_.copy(), model.n_iter_
    model.coef_[5] = 1e200
    model.fit(X, Y)
    assert_allclose(model.coef_, cold, atol=1e-9)
    assert max(np.delete(model.n_iter_, 5)) == 0 < min(n_cold)


def test_targets_without_a_penalty_keep_weak_directions():
    X = np.vander(np.linspace(1, 2, 60), 8)[:, :-1]
    Y = np.sin(np.outer(X[:, -1], np.arange(1, 11)))
    fitted = Lasso(1.0, penalty_factor=0.0).fit(X, Y).predict(X)
    basis = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, 60), 7))[0]
    assert_allclose(fitted, basis @ (basis.T @ Y), atol=1e-6)


@each("option", OPTIONS)
@each(("form", "is_weighted"), [("C", False), ("F", True), ("float32", True), ("csr", True)])
@each("p", [6, 40])
def test_leave_one_out_equals_refits(option, form, is_weighted, p, monkeypatch):
    X, y, weights = problem(24, p, 0, is_weighted)
    stacks = calls_to(monkeypatch, leave_one_out, "solve_stack")
    model = ElasticNetCV(l1_ratio=[0.5, 1], alphas=[0.3, 0.1, 0.03], cv=LeaveOneOut())
    model.set_params(**options_for(p)[option]).fit(FORMS[form](X), y, weights)
    assert stacks
    assert_errors_of_refits(model, X, y, weights, LeaveOneOut().split(X), folds=[0, 7, 17])


@each("widest", [0, 300])
def test_wide_leave_one_out_on_rows_and_in_stacks(widest, monkeypatch):
    """On rows, one fold's working set is out of order, with ends as far apart as it is long."""
    X, y = correlated(20, 300)
    monkeypatch.setattr(cost, "WIDEST_STACKED", widest)
    stacks = calls_to(monkeypatch, leave_one_out, "solve_stack")
    model = LassoCV(cv=LeaveOneOut()).fit(X, y)
    assert bool(stacks) == bool(widest)
    assert_errors_of_refits(model, X, y, None, LeaveOneOut().split(X), folds=[4])


def test_leave_one_out_with_several_tasks():
    X, Y, weights = problem(16, 5, 3, True)
    model = MultiTaskLassoCV(alphas=3, eps=0.1, cv=LeaveOneOut(), tol=1e-10).fit(X, Y, weights)
    assert_errors_of_refits(model, X, Y, weights, LeaveOneOut().split(X))


@each("form", ["C", "csc"])
@each("standardize", [False, True])
@each("odd", ["outlier in X", "outlier in y", "singleton", "heavy row", "timestamp"])
def test_nothing_cancels_when_a_row_is_left_out(form, standardize, odd):
    X, y, _ = problem(20, 5, 0, False)
    weights = np.ones(20)
    X[3, 0] += 1e9 * (odd == "outlier in X")
    y[3] += 1e9 * (odd == "outlier in y")
    weights[3] += 1e12 * (odd == "heavy row")
    X[:, 0] += 1.7e9 * (odd == "timestamp")
    if odd == "singleton":
        X[:, 1] = np.arange(20) == 3
    model = LassoCV(alphas=[0.1, 0.01], cv=LeaveOneOut(), standardize=standardize, tol=1e-10)
    model.fit(FORMS[form](X), y, weights)
    folds = [3] if odd == "heavy row" else [2, 3]
    assert_errors_of_refits(model, X, y, weights, LeaveOneOut().split(X), folds)


def test_as_many_folds_as_rows_keep_their_order(monkeypatch):
    X, y, _ = problem(12, 4, 0, False)
    stacks = calls_to(monkeypatch, leave_one_out, "solve_stack")
    for cv, is_stacked in (KFold(12, shuffle=True, random_state=0), False), (KFold(12), True):
        model = LassoCV(alphas=[0.1, 0.01], cv=cv).fit(X, y)
        assert bool(stacks) == is_stacked
        assert_errors_of_refits(model, X, y, None, cv.split(X))


@each("selection", ["cyclic", "random"])
def test_stacks_do_not_depend_on_the_number_of_threads(selection):
    X, Y = correlated(150, 40, tasks=200)
    results = []
    for n_threads in (1, 3):
        options = {"selection": selection, "random_state": 0}
        cv = LassoCV(alphas=10, cv=LeaveOneOut(), n_jobs=n_threads, **options).fit(X, Y[:, 0])
        with threadpool_limits(n_threads):
            results.append((cv.mse_path_, Lasso(0.02, **options).fit(X, Y).coef_))
    for one, three in zip(*results, strict=True):
        assert_array_equal(one, three)


def test_ctrl_c_stops_endless_stacks():
    X, Y = correlated(200, 60, tasks=100)
    with interrupted():
        Lasso(1e-3, tol=0, max_iter=10**9).fit(X, Y)
    with interrupted():
        LassoCV(tol=0, max_iter=10**9, cv=LeaveOneOut(), n_jobs=2).fit(X, Y[:, 0])
