"""The outer loop: solve a batch of alphas on a working set, then check the other features.

A solution is accepted once the KKT conditions hold for every feature. Otherwise the violators join
the working set, and that alpha is solved again. See Friedman, Hastie and Tibshirani (2010).
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fastreg._design.coarse import Scan
from fastreg._design.design import Design, RowDesign, scan
from fastreg._native import cost
from fastreg._penalty.penalty import Penalty
from fastreg._solver import counters
from fastreg._solver.batch import Batch
from fastreg._solver.results import Segment, SolverOptions
from fastreg._solver.screening.gradient_bounds import GradientBounds
from fastreg._solver.screening.selector import WorkingSetSelector
from fastreg._solver.subproblem.interface import SubproblemFactory
from fastreg._solver.working_set import WorkingSet
from fastreg._types import Floats, Indices

# The work that a whole path may spend, beyond one scan, on making converged solutions exact.
POLISH_WORK = 1e7
# A path with more alphas than this gets as much polishing for each as one with this many.
USUAL_ALPHAS = 100
# A working set that is still growing gets at least this share of a scan's work before it changes.
ROUGH_WORK = 0.3
# The most alphas that are solved between two scans.
MAX_LOOKAHEAD = 24
COARSE_ALPHAS = 8  # A path of this many alphas takes enough scans to repay a coarse copy of X.
# The most coefficients or gradients in a batch of alphas, unless X is far larger still.
BATCH_VALUES = 2**17


class PathSolver:
    """Solves for each alpha in turn, and stops whenever it needs a scan of X.

    It begins at `position` and pauses at `stop`, which the caller may then move on. The path is
    over at `end`, which comes forward if a solution has too many features. `sieve_work` is the work
    of a pass over any columns that the design lacks.

    If the design has changed its basis, the start and the solutions are still in the original one.
    """

    _batch: Batch

    def __init__(
        self,
        design: Design,
        penalty: Penalty,
        subproblem: SubproblemFactory,
        alphas: Floats,
        options: SolverOptions,
        start: Floats | None = None,
        position: int = 0,
        sieve_work: float = 0.0,
    ) -> None:
        self.design = design
        self.position = position
        self.stop = len(alphas)
        self.end = len(alphas)
        # The residuals whose products with all the columns the solver is waiting for, if any.
        self.scan_request: Floats | None = None

        self._alphas = alphas
        self._options = options
        self._iterations_left = np.full(len(alphas), options.max_iter, np.intp)
        self._previous_batch: Batch | None = None
        self._reported_counts: Counter[str] = Counter()
        if options.max_features is not None:
            self._is_penalised = penalty.table[:, :2].max(axis=1) > 0
            self._largest_support = options.max_features + int((~self._is_penalised).sum())

        self._working_set = WorkingSet(design, penalty)
        polish_work = _polish_work(design.scan_work + sieve_work, len(alphas), options.tol)
        self._subproblem = subproblem(self._working_set, options.tol, polish_work, options.seed)
        if start is not None and design.basis:
            start = design.basis.from_original(start)
        features = self._first_features(penalty, start)
        if len(features):
            self._subproblem.admit(np.arange(len(features), dtype=np.intp), features)
            if start is not None:
                self._subproblem.start_from(start[:, features], alphas[position])

        n_tasks, n_features = design.correlations.shape
        self._screens = len(features) < n_features
        self._largest_batch = min(max(1, BATCH_VALUES // (n_tasks * n_features)), len(alphas))
        residual_length = 0
        if self._screens:
            residual_length = design.target.shape[1]
            affordable = design.scan_work / 8 // (n_tasks * n_features)
            wanted = max(self._largest_batch, affordable, 2)
            self._largest_batch = int(min(wanted, MAX_LOOKAHEAD, len(alphas)))
            self._lookahead = self._largest_batch
            self._bounds = GradientBounds(design, penalty, self._largest_batch)
            self._selector = WorkingSetSelector(self._working_set, self._bounds, design.scan_work)
        self._residuals = np.empty((self._largest_batch, n_tasks, residual_length))

    @property
    def takes_coarse_scan(self) -> bool:
        """Whether a coarse scan will do, and enough scans lie ahead to repay its copy of X."""
        return len(self._alphas) >= COARSE_ALPHAS and not self._bounds.needs_exact_scans

    def advance(self, scanned: Scan | None = None) -> Iterator[Segment]:
        """Yield solutions until the stop, or until `scan_request` must be answered.

        `scanned` is the answer to the last request.
        """
        self.scan_request = None
        if scanned is not None:
            yield from self._accept(self._bounds.review(self._batch, *scanned))
            self._adapt_lookahead()
        while self.position < min(self.stop, self.end):
            n_left = min(self.stop, self.end) - self.position
            if not self._screens:
                self._solve_batch(min(self._largest_batch, n_left))
                yield from self._accept(self._batch.size)
                continue
            is_exhausted = not self._iterations_left[self.position]
            n_ahead = 1 if is_exhausted else min(self._lookahead, n_left)
            self._solve_batch(*self._update_working_set(n_ahead))
            if is_exhausted and self._batch.ran_out:
                # No iterations are left. The worst violators have joined, so the gap covers them.
                yield from self._accept(1)
            else:
                yield from self._accept(self._bounds.count_certified(self._batch))
            if self._batch.n_accepted < self._batch.size and self.position < self.end:
                self.scan_request = self._bounds.request(self._batch)
                return
        self._report_counts()

    def solve(self) -> list[Segment]:
        """Go on to the stop, with scans that no other path shares."""
        segments = list(self.advance())
        while self.scan_request is not None:
            segments += self.advance(*shared_scan([self]))
        return segments

    def _first_features(self, penalty: Penalty, start: Floats | None) -> Indices:
        n_features = self.design.correlations.shape[1]
        sweep_work = self.design.scan_work * self.design.n_tasks + cost.CALL_WORK * n_features
        is_small = (
            n_features <= cost.FEW_FEATURES or sweep_work * len(self._alphas) <= cost.SMALL_SWEEP
        )
        is_screening_useless = is_small or not self.design.scan_work
        features: Indices
        if is_screening_useless or self._subproblem.needs_all_features:
            features = np.arange(n_features, dtype=np.intp)
        elif start is None:
            features = penalty.always_active()
        else:
            features = np.union1d(penalty.always_active(), np.flatnonzero(start.any(axis=0)))
        return penalty.with_group_members(features)

    def _adapt_lookahead(self) -> None:
        """Solve more alphas ahead after a batch that held, and fewer after one that did not."""
        batch = self._batch
        if batch.n_accepted == batch.size:
            self._lookahead = longer_lookahead(self._lookahead, self._largest_batch)
        else:
            self._lookahead = (batch.size + batch.n_accepted + 1) // 2

    def _update_working_set(self, n_alphas: int) -> tuple[int, float]:
        """Admit the features that up to so many of the next alphas are likely to need.

        Return how many alphas to solve, and the change below which a rough solution will do.
        """
        if self._previous_batch is None and len(self._working_set.features):
            return 1, 0.0  # No scan has yet seen what these features leave to the others.
        ahead = self._alphas[self.position : self.position + n_alphas]
        n_alphas, slots, features, rough_change = self._selector.plan(ahead, self._previous_batch)
        if len(features):
            self._subproblem.admit(slots, features)
        return n_alphas, rough_change

    def _solve_batch(self, n_alphas: int, rough_change: float = 0.0) -> None:
        self._batch = Batch(
            self._alphas,
            self._iterations_left,
            self.position,
            self._working_set.coef.shape,
            self._residuals[:n_alphas],
            self._previous_batch,
        )
        self._previous_batch = self._batch
        if self._options.max_features is not None:
            self._batch.largest_support = self._largest_support
        self._subproblem.solve(self._batch, rough_change, ROUGH_WORK * self.design.scan_work)

    def _accept(self, count: int) -> Iterator[Segment]:
        """Yield the batch's next solutions, less any from the first that has too many features."""
        if not count:
            return
        segment = self._batch.accept(count, self._working_set.features, self._options.max_iter)
        if self._options.max_features is not None:
            segment = segment.within(self._options.max_features, self._is_penalised)
            if len(segment.alphas) < count:
                self.end = segment.positions.stop
        self.position = segment.positions.stop
        if self.design.basis:
            features, coefs = self.design.basis.to_original(segment.features, segment.coefs)
            segment = segment._replace(features=features, coefs=coefs)
        if len(segment.alphas):
            yield segment

    def _report_counts(self) -> None:
        if counters.reports is not None:
            counts = Counter(
                {**self._subproblem.counts(), "work": self._working_set.meter["total"]}
            )
            counters.reports.append(counts - self._reported_counts)
            self._reported_counts = counts


def shared_scan(solvers: Sequence[PathSolver]) -> list[Scan]:
    """Answer the requests of solvers on the same X, with one pass over it."""
    designs = []
    residuals = []
    for solver in solvers:
        assert isinstance(solver.design, RowDesign)
        assert solver.scan_request is not None
        designs.append(solver.design)
        residuals.append(solver.scan_request)
    scanner = designs[0].coarse_scanner
    if not all(solver.takes_coarse_scan for solver in solvers):
        scanner = None
    if counters.reports is not None:
        n_vectors = sum(map(len, residuals))
        work = designs[0].scan_work * (1 + cost.PRODUCT_WORK * n_vectors / 2)
        counters.reports.append({"scans": 1, "coarse scans": int(bool(scanner)), "work": work})
    if scanner:
        return scanner.scan(designs, residuals)
    return [Scan(gradients, np.zeros(len(gradients))) for gradients in scan(designs, residuals)]


def longer_lookahead(lookahead: int, limit: int) -> int:
    """Return how many alphas to solve ahead, after all of the last so many were accepted."""
    return min(lookahead + 1 + lookahead // 4, limit)


def _polish_work(pass_work: float, n_alphas: int, tol: float) -> float:
    """Return the work that each solution may spend on becoming exact. A tight tol buys more."""
    work = (POLISH_WORK + pass_work) / min(n_alphas, USUAL_ALPHAS)
    return work * (1e-4 / min(max(tol, 1e-16), 1e-4)) ** 0.25
