"""Opens the kind of path that suits a problem's design."""

from fastreg._path.monitor import Monitor
from fastreg._path.path import Path, ScannedPath, SegmentSink
from fastreg._path.scaled_problem import ScaledProblem
from fastreg._path.sieved_path import SievedPath
from fastreg._path.solutions import Start
from fastreg._solver.results import SolverOptions
from fastreg._types import Floats


def open_path(
    problem: ScaledProblem,
    alphas: Floats,
    options: SolverOptions,
    monitor: Monitor,
    start: Start | None = None,
    position: int = 0,
    sink: SegmentSink | None = None,
) -> Path:
    """Return a path on which nothing has been solved yet."""
    path_type = SievedPath if problem.design.is_sieved else ScannedPath
    return path_type(problem, alphas, options, monitor, start, position, sink)
