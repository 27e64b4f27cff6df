"""A faster, exact drop-in for scikit-learn's linear regressors."""

from fastreg import plot as plot
from fastreg._config import __version__ as __version__
from fastreg._config import show_config
from fastreg._design.moments import Moments
from fastreg._estimators.elastic_net import ElasticNet, Lasso, MultiTaskElasticNet, MultiTaskLasso
from fastreg._estimators.elastic_net_cv import (
    ElasticNetCV,
    LassoCV,
    MultiTaskElasticNetCV,
    MultiTaskLassoCV,
)
from fastreg._estimators.gradient_descent import GradientDescentRegressor
from fastreg._estimators.least_squares import LinearRegression
from fastreg._estimators.path_functions import enet_path, lasso_path
from fastreg._estimators.ridge import Ridge
from fastreg._estimators.ridge_cv import RidgeCV

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "GradientDescentRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "Moments",
    "MultiTaskElasticNet",
    "MultiTaskElasticNetCV",
    "MultiTaskLasso",
    "MultiTaskLassoCV",
    "Ridge",
    "RidgeCV",
    "enet_path",
    "lasso_path",
    "show_config",
]
