"""scikit-learn's checks of an estimator. They cannot make the y of the Cox classes."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastreg

pytestmark = pytest.mark.filterwarnings("ignore:The best alpha")


@parametrize_with_checks(
    [
        fastreg.GammaRegressor(),
        fastreg.TweedieRegressor(),
        fastreg.TweedieRegressor(power=1.5, l1_ratio=0.5, alpha=0.01),
        fastreg.TweedieRegressorCV(cv=3, alphas=10),
        fastreg.TweedieRegressorPath(alphas=10),
        fastreg.PoissonRegressorPath(alphas=10),
        fastreg.LogisticRegressionPath(alphas=10),
        fastreg.HuberRegressor(),
        fastreg.QuantileRegressor(alpha=0.01),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)
