"""Logistic and Poisson fits, judged by their optimality conditions in NumPy."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from likelihoods import KINDS, assert_optimal, model_for, optimality, outcomes, problem
from numpy.testing import assert_allclose, assert_array_equal
from oracles import correlated
from scipy import sparse, special
from sklearn import linear_model
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning

import fastreg
from fastreg._data.reading import read_source
from fastreg._design.design import RowDesign
from fastreg._native import cost
from fastreg._path import newton_problem
from fastreg._solver.proximal_newton import all_columns, factory, hessians

each, pick = pytest.mark.parametrize, st.sampled_from
FORMS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
    "coo": sparse.coo_array,
}


@settings(max_examples=250)
@given(
    kind=pick(KINDS),
    shape=pick([(12, 3), (60, 10), (300, 30), (40, 120), (150, 200)]),
    form=pick(list(FORMS)),
    rho=pick([0, 0.9, 0.999]),
    units=pick([0, 3]),
    strength=pick([0.5, 3, 30]),  # the last all but separates the classes
    rarity=pick([0, 4]),
    weighing=pick(["none", "counts", "spread"]),
    alpha=pick([0.3, 0.01, 1e-4]),
    l1_ratio=pick([0, 0.5, 1]),
    fit_intercept=st.booleans(),
    standardize=st.booleans(),
    has_factors=st.booleans(),
    seed=st.integers(0, 999),
)
def test_default_settings_reach_the_minimum(
    kind, shape, form, rho, units, strength, rarity, weighing, alpha, has_factors, seed,
    l1_ratio, fit_intercept, standardize,
):  # fmt: skip
    rng, (n, p) = np.random.default_rng(seed), shape
    X = correlated(n, p, rho, seed=seed)[0]
    X = X + 100 * rng.standard_normal(p) if form in "CF" and fit_intercept else X
    X = X if form in "CF" else X * (rng.random(shape) < 0.3)
    y = outcomes(X, kind, seed, strength, rarity)
    X = FORMS[form](X * 10.0 ** rng.uniform(-units, units, p))
    weights = {
        "counts": rng.integers(0, 4, n) + (np.arange(n) < 4),
        "spread": rng.lognormal(0, 2, n),
    }.get(weighing)
    model = model_for(
        kind, alpha, n if weights is None else weights.sum(), l1_ratio=l1_ratio,
        fit_intercept=fit_intercept, standardize=standardize,
        penalty_factor=rng.choice([0.3, 1, 5, np.inf], p) if has_factors else None,
    ).fit(X, y, weights)  # fmt: skip
    kkt, objective = optimality(model, X, y, weights)
    assert kkt <= 1e-4
    tight_kkt, least = optimality(
        clone(model).set_params(tol=1e-8).fit(X, y, weights), X, y, weights
    )
    assert tight_kkt <= 1e-8
    assert objective - least <= model.dual_gap_ + 1e-9 * (1 + objective)


@each("load", [load_breast_cancer, load_wine, load_iris])
@each("l1_ratio", [0, 0.5, 1])
@each("C", [1e-3, 1, 1e4])
def test_unscaled_real_data_is_solved_exactly(load, l1_ratio, C):
    X, y = load(return_X_y=True)
    assert_optimal(fastreg.LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y), X, y, kkt=1e-11)


@each("l1_ratio", [0, 0.5, 1])
def test_ten_classes_converge(l1_ratio):
    X, y = load_digits(return_X_y=True)
    assert_optimal(fastreg.LogisticRegression(l1_ratio=l1_ratio).fit(X, y), X, y, kkt=1e-5)


@each("kind", KINDS)
@each("alpha", [0, 0.05])
def test_agrees_with_a_converged_scikit_learn(kind, alpha):
    X, y = problem(kind, n=300)
    ours = model_for(kind, alpha, len(y)).fit(X, y)
    theirs = getattr(linear_model, type(ours).__name__)(solver="newton-cg", tol=1e-12)
    if kind == "poisson":
        theirs.set_params(alpha=alpha, solver="newton-cholesky")
    else:
        theirs.set_params(C=1 / ours.alpha if alpha else 1e30)
    assert_allclose(ours.coef_, theirs.fit(X, y).coef_, atol=1e-7)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-7)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


def test_closed_forms_for_a_table():
    X = np.repeat([[0.0], [1.0]], [10, 20], axis=0)
    y = np.repeat([0, 1, 0, 1], [8, 2, 5, 15])
    odds = fastreg.LogisticRegression(C=np.inf).fit(X, y)
    assert_allclose([odds.intercept_[0], odds.coef_[0, 0]], np.log([2 / 8, 15 / 5 * 4]), rtol=1e-13)
    rates = fastreg.PoissonRegressor(alpha=0).fit(X, y)
    assert_allclose(rates.predict([[0], [1]]), [0.2, 0.75], rtol=1e-13)


@each("kind", KINDS)
@each("form", ["C", "F", "csr", "csc"])
@each("fit_intercept", [True, False])
@each(
    ("l1_ratio", "limits"),
    [
        (0, {}),
        (0, {"LARGEST_COPIED": 0}),
        (0, {"LARGEST_COPIED": 0, "LARGEST_FACTOR": 0}),
        (0, {"LARGEST_COPIED": 0, "LARGEST_FACTOR": 0, "CACHE_VALUES": 0}),
        (0, {"LARGEST_COUPLED_FACTOR": 0}),
        (0, {"LARGEST_COPIED": 0, "FEWEST_HESSIAN_ROWS": 0}),
        (0.7, {}),
        (0.7, {"LARGEST_COPIED": 0}),
        (0.7, {"LARGEST_COPIED": 0, "FEWEST_HESSIAN_ROWS": 0}),
        (0.7, {"LARGEST_SHARED_GRAM": 0}),
        (0.7, {"LARGEST_SHARED_GRAM": 0, "FEW_FEATURES": 0, "SMALL_SWEEP": 0, "LARGEST_GRAM": 0}),
    ],
    ids=str,
)
def test_every_method_gives_the_same_fit(monkeypatch, kind, form, fit_intercept, l1_ratio, limits):
    X, y = problem(kind, n=1500, p=12)
    X[:, 2:] *= np.random.default_rng(0).random((1500, 10)) < 0.15
    X[:, 1] += 5 if "CACHE_VALUES" in limits else 50
    weights = np.arange(1500) % 4
    model = model_for(
        kind, 0.002, weights.sum(), l1_ratio=l1_ratio, fit_intercept=fit_intercept, tol=1e-9
    )
    for name, value in limits.items():
        monkeypatch.setattr(cost, name, value)
    if "LARGEST_SHARED_GRAM" not in limits:
        monkeypatch.setattr(all_columns, "WORKING_PASSES", 1e9)  # Whole Hessians then always pay.
    assert_optimal(model.fit(FORMS[form](X), y, weights), X, y, weights, kkt=1e-9)


@each("form", ["C", "F", "csr"])
def test_the_hessian_of_all_classes_at_once_is_that_of_the_formula(form):
    X, y = problem("multinomial", n=300, p=5)
    X[X < 0] = 0.0
    weights = np.arange(300) % 3.0
    design = RowDesign(read_source(FORMS[form](X), y * 1.0, weights).rows, centred=True)
    Z = np.c_[(X - design.x.mean) / design.x.scale, np.ones(300)][weights > 0]
    p = np.random.default_rng(0).dirichlet(np.ones(4), len(Z))
    by_row = p[:, :, None] * (np.eye(4) - p[:, None, :])
    expected = np.einsum("i,ikl,ia,ib->kalb", design.sample.weights, by_row, Z, Z)
    assert_allclose(hessians.class_hessian(design, p.T), expected, atol=1e-14)


def test_tall_data_takes_whole_hessians_and_wide_data_does_not(monkeypatch):
    methods, choose = [], factory.hessians_pay
    monkeypatch.setattr(
        factory, "hessians_pay", lambda *a: methods.append(choose(*a)) or methods[-1]
    )
    for shape, C in [((3000, 100), 1), ((1000, 900), 0.03)]:
        fastreg.LogisticRegression(C=C, l1_ratio=1).fit(*problem("binary", *shape))
    assert methods == [True, False]
    X, y = problem("multinomial", 3000, 30)
    for C in 10, 0.02:  # Few of the classes' coefficients survive the stronger penalty.
        fastreg.LogisticRegression(C=C, l1_ratio=1).fit(X, y)
    assert methods[2:] == [True, False]


@each("l1_ratio", [0, 1])
def test_a_sampled_hessian_gives_way_to_a_rare_level(monkeypatch, l1_ratio):
    monkeypatch.setattr(newton_problem, "rows_if_smooth", lambda *_: None)
    X, y = problem("binary", n=40_000, p=10)
    X[:, 9] = np.isin(np.arange(len(y)), [4, 5])
    y[4:6] = 0, 1
    shares, whole = [], all_columns.LossOnAllColumns.full_hessian
    monkeypatch.setattr(
        all_columns.LossOnAllColumns,
        "full_hessian",
        lambda s, p: shares.append(s.sampled_share) or whole(s, p),
    )
    assert_optimal(fastreg.LogisticRegression(C=100, l1_ratio=l1_ratio).fit(X, y), X, y, kkt=1e-5)
    assert shares[0] < shares[-1] == 1


@each("kind", KINDS)
@each("l1_ratio", [0, 1])
@each("scale", [1e-120, 1e-8, 1e8, 1e120])
def test_standardized_fit_does_not_depend_on_units(kind, l1_ratio, scale):
    X, y = problem(kind)
    model, units = model_for(kind, 0.02, len(y), l1_ratio=l1_ratio, standardize=True), np.ones(8)
    units[::2] = scale
    assert_allclose(clone(model).fit(X * units, y).coef_ * units, model.fit(X, y).coef_, atol=1e-9)


@each("size", [1e-12, 1e9])
def test_counts_of_any_size_only_move_the_intercept(size):
    X, y = problem("poisson")
    plain = fastreg.PoissonRegressor(alpha=0.1, l1_ratio=0.5).fit(X, y)
    scaled = fastreg.PoissonRegressor(alpha=0.1 * size, l1_ratio=0.5).fit(X, y * size)
    assert_allclose(scaled.coef_, plain.coef_, atol=1e-9)
    assert scaled.intercept_ == pytest.approx(plain.intercept_ + np.log(size))


def test_exposure_as_weights_is_an_offset():
    X, counts = problem("poisson")
    exposure = np.random.default_rng(0).uniform(0.1, 5, len(counts))
    model = fastreg.PoissonRegressor(alpha=0).fit(X, counts / exposure, exposure)
    assert_allclose(
        np.c_[X, np.ones(len(X))].T @ (counts - exposure * model.predict(X)), 0, atol=1e-9
    )


@each("kind", KINDS)
def test_powers_of_a_year_are_fitted_without_a_penalty(kind):
    years = np.random.default_rng(0).integers(1980, 2020, 400).astype(float)
    centred = np.vander((years - 2000) / 10, 4)[:, :3]
    y, model = outcomes(centred, kind), model_for(kind, 0, 400)
    want = optimality(clone(model).fit(centred, y), centred, y)[1]
    X = np.vander(years, 4)[:, :3]
    assert optimality(model.fit(X, y), X, y)[1] == pytest.approx(want, rel=1e-7)


@each("kind", KINDS)
def test_dependent_columns_get_the_least_norm(kind):
    X, y = problem(kind, n=300, p=3)
    single = model_for(kind, 0, 300).fit(X, y).coef_
    double = model_for(kind, 0, 300).fit(np.hstack([X, 2 * X]), y).coef_
    assert_allclose(double, np.hstack([single / 5, 2 * single / 5]), atol=1e-9)


@each("form", ["C", "csr"])
@each("n_classes", [2, 3])
@each("p", [2, 200])
def test_separable_classes_end_quickly_with_a_warning(form, n_classes, p):
    X = np.random.default_rng(0).standard_normal((90, p))
    y = np.digitize(X[:, 0], [0.0, 1.0][: n_classes - 1])
    with pytest.warns(ConvergenceWarning, match="separable") as caught:
        model = fastreg.LogisticRegression(alpha=0).fit(FORMS[form](X), y)
    assert (len(caught), model.score(X, y)) == (1, 1)
    assert model.n_iter_[0] <= 25


@each("kind", KINDS)
@each("l1_ratio", [None, 0, 1])
def test_a_level_with_one_outcome_is_pointed_out_unless_it_is_penalised(kind, l1_ratio):
    X, y = problem(kind, n=300)
    X[:, 7] = (y == 0) & (np.arange(300) % 5 == 0)
    options = {} if l1_ratio is None else {"l1_ratio": l1_ratio, "penalty_factor": [1] * 7 + [0]}
    with pytest.warns(ConvergenceWarning, match="separable") as caught:
        model = model_for(kind, 0.01 * bool(options), 300, **options).fit(X, y)
    assert len(caught) == 1
    assert_optimal(model, X, y, kkt=1e-5)
    if options:
        assert_optimal(model.set_params(penalty_factor=[0] + [1] * 7).fit(X, y), X, y)


@each("size", [1e3, 1e5, 1e7])
@each("label", [0, 1])
def test_an_outlier_is_not_taken_for_separation(size, label):
    X, y = problem("binary", n=300, p=3)
    X[0, 0], y[0] = size, label
    model = fastreg.LogisticRegression(C=np.inf).fit(X, y)
    residuals = y - special.expit(model.decision_function(X))
    assert_allclose(residuals @ X, 0, atol=1e-6)


def test_nothing_overflows():
    X, y = problem("binary")
    far = 1e6 * X
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for kind in KINDS:
            model = model_for(kind, 0.01, 120, warm_start=True).fit(X, y := outcomes(X, kind))
            if kind == "poisson":
                assert np.isfinite(model.predict(far)).all()
            else:
                assert np.isfinite(model.predict_log_proba(far)).all()
                assert_allclose(model.predict_proba(far).sum(axis=1), 1)
            assert_optimal(model.fit(far, y), far, y)


@each("kind", KINDS)
@each("l1_ratio", [0, 1])
def test_a_warm_start_at_the_solution_takes_at_most_one_step(kind, l1_ratio):
    X, y = problem(kind, p=100)
    model = model_for(kind, 0.03, 120, l1_ratio=l1_ratio, warm_start=True).fit(X + 5, y)
    coef, cold = model.coef_, np.max(model.n_iter_)
    assert np.max(model.fit(X + 5, y).n_iter_) <= 1 < cold
    assert_allclose(model.coef_, coef, atol=1e-4)


@each("kind", KINDS)
@each("l1_ratio", [0, 1])
def test_max_iter_bounds_the_steps(kind, l1_ratio):
    X, y = problem(kind, p=100, strength=3)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = model_for(kind, 0.001, 120, l1_ratio=l1_ratio, max_iter=2).fit(X, y)
    assert np.max(model.n_iter_) == 2
    least = optimality(clone(model).set_params(max_iter=100).fit(X, y), X, y)[1]
    assert 0 < optimality(model, X, y)[1] - least <= model.dual_gap_


@each("kind", KINDS)
def test_a_strong_penalty_leaves_the_null_model(kind):
    X, y = problem(kind, p=100)
    model = model_for(kind, 1e3, 120, l1_ratio=1).fit(X, y)
    assert_array_equal(model.coef_, 0)
    assert_optimal(model, X, y, kkt=1e-14)
