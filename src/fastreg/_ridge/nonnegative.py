"""Ridge and least squares with coefficients that may not be negative."""

from functools import cache

import numpy as np
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning

from fastreg._design.centred import CentredOperator
from fastreg._linalg import tiled
from fastreg._linalg.rank_revealing import rounding_noise
from fastreg._ridge import heavy_rows
from fastreg._ridge.active_sets import GramSystem, by_pivoting, one_at_a_time
from fastreg._ridge.primal import Primal
from fastreg._ridge.system import RidgeSystem
from fastreg._types import Floats, Indices
from fastreg._warnings import warn

MOST_EVALUATIONS = 15_000  # This is scikit-learn's limit for L-BFGS-B.
CERTAIN_GAP = 1e-8  # A duality gap below this share of the objective needs no further check.


class PositivePrimal(Primal):
    """Non-negative fits from the moments of tall data."""

    def solve(self, penalty: float, targets: Indices) -> Floats:
        self.method = "lbfgs"
        fallback = cache(lambda: one_at_a_time(self.rows[0], self.x_spread, penalty))
        equations = GramSystem(self._products, self.x_unit, self._noise, penalty)

        def solve(target: int) -> Floats:
            def on_rows(coef: Floats) -> Floats:
                return self._slopes_on_rows(coef[None], np.array([target]))[0]

            correlations = self._correlations[target]
            coef = by_pivoting(equations, correlations, on_rows if self.source.rows else None)
            return fallback()(self.rows[1][:, target]) if coef is None else coef

        return np.array([solve(target) for target in targets])


class PositiveWide(RidgeSystem):
    """Non-negative fits on more features than moments can serve, by active sets or L-BFGS-B."""

    method = "lbfgs"

    def __init__(self, design: CentredOperator, by_active_sets: bool, max_iter: int | None) -> None:
        self.design = design
        self._uses_active_sets = by_active_sets
        self.max_iter = max_iter or MOST_EVALUATIONS
        self._describe(design)

    def solve(self, penalty: float, targets: Indices) -> Floats:
        design = self.design
        penalty = self.design.scaled(penalty)
        y = design.targets[targets]
        if self._uses_active_sets:
            return self._by_active_sets(y, penalty) / design.size
        return np.array([self._descend(target, penalty) for target in y]) / design.size

    def _by_active_sets(self, ys: Floats, penalty: float) -> Floats:
        design = self.design
        norms = self.design.norms
        X = design.columns(np.arange(len(norms), dtype=np.intp)).T
        fallback = cache(lambda: one_at_a_time(X, norms, penalty))
        if not penalty:
            return np.array([fallback()(y) for y in ys])
        noise = rounding_noise(norms, design.magnitudes, design.data.schema.dtype)
        equations = GramSystem(tiled.square(X), np.ones(len(norms)), noise, penalty)

        def solve(y: Floats) -> Floats:
            coef = by_pivoting(equations, y @ X, lambda coef: (y - X @ coef) @ X)
            return fallback()(y) if coef is None else coef

        return np.array([solve(y) for y in ys])

    def _descend(self, y: Floats, penalty: float) -> Floats:
        design = self.design
        length = np.linalg.norm(y) or 1.0
        scale = np.where(design.norms > 0, np.hypot(design.norms, np.sqrt(penalty)), 1.0)

        def objective(scaled: Floats) -> tuple[float, Floats]:
            coef = scaled / scale
            residual = design.apply(coef[None]) - y / length
            gradient = (design.correlate(residual)[0] + penalty * coef) / scale
            return float(np.vdot(residual, residual) + penalty * coef @ coef) / 2, gradient

        result = optimize.minimize(
            objective,
            np.zeros(len(scale)),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(0.0, np.inf),
            options={"maxiter": self.max_iter, "ftol": 0.0, "gtol": 1e-12},
        )
        if self._may_have_stalled(result, scale, penalty):
            exact = heavy_rows.by_working_sets(design, y, penalty)
            if exact is not None:
                return exact
            warn(
                "The lbfgs solver may have stopped short of the minimum, because a few rows "
                "outweigh all the others, and too many coefficients are positive for an exact "
                "method. Give those rows less weight.",
                ConvergenceWarning,
            )
        elif result.status == 1:  # Otherwise L-BFGS-B went on until rounding stopped it.
            message = f"The lbfgs solver did not converge in {result.nit} iterations."
            warn(message, ConvergenceWarning)
        return result.x / scale * length

    def _may_have_stalled(
        self, result: optimize.OptimizeResult, scale: Floats, penalty: float
    ) -> bool:
        """Whether there are heavy rows, and the duality gap does not certify the result."""
        gradient = result.jac * scale
        slope = np.linalg.norm(np.where(result.x > 0, gradient, gradient.clip(max=0)))
        if slope**2 < CERTAIN_GAP * penalty * result.fun:
            return False
        return heavy_rows.has_heavy_rows(self.design)
