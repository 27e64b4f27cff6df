"""A fit leaves its data in no reference cycle, where only the garbage collector would free it."""

import gc
import sysconfig
import weakref
from contextlib import nullcontext

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import LeaveOneOut
from threadpoolctl import threadpool_limits

import fastreg

each = pytest.mark.parametrize
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")

SEARCHES = [
    fastreg.LassoCV(alphas=5),
    fastreg.LassoCV(alphas=10, eps="auto", relax=True, store_path=True, max_features=5),
    fastreg.ElasticNetCV(alphas=5, l1_ratio=[0.5, 1], eps=0.1),
    fastreg.GroupLassoCV(alphas=5, eps=0.1),
    fastreg.RidgeCV(cv=3),
]
MODELS = [
    *SEARCHES,
    fastreg.LassoCV(alphas=3, scoring=get_scorer("neg_median_absolute_error")),
    fastreg.LassoCV(alphas=2, eps=0.5, cv=LeaveOneOut()),
    fastreg.MultiTaskLassoCV(alphas=3, eps=0.1),
    fastreg.RidgeCV(),
    fastreg.Lasso(0.1),
    fastreg.LassoPath(alphas=5),
    fastreg.GroupLasso(alpha=0.1),
    fastreg.Ridge(),
    fastreg.Ridge(positive=True),
    fastreg.LinearRegression(),
    fastreg.GradientDescentRegressor(tol=0.1),
    fastreg.PoissonRegressor(),
    fastreg.PoissonRegressorCV(alphas=5, l1_ratio=1),
    fastreg.LogisticRegression(),
    fastreg.LogisticRegression(l1_ratio=1),
    fastreg.LogisticRegressionCV(Cs=2, scoring=get_scorer("f1")),
]


@pytest.fixture(autouse=True)
def without_collector():
    """Without the GIL, only the thread that made an object frees it, so fits there use one."""
    is_free_threaded = sysconfig.get_config_var("Py_GIL_DISABLED")
    gc.disable()
    with threadpool_limits(1) if is_free_threaded else nullcontext():
        yield
    gc.enable()


def problem(model, shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = np.exp(X[:, 0] / 2) + rng.random(len(X))
    if "MultiTask" in type(model).__name__:
        return X, np.c_[y, -y]
    return X, y > 1.5 if is_classifier(model) else y


@each("form", ["dense", "sparse"])
@each("shape", [(400, 8), (30, 60)], ids=["tall", "wide"])
@each("model", MODELS, ids=repr)
def test_a_fit_lets_go_of_its_data(model, shape, form):
    X, y = problem(model, shape)
    if form == "sparse":
        X = sparse.csc_array(X)
    values = weakref.ref(X.data if form == "sparse" else X)
    model = clone(model).fit(X, y)
    del X
    assert values() is None


@each("model", SEARCHES, ids=repr)
def test_a_search_lets_go_of_its_moments(model):
    X, y = problem(model, (300, 5))
    parts = list(map(fastreg.Moments.from_data, np.split(X, 3), np.split(y, 3)))
    covariance = weakref.ref(parts[0].covariance)
    model = clone(model).fit_moments(parts)
    del parts
    assert covariance() is None
