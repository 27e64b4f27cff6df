"""One path in progress: solve a batch of alphas on the working set, keep those that are clear."""

from collections.abc import Callable

import numpy as np

from fastreg._design.design import Design, RowDesign
from fastreg._solver.batch import Batch, Segment, Stopping
from fastreg._solver.descent import Descent, Status
from fastreg._solver.frontier import Frontier
from fastreg._solver.penalty import Penalty
from fastreg._solver.working_set import WorkingSet
from fastreg._types import Floats

FEW_FEATURES = 80  # are all taken at once, which saves every scan
POLISH_WORK = 1e7  # spent on a whole path, beyond one scan, to make solutions exact
ROUGH_WORK = 0.3  # of a scan, spent on a growing working set even if it is about to change
LOOKAHEAD = 24  # alphas solved between scans, at most
BATCH_VALUES = 2**17  # a batch has no more coefficients or gradients, unless X dwarfs them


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
        self.guesses: Floats | None = None  # solutions for the next alphas that were not clear
        self.working = WorkingSet(design, penalty)
        allowance = (POLISH_WORK + design.scan_work) / len(alphas)
        allowance *= (1e-4 / min(max(stopping.tol, 1e-16), 1e-4)) ** 0.25  # a tight tol buys more
        self.descent = Descent(self.working, stopping.tol, allowance, stopping.seed)

        self.frontier: Frontier | None = None
        n_tasks, n_features = design.correlations.shape
        rest = penalty.nearest_zero()
        coef = rest[None] if start is None else np.clip(start, penalty.lower, penalty.upper)
        features = np.arange(n_features)
        if design.scan_work and n_features > FEW_FEATURES:
            features = np.flatnonzero(penalty.cannot_rest() | coef.any(axis=0))
        if len(features):
            self.descent.admit(np.arange(len(features)), features, coef[:, features])
            if start is not None:
                # A start from other data can be so far off that its rounding swamps the answer.
                self.working.keep_better(rest[features], alphas[0])
        self.longest = max(1, BATCH_VALUES // (n_tasks * n_features))
        if len(features) < n_features:
            assert isinstance(design, RowDesign)
            self.frontier = Frontier(design, penalty, self.working)
            self.is_blind = len(features) > 0  # no scan yet has seen what these features fit
            dwarfed = design.scan_work / 8 // (n_tasks * n_features)
            self.lookahead = self.longest = int(min(max(self.longest, dwarfed, 2), LOOKAHEAD))

    def advance(self) -> Floats | None:
        """Solve until a scan is needed, and return the residuals for it. None means finished."""
        while self.position < len(self.alphas):
            if self.frontier is None:
                self._solve(self.longest, 0, 0.0)
                self._accept(len(self.batch.alphas))
                continue
            is_retry, is_spent = self.guesses is not None, not self.sweeps_left[self.position]
            self._refresh_and_solve(self.frontier)
            # With no sweeps left nothing moved, and the gap now covers the worst violators.
            is_hopeless = is_spent and self.batch.statuses[0] == Status.OUT_OF_SWEEPS
            self._accept(1 if is_hopeless else self.frontier.vouch(self.batch))
            if self.n_accepted < len(self.batch.alphas):
                is_stuck = is_retry and not self.n_accepted
                return self.frontier.request(self.batch, self.n_accepted, is_stuck)
        return None

    def review(self, gradients: Floats) -> None:
        """Take in the scan that `advance` asked for."""
        assert self.frontier is not None
        self._accept(self.frontier.review(self.batch, self.n_accepted, gradients))
        if self.n_accepted == len(self.batch.alphas):
            self.lookahead = min(self.lookahead + 1 + self.lookahead // 4, self.longest)
        else:
            self.lookahead = (len(self.batch.alphas) + self.n_accepted + 1) // 2

    def _refresh_and_solve(self, frontier: Frontier) -> None:
        n_samples = frontier.design.target.shape[1]
        if self.is_blind:
            self.is_blind = False
            return self._solve(1, n_samples, 0.0)
        in_use = np.asarray(self.working.coef.any(axis=0))
        if self.guesses is not None:
            in_use |= self.guesses.any(axis=(0, 1))
        count = self.lookahead if self.sweeps_left[self.position] else 1
        plan = frontier.plan(self.alphas[self.position :][:count], in_use)
        if len(plan.features):
            self.descent.admit(plan.slots, plan.features, 0.0)
        return self._solve(plan.n_alphas, n_samples, plan.rough_change)

    def _solve(self, count: int, n_samples: int, rough_change: float) -> None:
        part = slice(self.position, self.position + count)
        batch = Batch(self.alphas[part], self.sweeps_left[part], self.working.coef.shape, n_samples)
        if self.guesses is not None:
            batch.n_guesses = min(len(self.guesses), len(batch.alphas))
            batch.coefs[: batch.n_guesses, :, : self.guesses.shape[2]] = self.guesses[:count]
        self.descent.solve(batch, rough_change, ROUGH_WORK * self.design.scan_work)
        self.batch, self.n_accepted = batch, 0

    def _accept(self, count: int) -> None:
        """Deliver the next solutions of the batch. The rest become guesses."""
        if count:
            part = slice(self.n_accepted, self.n_accepted + count)
            features, most = self.working.features, self.stopping.max_sweeps
            self.deliver(self.batch.segment(part, self.position, features, most))
            self.position += count
            self.n_accepted += count
        is_whole = self.n_accepted == len(self.batch.alphas)
        self.guesses = None if is_whole else self.batch.coefs[self.n_accepted :]
