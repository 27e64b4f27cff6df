"""`offset`, in fits, predictions, scores and searches."""

import dask.array as da
import numpy as np
import pytest
import sklearn
from every_loss import LOSSES, estimator, is_classes, offset_for, problem
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import mean_poisson_deviance, r2_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastreg

each = pytest.mark.parametrize
SUBTRACTING = [
    *(fastreg.Lasso(0.1), fastreg.LassoCV(), fastreg.LassoPath(), fastreg.GroupLassoCV(groups=2)),
    *(fastreg.Ridge(), fastreg.Ridge(solver="lsqr"), fastreg.LinearRegression()),
    *(fastreg.RidgeCV(), fastreg.GradientDescentRegressor()),
    *(fastreg.HuberRegressor(), fastreg.QuantileRegressor(alpha=0.01)),
]


@each("model", SUBTRACTING, ids=repr)
def test_a_model_of_residuals_fits_y_less_the_offset(model):
    X, y = problem("normal")
    offset = offset_for("normal", len(y))
    expected = clone(model).fit(X, y - offset)
    model = clone(model).fit(X, y, offset=offset)
    assert_allclose(model.predict(X, offset=offset), expected.predict(X) + offset)
    assert_allclose(model.score(X, y, offset=offset), r2_score(y, expected.predict(X) + offset))


def test_each_task_takes_a_column():
    X, y = problem("normal")
    Y = np.column_stack([y, -y])
    offset = X[:, 3:5]
    model = fastreg.MultiTaskLasso(0.1).fit(X, Y, offset=offset)
    assert_allclose(model.coef_, fastreg.MultiTaskLasso(0.1).fit(X, Y - offset).coef_)
    with pytest.raises(ValueError, match="a column for each"):
        model.fit(X, Y, offset=offset[:, 0])


@each("loss", LOSSES)
@each("kind", ["", "CV", "Path"])
def test_a_model_fitted_with_an_offset_needs_one(loss, kind):
    X, y = problem(loss)
    offset = offset_for(loss, len(y))
    model = estimator(loss, kind, l1_ratio=0.5).fit(X, y, offset=offset)
    names = ["predict", "predict_proba", "predict_log_proba", "decision_function"]
    for method in (getattr(model, name) for name in names if hasattr(model, name)):
        with pytest.raises(ValueError, match="fitted with an offset"):
            method(X)
        assert (method(X, offset=offset) != method(X, offset=0)).any()
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.score(X, y)
    with pytest.raises(ValueError, match="offset"):
        fastreg.to_sklearn(model)
    assert model.score(X, y, offset=offset) != model.score(X, y, offset=0)
    assert len(model.fit(X, y).predict(X)) == len(y)


def test_an_exposure_is_the_same_as_an_offset_or_as_a_weight():
    X, y = problem("poisson")
    exposure = np.random.default_rng(0).uniform(0.1, 2, len(y))
    shifted = fastreg.PoissonRegressor(alpha=0).fit(X, y, offset=np.log(exposure))
    weighted = fastreg.PoissonRegressor(alpha=0).fit(X, y / exposure, exposure)
    assert_allclose(shifted.predict(X, offset=0), weighted.predict(X))
    score = shifted.score(X, y, offset=np.log(exposure))
    assert_allclose(score, weighted.score(X, y / exposure, exposure))


@each("scoring", ["neg_mean_poisson_deviance", "r2", "callable"])
def test_folds_get_their_part_of_the_offset(scoring):
    X, y = problem("poisson")
    offset = offset_for("poisson", len(y))
    scorer = sklearn.metrics.get_scorer("r2") if scoring == "callable" else scoring
    search = fastreg.PoissonRegressorCV(alphas=[1, 0.1], cv=3, scoring=scorer, tol=1e-8)
    search.fit(X, y, offset=offset)
    for fold, (train, test) in enumerate(KFold(3).split(X)):
        model = fastreg.PoissonRegressor(alpha=0.1).fit(X[train], y[train], offset=offset[train])
        means = model.predict(X[test], offset=offset[test])
        deviance = mean_poisson_deviance(y[test], means)
        assert_allclose(search.deviance_path_[1, fold], deviance, rtol=1e-6)
        expected = -deviance if scoring.startswith("neg") else r2_score(y[test], means)
        assert_allclose(search.score_path_[1, fold], expected, rtol=1e-6)


@each("search", [fastreg.LassoCV(alphas=[0.1, 0.01], tol=1e-10), fastreg.RidgeCV([9, 1])], ids=repr)
@each("scoring", ["r2", "neg_mean_absolute_error"])
def test_scores_of_the_squared_loss_are_of_y_itself(search, scoring):
    X, y = problem("normal")
    offset = 3 * offset_for("normal", len(y))
    y = y + offset
    search.set_params(cv=3, scoring=scoring).fit(X, y, offset=offset)
    plain = fastreg.Lasso(0.01) if hasattr(search, "eps") else fastreg.Ridge(1)
    predicted = plain.fit(X[50:], y[50:], offset=offset[50:]).predict(X[:50], offset=offset[:50])
    expected = r2_score(y[:50], predicted) if scoring == "r2" else -abs(y[:50] - predicted).mean()
    assert_allclose(search.score_path_[1, 0], expected, rtol=1e-6)


@each("loss", ["binary", "poisson", "efron"])
@each("kind", ["", "CV"])
def test_an_offset_is_routed_as_metadata(loss, kind):
    X, y = problem(loss)
    offset = offset_for(loss, len(y))
    with sklearn.config_context(enable_metadata_routing=True):
        model = estimator(
            loss, kind, **({"scoring": "accuracy"} if kind and is_classes(loss) else {})
        )
        model.set_fit_request(offset=True).set_score_request(offset=True)
        scaler = StandardScaler(with_mean=False, with_std=False)
        pipeline = make_pipeline(scaler, model)
        scores = cross_val_score(model, X, y, cv=KFold(3), params={"offset": offset})
        pipeline.fit(X[50:], y[50:], offset=offset[50:])
    assert_allclose(
        scores[0], model.score(pipeline[0].transform(X[:50]), y[:50], offset=offset[:50])
    )


@each(
    ("offset", "message"),
    [(np.zeros(7), "has shape"), (np.full(150, -np.inf), "drop the rows that have none")],
)
def test_a_bad_offset_names_its_cause(offset, message):
    with pytest.raises(ValueError, match=message):
        fastreg.PoissonRegressor().fit(*problem("poisson"), offset=offset)


def test_an_offset_beside_dask_is_refused():
    X, y = problem("poisson")
    with pytest.raises(ValueError, match="needs X in memory"):
        fastreg.PoissonRegressor().fit(da.from_array(X), da.from_array(y), offset=y)
