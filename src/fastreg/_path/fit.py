"""Single fits and paths on one design, in the user's units."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import TypeVar, cast

from fastreg._native import cost
from fastreg._native.threads import blocks, parallel_map, split
from fastreg._path.instance import Instance
from fastreg._path.progress import Progress
from fastreg._path.sieved_path import SievedPath, solve_sieved
from fastreg._path.solutions import Solutions, Start
from fastreg._solver import path_solver
from fastreg._solver.path_solver import PathSolver
from fastreg._solver.results import Segment, Stopping
from fastreg._types import Floats

PATHS_IN_STEP = 10  # that share each scan; more would add memory and little speed
SMALL_SOLVE_WORK = 500.0  # for each feature of a small problem, at one alpha

Result = TypeVar("Result")
Solver = PathSolver | SievedPath
Receiver = Callable[[Instance, Segment], None]


class Settings:
    """How to solve, and where to report on the way."""

    def __init__(self, stopping: Stopping, progress: Progress | None = None) -> None:
        self.stopping, self.progress = stopping, progress
        self.short_gaps: list[float] = []  # relative to |y|^2, of solves that ran out of sweeps

    def silent(self) -> "Settings":
        """For a solve that lies on none of the paths whose progress is shown."""
        silent = copy(self)
        silent.progress = None
        return silent

    def limited(self, max_features: int | None) -> "Settings":
        limited = copy(self)
        limited.stopping = self.stopping._replace(max_features=max_features)
        return limited

    def solver(
        self,
        instance: Instance,
        alphas: Floats,
        receive: Receiver,
        start: Start | None = None,
        position: int = 0,
    ) -> Solver:
        def deliver(solved: Instance, segment: Segment) -> None:
            receive(solved, segment)
            self.short_gaps.extend(segment.short_gaps)
            if self.progress:
                sizes = segment.coefs.any(axis=1).sum(axis=1)
                self.progress.record(segment.positions.start, sizes[None])

        if instance.design.is_sieved:
            return SievedPath(instance, alphas, self.stopping, deliver, start, position)
        plain = partial(deliver, instance)
        return instance.path_solver(alphas, self.stopping, plain, start, position)


def solve(solvers: Sequence[Solver]) -> None:
    """Take paths on the same X to their stops, in step."""
    if isinstance(solvers[0], SievedPath):
        solve_sieved(cast(Sequence[SievedPath], solvers))
    else:
        path_solver.solve(cast(Sequence[PathSolver], solvers))


class Path:
    """A receiver that keeps every solution."""

    def __init__(self) -> None:
        self.parts: list[Solutions] = []

    def __call__(self, instance: Instance, segment: Segment) -> None:
        self.parts.append(instance.solutions(segment))

    def solutions(self) -> Solutions:
        return Solutions.joined(self.parts)


def fit_paths(
    instances: Sequence[Instance],
    alphas: Floats,
    settings: Settings,
    starts: Sequence[Start | None],
) -> list[Solutions]:
    """A few paths on the same X, in step."""
    paths = [Path() for _ in instances]
    parts = zip(instances, paths, starts, strict=True)
    solve([settings.solver(instance, alphas, path, start) for instance, path, start in parts])
    return [path.solutions() for path in paths]


def map_stacks(
    function: Callable[[slice], Result], count: int, n_features: int, n_alphas: int, n_values: int
) -> list[Result]:
    """Share out small problems among the threads, in stacks. Each problem holds `n_values`."""
    work = count * n_alphas * n_features * (SMALL_SOLVE_WORK + n_features)
    height = max(cost.STACK_VALUES // n_values, 1)
    stacks = [stack for part in split(count, work) for stack in blocks(part, height)]
    return parallel_map(function, stacks)
