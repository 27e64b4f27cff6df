"""Preconditioned conjugate gradients for H x = b (Hestenes and Stiefel, 1952).

H is symmetric and positive semi-definite, and is known only by its products. Each caller has its
own test of convergence, so the caller writes the loop and this module takes the steps.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import daxpy

from fastreg._native.threads import checkpoint
from fastreg._types import Floats

Operator = Callable[[Floats], Floats]


def identity(vector: Floats) -> Floats:
    return vector


class ConjugateGradients:
    """An iteration from x = 0. The arrays may have any shape, and count as one long vector."""

    def __init__(self, multiply: Operator, rhs: Floats, precondition: Operator = identity) -> None:
        self._multiply = multiply
        self._precondition = precondition
        self.residual = np.array(rhs, dtype=float, order="C")
        self.solution = np.zeros_like(self.residual)
        # The last step was this multiple of its direction.
        self.step_length = 0.0
        # The last step lowered x'H x - 2 b'x by this much.
        self.decrease = 0.0
        self._direction = np.zeros_like(self.residual)
        self._previous_square = np.inf
        self._preconditioned: Floats | None = None

    def preconditioned_square(self) -> float:
        """Return r'M r for the residual r and the preconditioner M."""
        if self._preconditioned is None:
            self._preconditioned = self._precondition(self.residual)
        return float(np.vdot(self.residual, self._preconditioned))

    def step(self, least_curvature: float = 0.0) -> bool:
        """Take one step. Return False if the residual is zero, or H is flat along the direction."""
        checkpoint()
        square = self.preconditioned_square()
        if not square > 0:
            return False
        direction = self._direction
        direction *= square / self._previous_square
        direction += self._preconditioned
        image = self._multiply(direction)
        curvature = float(np.vdot(direction, image))
        floor = least_curvature * np.vdot(direction, direction) if least_curvature else 0.0
        if not curvature > floor:
            return False
        self.step_length = square / curvature
        self.decrease = self.step_length * square
        daxpy(direction.ravel(), self.solution.ravel(), a=self.step_length)
        daxpy(image.ravel(), self.residual.ravel(), a=-self.step_length)
        self._previous_square = square
        self._preconditioned = None
        return True

    def run(self, is_small: Callable[[Floats], bool], max_iter: int) -> bool:
        """Step until the residual `is_small`. Return False if the iterations ran out first."""
        return any(not self.step() or is_small(self.residual) for _ in range(max_iter))


def solve(multiply: Operator, rhs: Floats, rtol: float, max_iter: int) -> Floats:
    """Return x once the residual is `rtol` of the right-hand side, or after `max_iter` steps."""
    iteration = ConjugateGradients(multiply, rhs)
    goal = rtol * np.linalg.norm(rhs)
    iteration.run(lambda residual: bool(np.linalg.norm(residual) <= goal), max_iter)
    return iteration.solution
