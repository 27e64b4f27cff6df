"""Solves a smooth problem for each alpha in turn, and hands any that resists to Newton's method."""

from collections.abc import Callable, Iterator

import numpy as np

from fastreg._design.design import RowDesign
from fastreg._loss.loss import Loss
from fastreg._solver import counters
from fastreg._solver.results import Segment, SolverOptions
from fastreg._solver.smooth.objective import SmoothObjective
from fastreg._solver.smooth.quasi_newton import Accuracy, QuasiNewton, Status
from fastreg._solver.smooth.row_space import RowSpace, suits_row_space
from fastreg._solver.smooth.rows import Rows, rows_of
from fastreg._types import Floats

# Spreads of the columns and of y must be within this factor of 1, and L2 terms within its square,
# so that no product leaves the range of float32.
WIDEST_SCALE = 1e8
# A tighter tol is left to Newton's method, which knows what the rounding of a gradient is.
TIGHTEST_TOL = 1e-8
# The work that a single fit may spend on taking its converged solution further. The more alphas a
# path has, the less it spends in all.
POLISH_WORK = 3e6

# It solves one alpha from some coefficients in the solver's units, in at most so many iterations.
Fallback = Callable[[float, Floats | None, int], Segment]


class SmoothPathSolver:
    """An `AlphaSolver` that reads X itself, and so never asks for a scan.

    `table` has a row for each feature: its L1 term, its L2 term, and its lower and upper bound.
    """

    scan_request: Floats | None = None

    def __init__(
        self,
        design: RowDesign,
        rows: Rows,
        loss: Loss,
        table: Floats,
        alphas: Floats,
        options: SolverOptions,
        fallback: Fallback,
        start: Floats | None,
        position: int,
    ) -> None:
        self.position = position
        self.stop = self.end = len(alphas)
        self._design = design
        self._rows = rows
        self._alphas = alphas
        self._max_iter = options.max_iter
        self._fallback = fallback
        self._has_stalled = False
        n_rows, n_columns = rows.shape
        n_classes = len(design.y_mean)
        is_fixed = np.append(table[:, 2] == table[:, 3], not design.centred)
        # The coefficient of a column of `rows` is this multiple of the solver's own.
        self._coef_units = np.where(is_fixed[:-1], 0.0, design.y_spread / rows.scales)
        self._ridge = n_rows * np.where(is_fixed[:-1], 1.0, table[:, 1] * rows.scales**2)
        weights = design.sample.weights * n_rows
        blocks = loss.in_blocks(design.data, weights)
        objective = SmoothObjective(rows, blocks, weights, n_classes, np.flatnonzero(is_fixed))
        null = np.zeros((n_columns + 1, n_classes), rows.quickest_dtype)
        if design.centred:
            null[-1] = loss.link(design.y_mean * design.y_unit)
        accuracy = Accuracy(options.tol, design.y_spread, POLISH_WORK / len(alphas) ** 2)
        self._method = QuasiNewton(objective, null, accuracy)
        self._start = start
        self._guess = None
        if start is not None and np.isfinite(start).all():
            self._guess = self._to_parameters(start, null[-1])
        self._row_space = None
        if suits_row_space(objective, len(alphas) - position):
            self._row_space = RowSpace(objective, self._ridge, null, accuracy)

    def advance(self, gradients: Floats | None = None) -> Iterator[Segment]:
        while self.position < min(self.stop, self.end):
            passes_before = self._method.n_passes
            segment = self._solve(float(self._alphas[self.position]))
            if counters.reports is not None:
                counters.reports.append({"smooth_passes": self._method.n_passes - passes_before})
            self.position += 1
            yield segment._replace(positions=slice(self.position - 1, self.position))

    def _solve(self, alpha: float) -> Segment:
        method = self._method
        guess = self._guess
        is_warm = guess is not None
        self._guess = None
        n_iter = 0
        if self._row_space and guess is None:
            guess, n_iter = self._row_space.solve(alpha, self._max_iter // 2)
            gap = None if guess is None else method.certify(alpha, self._ridge, guess)
            if gap is not None:
                return self._segment(alpha, gap, n_iter)
        if not self._has_stalled:
            outcome = method.minimise(alpha, self._ridge, self._max_iter // 2 - n_iter, guess)
            n_iter += outcome.n_iter
            if outcome.status is Status.CONVERGED:
                return self._segment(alpha, outcome.gap, n_iter)
            self._has_stalled = outcome.status is Status.STALLED
        # A warm start may have been passed over for want of intercepts, which Newton's method fits.
        start = self._start if is_warm else self._to_coef(method.parameters)
        segment = self._fallback(alpha, start, self._max_iter - n_iter)
        assert segment.intercepts is not None
        coef = np.zeros(method.parameters[:-1].T.shape)
        coef[:, segment.features] = segment.coefs[0]
        method.parameters = self._to_parameters(coef, segment.intercepts[0])
        return segment._replace(n_iter=segment.n_iter + n_iter)

    def _to_parameters(self, coef: Floats, intercepts: Floats) -> Floats:
        """`intercepts` are the predictors at the columns' means."""
        slopes = (coef * self._coef_units).T
        if slopes.shape[1] > 1:  # Steps keep the sum over classes, which must end at zero.
            slopes = slopes - slopes.mean(axis=1, keepdims=True)
        return np.ascontiguousarray(np.vstack([slopes, intercepts - self._rows.means @ slopes]))

    def _to_coef(self, parameters: Floats) -> Floats:
        factors = self._rows.scales / self._design.y_spread
        return np.multiply(parameters[:-1].T, factors, order="C")

    def _segment(self, alpha: float, gap: float, n_iter: int) -> Segment:
        parameters = self._method.parameters
        design = self._design
        features = np.flatnonzero(self._coef_units)
        coef = self._to_coef(parameters)
        if len(features) < coef.shape[1]:
            coef = coef.take(features, axis=1)
        intercepts = parameters[-1] + self._rows.means @ parameters[:-1]
        return Segment(
            slice(0, 1),
            np.array([alpha]),
            features,
            coef[None],
            gaps=np.array([gap / design.n_samples / design.y_spread**2]),
            n_iter=np.array([n_iter]),
            is_converged=np.array([True]),
            intercepts=intercepts[None],
        )


def rows_if_smooth(
    design: RowDesign, table: Floats, alphas: Floats, options: SolverOptions
) -> Rows | None:
    """Return X in blocks, if every coefficient that may move has an L2 term and nothing else."""
    if options.tol < TIGHTEST_TOL or options.max_features is not None or design.basis is not None:
        return None
    can_move = table[:, 2] < table[:, 3]
    l1, l2, lower, upper = (table if can_move.all() else table[can_move]).T
    if not len(l1) or l1.any() or lower.max() > -np.inf or upper.min() < np.inf:
        return None
    scales = design.x.scale
    least = min(scales.min(), design.y_spread, (float(l2.min()) * float(alphas[-1])) ** 0.5)
    most = max(scales.max(), design.y_spread, (float(l2.max()) * float(alphas[0])) ** 0.5)
    if not (design.squared_target and least > 1 / WIDEST_SCALE and most < WIDEST_SCALE):
        return None
    return rows_of(design)
