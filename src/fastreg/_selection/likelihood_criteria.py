"""Chooses an alpha of the path of a loss other than the squared one, by an information criterion:

    the total deviance + c df,    with c = 2 for AIC and log(n) for BIC.

Where the loss has a dispersion to estimate, n log(the mean deviance) stands for the first term.
"""

import numpy as np

from fastreg._data.source import Source
from fastreg._path.fit import solve_path
from fastreg._path.grid import Grid
from fastreg._path.memory_limit import require_memory
from fastreg._path.model import Model
from fastreg._path.monitor import monitoring
from fastreg._path.newton_problem import NewtonProblem
from fastreg._path.path import Path
from fastreg._path.prepare import prepare
from fastreg._path.solutions import scatter
from fastreg._path.units_warning import check_solution_units
from fastreg._selection.criteria import Criterion, criterion_result, price_of_parameter
from fastreg._selection.result import ChosenFits, CVResult
from fastreg._solver.results import SolverOptions
from fastreg._types import Floats

# With more parameters per row than this, a fit's own deviance says too little of the dispersion.
MOST_PARAMETERS_PER_ROW = 0.5


def choose_by_deviance(
    source: Source, model: Model, grid: Grid, options: SolverOptions, criterion: Criterion
) -> tuple[CVResult, Floats, Floats]:
    """Return the choice, and each solution's mean deviance and degrees of freedom."""
    data = source.rows
    assert data is not None
    require_memory(grid.size, source.schema.n_dense_coefs)
    with monitoring(options) as monitor:
        prepared = prepare(source, model, grid, options.max_features, gram=None)
        path = solve_path(prepared, options, monitor)
    deviances, degrees_of_freedom = _summarise(path)
    n = model.loss.count_observations(data)
    penalties = degrees_of_freedom * price_of_parameter(criterion, max(n, 1.0))
    if model.loss.has_dispersion:
        values = n * np.log(np.maximum(deviances, np.finfo(float).tiny)) + penalties
        is_eligible = degrees_of_freedom <= MOST_PARAMETERS_PER_ROW * n
        best = int(np.where(is_eligible, values, np.inf).argmin())
    else:
        values = data.sample.total_weight * deviances + penalties
        best = int(values.argmin())
    solutions = path.solutions()
    chosen = solutions.only(best)
    check_solution_units(prepared.problem, chosen)
    result = criterion_result(criterion, values, solutions.alphas, model.penalty.l1_ratio, best)
    result = result._replace(n_planned=grid.size, fits=[ChosenFits(chosen, solutions)])
    return result, deviances, degrees_of_freedom


def _summarise(path: Path) -> tuple[Floats, Floats]:
    deviances = []
    degrees_of_freedom = []
    for problem, segment in path.segments:
        assert isinstance(problem, NewtonProblem)
        deviances.append(problem.deviances(segment))
        n_columns = len(problem.penalty.factors)
        for alpha, coef in zip(segment.alphas, segment.coefs, strict=True):
            by_class = scatter(coef != 0, segment.features, n_columns)
            counts = [problem.rough_degrees_of_freedom(is_used, alpha) for is_used in by_class]
            degrees_of_freedom.append(sum(counts))
    return np.concatenate(deviances), np.array(degrees_of_freedom)
