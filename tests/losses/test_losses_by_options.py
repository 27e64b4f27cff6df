"""Every loss, crossed with every option and storage, judged by optimality conditions in NumPy."""

import dask.array as da
import numpy as np
import pytest
from every_loss import (
    LOSSES,
    estimator,
    is_classes,
    is_survival,
    offset_for,
    outcomes,
    problem,
    violation,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import correlated
from scipy import sparse
from sklearn.base import clone

import fastreg
from fastreg import plot

each, pick = pytest.mark.parametrize, st.sampled_from
STORAGES = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
    "lazy": lambda X: fastreg.hstack([X[:, :2], X[:, 2:]]),
}


def options_for(option, n_features, rng):
    groups = rng.integers(0, max(n_features // 3, 2), n_features)
    return {
        "none": {},
        "positive": {"positive": True},
        "bounds": {"bounds": (-rng.random(n_features) / 3, rng.choice([0, 0.2], n_features))},
        "away from zero": {"bounds": (np.append(0.05, np.full(n_features - 1, -np.inf)), None)},
        "factors": {"penalty_factor": np.append(0, rng.uniform(0.5, 2, n_features - 1))},
        "groups": {"groups": groups},
        "positive groups": {"groups": groups, "positive": True},
    }[option]


@each("loss", LOSSES)
@settings(max_examples=60)
@given(
    option=pick(
        ["none", "positive", "bounds", "away from zero", "factors", "groups", "positive groups"]
    ),
    storage=pick(list(STORAGES)),
    shape=pick([(40, 4), (200, 20), (50, 150)]),
    rho=pick([0, 0.95]),
    alpha=pick([0.1, 0.01]),
    l1_ratio=pick([0, 0.5, 1]),
    has=st.fixed_dictionaries(
        dict.fromkeys(["weights", "offset", "standardize", "intercept", "units"], st.booleans())
    ),
    seed=st.integers(0, 999),
)
def test_a_fit_meets_its_optimality_conditions(
    loss, option, storage, shape, rho, alpha, l1_ratio, has, seed
):
    rng = np.random.default_rng(seed)
    n_rows, n_features = shape
    X = correlated(n_rows, n_features, rho, seed=seed)[0]
    if storage in ("csr", "csc"):
        X = X * (rng.random(shape) < 0.4)
    y = outcomes(loss, X[:, 0] - 0.7 * X[:, -1], rng)
    if has["units"]:
        X = X * 2.0 ** rng.integers(-2, 3, n_features)
    X = X.astype(np.float32).astype(float)
    options = options_for(option, n_features, rng)
    if "groups" in options:
        l1_ratio = l1_ratio or 0.8
    if not is_survival(loss):
        options["fit_intercept"] = has["intercept"]
    data = {}
    if has["weights"]:
        data["sample_weight"] = np.append(np.ones(5), rng.integers(0, 4, n_rows - 5))
    if has["offset"]:
        data["offset"] = offset_for(loss, n_rows, seed)
    alpha *= n_rows if is_classes(loss) else 1
    model = estimator(
        loss, alpha=alpha, l1_ratio=l1_ratio, standardize=has["standardize"], **options
    )
    model.fit(STORAGES[storage](X), y, **data)
    assert violation(loss, model, X, y, **data) < 2e-4


@each("loss", LOSSES)
@each("option", ["none", "positive", "bounds", "groups"])
@each("kind", ["CV", "Path"])
def test_searches_and_paths_end_at_a_minimum(loss, option, kind):
    X, y = problem(loss, 400, 12)
    offset = offset_for(loss, len(X))
    options = options_for(option, 12, np.random.default_rng(0))
    model = estimator(loss, kind, l1_ratio=0.9, tol=1e-5, **options).fit(X, y, offset=offset)
    assert violation(loss, model, X, y, offset=offset) < 2e-4
    assert model.coef_.any()


@each("loss", LOSSES)
@each("option", ["none", "positive", "groups"])
def test_a_grid_starts_where_the_first_feature_enters(loss, option):
    X, y = problem(loss)
    options = options_for(option, 8, np.random.default_rng(0))
    path = estimator(loss, "Path", alphas=3, eps=0.98, **options)
    path.fit(X, y, offset=offset_for(loss, len(X)))
    assert np.abs(path.coef_path_[..., 0]).max() < 1e-7
    assert np.abs(path.coef_path_[..., 1]).max() > 1e-4


@each("loss", ["gamma", "tweedie", "inverse"])
@each("unit", [1e-9, 1e9])
def test_the_unit_of_y_changes_only_the_intercept_and_the_alphas(loss, unit):
    X, y = problem(loss)
    plain, scaled = (estimator(loss, "CV", l1_ratio=1).fit(X, y * u) for u in (1, unit))
    assert_allclose(scaled.coef_, plain.coef_, atol=1e-6)
    assert_allclose(scaled.intercept_, plain.intercept_ + np.log(unit), atol=1e-6)


@each("loss", LOSSES)
def test_the_model_at_an_alpha_of_a_path_is_the_fit_at_that_alpha(loss):
    X, y = problem(loss)
    path = estimator(loss, "Path", alphas=10).fit(X, y)
    stored = path.at(path.alphas_[5])
    refit = clone(stored).fit(X, y)
    assert_allclose(stored.coef_, refit.coef_, atol=1e-4)
    assert_allclose(stored.intercept_, refit.intercept_, atol=1e-4)
    assert {"x0", "x1"} <= set(path.nonzero_coef_)


@each("loss", [loss for loss in LOSSES if not is_survival(loss)])
@each("option", ["positive", "bounds", "groups"])
def test_tall_dask_data_gives_the_same_fit(loss, option):
    X, y = problem(loss, 200, 6)
    model = estimator(
        loss, alpha=0.05, l1_ratio=0.5, **options_for(option, 6, np.random.default_rng(0))
    )
    model.fit(da.from_array(X, chunks=(100, 6)), da.from_array(y, chunks=100))
    assert violation(loss, model, X, y) < 2e-4


@each("loss", LOSSES)
@each("option", ["positive", "groups"])
def test_a_sieve_finds_the_same_fit(loss, option):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 70))
    y = outcomes(loss, X[:, 0] * X[:, 1], rng)
    terms = fastreg.PolynomialFeatures(2, include_bias=False).fit_transform(X)
    options = options_for(option, terms.shape[1], rng)
    model = estimator(loss, alpha=6 if is_classes(loss) else 0.1, l1_ratio=1, **options)
    model.fit(terms, y)
    assert model.coef_.any()
    assert violation(loss, model, terms, y) < 2e-4


@each("loss", LOSSES)
def test_groups_are_named_weighted_and_plotted(loss):
    X, y = problem(loss)
    groups = list("aabbccdd")
    path = estimator(loss, "Path", groups=groups, max_features=2).fit(X, y)
    assert path.selected_groups_ == ["a"]
    assert [text.get_text() for text in plot.plot_path(path).texts].count("a") == 1
    barred = estimator(loss, "Path", groups=groups, group_weights={"a": np.inf}).fit(X, y)
    assert_array_equal(barred.coef_path_[..., :2, :], 0)


@each("loss", ["binary", "gamma", "efron"])
@each(
    ("options", "message"),
    [
        ({"groups": 2, "l1_ratio": 0}, "l1_ratio above 0"),
        ({"groups": 2, "l1_ratio": 1, "bounds": (0, 1)}, "bounds cannot be combined with groups"),
        ({"group_weights": [1, 2]}, "group_weights needs groups"),
    ],
)
@each("kind", ["", "CV", "Path"])
def test_options_that_do_not_combine_are_refused(loss, options, message, kind):
    with pytest.raises(ValueError, match=message):
        estimator(loss, kind, **options).fit(*problem(loss))


@each(
    ("loss", "bad", "message"),
    [("gamma", 0, "above 0"), ("tweedie", -1, "negative"), ("inverse", 0, "above 0")],
)
def test_a_y_outside_the_family_names_its_cause(loss, bad, message):
    X, y = problem(loss)
    y[3] = bad
    with pytest.raises(ValueError, match=message):
        estimator(loss).fit(X, y)


@each("power", [-1, 0.5, 1, 1.5, 2, 3])
def test_the_identity_link_reaches_a_stationary_point(power):
    rng = np.random.default_rng(0)
    X = rng.random((300, 3))
    y = rng.gamma(10, (1 + X @ [1, 2, 0]) / 10)
    model = fastreg.TweedieRegressor(power=power, link="identity", alpha=0.01).fit(X, y)
    means = model.predict(X)
    pulls = (y - means) / means**power / len(y)
    assert_allclose(pulls @ X, 0.01 * model.coef_, atol=1e-6)
    assert_allclose(pulls.sum(), 0, atol=1e-6)
    with pytest.raises(ValueError, match="fit_intercept=True"):
        model.set_params(fit_intercept=False).fit(X, y)


@each("loss", LOSSES)
@each("kind", ["", "CV", "Path"])
def test_to_sklearn_predicts_the_same(loss, kind):
    X, y = problem(loss)
    model = estimator(loss, kind, l1_ratio=0.5).fit(X, y)
    plain = fastreg.to_sklearn(model)
    assert type(plain).__module__.startswith("sklearn")
    assert_allclose(plain.predict(X + 1), model.predict(X + 1))
