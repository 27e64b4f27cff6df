"""Prediction from a fitted model."""

from .contenders import estimator
from .problem import Problem
from .suite_common import LIBRARIES
from .workloads import TRACKED


class Predict:
    params = (["fit/diabetes", "fit/tiny-support", "ridge/text"], ["one", "all"], list(LIBRARIES))
    param_names = ("workload", "rows", "library")
    rounds = 1

    def setup(self, workload, rows, library):
        if not hasattr(self, "model"):  # asv sets up again for every repeat
            problem = Problem.of(TRACKED[workload])
            self.model = estimator(LIBRARIES[library], problem).fit(problem.X, problem.y)
            self.X = problem.X[:1] if rows == "one" else problem.X

    def time_predict(self, workload, rows, library):
        self.model.predict(self.X)
