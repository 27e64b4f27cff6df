"""Stored predictions, pooled scores, factors by fold, and relaxing other losses."""

import numpy as np
import pytest
from every_loss import LOSSES, estimator, is_classes, offset_for, problem
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit, cross_val_predict

import fastreg

each = pytest.mark.parametrize


def plain_of(search):
    if isinstance(search, fastreg.RidgeCV):
        return fastreg.Ridge(search.alpha_)
    return search._plain(search.alpha_, getattr(search, "l1_ratio_", 1.0))


@each(
    ("loss", "search"),
    [
        ("normal", fastreg.LassoCV(tol=1e-8)),
        ("normal", fastreg.ElasticNetCV(l1_ratio=[0.5, 1], tol=1e-8)),
        ("normal", fastreg.RidgeCV()),
        *((loss, estimator(loss, "CV", l1_ratio=0.5, tol=1e-8)) for loss in LOSSES[:5]),
    ],
    ids=repr,
)
@each("cv", [KFold(3, shuffle=True, random_state=0), LeaveOneOut()], ids=repr)
def test_stored_predictions_are_those_of_refits(loss, search, cv):
    X, y = problem(loss, 30, 3)
    search = clone(search).set_params(cv=cv, store_predictions=True).fit(X, y)
    method = "predict_proba" if is_classes(loss) else "predict"
    expected = cross_val_predict(plain_of(search), X, y, cv=cv, method=method)
    assert_allclose(search.cv_predictions_, expected, atol=1e-5)
    assert not hasattr(search.set_params(store_predictions=False).fit(X, y), "cv_predictions_")


def test_ridge_keeps_its_leave_one_out_predictions_for_each_target():
    X, y = problem("normal", 30, 3)
    Y = np.column_stack([X[:, 0], y[::-1]])
    search = fastreg.RidgeCV(alpha_per_target=True, store_predictions=True).fit(X, Y)
    expected = cross_val_predict(fastreg.Ridge(search.alpha_), X, Y, cv=LeaveOneOut())
    assert_allclose(search.cv_predictions_, expected)


def test_predictions_for_each_target_are_shaped_like_y():
    X, y = problem("normal", 30, 3)
    search = fastreg.LassoCV(alpha_per_target=True, store_predictions=True)
    both = search.fit(X, np.column_stack([X[:, 0], y])).cv_predictions_
    assert_allclose(both[:, 1], search.fit(X, y).cv_predictions_, atol=1e-6)


def test_a_function_for_the_factors_must_return_them_and_cannot_change_the_data():
    def centring(X, y):
        y -= y.mean()
        return 1.0

    X, y = problem("normal")
    assert fastreg.LassoCV(penalty_factor=centring).fit(X, y + 100).intercept_ > 99
    with pytest.raises(ValueError, match="returned None"):
        fastreg.LassoCV(penalty_factor=lambda X, y: None).fit(X, y)


def test_rows_that_no_fold_tests_get_nan():
    X, y = problem("normal", 40, 3)
    search = fastreg.LassoCV(cv=TimeSeriesSplit(3), store_predictions=True).fit(X, y)
    assert_array_equal(np.isnan(search.cv_predictions_), np.arange(40) < 10)


def test_moments_have_no_predictions_to_keep():
    X, y = problem("normal")
    folds = [fastreg.Moments.from_data(X[at::2], y[at::2]) for at in range(2)]
    with pytest.raises(ValueError, match="store_predictions=True needs the rows"):
        fastreg.LassoCV(store_predictions=True).fit_moments(folds)


@each("search", [fastreg.LassoCV(), fastreg.RidgeCV(), fastreg.TweedieRegressorCV()], ids=repr)
def test_leave_one_out_r2_is_pooled(search):
    X, y = problem("normal", 25, 3)
    search.set_params(cv=LeaveOneOut(), scoring="r2", store_predictions=True).fit(X, y)
    assert_allclose(np.nanmax(search.score_path_), r2_score(y, search.cv_predictions_))
    with pytest.raises(ValueError, match="can only be scored together"):
        clone(search).set_params(alpha_rule="1se").fit(X, y)


@each("cv", [LeaveOneOut(), KFold(4)], ids=repr)
def test_auc_is_pooled_where_a_fold_lacks_a_class(cv):
    X, y = problem("binary", 40, 3)
    order = y.argsort()
    X, y = X[order], y[order]
    search = estimator("binary", "CV", cv=cv, scoring="roc_auc", store_predictions=True).fit(X, y)
    assert_allclose(search.scores_.max(), roc_auc_score(y, search.cv_predictions_[:, 1]))


def test_folds_that_can_be_scored_alone_are_not_pooled():
    search = estimator("binary", "CV", scoring="roc_auc").fit(*problem("binary"))
    assert np.ptp(search.scores_[:, 0, -1]) > 0


def adaptive(X, y):
    return 1 / np.abs(fastreg.Ridge(100).fit(X, y).coef_)


def test_factors_that_are_found_in_each_fold_do_not_leak():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((100, 500)), rng.standard_normal(100)
    leaking = fastreg.LassoCV(penalty_factor=adaptive(X, y)).fit(X, y)
    honest = fastreg.LassoCV(penalty_factor=adaptive).fit(X, y)
    assert leaking.mse_path_.mean(axis=1).min() < 0.7 * y.var()
    assert honest.mse_path_.mean(axis=1).min() > 0.9 * y.var()
    assert len(honest.nonzero_coef_) < 10 < len(leaking.nonzero_coef_)


@each(
    ("loss", "search"),
    [
        ("normal", fastreg.LassoCV(alphas=[0.1, 0.01], tol=1e-10)),
        ("normal", fastreg.RidgeCV()),
        ("poisson", fastreg.PoissonRegressorCV(alphas=[0.1, 0.01], l1_ratio=0.5, tol=1e-8)),
        ("binary", estimator("binary", "CV", alphas=[1, 0.1], l1_ratio=1, tol=1e-8)),
    ],
    ids=repr,
)
@each("n_features", [6, 200])
def test_each_fold_is_fitted_with_its_own_factors(loss, search, n_features):
    def factors(X, y):
        sizes = np.abs(fastreg.Ridge(100).fit(X, y).coef_)
        return np.where(sizes < np.median(sizes), np.inf, sizes.max() / sizes)

    X, y = problem(loss, 90, n_features)
    search = clone(search).set_params(cv=KFold(3), penalty_factor=factors, store_predictions=True)
    plain = plain_of(search.fit(X, y)).set_params(penalty_factor=factors)
    method = "predict_proba" if is_classes(loss) else "predict"
    expected = cross_val_predict(plain, X, y, cv=KFold(3), method=method)
    assert_allclose(search.cv_predictions_, expected, atol=1e-5)
    assert_allclose(search.coef_, plain.fit(X, y).coef_, atol=1e-5)


@each("loss", LOSSES)
@each("options", [{}, {"positive": True}, {"groups": 2}], ids=str)
def test_a_relaxed_fit_blends_in_the_unpenalised_one(loss, options):
    X, y = problem(loss, 200, 6)
    offset = offset_for(loss, 200)
    alpha = 12 if is_classes(loss) else 0.12
    search = estimator(loss, "CV", alphas=[alpha], l1_ratio=1, relax=[0.25], **options)
    search.fit(X, y, offset=offset)
    penalised = estimator(loss, alpha=alpha, l1_ratio=1, **options).fit(X, y, offset=offset)
    support = np.atleast_2d(penalised.coef_).any(axis=0)
    free = estimator(loss, alpha=0, positive=penalised.positive)
    free.fit(X[:, support], y, offset=offset)
    assert 0 < support.sum() < 6
    assert search.gamma_ == 0.25
    assert_array_equal(search.coef_[..., ~support], 0)
    method = "predict_log_proba" if is_classes(loss) else "predict"
    penalised.coef_[..., support] = 0.25 * penalised.coef_[..., support] + 0.75 * free.coef_
    penalised.intercept_ = 0.25 * penalised.intercept_ + 0.75 * free.intercept_
    expected = getattr(penalised, method)(X, offset=0)
    assert_allclose(getattr(search, method)(X, offset=0), expected, atol=1e-4)


@each("loss", ["binary", "multinomial", "poisson", "efron"])
def test_refits_with_no_minimum_are_passed_over(loss):
    X, y = problem(loss, 50, 100)
    search = estimator(loss, "CV", l1_ratio=1, relax=True, store_path=True).fit(X, y)
    assert np.abs(search.coef_).max() < 10
    assert np.isnan(search._cv_result["errors"][0, -1]).any() or loss in ("poisson", "efron")
    assert np.isfinite(search._cv_result["errors"][0, 0]).all()
