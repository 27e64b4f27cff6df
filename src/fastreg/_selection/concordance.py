"""The concordance of Harrell et al. (1982): how often the first to fail had the higher risk.

An event is compared with each row of its stratum that is then at risk, and has no event at that
same time. A pair has the product of its weights, and a tie in risk counts a half.
"""

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.follow_up import FollowUp
from fastreg._selection.concordance_loops import count_pairs
from fastreg._selection.scoring import Metric, Scoring
from fastreg._types import Floats, Indices

# Going back in time, things that happen at one moment are taken in this order.
LEAVES, JOINS_CENSORED, IS_COMPARED, JOINS_FAILED = range(4)
# In each of those phases, a row's weight is added to the risk set with this sign. 0 compares it.
KINDS = np.array([-1, 1, 0, 1], np.int8)


class Concordance:
    """Scores any risks of some rows, whose follow-up is sorted only once."""

    def __init__(self, follow_up: FollowUp, weights: Floats | None) -> None:
        time = follow_up.time
        event = follow_up.event
        every = np.arange(len(time))
        rows = np.concatenate([every, every, every[event]])
        moments = np.concatenate([follow_up.entry, time, time[event]])
        phases = np.full(len(rows), IS_COMPARED)
        phases[: len(time)] = LEAVES
        phases[len(time) : 2 * len(time)] = np.where(event, JOINS_FAILED, JOINS_CENSORED)
        order = np.lexsort((phases, -moments, follow_up.stratum[rows]))
        self._rows = rows[order]
        self._kinds = KINDS[phases[order]]
        self._weights = np.ones(len(time)) if weights is None else weights / weights.max()

    def of(self, risks: Floats) -> float:
        """Return the concordance, which is NaN if no pair can be compared."""
        ranks = np.unique(risks.ravel(), return_inverse=True)[1]
        concordant, comparable = count_pairs(self._rows, self._kinds, ranks, self._weights)
        return float(concordant / comparable) if comparable > 0 else np.nan


class ConcordanceScoring(Scoring):
    def is_too_small(self, data: Dataset, rows: Indices) -> bool:
        """Whether these rows have no pair that can be compared."""
        concordance_of = self.metric(data, rows, slice(None))
        return bool(np.isnan(concordance_of(np.zeros(len(rows)))))

    def metric(self, data: Dataset, rows: Indices, targets: slice) -> Metric:
        assert data.follow_up is not None
        weights = None if data.weights is None else data.weights[rows]
        return Concordance(data.follow_up.take(rows), weights).of
