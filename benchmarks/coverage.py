"""Measures how often the 95% intervals of `summary` cover the truth on wide data.

Run it with `python -m benchmarks.coverage`. Each row has five signals among 500 features, three of
them neighbours, and is the mean over fresh samples of X and y.
"""

import argparse
import warnings

import numpy as np

import fastreg

N_FEATURES = 500
SIGNALS = {0: 1.0, 1: 1.0, 2: 1.0, 100: -1.0, 200: 0.5}
LISTED = np.union1d(list(SIGNALS), np.arange(3, N_FEATURES, 4))


def chained(correlation, shape, rng):
    """Return columns that each have this correlation with the one before."""
    X = rng.standard_normal(shape)
    for j in range(1, shape[1]):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    return X


def shared(correlation, shape, rng):
    """Return columns of which every pair has this correlation."""
    own = np.sqrt(1 - correlation) * rng.standard_normal(shape)
    return own + np.sqrt(correlation) * rng.standard_normal((shape[0], 1))


def amounts(predictors, rng):
    return predictors + rng.standard_normal(len(predictors))


def labels(predictors, rng):
    return predictors + rng.logistic(size=len(predictors)) > 0


def counts(predictors, rng):
    return rng.poisson(np.exp(predictors))


def lifetimes(predictors, rng):
    times = rng.exponential(np.exp(-predictors))
    return np.column_stack([times, rng.random(len(times)) < 0.8])


LOGISTIC = {"l1_ratios": [1], "scoring": "neg_log_loss"}
# Each has a model, its y, the number of rows, and the size of the signals.
MODELS = [
    (fastreg.LassoCV(), amounts, 200, 1.0),
    (fastreg.LogisticRegressionCV(alphas="auto", **LOGISTIC), labels, 300, 1.0),
    (fastreg.PoissonRegressorCV(l1_ratio=1), counts, 200, 0.3),
    (fastreg.CoxRegressionCV(l1_ratio=1), lifetimes, 200, 0.5),
]
DESIGNS = [(chained, 0.5), (chained, 0.9), (shared, 0.5)]


def coverage(model, draw_y, n_rows, size, design, n_samples):
    """Return the shares of the true zeros and of the signals that are covered."""
    draw_x, correlation = design
    coef = np.zeros(N_FEATURES)
    coef[list(SIGNALS)] = size * np.array(list(SIGNALS.values()))
    truth = coef[LISTED]
    covers = []
    for seed in range(n_samples):
        rng = np.random.default_rng(1000 + seed)
        X = draw_x(correlation, (n_rows, N_FEATURES), rng)
        y = draw_y(X @ coef, rng)
        table = fastreg.summary(model.fit(X, y), X, y, features=LISTED, verbose=False)
        lower, upper = (table.columns[name][-len(LISTED) :] for name in ("lower", "upper"))
        covers.append((lower <= truth) & (truth <= upper))
    shares = np.mean(covers, axis=0)
    return shares[truth == 0].mean(), shares[truth != 0].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100)
    n_samples = parser.parse_args().samples
    warnings.simplefilter("ignore", UserWarning)
    for row in MODELS:
        cells = ["{:.1%} / {:.0%}".format(*coverage(*row, each, n_samples)) for each in DESIGNS]
        print(f"| `{type(row[0]).__name__}` | {row[2]} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
