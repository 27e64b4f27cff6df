"""Code that was written for scikit-learn's classes: subclasses, type tests and conversion."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import regression
from sklearn import linear_model
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastreg

each = pytest.mark.parametrize
pytestmark = pytest.mark.filterwarnings("ignore:The best alpha", "ignore::FutureWarning")
NAMES = [name for name in fastreg.__all__ if hasattr(getattr(fastreg, name), "predict")]


def data_for(name):
    X, y = regression(tasks=2 * name.startswith("Multi"))
    y = (y > y.mean()) * 1 if name.startswith(("Logistic", "Poisson", "RidgeClass")) else y
    if name.startswith("Gamma"):
        y = np.abs(y)
    if name.startswith("Cox"):
        y = np.column_stack([np.abs(y), np.ones(len(y))])
    return pd.DataFrame(X).add_prefix("x"), y


@each("name", [name for name in NAMES if hasattr(linear_model, name)])
def test_is_an_instance_of_its_namesake(name):
    assert isinstance(getattr(fastreg, name)(), getattr(linear_model, name))


@each("name", [name for name in NAMES if not name.startswith("Cox")])
def test_subclass_keeps_its_attributes_and_may_hold_parameters_in_properties(name):
    class Custom(getattr(fastreg, name)):
        fit_intercept = property(lambda self: self._on, lambda self, on: setattr(self, "_on", on))

        def fit(self, X, y):
            self.own_ = 2.0
            return super().fit(X, y)

    model = Custom(fit_intercept=False).fit(*data_for(name))
    assert (model.own_, model.intercept_) == (2.0, 0.0)
    with pytest.raises(ValueError, match="fit_intercept"):
        Custom(fit_intercept="no").fit(*data_for(name))


@each("name", NAMES)
def test_converted_model_needs_only_scikit_learn(name):
    X, y = data_for(name)
    model = getattr(fastreg, name)().fit(X, y)
    plain = fastreg.to_sklearn(model)
    namesake = name.removesuffix("Path").replace("RegressorCV", "Regressor")
    assert type(plain) is getattr(linear_model, namesake, linear_model.LinearRegression)
    assert b"fastreg" not in pickle.dumps(plain)
    assert_allclose(plain.predict(X), model.predict(X))
    assert_array_equal(plain.feature_names_in_, X.columns)
    assert not np.shares_memory(plain.coef_, model.coef_)
    assert type(model) is getattr(fastreg, name)


@each(
    "wrap",
    [
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: GridSearchCV(make_pipeline(model), {"lasso__alpha": [0.1, 1]}),
        lambda model: TransformedTargetRegressor(model, transformer=StandardScaler()),
        lambda model: BaggingRegressor(model, n_estimators=3),
    ],
)
def test_models_inside_others_are_converted(wrap):
    X, y = regression()
    model = wrap(fastreg.Lasso(0.1, standardize=True, bounds=(-1, 1))).fit(X * 10, y)
    plain = fastreg.to_sklearn(model)
    assert b"fastreg" not in pickle.dumps(plain)
    assert_allclose(plain.predict(X), model.predict(X))


def test_conversion_keeps_the_shared_parameters():
    plain = fastreg.to_sklearn(fastreg.Lasso(0.3, positive=True).fit(*regression()))
    assert plain.get_params() == linear_model.Lasso(0.3, positive=True).get_params()


def test_conversion_refuses_unfitted_models_and_subclasses():
    class Custom(fastreg.Lasso):
        pass

    with pytest.raises(NotFittedError):
        fastreg.to_sklearn(fastreg.Lasso(standardize=True))
    with pytest.raises(TypeError, match="Custom is a subclass"):
        fastreg.to_sklearn(make_pipeline(Custom()).fit(*regression()))
