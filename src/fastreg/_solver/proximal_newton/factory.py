"""Chooses how Newton steps read X, and how each of their quadratic models is minimised."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastreg._data.source import Source
from fastreg._design.design import Design, RowDesign
from fastreg._loss.loss import Loss
from fastreg._solver.proximal_newton.all_columns import LossOnAllColumns, hessians_pay
from fastreg._solver.proximal_newton.chunks import LossOnChunks
from fastreg._solver.proximal_newton.descent_solver import DescentSolver
from fastreg._solver.proximal_newton.gradient_solver import ConjugateGradientSolver
from fastreg._solver.proximal_newton.loss_on_rows import LossOnRows
from fastreg._solver.proximal_newton.margin_rows import RowsInChunks, RowsInMemory
from fastreg._solver.proximal_newton.model_solver import ModelSolver
from fastreg._solver.proximal_newton.rebased_chunks import in_basis_of
from fastreg._solver.proximal_newton.scaled_loss import ScaledLoss
from fastreg._solver.proximal_newton.separation import SeparationCheck
from fastreg._solver.proximal_newton.solver import ProximalNewton
from fastreg._solver.working_set import WorkingSet
from fastreg._types import Floats


class NewtonSetup(NamedTuple):
    loss: Loss
    design: Design
    source: Source | None  # It gives the chunks of rows, if the design has only their moments.
    fit_intercept: bool
    has_l1_term: bool
    # The last alpha to be solved. It is infinite if only a few features will enter.
    least_alpha: float


def newton_solver(
    setup: NewtonSetup, working_set: WorkingSet, tol: float, polish_work: float, seed: int | None
) -> ProximalNewton:
    loss = setup.loss
    design = setup.design
    scaled_loss: ScaledLoss
    model: ModelSolver
    if not isinstance(design, RowDesign):
        chunks: Any = setup.source
        scaled_loss = LossOnChunks(loss, design, setup.fit_intercept, in_basis_of(design, chunks))
        model = DescentSolver(scaled_loss, seed)
        separation = SeparationCheck(
            loss, design, setup.fit_intercept, partial(RowsInChunks, chunks, design)
        )
        return ProximalNewton(working_set, scaled_loss, model, separation, tol, polish_work)

    if _needs_all_columns(setup, design, working_set):
        working_set.forgo_columns()
        scaled_loss = on_all_columns = LossOnAllColumns(loss, design)
        if setup.has_l1_term or _has_bounds(working_set.penalty.table):
            model = DescentSolver(on_all_columns, seed)
        else:
            model = ConjugateGradientSolver(on_all_columns)
    else:
        scaled_loss = LossOnRows(loss, design, working_set.columns)
        model = DescentSolver(scaled_loss, seed)
    separation = SeparationCheck(loss, design, setup.fit_intercept, partial(RowsInMemory, design))
    return ProximalNewton(working_set, scaled_loss, model, separation, tol, polish_work)


def _has_bounds(table: Floats) -> bool:
    """Whether any coefficient has bounds, other than being held at zero."""
    lower, upper = table[:, 2:].T
    is_free = np.isinf(lower) & np.isinf(upper)
    return not (is_free | ((lower == 0) & (upper == 0))).all()


def _needs_all_columns(setup: NewtonSetup, design: RowDesign, working_set: WorkingSet) -> bool:
    """Whether every feature enters, or so many that whole Hessians cost less than working sets.

    The features whose first gradients exceed their least L1 terms stand in for the support.
    """
    if setup.least_alpha == np.inf:
        return False
    if not setup.has_l1_term:
        return True
    if design.correlations.shape[1] > design.n_samples:
        return False
    with np.errstate(over="ignore"):
        thresholds = setup.least_alpha * working_set.penalty.table[:, 0]
    fill = design.storage.fill()
    gradients = design.correlations * setup.loss.residual_factor(design.user_y_mean)
    share = (np.abs(gradients) >= thresholds).mean(axis=0) @ fill / (fill.sum() or 1.0)
    return hessians_pay(design, share)
