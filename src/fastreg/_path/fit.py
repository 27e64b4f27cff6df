"""`fit_path`: the way into the solvers for every fit and path. One alpha is a path of one."""

from fastreg._data.source import Source
from fastreg._path.designs import GivenGram
from fastreg._path.grid import Grid
from fastreg._path.memory_limit import require_memory
from fastreg._path.model import Model
from fastreg._path.monitor import Monitor, monitoring
from fastreg._path.opening import open_path
from fastreg._path.path import Path, SolvedSegment
from fastreg._path.per_target import fit_each_target
from fastreg._path.prepare import PreparedProblem, prepare
from fastreg._path.problem_types import scaled_problem
from fastreg._path.solutions import Solutions, Start
from fastreg._path.units_warning import check_solution_units
from fastreg._solver.results import SolverOptions


def fit_path(
    source: Source,
    model: Model,
    grid: Grid,
    options: SolverOptions,
    start: Start | None = None,
    gram: GivenGram | None = None,
) -> Solutions:
    """Solve the model at each alpha of the grid. A model that separates targets takes only one."""
    if grid.size > 1:
        require_memory(grid.size, source.schema.n_dense_coefs)
    with monitoring(options) as monitor:
        prepared = prepare(source, model, grid, options.max_features, gram)
        problem = prepared.problem
        if model.separates_targets(source.schema.n_targets):
            solutions = fit_each_target(problem, prepared.alphas, options, monitor, start)
        else:
            solutions = _solutions_of(solve_path(prepared, options, monitor, start), prepared)
    check_solution_units(problem, solutions)
    return solutions


def solve_path(
    prepared: PreparedProblem, options: SolverOptions, monitor: Monitor, start: Start | None = None
) -> Path:
    """Solve to the end of the alphas, or as far as `max_features` allows."""
    problem = prepared.problem
    alphas = prepared.alphas
    monitor.expect(problem.design, len(alphas), n_paths=1)
    path = open_path(problem, alphas, options, monitor, start)
    path.extend(len(alphas))
    if alphas[0] > 0 and not problem.has_minimum():
        monitor.record_no_minimum()
    return path


def _solutions_of(path: Path, prepared: PreparedProblem) -> Solutions:
    if len(prepared.alphas) > 1 or prepared.alphas[0] > 0 or prepared.is_unique:
        return path.solutions()
    # With no penalty, the features that were excluded as copies may take their share again.
    ((problem, segment),) = path.segments
    given = scaled_problem(problem.design, prepared.given_objective)
    return SolvedSegment(given, given.of_least_norm(segment)).solutions()
