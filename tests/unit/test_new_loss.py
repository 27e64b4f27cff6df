"""A loss that the library lacks gets fits, paths and searches from its two classes alone.

The Gamma loss has a log link, which is not its canonical one.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import GammaRegressor
from sklearn.metrics import mean_gamma_deviance
from sklearn.model_selection import KFold

from fastreg._data.reading import read_source
from fastreg._loss.loss import Loss, RowLoss
from fastreg._path.fit import fit_path
from fastreg._path.grid import AutomaticGrid, GivenGrid
from fastreg._path.model import Model
from fastreg._penalty.spec import ElasticNetSpec
from fastreg._selection.cross_validation import cross_validate
from fastreg._selection.options import CVOptions
from fastreg._solver.results import SolverOptions


class Gamma(Loss):
    def link(self, mean):
        return np.log(mean)

    def mean(self, predictors):
        return np.exp(predictors)

    def bind(self, y, weights):
        return GammaRows(y, weights)


class GammaRows(RowLoss):
    magnitude = 1.0

    def evaluate(self, predictors, residuals, curvatures):
        log_ratios = np.log(self.y) - predictors
        np.exp(np.minimum(log_ratios, 700), out=curvatures)
        np.subtract(curvatures, 1, out=residuals)
        return float((residuals - log_ratios)[0] @ self.weights)


OPTIONS = SolverOptions(tol=1e-8, max_iter=100)


@pytest.fixture(params=[(300, 10), (80, 300)], ids=["tall", "wide"])
def X(request):
    return sparse.random(*request.param, density=0.4, random_state=0).toarray()


@pytest.fixture(params=[1e-3, 1, 1e4], ids=lambda unit: f"y in {unit:g}")
def y(request, X):
    return request.param * np.random.default_rng(0).gamma(5, np.exp(X[:, 0] - 2 * X[:, 1]))


@pytest.fixture(params=[np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def source(request, X, y):
    return read_source(request.param(X), y, None)


def gamma_model(l1_ratio):
    return Model(Gamma(), ElasticNetSpec(l1_ratio=l1_ratio))


def assert_optimal(X, y, coef, intercept, alpha):
    residuals = y / np.exp(X @ coef + intercept) - 1
    gradient = residuals @ X / len(y)
    assert abs(residuals.mean()) < 1e-8
    assert np.abs(gradient).max() <= alpha * (1 + 1e-5)
    assert_allclose(gradient[coef != 0], alpha * np.sign(coef[coef != 0]), rtol=1e-5)


def test_a_lasso_fit_is_certified(source, X, y):
    fit = fit_path(source, gamma_model(1), GivenGrid.of_one(0.02), OPTIONS)
    coefs, intercepts = fit.dense(X.shape[1])
    assert_optimal(X, y, coefs[0, 0], intercepts[0, 0], 0.02)
    assert fit.is_converged[0]
    assert 0 <= fit.gaps[0] < 1e-8


def test_a_ridge_fit_is_that_of_scikit_learn(source, X, y):
    coefs, _ = fit_path(source, gamma_model(0), GivenGrid.of_one(0.1), OPTIONS).dense(X.shape[1])
    expected = GammaRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(coefs[0, 0], expected.coef_, atol=1e-6)


def test_a_path_starts_where_the_first_feature_enters(source, X, y):
    path = fit_path(source, gamma_model(1), AutomaticGrid(0.1, 10), OPTIONS)
    coefs, intercepts = path.dense(X.shape[1])
    assert path.alphas[0] == pytest.approx(np.abs((y / y.mean() - 1) @ X).max() / len(y))
    assert np.abs(coefs[0]).max() < 1e-10 < np.abs(coefs[1]).max()
    assert_optimal(X, y, coefs[-1, 0], intercepts[-1, 0], path.alphas[-1])


def test_a_search_scores_each_fold_by_its_deviance(source, X, y):
    folds = source.folds(KFold(3), {}, validated=True)
    result = cross_validate(folds, [gamma_model(1)], AutomaticGrid(0.1, 6), OPTIONS, CVOptions())
    for fold, (train, test) in enumerate(KFold(3).split(X)):
        part = read_source(X[train], y[train], None)
        path = fit_path(part, gamma_model(1), GivenGrid(result.grid), OPTIONS)
        coefs, intercepts = path.dense(X.shape[1])
        means = np.exp(coefs[:, 0] @ X[test].T + intercepts)
        expected = [mean_gamma_deviance(y[test], each) for each in means]
        assert_allclose(result.errors[0, 0, :, fold], expected, rtol=1e-5)
    assert result.best_index == result.errors[0, 0].mean(axis=1).argmin() > 0
    coefs, intercepts = result.fits[0].refit.dense(X.shape[1])
    assert_optimal(X, y, coefs[0, 0], intercepts[0, 0], result.alpha)
