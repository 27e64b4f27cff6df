"""Each part of the solver does its job. The counters show it; the oracles check the answer."""

import numpy as np
import pytest
from fastreg._linalg.updated_cholesky import ratio_test_above
from fastreg._solver.subproblem.coordinate_descent import CoordinateDescent
from numpy.testing import assert_allclose, assert_array_equal
from oracles import assert_optimal, correlated, regression
from sklearn import linear_model

from fastreg import ElasticNet, Lasso, LassoCV, MultiTaskLasso, lasso_path
from fastreg._data.datasets import read_dataset
from fastreg._design.design import RowDesign
from fastreg._native import cost
from fastreg._penalty.penalty import ElasticNetPenalty, MultiTaskPenalty, are_free
from fastreg._solver import path_solver
from fastreg._solver.counters import counting
from fastreg._solver.results import SolverOptions

INF = np.inf


def counts_of(call, *arguments, **options):
    with counting() as counts:
        call(*arguments, **options)
    return counts


def solved(model, X, y, gap=1e-7):
    counts = counts_of(model.fit, X, y)
    assert_optimal(model, X, y, gap=gap)
    return counts


def test_counts_repeat_and_do_not_depend_on_threads():
    X, y = correlated(100, 1000)
    one, two = (counts_of(LassoCV(alphas=20, n_jobs=n).fit, X, y) for n in (1, 2))
    assert one == two
    assert min(one["scans"], one["sweeps"], one["work"]) > 0


def test_look_ahead_serves_several_alphas_with_each_scan(monkeypatch):
    X, y = correlated(200, 3000, rho=0.5)
    ahead = counts_of(lasso_path, X, y, eps=0.1)["scans"]
    monkeypatch.setattr(path_solver, "MAX_LOOKAHEAD", 1)
    assert 2 * ahead < counts_of(lasso_path, X, y, eps=0.1)["scans"]


def test_gradient_bounds_spare_the_scans_of_a_straight_path():
    X, _ = regression(200, 3000)
    assert counts_of(lasso_path, X, X[:, :3] @ [3, -2, 1.0])["scans"] <= 3  # for 100 alphas


def test_folds_share_their_scans():
    X, y = correlated(200, 3000, rho=0.5)
    alone = counts_of(lasso_path, X, y, eps=0.1)["scans"]
    assert counts_of(LassoCV(eps=0.1, cv=8).fit, X, y)["scans"] < 2.5 * alone


def test_working_set_spares_most_features():
    X, y = regression(200, 20_000)
    assert solved(Lasso(0.1), X, y)["work"] < 12 * X.size


def test_cholesky_step_finishes_what_sweeps_cannot():
    X, y = correlated(100, 60, rho=0.9999)
    counts = solved(Lasso(1e-4), X, y, gap=1e-10)
    assert counts["CholeskyStep"] > 0
    assert counts["sweeps"] < 60


def test_cholesky_factor_is_kept_along_a_path():
    X, y = correlated(2000, 400)
    rebuilding = 100 * cost.PRODUCT_WORK * 400**3 / 6
    assert counts_of(lasso_path, X, y)["work"] < rebuilding / 3


def test_extrapolation_speeds_up_sweeps_where_no_step_is_allowed(monkeypatch):
    monkeypatch.setattr(cost, "LARGEST_FACTOR", 0)
    X, y = correlated(200, 10, rho=0.995)
    ours, plain = (cls(1e-3, tol=1e-8, max_iter=10**5) for cls in (Lasso, linear_model.Lasso))
    counts = solved(ours, X, y)
    assert counts["CholeskyStep"] == 0 < counts["extrapolations"]
    assert ours.n_iter_ < plain.fit(X, y).n_iter_ / 2


def test_semismooth_step_serves_supports_far_wider_than_the_rows():
    X, y = correlated(30, 2000, rho=0.999)
    counts = solved(ElasticNet(0.1, l1_ratio=0.01), X, y)
    assert counts["SemismoothStep"] > 0
    assert counts["sweeps"] < 200


def test_group_step_finishes_several_tasks():
    X, Y = correlated(100, 60, rho=0.999, tasks=3)
    counts = solved(MultiTaskLasso(1e-3), X, Y)
    assert counts["GroupStep"] > 0
    assert counts["sweeps"] < 200


def test_orthogonal_step_is_taken_only_where_cross_products_lose_the_answer():
    years = np.arange(1990.0, 2021)
    X, y = years[:, None] ** np.arange(1, 5), ((years - 2005) / 10) ** 4
    model = Lasso(1e-300)
    assert counts_of(model.fit, X, y)["OrthogonalStep"] > 0
    assert_allclose(model.coef_[-1], 1e-4, rtol=1e-5)
    assert counts_of(model.fit, *regression())["OrthogonalStep"] == 0


def test_ratio_test_stops_at_the_limit_and_goes_on_with_the_rest():
    hessian = np.array([[2.0, 1.0], [1.0, 2.0]])
    move = ratio_test_above(np.linalg.cholesky(hessian).T, [-4.0, 1.0], np.array([-1.0, -9.0]))
    assert_allclose(move, [-1.0, 1.0])  # unlimited, it would be (-3, 2)


def test_penalty_knows_where_features_enter():
    table = np.array([[1, 0, -INF, INF], [0.1, 0, 0, INF], [0, 0, -INF, INF], [2, 1, 1, 3.0]])
    penalty = ElasticNetPenalty(table)
    assert_array_equal(penalty.thresholds(), [[1, 0.1, 0, 2], [1, INF, 0, INF]])
    assert_array_equal(penalty.always_active(), [2, 3])
    assert penalty.largest_alpha(np.array([[-0.5, -9, 9, 0.9]])) == 0.5
    assert penalty.largest_alpha(np.array([[-0.5, -9, 9, 6.0]])) == 2
    assert MultiTaskPenalty(table[:1]).largest_alpha(np.array([[3.0], [-4.0]])) == 5
    assert are_free(np.array([[0.0, 1, 0, 3]]), table).tolist() == [False, True, True, False]


def test_another_subproblem_solver_can_be_passed_in():
    batches = []

    class Recording(CoordinateDescent):
        def solve(self, batch, *roughness):
            batches.append(batch.size)
            super().solve(batch, *roughness)

    design = RowDesign(read_dataset(*regression(50, 200)), centred=True)
    penalty = ElasticNetPenalty(np.tile([1, 0, -INF, INF], (200, 1)))
    options = SolverOptions(1e-8, 100)
    found = path_solver.PathSolver(design, penalty, Recording, np.array([0.1]), options).solve()
    gradient = design.gradient_at(found[0].features, found[0].coefs[0])
    assert batches
    assert np.abs(gradient).max() == pytest.approx(0.1)
