"""Solves a stack: many small problems on Gram matrices of one size, with no Python between them."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from fastreg._native import cost
from fastreg._native.threads import blocks, parallel_map, split
from fastreg._penalty.penalty import Penalty
from fastreg._solver import counters
from fastreg._solver.path_solver import POLISH_WORK
from fastreg._solver.results import SolverOptions
from fastreg._solver.stack import Stack
from fastreg._solver.subproblem.coordinate_descent import CoordinateDescent
from fastreg._solver.working_set import WorkingSet
from fastreg._types import Flags, Floats, Indices

# The work for each feature of a small problem, at one alpha.
SMALL_SOLVE_WORK = 500.0

Result = TypeVar("Result")


class StackSolutions(NamedTuple):
    """Solutions in the solver's units. The first two axes are the problems and the alphas."""

    coefs: Floats
    gaps: Floats
    n_iter: Indices
    is_converged: Flags

    def support_sizes(self) -> Indices:
        return (self.coefs != 0).any(axis=2).sum(axis=2)


def solve_stack(
    grams: Floats,
    correlations: Floats,
    penalties: Penalty,
    alphas: Floats,
    options: SolverOptions,
    starts: Floats | None = None,
) -> StackSolutions:
    """Solve problems that are given by Z'Z and y'Z, as in a `DesignStack`.

    `penalties` has the features of one problem after those of another.
    """
    count, _, n_features = correlations.shape
    tables = penalties.table.reshape(count, n_features, -1)
    if starts is not None:
        starts = np.clip(starts, tables[:, None, :, 2], tables[:, None, :, 3], order="C")
    penalty = type(penalties)(tables[0].copy())
    stack = Stack(grams, correlations, tables, penalty.table, alphas, options.max_iter, starts)
    working_set = WorkingSet(stack, penalty)
    subproblem = CoordinateDescent(
        working_set, options.tol, POLISH_WORK / len(alphas), options.seed
    )
    features = np.arange(n_features, dtype=np.intp)
    subproblem.admit(features, features)
    subproblem.solve_each(stack)
    if counters.reports is not None:
        counters.reports.append({**subproblem.counts(), "work": working_set.meter["total"]})
    return StackSolutions(*stack.results())


def map_stacks(
    function: Callable[[slice], Result], count: int, n_features: int, n_alphas: int, n_values: int
) -> list[Result]:
    """Share out small problems among the threads, in stacks. Each problem holds `n_values`."""
    work = count * n_alphas * n_features * (SMALL_SOLVE_WORK + n_features)
    height = max(cost.STACK_VALUES // n_values, 1)
    stacks = [stack for part in split(count, work) for stack in blocks(part, height)]
    return parallel_map(function, stacks)
