"""A faster, exact drop-in for scikit-learn's linear models."""

import re as _re
import sys as _sys


def _is_starting_runner() -> bool:
    """Whether this import is the first step of `python -m fastreg`.

    While Python looks for the module of `-m`, argv has "-m" in the place of its name.
    """
    if _sys.argv[:1] != ["-m"] or len(_sys.argv) > len(_sys.orig_argv):
        return False
    return bool(_re.fullmatch(r"(-\w*m)?fastreg", _sys.orig_argv[-len(_sys.argv)]))


# A script under `python -m fastreg` must be able to set its thread variables before NumPy loads.
# Lazy names would do that too, but scikit-learn cannot be imported once the main thread has ended.
if not _is_starting_runner():
    from fastreg import plot as plot
    from fastreg._config import __version__ as __version__
    from fastreg._config import show_config
    from fastreg._data.hstack import hstack
    from fastreg._data.lazy_matrix import LazyMatrix
    from fastreg._data.moments import Moments
    from fastreg._data.plink import read_bed
    from fastreg._estimators.conversion import to_sklearn
    from fastreg._estimators.cox import CoxRegression, CoxRegressionCV, CoxRegressionPath
    from fastreg._estimators.elastic_net import (
        ElasticNet,
        Lasso,
        MultiTaskElasticNet,
        MultiTaskLasso,
    )
    from fastreg._estimators.elastic_net_cv import (
        ElasticNetCV,
        LassoCV,
        MultiTaskElasticNetCV,
        MultiTaskLassoCV,
    )
    from fastreg._estimators.elastic_net_path import ElasticNetPath, LassoPath
    from fastreg._estimators.gradient_descent import GradientDescentRegressor
    from fastreg._estimators.group_lasso import GroupLasso, GroupLassoCV
    from fastreg._estimators.least_squares import LinearRegression
    from fastreg._estimators.logistic import LogisticRegression
    from fastreg._estimators.logistic_cv import LogisticRegressionCV
    from fastreg._estimators.logistic_path import LogisticRegressionPath
    from fastreg._estimators.path_functions import enet_path, group_lasso_path, lasso_path
    from fastreg._estimators.poisson import (
        PoissonRegressor,
        PoissonRegressorCV,
        PoissonRegressorPath,
    )
    from fastreg._estimators.polynomial_features import PolynomialFeatures
    from fastreg._estimators.ridge import Ridge
    from fastreg._estimators.ridge_classifier import RidgeClassifier, RidgeClassifierCV
    from fastreg._estimators.ridge_cv import RidgeCV
    from fastreg._estimators.ridge_function import ridge_regression
    from fastreg._estimators.robust import HuberRegressor, QuantileRegressor
    from fastreg._estimators.signatures import shorten_signatures as _shorten_signatures
    from fastreg._estimators.tweedie import (
        GammaRegressor,
        TweedieRegressor,
        TweedieRegressorCV,
        TweedieRegressorPath,
    )
    from fastreg._summary.summary import summary
    from fastreg._summary.table import Summary

__all__ = [
    "CoxRegression",
    "CoxRegressionCV",
    "CoxRegressionPath",
    "ElasticNet",
    "ElasticNetCV",
    "ElasticNetPath",
    "GammaRegressor",
    "GradientDescentRegressor",
    "GroupLasso",
    "GroupLassoCV",
    "HuberRegressor",
    "Lasso",
    "LassoCV",
    "LassoPath",
    "LazyMatrix",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "LogisticRegressionPath",
    "Moments",
    "MultiTaskElasticNet",
    "MultiTaskElasticNetCV",
    "MultiTaskLasso",
    "MultiTaskLassoCV",
    "PoissonRegressor",
    "PoissonRegressorCV",
    "PoissonRegressorPath",
    "PolynomialFeatures",
    "QuantileRegressor",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "Summary",
    "TweedieRegressor",
    "TweedieRegressorCV",
    "TweedieRegressorPath",
    "enet_path",
    "group_lasso_path",
    "hstack",
    "lasso_path",
    "read_bed",
    "ridge_regression",
    "show_config",
    "summary",
    "to_sklearn",
]

if not _is_starting_runner():
    _shorten_signatures([*map(globals().get, __all__), *map(vars(plot).get, plot.__all__)])
