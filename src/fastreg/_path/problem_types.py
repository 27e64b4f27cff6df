"""Gives each loss its kind of problem. Below it, no solver asks whether a loss is quadratic."""

from fastreg._data.source import Source
from fastreg._design.dataset import Dataset
from fastreg._design.design import Design, RowDesign
from fastreg._loss.loss import Loss
from fastreg._path.newton_problem import NewtonProblem
from fastreg._path.objective import Objective
from fastreg._path.quadratic_problem import QuadraticProblem
from fastreg._path.scaled_problem import ScaledProblem


def problem_type(loss: Loss) -> type[ScaledProblem]:
    return QuadraticProblem if loss.is_quadratic else NewtonProblem


def scaled_problem(
    design: Design, objective: Objective, source: Source | None = None
) -> ScaledProblem:
    return problem_type(objective.model.loss)(design, objective, source)


def problem_on_rows(data: Dataset, objective: Objective) -> ScaledProblem:
    return scaled_problem(RowDesign(data, objective.model.fit_intercept), objective)
