"""Single fits and paths on one design, in the user's units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from fastreg._design.design import Design
from fastreg._fitting.linear_fit import LinearFit
from fastreg._fitting.objective import Objective, squared_y_scale, to_solver
from fastreg._solver.batch import Segment, Stopping
from fastreg._solver.outer_loop import solve
from fastreg._solver.run import Run
from fastreg._types import Floats, Indices

RUNS_IN_STEP = 10  # that share each scan; more would add memory and little speed

Progress = Callable[[int], object]


@dataclass
class Shortfalls:
    """The gaps, relative to |y|^2, of the solves that ran out of sweeps."""

    gaps: list[float] = field(default_factory=list)

    def note(self, segment: Segment) -> None:
        self.gaps.extend(segment.gaps[segment.fell_short].tolist())


@dataclass(frozen=True)
class Settings:
    """How to solve, and where to report on the way."""

    stopping: Stopping
    shortfalls: Shortfalls = field(default_factory=Shortfalls)
    progress: Progress | None = None

    def run(
        self,
        design: Design,
        objective: Objective,
        alphas: Floats,
        receive: Callable[[Segment], None],
        start: Floats | None = None,
    ) -> Run:
        def deliver(segment: Segment) -> None:
            receive(segment)
            self.shortfalls.note(segment)
            if self.progress:
                self.progress(len(segment.gaps))

        if start is not None:
            with np.errstate(over="ignore"):
                start = to_solver(design, start)
        return Run(design, objective.penalty(design), alphas, self.stopping, deliver, start)


class Path:
    """Every solution of a run, dense."""

    def __init__(self, design: Design, objective: Objective, n_alphas: int) -> None:
        self.design, self.objective = design, objective
        self.coefs: Floats = np.zeros((n_alphas, *design.correlations.shape))
        self.gaps: Floats = np.empty(n_alphas)
        self.n_sweeps: Indices = np.empty(n_alphas, int)

    def receive(self, segment: Segment) -> None:
        at, features = segment.positions, segment.features
        self.coefs[at, :, features] = self.objective.to_user(self.design, features, segment.coefs)
        self.gaps[at] = segment.gaps * squared_y_scale(self.design)
        self.n_sweeps[at] = segment.n_sweeps

    def last_fit(self) -> LinearFit:
        return self.objective.linear_fit(self.design, self.coefs[-1])


def fit_paths(
    designs: Sequence[Design],
    objective: Objective,
    alphas: Floats,
    settings: Settings,
    starts: Sequence[Floats | None],
) -> list[Path]:
    """One path for each design. They must be designs on the same X."""
    paths = [Path(design, objective, len(alphas)) for design in designs]
    for first in range(0, len(paths), RUNS_IN_STEP):
        group = slice(first, first + RUNS_IN_STEP)
        solve(
            [
                settings.run(path.design, objective, alphas, path.receive, start)
                for path, start in zip(paths[group], starts[group], strict=True)
            ]
        )
    return paths
