"""What the options cost."""

from functools import partial

import numpy as np

import fastreg

from .contenders import estimator
from .datasets import as_classes, as_costs, as_counts, as_lifetimes, with_categories
from .problem import Problem, best_time
from .suite_common import unit
from .workloads import Workload, few_sensors, medium, tall, wide

TURNS = 3  # the two sides alternate, so that a busy moment does not fall on one alone


class Options:
    """Per-feature options on wide data, over the same problem scaled by hand."""

    params = (["standardize", "penalty_factor"], ["fit", "cv"])
    param_names = ("option", "job")

    @unit("option / by hand")
    def track_time(self, option, job):
        problem = Problem.of(Workload(f"{job}/wide", wide, depth=10))
        scaled, y = problem.X / problem.X.std(axis=0), problem.y
        units = np.random.default_rng(0).lognormal(size=scaled.shape[1])
        raw = scaled * units
        by_hand = estimator(fastreg, problem)
        model = estimator(fastreg, problem, **{option: True if option == "standardize" else units})
        turns = [
            (best_time(lambda: model.fit(raw, y))[0], best_time(lambda: by_hand.fit(scaled, y))[0])
            for _ in range(TURNS)
        ]
        with_option, without = np.min(turns, axis=0)
        return float(with_option / without)


SELECTIONS = {
    "plain search": (medium, "LassoCV", {}),
    "eps=auto": (medium, "LassoCV", {"eps": "auto"}),
    "relax": (medium, "LassoCV", {"relax": True}),
    "max_features": (wide, "LassoPath", {"max_features": 50}),
    "scoring": (tall, "LassoCV", {"scoring": "neg_mean_absolute_error"}),
    "alpha_per_target": (few_sensors, "LassoCV", {"alpha_per_target": True}),
    "lasso path": (medium, "LassoPath", {}),
    "elastic-net path": (medium, "ElasticNetPath", {}),
    "group lasso": (wide, "GroupLasso", {"alpha": 0.1, "groups": 5}),
    "sparse-group lasso": (wide, "GroupLasso", {"alpha": 0.1, "groups": 5, "l1_ratio": 0.5}),
    "group search": (medium, "GroupLassoCV", {"groups": 4, "eps": "auto"}),
    "standardized ridge": (tall, "RidgeCV", {"standardize": True}),
    "logistic search": (
        partial(as_classes, medium),
        "LogisticRegressionCV",
        {"Cs": "auto", "l1_ratios": [1], "scoring": "neg_log_loss", "use_legacy_attributes": False},
    ),
    "multinomial elastic net": (
        partial(as_classes, medium, 4),
        "LogisticRegression",
        {"C": 0.1, "l1_ratio": 0.5},
    ),
    "Poisson search": (partial(as_counts, medium), "PoissonRegressorCV", {"l1_ratio": 1}),
    "Poisson path": (partial(as_counts, medium), "PoissonRegressorPath", {"eps": 0.1}),
    "relaxed Poisson search": (
        partial(as_counts, medium),
        "PoissonRegressorCV",
        {"l1_ratio": 1, "relax": True, "max_features": 50},
    ),
    "logistic path": (partial(as_classes, medium), "LogisticRegressionPath", {"eps": 0.1}),
    "grouped logistic": (
        partial(as_classes, wide),
        "LogisticRegression",
        {"alpha": 20, "l1_ratio": 1, "groups": 5},
    ),
    "bounded logistic": (partial(as_classes, tall), "LogisticRegression", {"bounds": (-0.1, 0.1)}),
    "Gamma": (partial(as_costs, tall), "GammaRegressor", {"alpha": 1e-3}),
    "Tweedie": (partial(as_costs, tall), "TweedieRegressor", {"alpha": 1e-3, "power": 1.5}),
    "Tweedie search": (
        partial(as_costs, medium),
        "TweedieRegressorCV",
        {"l1_ratio": 1, "power": 2},
    ),
    "Tweedie path": (partial(as_costs, medium), "TweedieRegressorPath", {"eps": 0.1, "power": 2}),
    "Cox": (partial(as_lifetimes, tall), "CoxRegression", {"alpha": 1e-3}),
    "Cox search": (partial(as_lifetimes, medium), "CoxRegressionCV", {"l1_ratio": 1}),
    "Cox path": (partial(as_lifetimes, medium), "CoxRegressionPath", {"eps": 0.1}),
    "Huber": (tall, "HuberRegressor", {}),
    "quantile": (tall, "QuantileRegressor", {"alpha": 0.01}),
    "categories": (partial(with_categories, tall), "Ridge", {"categorical_features": range(10)}),
    "bounded ridge": (tall, "Ridge", {"bounds": (-0.1, 0.1)}),
    "ridge, alphas=auto": (tall, "RidgeCV", {"alphas": "auto", "alpha_rule": "1se"}),
    "store_predictions": (tall, "LassoCV", {"store_predictions": True}),
    "factors by fold": (medium, "LassoCV", {"penalty_factor": lambda X, y: 1 / np.abs(y @ X)}),
}


class Selection:
    params = (list(SELECTIONS),)
    param_names = ("option",)
    rounds = 1

    def setup(self, option):
        load, name, options = SELECTIONS[option]
        self.data, self.model = load(), getattr(fastreg, name)(**options)

    def time_fit(self, option):
        self.model.fit(*self.data)


class Offset:
    rounds = 1

    def setup(self):
        self.X, self.y = as_counts(tall)
        self.offset = np.linspace(-1, 1, len(self.y))

    def time_poisson(self):
        fastreg.PoissonRegressor(alpha=1e-3).fit(self.X, self.y, offset=self.offset)


SUMMARIES = {
    "least squares": (tall, "LinearRegression", {}),
    "logistic": (partial(as_classes, tall), "LogisticRegression", {"alpha": 0}),
    "Cox": (partial(as_lifetimes, tall), "CoxRegression", {"alpha": 0}),
    "wide lasso": (wide, "LassoCV", {}),
}


class Summaries:
    params = (list(SUMMARIES), ["classical", "robust"])
    param_names = ("model", "cov_type")
    rounds = 1

    def setup(self, model, cov_type):
        load, name, options = SUMMARIES[model]
        self.data = load()
        self.model = getattr(fastreg, name)(**options).fit(*self.data)

    def time_summary(self, model, cov_type):
        fastreg.summary(self.model, *self.data, cov_type=cov_type, features=range(50))
