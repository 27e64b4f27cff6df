"""What the path functions share."""

from collections.abc import Callable
from typing import NamedTuple

from numpy.typing import ArrayLike

from fastreg._data.memory import RowSource, read_dataset
from fastreg._design.schema import Schema
from fastreg._estimators.base import threads_for
from fastreg._estimators.path_layout import laid_out
from fastreg._estimators.solver_options import SolverOptions, read_start, solving
from fastreg._estimators.units_warning import check_lasso_units
from fastreg._path.columns import kept_columns
from fastreg._path.designs import design_for_path, design_from_gram
from fastreg._path.fit import fit_paths
from fastreg._path.grid import AutomaticGrid
from fastreg._path.instance import Instance
from fastreg._path.objective import Objective
from fastreg._path.problem import pose
from fastreg._path.room import require_room
from fastreg._types import Data, Floats


class PathRequest(NamedTuple):
    grid: Floats | AutomaticGrid
    solver: SolverOptions
    coef_init: ArrayLike | None
    gram: Floats | None = None
    check_input: bool = True


def solve_path(
    X: Data,
    y: Data,
    sample_weight: Data | None,
    objective_of: Callable[[Schema], Objective],
    request: PathRequest,
) -> tuple[Floats, Floats, Floats, list[int]]:
    grid, solver, coef_init, gram, check_input = request
    with threads_for(X, y), solving(solver) as settings:
        data = read_dataset(X, y, sample_weight)
        schema = data.schema
        objective = objective_of(schema)
        centred = objective.centred
        require_room(grid.size, schema.n_targets * schema.n_features * (not schema.is_lazy))
        shape = schema.n_targets, schema.n_features
        start = None if coef_init is None else read_start(coef_init, shape, "coef_init")
        # Unlike the estimators, paths do not rescale the weights to a mean of one.
        mean_weight = data.sample.total_weight / data.sample.n_rows
        if mean_weight != 1:
            objective = objective._replace(factors=objective.factors / mean_weight)
        source, objective = kept_columns(RowSource(data, (X, y)), objective, grid)

        if (
            gram is None
            or data.weights is not None
            or data.storage.is_sparse
            or data.storage.is_sieved
        ):
            design = design_for_path(source, centred, grid.size)
        else:
            design = design_from_gram(data, centred, gram, check_input)
        design, (objective,), (solved,) = pose(source, design, [objective], grid)
        if settings.progress:
            settings.progress.expect(design, grid.size, n_paths=1)
        instance = Instance(design, objective)
        (path,) = fit_paths([instance], solved, settings, [start])
        check_lasso_units(instance, path)

    coefs = path.model.rounded_coef(schema.dtype)[:, slice(None) if schema.y_ndim == 2 else 0]
    return solved, laid_out(coefs, path.features, schema), path.gaps, path.n_sweeps.tolist()
