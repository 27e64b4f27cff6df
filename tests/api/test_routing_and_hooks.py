"""Metadata routing, callbacks and subclasses reach every estimator alike."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import fastreg

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 4))
y = X[:, 0] + rng.normal(size=60)
LABELS = (y > 0).astype(int)
WEIGHTS = rng.random(60) + 0.5
NAMES = [name for name in fastreg.__all__ if hasattr(getattr(fastreg, name), "predict")]


@pytest.fixture
def _routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.usefixtures("_routing")
@pytest.mark.parametrize("name", NAMES)
def test_every_estimator_can_request_weights(name):
    model = getattr(fastreg, name)().set_fit_request(sample_weight=True)
    assert model.get_metadata_routing().consumes("fit", ["sample_weight"])


@pytest.mark.usefixtures("_routing")
@pytest.mark.parametrize("kind", [fastreg.MultiTaskLasso, fastreg.MultiTaskElasticNet])
def test_a_pipeline_routes_weights_to_a_multi_task_model(kind):
    Y = np.column_stack([y, y**2])
    pipeline = make_pipeline(kind(0.1).set_fit_request(sample_weight=True))
    pipeline.fit(X, Y, sample_weight=WEIGHTS)
    assert_allclose(pipeline[-1].coef_, kind(0.1).fit(X, Y, WEIGHTS).coef_)


@pytest.mark.usefixtures("_routing")
def test_routing_does_not_use_up_a_generator_of_splits():
    model = fastreg.LassoCV(alphas=[0.1, 0.01], cv=KFold(3).split(X))
    make_pipeline(model.set_fit_request(sample_weight=True)).fit(X, y, sample_weight=WEIGHTS)
    assert model.mse_path_.shape == (2, 3)


def test_a_logistic_path_calls_its_callbacks():
    callback = pytest.importorskip("sklearn.callback")
    calls = []

    class Recorder(callback.FitCallback):
        def setup(self, estimator, context):
            pass

        def teardown(self, estimator, context):
            pass

        def on_fit_task_begin(self, estimator, context):
            calls.append("begin")

        def on_fit_task_end(self, estimator, context):
            calls.append("end")

    with pytest.warns(UserWarning, match="calls callbacks"):
        model = fastreg.LogisticRegressionPath(alphas=3).set_callbacks(Recorder())
    model.fit(X, LABELS)
    assert calls == ["begin", "end"]


def test_survival_curves_do_not_depend_on_what_a_subclass_predicts():
    class HazardRatios(fastreg.CoxRegression):
        def predict(self, X, *, offset=None):
            return np.exp(super().predict(X, offset=offset))

    outcome = np.column_stack([np.exp(-y), np.ones(len(y))])
    curves = [
        kind(alpha=0.01).fit(X, outcome).predict_survival_function(X, [0.5, 1])
        for kind in (HazardRatios, fastreg.CoxRegression)
    ]
    assert_allclose(*curves)


def test_a_false_from_numpy_is_not_an_option_that_scikit_learn_lacks():
    model = fastreg.Ridge(solver="lsqr")
    other = clone(model).set_params(standardize=np.False_)
    assert_allclose(other.fit(X, y).coef_, model.fit(X, y).coef_)


def test_a_ridge_classifier_pairs_dask_labels_with_their_rows():
    frame = pd.DataFrame(X).add_prefix("x").add_prefix("row ", axis=0)
    model = fastreg.RidgeClassifier().fit(frame, LABELS)
    backwards = dd.from_pandas(pd.Series(LABELS, frame.index)[::-1], npartitions=1, sort=False)
    assert model.score(frame, backwards) == model.score(frame, LABELS)


def test_a_ridge_without_an_intercept_says_why_it_has_no_standardized_coefficients():
    with pytest.raises(AttributeError, match="no intercept"):
        _ = fastreg.Ridge(fit_intercept=False).fit(X, y).standardized_coef_
