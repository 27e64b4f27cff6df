import numpy as np
import pytest
from direct_oracles import FORMS, KINDS, SHAPES, Problem, assert_solves, awkward, gaussian
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import peak_bytes
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastreg import GradientDescentRegressor, LinearRegression, Ridge, RidgeCV
from fastreg._ridge import forms

each = pytest.mark.parametrize
MODELS = [LinearRegression, Ridge, RidgeCV, GradientDescentRegressor]


@parametrize_with_checks(
    [Ridge(), Ridge(positive=True)],
    expected_failed_checks=lambda _: {
        "check_non_transformer_estimators_n_iter": "n_iter_ is None, as in scikit-learn's Ridge"
    },
)
def test_estimator_conventions(estimator, check):
    check(estimator)


@each("alpha", [1e-9, 1.0])
@each("form", FORMS)
@each("shape", SHAPES)
@each("kind", KINDS)
def test_awkward_data_gets_the_exact_answer(kind, shape, form, alpha):
    X, y, weights = problem = awkward(kind, *SHAPES[shape])
    assert_solves(Ridge(alpha).fit(FORMS[form](X), y, weights), problem, alpha)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    seed=st.integers(0, 2**32),
    n=st.integers(2, 14),
    p=st.integers(1, 20),
    decades=st.sampled_from([0, 2, 8]),
    alpha=st.sampled_from([0, 1e-12, 1e-3, 1, 1e9]),
    form=st.sampled_from(list(FORMS)),
    intercept=st.booleans(),
    twins=st.booleans(),
)
def test_any_shape_and_units_match_the_oracle(seed, n, p, decades, alpha, form, intercept, twins):
    rng = np.random.default_rng(seed)
    X, y = gaussian(n, p, seed=seed)
    X = (X * (rng.random((n, p)) < 0.8) + rng.choice([0, 0, 100], p)) * 10 ** (
        decades * rng.uniform(-1, 1, p)
    )
    if twins:
        X[:, rng.integers(p)] = 4 * X[:, rng.integers(p)]
    problem = Problem(X, y, rng.uniform(0.1, 2, n))
    model = Ridge(alpha, fit_intercept=intercept).fit(FORMS[form](X), y, problem.weights)
    assert_solves(model, problem, alpha)


@each("shape", SHAPES)
def test_each_target_takes_its_own_alpha(shape):
    X, Y = gaussian(*SHAPES[shape], targets=3)
    model = Ridge([5.0, 0.1, 5.0]).fit(X, Y)
    assert_allclose(model.coef_, linear_model.Ridge(np.array([5, 0.1, 5])).fit(X, Y).coef_)


@each("solver", ["cholesky", "svd", "sparse_cg", "lsqr", "sag", "saga"])
def test_named_solvers_agree_and_are_reported(solver):
    X, y = gaussian()
    model = Ridge(solver=solver, tol=1e-10, random_state=0).fit(X, y)
    assert model.solver_ == solver
    assert_solves(model, Problem(X, y), 1.0)


@each("shape", [(20_000, 100), (100, 40_000)])
@each("unit", [1, 1e9])
def test_X_is_not_copied(shape, unit):
    X, y = gaussian(*shape)
    X[:, 7] *= unit
    assert peak_bytes(lambda: Ridge().fit(X, y)) < X.nbytes / 3


@pytest.fixture
def thin_rows_are_iterated(monkeypatch):
    monkeypatch.setattr(forms, "THIN_ALLOWANCE", 0)


def large_sparse(n, p, units):
    rng = np.random.default_rng(0)
    where = rng.integers(n, size=30_000), rng.integers(p, size=30_000)
    X = sparse.csr_array((rng.random(30_000), where), shape=(n, p))
    y = X @ rng.standard_normal(p) + rng.standard_normal(n)
    X = X @ sparse.diags(np.geomspace(1 / units, units, p))
    return sparse.hstack([X, 1.7e9 + units * rng.standard_normal((n, 1))], format="csr"), y


@each(("n", "p", "units"), [(9000, 500, 1), (9000, 500, 1e8), (700, 5000, 1), (700, 5000, 10)])
@pytest.mark.usefixtures("thin_rows_are_iterated")
def test_large_sparse_data_reaches_the_optimal_objective(n, p, units):
    X, y = large_sparse(n, p, units)
    model, exact = Ridge().fit(X, y), Ridge().fit(X.toarray(), y)

    def objective(model):
        residuals = y - (X.toarray() - X.mean(axis=0)) @ model.coef_
        return n * residuals.var() + model.coef_ @ model.coef_

    assert model.solver_ == "sparse_cg"
    assert objective(model) - objective(exact) < 1e-7 * n * y.var()


@pytest.mark.usefixtures("thin_rows_are_iterated")
def test_conjugate_gradients_find_the_difference_of_nearly_equal_columns():
    rng = np.random.default_rng(0)
    X, y = large_sparse(9000, 500, 1)
    opening, change = 1e7 * rng.standard_normal(9000), rng.standard_normal(9000)
    X = sparse.hstack([X, np.c_[opening, opening + 10 * change]], format="csr")
    model = Ridge().fit(X, y + change)
    exact = Ridge(solver="svd").fit(X.toarray(), y + change)
    assert model.solver_ == "sparse_cg"
    assert exact.coef_[-1] == pytest.approx(0.1, rel=0.1)
    assert_allclose(model.coef_[-2:], exact.coef_[-2:], rtol=1e-4)


@pytest.mark.usefixtures("thin_rows_are_iterated")
def test_conjugate_gradients_warn_when_cut_short():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        Ridge(max_iter=2).fit(*large_sparse(9000, 500, 1))


@each(("n", "p", "solver"), [(20_000, 400, "cholesky"), (9000, 2500, "sparse_cg")])
def test_thin_rows_are_factored_where_that_is_cheaper_than_steps(n, p, solver):
    X, y = large_sparse(n, p, 1)
    X = X[:, :-1]
    model = Ridge().fit(X, y)
    assert model.solver_ == solver
    assert_allclose(X.T @ (y - model.predict(X)), model.coef_, atol=1e-2 if p > 500 else 1e-10)


@each("alpha", [1.0, 1e-9])
def test_iteration_splits_full_sets_of_dummies_as_the_penalty_does(alpha):
    rng = np.random.default_rng(0)
    codes = (60 ** rng.random((2000, 2))).astype(int)
    X = np.hstack([np.eye(60)[column] for column in codes.T])
    y = X @ rng.standard_normal(120) + rng.standard_normal(2000)
    model = Ridge(alpha, solver="sparse_cg").fit(sparse.csr_array(X), y)
    assert_allclose(model.coef_, Ridge(alpha, solver="svd").fit(X, y).coef_, atol=2e-3)


@each("form", ["C", "csr"])
@each("shape", [(30, 6), (9, 24), (20, 1200)])
def test_positive_fit_meets_the_optimality_conditions(shape, form):
    X, y = gaussian(*shape)
    X[:, 0] = 1e6 * (X[:, 0] + 100)
    model = Ridge(2.0, positive=True).fit(FORMS[form](X), y)
    slopes = ((y - model.predict(X)) @ (X - X[0]) - 2 * model.coef_) / X.std(axis=0) / y.std()
    assert model.coef_.min() == 0
    assert slopes.max() < 1e-5
    assert np.abs(slopes[model.coef_ > 0]).max() < 1e-5


@each("shape", SHAPES)
def test_sparse_duplicates_are_summed_and_left_as_they_were(shape):
    X, y = gaussian(*SHAPES[shape])
    n, p = X.shape
    columns = np.tile(np.arange(p)[::-1], 2 * n)
    S = sparse.csr_array(
        (np.tile(X[:, ::-1] / 2, 2).ravel(), columns.copy(), 2 * p * np.arange(n + 1))
    )
    assert_solves(Ridge().fit(S, y), Problem(X, y), 1.0)
    assert_array_equal(S.indices, columns)


@each("dtype", ["bool", "uint8"])
def test_narrow_types_take_fractional_weights(dtype):
    X, y = gaussian()
    problem = Problem((X > 0).astype(dtype), y, np.linspace(0.1, 0.9, 60))
    assert_solves(Ridge().fit(*problem), problem, 1.0)


@each("model", MODELS)
@each("shape", SHAPES)
@each("form", ["C", "csr"])
@each(
    ("value", "weight", "cause"), [(np.nan, 1, "NaN"), (np.nan, 0, "NaN"), (1e200, 1, "overflow")]
)
def test_bad_values_are_refused_and_the_old_fit_is_kept(model, shape, form, value, weight, cause):
    X, y = gaussian(*SHAPES[shape])
    fitted = model().fit(X, y)
    before = fitted.coef_.copy()
    X[3, 2] = value
    with pytest.raises(ValueError, match=cause):
        fitted.fit(FORMS[form](X), y, np.where(np.arange(len(y)) == 3, weight, 1))
    assert_array_equal(fitted.coef_, before)


@each("model", MODELS)
@each("shape", SHAPES)
@each("constant", ["X", "y"])
def test_constant_data_gives_a_flat_model(model, shape, constant):
    X, y = gaussian(*SHAPES[shape])
    (X if constant == "X" else y)[:] = 0.1
    X.flags.writeable = y.flags.writeable = False
    fitted = model().fit(X, y)
    assert not fitted.coef_.any()
    assert fitted.intercept_ == pytest.approx(y.mean())


@pytest.mark.parametrize("common", [0.0, 1e3], ids=["well conditioned", "collinear"])
def test_large_wide_data_keeps_float64_accuracy(common):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 3300)) + common * rng.standard_normal((400, 1)) + 50
    y, weights = X[:, :5].sum(axis=1) + rng.standard_normal(400), rng.uniform(1, 2, 400)
    A, b = ((M - np.average(M, 0, weights)).T * np.sqrt(weights) for M in (X, y))
    left, values, right = np.linalg.svd(A, full_matrices=False)
    expected = left @ (right @ b * values / (values**2 + 10))
    coef = Ridge(alpha=10).fit(X, y, weights).coef_
    assert np.abs(coef - expected).max() <= 1e-10 * np.abs(expected).max()


@each("fit_intercept", [True, False])
@each("alpha", [1.0, 1e6])
def test_the_warning_on_wide_data_counts_the_degrees_of_freedom(fit_intercept, alpha):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 900)) * np.geomspace(0.01, 1000, 900)
    squares = np.linalg.svd(X - fit_intercept * X.mean(axis=0), compute_uv=False) ** 2
    expected = (squares / (squares + alpha)).sum()
    with pytest.warns(UserWarning, match=f"with {expected:.0f} degrees of freedom"):
        Ridge(alpha, fit_intercept=fit_intercept).fit(X, rng.standard_normal(60))
