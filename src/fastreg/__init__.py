"""A faster, exact drop-in for scikit-learn's linear regressors."""

from fastreg._design.moments import Moments
from fastreg._estimators.gradient_descent import GradientDescentRegressor
from fastreg._estimators.least_squares import LinearRegression
from fastreg._estimators.ridge import Ridge
from fastreg._estimators.ridge_cv import RidgeCV

__all__ = ["GradientDescentRegressor", "LinearRegression", "Moments", "Ridge", "RidgeCV"]
