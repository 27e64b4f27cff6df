"""Nodewise regressions: a lasso of each of many columns on all the others.

For a column x of norm one, and the others Z, the residual z = x - Z g is that of the scaled lasso
(Sun and Zhang, 2012), whose alpha is a fixed `level` times the norm of z. So

    max |Z'z| = level * |z|,

however well the others predict x. Many regressions run in step: one product with X checks them all,
and each is then solved on the Gram matrix of its own working set.
"""

import numpy as np
from scipy import special

from fastreg._design.centred import CentredOperator
from fastreg._native.threads import blocks, checkpoint
from fastreg._penalty.penalty import ElasticNetPenalty
from fastreg._solver.results import SolverOptions
from fastreg._solver.stack_solver import solve_stack
from fastreg._types import Flags, Floats, Indices

LARGEST_COPY = 2**25  # A dense X of up to this many values is copied, centred and scaled: 270 MB.
GATHERED_VALUES = 2**20  # The columns of working sets are gathered this many values at a time.
WIDTH_STEP = 32  # Working sets grow by this many columns, so that many have one size.
# Any direction z gives an estimator, so its alpha and its KKT conditions need hold only this well.
SLACK = 0.03
LEAST_NORM = 1e-4  # A residual counts as at least this long, so that no alpha reaches zero.
MOST_ROUNDS = 40  # This bounds both the rounds of a working set and the secant's steps.
SOLVER_OPTIONS = SolverOptions(tol=1e-8)
# By chance alone, about this many columns for each row exceed the level of correlation.
CHANCE_SHARE = 0.2


class UnitColumns:
    """The columns of an operator at norm one. Those that are not `is_used` count as zero."""

    def __init__(self, operator: CentredOperator, is_used: Flags) -> None:
        self._operator = operator
        self.is_used = is_used & (operator.norms > 0)
        self._factors = self.is_used / np.where(self.is_used, operator.norms, 1.0)
        self.n_rows = len(operator.sample.rows)
        self._effective_rows = operator.sample.effective_rows
        self._copy: Floats | None = None
        if not operator.storage.is_sparse and self.n_rows * len(is_used) <= LARGEST_COPY:
            self._copy = np.ascontiguousarray(self.take(np.arange(len(is_used))))

    @property
    def level(self) -> float:
        """The correlation with a residual that a column must exceed to enter its regression."""
        n_rows = self._effective_rows
        share = min(CHANCE_SHARE * n_rows / max(int(self.is_used.sum()), 1), 0.5)
        return float(-special.ndtri(share / 2) / np.sqrt(n_rows))

    def leave_out(self, features: Indices) -> None:
        self.is_used[features] = False
        self._factors[features] = 0.0
        if self._copy is not None:
            self._copy[features] = 0.0

    def take(self, features: Indices) -> Floats:
        """Return these columns, with one more axis for the rows."""
        if self._copy is not None:
            return self._copy[features]
        if not features.size:
            return np.empty((*features.shape, self.n_rows))
        distinct, places = np.unique(features.ravel(), return_inverse=True)
        columns = self._operator.columns(distinct) * self._factors[distinct, None]
        return columns[places.reshape(features.shape)]

    def correlate(self, vectors: Floats) -> Floats:
        """Return the product of each vector with each column."""
        if self._copy is not None:
            return vectors @ self._copy.T
        return self._operator.correlate(vectors) * self._factors


def nodewise_residuals(columns: UnitColumns, targets: Floats, own: Indices | None) -> Floats:
    """Regress each target, of norm one, on all the columns but its `own`. Return the residuals."""
    coefs = np.zeros((len(targets), len(columns.is_used)))
    residuals = targets.copy()
    alphas = np.full(len(targets), columns.level)
    unfinished = np.arange(len(targets))
    for _ in range(MOST_ROUNDS):
        checkpoint()
        priorities = np.abs(columns.correlate(residuals[unfinished]))
        if own is not None:
            priorities[np.arange(len(unfinished)), own[unfinished]] = -1.0
        n_violators = (priorities > (1 + SLACK) * alphas[unfinished, None]).sum(axis=1)
        unfinished = unfinished[n_violators > 0]
        if not len(unfinished):
            break
        priorities = priorities[n_violators > 0]
        is_active = coefs[unfinished] != 0
        priorities[is_active] = np.inf
        widths = _widths(is_active.sum(axis=1), n_violators[n_violators > 0])
        widths = np.minimum(widths, coefs.shape[1] - int(own is not None))
        for places in _batches(widths, columns.n_rows):
            width = widths[places[0]]
            nodes = unfinished[places]
            sets = np.sort(np.argpartition(priorities[places], -width)[:, -width:])
            chosen = columns.take(sets)
            at = nodes[:, None], sets
            coefs[at], alphas[nodes] = _scaled_lassos(
                chosen, targets[nodes], coefs[at], alphas[nodes], columns.level
            )
            residuals[nodes] = targets[nodes] - (coefs[at][:, None] @ chosen)[:, 0]
    return residuals


def _widths(n_active: Indices, n_violators: Indices) -> Indices:
    """Return sizes for the next working sets. They leave room for violators, but at most double."""
    wanted = n_active + np.minimum(2 * n_violators + 8, np.maximum(n_active, WIDTH_STEP))
    return -(-wanted // WIDTH_STEP) * WIDTH_STEP


def _batches(widths: Indices, n_rows: int) -> list[Indices]:
    """Group the places of equal widths, in batches whose columns are few enough to gather."""
    batches = []
    for width in np.unique(widths):
        places = np.flatnonzero(widths == width)
        step = max(GATHERED_VALUES // (width * n_rows), 1)
        batches += [places[at] for at in blocks(slice(0, len(places)), step)]
    return batches


def _scaled_lassos(
    columns: Floats, targets: Floats, coefs: Floats, alphas: Floats, level: float
) -> tuple[Floats, Floats]:
    """Solve each problem from these coefficients and its alpha, which are overwritten.

    On a fixed support the squared residual is linear in alpha^2, so a secant finds the next alpha.
    """
    grams = columns @ columns.swapaxes(1, 2)
    correlations = (columns @ targets[:, :, None])[..., 0]
    last_alphas = np.zeros(len(alphas))
    last_squares = np.full(len(alphas), np.inf)
    at = np.arange(len(alphas))
    for n_left in reversed(range(MOST_ROUNDS)):
        coefs[at] = _lassos(grams[at], correlations[at], coefs[at], alphas[at])
        fitted = (coefs[at, None] @ grams[at])[:, 0]
        squares = 1 + (coefs[at] * (fitted - 2 * correlations[at])).sum(axis=1)
        # This is the square of the alpha that the residual calls for.
        squares = level**2 * np.maximum(squares, LEAST_NORM**2)
        is_off = np.abs(np.sqrt(squares) / alphas[at] - 1) > SLACK / 3
        at = at[is_off]
        if not (len(at) and n_left):
            break
        squares = squares[is_off]
        slopes = (squares - last_squares[at]) / (alphas[at] ** 2 - last_alphas[at] ** 2)
        slopes = slopes.clip(0.0, 0.9)
        last_alphas[at] = alphas[at]
        last_squares[at] = squares
        extrapolated = (squares - slopes * alphas[at] ** 2) / (1 - slopes)
        alphas[at] = np.sqrt(np.maximum(extrapolated, squares / 16))
    return coefs, alphas


def _lassos(grams: Floats, correlations: Floats, starts: Floats, alphas: Floats) -> Floats:
    """Solve a stack of lassos, each on its own Gram matrix."""
    # Each coefficient has a row of the table: its L1 term, its L2 term and its two bounds.
    table = np.empty((*starts.shape, 4))
    table[:] = 0.0, 0.0, -np.inf, np.inf
    table[..., 0] = alphas[:, None]
    penalties = ElasticNetPenalty(table.reshape(-1, 4))
    solutions = solve_stack(
        grams, correlations[:, None], penalties, np.ones(1), SOLVER_OPTIONS, starts[:, None]
    )
    return solutions.coefs[:, 0, 0]
