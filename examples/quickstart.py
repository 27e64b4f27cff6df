"""Fit the same lasso with scikit-learn and with fastreg, and judge both answers in NumPy."""

import time
import warnings

import numpy as np
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures

import fastreg

ALPHA = 0.1
raw, y = load_diabetes(return_X_y=True, scaled=False)
X = PolynomialFeatures(2, include_bias=False).fit_transform(raw)


def objective_and_gap(model):
    """The gap bounds the objective's distance from its minimum. It is relative to y's variance."""
    residual = y - model.predict(X)
    objective = np.mean(residual**2) / 2 + ALPHA * np.abs(model.coef_).sum()
    largest_pull = np.abs((X - X.mean(axis=0)).T @ residual).max() / len(y)
    dual_point = residual * min(1, ALPHA / largest_pull)
    lower_bound = np.mean(dual_point * (y - y.mean() - dual_point / 2))
    return objective, (objective - lower_bound) / y.var()


print(f"Lasso(alpha={ALPHA}) on the diabetes data, degree 2, unscaled: {len(X)} x {X.shape[1]}\n")
print(f"{'':12} {'time':>10} {'objective':>12} {'gap':>9}  converged")
for name, library in ("scikit-learn", linear_model), ("fastreg", fastreg):
    seconds = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        for _ in range(5):
            start = time.perf_counter()
            model = library.Lasso(alpha=ALPHA).fit(X, y)
            seconds.append(time.perf_counter() - start)
    gave_up = any(warning.category is ConvergenceWarning for warning in caught)
    objective, gap = objective_and_gap(model)
    verdict = "no" if gave_up else "yes"
    print(f"{name:12} {1000 * min(seconds):7.1f} ms {objective:12.4f} {gap:9.1e}  {verdict}")
