"""`QuantileRegressor` against the linear program, and `HuberRegressor` against its conditions."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import correlated
from scipy import optimize, sparse
from searches import interrupted
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import OneHotEncoder

import fastreg
from fastreg import HuberRegressor, QuantileRegressor
from fastreg._robust import huber, normal_equations

each, pick = pytest.mark.parametrize, st.sampled_from
BOTH = [HuberRegressor(alpha=0.5), QuantileRegressor(alpha=0.01)]
KINDS = ["gaussian", "collinear", "raw", "dummies", "ties"]
FORMS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
    "lazy": lambda X: fastreg.hstack([X[:, :1], X[:, 1:]]),
}


def problem(kind, n_rows, n_features, seed=0):
    rng = np.random.default_rng(seed)
    X = correlated(n_rows, n_features, 0.999 if kind == "collinear" else 0, seed=seed)[0]
    if kind == "dummies":
        codes = rng.integers(0, max(n_features // 3, 2), (n_rows, 3))
        X = OneHotEncoder(sparse_output=False).fit_transform(codes)
    y = 3 + 2 * X[:, 0] - X[:, -1] + rng.standard_t(2, n_rows) / 2
    if kind == "raw":
        X = (X + 20 * rng.standard_normal(n_features)) * 10.0 ** rng.integers(-2, 4, n_features)
    return (X.round(), y.round()) if kind == "ties" else (X, y)


def pinball_objective(model, X, y, weights, factors=1.0):
    residuals = y - X @ model.coef_ - model.intercept_
    losses = np.maximum(model.quantile * residuals, (model.quantile - 1) * residuals)
    return np.average(losses, weights=weights) + model.alpha * np.sum(factors * abs(model.coef_))


def linear_program(model, X, y, weights):
    """Return the least objective, as the most of the dual program."""
    shares = weights / weights.sum()
    X = sparse.csr_array(X)
    result = optimize.linprog(
        -y,
        A_ub=sparse.vstack([X.T, -X.T]),
        b_ub=np.full(2 * X.shape[1], model.alpha),
        A_eq=np.full((1, len(y)), float(model.fit_intercept)),
        b_eq=[0],
        bounds=np.column_stack([(model.quantile - 1) * shares, model.quantile * shares]),
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    assert result.success
    return -result.fun


def huber_objective(model, X, y, weights):
    sizes = np.abs(y - X @ model.coef_ - model.intercept_) / model.scale_
    losses = np.where(sizes < model.epsilon, sizes**2, model.epsilon * (2 * sizes - model.epsilon))
    return model.scale_ * (weights @ (1 + losses)) + model.alpha * model.coef_ @ model.coef_


def assert_huber_optimal(model, X, y, weights):
    """Some slopes u of the loss must balance the ridge, and have a mean square of at most one."""
    residuals = y - X @ model.coef_ - model.intercept_
    pull = model.alpha * model.coef_
    if model.fit_intercept:
        X = np.column_stack([X - X.mean(axis=0), np.ones(len(y))])
        pull = np.append(pull, 0)
    norms = np.sqrt(weights @ X**2 * weights.sum()) + 1e-300
    weighted = (X * weights[:, None] / norms).T
    if model.scale_ > 1e-6:
        slopes = (residuals / model.scale_).clip(-model.epsilon, model.epsilon)
        assert_allclose(np.average(slopes**2, weights=weights), 1, atol=1e-6)
    else:  # A row that is fitted exactly may have any slope within the limits.
        is_free = (np.abs(residuals) < 1e-5) & (weights > 0)
        slopes = np.where(is_free, 0, model.epsilon * np.sign(residuals))
        slopes[is_free] = optimize.lsq_linear(
            weighted[:, is_free],
            pull / norms - weighted @ slopes,
            (-model.epsilon, model.epsilon),
            method="bvls",
        ).x
    assert_allclose(weighted @ slopes, pull / norms, atol=1e-5)


@settings(max_examples=200)
@given(
    kind=pick(KINDS),
    shape=pick([(8, 2), (100, 6), (400, 60), (60, 45), (40, 250)]),
    form=pick(list(FORMS)),
    quantile=pick([0.5, 0.1, 0.97]),
    alpha=pick([0, 1e-3, 0.03, 1]),
    has_weights=st.booleans(),
    fit_intercept=st.booleans(),
    seed=st.integers(0, 999),
)
def test_the_quantile_objective_is_that_of_the_linear_program(
    kind, shape, form, quantile, alpha, has_weights, fit_intercept, seed
):
    X, y = problem(kind, *shape, seed)
    weights = np.ones(len(y))
    if has_weights:
        weights[2:] = np.random.default_rng(seed).choice([0, 0.3, 1, 5], len(y) - 2)
    model = QuantileRegressor(quantile=quantile, alpha=alpha, fit_intercept=fit_intercept)
    model.fit(FORMS[form](X), y, weights)
    least = linear_program(model, X, y, weights)
    assert_allclose(pinball_objective(model, X, y, weights), least, rtol=1e-7, atol=1e-8)


@each("kind", KINDS)
@each("n_rows", [4900, 8000])
@each(("quantile", "alpha"), [(0.5, 0), (0.9, 0.01)])
def test_merging_rows_keeps_the_quantile_objective(kind, n_rows, quantile, alpha):
    X, y = problem(kind, n_rows, 4)
    model = QuantileRegressor(quantile=quantile, alpha=alpha).fit(X, y)
    weights = np.ones(n_rows)
    least = linear_program(model, X, y, weights)
    assert_allclose(pinball_objective(model, X, y, weights), least, rtol=1e-8)


@each("n_features", [300, 900])
@each("alpha", [0, 1e-4, 3e-3])
@each("fit_intercept", [False, True])
def test_wide_sparse_quantiles_on_either_side_of_the_simplex_method(
    n_features, alpha, fit_intercept
):
    X = sparse.random(200, n_features, density=0.03, format="csr", random_state=0)
    y = problem("gaussian", 200, 2)[1]
    model = QuantileRegressor(quantile=0.3, alpha=alpha, fit_intercept=fit_intercept).fit(X, y)
    least = linear_program(model, X, y, np.ones(200))
    assert_allclose(pinball_objective(model, X, y, np.ones(200)), least, rtol=1e-7, atol=1e-8)


def test_huber_names_its_limit_on_wide_sparse_data(monkeypatch):
    X = sparse.random(200, 900, density=0.03, format="csr", random_state=0)
    y = problem("gaussian", 200, 2)[1]
    assert_huber_optimal(HuberRegressor().fit(X, y), X.toarray(), y, np.ones(200))
    monkeypatch.setattr(huber, "WIDEST_DENSE_FACTOR", 199)
    with pytest.warns(ConvergenceWarning, match="Its scale fell to zero"):
        HuberRegressor().fit(X, y)


@each("model", [HuberRegressor(alpha=0), QuantileRegressor(alpha=0)], ids=repr)
@each(("x_unit", "y_unit"), [(1e-170, 1), (1, 1e-170), (1e100, 1e100)])
def test_extreme_units_change_nothing(model, x_unit, y_unit):
    X, y = problem("gaussian", 201, 3)
    expected = model.fit(X, y).coef_
    assert_allclose(model.fit(X * x_unit, y * y_unit).coef_ * x_unit / y_unit, expected, rtol=1e-6)


def test_the_l1_term_leaves_exact_zeros():
    X, y = problem("gaussian", 200, 30)
    ours = QuantileRegressor(alpha=0.05).fit(X, y)
    theirs = linear_model.QuantileRegressor(alpha=0.05).fit(X, y)
    assert_array_equal(ours.coef_ != 0, theirs.coef_ != 0)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)


@settings(max_examples=200)
@given(
    kind=pick(KINDS),
    shape=pick([(8, 2), (100, 6), (400, 60), (100, 33), (100, 45), (60, 55), (40, 250)]),
    form=pick(list(FORMS)),
    epsilon=pick([1.05, 1.35, 3]),
    alpha=pick([1e-4, 1, 100]),
    has_weights=st.booleans(),
    fit_intercept=st.booleans(),
    seed=st.integers(0, 999),
)
def test_huber_meets_its_optimality_conditions(
    kind, shape, form, epsilon, alpha, has_weights, fit_intercept, seed
):
    X, y = problem(kind, *shape, seed)
    weights = np.ones(len(y))
    if has_weights:
        weights[2:] = np.random.default_rng(seed).choice([0, 0.3, 1, 5], len(y) - 2)
    model = HuberRegressor(epsilon=epsilon, alpha=alpha, fit_intercept=fit_intercept)
    model.fit(FORMS[form](X), y, weights)
    assert_huber_optimal(model, X, y, weights)
    sizes = np.abs(y - model.predict(X)) - epsilon * model.scale_
    assert_array_equal(model.outliers_[abs(sizes) > 1e-5], sizes[abs(sizes) > 1e-5] > 0)


@each("kind", KINDS)
def test_a_strong_ridge_on_nearly_square_data_converges(kind):
    """The interior-point method circles round the scale of a few such problems."""
    for seed in range(100):
        X, y = problem(kind, 60, 30, seed)
        model = HuberRegressor(epsilon=3, alpha=100, fit_intercept=False).fit(X, y)
        assert_huber_optimal(model, X, y, np.ones(60))


def test_more_dummies_than_rows_with_no_penalty():
    for seed in range(50):
        X, y = problem("dummies", 6, 2, seed)
        model = QuantileRegressor(alpha=0).fit(X, y)
        least = linear_program(model, X, y, np.ones(6))
        assert_allclose(pinball_objective(model, X, y, np.ones(6)), least, atol=1e-8)


@each("is_iterative", [False, True])
@each("has_dense_factor", [False, True])
def test_each_linear_solver_for_sparse_columns(monkeypatch, is_iterative, has_dense_factor):
    monkeypatch.setattr(huber, "FACTOR_WORK_PER_ENTRY", 0 if is_iterative else np.inf)
    monkeypatch.setattr(normal_equations, "WIDEST_DENSE_FACTOR", np.inf if has_dense_factor else 0)
    X, y = problem("dummies", 1000, 150)
    weights = np.ones(1000)
    assert_huber_optimal(HuberRegressor().fit(sparse.csr_array(X), y), X, y, weights)
    model = QuantileRegressor(alpha=0).fit(sparse.csr_array(X), y)
    assert_allclose(pinball_objective(model, X, y, weights), linear_program(model, X, y, weights))


@each("model", [HuberRegressor(alpha=0), QuantileRegressor(alpha=0)], ids=repr)
def test_raw_powers_of_a_year_fit_as_centred_ones_do(model):
    rng = np.random.default_rng(0)
    years = rng.uniform(1990, 2020, 301)
    y = ((years - 2005) / 10) ** 3 + rng.standard_t(2, 301)
    raw, centred = (np.vander(x, 4)[:, :3] for x in (years, years - 2005))
    expected = model.fit(centred, y).predict(centred)
    assert_allclose(model.fit(raw, y).predict(raw), expected, atol=1e-5)


@each("model", BOTH, ids=repr)
@each("wild", [1e5, 1e8, 1e20, 9.97e36, 1e140])
@each(("shape", "form"), [((201, 3), "C"), ((6000, 3), "F"), ((201, 90), "csr")])
def test_a_wild_outlier_counts_no_more_than_a_mild_one(model, wild, shape, form):
    X, y = problem("gaussian", *shape)
    X = FORMS[form](X)
    signs = np.array([1, 1, -1])
    expected = model.fit(X, np.append(1e3 * signs, y[3:])).predict(X)
    assert_allclose(model.fit(X, np.append(wild * signs, y[3:])).predict(X), expected, atol=1e-5)


def test_a_wild_outlier_among_mostly_zeros():
    X, y = problem("gaussian", 201, 3)
    y = (y - 4).clip(0)
    model = QuantileRegressor(quantile=0.9, alpha=0)
    mild, wild = (model.fit(X, np.append(first, y[1:])).coef_ for first in (1e3, 1e20))
    assert_allclose(wild, mild, atol=1e-7)


@each("model", [HuberRegressor(alpha=0), QuantileRegressor(alpha=0)], ids=repr)
def test_far_values_that_a_column_explains_are_followed(model):
    X, y = problem("gaussian", 201, 3)
    is_far = np.arange(201) < 41
    X = np.column_stack([X, is_far])
    y[-1] = 1e30
    near = model.fit(X, y).coef_
    assert_allclose(model.fit(X, y + 1e8 * is_far).coef_ - [0, 0, 0, 1e8], near, atol=1e-3)


@each("model", BOTH, ids=repr)
@each("form", ["C", "csr"])
def test_factors_and_standardize_are_a_change_of_units(model, form):
    X, y = problem("raw", 201, 4)
    factors = np.array([2, 0.5, 1, np.inf])
    units = X.std(axis=0) * (np.sqrt(factors) if hasattr(model, "epsilon") else factors)
    expected = model.fit(X / units, y).coef_ / units
    other = type(model)(alpha=model.alpha, standardize=True, penalty_factor=factors)
    assert_allclose(other.fit(FORMS[form](X), y).coef_, expected, rtol=1e-6)


@each("model", BOTH, ids=repr)
def test_float32_constants_and_exact_fits(model):
    X, y = problem("gaussian", 201, 3)
    single = X.astype(np.float32)
    assert_allclose(model.fit(single, y).coef_, model.fit(single.astype(float), y).coef_)
    assert_allclose(model.fit(X, np.full(201, 7.0)).predict(X), 7)
    assert_allclose(model.fit(X, X @ [1, 2, 3]).coef_, [1, 2, 3], atol=1e-7)
    assert_array_equal(model.fit(np.ones((201, 2)), y).coef_, 0)


def test_huber_is_no_worse_than_scikit_learn_where_that_converges():
    X, y = problem("gaussian", 300, 5)
    ours, theirs = HuberRegressor().fit(X, y), linear_model.HuberRegressor().fit(X, y)
    assert huber_objective(ours, X, y, np.ones(300)) <= huber_objective(theirs, X, y, np.ones(300))
    assert_allclose(ours.scale_, theirs.scale_, rtol=1e-4)


@each(
    "model", [HuberRegressor(max_iter=1), QuantileRegressor(alpha=0, solver_options={"maxiter": 1})]
)
def test_too_few_steps_warn(model):
    with pytest.warns(ConvergenceWarning):
        model.fit(*problem("gaussian", 100, 5))


@each("model", BOTH, ids=repr)
def test_dask_is_refused_by_name(model):
    X, y = problem("gaussian", 50, 3)
    with pytest.raises(TypeError, match="needs X in memory"):
        model.fit(da.from_array(X), y)


@each("model", [HuberRegressor(), QuantileRegressor(alpha=0)], ids=repr)
def test_ctrl_c_stops_a_fit(model):
    X, y = problem("gaussian", 3000, 1500)
    with interrupted():
        model.fit(X, y)
