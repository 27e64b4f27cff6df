"""The few columns of wide data, such as incomes among scores, that dwarf all the others.

In the products of the rows they would round the others away, so they are kept apart: A = [B, L].
With c the dual solution, B's coefficients are B'c. L'c would cancel, so L's are the solution of

    L w = y - (B B' + penalty) c.
"""

from typing import NamedTuple

import numpy as np

from fastreg._design.centred import CentredOperator
from fastreg._linalg import factors, tiled
from fastreg._types import Floats, Indices

# A square of this many times the other columns' middling eigenvalue would cost four digits.
LARGE_RATIO = 1e4
DISTINCT_RCOND = 1e-5  # Large columns that are more alike than this are left among the others.


class LargeColumns(NamedTuple):
    features: Indices
    columns: Floats  # L
    inverse: Floats  # y @ inverse is the least-squares fit of y to L

    def coefs(self, y: Floats, duals: Floats, products: Floats, penalty: float) -> Floats:
        """Return the large columns' coefficients. `products` is B B'."""
        explained = tiled.product(products, self.inverse) + penalty * self.inverse
        return tiled.product(y, self.inverse) - tiled.product(duals, explained)

    def all_coefs(self, design: CentredOperator, solved: Floats) -> Floats | None:
        """Return all coefficients by block elimination, given [y; L'] (B B' + penalty)^-1."""
        of_y, of_columns = np.vsplit(solved, [len(solved) - len(self.features)])
        factor = factors.cholesky(of_columns @ self.columns, DISTINCT_RCOND, 1.0)
        if factor is None:
            return None
        own = factor.solve(of_y @ self.columns)
        coef = design.correlate(of_y - own @ of_columns)
        coef[:, self.features] = own
        return coef


def find_large_columns(design: CentredOperator) -> LargeColumns | None:
    """Find the columns that dwarf the others, up to half as many as there are rows."""
    n_rows = len(design.sample.rows)
    with np.errstate(over="ignore"):
        squares = design.norms**2
    n_others = len(squares) - n_rows // 2
    if n_others < 1 or not np.isfinite(squares.sum()):
        return None
    middling = np.partition(squares, n_others - 1)[:n_others].sum() / n_rows
    features = np.flatnonzero(squares / LARGE_RATIO > middling)
    if not (middling and 0 < len(features) <= n_rows // 2):
        return None
    columns = design.columns(features).T
    factor = factors.cholesky(tiled.square(columns), DISTINCT_RCOND)
    return factor and LargeColumns(features, columns, factor.solve(columns))
