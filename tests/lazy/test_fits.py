"""Each lazy form gives the fit of its expanded form, on both sides of every switch of method."""

from unittest.mock import patch

import dask.array as da
import numpy as np
import pytest
from genotypes import genotypes, imputed, write_bed
from numpy.testing import assert_allclose
from oracles import assert_optimal, peak_bytes
from scipy import sparse
from searches import calls_to, interrupted
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut

import fastreg as fr
from fastreg._design.storage.polynomial import PolynomialStorage
from fastreg._estimators import polynomial_features
from fastreg._native import cost
from fastreg._solver.counters import counting

pytestmark = pytest.mark.filterwarnings(
    "ignore:The best alpha", "ignore:This fit nearly", "ignore:X does not have valid"
)
each = pytest.mark.parametrize
N = 43


def polynomial(X, *degree, **options):
    theirs = preprocessing.PolynomialFeatures(*degree, **options).fit_transform(X)
    lazy = fr.PolynomialFeatures(*degree, **options).fit_transform(X)
    return lazy, theirs.toarray() if sparse.issparse(theirs) else theirs


def make(kind, folder):
    """The lazy matrix, and the same values in an array."""
    rng = np.random.default_rng(0)
    normal, calls = rng.normal(size=(N, 150)), genotypes(N, 150)
    thin = sparse.csr_array(normal * (rng.random(normal.shape) < 0.4))
    if kind == "squares":
        return polynomial(normal[:, :16])
    if kind == "cubes":
        return polynomial(normal[:, :9], (2, 3), interaction_only=True, include_bias=False)
    if kind == "years":
        return polynomial(np.column_stack([rng.integers(1990, 2020, N), normal[:, :14]]))
    if kind == "dummies":
        return polynomial(np.column_stack([normal[:, :13] > 0.3, np.eye(3)[np.arange(N) % 3]]))
    if kind == "sparse terms":
        with patch.object(polynomial_features, "LARGEST_SPARSE_BYTES", 0):
            return polynomial(thin[:, :16])
    if kind == "expanded terms":
        return polynomial(thin[:, :16])
    if kind == "bed":
        return fr.read_bed(write_bed(folder, calls)), imputed(calls)
    if kind == "bed rows":
        calls, rows = genotypes(70, 150), rng.integers(70, size=N)
        return fr.read_bed(write_bed(folder, calls))[rows], imputed(calls)[rows]
    if kind == "joined":
        terms, bed = polynomial(normal[:, :8]), fr.read_bed(write_bed(folder, calls))
        blocks = [normal[:, 8:11] + 50, bed, thin[:, 20:40], terms[0], calls[:, 5:9] > 0]
        arrays = [blocks[0], imputed(calls), blocks[2].toarray(), terms[1], blocks[4]]
        return fr.hstack(blocks), np.hstack(arrays)
    if kind == "dask":
        return da.from_array(normal + 9, chunks=((20, 1, 22), 60)), normal + 9
    if kind == "sparse dask":
        lazy = da.from_array(thin.toarray(), chunks=(30, 100)).map_blocks(sparse.csr_matrix)
        return lazy, thin.toarray()
    values = {"int8": calls, "uint8": (normal * 40 + 128).clip(0, 255), "bool": normal > 0}
    array = np.array(values.get(kind[:-2], normal * 9 + 30_000), kind[:-2], order=kind[-1])
    return array, array.astype(float)


LAZY = ["squares", "cubes", "years", "dummies", "sparse terms", "bed", "bed rows", "joined"]
IN_MEMORY = [*LAZY, "expanded terms", "int8 F", "int8 C", "uint8 F", "int16 C", "bool F"]
DASK = ["dask", "sparse dask"]


@pytest.fixture(params=["sieved", "whole"])
def route(request, monkeypatch):
    limits = {"LARGEST_EXPANDED": 0, "FEWEST_CODED_ROWS": 0, "FEWEST_SIEVED_REMOTE": 0}
    if request.param == "sieved":
        limits |= {"FEWEST_SIEVED": 0, "FEWEST_SIEVED_TERMS": 0, "FEWEST_CANDIDATES": 3}
    for name, value in limits.items():
        monkeypatch.setattr(cost, name, value)
    return request.param


def targets(X, count=0):
    rng = np.random.default_rng(1)
    used = rng.choice(np.flatnonzero(X.std(axis=0) > 1e-9), 4)
    Y = X[:, used] / X[:, used].std(axis=0) @ rng.normal(size=(4, count or 1))
    Y += 0.3 * rng.normal(size=Y.shape)
    return Y if count else Y[:, 0], rng.integers(0, 4, N) * 0.7


def assert_same(model, lazy, X, y, weights, names=()):
    ours, theirs = (clone(model).fit(data, y, weights) for data in (lazy, X))
    used = slice(None) if weights is None else weights > 0  # copies may share a coefficient freely
    assert_allclose(
        np.asarray(ours.predict(lazy))[used], theirs.predict(X)[used], atol=2e-5 * y.std()
    )
    for name in names:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-4, atol=1e-7)
    return ours


TIGHT = {"tol": 1e-10, "max_iter": 20_000}


@each("kind", IN_MEMORY + DASK)
@each("intercept", [True, False])
@each("is_weighted", [False, True])
def test_fit_is_optimal(route, kind, intercept, is_weighted, tmp_path):
    lazy, X = make(kind, tmp_path)
    y, weights = targets(X)
    weights = weights if is_weighted else None
    with counting() as counts:
        model = fr.Lasso(0.05, fit_intercept=intercept, **TIGHT).fit(lazy, y, weights)
    assert_optimal(model, X, y, weights)
    assert bool(counts["sieves"]) == (route == "sieved" or kind in DASK)


@each("kind", [*LAZY, "int8 C", *DASK])
@each(
    ("name", "count", "options"),
    [
        ("ElasticNet", 0, {"standardize": True}),
        ("ElasticNet", 0, {"standardize": True, "fit_intercept": False, "positive": True}),
        ("ElasticNet", 0, {"bounds": (-0.3, 0.2), "penalty_factor": "some"}),
        ("ElasticNet", 0, {"l1_ratio": 0}),
        ("Lasso", 3, {}),
        ("MultiTaskElasticNet", 3, {"standardize": True, "penalty_factor": "some"}),
    ],
)
def test_options(route, kind, name, count, options, tmp_path):
    lazy, X = make(kind, tmp_path)
    if "penalty_factor" in options:
        factors = np.random.default_rng(0).choice([0.5, 1, 2, np.inf], X.shape[1])
        options = options | {"penalty_factor": np.r_[factors[:5], 0, factors[6:]]}
    assert_same(getattr(fr, name)(0.1, **TIGHT, **options), lazy, X, *targets(X, count))


def group_labels(layout, count):
    runs = np.arange(count).repeat(np.random.default_rng(0).integers(1, 8, count))[:count]
    return runs if layout == "runs" else np.random.default_rng(1).permutation(runs)


@each("kind", [*LAZY, "int8 C", *DASK])
@each("layout", ["runs", "scattered"])
@each(
    "options",
    [
        {},
        {"l1_ratio": 0.5, "standardize": True, "group_weights": {0: 0, 2: np.inf, 3: 0.1}},
        {"l1_ratio": 0.2, "positive": True, "fit_intercept": False},
    ],
)
def test_groups(route, kind, layout, options, tmp_path):
    lazy, X = make(kind, tmp_path)
    model = fr.GroupLasso(0.1, groups=group_labels(layout, X.shape[1]), **TIGHT, **options)
    with counting() as counts:
        assert_same(model, lazy, X, *targets(X))
    assert bool(counts["sieves"]) == (route == "sieved" or kind in DASK)


@each("kind", ["squares", "sparse terms", "bed rows", "joined", "dask"])
@each("layout", ["runs", "scattered"])
@each("options", [{"l1_ratio": [0.0, 0.6], "eps": 0.1}, {"eps": "auto", "standardize": True}])
def test_group_searches(route, kind, layout, options, tmp_path):
    lazy, X = make(kind, tmp_path)
    groups = group_labels(layout, X.shape[1])
    model = fr.GroupLassoCV(groups=groups, alphas=8, cv=3, **TIGHT, **options)
    assert_same(model, lazy, X, *targets(X), names=["alpha_", "l1_ratio_"])


@each("kind", ["squares", "years", "sparse terms", "bed rows", "joined", "dask"])
@each(
    ("name", "count", "options"),
    [
        ("ElasticNetCV", 0, {"l1_ratio": [0.5, 0.9], "standardize": True}),
        ("ElasticNetCV", 0, {"eps": "auto", "standardize": True, "store_path": True}),
        ("ElasticNetCV", 0, {"max_features": 6, "relax": True, "scoring": "explained_variance"}),
        ("ElasticNetCV", 2, {"alpha_per_target": True, "store_path": True}),
        ("ElasticNetCV", 0, {"cv": LeaveOneOut(), "alphas": 2, "eps": 0.5}),
        ("MultiTaskElasticNetCV", 2, {"store_path": True}),
    ],
)
def test_searches(route, kind, name, count, options, tmp_path):
    lazy, X = make(kind, tmp_path)
    model = getattr(fr, name)(alphas=12, eps=0.03, cv=3, **TIGHT).set_params(**options)
    model = assert_same(model, lazy, X, *targets(X, count), ["alphas_", "mse_path_", "alpha_"])
    if model.store_path:
        assert sparse.issparse(model.coef_path_[0] if count else model.coef_path_)
        assert_allclose(model.at("min").predict(X), model.predict(X), atol=1e-5)


@each("kind", ["cubes", "bed", "joined", "sparse dask"])
def test_path_class(route, kind, tmp_path):
    lazy, X = make(kind, tmp_path)
    model = fr.ElasticNetPath(max_features=12, penalty_factor=np.r_[1, 0, np.ones(X.shape[1] - 2)])
    names = ["alphas_", "criterion_", "standardized_coef_", "intercept_path_"]
    assert_same(model.set_params(**TIGHT), lazy, X, *targets(X), names)


@each("kind", ["cubes", "bed"])
def test_path_function(route, kind, tmp_path):
    lazy, X = make(kind, tmp_path)
    y, weights = targets(X)
    ours, theirs = (fr.enet_path(A, y, eps=0.05, sample_weight=weights, **TIGHT) for A in (lazy, X))
    assert_allclose(ours[0], theirs[0])
    assert_allclose(ours[1].toarray(), theirs[1], atol=1e-6)


@each("standardize", [False, True])
@each("kind", ["squares", "sparse terms", "bed"])
def test_a_fine_grid_sieves_few_residuals_and_is_still_optimal(
    kind, standardize, tmp_path, monkeypatch
):
    for name in "LARGEST_EXPANDED", "FEWEST_SIEVED", "FEWEST_SIEVED_TERMS":
        monkeypatch.setattr(cost, name, 0)
    monkeypatch.setattr(cost, "FEWEST_CANDIDATES", 30)
    lazy, X = make(kind, tmp_path)
    model = fr.ElasticNetPath(
        alphas=200, eps=0.1, standardize=standardize, noise_variance=1, **TIGHT
    )
    with counting() as counts:
        path = model.fit(lazy, *targets(X)).coef_path_.toarray()
    assert counts["sieved"] < 120
    assert_allclose(path, model.fit(X, *targets(X)).coef_path_, atol=1e-6)


def test_auto_waits_for_terms_in_small_units(route):
    X = np.random.default_rng(0).normal(size=(150, 20))
    y = X[:, 0] + 2 * X[:, 1] * X[:, 2]
    X[:, 1:3] *= 0.03
    lazy, X = polynomial(X, include_bias=False)
    ours, theirs = (fr.LassoCV(eps="auto", alphas=30).fit(data, y) for data in (lazy, X))
    assert_allclose(ours.alphas_, theirs.alphas_)


@each("kind", IN_MEMORY)
@each("width", [None, 12], ids=["wide", "tall"])
@each("model", [fr.Ridge(standardize=True), fr.RidgeCV(), fr.RidgeCV(cv=3), fr.LinearRegression()])
def test_ridge_and_least_squares(route, kind, width, model, tmp_path):
    lazy, X = make(kind, tmp_path)
    if width:
        lazy, X = fr.hstack([lazy[:, :width]]) if kind in LAZY else lazy[:, :width], X[:, :width]
    assert_same(model, lazy, X, *targets(X))


def test_tall_terms_by_moments_and_by_gradient_descent(route):
    lazy, X = polynomial(np.random.default_rng(0).normal(size=(N, 3)))
    y, weights = targets(X)
    for model in fr.LassoCV(**TIGHT), fr.LassoPath(noise_variance=1), fr.GradientDescentRegressor():
        assert_same(model, lazy, X, y, weights)
    moments = fr.Moments.from_data(lazy, y)
    assert_allclose(fr.Ridge().fit_moments(moments).coef_, fr.Ridge().fit(X, y).coef_, atol=1e-9)


def test_float32_cannot_hide_a_column_with_a_huge_mean():
    X = np.random.default_rng(0).normal(size=(80, 120))
    y = X[:, 0] + X[:, 1] * X[:, 2]
    lazy, X = polynomial(X + 1e7 * (np.arange(120) > 60), include_bias=False)
    for standardize in False, True:
        model = fr.Lasso(0.3 if standardize else 3e6, standardize=standardize, **TIGHT)
        assert_same(model, lazy, X, y, None)


@each("kind", ["constant", "offset", "tiny", "signs"])
@each("intercept", [True, False])
def test_standardized_terms_of_awkward_columns_need_few_candidates(kind, intercept, monkeypatch):
    monkeypatch.setattr(cost, "LARGEST_EXPANDED", 0)
    X = np.random.default_rng(0).normal(size=(100, 120))
    y = X[:, 0] + X[:, 1] * X[:, 2]
    X[:, 30:] = {"constant": 1, "signs": np.sign(X[:, 30:])}.get(kind, X[:, 30:])
    X[:, 1:3] *= 1e-80 if kind == "tiny" else 1
    lazy, X = polynomial(X + 1e8 * (kind == "offset" and intercept))
    gathers = calls_to(monkeypatch, PolynomialStorage, "take_columns")
    model = fr.LassoPath(alphas=5, eps=0.2, standardize=True, fit_intercept=intercept, **TIGHT)
    assert_same(model.set_params(noise_variance=0.1), lazy, X, y, None, ["alphas_"])
    assert max(len(features) for _, features in gathers) < 1000 or not intercept


def test_terms_with_a_huge_offset_take_few_rounds():
    X = np.random.default_rng(0).normal(size=(300, 200))
    lazy, model = polynomial(X + 1e8)[0], fr.Lasso(0.3, standardize=True)
    with counting() as counts:
        assert model.fit(lazy, X[:, 0] + X[:, 1]).score(lazy, X[:, 0] + X[:, 1]) > 0.9
    assert counts["sieves"] <= 3


def test_any_byte_but_zero_is_true(route):
    flags = np.random.default_rng(0).random((N, 150)) < 0.5
    assert_same(
        fr.Lasso(0.01), (flags * np.uint8(255)).view(bool), flags * 1.0, flags[:, 3] * 1.0, None
    )


def test_no_l1_term_on_too_many_terms_is_refused():
    lazy = fr.PolynomialFeatures().fit_transform(np.ones((100, 3000)))
    for model in fr.ElasticNet(l1_ratio=0), fr.LassoCV(alphas=[1, 0]):
        with pytest.raises(ValueError, match="every column is in the model"):
            model.fit(lazy, np.arange(100))


def test_warm_start_and_too_few_sweeps(route):
    lazy, X = make("squares", None)
    y, _ = targets(X)
    model = fr.Lasso(0.2, warm_start=True, **TIGHT).fit(lazy, y)
    assert_optimal(model.set_params(alpha=0.05).fit(lazy, y), X, y)
    with pytest.warns(match="did not converge"):
        fr.Lasso(0.001, max_iter=1, tol=0).fit(lazy, y)


def test_only_coef_is_as_long_as_the_terms(monkeypatch):
    monkeypatch.setattr(cost, "CANDIDATE_VALUES", 2**16)
    X = np.random.default_rng(0).normal(size=(60, 4000))
    lazy, model = fr.PolynomialFeatures().fit_transform(X), fr.Lasso(2.0, positive=True)
    peak = peak_bytes(lambda: model.fit(lazy, 5 * X[:, 3] * X[:, 3999]))
    assert peak < 1.2 * model.coef_.nbytes
    assert "x3 x3999" in model.nonzero_coef_


def test_integers_are_not_copied(tmp_path):
    stored = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.int8, (5000, 4000))
    stored[:] = np.random.default_rng(0).integers(3, size=stored.shape, dtype=np.int8)
    X, y = np.load(tmp_path / "X.npy", mmap_mode="r"), stored[:, 7] * 1.0
    assert peak_bytes(lambda: fr.Lasso(0.1).fit(X, y).predict(X)) < X.nbytes / 2


def test_results_do_not_depend_on_the_threads():
    X = np.random.default_rng(0).normal(size=(100, 300))
    lazy, y = fr.PolynomialFeatures().fit_transform(X), X[:, 0] * X[:, 1] + X[:, 2]
    one, two = (fr.LassoCV(alphas=10, eps=0.1, n_jobs=jobs).fit(lazy, y) for jobs in (1, 2))
    assert np.array_equal(one.mse_path_, two.mse_path_)


def test_ctrl_c_stops_a_pass():
    X = np.random.default_rng(0).normal(size=(2000, 1000))
    lazy, model = fr.PolynomialFeatures(3).fit_transform(X), fr.LassoCV()
    with interrupted():
        model.fit(lazy, X[:, 0])
    assert not hasattr(model, "coef_")
