"""A path over more columns than there is room for state: solve on candidates, then sieve the rest.

A solution is delivered once every column that the sieve could not rule out has been gathered, and
its gradient checked in float64. So the certificate covers every column. See Qian et al. (2020).

Not every residual is sieved. One that is nearly a mix of those that are has the same mix of their
gradients, within the norm of the remainder, as in `gradient_bounds`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.design import scan
from fastreg._native.threads import parallel_map
from fastreg._path import candidates
from fastreg._path.instance import Instance
from fastreg._path.sieve import Found, Query, sieve
from fastreg._path.solutions import Start
from fastreg._solver import counters
from fastreg._solver.path_solver import LOOKAHEAD, PathSolver, solve
from fastreg._solver.results import Segment, Stopping
from fastreg._types import Flags, Floats, Indices

FIRST_LOOKAHEAD = 8  # alphas, and the most if `max_features` may make the rest useless
USUAL_REST = 0.7  # the KKT ratios that a sieve leaves out, until one has shown them
TRUST = 0.7  # of the forecast slack, that the remainder of a residual may take up
SPARE = 1.0  # candidates for each feature of the support
NOISE = 1e-14  # of a gradient, per unit of |y| + sum |coef|


class SievedPath:
    """`position`, `stop` and `end` are as in `PathSolver`."""

    def __init__(
        self,
        instance: Instance,
        alphas: Floats,
        stopping: Stopping,
        deliver: Callable[[Instance, Segment], None],
        start: Start | None,
        position: int,
    ) -> None:
        self.instance, self.alphas, self.stopping = instance, alphas, stopping
        self.position, self.stop, self.end = position, len(alphas), len(alphas)
        self.is_precise, self._deliver, self._start = False, deliver, start
        self._lookahead, self._n_sweeps = FIRST_LOOKAHEAD, 0
        data = instance.rows.data
        self.whole, self._count = data.sieved or data.storage, candidates.usual_count(data)
        self._always = self._kept[instance.units.penalty.always_active()]
        self._violators: Indices = self._always[:0]  # since the last solution was delivered
        self._pending: list[Segment] = []
        self._rest, self._reach = USUAL_REST, candidates.reach_of(instance)

    @property
    def _kept(self) -> Indices:
        assert self.instance.objective.features is not None
        return self.instance.objective.features

    @property
    def n_left(self) -> int:
        return min(self.stop, self.end) - self.position

    def solver(self) -> PathSolver:
        """For the next few alphas, on the present candidates."""
        stopping = self.stopping._replace(max_features=None)
        self._pending = []
        solver = self.instance.path_solver(
            self.alphas, stopping, self._pending.append, self._start, self.position,
            self.whole.pass_work,
        )  # fmt: skip
        solver.stop = self.position + min(self._lookahead, self.n_left)
        return solver

    def query(self, n_paths: int) -> Query:
        parts = [self.instance.residuals(segment) for segment in self._pending]
        self._residuals = np.concatenate(parts)
        alphas = self.alphas[self.position :][: len(self._residuals)]
        # The support is among the candidates too, since its ratios are one.
        wanted = int(self._count / n_paths**0.5 + (1 + SPARE) * len(self._pending[-1].features))
        self._anchors = at = self._choose_anchors(alphas)
        return candidates.query_for(self.instance, self._residuals[at], alphas[at], wanted)

    def _choose_anchors(self, alphas: Floats) -> Indices:
        """The first and last solutions, and more until the others are near enough to mixes."""
        count = len(alphas)
        self._gains, self._errors = np.ones(count), np.zeros(count)
        if count < 3 or not (np.isfinite(self._reach) and alphas[-1] > 0):
            return np.arange(count)
        rows, anchors = self._residuals.reshape(count, -1) / alphas[:, None], [0, count - 1]
        while True:
            anchors.sort()
            for start, stop in pairwise(anchors):
                ends, inner = rows[[start, stop]], slice(start + 1, stop)
                shares = np.linalg.lstsq(ends.T, rows[inner].T, rcond=1e-10)[0].T
                self._gains[inner] = np.abs(shares).sum(axis=1)
                self._errors[inner] = self._reach * np.linalg.norm(
                    rows[inner] - shares @ ends, axis=1
                )
            self._gains[anchors], self._errors[anchors] = 1.0, 0.0
            excess = self._errors - TRUST * (1 - self._rest * self._gains)
            excess[anchors] = -np.inf
            if excess.max() <= 0:
                return np.array(anchors)
            anchors.append(int(excess.argmax()))

    def _count_covered(self, found: Found) -> int:
        """How many leading solutions no column violates, but for those that were found."""
        anchors, size = self._anchors, len(self._gains)
        is_covered = np.zeros(size + 1, bool)
        if found.n_covered == len(anchors):
            is_covered[:size], self._rest = found.rest * self._gains + self._errors <= 1, found.rest
        else:
            self._rest = 1.0
        is_covered[anchors[: found.n_covered]] = True
        return int(is_covered.argmin())

    def needs(self, found: Found) -> Indices:
        used = [self._kept[segment.features] for segment in self._pending]
        return np.concatenate([found.features, self._always, self._violators, *used])

    def review(self, data: Dataset, features: Indices, found: Found) -> None:
        """Judge the pending solutions on these columns, and take them as the next candidates."""
        solved, following = self.instance, candidates.moved(self.instance, data, features)
        violates = self._violations(following) & ~np.isin(features, self._kept)
        size, first = len(violates), self._pending[0]
        count = min(int(np.append(violates.any(axis=1), True).argmax()), self._count_covered(found))
        if first.gaps[0] in first.short_gaps:  # it ran out of sweeps, which ends in a warning
            count = max(count, 1)
        if not count and not violates[0].any():  # the sieve's doubts crowded out its candidates
            self._count, self.is_precise = self._count * (4 if self.is_precise else 1), True
        self._violators = np.union1d(self._violators[: 0 if count else None], features[violates[0]])
        self._accept(solved, count)
        longest = LOOKAHEAD if self.stopping.max_features is None else FIRST_LOOKAHEAD
        grown = min(self._lookahead + 1 + self._lookahead // 4, longest)
        self._lookahead = grown if count == size else (size + 3 * count + 3) // 4
        self.instance = following

    def _violations(self, instance: Instance) -> Flags:
        """By pending solution and column."""
        residuals, design = self._residuals, instance.rows
        gradients = scan([design], [residuals.reshape(-1, residuals.shape[2])])[0]
        gradients = gradients.reshape(*residuals.shape[:2], -1)
        slopes, order = gradients[:, 0], np.inf if instance.likelihood else 2
        if gradients.shape[1] > 1:
            slopes = np.linalg.norm(gradients, order, axis=1)
        alphas = np.maximum(self.alphas[self.position :][: len(slopes), None], np.finfo(float).tiny)
        thresholds = instance.units.penalty.thresholds()
        noise = NOISE * (1 + np.abs(self._pending[-1].coefs[-1]).sum())
        with np.errstate(over="ignore"):
            return (
                np.maximum(slopes - alphas * thresholds[0], -slopes - alphas * thresholds[-1])
                > noise
            )

    def _accept(self, solved: Instance, count: int) -> None:
        """Deliver so many of the pending solutions, and start again from the next."""
        stop, is_penalised = (
            self.position + count,
            solved.units.penalty.table[:, :2].max(axis=1) > 0,
        )
        for segment in self._pending:
            size, n_good = len(segment.coefs), stop - segment.positions.start
            self._start = solved.start(segment, min(n_good, size - 1))
            if n_good:
                good = segment.head(min(n_good, size))
                good.n_sweeps[0] += self._n_sweeps
                allowed, self._n_sweeps = good.within(self.stopping.max_features, is_penalised), 0
                self.position = allowed.positions.stop
                if len(allowed.coefs):
                    self._deliver(*candidates.on_support(solved, allowed))
                if len(allowed.coefs) < len(good.coefs):
                    self.end = self.position
                    return
            if n_good < size:
                self._n_sweeps += int(segment.n_sweeps[n_good])
                return


def solve_sieved(paths: Sequence[SievedPath]) -> None:
    """Take paths on the same X to their stops, in step, so that they share passes and gathers."""
    while paths := [path for path in paths if path.n_left > 0]:
        parallel_map(lambda path: solve([path.solver()]), paths)
        queries = parallel_map(partial(SievedPath.query, n_paths=len(paths)), paths)
        found = sieve(paths[0].whole, queries, any(path.is_precise for path in paths))
        if counters.reports is not None:
            counters.reports.append({"sieves": 1, "sieved": sum(len(q.vectors) for q in queries)})
        needs = [np.unique(path.needs(each)) for path, each in zip(paths, found, strict=True)]
        union = np.unique(np.concatenate(needs))
        shared = candidates.gathered(paths[0].instance.rows.data, union)
        parallel_map(partial(_review, shared, union), list(zip(paths, needs, found, strict=True)))
        del shared  # before the next is gathered


def _review(shared: Dataset, union: Indices, task: tuple[SievedPath, Indices, Found]) -> None:
    path, features, found = task
    at = union.searchsorted(features)
    path.review(shared.narrowed(shared.storage.take_columns(at), at), features, found)
