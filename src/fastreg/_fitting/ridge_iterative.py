"""Ridge and least squares by conjugate gradients, for sparse data too large to factor."""

import warnings

import numpy as np
from scipy.linalg.blas import daxpy
from sklearn.exceptions import ConvergenceWarning

from fastreg._design.centred import Centred
from fastreg._fitting.ridge_system import RidgeSystem
from fastreg._types import Floats, Indices

SAME_UNIT = 16.0  # columns whose stored values are within this factor of the median share a scale
HEAVY = 16.0  # a column with this many times the mean square is scaled down to that
RECENT_SHARE = 8  # the objective falls by more in the last eighth of the steps than ever after
LEAST_TOL = 1e-15  # below this, further steps only stir rounding errors
REFRESH_STEPS = 16  # between gradients from the residual, which clear the rounding of updates
FLAT = 1e-8  # of the first gradient: what must be reached at most, where no gap can be shown
STEPS_PER_DIMENSION = 10  # exact arithmetic would need one


class Iterative(RidgeSystem):
    method = "sparse_cg"

    def __init__(self, design: Centred, tol: float, max_iter: int | None) -> None:
        self.design, self.tol = design, max(tol, LEAST_TOL)
        dimension = min(len(design.sample.rows), len(design.norms))
        self.max_iter = max_iter or max(1000, STEPS_PER_DIMENSION * dimension)
        self._describe(design)

    def solve(self, penalty: float, targets: Indices) -> Floats:
        penalty = self.design.scaled(penalty)
        coefs = [self._descend(self.design.targets[target], penalty) for target in targets]
        return np.vstack(coefs) / self.design.size

    def _preconditioner(self, diagonal: Floats, penalty: float) -> Floats:
        """Rescale only columns in odd units, and with a penalty very heavy ones, such as "the".

        Leaving the rest alike keeps the penalty's cluster of eigenvalues together, and keeps the
        solution of least norm when there is no penalty.
        """
        norms, live = self.design.norms, self.design.norms > 0
        sizes = norms[live] / np.sqrt(self.design.data.matrix.fill()[live])
        median = np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]
        alike = np.flatnonzero(live)[(sizes < median * SAME_UNIT) & (sizes > median / SAME_UNIT)]
        diagonal = diagonal.copy()
        heavy = diagonal[alike] / HEAVY if penalty else 0.0
        diagonal[alike] = np.maximum(diagonal[alike].mean(), heavy)
        return 1 / diagonal

    def _descend(self, y: Floats, penalty: float) -> Floats:
        """Stop once the objective has settled and the gradient is small in every column's unit."""
        design = self.design
        length = np.linalg.norm(y)
        residual = y / (length or 1.0)
        gradient = design.correlate(residual[None])[0]
        coef, direction = np.zeros_like(gradient), np.zeros_like(gradient)
        if not gradient.any():
            return coef
        diagonal = np.where(design.norms > 0, design.norms**2 + penalty, 1.0)
        inverse = self._preconditioner(diagonal, penalty)
        inverse_diagonal = 1 / diagonal
        first_slope = np.vdot(gradient, gradient * inverse_diagonal)
        falls: list[float] = []

        def has_settled() -> bool:
            slope = np.vdot(gradient, gradient * inverse_diagonal) / first_slope
            recent = sum(falls[-2 - len(falls) // RECENT_SHARE :])
            if max(slope, recent) > self.tol**2:
                return bool(slope <= LEAST_TOL**2)
            # Progress can pause before the difference of two nearly equal columns is found. So
            # the duality gap must vouch for the rest, or the gradient be too small to hide one.
            is_certified = np.vdot(gradient, gradient) <= penalty * self.tol**2
            return bool(is_certified or slope <= max(self.tol**2, FLAT) ** 2)

        previous = np.inf
        for _ in range(self.max_iter):
            preconditioned = gradient * inverse
            energy = float(np.vdot(gradient, preconditioned))
            direction *= energy / previous
            direction += preconditioned
            image, turn = design.round_trip(direction)
            curvature = np.vdot(image, image) + penalty * np.vdot(direction, direction)
            if not curvature:
                break
            step, previous = energy / curvature, energy
            coef = daxpy(direction, coef, a=step)
            residual = daxpy(image, residual, a=-step)
            gradient = daxpy(daxpy(direction, turn, a=penalty), gradient, a=-step)
            falls.append(step * energy)
            if len(falls) % REFRESH_STEPS == 0 or has_settled():
                gradient = design.correlate(residual[None])[0] - penalty * coef
                if has_settled():
                    break
        else:
            warnings.warn(
                f"Conjugate gradients did not converge in {self.max_iter} iterations. Raise "
                "max_iter or tol, or use a penalty.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return coef * length
