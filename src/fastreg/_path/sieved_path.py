"""A path over more columns than there is room to keep state for.

It solves a few alphas on some candidate columns, and then sieves all the others. A solution is
certified once every column that the sieve could not rule out has been gathered, and its gradient
checked in float64. So the certificate covers every column. See Qian et al. (2020).

Not every residual is sieved. One that is nearly a mix of two reference residuals has the same mix
of their gradients, to within the norm of the remainder, as in `gradient_bounds`.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Self

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.design import scan
from fastreg._native.threads import parallel_map
from fastreg._path import candidates
from fastreg._path.path import Path, SolvedSegment
from fastreg._path.scaled_problem import ScaledProblem
from fastreg._path.solutions import Start
from fastreg._solver import counters
from fastreg._solver.path_solver import MAX_LOOKAHEAD, longer_lookahead
from fastreg._solver.results import Segment
from fastreg._solver.screening.sieve import SieveQuery, SieveResult, sieve
from fastreg._types import Flags, Floats, Indices

# So many alphas are solved before the first sieve. With `max_features` no more ever are, since the
# path may end among them.
FIRST_LOOKAHEAD = 8
# The largest KKT ratio that is assumed among the discarded columns, until a sieve measures it.
USUAL_REMAINING_RATIO = 0.7
# The error of a mixed residual may take up this share of the distance from that ratio to one.
ERROR_SHARE = 0.7
# This many candidates are kept per feature of the support, counting the support itself.
CANDIDATES_PER_FEATURE = 2.0
# The rounding error of a gradient, for each unit of |y| + sum |coef|.
GRADIENT_NOISE = 1e-14


class SievedPath(Path):
    """A path on the candidates that a sieve finds. Its `problem` is on the present ones."""

    @property
    def needs_pass(self) -> bool:
        return bool(self._uncertified)

    def _begin(self, start: Start | None, position: int) -> None:
        problem = self.problem
        self._start = start
        self._position = position
        self._lookahead = FIRST_LOOKAHEAD
        self._all_columns = problem.rows.data.all_columns
        self._n_candidates = candidates.usual_count(problem.rows.data)
        self._always_active = self._candidates[problem.scaled_penalty.always_active()]
        self._remaining_ratio = USUAL_REMAINING_RATIO
        self._ratio_per_residual = candidates.ratio_per_residual(problem)
        # Whether the sieve must multiply in float64, because rounding hid the true candidates.
        self._needs_float64 = False
        # The columns that were found to violate the KKT conditions at the present alpha.
        self._violators: Indices = self._always_active[:0]
        # The iterations that were spent on the present alpha, with earlier candidates.
        self._n_iter_spent = 0
        self._uncertified: list[Segment] = []

    @property
    def _candidates(self) -> Indices:
        assert self.problem.objective.features is not None
        return self.problem.objective.features

    def _solve(self, pass_result: list[SolvedSegment] | None) -> Iterator[SolvedSegment]:
        """Yield what the last sieve certified, and solve the next alphas on the new candidates."""
        yield from pass_result or []
        self._uncertified = []
        n_left = min(self.stop, self.end) - self._position
        if n_left <= 0:
            return
        solver = self.problem.solver(
            self.alphas,
            self.options.with_max_features(None),
            self._start,
            self._position,
            sieve_work=self._all_columns.pass_work,
        )
        solver.stop = self._position + min(self._lookahead, n_left)
        self._uncertified = solver.solve()

    @classmethod
    def _make_pass(cls, paths: Sequence[Self]) -> list[list[SolvedSegment]]:
        """Sieve all the columns, gather the best once for all paths, and certify on those."""
        queries = parallel_map(lambda path: path._query(len(paths)), paths)
        needs_float64 = any(path._needs_float64 for path in paths)
        results = sieve(paths[0]._all_columns, queries, needs_float64)
        if counters.reports is not None:
            n_vectors = sum(len(query.vectors) for query in queries)
            counters.reports.append({"sieves": 1, "sieved": n_vectors})
        wanted = [
            path._next_candidates(result) for path, result in zip(paths, results, strict=True)
        ]
        union = np.unique(np.concatenate(wanted))
        gathered = candidates.gather(paths[0].problem.rows.data, union)

        def certify(i: int) -> list[SolvedSegment]:
            at = union.searchsorted(wanted[i])
            data = gathered.narrowed(gathered.storage.take_columns(at), at)
            return paths[i]._certify(data, wanted[i], results[i])

        return parallel_map(certify, range(len(paths)))

    def _query(self, n_paths: int) -> SieveQuery:
        self._residuals = np.concatenate([self.problem.residuals(s) for s in self._uncertified])
        alphas = self.alphas[self._position :][: len(self._residuals)]
        support_size = len(self._uncertified[-1].features)
        n_wanted = int(self._n_candidates / n_paths**0.5 + CANDIDATES_PER_FEATURE * support_size)
        self._references = self._choose_references(alphas)
        residuals = self._residuals[self._references]
        return candidates.query_for(self.problem, residuals, alphas[self._references], n_wanted)

    def _choose_references(self, alphas: Floats) -> Indices:
        """Choose the first and last solutions, and more until all others are nearly mixes of two.

        A solution's KKT ratios are then at most its `_mix_norms` times those of the references,
        plus its `_mix_errors`.
        """
        count = len(alphas)
        self._mix_norms = np.ones(count)
        self._mix_errors = np.zeros(count)
        if count < 3 or not (np.isfinite(self._ratio_per_residual) and alphas[-1] > 0):
            return np.arange(count)
        scaled = self._residuals.reshape(count, -1) / alphas[:, None]
        references = [0, count - 1]
        while True:
            references.sort()
            for first, last in pairwise(references):
                ends = scaled[[first, last]]
                between = slice(first + 1, last)
                mixes = np.linalg.lstsq(ends.T, scaled[between].T, rcond=1e-10)[0].T
                remainders = np.linalg.norm(scaled[between] - mixes @ ends, axis=1)
                self._mix_norms[between] = np.abs(mixes).sum(axis=1)
                self._mix_errors[between] = self._ratio_per_residual * remainders
            self._mix_norms[references] = 1.0
            self._mix_errors[references] = 0.0
            excess = self._mix_errors - ERROR_SHARE * (1 - self._remaining_ratio * self._mix_norms)
            excess[references] = -np.inf
            if excess.max() <= 0:
                return np.array(references)
            references.append(int(excess.argmax()))

    def _next_candidates(self, result: SieveResult) -> Indices:
        supports = [self._candidates[segment.features] for segment in self._uncertified]
        parts = [result.features, self._always_active, self._violators, *supports]
        penalty = self.problem.objective.full_penalty
        return penalty.with_group_members(np.unique(np.concatenate(parts)))

    def _certify(
        self, data: Dataset, features: Indices, result: SieveResult
    ) -> list[SolvedSegment]:
        """Check the solutions on these gathered columns, which become the next candidates."""
        next_problem = candidates.on_candidates(self.problem, data, features)
        violates = self._violations(next_problem) & ~np.isin(features, self._candidates)
        n_solved = len(violates)
        n_without_violators = int(np.append(violates.any(axis=1), True).argmax())
        n_certified = min(n_without_violators, self._count_covered(result))
        if not self._uncertified[0].is_converged[0]:
            n_certified = max(n_certified, 1)  # It is out of iterations, and will be warned of.

        if n_certified:
            self._violators = features[violates[0]]
        elif violates[0].any():
            self._violators = np.union1d(self._violators, features[violates[0]])
        elif self._needs_float64:  # Columns that the sieve could not rule out filled every place.
            self._n_candidates *= 4
        else:
            self._needs_float64 = True

        if n_certified == n_solved:
            limit = MAX_LOOKAHEAD if self.options.max_features is None else FIRST_LOOKAHEAD
            self._lookahead = longer_lookahead(self._lookahead, limit)
        else:
            self._lookahead = (n_solved + 3 * n_certified + 3) // 4
        certified = self._accept(n_certified)
        self.problem = next_problem
        return certified

    def _count_covered(self, result: SieveResult) -> int:
        """Count the leading solutions at which no column that the sieve left out can violate."""
        is_covered = np.zeros(len(self._mix_norms) + 1, bool)
        if result.n_covered == len(self._references):
            self._remaining_ratio = result.remaining_ratio
            is_covered[:-1] = result.remaining_ratio * self._mix_norms + self._mix_errors <= 1
        else:
            self._remaining_ratio = 1.0
        is_covered[self._references[: result.n_covered]] = True
        return int(is_covered.argmin())

    def _violations(self, problem: ScaledProblem) -> Flags:
        """Whether each column of this problem violates the KKT conditions, at each solution."""
        n_solutions, n_tasks, n_rows = self._residuals.shape
        (gradients,) = scan([problem.rows], [self._residuals.reshape(-1, n_rows)])
        gradients = gradients.reshape(n_solutions, n_tasks, -1)
        slopes = np.array([problem.scaled_penalty.slopes(each) for each in gradients])
        alphas = self.alphas[self._position :][:n_solutions, None]
        alphas = np.maximum(alphas, np.finfo(float).tiny)
        thresholds = problem.scaled_penalty.thresholds()
        noise = GRADIENT_NOISE * (1 + np.abs(self._uncertified[-1].coefs[-1]).sum())
        with np.errstate(over="ignore"):
            excess = np.maximum(slopes - alphas * thresholds[0], -slopes - alphas * thresholds[-1])
        return excess > noise * problem.gradient_unit

    def _accept(self, count: int) -> list[SolvedSegment]:
        """Return so many of the solutions, and keep the next one to start from."""
        stop = self._position + count
        is_penalised = self.problem.scaled_penalty.table[:, :2].max(axis=1) > 0
        accepted = []
        for segment in self._uncertified:
            size = len(segment.alphas)
            n_certified = min(stop - segment.positions.start, size)
            self._start = self.problem.to_start(segment, min(n_certified, size - 1))
            if n_certified:
                certified = segment.head(n_certified)
                certified.n_iter[0] += self._n_iter_spent
                self._n_iter_spent = 0
                allowed = certified.within(self.options.max_features, is_penalised)
                self._position = allowed.positions.stop
                if len(allowed.alphas):
                    accepted.append(SolvedSegment(*candidates.on_support(self.problem, allowed)))
                if len(allowed.alphas) < n_certified:
                    self.end = self._position
                    break
            if n_certified < size:
                self._n_iter_spent += int(segment.n_iter[n_certified])
                break
        return accepted
