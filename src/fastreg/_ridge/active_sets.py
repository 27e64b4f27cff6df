"""Exact solutions of min |y - X w|^2 + penalty |w|^2 over w >= 0.

Block principal pivoting (Júdice and Pires, 1994) moves every variable that is on the wrong side at
once, and needs a few Cholesky factors of the moments. Where those would lose the answer, the method
of Lawson and Hanson (1974) moves one at a time, and updates a QR factor of the columns.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from fastreg._linalg import blas
from fastreg._linalg.factors import REFINABLE_RCOND, TRUSTED_RCOND, ScaledCholesky, cholesky
from fastreg._linalg.rank_revealing import above_noise
from fastreg._native.threads import checkpoint
from fastreg._types import Floats, Indices
from fastreg._warnings import warn

# The rounding error of a gradient, for a column and a target of length one.
GRADIENT_NOISE = 64 * np.finfo(float).eps
PATIENCE = 10  # After this many exchanges with no fewer wrong variables, pivoting may be cycling.
# If a projection leaves less than this share of a square, a second is needed for orthogonality.
LITTLE_LEFT = 0.5
STEPS_PER_FEATURE = 30  # The customary 3 steps are too few for collinear columns.


class GramSystem(NamedTuple):
    """The normal equations, with each column's noise. The other fields are as in `cholesky`."""

    products: Floats
    unit: Floats
    noise: Floats
    penalty: float

    def factor(self, free: Indices, least_rcond: float) -> ScaledCholesky | None:
        products = self.products.take(free, 0).take(free, 1)
        factor = cholesky(products, least_rcond, self.penalty, self.unit[free])
        if factor is None or not above_noise(factor.rcond, factor.scale, self.noise[free]):
            return None
        return factor


def by_pivoting(
    equations: GramSystem, correlations: Floats, slopes_on_rows: Callable[[Floats], Floats] | None
) -> Floats | None:
    """Solve by block principal pivoting, or return None if a factor would lose the answer.

    That is rarer if `slopes_on_rows` can give X'(y - X w) from the rows.
    """
    products, unit, _, penalty = equations
    norms = np.sqrt(products.diagonal().clip(0)) * unit
    is_free = (correlations > 0) & (norms > 0)
    coef = np.zeros(len(norms))
    fewest = len(norms) + 1
    patience = PATIENCE
    while patience:
        checkpoint()
        coef[:] = 0.0
        if len(free := np.flatnonzero(is_free)):
            factor = equations.factor(free, REFINABLE_RCOND if slopes_on_rows else TRUSTED_RCOND)
            if factor is None:
                return None
            coef[free] = factor.solve(correlations[None, free])[0]
            if slopes_on_rows and factor.rcond < TRUSTED_RCOND:
                coef[free] += factor.solve((slopes_on_rows(coef) - penalty * coef)[None, free])[0]
        slopes = correlations - products @ (coef * unit) * unit
        noise = GRADIENT_NOISE * norms * (np.abs(coef) @ norms)
        is_wrong = np.where(is_free, coef < 0, (slopes > noise) & (norms > 0))
        n_wrong = int(is_wrong.sum())
        if not n_wrong:
            # A slope within its noise can hide a large gain, if the free columns nearly span its
            # own. They do so beside a heavy row.
            is_undecided = ~is_free & (slopes > -noise) & (noise > 0)
            if not is_undecided.any():
                return coef
            together = np.flatnonzero(is_free | is_undecided)
            return coef if equations.factor(together, TRUSTED_RCOND) else None
        patience = PATIENCE if n_wrong < fewest else patience - 1
        fewest = min(fewest, n_wrong)
        is_free = is_free ^ is_wrong
    return None


class LawsonHanson:
    """Solves for one target after another. It works on columns of unit length."""

    def __init__(self, X: Floats, norms: Floats, penalty: float) -> None:
        self._is_live = norms > 0
        self._scale = np.hypot(norms[self._is_live], np.sqrt(penalty))
        self._X = X[:, self._is_live] / self._scale
        if penalty:
            self._X = np.vstack([self._X, np.diag(np.sqrt(penalty) / self._scale)])

    def solve(self, y: Floats) -> tuple[Floats, Floats]:
        """Return the coefficients, and a residual that is more accurate than `y - X @ coef`."""
        coef = np.zeros(len(self._is_live))
        length = np.linalg.norm(y)
        if not length or not self._X.size:
            return coef, y
        padded = np.pad(y / length, (0, len(self._X) - len(y)))
        scaled, residual = _lawson_hanson(self._X, padded)
        coef[self._is_live] = scaled / self._scale * length
        return coef, residual[: len(y)] * length


def one_at_a_time(X: Floats, norms: Floats, penalty: float) -> Callable[[Floats], Floats]:
    """Return the function from a target to its coefficients."""
    method = LawsonHanson(X, norms, penalty)
    return lambda y: method.solve(y)[0]


class _FreeColumns:
    """The fit of y to some columns, which are `q @ r` in the leading parts of two buffers.

    The residual is kept orthogonal to the columns to within the rounding of its own length, and
    not that of y. So its slopes still count where a heavy row makes up nearly all of y.
    """

    def __init__(self, y: Floats, most: int) -> None:
        self.y = y
        self.residual = y
        self.features: Indices = np.empty(0, np.intp)
        self._q = np.zeros((len(y), most), order="F")
        self._r = np.zeros((most, most), order="F")
        self._along: Floats = np.empty(0)  # q'y

    def add(self, feature: int, column: Floats) -> bool:
        """Add a column, unless it is dependent or its slope is no more than rounding."""
        size = len(self.features)
        rest, along = self._split(column)
        length = float(np.linalg.norm(rest))
        slope = float(rest @ self.residual)
        if size == len(self._r) or length <= GRADIENT_NOISE or slope <= GRADIENT_NOISE * length:
            return False
        self._q[:, size] = rest / length
        self._r[:size, size] = along
        self._r[size, size] = length
        self.features = np.append(self.features, feature)
        self._along = np.append(self._along, slope / length)
        before = self.residual @ self.residual
        self.residual = self.residual - slope / length**2 * rest
        if self.residual @ self.residual < LITTLE_LEFT * before:
            q = self._q[:, : size + 1]
            self.residual -= q @ (self.residual @ q)
        return True

    def remove(self, position: int) -> None:
        size = len(self.features) - 1
        if position < size:
            q = self._q[:, : size + 1]
            r = self._r[: size + 1, : size + 1]
            q, r = linalg.qr_delete(
                q, r, position, which="col", overwrite_qr=True, check_finite=False
            )
            self._q[:, :size] = q[:, :size]
            self._r[:size, :size] = r[:size]
        self.features = np.delete(self.features, position)
        self.residual, self._along = self._split(self.y)

    def fit(self) -> Floats:
        coef = self._along.copy()
        size = len(self.features)
        blas.divide(coef[:, None], self._r[:size, :size])
        return coef

    def _split(self, vector: Floats) -> tuple[Floats, Floats]:
        """Return the parts of a unit vector outside and along the columns."""
        q = self._q[:, : len(self.features)]
        along = vector @ q
        rest = vector - q @ along
        if rest @ rest > LITTLE_LEFT:
            return rest, along
        again = rest @ q
        return rest - q @ again, along + again


def _lawson_hanson(X: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients and the residual, for columns and a target of length one."""
    coef = np.zeros(X.shape[1])
    free = _FreeColumns(y, min(X.shape))
    for _ in range(STEPS_PER_FEATURE * len(coef)):
        checkpoint()
        left = np.linalg.norm(free.residual)
        if left <= GRADIENT_NOISE:
            return coef, free.residual
        slopes = free.residual @ X
        slopes[free.features] = 0.0
        violators = np.argsort(-slopes)[: np.count_nonzero(slopes > GRADIENT_NOISE * left)]
        if not any(free.add(feature, X[:, feature]) for feature in violators):
            return coef, free.residual
        # Move towards the unconstrained fit until a coefficient reaches zero, and drop that one.
        while ((goal := free.fit()) < 0).any():
            start = coef[free.features]
            falling = np.flatnonzero(goal < 0)
            shares = start[falling] / (start - goal)[falling]
            coef[free.features] = (start + shares.min() * (goal - start)).clip(0)
            position = int(falling[shares.argmin()])
            coef[free.features[position]] = 0.0
            free.remove(position)
        coef[free.features] = goal
    warn("The search for the positive coefficients did not settle.", ConvergenceWarning)
    return coef, free.residual
