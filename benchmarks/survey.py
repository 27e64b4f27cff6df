"""Times calls drawn at random, beside scikit-learn. Keep the machine otherwise idle."""

import argparse
import warnings
from statistics import geometric_mean

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from .datasets import correlated
from .problem import best_time
from .suite_common import LIBRARIES

FEWEST_VALUES = 2e3
MOST_VALUES = 5e6
SECONDS_PER_CALL = 0.2


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_features(rng):
    """Return a name and an X: independent, correlated, in mixed units, or sparse."""
    n_values = log_uniform(rng, FEWEST_VALUES, MOST_VALUES)
    n_features = round(log_uniform(rng, 5, min(n_values / 100, 3000)))
    n_samples = round(n_values / n_features)
    kind = rng.choice(["independent", "correlated", "units", "sparse"])
    if kind == "sparse":
        shape = (n_samples, 10 * n_features)
        return kind, sparse.random(*shape, density=0.02, format="csr", random_state=rng)
    X = correlated(n_samples, n_features, 1, rho=0.0 if kind == "independent" else 0.7)[0]
    if kind == "units":
        return kind, (X + 3) * 10 ** rng.uniform(-1, 3, n_features)
    return kind, X.astype(rng.choice([np.float32, np.float64]))


def draw_scores(rng, X, count):
    """Return standardised linear predictors, to which every column adds alike."""
    spreads = 1.0 if sparse.issparse(X) else X.std(axis=0)[:, None]
    scores = X @ (rng.standard_normal((X.shape[1], count)) / spreads)
    return (scores - scores.mean(axis=0)) / scores.std(axis=0)


def draw_labels(rng, X, n_classes):
    logits = draw_scores(rng, X, n_classes) * log_uniform(rng, 1, 5)
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    labels[:n_classes] = np.arange(n_classes)
    return labels


def draw_call(rng, family, X):
    """Return a class's name, its options and y."""
    y = draw_scores(rng, X, 1)[:, 0] + rng.standard_normal(X.shape[0])
    if family in ("logistic", "multinomial"):
        n_classes = 2 if family == "logistic" else round(log_uniform(rng, 3, 30))
        options = {"C": rng.choice([0.1, 1.0, 10.0])}
        return "LogisticRegression", options, draw_labels(rng, X, n_classes)
    if family == "poisson":
        return "PoissonRegressor", {"alpha": 0.01}, rng.poisson(np.exp(y / 3)).astype(float)
    if family == "ridge classifier":
        return "RidgeClassifier", {}, draw_labels(rng, X, 5)
    if family == "lasso":
        entry = np.median(np.abs(X.T @ (y - y.mean()))) / len(y)
        return "Lasso", {"alpha": entry * log_uniform(rng, 0.1, 2)}, y
    return {"least squares": "LinearRegression", "ridge": "Ridge"}[family], {}, y


FAMILIES = (
    "lasso", "least squares", "ridge", "ridge classifier", "logistic", "multinomial", "poisson"
)  # fmt: skip


def speed_ratio(rng, family):
    """Return scikit-learn's time over ours. It has the better of one thread and of all."""
    X = draw_features(rng)[1]
    name, options, y = draw_call(rng, family, X)

    def seconds(library):
        model = getattr(LIBRARIES[library], name)(**options)
        return best_time(lambda: model.fit(X, y), SECONDS_PER_CALL)[0]

    theirs = seconds("scikit-learn")
    with threadpool_limits(1):
        theirs = min(theirs, seconds("scikit-learn"))
    return theirs / seconds("fastreg")


def draw_chart(ratios, path):
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(7, 3.5), layout="constrained")
    for row, values in enumerate(ratios.values()):
        axes.plot(values, row + np.linspace(-0.2, 0.2, len(values)), ".")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Speed, in multiples of scikit-learn's")
    axes.set_yticks(range(len(ratios)), ratios)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.survey", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=12, help="calls in each family")
    parser.add_argument("--chart", metavar="PATH", help="where to save a picture of the ratios")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(arguments.seed)
    ratios = {
        family: [speed_ratio(rng, family) for _ in range(arguments.count)] for family in FAMILIES
    }
    print("| family | mean | worst | median | best | slower |")
    print("| :-- | --: | --: | --: | --: | --: |")
    for family, values in (ratios | {"all": np.concatenate(list(ratios.values()))}).items():
        figures = [geometric_mean(values), *np.quantile(values, [0, 0.5, 1])]
        cells = " | ".join(f"{figure:.2f}x" for figure in figures)
        print(f"| {family} | {cells} | {np.mean(np.less(values, 1)):.0%} |")
    if arguments.chart:
        draw_chart(ratios, arguments.chart)


if __name__ == "__main__":
    main()
