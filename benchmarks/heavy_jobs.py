"""Calls that keep people waiting, as they would be typed: default grids, folds and tolerances."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from sklearn.model_selection import LeaveOneOut

from .datasets import as_classes, as_counts, correlated, genotypes, one_hot, spectra, text
from .workloads import by_name, medium, sensors


@dataclass(frozen=True)
class Job:
    name: str
    load: Callable
    estimator: str
    options: dict = field(default_factory=dict)
    depth: float | None = None  # alpha is the largest useful one over this

    def call(self, library, X, y):
        options = dict(self.options)
        if self.depth:
            products = X.T @ (y - y.mean(axis=0)).reshape(len(y), -1)
            options["alpha"] = np.linalg.norm(products, axis=1).max() / len(y) / self.depth
        return partial(getattr(library, self.estimator)(**options).fit, X, y)


HEAVY = by_name(
    Job("cv/text", partial(text, 5000, 30_000), "LassoCV"),
    Job("cv/wide", partial(correlated, 1500, 10_000, support=200, rho=0.9), "LassoCV"),
    Job("cv/square", partial(correlated, 3000, 2000, support=200, rho=0.7), "LassoCV"),
    Job("cv/one-hot", partial(one_hot, 400_000, [4, 12, 50, 400, 8000]), "LassoCV"),
    Job("cv/ratios", medium, "ElasticNetCV", {"l1_ratio": [0.1, 0.5, 0.9, 0.99, 1]}),
    Job("cv/multitask", sensors, "MultiTaskLassoCV"),
    Job("cv/leave-one-out", partial(correlated, 2000, 40, 15), "LassoCV", {"cv": LeaveOneOut()}),
    Job("fit/text", partial(text, 100_000, 300_000, support=10_000), "Lasso", depth=1000),
    Job("fit/square", partial(correlated, 6000, 6000, 1500, rho=0.7), "ElasticNet", depth=50),
    Job("fit/targets", partial(correlated, 500, 300, 20, tasks=3000), "Lasso", {"alpha": 0.1}),
    Job("ridge/tall", partial(correlated, 12_000, 3000, 200), "Ridge"),
    Job(
        "ridgecv/targets",
        partial(correlated, 1500, 3000, 200, tasks=4000, dtype=np.float32),
        "RidgeCV",
        {"alphas": np.logspace(0, 6, 13), "alpha_per_target": True},
    ),
    Job(
        "logistic/tall",
        partial(as_classes, partial(correlated, 500_000, 100, 30, rho=0.9)),
        "LogisticRegression",
    ),
    Job(
        "logistic/classes",
        partial(as_classes, partial(text, 20_000, 50_000), 10),
        "LogisticRegression",
    ),
    Job(
        "logistic/wide-l1",
        partial(as_classes, partial(correlated, 2000, 20_000, 50)),
        "LogisticRegression",
        {"C": 0.05, "l1_ratio": 1, "solver": "saga"},
    ),
    Job(
        "logistic/cv-text",
        partial(as_classes, partial(text, 5000, 30_000)),
        "LogisticRegressionCV",
        {
            "l1_ratios": [1],
            "solver": "saga",
            "scoring": "neg_log_loss",
            "use_legacy_attributes": False,
        },
    ),
    Job(
        "poisson/one-hot",
        partial(as_counts, partial(one_hot, 400_000, [4, 12, 50, 400])),
        "PoissonRegressor",
        {"alpha": 1e-5},
    ),
)

# These are never profiled, so they show whether a gain carries over to other data.
HELD_OUT = by_name(
    Job("held-out/markers", partial(genotypes, 1200, 15_000, 300), "LassoCV"),
    Job("held-out/spectra", partial(spectra, 800, 2500), "ElasticNetCV", {"l1_ratio": [0.5, 1]}),
    Job("held-out/short-texts", partial(text, 12_000, 20_000, words=15, support=500), "LassoCV"),
    Job(
        "held-out/float32",
        partial(correlated, 1000, 6000, 150, rho=0.4, dtype=np.float32),
        "ElasticNetCV",
    ),
    Job("held-out/ten-folds", partial(correlated, 2200, 1200, 400, rho=0.8), "LassoCV", {"cv": 10}),
    Job("held-out/tasks", partial(correlated, 250, 1500, 40, tasks=6), "MultiTaskElasticNetCV"),
    Job("held-out/long", partial(correlated, 20_000, 5000, 1200, order="F"), "Lasso", depth=100),
    Job("held-out/full-rank", partial(correlated, 2500, 12_000, 1000), "Lasso", depth=200),
    Job("held-out/levels", partial(one_hot, 600_000, [7, 300, 90_000]), "ElasticNet", depth=5000),
    Job(
        "held-out/many-tasks",
        partial(correlated, 1000, 5000, 200, rho=0.8, tasks=30),
        "MultiTaskLasso",
        depth=40,
    ),
)
