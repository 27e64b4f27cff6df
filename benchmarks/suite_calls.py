"""The calls that people repeat thousands of times, and those with many classes."""

import numpy as np
import pandas as pd
from scipy import sparse

from .datasets import correlated
from .suite_common import LIBRARIES

FORMS = {"array": np.asarray, "frame": pd.DataFrame, "sparse": sparse.csr_array}
SMALL = (
    "Lasso", "LinearRegression", "Ridge", "RidgeClassifier", "RidgeClassifierCV",
    "LogisticRegression", "PoissonRegressor",
)  # fmt: skip


class SmallCalls:
    params = (SMALL, list(FORMS), list(LIBRARIES))
    param_names = ("estimator", "form", "library")
    rounds = 1

    def setup(self, estimator, form, library):
        X, y = correlated(200, 10, 5)
        self.X = FORMS[form](X)
        self.y = (y > y.mean()).astype(int)
        self.model = getattr(LIBRARIES[library], estimator)().fit(self.X, self.y)

    def time_fit(self, estimator, form, library):
        self.model.fit(self.X, self.y)

    def time_predict(self, estimator, form, library):
        self.model.predict(self.X)


class ManyClasses:
    params = ([10, 300], list(LIBRARIES))
    param_names = ("classes", "library")
    rounds, number, repeat, warmup_time = 1, 1, (1, 3, 5.0), 0

    def setup(self, classes, library):
        rng = np.random.default_rng(0)
        self.y = np.arange(10_000) % classes
        centres = rng.standard_normal((classes, 128)) / 4
        self.X = (correlated(10_000, 128, 1)[0] + centres[self.y]).astype(np.float32)

    def time_fit(self, classes, library):
        LIBRARIES[library].LogisticRegression().fit(self.X, self.y)
