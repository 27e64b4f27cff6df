"""The inverse of M + L L', where the few columns of L would drown M if they were added to it:

    (M + L L')^-1 = M^-1 - S S',   with S = M^-1 L N and N N' = (I + L' M^-1 L)^-1.

This is the Woodbury identity. If W W' = M^-1, then W - S (I + N')^-1 N' L' W is a root of it.
"""

from typing import NamedTuple

import numpy as np

from fastreg._linalg import tiled
from fastreg._linalg.factors import TRUSTED_RCOND, ScaledCholesky, cholesky
from fastreg._types import Floats


class Woodbury(NamedTuple):
    base: ScaledCholesky  # The factor of M.
    columns: Floats  # L N
    solved: Floats  # S
    core: Floats  # N, upper triangular

    def solve(self, vectors: Floats) -> Floats:
        """Multiply the vectors by the inverse matrix."""
        along = tiled.product(vectors, self.solved)
        return self.base.solve(vectors) - tiled.product(along, self.solved.T)

    def whitener(self) -> Floats:
        """Return W such that W @ W.T is the inverse matrix."""
        root = self.base.whitener()
        turned = tiled.product(self.columns.T, root)
        tiled.divide(turned, np.eye(len(self.core)) + self.core, transposed=True)
        return tiled.plus_product(root.T, -turned.T, self.solved.T, out=root.T).T


def woodbury(base: ScaledCholesky, columns: Floats) -> Woodbury | None:
    """Add the columns to a factored matrix. Return None if they are too nearly dependent."""
    solved = base.solve(columns.T).T
    with np.errstate(over="ignore", invalid="ignore"):
        inner = tiled.product(columns.T, solved)
    factor = cholesky(inner, TRUSTED_RCOND, 1.0) if np.isfinite(inner).all() else None
    if factor is None:
        return None
    core = factor.whitener()
    return Woodbury(base, tiled.product(columns, core), tiled.product(solved, core), core)
