"""One path in progress: which alphas to solve next, on which features, and what the scan said."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastreg._design.design import Design
from fastreg._solver.batch import Batch, Segment, Stopping
from fastreg._solver.descent import Descent, Status
from fastreg._solver.penalty import Penalty
from fastreg._solver.screening import Screen
from fastreg._solver.working_set import WorkingSet
from fastreg._types import Floats, Indices

FIRST_SIZE = 40  # features admitted at least, when many want to enter
GROWTH = 1.0  # newcomers per feature of the support, at most
SPARE = 0.3  # features kept ready beyond those expected to enter, per feature of the support
LEAST_SPARE = 30
ROUGHNESS = 0.1  # a growing set is solved until moves are this share of the worst violation
ROUGH_WORK = 0.3
SETTLED = 0.05
POLISH_WORK = 1e7  # spent on a whole path, beyond one scan, to make solutions exact
LOOKAHEAD = 16  # alphas solved between scans, at most
BATCH_VALUES = 2**17  # in the coefficients of a batch, and in its gradients unless X is larger


class Scanned(NamedTuple):
    alpha: float
    gradient: Floats
    residual: Floats


class Run:
    """Solves for each alpha in turn, and hands the solutions to `deliver` in order."""

    def __init__(
        self,
        design: Design,
        penalty: Penalty,
        alphas: Floats,
        stopping: Stopping,
        deliver: Callable[[Segment], None],
        start: Floats | None = None,
    ) -> None:
        self.design, self.alphas, self.stopping, self.deliver = design, alphas, stopping, deliver
        self.position = 0
        self.sweeps_left = np.full(len(alphas), stopping.max_sweeps, np.intp)
        self.working = WorkingSet(design, penalty)
        allowance = (POLISH_WORK + design.scan_work) / len(alphas)
        allowance *= (1e-4 / min(max(stopping.tol, 1e-16), 1e-4)) ** 0.25  # a tight tol buys more
        self.descent = Descent(self.working, stopping.tol, allowance, stopping.seed)

        n_tasks, n_features = design.correlations.shape
        coef = np.zeros((n_tasks, n_features)) if start is None else start
        coef = np.minimum(np.maximum(coef, penalty.lower), penalty.upper)
        self.is_whole = not design.scan_work or n_features <= 2 * FIRST_SIZE
        self.is_kept = np.ones(n_features, bool) if self.is_whole else penalty.cannot_rest()
        self.is_inside = self.is_kept | coef.any(axis=0)
        self.is_whole = bool(self.is_kept.all())
        features = np.flatnonzero(self.is_inside)
        if len(features):
            self.descent.admit(np.arange(len(features)), features, coef[:, features])
        self.guesses: Floats | None = None
        if start is not None and len(features):
            # A start from other data can be so far off that its rounding would swamp the answer.
            self.working.keep_better(penalty.nearest_zero()[features], alphas[0])
        self.most_alphas = max(1, BATCH_VALUES // (n_tasks * n_features))
        if not self.is_whole:
            self.penalty = penalty
            self.screen = Screen(penalty.reach(), self.is_inside, n_tasks)
            self.urgency = np.zeros(n_features)
            self.screen.raise_urgency(design.correlations, 1.0, self.urgency)
            self.scanned = [Scanned(self.urgency.max(), design.correlations, design.target)]
            self.urgency[:] = 0.0
            self.is_blind = len(features) > 0
            self.lookahead = 2
            affordable = design.scan_work / 16 // (n_tasks * n_features)
            self.most_alphas = int(min(max(self.most_alphas, affordable), LOOKAHEAD))

    @property
    def is_finished(self) -> bool:
        return self.position == len(self.alphas)

    def advance(self) -> Floats | None:
        """Solve until a scan is needed, and return its residuals. None means finished."""
        while not self.is_finished:
            if self.is_whole:
                self._solve(self.most_alphas, 0)
                self._accept(len(self.batch.alphas))
                self.guesses = None
                continue
            count, rough_change = self._prepare()
            self.was_final = self.sweeps_left[self.position] == 0
            self._solve(count, self.design.target.shape[1], rough_change)
            self._accept(1 if self.was_final else self._count_vouched())
            if self.was_final:
                self.guesses = self.batch.coefs[:1]
                continue
            if self.n_accepted < len(self.batch.alphas):
                residuals = self.batch.residuals[self.n_accepted :]
                return residuals.reshape(-1, residuals.shape[2])
            self.guesses = None
        return None

    def review(self, gradients: Floats) -> None:
        """Take in the scan of the residuals that `advance` returned."""
        batch, first = self.batch, self.n_accepted
        gradients = gradients.reshape(-1, *self.design.correlations.shape)
        alphas = batch.alphas[first:]
        n_clear = self.screen.count_clear(gradients, alphas, batch.noises[first:])
        if batch.statuses[first] == Status.ROUGH:
            n_clear = 0
        self._accept(n_clear)
        self.is_blind = False
        for alpha, gradient in zip(alphas[n_clear:], gradients[n_clear:], strict=True):
            self.screen.raise_urgency(gradient, alpha, self.urgency)
        latest = [
            Scanned(alphas[i], gradients[i].copy(), batch.residuals[first + i])
            for i in sorted({max(len(alphas) - 3, 0), len(alphas) - 1})
        ]
        self.scanned = [*self.scanned, *latest][-2:]
        if n_clear == len(alphas):
            self.guesses = None
            self.lookahead = min(self.lookahead + 1 + self.lookahead // 2, self.most_alphas)
        else:
            self.guesses = batch.coefs[self.n_accepted :]
            self.lookahead = max(1, (self.lookahead + self.n_accepted + 1) // 2)

    def _prepare(self) -> tuple[int, float]:
        """Refresh the working set. Return how many alphas to solve on it, and how roughly."""
        if self.is_blind:
            return 1, 0.0
        latest = self.scanned[-1]
        count = min(self.lookahead, self.most_alphas, len(self.alphas) - self.position)
        in_use = self.working.coef.any(axis=0) | self.is_kept[self.working.features]
        if self.guesses is not None:
            in_use |= self.guesses.any(axis=(0, 1))
        n_support = int(np.count_nonzero(in_use))
        most = int(max(FIRST_SIZE, GROWTH * n_support))
        while True:
            urgency = self.urgency.copy()
            horizon = self.alphas[self.position + count - 1]
            self.screen.raise_urgency(self._forecast(horizon), horizon, urgency)
            inside_urgency = urgency[self.working.features]
            urgency[self.working.features] = 0.0
            n_wanting = int(np.count_nonzero(urgency > 1))
            if n_wanting <= most or count == 1:
                break
            count //= 2
        self.urgency[:] = 0.0

        idle = np.flatnonzero(~in_use)
        n_places = min(n_wanting, most) + np.count_nonzero(inside_urgency[idle] > 1)
        n_places += int(LEAST_SPARE + SPARE * n_support)
        urgency[self.working.features[idle]] = inside_urgency[idle]
        chosen = _most_urgent(urgency, n_places)
        newcomers = chosen[~self.is_inside[chosen]]
        rough_change = 0.0
        if count == 1 and n_wanting > LEAST_SPARE + SETTLED * n_support and len(newcomers):
            pulls = np.linalg.norm(latest.gradient[:, newcomers], axis=0)
            rough_change = ROUGHNESS * np.max(pulls - horizon * self.penalty.l1[newcomers])
        if len(newcomers):
            unwanted = idle[inside_urgency[idle] < urgency[chosen].min()]
            unwanted = unwanted[np.argsort(inside_urgency[unwanted])[: len(newcomers)]]
            self._admit(newcomers, unwanted)
        elif not len(self.working.features):
            self._admit(np.zeros(1, np.intp), idle)
        return count, rough_change

    def _forecast(self, alpha: float) -> Floats:
        """The gradient at alpha, if the path goes straight on from the last two scans."""
        earlier, latest = self.scanned[0], self.scanned[-1]
        if not alpha < latest.alpha < earlier.alpha or self.position == 0:
            return latest.gradient
        share = (alpha - latest.alpha) / (latest.alpha - earlier.alpha)
        return latest.gradient + min(share, 8.0) * (latest.gradient - earlier.gradient)

    def _admit(self, features: Indices, vacant: Indices) -> None:
        size = len(self.working.features)
        self.is_inside[self.working.features[vacant]] = False
        self.is_inside[features] = True
        slots = np.concatenate([vacant, np.arange(size, size + len(features) - len(vacant))])
        self.descent.admit(slots, features, 0.0)

    def _solve(self, count: int, n_samples: int, rough_change: float = 0.0) -> None:
        part = slice(self.position, self.position + count)
        batch = Batch(self.alphas[part], self.sweeps_left[part], self.working.coef.shape, n_samples)
        if self.guesses is not None:
            batch.n_guesses = min(len(self.guesses), len(batch.alphas))
            batch.coefs[: batch.n_guesses, :, : self.guesses.shape[2]] = self.guesses[:count]
        self.descent.solve(batch, rough_change, ROUGH_WORK * self.design.scan_work)
        self.batch, self.n_accepted = batch, 0

    def _count_vouched(self) -> int:
        """How many solutions are so near the last scan that no outside feature can have entered.

        Columns have norm one, so a gradient moves no further than the residual does.
        """
        batch, latest = self.batch, self.scanned[-1]
        if batch.statuses[0] == Status.ROUGH:
            return 0
        distances = np.sqrt(((batch.residuals - latest.residual) ** 2).sum(axis=(1, 2)))
        gradients = np.broadcast_to(latest.gradient, (len(distances), *latest.gradient.shape))
        return self.screen.count_clear(gradients, batch.alphas, batch.noises - distances)

    def _accept(self, count: int) -> None:
        if count:
            part = slice(self.n_accepted, self.n_accepted + count)
            features, most = self.working.features, self.stopping.max_sweeps
            self.deliver(self.batch.segment(part, self.position, features, most))
            self.position += count
            self.n_accepted += count


def _most_urgent(urgency: Floats, count: int) -> Indices:
    """Up to `count` features of positive urgency, in increasing order."""
    if count >= len(urgency):
        return np.flatnonzero(urgency > 0)
    top = np.sort(np.argpartition(urgency, -count)[-count:])
    return top[urgency[top] > 0]
