"""Solves a smooth problem for each alpha in turn, and hands any that resists to Newton's method."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from fastreg._design.coarse import Scan
from fastreg._design.design import RowDesign
from fastreg._design.storage.dense import DenseStorage
from fastreg._design.storage.sparse import LARGEST_DENSIFIED, SparseStorage
from fastreg._loss.loss import Loss
from fastreg._solver import counters
from fastreg._solver.batch import Status
from fastreg._solver.path_solver import BATCH_VALUES
from fastreg._solver.results import Accuracy, Segment, SolverOptions
from fastreg._solver.smooth.dense_rows import DenseRows, has_large_mean
from fastreg._solver.smooth.objective import SmoothObjective
from fastreg._solver.smooth.quasi_newton import QuasiNewton
from fastreg._solver.smooth.row_space import RowSpace, suits_row_space
from fastreg._solver.smooth.rows import Rows
from fastreg._solver.smooth.sparse_rows import SparseRows
from fastreg._solver.smooth.terms import SmoothTerms, is_smooth
from fastreg._types import Floats

# A tighter tol is left to Newton's method, which knows what the rounding of a gradient is.
TIGHTEST_TOL = 1e-8
# The work that a single fit may spend on taking its converged solution further. The more alphas a
# path has, the less it spends in all.
POLISH_WORK = 2e6
MOST_POLISHED_CLASSES = 4  # Several classes converge more slowly, and up to so many each get that.
# Solutions are handed on once they have taken this much work.
BATCH_WORK = 1e9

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
        self._alphas = alphas
        self._max_iter = options.max_iter
        self._fallback = fallback
        self._has_stalled = False
        self._terms = terms = SmoothTerms(table, rows, design.y_spread, design.centred)
        loops = loss.loops(design.data, design.sample.weights * rows.n_rows)
        self._objective = objective = SmoothObjective(rows, loops, terms.fixed)
        null = np.zeros((rows.n_classes, rows.n_columns + 1))
        mean = design.user_y_mean
        if design.centred:
            null[:, -1] = loss.null_intercept(mean, design.data)
        polish_work = POLISH_WORK * min(rows.n_classes, MOST_POLISHED_CLASSES) / len(alphas) ** 2
        accuracy = Accuracy(options.tol, design.y_spread * loss.residual_factor(mean), polish_work)
        self._method = QuasiNewton(objective, null, accuracy)
        self._start = start
        self._guess = None
        if start is not None and np.isfinite(start).all():
            self._guess = terms.to_parameters(start, null[:, -1])
        self._row_space = None
        if suits_row_space(objective, len(alphas) - position):
            with suppress(np.linalg.LinAlgError):
                self._row_space = RowSpace(design, objective, terms, null[:, -1], accuracy)

    def advance(self, scanned: Scan | None = None) -> Iterator[Segment]:
        """Yield the solutions, several at once while they are small and quick."""
        waiting: list[Segment] = []
        work = 0.0
        while self.position < min(self.stop, self.end):
            passes_before = self._method.n_passes
            waiting.append(self._solve(float(self._alphas[self.position])))
            n_passes = self._method.n_passes - passes_before
            if counters.reports is not None:
                counters.reports.append({"smooth_passes": n_passes})
            self.position += 1
            work += n_passes * self._objective.iteration_work
            is_full = work > BATCH_WORK or len(waiting) * self._objective.size > BATCH_VALUES
            if is_full or self.position == min(self.stop, self.end):
                yield Segment.concatenate(waiting)
                waiting = []
                work = 0.0
        if self.position == len(self._alphas):  # The caller's own copies will need this memory.
            self._method = self._objective = self._row_space = None

    def _solve(self, alpha: float) -> Segment:
        method = self._method
        guess = self._guess
        is_warm = guess is not None
        self._guess = None
        n_iter = 0
        is_last = self.position + 1 == len(self._alphas)
        if self._row_space and guess is None:
            guess, n_iter = self._row_space.solve(alpha, self._max_iter // 2, is_last)
            gap = None if guess is None else method.certify(alpha, self._terms.ridge, guess)
            if gap is not None:
                return self._segment(alpha, gap, n_iter)
        if not self._has_stalled:
            max_iter = self._max_iter // 2 - n_iter
            status, gap, n_steps = method.minimise(
                alpha, self._terms.ridge, max_iter, guess, is_last
            )
            n_iter += n_steps
            if status == Status.CONVERGED:
                return self._segment(alpha, gap, n_iter)
            self._has_stalled = status == Status.STALLED
        # A warm start may have been passed over for want of intercepts, which Newton's method fits.
        start = self._start if is_warm else self._on_all_columns(self._segment(alpha, np.inf, 0))
        segment = self._fallback(alpha, start, self._max_iter - n_iter)
        assert segment.intercepts is not None
        coef = self._on_all_columns(segment)
        method.move_to(self._terms.to_parameters(coef, segment.intercepts[0]))
        features = self._terms.features
        return segment._replace(
            positions=slice(self.position, self.position + 1),
            features=features,
            coefs=coef.take(features, axis=1)[None],
            n_iter=segment.n_iter + n_iter,
        )

    def _on_all_columns(self, segment: Segment) -> Floats:
        coef = np.zeros((segment.coefs.shape[1], len(self._terms.ridge)))
        coef[:, segment.features] = segment.coefs[0]
        return coef

    def _segment(self, alpha: float, gap: float, n_iter: int) -> Segment:
        coefs, intercepts = self._terms.from_parameters(self._method.parameters)
        return Segment(
            slice(self.position, self.position + 1),
            np.array([alpha]),
            self._terms.features,
            coefs,
            gaps=np.array([gap / self._design.n_samples / self._design.y_spread**2]),
            n_iter=np.array([n_iter]),
            is_converged=np.array([True]),
            intercepts=intercepts,
        )


def rows_if_smooth(
    design: RowDesign, table: Floats, alphas: Floats, options: SolverOptions
) -> Rows | None:
    """Return X in blocks, if every coefficient that may move has an L2 term and nothing else."""
    if options.tol < TIGHTEST_TOL or options.max_features is not None or design.basis is not None:
        return None
    if not design.squared_target:
        return None
    if not is_smooth(table, design.x.scale, design.y_spread, alphas[-1], alphas[0]):
        return None
    return _rows_of(design)


def _rows_of(design: RowDesign) -> Rows | None:
    """Return the design's rows, or None if its storage is not one that can be read in blocks."""
    storage = design.storage
    x = design.x
    n_classes = len(design.y_mean)
    if type(storage) is DenseStorage:
        return DenseRows(storage.array, design.sample.rows, x.mean, x.scale, n_classes)
    if not isinstance(storage, SparseStorage) or not storage.row_arrays[2][-1]:
        return None
    if not has_large_mean(np.where(x.factors > 0, x.mean, 0.0), x.scale):
        is_addressable = storage.shape[1] <= np.iinfo(np.int32).max
        return SparseRows(design, n_classes) if is_addressable else None
    if storage.shape[0] * storage.shape[1] <= LARGEST_DENSIFIED:
        return DenseRows(storage.by_rows.toarray(), design.sample.rows, x.mean, x.scale, n_classes)
    return None
