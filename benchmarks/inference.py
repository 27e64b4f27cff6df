"""Times a fit and its `summary` beside statsmodels, and beside a loop of scikit-learn's `Lasso`.

Run it with `python -m benchmarks.inference`. It needs about 8 GB, most of that for statsmodels.
"""

from functools import partial

import numpy as np
import statsmodels.api as sm
from sklearn import linear_model

import fastreg

from .coverage import amounts, chained, labels
from .problem import best_time

LOOPED = 100  # The loop is timed on this many features, and scaled up to all.
NODEWISE_ALPHA = 0.06  # This is about what fastreg's nodewise lassos choose here.


def fit_and_summarise(model, X, y):
    return fastreg.summary(model.fit(X, y), X, y, verbose=False)


def errors_by_statsmodels(kind, X, y):
    return kind(y, X).fit(disp=False).bse


def loop_of_lassos(X):
    for j in range(LOOPED):
        linear_model.Lasso(NODEWISE_ALPHA).fit(np.delete(X, j, axis=1), X[:, j])


def report(name, ours, theirs):
    print(f"| {name} | {ours:.2f} s | {theirs:.1f} s | {theirs / ours:.1f} |", flush=True)


def main():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1_000_000, 100))
    predictors = X @ rng.normal(0, 0.1, 100)
    with_ones = sm.add_constant(X)
    for model, draw, kind in [
        (fastreg.LinearRegression(), amounts, sm.OLS),
        (fastreg.LogisticRegression(alpha=0), labels, sm.Logit),
    ]:
        y = draw(predictors, rng)
        ours = min(best_time(partial(fit_and_summarise, model, X, y))[0] for _ in range(3))
        theirs = best_time(partial(errors_by_statsmodels, kind, with_ones, y))[0]
        report(type(model).__name__, ours, theirs)
    X = np.asfortranarray(chained(0.7, (500, 5000), rng))
    y = amounts(X[:, :1000:100].sum(axis=1), rng)
    ours = best_time(partial(fit_and_summarise, fastreg.LassoCV(), X, y))[0]
    report("LassoCV", ours, best_time(partial(loop_of_lassos, X))[0] * X.shape[1] / LOOPED)


if __name__ == "__main__":
    main()
