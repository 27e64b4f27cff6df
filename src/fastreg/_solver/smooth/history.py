"""The memory of L-BFGS, in the compact form of Byrd, Nocedal and Schnabel (1994).

With steps S, changes Y of the gradient and a preconditioner P, it holds only S and P Y. A direction
then takes two products with those, and no product with P beyond that of the gradient.
"""

import numpy as np
from scipy.linalg import lapack

from fastreg._types import Floats


class History:
    def __init__(self, length: int, size: int, dtype: type[np.floating]) -> None:
        self._pairs = np.empty((length, 2, size), dtype)
        # This is s_i'y_j where step i came no later than step j, and else zero.
        self._step_products = np.zeros((length, length))
        self._change_products = np.zeros((length, length))  # This is Y'P Y.
        self.clear()

    def clear(self) -> None:
        self._count = 0
        self.scale = 1.0  # The multiple of P that agrees with the last step.

    def add(self, step: Floats, change: Floats, preconditioned_change: Floats) -> None:
        """Remember a step in place of the oldest, unless rounding has hidden its curvature."""
        curvature = float(np.vdot(step, change))
        square = float(np.vdot(preconditioned_change, change))
        if not (curvature > 0 and square > 0):
            return
        place = self._count % len(self._pairs)
        self._count += 1
        self._pairs[place, 0] = step.ravel()
        self._pairs[place, 1] = preconditioned_change.ravel()
        with_steps, with_changes = self._products(change)
        used = len(with_steps)
        self._step_products[place] = 0.0
        self._step_products[:used, place] = with_steps
        self._step_products[place, place] = curvature
        self._change_products[:used, place] = self._change_products[place, :used] = with_changes
        self.scale = curvature / square

    def inverse_hessian_times(self, gradient: Floats, preconditioned: Floats) -> Floats:
        if not self._count:
            return preconditioned
        with_steps, with_changes = self._products(gradient)
        used = len(with_steps)
        step_products = self._step_products[:used, :used]
        factor, pivots, first, _ = lapack.dgesv(step_products, with_steps)
        remainder = with_changes - self._change_products[:used, :used] @ first
        rhs = step_products.diagonal() * first - self.scale * remainder
        weights = np.empty((used, 2), self._pairs.dtype)
        weights[:, 0] = lapack.dgetrs(factor, pivots, rhs, trans=1)[0]
        weights[:, 1] = -self.scale * first
        product = self.scale * preconditioned
        product += (weights.ravel() @ self._vectors()).reshape(product.shape)
        return product

    def _vectors(self) -> Floats:
        return self._pairs[: self._count].reshape(-1, self._pairs.shape[2])

    def _products(self, vector: Floats) -> tuple[Floats, Floats]:
        products = self._vectors() @ vector.ravel().astype(self._pairs.dtype, copy=False)
        return products[::2], products[1::2]
