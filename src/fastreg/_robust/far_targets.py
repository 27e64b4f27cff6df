"""Solves with far values of y drawn in, such as the 1e20 that marks a missing value in some files.

Beyond the fit a robust loss is linear, so only the side on which a far row lies matters. Its size
would leave the solver no digits for the other rows.
"""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

from fastreg._types import Floats, Matrix

FAR = 1e6  # A value is far if it is this many times as large as those that the fit may follow.


class Solved(Protocol):
    @property
    def coef(self) -> Floats: ...

    @property
    def threshold(self) -> float:
        """The residual beyond which the loss is linear."""


Solution = TypeVar("Solution", bound=Solved)


def solve_drawn_in(matrix: Matrix, y: Floats, solve: Callable[[Floats], Solution]) -> Solution:
    """Return `solve(y)`, for a y of typical size one.

    A solution for a clipped y is one for y itself if the clipped rows stay well beyond it.
    """
    sizes = np.abs(y)
    limit = FAR
    while sizes.max() > limit:
        solution = solve(y.clip(-limit, limit))
        far = np.flatnonzero(sizes > limit)
        reach = np.sign(y[far]) * (matrix[far] @ solution.coef) + solution.threshold
        if reach.max() < limit / 2:
            return solution
        limit = FAR * float(sizes[far].min())
    return solve(y)
