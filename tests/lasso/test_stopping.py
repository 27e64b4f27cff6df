"""tol, max_iter, n_iter_, dual_gap_, warm starts and Ctrl-C."""

import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import Centred, assert_optimal, correlated, regression
from searches import interrupted
from sklearn.exceptions import ConvergenceWarning

from fastreg import ElasticNet, Lasso, LassoCV, MultiTaskLasso, lasso_path


@pytest.mark.parametrize("p", [40, 400])
@pytest.mark.parametrize("max_iter", [1, 3])
def test_short_fit_warns_and_reports_the_gap_on_all_features(p, max_iter):
    X, y = correlated(60, p)
    with pytest.warns(ConvergenceWarning, match=r"did not converge.*gap is \d"):
        model = Lasso(alpha=0.01, max_iter=max_iter).fit(X, y)
    data = Centred.of(X, y)
    assert model.n_iter_ == max_iter
    assert model.dual_gap_ == pytest.approx(data.gap(model.coef_, 0.01) * float(data.scale))


def test_zero_tol_is_never_met():
    with pytest.warns(ConvergenceWarning):
        model = Lasso(alpha=0.1, tol=0, max_iter=50).fit(*regression())
    assert model.n_iter_ == 50
    assert model.dual_gap_ > 0


@pytest.mark.parametrize(("cls", "tasks"), [(Lasso, 0), (ElasticNet, 0), (MultiTaskLasso, 3)])
def test_tol_below_rounding_ends_quietly(cls, tasks):
    X, y = correlated(80, 200, tasks=tasks)
    assert_optimal(cls(alpha=0.05, tol=1e-300).fit(X, y), X, y, gap=1e-12)


def test_cross_validation_warns_once():
    with pytest.warns(ConvergenceWarning, match=r"\d+ solves fell short") as caught:
        LassoCV(max_iter=1, alphas=[1, 0.1, 0.01]).fit(*correlated(60, 200))
    assert len(caught) == 1


@pytest.mark.parametrize(("cls", "tasks"), [(Lasso, 0), (Lasso, 2), (MultiTaskLasso, 3)])
@pytest.mark.parametrize("p", [30, 300])
def test_warm_refit_takes_no_sweeps(cls, tasks, p):
    X, y = correlated(60, p, tasks=tasks)
    model = cls(alpha=0.1, warm_start=True).fit(X, y)
    assert np.min(model.n_iter_) > 0
    assert np.max(model.fit(X, y).n_iter_) == 0


@pytest.mark.parametrize("p", [6, 200])
@pytest.mark.parametrize("stale", [1e-200, 1e8, 1e150])
def test_stale_warm_start_does_no_harm(p, stale):
    X, y = regression(p=p)
    model = Lasso(alpha=0.1, warm_start=True)
    model.coef_ = np.full(p, stale)
    assert_optimal(model.fit(X, y), X, y)


def test_warm_start_respects_new_constraints():
    X, y = regression()
    model = Lasso(alpha=0.1, warm_start=True).fit(X, y)
    assert_optimal(model.set_params(positive=True).fit(X, y), X, y)


def test_warm_start_of_another_width_is_refused_and_the_model_kept():
    X, y = regression()
    model = Lasso(alpha=0.1, warm_start=True).fit(X[:, :4], y)
    before = model.predict(X[:, :4])
    with pytest.raises(ValueError, match=r"warm_start.*6 features"):
        model.fit(X, y)
    assert_array_equal(model.predict(X[:, :4]), before)


def test_earlier_coefficients_are_not_overwritten():
    X, y = regression()
    model = Lasso(alpha=0.5, warm_start=True).fit(X, y)
    earlier, copy = model.coef_, model.coef_.copy()
    model.set_params(alpha=0.01).fit(X, y)
    lasso_path(X, y, alphas=[0.1], coef_init=earlier)
    assert_array_equal(earlier, copy)


@pytest.mark.parametrize(
    "model",
    [Lasso(alpha=1e-3, tol=0, max_iter=10**9), LassoCV(tol=0, max_iter=10**9, n_jobs=2)],
    ids=["fit", "cv"],
)
def test_ctrl_c_stops_an_endless_fit_and_its_workers(model):
    X, y = correlated(200, 600)
    with interrupted():
        model.fit(X, y)
    assert not hasattr(model, "coef_")
    before = time.process_time()
    threading.Event().wait(0.4)
    assert time.process_time() - before < 0.2  # a worker that ran on would use it all
