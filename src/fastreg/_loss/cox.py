"""Minus the log partial likelihood of Cox (1972), less its least value.

Let R be the risk set at a time, D the d rows whose events are then, and W their weight. It adds

    (W / d) * sum over l < d of log(sum_R w e^eta - f_l sum_D w e^eta)  -  sum_D w eta.

Efron (1977) has f_l = l / d, and Breslow (1974) has 0. Weights enter as in Therneau and Grambsch
(2000), section 7.3.

The curvatures are the rows' expected numbers of events. That diagonal exceeds the true Hessian, so
steps on it are safe, but may be short. Adding a constant to all predictors changes nothing, so the
solvers may fit an intercept, which is then dropped.
"""

from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.follow_up import FollowUp
from fastreg._loss.cox_loops import CoxLoops
from fastreg._loss.loss import CompiledRows, Evaluation, HessianProduct, Loss, RowLoss
from fastreg._loss.saturated import Fixed, LogLikelihood, Weights
from fastreg._types import Floats

Ties: TypeAlias = Literal["efron", "breslow"]

# Time is cut into this many spans for a close bound on the Hessian, and at each new stratum.
# With more strata than this, that bound is not used.
N_SPANS = 8


class Cox(Loss):
    """The loss of Cox's model.

    Its data has a `follow_up`, and the null model's residuals in the place of y.
    """

    couples_rows = True
    may_lack_minimum = True
    has_margins = False
    deviance_name = "partial deviance"
    ratio_name = "hazard ratio"

    def __init__(self, ties: Ties) -> None:
        self.ties = ties

    def link(self, mean: Floats) -> Floats:
        return np.zeros(1)

    def mean(self, predictors: Floats) -> Floats:
        """Return the log risks, which are what the model predicts."""
        return predictors

    def bind(self, y: Floats, weights: Floats) -> RowLoss:
        raise NotImplementedError("The partial likelihood needs the follow-up of its rows.")

    def count_observations(self, data: Dataset) -> float:
        """Return the weight of the events, as Volinsky and Raftery (2000) advise for BIC."""
        assert data.follow_up is not None
        sample = data.sample
        return float(sample.weights @ data.follow_up.event[sample.rows] * sample.total_weight)

    def saturated(self, rows: RowLoss, weights: Weights) -> LogLikelihood:
        """The rows' own weights sum to one, which lowers the logarithm of each risk set."""
        assert isinstance(rows, CoxRows)
        total = float(weights.repeats @ weights.precisions)
        return Fixed(-total * (rows.least_value + rows.y[0] @ rows.weights * np.log(total)))

    def _bound_to(self, data: Dataset) -> RowLoss:
        assert data.follow_up is not None
        return CoxRows(data.follow_up.take(data.sample.rows), data.sample.weights, self.ties)


class CoxRows(CompiledRows):
    def __init__(self, follow_up: FollowUp, weights: Floats, ties: Ties) -> None:
        self._follow_up = follow_up
        self._ties = ties
        self.risk_sets = follow_up.risk_sets
        self._cox = CoxLoops(self.risk_sets, weights, ties == "efron")
        super().__init__(follow_up.event[None].astype(float), weights, self._cox)
        self.least_value = float(self._cox.saturated)
        self.magnitude = float(weights @ follow_up.event) * (1 + np.log(len(weights)))

    def exact_hessian(self, predictors: Floats) -> HessianProduct:
        own = CoxRows(self._follow_up, self.weights, self._ties)  # The solver's loops will move on.
        expected = own.at(predictors).curvatures[0]
        return lambda changes: own._cox.hessian_times(expected, np.ascontiguousarray(changes))

    def scores(self, at: Evaluation, changes: Floats) -> Floats:
        """Return the score residuals (Therneau and Grambsch, 2000) of the latest evaluation."""
        return self._cox.score_residuals(at.curvatures[0], np.ascontiguousarray(changes))

    def curvature_parts(self, predictors: Floats) -> Floats | None:
        """Share each row's expected events among spans of time, which have equally many times."""
        strata = self.risk_sets.strata
        starts = np.flatnonzero(np.diff(strata, prepend=-1))
        if not 0 < len(starts) <= N_SPANS:
            return None
        self.at(predictors)
        ends = np.union1d(starts, np.arange(N_SPANS + 1) * len(strata) // N_SPANS)
        parts = np.empty((len(ends) - 1, len(self.weights)))
        for part, (start, stop) in zip(parts, pairwise(ends), strict=True):
            self._cox.write_expected(start, stop, part)
        return parts

    def log_baseline(self, predictors: Floats) -> Floats:
        """Return the logarithm of the cumulative baseline hazard, at each time of `risk_sets`."""
        self.at(predictors)
        return self._cox.log_cumulative_hazards()
