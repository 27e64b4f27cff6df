"""A path of solutions that can be paused and taken further.

A path stops whenever it needs a pass over all of X. Paths on the same X, such as those of the
folds, therefore run in step, and one pass serves them all.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol, Self, cast

from fastreg._design.coarse import Scan
from fastreg._native.threads import parallel_map
from fastreg._path.monitor import Monitor
from fastreg._path.scaled_problem import ScaledProblem
from fastreg._path.solutions import Solutions, Start
from fastreg._solver.path_solver import PathSolver, shared_scan
from fastreg._solver.results import Segment, SolverOptions
from fastreg._types import Floats


class SolvedSegment(NamedTuple):
    """Some solutions in the solver's units, with the problem that gives them their meaning."""

    problem: ScaledProblem
    segment: Segment

    def solutions(self) -> Solutions:
        return self.problem.to_solutions(self.segment)

    def start(self, index: int) -> Start:
        return self.problem.to_start(self.segment, index)


class SegmentSink(Protocol):
    """Takes the solutions of a path as they are found. A list is one."""

    def append(self, solved: SolvedSegment, /) -> None: ...


class Path(ABC):
    """Solves a problem for each of some falling alphas, from `position` on.

    The solutions are kept in `segments`, unless a `sink` takes them.
    """

    def __init__(
        self,
        problem: ScaledProblem,
        alphas: Floats,
        options: SolverOptions,
        monitor: Monitor,
        start: Start | None = None,
        position: int = 0,
        sink: SegmentSink | None = None,
    ) -> None:
        self.problem = problem
        self.alphas = alphas
        self.options = options
        self.segments: list[SolvedSegment] = []
        # The path pauses at `stop`. It is over at `end`, which `max_features` may bring forward.
        self.stop = len(alphas)
        self.end = len(alphas)
        self._monitor = monitor
        self._sink = self.segments if sink is None else sink
        self._pass_result: Any = None
        self._begin(start, position)

    def extend(self, stop: int) -> int:
        """Solve the alphas before `stop`, and return `end`."""
        self.stop = stop
        solve_in_step([self])
        if self.end == 0:
            raise ValueError(
                f"The fit at the largest alpha (or 1 / C), {self.alphas[0]:.3g}, already has more "
                f"than max_features={self.options.max_features} penalised features. Start from a "
                "stronger penalty, with an L1 term and any bounds allowing 0, or allow more "
                "features."
            )
        return self.end

    def solutions(self) -> Solutions:
        return Solutions.concatenate([solved.solutions() for solved in self.segments])

    def advance(self) -> None:
        """Solve until the stop, or until a pass over X is needed."""
        pass_result = self._pass_result
        self._pass_result = None
        for solved in self._solve(pass_result):
            self._sink.append(solved)
            self._monitor.record(solved.segment)

    @property
    @abstractmethod
    def needs_pass(self) -> bool:
        """Whether `advance` stopped to wait for a pass over X."""

    @classmethod
    def share_pass(cls, paths: Sequence[Self]) -> None:
        """Make the pass that these paths are waiting for, and leave each its own part."""
        for path, result in zip(paths, cls._make_pass(paths), strict=True):
            path._pass_result = result

    @abstractmethod
    def _begin(self, start: Start | None, position: int) -> None:
        """Set up the solver."""

    @abstractmethod
    def _solve(self, pass_result: Any) -> Iterator[SolvedSegment]:
        """Yield certified solutions. `pass_result` is this path's part of the last pass, if any."""

    @classmethod
    @abstractmethod
    def _make_pass(cls, paths: Sequence[Self]) -> Sequence[Any]:
        """Read X once, and return a result for each path."""


class ScannedPath(Path):
    """A path on a design that holds every column. Its passes are scans for the gradient."""

    @property
    def needs_pass(self) -> bool:
        return self._solver.scan_request is not None

    def _begin(self, start: Start | None, position: int) -> None:
        self._solver = self.problem.path_solver(self.alphas, self.options, start, position)

    def _solve(self, pass_result: Scan | None) -> Iterator[SolvedSegment]:
        self._solver.stop = self.stop
        for segment in self._solver.advance(pass_result):
            yield SolvedSegment(self.problem, segment)
        self.end = self._solver.end

    @classmethod
    def _make_pass(cls, paths: Sequence[Self]) -> list[Scan]:
        return shared_scan([cast(PathSolver, path._solver) for path in paths])


def rounds(paths: Sequence[Path]) -> Iterator[bool]:
    """Take paths on the same X to their stops, in step. Yield True after each pass over X."""
    while True:
        parallel_map(Path.advance, paths)
        paths = [path for path in paths if path.needs_pass]
        if not paths:
            return
        type(paths[0]).share_pass(paths)
        yield True


def solve_in_step(paths: Sequence[Path]) -> None:
    for _ in rounds(paths):
        pass
