"""What is known of the features outside the working set, and which of them to bring in."""

from typing import NamedTuple

import numpy as np

from fastreg._design.design import RowDesign
from fastreg._solver.batch import Batch
from fastreg._solver.penalty import Penalty
from fastreg._solver.screening import Screen
from fastreg._solver.span import Span
from fastreg._solver.working_set import WorkingSet
from fastreg._types import Flags, Floats, Indices

# A round is a scan and the Python around it. Features that may not be needed are worth gathering
# and sweeping while they cost this share of the round that they may save.
ROUND_WORK = 1.5e6
SPARE_SHARE = 0.25
GATHER_PASSES, PASSES_PER_ALPHA = 18.0, 3.0  # what such a feature costs, in passes over its column
SPARE = 0.3  # features kept ready in any case, per feature of the support
GROWTH = 1.0  # newcomers per feature of the support, at most, unless more are cheap
LEAST_GROWTH = 30
ROUGHNESS = 0.1  # a growing set is solved until moves are this share of the worst violation
SETTLED = 0.05  # it no longer counts as growing when only this share of the support wants in
FORECAST_REACH = 8.0  # a straight line through two scans is followed this many times their gap
TRUST = 0.5  # of the forecast room outside, that the error of an unscanned residual may take up


class Plan(NamedTuple):
    n_alphas: int
    features: Indices  # to admit
    slots: Indices
    rough_change: float  # 0 unless the set is sure to grow again


class Point(NamedTuple):
    """A solution on the path, with its gradient as a mix of the scanned ones."""

    alpha: float
    weights: Floats


class Frontier:
    """Keeps the two latest scans, which both forecast the gradient and bound it."""

    def __init__(self, design: RowDesign, penalty: Penalty, working: WorkingSet) -> None:
        self.design, self.working, self.l1 = design, working, penalty.l1
        self.is_kept = penalty.cannot_rest()
        self.barriers = up, down = penalty.barriers()
        self.outside = (up.copy(),) * 2 if up is down else (up.copy(), down.copy())
        self._mark(working.features, working.features[:0])
        self.screen = Screen(self.barriers, self.outside, len(design.target))
        self.gradients, self.residuals = design.correlations[None], [design.target]
        self.scanned_alpha = 0.0
        self.line = (Point(0.0, np.ones(1)),) * 2  # two recent solutions
        self.urgency = np.zeros(len(up))  # from the scans of solutions that were not clear
        self.trust = TRUST

    def plan(self, alphas: Floats, in_use: Flags) -> Plan:
        """How many of these alphas to try next, and how to change the working set for them."""
        inside = self.working.features
        idle = np.flatnonzero(~(in_use | self.is_kept[inside]))
        n_support, count = len(inside) - len(idle), len(alphas)
        while True:
            n_cheap = self._cheap_features(count)
            most = int(max(LEAST_GROWTH, GROWTH * n_support, n_cheap))
            urgency = self._forecast(alphas[count - 1 : count])
            idle_urgency = urgency[inside[idle]]
            urgency[inside] = 0.0
            n_wanting = int(np.count_nonzero(urgency > 1))
            if n_wanting <= most or count == 1:
                break
            count = (2 * count) // 3
        self.urgency[:] = 0.0

        urgency[inside[idle]] = idle_urgency
        n_places = min(n_wanting, most) + int(np.count_nonzero(idle_urgency > 1))
        n_places += int(max(n_cheap, SPARE * n_support, 5))
        chosen = np.argpartition(urgency, -min(n_places, len(urgency)))[-n_places:]
        cut = urgency[chosen[0]]
        urgency[inside] = 0.0
        features = np.sort(chosen[urgency[chosen] > 0])
        if not len(features):
            features = features if len(inside) else np.zeros(1, np.intp)
            return Plan(count, features, np.arange(len(features)), 0.0)

        unwanted = np.argsort(idle_urgency)[: min(len(features), np.sum(idle_urgency < cut))]
        vacant = idle[unwanted]
        added = np.arange(len(inside), len(inside) + len(features) - len(vacant))
        self._mark(features, inside[vacant])
        rough_change = 0.0
        if count == 1 and n_wanting > LEAST_GROWTH + SETTLED * n_support:
            violations = np.minimum(urgency[features] - 1, 1e300) * self.l1[features]
            rough_change = ROUGHNESS * alphas[0] * violations.max()
        return Plan(count, features, np.concatenate([vacant, added]), rough_change)

    def vouch(self, batch: Batch) -> int:
        """How many leading solutions the earlier scans show to be clear of outside features."""
        self.span = Span(self.residuals, batch.residuals)
        self.weights, errors = self.span.weights(0, [])
        if batch.is_rough:
            return 0
        alphas = batch.alphas
        n_clear = self.screen.count_clear(self.gradients, self.weights, alphas, errors - batch.noises)
        if n_clear == len(alphas):
            earlier = Point(alphas[-3], self.weights[-3]) if n_clear > 2 else self.line[1]
            self.line = earlier, Point(alphas[-1], self.weights[-1])
        return n_clear

    def request(self, batch: Batch, first: int, is_stuck: bool) -> Floats:
        """The residuals to scan, so as to judge the solutions from `first` on."""
        limit = 0.0
        if len(batch.alphas) - first > 1:
            limit = self.trust * self.screen.room(
                self.gradients, self.weights[-1], batch.alphas[-1]
            )
        self.picked = self.span.pick(first, limit, is_stuck)
        return batch.residuals[self.picked].reshape(-1, batch.residuals.shape[2])

    def review(self, batch: Batch, first: int, scanned: Floats) -> int:
        """How many solutions from `first` on the requested scan shows to be clear."""
        picked, n_known = self.picked, len(self.gradients)
        scanned = scanned.reshape(len(picked), *self.gradients.shape[1:])
        gradients = np.concatenate([self.gradients, scanned])
        weights, errors = self.span.weights(first, picked)
        alphas, n_clear = batch.alphas[first:], 0
        if not batch.is_rough:
            n_clear = self.screen.count_clear(
                gradients, weights, alphas, errors - batch.noises[first:]
            )
        if n_clear < len(alphas):
            self.screen.raise_urgency(gradients, weights[n_clear:], alphas[n_clear:], self.urgency)
            if first + n_clear not in picked:
                self.trust /= 2

        # The second scan kept lies a few alphas back, so that a line through both is steady.
        earlier = max(i for i, at in enumerate([-9, *picked]) if at <= picked[-1] - 2) - 1
        kept = [earlier, len(picked) - 1]
        self.gradients = gradients[[n_known + i for i in kept]]
        self.residuals = [
            batch.residuals[picked[i]] if i >= 0 else self.residuals[-1] for i in kept
        ]
        alphas = batch.alphas[[picked[i] for i in kept]]
        before = alphas[0] if earlier >= 0 else self.scanned_alpha
        self.line = (Point(before, np.array([1.0, 0.0])), Point(alphas[1], np.array([0.0, 1.0])))
        self.scanned_alpha = alphas[1]
        return n_clear

    def _cheap_features(self, n_alphas: int) -> float:
        n_tasks = len(self.design.target)
        round_work = ROUND_WORK + self.design.scan_work * max(1.0, n_tasks / 6)
        passes = GATHER_PASSES + PASSES_PER_ALPHA * n_alphas * n_tasks
        return SPARE_SHARE * round_work / (passes * (self.working.column_work + 50))

    def _forecast(self, alpha: Floats) -> Floats:
        """Urgencies at alpha, if the path goes straight on."""
        earlier, latest = self.line
        weights = latest.weights
        if alpha[0] < latest.alpha < earlier.alpha:
            share = (alpha[0] - latest.alpha) / (latest.alpha - earlier.alpha)
            weights = weights + min(share, FORECAST_REACH) * (weights - earlier.weights)
        urgency = self.urgency.copy()
        self.screen.raise_urgency(self.gradients, weights[None], alpha, urgency)
        return urgency

    def _mark(self, entering: Indices, leaving: Indices) -> None:
        for outside, barrier in zip(self.outside, self.barriers, strict=True):
            outside[leaving] = barrier[leaving]
            outside[entering] = np.inf
