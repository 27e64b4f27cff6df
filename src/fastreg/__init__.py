"""A faster, exact drop-in for scikit-learn's linear regressors."""

from fastreg._estimators.elastic_net import ElasticNet, Lasso, MultiTaskElasticNet, MultiTaskLasso
from fastreg._estimators.elastic_net_cv import (
    ElasticNetCV,
    LassoCV,
    MultiTaskElasticNetCV,
    MultiTaskLassoCV,
)
from fastreg._estimators.path_functions import enet_path, lasso_path

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "MultiTaskElasticNet",
    "MultiTaskElasticNetCV",
    "MultiTaskLasso",
    "MultiTaskLassoCV",
    "enet_path",
    "lasso_path",
]
